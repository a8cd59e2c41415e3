//! The engine's front: opening, closing, and the `Store` calls.

mod admin;
pub(crate) mod backup;
pub(crate) mod salvage;
pub(crate) mod status;
pub(crate) mod verify;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use easy_ext::ext;
use rowhouse_model::{
    Backend, Batch, Bytes, ErrorExt, Guarantees, KeyRange, Load, Mutation, Outcome, ReadStats,
    ReadView, Result, Row, RowSink, SampledRows, Scan, Scanner, Selection, Store, TableLocks,
    TableName, TableVersion, Terms, Ticket, Timestamp,
};

use crate::compaction::picker::MAX_RUNS;
use crate::db::load::BulkLoad;
use crate::db::scanner::TableScanner;
use crate::db::scheduler::Workers;
use crate::db::snapshot::Snapshot;
use crate::db::{Database, recovery, scheduler};
use crate::env::{DiskFolder, Folder, MemoryFolder};
use crate::faults::Faults;
use crate::read::read_rows;
use crate::{Options, measure, wal};

/// Closing flushes if the log is longer, so that the next open is quick.
const MAX_LOG_BYTES_AT_CLOSE: u64 = 256 << 10;

/// A database in one folder, which it holds locked. Share it between threads by reference.
pub struct Engine {
    pub(crate) database: Arc<Database>,
    workers: Workers,
    /// Whether it falls to this handle to close the database.
    is_open: bool,
    pub(crate) is_trusted: bool,
    recovery_warning: Option<String>,
}

impl Engine {
    /// Opens the database in a folder, and makes both if they are not there.
    pub fn open(path: impl AsRef<Path>, options: Options) -> Result<Self> {
        let path = path.as_ref();
        match options.read_only {
            true => Self::open_in(Arc::new(DiskFolder::at(path)), options),
            false => Self::open_in(DiskFolder::made(path)?, options),
        }
    }

    /// Makes a database of which nothing is kept.
    pub fn in_memory(options: Options) -> Result<Self> {
        Self::open_in(Arc::new(MemoryFolder::default()), options)
    }

    /// Puts every write on the disk and lets go of the folder. Dropping the engine does the same,
    /// but can only log a failure. A scan that is still open keeps the folder locked.
    pub fn close(mut self) -> Result<()> {
        self.shut_down()
    }

    fn shut_down(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.is_open) {
            return Ok(());
        }
        let database = &self.database;
        self.workers.stop(&database.scheduler);
        database.replace_suspect_log()?;
        let segments =
            database.pipeline.with_log(|log| log.seal().map(|()| log.sealed().to_vec()))?;
        let skipped_log = database.pipeline.writer().skipped_log;
        if skipped_log
            || segments.len() > MAX_RUNS
            || database.pipeline.log_bytes() > MAX_LOG_BYTES_AT_CLOSE
        {
            database.flush_all()?;
        } else if wal::end_of(&segments) > database.catalog().log_end {
            // So that a log that is cut or removed later is missed. The writes are safe without this.
            scheduler::report(database.edit(|catalog| {
                catalog.log_end = wal::end_of(&segments);
                Ok(())
            }));
        }
        // A process that only ever loads and exits gives the threads no time for this.
        database.compact_backlog()
    }
}

/// For Rowhouse's own crates.
#[ext(OpenExt)]
pub impl Engine {
    /// Opens the database in any [`Folder`].
    fn open_in(folder: Arc<dyn Folder>, options: Options) -> Result<Engine> {
        let wants_threads = options.background && !options.read_only;
        let is_open = !options.read_only;
        let mut faults = Faults { are_tolerated: options.despite_damage, ..Faults::default() };
        let database = Arc::new(recovery::open(folder, options, &mut faults)?);
        let torn = faults.found.iter().filter(|(name, _)| wal::segment_number(name).is_some());
        let recovery_warning =
            torn.clone().next_back().filter(|_| !faults.are_tolerated).map(|(name, error)| {
                let advice = match is_open {
                    true => format!("what is left out is only in {name}.damaged"),
                    false => {
                        "`rowhouse verify --salvage` saves what it can, if nothing is changed first"
                            .to_owned()
                    }
                };
                format!("{}. Otherwise {advice}", error.fault())
            });
        let workers = Workers::default();
        let mut engine = Self { database, workers, is_open, is_trusted: false, recovery_warning };
        if is_open {
            let database = &engine.database;
            database.torn_segments.get_or_init(|| torn.map(|(name, _)| name.clone()).collect());
            faults.found.iter().for_each(|(_, error)| tracing::warn!("{}", error.fault()));
            // After a crash the log may end torn. A flush replaces it, and the manifest too. If the
            // disk is full, reads are served and each write tries that again.
            if !faults.found.is_empty()
                || database.pipeline.with_log(|log| Ok(log.end()))? > database.catalog().log_end
            {
                database.has_suspect_log.store(true, Ordering::Release);
                scheduler::report(database.run_flushes());
            }
        }
        if wants_threads {
            engine.workers.start(&engine.database)?;
        }
        Ok(engine)
    }

