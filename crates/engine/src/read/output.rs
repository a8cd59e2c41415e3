//! Where a read's cells go: against the budget, and into the sink or a row held for its filter.

use rowhouse_model::{Budget, Cell, CellKind, Grid, RowSink, Timestamp};

use crate::sstable::block::MAX_COLUMNS;

/// A plain row is returned whole while this much of the byte budget is left.
const AMPLE_BYTES: u64 = 64 << 10;

pub(crate) struct Output<'a> {
    sink: &'a mut dyn RowSink,
    /// What is left.
    budget: Budget,
    /// Takes the cells instead of the sink, if the filter judges whole rows.
    held: Option<HeldRow>,
    pub(crate) row_has_cells: bool,
}

#[derive(Default)]
struct HeldRow {
    bytes: Vec<u8>,
    cells: Vec<HeldCell>,
}

struct HeldCell {
    /// Of the family, the qualifier and the value, which follow each other.
    lengths: [usize; 3],
    timestamp: Timestamp,
    kind: CellKind,
    ttl_ms: Option<u64>,
}

impl<'a> Output<'a> {
    pub(crate) fn new(sink: &'a mut dyn RowSink, mut budget: Budget, hold_rows: bool) -> Self {
        budget.split_rows &= !hold_rows;
        Self { sink, budget, held: hold_rows.then(HeldRow::default), row_has_cells: false }
    }

    #[inline]
    pub(crate) fn is_spent(&self) -> bool {
        self.budget.is_spent()
    }

    #[inline]
    pub(crate) fn must_split_row(&self) -> bool {
        self.budget.split_rows && self.is_spent()
    }

    /// Whether so many plain rows can be returned without looking at the budget after each cell.
    #[inline]
    pub(crate) fn has_room_for_plain_rows(&self, rows: usize) -> bool {
        let Budget { split_rows, cells, bytes, .. } = self.budget;
        !split_rows || cells >= (rows * MAX_COLUMNS) as u64 && bytes >= rows as u64 * AMPLE_BYTES
    }

    #[inline]
    pub(crate) fn step(&mut self) {
        self.budget.steps = self.budget.steps.saturating_sub(1);
    }

    #[inline]
    pub(crate) fn cell(&mut self, cell: &Cell<'_>, ttl_ms: Option<u64>) {
        match &mut self.held {
            Some(held) => held.push(cell, ttl_ms),
            None => self.deliver(cell, ttl_ms),
        }
    }

    /// Like [`cell`](Self::cell), for a read with no filter.
    #[inline(always)]
    pub(crate) fn deliver(&mut self, cell: &Cell<'_>, ttl_ms: Option<u64>) {
        self.budget.bytes = self.budget.bytes.saturating_sub(cell.weight());
        self.budget.cells = self.budget.cells.saturating_sub(1);
        self.row_has_cells = true;
        match ttl_ms {
            None => self.sink.cell(cell),
            Some(ttl_ms) => self.sink.expiring_cell(cell, ttl_ms),
        }
    }

    pub(crate) fn takes_grids(&self) -> bool {
        self.sink.takes_grids()
    }

    /// Says whether the sink has taken the rows.
    pub(crate) fn grid(&mut self, grid: &dyn Grid) -> bool {
        let is_taken = self.sink.grid(grid);
        let rows = if is_taken { grid.rows() as u64 } else { 0 };
        self.budget.rows = self.budget.rows.saturating_sub(rows);
        self.budget.steps = self.budget.steps.saturating_sub(rows);
        is_taken
    }

    /// Returns the held cells that `filter` still wants, if any are held.
    pub(crate) fn release_row(
        &mut self,
        row: &[u8],
        filter: &mut rowhouse_model::filter::Evaluator,
    ) {
        let Some(mut held) = self.held.take() else { return };
        if held.cells(row).any(|(cell, _)| filter.retains(&cell)) && !filter.refuses_row() {
            held.cells(row)
                .filter(|(cell, _)| filter.retains(cell))
                .for_each(|(cell, ttl)| self.deliver(&cell, ttl));
        }
        held.bytes.clear();
        held.cells.clear();
        self.held = Some(held);
    }

    /// Says whether the row had any cell.
    #[inline]
    pub(crate) fn end_row(&mut self, row: &[u8]) -> bool {
        if self.row_has_cells {
            self.budget.rows = self.budget.rows.saturating_sub(1);
            self.sink.end_row(row);
        }
        std::mem::take(&mut self.row_has_cells)
    }
}

impl HeldRow {
    fn push(&mut self, cell: &Cell<'_>, ttl_ms: Option<u64>) {
        let parts = [cell.family, cell.qualifier, cell.value];
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
        self.cells.push(HeldCell {
            lengths: parts.map(<[u8]>::len),
            timestamp: cell.timestamp,
            kind: cell.kind,
            ttl_ms,
        });
    }

    fn cells<'a>(&'a self, row: &'a [u8]) -> impl Iterator<Item = (Cell<'a>, Option<u64>)> {
        let mut rest = &self.bytes[..];
        self.cells.iter().map(move |&HeldCell { lengths, timestamp, kind, ttl_ms }| {
            let [family, qualifier, value] =
                lengths.map(|length| rest.split_off(..length).unwrap_or_default());
            (Cell { row, family, qualifier, timestamp, kind, value }, ttl_ms)
        })
    }
}
