//! What kind of value an expression gives, and how the two sides of a comparison are made to meet.
//!
//! Text and numbers follow SQLite's affinities. Times, periods, digits, bytes and decimals, which
//! SQLite lacks, read a literal on the other side as one of their own.

use rowhouse_types::ValueExt;
use std::ops::Range;

use rowhouse_design::{Field, FieldExt};
use rowhouse_table::Reason;
use rowhouse_types::{DAY_MS, Decimal, FineTime, Period, TimeFormat, Type, Value, Zone, parse_as};

use super::error::Fault;
use super::expr::Expr;
use super::lower::bytea;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind<'a> {
    /// The literal `NULL`, or a number whose type only the row decides.
    Unknown,
    Plain(Type),
    Time(Times<'a>),
    /// The number of a period of such times.
    Period(Period, Times<'a>),
}

/// Dates or times, and how a literal beside them is read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Times<'a> {
    pub ty: Type,
    pub format: &'a TimeFormat,
}

/// A bound expression.
#[derive(Clone, Debug)]
pub(crate) struct Typed<'a> {
    pub expr: Expr,
    pub kind: Kind<'a>,
    /// Whether it is just a field, which gives it an affinity.
    pub is_field: bool,
    /// A numeric literal's own digits, which a float may have rounded.
    pub exact: Option<Decimal>,
    /// A text literal that stands for bytes as PostgreSQL reads them.
    pub is_bytea: bool,
    pub span: Range<usize>,
}

