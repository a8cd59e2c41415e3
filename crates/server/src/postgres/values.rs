//! Values in PostgreSQL's text and binary formats.

use std::borrow::Cow;

use bytes::Buf;
use rowhouse_types::{
    DAY_MS, Decimal, FineTime, TimeFormat, Type, TypeExt, Value, ValueExt, Zone, parse_as,
};

use super::{Failure, Result};

const BOOL: u32 = 16;
const BYTEA: u32 = 17;
pub(super) const INT8: u32 = 20;
const INT2: u32 = 21;
const INT4: u32 = 23;
pub(super) const TEXT: u32 = 25;
const FLOAT4: u32 = 700;
pub(super) const FLOAT8: u32 = 701;
pub(super) const UNKNOWN: u32 = 705;
const VARCHAR: u32 = 1043;
const DATE: u32 = 1082;
pub(super) const TIMESTAMP: u32 = 1114;
pub(super) const TIMESTAMPTZ: u32 = 1184;
pub(super) const INTERVAL: u32 = 1186;
pub(super) const NUMERIC: u32 = 1700;
const UUID: u32 = 2950;
/// `name`, `json` and `character`, whose binary format is their text too.
const OTHER_TEXTS: [u32; 3] = [19, 114, 1042];

/// Each type with that of its arrays.
const ARRAYS: [(u32, u32); 14] = [
    (BOOL, 1000),
    (BYTEA, 1001),
    (INT2, 1005),
    (INT4, 1007),
    (TEXT, 1009),
    (VARCHAR, 1015),
    (INT8, 1016),
    (FLOAT4, 1021),
    (FLOAT8, 1022),
    (TIMESTAMP, 1115),
    (DATE, 1182),
    (TIMESTAMPTZ, 1185),
    (NUMERIC, 1231),
    (UUID, 2951),
];

/// Dates and times count from the start of 2000.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i128 = EPOCH_DAYS as i128 * DAY_MS as i128 * 1000;

pub(super) fn oid_of(ty: Option<Type>) -> u32 {
    match ty {
        Some(Type::Bool) => BOOL,
        Some(Type::Bytes) => BYTEA,
        Some(Type::Int16) => INT2,
        Some(Type::Int32) => INT4,
        Some(Type::Int) => INT8,
        Some(Type::Float) => FLOAT8,
        Some(Type::Decimal(_)) => NUMERIC,
        Some(Type::Date) => DATE,
        Some(Type::DateTime | Type::FineDateTime(_)) => TIMESTAMPTZ,
        _ => TEXT,
    }
}

/// What stands in a type's brackets, as PostgreSQL packs it. -1 for nothing.
pub(super) fn modifier_of(ty: Option<Type>) -> i32 {
    match ty {
        Some(Type::Decimal(scale)) => (i32::from(Decimal::MAX_DIGITS) << 16 | i32::from(scale)) + 4,
        Some(Type::DateTime) => 3,
        _ => -1,
    }
}

pub(super) fn array_of(oid: u32) -> u32 {
    ARRAYS.iter().find(|it| it.0 == oid).map_or(0, |it| it.1)
}

fn element_of(oid: u32) -> Option<u32> {
    ARRAYS.iter().find(|it| it.1 == oid).map(|it| it.0)
}

pub(super) fn is_integer(oid: u32) -> bool {
    matches!(oid, INT2 | INT4 | INT8)
}

/// -1 if it varies.
pub(super) fn size_of_type(oid: u32) -> i16 {
    match oid {
        BOOL => 1,
        INT2 => 2,
        INT4 | DATE => 4,
        INT8 | FLOAT8 | TIMESTAMP | TIMESTAMPTZ => 8,
        _ => -1,
    }
}

/// Any value of a type that is not text.
pub(super) fn sample(oid: u32) -> Option<Value<'static>> {
    Some(match oid {
        BOOL => Value::Bool(true),
        BYTEA => Value::Bytes(vec![1].into()),
        INT2 | INT4 | INT8 => Value::Int(1),
        FLOAT4 | FLOAT8 => Value::Float(1.0),
        NUMERIC => Value::Decimal(1.into()),
        DATE => Value::Date(0),
        TIMESTAMP | TIMESTAMPTZ => Value::DateTime(0),
        INTERVAL => "1 day".into(),
        _ => return None,
    })
}

pub(super) fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| {
        Failure::new(
            "22021",
            format!("a text is not UTF-8, from its byte {} on", error.valid_up_to() + 1),
        )
    })
}

