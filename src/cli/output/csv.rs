//! CSV as in RFC 4180, with LF line ends.

use std::io::{self, Write};

use rowhouse::Value;

use super::{Column, Destination, RowWriter};
use crate::cli::terminal::inert;

pub(super) struct CsvWriter {
    out: Destination,
    columns: Vec<Column>,
    spreadsheet: bool,
    text: Vec<u8>,
}

impl CsvWriter {
    pub(super) fn new(
        out: Destination,
        columns: Vec<Column>,
        spreadsheet: bool,
    ) -> io::Result<Self> {
        let names: Vec<_> = columns.iter().map(|column| Value::from(column.name.clone())).collect();
        let mut writer = Self { out, columns, spreadsheet, text: Vec::new() };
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
            self.out.write_all(if at > 0 { b"," } else { b"" })?;
            let text = column.print(value, &mut self.text);
            if value.as_bytes().is_none() {
                // A line with nothing but commas would be no record at all.
                let lone = at == 0 && values.iter().all(Value::is_missing);
                self.out.write_all(if lone { b"\"\"" } else { text.as_bytes() })?;
                continue;
            }
            let text = if self.out.is_terminal() { inert(text) } else { text.into() };
            let guard = if self.spreadsheet && is_formula(&text) { "'" } else { "" };
            // Spreadsheets in some countries split at semicolons.
            let splits = self.spreadsheet && text.contains([';', '\t']);
            if splits || needs_quotes(&text) {
                write!(self.out, "\"{guard}{}\"", text.replace('"', "\"\""))?;
            } else {
                self.out.write_all(guard.as_bytes())?;
                self.out.write_all(text.as_bytes())?;
            }
        }
        self.out.write_all(b"\n")
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.out.finish()
    }
}

fn needs_quotes(text: &str) -> bool {
    text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r'))
        || text.bytes().all(|byte| byte <= b' ')
}

fn is_formula(text: &str) -> bool {
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}
