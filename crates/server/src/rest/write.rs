//! Puts and deletes, with and without a check, and increments and appends.

use rowhouse_hbase_proto::proto::rest;
use rowhouse_model::{
    Bytes, Condition, Escaped, Mutation, MutationExt, Op, TableName, Timestamp, split_column,
};

use super::cell_set::{CellSet, FORMATS};
use super::media::Format;
use super::row_path::RowPath;
use super::{Answer, Exchange, Refusal, Result, cell_set, parse};
use crate::gateway::arguments::one_column;
use crate::http::Response;

/// A row of the body, with what it lacks taken from the path.
struct Sent {
    key: Bytes,
    /// Each a column, a timestamp and a value.
    cells: Vec<(Bytes, Timestamp, Bytes)>,
}

pub(super) fn delete(exchange: &Exchange<'_>, table: &TableName, path: &str) -> Answer {
    exchange.takes(&["e"])?;
    let path = RowPath::parse(exchange, path)?;
    let empty = Mutation::new(path.row()?);
    let timestamp = path.timestamp()?;
    let delete = |all: Mutation, column| all.delete_named(column).last_at(timestamp);
    let mutation = match path.columns.is_empty() {
        true => empty.delete_row().last_at(timestamp),
        false => path.columns.into_iter().fold(empty, delete),
    };
    write(exchange, table, None, vec![mutation])
}

pub(super) fn put(exchange: &Exchange<'_>, table: &TableName, path: &str) -> Answer {
    exchange.takes(&["e", "check", "rr"])?;
    let path = RowPath::parse(exchange, path)?;
    let rows = match exchange.body_format() {
        Some(Format::Raw) if path.columns.len() > 1 => {
            return Err(Refusal::bad("raw bytes are the value of one column"));
        }
        Some(Format::Raw) => vec![exchange.hold_parts(0).and_then(|()| raw_row(exchange))?],
        _ => cell_set::sent(exchange)?,
    };
    let rows = rows.into_iter().map(|row| complete(row, &path)).collect::<Result<Vec<_>>>()?;
    let check = exchange.request.parameter("check").unwrap_or_default().to_ascii_lowercase();
    if check.is_empty() && !(exchange.body.is_empty() && rows.is_empty()) {
        let puts = rows.into_iter().map(|row| each_cell(row, |value| Ok(Op::Put(value))));
        return write(exchange, table, None, puts.collect::<Result<_>>()?);
    }
    let Ok([row]) = <[Sent; 1]>::try_from(rows) else {
        return Err(Refusal::bad("the body must be a CellSet, with one Row if check is given"));
    };
    match &check[..] {
        b"put" => check_and_put(exchange, table, row),
        b"delete" => check_and_delete(exchange, table, row),
        b"append" => update(exchange, table, each_cell(row, |value| Ok(Op::Append(value)))?),
        b"increment" => {
            let amount = |value: Bytes| parse("an increment", &value).map(Op::Increment);
            update(exchange, table, each_cell(row, amount)?)
        }
        other => Err(Refusal::bad(format!(
            "check is {:?}, and must be put, delete, append or increment",
            Escaped(other)
        ))),
    }
}

fn raw_row(exchange: &Exchange<'_>) -> Result<rest::Row> {
    let header = |name| exchange.request.header(name).map(|text| Bytes::from(text.to_owned()));
    let timestamp = header("x-timestamp").map(|text| parse("X-Timestamp", &text)).transpose()?;
    let value = Some(exchange.body.clone());
    let cell = rest::Cell { row: None, column: header("x-column"), timestamp, value };
    Ok(rest::Row { key: header("x-row").unwrap_or_default(), cells: vec![cell] })
}

/// As in HBase, cells with no column take those of the path in byte order.
fn complete(row: rest::Row, path: &RowPath) -> Result<Sent> {
    let mut columns = path.columns.clone();
    columns.sort_by(|a, b| b.cmp(a));
    let cell = |cell: rest::Cell| {
        let lacking = || Refusal::bad("a cell has no column, in the body or in the path");
        let column = cell.column.or_else(|| columns.pop()).ok_or_else(lacking)?;
        let timestamp = cell.timestamp.map_or_else(|| path.timestamp(), Ok)?;
        Ok((column, timestamp, cell.value.unwrap_or_default()))
    };
    let cells = row.cells.into_iter().map(cell).collect::<Result<_>>()?;
    Ok(Sent { key: if row.key.is_empty() { path.row()? } else { row.key }, cells })
}

fn each_cell(row: Sent, op: fn(Bytes) -> Result<Op>) -> Result<Mutation> {
    row.cells.into_iter().try_fold(Mutation::new(row.key), |all, (column, timestamp, value)| {
        let (family, qualifier) = one_column(column)?;
        let op = op(value)?;
        let timestamp = if matches!(op, Op::Put(_)) { timestamp } else { Timestamp::MAX };
        Ok(all.change(family, qualifier, op).last_at(timestamp))
    })
}

/// The last cell is the value expected. It is taken off the row, and returned with its column.
fn condition(row: &mut Sent) -> Result<(Condition, Bytes)> {
    let lacking = || Refusal::bad("the last cell must be the value to check, and there is none");
    let (column, _, expected) = row.cells.pop().ok_or_else(lacking)?;
    let (family, qualifier) = one_column(column.clone())?;
    Ok((Condition::equals(row.key.clone(), family, qualifier, expected), column))
}

fn check_and_put(exchange: &Exchange<'_>, table: &TableName, mut row: Sent) -> Answer {
    let (condition, checked) = condition(&mut row)?;
    if !row.cells.iter().any(|(column, ..)| *column == checked) {
        let why = "the last cell is the value to check, and one before it must put that column";
        return Err(Refusal::bad(why));
    }
    write(exchange, table, Some(condition), vec![each_cell(row, |value| Ok(Op::Put(value)))?])
}

/// With no other cell, it deletes the column that it checks. Each other cell deletes one version.
fn check_and_delete(exchange: &Exchange<'_>, table: &TableName, mut row: Sent) -> Answer {
    let (condition, checked) = condition(&mut row)?;
    let mut mutation = Mutation::new(row.key);
    if row.cells.is_empty() {
        mutation = mutation.delete_named(checked);
    }
    for (column, timestamp, _) in row.cells {
        mutation = match split_column(column) {
            (family, Some(qualifier)) => mutation.change(family, qualifier, Op::DeleteVersion),
            (family, None) => mutation.delete_family(family),
        }
        .last_at(timestamp);
    }
    write(exchange, table, Some(condition), vec![mutation])
}

fn write(
    exchange: &Exchange<'_>,
    table: &TableName,
    condition: Option<Condition>,
    mutations: Vec<Mutation>,
) -> Answer {
    let applied = exchange.context.write(table, condition, mutations)?.applied;
    Ok(Response::empty(if applied { 200 } else { 304 }))
}

/// `rr=true` asks for the new cells.
fn update(exchange: &Exchange<'_>, table: &TableName, mutation: Mutation) -> Answer {
    let wanted = exchange.parameter("rr")? == Some(true);
    let media = wanted.then(|| exchange.choose(&FORMATS)).transpose()?;
    let cells = exchange.context.update(table, mutation)?;
    media.map_or(Ok(Response::empty(200)), |media| CellSet::of(media, &cells))
}
