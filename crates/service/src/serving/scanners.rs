//! The scans that clients have open. An id is good on any connection of the same user.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::nonces::Recent;
use crate::{Loan, MemoryBudget, NoMemory, Use, User};

/// A scan keeps its request, and about this much more.
const SCAN_BYTES: usize = 2 << 10;
/// For those under long leases.
const MAX_LONG: usize = 10_000;
/// Their limits are applied after this many have been opened, when memory is scarce, and by the clock.
const OPENS_PER_SWEEP: u64 = 64;

/// A scanner, with whatever its protocol keeps beside it.
pub trait OpenScan: Send + 'static {
    /// Frees what it can while it is idle, and says how many bytes it has read ahead.
    fn shed(&mut self) -> usize {
        0
    }
}

/// How long a scan is kept without a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lease {
    /// A minute.
    Short,
    /// An hour, so while these hold too much, the idlest are dropped. Their ids have 31 bits.
    Long,
    /// Until it is closed.
    Unlimited,
}

impl Lease {
    /// Its length.
    pub const fn term(self) -> Duration {
        match self {
            Self::Short => Duration::from_secs(60),
            Self::Long => Duration::from_secs(60 * 60),
            Self::Unlimited => Duration::MAX,
        }
    }
}

/// Why a scan cannot be had.
#[derive(Debug, PartialEq, Eq)]
pub enum ScannerError {
    /// There is none with that id.
    Unknown,
    /// It was read to its end, and its next call would have had this number.
    Finished(u64),
    /// It is another user's. With the message.
    Denied(String),
}

/// The registry of one server.
pub struct Scanners(Mutex<State>);

struct State {
    next_id: u64,
    open: HashMap<u64, Entry>,
    budget: Arc<MemoryBudget>,
    finished: Recent<u64, u64>,
}

struct Entry {
    scan: Arc<dyn Locked>,
    lease: Lease,
    owner: User,
    loan: Loan,
    last_used: Instant,
}

trait Locked: Any + Send + Sync {
    /// `None` while it is in a call.
    fn try_shed(&self) -> Option<usize>;
}

impl<S: OpenScan> Locked for Mutex<S> {
    fn try_shed(&self) -> Option<usize> {
        self.try_lock().map(|mut scan| scan.shed())
    }
}

impl Scanners {
    /// How often [`sweep`](Self::sweep) is to be called.
    pub const SWEEP_PERIOD: Duration = Duration::from_secs(5);

    /// `start_ms` keeps the ids apart from those of the server's earlier runs.
    pub fn new(start_ms: u64, budget: Arc<MemoryBudget>) -> Self {
        let next_id = start_ms << 20 | start_ms >> 3 & 0xF_FFFF;
        let finished = Recent::new(50_000);
        Self(Mutex::new(State { next_id, open: HashMap::new(), budget, finished }))
    }

    /// Returns the scan's id. Its filter and columns may be as large as its request.
    pub fn keep(
        &self,
        scan: impl OpenScan,
        lease: Lease,
        owner: &User,
        request_bytes: usize,
    ) -> Result<u64, NoMemory> {
        let mut state = self.0.lock();
        let is_pressed = || state.budget.used(Use::Calls) > state.budget.limit() / 4;
        if lease == Lease::Long && (state.next_id.is_multiple_of(OPENS_PER_SWEEP) || is_pressed()) {
            state.sweep();
        }
        let loan = Loan::kept(&state.budget, request_bytes + SCAN_BYTES)?;
        let id = state.new_id(lease);
        let scan = Arc::new(Mutex::new(scan));
        let last_used = Instant::now();
        state.open.insert(id, Entry { scan, lease, owner: owner.clone(), loan, last_used });
        Ok(id)
    }

    /// Renews the scan's lease.
    pub fn find<S: OpenScan>(&self, id: u64, user: &User) -> Result<Arc<Mutex<S>>, ScannerError> {
        let State { open, finished, .. } = &mut *self.0.lock();
        let gone =
            || finished.get(&id).copied().map_or(ScannerError::Unknown, ScannerError::Finished);
        let entry = open.get_mut(&id).ok_or_else(gone)?;
        user.authorize_owner(&entry.owner, "this scanner").map_err(ScannerError::Denied)?;
        entry.last_used = Instant::now();
        let scan: Arc<dyn Any + Send + Sync> = entry.scan.clone();
        scan.downcast().map_err(|_| ScannerError::Unknown)
    }

    /// Closes a scan after its last reply. One that was never kept gets its id now.
    pub fn finish(&self, id: Option<u64>, next_call: u64) -> u64 {
        let mut state = self.0.lock();
        let id = id.unwrap_or_else(|| state.new_id(Lease::Short));
        state.finished.insert(id, next_call);
        let _dropped_unlocked = state.open.remove(&id);
        drop(state);
        id
    }

    /// Closes a scan, so that no later call takes it for finished.
    pub fn close(&self, id: u64) {
        let _dropped_unlocked = self.0.lock().open.remove(&id);
    }

    /// Closes the scans of some users.
    pub fn close_of(&self, is_meant: impl Fn(&User) -> bool) {
        self.0.lock().open.retain(|_, entry| !is_meant(&entry.owner));
    }

    /// Drops those whose leases have run out, or that hold too much.
    pub fn sweep(&self) {
        self.0.lock().sweep();
    }
}

impl State {
    fn new_id(&mut self, lease: Lease) -> u64 {
        loop {
            self.next_id += 1;
            let id = self.next_id & if lease == Lease::Long { i32::MAX as u64 } else { u64::MAX };
            if id != 0 && !self.open.contains_key(&id) {
                return id;
            }
        }
    }

    fn sweep(&mut self) {
        let most_read_ahead = self.budget.limit() / 8;
        let mut by_use: Vec<_> = self.open.iter_mut().collect();
        by_use.sort_unstable_by_key(|(_, entry)| std::cmp::Reverse(entry.last_used));
        let mut dropped = Vec::new();
        let mut long = 0;
        let mut held = 0;
        for (id, entry) in by_use {
            let Some(read_ahead) = entry.scan.try_shed() else {
                // Its call may last until the next sweep.
                entry.last_used = Instant::now() + Scanners::SWEEP_PERIOD;
                continue;
            };
            let mut must_go = entry.last_used.elapsed() > entry.lease.term();
            if entry.lease == Lease::Long {
                let own = read_ahead + entry.loan.bytes().saturating_sub(3 * SCAN_BYTES);
                must_go |= long >= MAX_LONG || (own > 0 && held > most_read_ahead);
                long += 1;
                held += own;
            }
            dropped.extend(must_go.then_some(*id));
        }
        dropped.into_iter().for_each(|id| drop(self.open.remove(&id)));
    }
}
