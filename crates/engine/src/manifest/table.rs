//! A table, and the tree of each of its families.

use std::collections::BTreeSet;
use std::sync::Arc;

use rowhouse_model::{
    Bytes, Error, ErrorKind, FamilySettings, Result, TableDescriptor, TableDescriptorExt,
    TableInfo, TableName, TableSettings, TableVersion, Timestamp,
};

use super::Regions;
use crate::entry::Seq;
use crate::memtable::{Memtable, Newest};
use crate::sstable::{Run, SsTable};

#[derive(Clone)]
pub(crate) struct Table {
    pub(crate) descriptor: Arc<TableDescriptor>,
    pub(crate) settings: TableSettings,
    pub(crate) enabled: bool,
    pub(crate) version: TableVersion,
    /// How often a staged table has taken its place since the database was opened.
    pub(crate) rewrites: u64,
    pub(crate) regions: Regions,
    /// One for each of the descriptor's families, in their order.
    pub(crate) trees: Vec<Tree>,
}

/// Never reused, so what the log holds for a dropped tree cannot reach another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TreeId(pub(crate) u64);

#[derive(Clone)]
pub(crate) struct Tree {
    pub(crate) id: TreeId,
    pub(crate) family: Bytes,
    pub(crate) settings: FamilySettings,
    pub(crate) active: Arc<Memtable>,
    /// Memtables that take no more writes, and wait to be flushed.
    pub(crate) frozen: Vec<Arc<Memtable>>,
    /// Newest first. Reads do not depend on the order, since every cell has its sequence number.
    pub(crate) runs: Vec<Run>,
    /// The logged writes up to this one are in the runs.
    pub(crate) flushed_seq: Seq,
    pub(crate) created: Timestamp,
    pub(crate) last_major: Option<Timestamp>,
    /// Nothing has changed since a major compaction dropped all that it could.
    pub(crate) is_compact: bool,
    /// The same, but that it had to keep what a reader at this point sees.
    pub(crate) held_back_at: Option<Seq>,
    /// Until then more flushes are expected. It is not stored.
    pub(crate) busy_until: Timestamp,
}

impl Table {
    pub(crate) fn name(&self) -> &TableName {
        &self.descriptor.name
    }

    pub(crate) fn info(&self) -> TableInfo {
        TableInfo::new(TableDescriptor::clone(&self.descriptor), self.enabled)
    }

    #[inline]
    pub(crate) fn enabled(&self) -> Result<&Self> {
        if self.enabled {
            return Ok(self);
        }
        let message = format!("table {} is disabled: enable it first", self.name());
        Err(Error::new(ErrorKind::TableNotEnabled, message))
    }

    /// Refuses a change that would go around the table's design.
    #[inline]
    pub(crate) fn check_trust(&self, is_trusted: bool) -> Result<()> {
        if is_trusted || !self.settings.is_designed {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "table {} has a design or a salt, which an `Engine` alone cannot keep: change it through a \
             `Database`, or its `store()`",
            self.name()
        )))
    }

    /// The same files and settings, for one who must not keep memory from being freed.
    pub(crate) fn without_memtables(&self) -> Self {
        let mut table = self.clone();
        for tree in &mut table.trees {
            tree.active = Memtable::new(&Arc::default());
            tree.frozen.clear();
        }
        table
    }

    #[inline]
    pub(crate) fn tree(&self, family: &[u8]) -> Result<&Tree> {
        Ok(&self.trees[self.descriptor.family_index(family)?])
    }

    /// The ids of one family's tree, or of all.
    pub(crate) fn tree_ids(&self, family: Option<&[u8]>) -> Result<BTreeSet<TreeId>> {
        match family {
            Some(family) => Ok([self.tree(family)?.id].into()),
            None => Ok(self.trees.iter().map(|tree| tree.id).collect()),
        }
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = &Run> {
        self.trees.iter().flat_map(|tree| &tree.runs)
    }
}

impl Tree {
    /// Those that hold anything.
    #[inline]
    pub(crate) fn memtables(&self) -> impl Iterator<Item = &Memtable> {
        let all = [&self.active].into_iter().chain(&self.frozen);
        all.map(|memtable| &**memtable).filter(|memtable| !memtable.is_empty())
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Arc<SsTable>> {
        self.runs.iter().flat_map(Run::files)
    }

    /// Files do not say which kind of entry is their newest, so they count for both.
    #[inline]
    pub(crate) fn newest(&self) -> Newest {
        let in_files =
            self.runs.iter().map(|run| run.times().newest).max().unwrap_or(Timestamp::MIN);
        let mut newest = Newest { put: in_files, tombstone: in_files };
        for in_memory in self.memtables().map(Memtable::newest) {
            newest.put = newest.put.max(in_memory.put);
            newest.tombstone = newest.tombstone.max(in_memory.tombstone);
        }
        newest
    }

    /// The first write that is in no file, or `Seq::MAX`.
    pub(crate) fn first_unflushed(&self) -> Seq {
        self.memtables().map(Memtable::first_seq).min().unwrap_or(Seq::MAX)
    }

    pub(crate) fn add_runs(&mut self, runs: impl IntoIterator<Item = Run>) {
        let before = self.runs.len();
        self.runs.splice(..0, runs);
        if self.runs.len() > before {
            self.is_compact = false;
            self.held_back_at = None;
        }
    }
}
