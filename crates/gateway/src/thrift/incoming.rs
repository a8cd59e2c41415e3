//! Cuts a connection's bytes into messages.

use std::io::{self, ErrorKind, Read, Write};

use rowhouse_model::Bytes;

use super::reader::{Malformed, Source};
use super::{COMPACT, skip_message};
use crate::Stream;

const MAX_MESSAGE_BYTES: usize = 256 << 20;
/// What a connection keeps of each of its buffers between calls.
pub(super) const KEPT_BYTES: usize = 1 << 20;

pub(super) struct Incoming<'a> {
    stream: &'a mut dyn Stream,
    /// Starts with the message at hand. It grows as bytes arrive, not as they are announced.
    buffer: Vec<u8>,
    filled: usize,
    taken: usize,
}

impl<'a> Incoming<'a> {
    pub(super) fn new(stream: &'a mut dyn Stream) -> Self {
        Self { stream, buffer: vec![0; 16 << 10], filled: 0, taken: 0 }
    }

    /// Waits for the next message, however long. `None` if the client has left.
    pub(super) fn first_bytes(&mut self) -> io::Result<Option<[u8; 5]>> {
        match self.fill(5) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof && self.filled == 0 => Ok(None),
            filled => filled.map(|()| self.buffer.first_chunk().copied()),
        }
    }

    pub(super) fn arrived(&self) -> &[u8] {
        &self.buffer[..self.filled]
    }

    pub(super) fn frame(&mut self) -> Result<Bytes, Malformed> {
        let length = u32::from_be_bytes(self.array()?);
        self.advance(length as usize)?;
        Ok(self.cut().slice(4..))
    }

    /// With no frame, only a walk over the message finds its end.
    pub(super) fn unframed(&mut self) -> Result<Bytes, Malformed> {
        let compact = self.buffer[0] == COMPACT;
        skip_message(&mut *self, compact)?;
        Ok(self.cut())
    }

    fn cut(&mut self) -> Bytes {
        let message = Bytes::copy_from_slice(&self.buffer[..self.taken]);
        self.discard_taken();
        if self.buffer.len() > KEPT_BYTES && self.filled <= KEPT_BYTES {
            self.buffer.truncate(KEPT_BYTES);
            self.buffer.shrink_to_fit();
        }
        message
    }

    fn discard_taken(&mut self) {
        self.buffer.copy_within(self.taken..self.filled, 0);
        self.filled -= std::mem::take(&mut self.taken);
    }

    #[cold]
    fn fill(&mut self, end: usize) -> io::Result<()> {
        if end > MAX_MESSAGE_BYTES {
            let why = format!("the message is over the limit of {MAX_MESSAGE_BYTES} bytes");
            return Err(io::Error::new(ErrorKind::InvalidData, why));
        }
        while self.filled < end {
            if self.filled == self.buffer.len() {
                self.buffer.resize((self.filled * 2).min(MAX_MESSAGE_BYTES), 0);
            }
            match self.stream.read(&mut self.buffer[self.filled..]) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(count) => self.filled += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Source for Incoming<'_> {
    #[inline]
    fn advance(&mut self, count: usize) -> Result<&[u8], Malformed> {
        let end = self.taken + count;
        if end > self.filled {
            self.fill(end)?;
        }
        Ok(&self.buffer[std::mem::replace(&mut self.taken, end)..end])
    }
}

/// The connection from its start, with what has been looked at already.
impl Read for Incoming<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.filled == 0 {
            return self.stream.read(bytes);
        }
        let count = self.arrived().read(bytes)?;
        self.taken = count;
        self.discard_taken();
        Ok(count)
    }
}

impl Write for Incoming<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
