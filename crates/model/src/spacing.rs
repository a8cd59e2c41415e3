//! Keeps successive writes of one row out of one millisecond.

use std::hash::{DefaultHasher, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::{Batch, Change, Mutation, Op, Outcome, Result, Store, Timestamp};

const SLOTS: usize = 1024;

/// Two puts of a column in one millisecond are one version, and a delete hides a put that follows
/// it in the same millisecond. Scripts written for HBase never meet this, since there a call takes
/// longer than that. So a write of a row that was put or deleted just now waits for the clock.
pub struct Spacing {
    /// A hash of a row and of the time at which it was written.
    recent: Box<[AtomicU64]>,
}

impl Default for Spacing {
    fn default() -> Self {
        Self { recent: (0..SLOTS).map(|_| AtomicU64::new(0)).collect() }
    }
}

impl Spacing {
    /// [`Store::write`], at most a millisecond later.
    pub fn write(&self, store: &dyn Store, batch: &Batch) -> Result<Outcome> {
        let rows_with = |test: fn(&Change) -> bool| {
            let mutations = batch.mutations.iter().map(|(_, mutation)| mutation);
            mutations.filter(move |mutation| mutation.changes.iter().any(test))
        };
        let now = store.now();
        let just_written = |mutation| {
            let (slot, mark) = self.slot(mutation, now);
            slot.load(Ordering::Relaxed) == mark
        };
        if rows_with(|change| change.timestamp.is_none()).any(just_written) {
            for _ in (0..10).take_while(|_| store.now() == now) {
                std::thread::sleep(Duration::from_micros(100));
            }
        }
        let (outcome, now) = (store.write(batch)?, store.now());
        // An increment or an append takes a timestamp above the last one by itself.
        let takes_the_clock = |change: &Change| {
            change.timestamp.is_none() && !matches!(change.op, Op::Increment(_) | Op::Append(_))
        };
        for (slot, mark) in rows_with(takes_the_clock).map(|mutation| self.slot(mutation, now)) {
            slot.store(mark, Ordering::Relaxed);
        }
        Ok(outcome)
    }

    fn slot(&self, mutation: &Mutation, now: Timestamp) -> (&AtomicU64, u64) {
        let mut hasher = DefaultHasher::new();
        hasher.write(&mutation.row);
        let hash = hasher.finish();
        (&self.recent[hash as usize % SLOTS], hash ^ now as u64)
    }
}
