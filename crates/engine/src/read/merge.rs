//! Merges a tree's memtables and runs: first by row, and then by entry among those that have the
//! row. Compaction keeps them few, so comparing them all beats keeping a heap.

use rowhouse_model::{KeyRange, Result};
use smallvec::SmallVec;

use crate::block::BlockCursor;
use crate::entry::{Entry, Place};
use crate::file::{Access, Probe, Run, RunCursor};
use crate::memtable::{MemoryCursor, Memtable};

enum Source<'a> {
    Memory(MemoryCursor<'a>),
    Run(RunCursor<'a>),
}

#[derive(Default)]
pub(crate) struct Merge<'a> {
    sources: Vec<Source<'a>>,
    reversed: bool,
    /// The sources that are on the selected row.
    in_row: SmallVec<[usize; 8]>,
    /// The one of them whose entry is first.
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
        Ok(merge)
    }

    /// Selects one row, in place of all that was merged before.
    pub(super) fn find(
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
        self.in_row = (0..self.sources.len()).collect();
        Ok(())
    }

    /// The next row in the merge's direction.
    #[inline]
    pub(crate) fn next_row(&self) -> Option<&[u8]> {
        let rows = self.sources.iter().filter_map(Source::row);
        if self.reversed { rows.max() } else { rows.min() }
    }

    /// Makes `row`, which no source may be behind, the one whose entries are merged.
    #[inline]
    pub(crate) fn select_row(&mut self, row: &[u8]) {
        self.in_row.clear();
        for (index, source) in self.sources.iter().enumerate() {
            if source.row() == Some(row) {
                self.in_row.push(index);
            }
        }
    }

    #[inline]
    pub(super) fn has_row(&self) -> bool {
        !self.in_row.is_empty()
    }

    #[inline]
    pub(crate) fn leave_row(&mut self) -> Result<()> {
        self.in_row.iter().try_for_each(|&index| match &mut self.sources[index] {
            Source::Memory(cursor) => {
                cursor.step_row();
                Ok(())
            }
            Source::Run(cursor) if self.reversed => cursor.previous_row(),
            Source::Run(cursor) => cursor.next_row(),
        })
    }

    /// Goes on to the first row at or above `key`, or in reverse to the first below it.
    pub(super) fn seek_row(&mut self, key: &[u8]) -> Result<()> {
        let reversed = self.reversed;
        let is_behind =
            |source: &&mut Source<'_>| source.row().is_some_and(|row| (row < key) != reversed);
        self.sources.iter_mut().filter(is_behind).try_for_each(|source| source.seek(key, reversed))
    }

    /// The block, if the selected row is nowhere but in one grid.
    #[inline]
    pub(crate) fn sole_grid(&mut self) -> Option<&mut BlockCursor> {
        let &[only] = &self.in_row[..] else { return None };
        match &mut self.sources[only] {
            Source::Run(cursor) => cursor.grid(),
            Source::Memory(_) => None,
        }
    }

    /// Goes to the selected row's first entry. Only once a row.
    pub(crate) fn enter_row(&mut self) {
        for &index in &self.in_row {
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
    pub(super) fn seek_entry(&mut self, target: Place<&[u8]>) -> Result<()> {
        for &index in &self.in_row {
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
        self.top = match self.in_row[..] {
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
    #[inline]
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
