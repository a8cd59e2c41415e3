//! The upkeep calls, each passed on as it is.

use rowhouse_model::*;

use super::{Relay, owned};
use crate::protocol::Request;

impl Admin for Relay {
    fn tables(&self) -> Result<Vec<TableInfo>> {
        self.0.call(Request::Tables)
    }

    fn table(&self, table: &TableName) -> Result<TableInfo> {
        self.0.call(Request::Table(table.clone()))
    }

    fn create_table(&self, descriptor: &TableDescriptor, splits: &[Bytes]) -> Result<()> {
        self.0.call(Request::CreateTable(descriptor.clone(), splits.to_vec()))
    }

    fn alter_table(&self, descriptor: &TableDescriptor) -> Result<()> {
        self.0.call(Request::AlterTable(descriptor.clone()))
    }

    fn disable_table(&self, table: &TableName) -> Result<()> {
        self.0.call(Request::DisableTable(table.clone()))
    }

    fn enable_table(&self, table: &TableName) -> Result<()> {
        self.0.call(Request::EnableTable(table.clone()))
    }

    fn truncate_table(&self, table: &TableName, keep_splits: bool) -> Result<()> {
        self.0.call(Request::TruncateTable(table.clone(), keep_splits))
    }

    fn drop_table(&self, table: &TableName) -> Result<()> {
        self.0.call(Request::DropTable(table.clone()))
    }

    fn regions(&self, table: &TableName) -> Result<Vec<Region>> {
        self.0.call(Request::Regions(table.clone()))
    }

    fn split_at(&self, table: &TableName, row: &[u8]) -> Result<()> {
        self.0.call(Request::SplitAt(table.clone(), Bytes::copy_from_slice(row)))
    }

    fn split_region(&self, table: &TableName, start: &[u8]) -> Result<bool> {
        self.0.call(Request::SplitRegion(table.clone(), Bytes::copy_from_slice(start)))
    }

    fn merge_regions(&self, table: &TableName, starts: &[&[u8]]) -> Result<()> {
        self.0.call(Request::MergeRegions(table.clone(), owned(starts)))
    }

    fn flush(&self, table: &TableName, family: Option<&[u8]>) -> Result<()> {
        self.0.call(Request::Flush(table.clone(), family.map(Bytes::copy_from_slice)))
    }

    fn compact(&self, table: &TableName, family: Option<&[u8]>, how: Compaction) -> Result<()> {
        self.0.call(Request::Compact(table.clone(), family.map(Bytes::copy_from_slice), how))
    }

    fn namespaces(&self) -> Result<Vec<Namespace>> {
        self.0.call(Request::Namespaces)
    }

    fn create_namespace(&self, namespace: &Namespace) -> Result<()> {
        self.0.call(Request::CreateNamespace(namespace.clone()))
    }

    fn alter_namespace(&self, namespace: &Namespace) -> Result<()> {
        self.0.call(Request::AlterNamespace(namespace.clone()))
    }

    fn drop_namespace(&self, name: &str) -> Result<()> {
        self.0.call(Request::DropNamespace(name.to_owned()))
    }

    fn snapshots(&self) -> Result<Vec<SnapshotInfo>> {
        self.0.call(Request::Snapshots)
    }

    fn snapshot(&self, name: &str, table: &TableName, ttl_ms: Option<u64>) -> Result<()> {
        self.0.call(Request::Snapshot(name.to_owned(), table.clone(), ttl_ms))
    }

    fn clone_snapshot(&self, name: &str, table: &TableName) -> Result<()> {
        self.0.call(Request::CloneSnapshot(name.to_owned(), table.clone()))
    }

    fn restore_snapshot(&self, name: &str) -> Result<()> {
        self.0.call(Request::RestoreSnapshot(name.to_owned()))
    }

    fn drop_snapshot(&self, name: &str) -> Result<()> {
        self.0.call(Request::DropSnapshot(name.to_owned()))
    }
}
