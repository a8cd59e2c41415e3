//! Cuts a connection's bytes into messages.

use std::io::{self, ErrorKind, Read, Write};

use rowhouse_hbase_client::tls::Stream;
use rowhouse_model::Bytes;
use rowhouse_service::{Caller, NoMemory};

use super::reader::{Malformed, Source};
use super::{COMPACT, skip_message};

/// A longer one is not even passed over.
const MAX_MESSAGE_BYTES: usize = 256 << 20;
/// What a connection keeps of each of its buffers between calls.
pub(super) const KEPT_BYTES: usize = 256 << 10;
/// A message's method and number are within this much of its start.
pub(super) const HEAD_BYTES: usize = 512;

pub(super) enum Message {
    Whole(Bytes),
    /// The start of one for which there was no memory. The rest has been passed over.
    Dropped(Vec<u8>, NoMemory),
}

pub(super) struct Incoming<'a> {
    caller: &'a Caller,
    /// The start of the message at hand, if it is being dropped.
    dropped: Option<(Vec<u8>, NoMemory)>,
    stream: Stream,
    /// Starts with the message at hand. It grows as bytes arrive, not as they are announced.
    buffer: Vec<u8>,
    filled: usize,
    taken: usize,
}

impl<'a> Incoming<'a> {
    pub(super) fn new(stream: Stream, caller: &'a Caller) -> Self {
        Self { caller, dropped: None, stream, buffer: vec![0; 16 << 10], filled: 0, taken: 0 }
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

    pub(super) fn frame(&mut self) -> Result<Message, Malformed> {
        let length = u32::from_be_bytes(self.array()?);
        self.advance(length as usize)?;
        Ok(self.cut(4))
    }

    /// With no frame, only a walk over the message finds its end.
    pub(super) fn unframed(&mut self) -> Result<Message, Malformed> {
        let compact = self.buffer[0] == COMPACT;
        skip_message(&mut *self, compact)?;
        Ok(self.cut(0))
    }

    fn cut(&mut self, from: usize) -> Message {
        let message = match self.dropped.take() {
            Some((mut start, why)) => Message::Dropped(start.split_off(from), why),
            None if self.taken > KEPT_BYTES => {
                let mut rest = self.buffer[self.taken..self.filled].to_vec();
                let taken = std::mem::take(&mut self.taken);
                self.filled = rest.len();
                rest.resize(self.filled.max(KEPT_BYTES), 0);
                return Message::Whole(
                    Bytes::from(std::mem::replace(&mut self.buffer, rest)).slice(from..taken),
                );
            }
            None => Message::Whole(Bytes::copy_from_slice(&self.buffer[from..self.taken])),
        };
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

    /// Gets `count` more bytes to where [`advance`](Self::advance) takes them, and returns how many
    /// are there. Of a message that is dropped, a long value is passed over and none are.
    #[cold]
    fn fetch(&mut self, count: usize) -> io::Result<usize> {
        let end = self.taken + count;
        if end > MAX_MESSAGE_BYTES {
            let why = format!("the message is over the limit of {MAX_MESSAGE_BYTES} bytes");
            return Err(io::Error::new(ErrorKind::InvalidData, why));
        }
        let held =
            if self.dropped.is_none() { self.caller.permit().hold_request(end) } else { Ok(()) };
        if let Err(why) = held {
            self.fill(HEAD_BYTES)?;
            self.dropped = Some((self.buffer[..HEAD_BYTES].to_vec(), why));
        }
        if self.dropped.is_some() {
            self.discard_taken();
            if count > HEAD_BYTES {
                let passed = io::copy(&mut Read::take(&mut *self, count as u64), &mut io::sink())?;
                return (passed == count as u64)
                    .then_some(0)
                    .ok_or(ErrorKind::UnexpectedEof.into());
            }
        }
        if count > KEPT_BYTES {
            // To grow by steps would copy it.
            self.buffer.reserve((end + KEPT_BYTES).saturating_sub(self.buffer.len()));
        }
        self.fill(self.taken + count).map(|()| count)
    }

    fn fill(&mut self, end: usize) -> io::Result<()> {
        while self.filled < end {
            if self.filled == self.buffer.len() {
                self.buffer.resize(self.filled + self.filled.min(KEPT_BYTES), 0);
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
    fn advance(&mut self, mut count: usize) -> Result<&[u8], Malformed> {
        if self.taken + count > self.filled {
            count = self.fetch(count)?;
        }
        let end = self.taken + count;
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
