//! Gets and scans. A timestamp is the first that is too new.

use rowhouse_hbase_proto::convert::default_selection;
use rowhouse_hbase_proto::proto::Pair;
use rowhouse_model::{
    Bytes, Cell, DESIGN_ATTRIBUTE, KeyRange, Scan, ScanExt, Selection, SelectionExt, TableName,
    TimeRange, Timestamp,
};

use super::timestamp;
use crate::gateway::arguments::{limit, parse_filter, version_count};
use crate::gateway::cells::{Cells, Piece};
use crate::gateway::cursor::{Cursor, OpenScan};
use crate::gateway::fault::{Fault, Result};
use crate::thrift::{Call, Kind, Map, Thrown, Writer, structs};

structs! {
    TScan {
        1 start: Option<Bytes>, 2 stop: Option<Bytes>, 3 before: Option<i64>,
        4 columns: Option<Vec<Bytes>>, 6 filter: Option<Bytes>, 7 batch: Option<i32>,
        8 sort_columns: Option<bool>, 9 reversed: Option<bool>,
    }
}

pub(super) fn serve(call: &mut Call<'_>, method: &str) -> Option<Result<(), Thrown>> {
    let outcome = match method {
        "get" | "getVer" | "getVerTs" => get_cells(call, method),
        "getRow"
        | "getRowTs"
        | "getRowWithColumns"
        | "getRowWithColumnsTs"
        | "getRows"
        | "getRowsTs"
        | "getRowsWithColumns"
        | "getRowsWithColumnsTs" => get_rows(call, method),
        "scannerOpen"
        | "scannerOpenTs"
        | "scannerOpenWithStop"
        | "scannerOpenWithStopTs"
        | "scannerOpenWithPrefix"
        | "scannerOpenWithScan" => open(call, method),
        "scannerGet" | "scannerGetList" => {
            return Some(more(call, method).map_err(Thrown::declared));
        }
        "scannerClose" => return Some(close(call).map_err(Thrown::declared)),
        _ => return None,
    };
    Some(outcome.map_err(Thrown::from))
}

/// The attributes are the last argument of every read.
fn selection(
    attributes: &[Pair],
    columns: Option<Vec<Bytes>>,
    before: Timestamp,
) -> Result<Selection> {
    let range = TimeRange::new(0, before).map_err(Fault::illegal)?;
    let all = default_selection(attributes)?.during(range);
    Ok(columns.into_iter().flatten().fold(all, Selection::named))
}

fn get_cells(call: &mut Call<'_>, method: &str) -> Result {
    let table = call.table()?;
    let row = call.next()?;
    let column = call.next()?;
    let before = timestamp(call, method)?;
    let versions = if method == "get" { 1 } else { version_count(call.next()?)? };
    let attributes = Map::pairs(call.next()?);
    let selection = selection(&attributes, Some(vec![column]), before)?.versions(versions);
    let mut cells = Cells::default();
    call.context.read(&table, &[row], &selection, &mut cells)?;
    reply_cells(call, &cells)
}

pub(super) fn reply_cells(call: &mut Call<'_>, cells: &Cells) -> Result {
    let out = call.begin_reply(Kind::List);
    out.begin_list(Kind::Struct, cells.len());
    cells.rows().flat_map(Piece::cells).for_each(|(_, cell)| write_cell(out, &cell));
    Ok(())
}

fn get_rows(call: &mut Call<'_>, method: &str) -> Result {
    let table = call.table()?;
    let rows = if method.starts_with("getRows") { call.next()? } else { vec![call.next()?] };
    let columns = if method.contains("WithColumns") { call.next()? } else { None };
    let before = timestamp(call, method)?;
    let attributes = Map::pairs(call.next()?);
    if attributes.iter().any(|pair| pair.name == DESIGN_ATTRIBUTE) {
        return reply_design(call, &table);
    }
    let selection = selection(&attributes, columns, before)?;
    let mut cells = Cells::default();
    call.context.read(&table, &rows, &selection, &mut cells)?;
    let out = call.begin_reply(Kind::List);
    out.begin_list(Kind::Struct, cells.rows().count());
    cells.rows().for_each(|row| write_row(out, row, false));
    Ok(())
}

