//! The maintenance of regions: their sizes, flushes, compactions, splits, merges and moves.

use std::collections::{HashMap, HashSet};

use easy_ext::ext;
use rowhouse_hbase_proto::convert::{region_message, table_name_message};
use rowhouse_hbase_proto::proto::{Empty, RegionDetails, RegionSpecifier};
use rowhouse_hbase_proto::{Message, proto, region};
use rowhouse_model::{
    Bytes, Compaction, Error, ErrorKind, Escaped, Region, Result, TableName, check_row,
};

use super::poll;
use crate::Cluster;
use crate::fault::{Cause, Try};
use crate::rpc::Service;
use crate::session::locate::Located;
use crate::session::meta::{Listed, Spot, specifier};

impl Cluster {
    /// Servers tell sizes in whole megabytes.
    pub(super) fn measured_regions(&self, table: &TableName) -> Result<Vec<Region>> {
        let session = &self.session;
        let request =
            proto::OnTable { table: Some(table_name_message(table)), ..Default::default() };
        session.retry().run(|| {
            let is_enabled = session.state(table)?;
            let regions = self.whole_list(table)?;
            let servers: HashSet<_> = regions.iter().filter_map(|r| r.server.as_ref()).collect();
            let ask = |server| {
                session.pool.send((server, Service::RegionAdmin), "GetRegionLoad", &request, &[])
            };
            let is_old = session.is_first_version();
            let mut found = if is_old { self.reported_loads()? } else { Vec::new() };
            let asked = servers.into_iter().filter(|_| is_enabled && !is_old).map(ask);
            for pending in asked.collect::<Try<Vec<_>>>()? {
                found.extend(pending.wait::<proto::RegionLoads>()?.message.regions);
            }
            let mut loads: HashMap<_, _> =
                found.into_iter().map(|load| (load.region.name.clone(), load)).collect();
            let region = |Listed { name, range, id, .. }| {
                let load = loads.remove(&name).unwrap_or_default();
                let mut region = Region::new(range, id);
                [region.file_bytes, region.memory_bytes] =
                    [load.file_mb, load.memory_mb].map(|mb| u64::from(mb) << 20);
                region.reads = load.reads;
                // HBase 1 tells it seconds late, and a `rekey` would take that for a new write.
                region.writes = if is_old { 0 } else { load.writes };
                region
            };
            Ok(regions.into_iter().map(region).collect())
        })
    }

    pub(super) fn flush_regions(&self, table: &TableName, family: Option<Bytes>) -> Result<()> {
        self.on_each_region(table, |region| {
            let request =
                proto::FlushRegion { region: specifier(&region.name), family: family.clone() };
            self.ask::<proto::Flushed>(region, "FlushRegion", &request).map(drop)
        })
    }

    pub(super) fn compact_regions(
        &self,
        table: &TableName,
        family: Option<Bytes>,
        how: Compaction,
    ) -> Result<()> {
        // A server leaves out the files that another compaction is working on.
        self.await_compactions(table)?;
        self.on_each_region(table, |region| self.start_compaction(region, family.clone(), how))?;
        self.await_compactions(table)
    }

    /// Splits the region of `row`, at `point` or else in the middle.
    pub(super) fn split(&self, table: &TableName, row: &[u8], point: Option<&[u8]>) -> Result<()> {
        point.map(check_row).transpose()?;
        self.make_whole(table, row)?;
        let Listed { name, range, id, .. } = self.holding(table, row)?;
        if point == Some(&range.start) {
            return Err(Error::invalid(format!("a region starts at {:?} already", Escaped(row))));
        }
        if self.session.is_first_version() {
            return self.split_on_server(table, &name, row, point);
        }
        let region = region_message(table, &range, id);
        let row = point.map(Bytes::copy_from_slice);
        let (nonce_group, nonce) = self.nonces();
        self.change(table, "SplitRegion", &proto::SplitRegion { region, row, nonce_group, nonce })
    }

