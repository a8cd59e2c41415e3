//! The Spark connector's push-down filter, as the built-in filters that mean the same.
//!
//! ```text
//! expression = "(" expression ("AND" | "OR") expression ")" | column operator value's index
//!            | column "isNull" | column "isNotNull" | "dummy Pass -1"
//! ```
//! Single spaces part the words. A value that is tested for order starts with a byte for its type.

use bytes::Bytes;
use rowhouse_model::filter::{Column, Comparator, CompareOp, Comparison};
use rowhouse_model::{Filter, FilterExt};

use crate::proto::filter::Spark;
use crate::{Exception, Result};

pub(super) const CLASS: &str = "org.apache.hadoop.hbase.spark.SparkSQLPushDownFilter";
const ENCODER: &str = "org.apache.hadoop.hbase.spark.datasources.NaiveEncoder";

/// A filter, and how deep it is.
type Nested = (Filter, usize);

/// An `IN` comes as a chain of `OR`s as deep as it is long, so this takes no recursion.
pub(super) fn filter(message: &Spark, depth: usize) -> Result<Filter> {
    if let Some(other) = message.encoder.as_deref().filter(|&it| !it.is_empty() && it != ENCODER) {
        return Err(Exception::unsupported(format_args!(
            "the encoder {other:?}: set hbase.spark.pushdown.columnfilter to false"
        )));
    }
    let malformed = || {
        Exception::invalid(
            "Spark's filter cannot be read: if a column's name has a space, set hbase.spark.pushdown.columnfilter to false",
        )
    };
    let mut words = message.expression.split(' ');
    // For each open bracket, its left side and whether it is an AND, once those have come.
    let mut open: Vec<Option<(Nested, bool)>> = Vec::new();
    loop {
        let column = words.next().ok_or_else(malformed)?;
        if column == "(" {
            open.push(None);
            continue;
        }
        let mut done = (test(message, column, &mut words).ok_or_else(malformed)?, depth);
        loop {
            match (open.pop(), words.next()) {
                (None, None) => return Ok(done.0),
                (Some(Some((left, is_and))), Some(")")) => done = join(left, done, is_and)?,
                (Some(None), Some(gate @ ("AND" | "OR"))) => {
                    break open.push(Some((done, gate == "AND")));
                }
                _ => return Err(malformed()),
            }
        }
    }
}

fn join(left: Nested, right: Nested, is_and: bool) -> Result<Nested> {
    let members = |(filter, depth)| match filter {
        Filter::All(all) if is_and => (all, depth),
        Filter::Any(any) if !is_and => (any, depth),
        other => (vec![other], depth + 1),
    };
    let (mut all, left_depth) = members(left);
    let (mut more, right_depth) = members(right);
    if all.len() < more.len() {
        std::mem::swap(&mut all, &mut more);
    }
    all.append(&mut more);
    match left_depth.max(right_depth) {
        depth if depth > Filter::MAX_DEPTH => {
            Err(Exception::invalid(format!("filters nest more than {} deep", Filter::MAX_DEPTH)))
        }
        depth => Ok((if is_and { Filter::All(all) } else { Filter::Any(all) }, depth)),
    }
}

fn test<'a>(
    message: &Spark,
    name: &str,
    words: &mut impl Iterator<Item = &'a str>,
) -> Option<Filter> {
    let operator = words.next()?;
    let mut value = || message.values.get(words.next()?.parse::<usize>().ok()?).cloned();
    let comparison = match operator {
        "Pass" => return words.next().map(|_| Filter::All(Vec::new())),
        // The connector reads an empty value as null too.
        "isNull" => Comparison(CompareOp::Equal, Comparator::Binary(Bytes::new())),
        "isNotNull" => Comparison(CompareOp::NotEqual, Comparator::Null),
        "==" => Comparison(CompareOp::Equal, Comparator::Binary(value()?)),
        "!=" => Comparison(CompareOp::NotEqual, Comparator::Binary(value()?)),
        "startsWith" => Comparison(CompareOp::Equal, Comparator::BinaryPrefix(value()?)),
        "<" => Comparison(CompareOp::Less, typed(&value()?)?),
        "<=" => Comparison(CompareOp::LessOrEqual, typed(&value()?)?),
        ">" => Comparison(CompareOp::Greater, typed(&value()?)?),
        ">=" => Comparison(CompareOp::GreaterOrEqual, typed(&value()?)?),
        _ => return None,
    };
    Some(match message.columns.iter().find(|column| column.name == name) {
        // The connector names only one part of a composite key. Spark tests every row again.
        None => Filter::All(Vec::new()),
        Some(key) if key.family.is_empty() => Filter::Row(comparison),
        Some(column) => Filter::SingleColumnValue {
            column: Column { family: column.family.clone(), qualifier: column.qualifier.clone() },
            comparison,
            filter_if_missing: operator != "isNull",
            latest_version_only: true,
            exclude: false,
        },
    })
}

fn typed(value: &Bytes) -> Option<Comparator> {
    let (&kind, bytes) = value.split_first()?;
    let operand = value.slice(1..);
    match (kind, bytes.len()) {
        (1, 2) | (2, 4) | (3 | 8, 8) => Some(Comparator::Integer(operand)),
        (4, 4) | (5, 8) => Some(Comparator::Float(operand)),
        (1..=5 | 8, _) => None,
        _ => Some(Comparator::Binary(operand)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::filter::SparkColumn;

    fn parse(expression: &str) -> Result<Filter> {
        let key = SparkColumn { family: Bytes::new(), qualifier: "key".into(), name: "k".into() };
        filter(
            &Spark {
                expression: expression.into(),
                values: vec!["v".into()],
                columns: vec![key],
                encoder: None,
            },
            0,
        )
    }

    #[test]
    fn a_long_chain_is_flat_and_a_deep_or_wrong_one_is_refused() {
        let is_v = Filter::Row(Comparison(CompareOp::Equal, Comparator::Binary("v".into())));
        let chain = |links: &str, count| {
            format!(
                "{}k == 0{}",
                "( ".repeat(count),
                links.repeat(count / links.matches(')').count())
            )
        };
        assert_eq!(parse(&chain(" OR k == 0 )", 50_000)), Ok(Filter::Any(vec![is_v; 50_001])));
        assert!(
            parse(&chain(" OR k == 0 ) AND k == 0 )", 200))
                .unwrap_err()
                .to_string()
                .contains("deep")
        );
        for wrong in ["", "k == 1", "( k == 0 )", "k == 0 )", "( k == 0 AND k == 0", "a b == 0"] {
            assert!(parse(wrong).is_err(), "{wrong}");
        }
    }
}
