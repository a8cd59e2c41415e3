//! One connection from its handshake to its end, in turns that different threads may take.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;

use rowhouse_hbase_client::tls::Stream;
use rowhouse_service::Caller;
use tracing::Span;

use super::connections::{Connections, Entry, Open};
use super::socket::ClientSocket;
use super::{Authenticator, log_end};

/// How much more is read from a client that was turned away, so that closing does not reset the
/// connection and lose the reason.
const DRAIN_BYTES: u64 = 256 << 20;

/// A protocol's side of one connection. Each call serves it until it ends or pauses.
pub(crate) type Serve = Box<dyn FnMut(Stream, &Caller) -> io::Result<Stop> + Send>;

/// Why a protocol has stopped serving a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Ended,
    /// It has ended, while the client may still be sending.
    Refused,
    /// [`Session::pause`] said so. It is to be served again when more has arrived.
    Paused,
}

pub(crate) struct Connection {
    pub(super) socket: Arc<ClientSocket>,
    authenticator: Arc<Authenticator>,
    serve: Serve,
    /// After the handshake.
    met: Option<(Stream, Caller)>,
    span: Span,
    /// Last, so that a server that stops finds all else dropped.
    _entry: Entry,
}

impl Connection {
    pub(crate) fn new(
        authenticator: Arc<Authenticator>,
        tcp: TcpStream,
        serve: Serve,
        farewell: impl FnOnce(&io::Error) -> Vec<u8>,
        span: Span,
        connections: &Arc<Connections>,
    ) -> io::Result<Self> {
        let session = authenticator.new_session();
        let socket = Arc::new(ClientSocket { tcp, session: session.clone() });
        let open = Open { socket: socket.clone(), session: Some(session), span: span.clone() };
        // It is not worth a handshake, or a wait.
        let say_why = |why: &io::Error| {
            if !socket.session.is_unauthenticated() && socket.tcp.set_nonblocking(true).is_ok() {
                drop(((&socket.tcp).read(&mut [0; 4096]), (&socket.tcp).write(&farewell(why))));
            }
        };
        let _entry = connections.add(open).inspect_err(say_why)?;
        Ok(Self { socket, authenticator, serve, met: None, span, _entry })
    }

    /// Returns it if it has paused, with nothing left to read but what comes on its socket.
    pub(super) fn run(mut self) -> Option<Self> {
        let _span = self.span.clone().entered();
        let was_refused = match self.serve() {
            Ok(Stop::Paused) => return Some(self),
            ended => {
                let was_refused = matches!(ended, Ok(Stop::Refused));
                log_end(ended.map(drop));
                was_refused || self.socket.session.is_unauthenticated()
            }
        };
        if was_refused && self.socket.tcp.shutdown(Shutdown::Write).is_ok() {
            let mut rest = Stream::plain(self.socket.clone()).take(DRAIN_BYTES);
            drop(io::copy(&mut rest, &mut io::sink()));
        }
        None
    }

    fn serve(&mut self) -> io::Result<Stop> {
        let is_new = self.met.is_none();
        let (stream, caller) = match &self.met {
            Some(met) => met,
            None => self.met.insert(self.authenticator.accept(&self.socket)?),
        };
        // A client may shake hands long before its first call.
        let mut is_paused = is_new && stream.is_encrypted() && caller.session().pause();
        while !is_paused || stream.has_unread() {
            match (self.serve)(stream.clone(), caller)? {
                Stop::Paused => is_paused = true,
                ended => return stream.finish().map(|()| ended),
            }
        }
        Ok(Stop::Paused)
    }
}
