//! CSV as in RFC 4180, or the same with tabs, with LF line ends.

use std::io;
use std::io::Write;

use rowhouse_types::Value;

use super::field::write_field;
use super::{Column, Destination, RowWriter};
use crate::terminal::inert;

pub(super) struct CsvWriter {
    out: Destination,
    columns: Vec<Column>,
    separator: u8,
    /// What a reader might take for the separator.
    separators: &'static [u8],
    spreadsheet: bool,
    text: Vec<u8>,
}

impl CsvWriter {
    pub(super) fn new(
        out: Destination,
        columns: Vec<Column>,
        separator: u8,
        spreadsheet: bool,
    ) -> io::Result<Self> {
        let names: Vec<_> = columns.iter().map(|column| Value::from(column.name.clone())).collect();
        let separators: &[u8] = match separator {
            // Spreadsheets in some countries split at semicolons.
            _ if spreadsheet => b",;\t",
            b',' => b",",
            _ if columns.len() == 1 => b",\t",
            _ => b"\t",
        };
        let mut writer =
            Self { out, columns, separator, separators, spreadsheet, text: Vec::new() };
        if spreadsheet {
            writer.out.write_all("\u{FEFF}".as_bytes())?;
        }
        writer.row(&names)?;
        Ok(writer)
    }
}

impl RowWriter for CsvWriter {
    fn row(&mut self, values: &[Value<'_>]) -> io::Result<()> {
        for (at, (column, value)) in self.columns.iter().zip(values).enumerate() {
            if at > 0 {
                self.out.write_all(&[self.separator])?;
            }
            let text = column.print(value, &mut self.text);
            if value.as_bytes().is_none() {
                // A line with nothing but separators would be no record at all.
                let lone = at == 0 && values.iter().all(Value::is_missing);
                self.out.write_all(if lone { b"\"\"" } else { text.as_bytes() })?;
                continue;
            }
            let mut text = if self.out.is_terminal() { inert(text) } else { text.into() };
            if self.spreadsheet && is_formula(&text) {
                text.to_mut().insert(0, '\'');
            }
            write_field(&mut self.out, &text, self.separators)?;
        }
        self.out.write_all(b"\n")
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.out.finish()
    }
}

fn is_formula(text: &str) -> bool {
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}
