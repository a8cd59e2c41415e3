//! The messages with which clients find a server and ask how it is.

use super::{RegionInfo, RegionSpecifier, ServerName, TableName, Text};

messages! {
    /// Also what the master's znode holds.
    OneServer { 1 server: ServerName, }
    Servers { 1 servers: Vec<ServerName>, }
    /// `state` is 3 for open.
    MetaServer { 1 server: ServerName, 3 state: i32, }
    Master { 1 server: ServerName, 2 is_active: bool, }
    Masters { 1 masters: Vec<Master>, }
    Location { 1 region: RegionInfo, 2 server: ServerName, 3 open_number: i64, }
    Locations { 1 locations: Vec<Location>, }
    ServerInfo { 1 info: OneServer, }

    RegionLoad {
        1 region: RegionSpecifier, 2 families: u32, 3 files: u32, 5 file_mb: u32, 6 memory_mb: u32,
        8 reads: u64, 9 writes: u64, 16 locality: f32, 17 last_major_compaction: i64,
        27 compaction: i32, 28 region_mb: u32,
    }
    RegionLoads { 1 regions: Vec<RegionLoad>, }
    ServerLoad {
        2 requests: u64, 3 used_mb: u32, 4 max_mb: u32, 5 regions: Vec<RegionLoad>, 7 report_start: i64,
        8 report_end: i64,
    }
    LiveServer { 1 server: ServerName, 2 load: ServerLoad, }
    RegionCounts { 1 open: u32, 2 split: u32, 3 closed: u32, 4 in_transition: u32, 5 all: u32, }
    TableRegionCounts { 1 table: TableName, 2 counts: RegionCounts, }
    ClusterStatus {
        1 version: Option<Text>, 2 live_servers: Vec<LiveServer>, 3 dead_servers: Vec<ServerName>,
        5 id: Option<Text>, 7 master: Option<ServerName>, 8 backup_masters: Vec<ServerName>,
        9 balancer_on: Option<bool>, 11 server_names: Vec<ServerName>,
        12 region_counts: Vec<TableRegionCounts>,
    }
    ClusterStatusRequest { 1 parts: Vec<i32>, }
    ClusterStatusResponse { 1 status: ClusterStatus, }
}