/// The value of a parameter. A time with no offset stays a text, and gets the zone of what it meets.
pub(super) fn decode(oid: u32, is_binary: bool, bytes: &[u8]) -> Result<Value<'_>> {
    if element_of(oid).is_some() {
        return Err(Failure::unsupported("an array other than in `= ANY(…)` or `<> ALL(…)`"));
    }
    if is_binary {
        return decode_binary(oid, bytes);
    }
    let text = utf8(bytes)?;
    let value = match decode_text(oid, &TimeFormat::default(), text) {
        // It may be in a field's own format.
        Err(_)
            if matches!(oid, DATE | TIMESTAMP | TIMESTAMPTZ)
                && text.contains(|c: char| c.is_ascii_digit()) =>
        {
            text.into()
        }
        value => value?,
    };
    let has_offset =
        || text.get(10..).is_some_and(|clock| clock.contains(['+', '-', 'Z', 'z', 'U', 'G']));
    Ok(if matches!(oid, TIMESTAMP | TIMESTAMPTZ) && !has_offset() { text.into() } else { value })
}

pub(super) fn decode_text<'a>(oid: u32, format: &TimeFormat, text: &'a str) -> Result<Value<'a>> {
    let refused = |code, expected: &dyn std::fmt::Display| {
        Failure::new(
            code,
            format!("`{}` is no value of this type: {expected}", rowhouse_types::clipped(text, 60)),
        )
    };
    let trimmed = text.trim_ascii();
    let ty = match oid {
        INT2 | INT4 | INT8 => Type::Int,
        FLOAT4 | FLOAT8 => Type::Float,
        BOOL if trimmed.eq_ignore_ascii_case("on") => return Ok(Value::Bool(true)),
        BOOL if trimmed.eq_ignore_ascii_case("off") => return Ok(Value::Bool(false)),
        BOOL => Type::Bool,
        // JDBC writes a date with the offset of its zone.
        DATE if let Some((date, offset)) = trimmed.split_once(' ')
            && offset.starts_with(['+', '-']) =>
        {
            return decode_text(DATE, format, date);
        }
        DATE => Type::Date,
        TIMESTAMP | TIMESTAMPTZ => Type::FineDateTime(9),
        NUMERIC => {
            return Decimal::parse(trimmed)
                .map(Value::Decimal)
                .ok_or_else(|| refused("22P02", &"expected a number of at most 38 digits"));
        }
        BYTEA => {
            return bytea(text)
                .map(|it| Value::Bytes(it.into()))
                .ok_or_else(|| refused("22P02", &"expected \\x and pairs of hex digits"));
        }
        _ => return Ok(text.into()),
    };
    let value = parse_as(ty, format, trimmed)
        .map_err(|error| refused(if ty.is_time() { "22007" } else { "22P02" }, &error))?;
    Ok(value.nanos().filter(|_| ty != Type::Date).and_then(time).unwrap_or(value))
}

/// In the coarsest type that holds it.
fn time(nanos: i128) -> Option<Value<'static>> {
    [Type::DateTime, Type::FineDateTime(6), Type::FineDateTime(9)]
        .into_iter()
        .zip([1_000_000, 1000, 1])
        .find(|(_, step)| nanos % step == 0)
        .and_then(|(ty, step)| ty.value_at(nanos / step))
}

/// As hex digits, or with octal escapes.
fn bytea(text: &str) -> Option<Vec<u8>> {
    if let Some(digits) = text.strip_prefix("\\x") {
        return hex::decode(digits).ok();
    }
    let mut bytes = Vec::new();
    let mut rest = text;
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let (code, after) =
            escaped.split_at_checked(if escaped.starts_with('\\') { 1 } else { 3 })?;
        bytes.extend(plain.bytes().chain([if code == "\\" {
            b'\\'
        } else {
            u8::from_str_radix(code, 8).ok()?
        }]));
        rest = after;
    }
    Some([&bytes, rest.as_bytes()].concat())
}

