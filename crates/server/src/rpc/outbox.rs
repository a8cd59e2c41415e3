//! Sends replies, once the writes that they acknowledge are durable.
//!
//! The connection's thread sends what is ready itself. All else is queued, and one other thread at a
//! time empties the queue. So a client that takes no replies holds up at most those two.

use std::io::{self, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use rowhouse_hbase_client::tls::Stream;
use rowhouse_hbase_proto::{Exception, rpc};
use rowhouse_model::Ticket;
use rowhouse_service::{Permit, block_in_place};

use super::KEPT_BUFFER_BYTES;
use super::call::Reply;
use super::timing::Timing;
use crate::node::Node;

/// With this many of its calls in the pool, or groups or bytes of replies queued, a connection is
/// not read.
const MAX_CALLS_IN_POOL: usize = 16;
const MAX_QUEUED: usize = 256;
const MAX_QUEUED_BYTES: usize = 64 << 10;
/// Queued replies are joined into one write up to this size.
const JOINED_BYTES: usize = 64 << 10;

/// Response frames that will be sent together.
#[derive(Default)]
pub(super) struct Replies {
    frames: Vec<u8>,
    ticket: Option<Ticket>,
    call_ids: Vec<u32>,
    timings: Vec<Timing>,
    permits: Vec<Permit>,
    pub(super) in_pool: Vec<InPool>,
}

impl Replies {
    pub(super) fn push(&mut self, reply: Reply<'_>, timing: Timing) {
        self.timings.push(timing);
        self.ticket = self.ticket.max(reply.ticket);
        self.permits.extend(Some(reply.permit).filter(|permit| !permit.is_empty()));
        match &reply.body {
            Ok((message, cells)) => {
                self.call_ids.push(reply.call_id);
                rpc::put_response(&mut self.frames, reply.call_id, message, cells);
            }
            Err(exception) => self.push_exception(reply.call_id, exception),
        }
    }

    pub(super) fn push_exception(&mut self, call_id: u32, exception: &Exception) {
        self.call_ids.push(call_id);
        rpc::put_exception(&mut self.frames, call_id, exception);
    }

    pub(super) fn bytes(&self) -> usize {
        self.frames.len()
    }

    fn append(&mut self, other: Self) {
        self.frames.extend(other.frames);
        self.call_ids.extend(other.call_ids);
        self.timings.extend(other.timings);
        self.permits.extend(other.permits);
        self.in_pool.extend(other.in_pool);
        self.ticket = self.ticket.max(other.ticket);
    }
}

pub(super) struct Outbox {
    stream: Mutex<Stream>,
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    groups: Vec<Replies>,
    bytes: usize,
    has_sender: bool,
    calls_in_pool: usize,
}

/// Counts a call as being in the pool until this is dropped.
pub(super) struct InPool(Arc<Outbox>);

impl Outbox {
    pub(super) fn new(stream: Stream) -> Self {
        Self { stream: Mutex::new(stream), queue: Mutex::default(), changed: Condvar::new() }
    }

    /// Empties `replies`. If the log fails, each of the calls gets that error instead.
    pub(super) fn send(&self, node: &Node, replies: &mut Replies) -> io::Result<()> {
        if let Some(Err(error)) = replies.ticket.take().map(|ticket| node.source.wait(ticket)) {
            tracing::error!("{error}");
            let exception = error.into();
            replies.frames.clear();
            for &id in &replies.call_ids {
                rpc::put_exception(&mut replies.frames, id, &exception);
            }
        }
        let ready = Instant::now();
        let sent = self.write(&replies.frames);
        replies.timings.drain(..).for_each(|timing| timing.end(&node.service.calls, ready));
        replies.call_ids.clear();
        replies.frames.clear();
        replies.frames.shrink_to(KEPT_BUFFER_BYTES);
        replies.permits.clear();
        sent
    }

    pub(super) fn write(&self, frames: &[u8]) -> io::Result<()> {
        if frames.is_empty() {
            return Ok(());
        }
        let mut stream =
            self.stream.try_lock().unwrap_or_else(|| block_in_place(|| self.stream.lock()));
        // Nothing may follow part of a frame.
        stream.write_all(frames).inspect_err(|_| drop(stream.socket().shutdown(Shutdown::Both)))
    }

    /// Says whether it falls to the caller to have [`send_queued`](Self::send_queued) run.
    #[must_use]
    pub(super) fn enqueue(&self, replies: Replies) -> bool {
        let mut queue = self.queue.lock();
        queue.bytes += replies.bytes();
        queue.groups.push(replies);
        !std::mem::replace(&mut queue.has_sender, true)
    }

    pub(super) fn send_queued(&self, node: &Node) {
        loop {
            let mut queue = self.queue.lock();
            let mut groups = std::mem::take(&mut queue.groups).into_iter().peekable();
            queue.has_sender = groups.peek().is_some();
            queue.bytes = 0;
            drop(queue);
            self.changed.notify_all();
            if groups.peek().is_none() {
                return;
            }
            while let Some(mut replies) = groups.next() {
                while let Some(next) =
                    groups.next_if(|it| replies.bytes() + it.bytes() < JOINED_BYTES)
                {
                    replies.append(next);
                }
                // If this fails the socket is shut, which the connection's own thread will see.
                drop(self.send(node, &mut replies));
            }
        }
    }

    pub(super) fn wait_for_short_queue(&self) {
        self.wait_while(|queue| {
            queue.groups.len() >= MAX_QUEUED || queue.bytes >= MAX_QUEUED_BYTES
        });
    }

    pub(super) fn begin_call(self: &Arc<Self>) -> InPool {
        self.wait_while(|queue| queue.calls_in_pool >= MAX_CALLS_IN_POOL);
        self.queue.lock().calls_in_pool += 1;
        InPool(self.clone())
    }

    pub(super) fn wait_until_all_is_sent(&self) {
        self.wait_while(|queue| queue.calls_in_pool > 0 || queue.has_sender);
    }

    fn wait_while(&self, holds: impl Fn(&mut Queue) -> bool) {
        if holds(&mut self.queue.lock()) {
            block_in_place(|| self.changed.wait_while(&mut self.queue.lock(), holds));
        }
    }
}

impl Drop for InPool {
    fn drop(&mut self) {
        self.0.queue.lock().calls_in_pool -= 1;
        self.0.changed.notify_all();
    }
}
