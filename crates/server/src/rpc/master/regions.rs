//! Splits, merges, flushes and compactions.
//!
//! A table's regions share its files, so to flush or compact one region is to do so for them all.

use std::sync::Arc;
use std::time::Duration;

use rowhouse_engine::{EngineExt, Maintenance};
use rowhouse_hbase_proto::exception::{CANNOT_MERGE, QUEUE_FULL};
use rowhouse_hbase_proto::proto::{Empty, Flag, Number, OnRegion};
use rowhouse_hbase_proto::{Exception, Result, convert, proto, region};
use rowhouse_model::{Admin, Bytes, Compaction, Escaped, Rights, TableDescriptorExt, TableName};

use super::snapshots::EXPECTED_TIMEOUT_MS;
use super::{cluster, tables};
use crate::node::View;
use crate::node::layout::{ServedRegion, ServedTable};
use crate::node::master::Compactions;
use crate::rpc::Call;

/// A client does not wait for a compaction, but one that takes less than this is done when it hears back.
const SHORT_COMPACTION: Duration = Duration::from_secs(2);

const TOO_SMALL: &str = "it has fewer than two rows";

pub(super) fn serve_master(call: &mut Call<'_>, method: &str) -> Option<Result<()>> {
    let last_major =
        |table: &ServedTable| Number { value: table.last_major_compaction.unwrap_or(0) };
    Some(match method {
        "SplitRegion" => call.with(split),
        "MergeTableRegions" => call.with(merge),
        "DispatchMergingRegions" => call.with(|call, proto::MergePair { first, second }| {
            merge(call, proto::MergeRegions { regions: vec![first, second], ..Default::default() })
        }),
        "FlushTable" => {
            call.on_node(|node, proto::OnFamilies { table, families, nonce_group, nonce }| {
                node.master.procedure((nonce_group, nonce), || {
                    flush(node, &convert::table_name(&table)?, &families)
                })
            })
        }
        "ExecProcedure" => call.on_node(flush_for_old_client),
        "IsProcedureDone" => call.reply(Flag { value: true }),
        "MoveRegion" => call.on_node(|node, proto::MoveRegion { region, server }| {
            maintained(node, &region.name)?;
            let is_own =
                |it: &proto::ServerName| it.host == node.name.host && it.port == node.name.port;
            let Some(other) = server.filter(|server| !is_own(server)) else { return Ok(Empty {}) };
            let why = format!("there is one server, and it is not {}:{}", other.host, other.port);
            Err(Exception::invalid(why))
        }),
        "AssignRegion" => call
            .on_node(|node, OnRegion { region }| maintained(node, &region.name).map(|_| Empty {})),
        "getLastMajorCompactionTimestamp" => call.on_node(|node, request| {
            Ok(last_major(&node.layout().table(&tables::named(&request)?)?.table))
        }),
        "getLastMajorCompactionTimestampForRegion" => call.on_node(|node, OnRegion { region }| {
            Ok(last_major(&node.layout().known(&region.name)?.table))
        }),
        _ => return None,
    })
}

pub(crate) fn serve_region_admin(call: &mut Call<'_>, method: &str) -> Option<Result<()>> {
    Some(match method {
        "GetRegionInfo" => call.with(|call, OnRegion { region }| {
            let region = call.layout().online(&region.name)?.clone();
            let compaction = call.node.master.compactions.state(region.table.name());
            let is_ordinary = !region.table.is_system;
            Ok(proto::RegionDetails {
                region: region.message(),
                compaction,
                splittable: is_ordinary,
                mergeable: is_ordinary,
            })
        }),
        "GetOnlineRegion" => call.on_node(|node, Empty {}| {
            let layout = node.layout();
            let regions = layout.online_tables().flat_map(|table| &table.regions);
            Ok(proto::Regions { regions: regions.map(|region| region.message()).collect() })
        }),
        "GetRegionLoad" => call.on_node(|node, request: proto::OnTable| {
            let table = request.table.as_ref().map(convert::table_name).transpose()?;
            Ok(proto::RegionLoads { regions: cluster::region_loads(node, table)? })
        }),
        "GetServerInfo" => call
            .reply(proto::ServerInfo { info: proto::OneServer { server: call.node.name.clone() } }),
        "FlushRegion" => call.with(|call, proto::FlushRegion { region, family }| {
            flush(call.node, call.layout().online(&region.name)?.table.name(), family.as_slice())?;
            Ok(proto::Flushed { time: call.node.source.now(), flushed: true })
        }),
        "SplitRegion" => call.with(split_for_old_client),
        "GetStoreFile" => call.on_node(files),
        "CompactRegion" => call.with(compact),
        _ => return None,
    })
}

/// A region that the user may have work done on.
fn maintained(node: &View, region: &[u8]) -> Result<Arc<ServedRegion>> {
    let region = node.layout().known(region)?.clone();
    node.store().with_rights(region.table.name(), Rights::SCHEMA)?;
    Ok(region)
}

