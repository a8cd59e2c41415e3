//! The messages of `ClientService`.

use bytes::Bytes;

use super::{Pair, RegionSpecifier};

messages! {
    Cell { 1 row: Bytes, 2 family: Bytes, 3 qualifier: Bytes, 4 timestamp: i64, 5 kind: i32, 6 value: Bytes, }
    /// A row, or a piece of one. Its cells are here, or counted here and sent in the cell block.
    Cells {
        1 cells: Vec<Cell>, 2 count_in_block: Option<i32>, 3 exists: Option<bool>,
        5 partial: Option<bool>,
    }
    Columns { 1 family: Bytes, 2 qualifiers: Vec<Bytes>, }
    TimeRange { 1 from: Option<i64>, 2 to: Option<i64>, }
    FamilyTimeRange { 1 family: Bytes, 2 range: TimeRange, }

    /// A filter or a comparator is a `Pair` of its Java class and its own message.
    Get {
        1 row: Bytes, 2 columns: Vec<Columns>, 3 attributes: Vec<Pair>, 4 filter: Option<Pair>,
        5 time_range: Option<TimeRange>, 6 max_versions: Option<u32>, 8 limit: Option<u32>,
        9 offset: Option<u32>, 10 existence_only: Option<bool>, 11 closest_row_before: Option<bool>,
        13 family_time_ranges: Vec<FamilyTimeRange>, 14 families_on_demand: Option<bool>,
    }
    GetRequest { 1 region: RegionSpecifier, 2 get: Get, }
    GetResponse { 1 result: Cells, }

    /// `kind` is 0 for an append, 1 an increment, 2 a put and 3 a delete.
    Mutation {
        1 row: Option<Bytes>, 2 kind: i32, 3 families: Vec<FamilyChanges>, 4 timestamp: Option<i64>,
        5 attributes: Vec<Pair>, 6 durability: Option<i32>, 7 time_range: Option<TimeRange>,
        8 count_in_block: Option<i32>, 9 nonce: Option<u64>,
    }
    FamilyChanges { 1 family: Bytes, 2 changes: Vec<Change>, }
    Change {
        1 qualifier: Bytes, 2 value: Bytes, 3 timestamp: Option<i64>, 4 delete_kind: Option<i32>,
        5 tags: Option<Bytes>,
    }
    Condition {
        1 row: Bytes, 2 family: Option<Bytes>, 3 qualifier: Option<Bytes>, 4 op: Option<i32>,
        5 comparator: Option<Pair>, 6 time_range: Option<TimeRange>, 7 filter: Option<Pair>,
    }
    MutateRequest {
        1 region: RegionSpecifier, 2 mutation: Mutation, 3 condition: Option<Condition>,
        4 nonce_group: Option<u64>,
    }
    MutateResponse { 1 result: Option<Cells>, 2 processed: Option<bool>, }

    Action { 1 index: u32, 2 mutation: Option<Mutation>, 3 get: Option<Get>, 4 call: Option<ServiceCall>, }
    RegionActions {
        1 region: RegionSpecifier, 2 atomic: Option<bool>, 3 actions: Vec<Action>,
        4 condition: Option<Condition>,
    }
    MultiRequest { 1 regions: Vec<RegionActions>, 2 nonce_group: Option<u64>, 3 condition: Option<Condition>, }
    ActionResult {
        1 index: u32, 2 result: Option<Cells>, 3 exception: Option<Pair>,
        4 service_result: Option<ServiceResult>,
    }
    RegionResults { 1 results: Vec<ActionResult>, 2 exception: Option<Pair>, 3 processed: Option<bool>, }
    MultiResponse { 1 regions: Vec<RegionResults>, 2 processed: Option<bool>, }

    Scan {
        1 columns: Vec<Columns>, 2 attributes: Vec<Pair>, 3 start: Bytes, 4 stop: Bytes,
        5 filter: Option<Pair>, 6 time_range: Option<TimeRange>, 7 max_versions: Option<u32>,
        9 batch: Option<u32>, 10 max_result_bytes: Option<u64>, 11 limit: Option<u32>,
        12 offset: Option<u32>, 13 families_on_demand: Option<bool>,
        15 reversed: Option<bool>, 19 family_time_ranges: Vec<FamilyTimeRange>,
        20 read_point: Option<u64>, 21 include_start: Option<bool>, 22 include_stop: Option<bool>,
        24 wants_cursor: Option<bool>,
    }
    ScanRequest {
        1 region: Option<RegionSpecifier>, 2 scan: Option<Scan>, 3 scanner_id: Option<u64>,
        4 max_results: Option<u32>, 5 close: Option<bool>, 6 call_number: Option<u64>,
        7 takes_partials: Option<bool>, 8 takes_heartbeats: Option<bool>, 9 wants_metrics: Option<bool>,
        10 renew: Option<bool>, 11 max_rows: Option<u32>,
    }
    ScanResponse {
        1 cell_counts: Vec<u32>, 2 scanner_id: Option<u64>, 3 more: Option<bool>, 4 lease_ms: Option<u32>,
        5 results: Vec<Cells>, 7 partial_flags: Vec<bool>, 8 more_in_region: Option<bool>,
        9 heartbeat: Option<bool>, 10 metrics: Option<Metrics>, 11 read_point: Option<u64>,
        12 cursor: Option<Cursor>,
    }
    Cursor { 1 row: Bytes, }
    Metrics { 1 metrics: Vec<Metric>, }
    Metric { 1 name: String, 2 value: i64, }

    ServiceCall { 1 row: Bytes, 2 service: String, 3 method: String, 4 request: Bytes, }
    ServiceResult { 1 value: Pair, }
    ServiceRequest { 1 region: RegionSpecifier, 2 call: ServiceCall, }
    ServiceResponse { 1 region: RegionSpecifier, 2 value: Pair, }
    AggregateRequest { 1 interpreter: String, 2 scan: Scan, }
    AggregateResponse { 1 values: Vec<Bytes>, 2 rows: Option<Bytes>, }
    Double { 1 value: f64, }
    MutateRowsRequest {
        1 mutations: Vec<Mutation>, 2 nonce_group: Option<u64>, 3 nonce: Option<u64>,
        5 conditions: Vec<Condition>,
    }
}
