//! Walks the rows of a run in either direction, and the entries of one row forwards.
//!
//! Whenever the cursor arrives at a row it is in that row's first block. Walking the row's entries
//! may then take it into later ones. No block is read before it is needed.
//!
//! Nothing checks the order of the rows in a block, which its checksum vouches for. But each search
//! must end further on than the last, so that no file can keep a cursor going in circles.

use std::cmp::Ordering;

use rowhouse_model::short::compare;
use rowhouse_model::{Grid, KeyRange, Result, TimeRange};

use super::block::{BlockCursor, Stretch};
use super::cache::SharedIndex;
use super::index::Index;
use super::{Probe, Run, SsTable, Tally};
use crate::codec::Malformed;
use crate::entry::{Entry, KeyBuf, Place, partition_point};

/// What a reader needs of a tree, so that the rest can be left unread.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    /// A cursor may end at the borders of this range, but need not.
    pub(crate) rows: &'a KeyRange,
    pub(crate) times: TimeRange,
    pub(crate) fill_cache: bool,
    pub(crate) tally: &'a Tally,
}

pub(crate) struct RunCursor<'a> {
    run: &'a Run,
    access: Access<'a>,
    at: Option<Spot>,
    /// The file, block and row at which the last search ended.
    landed: Option<[usize; 3]>,
}

struct Spot {
    file: usize,
    index: SharedIndex,
    block: usize,
    cursor: BlockCursor,
}

impl Spot {
    /// The last entry in this block of a row that goes on in the next.
    #[inline]
    fn cut_at(&self) -> Option<Place<&[u8]>> {
        if !self.cursor.on_last_row() {
            return None;
        }
        self.index.blocks[self.block].cut_at.as_ref().map(|place| place.borrowed())
    }

    fn is_within_row(&self) -> bool {
        self.cursor.row_index() == 0 && self.index.starts_within_row(self.block)
    }
}

impl<'a> RunCursor<'a> {
    pub(crate) fn new(run: &'a Run, access: Access<'a>) -> Self {
        Self { run, access, at: None, landed: None }
    }

    #[inline]
    pub(crate) fn row(&self) -> Option<&[u8]> {
        self.at.as_ref().map(|spot| spot.cursor.row())
    }

    /// Goes to one row, and says whether the run has it.
    pub(crate) fn find(&mut self, probe: &Probe<'_>) -> Result<bool> {
        let files = self.run.files();
        let is_before = |row: &[u8]| compare(row, probe.row).is_lt();
        let number = files.partition_point(|file| is_before(&file.meta.last_row));
        let Some(file) = files.get(number).filter(|file| *file.meta.first_row <= *probe.row) else {
            return Ok(false);
        };
        if !self.needs_file(file) || !file.may_hold(probe)? {
            return Ok(false);
        }
        let index = self.index_of(number)?;
        let block = index.search(probe.row);
        if block == index.blocks.len() || !self.needs_block(file, &index, block) {
            return Ok(false);
        }
        let cursor = self.open(number, index, block)?;
        Ok(cursor.seek_row(is_before) && cursor.row() == probe.row)
    }

