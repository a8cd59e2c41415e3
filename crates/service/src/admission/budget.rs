//! The memory that the requests and replies of all connections may hold together.
//!
//! - A request may bring the sum to three quarters of the limit, so that there is room for replies.
//!   One of over a quarter may bring it to half, so that a slow upload leaves room for others.
//! - One call at a time may go outside the limit. So the largest request gets in, and replies that
//!   wait for each other's memory cannot all be stuck.
//! - A reply that cannot be taken back is counted even past the limit. No scan goes on until the sum
//!   is under it again.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::block_in_place;

/// Long enough for stalled clients to have been found and dropped.
const PATIENCE: Duration = Duration::from_secs(6);
/// Each holds a thread.
const MAX_WAITERS: usize = 32;
/// Up to this many connections have a thread each. More share a few.
const MAX_SESSIONS_WITH_THREADS: usize = 32;

/// One server's.
pub struct MemoryBudget {
    limit: usize,
    pub(crate) state: Mutex<State>,
    freed: Condvar,
    pub(crate) sessions: AtomicUsize,
    was_short: AtomicBool,
    refusals: AtomicU64,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) used: usize,
    /// Whether a call is outside the limit.
    pub(crate) is_overdrawn: bool,
    waiters: usize,
}

/// There is no memory for a call now. Nothing of it has been done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Busy;

impl MemoryBudget {
    /// For that many bytes.
    pub fn new(limit: usize) -> Self {
        let (state, freed, sessions, was_short, refusals) = Default::default();
        Self { limit, state, freed, sessions, was_short, refusals }
    }

    /// The open connections.
    pub fn connections(&self) -> usize {
        self.sessions.load(Relaxed)
    }

    /// Whether connections must share threads.
    pub fn is_crowded(&self) -> bool {
        self.connections() > MAX_SESSIONS_WITH_THREADS
    }

    /// The bytes that are held, but for those of a call outside the limit.
    pub fn used(&self) -> usize {
        self.state.lock().used
    }

    /// How many calls have been told to try again.
    pub fn refusals(&self) -> u64 {
        self.refusals.load(Relaxed)
    }

    /// Counts one more of them.
    pub fn note_refusal(&self) {
        self.refusals.fetch_add(1, Relaxed);
    }

    /// Whether any call has lacked memory since this was last asked.
    pub fn was_short(&self) -> bool {
        self.was_short.swap(false, Relaxed) || self.state.lock().waiters > 0
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// Waits until `take` succeeds.
    pub(crate) fn wait_for(&self, mut take: impl FnMut(&mut State) -> bool) -> Result<(), Busy> {
        let mut state = self.state.lock();
        if take(&mut state) {
            return Ok(());
        }
        self.was_short.store(true, Relaxed);
        let mut is_taken = false;
        if state.waiters < MAX_WAITERS {
            state.waiters += 1;
            drop(state);
            block_in_place(|| {
                let mut state = self.state.lock();
                let must_wait = |state: &mut State| {
                    is_taken = take(state);
                    !is_taken
                };
                self.freed.wait_while_for(&mut state, must_wait, PATIENCE);
                state.waiters -= 1;
            });
        }
        is_taken.then_some(()).ok_or(Busy).inspect_err(|_| self.note_refusal())
    }

    pub(crate) fn wake_waiters(&self, state: MutexGuard<'_, State>) {
        drop(state);
        self.freed.notify_all();
    }
}

impl fmt::Display for Busy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("other calls hold all the memory that the server has for them: try again")
    }
}
