//! One connection, on which the calls of many threads wait at once.
//!
//! Callers write their own requests. A thread reads the replies, which come in any order, and hands
//! each to its caller. Once a connection is broken every call on it fails, and it is never mended.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::net::Shutdown;
use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rowhouse_hbase_proto::proto::{ConnectionHeader, RequestHeader, Text, Version};
use rowhouse_hbase_proto::rpc::{CONNECTION_CALL_ID, Preamble, Response};
use rowhouse_hbase_proto::{Message, cells, frame, rpc};
use rowhouse_model::Bytes;

use super::{Pool, Service};
use crate::address::Endpoint;
use crate::fault::{Cause, Fault, Try};
use crate::tls::Stream;

/// A server queues 300 calls by default, of all its clients together.
const MOST_WAITING: usize = 64;
/// HBase's largest row, and a margin.
pub(crate) const LARGEST_REPLY: usize = (1 << 30) + (16 << 20);
/// The version of HBase's own client whose part this one plays. Servers choose features by it.
const PLAYED_VERSION: &str = "2.6.0";

pub(super) struct Connection {
    writer: Mutex<Stream>,
    calls: Arc<Calls>,
}

struct Calls {
    server: Endpoint,
    state: Mutex<State>,
    changed: Condvar,
    stream: Stream,
}

#[derive(Default)]
struct State {
    last_id: u32,
    waiting: HashMap<u32, Sender<Try<Response>>>,
    replies: u64,
    broken: Option<Fault>,
}

/// A call that has been sent. Dropping it drops its reply.
pub(crate) struct Pending {
    calls: Arc<Calls>,
    id: u32,
    reply: Receiver<Try<Response>>,
    replies_before: u64,
    timeout: Duration,
    sent: Instant,
}

pub(crate) struct Reply<M> {
    pub message: M,
    pub cells: Bytes,
}

/// Returns the stream on which calls can follow.
pub(super) fn greet(
    mut stream: Stream,
    host: &str,
    service: Service,
    pool: &Pool,
) -> io::Result<Stream> {
    let Pool { options, kerberos, .. } = pool;
    let preamble = match kerberos {
        Some(kerberos) => {
            stream = kerberos.start_rpc(stream, host, service)?;
            &[][..]
        }
        None => Preamble::SIMPLE,
    };
    let url = if options.keeps_designs { rpc::KEEPS_DESIGNS } else { "" }.to_owned();
    let header = rpc::greeting(&ConnectionHeader {
        // Beside a ticket, a name would ask to act for someone else.
        user: kerberos.is_none().then(|| Text { value: options.user.clone() }),
        service: service.name().to_owned(),
        codec: Some(cells::CODEC_WITH_TAGS.to_owned()),
        version: Some(Version { text: PLAYED_VERSION.to_owned(), url, ..Version::default() }),
        ..ConnectionHeader::default()
    });
    stream.write_all(&[preamble, &header].concat()).map(|()| stream)
}

/// The id of the next call to be answered, and its answer. The outer failure ends the connection.
pub(crate) fn read_reply(input: &mut impl Read, server: &Endpoint) -> Try<(u32, Try<Response>)> {
    let frame = frame::read(input, LARGEST_REPLY).map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => Fault::malformed(server, "its answer is of another protocol"),
        _ => lost(server, &error),
    })?;
    let response = Response::parse(frame.into())
        .map_err(|_| Fault::malformed(server, "a header does not decode"))?;
    let fault = response.header.exception.as_ref().map(|e| Fault::remote(server, e));
    match (response.header.call_id, fault) {
        (CONNECTION_CALL_ID, Some(fault)) => Err(fault),
        (id, fault) => Ok((id, fault.map_or(Ok(response), Err))),
    }
}

pub(crate) fn lost(server: &Endpoint, error: &io::Error) -> Fault {
    // In TLS 1.3 a client learns only at its first read that its certificate was refused.
    let is_refused = error.kind() == io::ErrorKind::PermissionDenied;
    (if is_refused { Cause::Final } else { Cause::Lost }).because(match error.kind() {
        io::ErrorKind::UnexpectedEof => format!("{server} closed the connection"),
        io::ErrorKind::WouldBlock => format!("{server} did not answer in time"),
        _ => format!("the connection to {server} failed: {error}"),
    })
}

impl Connection {
    /// Takes a stream that has been greeted.
    pub(super) fn start(stream: Stream, server: &Endpoint) -> io::Result<Self> {
        let calls = Arc::new(Calls {
            server: server.clone(),
            state: Mutex::default(),
            changed: Condvar::new(),
            stream: stream.clone(),
        });
        let shared = calls.clone();
        std::thread::Builder::new()
            .name("hbase-replies".into())
            .spawn(move || shared.fail(shared.hand_out()))?;
        Ok(Self { writer: Mutex::new(stream), calls })
    }

