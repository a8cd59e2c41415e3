//! What a query says of its fields, as far as a key can use it.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use rowhouse_types::{Clock, FIRST_MS, LAST_MS, Period, Type, TypeExt, Value};

use super::domain::{Domain, Point};
use crate::field::Field;

/// With more cases than this, they are widened into one.
const MAX_CASES: usize = 2048;
/// Cases are widened too if multiplying them out would repeat their lists beyond this size.
const MAX_PIECES: usize = 1 << 16;

/// The values that some fields are limited to, by the fields' places.
pub(super) type Case = BTreeMap<usize, Arc<Domain>>;

/// One of SQL's six comparisons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// Whether it holds of two present values in this order.
    #[inline]
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Comparison::Equal => order.is_eq(),
            Comparison::NotEqual => order.is_ne(),
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::GreaterOrEqual => order.is_ge(),
        }
    }

    /// The comparison that holds of two present values when this one does not.
    #[must_use]
    pub fn negated(self) -> Comparison {
        use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
        [NotEqual, Equal, GreaterOrEqual, Greater, LessOrEqual, Less][self as usize]
    }

    /// The same comparison with its sides swapped.
    #[must_use]
    pub fn mirrored(self) -> Comparison {
        use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
        [Equal, NotEqual, Greater, GreaterOrEqual, Less, LessOrEqual][self as usize]
    }

    /// Which of `first..end` it holds for, if those in `equal..above` equal the other side.
    fn select<T>(self, [first, equal, above, end]: [T; 4]) -> std::vec::IntoIter<(T, T)> {
        let intervals = match self {
            Comparison::Equal => vec![(equal, above)],
            Comparison::NotEqual => vec![(first, equal), (above, end)],
            Comparison::Less => vec![(first, equal)],
            Comparison::LessOrEqual => vec![(first, above)],
            Comparison::Greater => vec![(above, end)],
            Comparison::GreaterOrEqual => vec![(equal, end)],
        };
        intervals.into_iter()
    }
}

/// A set of records that holds all those which a query wants, and perhaps more: a list of cases,
/// each of which limits some fields to some values. Values compare as by [`Value::compare`].
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub(super) cases: Vec<Case>,
}

impl Condition {
    /// Every record.
    pub fn always() -> Condition {
        Condition { cases: vec![Case::new()] }
    }

    /// No record.
    pub fn never() -> Condition {
        Condition { cases: Vec::new() }
    }

    /// Whether all its records have a value in the field at this place.
    pub fn needs(&self, field: usize) -> bool {
        self.cases.iter().all(|case| case.get(&field).is_some_and(|domain| !domain.missing))
    }

    fn on(field: &Field, domain: Domain) -> Condition {
        let case = (!domain.is_empty()).then(|| Case::from([(field.index(), Arc::new(domain))]));
        Condition { cases: case.into_iter().collect() }
    }

    /// `field IS NULL`, or with `false` its opposite.
    pub fn missing(field: &Field, missing: bool) -> Condition {
        Condition::on(
            field,
            if missing { Domain::only_missing(field.ty()) } else { Domain::present(field.ty()) },
        )
    }

    /// `field` compared with `value`.
    pub fn compare(field: &Field, comparison: Comparison, value: &Value<'_>) -> Condition {
        let intervals =
            comparison.select(borders(field.ty(), value)).filter(|_| !value.is_missing());
        Condition::on(field, Domain::of(field.ty(), intervals))
    }

