//! The running state of one aggregate in one group. States of different threads merge.

use std::cmp::Ordering;

use foldhash::HashMap;
use rowhouse_types::{Decimal, Value};

use super::groups::push_key;
use super::{Allowance, QueryError, Result};
use crate::statement::{Aggregate, Function, Overflow, summand};

#[derive(Clone, Debug)]
pub(super) enum State {
    Count(i64),
    Sum(Box<Sum>),
    /// The value so far, and how a better one compares with it.
    Extreme(Value<'static>, Ordering),
    Distinct(Box<HashMap<Box<[u8]>, Value<'static>>>),
}

/// Integers and decimals add up exactly, so their order cannot matter. Floats carry the error of
/// each addition along, as SQLite's do.
#[derive(Clone, Debug, Default)]
pub(super) struct Sum {
    count: i64,
    integers: i128,
    decimals: Option<Decimal>,
    floats: Option<(f64, f64)>,
}

impl State {
    pub(super) fn new(aggregate: &Aggregate) -> State {
        match aggregate.function {
            Function::Min => State::Extreme(Value::Missing, Ordering::Less),
            Function::Max => State::Extreme(Value::Missing, Ordering::Greater),
            _ if aggregate.distinct => State::Distinct(Box::default()),
            Function::Count => State::Count(0),
            Function::Sum | Function::Avg => State::Sum(Box::default()),
        }
    }

    #[inline]
    pub(super) fn add(
        &mut self,
        value: &Value<'_>,
        scratch: &mut Vec<u8>,
        allowance: &mut Allowance,
    ) -> Result<()> {
        match self {
            _ if value.is_missing() => {}
            State::Count(count) => *count += 1,
            State::Sum(sum) => sum.add(value)?,
            State::Extreme(best, better) => improve(best, *better, value),
            State::Distinct(seen) => {
                scratch.clear();
                push_key(value, scratch);
                if !seen.contains_key(&scratch[..]) {
                    allowance.spend(2 * scratch.len() + size_of::<Value<'_>>())?;
                    seen.insert(scratch[..].into(), value.as_ref().into_owned());
                }
            }
        }
        Ok(())
    }

    pub(super) fn merge(&mut self, other: State) -> Result<()> {
        match (&mut *self, other) {
            (State::Count(count), State::Count(more)) => *count += more,
            (State::Sum(sum), State::Sum(more)) => sum.merge(&more)?,
            (State::Distinct(seen), State::Distinct(more)) => seen.extend(*more),
            (State::Extreme(best, better), State::Extreme(value, _)) => {
                improve(best, *better, &value)
            }
            _ => unreachable!("both states are of the same aggregate"),
        }
        Ok(())
    }

    pub(super) fn finish(&self, function: Function) -> Result<Value<'_>> {
        match self {
            State::Count(count) => Ok(Value::Int(*count)),
            State::Extreme(best, _) => Ok(best.as_ref()),
            State::Sum(sum) => sum.finish(function),
            State::Distinct(seen) if function == Function::Count => {
                Ok(Value::Int(seen.len() as i64))
            }
            State::Distinct(seen) => {
                let mut values: Vec<&Value<'_>> = seen.values().collect();
                values.sort_by(|a, b| a.compare(b));
                let mut sum = Sum::default();
                values.into_iter().try_for_each(|value| sum.add(value))?;
                sum.finish(function)
            }
        }
    }
}

#[inline]
fn improve(best: &mut Value<'static>, better: Ordering, value: &Value<'_>) {
    if !value.is_missing() && (best.is_missing() || value.compare(best) == better) {
        *best = value.as_ref().into_owned();
    }
}

impl Sum {
    #[inline]
    fn add(&mut self, value: &Value<'_>) -> Result<(), Overflow> {
        match value {
            Value::Int(n) => self.integers += i128::from(*n),
            Value::Float(x) => self.add_float(*x),
            Value::Decimal(decimal) => self.add_decimal(*decimal)?,
            Value::Text(_) | Value::Bool(_) => return self.add_converted(value),
            _ => {}
        }
        self.count += 1;
        Ok(())
    }

    fn add_converted(&mut self, value: &Value<'_>) -> Result<(), Overflow> {
        self.add(&summand(value))
    }

    #[inline]
    fn add_float(&mut self, x: f64) {
        let (sum, error) = self.floats.get_or_insert_default();
        let total = *sum + x;
        *error += if sum.abs() > x.abs() { (*sum - total) + x } else { (x - total) + *sum };
        *sum = total;
    }

    fn add_decimal(&mut self, decimal: Decimal) -> Result<(), Overflow> {
        self.decimals = Some(
            self.decimals.map_or(Some(decimal), |sum| sum.checked_add(decimal)).ok_or(Overflow)?,
        );
        Ok(())
    }

    fn merge(&mut self, other: &Sum) -> Result<(), Overflow> {
        self.count += other.count;
        self.integers += other.integers;
        if let Some((sum, error)) = other.floats {
            self.add_float(sum);
            self.add_float(if error.is_finite() { error } else { 0.0 });
        }
        other.decimals.map_or(Ok(()), |decimal| self.add_decimal(decimal))
    }

    fn finish(&self, function: Function) -> Result<Value<'static>> {
        if self.count == 0 {
            return Ok(Value::Missing);
        }
        match (function, self.floats, self.decimals) {
            (Function::Sum, None, None) => i64::try_from(self.integers).map(Value::Int).map_err(|_| {
                QueryError::Compute("integer overflow: a sum needs more than 64 bits; sum(x * 1.0) gives it as a float".to_owned())
            }),
            (Function::Sum, None, Some(decimals)) => {
                let total = Decimal::new(self.integers, 0).and_then(|integers| decimals.checked_add(integers));
                Ok(Value::Decimal(total.ok_or(Overflow)?))
            }
            _ => {
                let (sum, error) = self.floats.unwrap_or_default();
                let exact = self.integers as f64 + self.decimals.map_or(0.0, Decimal::to_f64);
                let total = sum + exact + if error.is_finite() { error } else { 0.0 };
                let result = if function == Function::Avg { total / self.count as f64 } else { total };
                Ok(if result.is_nan() { Value::Missing } else { Value::Float(result) })
            }
        }
    }
}
