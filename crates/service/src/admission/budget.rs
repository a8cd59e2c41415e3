//! The memory that a server's calls, scanners, transactions, queries and jobs may hold together. Each
//! draws on it before it allocates.
//!
//! - What outlasts a call may bring the sum to three quarters of the limit, and so may requests that are
//!   still arriving. The rest is for requests that are being worked on, and for replies.
//! - Of those that hold much and need more, only one waits. So they cannot all be stuck.
//! - While that one waits, no one else gets much that it needs.
//! - A reply that has been made is counted even past the limit. No scan goes on until the sum is under
//!   it again.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rowhouse_model::{Error, ErrorKind};

use crate::block_in_place;

/// Long enough for stalled clients to have been found and dropped.
const PATIENCE: Duration = Duration::from_secs(6);
/// Each holds a thread.
const MAX_WAITERS: usize = 32;
/// Up to this many connections have a thread each. More share a few.
const MAX_SESSIONS_WITH_THREADS: usize = 32;
/// As in HBase.
const MAX_REQUEST_BYTES: usize = 256 << 20;
/// The pressure is over once the sum has been low for this long.
const CALM: Duration = Duration::from_secs(30);

/// One server's.
pub struct MemoryBudget {
    limit: usize,
    pub(crate) state: Mutex<State>,
    pub(crate) freed: Condvar,
    pub(crate) sessions: AtomicUsize,
    /// How many statements and jobs wait for a loan.
    pub(crate) borrowers: AtomicUsize,
    was_short: AtomicBool,
    refusals: AtomicU64,
    on_pressure: OnceLock<Box<dyn Fn(bool) + Send + Sync>>,
}

/// What memory is held for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// Requests and replies.
    Calls,
    /// Scanners, prepared statements, transactions, and rows that cannot spill.
    Kept,
    /// Queries and writes whose operators and sorts need little.
    SmallWork,
    /// The others, and jobs.
    LargeWork,
}

#[derive(Default)]
pub(crate) struct State {
    /// By [`Use`].
    used: [usize; 4],
    /// What the one that holds much is waiting for.
    wanted: usize,
    waiters: usize,
    /// When the sum was last over a quarter of the limit, until the pressure is over.
    pressed: Option<Instant>,
}

/// Why there is no memory for something. Nothing of it has been done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoMemory {
    /// Others hold it.
    Now,
    /// It needs more than anything of its kind may have, which is so many bytes.
    Ever(usize),
}

impl State {
    pub(crate) fn sum(&self) -> usize {
        self.used.iter().sum()
    }
}

impl MemoryBudget {
    /// For that many bytes.
    pub fn new(limit: usize) -> Self {
        let (state, freed, sessions, borrowers, was_short, refusals, on_pressure) =
            Default::default();
        Self { limit, state, freed, sessions, borrowers, was_short, refusals, on_pressure }
    }

    /// Most of the time little of the budget is used, so others have three quarters of it. `tell` hears
    /// when they must give that up, and when they may have it back.
    pub fn on_pressure(&self, tell: impl Fn(bool) + Send + Sync + 'static) {
        self.on_pressure.get_or_init(|| Box::new(tell));
    }

    /// Is called every second or so.
    pub fn tick(&self) {
        let mut state = self.state.lock();
        self.note_pressure(&mut state);
        if state.pressed.take_if(|last| last.elapsed() > CALM).is_some() {
            self.on_pressure.get().inspect(|tell| tell(false));
        }
    }

    fn note_pressure(&self, state: &mut State) {
        if state.sum() > self.limit / 4 && state.pressed.replace(Instant::now()).is_none() {
            self.on_pressure.get().inspect(|tell| tell(true));
        }
    }

    /// The bytes of all uses together.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// A write is held as it came, as the log has it and as a memtable takes it.
    pub fn largest_request(&self) -> usize {
        (self.limit / 4).min(MAX_REQUEST_BYTES)
    }

    /// The bytes that the changes of one transaction may take.
    pub fn largest_transaction(&self) -> usize {
        (self.limit / 2).min(384 << 20)
    }

    /// The open connections.
    pub fn connections(&self) -> usize {
        self.sessions.load(Relaxed)
    }

    /// Whether connections must share threads.
    pub fn is_crowded(&self) -> bool {
        self.connections() > MAX_SESSIONS_WITH_THREADS
    }

    /// The bytes that are held.
    pub fn used(&self, by: Use) -> usize {
        self.state.lock().used[by as usize]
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

    /// What all of one use may hold together.
    pub(crate) fn limit_of(&self, by: Use) -> usize {
        let eighths = match by {
            Use::Calls => 8,
            Use::Kept | Use::LargeWork => 5,
            Use::SmallWork => 2,
        };
        self.limit / 8 * eighths
    }

    fn is_much(&self, bytes: usize) -> bool {
        bytes > self.limit / 64
    }

    /// Adds `more` to what is held, unless the sum would pass `ceiling`.
    pub(crate) fn take(&self, state: &mut State, by: Use, more: usize, ceiling: usize) -> bool {
        let promised = if self.is_much(more) { state.wanted } else { 0 };
        let fits = state.sum() + more <= ceiling.min(self.limit - promised)
            && state.used[by as usize] + more <= self.limit_of(by);
        if fits {
            self.force(state, by, more);
        }
        fits
    }

    pub(crate) fn force(&self, state: &mut State, by: Use, more: usize) {
        state.used[by as usize] += more;
        self.note_pressure(state);
    }

    pub(crate) fn give_back(&self, mut state: MutexGuard<'_, State>, by: Use, bytes: usize) {
        state.used[by as usize] -= bytes;
        drop(state);
        self.freed.notify_all();
    }

    /// Waits a little to take `more` for a call that has `held` already.
    pub(crate) fn wait_to_take(
        &self,
        held: usize,
        more: usize,
        ceiling: usize,
    ) -> Result<(), NoMemory> {
        if held + more > ceiling {
            return Err(NoMemory::Ever(ceiling));
        }
        let mut state = self.state.lock();
        if self.take(&mut state, Use::Calls, more, ceiling) {
            return Ok(());
        }
        let own = if self.is_much(held) { more } else { 0 };
        if own > 0 && state.wanted > 0 {
            self.note_refusal();
            return Err(NoMemory::Now);
        }
        state.wanted += own;
        drop(state);
        let taken = self.wait_for(|state| {
            state.wanted -= own;
            let is_taken = self.take(state, Use::Calls, more, ceiling);
            state.wanted += own;
            is_taken
        });
        let mut state = self.state.lock();
        state.wanted -= own;
        self.give_back(state, Use::Calls, 0);
        taken
    }

    /// Waits a little until `take` succeeds.
    pub(crate) fn wait_for(
        &self,
        mut take: impl FnMut(&mut State) -> bool,
    ) -> Result<(), NoMemory> {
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
        is_taken.then_some(()).ok_or(NoMemory::Now).inspect_err(|_| self.note_refusal())
    }
}

impl fmt::Debug for MemoryBudget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryBudget").field("limit", &self.limit).finish_non_exhaustive()
    }
}

impl fmt::Display for NoMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Now => f.write_str(
                "other calls hold all the memory that the server has for them: try again",
            ),
            Self::Ever(bytes) => write!(
                f,
                "this needs more than the {} MiB that the server has for it: send or read less at a time, \
                 or give the server more --memory",
                bytes >> 20
            ),
        }
    }
}

impl From<NoMemory> for Error {
    fn from(why: NoMemory) -> Self {
        let kind = if why == NoMemory::Now { ErrorKind::NoMemory } else { ErrorKind::TooLarge };
        Self::new(kind, why.to_string())
    }
}
