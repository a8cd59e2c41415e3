//! Merges a tree's memtables and runs: first by row, and then by entry among those that have the
//! row. Compaction keeps them few and one mostly stays ahead, so a sorted list beats a heap.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use rowhouse_model::short::{compare, same};
use rowhouse_model::{Bytes, KeyRange, Result};
use smallvec::SmallVec;

use super::plain::PlainRow;
use super::updates::Updates;
use crate::entry::{Entry, KeyBuf, Place, Stamp};
use crate::memtable::{MemoryCursor, Memtable};
use crate::sstable::block::Stretch;
use crate::sstable::{Access, Probe, Run, RunCursor};

enum Source<'a> {
    Memory(MemoryCursor<'a>),
    Run(RunCursor<'a>),
}

#[derive(Default)]
pub(crate) struct Merge<'a> {
    sources: Vec<Source<'a>>,
    reversed: bool,
    /// The sources that have a row left, nearest first.
    order: SmallVec<[usize; 16]>,
    /// How many of the first of those are on the same row.
    tied: usize,
    /// As many, if that row is the selected one, and otherwise none.
    selected: usize,
    /// The selected source whose entry is first.
    top: usize,
}

impl<'a> Merge<'a> {
    /// Starts at the near end of `access.rows`.
    pub(crate) fn over(
        memtables: impl Iterator<Item = &'a Memtable>,
        runs: &'a [Run],
        access: Access<'a>,
        reversed: bool,
    ) -> Result<Self> {
        let memtables = memtables.map(|memtable| Source::Memory(MemoryCursor::new(memtable)));
        let runs = runs.iter().map(|run| Source::Run(RunCursor::new(run, access)));
        let mut merge =
            Self { sources: memtables.chain(runs).collect(), reversed, ..Self::default() };
        let KeyRange { start, stop } = access.rows;
        merge
            .sources
            .iter_mut()
            .try_for_each(|source| source.seek(if reversed { stop } else { start }, reversed))?;
        merge.order.extend(0..merge.sources.len());
        merge.reorder(merge.order.len());
        Ok(merge)
    }

    /// Selects one row, in place of all that was merged before.
    pub(crate) fn find(
        &mut self,
        memtables: impl Iterator<Item = &'a Memtable>,
        runs: &'a [Run],
        access: Access<'a>,
        probe: &Probe<'_>,
    ) -> Result<()> {
        self.sources.clear();
        for mut cursor in memtables.map(MemoryCursor::new) {
            if cursor.find(probe.row) {
                self.sources.push(Source::Memory(cursor));
            }
        }
        for mut cursor in runs.iter().map(|run| RunCursor::new(run, access)) {
            if cursor.find(probe)? {
                self.sources.push(Source::Run(cursor));
            }
        }
        self.order.clear();
        self.order.extend(0..self.sources.len());
        self.tied = self.order.len();
        self.selected = self.order.len();
        Ok(())
    }

    /// The next row in the merge's direction.
    #[inline]
    pub(crate) fn next_row(&self) -> Option<&[u8]> {
        self.sources[*self.order.first()?].row()
    }

    /// Makes `row`, which no source may be behind, the one whose entries are merged.
    #[inline]
    pub(crate) fn select_row(&mut self, row: &[u8]) {
        let has_row = self.next_row().is_some_and(|next| same(next, row));
        self.selected = if has_row { self.tied } else { 0 };
    }

    /// Does that for the next row, and says whether there is one.
    #[inline]
    pub(crate) fn select_next_row(&mut self) -> bool {
        self.selected = self.tied;
        self.has_row()
    }

    #[inline]
    pub(crate) fn has_row(&self) -> bool {
        self.selected > 0
    }

    #[inline(always)]
    pub(crate) fn leave_row(&mut self) -> Result<()> {
        let moved = std::mem::take(&mut self.selected);
        for &index in &self.order[..moved] {
            match &mut self.sources[index] {
                Source::Memory(cursor) => cursor.step_row(),
                Source::Run(cursor) if self.reversed => cursor.previous_row()?,
                Source::Run(cursor) => cursor.next_row()?,
            }
        }
        if moved > 1 || (moved == 1 && !self.is_first_alone_ahead()) {
            self.reorder(moved);
        }
        Ok(())
    }

    /// Goes on to the first row at or above `key`, or in reverse to the first below it.
    pub(crate) fn seek_row(&mut self, key: &[u8]) -> Result<()> {
        let mut moved = 0;
        while let Some(source) = self.order.get(moved).map(|&index| &mut self.sources[index])
            && source.row().is_some_and(|row| (row < key) != self.reversed)
        {
            source.seek(key, self.reversed)?;
            moved += 1;
        }
        self.reorder(moved);
        Ok(())
    }

    #[inline(always)]
    fn is_first_alone_ahead(&self) -> bool {
        match self.order[..] {
            [only] => self.sources[only].row().is_some(),
            [first, second, ..] => self.compare(first, second).is_lt(),
            [] => false,
        }
    }

    /// Puts the first `moved` sources back in their places, and drops those that have ended.
    #[inline(never)]
    fn reorder(&mut self, moved: usize) {
        for mut at in (0..moved).rev() {
            let index = self.order[at];
            if self.sources[index].row().is_none() {
                self.order.remove(at);
                continue;
            }
            while self.order.get(at + 1).is_some_and(|&next| self.compare(index, next).is_gt()) {
                self.order.swap(at, at + 1);
                at += 1;
            }
        }
        let is_tied = |index: &&usize| self.compare(self.order[0], **index).is_eq();
        let others = self.order.iter().skip(1).take_while(is_tied).count();
        self.tied = self.order.len().min(1 + others);
        self.selected = 0;
    }

