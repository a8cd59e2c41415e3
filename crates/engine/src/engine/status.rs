//! What a server needs of an engine beyond `Store`: its state, and a cheap look at the tables.

use easy_ext::ext;
use rowhouse_model::{KeyRange, Region, Result, TableInfo, TableName, Timestamp};

use crate::db::Database;
use crate::options::Sizes;
use crate::{Engine, Maintenance, SyncMode};

/// A table as it is at one moment, at no more cost than copying its descriptor.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TableOutline {
    /// Its descriptor and state.
    pub info: TableInfo,
    /// Its regions, with their sizes left at 0.
    pub regions: Vec<Region>,
    /// The most files that a get has to ask, over all its families.
    pub runs: usize,
    /// When a family of it last had a major compaction.
    pub last_major_compaction: Option<Timestamp>,
}

impl TableOutline {
    /// Of a table whose files are not known.
    pub fn new(info: TableInfo, regions: Vec<Region>) -> Self {
        Self { info, regions, runs: 0, last_major_compaction: None }
    }
}

impl Engine {
    /// Fails with the reason if a write would be refused now.
    pub fn check_health(&self) -> Result<()> {
        self.database.check_writable()?;
        self.database.check_log_is_trusted()?;
        self.database.pipeline.check_room()
    }
}

/// For Rowhouse's own crates.
#[ext(EngineExt)]
pub impl Engine {
    /// Its counters.
    fn counters(&self) -> Counters {
        let Database { activity, files, pipeline, throttle, .. } = &*self.database;
        Counters {
            cache_hits: files.cache.hits.get(),
            cache_misses: files.cache.misses.get(),
            cache_bytes: files.cache.bytes(),
            memtable_bytes: throttle.memtable_bytes(),
            file_bytes: self.database.catalog().files().map(|file| file.meta.bytes).sum(),
            log_bytes: pipeline.log_bytes(),
            logged_bytes: pipeline.logged_bytes.get(),
            log_syncs: pipeline.syncs.get(),
            flushes: activity.flushes.get(),
            flushed_bytes: activity.flushed_bytes.get(),
            compactions: activity.compactions.get(),
            compacted_bytes: activity.compacted_bytes.get(),
            stalls: activity.stalls.get(),
            stalled_micros: activity.stalled_micros.get(),
        }
    }

    /// Starts or ends the sampling behind [`sampled_rows`](rowhouse_model::Store::sampled_rows).
    /// It is off at first.
    fn sample_rows(&self, on: bool) {
        self.database.activity.reads.switch(on);
        self.database.activity.writes.switch(on);
    }

    /// The last few thousand [nonces](rowhouse_model::Terms::nonce), which outlast a restart or a crash as their writes do.
    fn receipts(&self) -> Vec<u128> {
        self.database.pipeline.writer().receipts.iter().copied().collect()
    }

    /// Whether a write would now be made to wait, since maintenance is behind.
    fn slows_writers(&self) -> bool {
        self.database.throttle.pressure() > 0.0
    }

    /// When ordinary writes are acknowledged.
    fn sync_mode(&self) -> SyncMode {
        self.database.options.sync
    }

    /// A random number that the database got when it was made.
    fn id(&self) -> u128 {
        self.database.catalog().id
    }

    /// Does with so many bytes less than its budget, as far as it can. The cache gives first, and keeps
    /// an eighth. The memtables keep half.
    fn lend_memory(&self, bytes: u64) {
        let Sizes { cache_bytes, memtables_bytes, .. } = self.database.options.sizes;
        let of_cache = bytes.min(cache_bytes - cache_bytes / 8);
        let of_memtables = (bytes - of_cache).min(memtables_bytes / 2);
        self.database.files.cache.resize(cache_bytes - of_cache);
        self.database.throttle.set_budget(memtables_bytes - of_memtables);
    }

    /// Every table, by name.
    fn outline(&self) -> Vec<TableOutline> {
        let catalog = self.database.catalog();
        let outlines = catalog.listed_tables().map(|table| TableOutline {
            info: table.info(),
            regions: table.regions.unmeasured().collect(),
            runs: table.runs().count(),
            last_major_compaction: table.trees.iter().filter_map(|tree| tree.last_major).max(),
        });
        outlines.collect()
    }

    /// The paths of a family's files that may hold rows of a range.
    fn files(&self, table: &TableName, family: &[u8], rows: &KeyRange) -> Result<Vec<String>> {
        let catalog = self.database.catalog();
        let folder = &self.database.files.folder;
        let files =
            catalog.table(table)?.tree(family)?.runs.iter().flat_map(|run| run.files_in(rows));
        Ok(files.map(|file| folder.path(&file.meta.id.to_string())).collect())
    }

    /// Whether a task is done when it is due. Each is at first.
    fn is_on(&self, task: Maintenance) -> bool {
        self.database.scheduler.is_on(task)
    }

    /// Switches a task on or off, and says whether it was on.
    fn switch(&self, task: Maintenance, on: bool) -> bool {
        self.database.scheduler.switch(task, on)
    }
}

/// What an engine has done since it was opened, and what it holds now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Blocks that were found in the cache.
    pub cache_hits: u64,
    /// Blocks that were read from a file.
    pub cache_misses: u64,
    /// The size of the cache now.
    pub cache_bytes: u64,
    /// The size of the memtables now.
    pub memtable_bytes: u64,
    /// The size of the data files now.
    pub file_bytes: u64,
    /// The length of the log now.
    pub log_bytes: u64,
    /// Bytes of writes that went to the log.
    pub logged_bytes: u64,
    /// Group commits that waited for the disk.
    pub log_syncs: u64,
    /// Memtables that became files.
    pub flushes: u64,
    /// The size of those files.
    pub flushed_bytes: u64,
    /// Compactions.
    pub compactions: u64,
    /// The size of the files that they left.
    pub compacted_bytes: u64,
    /// How often a writer was slowed or stopped, to let maintenance catch up.
    pub stalls: u64,
    /// For how long in all.
    pub stalled_micros: u64,
}