    pub(super) fn is_broken(&self) -> bool {
        self.calls.state.lock().broken.is_some()
    }

    pub(super) fn send(
        &self,
        method: &'static str,
        message: &impl Message,
        cells: &[u8],
        timeout: Duration,
    ) -> Try<Pending> {
        let pending = Calls::enter(&self.calls, timeout)?;
        let header = RequestHeader {
            call_id: pending.id,
            method: method.into(),
            timeout_ms: Some(timeout.as_millis().min(i32::MAX as u128) as u32),
            ..RequestHeader::default()
        };
        let mut frame = Vec::new();
        rpc::put_request(&mut frame, header, &message.encode_length_delimited_to_vec(), cells);
        if frame.len() > rpc::MAX_REQUEST_BYTES {
            let message = format!("a request of {} bytes is over HBase's limit", frame.len());
            return Err(rowhouse_model::Error::invalid(message).into());
        }
        let mut writer = self.writer.lock();
        if let Err(error) = writer.write_all(&frame) {
            // A server that hangs up may have said why, and the reader is about to learn it.
            let mut state = self.calls.state.lock();
            let moment = Duration::from_millis(100);
            self.calls.changed.wait_while_for(&mut state, |state| state.broken.is_none(), moment);
            drop(state);
            self.calls.fail(lost(&self.calls.server, &error));
        }
        Ok(pending)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.calls.close();
    }
}

impl Calls {
    fn enter(calls: &Arc<Self>, timeout: Duration) -> Try<Pending> {
        let mut state = calls.state.lock();
        let is_full = |state: &mut State| state.waiting.len() >= MOST_WAITING;
        calls.changed.wait_while_for(&mut state, is_full, timeout);
        match &state.broken {
            Some(fault) if fault.cause == Cause::Final => return Err(fault.clone()),
            Some(fault) => return Err(Fault { cause: Cause::Unreachable, ..fault.clone() }),
            None => {}
        }
        let id = state.last_id % i32::MAX as u32 + 1;
        let (sender, reply) = mpsc::channel();
        state.last_id = id;
        state.waiting.insert(id, sender);
        let calls = calls.clone();
        let replies_before = state.replies;
        Ok(Pending { calls, id, reply, replies_before, timeout, sent: Instant::now() })
    }

    /// Reads replies until something goes wrong.
    fn hand_out(&self) -> Fault {
        let mut input = BufReader::with_capacity(64 << 10, self.stream.clone());
        loop {
            let (id, reply) = match read_reply(&mut input, &self.server) {
                Ok(read) => read,
                Err(fault) => return fault,
            };
            let mut state = self.state.lock();
            state.replies += 1;
            if let Some(caller) = state.waiting.remove(&id) {
                drop(caller.send(reply));
            }
            self.changed.notify_all();
        }
    }

    fn fail(&self, fault: Fault) {
        let mut state = self.state.lock();
        let fault = state.broken.get_or_insert(fault).clone();
        state.waiting.drain().for_each(|(_, caller)| drop(caller.send(Err(fault.clone()))));
        self.changed.notify_all();
        self.close();
    }

    /// Wakes whoever waits on the socket.
    fn close(&self) {
        drop(self.stream.socket().shutdown(Shutdown::Both));
    }
}

impl Pending {
    pub(crate) fn wait<M: Message + Default>(self) -> Try<Reply<M>> {
        let left = self.timeout.saturating_sub(self.sent.elapsed());
        let server = &self.calls.server;
        let Ok(response) = self.reply.recv_timeout(left) else {
            let fault =
                Cause::Lost.because(format!("{server} did not answer in {:?}", self.timeout));
            // A machine that has vanished closes nothing.
            if self.calls.state.lock().replies == self.replies_before {
                self.calls.fail(fault.clone());
            }
            return Err(fault);
        };
        let Response { message, cells, .. } = response?;
        let message = M::decode(message).map_err(|error| Fault::malformed(server, error))?;
        Ok(Reply { message, cells })
    }

    /// Waits no longer than this from now.
    pub(crate) fn wait_briefly<M: Message + Default>(self, limit: Duration) -> Option<M> {
        M::decode(self.reply.recv_timeout(limit).ok()?.ok()?.message).ok()
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if self.calls.state.lock().waiting.remove(&self.id).is_some() {
            self.calls.changed.notify_all();
        }
    }
}