pub(super) fn decode_binary(oid: u32, mut bytes: &[u8]) -> Result<Value<'_>> {
    let out_of_range = || Failure::new("22008", "a date or time is not of the years 1 to 9999");
    Ok(match (oid, bytes.len()) {
        (BOOL, 1) => Value::Bool(bytes[0] != 0),
        (BYTEA, _) => Value::Bytes(bytes.into()),
        (INT2, 2) | (INT4, 4) | (INT8, 8) => Value::Int(bytes.get_int(bytes.len())),
        (FLOAT4, 4) => Value::Float(bytes.get_f32().to_string().parse().unwrap_or(f64::NAN)),
        (FLOAT8, 8) => Value::Float(bytes.get_f64()),
        (DATE, 4) => Type::Date
            .value_at(i128::from(bytes.get_i32()) + i128::from(EPOCH_DAYS))
            .ok_or_else(out_of_range)?,
        (TIMESTAMP | TIMESTAMPTZ, 8) => {
            let instant = time((i128::from(bytes.get_i64()) + EPOCH_MICROS) * 1000)
                .ok_or_else(out_of_range)?;
            if oid == TIMESTAMPTZ {
                instant
            } else {
                instant.display(&Zone::UTC).to_string().replace('Z', "").into()
            }
        }
        (INTERVAL, 16) => {
            let (micros, days, months) = (bytes.get_i64(), bytes.get_i32(), bytes.get_i32());
            format!("{months} months {days} days {micros} microseconds").into()
        }
        (UUID, 16) => {
            let digits = hex::encode(bytes);
            [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]).join("-").into()
        }
        (NUMERIC, 8..) => {
            Value::Decimal(numeric(bytes).ok_or_else(|| {
                Failure::new("22003", "a numeric is no number of at most 38 digits")
            })?)
        }
        (TEXT | VARCHAR, _) => utf8(bytes)?.into(),
        _ if OTHER_TEXTS.contains(&oid) => utf8(bytes)?.into(),
        (_, length) => {
            return Err(Failure::new(
                "22P03",
                format!("{length} bytes are no binary value of the type {oid} that Rowhouse takes"),
            ));
        }
    })
}

/// The count of its digits to base 10,000, the power of the first, its sign and its scale, and the digits.
fn numeric(mut bytes: &[u8]) -> Option<Decimal> {
    let [count, power, sign, scale] = [(); 4].map(|()| i64::from(bytes.get_i16()));
    let digits =
        bytes.as_chunks().0.iter().map(|&digit| format!("{:04}", u16::from_be_bytes(digit)));
    let digits = String::from_iter(digits);
    let sign = ["", "-"].get(usize::try_from(sign).ok().filter(|it| it % 0x4000 == 0)? / 0x4000)?;
    let significant = digits.trim_end_matches('0');
    let power = 4 * (power + 1) - significant.len() as i64;
    let exact = Decimal::parse(&format!("{sign}0{significant}e{power}"))
        .filter(|_| digits.len() as i64 == 4 * count)?;
    u8::try_from(scale).ok().and_then(|scale| exact.rescale(scale)).or(Some(exact))
}

/// The text of a parameter, for a query of the catalog.
pub(super) fn as_text(oid: u32, is_binary: bool, bytes: &[u8]) -> Result<String> {
    Ok(if is_binary {
        rowhouse_pg_catalog::from_binary(oid, bytes)?
    } else {
        utf8(bytes)?.to_owned()
    })
}

/// The values of an array of one dimension.
pub(super) fn decode_list(oid: u32, is_binary: bool, bytes: &[u8]) -> Result<Vec<Value<'static>>> {
    let element = element_of(oid).unwrap_or(TEXT);
    let owned = |all: Vec<Option<String>>| {
        all.into_iter().map(|it| Some(it?.into_bytes().into())).collect()
    };
    let elements = if is_binary {
        binary_elements(bytes)
    } else {
        rowhouse_types::array_elements(utf8(bytes)?).map(owned)
    };
    let elements =
        elements.ok_or_else(|| Failure::new("22P02", "expected an array of one dimension"))?;
    let value = |it: Option<Cow<'_, [u8]>>| {
        it.map_or(Ok(Value::Missing), |it| decode(element, is_binary, &it).map(Value::into_owned))
    };
    elements.into_iter().map(value).collect()
}

fn binary_elements(mut bytes: &[u8]) -> Option<Vec<Option<Cow<'_, [u8]>>>> {
    let dimensions = bytes.try_get_i32().ok().filter(|it| (0..=1).contains(it))?;
    bytes = bytes.get(8 + 8 * dimensions as usize..)?;
    let mut elements = Vec::new();
    while !bytes.is_empty() {
        elements.push(take_field(&mut bytes)?.map(Cow::Borrowed));
    }
    Some(elements)
}

/// A length and that many bytes, where -1 stands for NULL.
pub(super) fn take_field<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match bytes.try_get_i32().ok()? {
        -1 => Some(None),
        length => bytes.split_off(..usize::try_from(length).ok()?).map(Some),
    }
}

fn misfit(oid: u32, value: &Value<'_>) -> Failure {
    let value = value.display(&Zone::UTC);
    Failure::new("22003", format!("{value} does not fit its column, whose type is {oid}"))
        .hint("CAST the column")
}

