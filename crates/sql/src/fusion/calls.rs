//! The casts and functions that heed a field's zone, or print and read values as the rest of Rowhouse does.

use std::ops::Range;

use datafusion::arrow::datatypes::{DataType, IntervalMonthDayNano};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{self as df, binary_expr};
use md5::{Digest, Md5};
use rowhouse_types::{
    DAY_MS, Decimal, Period, TimeFormat, Type, TypeExt, Value, ValueExt, Zone, parse_as,
};

use super::Rules;
use super::columns::{data_type, field_type, is_foreign, value_of, zone_name, zone_of};
use super::numbers::{Ranked, Rounding};
use super::term::Term;

type Outcome<T> = Result<T, String>;

/// A statement's one moment, and the zone of the times that come from no field.
#[derive(Clone, Debug)]
pub(super) struct Clock {
    pub now: i64,
    pub zone: Zone,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Call {
    /// With `keeps_digits`, an exact number keeps its scale.
    Cast {
        ty: Type,
        keeps_digits: bool,
        length: Option<usize>,
        may_fail: bool,
    },
    Concat,
    Now,
    Today,
    Truncate,
    Bin,
    InZone,
    FromSeconds,
    Round(Rounding),
    Sign,
    Md5,
    /// With whether the order is descending.
    Ranked(Ranked, bool),
}

impl Call {
    pub(super) const TO_TIME: Call = Call::to(Type::DateTime);
    const TO_TEXT: Call = Call::to(Type::Text);

    pub(super) const NAMED: [(&str, Call); 16] = [
        ("round", Call::Round(Rounding::Nearest)),
        ("trunc", Call::Round(Rounding::TowardsZero)),
        ("floor", Call::Round(Rounding::Down)),
        ("ceil", Call::Round(Rounding::Up)),
        ("ceiling", Call::Round(Rounding::Up)),
        ("sign", Call::Sign),
        ("md5", Call::Md5),
        ("now", Call::Now),
        ("current_timestamp", Call::Now),
        ("localtimestamp", Call::Now),
        ("current_date", Call::Today),
        ("date", Call::to(Type::Date)),
        ("date_trunc", Call::Truncate),
        ("date_bin", Call::Bin),
        ("timezone", Call::InZone),
        ("to_timestamp", Call::FromSeconds),
    ];

    const fn to(ty: Type) -> Call {
        Call::Cast { ty, keeps_digits: false, length: None, may_fail: false }
    }

    pub(super) fn named(name: &str) -> Option<Call> {
        Call::NAMED.iter().find(|(own, _)| *own == name).map(|(_, call)| *call)
    }

