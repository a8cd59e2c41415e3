//! Just enough of a client to say anything.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use rowhouse_hbase_client::tls::Stream;
use rowhouse_hbase_proto::{Message, proto};

pub(crate) struct Client(pub(crate) Stream);

pub(crate) fn socket(address: SocketAddr) -> TcpStream {
    let socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    socket
}

impl Client {
    pub(crate) fn raw(address: SocketAddr) -> Self {
        Self(Stream::plain(Arc::new(socket(address))))
    }

    pub(crate) fn greet(mut self, service: &str) -> Self {
        self.0.write_all(b"HBas\0\x50").unwrap();
        self.send(
            &proto::ConnectionHeader { service: service.into(), ..Default::default() }
                .encode_to_vec(),
        );
        self
    }

    /// All that the server says to these bytes until the connection ends, and then any error.
    pub(crate) fn says(mut self, bytes: &[u8]) -> Vec<u8> {
        self.0.write_all(bytes).unwrap();
        drop(self.0.socket().shutdown(Shutdown::Write));
        let mut said = Vec::new();
        if let Err(error) = self.0.read_to_end(&mut said) {
            said.extend(error.to_string().bytes());
        }
        said
    }

    /// The status, and the whole response. Each of `headers` ends its line.
    pub(crate) fn http(self, method_and_path: &str, headers: &str, body: &[u8]) -> (u16, String) {
        let length = body.len();
        let head =
            format!("{method_and_path} HTTP/1.0\r\n{headers}Content-Length: {length}\r\n\r\n");
        let said =
            String::from_utf8_lossy(&self.says(&[head.as_bytes(), body].concat())).into_owned();
        (said[9..12].parse().expect(&said), said)
    }

    pub(crate) fn send(&mut self, frame: &[u8]) {
        self.0.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat()).unwrap();
    }

    /// `None` if the server has closed the connection.
    pub(crate) fn receive(&mut self) -> Option<Vec<u8>> {
        let mut length = [0; 4];
        match self.0.read_exact(&mut length) {
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
                panic!("the server said nothing")
            }
            read => read.ok()?,
        }
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        self.0.read_exact(&mut frame).unwrap();
        Some(frame)
    }

    pub(crate) fn frame(method: &'static str, request: &impl Message) -> Vec<u8> {
        let header = proto::RequestHeader {
            call_id: 7,
            method: method.into(),
            has_parameter: true,
            ..Default::default()
        };
        [header.encode_length_delimited_to_vec(), request.encode_length_delimited_to_vec()].concat()
    }

    /// The response, or the exception's class and message.
    pub(crate) fn call<T: Message + Default>(
        &mut self,
        method: &'static str,
        request: &impl Message,
    ) -> Result<T, String> {
        self.send(&Self::frame(method, request));
        self.response()
    }

    pub(crate) fn response<T: Message + Default>(&mut self) -> Result<T, String> {
        let frame = self.receive().expect("a response");
        let mut rest = &frame[..];
        match proto::ResponseHeader::decode_length_delimited(&mut rest).unwrap().exception {
            Some(exception) => Err(exception.stack_trace.replace("org.apache.hadoop.hbase.", "")),
            None => Ok(T::decode_length_delimited(rest).unwrap()),
        }
    }
}
