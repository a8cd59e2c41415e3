//! Everything that a database consists of at one moment.
//!
//! A catalog is immutable but for its active memtables and counters. A change makes a new one, so a
//! reader works with the one that it took, without locks.

mod file;
mod regions;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub(crate) use file::{NAME, prepare, read, switch};
pub(crate) use regions::{RegionState, Regions};
use rowhouse_model::{
    Bytes, DEFAULT_NAMESPACE, Error, ErrorKind, FamilyDescriptor, FamilyDescriptorExt, Namespace,
    Result, SYSTEM_NAMESPACE, SnapshotInfo, TableDescriptor, TableDescriptorExt, TableName,
    TableVersion, Timestamp,
};
pub(crate) use table::{Table, Tree, TreeId};

use crate::entry::Seq;
use crate::memtable::Memtable;
use crate::sstable::{FileId, SsTable};

#[derive(Clone)]
pub(crate) struct Catalog {
    /// Random, and the database's for good.
    pub(crate) id: u128,
    /// Counts the catalogs since the database was opened.
    pub(crate) version: u64,
    next_tree_id: u64,
    last_table_version: u64,
    /// The sequence number of the latest bulk load since the database was opened.
    pub(crate) last_load: Seq,
    /// Kept so that the name of a file that is gone is not given to another.
    pub(crate) next_file_id: FileId,
    /// No file holds a later write.
    pub(crate) last_seq: Seq,
    /// Earlier segments of the log hold nothing that is not in a file.
    pub(crate) first_segment: u64,
    /// The log had got this far, and was on the disk: a segment's number and its length.
    pub(crate) log_end: (u64, u64),
    /// Those of the latest writes that had any when files were last flushed.
    pub(crate) receipts: Arc<[u128]>,
    pub(crate) namespaces: BTreeMap<String, Namespace>,
    pub(crate) tables: BTreeMap<TableName, Arc<Table>>,
    pub(crate) snapshots: BTreeMap<String, Snapshot>,
    /// The size of all memtables, those that only a reader still holds too.
    pub(crate) memtable_bytes: Arc<AtomicU64>,
}

#[derive(Clone)]
pub(crate) struct Snapshot {
    pub(crate) info: SnapshotInfo,
    /// Its memtables stay empty.
    pub(crate) table: Arc<Table>,
}

impl Snapshot {
    pub(crate) fn has_expired(&self, now: Timestamp) -> bool {
        self.info.ttl_ms.is_some_and(|ttl| self.info.created.saturating_add_unsigned(ttl) < now)
    }
}

impl Catalog {
    pub(crate) fn new(id: u128) -> Self {
        let built_in = [DEFAULT_NAMESPACE, SYSTEM_NAMESPACE].into_iter().flat_map(Namespace::new);
        Self {
            id,
            version: 0,
            next_tree_id: 1,
            last_table_version: 0,
            last_load: 0,
            next_file_id: FileId(1),
            last_seq: 0,
            first_segment: 1,
            log_end: (0, 0),
            receipts: Arc::default(),
            namespaces: built_in.map(|namespace| (namespace.name.clone(), namespace)).collect(),
            tables: BTreeMap::new(),
            snapshots: BTreeMap::new(),
            memtable_bytes: Arc::default(),
        }
    }

    #[inline]
    pub(crate) fn table(&self, name: &TableName) -> Result<&Arc<Table>> {
        self.tables.get(name).ok_or_else(|| no_table(name))
    }

    #[inline]
    pub(crate) fn enabled_table(&self, name: &TableName) -> Result<&Table> {
        self.table(name)?.enabled()
    }

    #[inline]
    pub(crate) fn version_of(&self, name: &TableName) -> Option<TableVersion> {
        self.tables.get(name).map(|table| table.version)
    }

    pub(crate) fn set_enabled(&mut self, name: &TableName, enabled: bool) -> Result<()> {
        let version = self.new_version();
        let table = self.table_mut(name)?;
        table.enabled = enabled;
        table.version = version;
        Ok(())
    }

    fn new_version(&mut self) -> TableVersion {
        self.last_table_version += 1;
        TableVersion(self.last_table_version)
    }

    pub(crate) fn disabled_table(&self, name: &TableName) -> Result<&Arc<Table>> {
        let table = self.table(name)?;
        if table.enabled {
            let message = format!("table {name} is enabled: disable it first");
            return Err(Error::new(ErrorKind::TableNotDisabled, message));
        }
        Ok(table)
    }

    pub(crate) fn writable_table(&self, name: &TableName) -> Result<&Table> {
        let table = self.enabled_table(name)?;
        if table.settings.read_only {
            let message = format!("table {name} is read only: set READONLY to false first");
            return Err(Error::invalid(message));
        }
        Ok(table)
    }

    pub(crate) fn table_mut(&mut self, name: &TableName) -> Result<&mut Table> {
        self.tables.get_mut(name).map(Arc::make_mut).ok_or_else(|| no_table(name))
    }

    pub(crate) fn trees(&self) -> impl Iterator<Item = (&Table, &Tree)> {
        self.tables.values().flat_map(|table| table.trees.iter().map(move |tree| (&**table, tree)))
    }

    /// The chosen trees, in one pass. Only their tables are copied.
    pub(crate) fn trees_mut(
        &mut self,
        is_chosen: impl Fn(TreeId) -> bool + Copy,
    ) -> impl Iterator<Item = &mut Tree> {
        self.tables
            .values_mut()
            .filter(move |table| table.trees.iter().any(|tree| is_chosen(tree.id)))
            .flat_map(|table| &mut Arc::make_mut(table).trees)
            .filter(move |tree| is_chosen(tree.id))
    }

