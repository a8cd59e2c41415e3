//! Byte streams, and the frames on them.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::mpsc;
use std::time::Duration;

use crate::address::Endpoint;

/// What a connection runs on. One thread reads it while others write.
pub(super) trait Duplex: Read + Write + Send + Sync + Sized + 'static {
    /// Another handle to the same stream.
    fn share(&self) -> io::Result<Self>;

    /// Ends the stream, and wakes whoever waits on it.
    fn close(&self);
}

impl Duplex for TcpStream {
    fn share(&self) -> io::Result<Self> {
        self.try_clone()
    }

    fn close(&self) {
        drop(self.shutdown(Shutdown::Both));
    }
}

/// Connects. A name that does not resolve is an error of the kind `NotFound`.
pub(crate) fn dial(endpoint: &Endpoint, timeout: Duration) -> io::Result<TcpStream> {
    let mut failure = io::Error::new(ErrorKind::NotFound, "the host name has no address");
    let addresses = resolve(endpoint, timeout)?;
    for address in &addresses {
        match TcpStream::connect_timeout(address, timeout / addresses.len() as u32) {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// The system's resolver takes no timeout, so it gets a thread.
fn resolve(Endpoint { host, port }: &Endpoint, timeout: Duration) -> io::Result<Vec<SocketAddr>> {
    if let Ok(address) = host.parse::<IpAddr>() {
        return Ok(vec![(address, *port).into()]);
    }
    let ((sender, receiver), name, port) = (mpsc::channel(), host.clone(), *port);
    std::thread::Builder::new().name("resolver".into()).spawn(move || {
        drop(sender.send((&*name, port).to_socket_addrs().map(Vec::from_iter)));
    })?;
    let found = receiver.recv_timeout(timeout).ok().and_then(Result::ok);
    found.ok_or_else(|| {
        io::Error::new(ErrorKind::NotFound, format!("the host name {host} does not resolve"))
    })
}

/// Reads a frame that starts with its length. One over `limit` is `InvalidData`.
pub(crate) fn read_frame(input: &mut impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    if length > limit {
        return Err(io::Error::new(ErrorKind::InvalidData, "its answer is of another protocol"));
    }
    // Memory is taken as bytes arrive, not as they are announced.
    let mut frame = Vec::with_capacity(length.min(4 << 20));
    if input.take(length as u64).read_to_end(&mut frame)? < length {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(frame)
}
