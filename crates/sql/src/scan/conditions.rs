//! What a statement's `WHERE` and `ORDER BY` say in terms that a key can use.

use rowhouse_design::ranges::{Comparison, Condition, SortKey};
use rowhouse_design::{Design, Field};
use rowhouse_types::{Period, Type, Value};

use crate::statement::{Expr, Function, Select, fixed_ends};

/// A set of records that holds all those for which `expr` is `truth`, neither unknown nor the
/// opposite.
pub(super) fn condition(design: &Design, expr: &Expr, truth: bool) -> Condition {
    let each = |parts: &'_ [Expr]| {
        parts.iter().map(|part| condition(design, part, truth)).collect::<Vec<_>>()
    };
    match expr {
        Expr::Not(inner) => condition(design, inner, !truth),
        Expr::All(parts) | Expr::Any(parts) if matches!(expr, Expr::All(_)) == truth => {
            Condition::all(each(parts))
        }
        Expr::All(parts) | Expr::Any(parts) => Condition::any(each(parts)),
        Expr::Constant(_) if expr.test(&[]) != Ok(Some(truth)) => Condition::never(),
        _ => simple(design, expr, truth).unwrap_or_else(Condition::always),
    }
}

fn simple(design: &Design, expr: &Expr, truth: bool) -> Option<Condition> {
    let sense = |comparison: Comparison| if truth { comparison } else { comparison.negated() };
    match expr {
        Expr::Compare(comparison, sides) => match &**sides {
            [subject, Expr::Constant(value)] => compare(design, subject, sense(*comparison), value),
            [Expr::Constant(value), subject] => {
                compare(design, subject, sense(comparison.mirrored()), value)
            }
            _ => None,
        },
        Expr::In(subject, values) => match field_of(design, subject)? {
            (field, None) => Some(Condition::among(field, values, !truth)),
            (field, Some(period)) => truth.then(|| {
                Condition::any(
                    values
                        .iter()
                        .map(|value| Condition::period(field, period, Comparison::Equal, value)),
                )
            }),
        },
        Expr::IsMissing(subject) => Some(Condition::missing(field_of(design, subject)?.0, truth)),
        Expr::Like(sides, escape) if truth => like(design, sides, *escape),
        Expr::Column(field) if design.fields()[*field].ty() == Type::Bool => {
            compare(design, expr, Comparison::Equal, &Value::Bool(truth))
        }
        _ => None,
    }
}

fn field_of<'a>(design: &'a Design, expr: &Expr) -> Option<(&'a Field, Option<Period>)> {
    expr.as_field().map(|(field, period)| (&design.fields()[field], period))
}

fn compare(
    design: &Design,
    subject: &Expr,
    comparison: Comparison,
    value: &Value<'_>,
) -> Option<Condition> {
    Some(match field_of(design, subject)? {
        (field, None) => Condition::compare(field, comparison, value),
        (field, Some(period)) => Condition::period(field, period, comparison, value),
    })
}

fn like(design: &Design, sides: &[Expr; 2], escape: Option<char>) -> Option<Condition> {
    let [subject, Expr::Constant(Value::Text(pattern))] = sides else { return None };
    let (prefix, suffix, exact) = fixed_ends(pattern, escape);
    let subject = if let Expr::Text(_, number) = subject { number } else { subject };
    match field_of(design, subject)? {
        (field, None) if exact && matches!(field.ty(), Type::Text | Type::Digits(_)) => {
            Some(Condition::compare(field, Comparison::Equal, &prefix.into()))
        }
        (field, _) => Some(Condition::text_between(field, &prefix, &suffix)),
    }
}

/// The order in which records are best read.
#[derive(Clone, Debug, Default)]
pub(super) struct WantedOrder {
    /// The leading terms of `ORDER BY` that a key could give.
    pub sort: Vec<SortKey>,
    /// Whether those are all of its terms.
    pub whole: bool,
    /// How many records in that order are likely to be enough.
    pub enough: Option<u64>,
}

pub(super) fn wanted_order(design: &Design, select: &Select) -> WantedOrder {
    if select.grouping.is_some() {
        return extreme(design, select).map_or_else(WantedOrder::default, |key| WantedOrder {
            sort: vec![key],
            whole: true,
            enough: Some(1),
        });
    }
    let sort_key = |term: &crate::statement::OrderTerm| {
        let (field, period) =
            field_of(design, &term.expr).filter(|_| term.missing_first != term.descending)?;
        Some(SortKey { field: field.index(), period, descending: term.descending })
    };
    let sort: Vec<SortKey> = select.order.iter().map_while(sort_key).collect();
    WantedOrder {
        whole: sort.len() == select.order.len(),
        sort,
        enough: select.limit.map(|limit| limit.saturating_add(select.offset)),
    }
}

/// A lone `min` or `max` of a field is the first present value in that field's order.
fn extreme(design: &Design, select: &Select) -> Option<SortKey> {
    let grouping = select
        .grouping
        .as_ref()
        .filter(|grouping| grouping.keys.is_empty() && grouping.loose.is_empty())?;
    let [only] = &grouping.aggregates[..] else { return None };
    let (field, period) = field_of(design, only.argument.as_ref()?)?;
    let key = SortKey { field: field.index(), period, descending: only.function == Function::Max };
    matches!(only.function, Function::Min | Function::Max).then_some(key)
}
