//! Slows writers that outrun flushes or compactions.
//!
//! Each byte written costs a delay that grows with the backlog, so writers settle at the rate that
//! maintenance sustains. They wait outright only when the memtables' budget is spent.
//!
//! A reader that blocks keeps its table's memtables after their flush. That leaves writers less room, but
//! never none, since no flush could end their wait.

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
    /// Of the memtables' bytes, those that only readers held when the flusher last looked.
    pinned_bytes: AtomicU64,
    most_runs: AtomicUsize,
    owed_nanos: AtomicU64,
}

impl Throttle {
    pub(crate) fn new(catalog: &Catalog, budget: u64) -> Self {
        let memtable_bytes = catalog.memtable_bytes.clone();
        let (pinned_bytes, most_runs, owed_nanos) = Default::default();
        Self { memtable_bytes, budget: budget.into(), pinned_bytes, most_runs, owed_nanos }
    }

    pub(crate) fn note_runs(&self, catalog: &Catalog) {
        let compacted = catalog.trees().filter(|(table, _)| table.settings.auto_compact);
        let most_runs = compacted.map(|(_, tree)| tree.runs.len()).max().unwrap_or(0);
        self.most_runs.store(most_runs, Ordering::Relaxed);
    }

    pub(crate) fn memtable_bytes(&self) -> u64 {
        self.memtable_bytes.load(Ordering::Relaxed)
    }

    pub(crate) fn note_pinned(&self, catalog: &Catalog) {
        let held = self.memtable_bytes();
        let memtables = catalog.trees().flat_map(|(_, tree)| tree.memtables());
        let unflushed = memtables.map(|memtable| memtable.bytes()).sum();
        self.pinned_bytes.store(held.saturating_sub(unflushed), Ordering::Relaxed);
    }

    /// The bytes that flushes can free.
    pub(crate) fn unflushed_bytes(&self) -> u64 {
        self.memtable_bytes().saturating_sub(self.pinned_bytes.load(Ordering::Relaxed))
    }

    /// What those may come to.
    pub(crate) fn room(&self) -> u64 {
        let budget = self.budget.load(Ordering::Relaxed);
        budget.saturating_sub(self.pinned_bytes.load(Ordering::Relaxed)).max(budget / 8)
    }

    pub(crate) fn set_budget(&self, bytes: u64) {
        self.budget.store(bytes, Ordering::Relaxed);
    }

    /// 0 while maintenance keeps up, and 1 at the limits.
    pub(crate) fn pressure(&self) -> f64 {
        let memory = 4.0 * self.unflushed_bytes() as f64 / self.room() as f64 - 3.0;
        let runs = self.most_runs.load(Ordering::Relaxed) as f64 / CALM_RUNS as f64 - 1.0;
        memory.max(runs).clamp(0.0, 4.0)
    }
}

impl Database {
    /// Waits while the memtables have used up their budget, unless flushes are failing.
    #[inline]
    pub(crate) fn wait_for_room(&self) -> Result<()> {
        while self.options.background && self.throttle.unflushed_bytes() >= self.throttle.room() {
            self.check_writable()?;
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
