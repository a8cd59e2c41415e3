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
    topics: &[write::serve, read::serve, tables::serve],
    reads: READS,
};

#[rustfmt::skip]
const READS: &[&str] = &[
    "get", "getClusterId", "getColumnDescriptors", "getRegionInfo", "getRow", "getRowTs",
    "getRowWithColumns", "getRowWithColumnsTs", "getRows", "getRowsTs", "getRowsWithColumns",
    "getRowsWithColumnsTs", "getTableNames", "getTableNamesWithIsTableEnabled", "getTableRegions",
    "getThriftServerType", "getVer", "getVerTs", "isTableEnabled", "scannerClose", "scannerGet",
    "scannerGetList", "scannerOpen", "scannerOpenTs", "scannerOpenWithPrefix", "scannerOpenWithScan",
    "scannerOpenWithStop", "scannerOpenWithStopTs",
];

/// The next argument if the method takes a timestamp, and otherwise the highest.
fn timestamp(call: &mut Call<'_>, method: &str) -> Result<Timestamp> {
    if method.ends_with("Ts") { call.next() } else { Ok(Timestamp::MAX) }
}
