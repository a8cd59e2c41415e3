//! Typed values: how they compare, parse and print.

pub(crate) mod convert;
pub(crate) mod print;
pub(crate) mod types;

use crate::ValueExt;
use std::borrow::Cow;
use std::cmp::Ordering;

pub use convert::{bytea_digits, is_usual_missing, means_missing, parse_as, parse_digits};
pub use print::{Printed, push_padded};
pub use types::Type;

use crate::decimal::Decimal;
use crate::fine_time::FineTime;
use crate::time::{DAY_MS, FIRST_MS, LAST_MS, Period, Zone};

/// One value of a record, borrowed from its source where that saves a copy.
///
/// A `digits(N)` field holds [`Value::Text`], and all three integer types hold [`Value::Int`].
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Value<'a> {
    /// No value: SQL's `NULL`.
    #[default]
    Missing,
    /// True or false.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// A double. In a record it is never NaN or negative zero.
    Float(f64),
    /// An exact decimal.
    Decimal(Decimal),
    /// Days since 1970-01-01.
    Date(i32),
    /// Milliseconds since 1970-01-01T00:00:00Z.
    DateTime(i64),
    /// The value of a `datetime(6)` or `datetime(9)`.
    FineDateTime(FineTime),
    /// Text. In a record it is never empty.
    Text(Cow<'a, str>),
    /// Raw bytes. In a record they are never empty.
    Bytes(Cow<'a, [u8]>),
}

impl Value<'_> {
    /// Whether this is [`Value::Missing`].
    #[inline]
    pub fn is_missing(&self) -> bool {
        matches!(self, Value::Missing)
    }

    /// The same value, borrowing any text or bytes from `self`.
    #[inline]
    pub fn as_ref(&self) -> Value<'_> {
        match self {
            Value::Text(text) => Value::Text(Cow::Borrowed(text)),
            Value::Bytes(bytes) => Value::Bytes(Cow::Borrowed(bytes)),
            Value::Missing => Value::Missing,
            Value::Bool(flag) => Value::Bool(*flag),
            Value::Int(n) => Value::Int(*n),
            Value::Float(x) => Value::Float(*x),
            Value::Decimal(d) => Value::Decimal(*d),
            Value::Date(days) => Value::Date(*days),
            Value::DateTime(ms) => Value::DateTime(*ms),
            Value::FineDateTime(time) => Value::FineDateTime(*time),
        }
    }

    /// The same value, owning its text or bytes.
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Value::Text(text) => Value::Text(Cow::Owned(text.into_owned())),
            Value::Bytes(bytes) => Value::Bytes(Cow::Owned(bytes.into_owned())),
            Value::Missing => Value::Missing,
            Value::Bool(flag) => Value::Bool(flag),
            Value::Int(n) => Value::Int(n),
            Value::Float(x) => Value::Float(x),
            Value::Decimal(d) => Value::Decimal(d),
            Value::Date(days) => Value::Date(days),
            Value::DateTime(ms) => Value::DateTime(ms),
            Value::FineDateTime(time) => Value::FineDateTime(time),
        }
    }

    /// The bytes of a text or bytes value.
    #[inline]
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Value::Text(text) => Some(text.as_bytes()),
            Value::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// The order of `ORDER BY`: missing values, then numbers of any type by their size, then
    /// dates, times, text and bytes.
    #[inline]
    pub fn compare(&self, other: &Value<'_>) -> Ordering {
        match (self, other) {
            (Value::Int(a), Value::Int(b)) | (Value::DateTime(a), Value::DateTime(b)) => a.cmp(b),
            (Value::Text(a), Value::Text(b)) => a.as_bytes().cmp(b.as_bytes()),
            _ => self.compare_rest(other),
        }
    }

    fn compare_rest(&self, other: &Value<'_>) -> Ordering {
        use Value::{Bool, Bytes, Date, Float, Int};
        match (self, other) {
            (Bool(a), _) => Int(i64::from(*a)).compare(other),
            (_, Bool(b)) => self.compare(&Int(i64::from(*b))),
            (Float(a), Float(b)) => compare_floats(*a, *b),
            (Int(a), Float(b)) => compare_int_with_float(*a, *b),
            (Value::Decimal(a), Value::Decimal(b)) => a.compare(*b),
            (Value::Decimal(a), Int(b)) => a.compare(Decimal::from(*b)),
            (Value::Decimal(a), Float(b)) => compare_floats(a.to_f64(), *b),
            (Float(_), Int(_)) | (Int(_) | Float(_), Value::Decimal(_)) => {
                other.compare_rest(self).reverse()
            }
            (Date(a), Date(b)) => a.cmp(b),
            (Bytes(a), Bytes(b)) => a.cmp(b),
            _ => self.rank().cmp(&other.rank()).then_with(|| self.nanos().cmp(&other.nanos())),
        }
    }

    fn rank(&self) -> u8 {
        match self {
            Value::Missing => 0,
            Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::Decimal(_) => 1,
            Value::Date(_) => 2,
            Value::DateTime(_) | Value::FineDateTime(_) => 3,
            Value::Text(_) => 4,
            Value::Bytes(_) => 5,
        }
    }
}

fn compare_floats(a: f64, b: f64) -> Ordering {
    // Adding zero turns negative zero into zero.
    (a + 0.0).total_cmp(&(b + 0.0))
}

/// Exact, although a double cannot hold every `i64`.
fn compare_int_with_float(int: i64, float: f64) -> Ordering {
    let whole = float.trunc();
    i128::from(int).cmp(&(whole as i128)).then_with(|| compare_floats(whole, float))
}

impl From<i64> for Value<'_> {
    fn from(n: i64) -> Self {
        Value::Int(n)
    }
}

impl From<f64> for Value<'_> {
    fn from(x: f64) -> Self {
        Value::Float(x)
    }
}

impl From<bool> for Value<'_> {
    fn from(flag: bool) -> Self {
        Value::Bool(flag)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Value::Text(Cow::Borrowed(text))
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Value::Text(Cow::Owned(text))
    }
}

impl Period {
    /// The number of the period in which a date or time falls in `zone`.
    #[inline]
    pub fn number_of(self, value: &Value<'_>, zone: &Zone) -> Option<i64> {
        match value {
            Value::Date(days) => Some(self.number(i64::from(*days) * DAY_MS)),
            _ => {
                let instant = value.instant()?;
                Some(self.number((instant + zone.offset_ms(instant)).clamp(FIRST_MS, LAST_MS)))
            }
        }
    }
}