fn split(call: &mut Call<'_>, request: proto::SplitRegion) -> Result<Number> {
    let node = call.node;
    let table = convert::table_name(&request.region.table)?;
    node.master.procedure((request.nonce_group, request.nonce), || {
        node.layout().table(&table)?;
        let name = region::name(&table, &request.region.start, request.region.id);
        let region = maintained(node, &name)?;
        let refuse = |why| {
            Err(Exception::invalid(format!("{} is NOT splittable: {why}", Escaped(&region.name))))
        };
        if region.table.is_system
            || !region.table.descriptor.settings()?.auto_split
            || node.source.engine().is_some_and(|it| !it.is_on(Maintenance::Splits))
        {
            return refuse("splits are switched off for its table or for the server");
        }
        match request.row.filter(|row| !row.is_empty()) {
            Some(row) if !region.range.contains(&row) => refuse("the split row is not in it"),
            Some(row) => Ok(call.store().split_at(&table, &row)?),
            None if call.store().split_region(&table, &region.range.start)? => Ok(()),
            None => refuse(TOO_SMALL),
        }
    })
}

/// To split a table it asks for each region in turn, and expects those that are too small to stay.
fn split_for_old_client(call: &mut Call<'_>, request: proto::SplitOnServer) -> Result<Empty> {
    let region = call.layout().online(&request.region.name)?.message();
    let request = proto::SplitRegion { region, row: request.row, ..Default::default() };
    match split(call, request) {
        Err(refusal) if !refusal.to_string().ends_with(TOO_SMALL) => Err(refusal),
        _ => Ok(Empty {}),
    }
}

fn merge(call: &mut Call<'_>, request: proto::MergeRegions) -> Result<Number> {
    let node = call.node;
    node.master.procedure((request.nonce_group, request.nonce), || {
        let regions = request.regions.iter().map(|region| maintained(node, &region.name));
        let regions = regions.collect::<Result<Vec<_>>>()?;
        let has_all = |table: &&Arc<ServedTable>| {
            regions.iter().all(|region| table.name() == region.table.name())
        };
        let Some(table) = regions.first().map(|first| &first.table).filter(has_all) else {
            return Err(CANNOT_MERGE.because("the regions must be of one table"));
        };
        if table.is_system
            || !table.descriptor.settings()?.auto_merge
            || node.source.engine().is_some_and(|it| !it.is_on(Maintenance::Merges))
        {
            let why = "merges are switched off for the table or for the server";
            return Err(CANNOT_MERGE.because(why));
        }
        let starts: Vec<_> = regions.iter().map(|region| &region.range.start[..]).collect();
        call.store()
            .merge_regions(table.name(), &starts)
            .map_err(|error| CANNOT_MERGE.because(error.to_string()))
    })
}

fn files(node: &View, request: proto::RegionFamilies) -> Result<proto::Paths> {
    let proto::RegionFamilies { region, mut families } = request;
    let region = node.layout().online(&region.name)?.clone();
    let mut paths = Vec::new();
    if families.is_empty() {
        families.extend(region.table.descriptor.families().iter().map(|it| it.name.clone()));
    }
    for family in families.iter().filter(|_| !region.table.is_system) {
        paths.extend(node.engine()?.files(region.table.name(), family, &region.range)?);
    }
    Ok(proto::Paths { paths })
}

/// No family means all.
fn flush(node: &View, table: &TableName, families: &[Bytes]) -> Result<()> {
    Ok(match families {
        _ if node.layout().table(table)?.table.is_system => Ok(()),
        [] => node.store().flush(table, None),
        _ => families.iter().try_for_each(|family| node.store().flush(table, Some(family))),
    }?)
}

fn flush_for_old_client(node: &View, request: proto::OnNamedProcedure) -> Result<Number> {
    let procedure = request.procedure;
    if procedure.signature != "flush-table-proc" {
        return Err(Exception::unsupported(format!("the procedure {:?}", procedure.signature)));
    }
    let lists = procedure.configuration.iter().filter(|pair| pair.name == "family");
    let families: Vec<_> = lists
        .flat_map(|pair| pair.value.split(|&byte| byte == b',').map(Bytes::copy_from_slice))
        .collect();
    flush(node, &procedure.instance.parse()?, &families)
        .map(|()| Number { value: EXPECTED_TIMEOUT_MS })
}

fn compact(call: &mut Call<'_>, request: proto::CompactRegion) -> Result<Empty> {
    let proto::CompactRegion { region, major, family } = request;
    let node = call.node;
    let table = call.layout().online(&region.name)?.table.clone();
    node.store().with_rights(table.name(), Rights::SCHEMA)?;
    family.iter().try_for_each(|family| table.descriptor.family_index(family).map(drop))?;
    let job = (table.name().clone(), family, major);
    let Compactions { running, ended } = &node.master.compactions;
    let mut running = running.lock();
    if table.is_system || running.contains(&job) {
        return Ok(Empty {});
    }
    let shared = node.clone();
    let started = job.clone();
    let run = move || {
        let how = if major { Compaction::Major } else { Compaction::Minor };
        if let Err(error) = shared.store().compact(&started.0, started.1.as_deref(), how) {
            tracing::error!("the compaction of {} failed: {error}", started.0);
        }
        shared.master.compactions.running.lock().remove(&started);
        shared.master.compactions.ended.notify_all();
    };
    if !node.pool.run(run) {
        return Err(QUEUE_FULL.because("too many calls are waiting: try again"));
    }
    running.insert(job.clone());
    ended.wait_while_for(&mut running, |running| running.contains(&job), SHORT_COMPACTION);
    Ok(Empty {})
}
