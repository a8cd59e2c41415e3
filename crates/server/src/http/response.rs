//! A response, whole or streamed.

use std::fmt::Display;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use hyper::StatusCode;
use hyper::body::{Bytes, Frame, SizeHint};
use hyper::header::{HeaderName, HeaderValue};

/// About what a streamed body and its producer hold while they wait for the client.
const STREAM_BYTES: usize = 768 << 10;

/// hyper copies each frame that it is given.
const FRAME_BYTES: usize = 256 << 10;

pub(crate) struct Response(Box<hyper::Response<Body>>);

pub(super) struct Body {
    pieces: Box<dyn Iterator<Item = io::Result<Vec<u8>>>>,
    /// What is left of the last piece.
    unsent: Bytes,
    /// Unknown if it is streamed.
    length: Option<usize>,
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        Self {
            length: Some(bytes.len()),
            unsent: bytes.into(),
            pieces: Box::new(std::iter::empty()),
        }
    }
}

impl From<hyper::Response<String>> for Response {
    fn from(response: hyper::Response<String>) -> Self {
        Self(response.map(|body| body.into_bytes().into()).into())
    }
}

impl Response {
    fn with(status: u16, body: Body) -> Self {
        let mut response = hyper::Response::new(body);
        *response.status_mut() = StatusCode::from_u16(status).expect("a status has three digits");
        Self(response.into())
    }

    pub(crate) fn empty(status: u16) -> Self {
        Self::with(status, Vec::new().into())
    }

    pub(crate) fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self::with(status, body.into().into()).header("Content-Type", content_type)
    }

    /// With one line of plain text.
    pub(crate) fn text(status: u16, line: impl Display) -> Self {
        Self::new(status, "text/plain; charset=utf-8", format!("{line}\r\n"))
    }

    /// A 200 whose body is sent as it is made. After an error the connection is closed short of
    /// the body's end, so that the client does not take it for whole.
    pub(crate) fn streamed(
        content_type: &str,
        pieces: impl Iterator<Item = io::Result<Vec<u8>>> + 'static,
    ) -> Self {
        Self::with(200, Body { pieces: Box::new(pieces), unsent: Bytes::new(), length: None })
            .header("Content-Type", content_type)
    }

    /// Adds a header. Control characters in its value become spaces.
    #[must_use]
    pub(crate) fn header(mut self, name: &'static str, value: impl Display) -> Self {
        let name: HeaderName = name.parse().expect("the name is a constant");
        let value = HeaderValue::try_from(value.to_string().replace(char::is_control, " "));
        self.0.headers_mut().append(name, value.expect("it has no control character"));
        self
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.0.body().length.unwrap_or(STREAM_BYTES)
    }

    pub(super) fn is_streamed(&self) -> bool {
        self.0.body().length.is_none()
    }

    pub(super) fn into_hyper(self) -> hyper::Response<Body> {
        *self.header("X-Content-Type-Options", "nosniff").0
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if self.unsent.is_empty() {
            let Some(piece) = self.pieces.next() else { return Poll::Ready(None) };
            self.unsent = piece?.into();
        }
        let length = self.unsent.len().min(FRAME_BYTES);
        Poll::Ready(Some(Ok(Frame::data(self.unsent.split_to(length)))))
    }

    fn size_hint(&self) -> SizeHint {
        self.length.map_or_else(SizeHint::new, |length| SizeHint::with_exact(length as u64))
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use hyper::body::Body as _;

    use super::*;

    #[test]
    fn a_large_body_goes_to_hyper_whole_in_small_frames() {
        let whole = Vec::from_iter((0..1_000_000).map(|n| (n % 251) as u8));
        let (mut body, mut sent) = (Body::from(whole.clone()), Vec::new());
        let context = &mut Context::from_waker(Waker::noop());
        while let Poll::Ready(Some(frame)) = Pin::new(&mut body).poll_frame(context) {
            let bytes = frame.unwrap().into_data().unwrap();
            assert!(bytes.len() <= FRAME_BYTES);
            sent.extend(bytes);
        }
        assert!(sent == whole);
    }
}
