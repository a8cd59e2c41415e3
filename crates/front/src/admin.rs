//! Changes of tables, which the front that makes them knows of at once.

use rowhouse_hbase_client::ClusterExt;
use rowhouse_model::{
    Admin, Backend, Bytes, Compaction, Load, LoadBackend, LoadStream, Namespace, Region, Result,
    SnapshotInfo, TableDescriptor, TableInfo, TableName, Terms,
};
use rowhouse_table::cluster::Entry;

use crate::Front;

impl Front {
    /// One that fails may have been made all the same.
    fn changing<T>(&self, outcome: Result<T>) -> Result<T> {
        let refreshed = self.refresh();
        outcome.and_then(|done| refreshed.map(|()| done))
    }

    fn changing_regions<T>(&self, table: &TableName, outcome: Result<T>) -> Result<T> {
        let (done, listing) = (outcome?, self.tables.refresh()?);
        self.tables.note_regions(listing.known(table)?, self.tables.cluster.listed_regions(table)?);
        Ok(done)
    }

    /// A write that was committed as the table was disabled must not reach the rows that take its place.
    fn forget_commits(&self, table: &TableName) -> Result<()> {
        let (listing, entry) = (self.tables.refresh()?, Entry::of(table));
        if listing.version_of(entry.journal()).is_none() || listing.known(table)?.info.enabled {
            return Ok(());
        }
        let cluster = &self.tables.cluster;
        entry.state(cluster)?.slots.iter().try_for_each(|slot| entry.release(cluster, slot))
    }
}

/// The calls that go to the cluster as they are, and whether they change a listing.
macro_rules! pass_on {
    ($($how:ident $name:ident($($argument:ident: $ty:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self, $($argument: $ty),*) -> Result<$result> {
            pass_on!(@$how self, self.tables.cluster.$name($($argument),*))
        })*
    };
    (@change $front:expr, $call:expr) => { $front.changing($call) };
    (@call $front:expr, $call:expr) => { $call };
}

impl Admin for Front {
    /// A query must find a period that another front has just made.
    fn tables(&self) -> Result<Vec<TableInfo>> {
        Ok(self.tables.refresh()?.tables.values().map(|known| known.info.clone()).collect())
    }

    fn table(&self, table: &TableName) -> Result<TableInfo> {
        Ok(self.tables.listing_with(table)?.known(table)?.info.clone())
    }

    fn namespaces(&self) -> Result<Vec<Namespace>> {
        Ok(self.tables.listing().namespaces.clone())
    }

    fn truncate_table(&self, table: &TableName, keep_splits: bool) -> Result<()> {
        self.forget_commits(table)?;
        self.changing(self.tables.cluster.truncate_table(table, keep_splits))
    }

    fn drop_table(&self, table: &TableName) -> Result<()> {
        self.forget_commits(table)?;
        self.changing(self.tables.cluster.drop_table(table))
    }

    fn split_at(&self, table: &TableName, row: &[u8]) -> Result<()> {
        self.changing_regions(table, self.tables.cluster.split_at(table, row))
    }

    fn split_region(&self, table: &TableName, start: &[u8]) -> Result<bool> {
        self.changing_regions(table, self.tables.cluster.split_region(table, start))
    }

    fn merge_regions(&self, table: &TableName, starts: &[&[u8]]) -> Result<()> {
        self.changing_regions(table, self.tables.cluster.merge_regions(table, starts))
    }

    pass_on! {
        change create_table(descriptor: &TableDescriptor, splits: &[Bytes]) -> ();
        change alter_table(descriptor: &TableDescriptor) -> ();
        change disable_table(table: &TableName) -> ();
        change enable_table(table: &TableName) -> ();
        change create_namespace(namespace: &Namespace) -> ();
        change alter_namespace(namespace: &Namespace) -> ();
        change drop_namespace(name: &str) -> ();
        change clone_snapshot(name: &str, table: &TableName) -> ();
        change restore_snapshot(name: &str) -> ();
        call regions(table: &TableName) -> Vec<Region>;
        call flush(table: &TableName, family: Option<&[u8]>) -> ();
        call compact(table: &TableName, family: Option<&[u8]>, how: Compaction) -> ();
        call snapshots() -> Vec<SnapshotInfo>;
        call snapshot(name: &str, table: &TableName, ttl_ms: Option<u64>) -> ();
        call drop_snapshot(name: &str) -> ();
    }
}

/// The cluster's own load, for a job that has the table's lease.
pub(crate) struct FrontLoad<'a> {
    pub front: &'a Front,
    pub load: Box<dyn Load + 'a>,
}

impl Load for FrontLoad<'_> {
    fn create_table(&self, descriptor: &TableDescriptor, splits: &[Bytes]) -> Result<()> {
        self.front.create_table(descriptor, splits)
    }

    fn alter_table(&self, descriptor: &TableDescriptor) -> Result<()> {
        self.front.alter_table(descriptor)
    }

    fn drop_table(&self, table: &TableName) -> Result<()> {
        self.front.changing(self.load.drop_table(table))
    }

    fn stream(&self, table: &TableName) -> Result<Box<dyn LoadStream + '_>> {
        self.load.stream(table)
    }
}

impl LoadBackend for FrontLoad<'_> {
    fn commit_on(self: Box<Self>, terms: &Terms<'_>) -> Result<()> {
        self.load.commit_on(terms)
    }
}
