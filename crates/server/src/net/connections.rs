//! The open connections of one port.

use std::collections::BTreeMap;
use std::io;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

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

#[derive(Default)]
pub(crate) struct Connections {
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
    pub(crate) fn add(self: &Arc<Self>, new: Open) -> io::Result<Entry> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let mut open = self.open.lock();
        let unauthenticated =
            || open.iter().filter(|(_, own)| own.is_unauthenticated()).map(|(id, _)| *id);
        if new.is_unauthenticated()
            && (open.len() >= MAX_OPEN || unauthenticated().count() >= MAX_UNAUTHENTICATED)
            && let Some(oldest) = { unauthenticated().next() }
        {
            open.remove(&oldest).inspect(|own| own.evict("too many wait to show who they are"));
        }
        if open.len() >= MAX_OPEN {
            return Err(io::Error::other(format!("{MAX_OPEN} are open already")));
        }
        open.insert(id, new);
        Ok(Entry(self.clone(), id))
    }

    pub(crate) fn evict_overdue(&self, now: Instant, lack_memory: bool) {
        for own in self.open.lock().values() {
            let Some(session) = &own.session else { continue };
            session.eviction_reason(now, lack_memory).inspect(|why| own.evict(why));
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
