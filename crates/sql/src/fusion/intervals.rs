//! Intervals, which are added, multiplied and printed as in PostgreSQL.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, IntervalMonthDayNanoArray, StringViewArray,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    DataType, Float64Type, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit,
    TimeUnit,
};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::Expr;
use rowhouse_types::{DAY_MS, FIRST_MS, LAST_MS, Period, Type, TypeExt, Value, ValueExt, Zone};

use super::builder::Builder;
use super::columns::{Values, field_type, zone_of};
use super::error;
use super::term::Term;
use crate::statement::Operator;

const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;

const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);
const OUT_OF_RANGE: &str = "a date or time is outside the years 1 to 9999";

/// The arithmetic that Arrow lacks, or that it fails at where the clocks change.
pub(super) fn calculated(operator: Operator, left: &Term, right: &Term) -> Option<Term> {
    use DataType::{Date32, Duration, Int64, Interval, Timestamp};
    use Operator::{Add, Divide, Multiply, Subtract};
    let sign = if operator == Subtract { -1 } else { 1 };
    Some(match (&left.ty, operator, &right.ty) {
        (Interval(_), Add, Timestamp(..)) | (Int64, Add, Date32) => {
            return calculated(operator, right, left);
        }
        (factor, Multiply, Interval(_) | Duration(_)) if factor.is_numeric() => {
            return calculated(operator, right, left);
        }
        (Timestamp(..), Add | Subtract, Interval(_)) => shifted(left, right, sign),
        (Interval(_) | Duration(_), Multiply | Divide, factor) if factor.is_numeric() => {
            scaled(left, right, operator == Divide)
        }
        (Date32, Add | Subtract, Int64) => {
            Term::calling(("days", sign), vec![left.clone(), right.clone()], Date32, move |row| {
                let [Value::Date(date), Value::Int(days)] = row else { return Ok(Value::Missing) };
                let day = i128::from(*date) + i128::from(*days) * i128::from(sign);
                Type::Date.value_at(day).ok_or(OUT_OF_RANGE.into())
            })
        }
        _ => return None,
    })
}

fn shifted(times: &Term, intervals: &Term, sign: i64) -> Term {
    let is_coarse = matches!(
        intervals.expr.as_literal(),
        Some(ScalarValue::IntervalMonthDayNano(Some(it))) if it.nanoseconds % 1_000_000 == 0
    );
    let ty = match &times.ty {
        DataType::Timestamp(TimeUnit::Millisecond, zone) if !is_coarse => {
            DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
        }
        own => own.clone(),
    };
    let (zone, own) = (zone_of(&ty), field_type(&ty).unwrap_or(Type::DateTime));
    let step = 10i128.pow(9 - u32::from(own.second_digits().unwrap_or(3)));
    let arguments = vec![times.expr.clone(), intervals.expr.clone()];
    Term::on_arrays(("shift", sign), arguments, ty.clone(), move |arrays| {
        let (times, mut out) = (Values::of(&arrays[0])?, Builder::new(&ty));
        for (row, interval) in parts(&arrays[1])?.into_iter().enumerate() {
            let time =
                times.get(row).nanos().zip(interval).map_or(Some(Value::Missing), |(time, by)| {
                    own.value_at(
                        shift(time, by.map(|it| it * i128::from(sign)), &zone)?.div_euclid(step),
                    )
                });
            time.filter(|time| out.push(time)).ok_or_else(|| error::compute(OUT_OF_RANGE))?;
        }
        out.finish()
    })
}

/// Months and days go by the zone's calendar, and keep the time of day. Of two instants that show
/// it the later is taken, and one that the clocks skip is read by the offset before.
fn shift(mut nanos: i128, [months, days, rest]: [i128; 3], zone: &Zone) -> Option<i128> {
    for (months, days) in
        [(months as i64, 0), (0, days as i64)].into_iter().filter(|it| *it != (0, 0))
    {
        let instant = nanos.div_euclid(1_000_000) as i64;
        let mut local = instant + zone.offset_ms(instant) + days * DAY_MS;
        if months != 0 {
            let month = Period::Month.number(local.clamp(FIRST_MS, LAST_MS));
            let known = Period::Month.number(FIRST_MS)..Period::Month.number(LAST_MS);
            let target = Some(month + months).filter(|it| known.contains(it))?;
            let [start, first, next] =
                [month, target, target + 1].map(|it| Period::Month.start(it));
            let day = (first + local - start).div_euclid(DAY_MS).min(next / DAY_MS - 1);
            local = day * DAY_MS + local.rem_euclid(DAY_MS);
        }
        let local = Some(local).filter(|it| (FIRST_MS..=LAST_MS).contains(it))?;
        let [before, after] = [local - DAY_MS, local + DAY_MS].map(|it| zone.offset_ms(it));
        let offset =
            if before == after || zone.offset_ms(local - after) == after { after } else { before };
        nanos += i128::from(local - offset - instant) * 1_000_000;
    }
    Some(nanos + rest)
}

