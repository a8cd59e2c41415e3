//! Lists, maps and structs as JSON text. The values are bare, so their types are walked beside them.

use parquet::basic::{ConvertedType, Repetition};
use parquet::record::Field;
use parquet::schema::types::Type;

use super::meaning::{Meaning, push, write_float};
use crate::read::decoder_thread::Decoding;

const MISMATCH: &str = "a value does not fit the file's schema; export it again";

#[derive(Clone, Copy)]
pub(super) struct Json {
    pub int96_is_utc: bool,
}

impl Json {
    /// Appends the value of a top-level field, or nothing for a null.
    pub(super) fn write(self, field: &Field, ty: &Type, out: &mut String) -> Decoding {
        if *field == Field::Null { Ok(()) } else { self.write_value(field, ty, out) }
    }

    fn write_value(self, field: &Field, ty: &Type, out: &mut String) -> Decoding {
        match field {
            Field::Null => push(out, "null"),
            Field::ListInternal(list) => match (items_of(ty)?, list.elements()) {
                // The `parquet` crate puts such a list inside another.
                (Items::Repeated(field), [list]) => self.write_value(list, field, out),
                (Items::Repeated(item) | Items::Each(item), items) => {
                    write_all(['[', ']'], items, out, |each, out| self.write_value(each, item, out))
                }
            },
            Field::Group(row) => {
                let members = row.get_column_iter().enumerate();
                write_all(['{', '}'], members, out, |(at, (name, value)), out| {
                    self.write_member(name, value, child(ty, at)?, out)
                })
            }
            Field::MapInternal(map) => {
                let entry = child(ty, 0)?;
                write_all(['{', '}'], map.entries(), out, |(key, value), out| {
                    let key = self.text(key, child(entry, 0)?)?;
                    self.write_member(&key, value, child(entry, 1)?, out)
                })
            }
            _ => {
                use Meaning::*;
                let text = self.text(field, ty)?;
                match Meaning::of(ty, self.int96_is_utc) {
                    Float | HalfFloat if text.is_empty() => push(out, "null"),
                    Float | HalfFloat if !text.ends_with("inf") => push(out, text),
                    Bool | Int | Unsigned32 | Unsigned64 | Decimal { .. } => push(out, text),
                    _ => push(out, serde_json::Value::String(text)),
                }
            }
        }
    }

    fn write_member(self, name: &str, value: &Field, ty: &Type, out: &mut String) -> Decoding {
        push(out, format_args!("{}:", serde_json::Value::from(name)))?;
        self.write_value(value, ty, out)
    }

    /// A value's text, with no quotes around it.
    fn text(self, field: &Field, ty: &Type) -> Result<String, String> {
        let mut text = String::new();
        let out = &mut text;
        let meaning =
            || ty.is_primitive().then(|| Meaning::of(ty, self.int96_is_utc)).ok_or(MISMATCH);
        match field {
            Field::Bool(value) => push(out, value),
            Field::Int(value) => meaning()?.write_integer((*value).into(), out),
            Field::Long(value) => meaning()?.write_integer(*value, out),
            Field::Float(value) => write_float(*value, out),
            Field::Double(value) => write_float(*value, out),
            Field::Bytes(value) => meaning()?.write_bytes(value.data(), out),
            Field::Null | Field::Group(_) | Field::ListInternal(_) | Field::MapInternal(_) => {
                self.write_value(field, ty, out)
            }
            _ => Err(MISMATCH.to_owned()),
        }?;
        Ok(text)
    }
}

/// What a list's type holds.
enum Items<'a> {
    Each(&'a Type),
    /// In the two-level lists of old writers, a repeated field that is the item itself.
    Repeated(&'a Type),
}

fn items_of(list: &Type) -> Result<Items<'_>, &'static str> {
    use ConvertedType::{LIST, MAP, MAP_KEY_VALUE};
    if !matches!(list.get_basic_info().converted_type(), LIST | MAP | MAP_KEY_VALUE) {
        return Ok(Items::Each(list));
    }
    let repeated = child(list, 0)?;
    let has_old_name = repeated.name() == "array" || repeated.name().ends_with("_tuple");
    let is_single = |ty: &Type| ty.get_basic_info().repetition() != Repetition::REPEATED;
    Ok(match child(repeated, 0) {
        Ok(only) if repeated.get_fields().len() == 1 && !(has_old_name && is_single(only)) => {
            Items::Each(only)
        }
        _ => Items::Repeated(repeated),
    })
}

fn child(ty: &Type, at: usize) -> Result<&Type, &'static str> {
    match ty {
        Type::GroupType { fields, .. } => fields.get(at).map(|field| &**field).ok_or(MISMATCH),
        Type::PrimitiveType { .. } => Err(MISMATCH),
    }
}

fn write_all<T>(
    brackets: [char; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut String,
    write_item: impl Fn(T, &mut String) -> Decoding,
) -> Decoding {
    out.push(brackets[0]);
    for (index, item) in items.into_iter().enumerate() {
        out.push_str(if index > 0 { "," } else { "" });
        write_item(item, out)?;
    }
    push(out, brackets[1])
}
