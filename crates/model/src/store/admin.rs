//! Tables, regions, namespaces and snapshots.

use bytes::Bytes;

use crate::{
    Attributes, Backend, Error, ErrorKind, KeyRange, Result, TableDescriptor, TableName, Timestamp,
};

/// A table as a store has it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct TableInfo {
    /// Its name, families and attributes.
    pub descriptor: TableDescriptor,
    /// A disabled table can be neither read nor written.
    pub enabled: bool,
}

impl TableInfo {
    /// With these fields.
    pub fn new(descriptor: TableDescriptor, enabled: bool) -> Self {
        Self { descriptor, enabled }
    }
}

/// One of the key ranges into which a table is cut.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Region {
    /// Its rows.
    pub range: KeyRange,
    /// When it was made. With its table and start key, this names it.
    pub id: u64,
    /// An estimate of its size in files.
    pub file_bytes: u64,
    /// An estimate of its size in memory, waiting for a flush.
    pub memory_bytes: u64,
    /// Rows read from it since the store was opened.
    pub reads: u64,
    /// Rows written to it since the store was opened.
    pub writes: u64,
}

impl Region {
    /// With its sizes and counts at 0.
    pub fn new(range: KeyRange, id: u64) -> Self {
        Self { range, id, ..Self::default() }
    }
}

/// A group of tables.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Namespace {
    /// The part of its tables' names before the colon.
    pub name: String,
    /// Settings, which are kept.
    pub configuration: Attributes,
}

impl Namespace {
    /// Checks the name.
    pub fn new(name: &str) -> Result<Self> {
        crate::name::check_namespace_name(name)?;
        Ok(Self { name: name.to_owned(), configuration: Attributes::default() })
    }
}

/// A table as it was at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct SnapshotInfo {
    /// The snapshot's name.
    pub name: String,
    /// The table that it was taken of.
    pub table: TableName,
    /// When it was taken.
    pub created: Timestamp,
    /// It cannot be used for longer than this, and is deleted half an hour later.
    pub ttl_ms: Option<u64>,
}

impl SnapshotInfo {
    /// With these fields.
    pub fn new(name: &str, table: &TableName, created: Timestamp, ttl_ms: Option<u64>) -> Self {
        Self { name: name.to_owned(), table: table.clone(), created, ttl_ms }
    }
}

/// The servers of a cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Servers {
    /// Each live region server's `host:port`, and the names of its regions.
    pub live: Vec<(String, Vec<Bytes>)>,
    /// How many region servers have died.
    pub dead: usize,
    /// How many masters stand by.
    pub backup_masters: usize,
}

/// How much a compaction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Compaction {
    /// Merges files if there are at least `hbase.hstore.compaction.min` runs of them, or else
    /// three. It keeps tombstones.
    Minor,
    /// Rewrites each family as one sorted run, without tombstones or what they hide.
    Major,
}

/// The maintenance of a store. Every call returns when its work is done and durable.
pub trait Admin: Backend {
    /// Every table, by name.
    fn tables(&self) -> Result<Vec<TableInfo>>;

    /// One table, or [`TableNotFound`](crate::ErrorKind::TableNotFound).
    fn table(&self, table: &TableName) -> Result<TableInfo>;

    /// Creates an enabled table whose regions start at the empty key and at each of `splits`.
    fn create_table(&self, descriptor: &TableDescriptor, splits: &[Bytes]) -> Result<()>;

    /// Replaces a table's descriptor. A family that it lacks is dropped with its cells.
    fn alter_table(&self, descriptor: &TableDescriptor) -> Result<()>;

    /// Takes an enabled table out of service.
    fn disable_table(&self, table: &TableName) -> Result<()>;

    /// Puts a disabled table back into service.
    fn enable_table(&self, table: &TableName) -> Result<()>;

    /// Empties a disabled table and enables it.
    fn truncate_table(&self, table: &TableName, keep_splits: bool) -> Result<()>;

    /// Removes a disabled table.
    fn drop_table(&self, table: &TableName) -> Result<()>;

    /// A table's regions, in key order.
    fn regions(&self, table: &TableName) -> Result<Vec<Region>>;

    /// Splits the region that holds `row`, so that a new region starts there.
    fn split_at(&self, table: &TableName, row: &[u8]) -> Result<()>;

    /// Splits the region that starts at `start` in half by size, and says whether it held enough
    /// for that.
    fn split_region(&self, table: &TableName, start: &[u8]) -> Result<bool>;

    /// Merges the regions that start at `starts`, which must be neighbours.
    fn merge_regions(&self, table: &TableName, starts: &[&[u8]]) -> Result<()>;

    /// Writes what is in memory to files, for one family or all.
    fn flush(&self, table: &TableName, family: Option<&[u8]>) -> Result<()>;

    /// Compacts the files of one family or all. What is still in memory stays there.
    fn compact(&self, table: &TableName, family: Option<&[u8]>, how: Compaction) -> Result<()>;

    /// Flushes the tables and major-compacts them. A folder records the work on many small tables
    /// in one step, which a call for each would not.
    fn flush_and_compact(&self, tables: &[TableName]) -> Result<()> {
        tables.iter().try_for_each(|table| {
            self.flush(table, None)?;
            self.compact(table, None, Compaction::Major)
        })
    }

    /// Every namespace, by name.
    fn namespaces(&self) -> Result<Vec<Namespace>>;

    /// One namespace.
    fn namespace(&self, name: &str) -> Result<Namespace> {
        let found = self.namespaces()?.into_iter().find(|namespace| namespace.name == name);
        let why = || format!("there is no namespace {name}");
        found.ok_or_else(|| Error::new(ErrorKind::NamespaceNotFound, why()))
    }

    /// Creates a namespace.
    fn create_namespace(&self, namespace: &Namespace) -> Result<()>;

    /// Replaces a namespace's configuration.
    fn alter_namespace(&self, namespace: &Namespace) -> Result<()>;

    /// Removes a namespace that has no table.
    fn drop_namespace(&self, name: &str) -> Result<()>;

    /// Every snapshot, by name.
    fn snapshots(&self) -> Result<Vec<SnapshotInfo>>;

    /// Takes a snapshot, which shares the table's files, to keep for `ttl_ms` or for good.
    fn snapshot(&self, name: &str, table: &TableName, ttl_ms: Option<u64>) -> Result<()>;

    /// Creates a table from a snapshot.
    fn clone_snapshot(&self, name: &str, table: &TableName) -> Result<()>;

    /// Returns the snapshot's table, which must be disabled and stays so, to what it was.
    fn restore_snapshot(&self, name: &str) -> Result<()>;

    /// Removes a snapshot.
    fn drop_snapshot(&self, name: &str) -> Result<()>;
}
