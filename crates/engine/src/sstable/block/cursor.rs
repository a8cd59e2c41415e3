//! Walks the rows of one block, and the entries of one row.

use std::collections::BTreeSet;
use std::sync::Arc;

use prefetch_index::prefetch_index;
use rowhouse_model::{Bytes, CellKind};
use smallvec::SmallVec;

use super::Stretch;
use super::keys::Key;
use super::reader::{Block, Grid, LINE_BYTES, Layout, List, Records};
use super::values::Value;
use crate::entry::{Entry, KeyBuf, Place, Stamp, partition_point};

const MOST_PREFETCHED_BYTES: usize = 20 << 10;

pub(crate) struct BlockCursor {
    block: Arc<Block>,
    key: Key,
    /// The index of the current entry: a column of a grid, a cell of a list, or a place in a grid of records.
    at: usize,
    /// The index after the row's last entry.
    end: usize,
    current: Option<Decoded>,
    /// Among records, the current entry's qualifier.
    joined: Option<Box<KeyBuf>>,
    /// The columns of the grid that the read names, once they have been looked up.
    wanted: Option<SmallVec<[u8; 32]>>,
}

struct Decoded {
    qualifier: Value,
    kind: CellKind,
    stamp: Stamp,
    value: Value,
}

impl BlockCursor {
    /// A cursor that is on no row until it is sent to one.
    pub(crate) fn new(block: Arc<Block>) -> Self {
        block.prefetch();
        Self { block, key: Key::new(), at: 0, end: 0, current: None, joined: None, wanted: None }
    }

    #[inline]
    pub(crate) fn row(&self) -> &[u8] {
        self.key.bytes()
    }

    #[inline]
    pub(crate) fn row_index(&self) -> usize {
        self.key.index
    }

    #[inline]
    pub(crate) fn rows(&self) -> usize {
        self.block.keys.count
    }

    #[inline]
    pub(crate) fn on_last_row(&self) -> bool {
        self.key.index + 1 == self.rows()
    }

    pub(crate) fn go_to_row(&mut self, index: usize) {
        self.block.keys.go_to(&self.block.bytes, index, &mut self.key);
    }

    /// Must not be called on the last row.
    #[inline(always)]
    pub(crate) fn next_row(&mut self) {
        self.block.keys.step(&self.block.bytes, &mut self.key);
    }

    /// Goes to the first row that is not before some place. If there is none, it goes to the last
    /// row and returns false.
    pub(crate) fn seek_row(&mut self, is_before: impl Fn(&[u8]) -> bool) -> bool {
        self.block.keys.seek(&self.block.bytes, &mut self.key, is_before)
    }

    /// Goes to the row's first entry.
    pub(crate) fn enter_row(&mut self) {
        (self.at, self.end) = match &self.block.layout {
            Layout::Grid(grid) => (0, grid.columns.len()),
            Layout::List(list) => {
                let start = |row| list.row_starts.index(&self.block.bytes, row).min(list.cells);
                (start(self.key.index), start(self.key.index + 1))
            }
            Layout::Records(records) => {
                let first =
                    |row| records.row_starts.index(&self.block.bytes, row).min(records.count);
                let start = |row| first(row) * records.grid.columns.len();
                (start(self.key.index), start(self.key.index + 1))
            }
        };
        self.decode();
    }

