//! Gathers sorted entries, and encodes them as a block.

use std::cmp::Ordering;

use rowhouse_model::CellKind;
use rowhouse_model::short::same;

use super::keys::KeysBuilder;
use super::values::ValueEncoder;
use super::{
    GRID, HAS_BITMAP, HAS_STAMPS, LIST, MAX_CELLS, MAX_COLUMNS, MAX_ROWS, PADDING, RECORDS, ints,
};
use crate::codec::{Encode, Span};
use crate::entry::{Entry, OwnedPlace, Place, Stamp};

#[derive(Default)]
pub(crate) struct BlockBuilder {
    keys: KeysBuilder,
    /// The index of each row's first cell.
    row_starts: Vec<i64>,
    cells: Vec<Pending>,
    /// Qualifiers and values.
    arena: Vec<u8>,
    /// A new one for each cell that does not share the last cell's.
    stamps: Vec<Stamp>,
    /// By qualifier. Kept up only while the block can still be a grid.
    columns: Vec<Column>,
    /// Where in `columns` the row's next cell is looked for.
    next_column: usize,
    is_list: bool,
    /// The last entry of the block before, while its row goes on here.
    carried: Option<OwnedPlace>,
    row_first_byte: usize,
    scratch: Scratch,
}

#[derive(Clone, Copy)]
struct Pending {
    qualifier: Span,
    value: Span,
    stamp: u32,
    row: u16,
    kind: CellKind,
}

struct Column {
    qualifier: Span,
    cells: Vec<u32>,
}

/// The cells of wide rows, by the prefixes of their qualifiers and the names after those.
#[derive(Default)]
struct Records {
    first_of_rows: Vec<i64>,
    first_cells: Vec<i64>,
    prefixes: Vec<Span>,
    columns: Vec<Column>,
}

/// A grid pays a header for each column, and a bit for each gap in one.
fn suits_grid(rows: usize, columns: usize, cells: usize) -> bool {
    cells >= 2 * columns && cells * 16 >= rows * columns
}

#[derive(Default)]
struct Scratch {
    encoder: ValueEncoder,
    spans: Vec<Span>,
    numbers: Vec<i64>,
    spare_lists: Vec<Vec<u32>>,
}

impl BlockBuilder {
    /// Starts a row, which must get at least one entry.
    pub(crate) fn start_row(&mut self, key: &[u8]) {
        if self.carried.is_some() && key != self.keys.last() {
            self.carried = None;
        }
        self.keys.push(key);
        self.row_starts.push(self.cells.len() as i64);
        self.next_column = 0;
        self.row_first_byte = self.arena.len();
    }

    /// Adds an entry to the row, unless it does not sort after the last one.
    #[inline(always)]
    #[must_use]
    pub(crate) fn push(&mut self, entry: &Entry<'_>) -> bool {
        self.is_list |= entry.kind != CellKind::Put;
        let expected = self
            .columns
            .get_mut(self.next_column)
            .filter(|_| !self.is_list && self.carried.is_none());
        let qualifier = match expected {
            // Columns are sorted, so this proves the order too.
            Some(column) if same(column.qualifier.of(&self.arena), entry.qualifier) => {
                column.cells.push(self.cells.len() as u32);
                self.next_column += 1;
                column.qualifier
            }
            _ => match self.place_unexpected(*entry) {
                Some(qualifier) => qualifier,
                None => return false,
            },
        };
        if self.stamps.last() != Some(&entry.stamp) {
            self.stamps.push(entry.stamp);
        }
        self.cells.push(Pending {
            qualifier,
            value: Span::append(&mut self.arena, entry.value),
            stamp: self.stamps.len() as u32 - 1,
            row: self.keys.len() as u16 - 1,
            kind: entry.kind,
        });
        true
    }

