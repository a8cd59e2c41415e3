//! From a new socket to a session: TLS, the greeting, and who the client is.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use bytes::Buf;
use pgwire::messages::startup::{
    Authentication, BackendKeyData, NegotiateProtocolVersion, SASLInitialResponse, SecretKey,
};
use rowhouse_service::{Denial, SqlSession, User};
use rustix::net::RecvFlags;

use super::scram::{self, Exchange};
use super::values::utf8;
use super::wire::{Wire, decode};
use super::{Failure, Result, Session, Settings};
use crate::node::Node;

/// What stands in the place of the protocol's version in these requests.
const CANCEL: u32 = 80_877_102;
const TLS: u32 = 80_877_103;
const GSS: u32 = 80_877_104;

/// Answers the requests for encryption, and returns once what follows them has begun to arrive.
pub(crate) fn negotiate(mut socket: &TcpStream, has_tls: bool) -> io::Result<()> {
    for _ in [TLS, GSS] {
        let mut head = [0; 8];
        rustix::net::recv(socket, &mut head, RecvFlags::PEEK | RecvFlags::WAITALL)?;
        let code =
            u64::from_be_bytes(head).checked_sub(8 << 32).and_then(|it| u32::try_from(it).ok());
        let Some(code @ (TLS | GSS)) = code else { break };
        socket.read_exact(&mut head)?;
        socket.write_all(if code == TLS && has_tls { b"S" } else { b"N" })?;
    }
    socket.peek(&mut [0]).map(drop)
}

/// `None` if the client has only come to cancel a statement, or has left.
pub(super) fn accept(node: &Arc<Node>, wire: &mut Wire<'_>) -> io::Result<Option<Session>> {
    if wire.peek()?.is_none() {
        return Ok(None);
    }
    greet(node, wire).map_err(|failure| wire.abort(failure))
}

fn greet(node: &Arc<Node>, wire: &mut Wire<'_>) -> Result<Option<Session>> {
    let mut greeting = wire.receive_greeting()?;
    let version = greeting.try_get_u32().unwrap_or_default();
    if version == CANCEL && greeting.len() == 8 {
        node.service.sql.cancel(greeting.get_i32(), greeting.get_i32());
        return Ok(None);
    }
    if version >> 16 != 3 {
        return Err(Failure::unsupported("a protocol other than PostgreSQL's version 3"));
    }
    let texts = Vec::from_iter(utf8(&greeting)?.split('\0'));
    let mut given: HashMap<_, _> =
        texts.as_chunks().0.iter().map(|&[name, value]| (name, value)).collect();
    given.remove("");
    let options = Vec::from_iter(
        given.extract_if(|name, _| name.starts_with("_pq_.")).map(|it| it.0.to_owned()),
    );
    if version & 0xffff != 0 || !options.is_empty() {
        wire.send(&NegotiateProtocolVersion::new(3 << 16, options))?;
    }

    let name = given.remove("user").unwrap_or_default();
    let user = authenticate(wire, name)?;
    wire.send(&Authentication::Ok)?;
    let database = given.remove("database").filter(|it| !it.is_empty()).unwrap_or(name).to_owned();
    let settings = Settings::new(name, given, node.source.is_front())?;
    let secret = i32::from_be_bytes(scram::random()?);
    let store = node.service.access.store_for(user, false);
    let sql = SqlSession::new(&node.service, wire.caller.session().clone(), store, secret);
    wire.send(&BackendKeyData::new(sql.id(), SecretKey::I32(secret)))?;
    wire.set_patience(None)?;
    let (statements, portals) = Default::default();
    let node = node.clone();
    let mut session = Session {
        node,
        sql,
        database,
        settings,
        statements,
        portals,
        is_skipping: false,
        patience: None,
    };
    session.ready(wire).map(|()| Some(session))
}

fn authenticate(wire: &mut Wire<'_>, name: &str) -> Result<User> {
    let caller = wire.caller;
    let refused = |why: String| Failure::new("28000", why);
    match caller.user() {
        Ok(user) if user.name().is_empty() || user.name() == name => return Ok(user.clone()),
        Err(denial @ Denial::Unlisted(_)) if caller.may_have_token() => {
            tracing::warn!("denied unless it has a token: {denial}");
        }
        _ if caller.may_have_token() => {}
        Ok(user) => {
            return Err(refused(format!("the certificate is for {:?}, not {name:?}", user.name())));
        }
        Err(Denial::Unnamed) => return Err(refused("a client certificate is needed".into())),
        Err(denial) => return Err(refused(denial.to_string())),
    }
    wire.send(&Authentication::SASL(vec![scram::MECHANISM.to_owned()]))?;
    let first: SASLInitialResponse = decode(answer(wire)?, 1)?;
    if first.auth_method != scram::MECHANISM {
        return Err(Failure::unsupported(first.auth_method));
    }
    let exchange = Exchange::new(utf8(&first.data.unwrap_or_default())?)?;
    wire.send(&Authentication::SASLContinue(exchange.challenge.clone().into()))?;
    let last = answer(wire)?;
    let proof = exchange.proof(utf8(&last)?)?;
    let (user, signature) =
        caller.user_by_proof(name, |token| proof.check(token)).map_err(|_| {
            Failure::new("28P01", format!("password authentication failed for user {name:?}"))
        })?;
    wire.send(&Authentication::SASLFinal(signature.into())).map(|()| user)
}

fn answer(wire: &mut Wire<'_>) -> Result<bytes::BytesMut> {
    wire.flush()?;
    match wire.receive()? {
        Some((b'p', body)) => Ok(body),
        Some(_) => Err(Failure::violation("expected the client's part of SCRAM")),
        // As psql does, to ask for the password.
        None => Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
    }
}