    /// Which of two sources is nearer. One that has ended is furthest.
    #[inline(always)]
    fn compare(&self, a: usize, b: usize) -> Ordering {
        match (self.sources[a].row(), self.sources[b].row()) {
            (Some(a), Some(b)) if self.reversed => compare(b, a),
            (Some(a), Some(b)) => compare(a, b),
            (a, b) => a.is_none().cmp(&b.is_none()),
        }
    }

    /// The selected row, if it is plain.
    #[inline(always)]
    pub(crate) fn plain_row(&mut self) -> Option<PlainRow<'_>> {
        if self.selected != 1 {
            return None;
        }
        match &mut self.sources[self.order[0]] {
            Source::Run(cursor) => cursor.grid().map(PlainRow::Grid),
            Source::Memory(cursor) => cursor.plain_chunk().map(PlainRow::Chunk),
        }
    }

    /// If the selected row has only puts in each source, visits the newest of each column that `counts`.
    /// Otherwise it visits nothing, and returns false.
    #[inline(always)]
    pub(crate) fn visit_newest(
        &mut self,
        qualifiers: Option<&BTreeSet<Bytes>>,
        counts: impl Fn(Stamp) -> bool,
        visit: impl FnMut(Entry<'_>),
    ) -> bool {
        let selected = &self.order[..self.selected];
        // The oldest source is likely to have the most.
        let base = selected.iter().copied().max();
        let base = base.filter(|&index| matches!(self.sources[index], Source::Run(_)));
        let mut updates = Updates::default();
        for &index in selected.iter().filter(|&&index| Some(index) != base) {
            let Some(mut row) = self.sources[index].puts(&counts) else { return false };
            updates.gather(&mut row, qualifiers, &counts);
        }
        match base.map(|index| self.sources[index].puts(&counts)) {
            Some(None) => return false,
            base => updates.visit_over(base.flatten(), qualifiers, counts, visit),
        }
        true
    }

    /// How many sources have the selected row.
    #[inline]
    pub(crate) fn sources_of_row(&self) -> usize {
        self.selected
    }

    /// As [`RunCursor::offer_stretch`], for rows from the selected one on that no other source has.
    pub(crate) fn offer_stretch(
        &mut self,
        is_before: impl Fn(&[u8]) -> bool,
        take: impl FnOnce(&mut Stretch<'_>) -> bool,
    ) -> Option<(usize, bool)> {
        let rival = self.order.get(1).and_then(|&next| self.sources[next].row());
        let rival = rival.map(KeyBuf::from_slice);
        let is_alone = |row: &[u8]| rival.as_ref().is_none_or(|rival| row < &rival[..]);
        match &mut self.sources[*self.order.first().filter(|_| self.selected == 1)?] {
            Source::Run(cursor) => {
                cursor.offer_stretch(|row| is_alone(row) && is_before(row), take)
            }
            Source::Memory(_) => None,
        }
    }

    /// Goes to the selected row's first entry. Only once a row.
    pub(crate) fn enter_row(&mut self) {
        for &index in &self.order[..self.selected] {
            match &mut self.sources[index] {
                Source::Memory(cursor) => cursor.enter_row(),
                Source::Run(cursor) => cursor.enter_row(),
            }
        }
        self.find_top();
    }

    #[inline]
    pub(crate) fn entry(&self) -> Option<Entry<'_>> {
        self.sources.get(self.top)?.entry()
    }

    #[inline]
    pub(crate) fn next_entry(&mut self) -> Result<()> {
        match &mut self.sources[self.top] {
            Source::Memory(cursor) => cursor.next_entry(),
            Source::Run(cursor) => cursor.next_entry()?,
        }
        self.find_top();
        Ok(())
    }

    /// Goes on to the row's first entry at or after `target`.
    #[inline]
    pub(crate) fn seek_entry(&mut self, target: Place<&[u8]>) -> Result<()> {
        for &index in &self.order[..self.selected] {
            let source = &mut self.sources[index];
            if source.entry().is_some_and(|entry| entry.place() < target) {
                match source {
                    Source::Memory(cursor) => cursor.seek_entry(target),
                    Source::Run(cursor) => cursor.seek_entry(target)?,
                }
            }
        }
        self.find_top();
        Ok(())
    }

    #[inline]
    fn find_top(&mut self) {
        self.top = match self.order[..self.selected] {
            [only] => only,
            ref several => {
                let places = several
                    .iter()
                    .filter_map(|&index| Some((self.sources[index].entry()?.place(), index)));
                places.min().map_or(usize::MAX, |(_, index)| index)
            }
        };
    }
}

impl Source<'_> {
    #[inline(always)]
    fn row(&self) -> Option<&[u8]> {
        match self {
            Self::Memory(cursor) => cursor.row(),
            Self::Run(cursor) => cursor.row(),
        }
    }

    #[inline]
    fn entry(&self) -> Option<Entry<'_>> {
        match self {
            Self::Memory(cursor) => cursor.entry(),
            Self::Run(cursor) => cursor.entry(),
        }
    }

    #[inline(always)]
    fn puts(&mut self, counts: impl Fn(Stamp) -> bool) -> Option<PlainRow<'_>> {
        match self {
            Self::Memory(cursor) => cursor.chunk_of_puts(counts).map(PlainRow::Chunk),
            Self::Run(cursor) => cursor.grid().map(PlainRow::Grid),
        }
    }

    fn seek(&mut self, key: &[u8], reversed: bool) -> Result<()> {
        match self {
            Self::Memory(cursor) if reversed => cursor.seek_below(key),
            Self::Memory(cursor) => cursor.seek(key),
            Self::Run(cursor) if reversed => cursor.seek_below(key)?,
            Self::Run(cursor) => cursor.seek(key)?,
        }
        Ok(())
    }
}
