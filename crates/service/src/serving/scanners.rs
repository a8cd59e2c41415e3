//! The scans that clients have open. An id is good on any connection of the same user.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::nonces::Recent;
use crate::User;

/// For the scans under short leases. Each keeps its request, and about [`SCAN_BYTES`] more.
const MAX_SHORT_BYTES: usize = 64 << 20;
const SCAN_BYTES: usize = 2 << 10;
/// For those under long leases.
const MAX_LONG: usize = 10_000;
const MAX_READ_AHEAD_BYTES: usize = 128 << 20;
/// What a request has beyond this counts as read ahead.
const SMALL_REQUEST_BYTES: usize = 4 << 10;
/// Their limits are applied after this many have been opened, and by the clock.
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
    /// A minute. While these hold too much, new ones are refused.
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
    short_bytes: usize,
    finished: Recent<u64, u64>,
}

struct Entry {
    scan: Arc<dyn Locked>,
    lease: Lease,
    owner: User,
    /// Its filter and columns may be as large.
    request_bytes: usize,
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
    pub fn new(start_ms: u64) -> Self {
        let next_id = start_ms << 20 | start_ms >> 3 & 0xF_FFFF;
        let finished = Recent::new(50_000);
        Self(Mutex::new(State { next_id, open: HashMap::new(), short_bytes: 0, finished }))
    }

    /// Returns the scan's id, or why there is no memory for it.
    pub fn keep(
        &self,
        scan: impl OpenScan,
        lease: Lease,
        owner: &User,
        request_bytes: usize,
    ) -> Result<u64, String> {
        let mut state = self.0.lock();
        match lease {
            Lease::Short if state.short_bytes >= MAX_SHORT_BYTES => {
                return Err(format!(
                    "{} open scanners hold all the memory that there is for them: close those \
                     that are done with",
                    state.open.len()
                ));
            }
            Lease::Short => state.short_bytes += request_bytes + SCAN_BYTES,
            Lease::Long if state.next_id.is_multiple_of(OPENS_PER_SWEEP) => state.sweep(),
            _ => {}
        }
        let id = state.new_id(lease);
        let scan = Arc::new(Mutex::new(scan));
        let last_used = Instant::now();
        state
            .open
            .insert(id, Entry { scan, lease, owner: owner.clone(), request_bytes, last_used });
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
        let _dropped_unlocked = state.remove(id);
        drop(state);
        id
    }

    /// Closes a scan, so that no later call takes it for finished.
    pub fn close(&self, id: u64) {
        let _dropped_unlocked = self.0.lock().remove(id);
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

    fn remove(&mut self, id: u64) -> Option<Entry> {
        let entry = self.open.remove(&id)?;
        if entry.lease == Lease::Short {
            self.short_bytes -= entry.request_bytes + SCAN_BYTES;
        }
        Some(entry)
    }

    fn sweep(&mut self) {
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
                let own = read_ahead + entry.request_bytes.saturating_sub(SMALL_REQUEST_BYTES);
                must_go |= long >= MAX_LONG || (own > 0 && held > MAX_READ_AHEAD_BYTES);
                long += 1;
                held += own;
            }
            dropped.extend(must_go.then_some(*id));
        }
        dropped.into_iter().for_each(|id| drop(self.remove(id)));
    }
}
