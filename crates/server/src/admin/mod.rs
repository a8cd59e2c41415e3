//! `MasterService`, `AdminService` and `ClientMetaService`.
//!
//! HBase's master starts a procedure and lets the client poll it. Here the work is done within the
//! first call, which therefore brings any error, and every procedure that has an id is finished.

mod cluster;
mod file_tracker;
mod namespaces;
mod regions;
mod snapshots;
mod switches;
mod tables;

use std::ops::Range;

use parking_lot::Mutex;
use rowhouse_wire::Result;
use rowhouse_wire::proto::{self, Empty, Flag, Number};

use crate::rpc::Call;
use rowhouse_service::Nonces;

const PROCEDURE_UNKNOWN: i32 = 0;
const PROCEDURE_FINISHED: i32 = 2;

pub(crate) struct Master {
    /// The ids of procedures.
    nonces: Nonces<i64>,
    finished: Mutex<Range<i64>>,
    switches: switches::Switches,
    compactions: regions::Compactions,
}

impl Master {
    pub(crate) fn new(start_ms: u64) -> Self {
        let first_id = (start_ms << 16) as i64;
        let (switches, compactions) = Default::default();
        Self {
            nonces: Nonces::new(10_000, []),
            finished: Mutex::new(first_id..first_id),
            switches,
            compactions,
        }
    }

    /// Runs `work` and returns its id, unless the nonce shows that this is a retry.
    fn procedure(
        &self,
        (group, nonce): (u64, u64),
        work: impl FnOnce() -> Result<()>,
    ) -> Result<Number> {
        let first = || {
            work()?;
            let mut finished = self.finished.lock();
            finished.end += 1;
            Ok((finished.end - 1, Some(finished.end - 1)))
        };
        let nonce = (nonce != 0).then_some(u128::from(group) << 64 | u128::from(nonce));
        self.nonces.once(nonce, first, Ok).map(|value| Number { value })
    }

    fn result(&self, id: i64) -> proto::ProcedureResult {
        proto::ProcedureResult {
            state: if self.finished.lock().contains(&id) {
                PROCEDURE_FINISHED
            } else {
                PROCEDURE_UNKNOWN
            },
            failure: None,
        }
    }
}

/// Each of these returns `None` if there is no such method.
pub(crate) fn serve_master(call: &mut Call<'_>, method: &str) -> Option<Result<()>> {
    let by_topic = [
        tables::serve,
        regions::serve_master,
        namespaces::serve,
        snapshots::serve,
        switches::serve,
    ];
    by_topic.iter().find_map(|serve| serve(call, method)).or_else(|| {
        Some(match method {
            "IsMasterRunning" => call.reply(Flag { value: true }),
            "getProcedureResult" => {
                call.on_node(|node, id: Number| Ok(node.master.result(id.value)))
            }
            "GetClusterStatus" => call.on_node(cluster::status),
            "getSecurityCapabilities" => {
                call.reply(Number { value: cluster::SIMPLE_AUTHENTICATION })
            }
            "AbortProcedure" | "IsMasterInMaintenanceMode" => call.reply(Flag { value: false }),
            // Lists of what a single server never has.
            "GetProcedures"
            | "GetLocks"
            | "ListDecommissionedRegionServers"
            | "ListReplicationPeers" => call.reply(Empty {}),
            _ => return None,
        })
    })
}

pub(crate) use cluster::{VERSION, serve_registry};
pub(crate) use regions::serve_region_admin;
