//! A cluster as the store of a server that holds no data. Any number of such fronts may run.
//!
//! A [`Front`] gives the layers above it what a folder does, as far as a cluster allows:
//!
//! - Tables have versions. A call that was planned for one never reaches a table that has taken its
//!   place, whose keys may be others.
//! - A batch of one designed table is atomic with all that its trigger adds, whatever rows and copies
//!   that touches. Batches of the same row take turns, among all fronts, and others do not.
//! - The writes to a table with no design go straight to it, and are logged while it is being salted.
//!
//! It has no snapshots: each read sees a row as it is then.

mod admin;
mod janitor;
mod lane;
mod scratch;
mod source;
mod tables;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;

use lane::Lane;
use parking_lot::Mutex;
use rowhouse_hbase_client::Cluster;
use rowhouse_model::{
    Backend, Batch, Guarantees, Load, Outcome, ReadStats, Result, RowSink, Scan, Scanner,
    Selection, Servers, Store, TableLocks, TableName, TableVersion, Terms, Ticket, Timestamp,
};
pub use source::Source;
use tables::Tables;

/// Its threads end soon after it is dropped.
pub struct Front {
    tables: Arc<Tables>,
    /// By the table that holds the design.
    lanes: Mutex<BTreeMap<TableName, Arc<Lane>>>,
    locks: Arc<TableLocks>,
}

impl Front {
    /// Returns once it knows the cluster's tables.
    pub fn start(cluster: &Cluster) -> Result<Self> {
        let tables = Tables::of(cluster)?;
        janitor::start(&tables)?;
        Ok(Self { tables, lanes: Mutex::default(), locks: Arc::default() })
    }
}

impl Backend for Front {
    fn submit(&self, batch: &Batch, terms: &Terms<'_>) -> Result<(Outcome, Ticket)> {
        batch.check_repeats()?;
        Ok((self.write_on(batch, terms)?, Ticket::default()))
    }

    fn is_front(&self) -> bool {
        true
    }

    fn catalog_version(&self) -> u64 {
        self.tables.version()
    }

    fn refresh(&self) -> Result<()> {
        self.tables.refresh().map(drop)
    }

    fn await_swap(&self, table: &TableName) -> Result<bool> {
        self.tables.await_swap(table)
    }

    fn read_rows_on(
        &self,
        terms: &Terms<'_>,
        table: &TableName,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<ReadStats> {
        let listing = self.tables.listing();
        terms.check(|table| listing.version_of(table))?;
        match listing.version_of(table) {
            Some(_) => listing.cluster(table)?.read_rows(table, rows, selection, sink),
            None => self.read_rows(table, rows, selection, sink),
        }
    }

    fn version(&self, table: &TableName) -> Option<TableVersion> {
        self.tables.listing().version_of(table)
    }

    fn locks(&self) -> Arc<TableLocks> {
        self.locks.clone()
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn preferred_compression(&self) -> Option<&'static str> {
        self.tables.cluster.preferred_compression()
    }

    fn servers(&self) -> Result<Option<Servers>> {
        self.tables.cluster.servers()
    }
}

impl Store for Front {
    fn guarantees(&self) -> Guarantees {
        Guarantees::NONE
    }

    fn now(&self) -> Timestamp {
        self.tables.cluster.now()
    }

    fn read_rows(
        &self,
        table: &TableName,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<ReadStats> {
        self.tables.listing_with(table)?.cluster(table)?.read_rows(table, rows, selection, sink)
    }

    fn scan(&self, table: &TableName, scan: Scan) -> Result<Box<dyn Scanner>> {
        self.tables.listing_with(table)?.cluster(table)?.scan(table, scan)
    }

    fn load(&self) -> Result<Box<dyn Load + '_>> {
        Ok(Box::new(admin::FrontLoad { front: self, load: self.tables.cluster.load()? }))
    }
}
