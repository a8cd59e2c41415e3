//! The calls that a read-only user may make. Any that is not named here counts as a write.

use rowhouse_hbase_proto::{Message, proto};
use rowhouse_model::Bytes;

use super::client::{is_aggregate, is_aggregate_call};
use super::handshake::Service;

#[rustfmt::skip]
const MASTER_READS: &[&str] = &[
    "GetClusterStatus", "GetCompletedSnapshots", "GetLocks", "GetNamespaceDescriptor",
    "GetProcedures", "GetSchemaAlterStatus", "GetTableDescriptors", "GetTableNames", "GetTableState",
    "IsBalancerEnabled", "IsCatalogJanitorEnabled", "IsMasterInMaintenanceMode", "IsMasterRunning",
    "IsNormalizerEnabled", "IsProcedureDone", "IsRestoreSnapshotDone", "IsSnapshotCleanupEnabled",
    "IsSnapshotDone",
    "IsSplitOrMergeEnabled", "ListDecommissionedRegionServers", "ListNamespaceDescriptors",
    "ListNamespaces", "ListProcedures", "ListReplicationPeers", "ListTableDescriptorsByNamespace",
    "ListTableDescriptorsByState", "ListTableNamesByNamespace", "ListTableNamesByState",
    "getLastMajorCompactionTimestamp", "getLastMajorCompactionTimestampForRegion",
    "getProcedureResult", "getSecurityCapabilities",
];
const REGION_ADMIN_READS: &[&str] =
    &["GetOnlineRegion", "GetRegionInfo", "GetRegionLoad", "GetServerInfo", "GetStoreFile"];
const REGISTRY_READS: &[&str] = &[
    "GetActiveMaster",
    "GetBootstrapNodes",
    "GetClusterId",
    "GetMasters",
    "GetMetaRegionLocations",
    "GetNumLiveRS",
    "GetTableState",
];

pub(super) fn only_reads(service: Service, method: &str, message: &Bytes) -> bool {
    match service {
        Service::Client if method == "Multi" => {
            proto::MultiRequest::decode(message.clone()).is_ok_and(|multi| only_gets(&multi))
        }
        Service::Client if method == "ExecService" => is_aggregate(message),
        Service::Client => matches!(method, "Get" | "Scan"),
        Service::Master => MASTER_READS.contains(&method),
        Service::RegionAdmin => REGION_ADMIN_READS.contains(&method),
        Service::Registry => REGISTRY_READS.contains(&method),
    }
}

fn only_gets(multi: &proto::MultiRequest) -> bool {
    let is_get = |action: &proto::Action| {
        action.mutation.is_none()
            && action.call.as_ref().map_or(action.get.is_some(), is_aggregate_call)
    };
    let is_plain = |region: &proto::RegionActions| region.condition.is_none() && !region.atomic();
    multi.condition.is_none()
        && multi.regions.iter().all(|region| is_plain(region) && region.actions.iter().all(is_get))
}
