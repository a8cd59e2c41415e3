//! The messages of the REST gateway.

use bytes::Bytes;

use super::Pair;

messages! {
    Cell { 1 row: Option<Bytes>, 2 column: Option<Bytes>, 3 timestamp: Option<i64>, 4 value: Option<Bytes>, }
    Row { 1 key: Bytes, 2 cells: Vec<Cell>, }
    CellSet { 1 rows: Vec<Row>, }
    Scanner {
        1 start: Option<Bytes>, 2 stop: Option<Bytes>, 3 columns: Vec<Bytes>, 4 batch: Option<i32>,
        5 from: Option<i64>, 6 to: Option<i64>, 7 max_versions: Option<i32>, 8 filter: Option<String>,
        10 labels: Vec<String>, 12 limit: Option<i32>, 13 include_start: Option<bool>,
        14 include_stop: Option<bool>,
    }

    /// The last three repeat attributes, and overrule them.
    FamilySchema {
        1 name: Bytes, 2 attributes: Vec<Pair>,
        3 ttl: Option<i32>, 4 max_versions: Option<i32>, 5 compression: Option<String>,
    }
    TableSchema { 1 name: String, 2 attributes: Vec<Pair>, 3 families: Vec<FamilySchema>, 5 read_only: Option<bool>, }
    /// Of tables or of namespaces.
    Names { 1 names: Vec<String>, }
    Properties { 1 properties: Vec<Pair>, }
    Region { 1 name: String, 2 start: Bytes, 3 stop: Bytes, 4 id: u64, 5 location: String, }
    Regions { 1 table: String, 2 regions: Vec<Region>, }

    Version { 1 rest: String, 2 jvm: String, 3 os: String, 4 server: String, 5 jersey: String, 6 version: String, }
    RegionLoad { 1 name: Bytes, 2 stores: u64, 4 file_mib: u64, 5 memory_mib: u64, 7 reads: u64, 8 writes: u64, }
    Node { 1 name: String, 2 start_code: u64, 3 requests: u64, 6 regions: Vec<RegionLoad>, }
    Status { 1 live: Vec<Node>, 3 regions: u64, 4 requests: u64, 5 average_load: f64, }
}
