//! The messages that create, change and list tables, regions, namespaces and snapshots.

use bytes::Bytes;

use super::{Pair, RegionInfo, RegionSpecifier, RemoteException, ServerName, TableName};

messages! {
    FamilySchema { 1 name: Bytes, 2 attributes: Vec<Pair>, 3 configuration: Vec<Pair>, }
    TableSchema {
        1 name: TableName, 2 attributes: Vec<Pair>, 3 families: Vec<FamilySchema>,
        4 configuration: Vec<Pair>,
    }
    Schemas { 1 schemas: Vec<TableSchema>, }
    TableNames { 1 names: Vec<TableName>, }
    /// `state` is 0 for enabled, 1 for disabled, 2 for disabling and 3 for enabling.
    TableState { 1 state: i32, }
    TableStateResponse { 1 state: TableState, }
    /// How 1.7's registry asks.
    IsTableInState { 1 table: String, 2 enabled: bool, }
    AlterStatus { 1 regions_left: u32, 2 regions: u32, }

    CreateTable { 1 schema: TableSchema, 2 splits: Vec<Bytes>, 3 nonce_group: u64, 4 nonce: u64, }
    /// Any request that names only a table.
    OnTable { 1 table: Option<TableName>, 2 nonce_group: u64, 3 nonce: u64, }
    TruncateTable { 1 table: TableName, 2 keep_splits: bool, 3 nonce_group: u64, 4 nonce: u64, }
    ModifyTable { 1 table: TableName, 2 schema: TableSchema, 3 nonce_group: u64, 4 nonce: u64, }
    PutFamily { 1 table: TableName, 2 family: FamilySchema, 3 nonce_group: u64, 4 nonce: u64, }
    SetTableTracker { 1 table: TableName, 2 tracker: String, 3 nonce_group: u64, 4 nonce: u64, }
    SetFamilyTracker { 1 table: TableName, 2 family: Bytes, 3 tracker: String, 4 nonce_group: u64, 5 nonce: u64, }
    /// Deletes one family, or flushes any number.
    OnFamilies { 1 table: TableName, 2 families: Vec<Bytes>, 3 nonce_group: u64, 4 nonce: u64, }
    ListSchemas { 1 names: Vec<TableName>, 2 pattern: Option<String>, 3 with_system: bool, 4 namespace: Option<String>, }
    ListNames { 1 pattern: Option<String>, 2 with_system: bool, 3 namespace: Option<String>, }

    /// Any request that names only a region.
    OnRegion { 1 region: RegionSpecifier, }
    AskRegion { 1 region: RegionSpecifier, 2 with_compaction: bool, }
    MoveRegion { 1 region: RegionSpecifier, 2 server: Option<ServerName>, }
    SplitRegion { 1 region: RegionInfo, 2 row: Option<Bytes>, 3 nonce_group: u64, 4 nonce: u64, }
    MergeRegions { 1 regions: Vec<RegionSpecifier>, 4 nonce_group: u64, 5 nonce: u64, }
    /// How 1.x clients split and merge.
    SplitOnServer { 1 region: RegionSpecifier, 2 row: Option<Bytes>, }
    MergePair { 1 first: RegionSpecifier, 2 second: RegionSpecifier, }
    FlushRegion { 1 region: RegionSpecifier, 4 family: Option<Bytes>, }
    RegionFamilies { 1 region: RegionSpecifier, 2 families: Vec<Bytes>, }
    Paths { 1 paths: Vec<String>, }
    Flushed { 1 time: i64, 2 flushed: bool, }
    CompactRegion { 1 region: RegionSpecifier, 2 major: bool, 3 family: Option<Bytes>, }
    /// `compaction` has bit 0 for a minor one and bit 1 for a major one.
    RegionDetails { 1 region: RegionInfo, 2 compaction: i32, 4 splittable: bool, 5 mergeable: bool, }
    Regions { 1 regions: Vec<RegionInfo>, }

    Namespace { 1 name: Bytes, 2 configuration: Vec<Pair>, }
    OneNamespace { 1 namespace: Namespace, 2 nonce_group: Option<u64>, 3 nonce: Option<u64>, }
    OnNamespace { 1 name: String, 2 nonce_group: u64, 3 nonce: u64, }
    Namespaces { 1 namespaces: Vec<Namespace>, }
    Names { 1 names: Vec<String>, }

    /// `kind` is 1 for one that was taken after a flush.
    Snapshot { 1 name: String, 2 table: String, 3 created: i64, 4 kind: i32, 5 version: i32, 8 ttl_seconds: i64, }
    OnSnapshot { 1 snapshot: Snapshot, 2 nonce_group: u64, 3 nonce: u64, }
    Snapshots { 1 snapshots: Vec<Snapshot>, }
    SnapshotStarted { 1 timeout_ms: i64, 2 procedure: Option<i64>, }
    SnapshotDone { 1 done: bool, 2 snapshot: Snapshot, }

    /// How clients before 2.6 ask for a flush.
    NamedProcedure { 1 signature: String, 2 instance: String, 4 configuration: Vec<Pair>, }
    OnNamedProcedure { 1 procedure: NamedProcedure, }
    /// `state` is 0 for unknown, 1 for running and 2 for finished.
    ProcedureResult { 1 state: i32, 5 failure: Option<ProcedureFailure>, }
    ProcedureFailure { 2 exception: RemoteException, }
    /// `switches` are 0 for splits and 1 for merges.
    SetSwitches { 1 on: bool, 3 switches: Vec<i32>, }
    Flags { 1 values: Vec<bool>, }
}
