//! Bulk loads: sorted streams of cells that go around the log.

use bytes::Bytes;

use crate::{
    CellKind, Error, Escaped, LoadBackend, Result, Sealed, TableDescriptor, TableName, Terms,
    Timestamp, check_row,
};

/// Refuses a row key that cannot follow `last` in a [`LoadStream`].
#[inline]
pub fn check_next_row(last: &[u8], key: &[u8]) -> Result<()> {
    check_row(key)?;
    if key > last {
        return Ok(());
    }
    let key = Escaped(key);
    let last = Escaped(last);
    Err(Error::invalid(format!("a load's rows must ascend, and {key:?} comes after {last:?}")))
}

/// Cells for any number of tables, and changes to the tables themselves, which take effect at
/// [`commit`](Self::commit). Where [`atomic_loads`](crate::Guarantees::atomic_loads) holds they do
/// so in one step, and a load that is dropped leaves no trace.
pub trait Load: LoadBackend + Send + Sync {
    /// Creates a table as part of the load. Streams may then write to it.
    fn create_table(&self, descriptor: &TableDescriptor, splits: &[Bytes]) -> Result<()>;

    /// Changes a table's descriptor as part of the load. Streams may then write to new families.
    fn alter_table(&self, descriptor: &TableDescriptor) -> Result<()>;

    /// Drops a table, enabled or not, as part of the load. The load may then create it anew.
    fn drop_table(&self, table: &TableName) -> Result<()>;

    /// Opens a stream. Each may be filled by a thread of its own, and reads are fastest when the
    /// streams of one table cover separate ranges. No two may hold the same cell.
    fn stream(&self, table: &TableName) -> Result<Box<dyn LoadStream + '_>>;

    /// Makes the finished streams and the changes to tables durable and visible.
    fn commit(self: Box<Self>) -> Result<()> {
        self.commit_on(&Terms::default())
    }
}

/// Rows in ascending order. What is out of order is an error.
pub trait LoadStream: Sealed + Send {
    /// Starts a row.
    fn row(&mut self, key: &[u8]) -> Result<()>;

    /// Adds a cell to the row. Within a family, tombstones that cover the family come first, then the
    /// columns by qualifier; in each, newer timestamps and then higher kinds come first.
    fn cell(&mut self, cell: &LoadCell<'_>) -> Result<()>;

    /// Hands the rows to the load. A stream that is dropped adds nothing.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// A cell of the current row of a [`LoadStream`].
#[derive(Clone, Copy, Debug)]
pub struct LoadCell<'a> {
    /// The column family.
    pub family: &'a [u8],
    /// The column's name, which is empty for a tombstone that covers the family.
    pub qualifier: &'a [u8],
    /// The version.
    pub timestamp: Timestamp,
    /// A value or a tombstone.
    pub kind: CellKind,
    /// The cell expires this long after its timestamp.
    pub ttl_ms: Option<u64>,
    /// The value, which is empty for a tombstone.
    pub value: &'a [u8],
}

impl<'a> LoadCell<'a> {
    /// A value with no TTL of its own.
    pub fn put(
        family: &'a [u8],
        qualifier: &'a [u8],
        timestamp: Timestamp,
        value: &'a [u8],
    ) -> Self {
        Self { family, qualifier, timestamp, kind: CellKind::Put, ttl_ms: None, value }
    }
}
