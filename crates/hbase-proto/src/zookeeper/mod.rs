//! As much of ZooKeeper's protocol as a client needs to read a few nodes.
//!
//! Every frame starts with its length as an `i32`. Numbers are big-endian, and a buffer or a text
//! is an `i32` length and its bytes.

pub mod client;

use bytes::{Buf, BufMut};
use prost::Message;

/// What a client asks after it has connected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question<'a> {
    /// Whether a node is there.
    Exists(&'a str),
    /// What a node holds.
    Data(&'a str),
    /// The names under a node.
    Children {
        /// The node.
        path: &'a str,
        /// Whether the node's own status is wanted too.
        with_status: bool,
    },
    /// To catch up with the leader.
    Sync(&'a str),
    /// A ping, or something else that needs only a yes: credentials, or watches to keep.
    KeepAlive,
    /// To end the session.
    Close,
    /// Any other operation, such as a write, by its code.
    Other(i32),
}

/// A node, as answers describe it.
#[derive(Clone, Debug, Default)]
pub struct Node {
    /// What it holds.
    pub data: Vec<u8>,
    /// The names under it.
    pub children: Vec<String>,
}

/// The error for a node that is not there.
const NO_NODE: i32 = -101;
const UNIMPLEMENTED: i32 = -6;
/// The id of the last transaction. Nothing is ever written.
const ZXID: i64 = 1;

/// What HBase puts into a node: `0xFF`, the writer's name as a buffer, `PBUF`, and a message.
pub fn node_data(message: &impl Message) -> Vec<u8> {
    let mut data = vec![0xff];
    put_buffer(&mut data, b"rowhouse");
    data.extend(with_magic(message));
    data
}

/// A message as HBase stores it in nodes and cells.
pub fn with_magic(message: &impl Message) -> Vec<u8> {
    [b"PBUF", &message.encode_to_vec()[..]].concat()
}

/// Answers a connect request, and returns the session's timeout too. `None` if it is no such request.
pub fn connect(mut request: &[u8], new_session: i64) -> Option<(Vec<u8>, u32)> {
    let version = request.try_get_i32().ok()?;
    let _last_zxid = request.try_get_i64().ok()?;
    let timeout_ms = request.try_get_i32().ok()?.clamp(4000, 90_000);
    let session = request.try_get_i64().ok()?;
    buffer(&mut request).filter(|_| version == 0)?;
    let reply = frame(|out| {
        out.put_i32(0);
        out.put_i32(timeout_ms);
        out.put_i64(if session == 0 { new_session } else { session });
        put_buffer(out, &[0; 16]);
        // The read-only flag, for clients that sent theirs.
        out.extend(request.first().map(|_| 0));
    });
    Some((reply, timeout_ms as u32))
}

/// Reads a request's id and question.
pub fn parse(mut request: &[u8]) -> Option<(i32, Question<'_>)> {
    let xid = request.try_get_i32().ok()?;
    let code = request.try_get_i32().ok()?;
    let mut path = || str::from_utf8(buffer(&mut request)?).ok();
    let question = match code {
        3 => Question::Exists(path()?),
        4 => Question::Data(path()?),
        8 | 12 => Question::Children { path: path()?, with_status: code == 12 },
        9 => Question::Sync(path()?),
        11 | 100 | 101 | 105 => Question::KeepAlive,
        -11 => Question::Close,
        _ => Question::Other(code),
    };
    Some((xid, question))
}

/// Answers a question about the nodes that `find` knows.
pub fn answer(xid: i32, question: Question<'_>, find: impl Fn(&str) -> Option<Node>) -> Vec<u8> {
    let node = match question {
        Question::Exists(path) | Question::Data(path) | Question::Children { path, .. } => {
            find(path).map(Some).ok_or(NO_NODE)
        }
        Question::Other(_) => Err(UNIMPLEMENTED),
        _ => Ok(None),
    };
    frame(|out| {
        out.put_i32(xid);
        out.put_i64(ZXID);
        out.put_i32(node.as_ref().err().copied().unwrap_or(0));
        match (question, &node.unwrap_or_default()) {
            (Question::Sync(path), _) => put_buffer(out, path.as_bytes()),
            (Question::Children { with_status, .. }, Some(node)) => {
                out.put_i32(node.children.len() as i32);
                node.children.iter().for_each(|child| put_buffer(out, child.as_bytes()));
                if with_status {
                    put_status(out, node);
                }
            }
            (Question::Data(_), Some(node)) => {
                put_buffer(out, &node.data);
                put_status(out, node);
            }
            (_, Some(node)) => put_status(out, node),
            (_, None) => {}
        }
    })
}

fn put_status(out: &mut Vec<u8>, node: &Node) {
    out.put_i64(ZXID);
    out.put_i64(ZXID);
    // Two times, three versions and the owner.
    out.put_bytes(0, 16 + 12 + 8);
    out.put_i32(node.data.len() as i32);
    out.put_i32(node.children.len() as i32);
    out.put_i64(ZXID);
}

fn frame(fill: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut body = Vec::new();
    let mut frame = Vec::new();
    fill(&mut body);
    put_buffer(&mut frame, &body);
    frame
}

fn put_buffer(out: &mut Vec<u8>, bytes: &[u8]) {
    out.put_i32(bytes.len() as i32);
    out.extend(bytes);
}

fn buffer<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = rest.try_get_i32().ok()?;
    rest.split_off(..length.max(0) as usize)
}
