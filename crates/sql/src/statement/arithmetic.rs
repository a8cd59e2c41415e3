//! Arithmetic by SQLite's rules, with exact decimals.
//!
//! Integers that overflow become floats, dividing by zero gives a missing value, and text counts as
//! the number that it starts with.

use rowhouse_types::{Decimal, Value};

use super::syntax::Operator;

/// An exact result that needs more than 38 digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Overflow;

#[inline]
pub(crate) fn apply(
    operator: Operator,
    a: &Value<'_>,
    b: &Value<'_>,
) -> Result<Value<'static>, Overflow> {
    match (a, b) {
        (Value::Int(a), Value::Int(b)) => Ok(on_integers(operator, *a, *b)),
        _ => on_numbers(operator, &operand(a), &operand(b)),
    }
}

fn on_numbers(
    operator: Operator,
    a: &Value<'_>,
    b: &Value<'_>,
) -> Result<Value<'static>, Overflow> {
    match (a, b, exact(a).zip(exact(b))) {
        (Value::Missing, ..) | (_, Value::Missing, _) => Ok(Value::Missing),
        (Value::Int(a), Value::Int(b), _) => Ok(on_integers(operator, *a, *b)),
        (.., Some((a, b))) if operator != Operator::Divide => on_decimals(operator, a, b),
        _ if operator == Operator::Remainder => {
            Ok(match on_integers(operator, truncated(a), truncated(b)) {
                Value::Int(remainder) => Value::Float(remainder as f64),
                _ => Value::Missing,
            })
        }
        _ => Ok(on_floats(operator, approximate(a), approximate(b))),
    }
}

#[inline]
fn on_integers(operator: Operator, a: i64, b: i64) -> Value<'static> {
    let exact = match operator {
        Operator::Divide | Operator::Remainder if b == 0 => return Value::Missing,
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::Multiply => a.checked_mul(b),
        Operator::Divide => a.checked_div(b),
        Operator::Remainder => Some(a.wrapping_rem(b)),
    };
    exact.map_or_else(|| on_floats(operator, a as f64, b as f64), Value::Int)
}

fn on_floats(operator: Operator, a: f64, b: f64) -> Value<'static> {
    let result = match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide if b != 0.0 => a / b,
        Operator::Divide | Operator::Remainder => f64::NAN,
    };
    if result.is_nan() { Value::Missing } else { Value::Float(result + 0.0) }
}

fn on_decimals(operator: Operator, a: Decimal, b: Decimal) -> Result<Value<'static>, Overflow> {
    let result = match operator {
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_add(b.negated()),
        Operator::Multiply => a.checked_mul(b),
        Operator::Divide | Operator::Remainder => match whole_part(a).checked_rem(whole_part(b)) {
            Some(remainder) => Decimal::new(remainder, 0),
            None => return Ok(Value::Missing),
        },
    };
    result.map(Value::Decimal).ok_or(Overflow)
}

fn whole_part(decimal: Decimal) -> i128 {
    decimal.units() / 10i128.pow(decimal.scale().into())
}

fn exact(number: &Value<'_>) -> Option<Decimal> {
    match number {
        Value::Int(n) => Some(Decimal::from(*n)),
        Value::Decimal(decimal) => Some(*decimal),
        _ => None,
    }
}

fn approximate(number: &Value<'_>) -> f64 {
    match number {
        Value::Float(x) => *x,
        Value::Int(n) => *n as f64,
        Value::Decimal(decimal) => decimal.to_f64(),
        _ => 0.0,
    }
}

fn truncated(number: &Value<'_>) -> i64 {
    if let Value::Int(n) = number { *n } else { approximate(number) as i64 }
}

/// The number that a value counts as in arithmetic.
pub(crate) fn operand(value: &Value<'_>) -> Value<'static> {
    match value {
        Value::Bool(flag) => Value::Int((*flag).into()),
        Value::Text(text) => leading_number(text).0,
        other => other.as_ref().into_owned(),
    }
}

/// The number that a value counts as in a sum, where text that is no number makes the sum a float.
pub(crate) fn summand(value: &Value<'_>) -> Value<'static> {
    match value {
        Value::Text(text) => {
            whole_number(text).unwrap_or_else(|| Value::Float(approximate(&operand(value))))
        }
        other => operand(other),
    }
}

/// The number that `text` is, if it is nothing else.
pub(crate) fn whole_number(text: &str) -> Option<Value<'static>> {
    let (number, whole) = leading_number(text);
    whole.then_some(number)
}

/// The number that `text` starts with, or else 0; and whether only white space is left over.
fn leading_number(text: &str) -> (Value<'static>, bool) {
    let text = text.trim_ascii();
    let bytes = text.as_bytes();
    let signed = |at: usize| at + usize::from(matches!(bytes.get(at), Some(b'+' | b'-')));
    let digits =
        |at: usize| at + bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut end = digits(signed(0));
    if bytes.get(end) == Some(&b'.') {
        end = digits(end + 1);
    }
    if matches!(bytes.get(end), Some(b'e' | b'E')) && digits(signed(end + 1)) > signed(end + 1) {
        end = digits(signed(end + 1));
    }
    let number = text[..end]
        .parse()
        .map(Value::Int)
        .or_else(|_| text[..end].parse().map(|x: f64| Value::Float(x + 0.0)));
    number.map_or((Value::Int(0), false), |number| (number, end == text.len()))
}
