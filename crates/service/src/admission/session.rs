//! What a server knows of one connection: whether it keeps its thread, and whether it keeps up.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::{Credential, MemoryBudget, block_in_place};

/// How long a large query may wait for its client while others wait for memory.
const TIME_TO_FETCH: Duration = Duration::from_secs(10);
/// The time in which a client must shake hands and show who it is.
const TIME_TO_PROVE: Duration = Duration::from_secs(10);
/// Within a call, a client is slow once it is [`GRACE`] behind this rate, which is 100 kB a second.
const TIME_A_BYTE: Duration = Duration::from_micros(10);
const GRACE: Duration = Duration::from_secs(2);

/// Counts as a connection until it is dropped.
pub struct Session {
    budget: Arc<MemoryBudget>,
    taken: Instant,
    is_unauthenticated: AtomicBool,
    /// Over HTTP, each request may be another user's.
    shown: Mutex<Vec<Credential>>,
    shares_thread: AtomicBool,
    is_between_calls: AtomicBool,
    paces: [Mutex<Pace>; 2],
    /// Since when it has left a query open that holds a large loan.
    hoards_since: Mutex<Option<Instant>>,
}

/// What the server waits for a client to do.
#[derive(Clone, Copy)]
pub enum Direction {
    /// To send the rest of a request.
    In,
    /// To take a reply.
    Out,
}

#[derive(Default)]
struct Pace {
    /// How far behind the client was, and when.
    behind: Option<(Duration, Instant)>,
    is_awaited: bool,
}

impl Pace {
    /// It falls behind while it is awaited, and catches up while it is not.
    fn behind(&self, now: Instant) -> Duration {
        self.behind.map_or(Duration::ZERO, |(behind, then)| match self.is_awaited {
            true => behind + (now - then),
            false => behind.saturating_sub(now - then),
        })
    }

    fn update(&mut self, is_awaited: bool, moved: usize) {
        let now = Instant::now();
        let behind = self.behind(now).saturating_sub(TIME_A_BYTE * moved as u32);
        *self = Self { behind: Some((behind, now)), is_awaited };
    }
}

impl Session {
    /// For a connection that has just been accepted.
    pub fn new(budget: Arc<MemoryBudget>, is_unauthenticated: bool) -> Self {
        budget.sessions.fetch_add(1, Relaxed);
        let (shares_thread, paces) = Default::default();
        let is_unauthenticated = is_unauthenticated.into();
        let is_between_calls = true.into();
        Self {
            budget,
            taken: Instant::now(),
            is_unauthenticated,
            shown: Mutex::default(),
            hoards_since: Mutex::default(),
            shares_thread,
            is_between_calls,
            paces,
        }
    }

    /// The server's.
    pub fn budget(&self) -> &Arc<MemoryBudget> {
        &self.budget
    }

    /// Whether the client has yet to show who it is.
    pub fn is_unauthenticated(&self) -> bool {
        self.is_unauthenticated.load(Relaxed)
    }

    /// Whether it is served by a thread that others wait for.
    pub fn shares_thread(&self) -> bool {
        self.shares_thread.load(Relaxed)
    }

    /// Says what kind of thread serves it from now on.
    pub fn set_shares_thread(&self, shares: bool) {
        self.shares_thread.store(shares, Relaxed);
    }

    /// A protocol calls this when it has answered all that it has read. If it is true, the protocol
    /// gives up its thread and its buffers until more arrives.
    #[inline]
    #[must_use]
    pub fn pause(&self) -> bool {
        self.is_between_calls.store(true, Relaxed);
        self.shares_thread() || self.budget.is_crowded()
    }

    /// Whether the read that is about to be made may block for good, as the first of a call may on
    /// the connection's own thread. Any other goes through [`wait_for_client`](Self::wait_for_client).
    #[inline]
    pub fn begin_read(&self) -> bool {
        let may_block = self.is_between_calls.load(Relaxed) && !self.shares_thread();
        self.note_within_call();
        may_block
    }

    /// Runs a read or write that is going to block, and keeps track of the client's pace.
    pub fn wait_for_client(
        &self,
        direction: Direction,
        transfer: impl FnOnce() -> io::Result<usize>,
    ) -> io::Result<usize> {
        let pace = &self.paces[direction as usize];
        pace.lock().update(true, 0);
        block_in_place(transfer).inspect(|&moved| pace.lock().update(false, moved))
    }

    /// Says whether a query that holds a large loan waits for the client from now on.
    #[inline]
    pub fn set_hoards(&self, hoards: bool) {
        *self.hoards_since.lock() = hoards.then(Instant::now);
    }

    /// Why the connection must be closed, if it must. A slow client stays unless others `lack_memory`.
    pub fn eviction_reason(&self, now: Instant, lack_memory: bool) -> Option<&'static str> {
        let is_slow = |pace: &Mutex<Pace>| {
            let pace = pace.lock();
            pace.is_awaited && pace.behind(now) > GRACE
        };
        if self.is_unauthenticated() && now - self.taken >= TIME_TO_PROVE {
            return Some("the client did not show in time who it is");
        }
        let hoards = self.hoards_since.lock().is_some_and(|since| now - since > TIME_TO_FETCH);
        if hoards && self.budget.borrowers.load(Relaxed) > 0 {
            return Some("the client leaves a large query open, and others need its memory");
        }
        (lack_memory && self.paces.iter().any(is_slow))
            .then_some("the client is slow in the middle of a call, and others need the room")
    }

    /// Whether the client has been let in by any such credential.
    pub fn has_shown(&self, is_meant: impl Fn(&Credential) -> bool) -> bool {
        self.shown.lock().iter().any(is_meant)
    }

    pub(crate) fn note(&self, credential: &Credential) {
        let mut shown = self.shown.lock();
        if !shown.contains(credential) {
            shown.push(credential.clone());
        }
        self.is_unauthenticated.store(false, Relaxed);
    }

    pub(crate) fn note_within_call(&self) {
        self.is_between_calls.store(false, Relaxed);
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.budget.sessions.fetch_sub(1, Relaxed);
    }
}
