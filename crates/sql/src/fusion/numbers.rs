//! Rounding that keeps exact numbers exact, and percentiles.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Float64Array, UInt32Array};
use datafusion::arrow::compute::{SortOptions, cast, partition, sort_to_indices, take};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::Result;
use rowhouse_types::{Decimal, Type, Value, Zone};

use super::Rules;
use super::columns::{data_type, field_type, value_of};
use super::term::Term;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Rounding {
    /// A half goes away from zero.
    Nearest,
    TowardsZero,
    Down,
    Up,
}

impl Rounding {
    /// To so many digits after the point, or before it if that is below zero.
    pub(super) fn exact(self, number: Decimal, digits: i64) -> Option<Decimal> {
        let dropped = i64::from(number.scale()).saturating_sub(digits);
        if dropped <= 0 {
            return Some(number);
        }
        let step = 10i128.checked_pow(dropped.min(99) as u32).unwrap_or(i128::MAX);
        let (kept, rest) = (number.units() / step, number.units() % step);
        let goes_on = match self {
            Rounding::Nearest => dropped <= 38 && rest.abs() >= step / 2,
            Rounding::TowardsZero => false,
            Rounding::Down => rest < 0,
            Rounding::Up => rest > 0,
        };
        Decimal::from_scientific(kept + i128::from(goes_on) * rest.signum(), digits.max(-38))
    }

    /// A float is rounded as it prints, so 1.005 gives 1.01.
    fn float(self, x: f64, digits: i64) -> f64 {
        match (self, digits) {
            (Rounding::Nearest, 0) => x.round(),
            (Rounding::TowardsZero, 0) => x.trunc(),
            (Rounding::Down, 0) => x.floor(),
            (Rounding::Up, 0) => x.ceil(),
            _ => {
                let printed = format!("{x:e}");
                let rounded = printed.split_once('e').and_then(|(start, power)| {
                    let power = power.parse::<i64>().ok()?;
                    let start = self.exact(Decimal::parse(start)?, digits.saturating_add(power))?;
                    format!("{start}e{power}").parse().ok()
                });
                rounded.unwrap_or(x)
            }
        }
    }

    pub(super) fn term(self, number: &Term, digits: Option<&Term>) -> Result<Term, String> {
        let zero = Term::literal(&Value::Int(0), &Zone::UTC, Rules::General);
        let digits = digits.unwrap_or(&zero);
        let ty = match (field_type(&number.ty), digits.expr.as_literal().and_then(value_of)) {
            _ if !matches!(digits.ty, DataType::Int64 | DataType::Null) => {
                return Err("the count of digits must be a whole number".into());
            }
            (Some(Type::Decimal(_)), Some(Value::Int(n))) => Type::Decimal(n.clamp(0, 38) as u8),
            (Some(own @ (Type::Decimal(_) | Type::Int | Type::Float)), _) => own,
            _ if number.ty.is_null() => Type::Float,
            _ => return Err("only a number can be rounded".into()),
        };
        let (arguments, ty) =
            (vec![number.clone(), digits.clone()], data_type(ty, &Zone::UTC, Rules::General));
        Ok(Term::calling(("round", self), arguments, ty, move |row| {
            let exact = |number, digits| {
                self.exact(number, digits)
                    .map(Value::Decimal)
                    .ok_or("a number has over 38 digits".into())
            };
            match (&row[0], &row[1]) {
                (Value::Float(x), Value::Int(digits)) => {
                    Ok(Value::Float(self.float(*x, *digits) + 0.0))
                }
                (Value::Decimal(number), Value::Int(digits)) => exact(*number, *digits),
                (Value::Int(n), Value::Int(digits)) => exact((*n).into(), *digits),
                _ => Ok(Value::Missing),
            }
        }))
    }
}

/// The aggregates that take `WITHIN GROUP`. Each works on the list of a group's values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ranked {
    Continuous,
    Discrete,
    Mode,
}