    #[inline]
    pub(crate) fn entry(&self) -> Option<Entry<'_>> {
        let entry = self.current.as_ref()?.entry(&self.block.bytes);
        Some(Entry { qualifier: self.joined.as_ref().map_or(entry.qualifier, |it| it), ..entry })
    }

    #[inline]
    pub(crate) fn next_entry(&mut self) {
        self.at += 1;
        self.decode();
    }

    /// Goes on to the row's first entry at or after `target`.
    pub(crate) fn seek_entry(&mut self, target: Place<&[u8]>) {
        let bytes = &self.block.bytes;
        self.at = match &self.block.layout {
            Layout::Grid(grid) => partition_point(self.at..self.end, |column| {
                Some(grid.columns[column].qualifier.of(bytes)) < target.column
            }),
            Layout::List(list) => partition_point(self.at..self.end, |cell| {
                list.decode(bytes, cell).entry(bytes).place() < target
            }),
            Layout::Records(records) => partition_point(self.at..self.end, |place| {
                let qualifier = self.joined.get_or_insert_default();
                records.join(bytes, place, qualifier);
                Some(&qualifier[..]) < target.column
            }),
        };
        self.decode();
        if self.entry().is_some_and(|entry| entry.place() < target) {
            self.next_entry();
        }
    }

    #[inline]
    pub(crate) fn is_grid(&self) -> bool {
        matches!(self.block.layout, Layout::Grid(_))
    }

    /// Whether its rows are being read with all their columns.
    pub(crate) fn is_read_whole(&self) -> bool {
        let Layout::Grid(grid) = &self.block.layout else { return false };
        self.wanted.as_ref().is_some_and(|wanted| wanted.len() == grid.columns.len())
    }

    /// Asks the processor for the whole block. A row's values lie far apart, and in order they come sooner.
    pub(crate) fn prefetch_all(&self) {
        let bytes = &self.block.bytes;
        (0..bytes.len().min(MOST_PREFETCHED_BYTES))
            .step_by(LINE_BYTES)
            .for_each(|at| prefetch_index(bytes, at));
    }

    /// The rows of a grid from this one on, for as long as they are before some place. The block's
    /// last row is left out if it `is_cut`.
    pub(crate) fn stretch(
        &self,
        is_cut: bool,
        is_before: impl Fn(&[u8]) -> bool,
    ) -> Option<Stretch<'_>> {
        let block @ Block { bytes, keys, layout: Layout::Grid(grid) } = &*self.block else {
            return None;
        };
        let mut last = Key::new();
        keys.go_to(bytes, keys.count.checked_sub(1 + usize::from(is_cut))?, &mut last);
        if !is_before(last.bytes()) {
            keys.seek(bytes, &mut last, is_before);
            keys.go_to(bytes, last.index.checked_sub(1)?, &mut last);
        }
        let first = &self.key;
        (first.index <= last.index).then_some(Stretch { block, grid, first, last, oldest: 0 })
    }

    /// Visits the row's entries in a grid: all, or those of `qualifiers`, which must be the same in
    /// every call. They are puts, one to a column.
    #[inline(always)]
    pub(crate) fn visit_grid_row(
        &mut self,
        qualifiers: Option<&BTreeSet<Bytes>>,
        mut visit: impl FnMut(&[u8], Entry<'_>),
    ) {
        let Block { bytes, layout: Layout::Grid(grid), .. } = &*self.block else { return };
        let bytes = &bytes[..];
        let key = self.key.bytes();
        let row = self.key.index;
        let wanted = self.wanted.get_or_insert_with(|| grid.prepare(bytes, row, qualifiers));
        let row_stamp = grid.row_stamps.get(bytes, row);
        for column in wanted.iter().map(|&column| &grid.columns[usize::from(column)]) {
            let Some(slot) = column.slot(row) else { continue };
            let stamp = column.stamps.as_ref().map_or(row_stamp, |stamps| stamps.get(bytes, slot));
            let value = column.values.get(bytes, slot);
            if let Value::At(span) = value {
                // Each column is a stream of its own, too short for the processor to notice.
                let soon = span.start as usize + 3 * span.len as usize;
                prefetch_index(bytes, soon);
                prefetch_index(bytes, soon + span.len as usize / 2);
            }
            let qualifier = column.qualifier.of(bytes);
            let value = value.bytes(bytes);
            visit(key, Entry { qualifier, kind: CellKind::Put, stamp, value });
        }
    }

    /// Decodes the entry at `self.at`, or in a grid the first one from there on.
    #[inline]
    fn decode(&mut self) {
        let bytes = &self.block.bytes;
        let row = self.key.index;
        self.current = None;
        while self.at < self.end {
            self.current = match &self.block.layout {
                Layout::Grid(grid) => {
                    grid.decode(bytes, row, self.at, || grid.row_stamps.get(bytes, row))
                }
                Layout::List(list) => Some(list.decode(bytes, self.at)),
                Layout::Records(records) => {
                    records.decode(bytes, self.at, self.joined.get_or_insert_default())
                }
            };
            if self.current.is_some() {
                break;
            }
            self.at += 1;
        }
    }
}