    pub(super) fn split_in_half(&self, table: &TableName, start: &[u8]) -> Result<bool> {
        self.starting_at(table, start)?;
        match self.split(table, start, None) {
            Err(error) if error.to_string().contains("NOT splittable") => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    pub(super) fn merge(&self, table: &TableName, starts: &[&[u8]]) -> Result<()> {
        let mut regions = Vec::new();
        for start in starts {
            regions.push(encoded(&self.starting_at(table, start)?));
            self.make_whole(table, start)?;
        }
        if let (true, [first, second]) = (self.session.is_first_version(), &regions[..]) {
            let pair = proto::MergePair { first: first.clone(), second: second.clone() };
            return self.merge_pair(
                table,
                &self.starting_at(table, starts[0])?.name,
                starts[0],
                &pair,
            );
        }
        let (nonce_group, nonce) = self.nonces();
        let request = proto::MergeRegions { regions, nonce_group, nonce };
        self.change(table, "MergeTableRegions", &request)
    }

    /// A region that still reads its parent's files can neither split nor merge. A compaction ends
    /// that, once the server has put the old files away, which it does every two minutes.
    fn make_whole(&self, table: &TableName, row: &[u8]) -> Result<()> {
        self.on_region(table, row, |region| {
            let details = self.details(region)?;
            if details.splittable || details.mergeable || self.session.is_first_version() {
                return Ok(());
            }
            if details.compaction == 0 {
                self.start_compaction(region, None, Compaction::Minor)?;
            }
            let name = Escaped(&region.name);
            Err(Cause::Busy.because(format!("the region {name} still reads its parent's files")))
        })
    }

    pub(super) fn start_compaction(
        &self,
        region: &Located,
        family: Option<Bytes>,
        how: Compaction,
    ) -> Try<()> {
        let major = how == Compaction::Major;
        let request = proto::CompactRegion { region: specifier(&region.name), major, family };
        self.ask(region, "CompactRegion", &request).map(|Empty {}| ())
    }

    fn await_compactions(&self, table: &TableName) -> Result<()> {
        poll(|| {
            let mut is_idle = true;
            self.on_each_region(table, |region| {
                is_idle = is_idle && self.details(region)?.compaction == 0;
                Ok(())
            })?;
            Ok(is_idle)
        })
    }

    fn details(&self, region: &Located) -> Try<RegionDetails> {
        let request = proto::AskRegion { region: specifier(&region.name), with_compaction: true };
        self.ask(region, "GetRegionInfo", &request)
    }

    pub(super) fn ask<M: Message + Default>(
        &self,
        region: &Located,
        method: &'static str,
        request: &impl Message,
    ) -> Try<M> {
        let pool = &self.session.pool;
        let to = (&region.server, Service::RegionAdmin);
        pool.call(to, method, request, pool.options.call_timeout)
    }

    pub(super) fn on_region<T>(
        &self,
        table: &TableName,
        row: &[u8],
        mut work: impl FnMut(&Located) -> Try<T>,
    ) -> Result<T> {
        self.session.retry().run(|| {
            let region = self.session.locate(table, Spot::At(row))?;
            work(&region).inspect_err(|fault| self.session.invalidate(table, &region, fault))
        })
    }

    /// Misses no key, however the regions change meanwhile.
    fn on_each_region(
        &self,
        table: &TableName,
        mut work: impl FnMut(&Located) -> Try<()>,
    ) -> Result<()> {
        let mut row = Bytes::new();
        loop {
            row = self.on_region(table, &row, |region| {
                work(region).map(|()| region.range.stop.clone())
            })?;
            if row.is_empty() {
                return Ok(());
            }
        }
    }

    fn whole_list(&self, table: &TableName) -> Try<Vec<Listed>> {
        let regions = self.session.list_regions(table)?;
        let no_key = Bytes::new();
        let starts = regions.iter().map(|region| &region.range.start).chain([&no_key]);
        let stops = [&no_key].into_iter().chain(regions.iter().map(|region| &region.range.stop));
        if !starts.eq(stops) || regions.is_empty() {
            let message = format!("the regions of {table} overlap or leave a gap");
            return Err(Cause::Busy.because(message));
        }
        Ok(regions)
    }

    fn holding(&self, table: &TableName, row: &[u8]) -> Result<Listed> {
        let mut regions = self.session.retry().run(|| {
            self.session.expect_enabled(table)?;
            self.whole_list(table)
        })?;
        Ok(regions.swap_remove(regions.partition_point(|region| *region.range.start <= *row) - 1))
    }

    fn starting_at(&self, table: &TableName, start: &[u8]) -> Result<Listed> {
        let found = Some(self.holding(table, start)?).filter(|region| region.range.start == start);
        let why = || format!("no region of {table} starts at {:?}", Escaped(start));
        found.ok_or_else(|| Error::new(ErrorKind::RegionNotFound, why()))
    }
}

/// For Rowhouse's own crates.
#[ext(ClusterExt)]
pub impl Cluster {
    /// A handle on the same connections that finds regions by itself, tries calls again for so long,
    /// and heeds a fence.
    fn beside(
        &self,
        patience: Option<std::time::Duration>,
        fence: Option<crate::Fence>,
    ) -> Cluster {
        let own = self.keeper.as_ref().unwrap_or(&self.session);
        let mut session = crate::session::Session::over(own.pool.clone(), own.registry.clone());
        session.patience = patience.unwrap_or(session.patience);
        session.fence = fence;
        Cluster { session: session.into(), keeper: None }
    }

    /// A table's regions with no sizes, which no region server is asked for.
    fn listed_regions(&self, table: &TableName) -> Result<Vec<Region>> {
        let listed = self.session.retry().run(|| self.whole_list(table))?;
        Ok(listed.into_iter().map(|it| Region::new(it.range, it.id)).collect())
    }

    /// The `host:port` of the server that has the region of a row.
    fn server_of(&self, table: &TableName, row: &[u8]) -> Result<String> {
        self.session.regions.forget_table(table);
        self.on_region(table, row, |region| Ok(region.server.to_string()))
    }

    /// Moves the region of a row to a server of the master's choice.
    fn move_region(&self, table: &TableName, row: &[u8]) -> Result<()> {
        let region = encoded(&self.holding(table, row)?);
        let request = proto::MoveRegion { region, server: None };
        self.session.call_master("MoveRegion", &request).map(|Empty {}| ())
    }
}

fn encoded(region: &Listed) -> RegionSpecifier {
    RegionSpecifier { kind: 2, name: region.name.slice_ref(region::encoded_name(&region.name)) }
}
