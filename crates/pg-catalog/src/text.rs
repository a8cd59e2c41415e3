//! PostgreSQL's text format, as far as it needs no catalog: here a `regclass` is only a number.

use std::num::IntErrorKind::{NegOverflow, PosOverflow};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::error::{Error, Result, error, fail, unsupported};
use crate::types::Type;
use crate::value::Value;

pub(crate) fn parse(ty: Type, text: &str) -> Result<Value> {
    let invalid = || error!("22P02", "invalid input syntax for type {ty}: \"{text}\"");
    Ok(match ty {
        Type::CHAR => text.chars().take(1).collect::<String>().into(),
        Type::BPCHAR => text.trim_end_matches(' ').into(),
        _ if ty.is_string() || matches!(ty, Type::UNKNOWN | Type::JSON) => text.into(),
        Type::BOOL => match text.trim().to_lowercase().as_str() {
            "t" | "true" | "y" | "yes" | "on" | "1" => true.into(),
            "f" | "false" | "n" | "no" | "off" | "0" => false.into(),
            _ => return Err(invalid()),
        },
        Type::TIMESTAMPTZ => match text.trim().parse::<Timestamp>() {
            Ok(time) => time.as_microsecond().into(),
            Err(_) => unsupported!("the time \"{text}\", which is not ISO 8601 with an offset,"),
        },
        _ if ty.is_integer() || ty.is_oid() => match text.trim().parse() {
            Ok(int) => integer(ty, Some(int))?,
            Err(why) if matches!(why.kind(), PosOverflow | NegOverflow) => integer(ty, None)?,
            Err(_) => return Err(invalid()),
        },
        _ if ty.is_float() => {
            let digits = text.trim_matches(['0', '.']).bytes().filter(u8::is_ascii_digit).count();
            if ty == Type::NUMERIC && digits > 15 {
                unsupported!("a numeric of more than 15 digits");
            }
            text.trim().parse::<f64>().map_err(|_| invalid())?.into()
        }
        _ => match ty.element() {
            Some(element) if ty.is_vector() => {
                let elements = text.split_whitespace().map(|word| parse(element, word));
                Value::Array(elements.collect::<Result<_>>()?, 0)
            }
            Some(element) => parse_array(text, |text| parse(element, text))?,
            None => unsupported!("a value of type {ty}"),
        },
    })
}

/// The result of a calculation, if it did not overflow and fits the type.
pub(crate) fn integer(ty: Type, int: Option<i64>) -> Result<Value> {
    let fits = |int: &i64| match ty {
        Type::INT2 => i16::try_from(*int).is_ok(),
        Type::INT4 => i32::try_from(*int).is_ok(),
        Type::INT8 => true,
        _ => u32::try_from(*int).is_ok(),
    };
    int.filter(fits).map(Value::Int).ok_or_else(|| error!("22003", "{ty} out of range"))
}

pub(crate) fn parse_array(text: &str, element: impl Fn(&str) -> Result<Value>) -> Result<Value> {
    let malformed = || -> Error { error!("22P02", "malformed array literal: \"{text}\"") };
    let (bounds, body) = text.trim().split_once('{').ok_or_else(malformed)?;
    let first = match bounds.strip_prefix('[').and_then(|it| it.split_once(':')) {
        Some((first, _)) => first.parse().map_err(|_| malformed())?,
        None if bounds.is_empty() => 1,
        None => return Err(malformed()),
    };
    let mut rest = body.strip_suffix('}').ok_or_else(malformed)?.trim();
    let mut elements = Vec::new();
    while !rest.is_empty() {
        let mut item = String::new();
        let mut in_quotes = false;
        let mut chars = rest.char_indices();
        let end = loop {
            match chars.next() {
                None if in_quotes => return Err(malformed()),
                None => break rest.len(),
                Some((at, ',')) if !in_quotes => break at,
                Some((_, '{')) if !in_quotes => unsupported!("an array of arrays"),
                Some((_, '"')) => in_quotes = !in_quotes,
                Some((_, '\\')) => item.extend(chars.next().map(|(_, c)| c)),
                Some((_, c)) => item.push(c),
            }
        };
        let written = rest[..end].trim_end();
        if written.is_empty() || end + 1 == rest.len() {
            return Err(malformed());
        }
        item.truncate(item.len().saturating_sub(end - written.len()));
        let is_null = written.eq_ignore_ascii_case("null");
        elements.push(if is_null { Value::Null } else { element(&item)? });
        rest = rest.get(end + 1..).unwrap_or("").trim_start();
    }
    Ok(Value::Array(elements.into(), first))
}

/// Times print in UTC.
pub(crate) fn print(ty: Type, value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Bool(bool) => if *bool { "t" } else { "f" }.into(),
        Value::Int(micros) if ty == Type::TIMESTAMPTZ => print_time(*micros, TimeZone::UTC),
        Value::Int(int) => int.to_string(),
        Value::Float(_) => print_float(ty, value.float()),
        Value::Text(text) => text.to_string(),
        Value::Array(elements, first) => {
            let element = ty.element().unwrap_or(Type::TEXT);
            let list = |separator, item: &dyn Fn(&Value) -> String| {
                elements.iter().map(item).collect::<Vec<_>>().join(separator)
            };
            if ty.is_vector() {
                return list(" ", &|it| print(element, it));
            }
            if ty.oid() == Type::RECORD.0 {
                return format!("({})", list(",", &|it| print(element, it)));
            }
            let items = list(",", &|it| it.present().map_or("NULL".into(), |it| item(element, it)));
            if *first == 1 || elements.is_empty() {
                return format!("{{{items}}}");
            }
            format!("[{first}:{}]={{{items}}}", value.subscripts().end - 1)
        }
    }
}

fn item(ty: Type, value: &Value) -> String {
    let text = print(ty, value);
    let is_special = |c: char| c.is_ascii_whitespace() || "{},\"\\".contains(c);
    if text.is_empty() || text.eq_ignore_ascii_case("null") || text.contains(is_special) {
        return format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
    }
    text
}

fn print_float(ty: Type, float: f64) -> String {
    let is_beyond = |limit| float.abs() >= limit || float != 0.0 && float.abs() < 1e-4;
    let scientific = |text: String| match text.split_once('e') {
        Some((digits, power)) => format!("{digits}e{:+03}", power.parse().unwrap_or(0)),
        None => text,
    };
    match ty {
        _ if float.is_infinite() => float.to_string().replace("inf", "Infinity"),
        Type::FLOAT4 if is_beyond(1e6) => scientific(format!("{:e}", float as f32)),
        Type::FLOAT8 if is_beyond(1e15) => scientific(format!("{float:e}")),
        Type::FLOAT4 => (float as f32).to_string(),
        _ => float.to_string(),
    }
}

pub(crate) fn print_time(micros: i64, zone: TimeZone) -> String {
    let time = Timestamp::from_microsecond(micros).unwrap_or_default().to_zoned_datetime(zone);
    time.strftime("%Y-%m-%d %H:%M:%S%.f%:::z").to_string()
}

/// A float as an integer, rounded as PostgreSQL rounds the type that it has.
pub(crate) fn round(from: Type, to: Type, float: f64) -> Result<Value> {
    let rounded = if from == Type::NUMERIC { float.round() } else { float.round_ties_even() };
    if float.is_nan() || rounded.abs() >= i64::MAX as f64 {
        fail!("22003", "{to} out of range");
    }
    integer(to, Some(rounded as i64))
}
