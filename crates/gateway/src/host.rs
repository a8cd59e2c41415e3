//! What a gateway needs of the server that it is part of.

use std::time::Duration;

use rowhouse_admission::CallKind;
use rowhouse_http::Guard;
use rowhouse_model::{
    Batch, Outcome, Region, RowSink, Scan, Scanner, Selection, Store, TableInfo, TableName,
};
use rowhouse_wire::Result;
use rowhouse_wire::proto::ServerName;

use crate::Protocol;

/// A store as HBase's clients see it, with its system tables.
pub trait Host {
    /// The store, which has no system tables.
    fn store(&self) -> &dyn Store;

    /// What the server calls itself.
    fn identity(&self) -> Identity;

    /// Judges every request that comes over HTTP.
    fn guard(&self) -> &Guard;

    /// Takes note of a call that has been answered: a Thrift method, or an HTTP method and its path.
    fn observe(&self, protocol: Protocol, kind: CallKind, method: &str, path: &str, took: Duration);

    /// Every table, by name.
    fn tables(&self) -> Vec<TableInfo>;

    /// One table.
    fn table(&self, table: &TableName) -> Result<TableInfo>;

    /// A table's regions, in key order.
    fn regions(&self, table: &TableName) -> Result<Vec<Region>>;

    /// As [`Store::read_rows`].
    fn read_rows(
        &self,
        table: &TableName,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<()>;

    /// As [`Store::scan`].
    fn scan(&self, table: &TableName, scan: Scan) -> Result<Box<dyn Scanner>>;

    /// As [`Store::write`], for a batch that is all in one table.
    fn write(&self, table: &TableName, batch: &Batch) -> Result<Outcome>;

    /// Refuses a system table.
    fn check_changeable(&self, table: &TableName) -> Result<()>;
}

/// What a server calls itself.
pub struct Identity {
    /// Where its regions are served.
    pub server: ServerName,
    /// The database's id.
    pub cluster_id: String,
    /// The version that it gives HBase's clients.
    pub version: &'static str,
}
