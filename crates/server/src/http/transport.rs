//! A blocking stream as hyper wants one. Writes block, and reads take only what has been received.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{self, ErrorKind, Read, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake};

use hyper::rt::ReadBufCursor;
use percent_encoding::{AsciiSet, percent_encode};

use crate::net::Stop;

/// What people type into a URL, as in a filter, although a URL may not hold it.
const TYPED: &AsciiSet = &AsciiSet::EMPTY.add(b'<').add(b'>').add(b'"').add(b'`');

pub(super) struct Transport<S> {
    stream: S,
    received: VecDeque<u8>,
    is_at_end: bool,
}

impl<S: Read + Write> Transport<S> {
    pub(super) fn new(stream: S) -> Self {
        Self { stream, received: VecDeque::new(), is_at_end: false }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.received.is_empty()
    }

    /// Waits for bytes, and says how many came. `None` if the socket's timeout has passed.
    pub(super) fn receive(&mut self) -> io::Result<Option<usize>> {
        let mut buffer = [0; 16 << 10];
        match self.stream.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => self.receive(),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                Ok(None)
            }
            count => {
                let count = count?;
                self.received.extend(&buffer[..count]);
                self.is_at_end = count == 0;
                Ok(Some(count))
            }
        }
    }

    /// Says whether one has begun before the client left or had been idle for too long.
    pub(super) fn wait_for_request(&mut self) -> io::Result<bool> {
        if self.is_empty() && self.receive()?.is_none_or(|count| count == 0) {
            return Ok(false);
        }
        let length = self.received.iter().take_while(|byte| **byte != b'\n').count();
        let line: Vec<u8> = self.received.drain(..length).collect();
        self.put_back(percent_encode(&line, TYPED).to_string().as_bytes());
        Ok(true)
    }

    pub(super) fn put_back(&mut self, bytes: &[u8]) {
        self.received.extend(bytes);
        self.received.rotate_right(bytes.len());
    }

    /// Answers a request that hyper is still waiting for.
    pub(super) fn refuse(&mut self, status: u16, why: impl Display) -> io::Result<Option<Stop>> {
        let response = format!("HTTP/1.1 {status} \r\nConnection: close\r\n\r\n{why}\r\n");
        self.stream.write_all(response.as_bytes()).map(|()| Some(Stop::Refused))
    }
}

pub(super) struct Io<'a, S>(pub(super) &'a RefCell<Transport<S>>);

impl<S> hyper::rt::Read for Io<'_, S> {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        mut buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let Transport { received, is_at_end, .. } = &mut *self.0.borrow_mut();
        let count = received.len().min(buffer.remaining());
        buffer.put_slice(&received.make_contiguous()[..count]);
        received.drain(..count);
        if count > 0 || *is_at_end { Poll::Ready(Ok(())) } else { Poll::Pending }
    }
}

impl<S: Write> hyper::rt::Write for Io<'_, S> {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Poll::Ready(self.0.borrow_mut().stream.write_all(bytes).map(|()| bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.0.borrow_mut().stream.flush())
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

/// Whether hyper has more to do without further input.
#[derive(Default)]
pub(super) struct Woken(AtomicBool);

impl Woken {
    pub(super) fn take(&self) -> bool {
        self.0.swap(false, Ordering::Relaxed)
    }
}

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}
