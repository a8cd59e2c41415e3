//! Gets of one row, of a range of rows and of a list of them.

use rowhouse_model::{Bytes, Filter, KeyRange, Scan, ScanExt, Selection, TableName};
use rowhouse_service::Permit;

use super::cell_set::{CellSet, FORMATS, RAW_FIRST};
use super::media::{Format, Media, from_base64};
use super::row_path::{RowPath, Rows};
use super::{Answer, Exchange, Refusal, Result, cell_set};
use crate::gateway::arguments::parse_filter;
use crate::gateway::cells::Cells;
use crate::gateway::context;
use crate::gateway::cursor::Cursor;
use crate::http::{Response, percent_decode};

fn not_found() -> Refusal {
    Refusal::new(404, "no cell matches")
}

pub(super) fn rows(exchange: &Exchange<'_>, table: &TableName, path: &str) -> Answer {
    exchange.takes(&["v", "e"])?;
    let escaped = path;
    let path = RowPath::parse(exchange, path)?;
    let media = match exchange.choose(&FORMATS) {
        Ok(media) if path.columns.len() != 1 => media,
        _ => exchange.choose(&RAW_FIRST)?,
    };
    if media.0 == Format::Raw && path.columns.len() != 1 {
        let why =
            "raw bytes are the value of one column: name one, or set Accept to application/json";
        return Err(Refusal::bad(why));
    }
    let selection = path.selection(exchange)?;
    let range = match path.rows {
        Rows::Between(start, stop) => Scan::between(start, stop, false, Selection::all()).range,
        Rows::Prefix(prefix) => KeyRange::prefix(&prefix),
        Rows::One(row) => {
            let mut cells = Cells::default();
            exchange.context.read(table, std::slice::from_ref(&row), &selection, &mut cells)?;
            // HBase takes an escaped `*` for a wildcard too. Here a row of that very name comes first.
            let is_in_base64 = percent_decode(escaped.split('/').next().unwrap_or_default()) != row;
            match (cells.rows().next(), row.strip_suffix(b"*")) {
                (Some(row), _) if media.0 == Format::Raw => return Ok(cell_set::raw(row)),
                (Some(_), _) => return CellSet::of(media, &cells),
                (None, Some(prefix)) if !is_in_base64 => KeyRange::prefix(prefix),
                (None, _) => return Err(not_found()),
            }
        }
    };
    scanned(exchange, table, Scan::new(range, selection), media)
}

fn scanned(exchange: &Exchange<'_>, table: &TableName, scan: Scan, media: Media) -> Answer {
    exchange.context.before_scanning()?;
    let mut cursor = Cursor::open(exchange.context.node, table, scan, usize::MAX, usize::MAX);
    if media.0 == Format::Raw {
        return cursor.next(1)?.map(cell_set::raw).ok_or_else(not_found);
    }
    CellSet::new(media, false).reply(Some(Err(not_found())), move |set| {
        cursor.next(usize::MAX)?.map_or(Ok(false), |row| set.add(row).map(|()| true))
    })
}

/// As in HBase, each `row` is itself a path, so its escapes are undone twice, and the columns that
/// all rows share are never in base64.
pub(super) fn many(exchange: &Exchange<'_>, table: &TableName, columns: &str) -> Result<Response> {
    if columns.contains('/') {
        return Err(Refusal::bad("a timestamp goes in each row, as in ?row=ROW/COLUMN/TIMESTAMP"));
    }
    exchange.takes(&["row", "v", "e", "filter", "filter_b64"])?;
    let media = exchange.choose(&FORMATS)?;
    let filter = filter_parameter(exchange)?;
    let columns = percent_decode(columns);
    let columns = columns.split(|&byte| byte == b',').filter(|column| !column.is_empty());
    let mut gets = Vec::new();
    for row in exchange.all("row") {
        let text = percent_encoding::percent_encode(&row, &percent_encoding::AsciiSet::EMPTY);
        let mut path = RowPath::parse(exchange, &text.to_string())?;
        path.columns.extend(columns.clone().map(Bytes::copy_from_slice));
        let mut selection = path.selection(exchange)?;
        selection.filter.clone_from(&filter);
        gets.push((path.row()?, selection));
    }
    let node = exchange.context.node.clone();
    let mut permit = Permit::new(exchange.context.caller.session().clone());
    let table = table.clone();
    let mut gets = gets.into_iter();
    CellSet::new(media, false).reply(Some(Err(not_found())), move |set| {
        let Some((row, selection)) = gets.next() else { return Ok(false) };
        let mut cells = Cells::default();
        // The rows before this one have been sent, but for a buffer's worth.
        permit.resize(0);
        context::read(&node, &mut permit, &table, &[row], &selection, &mut cells)?;
        cells.rows().try_for_each(|row| set.add(row)).map(|()| true)
    })
}

/// In the filter language.
pub(super) fn filter_parameter(exchange: &Exchange<'_>) -> Result<Option<Filter>> {
    let text = match exchange.request.parameter("filter_b64") {
        Some(encoded) => Some(from_base64("filter_b64", &encoded)?),
        None => exchange.request.parameter("filter").map(Bytes::from),
    };
    Ok(text.as_deref().map(parse_filter).transpose()?)
}
