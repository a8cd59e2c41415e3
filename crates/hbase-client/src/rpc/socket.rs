//! Opens a byte stream to a server.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use crate::ConnectorExt;
use crate::address::Endpoint;
use crate::tls::{Connector, Stream};

/// Connects. The kind of an error is `NotFound` for a name that does not resolve, `Unsupported` for
/// a server that does not speak TLS, and `PermissionDenied` for a handshake that fails otherwise.
pub(crate) fn dial(
    endpoint: &Endpoint,
    tls: Option<&Connector>,
    timeout: Duration,
) -> io::Result<Stream> {
    let socket = connect(endpoint, timeout)?;
    let Some(tls) = tls else { return Ok(Stream::plain(Arc::new(socket))) };
    socket.set_read_timeout(Some(timeout))?;
    let why = "it hung up on TLS, which it may not speak";
    let explain = |error: io::Error| match error.kind() {
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => {
            io::Error::new(ErrorKind::Unsupported, why)
        }
        _ => error,
    };
    let stream = tls.connect(socket.into(), &endpoint.host).map_err(explain)?;
    stream.socket().set_read_timeout(None).map(|()| stream)
}

fn connect(endpoint: &Endpoint, timeout: Duration) -> io::Result<TcpStream> {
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
    let (sender, receiver) = mpsc::channel();
    let name = host.clone();
    let port = *port;
    std::thread::Builder::new().name("resolver".into()).spawn(move || {
        drop(sender.send((&*name, port).to_socket_addrs().map(Vec::from_iter)));
    })?;
    let found = receiver.recv_timeout(timeout).ok().and_then(Result::ok);
    found.ok_or_else(|| {
        io::Error::new(ErrorKind::NotFound, format!("the host name {host} does not resolve"))
    })
}
