//! Lists, maps and structs as JSON text.

use parquet::record::Field;

use super::meaning::{MICROSECOND_NS, MILLISECOND_NS, Meaning, push};
use crate::read::decoder_thread::Decoding;

/// Appends the value of a top-level field, or nothing for a null.
pub(super) fn write(field: &Field, out: &mut String) -> Decoding {
    if *field == Field::Null { Ok(()) } else { write_json(field, out) }
}

fn write_json(field: &Field, out: &mut String) -> Decoding {
    match field {
        Field::Null => push(out, "null"),
        Field::ListInternal(list) => write_all(['[', ']'], list.elements(), out, write_json),
        Field::Group(row) => {
            write_all(['{', '}'], row.get_column_iter(), out, |(name, value), out| {
                write_member(name, value, out)
            })
        }
        Field::MapInternal(map) => {
            write_all(['{', '}'], map.entries(), out, |(key, value), out| {
                write_member(&scalar(key)?.0, value, out)
            })
        }
        _ => match scalar(field)? {
            (text, true) => push(out, serde_json::Value::String(text)),
            (text, false) => push(out, text),
        },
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

fn write_member(name: &str, value: &Field, out: &mut String) -> Decoding {
    push(out, format_args!("{}:", serde_json::Value::from(name)))?;
    write_json(value, out)
}

/// A value's text, and whether JSON needs it in quotes.
fn scalar(field: &Field) -> Result<(String, bool), String> {
    let mut text = String::new();
    let out = &mut text;
    let float = |value: f64| Ok((format!("{value:?}"), !value.is_finite()));
    let timestamp = |unit_ns| Meaning::Timestamp { unit_ns, utc: true };
    match field {
        Field::Float16(value) => return float(value.to_f64()),
        Field::Float(value) => return float(f64::from(*value)),
        Field::Double(value) => return float(*value),
        Field::Decimal(value) => {
            Meaning::Decimal { scale: value.scale() }.write_bytes(value.data(), out)?;
            return Ok((text, false));
        }
        Field::Str(value) => push(out, value)?,
        Field::Bytes(value) => Meaning::Binary.write_bytes(value.data(), out)?,
        Field::Date(days) => Meaning::Date.write_integer((*days).into(), out)?,
        Field::TimeMillis(ms) => {
            Meaning::Clock { unit_ns: MILLISECOND_NS }.write_integer((*ms).into(), out)?;
        }
        Field::TimeMicros(us) => {
            Meaning::Clock { unit_ns: MICROSECOND_NS }.write_integer(*us, out)?
        }
        Field::TimestampMillis(ms) => timestamp(MILLISECOND_NS).write_integer(*ms, out)?,
        Field::TimestampMicros(us) => timestamp(MICROSECOND_NS).write_integer(*us, out)?,
        Field::Group(_) | Field::ListInternal(_) | Field::MapInternal(_) => write_json(field, out)?,
        _ => return Ok((field.to_string(), false)),
    }
    Ok((text, true))
}
