//! Accepts connections.

use std::net::Shutdown;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;
use std::{io, thread};

use socket2::{SockAddr, Socket, TcpKeepalive};
use tracing::Span;

use super::connections::Connections;

/// A client that takes no byte of its replies for this long is dropped.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);

/// Stops when dropped, and ends its connections.
pub(crate) struct Listener {
    port: Arc<Port>,
    accepting: Option<JoinHandle<()>>,
}

struct Port {
    socket: Socket,
    is_stopping: AtomicBool,
    connections: Arc<Connections>,
}

impl Listener {
    /// `take` must put each connection on the list, and must not block.
    pub(crate) fn start(
        name: &'static str,
        socket: Socket,
        server_limit: usize,
        take: impl Fn(Socket, Span, &Arc<Connections>) -> io::Result<()> + Send + 'static,
    ) -> io::Result<Self> {
        let (is_stopping, connections) = (false.into(), Connections::new(server_limit).into());
        let port = Arc::new(Port { socket, is_stopping, connections });
        let own = port.clone();
        let accept_all = move || {
            loop {
                let accepted = own.socket.accept();
                if own.is_stopping.load(Ordering::SeqCst) {
                    return;
                }
                let taken = accepted.and_then(|(socket, peer)| {
                    let span = prepare(name, &socket, &peer)?;
                    take(socket, span, &own.connections)
                });
                if let Err(error) = taken {
                    tracing::warn!("{name}: a connection was refused: {error}");
                    // Such as when descriptors have run out, which a busy loop would not help.
                    if error.kind() != io::ErrorKind::QuotaExceeded {
                        thread::sleep(Duration::from_millis(50));
                    }
                }
            }
        };
        let accepting = thread::Builder::new().name(format!("{name}-accept")).spawn(accept_all)?;
        Ok(Self { port, accepting: Some(accepting) })
    }

    pub(crate) fn connections(&self) -> Arc<Connections> {
        self.port.connections.clone()
    }
}

/// Returns what the log says of the connection.
fn prepare(name: &str, socket: &Socket, peer: &SockAddr) -> io::Result<Span> {
    socket.set_write_timeout(Some(WRITE_TIMEOUT))?;
    if peer.as_socket().is_some() {
        socket.set_tcp_nodelay(true)?;
        socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(120)))?;
    }
    let peer = peer.as_socket().map_or("a local command".to_owned(), |peer| peer.to_string());
    let certificate = tracing::field::Empty;
    Ok(tracing::warn_span!("connection", to = %name, from = %peer, certificate))
}

impl Drop for Listener {
    fn drop(&mut self) {
        let Port { socket, is_stopping, connections } = &*self.port;
        is_stopping.store(true, Ordering::SeqCst);
        // Linux ends a blocked accept at the shutdown, and other systems at the connection.
        let wake = |address: SockAddr| {
            Socket::new(address.domain(), socket2::Type::STREAM, None)?.connect(&address)
        };
        if socket.shutdown(Shutdown::Both).or_else(|_| socket.local_addr().and_then(wake)).is_ok() {
            self.accepting.take().map(JoinHandle::join);
        }
        connections.close_all();
    }
}
