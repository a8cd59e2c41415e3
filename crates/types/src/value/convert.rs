//! Reading text as a type, and lossless conversions between types.

use std::borrow::Cow;

use super::{Type, Value};
use crate::TypeExt;
use crate::decimal::Decimal;
use crate::error::ValueError;
use crate::time::TimeFormat;

/// The value of 1 to 38 ASCII digits.
#[inline]
pub fn parse_digits(digits: &[u8]) -> Option<i128> {
    if digits.len() <= 18 {
        return parse_short_digits(digits).map(i128::from);
    }
    let (high, low) = digits.split_at(digits.len() - 18);
    let high = parse_digits(high).filter(|_| digits.len() <= 38)?;
    Some(high * 10i128.pow(18) + i128::from(parse_short_digits(low)?))
}

#[inline]
fn parse_short_digits(digits: &[u8]) -> Option<i64> {
    if digits.is_empty() || digits.len() > 18 {
        return None;
    }
    digits.iter().try_fold(0, |n, byte| {
        let digit = byte.wrapping_sub(b'0');
        (digit < 10).then(|| n * 10 + i64::from(digit))
    })
}

/// Reads a present value. Spellings of a missing one are the caller's business.
#[inline]
pub fn parse_as<'a>(ty: Type, time: &TimeFormat, text: &'a str) -> Result<Value<'a>, ValueError> {
    let value = match ty {
        Type::Text => Some(Value::Text(Cow::Borrowed(text))),
        Type::Int | Type::Int32 | Type::Int16 => parse_int(text).and_then(|n| ty.narrow(n)),
        Type::DateTime | Type::FineDateTime(_) => {
            return match time.parse_datetime(text)? {
                (instant, 0) if ty == Type::DateTime => Ok(Value::DateTime(instant)),
                (instant, nanos) => ty.time_at(i128::from(instant) * 1_000_000 + i128::from(nanos)),
            };
        }
        Type::Date => return time.parse_date(text).map(Value::Date),
        Type::Float => parse_float(text).map(Value::Float),
        Type::Decimal(scale) => {
            Decimal::parse(text).and_then(|d| d.rescale(scale)).map(Value::Decimal)
        }
        Type::Bool => parse_bool(text).map(Value::Bool),
        Type::Digits(width) => parse_fixed_digits(text, width),
        Type::Bytes => Some(Value::Bytes(Cow::Owned(rowhouse_model::unescape(text)))),
    };
    value.ok_or_else(|| ty.refusal())
}

#[inline]
fn parse_int(text: &str) -> Option<i64> {
    let short = match text.as_bytes() {
        [b'-', digits @ ..] => parse_short_digits(digits).map(|n| -n),
        digits => parse_short_digits(digits),
    };
    short.or_else(|| whole_number(Decimal::parse(text)?))
}

fn whole_number(decimal: Decimal) -> Option<i64> {
    decimal.rescale(0)?.units().try_into().ok()
}

fn parse_float(text: &str) -> Option<f64> {
    let x = text.parse::<f64>().ok()?;
    let overflowed = x.is_infinite() && text.bytes().any(|byte| byte.is_ascii_digit());
    (!x.is_nan() && !overflowed).then_some(x + 0.0)
}

fn parse_bool(text: &str) -> Option<bool> {
    let is_one_of = |words: [&str; 5]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_one_of(["true", "t", "yes", "y", "1"]) {
        return Some(true);
    }
    is_one_of(["false", "f", "no", "n", "0"]).then_some(false)
}

/// Spreadsheets append `.0`, which loses nothing.
fn parse_fixed_digits(text: &str, width: u8) -> Option<Value<'_>> {
    let (digits, rest) = text.split_at_checked(width.into())?;
    let only_zeros = |fraction: &str| fraction.bytes().all(|byte| byte == b'0');
    let whole = rest.is_empty() || rest.strip_prefix('.').is_some_and(only_zeros);
    (whole && digits.bytes().all(|byte| byte.is_ascii_digit())).then(|| digits.into())
}

impl Type {
    #[inline]
    fn narrow(self, n: i64) -> Option<Value<'static>> {
        let fits = match self {
            Type::Int32 => i32::try_from(n).is_ok(),
            Type::Int16 => i16::try_from(n).is_ok(),
            _ => true,
        };
        fits.then_some(Value::Int(n))
    }
}

const MISSING: [&str; 6] = ["", "NA", "N/A", "NULL", "\\N", "-"];

/// Whether `text` is one of the spellings that mean missing in every type but text.
#[inline]
pub fn is_usual_missing(text: &str) -> bool {
    // Most values start with a digit, which spares them the comparisons.
    !text.as_bytes().first().is_some_and(u8::is_ascii_digit) && MISSING.contains(&text)
}

/// Whether `text` says that a number, time or truth value is missing.
#[inline]
pub fn means_missing(text: &str) -> bool {
    if let [b'1'..=b'9', ..] | [b'-', b'0'..=b'9', ..] = text.as_bytes() {
        return false;
    }
    let text = text.trim();
    if text.starts_with('0') {
        return is_zero_date(text);
    }
    let mut words = MISSING.iter().chain(&["NaN", "-NaN", "NaT", "<NA>"]);
    words.any(|word| text.eq_ignore_ascii_case(word))
}

/// MySQL's `0000-00-00`, with any time of zeros after it.
fn is_zero_date(text: &str) -> bool {
    let is_zeros = |time: &str| time.bytes().all(|byte| b"0:. TZ".contains(&byte));
    text.strip_prefix("0000-00-00").is_some_and(is_zeros)
}

/// The digits of bytes as PostgreSQL writes them, such as `\x00ff`.
pub fn bytea_digits(text: &str) -> Option<&str> {
    let is_hex = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.strip_prefix("\\x").filter(|digits| digits.len() % 2 == 0 && digits.bytes().all(is_hex))
}
