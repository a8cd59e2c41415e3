//! Finds threads for connections.
//!
//! While there are few connections each has a thread, which blocks in its reads: that is quickest.
//! A thread and its part of the allocator hold most of a megabyte, so many connections share a pool
//! instead. Between calls they are parked here, with no buffer, until their sockets can be read.

use std::collections::HashMap;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;
use std::{io, thread};

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Registry, Token, Waker};
use parking_lot::Mutex;
use rowhouse_service::Pool;

use super::Connection;

/// The other tokens are the numbers of sockets.
const STOP: Token = Token(usize::MAX);

pub(crate) struct Scheduler {
    registry: Registry,
    /// With the time at which each has been idle for its socket's read timeout.
    parked: Mutex<HashMap<Token, (Connection, Option<Instant>)>>,
    pub(crate) pool: Pool,
}

/// The thread that watches the parked sockets. It stops when this is dropped.
pub(crate) struct Watcher(Waker, Option<JoinHandle<()>>);

impl Scheduler {
    pub(crate) fn start(threads: usize) -> io::Result<(Arc<Self>, Watcher)> {
        let mut poll = Poll::new()?;
        let mut events = Events::with_capacity(256);
        let registry = poll.registry().try_clone()?;
        let pool = Pool::new("shared", threads, usize::MAX);
        let waker = Waker::new(&registry, STOP)?;
        let scheduler = Arc::new(Self { registry, parked: Mutex::default(), pool });
        let own = scheduler.clone();
        let watch = move || {
            while !events.iter().any(|event| event.token() == STOP) {
                events.iter().for_each(|event| own.wake(event.token()));
                // It fails only when a signal comes.
                drop(poll.poll(&mut events, None));
            }
        };
        let thread = thread::Builder::new().name("watcher".into()).spawn(watch)?;
        Ok((scheduler, Watcher(waker, Some(thread))))
    }

    /// Takes one that is new, or has paused.
    pub(crate) fn park(&self, connection: Connection) -> io::Result<()> {
        let socket = connection.socket.tcp.as_raw_fd();
        let until = connection.socket.tcp.read_timeout()?.map(|timeout| Instant::now() + timeout);
        let token = Token(socket as usize);
        self.parked.lock().insert(token, (connection, until));
        let watched = self.registry.register(&mut SourceFd(&socket), token, Interest::READABLE);
        watched.inspect_err(|_| drop(self.parked.lock().remove(&token)))
    }

    /// Ends the reading of those that have been idle for too long, which wakes them to end.
    pub(crate) fn close_idle(&self, now: Instant) {
        for (connection, until) in self.parked.lock().values() {
            if until.is_some_and(|until| until <= now) {
                drop(connection.socket.tcp.shutdown(std::net::Shutdown::Read));
            }
        }
    }

    fn wake(self: &Arc<Self>, token: Token) {
        let Some((connection, _)) = self.parked.lock().remove(&token) else { return };
        let socket = &connection.socket;
        drop(self.registry.deregister(&mut SourceFd(&socket.tcp.as_raw_fd())));
        let is_crowded = socket.session.budget().is_crowded();
        let own = self.clone();
        socket.session.set_shares_thread(is_crowded);
        let turn = move || {
            if let Some(Err(error)) = connection.run().map(|paused| own.park(paused)) {
                tracing::warn!("a connection was closed, since it cannot be watched: {error}");
            }
        };
        let has_thread = match is_crowded {
            true => self.pool.run(turn),
            false => thread::Builder::new().name("connection".into()).spawn(turn).is_ok(),
        };
        if !has_thread {
            tracing::warn!("a connection was closed, since no thread can be started");
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        if self.0.wake().is_ok() {
            self.1.take().map(JoinHandle::join);
        }
    }
}
