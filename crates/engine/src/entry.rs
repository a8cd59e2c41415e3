//! A cell as a tree stores it, and the order of a row's cells.

use std::cmp::{Ordering, Reverse};

use rowhouse_model::{CellKind, Timestamp, short};
use smallvec::SmallVec;

/// The number of a mutation, in the order of commits. 0 stands for "before all others".
pub(crate) type Seq = u64;

/// A row key or a qualifier, on the stack unless it is long.
pub(crate) type KeyBuf = SmallVec<[u8; 48]>;

/// When a cell was written and how long it lives. The cells of a row mostly share one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub(crate) timestamp: Timestamp,
    pub(crate) seq: Seq,
    /// Negative for a cell with no TTL of its own.
    pub(crate) ttl_ms: i64,
}

impl Stamp {
    #[inline]
    pub(crate) fn new(timestamp: Timestamp, seq: Seq, ttl_ms: Option<u64>) -> Self {
        Self { timestamp, seq, ttl_ms: ttl_ms.map_or(-1, |ttl| ttl.try_into().unwrap_or(i64::MAX)) }
    }

    pub(crate) fn ttl_ms(self) -> Option<u64> {
        self.ttl_ms.try_into().ok()
    }

    /// The last moment at which the cell's own TTL lets it be read.
    #[inline]
    pub(crate) fn lives_until(self) -> Timestamp {
        if self.ttl_ms < 0 { Timestamp::MAX } else { self.timestamp.saturating_add(self.ttl_ms) }
    }
}

/// A cell without its row and family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry<'a> {
    pub(crate) qualifier: &'a [u8],
    pub(crate) kind: CellKind,
    pub(crate) stamp: Stamp,
    pub(crate) value: &'a [u8],
}

impl<'a> Entry<'a> {
    #[inline]
    pub(crate) fn place(&self) -> Place<&'a [u8]> {
        Place::new(self.qualifier, self.kind, self.stamp.timestamp, self.stamp.seq)
    }
}

/// Where an entry sorts in its row.
///
/// This is HBase's order, except that tombstones that cover the family come before the column with
/// the empty qualifier and not among its versions, so skipping that column cannot skip them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place<Q> {
    /// `None` for a tombstone that covers the family.
    pub(crate) column: Option<Q>,
    pub(crate) timestamp: Reverse<Timestamp>,
    pub(crate) kind: Reverse<CellKind>,
    pub(crate) seq: Reverse<Seq>,
}

impl<Q: AsRef<[u8]> + Eq> Ord for Place<Q> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let by_column = match (&self.column, &other.column) {
            (Some(own), Some(others)) => short::compare(own.as_ref(), others.as_ref()),
            (own, others) => own.is_some().cmp(&others.is_some()),
        };
        let version = |place: &Self| (place.timestamp, place.kind, place.seq);
        by_column.then_with(|| version(self).cmp(&version(other)))
    }
}

impl<Q: AsRef<[u8]> + Eq> PartialOrd for Place<Q> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

pub(crate) type OwnedPlace = Place<SmallVec<[u8; 16]>>;

impl<'a> Place<&'a [u8]> {
    #[inline]
    pub(crate) fn new(qualifier: &'a [u8], kind: CellKind, timestamp: Timestamp, seq: Seq) -> Self {
        let column = (!kind.covers_family()).then_some(qualifier);
        Self { column, timestamp: Reverse(timestamp), kind: Reverse(kind), seq: Reverse(seq) }
    }

    /// Before every entry of a column.
    #[inline]
    pub(crate) fn before_column(qualifier: &'a [u8]) -> Self {
        Self::new(qualifier, CellKind::DeleteColumn, Timestamp::MAX, Seq::MAX)
    }

    /// After every entry of a column.
    #[inline]
    pub(crate) fn after_column(qualifier: &'a [u8]) -> Self {
        Self::new(qualifier, CellKind::Put, Timestamp::MIN, 0)
    }

    pub(crate) fn owned(self) -> OwnedPlace {
        let Self { column, timestamp, kind, seq } = self;
        Place { column: column.map(SmallVec::from_slice), timestamp, kind, seq }
    }
}

impl OwnedPlace {
    #[inline]
    pub(crate) fn borrowed(&self) -> Place<&[u8]> {
        let Self { timestamp, kind, seq, .. } = *self;
        Place { column: self.column.as_deref(), timestamp, kind, seq }
    }
}

/// The first index of `range` for which `is_before` is false. It must be true for a prefix only.
#[inline]
pub(crate) fn partition_point(
    mut range: std::ops::Range<usize>,
    mut is_before: impl FnMut(usize) -> bool,
) -> usize {
    while range.start < range.end {
        let middle = range.start + (range.end - range.start) / 2;
        if is_before(middle) { range.start = middle + 1 } else { range.end = middle }
    }
    range.start
}
