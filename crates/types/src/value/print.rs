//! A value's text: what `query` prints, what `md5` digests, and what a text cell holds.

use std::fmt;
use std::io::Write;

use easy_ext::ext;

use super::types::float_ordinal;
use super::{Value, parse_digits};
use crate::fine_time::MILLISECOND_NS;
use crate::time::{DAY_MS, Period, Zone, push_datetime, push_iso};

/// A value ready to be displayed. A missing one displays as nothing.
#[derive(Clone, Copy, Debug)]
pub struct Printed<'a> {
    value: &'a Value<'a>,
    zone: &'a Zone,
}

impl Value<'_> {
    /// The value's text, with a time given in `zone`.
    pub fn display<'a>(&'a self, zone: &'a Zone) -> Printed<'a> {
        Printed { value: self, zone }
    }
}

/// For Rowhouse's own crates.
#[ext(ValueExt)]
pub impl Value<'_> {
    /// The value's place among the values of its type; see [`TypeExt::ordinals`](crate::TypeExt::ordinals).
    #[inline]
    fn ordinal(&self) -> Option<i128> {
        match self {
            Value::Int(n) | Value::DateTime(n) => Some((*n).into()),
            Value::Bool(flag) => Some((*flag).into()),
            Value::Float(x) => Some(float_ordinal(*x)),
            Value::Decimal(decimal) => Some(decimal.units()),
            Value::Date(days) => Some((*days).into()),
            Value::FineDateTime(time) => Some(time.units()),
            Value::Text(digits) => parse_digits(digits.as_bytes()),
            Value::Missing | Value::Bytes(_) => None,
        }
    }

    /// A time in milliseconds since 1970, rounded down. A date counts from its start in UTC.
    #[inline]
    fn instant(&self) -> Option<i64> {
        match self {
            Value::DateTime(instant) => Some(*instant),
            Value::FineDateTime(time) => Some(time.millis()),
            Value::Date(days) => Some(i64::from(*days) * DAY_MS),
            _ => None,
        }
    }

    /// The same in nanoseconds, and exact.
    fn nanos(&self) -> Option<i128> {
        match self {
            Value::FineDateTime(time) => Some(time.nanos()),
            _ => Some(i128::from(self.instant()?) * MILLISECOND_NS),
        }
    }

    /// Appends the value's text as UTF-8, with a time given in `zone`.
    fn print(&self, zone: &Zone, out: &mut Vec<u8>) {
        match self {
            Value::Missing => {}
            Value::Text(text) => out.extend_from_slice(text.as_bytes()),
            Value::Int(n) => out.extend_from_slice(itoa::Buffer::new().format(*n).as_bytes()),
            Value::Bool(flag) => out.extend_from_slice(if *flag { b"true" } else { b"false" }),
            Value::Date(days) => push_iso(i64::from(*days) * DAY_MS, Period::Day, out),
            Value::DateTime(ms) => push_datetime(*ms, 0, 3, zone, out),
            Value::FineDateTime(time) => {
                push_datetime(time.millis(), time.nanos_in_millisecond(), time.digits(), zone, out);
            }
            Value::Float(x) if x.is_infinite() => {
                out.extend_from_slice(if *x < 0.0 { b"-Inf" } else { b"Inf" });
            }
            Value::Float(x) => push_formatted(format_args!("{:?}", x + 0.0), out),
            Value::Decimal(decimal) => decimal.print(out),
            Value::Bytes(bytes) => {
                push_formatted(format_args!("{}", rowhouse_model::Escaped(bytes)), out);
            }
        }
    }
}

fn push_formatted(text: fmt::Arguments<'_>, out: &mut Vec<u8>) {
    out.write_fmt(text).expect("a Vec takes every write");
}

/// Appends `n` in decimal, with zeros in front up to `width` digits.
#[inline]
pub fn push_padded(n: impl itoa::Integer, width: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(n).as_bytes();
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits);
}

impl fmt::Display for Printed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Value::Text(text) = self.value {
            return f.pad(text);
        }
        let mut text = Vec::new();
        self.value.print(self.zone, &mut text);
        f.pad(&String::from_utf8_lossy(&text))
    }
}