    /// `field IN (values)`, or if `negated` `NOT IN`. Missing values in the list are ignored.
    pub fn among(field: &Field, values: &[Value<'_>], negated: bool) -> Condition {
        let listed = listed(field.ty(), values);
        Condition::on(field, if negated { listed.complement() } else { listed })
    }

    /// The [number](Period::number_of) of `field`'s period compared with `number`, which may lie
    /// between two.
    pub fn period(
        field: &Field,
        period: Period,
        comparison: Comparison,
        number: &Value<'_>,
    ) -> Condition {
        let first = period.number(FIRST_MS);
        let end = period.number(LAST_MS) + 1;
        let border = |past: fn(Ordering) -> bool| {
            first_where(first.into(), end.into(), |n| past(Value::Int(n as i64).compare(number)))
                as i64
        };
        let numbers =
            comparison.select([first, border(Ordering::is_ge), border(Ordering::is_gt), end]);
        let clock = Clock::local(period, field.ty(), field.zone());
        let intervals =
            numbers.filter(|(from, to)| from < to && !number.is_missing()).map(|(from, to)| {
                let (first, last) = clock.ordinals(from, to - 1);
                (Point::Number(first), Point::Number(last + 1))
            });
        Condition::on(field, Domain::of(field.ty(), intervals))
    }

    /// The text of `field` starts with `prefix` and ends with `suffix`.
    pub fn text_between(field: &Field, prefix: &str, suffix: &str) -> Condition {
        let ty = field.ty();
        let starting = match ty {
            Type::Text => Domain::of(
                ty,
                [(Point::Bytes(prefix.into()), Point::after_prefix(prefix.as_bytes()))],
            ),
            // A colon follows the digits in ASCII.
            Type::Digits(_) => {
                let border = |text: String| borders(ty, &text.into())[1].clone();
                Domain::of(ty, [(border(prefix.to_owned()), border(format!("{prefix}:")))])
            }
            _ => Domain::present(ty),
        };
        Condition::on(field, Domain { suffix: suffix.to_owned(), ..starting })
    }

    /// The records in both sets.
    #[must_use]
    pub fn and(self, other: Condition) -> Condition {
        let (more, fewer) =
            if self.cases.len() < other.cases.len() { (other, self) } else { (self, other) };
        let fewer = if more.can_multiply(&fewer) { fewer } else { fewer.widened() };
        let more = if more.can_multiply(&fewer) { more } else { more.widened() };
        let pairs = more.cases.iter().flat_map(|a| fewer.cases.iter().map(move |b| (a, b)));
        Condition { cases: pairs.filter_map(|(a, b)| both(a, b)).collect() }
    }

    /// The records in all of the sets, taken in halves so that a long chain stays cheap.
    pub fn all(mut conditions: Vec<Condition>) -> Condition {
        if conditions.len() < 2 {
            return conditions.pop().unwrap_or_else(Condition::always);
        }
        let later = conditions.split_off(conditions.len() / 2);
        Condition::all(conditions).and(Condition::all(later))
    }

    /// The records in any of the sets.
    pub fn any(conditions: impl IntoIterator<Item = Condition>) -> Condition {
        let mut cases = Vec::new();
        // Cases that limit the same single field become one.
        let mut single: BTreeMap<(usize, String), Vec<Arc<Domain>>> = BTreeMap::new();
        for case in conditions.into_iter().flat_map(|condition| condition.cases) {
            match (case.first_key_value(), case.len()) {
                (None, _) => return Condition::always(),
                (Some((field, domain)), 1) => {
                    single.entry((*field, domain.suffix.clone())).or_default().push(domain.clone())
                }
                _ => cases.push(case),
            }
        }
        cases.extend(
            single.into_iter().map(|((field, _), domains)| Case::from([(field, united(&domains))])),
        );
        let all = Condition { cases };
        if all.cases.len() > MAX_CASES { all.widened() } else { all }
    }

    /// Its size: the cases, and the intervals in each.
    pub(super) fn pieces(&self) -> usize {
        let domains = self.cases.iter().flat_map(Case::values);
        self.cases.len() + domains.map(|domain| domain.pieces()).sum::<usize>()
    }

    fn can_multiply(&self, other: &Condition) -> bool {
        let own = self.pieces();
        let others = other.pieces();
        let repeated = own * other.cases.len() + others * self.cases.len();
        self.cases.len() * other.cases.len() <= MAX_CASES
            && repeated <= MAX_PIECES.max(own + others)
    }

    pub(super) fn widened(&self) -> Condition {
        Condition { cases: hull(&self.cases.iter().collect::<Vec<_>>()).into_iter().collect() }
    }
}

/// One case that holds all of `cases`, if there are any.
pub(super) fn hull(cases: &[&Case]) -> Option<Case> {
    let union = |field: &usize| {
        let domains: Option<Vec<_>> = cases.iter().map(|case| case.get(field).cloned()).collect();
        Some((*field, united(&domains?)))
    };
    Some(cases.first()?.keys().filter_map(union).collect())
}

/// The case with the gaps filled in each field that has more than `limit` pieces.
pub(super) fn filled(case: &Case, limit: usize) -> Case {
    let fill = |domain: &Arc<Domain>| {
        if domain.pieces() > limit { Arc::new(domain.filled()) } else { domain.clone() }
    };
    case.iter().map(|(field, domain)| (*field, fill(domain))).collect()
}

/// The union of one or more sets, taken in halves so that a long list stays cheap.
fn united(domains: &[Arc<Domain>]) -> Arc<Domain> {
    match domains.split_at(domains.len() / 2) {
        ([], only) => only[0].clone(),
        (left, right) => Arc::new(united(left).union(&united(right))),
    }
}

/// The records in both cases; `None` if there can be none.
pub(super) fn both(a: &Case, b: &Case) -> Option<Case> {
    let mut case = a.clone();
    for (field, domain) in b {
        let narrowed = a
            .get(field)
            .map_or_else(|| domain.clone(), |other| Arc::new(other.intersection(domain)));
        if narrowed.is_empty() {
            return None;
        }
        case.insert(*field, narrowed);
    }
    Some(case)
}

pub(super) fn listed(ty: Type, values: &[Value<'_>]) -> Domain {
    Domain::of(ty, values.iter().flat_map(|value| Comparison::Equal.select(borders(ty, value))))
}

/// Where a type's values start, reach `value`, pass it, and end.
///
/// Searching with the comparison that queries use keeps the two from ever disagreeing, whatever
/// the value's own type is.
fn borders(ty: Type, value: &Value<'_>) -> [Point; 4] {
    let (first, end) = Domain::bounds(ty);
    let (equal, above) = match (&first, &end, (ty, value)) {
        (Point::Number(first), Point::Number(end), _) => {
            let order = |n| ty.value_at(n).map_or(Ordering::Greater, |own| own.compare(value));
            let equal = first_where(*first, *end, |n| order(n).is_ge());
            let above = first_where(equal, *end, |n| order(n).is_gt());
            // Negative zero has an ordinal, but no record has it.
            let skipped = i128::from(ty == Type::Float && above - equal == 2);
            (Point::Number(equal + skipped), Point::Number(above))
        }
        (.., (Type::Text, Value::Text(_)) | (Type::Bytes, Value::Bytes(_))) => {
            let point = Point::Bytes(value.as_bytes().unwrap_or_default().to_vec());
            (point.clone(), point.next())
        }
        (.., (Type::Text, Value::Bytes(_))) => (Point::End, Point::End),
        _ => (first.clone(), first.clone()),
    };
    [first, equal, above, end]
}

/// The lowest of `low..high` that passes a test which all higher ones pass too; else `high`.
fn first_where(mut low: i128, mut high: i128, passes: impl Fn(i128) -> bool) -> i128 {
    while low < high {
        let middle = low + (high.abs_diff(low) / 2) as i128;
        if passes(middle) { high = middle } else { low = middle + 1 }
    }
    low
}
