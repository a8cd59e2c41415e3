//! Casts, and the text format of values whose text depends on the catalog.

use crate::catalog::Catalog;
use crate::error::{Result, fail};
use crate::text;
use crate::types::Type;
use crate::value::Value;

pub(crate) fn input(catalog: &Catalog, ty: Type, text: &str) -> Result<Value> {
    match ty.element() {
        Some(element) if element.is_reg() => {
            text::parse_array(text, |it| input(catalog, element, it))
        }
        _ if ty.is_reg() && text.parse::<u32>().is_err() => Ok(catalog.oid_of(ty, text)?.into()),
        _ => text::parse(ty, text),
    }
}

pub(crate) fn output(catalog: &Catalog, ty: Type, value: &Value) -> Result<String> {
    match value {
        Value::Int(0) if ty.is_reg() => Ok("-".into()),
        Value::Int(oid) if ty.is_reg() => {
            Ok(catalog.name_of(ty, *oid as u32)?.unwrap_or_else(|| oid.to_string()))
        }
        Value::Int(micros) if ty == Type::TIMESTAMPTZ => {
            Ok(text::print_time(*micros, catalog.zone()))
        }
        Value::Array(..) if ty.element().is_some_and(Type::is_reg) => {
            let texts = Type::TEXT.array().unwrap_or(ty);
            Ok(text::print(texts, &cast(catalog, value.clone(), ty, texts)?))
        }
        _ => Ok(text::print(ty, value)),
    }
}

/// Whether every `from` is a `to` as it stands.
pub(crate) fn is_free(from: Type, to: Type) -> bool {
    from == to
        || from.is_string() && matches!(to, Type::TEXT | Type::NAME | Type::VARCHAR)
        || from.is_integer() && to.is_integer() && from.coerces_to(to)
        || from.is_oid() && (to.is_oid() || to == Type::INT8)
}

pub(crate) fn cast(catalog: &Catalog, value: Value, from: Type, to: Type) -> Result<Value> {
    let is_whole = |ty: Type| ty.is_integer() || ty.is_oid();
    match &value {
        Value::Null => Ok(value),
        _ if is_free(from, to) => Ok(value),
        Value::Text(text) => input(catalog, to, text),
        Value::Bool(bool) if to.is_string() => text::parse(to, &bool.to_string()),
        _ if to.is_string() => text::parse(to, &output(catalog, from, &value)?),
        Value::Bool(bool) if to == Type::INT4 => Ok(i32::from(*bool).into()),
        Value::Int(int) if from == Type::INT4 && to == Type::BOOL => Ok((*int != 0).into()),
        Value::Int(int) if from.is_integer() && to.is_oid() && *int < 0 => Ok((*int as u32).into()),
        Value::Int(int) if is_whole(from) && is_whole(to) => text::integer(to, Some(*int)),
        Value::Int(int) if from.is_integer() && to.is_float() => text::parse(to, &int.to_string()),
        Value::Float(_) if to.is_float() => Ok(value),
        Value::Float(_) if to.is_integer() => text::round(from, to, value.float()),
        Value::Array(elements, first)
            if let Some((from, to)) = from.element().zip(to.element()) =>
        {
            let elements = elements.iter().map(|it| cast(catalog, it.clone(), from, to));
            Ok(Value::Array(elements.collect::<Result<_>>()?, *first))
        }
        _ => fail!("42846", "cannot cast type {from} to {to}"),
    }
}
