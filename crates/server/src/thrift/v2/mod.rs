//! Thrift 2: the service `THBaseService`, which mirrors HBase's Java client.

mod read;
mod regions;
mod schema;
mod tables;
mod write;

use rowhouse_model::Bytes;

use super::{Kind, Service, Writer, structs};
use crate::gateway::cells::Piece;

pub(crate) const SERVICE: Service = Service {
    protocol: "thrift2",
    name: "Thrift 2, the service THBaseService",
    topics: &[write::serve, read::serve, tables::serve, regions::serve, super::grants::serve],
    methods: METHODS,
};

#[rustfmt::skip]
const METHODS: &[&str] = &[
    "put", "putMultiple", "deleteSingle", "deleteMultiple", "mutateRow", "checkAndPut", "checkAndDelete",
    "checkAndMutate", "increment", "append", "get", "getMultiple", "exists", "existsAll",
    "openScanner", "getScannerResults", "getScannerRows", "closeScanner",
    "createTable", "modifyTable", "deleteTable", "enableTable", "disableTable", "truncateTable",
    "addColumnFamily", "modifyColumnFamily", "deleteColumnFamily", "tableExists", "isTableEnabled",
    "isTableDisabled", "isTableAvailable", "isTableAvailableWithSplit", "getTableDescriptor",
    "getTableDescriptors", "getTableDescriptorsByPattern", "getTableDescriptorsByNamespace",
    "getTableNamesByPattern", "getTableNamesByNamespace", "createNamespace", "modifyNamespace",
    "deleteNamespace", "getNamespaceDescriptor", "listNamespaces", "listNamespaceDescriptors",
    "getRegionLocation", "getAllRegionLocations", "getThriftServerType", "getClusterId",
    "getSlowLogResponses", "clearSlowLogResponses", "grant", "revoke",
];

structs! {
    TColumn { 1 family: Bytes, 2 qualifier: Option<Bytes>, 3 timestamp: Option<i64>, }
}

/// A `TResult`. That of a missing row has no key.
fn write_result(out: &mut Writer<'_>, row: Option<Piece<'_>>) {
    out.record(|out| {
        row.inspect(|row| out.binary_field(1, row.row()));
        let count = row.map_or(0, |row| row.cells().len());
        out.begin_field(2, Kind::List).begin_list(Kind::Struct, count);
        for (_, cell) in row.into_iter().flat_map(Piece::cells) {
            out.record(|out| {
                out.binary_field(1, cell.family);
                out.binary_field(2, cell.qualifier);
                out.binary_field(3, cell.value);
                out.field(4, &cell.timestamp);
                out.field(6, &(cell.kind as u8));
            });
        }
        let is_stale = false;
        let is_partial = row.is_some_and(|row| !row.ends_row());
        out.field(3, &is_stale);
        out.field(4, &is_partial);
    });
}
