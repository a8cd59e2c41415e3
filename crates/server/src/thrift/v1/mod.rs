//! Thrift 1: the service `Hbase`. A column is `family:qualifier`, or a whole `family`.
//!
//! Many methods differ only in the arguments that their names announce, such as `Ts` for a
//! timestamp, so one function serves each such group.

mod read;
mod tables;
mod write;

use rowhouse_model::Timestamp;

use super::{Call, Service};
use crate::gateway::fault::Result;

pub(crate) const SERVICE: Service = Service {
    protocol: "thrift",
    name: "Thrift 1, the service Hbase",
    topics: &[write::serve, read::serve, tables::serve, super::grants::serve],
    methods: METHODS,
};

#[rustfmt::skip]
const METHODS: &[&str] = &[
    "mutateRow", "mutateRowTs", "mutateRows", "mutateRowsTs", "checkAndPut", "deleteAll", "deleteAllTs",
    "deleteAllRow", "deleteAllRowTs", "atomicIncrement", "increment", "incrementRows", "append",
    "get", "getVer", "getVerTs", "getRow", "getRowTs", "getRowWithColumns", "getRowWithColumnsTs",
    "getRows", "getRowsTs", "getRowsWithColumns", "getRowsWithColumnsTs",
    "scannerGet", "scannerGetList", "scannerClose", "scannerOpen", "scannerOpenTs", "scannerOpenWithStop",
    "scannerOpenWithStopTs", "scannerOpenWithPrefix", "scannerOpenWithScan",
    "createTable", "enableTable", "disableTable", "deleteTable", "isTableEnabled", "getTableNames",
    "getTableNamesWithIsTableEnabled", "getColumnDescriptors", "getTableRegions", "getRegionInfo",
    "compact", "majorCompact", "getThriftServerType", "getClusterId", "grant", "revoke",
];

/// The next argument if the method takes a timestamp, and otherwise the highest.
fn timestamp(call: &mut Call<'_>, method: &str) -> Result<Timestamp> {
    if method.ends_with("Ts") { call.next() } else { Ok(Timestamp::MAX) }
}
