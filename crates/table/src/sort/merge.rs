//! Merges runs through a tree of losers, which costs one comparison a level for each entry.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::io;

use prefetch_index::prefetch_index;

use super::entry::Prefix;
use super::run::{Place, Run};
use super::{Entry, Range};

/// The entries of several runs in order.
pub struct Merge<'a> {
    cursors: Vec<Cursor<'a>>,
    /// Node 0 holds the cursor with the least entry. Node N holds the one that lost there, and has
    /// the children 2N and 2N + 1. Cursor C stands at the leaf `cursors.len() + C`.
    tree: Vec<usize>,
    range: Option<Range>,
    started: bool,
}

struct Cursor<'a> {
    run: &'a Run,
    next_block: usize,
    block: Cow<'a, [u8]>,
    /// The current entry's bytes in `block`, which are empty once the run has ended.
    extent: std::ops::Range<usize>,
    prefix: Prefix,
}

impl<'a> Cursor<'a> {
    /// Goes on from a place to the first entry at or after `row` of `table`.
    fn new(run: &'a Run, (number, offset): Place, table: u16, row: &[u8]) -> io::Result<Self> {
        let mut block = Cow::default();
        run.load(number as usize, &mut block)?;
        let next_block = number as usize + 1;
        let extent = 0..offset as usize;
        let mut cursor = Self { run, next_block, block, extent, prefix: Prefix::default() };
        cursor.advance()?;
        while cursor.entry().is_some_and(|entry| (entry.table, entry.row) < (table, row)) {
            cursor.advance()?;
        }
        Ok(cursor)
    }

    #[inline]
    fn entry(&self) -> Option<Entry<'_>> {
        (!self.extent.is_empty()).then(|| Entry::read(&self.block[self.extent.start..]))
    }

    #[inline]
    fn advance(&mut self) -> io::Result<()> {
        let mut start = self.extent.end;
        if start == self.block.len() {
            if !self.run.load(self.next_block, &mut self.block)? {
                self.extent = start..start;
                self.prefix = [u64::MAX; 3].into();
                return Ok(());
            }
            self.next_block += 1;
            start = 0;
        }
        let entry = Entry::read(&self.block[start..]);
        self.extent = start..start + entry.size();
        self.prefix = entry.prefix();
        // There are more runs than the processor can follow by itself.
        prefetch_index(&self.block, self.extent.end + 64);
        prefetch_index(&self.block, self.extent.end + 128);
        Ok(())
    }

    #[inline]
    fn precedes(&self, other: &Self) -> bool {
        match self.prefix.cmp(&other.prefix) {
            Ordering::Equal => match (self.entry(), other.entry()) {
                (Some(mine), Some(theirs)) => mine.order(&theirs).is_lt(),
                (mine, _) => mine.is_some(),
            },
            order => order.is_lt(),
        }
    }
}

impl<'a> Merge<'a> {
    /// Merges a range of the runs, or all of them.
    pub(super) fn new(runs: &'a [Run], range: Option<Range>) -> io::Result<Self> {
        let (table, row) = range.as_ref().map_or((0, &[][..]), |range| (range.table, &range.start));
        let place = |run: &Run| if range.is_some() { run.seek(table, row) } else { Some((0, 0)) };
        let cursors = runs.iter().filter_map(|run| Some(Cursor::new(run, place(run)?, table, row)));
        let cursors = cursors.collect::<io::Result<Vec<_>>>()?;
        let mut merge = Self { tree: vec![0; cursors.len()], cursors, range, started: false };
        if !merge.cursors.is_empty() {
            merge.tree[0] = merge.play(1);
        }
        Ok(merge)
    }

    /// Fills in the losers under `node`, and returns the winner.
    fn play(&mut self, node: usize) -> usize {
        if let Some(cursor) = node.checked_sub(self.cursors.len()) {
            return cursor;
        }
        let left = self.play(2 * node);
        let right = self.play(2 * node + 1);
        let left_wins = self.cursors[left].precedes(&self.cursors[right]);
        self.tree[node] = if left_wins { right } else { left };
        if left_wins { left } else { right }
    }

    /// The bytes of the next entry, whatever the range.
    #[inline]
    pub(super) fn next_bytes(&mut self) -> io::Result<Option<&[u8]>> {
        let Some(mut winner) = self.tree.first().copied() else { return Ok(None) };
        if std::mem::replace(&mut self.started, true) {
            self.cursors[winner].advance()?;
            let mut node = (self.cursors.len() + winner) / 2;
            while node > 0 {
                if self.cursors[self.tree[node]].precedes(&self.cursors[winner]) {
                    std::mem::swap(&mut self.tree[node], &mut winner);
                }
                node /= 2;
            }
            self.tree[0] = winner;
        }
        let cursor = &self.cursors[winner];
        Ok(Some(&cursor.block[cursor.extent.clone()]).filter(|bytes| !bytes.is_empty()))
    }

    /// The next entry. It lends from the merge, so this is no `Iterator`.
    #[inline]
    #[expect(clippy::should_implement_trait)]
    pub fn next(&mut self) -> io::Result<Option<Entry<'_>>> {
        if self.next_bytes()?.is_none() {
            return Ok(None);
        }
        let in_range = |entry: &Entry<'_>| {
            self.range.as_ref().is_none_or(|range| {
                entry.table == range.table && range.stop.as_deref().is_none_or(|s| entry.row < s)
            })
        };
        Ok(self.cursors[self.tree[0]].entry().filter(in_range))
    }
}
