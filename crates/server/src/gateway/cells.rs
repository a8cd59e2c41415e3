//! Cells that have been read and not yet sent, in two allocations however many they are.

use std::ops::Range;

use rowhouse_hbase_proto::exception::ROW_TOO_BIG;
use rowhouse_model::{Cell, CellKind, Row, RowSink, Timestamp};
use rowhouse_service::NoMemory;

use super::fault::{Fault, Result};

/// What one reply may hold, as in HBase.
const MAX_BYTES: usize = 1 << 30;

/// A cell is held here, and again in its reply, which may be in base64.
const REPLY_FACTOR: usize = 3;

#[derive(Default)]
pub(crate) struct Cells {
    bytes: Vec<u8>,
    slots: Vec<Slot>,
    overflowed: bool,
}

/// Offsets into the bytes. A column is `family:qualifier`, and its value follows it.
struct Slot {
    row: Range<u32>,
    column: u32,
    colon: u32,
    value: Range<u32>,
    timestamp: Timestamp,
    kind: CellKind,
    ends_row: bool,
}

/// Some cells of one row, and at least one.
#[derive(Clone, Copy)]
pub(crate) struct Piece<'a> {
    bytes: &'a [u8],
    slots: &'a [Slot],
}

impl Cells {
    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = Piece<'_>> {
        let rows = self.slots.split_inclusive(|slot| slot.ends_row);
        rows.map(|slots| Piece { bytes: &self.bytes, slots })
    }

    /// How many cells from `start` on reach to the end of their row, if at most `most` do.
    pub(crate) fn rest_of_row(&self, start: usize, most: usize) -> Option<usize> {
        self.slots[start..].iter().take(most).position(|slot| slot.ends_row).map(|last| last + 1)
    }

    pub(crate) fn piece(&self, cells: Range<usize>) -> Piece<'_> {
        Piece { bytes: &self.bytes, slots: &self.slots[cells] }
    }

    /// Forgets the cells before `start`. Those after it are the first part of one row.
    pub(crate) fn keep_from(&mut self, start: usize) {
        if start == self.len() {
            self.bytes.clear();
            self.slots.clear();
        } else if start > 0 {
            let mut rest = Self::default();
            self.piece(start..self.len()).cells().for_each(|(_, cell)| rest.cell(&cell));
            *self = rest;
        }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.bytes.capacity() + self.slots.capacity() * size_of::<Slot>()
    }

    /// Adds the cells that `read` gives. Before it keeps them, it asks `hold` for the bytes that they and
    /// their reply will take.
    pub(crate) fn fill<T, E: Into<Fault>>(
        &mut self,
        hold: impl FnMut(usize) -> Result<(), NoMemory>,
        read: impl FnOnce(&mut dyn RowSink) -> Result<T, E>,
    ) -> Result<T> {
        let mut sink = Counted { cells: self, hold, granted: Ok(()) };
        let outcome = read(&mut sink).map_err(Into::into)?;
        sink.granted.map_err(crate::rpc::no_room_for_reply)?;
        self.check_size().map(|()| outcome)
    }

    fn check_size(&self) -> Result {
        let why =
            || format!("the cells are over {MAX_BYTES} bytes: read fewer, or scan in batches");
        if self.overflowed { Err(ROW_TOO_BIG.because(why()).into()) } else { Ok(()) }
    }

    fn add(&mut self, bytes: &[u8]) -> Range<u32> {
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(bytes);
        start..self.bytes.len() as u32
    }
}

impl RowSink for Cells {
    fn cell(&mut self, cell: &Cell<'_>) {
        self.overflowed |=
            self.bytes.len() + size_of_val(&self.slots[..]) + cell.value.len() > MAX_BYTES;
        if self.overflowed {
            return;
        }
        let row = match self.slots.last() {
            Some(last) if !last.ends_row => last.row.clone(),
            _ => self.add(cell.row),
        };
        let Range { start: column, end: colon } = self.add(cell.family);
        self.bytes.push(b':');
        self.add(cell.qualifier);
        let value = self.add(cell.value);
        let timestamp = cell.timestamp;
        let kind = cell.kind;
        self.slots.push(Slot { row, column, colon, value, timestamp, kind, ends_row: false });
    }

    fn end_row(&mut self, _row: &[u8]) {
        if let Some(last) = self.slots.last_mut() {
            last.ends_row = true;
        }
    }
}

/// Keeps no more cells once the memory for them has been refused.
struct Counted<'a, F> {
    cells: &'a mut Cells,
    hold: F,
    granted: Result<(), NoMemory>,
}

impl<F: FnMut(usize) -> Result<(), NoMemory>> RowSink for Counted<'_, F> {
    fn cell(&mut self, cell: &Cell<'_>) {
        let bytes = cell.row.len() + cell.qualifier.len() + cell.value.len() + size_of::<Slot>();
        self.granted = self.granted.and_then(|()| (self.hold)(REPLY_FACTOR * bytes));
        if self.granted.is_ok() {
            self.cells.cell(cell);
        }
    }

    fn end_row(&mut self, row: &[u8]) {
        self.cells.end_row(row);
    }
}

impl<'a> FromIterator<&'a Row> for Cells {
    fn from_iter<I: IntoIterator<Item = &'a Row>>(rows: I) -> Self {
        let mut cells = Self::default();
        for row in rows {
            row.cells.iter().for_each(|cell| cells.cell(&cell.in_row(&row.key)));
            cells.end_row(&row.key);
        }
        cells
    }
}

impl<'a> Piece<'a> {
    pub(crate) fn row(self) -> &'a [u8] {
        self.part(self.slots[0].row.clone())
    }

    /// Each cell, after its `family:qualifier`.
    pub(crate) fn cells(self) -> impl ExactSizeIterator<Item = (&'a [u8], Cell<'a>)> + Clone {
        let row = self.row();
        self.slots.iter().map(move |slot| {
            let cell = Cell {
                row,
                family: self.part(slot.column..slot.colon),
                qualifier: self.part(slot.colon + 1..slot.value.start),
                timestamp: slot.timestamp,
                kind: slot.kind,
                value: self.part(slot.value.clone()),
            };
            (self.part(slot.column..slot.value.start), cell)
        })
    }

    pub(crate) fn ends_row(self) -> bool {
        self.slots.last().is_some_and(|slot| slot.ends_row)
    }

    fn part(self, range: Range<u32>) -> &'a [u8] {
        &self.bytes[range.start as usize..range.end as usize]
    }
}