/// A fraction of a month goes to the days, 30 to the month, and that of a day to the time.
fn scaled(intervals: &Term, factors: &Term, divides: bool) -> Term {
    let arguments = vec![intervals.expr.clone(), factors.clone().cast(DataType::Float64).expr];
    Term::on_arrays(("scale", divides), arguments, INTERVAL, move |arrays| {
        let scale = |(interval, factor): (Option<[i128; 3]>, Option<f64>)| {
            let Some((interval, factor)) = interval.zip(factor.filter(|it| !divides || *it != 0.0))
            else {
                return Ok(None);
            };
            let [months, days, nanos] =
                interval.map(|it| if divides { it as f64 / factor } else { it as f64 * factor });
            let days = days + (months.fract() * 30e6).round() / 1e6;
            let micros = ((nanos + days.fract() * DAY as f64) / 1e3).round();
            match months.abs().max(days.abs()) < i32::MAX.into() && micros.abs() < 9e15 {
                true => Ok(Some(IntervalMonthDayNano::new(
                    months as i32,
                    days as i32,
                    micros as i64 * 1000,
                ))),
                false => Err(error::compute("an interval is too long")),
            }
        };
        let pairs = parts(&arrays[0])?.into_iter().zip(arrays[1].as_primitive::<Float64Type>());
        Ok(Arc::new(pairs.map(scale).collect::<Result<IntervalMonthDayNanoArray>>()?))
    })
}

/// What `extract` gives of an interval. `None` for a unit that it does not have.
pub(super) fn extracted(unit: &str, intervals: Expr) -> Option<Term> {
    let (ty, part): (_, fn([i128; 3]) -> f64) = match unit {
        "year" => (DataType::Int64, |[months, ..]| (months / 12) as f64),
        "month" => (DataType::Int64, |[months, ..]| (months % 12) as f64),
        "day" => (DataType::Int64, |[_, days, _]| days as f64),
        "hour" => (DataType::Int64, |[.., nanos]| (nanos / (3600 * SECOND)) as f64),
        "minute" => (DataType::Int64, |[.., nanos]| (nanos / (60 * SECOND) % 60) as f64),
        "second" => (DataType::Float64, |[.., nanos]| (nanos % (60 * SECOND)) as f64 / 1e9),
        "millisecond" => (DataType::Float64, |[.., nanos]| (nanos % (60 * SECOND)) as f64 / 1e6),
        "microsecond" => (DataType::Int64, |[.., nanos]| (nanos % (60 * SECOND) / 1000) as f64),
        // A year has 365.25 days, and any other month 30.
        "epoch" => (DataType::Float64, |[months, days, nanos]| {
            (months / 12 * DAY * 1461 / 4 + (months % 12 * 30 + days) * DAY + nanos) as f64 / 1e9
        }),
        _ => return None,
    };
    Some(Term::on_arrays(("extract", unit), vec![intervals], ty.clone(), move |arrays| {
        let values = parts(&arrays[0])?.into_iter().map(|it| it.map(part));
        Ok(cast(&Float64Array::from_iter(values), &ty)?)
    }))
}

/// The months, days and nanoseconds of intervals, or of the differences of times.
fn parts(array: &ArrayRef) -> Result<Vec<Option<[i128; 3]>>> {
    let DataType::Duration(unit) = array.data_type() else {
        let intervals = cast(array, &INTERVAL)?;
        let each = intervals.as_primitive::<IntervalMonthDayNanoType>().iter();
        let split =
            |it: IntervalMonthDayNano| [it.months.into(), it.days.into(), it.nanoseconds.into()];
        return Ok(each.map(|it| it.map(split)).collect());
    };
    let step = match unit {
        TimeUnit::Second => SECOND,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    };
    let counts = cast(array, &DataType::Int64)?;
    let nanos = counts.as_primitive::<Int64Type>().iter().map(|it| Some(i128::from(it?) * step));
    Ok(nanos.map(|it| it.map(|nanos| [0, nanos / DAY, nanos % DAY])).collect())
}

/// The text of values that no field has.
pub(super) fn as_text(array: &ArrayRef) -> Result<ArrayRef> {
    let texts: StringViewArray = match array.data_type() {
        DataType::Interval(_) | DataType::Duration(_) => {
            parts(array)?.into_iter().map(|it| it.map(text)).collect()
        }
        DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..) => {
            return Err(error::compute(
                "a result cannot be an array; string_agg() joins values as text",
            ));
        }
        _ => {
            let formatter = ArrayFormatter::try_new(array, &FormatOptions::default())?;
            let text = |row| array.is_valid(row).then(|| formatter.value(row).try_to_string());
            (0..array.len()).map(|row| text(row).transpose()).collect::<Result<_, _>>()?
        }
    };
    Ok(Arc::new(texts))
}

fn text([months, days, nanos]: [i128; 3]) -> String {
    let counts = [(months / 12, "year"), (months % 12, "mon"), (days, "day")];
    let spell =
        |(count, unit): (i128, _)| format!("{count} {unit}{}", if count == 1 { "" } else { "s" });
    let mut parts = Vec::from_iter(counts.into_iter().filter(|(count, _)| *count != 0).map(spell));
    if nanos != 0 || parts.is_empty() {
        let sign = if nanos < 0 { "-" } else { "" };
        let seconds = nanos.abs() / SECOND;
        let fraction = format!(".{:09}", nanos.abs() % SECOND);
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        let clock = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        parts.push(format!("{sign}{clock}{fraction}"));
    }
    parts.join(" ")
}
