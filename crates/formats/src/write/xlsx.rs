//! A workbook of one sheet. Text is stored as text, so nothing in it runs as a formula.

use std::io::{self, Write};

use rowhouse_types::Value;
use rust_xlsxwriter::{Workbook, XlsxError};

use super::{Column, Destination, RowWriter};

/// Spreadsheets keep this many digits of a number. One with more is stored as text.
const NUMBER_DIGITS: usize = 15;

pub(super) struct XlsxWriter {
    out: Destination,
    book: Workbook,
    columns: Vec<Column>,
    rows: u32,
    text: Vec<u8>,
}

impl XlsxWriter {
    pub(super) fn new(out: Destination, columns: Vec<Column>) -> io::Result<Self> {
        let mut book = Workbook::new();
        let sheet = book.add_worksheet_with_constant_memory().map_err(refusal)?;
        sheet.set_name("Result").map_err(refusal)?;
        let names: Vec<_> = columns.iter().map(|column| Value::from(column.name.clone())).collect();
        let mut writer = Self { out, book, columns, rows: 0, text: Vec::new() };
        writer.row(&names)?;
        Ok(writer)
    }
}

impl RowWriter for XlsxWriter {
    fn row(&mut self, values: &[Value<'_>]) -> io::Result<()> {
        let sheet = self.book.worksheet_from_index(0).map_err(refusal)?;
        for (at, (column, value)) in (0..).zip(self.columns.iter().zip(values)) {
            let text = column.print(value, &mut self.text);
            let is_short = || text.bytes().filter(u8::is_ascii_digit).count() <= NUMBER_DIGITS;
            let written = match *value {
                Value::Missing => continue,
                Value::Bool(flag) => sheet.write_boolean(self.rows, at, flag),
                Value::Float(x) if x.is_finite() => sheet.write_number(self.rows, at, x),
                Value::Int(n) if is_short() => sheet.write_number(self.rows, at, n as f64),
                Value::Decimal(n) if is_short() => sheet.write_number(self.rows, at, n.to_f64()),
                _ => sheet.write_string(self.rows, at, text),
            };
            written.map_err(refusal)?;
        }
        self.rows += 1;
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.out.write_all(&self.book.save_to_buffer().map_err(refusal)?)?;
        self.out.finish()
    }
}

fn refusal(error: XlsxError) -> io::Error {
    let limit = match error {
        XlsxError::RowColumnLimitError => "a sheet holds at most 1048576 rows and 16384 columns",
        XlsxError::MaxStringLengthExceeded => "a cell holds at most 32767 characters",
        other => return io::Error::other(other),
    };
    io::Error::other(format!("{limit}; use --format csv or parquet"))
}
