//! Accepts connections, gives each a thread, and ends them all on request.

use std::collections::HashMap;
use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use socket2::{SockRef, Socket, TcpKeepalive};

const MAX_CONNECTIONS: usize = 4096;
/// A client that takes no byte of its replies for this long is dropped.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a stop waits for replies to be taken.
const GRACE: Duration = Duration::from_secs(5);

/// A socket that listens.
pub(crate) trait Acceptor: Into<Socket> + Send + 'static {
    type Stream: From<Socket> + std::os::fd::AsFd + Send + Sync;
}

impl Acceptor for TcpListener {
    type Stream = TcpStream;
}

impl Acceptor for UnixListener {
    type Stream = UnixStream;
}

/// Stops when dropped.
pub(crate) struct Listener {
    shared: Arc<Shared>,
    accepting: Option<JoinHandle<()>>,
}

struct Shared {
    socket: Socket,
    state: Mutex<State>,
    connection_ended: Condvar,
}

#[derive(Default)]
struct State {
    stopping: bool,
    /// How to shut each connection down.
    open: HashMap<u64, Box<dyn Fn(Shutdown) + Send>>,
}

/// Takes a connection off the list when its thread ends, even by a panic.
struct Entry(Arc<Shared>, u64);

impl Listener {
    pub(crate) fn start<A: Acceptor>(
        name: &'static str,
        socket: A,
        serve: impl Fn(Arc<A::Stream>) -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let shared = Arc::new(Shared {
            socket: socket.into(),
            state: Mutex::default(),
            connection_ended: Condvar::new(),
        });
        let (accepting, serve) = (shared.clone(), Arc::new(serve));
        let accept_all = move || {
            for id in 0.. {
                let accepted = accepting.socket.accept();
                if accepting.state.lock().stopping {
                    return;
                }
                let started = accepted.and_then(|(socket, peer)| {
                    let peer = peer
                        .as_socket()
                        .map_or("a local command".to_owned(), |peer| peer.to_string());
                    accepting.spawn(name, id, socket, peer, serve.clone())
                });
                if let Err(error) = started {
                    tracing::warn!("{name}: a connection was refused: {error}");
                    // Such as when descriptors have run out, which a busy loop would not help.
                    thread::sleep(Duration::from_millis(50));
                }
            }
        };
        Ok(Self {
            accepting: Some(
                thread::Builder::new().name(format!("{name}-accept")).spawn(accept_all)?,
            ),
            shared,
        })
    }
}

impl Shared {
    fn spawn<S: From<Socket> + std::os::fd::AsFd + Send + Sync + 'static>(
        self: &Arc<Self>,
        name: &'static str,
        id: u64,
        socket: Socket,
        peer: String,
        serve: Arc<impl Fn(Arc<S>) -> io::Result<()> + Send + Sync + 'static>,
    ) -> io::Result<()> {
        socket.set_write_timeout(Some(WRITE_TIMEOUT))?;
        if socket.local_addr()?.as_socket().is_some() {
            socket.set_tcp_nodelay(true)?;
            socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(120)))?;
        }
        let stream = Arc::new(S::from(socket));
        let (mut state, closing) = (self.state.lock(), stream.clone());
        if state.open.len() >= MAX_CONNECTIONS {
            return Err(io::Error::other(format!("{MAX_CONNECTIONS} are open already")));
        }
        state.open.insert(id, Box::new(move |how| drop(SockRef::from(&*closing).shutdown(how))));
        drop(state);
        let entry = Entry(self.clone(), id);
        let run = move || {
            let (_entry, _span) =
                (entry, tracing::info_span!("connection", to = %name, from = %peer).entered());
            match serve(stream) {
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    tracing::warn!("closed: {error}")
                }
                Err(error) => tracing::debug!("lost: {error}"),
                Ok(()) => tracing::debug!("closed"),
            }
        };
        thread::Builder::new().name(name.to_owned()).spawn(run).map(drop)
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if let Some(shut_down) = self.0.state.lock().open.remove(&self.1) {
            shut_down(Shutdown::Both);
        }
        self.0.connection_ended.notify_all();
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let Shared { socket, state, connection_ended } = &*self.shared;
        state.lock().stopping = true;
        // Linux ends a blocked accept at the shutdown, and other systems at the connection.
        let wake = |address: socket2::SockAddr| {
            Socket::new(address.domain(), socket2::Type::STREAM, None)?.connect(&address)
        };
        if socket.shutdown(Shutdown::Both).or_else(|_| socket.local_addr().and_then(wake)).is_ok() {
            self.accepting.take().map(JoinHandle::join);
        }
        let mut state = state.lock();
        state.open.values().for_each(|shut_down| shut_down(Shutdown::Read));
        connection_ended.wait_while_for(&mut state, |state| !state.open.is_empty(), GRACE);
        state.open.values().for_each(|shut_down| shut_down(Shutdown::Both));
        connection_ended.wait_while(&mut state, |state| !state.open.is_empty());
    }
}
