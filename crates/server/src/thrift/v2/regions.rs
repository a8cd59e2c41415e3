//! Where regions are, and what the server says of itself.

use rowhouse_model::{Bytes, Region, TableName};

use crate::gateway::fault::Result;
use crate::thrift::{Call, Thrown, structs};

structs! {
    TServerName { 1 host: String, 2 port: Option<i32>, 3 start_code: Option<i64>, }
    THRegionInfo {
        1 id: i64, 2 table: String, 3 start: Bytes, 4 stop: Bytes,
        5 is_offline: bool, 6 is_split: bool, 7 replica: i32,
    }
    THRegionLocation { 1 server: TServerName, 2 region: THRegionInfo, }
}

pub(super) fn serve(call: &mut Call<'_>, method: &str) -> Option<Result<(), Thrown>> {
    let outcome = match method {
        "getRegionLocation" => locate_one(call),
        "getAllRegionLocations" => locate_all(call),
        "getThriftServerType" => call.reply(2),
        "getClusterId" => call.reply(call.context.node.cluster_id()),
        // As from an HBase whose log of slow calls is off, which is its default.
        "getSlowLogResponses" => call.reply(Vec::<TServerName>::new()),
        "clearSlowLogResponses" => call.next().and_then(|servers: Option<Vec<TServerName>>| {
            call.context.node.require_operator()?;
            call.reply(vec![false; servers.map_or(0, |servers| servers.len())])
        }),
        _ => return None,
    };
    Some(outcome.map_err(Thrown::from))
}

fn locate_one(call: &mut Call<'_>) -> Result {
    let table = call.table()?;
    let row: Bytes = call.next()?;
    call.reply(location(call, &table, call.context.region_holding(&table, &row)?))
}

fn locate_all(call: &mut Call<'_>) -> Result {
    let table = call.table()?;
    let regions = call.context.node.regions(&table)?.into_iter();
    call.reply(Vec::from_iter(regions.map(|region| location(call, &table, region))))
}

fn location(call: &Call<'_>, table: &TableName, region: Region) -> THRegionLocation {
    let server = call.context.node.name.clone();
    let port = Some(server.port as i32);
    let start_code = Some(server.start_code as i64);
    let id = region.id as i64;
    let rowhouse_model::KeyRange { start, stop } = region.range;
    THRegionLocation {
        server: TServerName { host: server.host, port, start_code },
        region: THRegionInfo { id, table: table.to_string(), start, stop, ..Default::default() },
    }
}
