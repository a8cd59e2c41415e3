//! Cuts a connection's bytes into messages, and gathers the replies.

use std::io::{self, ErrorKind, Read, Write};
use std::time::Duration;

use bytes::{Buf, BufMut, BytesMut};
use pgwire::messages::{DecodeContext, Message};
use rowhouse_hbase_client::tls::Stream;
use rowhouse_service::{Caller, NoMemory};

use super::{Failure, Result};
use crate::net::malformed;

const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// For a client that has not yet shown who it is.
const MAX_GREETING_BYTES: usize = 10_000;
const BUFFER_BYTES: usize = 32 << 10;
/// Stands for the tag of a message that has been passed over, since there was no memory for it.
pub(super) const DROPPED: u8 = 0;

pub(super) struct Wire<'a> {
    pub caller: &'a Caller,
    /// Why the last message that was [`DROPPED`] was.
    pub shortage: NoMemory,
    stream: Stream,
    input: Box<[u8]>,
    unread: std::ops::Range<usize>,
    output: BytesMut,
    /// What the next body starts with.
    prefix: &'static [u8],
}

impl<'a> Wire<'a> {
    pub(super) fn new(stream: Stream, caller: &'a Caller) -> Self {
        Self {
            caller,
            shortage: NoMemory::Now,
            stream,
            input: vec![0; BUFFER_BYTES].into(),
            unread: 0..0,
            output: BytesMut::new(),
            prefix: &[],
        }
    }

    pub(super) fn has_input(&self) -> bool {
        !self.unread.is_empty() || self.stream.has_unread()
    }

    pub(super) fn has_output(&self) -> bool {
        !self.output.is_empty()
    }

    pub(super) fn set_patience(&self, patience: Option<Duration>) -> io::Result<()> {
        self.stream.socket().set_read_timeout(patience)
    }

    /// Waits for the next message, and returns its tag. `None` if the client has left.
    pub(super) fn peek(&mut self) -> io::Result<Option<u8>> {
        if self.unread.is_empty() {
            self.unread = 0..self.stream.read(&mut self.input)?;
        }
        Ok(self.input[self.unread.clone()].first().copied())
    }

    /// Hands over the next so many bytes as they arrive.
    fn take(&mut self, mut bytes: usize, mut each: impl FnMut(&[u8])) -> io::Result<()> {
        while bytes > 0 {
            self.peek()?.ok_or(ErrorKind::UnexpectedEof)?;
            let count = bytes.min(self.unread.len());
            each(&self.input[self.unread.start..][..count]);
            self.unread.start += count;
            bytes -= count;
        }
        Ok(())
    }

    pub(super) fn receive(&mut self) -> io::Result<Option<(u8, BytesMut)>> {
        let Some(tag) = self.peek()? else { return Ok(None) };
        if !tag.is_ascii_alphabetic() {
            return Err(malformed("the bytes are not of PostgreSQL's protocol"));
        }
        self.unread.start += 1;
        let is_known = !self.caller.session().is_unauthenticated();
        let length = self.length(if is_known { MAX_MESSAGE_BYTES } else { MAX_GREETING_BYTES })?;
        let held = self.caller.permit().hold_request(length);
        if let Err(why) = held {
            self.shortage = why;
            return self.take(length, |_| {}).map(|()| Some((DROPPED, BytesMut::from(&[tag][..]))));
        }
        self.body(length).map(|body| Some((tag, body)))
    }

    /// The first message has no tag.
    pub(super) fn receive_greeting(&mut self) -> io::Result<BytesMut> {
        let length = self.length(MAX_GREETING_BYTES)?;
        self.body(length)
    }

    fn length(&mut self, limit: usize) -> io::Result<usize> {
        let mut length = 0;
        self.take(4, |bytes| {
            length = bytes.iter().fold(length, |all, &it| all << 8 | usize::from(it))
        })?;
        let why =
            || malformed(format!("a message is said to have {length} bytes, and may have {limit}"));
        length.checked_sub(4).filter(|&it| it <= limit).ok_or_else(why)
    }

    fn body(&mut self, length: usize) -> io::Result<BytesMut> {
        let mut body = BytesMut::with_capacity(length);
        self.take(length, |bytes| body.extend_from_slice(bytes)).map(|()| body)
    }

    pub(super) fn send(&mut self, message: &impl Message) -> Result {
        self.prefix = &[];
        let start = self.output.len();
        message.encode(&mut self.output).inspect_err(|_| self.output.truncate(start))?;
        self.flush_if_full()
    }

    /// Sends a message whose body is made already.
    #[inline]
    pub(super) fn send_body(&mut self, tag: u8, body: &[u8]) -> Result {
        let prefix = std::mem::take(&mut self.prefix);
        let length = i32::try_from(prefix.len() + body.len() + 4);
        let length = length.map_err(|_| Failure::new("54000", "a row takes over 2 GiB"))?;
        self.output.put_u8(tag);
        self.output.put_i32(length);
        self.output.extend_from_slice(prefix);
        self.output.extend_from_slice(body);
        self.flush_if_full()
    }

    /// Clients expect the head of a binary `COPY` in one message with its first row.
    pub(super) fn prefix_next(&mut self, prefix: &'static [u8]) {
        self.prefix = prefix;
    }

    #[inline]
    fn flush_if_full(&mut self) -> Result {
        if self.output.len() >= BUFFER_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        let sent = self.stream.write_all(&self.output);
        self.output.clear();
        if self.output.capacity() > 4 * BUFFER_BYTES {
            self.output = BytesMut::new();
        }
        sent.map_err(|error| io::Error::new(ErrorKind::BrokenPipe, error))
    }

    /// Tells the client why the connection ends, if it still listens. Returns the same for the log.
    pub(super) fn abort(&mut self, failure: Failure) -> io::Error {
        let failure = failure.fatal();
        if failure.code == "08006" {
            return io::Error::other(failure.message);
        }
        drop((self.send(&failure.response()), self.flush()));
        malformed(failure.message)
    }
}

/// The library would put a mark in the place of what is not UTF-8, so the first `texts` are checked here.
pub(super) fn decode<M: Message>(mut body: BytesMut, texts: usize) -> Result<M> {
    let mut rest = &body[..];
    for _ in 0..texts {
        let end = rest.iter().position(|&byte| byte == 0);
        let end = end.ok_or_else(|| Failure::violation("a text in a message does not end"))?;
        super::values::utf8(&rest[..end])?;
        rest.advance(end + 1);
    }
    let length = body.len() + 4;
    Ok(M::decode_body(&mut body, length, &DecodeContext::default())?)
}