impl<'a> Kind<'a> {
    pub(crate) fn of(field: &'a Field) -> Kind<'a> {
        Kind::new(field.ty(), field.time_format())
    }

    pub(crate) fn new(ty: Type, format: &'a TimeFormat) -> Kind<'a> {
        if ty.is_time() { Kind::Time(Times { ty, format }) } else { Kind::Plain(ty) }
    }

    pub(crate) fn zone(self) -> Zone {
        match self {
            Kind::Time(field) | Kind::Period(_, field) => field.format.zone.clone(),
            _ => Zone::UTC,
        }
    }

    /// The type of the values as they are shown.
    pub(crate) fn ty(self) -> Option<Type> {
        match self {
            Kind::Unknown => None,
            Kind::Plain(ty) => Some(ty),
            Kind::Time(field) => Some(field.ty),
            Kind::Period(..) => Some(Type::Text),
        }
    }

    pub(crate) fn is_text(self) -> bool {
        matches!(self, Kind::Plain(Type::Text | Type::Digits(_)))
    }

    fn is_number(self) -> bool {
        matches!(self, Kind::Unknown | Kind::Plain(_))
            && !self.is_text()
            && self.ty() != Some(Type::Bytes)
    }

    fn noun(self) -> String {
        match self {
            Kind::Period(period, _) => format!("{}()", period.name()),
            _ => self.ty().map_or("a number".to_owned(), |ty| format!("a value of type {ty}")),
        }
    }
}

impl<'a> Typed<'a> {
    pub(crate) fn new(expr: Expr, kind: Kind<'a>, span: &Range<usize>) -> Typed<'a> {
        Typed {
            expr: expr.folded(),
            kind,
            is_field: false,
            exact: None,
            is_bytea: false,
            span: span.clone(),
        }
    }

    fn constant(&self) -> Option<&Value<'static>> {
        if let Expr::Constant(value) = &self.expr { Some(value) } else { None }
    }

    /// The expression with a period as its text.
    pub(crate) fn shown(self) -> Expr {
        match self.kind {
            Kind::Period(period, _) => Expr::PeriodText(period, Box::new(self.expr)),
            _ => self.expr,
        }
    }

    pub(crate) fn text(self) -> Expr {
        match self.kind {
            Kind::Period(..) | Kind::Plain(Type::Text | Type::Digits(_)) => self.shown(),
            kind => Expr::Text(kind.zone(), Box::new(self.expr)).folded(),
        }
    }

    /// The expression as something to calculate with, or to take the truth of.
    pub(crate) fn operand(self) -> Result<Typed<'a>, Fault> {
        match self.kind {
            Kind::Period(Period::Year, _) => {
                let year = Expr::Arithmetic(
                    super::syntax::Operator::Add,
                    Box::new([self.expr, Expr::Constant(Value::Int(1970))]),
                );
                Ok(Typed::new(year, Kind::Plain(Type::Int), &self.span))
            }
            kind if kind.is_number() || kind.is_text() => Ok(self),
            kind => Err(Fault::new(
                &self.span,
                format!("arithmetic and truth are not supported on {}", kind.noun()),
            )
            .help("compare it with a literal, or group by a period such as day(time)")),
        }
    }

    /// A literal takes its own digits when it meets a decimal.
    pub(crate) fn beside(self, other: Kind<'_>) -> Typed<'a> {
        match (self.exact, other) {
            (Some(exact), Kind::Plain(Type::Decimal(_))) => Typed {
                expr: Expr::Constant(Value::Decimal(exact)),
                kind: Kind::Plain(Type::Decimal(exact.scale())),
                ..self
            },
            _ => self,
        }
    }

    /// A date or period as the number of a period.
    fn period_number(self) -> Option<(Period, Expr)> {
        match self.kind {
            Kind::Period(period, _) => Some((period, self.expr)),
            Kind::Time(field) if field.ty == Type::Date => {
                Some((Period::Day, Expr::Period(Period::Day, Zone::UTC, Box::new(self.expr))))
            }
            _ => None,
        }
    }
}

/// The two sides of a comparison, converted so that [`Value::compare`] gives SQL's answer.
pub(crate) fn meet(left: Typed<'_>, right: Typed<'_>) -> Result<[Expr; 2], Fault> {
    let rank = |side: &Typed<'_>| {
        (side.constant().is_none(), matches!(side.kind, Kind::Time(_) | Kind::Period(..)))
    };
    if left.constant().is_some() && rank(&left) < rank(&right) {
        return meet(right, left).map(|[right, left]| [left, right]);
    }
    let (left, right) = (left.clone().beside(right.kind), right.beside(left.kind));
    match (left.kind, right.kind, right.constant()) {
        (.., Some(Value::Missing)) => Ok([left.expr, right.expr]),
        (
            Kind::Time(field) | Kind::Period(_, field),
            Kind::Unknown | Kind::Plain(_) | Kind::Time(_),
            Some(literal),
        ) => {
            let text = match (field.ty, right.kind, literal.instant()) {
                // A date has no zone, so it meets what the time's own clocks show.
                (Type::Date, Kind::Time(own), Some(instant)) if own.ty != Type::Date => {
                    let local = Value::DateTime(instant + own.format.zone.offset_ms(instant));
                    local.display(&Zone::UTC).to_string().replace('Z', "")
                }
                _ => literal.display(&Zone::UTC).to_string(),
            };
            meet_time_literal(left, field, &text).ok_or_else(|| not_a_time(&right.span, &text))
        }
        (Kind::Time(_) | Kind::Period(..), ..) | (_, Kind::Time(_) | Kind::Period(..), _) => {
            meet_times(left, right)
        }
        (Kind::Plain(Type::Bytes), _, Some(Value::Text(text))) => {
            let bytes = bytea(text).filter(|_| right.is_bytea);
            let bytes = bytes.unwrap_or_else(|| rowhouse_model::unescape(text));
            Ok([left.expr, Expr::Constant(Value::Bytes(bytes.into()))])
        }
        (Kind::Plain(Type::Digits(width)), kind, Some(_)) if kind.is_number() => {
            Ok(meet_digits(left.expr, width, right))
        }
        (Kind::Plain(Type::Bool), _, Some(Value::Text(text)))
            if let Ok(flag) = parse_as(Type::Bool, &TimeFormat::default(), text.trim()) =>
        {
            Ok([left.expr, Expr::Constant(flag.into_owned())])
        }
        (Kind::Plain(Type::Decimal(_)), _, Some(Value::Text(text)))
            if let Some(exact) = Decimal::parse(text.trim()) =>
        {
            Ok([left.expr, Expr::Constant(Value::Decimal(exact))])
        }
        (
            kind @ Kind::Plain(_),
            _,
            Some(
                literal @ (Value::Text(_)
                | Value::Date(_)
                | Value::DateTime(_)
                | Value::FineDateTime(_)),
            ),
        ) if kind.is_number() && left.constant().is_none() && !is_plain_number(literal) => {
            let text = literal.display(&Zone::UTC).to_string();
            match parse_as(Type::Float, &TimeFormat::default(), text.trim()) {
                Ok(infinity) => Ok([left.expr, Expr::Constant(infinity.into_owned())]),
                Err(_) => Err(not_a_number(kind, &right.span, &text)),
            }
        }
        _ => Ok([with_affinity_of(&right, &left), with_affinity_of(&left, &right)]),
    }
}

fn is_plain_number(value: &Value<'_>) -> bool {
    let is_number =
        |text: &str| text.contains(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok();
    matches!(value, Value::Text(text) if is_number(text.trim()))
}

/// No record could ever equal such a text, and all would be below it.
fn not_a_number(kind: Kind<'_>, span: &Range<usize>, text: &str) -> Fault {
    let help = match Period::parse(text, &Zone::UTC) {
        Some(_) => {
            "if the field counts time since 1970, give --type FIELD=unix, or in a design { type = \"datetime\", format = \
             \"unix\" }, or with \"unix_ms\", \"unix_us\" or \"unix_ns\"; for digits such as \
             20240502, give format = \"%Y%m%d\""
        }
        None => {
            "compare it with a number, or use IS NULL for a missing value; if the field holds words too, declare it as text"
        }
    };
    Fault::new(span, format!("{} cannot be compared with '{text}'", kind.noun()))
        .because(Reason::BadValue)
        .help(help)
}

fn with_affinity_of(other: &Typed<'_>, side: &Typed<'_>) -> Expr {
    if other.is_field && other.kind.is_number() && side.kind.is_text() {
        Expr::Numeric(Box::new(side.expr.clone())).folded()
    } else if other.is_field && other.kind.is_text() && side.kind.is_number() && !side.is_field {
        side.clone().text()
    } else {
        side.expr.clone()
    }
}

/// A number gets the leading zeros that make it digits, or else is compared as a number.
fn meet_digits(digits: Expr, width: u8, number: Typed<'_>) -> [Expr; 2] {
    let whole = number.exact.filter(|exact| exact.scale() == 0 && exact.units() >= 0);
    let padded = whole.map(|exact| format!("{:0width$}", exact.units(), width = width.into()));
    match padded.filter(|text| text.len() == usize::from(width)) {
        Some(text) => [digits, Expr::Constant(text.into())],
        None => [Expr::Numeric(Box::new(digits)), number.expr],
    }
}

fn meet_time_literal(time: Typed<'_>, field: Times<'_>, text: &str) -> Option<[Expr; 2]> {
    let format = field.format;
    let zone = &format.zone;
    let own_format = || match field.ty {
        Type::Date => format.parse_date(text).ok().map(|days| i64::from(days) * DAY_MS),
        _ => format.parse_datetime(text).ok().map(|(instant, _)| instant + zone.offset_ms(instant)),
    };
    let Some((period, number)) = time.clone().period_number() else {
        let literal = match format.parse_bound(text).or_else(|| format.parse_datetime(text).ok())? {
            (instant, 0) => Value::DateTime(instant),
            // It compares exactly, however coarse the field is.
            (instant, nanos) => Value::FineDateTime(FineTime::new(
                Value::DateTime(instant).nanos()? + i128::from(nanos),
                9,
            )?),
        };
        return Some([time.expr, Expr::Constant(literal)]);
    };
    let local_ms = Period::parse(text, zone).map(|(local_ms, _)| local_ms).or_else(own_format)?;
    let holding = period.number_of(&Value::DateTime(local_ms), &Zone::UTC)?;
    // A time within a period is after that period's start and before the next one's.
    let literal = if period.start(holding) == local_ms {
        Value::Int(holding)
    } else {
        Value::Float(holding as f64 + 0.5)
    };
    Some([number, Expr::Constant(literal)])
}

fn not_a_time(span: &Range<usize>, text: &str) -> Fault {
    Fault::new(span, format!("`{text}` is not a time or a period")).because(Reason::BadValue)
        .help("write ISO 8601 in quotes, to the nanosecond at most: '2018-06', '2018-06-12' or '2018-06-12T15:02:00+08:00'")
}

fn meet_times(left: Typed<'_>, right: Typed<'_>) -> Result<[Expr; 2], Fault> {
    let is_year = |side: &Typed<'_>| matches!(side.kind, Kind::Period(Period::Year, _));
    match (left.clone().period_number(), right.clone().period_number()) {
        (Some((a, left)), Some((b, right))) if a == b => Ok([left, right]),
        _ if [&left, &right]
            .iter()
            .all(|side| side.kind.ty().and_then(Type::second_digits).is_some()) =>
        {
            Ok([left.expr, right.expr])
        }
        _ if let (Kind::Time(a), Kind::Time(b)) = (left.kind, right.kind) => {
            let instant = |side: Typed<'_>, own: Times<'_>, other: Times<'_>| match own.ty {
                Type::Date => Expr::Midnight(other.format.zone.clone(), Box::new(side.expr)),
                _ => side.expr,
            };
            Ok([instant(left, a, b), instant(right, b, a)])
        }
        _ if left.kind.is_text() || right.kind.is_text() => Ok([left.text(), right.text()]),
        _ if is_year(&left) && right.kind.is_number()
            || left.kind.is_number() && is_year(&right) =>
        {
            Ok([left.operand()?.expr, right.operand()?.expr])
        }
        _ => {
            let message = format!(
                "comparing {} with {} is not supported",
                left.kind.noun(),
                right.kind.noun()
            );
            let span = left.span.start.min(right.span.start)..left.span.end.max(right.span.end);
            Err(Fault::new(&span, message)
                .help("put the same period, such as day(…), round both sides"))
        }
    }
}
