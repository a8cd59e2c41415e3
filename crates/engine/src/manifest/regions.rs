//! A table's regions. They are only borders: changing them moves no data.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rowhouse_model::{Bytes, Error, ErrorKind, Escaped, KeyRange, Region, Result, Timestamp};

/// In key order, the first starting at the empty key.
#[derive(Clone)]
pub(crate) struct Regions(pub(super) Arc<[Arc<RegionState>]>);

pub(crate) struct RegionState {
    pub(crate) start: Bytes,
    /// When it was made, and higher than the ids of the regions that it came from.
    pub(crate) id: u64,
    pub(crate) reads: AtomicU64,
    pub(crate) writes: AtomicU64,
}

impl RegionState {
    pub(super) fn new(start: Bytes, id: u64) -> Arc<Self> {
        Arc::new(Self { start, id, reads: AtomicU64::new(0), writes: AtomicU64::new(0) })
    }
}

impl Regions {
    /// The splits must be sorted and distinct.
    pub(crate) fn new(splits: &[Bytes], now: Timestamp) -> Self {
        let starts = [Bytes::new()].into_iter().chain(splits.iter().cloned());
        Self(starts.map(|start| RegionState::new(start, now as u64)).collect())
    }

    /// New regions with the same borders.
    pub(crate) fn renewed(&self, now: Timestamp) -> Self {
        let id = self.next_id(now);
        Self(self.0.iter().map(|region| RegionState::new(region.start.clone(), id)).collect())
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn range(&self, index: usize) -> KeyRange {
        let stop = self.0.get(index + 1).map(|next| next.start.clone());
        KeyRange::new(self.0[index].start.clone(), stop.unwrap_or_default())
    }

    pub(crate) fn ranges(&self) -> impl Iterator<Item = KeyRange> {
        (0..self.len()).map(|index| self.range(index))
    }

    /// With their sizes left at 0.
    pub(crate) fn unmeasured(&self) -> impl Iterator<Item = Region> {
        self.0.iter().zip(self.ranges()).map(|(region, range)| {
            let mut listed = Region::new(range, region.id);
            listed.reads = region.reads.load(Ordering::Relaxed);
            listed.writes = region.writes.load(Ordering::Relaxed);
            listed
        })
    }

    #[inline]
    pub(crate) fn index_of(&self, row: &[u8]) -> usize {
        self.0[1..].partition_point(|region| *region.start <= *row)
    }

    #[inline]
    pub(crate) fn holding(&self, row: &[u8]) -> &RegionState {
        &self.0[self.index_of(row)]
    }

    pub(crate) fn starting_at(&self, start: &[u8]) -> Result<usize> {
        let found = Some(self.index_of(start)).filter(|&index| self.0[index].start == start);
        let why = || format!("no region starts at {:?}", Escaped(start));
        found.ok_or_else(|| Error::new(ErrorKind::RegionNotFound, why()))
    }

    pub(crate) fn split(&mut self, row: &[u8], now: Timestamp) -> Result<()> {
        let index = self.index_of(row);
        if self.0[index].start == row {
            return Err(Error::invalid(format!("a region starts at {:?} already", Escaped(row))));
        }
        let starts = [self.0[index].start.clone(), Bytes::copy_from_slice(row)];
        self.replace(index..index + 1, &starts, now);
        Ok(())
    }

    pub(crate) fn merge(&mut self, indexes: std::ops::Range<usize>, now: Timestamp) {
        self.replace(indexes.clone(), &[self.0[indexes.start].start.clone()], now);
    }

    fn replace(&mut self, indexes: std::ops::Range<usize>, starts: &[Bytes], now: Timestamp) {
        let id = self.next_id(now);
        let mut regions = self.0.to_vec();
        regions.splice(indexes, starts.iter().map(|start| RegionState::new(start.clone(), id)));
        self.0 = regions.into();
    }

    fn next_id(&self, now: Timestamp) -> u64 {
        self.0.iter().map(|region| region.id.saturating_add(1)).fold(now as u64, u64::max)
    }
}