    pub(super) fn term(self, arguments: Vec<Term>, clock: &Clock) -> Outcome<Term> {
        let literal = |value| Ok(Term::literal(&value, &clock.zone, Rules::General));
        let text = |term: &Term| Call::TO_TEXT.term(vec![term.clone()], clock);
        let time = |term: &Term| match term.ty {
            DataType::Date32 | DataType::Timestamp(..) => Ok(term.clone()),
            DataType::Utf8View | DataType::Null => Call::TO_TIME.term(vec![term.clone()], clock),
            _ => Err("this function takes a date or a time".to_owned()),
        };
        match (self, &arguments[..]) {
            (Call::Cast { .. }, [value]) => self.cast(value.clone(), clock),
            (Call::Concat, [a, b]) if a.ty == DataType::BinaryView && a.ty == b.ty => {
                Ok(Term::new(
                    binary_expr(a.expr.clone(), df::Operator::StringConcat, b.expr.clone()),
                    a.ty.clone(),
                ))
            }
            (Call::Concat, [a, b]) => Ok(Term::new(
                binary_expr(text(a)?.expr, df::Operator::StringConcat, text(b)?.expr),
                DataType::Utf8View,
            )),
            (Call::Round(how), [number, digits @ ..]) if digits.len() < 2 => {
                how.term(number, digits.first())
            }
            (Call::Ranked(which, descending), _) => which.term(&arguments, descending),
            (Call::Sign, [number]) if number.ty.is_numeric() || number.ty.is_null() => {
                let sign =
                    |number: &Value<'_>| Ok(Value::Int(number.compare(&Value::Int(0)) as i64));
                Ok(number.clone().mapped(("sign", ()), (DataType::Int64, false), sign))
            }
            (Call::Sign, [_]) => Err("only a number has a sign".into()),
            (Call::Md5, [value]) => {
                let value =
                    if value.ty == DataType::BinaryView { value.clone() } else { text(value)? };
                Ok(value.mapped(("md5", ()), (DataType::Utf8View, false), |value| {
                    let bytes = match value {
                        Value::Text(text) => text.as_bytes(),
                        Value::Bytes(bytes) => bytes,
                        _ => &[],
                    };
                    Ok(hex::encode(Md5::digest(bytes)).into())
                }))
            }
            (Call::Now, []) => literal(Value::DateTime(clock.now)),
            (Call::Today, []) => literal(day_of(&Value::DateTime(clock.now), &clock.zone)),
            (Call::Truncate, [unit, subject]) => {
                Ok(binned(time(subject)?, Bins::of_unit(&constant_text(unit)?)?))
            }
            (Call::Bin, [stride, subject, origin @ ..]) if origin.len() < 2 => {
                let subject = time(subject)?;
                let clock = Clock { zone: zone_of(&subject.ty), ..*clock };
                let origin = origin
                    .first()
                    .map(|it| Call::TO_TIME.term(vec![it.clone()], &clock))
                    .transpose()?;
                Ok(binned(subject, Bins::of_stride(stride, origin, &clock.zone)?))
            }
            (Call::InZone, [name, subject]) => {
                let name = constant_text(name)?;
                let zone = Zone::named(&name)
                    .map_err(|help| format!("there is no zone called `{name}`; {help}"))?;
                let subject = Call::TO_TIME
                    .term(vec![subject.clone()], &Clock { zone: zone.clone(), ..*clock })?;
                let DataType::Timestamp(unit, _) = subject.ty else { return Ok(subject) };
                Ok(subject.cast(DataType::Timestamp(unit, Some(zone_name(&zone)))))
            }
            (Call::FromSeconds, [seconds]) if seconds.ty.is_numeric() => {
                let ty = data_type(Type::FineDateTime(6), &clock.zone, Rules::General);
                Ok(seconds.clone().cast(DataType::Float64).mapped(
                    ("to_timestamp", ()),
                    (ty, false),
                    |seconds| {
                        let micros = if let Value::Float(x) = seconds {
                            (x * 1e6).round() as i128
                        } else {
                            i128::MAX
                        };
                        Type::FineDateTime(6)
                            .value_at(micros)
                            .ok_or("a time is outside the years 1 to 9999".into())
                    },
                ))
            }
            (Call::FromSeconds, _) => {
                Err("to_timestamp() takes seconds since 1970; read text with CAST(… AS timestamp)"
                    .into())
            }
            _ => Err(format!("this function does not take {} arguments", arguments.len())),
        }
    }

