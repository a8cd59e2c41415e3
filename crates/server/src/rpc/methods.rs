//! The methods of each service. No other is answered.

use super::handshake::Service;

#[rustfmt::skip]
const MASTER: &[&str] = &[
    "CreateTable", "DeleteTable", "EnableTable", "DisableTable", "truncateTable", "ModifyTable",
    "AddColumn", "ModifyColumn", "DeleteColumn", "ModifyTableStoreFileTracker",
    "ModifyColumnStoreFileTracker", "GetSchemaAlterStatus", "GetTableState", "GetTableDescriptors",
    "GetTableNames", "ListTableDescriptorsByNamespace", "ListTableNamesByNamespace",
    "ListTableDescriptorsByState", "ListTableNamesByState",
    "SplitRegion", "MergeTableRegions", "DispatchMergingRegions", "FlushTable", "ExecProcedure",
    "IsProcedureDone", "MoveRegion", "AssignRegion", "getLastMajorCompactionTimestamp",
    "getLastMajorCompactionTimestampForRegion",
    "CreateNamespace", "ModifyNamespace", "DeleteNamespace", "GetNamespaceDescriptor",
    "ListNamespaceDescriptors", "ListNamespaces",
    "Snapshot", "RestoreSnapshot", "IsRestoreSnapshotDone", "IsSnapshotDone", "DeleteSnapshot",
    "GetCompletedSnapshots",
    "Grant", "Revoke", "GetUserPermissions", "HasUserPermissions", "getSecurityCapabilities",
    "IsBalancerEnabled", "Balance", "IsNormalizerEnabled", "Normalize", "IsCatalogJanitorEnabled",
    "RunCatalogScan", "SetBalancerRunning", "SetNormalizerRunning", "EnableCatalogJanitor",
    "IsSnapshotCleanupEnabled", "SwitchSnapshotCleanup", "IsSplitOrMergeEnabled", "SetSplitOrMergeEnabled",
    "IsMasterRunning", "getProcedureResult", "GetClusterStatus", "AbortProcedure",
    "IsMasterInMaintenanceMode", "GetProcedures", "ListProcedures", "GetLocks",
    "ListDecommissionedRegionServers", "ListReplicationPeers",
];

impl Service {
    #[rustfmt::skip]
    pub(super) fn methods(self) -> &'static [&'static str] {
        match self {
            Self::Client => &[
                "Get", "Mutate", "Multi", "Scan", "ExecService", "PrepareBulkLoad", "BulkLoadHFile",
                "CleanupBulkLoad",
            ],
            Self::Master => MASTER,
            Self::RegionAdmin => &[
                "GetRegionInfo", "GetOnlineRegion", "GetRegionLoad", "GetServerInfo", "FlushRegion",
                "SplitRegion", "GetStoreFile", "CompactRegion",
            ],
            Self::Registry => &[
                "GetClusterId", "GetActiveMaster", "GetMasters", "GetNumLiveRS", "GetTableState",
                "GetBootstrapNodes", "GetMetaRegionLocations",
            ],
        }
    }
}

/// Each is a service and a method.
pub(crate) fn operations() -> impl Iterator<Item = String> {
    Service::NAMED.into_iter().flat_map(|(name, service)| {
        service.methods().iter().map(move |method| format!("{name} {method}"))
    })
}
