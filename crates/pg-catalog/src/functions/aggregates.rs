//! Aggregates, and the window functions that number rows.

use super::{Signature, json, ok};
use crate::catalog::Catalog;
use crate::error::Result;
use crate::text;
use crate::types::Type;
use crate::value::{Row, Value};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Aggregate {
    Count,
    Sum,
    Min,
    Max,
    Array,
    String,
    Json,
    RowNumber,
    Rank,
    DenseRank,
}

const ALL: &[(&str, Aggregate)] = &[
    ("count(any?) int8", Aggregate::Count),
    ("sum(int4) int8", Aggregate::Sum),
    ("sum(numeric) numeric", Aggregate::Sum),
    ("sum(N) N", Aggregate::Sum),
    ("bool_and|every(bool) bool", Aggregate::Min),
    ("bool_or(bool) bool", Aggregate::Max),
    ("min|any_value(T) T", Aggregate::Min),
    ("max(T) T", Aggregate::Max),
    ("array_agg(T) T[]", Aggregate::Array),
    ("string_agg(text, text) text", Aggregate::String),
    ("json_agg(any) json", Aggregate::Json),
    ("row_number() int8", Aggregate::RowNumber),
    ("rank() int8", Aggregate::Rank),
    ("dense_rank() int8", Aggregate::DenseRank),
];

impl Aggregate {
    pub(crate) fn named(name: &str) -> Vec<(Signature, Aggregate)> {
        let all = ALL.iter().flat_map(|(text, it)| Signature::parse(text).map(|name| (name, *it)));
        all.filter(|(signature, _)| signature.name == name).collect()
    }

    pub(crate) fn needs_window(self) -> bool {
        matches!(self, Aggregate::RowNumber | Aggregate::Rank | Aggregate::DenseRank)
    }

    /// The result, of type `ty`, for the arguments of each row. The first of them is an `input`.
    pub(crate) fn fold(
        self,
        catalog: &Catalog,
        rows: &[Row],
        input: Type,
        ty: Type,
    ) -> Result<Value> {
        let firsts = rows.iter().filter_map(|row| row.first());
        let present = firsts.clone().filter_map(Value::present);
        match self {
            Aggregate::Count => ok(rows.len() - firsts.filter(|it| it.is_null()).count()),
            _ if rows.is_empty() => Ok(Value::Null),
            Aggregate::Array => ok(Value::array(firsts.cloned())),
            Aggregate::Json => {
                let items = firsts.map(|it| json::json(catalog, input, it));
                ok(format!("[{}]", items.collect::<Result<Vec<_>>>()?.join(", ")))
            }
            _ if present.clone().next().is_none() => Ok(Value::Null),
            Aggregate::Sum if ty.is_float() => ok(present.map(Value::float).sum::<f64>()),
            Aggregate::Sum => {
                text::integer(ty, present.map(Value::int).try_fold(0, i64::checked_add))
            }
            Aggregate::Min => ok(present.min().cloned()),
            Aggregate::Max => ok(present.max().cloned()),
            Aggregate::String => {
                let rows = rows.iter().filter(|row| !row[0].is_null());
                ok(rows.flat_map(|row| [row[1].text(), row[0].text()]).skip(1).collect::<String>())
            }
            Aggregate::RowNumber | Aggregate::Rank | Aggregate::DenseRank => Ok(Value::Null),
        }
    }
}
