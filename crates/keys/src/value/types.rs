//! Field types, and the numbering that puts each type's values in order.

use std::fmt;
use std::str::FromStr;

use super::decimal::power_of_ten;
use super::{Decimal, Value, parse_digits};
use crate::suggest::did_you_mean;
use crate::time::{FIRST_DAY, FIRST_MS, LAST_DAY, LAST_MS};

/// The type of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Type {
    /// UTF-8 text.
    Text,
    /// Raw bytes, written in `\xNN` notation.
    Bytes,
    /// A 64-bit integer.
    Int,
    /// A 32-bit integer.
    Int32,
    /// A 16-bit integer.
    Int16,
    /// A double.
    Float,
    /// 38 digits, this many of them after the point.
    Decimal(u8),
    /// True or false.
    Bool,
    /// A day of the years 1 to 9999.
    Date,
    /// A millisecond of the years 1 to 9999.
    DateTime,
    /// Exactly this many decimal digits.
    Digits(u8),
}

const PLAIN_TYPES: [(&str, Type); 9] = [
    ("text", Type::Text),
    ("bytes", Type::Bytes),
    ("int", Type::Int),
    ("int32", Type::Int32),
    ("int16", Type::Int16),
    ("float", Type::Float),
    ("bool", Type::Bool),
    ("date", Type::Date),
    ("datetime", Type::DateTime),
];

impl Type {
    /// Whether this is `int`, `int32` or `int16`.
    pub fn is_integer(self) -> bool {
        matches!(self, Type::Int | Type::Int32 | Type::Int16)
    }

    /// Whether this is `date` or `datetime`.
    pub fn is_time(self) -> bool {
        matches!(self, Type::Date | Type::DateTime)
    }

    /// The first and last ordinal. Every type but `text` and `bytes` numbers its values in order.
    pub(crate) fn ordinals(self) -> Option<(i128, i128)> {
        Some(match self {
            Type::Text | Type::Bytes => return None,
            Type::Int => (i64::MIN.into(), i64::MAX.into()),
            Type::Int32 => (i32::MIN.into(), i32::MAX.into()),
            Type::Int16 => (i16::MIN.into(), i16::MAX.into()),
            Type::Float => (float_ordinal(f64::NEG_INFINITY), float_ordinal(f64::INFINITY)),
            Type::Decimal(_) => (-Decimal::MAX_UNITS, Decimal::MAX_UNITS),
            Type::Bool => (0, 1),
            Type::Date => (FIRST_DAY.into(), LAST_DAY.into()),
            Type::DateTime => (FIRST_MS.into(), LAST_MS.into()),
            Type::Digits(width) => (0, power_of_ten(width) - 1),
        })
    }

    /// The value with this ordinal, if there is one.
    #[inline]
    pub(crate) fn value_at(self, ordinal: i128) -> Option<Value<'static>> {
        let (first, last) = self.ordinals()?;
        if !(first..=last).contains(&ordinal) {
            return None;
        }
        Some(match self {
            Type::Text | Type::Bytes => return None,
            Type::Int | Type::Int32 | Type::Int16 => Value::Int(ordinal as i64),
            Type::Float => Value::Float(float_at(ordinal as u64)),
            Type::Decimal(scale) => Value::Decimal(Decimal::new(ordinal, scale)?),
            Type::Bool => Value::Bool(ordinal == 1),
            Type::Date => Value::Date(ordinal as i32),
            Type::DateTime => Value::DateTime(ordinal as i64),
            Type::Digits(width) => format!("{ordinal:0width$}", width = width.into()).into(),
        })
    }
}

impl Value<'_> {
    /// The value's place among the values of its type; see [`Type::ordinals`].
    #[inline]
    pub(crate) fn ordinal(&self) -> Option<i128> {
        match self {
            Value::Int(n) | Value::DateTime(n) => Some((*n).into()),
            Value::Bool(flag) => Some((*flag).into()),
            Value::Float(x) => Some(float_ordinal(*x)),
            Value::Decimal(decimal) => Some(decimal.units()),
            Value::Date(days) => Some((*days).into()),
            Value::Text(digits) => parse_digits(digits.as_bytes()),
            Value::Missing | Value::Bytes(_) => None,
        }
    }
}

const SIGN: u64 = 1 << 63;

/// The IEEE 754 bits, all inverted if the number is negative and else with the sign bit set.
fn float_ordinal(x: f64) -> i128 {
    let bits = (x + 0.0).to_bits();
    i128::from(if bits & SIGN == 0 { bits | SIGN } else { !bits })
}

fn float_at(ordinal: u64) -> f64 {
    f64::from_bits(if ordinal & SIGN == 0 { !ordinal } else { ordinal ^ SIGN }) + 0.0
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Decimal(scale) => write!(f, "decimal({scale})"),
            Type::Digits(width) => write!(f, "digits({width})"),
            plain => {
                let entry = PLAIN_TYPES.iter().find(|(_, ty)| ty == plain);
                f.write_str(entry.map_or("", |(name, _)| name))
            }
        }
    }
}

impl FromStr for Type {
    /// What is wrong and how to mend it.
    type Err = String;

    fn from_str(text: &str) -> Result<Type, String> {
        let (name, size) = match text.trim().strip_suffix(')').and_then(|t| t.split_once('(')) {
            Some((name, size)) => (name.trim(), Some(size.trim().parse::<u8>().ok())),
            None => (text.trim(), None),
        };
        let plain = PLAIN_TYPES.iter().find(|(known, _)| *known == name);
        match (name, size, plain) {
            (_, None, Some((_, ty))) => Ok(*ty),
            (_, Some(_), Some(_)) => Err(format!("`{name}` takes no size")),
            ("decimal", Some(Some(scale @ 0..=38)), _) => Ok(Type::Decimal(scale)),
            ("digits", Some(Some(width @ 1..=38)), _) => Ok(Type::Digits(width)),
            ("decimal", ..) => Err("write `decimal(SCALE)`, with a scale from 0 to 38".into()),
            ("digits", ..) => Err("write `digits(N)`, with N from 1 to 38".into()),
            _ => Err(nearest_type(name)),
        }
    }
}

fn nearest_type(name: &str) -> String {
    let usual_meaning = match name.to_ascii_lowercase().as_str() {
        "string" | "str" | "varchar" | "char" => "text",
        "integer" | "long" | "bigint" | "int64" => "int",
        "double" | "real" | "float64" => "float",
        "timestamp" | "time" => "datetime",
        "blob" | "binary" => "bytes",
        "boolean" => "bool",
        _ => name,
    };
    let names = PLAIN_TYPES.iter().map(|(name, _)| *name).chain(["decimal", "digits"]);
    did_you_mean(usual_meaning, names, "types")
}