#[inline]
pub(super) fn encode_text(oid: u32, value: &Value<'_>, zone: &Zone, out: &mut Vec<u8>) -> Result {
    match (oid, value) {
        (_, Value::Text(text)) => out.extend_from_slice(text.as_bytes()),
        (BOOL, _) => out.push(if value.compare(&Value::Int(0)).is_eq() { b'f' } else { b't' }),
        (INT2 | INT4 | INT8, Value::Float(_) | Value::Decimal(_) | Value::Bool(_)) => {
            Type::Int.convert_number(value).ok_or_else(|| misfit(oid, value))?.print(zone, out)
        }
        (BYTEA, Value::Bytes(bytes)) => out.extend(["\\x", &hex::encode(bytes)].concat().bytes()),
        (FLOAT8 | NUMERIC, Value::Float(x)) => out.extend_from_slice(float(*x).as_bytes()),
        (TIMESTAMPTZ, Value::DateTime(_) | Value::FineDateTime(_)) => push_time(value, zone, out),
        (TIMESTAMP, _) => {
            push_time(&wall_clock(value, zone).ok_or_else(|| misfit(oid, value))?, &Zone::UTC, out);
            out.truncate(out.len() - "+00".len());
        }
        _ => value.print(zone, out),
    }
    Ok(())
}

/// The instant at which UTC's clocks show what the zone's show at this one.
fn wall_clock(value: &Value<'_>, zone: &Zone) -> Option<Value<'static>> {
    time(value.nanos()? + i128::from(zone.offset_ms(value.instant()?)) * 1_000_000)
}

fn float(x: f64) -> String {
    if x.is_infinite() {
        return if x < 0.0 { "-Infinity" } else { "Infinity" }.to_owned();
    }
    let scientific = format!("{x:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((digits, power)) if !(-4..15).contains(&power) => format!("{digits}e{power:+03}"),
        _ => x.to_string(),
    }
}

/// As in `2024-01-05 10:00:00.25+01`, to the microsecond.
fn push_time(value: &Value<'_>, zone: &Zone, out: &mut Vec<u8>) {
    let start = out.len();
    match value.nanos().filter(|nanos| nanos % 1000 != 0) {
        Some(nanos) => FineTime::new(nanos - nanos.rem_euclid(1000), 6)
            .iter()
            .for_each(|&it| Value::FineDateTime(it).print(zone, out)),
        None => value.print(zone, out),
    }
    let Some(clock) = out[start..].iter().position(|&it| it == b'T').map(|at| start + at) else {
        return;
    };
    out[clock] = b' ';
    let offset = out.iter().rposition(|it| b"Z+-".contains(it)).unwrap_or(out.len());
    if out[clock..offset].contains(&b'.') {
        let zeros = out[..offset].iter().rev().take_while(|&&it| it == b'0').count();
        out.drain(offset - zeros..offset);
    }
    if out.pop_if(|last| *last == b'Z').is_some() {
        out.extend_from_slice(b"+00");
    } else if out.ends_with(b":00") {
        out.truncate(out.len() - 3);
    }
}

#[inline]
pub(super) fn encode_binary(oid: u32, value: &Value<'_>, zone: &Zone, out: &mut Vec<u8>) -> Result {
    let misfit = || misfit(oid, value);
    match (oid, value) {
        (INT8, Value::Int(n)) => out.extend(n.to_be_bytes()),
        (INT4, Value::Int(n)) => out.extend(i32::try_from(*n).map_err(|_| misfit())?.to_be_bytes()),
        (INT2, Value::Int(n)) => out.extend(i16::try_from(*n).map_err(|_| misfit())?.to_be_bytes()),
        (INT2 | INT4 | INT8, _) => {
            return encode_binary(
                oid,
                &Type::Int.convert_number(value).ok_or_else(misfit)?,
                zone,
                out,
            );
        }
        (FLOAT8, Value::Float(x)) => out.extend(x.to_be_bytes()),
        (FLOAT8, Value::Int(n)) => out.extend((*n as f64).to_be_bytes()),
        (FLOAT8, Value::Decimal(exact)) => out.extend(exact.to_f64().to_be_bytes()),
        (BOOL, _) => out.push(value.compare(&Value::Int(0)).is_ne().into()),
        (BYTEA, Value::Bytes(bytes)) => out.extend_from_slice(bytes),
        (DATE, Value::Date(days)) => out.extend((days - EPOCH_DAYS).to_be_bytes()),
        (TIMESTAMP, _) => {
            return encode_binary(
                TIMESTAMPTZ,
                &wall_clock(value, zone).ok_or_else(misfit)?,
                zone,
                out,
            );
        }
        (TIMESTAMPTZ, _) => {
            let micros = value.nanos().ok_or_else(misfit)?.div_euclid(1000) - EPOCH_MICROS;
            out.extend((micros as i64).to_be_bytes())
        }
        (NUMERIC, Value::Float(x)) => {
            out.extend(rowhouse_pg_catalog::to_binary(oid, &x.to_string())?)
        }
        (NUMERIC, _) => {
            out.extend(rowhouse_pg_catalog::to_binary(oid, &value.display(zone).to_string())?)
        }
        (TEXT, _) => value.print(zone, out),
        _ => return Err(misfit()),
    }
    Ok(())
}
