//! The state that an engine, its scanners and its threads share, and how the catalog changes.
//!
//! Locks are taken in this order: `locks`, `flushing`, `editing`, the log, the writer, `read_points`,
//! `catalog`. A new catalog is published under the writer lock, so a commit sees one catalog from start to end.

mod commit;
mod compact;
mod flush;
pub(crate) mod load;
mod read_points;
pub(crate) mod recovery;
mod regions;
pub(crate) mod scanner;
pub(crate) mod scheduler;
pub(crate) mod snapshot;
mod throttle;
mod usage;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use parking_lot::{Mutex, MutexGuard, RwLock};
use read_points::ReadPoints;
use rowhouse_model::{
    Error, FamilySettings, Result, SampledRows, TableLocks, TableName, Timestamp,
};
use scheduler::Scheduler;
use throttle::Throttle;

use crate::activity::Activity;
use crate::manifest::{self, Catalog};
use crate::options::Options;
use crate::read::View;
use crate::sstable::{Files, RunWriter};
use crate::wal::{Pipeline, WalWriter, Writer, outcome_unknown};

pub(crate) struct Database {
    pub(crate) options: Options,
    pub(crate) files: Arc<Files>,
    catalog: RwLock<Arc<Catalog>>,
    /// Held from freezing memtables until their files are in the catalog.
    pub(crate) flushing: Mutex<()>,
    /// The log is that of a process that crashed. If a sync of it had failed, some of it is only in
    /// the system's cache, and no later sync writes that. So nothing is built on it until a flush of
    /// all trees has replaced it.
    pub(crate) has_suspect_log: AtomicBool,
    /// The segments of that log with bytes that were left out. They are set aside before they go.
    pub(crate) torn_segments: std::sync::OnceLock<Vec<String>>,
    pub(crate) locks: Arc<TableLocks>,
    editing: Mutex<()>,
    pub(crate) pipeline: Pipeline,
    pub(crate) throttle: Throttle,
    pub(crate) read_points: Mutex<ReadPoints>,
    pub(crate) scheduler: Scheduler,
    pub(crate) activity: Activity,
    latest_time: AtomicI64,
    /// Dropped last, after any file that is waiting to be deleted.
    _folder_lock: Box<dyn Send + Sync>,
}

/// The sole right to make the next catalog, and a copy of the current one to make it from.
pub(crate) struct Edit<'a> {
    database: &'a Database,
    pub(crate) next: Catalog,
    _editing: MutexGuard<'a, ()>,
}

impl Database {
    pub(crate) fn new(
        options: Options,
        files: Arc<Files>,
        catalog: Catalog,
        log: WalWriter,
        writer: Writer,
        folder_lock: Box<dyn Send + Sync>,
    ) -> Self {
        Self {
            throttle: Throttle::new(&catalog, options.sizes.memtables_bytes),
            options,
            files,
            catalog: RwLock::new(catalog.into()),
            flushing: Mutex::default(),
            has_suspect_log: AtomicBool::new(false),
            torn_segments: Default::default(),
            locks: Arc::default(),
            editing: Mutex::default(),
            pipeline: Pipeline::new(log, writer),
            read_points: Mutex::default(),
            scheduler: Scheduler::default(),
            activity: Activity::default(),
            latest_time: AtomicI64::new(0),
            _folder_lock: folder_lock,
        }
    }

    /// The clock, which here never runs backwards.
    pub(crate) fn now(&self) -> Timestamp {
        let now = self.options.clock.now();
        let latest = self.latest_time.load(Ordering::Relaxed);
        if now <= latest {
            latest
        } else {
            self.latest_time.fetch_max(now, Ordering::Relaxed).max(now)
        }
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        self.catalog.read().clone()
    }

    pub(crate) fn run_writer(&self, family: &FamilySettings) -> RunWriter {
        RunWriter::new(&self.files, family, &self.options.sizes)
    }

    pub(crate) fn catalog_version(&self) -> u64 {
        self.catalog.read().version
    }

    /// What one call reads. The read point is taken while this catalog is current, so the catalog
    /// has every write up to it, and no compaction has dropped what it sees.
    pub(crate) fn present(&self) -> (Arc<Catalog>, View) {
        let now = self.now();
        let catalog = self.catalog.read();
        (catalog.clone(), View { read_point: self.pipeline.visible(), now })
    }

    #[inline]
    pub(crate) fn check_writable(&self) -> Result<()> {
        if self.options.read_only {
            let folder = self.files.folder.path("");
            return Err(Error::invalid(format!("{folder} was opened for reading only")));
        }
        self.pipeline.check()
    }

    pub(crate) fn begin_edit(&self) -> Result<Edit<'_>> {
        let _editing = self.editing.lock();
        self.check_writable()?;
        let mut next = Catalog::clone(&self.catalog());
        next.next_file_id = self.files.next_id();
        Ok(Edit { database: self, next, _editing })
    }

    /// Changes the catalog durably, or if `change` fails not at all.
    pub(crate) fn edit<T>(&self, change: impl FnOnce(&mut Catalog) -> Result<T>) -> Result<T> {
        let mut edit = self.begin_edit()?;
        let result = change(&mut edit.next)?;
        edit.persist()?;
        // Letting go of the old catalog deletes files, which writers need not wait for.
        let _old = edit.publish(&self.pipeline.writer());
        Ok(result)
    }
}

impl Edit<'_> {
    /// Makes `next` the manifest.
    pub(crate) fn persist(&self) -> Result<()> {
        let Database { files, pipeline, .. } = self.database;
        manifest::prepare(&*files.folder, &self.next)?;
        self.next.files().for_each(|file| file.set_listed(true));
        // If this fails the disk may hold either manifest, so the files of both must stay.
        manifest::switch(&*files.folder)
            .inspect_err(|error| pipeline.fail(error))
            .map_err(|error| outcome_unknown(&error))?;
        let kept: HashSet<_> = self.next.files().map(|file| file.meta.id).collect();
        let current = self.database.catalog();
        current.files().for_each(|file| file.set_listed(kept.contains(&file.meta.id)));
        Ok(())
    }

    /// Makes `next` the catalog, with all that its files hold visible, and returns the one before.
    #[must_use]
    pub(crate) fn publish(mut self, _writer: &Writer) -> Arc<Catalog> {
        self.next.version += 1;
        self.database.throttle.note_runs(&self.next);
        let database = self.database;
        let mut read_points = database.read_points.lock();
        let mut catalog = database.catalog.write();
        read_points.keep_replaced_tables(&catalog, &self.next);
        if self.next.last_load > catalog.last_load {
            database.pipeline.reveal(self.next.last_load);
        }
        std::mem::replace(&mut *catalog, self.next.into())
    }
}

impl Database {
    pub(crate) fn sampled_rows(&self, table: &TableName) -> Result<SampledRows> {
        let trees: Vec<_> = self.catalog().table(table)?.trees.iter().map(|tree| tree.id).collect();
        let Activity { reads, writes, .. } = &self.activity;
        let now = self.now();
        Ok(SampledRows { reads: reads.rows_of(&trees, now), writes: writes.rows_of(&trees, now) })
    }
}
