//! A scan, taken one row at a time, with the TTLs that the store tells of single cells.

use std::collections::HashMap;

use rowhouse_model::{Budget, Bytes, Cell, OwnedCell, Result, Row, RowSink, Scanner, Timestamp};

const ROWS_AT_A_TIME: u64 = 1024;
const BYTES_AT_A_TIME: u64 = 8 << 20;

pub(super) struct Rows {
    /// Until it is finished.
    scanner: Option<Box<dyn Scanner>>,
    read: Read,
}

#[derive(Default)]
struct Read {
    rows: Vec<Row>,
    /// When cells expire by a TTL of their own, by row, family, qualifier and timestamp.
    expiries: HashMap<([Bytes; 3], Timestamp), Timestamp>,
}

impl RowSink for Read {
    fn cell(&mut self, cell: &Cell<'_>) {
        self.rows.cell(cell);
    }

    fn expiring_cell(&mut self, cell: &Cell<'_>, ttl_ms: u64) {
        self.cell(cell);
        let place = [cell.row, cell.family, cell.qualifier].map(Bytes::copy_from_slice);
        let expiry = cell.timestamp.saturating_add_unsigned(ttl_ms);
        self.expiries.entry((place, cell.timestamp)).or_insert(expiry);
    }

    fn end_row(&mut self, _row: &[u8]) {}
}

impl Rows {
    pub(super) fn new(scanner: Box<dyn Scanner>) -> Self {
        Self { scanner: Some(scanner), read: Read::default() }
    }

    pub(super) fn next_key(&mut self) -> Result<Option<&[u8]>> {
        let mut budget = Budget::rows(ROWS_AT_A_TIME);
        budget.bytes = BYTES_AT_A_TIME;
        while let Some(scanner) = self.scanner.as_mut().filter(|_| self.read.rows.is_empty()) {
            self.read.expiries.clear();
            if scanner.next(budget, &mut self.read)?.is_finished() {
                self.scanner = None;
            }
            self.read.rows.reverse();
        }
        Ok(self.read.rows.last().map(|row| &row.key[..]))
    }

    /// The row of [`next_key`](Self::next_key) if it is `wanted`, or else one with no cells.
    pub(super) fn take(&mut self, wanted: bool) -> Row {
        self.read.rows.pop_if(|_| wanted).unwrap_or_default()
    }

    /// When a cell of the row that was just taken expires by a TTL of its own.
    pub(super) fn expiry(&self, row: &Row, cell: &OwnedCell) -> Option<Timestamp> {
        let expiries = Some(&self.read.expiries).filter(|all| !all.is_empty())?;
        let place = [&row.key, &cell.family, &cell.qualifier].map(Bytes::clone);
        expiries.get(&(place, cell.timestamp)).copied()
    }
}
