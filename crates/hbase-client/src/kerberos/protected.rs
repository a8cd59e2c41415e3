//! A stream whose bytes travel in signed or encrypted tokens, each a frame.

use std::io::{self, BufReader, Cursor, Read, Write};
use std::net::TcpStream;

use parking_lot::Mutex;
use rowhouse_hbase_proto::frame;

use super::gssapi::Context;
use super::{Agreement, PRIVACY, framed};
use crate::rpc::LARGEST_REPLY;
use crate::tls::{Socket, Stream};

/// More than any kind of key adds to a message.
const OVERHEAD: usize = 256;

/// The context is not locked across a system call, so a read that waits holds up no write.
pub(super) struct Protected {
    stream: Stream,
    context: Mutex<Context>,
    seals: bool,
    piece_bytes: usize,
    /// The socket, and what is left of the last token.
    incoming: Mutex<(BufReader<Stream>, Cursor<Vec<u8>>)>,
}

impl Protected {
    pub(super) fn new(
        stream: Stream,
        Agreement { context, protection, largest, .. }: Agreement,
    ) -> Self {
        Self {
            incoming: Mutex::new((BufReader::new(stream.clone()), Cursor::default())),
            stream,
            context: context.into(),
            seals: protection == PRIVACY,
            piece_bytes: largest.saturating_sub(OVERHEAD).max(OVERHEAD),
        }
    }
}

impl Socket for Protected {
    fn tcp(&self) -> &TcpStream {
        self.stream.socket()
    }

    fn receive(&self, bytes: &mut [u8]) -> io::Result<usize> {
        let (socket, message) = &mut *self.incoming.lock();
        while message.position() == message.get_ref().len() as u64 {
            // HBase puts a whole reply into one token, whatever size was agreed.
            let Some(token) = frame::read_if_any(socket, LARGEST_REPLY)? else { return Ok(0) };
            *message = Cursor::new(self.context.lock().unwrap(&token, self.seals)?);
        }
        message.read(bytes)
    }

    fn send(&self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(self.piece_bytes)];
        let token = self.context.lock().wrap(piece, self.seals)?;
        self.stream.clone().write_all(&framed(&token)).map(|()| piece.len())
    }
}