    /// The same files and settings with no log, for one who must not keep memory from being freed.
    pub(crate) fn without_memtables(mut self) -> Self {
        self.log_end = (0, 0);
        self.tables.retain(|name, _| !name.is_staged());
        self.tables.values_mut().for_each(|table| *table = table.without_memtables().into());
        self
    }

    /// Those of snapshots too.
    pub(crate) fn all_tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.tables.values().chain(self.snapshots.values().map(|snapshot| &snapshot.table))
    }

    /// Every file, once for each table or snapshot that has it.
    pub(crate) fn files(&self) -> impl Iterator<Item = &Arc<SsTable>> {
        self.all_tables().flat_map(|table| &table.trees).flat_map(Tree::files)
    }

    /// Every file once, by id.
    pub(crate) fn distinct_files(&self) -> impl ExactSizeIterator<Item = &SsTable> {
        let by_id: BTreeMap<_, _> = self.files().map(|file| (file.meta.id, &**file)).collect();
        by_id.into_values()
    }

    pub(crate) fn check_namespace(&self, name: &str) -> Result<()> {
        if !self.namespaces.contains_key(name) {
            let message = format!("there is no namespace {name}");
            return Err(Error::new(ErrorKind::NamespaceNotFound, message));
        }
        Ok(())
    }

    /// Checks that a table of this name can be created.
    pub(crate) fn check_free(&self, name: &TableName) -> Result<()> {
        self.check_namespace(name.namespace())?;
        if self.tables.contains_key(name) {
            return Err(Error::new(ErrorKind::TableExists, format!("table {name} exists already")));
        }
        if name.namespace() == SYSTEM_NAMESPACE && ["meta", "namespace"].contains(&name.qualifier())
        {
            let message = format!("table {name} cannot be made: HBase keeps that name for itself");
            return Err(Error::invalid(message));
        }
        Ok(())
    }

    pub(crate) fn create_table(
        &mut self,
        descriptor: &TableDescriptor,
        splits: &[Bytes],
        now: Timestamp,
    ) -> Result<()> {
        let regions = Regions::new(&rowhouse_model::splits::checked(splits)?, now);
        let table = self.new_table(descriptor, regions, now)?;
        self.check_free(&descriptor.name)?;
        self.put_table(table);
        Ok(())
    }

    pub(crate) fn alter_table(
        &mut self,
        descriptor: &TableDescriptor,
        now: Timestamp,
    ) -> Result<()> {
        let old = self.table(&descriptor.name)?.clone();
        let mut table = self.new_table(descriptor, old.regions.clone(), now)?;
        table.enabled = old.enabled;
        table.rewrites = old.rewrites;
        for tree in &mut table.trees {
            if let Some(old) = old.trees.iter().find(|old| old.family == tree.family) {
                // Other settings may let a major compaction drop more.
                let is_compact = old.is_compact && old.settings == tree.settings;
                *tree =
                    Tree { settings: tree.settings, is_compact, held_back_at: None, ..old.clone() };
            }
        }
        self.put_table(table);
        Ok(())
    }

    /// Puts the staged table of this name in its place. Its trees keep their ids, and so their log.
    pub(crate) fn publish_table(&mut self, name: &TableName) -> Result<()> {
        let staged = self.tables.remove(&name.staged()).ok_or_else(|| no_table(&name.staged()))?;
        let mut table = Arc::unwrap_or_clone(staged);
        Arc::make_mut(&mut table.descriptor).name = name.clone();
        table.version = self.new_version();
        table.rewrites = self.tables.get(name).map_or(0, |old| old.rewrites + 1);
        self.put_table(table);
        Ok(())
    }

    /// All but those that are staged.
    pub(crate) fn listed_tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.tables.values().filter(|table| !table.name().is_staged())
    }

    pub(crate) fn put_table(&mut self, table: Table) {
        self.tables.insert(table.descriptor.name.clone(), table.into());
    }

    /// An enabled table of empty trees, which is not yet in the catalog.
    pub(crate) fn new_table(
        &mut self,
        descriptor: &TableDescriptor,
        regions: Regions,
        now: Timestamp,
    ) -> Result<Table> {
        let settings = descriptor.settings()?;
        let trees = descriptor.families().iter().map(|family| self.new_tree(family, now));
        let trees = trees.collect::<Result<_>>()?;
        Ok(Table {
            descriptor: Arc::new(descriptor.clone()),
            settings,
            enabled: true,
            version: self.new_version(),
            rewrites: 0,
            regions,
            trees,
        })
    }

    /// The same with the files of `source`, under a name of its own.
    pub(crate) fn share_table(
        &mut self,
        source: &Table,
        name: &TableName,
        now: Timestamp,
    ) -> Result<Table> {
        let mut descriptor = TableDescriptor::clone(&source.descriptor);
        descriptor.name = name.clone();
        let mut table = self.new_table(&descriptor, source.regions.renewed(now), now)?;
        for (tree, source) in table.trees.iter_mut().zip(&source.trees) {
            tree.runs = source.runs.clone();
        }
        Ok(table)
    }

    fn new_tree(&mut self, family: &FamilyDescriptor, now: Timestamp) -> Result<Tree> {
        self.next_tree_id += 1;
        Ok(Tree {
            id: TreeId(self.next_tree_id - 1),
            family: family.name.clone(),
            settings: family.settings()?,
            active: Memtable::new(&self.memtable_bytes),
            frozen: Vec::new(),
            runs: Vec::new(),
            flushed_seq: 0,
            created: now,
            last_major: None,
            is_compact: false,
            held_back_at: None,
            busy_until: Timestamp::MIN,
        })
    }
}

pub(crate) fn no_table(name: &TableName) -> Error {
    Error::new(ErrorKind::TableNotFound, format!("there is no table {name}"))
}
