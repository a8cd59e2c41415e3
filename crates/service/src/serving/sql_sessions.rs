//! The means to stop the statements of a server's SQL sessions.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::time::{Duration, Instant};

use crate::jobs::Subject;
use crate::{RunningJob, Session, User};
use parking_lot::Mutex;

/// One server's.
pub struct SqlSessions {
    open: Mutex<HashMap<i32, Arc<Signal>>>,
    last_id: AtomicI32,
    pub(super) is_closed: AtomicBool,
    pub(super) time_limit: Option<Duration>,
}

/// By which other threads stop a session's statement.
pub(super) struct Signal {
    secret: i32,
    user: User,
    connection: Arc<Session>,
    pub(super) stop: Arc<AtomicBool>,
    /// Its client would no longer be let in, so it may do no more.
    pub(super) is_dismissed: AtomicBool,
    pub(super) statement: Mutex<Option<Begun>>,
}

/// A statement that is running.
pub(super) struct Begun {
    pub(super) text: Arc<dyn AsRef<str> + Send + Sync>,
    pub(super) started: Instant,
    pub(super) limit: Option<Duration>,
}

impl SqlSessions {
    /// No session can give its statements more time than `time_limit`.
    pub fn new(time_limit: Option<Duration>) -> Self {
        let (open, last_id, is_closed) = Default::default();
        Self { open, last_id, is_closed, time_limit }
    }

    pub(super) fn add(
        &self,
        secret: i32,
        user: User,
        connection: Arc<Session>,
    ) -> (i32, Arc<Signal>) {
        let id = self.last_id.fetch_add(1, Relaxed).rem_euclid(i32::MAX) + 1;
        let signal = Arc::new(Signal {
            secret,
            user,
            connection,
            stop: Arc::default(),
            is_dismissed: false.into(),
            statement: Mutex::default(),
        });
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

    pub(super) fn running(&self) -> Vec<Arc<RunningJob>> {
        let listed = |(id, signal): (&i32, &Arc<Signal>)| {
            let statement = signal.statement.lock();
            let Begun { text, started, .. } = statement.as_ref()?;
            Some(Arc::new(RunningJob {
                // With the time, so that a late click stops no later statement.
                id: format!("sql-{id}-{started:?}"),
                user: signal.user.clone(),
                subject: Subject::new("", (**text).as_ref()),
                started: *started,
                progress: Mutex::default(),
                page: None,
                is_limited: false,
                stop: signal.stop.clone(),
            }))
        };
        self.open.lock().iter().filter_map(listed).collect()
    }

    /// Stops the statements that have had their time.
    pub fn stop_overdue(&self, now: Instant) {
        for signal in self.open.lock().values() {
            let is_overdue = |it: &Begun| it.limit.is_some_and(|limit| now - it.started >= limit);
            if signal.statement.lock().as_ref().is_some_and(is_overdue) {
                signal.stop.store(true, Relaxed);
            }
        }
    }

    /// Stops all statements, and any that come, so that a server need not wait for them.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
        self.open.lock().values().for_each(|signal| signal.stop.store(true, Relaxed));
    }

    /// Stops the statements of some connections, and any that they have sent already.
    pub fn stop_of(&self, is_meant: impl Fn(&Session) -> bool) {
        let open = self.open.lock();
        for signal in open.values().filter(|it| is_meant(&it.connection)) {
            signal.is_dismissed.store(true, Relaxed);
            signal.stop.store(true, Relaxed);
        }
    }
}
