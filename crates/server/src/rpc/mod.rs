//! One connection of HBase's RPC.
//!
//! The connection's thread takes every call that has arrived, answers the short ones itself, and
//! sends all their replies in one write. The writes among them share one write of the log. Where
//! that means a sync, another thread waits for it, so reads go on meanwhile. A read that turns out to
//! need the disk starts again on another thread.

mod call;
mod client;
mod handshake;
mod master;
mod methods;
mod outbox;
mod timing;

use std::io::{self, BufReader, Read};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use call::{Call, busy, no_room_for_reply};
use handshake::Peer;
pub(crate) use handshake::farewell;
pub(crate) use methods::operations;
use outbox::{Outbox, Replies};
use rowhouse_engine::{EngineExt, SyncMode};
use rowhouse_hbase_client::tls::Stream;
use rowhouse_hbase_proto::exception::{QUEUE_FULL, TOO_BUSY};
use rowhouse_hbase_proto::rpc::{MAX_REQUEST_BYTES, Request};
use rowhouse_hbase_proto::{Exception, frame};
use rowhouse_service::{Permit, Session};
use timing::Timing;

use crate::net::{Serve, Stop, malformed};
use crate::node::Node;

/// How much is read at once, and the size at which replies are sent without waiting for more.
const READ_BYTES: usize = 64 << 10;
/// The same where there are many connections, each of which may stall with that much.
const SHARED_READ_BYTES: usize = 16 << 10;
/// What a connection with a thread of its own keeps of each buffer between calls.
const KEPT_BUFFER_BYTES: usize = 256 << 10;
/// A call that has waited this long for a thread is refused, so that a backlog stays short.
const MAX_WAIT: Duration = Duration::from_secs(10);

struct Connection {
    node: Arc<Node>,
    session: Arc<Session>,
    peer: Peer,
    outbox: Arc<Outbox>,
}

pub(crate) fn protocol(node: Arc<Node>) -> Serve {
    let mut greeted = None;
    Box::new(move |stream, caller| {
        let session = caller.session();
        let read_bytes = if session.shares_thread() { SHARED_READ_BYTES } else { READ_BYTES };
        let mut input = BufReader::with_capacity(read_bytes, stream.clone());
        let connection = match &greeted {
            Some(connection) => connection,
            None => {
                let outbox = Arc::new(Outbox::new(stream));
                let Some(peer) = handshake::greet(&node, caller, &mut input, &outbox)? else {
                    return Ok(Stop::Ended);
                };
                let node = node.clone();
                let session = session.clone();
                let connection =
                    greeted.insert(Arc::new(Connection { node, session, peer, outbox }));
                if input.buffer().is_empty() && connection.session.pause() {
                    return Ok(Stop::Paused);
                }
                connection
            }
        };
        let stop = connection.take_calls(&mut input);
        if !matches!(stop, Ok(Stop::Paused)) {
            connection.outbox.wait_until_all_is_sent();
        }
        stop
    })
}

impl Connection {
    fn take_calls(self: &Arc<Self>, input: &mut BufReader<Stream>) -> io::Result<Stop> {
        let mut ready = Replies::default();
        let mut unsynced = Replies::default();
        let mut buffers = call::Buffers::default();
        while frame::has_more(input)? {
            let length = frame::read_length(input, MAX_REQUEST_BYTES)?;
            let mut permit = Permit::new(self.session.clone());
            if let Err(why) = permit.hold_request(length) {
                ready.push_exception(skip_call(input, length)?, &busy(why));
            } else {
                let request = Request::parse(frame::read_body(input, length)?.into());
                let request = request.map_err(malformed)?;
                let timing = Timing::start(&request);
                let reply = match self.is_short(&request) {
                    true => Call::answer_at_once(&self.peer, &request, permit, &mut buffers),
                    false => Err(permit),
                };
                match reply {
                    Ok(reply) if reply.wrote() && self.waits_for_disk() => {
                        unsynced.push(reply, timing)
                    }
                    Ok(reply) => ready.push(reply, timing),
                    Err(permit) => self.hand_off(request, permit, timing, &mut ready),
                }
                buffers.clear();
            }
            if frame::is_whole(input.buffer())
                && ready.bytes() + unsynced.bytes() < input.capacity()
            {
                continue;
            }
            if unsynced.bytes() > 0 {
                self.send_after_sync(std::mem::take(&mut unsynced));
            }
            self.outbox.send(&self.node, &mut ready)?;
            if input.buffer().is_empty() && self.session.pause() {
                return Ok(Stop::Paused);
            }
        }
        Ok(Stop::Ended)
    }

    /// A write that the engine would slow down must not keep other connections from their thread. On a
    /// front every call waits for the cluster.
    fn is_short(&self, request: &Request) -> bool {
        !self.node.source.is_front()
            && Call::is_short(&self.peer, request)
            && !(self.session.shares_thread() && self.is_throttled(request))
    }

    fn waits_for_disk(&self) -> bool {
        self.node.source.engine().is_some_and(|it| it.sync_mode() == SyncMode::Disk)
    }

    fn is_throttled(&self, request: &Request) -> bool {
        matches!(&request.header.method[..], b"Mutate" | b"Multi")
            && self.node.source.engine().is_some_and(|it| it.slows_writers())
    }

    fn send_after_sync(self: &Arc<Self>, replies: Replies) {
        self.outbox.wait_for_short_queue();
        if self.outbox.enqueue(replies) {
            let own = self.clone();
            if !self.node.syncers.run(move || own.outbox.send_queued(&own.node)) {
                self.outbox.send_queued(&self.node);
            }
        }
    }

    fn hand_off(
        self: &Arc<Self>,
        request: Request,
        permit: Permit,
        timing: Timing,
        ready: &mut Replies,
    ) {
        let own = self.clone();
        let id = request.header.call_id;
        let span = tracing::Span::current();
        let in_pool = self.outbox.begin_call();
        let is_throttled = self.is_throttled(&request);
        let answer = move || {
            let Self { node, peer, outbox, .. } = &*own;
            let _span = span.entered();
            let mut replies = Replies::default();
            replies.in_pool.push(in_pool);
            if timing.elapsed() < MAX_WAIT {
                let buffers = &mut call::Buffers::default();
                replies.push(Call::answer(peer, request, permit, buffers), timing);
            } else {
                drop((request, timing, permit));
                replies.push_exception(id, &own.overloaded(is_throttled));
            }
            if outbox.enqueue(replies) {
                outbox.send_queued(node);
            }
        };
        if !self.node.pool.run(answer) {
            ready.push_exception(id, &self.overloaded(is_throttled));
        }
    }

    fn overloaded(&self, is_throttled: bool) -> Exception {
        self.node.service.budget.note_refusal();
        match is_throttled {
            true => TOO_BUSY.because("writes come faster than they can be stored: try again"),
            false => QUEUE_FULL.because("too many calls are waiting: try again"),
        }
    }
}

/// Reads past a call without keeping it, and returns its id.
fn skip_call(input: &mut impl Read, length: usize) -> io::Result<u32> {
    let start = frame::read_body(input, length.min(16))?;
    io::copy(&mut input.take((length - start.len()) as u64), &mut io::sink())?;
    Request::call_id(&start).ok_or_else(|| malformed("a call does not start with its id"))
}