    /// Goes to the last row below `stop`, or if that is empty to the last of all.
    pub(crate) fn seek_below(&mut self, stop: &[u8]) -> Result<()> {
        let files = self.run.files();
        let is_below = |row: &[u8]| stop.is_empty() || row < stop;
        for number in (0..files.partition_point(|file| is_below(&file.meta.first_row))).rev() {
            let file = &files[number];
            if file.meta.last_row < self.access.rows.start {
                break;
            }
            if !self.needs_file(file) {
                continue;
            }
            let index = self.index_of(number)?;
            for block in (0..index.blocks.len().min(index.search_stop(stop) + 1)).rev() {
                if *index.last_row(block) < *self.access.rows.start {
                    break;
                }
                if !self.needs_block(file, &index, block) {
                    continue;
                }
                let cursor = self.open(number, index.clone(), block)?;
                if cursor.seek_row(is_below) {
                    let Some(previous) = cursor.row_index().checked_sub(1) else { continue };
                    cursor.go_to_row(previous);
                }
                self.rewind_row()?;
                return self.land(Ordering::Less);
            }
        }
        self.at = None;
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn next_row(&mut self) -> Result<()> {
        let Some(spot) = &mut self.at else { return Ok(()) };
        if !spot.cursor.on_last_row() {
            spot.cursor.next_row();
            return Ok(());
        }
        self.leave_block()
    }

    #[inline(never)]
    fn leave_block(&mut self) -> Result<()> {
        let Some(spot) = &self.at else { return Ok(()) };
        let file = spot.file;
        let next = spot.block + 1;
        let left = spot.cursor.row();
        // Mostly the next row starts the next block, and there is nothing to search for.
        if next < spot.index.blocks.len()
            && !spot.index.starts_within_row(next)
            && self.needs_block(&self.run.files()[file], &spot.index, next)
        {
            let is_read_whole = spot.cursor.is_read_whole();
            let cursor = self.open(file, spot.index.clone(), next)?;
            if is_read_whole {
                cursor.prefetch_all();
            }
            cursor.go_to_row(0);
            return Ok(());
        }
        let mut after = KeyBuf::from_slice(left);
        after.push(0);
        self.seek(&after)
    }

    pub(crate) fn previous_row(&mut self) -> Result<()> {
        let Some(spot) = &mut self.at else { return Ok(()) };
        if let Some(previous) = spot.cursor.row_index().checked_sub(1) {
            spot.cursor.go_to_row(previous);
            self.rewind_row()?;
            return self.land(Ordering::Less);
        }
        let left = KeyBuf::from_slice(spot.cursor.row());
        self.seek_below(&left)
    }

    /// The block, if it is a grid and holds the whole row.
    #[inline]
    pub(crate) fn grid(&mut self) -> Option<&mut BlockCursor> {
        self.at
            .as_mut()
            .filter(|spot| spot.cursor.is_grid() && spot.cut_at().is_none())
            .map(|spot| &mut spot.cursor)
    }

    /// Offers the rows of this grid from here on that are before some place, if the first is whole in
    /// it. Returns how many there are, and whether they were taken. If so it is on the last.
    pub(crate) fn offer_stretch(
        &mut self,
        is_before: impl Fn(&[u8]) -> bool,
        take: impl FnOnce(&mut Stretch<'_>) -> bool,
    ) -> Option<(usize, bool)> {
        let spot = self.at.as_mut().filter(|spot| !spot.is_within_row())?;
        let is_cut = spot.index.blocks[spot.block].cut_at.is_some();
        let (rows, is_taken) = {
            let mut stretch = spot.cursor.stretch(is_cut, is_before)?;
            (stretch.rows(), take(&mut stretch))
        };
        if is_taken {
            spot.cursor.go_to_row(spot.cursor.row_index() + rows - 1);
        }
        Some((rows, is_taken))
    }

    pub(crate) fn enter_row(&mut self) {
        if let Some(spot) = &mut self.at {
            spot.cursor.enter_row();
        }
    }

    #[inline]
    pub(crate) fn entry(&self) -> Option<Entry<'_>> {
        self.at.as_ref()?.cursor.entry()
    }

    #[inline]
    pub(crate) fn next_entry(&mut self) -> Result<()> {
        let Some(spot) = &mut self.at else { return Ok(()) };
        spot.cursor.next_entry();
        if spot.cursor.entry().is_none() && spot.cut_at().is_some() {
            let file = spot.file;
            let block = spot.block + 1;
            self.resume_row(file, block)?;
        }
        Ok(())
    }

    /// Goes on to the row's first entry at or after `target`.
    pub(crate) fn seek_entry(&mut self, target: Place<&[u8]>) -> Result<()> {
        let Some(spot) = &mut self.at else { return Ok(()) };
        if spot.cut_at().is_none_or(|last| last >= target) {
            spot.cursor.seek_entry(target);
            return Ok(());
        }
        let file = spot.file;
        let index = &spot.index;
        let row = spot.cursor.row();
        let block = partition_point(spot.block + 1..index.blocks.len(), |block| {
            index.last_row(block) == row
                && index.blocks[block].cut_at.as_ref().is_some_and(|last| last.borrowed() < target)
        });
        self.resume_row(file, block)?.seek_entry(target);
        Ok(())
    }

    /// Goes to the first row at or above `key`.
    pub(crate) fn seek(&mut self, key: &[u8]) -> Result<()> {
        self.search(key)?;
        self.land(Ordering::Greater)
    }

    fn search(&mut self, key: &[u8]) -> Result<()> {
        let files = self.run.files();
        let is_before = |row: &[u8]| compare(row, key).is_lt();
        let first = files.partition_point(|file| is_before(&file.meta.last_row));
        for (number, file) in files.iter().enumerate().skip(first) {
            if !self.access.rows.ends_after(&file.meta.first_row) {
                break;
            }
            if !self.needs_file(file) {
                continue;
            }
            let index = self.index_of(number)?;
            for block in index.search(key)..index.blocks.len() {
                if self.needs_block(file, &index, block)
                    && self.open(number, index.clone(), block)?.seek_row(is_before)
                {
                    return Ok(());
                }
                if !self.access.rows.ends_after(index.last_row(block)) {
                    break;
                }
            }
        }
        self.at = None;
        Ok(())
    }

    /// Goes back to the row's first block, if the row began in an earlier one.
    fn rewind_row(&mut self) -> Result<()> {
        match self.at.as_ref().filter(|spot| spot.is_within_row()) {
            Some(spot) => self.search(&KeyBuf::from_slice(spot.cursor.row())),
            None => Ok(()),
        }
    }

    /// Ends a search, which must have led in this direction.
    #[inline]
    fn land(&mut self, direction: Ordering) -> Result<()> {
        let Some(spot) = &self.at else { return Ok(()) };
        let here = [spot.file, spot.block, spot.cursor.row_index()];
        if self.landed.replace(here).is_none_or(|last| here.cmp(&last) == direction) {
            return Ok(());
        }
        let file = &self.run.files()[spot.file];
        let frame = &spot.index.blocks[spot.block].frame;
        Err(file.damaged("the block", frame.start, Malformed("the rows are out of order")))
    }

    /// Goes to the first entry of a block that starts within the current row.
    fn resume_row(&mut self, file: usize, block: usize) -> Result<&mut BlockCursor> {
        let cursor = self.open(file, self.index_of(file)?, block)?;
        cursor.go_to_row(0);
        cursor.enter_row();
        Ok(cursor)
    }

    fn needs_file(&self, file: &SsTable) -> bool {
        file.meta.times.matter_to(self.access.times)
    }

    /// A block that shares a row with its neighbour is never skipped, so rows stay in one piece.
    fn needs_block(&self, file: &SsTable, index: &Index, block: usize) -> bool {
        let info = &index.blocks[block];
        file.meta.times.lie_within(self.access.times)
            || info.times.matter_to(self.access.times)
            || info.cut_at.is_some()
            || index.starts_within_row(block)
    }

    /// The cursor keeps its file's index, whether or not the cache does.
    #[inline]
    fn index_of(&self, file: usize) -> Result<SharedIndex> {
        match &self.at {
            Some(spot) if spot.file == file => Ok(spot.index.clone()),
            _ => self.run.files()[file].index(),
        }
    }

    fn open(
        &mut self,
        number: usize,
        index: SharedIndex,
        block: usize,
    ) -> Result<&mut BlockCursor> {
        let spot = match self.at.take() {
            Some(spot) if (spot.file, spot.block) == (number, block) => spot,
            _ => {
                let file = &self.run.files()[number];
                self.access.tally.note(file.meta.id, block);
                let cursor = BlockCursor::new(file.block(&index, block, self.access.fill_cache)?);
                Spot { file: number, index, block, cursor }
            }
        };
        Ok(&mut self.at.insert(spot).cursor)
    }
}
