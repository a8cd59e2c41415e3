//! A request, and the escapes of its URL.

use std::future::poll_fn;
use std::io::Read;
use std::pin::Pin;

use hyper::Method;
use hyper::body::{Body, Incoming};
use hyper::http::request::Parts;
use rowhouse_service::Caller;

use super::Response;

const MAX_BODY_BYTES: usize = 64 << 20;

pub(crate) struct Request {
    pub(crate) head: Parts,
    /// With any chunking and gzip undone.
    pub(crate) body: Vec<u8>,
}

impl Request {
    pub(super) fn new(mut head: Parts) -> Self {
        if head.method == Method::HEAD {
            head.method = Method::GET;
        }
        Self { head, body: Vec::new() }
    }

    pub(crate) fn method(&self) -> &str {
        self.head.method.as_str()
    }

    /// With its escapes still in it.
    pub(crate) fn path(&self) -> &str {
        self.head.uri.path()
    }

    /// A whole URL, as sent to a proxy, overrules the header.
    pub(crate) fn host(&self) -> Option<&str> {
        self.head.uri.authority().map(|host| host.as_str()).or(self.header("host"))
    }

    /// The first header of that name. One that is not text counts as empty.
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        let value = self.head.headers.get(name)?;
        Some(str::from_utf8(value.as_bytes()).unwrap_or_default())
    }

    /// The comma-separated items of every header of that name.
    pub(crate) fn header_items(&self, name: &str) -> impl Iterator<Item = &str> {
        let values = self.head.headers.get_all(name).into_iter().flat_map(|value| value.to_str());
        values.flat_map(|value| value.split(',')).map(str::trim).filter(|item| !item.is_empty())
    }

    /// The query's names and values, decoded, in order. A value may be any bytes.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        let pairs = self.head.uri.query().unwrap_or_default().split('&');
        pairs.filter(|pair| !pair.is_empty()).map(|pair| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            (String::from_utf8_lossy(&percent_decode(name)).into_owned(), percent_decode(value))
        })
    }

    /// The first value that the query gives that name.
    pub(crate) fn parameter(&self, name: &str) -> Option<Vec<u8>> {
        self.parameters().find(|(found, _)| found == name).map(|(_, value)| value)
    }

    pub(super) async fn read_body(
        &mut self,
        mut body: Incoming,
        caller: &Caller,
    ) -> Result<(), Response> {
        let announced = body.size_hint().lower() as usize;
        hold(caller, 0, announced)?;
        self.body.reserve_exact(announced);
        while let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await {
            let frame = frame.map_err(|error| Response::text(400, error))?;
            self.body.extend_from_slice(&frame.into_data().unwrap_or_default());
            hold(caller, 0, self.body.len())?;
        }
        match self.header("content-encoding").map(str::to_ascii_lowercase).as_deref() {
            None | Some("identity") => {}
            Some("gzip" | "x-gzip") => self.body = gunzip(&self.body, caller)?,
            Some(other) => {
                return Err(Response::text(415, format!("cannot undo {other:?}: use gzip")));
            }
        }
        Ok(())
    }
}

fn hold(caller: &Caller, packed_bytes: usize, body_bytes: usize) -> Result<(), Response> {
    if body_bytes > MAX_BODY_BYTES {
        let why = format!("the body is over the limit of {MAX_BODY_BYTES} bytes: send it in parts");
        return Err(Response::text(413, why));
    }
    let mut permit = caller.permit();
    let held = permit
        .hold_request(body_bytes)
        .and_then(|()| permit.hold_unpacked(packed_bytes + body_bytes));
    held.map_err(|why| Response::text(super::status_of(why), why))
}

fn gunzip(packed: &[u8], caller: &Caller) -> Result<Vec<u8>, Response> {
    let mut body = Vec::new();
    let mut decoder = flate2::read::MultiGzDecoder::new(packed);
    loop {
        match (&mut decoder).take(64 << 10).read_to_end(&mut body) {
            Ok(0) => return Ok(body),
            Ok(_) => hold(caller, packed.len(), body.len())?,
            Err(error) => {
                return Err(Response::text(400, format!("the body is not gzip: {error}")));
            }
        }
    }
}

/// Turns `%NN` into that byte and `+` into a space.
pub(crate) fn percent_decode(text: &str) -> Vec<u8> {
    percent_encoding::percent_decode_str(&text.replace('+', " ")).collect()
}
