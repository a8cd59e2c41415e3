//! PostgreSQL's binary format, to and from its text format.
//!
//! Numbers are big-endian. An array is five 32-bit numbers (dimensions, whether it has nulls, the
//! elements' type, their count, the first subscript) and then each element behind its length, which
//! is -1 for null. An empty array has no dimensions, and so only three of the five.

use crate::error::{Error, Result, error, fail};
use crate::text;
use crate::types::Type;
use crate::value::Value;

/// PostgreSQL's times count from the year 2000.
const EPOCH_MICROS: i64 = 946_684_800_000_000;

/// A value of a result in the binary format.
///
/// A `regclass` or the like is sent as an OID, which its text does not tell. It is refused, unless
/// the result came from [`Query::run_with_formats`](crate::Query::run_with_formats).
pub fn to_binary(type_oid: u32, text: &str) -> Result<Vec<u8>, Error> {
    let ty = Type(type_oid);
    if ty == Type::NUMERIC {
        return numeric(text);
    }
    let value = text::parse(ty, text);
    if value.is_err() && ty.element().unwrap_or(ty).is_reg() {
        fail!("0A000", "the type {ty} has no binary format here: cast it to oid or text");
    }
    encode(ty, &value?)
}

pub(crate) fn encode(ty: Type, value: &Value) -> Result<Vec<u8>> {
    Ok(match value {
        Value::Null => Vec::new(),
        Value::Bool(bool) => vec![u8::from(*bool)],
        Value::Int(int) if ty == Type::TIMESTAMPTZ => (int - EPOCH_MICROS).to_be_bytes().into(),
        Value::Int(int) => int.to_be_bytes()[8 - width(ty)..].into(),
        Value::Float(_) if ty == Type::NUMERIC => numeric(&text::print(ty, value))?,
        Value::Float(_) if ty == Type::FLOAT4 => (value.float() as f32).to_be_bytes().into(),
        Value::Float(_) => value.float().to_be_bytes().into(),
        Value::Text(text) if ty == Type::CHAR => vec![text.bytes().next().unwrap_or(0)],
        Value::Text(text) => text.as_bytes().into(),
        Value::Array(elements, first) => {
            let Some(element) = ty.element() else {
                fail!("0A000", "a record has no binary format here: select its fields");
            };
            let has_nulls = elements.iter().any(Value::is_null).into();
            let header = match elements.len() {
                0 if !ty.is_vector() => vec![0, 0, element.0 as i32],
                count => vec![1, has_nulls, element.0 as i32, count as i32, *first],
            };
            let mut bytes: Vec<u8> = header.into_iter().flat_map(i32::to_be_bytes).collect();
            for value in elements.iter() {
                let item = encode(element, value)?;
                bytes.extend(if value.is_null() { -1 } else { item.len() as i32 }.to_be_bytes());
                bytes.extend(item);
            }
            bytes
        }
    })
}

/// A parameter in the text format.
pub fn from_binary(type_oid: u32, bytes: &[u8]) -> Result<String, Error> {
    let ty = Type(type_oid);
    let invalid = || error!("22P03", "incorrect binary data format for type {ty}");
    decode(ty, bytes).map(|value| text::print(ty, &value)).ok_or_else(invalid)
}

fn decode(ty: Type, mut bytes: &[u8]) -> Option<Value> {
    Some(match ty {
        Type::BOOL => (u8::from_be_bytes(bytes.try_into().ok()?) != 0).into(),
        Type::CHAR if bytes == [0] => "".into(),
        Type::INT2 => i32::from(i16::from_be_bytes(bytes.try_into().ok()?)).into(),
        Type::INT4 => i32::from_be_bytes(bytes.try_into().ok()?).into(),
        Type::INT8 => i64::from_be_bytes(bytes.try_into().ok()?).into(),
        Type::FLOAT4 => f64::from(f32::from_be_bytes(bytes.try_into().ok()?)).into(),
        Type::FLOAT8 => f64::from_be_bytes(bytes.try_into().ok()?).into(),
        Type::TIMESTAMPTZ => {
            let micros = decode(Type::INT8, bytes)?.int().checked_add(EPOCH_MICROS)?;
            jiff::Timestamp::from_microsecond(micros).ok().map(|_| micros)?.into()
        }
        Type::NUMERIC => {
            let words = bytes.as_chunks().0.iter().map(|word| i16::from_be_bytes(*word));
            let [count, weight, sign, _, ref digits @ ..] = words.collect::<Vec<_>>()[..] else {
                return None;
            };
            let sign = [(0, ""), (0x4000, "-")].into_iter().find(|it| it.0 == sign)?.1;
            let digits: String = digits.iter().map(|digit| format!("{digit:04}")).collect();
            let exponent = 4 * (i32::from(weight) + 1 - i32::from(count));
            format!("{sign}0{digits}e{exponent}").parse::<f64>().ok()?.into()
        }
        _ if ty.is_oid() => u32::from_be_bytes(bytes.try_into().ok()?).into(),
        _ if ty.is_string() || matches!(ty, Type::UNKNOWN | Type::JSON) => {
            str::from_utf8(bytes).ok()?.into()
        }
        _ => {
            let element = ty.element()?;
            let number = |bytes: &mut &[u8]| {
                Some(i32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?))
            };
            let dimensions = number(&mut bytes)?;
            bytes.split_off(..8)?;
            let (count, first) = match dimensions {
                0 => (0, 1),
                1 => (number(&mut bytes)?, number(&mut bytes)?),
                _ => return None,
            };
            let elements = (0..count).map(|_| match usize::try_from(number(&mut bytes)?) {
                Ok(length) => decode(element, bytes.split_off(..length)?),
                Err(_) => Some(Value::Null),
            });
            Value::Array(elements.collect::<Option<_>>()?, first)
        }
    })
}

fn width(ty: Type) -> usize {
    ty.definition().map_or(8, |definition| definition.length.clamp(1, 8) as usize)
}

/// Four 16-bit numbers (the count of digits, the first one's weight, the sign, the scale), and then
/// the digits, in base 10,000.
fn numeric(text: &str) -> Result<Vec<u8>> {
    let unsigned = text.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    if text.len() > 1000 || !whole.bytes().chain(fraction.bytes()).all(|it| it.is_ascii_digit()) {
        fail!("0A000", "the numeric {text} has no binary format here");
    }
    let left = whole.len().next_multiple_of(4);
    let right = fraction.len().next_multiple_of(4);
    let padded = format!("{whole:0>left$}{fraction:0<right$}");
    let digit = |four: &[u8]| four.iter().fold(0, |sum, it| sum * 10 + i16::from(it - b'0'));
    let sign = if text.starts_with('-') { 0x4000 } else { 0 };
    let header = [padded.len() as i16 / 4, left as i16 / 4 - 1, sign, fraction.len() as i16];
    let words = header.into_iter().chain(padded.as_bytes().chunks(4).map(digit));
    Ok(words.flat_map(i16::to_be_bytes).collect())
}
