//! How far a scan has got, exactly enough to go on from there on any server.

use std::cmp::Reverse;
use std::collections::VecDeque;

use rowhouse_model::{Bytes, Cell, CellKind, KeyRange, OwnedCell, Timestamp};

use crate::multi::cells_of;
use crate::session::meta::Spot;

/// A row, or some of its cells.
pub(super) struct Piece {
    pub row: Bytes,
    /// A cell block, whose cells all decode.
    pub cells: Bytes,
    pub ends_row: bool,
}

pub(super) struct Position {
    /// The rows that have not come whole, as of the last [`settle`](Self::settle).
    pub left: KeyRange,
    reversed: bool,
    /// The last row that came, and if more of it may follow, its last cell.
    last: Option<(Bytes, Option<OwnedCell>)>,
    /// The row in the middle of which the scan was opened again comes from its start.
    repeats_row: bool,
}

impl Position {
    pub(super) fn new(range: KeyRange, reversed: bool) -> Self {
        Self { left: range, reversed, last: None, repeats_row: false }
    }

    /// Where to look for the next region.
    pub(super) fn spot(&self) -> Spot<'_> {
        if self.reversed { Spot::Before(&self.left.stop) } else { Spot::At(&self.left.start) }
    }

    pub(super) fn is_in_row(&self) -> bool {
        matches!(self.last, Some((_, Some(_))))
    }

    /// Takes the cells of one result.
    pub(super) fn take(&mut self, mut cells: Bytes, is_partial: bool, out: &mut VecDeque<Piece>) {
        let Some(row) = cells_of(&cells).next().map(|cell| cells.slice_ref(cell.row)) else {
            return;
        };
        match &self.last {
            Some((last_row, Some(last))) if *last_row == row && self.repeats_row => {
                let last = order(&last.in_row(&row));
                let seen = cells_of(&cells).take_while(|cell| order(cell) <= last).count();
                drop(rowhouse_hbase_proto::cells::split(&mut cells, seen));
            }
            Some((last_row, _)) if *last_row == row => {}
            _ => self.end_row(out),
        }
        let earlier = self.last.take().and_then(|(_, cell)| cell);
        let last_cell = is_partial.then(|| cells_of(&cells).last().map(Into::into).or(earlier));
        self.last = Some((row.clone(), last_cell.flatten()));
        self.repeats_row &= is_partial;
        out.push_back(Piece { row, cells, ends_row: !is_partial });
    }

    /// A server does not always know that a piece is the last of its row.
    pub(super) fn end_row(&mut self, out: &mut VecDeque<Piece>) {
        self.repeats_row = false;
        if let Some((row, cell @ Some(_))) = &mut self.last {
            out.push_back(Piece { row: row.clone(), cells: Bytes::new(), ends_row: true });
            *cell = None;
        }
    }

    /// Brings `left` up to date, for a scan that is to be opened again.
    pub(super) fn settle(&mut self) {
        self.repeats_row = self.is_in_row();
        let Some((row, _)) = &self.last else { return };
        let border = match self.repeats_row == self.reversed {
            true => KeyRange::key_after(row),
            false => Bytes::copy_from_slice(row),
        };
        *if self.reversed { &mut self.left.stop } else { &mut self.left.start } = border;
    }

    /// Moves past a region that has been read to its end, and says whether any rows are left.
    pub(super) fn leave(&mut self, region: &KeyRange, out: &mut VecDeque<Piece>) -> bool {
        self.end_row(out);
        self.last = None;
        let (end, border) = match self.reversed {
            true => (&mut self.left.stop, &region.start),
            false => (&mut self.left.start, &region.stop),
        };
        end.clone_from(border);
        !border.is_empty() && !self.left.is_empty()
    }
}

fn order<'a>(cell: &Cell<'a>) -> (&'a [u8], &'a [u8], Reverse<(Timestamp, CellKind)>) {
    (cell.family, cell.qualifier, Reverse((cell.timestamp, cell.kind)))
}
