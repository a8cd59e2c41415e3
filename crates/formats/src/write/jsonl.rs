//! One JSON object a line.

use std::io;
use std::io::Write;

use rowhouse_types::Value;

use super::{Column, Destination, RowWriter};
use crate::terminal::is_active;

pub(super) struct JsonWriter {
    out: Destination,
    columns: Vec<Column>,
    text: Vec<u8>,
}

impl JsonWriter {
    pub(super) fn new(out: Destination, columns: Vec<Column>) -> Self {
        Self { out, columns, text: Vec::new() }
    }
}

impl RowWriter for JsonWriter {
    fn row(&mut self, values: &[Value<'_>]) -> io::Result<()> {
        for (at, (column, value)) in self.columns.iter().zip(values).enumerate() {
            self.out.write_all(if at == 0 { b"{" } else { b"," })?;
            write_string(&column.name, &mut self.out)?;
            self.out.write_all(b":")?;
            let text = column.print(value, &mut self.text);
            match value {
                Value::Missing => self.out.write_all(b"null")?,
                Value::Float(number) if !number.is_finite() => write_string(text, &mut self.out)?,
                Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::Decimal(_) => {
                    self.out.write_all(text.as_bytes())?;
                }
                _ => write_string(text, &mut self.out)?,
            }
        }
        self.out.write_all(b"}\n")
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.out.finish()
    }
}

/// Escapes more than JSON demands: all that a terminal would obey.
fn write_string(text: &str, out: &mut impl Write) -> io::Result<()> {
    out.write_all(b"\"")?;
    let mut plain = 0;
    for (at, c) in text.char_indices().filter(|&(_, c)| matches!(c, '"' | '\\') || is_active(c)) {
        out.write_all(&text.as_bytes()[plain..at])?;
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => write!(out, "{}", c.escape_default())?,
            _ => write!(out, "\\u{:04x}", u32::from(c))?,
        }
        plain = at + c.len_utf8();
    }
    out.write_all(&text.as_bytes()[plain..])?;
    out.write_all(b"\"")
}
