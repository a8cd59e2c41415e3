//! Thrift's transports and protocols, for both services.
//!
//! Nothing is negotiated in Thrift, so each message is told by its first bytes:
//!
//! | Bytes | Message |
//! |---|---|
//! | `80`, `82` | Binary, compact |
//! | A length, then `80`, `82` or `00` | The same in a frame, or old binary in a frame |
//! | A length, then a letter | Old binary, which starts with the method's name |
//! | `POST` | Any of the unframed ones, as the body of an HTTP request |

mod call;
mod grants;
mod incoming;
mod reader;
mod v1;
mod v2;
mod value;
mod writer;

use std::io::{self, Write};
use std::sync::Arc;

pub(crate) use call::{Call, Service, Thrown};
use incoming::{Incoming, Message};
pub(crate) use reader::Decoder;
use reader::{Malformed, Reader, Source};
use rowhouse_hbase_client::tls::Stream;
use rowhouse_model::Bytes;
use rowhouse_service::{Caller, User};
pub(crate) use value::{Field, Map, Value, structs};
pub(crate) use writer::Writer;

use crate::gateway::context::Context;
use crate::gateway::fault::Fault;
use crate::http::{Handler, Request, Response};
use crate::net::{Serve, Stop};
use crate::node::{Node, View};

pub(crate) const SERVICES: [Service; 2] = [v1::SERVICE, v2::SERVICE];

const BINARY: u8 = 0x80;
const COMPACT: u8 = 0x82;
/// SASL's negotiation starts with the first, and is refused with the second.
const SASL_START: u8 = 1;
const SASL_BAD: u8 = 3;

/// The types of values, by their codes in the binary protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Bool = 2,
    Byte = 3,
    Double = 4,
    I16 = 6,
    I32 = 8,
    I64 = 10,
    Binary = 11,
    Struct = 12,
    Map = 13,
    Set = 14,
    List = 15,
}

/// By their codes in the compact protocol, from 1. The first two are also true and false.
const COMPACT_KINDS: [Kind; 12] = {
    use Kind::*;
    [Bool, Bool, Byte, I16, I32, I64, Double, Binary, List, Set, Map, Struct]
};

pub(crate) fn protocol_1(node: Arc<Node>) -> Serve {
    Box::new(move |stream, caller| serve(Link { node: &node, caller }, &v1::SERVICE, stream))
}

pub(crate) fn protocol_2(node: Arc<Node>) -> Serve {
    Box::new(move |stream, caller| serve(Link { node: &node, caller }, &v2::SERVICE, stream))
}

/// A connection. Over HTTP, each of its calls may be another user's.
#[derive(Clone, Copy)]
struct Link<'a> {
    node: &'a Arc<Node>,
    caller: &'a Caller,
}

impl Link<'_> {
    fn answer(
        self,
        user: User,
        service: &Service,
        message: Bytes,
        reply: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        let node = &View::new(self.node, user, false);
        call::answer(Context { node, caller: self.caller }, service, message, reply)
    }
}

fn serve(link: Link<'_>, service: &Service, stream: Stream) -> io::Result<Stop> {
    let mut incoming = Incoming::new(stream, link.caller);
    let mut reply = Vec::new();
    while let Some(first) = incoming.first_bytes()? {
        match first {
            [BINARY | COMPACT, ..] | [0, 0, 0, _, b'a'..=b'z' | b'A'..=b'Z'] => {
                exchange(link, service, &mut incoming, false, &mut reply)?
            }
            [0..0x20, _, _, _, BINARY | COMPACT | 0] => {
                exchange(link, service, &mut incoming, true, &mut reply)?
            }
            [b'A'..=b'Z', ..] => match over_http(link, service, &mut incoming)? {
                Stop::Paused => {}
                ended => return Ok(ended),
            },
            [SASL_START, ..] => {
                let why = b"Rowhouse does not support SASL: connect without it";
                incoming.write_all(&[&[SASL_BAD, 0, 0, 0, why.len() as u8][..], why].concat())?;
                return Err(Malformed::from("the client asked for SASL").into());
            }
            _ => return Err(Malformed::from("the bytes are not Thrift's").into()),
        }
        if incoming.arrived().is_empty() && link.caller.session().pause() {
            return Ok(Stop::Paused);
        }
    }
    Ok(Stop::Ended)
}

/// Answers the message that has begun to arrive.
fn exchange(
    link: Link<'_>,
    service: &Service,
    incoming: &mut Incoming<'_>,
    is_framed: bool,
    reply: &mut Vec<u8>,
) -> io::Result<()> {
    reply.resize(if is_framed { 4 } else { 0 }, 0);
    let received = match link.caller.user() {
        Ok(user) => (if is_framed { incoming.frame() } else { incoming.unframed() })
            .map(|message| (user, message))
            .map_err(|why| (Thrown::malformed(&why), why)),
        // Of a stranger's message, no more is read than has come.
        Err(denial) => Err((Fault::denied(&denial).into(), Malformed(denial.into()))),
    };
    let outcome = match received {
        Ok((user, Message::Whole(message))) => link.answer(user.clone(), service, message, reply),
        Ok((_, Message::Dropped(start, why))) => {
            link.caller.permit().release();
            call::refuse(&start, why.into(), reply);
            Ok(())
        }
        Err((thrown, why)) => {
            call::refuse(incoming.arrived().get(reply.len()..).unwrap_or_default(), thrown, reply);
            Err(why)
        }
    };
    if is_framed {
        let length = reply.len() as u32 - 4;
        reply[..4].copy_from_slice(&length.to_be_bytes());
    }
    link.caller.permit().resize(reply.len());
    let sent = incoming.write_all(reply).and_then(|()| incoming.flush());
    reply.clear();
    reply.shrink_to(incoming::KEPT_BYTES);
    link.caller.permit().release();
    outcome.map_err(Into::into).and(sent)
}

fn over_http(link: Link<'_>, service: &Service, stream: &mut Incoming<'_>) -> io::Result<Stop> {
    let answer = &|request: Request, user| {
        let mut reply = Vec::new();
        match link.answer(user, service, Bytes::from(request.body), &mut reply) {
            Ok(()) => Response::new(200, "application/x-thrift", reply),
            Err(_) => Response::text(400, format!("this port speaks {}", service.name)),
        }
    };
    Handler { origins: &link.node.origins, caller: link.caller, public: &|_| None, answer }
        .serve(stream)
}

/// Walks over one message, and fails if it is not well formed.
fn skip_message(source: impl Source, compact: bool) -> Result<(), Malformed> {
    let mut reader = Reader::new(source, compact);
    reader.head()?;
    reader.skip(Kind::Struct)
}
