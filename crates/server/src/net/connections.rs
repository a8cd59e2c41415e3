//! The open connections of one port.

use std::collections::BTreeMap;
use std::io;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rowhouse_service::Session;
use socket2::SockRef;
use tracing::Span;

const MAX_OPEN: usize = 4096;
/// With this many that have yet to show who they are, the oldest gives way to a new one. So they
/// cannot keep anyone out.
const MAX_UNAUTHENTICATED: usize = 1024;
/// How long a stop waits for replies to be taken.
const GRACE: Duration = Duration::from_secs(5);

pub(crate) struct Connections {
    /// For all ports together, so that the engine keeps its file descriptors.
    server_limit: usize,
    /// The oldest comes first.
    open: Mutex<BTreeMap<u64, Open>>,
    next_id: AtomicU64,
    one_ended: Condvar,
}

pub(crate) struct Open {
    pub(crate) socket: Arc<dyn AsFd + Send + Sync>,
    /// A command on the folder has none.
    pub(crate) session: Option<Arc<Session>>,
    pub(crate) span: Span,
}

/// Takes a connection off the list when it ends, even by a panic.
pub(crate) struct Entry(Arc<Connections>, u64);

impl Open {
    fn is_unauthenticated(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.is_unauthenticated())
    }

    fn shut_down(&self, how: Shutdown) {
        drop(SockRef::from(&self.socket.as_fd()).shutdown(how));
    }

    /// It ends at its next use of the socket.
    fn evict(&self, why: &str) {
        self.span.in_scope(|| tracing::warn!("closed: {why}"));
        self.shut_down(Shutdown::Both);
    }
}

impl Connections {
    pub(crate) fn new(server_limit: usize) -> Self {
        let (open, next_id, one_ended) = Default::default();
        Self { server_limit, open, next_id, one_ended }
    }

    /// The error is of the kind [`QuotaExceeded`](io::ErrorKind::QuotaExceeded).
    pub(crate) fn add(self: &Arc<Self>, new: Open) -> io::Result<Entry> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let mut open = self.open.lock();
        let unauthenticated =
            || open.iter().filter(|(_, own)| own.is_unauthenticated()).map(|(id, _)| *id);
        let all = new.session.as_ref().map_or(0, |session| session.budget().connections());
        let limit = [(open.len() + 1, MAX_OPEN), (all, self.server_limit)].into_iter();
        let mut passed = limit.filter(|(count, limit)| count > limit).map(|it| it.1).next();
        if new.is_unauthenticated()
            && (passed.is_some() || unauthenticated().count() >= MAX_UNAUTHENTICATED)
            && let Some(oldest) = { unauthenticated().next() }
        {
            open.remove(&oldest).inspect(|own| own.evict("too many wait to show who they are"));
            passed = None;
        }
        if let Some(limit) = passed {
            let why = format!("the server has {limit} connections, and takes no more");
            return Err(io::Error::new(io::ErrorKind::QuotaExceeded, why));
        }
        open.insert(id, new);
        Ok(Entry(self.clone(), id))
    }

    /// Closes those for which there is a `reason`.
    pub(crate) fn evict(&self, reason: impl Fn(&Session) -> Option<&'static str>) {
        for own in self.open.lock().values() {
            let Some(session) = &own.session else { continue };
            reason(session).inspect(|why| own.evict(why));
        }
    }

    /// Lets the calls in progress end, and returns when all connections have.
    pub(super) fn close_all(&self) {
        let mut open = self.open.lock();
        open.values().for_each(|own| own.shut_down(Shutdown::Read));
        self.one_ended.wait_while_for(&mut open, |open| !open.is_empty(), GRACE);
        open.values().for_each(|own| own.shut_down(Shutdown::Both));
        self.one_ended.wait_while(&mut open, |open| !open.is_empty());
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.0.open.lock().remove(&self.1).inspect(|own| own.shut_down(Shutdown::Both));
        self.0.one_ended.notify_all();
    }
}
