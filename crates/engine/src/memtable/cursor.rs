//! Walks the rows of a memtable in either direction, and the entries of one row forwards.

use std::cmp::Reverse;
use std::ops::Bound;

use super::chunk::Slot;
use super::row::{Head, Shape};
use super::{Memtable, RowKey, chunk};
use crate::entry::{Entry, OwnedPlace, Place, Stamp};

/// The most rows taken under one lock. Short scans start with fewer.
const MAX_BATCH_ROWS: usize = 128;

pub(crate) struct MemoryCursor<'a> {
    memtable: &'a Memtable,
    /// The row, with the chunk that holds the current entry.
    current: Option<Head>,
    slot: Option<Slot>,
    /// The rows that come next in the direction of the last seek, nearest last.
    ahead: Vec<Head>,
    batch_rows: usize,
    reversed: bool,
}

impl<'a> MemoryCursor<'a> {
    pub(crate) fn new(memtable: &'a Memtable) -> Self {
        Self {
            memtable,
            current: None,
            slot: None,
            ahead: Vec::new(),
            batch_rows: 0,
            reversed: false,
        }
    }

    #[inline]
    pub(crate) fn row(&self) -> Option<&[u8]> {
        self.current.as_ref().map(|head| chunk::row(&head.chunk))
    }

    /// Goes to one row, and says whether the memtable has it.
    pub(crate) fn find(&mut self, row: &[u8]) -> bool {
        self.current = self.memtable.rows.read().get(&RowKey::new(row)).map(|row| row.head());
        let prefetch = |head: &&Head| chunk::prefetch(head.newest.as_ref().unwrap_or(&head.chunk));
        self.current.as_ref().inspect(prefetch).is_some()
    }

    /// Goes to the first row at or above `key`.
    pub(crate) fn seek(&mut self, key: &[u8]) {
        self.reversed = false;
        self.batch_rows = 2;
        self.fetch(Bound::Included(RowKey::new(key)));
    }

    /// Goes to the last row below `stop`, or if that is empty to the last of all.
    pub(crate) fn seek_below(&mut self, stop: &[u8]) {
        self.reversed = true;
        self.batch_rows = 2;
        let stop = (!stop.is_empty()).then(|| RowKey::new(stop));
        self.fetch(stop.map_or(Bound::Unbounded, Bound::Excluded));
    }

    /// Goes on by a row in the direction of the last seek.
    pub(crate) fn step_row(&mut self) {
        if let Some(next) = self.ahead.pop() {
            self.current = Some(next);
            self.ahead.iter().nth_back(1).inspect(|soon| chunk::prefetch(&soon.chunk));
        } else if let Some(row) = self.row() {
            self.fetch(Bound::Excluded(RowKey::new(row)));
        }
    }

    fn fetch(&mut self, from: Bound<RowKey>) {
        self.ahead.clear();
        self.batch_rows = (self.batch_rows * 2).min(MAX_BATCH_ROWS);
        let rows = self.memtable.rows.read();
        if self.reversed {
            let below = rows.range((Bound::Unbounded, from)).rev();
            self.ahead.extend(below.take(self.batch_rows).map(|(_, row)| row.head()));
        } else {
            let above = rows.range((from, Bound::Unbounded));
            self.ahead.extend(above.take(self.batch_rows).map(|(_, row)| row.head()));
        }
        drop(rows);
        self.ahead.reverse();
        self.current = self.ahead.pop();
    }

    /// The row's chunk, if that is all of the row and has only puts, one to a column.
    #[inline]
    pub(crate) fn plain_chunk(&self) -> Option<&[u8]> {
        self.current.as_ref().filter(|head| head.shape == Shape::Plain).map(|head| &*head.chunk)
    }

    /// If the row has only puts, a chunk that has each column's newest one that `counts`.
    #[inline]
    pub(crate) fn chunk_of_puts(&self, counts: impl Fn(Stamp) -> bool) -> Option<&[u8]> {
        let head = self.current.as_ref().filter(|head| head.shape != Shape::Mixed)?;
        match head.has_more {
            false => Some(&head.chunk),
            true => {
                head.newest.as_deref().filter(|it| chunk::entries(it).all(|it| counts(it.stamp)))
            }
        }
    }

    /// Goes to the row's first entry. Only once a row.
    pub(crate) fn enter_row(&mut self) {
        self.slot = self.current.as_ref().and_then(|head| Slot::first(&head.chunk));
    }

    #[inline]
    pub(crate) fn entry(&self) -> Option<Entry<'_>> {
        Some(self.slot.as_ref()?.entry(&self.current.as_ref()?.chunk))
    }

    #[inline]
    pub(crate) fn next_entry(&mut self) {
        let (Some(head), Some(slot)) = (&self.current, self.slot) else { return };
        self.slot = slot.next(&head.chunk);
        if self.slot.is_none() && head.has_more {
            // Sequence numbers start at 1 here, and sort downwards.
            let last = slot.entry(&head.chunk).place();
            self.jump(&Place { seq: Reverse(last.seq.0.saturating_sub(1)), ..last }.owned());
        }
    }

    /// Goes on to the row's first entry at or after `target`.
    pub(crate) fn seek_entry(&mut self, target: Place<&[u8]>) {
        if self.slot.is_some()
            && !self.step_to(target)
            && self.current.as_ref().is_some_and(|head| head.has_more)
        {
            self.jump(&target.owned());
        }
    }

    /// Steps through the chunk, and says whether it has an entry at or after `target`.
    fn step_to(&mut self, target: Place<&[u8]>) -> bool {
        let Some(Head { chunk, .. }) = &self.current else { return false };
        while let Some(slot) = self.slot.filter(|slot| slot.entry(chunk).place() < target) {
            self.slot = slot.next(chunk);
        }
        self.slot.is_some()
    }

    /// Looks `target` up in the row as it is now, since writers may have cut its chunks anew.
    fn jump(&mut self, target: &OwnedPlace) {
        let Some(key) = self.row().map(RowKey::new) else { return };
        let found = self.memtable.rows.read().get(&key).map(|row| row.chunks_at(target));
        let Some((holder, next)) = found else { return };
        for chunk in [holder].into_iter().chain(next) {
            chunk::prefetch(&chunk);
            self.current = Some(Head { chunk, has_more: true, shape: Shape::Mixed, newest: None });
            self.enter_row();
            if self.step_to(target.borrowed()) {
                break;
            }
        }
    }
}
