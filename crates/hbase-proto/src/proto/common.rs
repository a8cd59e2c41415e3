//! Messages that several services use, and the headers of connections and calls.

use bytes::Bytes;

messages! {
    Empty {}
    /// Any message whose first field is its only one, and a flag.
    Flag { 1 value: bool, }
    /// The same for a number.
    Number { 1 value: i64, }
    /// The same for a text.
    Text { 1 value: String, }
    /// A name and its value, whether HBase calls them bytes or text.
    Pair { 1 name: Bytes, 2 value: Bytes, }
    TableName { 1 namespace: Bytes, 2 qualifier: Bytes, }
    ServerName { 1 host: String, 2 port: u32, 3 start_code: u64, }
    /// `kind` is 1 for a whole name and 2 for an encoded one.
    RegionSpecifier { 1 kind: i32, 2 name: Bytes, }
    RegionInfo {
        1 id: u64, 2 table: TableName, 3 start: Bytes, 4 stop: Bytes,
        5 offline: bool, 6 split: bool, 7 replica: i32,
    }

    ConnectionHeader {
        1 user: Option<Text>, 2 service: String, 3 codec: Option<String>,
        4 compressor: Option<String>, 5 version: Option<Version>, 6 cipher: Option<String>,
    }
    Version {
        1 text: String, 2 url: String, 3 revision: String, 4 user: String, 5 date: String,
        6 checksum: String,
    }
    RequestHeader {
        1 call_id: u32, 3 method: Bytes, 4 has_parameter: bool, 5 cell_block_bytes: Option<Number>,
        7 timeout_ms: Option<u32>,
    }
    ResponseHeader { 1 call_id: u32, 2 exception: Option<RemoteException>, 3 cell_block_bytes: Option<Number>, }
    RemoteException { 1 class: String, 2 stack_trace: String, 5 do_not_retry: bool, }
}
