//! What a server needs of an engine beyond `Store`: its state, and a cheap look at the tables.

use rowhouse_model::{KeyRange, Region, Result, TableInfo, TableName, Timestamp};

use crate::{Chore, Engine, SyncMode};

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

#[doc(hidden)]
impl Engine {
    /// The last few thousand [nonces](rowhouse_model::Terms::nonce), which outlast a restart or a crash as their writes do.
    pub fn receipts(&self) -> Vec<u128> {
        self.database.pipeline.writer().receipts.iter().copied().collect()
    }

    /// Whether a write would now be made to wait, since upkeep is behind.
    #[doc(hidden)]
    pub fn slows_writers(&self) -> bool {
        self.database.throttle.pressure(self.database.options.sizes.memtables_bytes) > 0.0
    }

    /// When ordinary writes are acknowledged.
    pub fn sync_mode(&self) -> SyncMode {
        self.database.options.sync
    }

    /// A random number that the database got when it was made.
    pub fn id(&self) -> u128 {
        self.database.catalog().id
    }

    /// A number that rises whenever a table, a namespace or a file comes, changes or goes.
    pub fn catalog_version(&self) -> u64 {
        self.database.catalog_version()
    }

    /// Every table, by name.
    pub fn outline(&self) -> Vec<TableOutline> {
        let catalog = self.database.catalog();
        let outlines = catalog.tables.values().map(|table| TableOutline {
            info: table.info(),
            regions: table.regions.unmeasured().collect(),
            runs: table.runs().count(),
            last_major_compaction: table.trees.iter().filter_map(|tree| tree.last_major).max(),
        });
        outlines.collect()
    }

    /// The paths of a family's files that may hold rows of a range.
    pub fn files(&self, table: &TableName, family: &[u8], rows: &KeyRange) -> Result<Vec<String>> {
        let (catalog, folder) = (self.database.catalog(), &self.database.files.folder);
        let files =
            catalog.table(table)?.tree(family)?.runs.iter().flat_map(|run| run.files_in(rows));
        Ok(files.map(|file| folder.path(&file.meta.id.to_string())).collect())
    }

    /// Whether a chore is done when it is due. Each is at first.
    pub fn is_on(&self, chore: Chore) -> bool {
        self.database.upkeep.is_on(chore)
    }

    /// Switches a chore on or off, and says whether it was on.
    pub fn switch(&self, chore: Chore, on: bool) -> bool {
        self.database.upkeep.switch(chore, on)
    }
}
