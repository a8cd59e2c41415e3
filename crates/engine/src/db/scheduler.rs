//! Flushes, compactions and the maintenance of regions, and the threads that run them.
//!
//! What is due follows from the catalog and the clock alone, so there is no queue to keep right: a
//! thread that is woken, or whose second is up, looks. One thread flushes. Two compact, so that one
//! long merge does not let small runs pile up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rowhouse_model::{Error, ErrorKind, Result};

use super::Database;

const TICK: Duration = Duration::from_secs(1);
/// How often the wait after a failure doubles. Writers depend on flushes, so those wait little.
const FLUSH_PATIENCE: u32 = 2;
const COMPACTION_PATIENCE: u32 = 6;

/// How long an expired snapshot is still listed, so that using it can be refused with the reason.
const SNAPSHOT_GRACE_MS: i64 = 30 * 60 * 1000;

/// Maintenance that can be switched off for as long as the database is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Maintenance {
    /// Splitting regions that have grown.
    Splits,
    /// Merging regions that a TTL has emptied.
    Merges,
    /// Deleting snapshots that have expired.
    SnapshotCleanup,
}

#[derive(Default)]
pub(crate) struct Scheduler {
    stopping: AtomicBool,
    switched_off: [AtomicBool; 3],
    flush_wanted: Signal,
    pub(super) compaction_wanted: Signal,
    /// Why the last flush failed, if it did.
    pub(super) flush_failure: Mutex<Option<Error>>,
    flushed: Condvar,
    pub(super) reservations: super::compact::Reservations,
}

#[derive(Default)]
pub(super) struct Signal {
    raised: Mutex<bool>,
    changed: Condvar,
}

impl Signal {
    pub(super) fn raise(&self) {
        *self.raised.lock() = true;
        self.changed.notify_all();
    }

    fn wait(&self, stopping: &AtomicBool) {
        let mut raised = self.raised.lock();
        let is_quiet = |raised: &mut bool| !*raised && !stopping.load(Ordering::Relaxed);
        self.changed.wait_while_for(&mut raised, is_quiet, TICK);
        *raised = false;
    }
}

impl Scheduler {
    /// Asks for a flush and waits a while for it. Fails if flushes do.
    pub(crate) fn wait_for_flush(&self) -> Result<()> {
        self.flush_wanted.raise();
        let mut failure = self.flush_failure.lock();
        self.flushed.wait_for(&mut failure, Duration::from_millis(10));
        failure.clone().map_or(Ok(()), |error| {
            Err(error.at("memory is full of writes that cannot be flushed"))
        })
    }

    /// Sleeps, but not past the end of a flush.
    pub(crate) fn pause(&self, duration: Duration) {
        self.flushed.wait_for(&mut self.flush_failure.lock(), duration);
    }

    pub(crate) fn is_on(&self, task: Maintenance) -> bool {
        !self.switched_off[task as usize].load(Ordering::Relaxed)
    }

    pub(crate) fn switch(&self, task: Maintenance, on: bool) -> bool {
        !self.switched_off[task as usize].swap(!on, Ordering::Relaxed)
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }
}

impl Database {
    /// Has what is due done: by the threads, or without them here and now.
    pub(crate) fn request_maintenance(&self) {
        if self.options.background {
            self.scheduler.flush_wanted.raise();
        } else {
            report(self.run_maintenance());
        }
    }

    /// Does all that is due.
    pub(crate) fn run_maintenance(&self) -> Result<()> {
        self.check_writable()?;
        self.run_flushes()?;
        self.run_compactions()
    }

    pub(crate) fn run_flushes(&self) -> Result<()> {
        // Writes that did not wait for the log reach it here at the latest.
        self.pipeline.with_log(|_| Ok(()))?;
        loop {
            let flushed = self.flush_due();
            *self.scheduler.flush_failure.lock() = flushed.clone().err();
            self.scheduler.flushed.notify_all();
            self.scheduler.compaction_wanted.raise();
            if !flushed? || self.scheduler.is_stopping() {
                return Ok(());
            }
        }
    }

    fn drop_expired_snapshots(&self) -> Result<()> {
        let long_ago = self.now() - SNAPSHOT_GRACE_MS;
        if !self.scheduler.is_on(Maintenance::SnapshotCleanup)
            || !self.catalog().snapshots.values().any(|snapshot| snapshot.has_expired(long_ago))
        {
            return Ok(());
        }
        self.edit(|catalog| {
            catalog.snapshots.retain(|_, snapshot| !snapshot.has_expired(long_ago));
            Ok(())
        })
    }

    fn run_compactions(&self) -> Result<()> {
        self.drop_expired_snapshots()?;
        while !self.scheduler.is_stopping() && self.compact_due()? {}
        self.split_large_regions()
    }
}

/// Picks the signal that a thread waits for.
type Wakener = fn(&Scheduler) -> &Signal;

/// The threads of one engine.
#[derive(Default)]
pub(crate) struct Workers(Vec<JoinHandle<()>>);

impl Workers {
    pub(crate) fn start(&mut self, database: &Arc<Database>) -> Result<()> {
        let flushes: Wakener = |scheduler| &scheduler.flush_wanted;
        let compactions: Wakener = |scheduler| &scheduler.compaction_wanted;
        self.spawn("rowhouse-flush", database, flushes, Database::run_flushes, FLUSH_PATIENCE)?;
        (0..2).try_for_each(|_| {
            let work = Database::run_compactions;
            self.spawn("rowhouse-compact", database, compactions, work, COMPACTION_PATIENCE)
        })
    }

    fn spawn(
        &mut self,
        name: &str,
        database: &Arc<Database>,
        signal: Wakener,
        work: fn(&Database) -> Result<()>,
        patience: u32,
    ) -> Result<()> {
        let database = database.clone();
        let thread = thread::Builder::new().name(name.to_owned()).spawn(move || {
            let scheduler = &database.scheduler;
            let mut failures = 0u32;
            loop {
                signal(scheduler).wait(&scheduler.stopping);
                if scheduler.is_stopping() || database.check_writable().is_err() {
                    return;
                }
                failures = if report(work(&database)) { 0 } else { (failures + 1).min(patience) };
                // What failed is still due. Try it again after 1, 3, 7 … seconds.
                for _ in 1..1 << failures {
                    if !scheduler.is_stopping() {
                        thread::park_timeout(TICK);
                    }
                }
            }
        });
        self.0.push(thread.map_err(|error| {
            Error::new(ErrorKind::Io, format!("cannot start a thread: {error}"))
        })?);
        Ok(())
    }

    /// Abandons any compaction, and waits for the threads to end.
    pub(crate) fn stop(&mut self, scheduler: &Scheduler) {
        scheduler.stopping.store(true, Ordering::Relaxed);
        scheduler.flush_wanted.raise();
        scheduler.compaction_wanted.raise();
        for thread in self.0.drain(..) {
            thread.thread().unpark();
            if thread.join().is_err() {
                tracing::error!("a maintenance thread had panicked");
            }
        }
        scheduler.stopping.store(false, Ordering::Relaxed);
    }
}

/// Logs a failure that no caller is there to hear of, and says whether all went well.
pub(crate) fn report(result: Result<()>) -> bool {
    result.inspect_err(|error| tracing::error!("maintenance failed: {error}")).is_ok()
}