    fn cast(self, term: Term, clock: &Clock) -> Outcome<Term> {
        let Call::Cast { mut ty, keeps_digits, length, may_fail } = self else { return Ok(term) };
        let from = field_type(&term.ty);
        match from {
            Some(own @ Type::Decimal(_)) if keeps_digits => ty = own,
            Some(Type::Int) if keeps_digits => ty = Type::Decimal(0),
            // It is the same instant, in the same zone.
            Some(own) if own.second_digits().is_some() && ty.second_digits().is_some() => ty = own,
            None if is_foreign(&term.ty) && ty != Type::Text => {
                return Err(format!("this cannot be cast to {ty}"));
            }
            _ => {}
        }
        if from == Some(ty) && length.is_none() {
            return Ok(term);
        }
        let zone = if from.is_some_and(|it| it.second_digits().is_some()) {
            zone_of(&term.ty)
        } else {
            clock.zone.clone()
        };
        let returns = data_type(ty, &zone, Rules::General);
        if from == Some(Type::Int) && ty == Type::Float {
            return Ok(term.cast(returns));
        }
        let never_falls = from.is_some_and(Type::is_time) && ty.is_time();
        let format = TimeFormat { zone, ..TimeFormat::default() };
        Ok(term.mapped(
            ("cast", (self, format.zone.to_string())),
            (returns, never_falls),
            move |value| match converted(value, ty, &format) {
                Some(Value::Text(text)) if let Some(length) = length => {
                    Ok(String::from_iter(text.chars().take(length)).into())
                }
                Some(converted) => Ok(converted),
                None if may_fail => Ok(Value::Missing),
                None => Err(format!(
                    "`{}` cannot be cast to {ty}: {}",
                    value.display(&format.zone),
                    ty.refusal()
                )),
            },
        ))
    }
}

fn constant_text(term: &Term) -> Outcome<String> {
    match term.expr.as_literal().and_then(value_of) {
        Some(Value::Text(text)) => Ok(text.into_owned()),
        _ => Err("the unit or zone must be a constant in quotes".into()),
    }
}

fn day_of(time: &Value<'_>, zone: &Zone) -> Value<'static> {
    Period::Day.number_of(time, zone).map_or(Value::Missing, |day| Value::Date(day as i32))
}

/// As in PostgreSQL, a number is rounded to the digits that the type has.
fn converted(value: &Value<'_>, ty: Type, format: &TimeFormat) -> Option<Value<'static>> {
    let rounded = |exact: Decimal| {
        let scale = if let Type::Decimal(scale) = ty { scale } else { 0 };
        ty.convert_number(&Value::Decimal(Rounding::Nearest.exact(exact, scale.into())?))
    };
    match (value, ty) {
        (_, Type::Text) => Some(value.display(&format.zone).to_string().into()),
        (Value::Text(text), Type::Decimal(_)) => rounded(Decimal::parse(text.trim())?),
        (Value::Text(text), Type::Date) => {
            Some(Value::Date(Period::parse(text, &format.zone)?.0.div_euclid(DAY_MS) as i32))
        }
        (Value::Text(text), _) if let Some(digits) = ty.second_digits() => {
            let (ms, nanos) = format.parse_bound(text)?;
            ty.value_at(
                (i128::from(ms) * 1_000_000 + i128::from(nanos))
                    .div_euclid(10i128.pow(9 - u32::from(digits))),
            )
        }
        (Value::Text(text), Type::Bytes)
            if let Some(bytes) = crate::statement::lower::bytea(text) =>
        {
            Some(Value::Bytes(bytes.into()))
        }
        (Value::Text(text), Type::Bytes) => parse_as(ty, format, text).ok().map(Value::into_owned),
        (Value::Text(text), _) => parse_as(ty, format, text.trim()).ok().map(Value::into_owned),
        (Value::Date(days), _) if ty.is_time() => {
            Some(Value::DateTime(format.zone.first_showing(i64::from(*days) * DAY_MS)))
        }
        (Value::DateTime(_) | Value::FineDateTime(_), Type::Date) => {
            Some(day_of(value, &format.zone))
        }
        (Value::Int(n), Type::Bool) => Some(Value::Bool(*n != 0)),
        (Value::Decimal(exact), Type::Float) => Some(Value::Float(exact.to_f64())),
        (Value::Decimal(exact), _) => rounded(*exact),
        (Value::Float(x), Type::Decimal(_)) if x.abs() < 1e-20 => rounded(0.into()),
        (Value::Float(x), Type::Decimal(_)) => rounded(Decimal::parse(&format!("{x:.14e}"))?),
        (Value::Float(x), _) => ty.convert_number(&Value::Float(x.round_ties_even())),
        _ => ty.convert_number(value),
    }
}

/// Stretches of time of one length, by the clocks of a zone.
#[derive(Clone, Copy, Debug)]
enum Bins {
    /// So many, counted from the month with this number.
    Months(i64, i64),
    /// So many milliseconds, from this local time. A day is one even if the clocks change in it.
    Local(i64, i64),
    /// The same from an instant, whatever the clocks do.
    Elapsed(i64, i64),
}

impl Bins {
    fn of_unit(unit: &str) -> Outcome<Bins> {
        let name = unit.trim().to_lowercase();
        Ok(match name.strip_suffix('s').unwrap_or(&name) {
            "decade" => Bins::Months(120, 0),
            "year" => Bins::Months(12, 0),
            "quarter" => Bins::Months(3, 0),
            "month" => Bins::Months(1, 0),
            "week" => Bins::Local(7 * DAY_MS, 4 * DAY_MS),
            "millisecond" => Bins::Local(1, 0),
            other if let Some(period) = Period::named(other) => {
                Bins::Local(period.shortest_ms(), 0)
            }
            _ => {
                return Err(format!(
                    "`{unit}` is no unit; write decade, year, quarter, month, week, day, hour, minute or second"
                ));
            }
        })
    }

    fn of_stride(stride: &Term, origin: Option<Term>, zone: &Zone) -> Outcome<Bins> {
        let interval = DataType::Interval(datafusion::arrow::datatypes::IntervalUnit::MonthDayNano);
        let stride = stride.expr.as_literal().and_then(|stride| stride.cast_to(&interval).ok());
        let Some(ScalarValue::IntervalMonthDayNano(Some(IntervalMonthDayNano {
            months,
            days,
            nanoseconds,
        }))) = stride
        else {
            return Err(
                "the first argument must be a constant interval, such as interval '15 minutes'"
                    .into(),
            );
        };
        let instant = |origin: Term| {
            value_of(super::sites::folded(origin).ok()?.expr.as_literal()?)?.instant()
        };
        let origin =
            origin.map(|it| instant(it).ok_or("the origin must be a constant time")).transpose()?;
        let local = origin.map_or(0, |origin| origin + zone.offset_ms(origin));
        let ms = i64::from(days) * DAY_MS + nanoseconds / 1_000_000;
        let month = Period::Month.number(local);
        match (months, origin) {
            (1.., _) if ms == 0 && Period::Month.start(month) == local => {
                Ok(Bins::Months(months.into(), month))
            }
            (0, Some(origin)) if ms > 0 && ms % DAY_MS != 0 && nanoseconds % 1_000_000 == 0 => {
                Ok(Bins::Elapsed(ms, origin))
            }
            (0, _) if ms > 0 && nanoseconds % 1_000_000 == 0 => Ok(Bins::Local(ms, local)),
            _ => {
                Err("a bin must be whole milliseconds, or whole months from the start of one"
                    .into())
            }
        }
    }

    #[inline]
    /// `last` is the local times of the last bin of days or months, and its start.
    fn start(self, instant: i64, zone: &Zone, last: &mut (Range<i64>, i64)) -> i64 {
        let local = instant + zone.offset_ms(instant);
        let (start, end) = match self {
            _ if last.0.contains(&local) => return last.1,
            Bins::Months(months, first) => {
                let month = Period::Month
                    .number(local.clamp(rowhouse_types::FIRST_MS, rowhouse_types::LAST_MS));
                let month = month - (month - first).rem_euclid(months);
                (Period::Month.start(month), Period::Month.start(month + months))
            }
            Bins::Local(ms, origin) if ms % DAY_MS == 0 => {
                let start = local - (local - origin).rem_euclid(ms);
                (start, start + ms)
            }
            Bins::Local(ms, origin) => return instant - (local - origin).rem_euclid(ms),
            Bins::Elapsed(ms, origin) => return instant - (instant - origin).rem_euclid(ms),
        };
        *last = (start..end, zone.first_showing(start));
        last.1
    }
}

/// The start of each time's bin. That of a date is a date.
fn binned(times: Term, bins: Bins) -> Term {
    let zone = zone_of(&times.ty);
    times.rising(("bin", bins), move |instant, last| bins.start(instant, &zone, last))
}
