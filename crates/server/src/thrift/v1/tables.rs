//! Tables, families and regions.

use rowhouse_hbase_proto::exception::{TABLE_EXISTS, TABLE_NOT_FOUND};
use rowhouse_hbase_proto::region;
use rowhouse_model::{
    Admin, Bytes, Compaction, FamilyDescriptor, FamilyDescriptorExt, Region, Store,
    TableDescriptor, TableDescriptorExt, TableInfo, TableName, split_column,
};

use crate::gateway::arguments::table_name;
use crate::gateway::fault::{Fault, Result};
use crate::thrift::{Call, Map, Thrown, structs};

structs! {
    /// Its name ends in a colon. HBase sends the sixth and seventh field, and heeds neither.
    ColumnDescriptor {
        1 name: Bytes, 2 versions: Option<i32>, 3 compression: Option<String>,
        4 in_memory: Option<bool>, 5 bloom: Option<String>, 6 bloom_bits: Option<i32>,
        7 bloom_hashes: Option<i32>, 8 is_cached: Option<bool>, 9 ttl: Option<i32>,
    }
    TRegionInfo { 1 start: Bytes, 2 stop: Bytes, 3 id: i64, 4 name: Bytes, 5 version: u8, 6 host: String, 7 port: i32, }
}

pub(super) fn serve(call: &mut Call<'_>, method: &str) -> Option<Result<(), Thrown>> {
    let context = call.context;
    let name = |table: &TableInfo| Bytes::from(table.descriptor.name.to_string());
    let outcome = match method {
        "createTable" => return Some(create(call)),
        "enableTable" => change(call, |store, table| store.enable_table(table)),
        "disableTable" => change(call, |store, table| store.disable_table(table)),
        "deleteTable" => change(call, |store, table| store.drop_table(table)),
        "isTableEnabled" => {
            call.table().and_then(|table| call.reply(context.node.table(&table)?.enabled))
        }
        "getTableNames" => call.reply(Vec::from_iter(context.user_tables().map(|it| name(&it)))),
        "getTableNamesWithIsTableEnabled" => {
            call.reply(Map(context.user_tables().map(|it| (name(&it), it.enabled)).collect()))
        }
        "getColumnDescriptors" => families(call),
        "getTableRegions" => regions(call),
        "getRegionInfo" => region_of_meta_row(call),
        "compact" => compact(call, Compaction::Minor),
        "majorCompact" => compact(call, Compaction::Major),
        "getThriftServerType" => call.reply(1),
        "getClusterId" => call.reply(context.node.cluster_id()),
        _ => return None,
    };
    Some(outcome.map_err(Thrown::from))
}

fn change(
    call: &mut Call<'_>,
    work: fn(&dyn Store, &TableName) -> rowhouse_model::Result<()>,
) -> Result {
    let table = call.table()?;
    call.context.change(&table, work)
}

fn create(call: &mut Call<'_>) -> Result<(), Thrown> {
    let name = call.table()?;
    let families: Vec<ColumnDescriptor> = call.next()?;
    let mut table = TableDescriptor::new(name);
    for family in families.into_iter().map(family) {
        let added = family.settings().and_then(|_| table.add_family(family));
        table = added.map_err(|error| Thrown::IllegalArgument(error.to_string()))?;
    }
    match call.context.change(&table.name, |store, _| store.create_table(&table, &[])) {
        Err(Fault::Failed(exception)) if exception.class() == TABLE_EXISTS => {
            Err(Thrown::AlreadyExists(format!("table name already in use: {}", table.name)))
        }
        outcome => Ok(outcome?),
    }
}

/// The defaults are this service's, and not those of HBase's other clients.
fn family(sent: ColumnDescriptor) -> FamilyDescriptor {
    let word = |word: Option<String>| word.as_deref().unwrap_or("NONE").to_uppercase();
    FamilyDescriptor::new(split_column(sent.name).0)
        .with("VERSIONS", sent.versions.unwrap_or(3))
        .with("COMPRESSION", word(sent.compression))
        .with("IN_MEMORY", sent.in_memory == Some(true))
        .with("BLOOMFILTER", word(sent.bloom))
        .with("BLOCKCACHE", sent.is_cached == Some(true))
        .with("TTL", sent.ttl.filter(|&seconds| seconds > 0).unwrap_or(i32::MAX))
}

fn families(call: &mut Call<'_>) -> Result {
    let table = call.context.node.table(&call.table()?)?.descriptor;
    let describe = |family: &FamilyDescriptor| {
        let name = Bytes::from([&family.name, &b":"[..]].concat());
        let all = family.attributes_or_defaults();
        let word = |name| all.parsed::<String>(name).map(|word| word.to_uppercase());
        let descriptor = ColumnDescriptor {
            name: name.clone(),
            versions: all.parsed("VERSIONS"),
            compression: word("COMPRESSION"),
            in_memory: Some(all.is_true("IN_MEMORY")),
            bloom: word("BLOOMFILTER"),
            bloom_bits: Some(0),
            bloom_hashes: Some(0),
            is_cached: Some(all.is_true("BLOCKCACHE")),
            ttl: all.parsed("TTL"),
        };
        (name, descriptor)
    };
    call.reply(Map(table.families().iter().map(describe).collect()))
}

fn regions(call: &mut Call<'_>) -> Result {
    let table = call.table()?;
    let regions = match call.context.node.regions(&table) {
        Err(exception) if exception.class() == TABLE_NOT_FOUND => Vec::new(),
        regions => regions?,
    };
    call.reply(Vec::from_iter(regions.into_iter().map(|region| describe(call, &table, region))))
}

/// The argument is a row of `hbase:meta`: `TABLE,ROW,` and any id.
fn region_of_meta_row(call: &mut Call<'_>) -> Result {
    let key: Bytes = call.next()?;
    let (table, row, _) = region::meta_parts(&key);
    let table = table_name(table)?;
    let region = call.context.region_holding(&table, row.unwrap_or_default())?;
    call.reply(describe(call, &table, region))
}

fn describe(call: &Call<'_>, table: &TableName, Region { range, id, .. }: Region) -> TRegionInfo {
    let server = &call.context.node.name;
    TRegionInfo {
        name: region::name(table, &range.start, id),
        start: range.start,
        stop: range.stop,
        id: id as i64,
        version: 1,
        host: server.host.clone(),
        port: server.port as i32,
    }
}

/// The argument names a table or one of its regions, which share their files.
fn compact(call: &mut Call<'_>, how: Compaction) -> Result {
    let name: Bytes = call.next()?;
    let table = table_name(region::meta_parts(&name).0)?;
    Ok(call.context.node.store().compact(&table, None, how)?)
}
