//! The writes to one tree that are in no file yet.
//!
//! A map from row keys to immutable [`chunk`]s. A write replaces the one small chunk that it falls
//! in, so its cost does not depend on the row's width or a column's history. A reader holds the
//! lock only to take a reference to a chunk. Nothing is ever removed, so whatever a reader's read
//! point lets it see is in any chunks that it takes, early or late.

pub(crate) mod chunk;
mod cursor;
mod row;

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

pub(crate) use cursor::MemoryCursor;
use parking_lot::RwLock;
use row::MemoryRow;
use rowhouse_model::{CellKind, KeyRange, Timestamp};

use crate::entry::{Entry, Seq};

/// What a row costs in the map, beyond its chunks.
const ROW_OVERHEAD_BYTES: u64 = 150;

pub(crate) struct Memtable {
    rows: RwLock<BTreeMap<RowKey, MemoryRow>>,
    bytes: AtomicU64,
    /// The bytes of all the database's memtables.
    all_bytes: Arc<AtomicU64>,
    first_seq: AtomicU64,
    first_write: AtomicI64,
    newest_put: AtomicI64,
    newest_tombstone: AtomicI64,
}

/// No put, and no tombstone, has a later timestamp.
#[derive(Clone, Copy)]
pub(crate) struct Newest {
    pub(crate) put: Timestamp,
    pub(crate) tombstone: Timestamp,
}

/// Sorts as its bytes do, mostly without leaving the map's node or calling `memcmp`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RowKey {
    /// The first 24 bytes, padded with zeros.
    head: (u64, u64, u64),
    tail: Option<Box<[u8]>>,
    len: u16,
}

impl RowKey {
    fn new(key: &[u8]) -> Self {
        let (head, tail) = key.split_at(key.len().min(24));
        let mut words = [[0; 8]; 3];
        words.as_flattened_mut()[..head.len()].copy_from_slice(head);
        let tail = (!tail.is_empty()).then(|| tail.into());
        Self { head: words.map(u64::from_be_bytes).into(), tail, len: head.len() as u16 }
    }
}

impl Memtable {
    pub(crate) fn new(all_bytes: &Arc<AtomicU64>) -> Arc<Self> {
        Arc::new(Self {
            rows: RwLock::default(),
            bytes: AtomicU64::new(0),
            all_bytes: all_bytes.clone(),
            first_seq: AtomicU64::new(Seq::MAX),
            first_write: AtomicI64::new(Timestamp::MAX),
            newest_put: AtomicI64::new(Timestamp::MIN),
            newest_tombstone: AtomicI64::new(Timestamp::MIN),
        })
    }

    /// Adds the sorted entries of one mutation, which `encoded` holds as a chunk. Calls come one at
    /// a time, in the order of their sequence numbers.
    pub(crate) fn insert(&self, row: &[u8], entries: &[Entry<'_>], encoded: &[u8], now: Timestamp) {
        if self.is_empty() {
            self.first_write.store(now, Ordering::Relaxed);
            self.first_seq.store(entries[0].stamp.seq, Ordering::Release);
        }
        for entry in entries {
            let is_put = entry.kind == CellKind::Put;
            let newest = if is_put { &self.newest_put } else { &self.newest_tombstone };
            if entry.stamp.timestamp > newest.load(Ordering::Relaxed) {
                newest.store(entry.stamp.timestamp, Ordering::Relaxed);
            }
        }
        let mut added = 0;
        let mut rows = self.rows.write();
        let stored = rows.entry(RowKey::new(row)).or_insert_with(|| {
            added = ROW_OVERHEAD_BYTES + row.len().saturating_sub(24) as u64;
            MemoryRow::default()
        });
        added += stored.insert(row, entries, encoded);
        drop(rows);
        self.bytes.fetch_add(added, Ordering::Relaxed);
        self.all_bytes.fetch_add(added, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.first_seq() == Seq::MAX
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::Relaxed)
    }

    /// `Seq::MAX` while empty.
    #[inline]
    pub(crate) fn first_seq(&self) -> Seq {
        self.first_seq.load(Ordering::Acquire)
    }

    /// For those who hold the writer lock.
    #[inline]
    pub(crate) fn newest(&self) -> Newest {
        Newest {
            put: self.newest_put.load(Ordering::Relaxed),
            tombstone: self.newest_tombstone.load(Ordering::Relaxed),
        }
    }

    /// `Timestamp::MAX` while empty.
    pub(crate) fn first_write(&self) -> Timestamp {
        self.first_write.load(Ordering::Relaxed)
    }

    /// The number of rows in `range`, and their size. It walks them, letting writers in now and then.
    pub(crate) fn measure(&self, range: &KeyRange) -> (u64, u64) {
        let mut from = Bound::Included(RowKey::new(&range.start));
        let stop = RowKey::new(&range.stop);
        let mut count = 0;
        let mut bytes = 0;
        loop {
            let rows = self.rows.read();
            let batch = rows.range((from, Bound::Unbounded)).take(4096);
            let in_range = batch.take_while(|(key, _)| range.stop.is_empty() || **key < stop);
            let mut last = None;
            for (_, row) in in_range {
                count += 1;
                bytes += row.bytes();
                last = Some(row);
            }
            let Some(last) = last else { return (count, bytes) };
            from = Bound::Excluded(RowKey::new(last.key()));
        }
    }
}

impl Drop for Memtable {
    fn drop(&mut self) {
        // Freeing takes a while, in which writers would otherwise fill the same room again.
        self.rows.get_mut().clear();
        self.all_bytes.fetch_sub(*self.bytes.get_mut(), Ordering::Relaxed);
    }
}
