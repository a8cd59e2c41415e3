//! What all the SQL sessions of a server share: the means to stop their statements, and a limit on the
//! memory that they keep between calls.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};
use std::time::Instant;

use parking_lot::Mutex;
use rowhouse_table::{Error, Reason, Result, TableErrorExt};

/// One server's.
pub struct SqlSessions {
    open: Mutex<HashMap<i32, Arc<Signal>>>,
    last_id: AtomicI32,
    pub(super) is_closed: AtomicBool,
    kept_bytes: AtomicUsize,
    limit_bytes: usize,
}

/// By which other threads stop a session's statement.
pub(super) struct Signal {
    secret: i32,
    pub(super) stop: Arc<AtomicBool>,
    pub(super) deadline: Mutex<Option<Instant>>,
}

/// Counts against the limit until it is dropped.
pub struct Reservation(Arc<SqlSessions>, usize);

impl SqlSessions {
    /// Their prepared statements and portals may take that many bytes together.
    pub fn new(limit_bytes: usize) -> Self {
        let (open, last_id, is_closed, kept_bytes) = Default::default();
        Self { open, last_id, is_closed, kept_bytes, limit_bytes }
    }

    pub(super) fn add(&self, secret: i32) -> (i32, Arc<Signal>) {
        let id = self.last_id.fetch_add(1, Relaxed).rem_euclid(i32::MAX) + 1;
        let signal = Arc::new(Signal { secret, stop: Arc::default(), deadline: Mutex::default() });
        self.open.lock().insert(id, signal.clone());
        (id, signal)
    }

    pub(super) fn remove(&self, id: i32) {
        self.open.lock().remove(&id);
    }

    /// Stops the statement that a session is running, for a caller who knows its secret.
    pub fn cancel(&self, id: i32, secret: i32) {
        if let Some(signal) = self.open.lock().get(&id).filter(|it| it.secret == secret) {
            signal.stop.store(true, Relaxed);
        }
    }

    /// Stops the statements that have had their time.
    pub fn stop_overdue(&self, now: Instant) {
        for signal in self.open.lock().values() {
            if signal.deadline.lock().is_some_and(|deadline| deadline <= now) {
                signal.stop.store(true, Relaxed);
            }
        }
    }

    /// Stops all statements, and any that come, so that a server need not wait for them.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
        self.open.lock().values().for_each(|signal| signal.stop.store(true, Relaxed));
    }

    /// For a prepared statement or a portal.
    pub fn reserve(self: &Arc<Self>, bytes: usize) -> Result<Reservation> {
        let reservation = Reservation(self.clone(), bytes);
        if self.kept_bytes.fetch_add(bytes, Relaxed) + bytes <= self.limit_bytes {
            return Ok(reservation);
        }
        let limit = self.limit_bytes >> 20;
        Err(Error::refused(
            format!(
                "the prepared statements and portals of all connections would take over {limit} MiB"
            ),
            "close some, or give the server more --memory",
        )
        .because(Reason::TooLarge))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.kept_bytes.fetch_sub(self.1, Relaxed);
    }
}
