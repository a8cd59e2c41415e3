//! The client's side: one session that reads nodes.

use bytes::{Buf, BufMut};
use prost::Message;

use super::{NO_NODE, buffer, frame, put_buffer};

const GET_DATA: i32 = 4;
const SASL: i32 = 102;
const CLOSE: i32 = -11;

/// What a server says of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer<'a> {
    /// What it holds.
    Data(&'a [u8]),
    /// It is not there.
    NoNode,
    /// Only clients that have authenticated may read it.
    Forbidden,
    /// Any other error, by its code.
    Failed(i32),
}

/// The frame that asks for a new session.
pub fn open_session(timeout_ms: i32) -> Vec<u8> {
    frame(|out| {
        // The protocol's version, and the last transaction seen.
        out.put_bytes(0, 4 + 8);
        out.put_i32(timeout_ms);
        out.put_i64(0);
        put_buffer(out, &[0; 16]);
        out.put_u8(0);
    })
}

/// Whether this frame, without its length, grants a session.
pub fn grants_session(mut reply: &[u8]) -> bool {
    reply.try_get_i32() == Ok(0) && reply.try_get_i32().is_ok_and(|timeout| timeout > 0)
}

/// The frame that asks what a node holds, and sets no watch.
pub fn get_data(xid: i32, path: &str) -> Vec<u8> {
    frame(|out| {
        out.put_i32(xid);
        out.put_i32(GET_DATA);
        put_buffer(out, path.as_bytes());
        out.put_u8(0);
    })
}

/// The frame that brings a token of SASL.
pub fn sasl(xid: i32, token: &[u8]) -> Vec<u8> {
    frame(|out| {
        out.put_i32(xid);
        out.put_i32(SASL);
        put_buffer(out, token);
    })
}

/// Reads the reply to [`get_data`] or [`sasl`], without its length. `None` if it is no such reply.
pub fn answer(xid: i32, mut reply: &[u8]) -> Option<Answer<'_>> {
    let replied_to = reply.try_get_i32().ok()?;
    let _zxid = reply.try_get_i64().ok()?;
    Some(match reply.try_get_i32().ok().filter(|_| replied_to == xid)? {
        0 => Answer::Data(buffer(&mut reply)?),
        NO_NODE => Answer::NoNode,
        -102 | -115 | -124 => Answer::Forbidden,
        code => Answer::Failed(code),
    })
}

/// The frame that ends the session.
pub fn close_session(xid: i32) -> Vec<u8> {
    frame(|out| {
        out.put_i32(xid);
        out.put_i32(CLOSE);
    })
}

/// Reads what HBase stores in a node or a cell.
pub fn stored_message<M: Message + Default>(mut data: &[u8]) -> Option<M> {
    if let Some(mut rest) = data.strip_prefix(&[0xff]) {
        buffer(&mut rest)?;
        data = rest;
    }
    M::decode(data.strip_prefix(b"PBUF")?).ok()
}
