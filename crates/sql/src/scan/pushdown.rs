//! The parts of a condition that a cluster's servers can test on the stored bytes.
//!
//! A filter may pass too much, since every record is tested again, but never too little. So it is
//! used only where equal values have equal bytes, and for order only on text.

use rowhouse_design::ranges::Comparison as Sql;
use rowhouse_design::{Design, FieldExt, KeyOrder, Stored};
use rowhouse_model::Filter;
use rowhouse_model::filter::{Column, Comparator, CompareOp, Comparison};
use rowhouse_types::{Type, Value};

use crate::statement::Expr;

/// A server tries the members of a list one by one.
const LONGEST_LIST: usize = 16;

/// A filter that every row with a matching record passes.
pub(super) fn filter(design: &Design, order: &KeyOrder, condition: &Expr) -> Option<Filter> {
    let test = |subject: &Expr, op, value: &Value<'_>| match subject {
        // The value of a key field may come from the key, and its cell be left unread.
        Expr::Column(field) if !order.key_fields().contains(field) => {
            column_test(design, order, *field, op, value)
        }
        _ => None,
    };
    let nested = |part| filter(design, order, part);
    match condition {
        Expr::All(parts) => {
            let known: Vec<_> = parts.iter().filter_map(nested).collect();
            (!known.is_empty()).then_some(Filter::All(known))
        }
        Expr::Any(parts) if (1..=LONGEST_LIST).contains(&parts.len()) => {
            parts.iter().map(nested).collect::<Option<_>>().map(Filter::Any)
        }
        Expr::In(subject, values) if (1..=LONGEST_LIST).contains(&values.len()) => {
            let tests = values.iter().map(|value| test(subject, Sql::Equal, value));
            tests.collect::<Option<_>>().map(Filter::Any)
        }
        Expr::Compare(op, sides) => match &**sides {
            [subject, Expr::Constant(value)] => test(subject, *op, value),
            _ => None,
        },
        _ => None,
    }
}

fn column_test(
    design: &Design,
    order: &KeyOrder,
    field: usize,
    op: Sql,
    value: &Value<'_>,
) -> Option<Filter> {
    let column =
        order.columns().iter().find(|c| c.field().is_some_and(|own| own.index() == field))?;
    let is_safe = match (design.fields()[field].ty(), design.fields()[field].stored(), value) {
        (Type::Text, Stored::Java | Stored::Text, Value::Text(_)) => true,
        (Type::Int | Type::Int32 | Type::Int16, Stored::Java, Value::Int(_))
        | (Type::Digits(_), Stored::Java, Value::Text(_))
        | (Type::Date, Stored::Java, Value::Date(_))
        | (Type::DateTime, Stored::Java, Value::DateTime(_)) => op == Sql::Equal,
        _ => false,
    };
    let mut record = vec![Value::Missing; design.fields().len()];
    let mut bytes = Vec::new();
    record[field] = is_safe.then(|| value.as_ref())?;
    column.encode(&record, &mut bytes).ok()?;
    let op = match op {
        Sql::Equal => CompareOp::Equal,
        Sql::NotEqual => CompareOp::NotEqual,
        Sql::Less => CompareOp::Less,
        Sql::LessOrEqual => CompareOp::LessOrEqual,
        Sql::Greater => CompareOp::Greater,
        Sql::GreaterOrEqual => CompareOp::GreaterOrEqual,
    };
    Some(Filter::SingleColumnValue {
        column: Column { family: column.family().clone(), qualifier: column.qualifier().clone() },
        comparison: Comparison(op, Comparator::Binary(bytes.into())),
        filter_if_missing: true,
        latest_version_only: true,
        exclude: false,
    })
}
