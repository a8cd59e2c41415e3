//! Expressions whose names are places in a row, and their evaluation in three-valued logic.

use rowhouse_design::ranges::Comparison;
use rowhouse_types::{DAY_MS, Period, Value, ValueExt, Zone};

use super::arithmetic::Overflow;
use super::syntax::Operator;
use super::{arithmetic, like};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Expr {
    Constant(Value<'static>),
    /// A field of a record, or after grouping a key or result of a group.
    Column(usize),
    /// One of the statement's aggregates. Grouping replaces it with a column.
    Aggregate(usize),
    /// The number of a time's period.
    Period(Period, Zone, Box<Expr>),
    /// The text of the period with this number.
    PeriodText(Period, Box<Expr>),
    /// The first instant of a date.
    Midnight(Zone, Box<Expr>),
    /// A value's text.
    Text(Zone, Box<Expr>),
    /// Text that spells a number, as that number; anything else as it is.
    Numeric(Box<Expr>),
    Arithmetic(Operator, Box<[Expr; 2]>),
    Compare(Comparison, Box<[Expr; 2]>),
    /// The values are present, and sorted.
    In(Box<Expr>, Vec<Value<'static>>),
    Like(Box<[Expr; 2]>, Option<char>),
    IsMissing(Box<Expr>),
    Not(Box<Expr>),
    All(Vec<Expr>),
    Any(Vec<Expr>),
}

impl Expr {
    #[inline]
    pub(crate) fn eval<'a>(&'a self, row: &'a [Value<'_>]) -> Result<Value<'a>, Overflow> {
        match self {
            Expr::Column(index) => Ok(row[*index].as_ref()),
            Expr::Constant(value) => Ok(value.as_ref()),
            _ => self.compute(row),
        }
    }

    /// Looks at the value without copying it.
    #[inline]
    pub(crate) fn peek<T>(
        &self,
        row: &[Value<'_>],
        look: impl FnOnce(&Value<'_>) -> T,
    ) -> Result<T, Overflow> {
        match self {
            Expr::Column(index) => Ok(look(&row[*index])),
            Expr::Constant(value) => Ok(look(value)),
            _ => Ok(look(&self.compute(row)?)),
        }
    }

    fn compute<'a>(&'a self, row: &'a [Value<'_>]) -> Result<Value<'a>, Overflow> {
        Ok(match self {
            Expr::Arithmetic(operator, sides) => sides[0]
                .peek(row, |a| sides[1].peek(row, |b| arithmetic::apply(*operator, a, b)))???,
            Expr::Period(period, zone, time) => time
                .peek(row, |time| period.number_of(time, zone))?
                .map_or(Value::Missing, Value::Int),
            Expr::PeriodText(period, number) => match number.eval(row)? {
                Value::Int(number) => printed(|out| period.print(number, out)),
                other => other,
            },
            Expr::Midnight(zone, date) => match date.eval(row)? {
                Value::Date(days) => Value::DateTime(zone.first_showing(i64::from(days) * DAY_MS)),
                other => other,
            },
            Expr::Text(zone, inner) => match inner.eval(row)? {
                same @ (Value::Missing | Value::Text(_)) => same,
                Value::Bool(flag) => Value::from(if flag { "1" } else { "0" }),
                other => printed(|out| other.print(zone, out)),
            },
            Expr::Numeric(inner) => match inner.eval(row)? {
                Value::Text(text) => arithmetic::whole_number(&text).unwrap_or(Value::Text(text)),
                other => other,
            },
            Expr::Column(_) | Expr::Constant(_) => self.eval(row)?,
            Expr::Aggregate(_) => unreachable!("grouping replaces every aggregate"),
            _ => self.test(row)?.map_or(Value::Missing, |truth| Value::Int(truth.into())),
        })
    }

    /// Whether the expression is true; `None` if that is unknown.
    pub(crate) fn test(&self, row: &[Value<'_>]) -> Result<Option<bool>, Overflow> {
        match self {
            Expr::Compare(comparison, sides) => {
                both(sides, row, |a, b| comparison.holds(a.compare(b)))
            }
            Expr::Like(sides, escape) => both(sides, row, |text, pattern| match (text, pattern) {
                (Value::Text(text), Value::Text(pattern)) => like::matches(text, pattern, *escape),
                _ => false,
            }),
            Expr::In(subject, values) => subject.peek(row, |subject| {
                (!subject.is_missing())
                    .then(|| values.binary_search_by(|value| value.compare(subject)).is_ok())
            }),
            Expr::IsMissing(inner) => inner.peek(row, |value| Some(value.is_missing())),
            Expr::Not(inner) => Ok(inner.test(row)?.map(|truth| !truth)),
            Expr::All(parts) => settle(parts, false, row),
            Expr::Any(parts) => settle(parts, true, row),
            _ => self.peek(row, |value| {
                (!value.is_missing())
                    .then(|| arithmetic::operand(value).compare(&Value::Int(0)).is_ne())
            }),
        }
    }

    pub(crate) fn children(&self) -> &[Expr] {
        match self {
            Expr::Constant(_) | Expr::Column(_) | Expr::Aggregate(_) => &[],
            Expr::Period(_, _, one)
            | Expr::PeriodText(_, one)
            | Expr::Midnight(_, one)
            | Expr::Text(_, one)
            | Expr::Numeric(one) => std::slice::from_ref(one),
            Expr::In(one, _) | Expr::IsMissing(one) | Expr::Not(one) => std::slice::from_ref(one),
            Expr::Arithmetic(_, two) | Expr::Compare(_, two) | Expr::Like(two, _) => &two[..],
            Expr::All(many) | Expr::Any(many) => many,
        }
    }

    pub(crate) fn children_mut(&mut self) -> &mut [Expr] {
        match self {
            Expr::Constant(_) | Expr::Column(_) | Expr::Aggregate(_) => &mut [],
            Expr::Period(_, _, one)
            | Expr::PeriodText(_, one)
            | Expr::Midnight(_, one)
            | Expr::Text(_, one)
            | Expr::Numeric(one) => std::slice::from_mut(one),
            Expr::In(one, _) | Expr::IsMissing(one) | Expr::Not(one) => std::slice::from_mut(one),
            Expr::Arithmetic(_, two) | Expr::Compare(_, two) | Expr::Like(two, _) => &mut two[..],
            Expr::All(many) | Expr::Any(many) => many,
        }
    }

    /// Whether this expression, or any within it, passes `test`.
    pub(crate) fn any(&self, test: &mut impl FnMut(&Expr) -> bool) -> bool {
        test(self) || self.children().iter().any(|child| child.any(test))
    }

    /// The field that the expression is, or is a period of.
    pub(crate) fn as_field(&self) -> Option<(usize, Option<Period>)> {
        match self {
            Expr::Column(field) => Some((*field, None)),
            Expr::Period(period, _, time) => Some((time.as_field()?.0, Some(*period))),
            _ => None,
        }
    }

    /// Marks the columns that the expression reads.
    pub(crate) fn mark_columns(&self, read: &mut [bool]) {
        if let Expr::Column(index) = self {
            read[*index] = true;
        }
        self.children().iter().for_each(|child| child.mark_columns(read));
    }

    /// Computes now what no row can change.
    pub(crate) fn folded(self) -> Expr {
        let constant = |expr: &Expr| matches!(expr, Expr::Constant(_));
        let foldable = !self.children().is_empty() && self.children().iter().all(constant);
        let value = foldable.then(|| self.eval(&[]).ok().map(Value::into_owned)).flatten();
        value.map_or(self, Expr::Constant)
    }
}

fn printed(print: impl FnOnce(&mut Vec<u8>)) -> Value<'static> {
    let mut bytes = Vec::with_capacity(32);
    print(&mut bytes);
    String::from_utf8(bytes).map_or(Value::Missing, Value::from)
}

/// Applies a test to two values, if both are present.
#[inline]
fn both(
    sides: &[Expr; 2],
    row: &[Value<'_>],
    test: impl FnOnce(&Value<'_>, &Value<'_>) -> bool,
) -> Result<Option<bool>, Overflow> {
    sides[0].peek(row, |a| {
        sides[1].peek(row, |b| (!a.is_missing() && !b.is_missing()).then(|| test(a, b)))
    })?
}

/// `OR` if `decisive` is true, and `AND` if it is false.
fn settle(parts: &[Expr], decisive: bool, row: &[Value<'_>]) -> Result<Option<bool>, Overflow> {
    let mut outcome = Some(!decisive);
    for part in parts {
        match part.test(row)? {
            Some(truth) if truth == decisive => return Ok(Some(decisive)),
            Some(_) => {}
            None => outcome = None,
        }
    }
    Ok(outcome)
}
