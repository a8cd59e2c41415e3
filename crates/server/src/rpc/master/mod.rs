//! `MasterService`, `AdminService` and `ClientMetaService`.
//!
//! HBase's master starts a procedure and lets the client poll it. Here the work is done within the
//! first call, which therefore brings any error, and every procedure that has an id is finished.

mod cluster;
mod file_tracker;
mod namespaces;
mod regions;
mod rights;
mod snapshots;
mod switches;
mod tables;

use rowhouse_hbase_proto::Result;
use rowhouse_hbase_proto::proto::{Empty, Flag, Number};

use super::Call;

/// Each of these returns `None` if there is no such method.
pub(crate) fn serve_master(call: &mut Call<'_>, method: &str) -> Option<Result<()>> {
    let by_topic = [
        tables::serve,
        regions::serve_master,
        namespaces::serve,
        snapshots::serve,
        rights::serve,
        switches::serve,
    ];
    by_topic.iter().find_map(|serve| serve(call, method)).or_else(|| {
        Some(match method {
            "IsMasterRunning" => call.reply(Flag { value: true }),
            "getProcedureResult" => {
                call.on_node(|node, id: Number| Ok(node.master.result(id.value)))
            }
            "GetClusterStatus" => call.on_node(cluster::status),
            "AbortProcedure" | "IsMasterInMaintenanceMode" => call.reply(Flag { value: false }),
            // Lists of what a single server never has.
            "GetProcedures"
            | "ListProcedures"
            | "GetLocks"
            | "ListDecommissionedRegionServers"
            | "ListReplicationPeers" => call.reply(Empty {}),
            _ => return None,
        })
    })
}

pub(crate) use cluster::serve_registry;
pub(crate) use regions::serve_region_admin;
