//! Gets and scans.

use rowhouse_hbase_proto::convert::{default_selection, filter};
use rowhouse_hbase_proto::proto::Pair;
use rowhouse_hbase_proto::{Exception, Message};
use rowhouse_model::{Bytes, Scan, ScanExt, Selection, TableName, TimeRange};

use super::{TColumn, write_result};
use crate::gateway::arguments::{limit, parse_filter, version_count};
use crate::gateway::cells::Cells;
use crate::gateway::context::Context;
use crate::gateway::cursor::Cursor;
use crate::gateway::fault::{Fault, Result};
use crate::thrift::{Call, Kind, Map, Thrown, structs};

structs! {
    TTimeRange { 1 from: i64, 2 to: i64, }
    TAuthorization { 1 labels: Option<Vec<String>>, }
    TGet {
        1 row: Bytes, 2 columns: Option<Vec<TColumn>>, 3 timestamp: Option<i64>,
        4 time_range: Option<TTimeRange>, 5 versions: Option<i32>, 6 filter: Option<Bytes>,
        7 attributes: Option<Map>, 8 authorizations: Option<TAuthorization>, 10 replica: Option<i32>,
        12 limit: Option<i32>, 13 offset: Option<i32>, 14 existence_only: Option<bool>,
        15 filter_message: Option<Bytes>,
    }
    TScan {
        1 start: Option<Bytes>, 2 stop: Option<Bytes>, 3 columns: Option<Vec<TColumn>>,
        5 versions: Option<i32>, 6 time_range: Option<TTimeRange>, 7 filter: Option<Bytes>,
        8 batch: Option<i32>, 9 attributes: Option<Map>, 10 authorizations: Option<TAuthorization>,
        11 reversed: Option<bool>, 13 family_time_ranges: Option<Map<TTimeRange>>,
        15 rows: Option<i32>, 17 replica: Option<i32>, 18 filter_message: Option<Bytes>,
    }
}

pub(super) fn serve(call: &mut Call<'_>, method: &str) -> Option<Result<(), Thrown>> {
    let context = call.context;
    let outcome = match method {
        "get" | "getMultiple" => get(call, method == "getMultiple"),
        "exists" | "existsAll" => exists(call, method == "existsAll"),
        "openScanner" => {
            open(call).and_then(|cursor| call.reply(context.keep_scanner(cursor.into())?))
        }
        "getScannerResults" => open(call).and_then(|mut cursor| reply_rows(call, &mut cursor)),
        "getScannerRows" => return Some(more(call).map_err(Thrown::declared)),
        // As in HBase, one that is not open is closed enough.
        "closeScanner" => call.next().and_then(|id| match context.close_scanner(id) {
            Err(Fault::Illegal(_)) => Ok(()),
            closed => closed,
        }),
        _ => return None,
    };
    Some(outcome.map_err(Thrown::from))
}

fn gets(call: &mut Call<'_>, many: bool) -> Result<(TableName, Vec<TGet>)> {
    Ok((call.table()?, if many { call.next()? } else { vec![call.next()?] }))
}

fn get(call: &mut Call<'_>, many: bool) -> Result {
    let (table, gets) = gets(call, many)?;
    let context = call.context;
    let mut cells = Cells::default();
    let mut found = Vec::new();
    for get in gets {
        let before = cells.len();
        // A `TResult` has no place for the answer, so HBase sends an empty one.
        let target =
            if get.existence_only == Some(true) { &mut Cells::default() } else { &mut cells };
        read(context, &table, get, target)?;
        found.push(cells.len() > before);
    }
    let out = call.begin_reply(if many { Kind::List } else { Kind::Struct });
    if many {
        out.begin_list(Kind::Struct, found.len());
    }
    let mut rows = cells.rows();
    found.into_iter().for_each(|found| write_result(out, found.then(|| rows.next()).flatten()));
    Ok(())
}

fn exists(call: &mut Call<'_>, many: bool) -> Result {
    let (table, gets) = gets(call, many)?;
    let exists = |get: TGet| {
        let mut cells = Cells::default();
        let limit = Some(i32::from(get.limit != Some(0)));
        read(call.context, &table, TGet { limit, ..get }, &mut cells)?;
        Ok(cells.len() > 0)
    };
    let found = gets.into_iter().map(exists).collect::<Result<Vec<_>>>()?;
    if many { call.reply(found) } else { call.reply(found == [true]) }
}

fn read(context: Context<'_>, table: &TableName, get: TGet, cells: &mut Cells) -> Result {
    let row = get.row.clone();
    context.read(table, &[row], &selection(get)?, cells)
}

fn selection(get: TGet) -> Result<Selection> {
    if get.authorizations.and_then(|given| given.labels).is_some_and(|labels| !labels.is_empty()) {
        return Err(Exception::unsupported("visibility labels").into());
    }
    if get.replica.is_some_and(|replica| replica > 0) {
        return Err(Exception::unsupported("region replicas").into());
    }
    let mut selection = default_selection(&Map::pairs(get.attributes))?;
    for TColumn { family, qualifier, .. } in get.columns.into_iter().flatten() {
        selection = match qualifier {
            Some(qualifier) => selection.column(family, qualifier),
            None => selection.family(family),
        };
    }
    let at = |from: i64| TTimeRange { from, to: from.saturating_add(1) };
    if let Some(range) = get.timestamp.map(at).or(get.time_range) {
        selection.time_range = time_range(range)?;
    }
    selection.max_versions = version_count(get.versions.unwrap_or(1))?;
    selection.limit = get.limit.and_then(|limit| limit.try_into().ok());
    selection.offset = get.offset.map_or(0, |offset| offset.max(0) as u32);
    selection.filter = match get.filter_message {
        Some(message) => Some(filter(&Pair::decode(message).map_err(Exception::from)?)?),
        None => get.filter.as_deref().map(parse_filter).transpose()?,
    };
    Ok(selection)
}

fn time_range(TTimeRange { from, to }: TTimeRange) -> Result<TimeRange> {
    TimeRange::new(from, to).map_err(Fault::illegal)
}

fn open(call: &mut Call<'_>) -> Result<Cursor> {
    let table = call.table()?;
    let scan: TScan = call.next()?;
    let mut selection = selection(TGet {
        columns: scan.columns,
        time_range: scan.time_range,
        versions: scan.versions,
        filter: scan.filter,
        filter_message: scan.filter_message,
        attributes: scan.attributes,
        authorizations: scan.authorizations,
        replica: scan.replica,
        ..TGet::default()
    })?;
    for (family, range) in scan.family_time_ranges.unwrap_or_default().0 {
        selection.family_time_ranges.insert(family, time_range(range)?);
    }
    let start = scan.start.unwrap_or_default();
    let stop = scan.stop.unwrap_or_default();
    let rows = Scan::between(start, stop, scan.reversed == Some(true), selection);
    Ok(Cursor::open(call.context.node, &table, rows, limit(scan.rows), limit(scan.batch)))
}

fn more(call: &mut Call<'_>) -> Result {
    let scan = call.next().and_then(|id| call.context.scanner(id))?;
    reply_rows(call, &mut scan.lock().cursor)
}

/// The next argument says how many.
fn reply_rows(call: &mut Call<'_>, cursor: &mut Cursor) -> Result {
    let count: Option<i32> = call.next()?;
    call.reply_from(cursor, count.unwrap_or(1), |out, row| write_result(out, Some(row)))
}