    /// Finds or makes the column of an entry that is not in the one after the last entry's.
    #[inline(never)]
    fn place_unexpected(&mut self, entry: Entry<'_>) -> Option<Span> {
        let last = if self.row_cells() > 0 {
            self.last_place()
        } else {
            self.carried.as_ref().map(Place::borrowed)
        };
        if last.is_some_and(|last| last >= entry.place()) {
            return None;
        }
        let repeats =
            self.row_cells() > 0 && last.is_some_and(|last| last.column == Some(entry.qualifier));
        self.carried = None;
        self.is_list |= repeats;
        if self.is_list {
            return Some(Span::append(&mut self.arena, entry.qualifier));
        }
        let compare = |column: &Column| column.qualifier.of(&self.arena).cmp(entry.qualifier);
        let at = self.next_column
            + self.columns[self.next_column..].iter().take_while(|c| compare(c).is_lt()).count();
        if self.columns.get(at).map(compare) != Some(Ordering::Equal) {
            let qualifier = Span::append(&mut self.arena, entry.qualifier);
            let cells = self.scratch.spare_lists.pop().unwrap_or_default();
            self.columns.insert(at, Column { qualifier, cells });
            self.is_list = self.columns.len() > MAX_COLUMNS;
        }
        self.next_column = at + 1;
        self.columns[at].cells.push(self.cells.len() as u32);
        Some(self.columns[at].qualifier)
    }

    pub(crate) fn rows(&self) -> usize {
        self.keys.len()
    }

    /// The size before encoding.
    #[inline]
    pub(crate) fn raw_bytes(&self) -> usize {
        self.arena.len() + self.keys.bytes() + self.cells.len()
    }

    /// The last row's share of [`raw_bytes`](Self::raw_bytes).
    #[inline]
    pub(crate) fn row_bytes(&self) -> usize {
        self.arena.len() - self.row_first_byte + self.row_cells()
    }

    /// Whether the format has no room for another ordinary row.
    pub(crate) fn is_full(&self) -> bool {
        self.rows() == MAX_ROWS || self.cells.len() >= MAX_CELLS / 2
    }

    /// Whether the format has no room for another cell.
    #[inline]
    pub(crate) fn is_overfull(&self) -> bool {
        self.cells.len() == MAX_CELLS
    }

    pub(crate) fn last_row(&self) -> &[u8] {
        self.keys.last()
    }

    pub(crate) fn last_place(&self) -> Option<Place<&[u8]>> {
        let cell = self.cells.last()?;
        let stamp = self.stamps[cell.stamp as usize];
        Some(Place::new(cell.qualifier.of(&self.arena), cell.kind, stamp.timestamp, stamp.seq))
    }

    /// The stamps of the block's cells, each at least once.
    pub(crate) fn stamps(&self) -> &[Stamp] {
        &self.stamps
    }

    #[inline]
    fn row_cells(&self) -> usize {
        self.cells.len() - self.row_starts.last().map_or(0, |&start| start as usize)
    }

    /// Appends the block to `out`, and makes room for the next.
    pub(crate) fn finish(&mut self, out: &mut Vec<u8>) {
        self.carried = self.last_place().map(Place::owned);
        self.arena.extend(PADDING);
        out.put_varint(self.rows() as u64);
        self.keys.finish(out);
        let is_grid = !self.is_list
            && suits_grid(self.row_starts.len(), self.columns.len(), self.cells.len());
        if is_grid {
            out.push(GRID);
            self.encode_grid(out);
        } else if let Some(records) = self.split_into_records() {
            self.encode_records(records, out);
        } else {
            self.encode_list(out);
        }
        out.extend(PADDING);
        for Column { mut cells, .. } in self.columns.drain(..) {
            cells.clear();
            self.scratch.spare_lists.push(cells);
        }
        self.row_starts.clear();
        self.cells.clear();
        self.arena.clear();
        self.stamps.clear();
        self.row_first_byte = 0;
        self.is_list = false;
    }

    /// A record begins at each qualifier that does not begin with that of the record's first cell.
    /// So no prefix begins another, and records sort as their cells do.
    fn split_into_records(&self) -> Option<Records> {
        let Self { cells, arena, .. } = self;
        let mut records = Records::default();
        for (index, cell) in cells.iter().enumerate() {
            let begins_row = usize::from(cell.row) == records.first_of_rows.len();
            let prefix = records.prefixes.last().filter(|_| !begins_row);
            let name = prefix.and_then(|it| cell.qualifier.of(arena).strip_prefix(it.of(arena)));
            let repeats =
                !begins_row && cells[index - 1].qualifier.of(arena) == cell.qualifier.of(arena);
            if cell.kind != CellKind::Put || repeats {
                return None;
            }
            if name.is_none() {
                records.first_of_rows.extend(begins_row.then_some(records.prefixes.len() as i64));
                records.prefixes.push(cell.qualifier);
                records.first_cells.push(index as i64);
            }
            let name = name.unwrap_or_default();
            let columns = &mut records.columns;
            let found = columns.binary_search_by(|column| column.qualifier.of(arena).cmp(name));
            let at = found.unwrap_or_else(|at| {
                let len = name.len() as u32;
                let qualifier =
                    Span { start: cell.qualifier.start + cell.qualifier.len - len, len };
                columns.insert(at, Column { qualifier, cells: Vec::new() });
                at
            });
            columns[at].cells.push(index as u32);
            if columns.len() > MAX_COLUMNS {
                return None;
            }
        }
        let count = records.prefixes.len();
        (cells.len() >= 2 * count && suits_grid(count, records.columns.len(), cells.len()))
            .then_some(records)
    }

