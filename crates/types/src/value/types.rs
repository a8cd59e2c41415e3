//! Field types, and the numbering that puts each type's values in order.

use std::fmt;
use std::str::FromStr;

use easy_ext::ext;

use super::Value;
use crate::ValueError;
use crate::decimal::{Decimal, power_of_ten};
use crate::fine_time::FineTime;
use crate::suggest::did_you_mean;
use crate::time::{DAY_MS, FIRST_DAY, FIRST_INSTANT, LAST_DAY, LAST_INSTANT};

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
    /// The same with 6 or 9 digits after the second.
    FineDateTime(u8),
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

    /// Whether this is `date` or any `datetime`.
    pub fn is_time(self) -> bool {
        matches!(self, Type::Date | Type::DateTime | Type::FineDateTime(_))
    }

    /// For any `datetime`, how many digits follow the second.
    pub fn second_digits(self) -> Option<u8> {
        match self {
            Type::DateTime => Some(3),
            Type::FineDateTime(digits) => Some(digits),
            _ => None,
        }
    }
}

/// For Rowhouse's own crates.
#[ext(TypeExt)]
pub impl Type {
    /// A number or flag as a value of this type, if nothing is lost.
    fn convert_number(self, value: &Value<'_>) -> Option<Value<'static>> {
        if let (Type::Float, Value::Float(x)) = (self, value) {
            return (!x.is_nan()).then_some(Value::Float(x + 0.0));
        }
        let exact = match value {
            Value::Int(n) => Decimal::from(*n),
            Value::Bool(flag) => Decimal::from(i64::from(*flag)),
            Value::Decimal(decimal) => *decimal,
            Value::Float(x) if x.fract() == 0.0 => Decimal::new(*x as i128, 0)?,
            Value::Float(x) => Decimal::parse(&format!("{x:e}"))?,
            _ => return None,
        };
        match self {
            Type::Float => {
                let nearest = Value::Float(exact.to_f64());
                nearest.compare(value).is_eq().then_some(nearest)
            }
            Type::Decimal(scale) => exact.rescale(scale).map(Value::Decimal),
            Type::Int | Type::Int32 | Type::Int16 | Type::Bool | Type::Digits(_) => {
                self.value_at(exact.rescale(0)?.units())
            }
            Type::Text | Type::Bytes | Type::Date | Type::DateTime | Type::FineDateTime(_) => None,
        }
    }

    /// The error for a value that is not of this type.
    fn refusal(self) -> ValueError {
        ValueError::new(match (self, self.ordinals()) {
            (Type::Int32 | Type::Int16, Some((first, last))) => {
                format!("a whole number from {first} to {last}")
            }
            (Type::Decimal(scale), _) => {
                format!("a number of at most 38 digits, at most {scale} of them after the point")
            }
            (Type::Digits(width), _) => format!("exactly {width} digits"),
            (Type::Float, _) => "a number that a 64-bit float holds".into(),
            (Type::Bool, _) => "true or false".into(),
            (Type::Date, _) => "a date of the years 1 to 9999".into(),
            (Type::DateTime | Type::FineDateTime(_), _) => "a time of the years 1 to 9999".into(),
            (Type::Text, _) => "UTF-8 text".into(),
            (Type::Bytes, _) => "bytes, with \\xNN for any that do not print".into(),
            _ => "a whole number of at most 64 bits".into(),
        })
    }

    /// The first and last ordinal. Every type but `text` and `bytes` numbers its values in order.
    fn ordinals(self) -> Option<(i128, i128)> {
        Some(match self {
            Type::Text | Type::Bytes => return None,
            Type::Int => (i64::MIN.into(), i64::MAX.into()),
            Type::Int32 => (i32::MIN.into(), i32::MAX.into()),
            Type::Int16 => (i16::MIN.into(), i16::MAX.into()),
            Type::Float => (float_ordinal(f64::NEG_INFINITY), float_ordinal(f64::INFINITY)),
            Type::Decimal(_) => (-Decimal::MAX_UNITS, Decimal::MAX_UNITS),
            Type::Bool => (0, 1),
            Type::Date => (FIRST_DAY.into(), LAST_DAY.into()),
            Type::DateTime => (FIRST_INSTANT.into(), LAST_INSTANT.into()),
            Type::FineDateTime(_) => {
                (self.ordinal_from(FIRST_INSTANT), self.ordinal_from(LAST_INSTANT + 1) - 1)
            }
            Type::Digits(width) => (0, power_of_ten(width) - 1),
        })
    }

    /// For a date or time, the first ordinal at or after an instant.
    fn ordinal_from(self, instant: i64) -> i128 {
        match self.second_digits() {
            Some(digits) => i128::from(instant) * power_of_ten(digits - 3),
            None => (i128::from(instant) + i128::from(DAY_MS - 1)).div_euclid(DAY_MS.into()),
        }
    }

    /// For a date or time, the instant in which an ordinal falls, or the nearest that there is.
    #[inline]
    fn instant_of(self, ordinal: i128) -> i64 {
        let instant = match self {
            Type::Date => ordinal.saturating_mul(DAY_MS.into()),
            Type::FineDateTime(digits) => ordinal.div_euclid(power_of_ten(digits - 3)),
            _ => ordinal,
        };
        instant.clamp(FIRST_INSTANT.into(), LAST_INSTANT.into()) as i64
    }

    /// The time of `nanos` since 1970 as a value of this `datetime` type.
    fn time_at(self, nanos: i128) -> Result<Value<'static>, ValueError> {
        let step = power_of_ten(9 - self.second_digits().unwrap_or(3));
        if nanos % step != 0 {
            let unit = if step == 1000 { "microseconds" } else { "milliseconds" };
            let finer = if nanos % 1000 == 0 { 6 } else { 9 };
            return Err(ValueError::new(format!(
                "a time in whole {unit}; datetime({finer}) holds this one"
            )));
        }
        self.value_at(nanos / step).ok_or_else(|| self.refusal())
    }

    /// The value with this ordinal, if there is one.
    #[inline]
    fn value_at(self, ordinal: i128) -> Option<Value<'static>> {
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
            Type::FineDateTime(digits) => {
                Value::FineDateTime(FineTime::new(ordinal * power_of_ten(9 - digits), digits)?)
            }
            Type::Digits(width) => format!("{ordinal:0width$}", width = width.into()).into(),
        })
    }
}

const SIGN: u64 = 1 << 63;

/// The IEEE 754 bits, all inverted if the number is negative and else with the sign bit set.
pub(super) fn float_ordinal(x: f64) -> i128 {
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
            Type::FineDateTime(digits) => write!(f, "datetime({digits})"),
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
            ("datetime", Some(Some(3)), _) => Ok(Type::DateTime),
            ("datetime", Some(Some(digits @ (6 | 9))), _) => Ok(Type::FineDateTime(digits)),
            ("datetime", ..) => {
                Err("write `datetime` for milliseconds, `datetime(6)` or `datetime(9)`".into())
            }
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
