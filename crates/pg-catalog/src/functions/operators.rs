//! Comparisons and arithmetic.

use super::{Call, Definition, ok};
use crate::error::{Result, fail, unsupported};
use crate::text;
use crate::types::Type;
use crate::value::Value;

pub(super) const ALL: &[Definition] = &[
    ("=(T, T) bool", |c| ok(c[0] == c[1])),
    ("<>(T, T) bool", |c| ok(c[0] != c[1])),
    ("<(T, T) bool", |c| ok(c[0] < c[1])),
    ("<=(T, T) bool", |c| ok(c[0] <= c[1])),
    (">(T, T) bool", |c| ok(c[0] > c[1])),
    (">=(T, T) bool", |c| ok(c[0] >= c[1])),
    ("IS NOT DISTINCT FROM(T, T) bool!", |c| ok(c[0] == c[1])),
    ("IS DISTINCT FROM(T, T) bool!", |c| ok(c[0] != c[1])),
    ("IS NULL(any) bool!", |c| ok(c[0].is_null())),
    ("NOT(bool) bool", |c| ok(!c[0].is_true())),
    ("nullif(T, T) T!", |c| ok((c[0] != c[1]).then(|| c[0].clone()))),
    ("least(T, T*) T!", |c| ok(c.args.iter().min().cloned())),
    ("greatest(T, T*) T!", |c| ok(c.args.iter().filter_map(Value::present).max().cloned())),
    ("+(N) N", |c| ok(c[0].clone())),
    ("-(N) N", |c| calculate(c, |a, _| a.checked_neg(), |a, _| -a)),
    ("abs(N) N", |c| calculate(c, |a, _| a.checked_abs(), |a, _| a.abs())),
    ("+(N, N) N", |c| calculate(c, i64::checked_add, |a, b| a + b)),
    ("-(N, N) N", |c| calculate(c, i64::checked_sub, |a, b| a - b)),
    ("*(N, N) N", |c| calculate(c, i64::checked_mul, |a, b| a * b)),
    ("/(N, N) N", |c| divide(c, i64::checked_div, |a, b| a / b)),
    ("%|mod(N, N) N", |c| divide(c, |a, b| Some(a.wrapping_rem(b)), |a, b| a % b)),
    ("&(N, N) N", |c| bitwise(c, |a, b| a & b)),
    ("|(N, N) N", |c| bitwise(c, |a, b| a | b)),
    ("<<(N, N) N", |c| bitwise(c, |a, b| a.wrapping_shl(b as u32))),
    (">>(N, N) N", |c| bitwise(c, |a, b| a.wrapping_shr(b as u32))),
    ("round(numeric, int4?) numeric", |c| {
        let scale = 10_f64.powi(c[1].int().clamp(-15, 15) as i32);
        ok((c[0].float() * scale).round() / scale)
    }),
    ("round(float8) float8", |c| ok(c[0].float().round_ties_even())),
    ("floor(N) N", |c| calculate(c, |a, _| Some(a), |a, _| a.floor())),
    ("ceil|ceiling(N) N", |c| calculate(c, |a, _| Some(a), |a, _| a.ceil())),
    ("now|current_timestamp() timestamptz", |c| ok(c.catalog.now.as_microsecond())),
];

type OnInts = fn(i64, i64) -> Option<i64>;
type OnFloats = fn(f64, f64) -> f64;

fn calculate(call: &Call, on_ints: OnInts, on_floats: OnFloats) -> Result<Value> {
    if call.result.is_integer() {
        return text::integer(call.result, on_ints(call[0].int(), call[1].int()));
    }
    let float = on_floats(call[0].float(), call[1].float());
    if call.result != Type::NUMERIC {
        return ok(float);
    }
    if float.abs() >= 1e15 {
        unsupported!("a numeric of more than 15 digits");
    }
    // Rounding to the digits that a float is sure of makes 0.1 + 0.2 equal 0.3.
    ok(format!("{float:.14e}").parse::<f64>().unwrap_or(float))
}

fn divide(call: &Call, on_ints: OnInts, on_floats: OnFloats) -> Result<Value> {
    if call[1].float() == 0.0 {
        fail!("22012", "division by zero");
    }
    calculate(call, on_ints, on_floats)
}

fn bitwise(call: &Call, operator: fn(i64, i64) -> i64) -> Result<Value> {
    if !call.result.is_integer() {
        fail!("42883", "there are no bitwise operators for {}", call.result);
    }
    text::integer(call.result, Some(operator(call[0].int(), call[1].int())))
}
