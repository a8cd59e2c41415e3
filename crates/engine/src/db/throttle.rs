//! Slows writers that outrun flushes or compactions.
//!
//! Each byte written costs a delay that grows with the backlog, so writers settle at the rate that
//! maintenance sustains. They wait outright only when the memtables' budget is spent.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use rowhouse_model::Result;

use super::Database;
use crate::manifest::Catalog;

/// Writers are slowed when a tree has more runs than this, and fully at twice as many.
const CALM_RUNS: usize = 16;
/// The delay at full pressure, which allows 10 MB a second.
const NANOS_PER_BYTE: f64 = 100.0;
/// Shorter sleeps are not exact, so delays are gathered into ones of this length.
const SLEEP_NANOS: u64 = 1_000_000;

pub(crate) struct Throttle {
    memtable_bytes: Arc<AtomicU64>,
    /// For all memtables together, less what is lent.
    budget: AtomicU64,
    most_runs: AtomicUsize,
    owed_nanos: AtomicU64,
}

impl Throttle {
    pub(crate) fn new(catalog: &Catalog, budget: u64) -> Self {
        let memtable_bytes = catalog.memtable_bytes.clone();
        Self { memtable_bytes, budget: budget.into(), most_runs: 0.into(), owed_nanos: 0.into() }
    }

    pub(crate) fn note_runs(&self, catalog: &Catalog) {
        let compacted = catalog.trees().filter(|(table, _)| table.settings.auto_compact);
        let most_runs = compacted.map(|(_, tree)| tree.runs.len()).max().unwrap_or(0);
        self.most_runs.store(most_runs, Ordering::Relaxed);
    }

    pub(crate) fn memtable_bytes(&self) -> u64 {
        self.memtable_bytes.load(Ordering::Relaxed)
    }

    pub(crate) fn budget(&self) -> u64 {
        self.budget.load(Ordering::Relaxed)
    }

    pub(crate) fn set_budget(&self, bytes: u64) {
        self.budget.store(bytes, Ordering::Relaxed);
    }

    /// 0 while maintenance keeps up, and 1 at the limits.
    pub(crate) fn pressure(&self) -> f64 {
        let memory = 4.0 * self.memtable_bytes() as f64 / self.budget() as f64 - 3.0;
        let runs = self.most_runs.load(Ordering::Relaxed) as f64 / CALM_RUNS as f64 - 1.0;
        memory.max(runs).clamp(0.0, 4.0)
    }
}

impl Database {
    /// Waits while the memtables have used up their budget, unless flushes are failing.
    #[inline]
    pub(crate) fn wait_for_room(&self) -> Result<()> {
        while self.options.background && self.throttle.memtable_bytes() >= self.throttle.budget() {
            self.check_writable()?;
            // Only readers hold the rest, and one of them may be this thread.
            if self.catalog().trees().all(|(_, tree)| tree.memtables().next().is_none()) {
                break;
            }
            let start = self.now();
            self.scheduler.wait_for_flush()?;
            self.note_stall(Duration::from_millis((self.now() - start).cast_unsigned()));
        }
        Ok(())
    }

    fn note_stall(&self, length: Duration) {
        self.activity.stalls.add(1);
        self.activity.stalled_micros.add(length.as_micros() as u64);
    }

    pub(crate) fn after_write(&self, bytes: u64, filled_memtable: bool) {
        if filled_memtable || self.is_short_of_room() {
            self.request_maintenance();
        }
        let pressure = self.throttle.pressure();
        if pressure > 0.0 && self.options.background {
            let delay = (bytes as f64 * pressure * pressure * NANOS_PER_BYTE) as u64;
            if self.throttle.owed_nanos.fetch_add(delay, Ordering::Relaxed) + delay >= SLEEP_NANOS {
                let owed =
                    Duration::from_nanos(self.throttle.owed_nanos.swap(0, Ordering::Relaxed));
                self.scheduler.pause(owed);
                self.note_stall(owed);
            }
        }
    }
}
