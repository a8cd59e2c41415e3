//! Aligned columns for people. The first rows set the widths, so a long result still streams.

use std::io;
use std::io::Write;

use rowhouse_types::Value;
use unicode_width::UnicodeWidthStr;

use super::{Column, Destination, RowWriter};
use crate::terminal::inert;

const ROWS_THAT_SET_WIDTHS: usize = 1000;

/// A longer value sticks out, and leaves the other rows narrow.
const WIDEST: usize = 80;

pub(super) struct TableWriter {
    out: Destination,
    columns: Vec<Column>,
    widths: Vec<usize>,
    numeric: Vec<bool>,
    /// `None` once the header is out.
    waiting: Option<Vec<Vec<String>>>,
}

impl TableWriter {
    pub(super) fn new(out: Destination, columns: Vec<Column>) -> Self {
        let widths = columns.iter().map(|column| inert(&column.name).width()).collect();
        let numeric = vec![false; columns.len()];
        Self { out, columns, widths, numeric, waiting: Some(Vec::new()) }
    }

    fn release(&mut self) -> io::Result<()> {
        let Some(rows) = self.waiting.take() else { return Ok(()) };
        let names = self.columns.iter().map(|column| inert(&column.name).into_owned()).collect();
        let rules = self.widths.iter().map(|&width| "-".repeat(width)).collect();
        [names, rules].iter().chain(&rows).try_for_each(|cells| self.line(cells))
    }

    fn line(&mut self, cells: &[String]) -> io::Result<()> {
        let mut gap = 0;
        for ((cell, width), numeric) in cells.iter().zip(&self.widths).zip(&self.numeric) {
            let padding = width.saturating_sub(cell.width());
            let (before, after) = if *numeric { (padding, 0) } else { (0, padding) };
            gap += before;
            if !cell.is_empty() {
                self.out.write_all(" ".repeat(std::mem::take(&mut gap)).as_bytes())?;
                self.out.write_all(cell.as_bytes())?;
            }
            gap += after + 2;
        }
        writeln!(self.out)
    }
}

impl RowWriter for TableWriter {
    fn row(&mut self, values: &[Value<'_>]) -> io::Result<()> {
        let mut text = Vec::new();
        let cell =
            |(column, value): (&Column, _)| inert(column.print(value, &mut text)).into_owned();
        let cells: Vec<_> = self.columns.iter().zip(values).map(cell).collect();
        let Some(waiting) = &mut self.waiting else { return self.line(&cells) };
        for (at, (cell, value)) in cells.iter().zip(values).enumerate() {
            self.widths[at] = self.widths[at].max(cell.width().min(WIDEST));
            self.numeric[at] |=
                matches!(value, Value::Int(_) | Value::Float(_) | Value::Decimal(_));
        }
        waiting.push(cells);
        if waiting.len() < ROWS_THAT_SET_WIDTHS { Ok(()) } else { self.release() }
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.release()?;
        self.out.finish()
    }
}