    /// A sentence on the part of the log that opening left out, if it did.
    fn recovery_warning(&self) -> Option<&str> {
        self.recovery_warning.as_deref()
    }

    /// Does the flushes, compactions, splits and merges that are due, and waits for those under way.
    fn run_maintenance(&self) -> Result<()> {
        self.database.run_maintenance()?;
        while self.database.wait_for_compactions() {
            self.database.run_maintenance()?;
        }
        Ok(())
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if let Err(error) = self.shut_down() {
            tracing::error!("closing the database failed: {error}");
        }
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let folder = self.database.files.folder.path("");
        out.debug_struct("Engine").field("folder", &folder).finish_non_exhaustive()
    }
}

impl Backend for Engine {
    fn submit(&self, batch: &Batch, terms: &Terms<'_>) -> Result<(Outcome, Ticket)> {
        batch.check_repeats()?;
        let mutations = batch.mutations.iter().map(|(table, mutation)| (table, mutation));
        self.database.submit(&batch.conditions, mutations, terms, self.is_trusted)
    }

    fn wait(&self, ticket: Ticket) -> Result<()> {
        self.database.pipeline.wait(ticket)
    }

    fn catalog_version(&self) -> u64 {
        self.database.catalog_version()
    }

    fn wait_for_all(&self) -> Result<()> {
        let ticket = self.database.pipeline.writer().ticket();
        // The caller has written nothing, whatever becomes of the others' writes.
        self.wait(ticket).or_else(|_| self.check_health())
    }

    fn is_local(&self) -> bool {
        true
    }

    fn read_rows_on(
        &self,
        terms: &Terms<'_>,
        table: &TableName,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<ReadStats> {
        let (catalog, view) = self.database.present();
        terms.check(|table| catalog.version_of(table))?;
        let table = catalog.enabled_table(table)?;
        let stats = read_rows(table, rows, selection, view, sink)?;
        let used = rows.iter().filter(|_| !selection.is_part_of_write);
        used.for_each(|row| self.database.activity.reads.note(table, row, view.now));
        Ok(stats)
    }

    fn trusted(&self) -> Option<Arc<dyn Store>> {
        Some(Arc::new(Self {
            database: self.database.clone(),
            workers: Workers::default(),
            is_open: false,
            is_trusted: true,
            recovery_warning: None,
        }))
    }

    fn version(&self, table: &TableName) -> Option<TableVersion> {
        self.database.catalog().version_of(table)
    }

    fn view(&self, tables: &[TableName]) -> Option<Arc<dyn ReadView>> {
        Some(Arc::new(Snapshot::take(&self.database, tables)))
    }

    fn locks(&self) -> Arc<TableLocks> {
        self.database.locks.clone()
    }

    fn sampled_rows(&self, table: &TableName) -> Result<SampledRows> {
        self.database.sampled_rows(table)
    }
}

impl Store for Engine {
    fn guarantees(&self) -> Guarantees {
        Guarantees::ALL
    }

    fn now(&self) -> Timestamp {
        self.database.now()
    }

    fn read_rows(
        &self,
        table: &TableName,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<ReadStats> {
        self.read_rows_on(&Terms::default(), table, rows, selection, sink)
    }

    fn scan(&self, table: &TableName, scan: Scan) -> Result<Box<dyn Scanner>> {
        Ok(Box::new(TableScanner::open(&self.database, table, scan)?))
    }

    fn mutate(&self, table: &TableName, mutation: Mutation) -> Result<Option<Row>> {
        let mutations = [(table, &mutation)].into_iter();
        let (mut outcome, ticket) =
            self.database.submit(&[], mutations, &Terms::default(), self.is_trusted)?;
        self.wait(ticket).map(|()| outcome.rows.pop())
    }

    fn estimate_rows(&self, table: &TableName, ranges: &[KeyRange]) -> Result<Option<u64>> {
        measure::rows(self.database.catalog().table(table)?, ranges).map(Some)
    }

    fn cut_points(&self, table: &TableName, range: &KeyRange, pieces: usize) -> Result<Vec<Bytes>> {
        measure::cut_points(self.database.catalog().table(table)?, range, pieces)
    }

    fn load(&self) -> Result<Box<dyn Load + '_>> {
        self.database.check_writable()?;
        Ok(Box::new(BulkLoad::new(&self.database, self.is_trusted)))
    }
}