/// Thrift 1 shows no attributes of a table, so emitted code asks for the design with a get, which
/// HBase takes for a plain one. The answer's column has no colon, so no stored cell can pass for it.
fn reply_design(call: &mut Call<'_>, table: &TableName) -> Result {
    let table = call.context.node.table(table)?.descriptor;
    let design = table.attributes.get(DESIGN_ATTRIBUTE).unwrap_or_default();
    let out = call.begin_reply(Kind::List);
    out.begin_list(Kind::Struct, 1);
    out.record(|out| {
        out.binary_field(1, DESIGN_ATTRIBUTE.as_bytes());
        out.begin_field(2, Kind::Map).begin_map(Kind::Binary, Kind::Struct, 1);
        out.binary(DESIGN_ATTRIBUTE.as_bytes());
        out.record(|out| out.binary_field(1, design));
    });
    Ok(())
}

fn open(call: &mut Call<'_>, method: &str) -> Result {
    let table = call.table()?;
    let asked = if method.ends_with("WithScan") { call.next()? } else { plain_scan(call, method)? };
    let before = asked.before.unwrap_or(Timestamp::MAX);
    let mut selection = selection(&Map::pairs(call.next()?), asked.columns, before)?;
    selection.filter = asked.filter.as_deref().map(parse_filter).transpose()?;
    let start = asked.start.unwrap_or_default();
    let stop = asked.stop.unwrap_or_default();
    let scan = Scan::between(start, stop, asked.reversed == Some(true), selection);
    let cursor = Cursor::open(call.context.node, &table, scan, usize::MAX, limit(asked.batch));
    let open = OpenScan { sort_columns: asked.sort_columns == Some(true), ..cursor.into() };
    call.reply(call.context.keep_scanner(open)?)
}

fn plain_scan(call: &mut Call<'_>, method: &str) -> Result<TScan> {
    let start: Option<Bytes> = call.next()?;
    let stop = match method {
        "scannerOpenWithPrefix" => start.as_deref().map(|prefix| KeyRange::prefix(prefix).stop),
        _ if method.contains("WithStop") => call.next()?,
        _ => None,
    };
    let columns = call.next()?;
    let before = Some(timestamp(call, method)?);
    Ok(TScan { start, stop, columns, before, ..TScan::default() })
}

fn more(call: &mut Call<'_>, method: &str) -> Result {
    let scan = call.next().and_then(|id| call.context.scanner(id))?;
    let count = if method == "scannerGet" { 1 } else { call.next()? };
    let OpenScan { cursor, sort_columns, .. } = &mut *scan.lock();
    call.reply_from(cursor, count, |out, row| write_row(out, row, *sort_columns))
}

fn close(call: &mut Call<'_>) -> Result {
    call.next().and_then(|id| call.context.close_scanner(id))
}

/// A `TRowResult`, with its columns in a list or else in a map.
fn write_row(out: &mut Writer<'_>, row: Piece<'_>, as_list: bool) {
    out.record(|out| {
        out.binary_field(1, row.row());
        if as_list {
            out.begin_field(3, Kind::List).begin_list(Kind::Struct, row.cells().len());
            for (column, cell) in row.cells() {
                out.record(|out| {
                    out.binary_field(1, column);
                    write_cell(out.begin_field(2, Kind::Struct), &cell);
                });
            }
        } else {
            out.begin_field(2, Kind::Map).begin_map(Kind::Binary, Kind::Struct, row.cells().len());
            for (column, cell) in row.cells() {
                out.binary(column);
                write_cell(out, &cell);
            }
        }
    });
}

fn write_cell(out: &mut Writer<'_>, cell: &Cell<'_>) {
    out.record(|out| {
        out.binary_field(1, cell.value);
        out.field(2, &cell.timestamp);
    });
}
