//! A socket, with or without TLS, that one thread reads while others write.
//!
//! The lock on the TLS state is never held across a system call, so a read that waits holds up no
//! write, nor the other way round.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::Connection;

use super::explain;

/// What a stream runs on. A server has one of its own, to watch how long it is kept waiting.
pub trait Socket: Send + Sync + 'static {
    /// For all but reads and writes.
    fn tcp(&self) -> &TcpStream;

    /// As [`Read::read`].
    fn receive(&self, bytes: &mut [u8]) -> io::Result<usize> {
        self.tcp().read(bytes)
    }

    /// As [`Write::write`].
    fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        self.tcp().write(bytes)
    }
}

impl Socket for TcpStream {
    fn tcp(&self) -> &TcpStream {
        self
    }
}

/// Clones are handles to the same connection. Writers take turns by themselves.
#[derive(Clone)]
pub struct Stream {
    socket: Arc<dyn Socket>,
    session: Option<Arc<Session>>,
}

struct Session {
    state: Mutex<Connection>,
    /// What has arrived and is not yet decrypted.
    incoming: Mutex<BufReader<Stream>>,
    /// Held from sealing records until they are sent, which keeps them in order.
    sending: Mutex<Stream>,
}

impl Stream {
    /// Without TLS: each call goes straight to the socket.
    pub fn plain(socket: Arc<impl Socket>) -> Self {
        Self { socket, session: None }
    }

    /// Shakes hands.
    pub fn encrypted(socket: Arc<impl Socket>, mut state: Connection) -> io::Result<Self> {
        let mut plain = Self::plain(socket.clone());
        while state.is_handshaking() || state.wants_write() {
            state
                .complete_io(&mut plain)
                .map_err(|error| error.downcast().map_or_else(|other| other, explain))?;
        }
        let incoming = BufReader::with_capacity(16 << 10, plain.clone()).into();
        let session = Session { state: state.into(), incoming, sending: plain.into() };
        Ok(Self { socket, session: Some(session.into()) })
    }

    /// For timeouts and shutdowns.
    pub fn socket(&self) -> &TcpStream {
        self.socket.tcp()
    }

    /// Whether something has been taken from the socket that a read has yet to return.
    pub fn has_unread(&self) -> bool {
        self.session.as_ref().is_some_and(|session| {
            let is_undecrypted = !session.incoming.lock().buffer().is_empty();
            is_undecrypted || !session.state.lock().wants_read()
        })
    }

    /// Whether there was a handshake.
    pub fn is_encrypted(&self) -> bool {
        self.session.is_some()
    }

    /// The other end's, if it showed one.
    pub fn peer_certificate(&self) -> Option<rustls::pki_types::CertificateDer<'static>> {
        self.session.as_ref()?.state.lock().peer_certificates()?.first().cloned()
    }

    /// Tells the other end that what it has got is whole.
    pub fn finish(&self) -> io::Result<()> {
        let Some(session) = &self.session else { return Ok(()) };
        session.state.lock().send_close_notify();
        session.write(&[]).map(drop)
    }
}

impl Session {
    fn read(&self, bytes: &mut [u8]) -> io::Result<usize> {
        let mut incoming = self.incoming.lock();
        loop {
            let mut state = self.state.lock();
            match state.reader().read(bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                read => return read,
            }
            if incoming.buffer().is_empty() {
                drop(state);
                // Few clients say goodbye, and every protocol here knows where its messages end.
                if incoming.fill_buf()?.is_empty() {
                    return Ok(0);
                }
            } else {
                let taken = state.read_tls(&mut incoming.buffer())?;
                incoming.consume(taken);
                state.process_new_packets().map_err(explain)?;
            }
        }
    }

    fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let mut socket = self.sending.lock();
        let mut records = Vec::new();
        let mut state = self.state.lock();
        let taken = state.writer().write(bytes)?;
        while state.wants_write() {
            state.write_tls(&mut records)?;
        }
        drop(state);
        socket.write_all(&records).map(|()| taken)
    }
}

impl Read for Stream {
    #[inline]
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        match &self.session {
            None => self.socket.receive(bytes),
            Some(session) => session.read(bytes),
        }
    }
}

impl Write for Stream {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &self.session {
            None => self.socket.send(bytes),
            Some(session) => session.write(bytes),
        }
    }

    /// A handshake's records go out together, so that an alert is not left behind.
    fn write_vectored(&mut self, parts: &[io::IoSlice<'_>]) -> io::Result<usize> {
        self.write(&parts.iter().flat_map(|part| &**part).copied().collect::<Vec<_>>())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
