//! Cells that are kept for later, in one allocation.

use std::ops::Range;

use rowhouse_model::{Cell, CellKind, RowSink, Timestamp};

#[derive(Default)]
pub(crate) struct Buffer {
    bytes: Vec<u8>,
    cells: Vec<Kept>,
    /// This much of each row key is left out.
    hidden: usize,
}

struct Kept {
    row: Range<usize>,
    /// Where the family starts, and then the qualifier and the value, and where that ends.
    borders: [usize; 4],
    timestamp: Timestamp,
    kind: CellKind,
    ttl_ms: Option<u64>,
}

impl Buffer {
    pub(crate) fn hiding(hidden: usize) -> Self {
        Self { hidden, ..Self::default() }
    }

    pub(crate) fn push(&mut self, cell: &Cell<'_>, ttl_ms: Option<u64>) {
        let key = &cell.row[self.hidden..];
        let same = self
            .cells
            .last()
            .map(|last| last.row.clone())
            .filter(|row| self.bytes[row.clone()] == *key);
        let mut add = |part: &[u8]| {
            self.bytes.extend_from_slice(part);
            self.bytes.len()
        };
        let row = same.unwrap_or_else(|| add(&[])..add(key));
        let borders = [&[], cell.family, cell.qualifier, cell.value].map(add);
        self.cells.push(Kept { row, borders, timestamp: cell.timestamp, kind: cell.kind, ttl_ms });
    }

    #[inline]
    pub(crate) fn get(&self, at: usize) -> Option<(Cell<'_>, Option<u64>)> {
        let Kept { ref row, borders, timestamp, kind, ttl_ms } = *self.cells.get(at)?;
        let [family, qualifier, value] =
            [0, 1, 2].map(|part| &self.bytes[borders[part]..borders[part + 1]]);
        Some((
            Cell { row: &self.bytes[row.clone()], family, qualifier, timestamp, kind, value },
            ttl_ms,
        ))
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        (0..).map_while(|at| Some(self.get(at)?.0))
    }

    pub(crate) fn last(&self) -> Option<Cell<'_>> {
        Some(self.get(self.cells.len().checked_sub(1)?)?.0)
    }

    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.cells.clear();
    }
}

impl RowSink for Buffer {
    fn cell(&mut self, cell: &Cell<'_>) {
        self.push(cell, None);
    }

    fn expiring_cell(&mut self, cell: &Cell<'_>, ttl_ms: u64) {
        self.push(cell, Some(ttl_ms));
    }

    fn end_row(&mut self, _: &[u8]) {}
}
