//! The scans that clients have open, and their leases.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rowhouse_admission::User;
use rowhouse_model::{ReadStats, Scanner};
use rowhouse_wire::exception::{ACCESS_DENIED, QUEUE_FULL, UNKNOWN_SCANNER};
use rowhouse_wire::{Result, proto};

use crate::layout::ServedRegion;
use rowhouse_service::Recent;

/// A scan that is not called for this long is dropped.
pub(super) const LEASE: Duration = Duration::from_secs(60);
/// For all open scans. Each keeps the request that opened it, and about [`SCAN_BYTES`] more.
const MAX_BYTES: usize = 64 << 20;
const SCAN_BYTES: usize = 2 << 10;

pub(super) struct OpenScan {
    pub(super) scanner: Box<dyn Scanner>,
    pub(super) region: Arc<ServedRegion>,
    /// As the client asked for it.
    pub(super) scan: proto::Scan,
    pub(super) next_call: u64,
    pub(super) reported: ReadStats,
    pub(super) last_used: Instant,
}

type SharedScan = Arc<Mutex<OpenScan>>;

pub(crate) struct Scanners {
    next_id: AtomicU64,
    open: Mutex<Open>,
    /// The number that the next call of each would have had.
    closed: Mutex<Recent<u64, u64>>,
}

#[derive(Default)]
struct Open {
    /// With its owner and its size.
    scans: HashMap<u64, (User, SharedScan, usize)>,
    bytes: usize,
}

pub(super) enum Found {
    Open(SharedScan),
    Closed { next_call: u64 },
}

impl Scanners {
    /// Ids differ from those of any earlier start of the server.
    pub(crate) fn new(start_ms: u64) -> Self {
        Self {
            next_id: AtomicU64::new(start_ms << 20),
            open: Mutex::default(),
            closed: Mutex::new(Recent::new(50_000)),
        }
    }

    pub(super) fn new_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    pub(super) fn keep(
        &self,
        id: u64,
        owner: &User,
        scan: OpenScan,
        request_bytes: usize,
    ) -> Result<()> {
        let (mut open, bytes) = (self.open.lock(), request_bytes + SCAN_BYTES);
        if open.bytes >= MAX_BYTES {
            return Err(QUEUE_FULL.because(format!(
                "{} open scanners hold all the memory that there is for them: close those that \
                 are done with",
                open.scans.len()
            )));
        }
        open.bytes += bytes;
        open.scans.insert(id, (owner.clone(), Arc::new(Mutex::new(scan)), bytes));
        Ok(())
    }

    pub(super) fn find(&self, id: u64, user: &User) -> Result<Found> {
        let open = self.open.lock().scans.get(&id).cloned();
        if let Some((owner, scan, _)) = open {
            user.check_is(&owner, "this scanner").map_err(|why| ACCESS_DENIED.because(why))?;
            return Ok(Found::Open(scan));
        }
        self.closed.lock().get(&id).map(|&next_call| Found::Closed { next_call }).ok_or_else(|| {
            UNKNOWN_SCANNER.because(format!(
                "Unknown scanner '{id}': it was not called for {LEASE:?}, or the server was restarted"
            ))
        })
    }

    /// After its last reply. A call that comes all the same gets an empty one.
    pub(super) fn close(&self, id: u64, next_call: u64) {
        self.closed.lock().insert(id, next_call);
        self.forget(id);
    }

    /// After a failure. A later call must not take the scan for finished.
    pub(super) fn forget(&self, id: u64) {
        let mut open = self.open.lock();
        if let Some((_, _dropped_unlocked, bytes)) = open.scans.remove(&id) {
            open.bytes -= bytes;
            drop(open);
        }
    }

    pub(crate) fn drop_expired(&self) {
        let Open { scans, bytes } = &mut *self.open.lock();
        scans.retain(|_, (_, scan, _)| {
            scan.try_lock().is_none_or(|it| it.last_used.elapsed() < LEASE)
        });
        *bytes = scans.values().map(|(_, _, bytes)| bytes).sum();
    }
}
