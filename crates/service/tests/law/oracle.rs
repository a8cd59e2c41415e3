//! SQLite, with periods worked out by `jiff` and so by none of Rowhouse's own calendar code.

use rowhouse_types::Value;
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::ValueRef;

use crate::fields::Field;

pub(crate) type Row = Vec<String>;

/// A table `r` of the fields, with each record's place in Rowhouse's table and its identity.
pub(crate) fn open(fields: &[Field]) -> Connection {
    let sqlite = Connection::open_in_memory().unwrap();
    let columns: Vec<String> =
        fields.iter().map(|field| format!("{} {}", field.name, field.sqlite_type())).collect();
    sqlite
        .execute_batch(&format!(
            "PRAGMA case_sensitive_like = ON; CREATE TABLE r ({}, place, identity)",
            columns.join(", ")
        ))
        .unwrap();
    let period = |call: &mut rusqlite::functions::Context<'_>| {
        let time = match call.get_raw(1) {
            ValueRef::Integer(ms) => local(ms, &call.get::<String>(2)?),
            ValueRef::Text(_) => call.get(1)?,
            _ => return Ok(None),
        };
        Ok(Some(period_text(&call.get::<String>(0)?, &time)))
    };
    sqlite
        .create_scalar_function("period", 3, FunctionFlags::SQLITE_DETERMINISTIC, period)
        .unwrap();
    sqlite
}

pub(crate) fn local(ms: i64, zone: &str) -> String {
    let zone = jiff::tz::TimeZoneDatabase::bundled().get(zone).unwrap();
    let second = jiff::Timestamp::from_second(ms.div_euclid(1000)).unwrap();
    zone.to_datetime(second).strftime("%Y-%m-%dT%H:%M:%S").to_string()
}

pub(crate) fn period_text(period: &str, local: &str) -> String {
    let place = ["year", "month", "day", "hour", "minute", "second"]
        .iter()
        .position(|name| *name == period);
    local[..4 + 3 * place.unwrap()].to_owned()
}

pub(crate) fn rows(sqlite: &Connection, sql: &str) -> Vec<Row> {
    let mut statement = sqlite.prepare(sql).unwrap_or_else(|error| panic!("{sql}: {error}"));
    let width = statement.column_count();
    let cell = |value: ValueRef<'_>| match value {
        ValueRef::Null => "null".to_owned(),
        ValueRef::Integer(n) => n.to_string(),
        ValueRef::Real(x) => format!("{:?}", x + 0.0),
        ValueRef::Text(text) => format!("{:?}", String::from_utf8_lossy(text)),
        ValueRef::Blob(bytes) => format!("{bytes:?}"),
    };
    let rows = statement
        .query_map([], |row| Ok((0..width).map(|i| cell(row.get_ref_unwrap(i))).collect()));
    rows.unwrap().map(Result::unwrap).collect()
}

/// One of Rowhouse's values as [`rows`] gives SQLite's.
pub(crate) fn cell(value: &Value<'_>) -> String {
    match value {
        Value::Missing => "null".to_owned(),
        Value::Bool(flag) => u8::from(*flag).to_string(),
        Value::Int(n) | Value::DateTime(n) => n.to_string(),
        Value::Float(x) => format!("{x:?}"),
        Value::Decimal(decimal) => format!("{:?}", decimal.to_f64()),
        Value::Bytes(bytes) => format!("{bytes:?}"),
        _ => format!("{:?}", value.display(&rowhouse_types::Zone::UTC).to_string()),
    }
}
