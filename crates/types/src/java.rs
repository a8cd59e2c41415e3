//! A value as Java's `Bytes.toBytes` gives it.
//!
//! | Type | Java form |
//! |---|---|
//! | `text`, `digits` | UTF-8 |
//! | `bytes` | As they are |
//! | `int`, `int32`, `int16` | 8, 4 or 2 bytes of big-endian two's complement |
//! | `float` | The 8 bytes of a double; the 4 of a float are read too |
//! | `decimal` | The scale in 4 bytes, then the units in the fewest bytes of two's complement |
//! | `bool` | FF or 00 |
//! | `date`, `datetime` | Days since 1970 in 4 bytes; milliseconds since 1970 in 8 |
//! | `datetime(6)` | Microseconds since 1970 in 8 bytes |
//! | `datetime(9)` | Milliseconds in 8 bytes, and the nanoseconds within that in 4 |

use std::borrow::Cow;

use crate::{Decimal, Type, TypeExt, Value};

/// Appends the Java form of a value of type `ty`.
#[inline]
pub fn push_java(ty: Type, value: &Value<'_>, out: &mut Vec<u8>) {
    match (value, ty) {
        (Value::Int(n), Type::Int32) => out.extend_from_slice(&(*n as i32).to_be_bytes()),
        (Value::Int(n), Type::Int16) => out.extend_from_slice(&(*n as i16).to_be_bytes()),
        (Value::Int(n) | Value::DateTime(n), _) => out.extend_from_slice(&n.to_be_bytes()),
        (Value::Text(text), _) => out.extend_from_slice(text.as_bytes()),
        (Value::Bytes(bytes), _) => out.extend_from_slice(bytes),
        (Value::Float(x), _) => out.extend_from_slice(&x.to_be_bytes()),
        (Value::Bool(flag), _) => out.push(if *flag { 0xFF } else { 0 }),
        (Value::Date(days), _) => out.extend_from_slice(&days.to_be_bytes()),
        (Value::Decimal(decimal), _) => {
            let units = decimal.units();
            let sign_bits = if units < 0 { units.leading_ones() } else { units.leading_zeros() };
            out.extend_from_slice(&u32::from(decimal.scale()).to_be_bytes());
            out.extend_from_slice(&units.to_be_bytes()[(sign_bits as usize - 1) / 8..]);
        }
        (Value::FineDateTime(time), Type::FineDateTime(6)) => {
            out.extend((time.units() as i64).to_be_bytes())
        }
        (Value::FineDateTime(time), _) => {
            out.extend(time.millis().to_be_bytes());
            out.extend(time.nanos_in_millisecond().to_be_bytes());
        }
        (Value::Missing, _) => {}
    }
}

/// Reads the Java form, which is not empty.
#[inline]
pub fn read_java(ty: Type, bytes: &[u8]) -> Option<Value<'_>> {
    match ty {
        Type::Int => Some(Value::Int(i64::from_be_bytes(bytes.try_into().ok()?))),
        Type::Int32 => Some(Value::Int(i32::from_be_bytes(bytes.try_into().ok()?).into())),
        Type::Int16 => Some(Value::Int(i16::from_be_bytes(bytes.try_into().ok()?).into())),
        Type::Text => Some(str::from_utf8(bytes).ok()?.into()),
        _ => read_rarer(ty, bytes),
    }
}

fn read_rarer(ty: Type, bytes: &[u8]) -> Option<Value<'_>> {
    match (ty, bytes.len()) {
        (Type::DateTime | Type::FineDateTime(6), _) => {
            ty.value_at(i64::from_be_bytes(bytes.try_into().ok()?).into())
        }
        (Type::FineDateTime(_), 12) => {
            let millis = i64::from_be_bytes(*bytes.first_chunk()?);
            let nanos =
                Some(u32::from_be_bytes(*bytes.last_chunk()?)).filter(|n| *n < 1_000_000)?;
            ty.value_at(ty.ordinal_from(millis) + i128::from(nanos))
        }
        (Type::Date, _) => ty.value_at(i32::from_be_bytes(bytes.try_into().ok()?).into()),
        (Type::Float, 4) => {
            ty.convert_number(&Value::Float(f32::from_be_bytes(bytes.try_into().ok()?).into()))
        }
        (Type::Float, _) => {
            ty.convert_number(&Value::Float(f64::from_be_bytes(bytes.try_into().ok()?)))
        }
        (Type::Bool, 1) => Some(Value::Bool(bytes[0] != 0)),
        (Type::Bytes, _) => Some(Value::Bytes(Cow::Borrowed(bytes))),
        (Type::Digits(width), length)
            if length == width.into() && bytes.iter().all(u8::is_ascii_digit) =>
        {
            Some(str::from_utf8(bytes).ok()?.into())
        }
        (Type::Decimal(scale), 5..=20) => {
            let (stored_scale, units) = bytes.split_first_chunk()?;
            let units = units[1..]
                .iter()
                .fold(i128::from(units[0] as i8), |n, byte| n << 8 | i128::from(*byte));
            let decimal = match i32::from_be_bytes(*stored_scale) {
                same if same == scale.into() => Decimal::new(units, scale),
                other => Decimal::from_scientific(units, other.into())?.rescale(scale),
            };
            decimal.map(Value::Decimal)
        }
        _ => None,
    }
}
