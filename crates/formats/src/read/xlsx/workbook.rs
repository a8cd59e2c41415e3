//! Gathers a sheet's cells into rows, within limits that follow from the file's size.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::fs::File;
use std::io::BufReader;

use calamine::{DataRef, Reader, Sheet, Xlsx, XlsxError};

use super::cell;
use super::package::Package;
use crate::limits::{COLUMNS, RECORD_BYTES};
use crate::read::decoder_thread::Decoding;
use crate::read::header::Row;

/// What a workbook of any size may unpack to, and how much text its sheet may hold.
const FREE_BYTES: u64 = 2 * RECORD_BYTES as u64;

/// How many bytes more of XML each byte of the file allows. Real sheets need about ten.
const XML_PER_BYTE: u64 = 200;

/// The same for text, which shared strings and merged cells repeat.
const TEXT_PER_BYTE: u64 = 1000;

/// The last row of each merged cell that spans rows, by its first row and its column.
pub(super) type Merges = HashMap<(u64, usize), u64>;

pub(super) struct Workbook {
    xlsx: Xlsx<BufReader<File>>,
    package: Package,
}

impl Workbook {
    pub(super) fn open(file: File, lender: Option<&dyn crate::Lender>) -> Result<Self, String> {
        let package = Package::read(&file).map_err(unreadable)?;
        if package.unpacked_bytes > FREE_BYTES + XML_PER_BYTE * package.packed_bytes {
            return Err(swollen("it unpacks to", XML_PER_BYTE));
        }
        lender.map_or(Ok(()), |lender| lender.lend(package.held_bytes.saturating_mul(2)))?;
        Ok(Self { xlsx: Xlsx::new(BufReader::new(file)).map_err(unreadable)?, package })
    }

    pub(super) fn sheets(&self) -> Vec<Sheet> {
        self.xlsx.sheets_metadata().to_vec()
    }

    /// They are listed after the cells, so this is a pass of its own.
    pub(super) fn merges(&mut self, sheet: &str) -> Result<Merges, String> {
        let all =
            self.xlsx.merge_cells_by_sheet_name(sheet).map_err(|error| damaged(sheet, error))?;
        let tall = all.iter().filter(|merge| merge.end.0 > merge.start.0);
        Ok(tall
            .map(|merge| ((number(merge.start.0), merge.start.1 as usize), number(merge.end.0)))
            .collect())
    }

    /// Hands `visit` the rows that are not blank, and which cells are typed, while it returns true.
    /// From the row `computed_from` on, a formula must have its result.
    pub(super) fn for_each_row(
        &mut self,
        sheet: &str,
        merges: &Merges,
        computed_from: u64,
        mut visit: impl FnMut(Row, &[bool]) -> Result<bool, String>,
    ) -> Decoding {
        let damaged = |error| damaged(sheet, error);
        let mut cells = self.xlsx.worksheet_cells_reader(sheet).map_err(damaged)?;
        let mut text_left = FREE_BYTES + TEXT_PER_BYTE * self.package.packed_bytes;
        let mut draft = Draft::new(0);
        // By column: a merged cell's last row, and its value.
        let mut spanning = BTreeMap::<usize, (u64, DataRef<'_>)>::new();
        loop {
            let cell = cells.next_cell_with_formula_metadata().map_err(damaged)?;
            let row = cell.as_ref().map_or(0, |cell| number(cell.pos.0));
            if row != draft.row.number {
                let mut done = std::mem::replace(&mut draft, Draft::new(row));
                if done.row.used() > 0 {
                    spanning.retain(|_, (last, _)| *last >= done.row.number);
                    spanning
                        .iter()
                        .try_for_each(|(&column, (_, value))| done.set(column, value))?;
                    text_left = text_left
                        .checked_sub(done.bytes as u64)
                        .ok_or_else(|| swollen("its cells repeat text to", TEXT_PER_BYTE))?;
                    if !visit(done.row, &done.typed)? {
                        return Ok(());
                    }
                }
            }
            let Some(cell) = cell else { return Ok(()) };
            let column = cell.pos.1 as usize;
            let is_placeholder = self.package.awaits_calculation && cell::is_zero(&cell.value);
            let is_uncomputed =
                cell.formula.is_some() && (cell.value == DataRef::Empty || is_placeholder);
            if is_uncomputed && row >= computed_from {
                return Err(format!(
                    "row {row}, column {} of sheet {sheet:?} has a formula that was never computed; \
                     open the workbook in a spreadsheet, recalculate and save it",
                    column + 1
                ));
            }
            draft.set(column, &cell.value)?;
            if let Some(&last) = merges.get(&(row, column)).filter(|_| cell.value != DataRef::Empty)
            {
                spanning.insert(column, (last, cell.value));
            }
        }
    }
}

/// A row that is being read.
struct Draft {
    row: Row,
    typed: Vec<bool>,
    bytes: usize,
}

impl Draft {
    fn new(number: u64) -> Self {
        Self { row: Row { number, cells: Vec::new() }, typed: Vec::new(), bytes: 0 }
    }

    fn set(&mut self, column: usize, value: &DataRef<'_>) -> Decoding {
        let Row { number, cells } = &mut self.row;
        if column >= COLUMNS {
            return Err(format!("row {number} has more than {COLUMNS} columns"));
        }
        if *value == DataRef::Empty {
            return Ok(());
        }
        cells.resize(cells.len().max(column + 1), String::new());
        self.bytes -= cells[column].len();
        cells[column] = cell::text(value);
        self.bytes += cells[column].len();
        self.typed.resize(cells.len(), false);
        self.typed[column] = !matches!(value, DataRef::String(_) | DataRef::SharedString(_));
        match self.bytes > RECORD_BYTES {
            true => Err(format!(
                "row {number} is longer than {} MiB; shorten its cells",
                RECORD_BYTES >> 20
            )),
            false => Ok(()),
        }
    }
}

/// A row's number as a spreadsheet shows it.
fn number(index: u32) -> u64 {
    u64::from(index) + 1
}

fn unreadable(error: impl Display) -> String {
    format!(
        "it is a zip archive but no readable xlsx workbook ({error}); unpack it, or save it as xlsx"
    )
}

fn damaged(sheet: &str, error: XlsxError) -> String {
    format!("sheet {sheet:?} is damaged ({error}); save it again")
}

fn swollen(what: &str, times: u64) -> String {
    format!(
        "{what} more than {} MiB and {times} times its size; if that is meant, save it as CSV",
        FREE_BYTES >> 20
    )
}