impl Ranked {
    pub(super) const NAMED: [(&str, Ranked); 3] = [
        ("percentile_cont", Ranked::Continuous),
        ("percentile_disc", Ranked::Discrete),
        ("mode", Ranked::Mode),
    ];

    pub(super) fn term(self, arguments: &[Term], descending: bool) -> Result<Term, String> {
        let constant = |share: &Term| match value_of(share.expr.as_literal()?)? {
            Value::Float(x) => Some(x),
            Value::Int(n) => Some(n as f64),
            Value::Decimal(exact) => Some(exact.to_f64()),
            _ => None,
        };
        let (lists, share) = match (self, arguments) {
            (Ranked::Mode, [lists]) => (lists, Some(0.0)),
            (Ranked::Mode, _) => return Err("mode() takes no argument".into()),
            (_, [lists, share]) => (lists, constant(share).filter(|it| (0.0..=1.0).contains(it))),
            _ => (&arguments[0], None),
        };
        let share = share.ok_or("a percentile takes one constant from 0 to 1")?;
        let DataType::List(item) = &lists.ty else { return Err("this has no values".into()) };
        let ty = match (self, item.data_type()) {
            (Ranked::Continuous, own) if own.is_numeric() || own.is_null() => DataType::Float64,
            (Ranked::Continuous, own) if !matches!(own, DataType::Duration(_)) => {
                return Err("only numbers have values in between; take percentile_disc()".into());
            }
            (_, own) => own.clone(),
        };
        let identity = ("ranked", (self, share, descending));
        Ok(Term::on_arrays(identity, vec![lists.expr.clone()], ty.clone(), move |arrays| {
            let lists = arrays[0].as_list::<i32>();
            if self == Ranked::Continuous {
                let share = if descending { 1.0 - share } else { share };
                let each =
                    lists.iter().map(|values| values.map_or(Ok(None), |it| between(&it, share)));
                let floats: ArrayRef = Arc::new(each.collect::<Result<Float64Array>>()?);
                return Ok(cast(&through_integers(&floats, &ty)?, &ty)?);
            }
            let place = |(values, start): (Option<ArrayRef>, &i32)| {
                let place = values.map_or(Ok(None), |it| self.pick(&it, share, descending))?;
                Ok(place.map(|place| *start as u32 + place))
            };
            let places = lists
                .iter()
                .zip(lists.value_offsets())
                .map(place)
                .collect::<Result<UInt32Array>>()?;
            Ok(take(lists.values(), &places, None)?)
        }))
    }

    /// The place of the value that is meant.
    fn pick(self, values: &ArrayRef, share: f64, descending: bool) -> Result<Option<u32>> {
        let count = values.len() - values.logical_null_count();
        let order = SortOptions { descending, nulls_first: false };
        let places = sort_to_indices(values, Some(order), None)?.slice(0, count);
        let rank = match self {
            Ranked::Mode => {
                let runs = partition(&[take(values, &places, None)?])?.ranges();
                runs.into_iter().rev().max_by_key(|run| run.len()).map_or(0, |run| run.start)
            }
            _ => ((share * count as f64).ceil() as usize).saturating_sub(1),
        };
        Ok(places.values().get(rank).copied())
    }
}

/// Arrow casts between durations and floats only so.
fn through_integers(array: &ArrayRef, if_duration: &DataType) -> Result<ArrayRef> {
    match if_duration {
        DataType::Duration(_) => Ok(cast(array, &DataType::Int64)?),
        _ => Ok(array.clone()),
    }
}

fn between(values: &ArrayRef, share: f64) -> Result<Option<f64>> {
    let floats = cast(&through_integers(values, values.data_type())?, &DataType::Float64)?;
    let mut floats = Vec::from_iter(floats.as_primitive::<Float64Type>().iter().flatten());
    let Some(last) = floats.len().checked_sub(1) else { return Ok(None) };
    let rank = share * last as f64;
    let (_, &mut low, higher) = floats.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let high = higher.iter().copied().min_by(f64::total_cmp).filter(|_| rank.fract() > 0.0);
    Ok(Some(high.map_or(low, |high| low + rank.fract() * (high - low))))
}