    /// From here on the records stand in for the rows.
    fn encode_records(&mut self, mut records: Records, out: &mut Vec<u8>) {
        let count = records.prefixes.len();
        out.push(RECORDS);
        out.put_varint(count as u64);
        records.first_of_rows.push(count as i64);
        ints::encode(&records.first_of_rows, out);
        self.scratch.encoder.encode(&self.arena, &records.prefixes, out);
        let mut record = 0;
        for (cell, index) in self.cells.iter_mut().zip(0..) {
            record += usize::from(records.first_cells.get(record + 1) == Some(&index));
            cell.row = record as u16;
        }
        (self.row_starts, self.columns) = (records.first_cells, records.columns);
        self.encode_grid(out);
    }

    fn encode_grid(&mut self, out: &mut Vec<u8>) {
        let Self { row_starts, cells, arena, stamps, columns, scratch, .. } = self;
        let stamp = |cell: &Pending| &stamps[cell.stamp as usize];
        let row_head = |row: usize| &cells[row_starts[row] as usize];
        let rows = row_starts.len();
        scratch.encode_stamps((0..rows).map(row_head).map(stamp), out);
        out.put_varint(columns.len() as u64);
        let rows_share_stamps = cells
            .windows(2)
            .all(|pair| pair[0].stamp == pair[1].stamp || pair[0].row != pair[1].row);
        for column in columns {
            let members = column.cells.iter().map(|&index| &cells[index as usize]);
            let has_gaps = members.len() < rows;
            let has_stamps = !rows_share_stamps
                && members.clone().any(|cell| stamp(cell) != stamp(row_head(cell.row.into())));
            out.put_bytes(column.qualifier.of(arena));
            out.push(u8::from(has_gaps) * HAS_BITMAP + u8::from(has_stamps) * HAS_STAMPS);
            if has_gaps {
                let start = out.len();
                out.resize(start + rows.div_ceil(64) * 8, 0);
                members
                    .clone()
                    .for_each(|cell| out[start + usize::from(cell.row) / 8] |= 1 << (cell.row % 8));
            }
            if has_stamps {
                scratch.encode_stamps(members.clone().map(stamp), out);
            }
            scratch.encode_values(arena, members.map(|cell| cell.value), out);
        }
    }

    fn encode_list(&mut self, out: &mut Vec<u8>) {
        let Self { row_starts, cells, arena, stamps, scratch, .. } = self;
        out.push(LIST);
        out.put_varint(cells.len() as u64);
        row_starts.push(cells.len() as i64);
        ints::encode(row_starts, out);
        scratch.encode_values(arena, cells.iter().map(|cell| cell.qualifier), out);
        scratch.encode_ints(cells.iter().map(|cell| cell.kind as i64), out);
        scratch.encode_stamps(cells.iter().map(|cell| &stamps[cell.stamp as usize]), out);
        scratch.encode_values(arena, cells.iter().map(|cell| cell.value), out);
    }
}

impl Scratch {
    fn encode_ints(&mut self, numbers: impl Iterator<Item = i64>, out: &mut Vec<u8>) {
        self.numbers.clear();
        self.numbers.extend(numbers);
        ints::encode(&self.numbers, out);
    }

    fn encode_stamps<'a>(
        &mut self,
        stamps: impl Iterator<Item = &'a Stamp> + Clone,
        out: &mut Vec<u8>,
    ) {
        self.encode_ints(stamps.clone().map(|stamp| stamp.timestamp), out);
        self.encode_ints(stamps.clone().map(|stamp| stamp.seq as i64), out);
        self.encode_ints(stamps.map(|stamp| stamp.ttl_ms), out);
    }

    fn encode_values(
        &mut self,
        arena: &[u8],
        values: impl Iterator<Item = Span>,
        out: &mut Vec<u8>,
    ) {
        self.spans.clear();
        self.spans.extend(values);
        self.encoder.encode(arena, &self.spans, out);
    }
}
