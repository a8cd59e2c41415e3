//! Some rows of a grid, read column by column.

use std::collections::BTreeSet;
use std::ops::Range;

use rowhouse_model::{Bytes, Timestamp};

use super::keys::Key;
use super::reader::{Block, Column, Grid, Stamps};
use crate::entry::Stamp;

pub(crate) struct Stretch<'a> {
    pub(super) block: &'a Block,
    pub(super) grid: &'a Grid,
    pub(super) first: &'a Key,
    pub(super) last: Key,
    pub(super) oldest: Timestamp,
}

impl Stretch<'_> {
    fn range(&self) -> Range<usize> {
        self.first.index..self.last.index + 1
    }

    fn column(&self, qualifier: &[u8]) -> Option<&Column> {
        let Self { block, grid, .. } = self;
        // Only a qualifier of the right length is worth a look at the block's bytes.
        let alike = grid.columns.iter().filter(|it| it.qualifier.len as usize == qualifier.len());
        alike.into_iter().find(|column| column.qualifier.of(&block.bytes) == qualifier)
    }

    /// Whether each row has a cell among `qualifiers`, and all those cells pass `test`.
    pub(crate) fn is_whole(
        &mut self,
        qualifiers: Option<&BTreeSet<Bytes>>,
        test: impl Fn(Stamp) -> bool,
    ) -> bool {
        let mut oldest = Timestamp::MAX;
        let mut passes = |stamps: &Stamps, places: Range<usize>| {
            stamps.distinct(&self.block.bytes, places).all(|stamp| {
                oldest = oldest.min(stamp.timestamp);
                test(stamp)
            })
        };
        let rows = self.range();
        let mut has_every_row = qualifiers.is_none();
        let mut whole = passes(&self.grid.row_stamps, rows.clone());
        let mut look_at = |column: &Column| {
            let slots = column.slots(&rows);
            has_every_row |= slots.len() == rows.len();
            whole &= column.stamps.as_deref().is_none_or(|stamps| passes(stamps, slots));
        };
        match qualifiers {
            Some(named) => named.iter().filter_map(|name| self.column(name)).for_each(&mut look_at),
            None => self.grid.columns.iter().for_each(&mut look_at),
        }
        self.oldest = oldest;
        whole && has_every_row
    }

    /// Spreads a column's values, which end `items`, out to one for each row.
    fn spread<T: Copy>(
        &self,
        column: &Column,
        items: &mut Vec<T>,
        none: T,
        mut absent: impl FnMut(usize),
    ) {
        let rows = self.range();
        let mut left = column.slots(&rows).len();
        let start = items.len() - left;
        let mut end = rows.len();
        items.resize(start + end, none);
        for gap in column.gaps(&rows).map(|row| row - rows.start).take(end - left) {
            let run = (end - gap - 1).min(left);
            items.copy_within(start + left - run..start + left, start + gap + 1);
            items[start + gap] = none;
            absent(start + gap);
            (left, end) = (left - run, gap);
        }
    }
}

impl rowhouse_model::Grid for Stretch<'_> {
    fn rows(&self) -> usize {
        self.range().len()
    }

    fn oldest(&self) -> Timestamp {
        self.oldest
    }

    fn ends(&self) -> [&[u8]; 2] {
        [self.first.bytes(), self.last.bytes()]
    }

    fn keys(&self, visit: &mut dyn FnMut(&[u8]) -> bool) -> bool {
        let mut key = self.first.clone();
        while visit(key.bytes()) {
            if key.index == self.last.index {
                return true;
            }
            self.block.keys.step(&self.block.bytes, &mut key);
        }
        false
    }

    fn numbers(
        &self,
        qualifier: &[u8],
        width: usize,
        numbers: &mut Vec<i64>,
        absent: &mut Vec<u32>,
    ) -> bool {
        let Some(column) = self.column(qualifier) else {
            absent.extend((numbers.len() as u32..).take(self.rows()));
            numbers.resize(numbers.len() + self.rows(), 0);
            return true;
        };
        let slots = column.slots(&self.range());
        let has_width = column.values.numbers(&self.block.bytes, slots, width, numbers);
        if has_width {
            self.spread(column, numbers, 0, |place| absent.push(place as u32));
        }
        has_width
    }

    fn values(
        &self,
        qualifier: &[u8],
        codes: &mut Vec<u32>,
        visit: &mut dyn FnMut(&[u8]) -> bool,
    ) -> bool {
        codes.clear();
        let Some(column) = self.column(qualifier) else {
            codes.resize(self.rows(), u32::MAX);
            return true;
        };
        let slots = column.slots(&self.range());
        let is_done = column.values.distinct(&self.block.bytes, slots, codes, visit);
        self.spread(column, codes, u32::MAX, drop);
        is_done
    }
}