impl Grid {
    /// Finds the columns that a read names, and asks the processor for their values in its first row.
    #[inline(never)]
    fn prepare(
        &self,
        block: &[u8],
        row: usize,
        qualifiers: Option<&BTreeSet<Bytes>>,
    ) -> SmallVec<[u8; 32]> {
        let mut wanted = SmallVec::new();
        for (column, index) in self.columns.iter().zip(0..=u8::MAX) {
            if qualifiers.is_some_and(|named| !named.contains(column.qualifier.of(block))) {
                continue;
            }
            wanted.push(index);
            prefetch_index(block, column.qualifier.start as usize);
            if let Some(Value::At(span)) = column.slot(row).map(|at| column.values.get(block, at)) {
                prefetch_index(block, span.start as usize);
                prefetch_index(block, span.start as usize + LINE_BYTES.min(span.len as usize));
            }
        }
        wanted
    }

    #[inline]
    fn decode(
        &self,
        block: &[u8],
        row: usize,
        column: usize,
        row_stamp: impl FnOnce() -> Stamp,
    ) -> Option<Decoded> {
        let column = &self.columns[column];
        let slot = column.slot(row)?;
        Some(Decoded {
            qualifier: Value::At(column.qualifier),
            kind: CellKind::Put,
            stamp: column.stamps.as_ref().map_or_else(row_stamp, |stamps| stamps.get(block, slot)),
            value: column.values.get(block, slot),
        })
    }
}

impl Records {
    /// The record and the column of a place.
    #[inline]
    fn locate(&self, place: usize) -> (usize, usize) {
        let (place, columns) = (place as u32, self.grid.columns.len() as u32);
        ((place / columns) as usize, (place % columns) as usize)
    }

    /// Puts together the qualifier of a place, whether or not it has a cell.
    #[inline]
    fn join(&self, block: &[u8], place: usize, qualifier: &mut KeyBuf) {
        let (record, column) = self.locate(place);
        qualifier.clear();
        qualifier.extend_from_slice(self.prefixes.get(block, record).bytes(block));
        qualifier.extend_from_slice(self.grid.columns[column].qualifier.of(block));
    }

    fn decode(&self, block: &[u8], place: usize, qualifier: &mut KeyBuf) -> Option<Decoded> {
        let (record, column) = self.locate(place);
        let stamp = || self.grid.row_stamps.get(block, record);
        let decoded = self.grid.decode(block, record, column, stamp)?;
        self.join(block, place, qualifier);
        Some(decoded)
    }
}

impl List {
    #[inline]
    fn decode(&self, block: &[u8], cell: usize) -> Decoded {
        Decoded {
            qualifier: self.qualifiers.get(block, cell),
            kind: CellKind::from_code(self.kinds.get(block, cell) as u8).unwrap_or(CellKind::Put),
            stamp: self.stamps.get(block, cell),
            value: self.values.get(block, cell),
        }
    }
}

impl Decoded {
    #[inline]
    fn entry<'a>(&'a self, block: &'a [u8]) -> Entry<'a> {
        Entry {
            qualifier: self.qualifier.bytes(block),
            kind: self.kind,
            stamp: self.stamp,
            value: self.value.bytes(block),
        }
    }
}
