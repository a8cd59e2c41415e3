//! What a statement reads through, so that all its reads see one moment.

use std::sync::Arc;

use crate::{
    Bytes, ErrorKind, KeyRange, ReadStats, Result, RowSink, Scan, Scanner, Selection, Store,
    TableDescriptor, TableName, TableVersion, Timestamp,
};

/// A snapshot of some tables, with their descriptors. It stays whole if they are changed or dropped.
pub trait ReadView: Send + Sync {
    /// The time by which cells have expired.
    fn now(&self) -> Timestamp;

    /// As [`Backend::is_remote`](crate::Backend::is_remote).
    fn is_remote(&self) -> bool;

    /// The descriptor of a table, if it exists.
    fn descriptor(&self, table: &TableName) -> Result<Option<Arc<TableDescriptor>>>;

    /// The descriptors of at least the tables that it was taken of, by name.
    fn descriptors(&self) -> Result<Vec<Arc<TableDescriptor>>>;

    /// The versions of those tables. `None` if this is no snapshot.
    fn versions(&self) -> Option<Vec<(TableName, Option<TableVersion>)>>;

    /// As [`Store::read_rows`].
    fn read_rows(
        &self,
        table: &TableName,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<ReadStats>;

    /// As [`Store::scan`].
    fn scan(&self, table: &TableName, scan: Scan) -> Result<Box<dyn Scanner>>;

    /// As [`Store::estimate_rows`].
    fn estimate_rows(&self, table: &TableName, ranges: &[KeyRange]) -> Result<Option<u64>>;

    /// As [`Store::cut_points`].
    fn cut_points(&self, table: &TableName, range: &KeyRange, pieces: usize) -> Result<Vec<Bytes>>;
}

/// No snapshot: each read sees the store as it is then. It is for a store that has none, and for a
/// reader that has locked what it reads.
#[derive(Clone)]
pub struct Live(pub Arc<dyn Store>);

impl ReadView for Live {
    fn now(&self) -> Timestamp {
        self.0.now()
    }

    fn is_remote(&self) -> bool {
        self.0.is_remote()
    }

    fn descriptor(&self, table: &TableName) -> Result<Option<Arc<TableDescriptor>>> {
        match self.0.table(table) {
            Ok(table) => Ok(Some(table.descriptor.into())),
            Err(error) if error.kind() == ErrorKind::TableNotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn descriptors(&self) -> Result<Vec<Arc<TableDescriptor>>> {
        Ok(self.0.tables()?.into_iter().map(|table| table.descriptor.into()).collect())
    }

    fn versions(&self) -> Option<Vec<(TableName, Option<TableVersion>)>> {
        None
    }

    fn read_rows(
        &self,
        table: &TableName,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<ReadStats> {
        self.0.read_rows(table, rows, selection, sink)
    }

    fn scan(&self, table: &TableName, scan: Scan) -> Result<Box<dyn Scanner>> {
        self.0.scan(table, scan)
    }

    fn estimate_rows(&self, table: &TableName, ranges: &[KeyRange]) -> Result<Option<u64>> {
        self.0.estimate_rows(table, ranges)
    }

    fn cut_points(&self, table: &TableName, range: &KeyRange, pieces: usize) -> Result<Vec<Bytes>> {
        self.0.cut_points(table, range, pieces)
    }
}
