//! The cluster of one server: where it is, and how much it holds.

use std::sync::atomic::Ordering;

use rowhouse_engine::EngineExt;
use rowhouse_hbase_proto::proto::{Empty, Text};
use rowhouse_hbase_proto::{Result, convert, proto, region};
use rowhouse_model::{Region, TableName};

use crate::node::layout::Served;
use crate::node::{VERSION, View};
use crate::rpc::Call;

/// The parts of a cluster's status, as a request numbers them.
mod part {
    pub(super) const VERSION: i32 = 0;
    pub(super) const ID: i32 = 1;
    pub(super) const LIVE_SERVERS: i32 = 2;
    pub(super) const MASTER: i32 = 4;
    pub(super) const BALANCER: i32 = 8;
    pub(super) const SERVER_NAMES: i32 = 10;
    pub(super) const REGION_COUNTS: i32 = 11;
}

pub(crate) fn serve_registry(call: &mut Call<'_>, method: &str) -> Option<Result<()>> {
    let server = call.node.name.clone();
    Some(match method {
        "GetClusterId" => call.reply(Text { value: call.node.cluster_id() }),
        "GetActiveMaster" => call.reply(proto::OneServer { server }),
        "GetMasters" => {
            call.reply(proto::Masters { masters: vec![proto::Master { server, is_active: true }] })
        }
        "GetNumLiveRS" => call.reply(proto::Number { value: 1 }),
        "GetTableState" => call.on_node(|node, proto::IsTableInState { table, enabled }| {
            Ok(proto::Flag {
                value: node.layout().table(&table.parse()?)?.table.enabled == enabled,
            })
        }),
        "GetBootstrapNodes" => call.reply(proto::Servers { servers: vec![server] }),
        "GetMetaRegionLocations" => call.on_node(|node, Empty {}| {
            let region = node.layout().known(region::META_NAME.as_bytes())?.message();
            Ok(proto::Locations {
                locations: vec![proto::Location { region, server, open_number: 1 }],
            })
        }),
        _ => return None,
    })
}

pub(super) fn status(
    node: &View,
    request: proto::ClusterStatusRequest,
) -> Result<proto::ClusterStatusResponse> {
    let wants = |part| request.parts.is_empty() || request.parts.contains(&part);
    let mut status = proto::ClusterStatus {
        version: wants(part::VERSION).then(|| Text { value: VERSION.into() }),
        id: wants(part::ID).then(|| Text { value: node.cluster_id() }),
        master: wants(part::MASTER).then(|| node.name.clone()),
        balancer_on: wants(part::BALANCER)
            .then(|| node.master.switches.balancer.load(Ordering::Relaxed)),
        server_names: wants(part::SERVER_NAMES).then(|| node.name.clone()).into_iter().collect(),
        ..Default::default()
    };
    if wants(part::LIVE_SERVERS) {
        let regions = region_loads(node, None)?;
        let now = node.source.now();
        let requests = regions.iter().map(|region| region.reads + region.writes).sum();
        let used = node.source.engine().map(EngineExt::counters).unwrap_or_default();
        let load = proto::ServerLoad {
            requests,
            used_mb: megabytes(used.cache_bytes + used.memtable_bytes),
            max_mb: megabytes(node.memory),
            regions,
            report_start: now,
            report_end: now,
        };
        status.live_servers.push(proto::LiveServer { server: node.name.clone(), load });
    }
    if wants(part::REGION_COUNTS) {
        status.region_counts = node.layout().listed().map(region_counts).collect();
    }
    Ok(proto::ClusterStatusResponse { status })
}

fn region_counts(Served { table, regions }: &Served) -> proto::TableRegionCounts {
    let all = regions.len() as u32;
    let open = if table.enabled { all } else { 0 };
    let counts = proto::RegionCounts { open, closed: all - open, all, ..Default::default() };
    proto::TableRegionCounts { table: convert::table_name_message(table.name()), counts }
}

fn megabytes(bytes: u64) -> u32 {
    bytes.div_ceil(1 << 20) as u32
}

/// Of one table's online regions, or of all.
pub(super) fn region_loads(node: &View, only: Option<TableName>) -> Result<Vec<proto::RegionLoad>> {
    let layout = node.layout();
    let mut loads = Vec::new();
    let is_asked = |it: &&Served| only.as_ref().is_none_or(|only| only == it.table.name());
    for Served { table, .. } in layout.online_tables().filter(is_asked) {
        let regions = node.regions(table.name())?;
        loads.extend(regions.into_iter().map(
            |Region { range, id, file_bytes, memory_bytes, reads, writes, .. }| proto::RegionLoad {
                region: proto::RegionSpecifier {
                    kind: 1,
                    name: region::name(table.name(), &range.start, id),
                },
                families: table.descriptor.families().len() as u32,
                files: table.runs as u32,
                file_mb: megabytes(file_bytes),
                memory_mb: megabytes(memory_bytes),
                region_mb: megabytes(file_bytes),
                reads,
                writes,
                locality: 1.0,
                last_major_compaction: table.last_major_compaction.unwrap_or(0),
                compaction: node.master.compactions.state(table.name()),
            },
        ));
    }
    Ok(loads)
}
