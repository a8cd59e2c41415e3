//! What HBase 1 does by other calls, or with no procedure to wait for.

use rowhouse_hbase_proto::convert::{descriptor_message, table_name_message};
use rowhouse_hbase_proto::proto::{self, Empty, Flag};
use rowhouse_model::{Admin, Bytes, Result, SnapshotInfo, TableDescriptor, TableName};

use super::poll;
use crate::Cluster;
use crate::fault::{Cause, Try};
use crate::session::meta::specifier;

impl Cluster {
    /// HBase 1 has no default for a family's `VERSIONS`.
    pub(super) fn schema(&self, descriptor: &TableDescriptor) -> Result<proto::TableSchema> {
        let mut descriptor = descriptor.clone();
        for family in descriptor.families().to_vec() {
            if family.attributes.is_true("NEW_VERSION_BEHAVIOR") {
                self.session.require([2, 0], "NEW_VERSION_BEHAVIOR")?;
            }
            if family.attributes.get("VERSIONS").is_none() {
                descriptor = descriptor.with_family(family.with("VERSIONS", 1));
            }
        }
        Ok(descriptor_message(&descriptor))
    }

    /// HBase 1 deletes the files of a family that is dropped, and then flushes what it has in memory.
    pub(super) fn flush_dropped(&self, new: &TableDescriptor) -> Result<()> {
        let old = self.table(&new.name)?;
        let drops = old.descriptor.families().iter().any(|it| new.family(&it.name).is_none());
        match drops && old.enabled && self.session.is_first_version() {
            true => self.flush(&new.name, None),
            false => Ok(()),
        }
    }
    pub(super) fn await_altered(&self, table: &TableName) -> Result<()> {
        let request =
            proto::OnTable { table: Some(table_name_message(table)), ..Default::default() };
        let status =
            || self.session.call_master::<proto::AlterStatus>("GetSchemaAlterStatus", &request);
        poll(|| Ok(!self.session.is_first_version() || status()?.regions_left == 0))
    }

    pub(super) fn await_restored(&self, snapshot: &SnapshotInfo) -> Result<()> {
        let request = self.on_snapshot(snapshot);
        let is_done = || self.session.call_master::<Flag>("IsRestoreSnapshotDone", &request);
        poll(|| Ok(!self.session.is_first_version() || is_done()?.value))
    }

    /// As the servers last told the master.
    pub(super) fn reported_loads(&self) -> Try<Vec<proto::RegionLoad>> {
        Ok(self
            .try_status()?
            .live_servers
            .into_iter()
            .flat_map(|server| server.load.regions)
            .collect())
    }

    /// A server that cannot split a region yet says nothing, so it is asked until the region is gone.
    pub(super) fn split_on_server(
        &self,
        table: &TableName,
        region: &Bytes,
        row: &[u8],
        point: Option<&[u8]>,
    ) -> Result<()> {
        let request = proto::SplitOnServer {
            region: specifier(region),
            row: point.map(Bytes::copy_from_slice),
        };
        self.until_replaced(table, region, row, |located| {
            self.ask::<Empty>(located, "SplitRegion", &request).map(drop)
        })
    }

    pub(super) fn merge_pair(
        &self,
        table: &TableName,
        region: &Bytes,
        row: &[u8],
        pair: &proto::MergePair,
    ) -> Result<()> {
        self.until_replaced(table, region, row, |_| {
            self.session.try_master::<Empty>("DispatchMergingRegions", pair).map(drop)
        })
    }

    fn until_replaced(
        &self,
        table: &TableName,
        region: &Bytes,
        row: &[u8],
        ask: impl Fn(&crate::session::locate::Located) -> Try<()>,
    ) -> Result<()> {
        self.session.regions.forget_table(table);
        self.on_region(table, row, |located| {
            if located.name != region {
                return Ok(());
            }
            self.start_compaction(located, None, rowhouse_model::Compaction::Minor)?;
            // The last request may have had its effect by now.
            let why = ask(located).err().map(|fault| format!(": {}", fault.error));
            Err(Cause::Elsewhere.because(format!(
                "a region of {table} has not split or merged{}",
                why.unwrap_or_default()
            )))
        })
    }
}
