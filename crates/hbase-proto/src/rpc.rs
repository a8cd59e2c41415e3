//! The framing of HBase's RPC.
//!
//! ```text
//! connection = "HBas", 0, authentication, frame(ConnectionHeader), frame(request)…
//! frame      = i32 length, big-endian, and that many bytes
//! request    = delimited RequestHeader, [delimited message], [cell block]
//! response   = delimited ResponseHeader, [delimited message], [cell block]
//! ```
//! Responses are frames too, and may come in any order.

use bytes::{Buf, Bytes};
use prost::Message;

use crate::proto::{ConnectionHeader, Number, RequestHeader, ResponseHeader};
use crate::{Exception, Result};

/// The largest frame that HBase takes.
pub const MAX_REQUEST_BYTES: usize = 256 << 20;

/// The call id of a response that is about the whole connection.
pub const CONNECTION_CALL_ID: u32 = u32::MAX;

/// As the `url` of a client's version, says that it keeps designed tables and their copies in step.
pub const KEEPS_DESIGNS: &str = "rowhouse:keeps-designs";

/// A row of `hbase:meta` that exists only on a server whose designs hold for every client.
pub const GUARDS_DESIGNS: &str = "rowhouse:guards-designs";

/// What the first six bytes of a connection ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preamble {
    /// Calls, with no authentication.
    Simple,
    /// Calls, after Kerberos or a token.
    Authenticated,
    /// Only the cluster's id.
    ClusterId,
    /// The server's Kerberos principal, before another preamble.
    Principal,
}

impl Preamble {
    /// The bytes of [`Simple`](Self::Simple).
    pub const SIMPLE: &[u8; 6] = b"HBas\0\x50";

    /// Those of [`Authenticated`](Self::Authenticated), for Kerberos.
    pub const KERBEROS: &[u8; 6] = b"HBas\0\x51";

    /// `None` for bytes that are no preamble.
    pub fn parse(bytes: &[u8; 6]) -> Option<Self> {
        match bytes {
            Self::SIMPLE => Some(Self::Simple),
            [b'H', b'B', b'a', b's', 0, _] => Some(Self::Authenticated),
            b"Regist" => Some(Self::ClusterId),
            b"Securi" => Some(Self::Principal),
            _ => None,
        }
    }
}

/// One call, taken apart.
#[derive(Clone, Debug)]
pub struct Request {
    /// Its id, method and timeout.
    pub header: RequestHeader,
    /// Its message, not yet decoded.
    pub message: Bytes,
    /// Its cell block, as it was sent.
    pub cells: Bytes,
}

impl Request {
    /// From the first 16 bytes of a frame without its length. Every client sends the id first.
    pub fn call_id(mut start: &[u8]) -> Option<u32> {
        let mut number = || prost::encoding::decode_varint(&mut start).ok();
        let _header_bytes = number()?;
        let field = number()?;
        let id = number()?;
        Some(if field == 1 << 3 { id as u32 } else { 0 })
    }

    /// Takes a frame without its length.
    pub fn parse(mut frame: Bytes) -> Result<Self> {
        let header = RequestHeader::decode(delimited(&mut frame)?)?;
        let message = if header.has_parameter { parameter(&mut frame)? } else { Bytes::new() };
        if header.cell_block_bytes.as_ref().is_some_and(|length| length.value != frame.len() as i64)
        {
            return Err(Exception::invalid("the cell block does not fill the rest of its frame"));
        }
        Ok(Self { header, message, cells: frame })
    }
}

/// One reply, taken apart.
#[derive(Clone, Debug)]
pub struct Response {
    /// The id of its call, and the exception if that failed.
    pub header: ResponseHeader,
    /// Its message, not yet decoded.
    pub message: Bytes,
    /// Its cell block.
    pub cells: Bytes,
}

impl Response {
    /// Takes a frame without its length.
    pub fn parse(mut frame: Bytes) -> Result<Self> {
        let header = ResponseHeader::decode(delimited(&mut frame)?)?;
        let message = if frame.is_empty() { Bytes::new() } else { delimited(&mut frame)? };
        Ok(Self { header, message, cells: frame })
    }
}

/// HBase reads this length as an `int`, and stops at the end of the frame without a word. Python's
/// `hbase-driver` counts on that: it sends the length's bytes as UTF-8, which makes it too large.
fn parameter(frame: &mut Bytes) -> Result<Bytes> {
    let length = usize::try_from(prost::encoding::decode_varint(frame)? as i32);
    let length = length.map_err(|_| Exception::invalid("a message has a negative length"))?;
    Ok(frame.split_to(length.min(frame.len())))
}

fn delimited(frame: &mut Bytes) -> Result<Bytes> {
    let length = prost::decode_length_delimiter(&mut *frame)?;
    if length > frame.remaining() {
        return Err(Exception::invalid("a message is longer than its frame"));
    }
    Ok(frame.split_to(length))
}

/// What a client sends after its preamble and any authentication.
pub fn greeting(header: &ConnectionHeader) -> Vec<u8> {
    [&(header.encoded_len() as u32).to_be_bytes()[..], &header.encode_to_vec()].concat()
}

/// Appends a request frame. `message` is length-delimited already.
pub fn put_request(out: &mut Vec<u8>, mut header: RequestHeader, message: &[u8], cells: &[u8]) {
    header.has_parameter = true;
    header.cell_block_bytes = (!cells.is_empty()).then_some(Number { value: cells.len() as i64 });
    put_frame(out, &header, [message, cells]);
}

/// Appends a response frame. `message` is length-delimited already.
pub fn put_response(out: &mut Vec<u8>, call_id: u32, message: &[u8], cells: &[u8]) {
    let cell_block_bytes = (!cells.is_empty()).then_some(Number { value: cells.len() as i64 });
    put_frame(
        out,
        &ResponseHeader { call_id, exception: None, cell_block_bytes },
        [message, cells],
    );
}

/// Appends the response frame of a call that failed.
pub fn put_exception(out: &mut Vec<u8>, call_id: u32, exception: &Exception) {
    put_frame(
        out,
        &ResponseHeader { call_id, exception: Some(exception.to_remote()), cell_block_bytes: None },
        [&[], &[]],
    );
}

fn put_frame(out: &mut Vec<u8>, header: &impl Message, [message, cells]: [&[u8]; 2]) {
    let header_bytes = header.encoded_len();
    let length =
        prost::length_delimiter_len(header_bytes) + header_bytes + message.len() + cells.len();
    out.reserve(4 + length);
    out.extend((length as u32).to_be_bytes());
    header.encode_length_delimited(out).expect("a Vec has room for anything");
    out.extend_from_slice(message);
    out.extend_from_slice(cells);
}
