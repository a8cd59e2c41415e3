//! The read path.
//!
//! [`merge`] puts a tree's memtables and runs into one order. [`visibility`] knows which puts the
//! tombstones hide. [`family`] picks what the [`rules`] ask of one row in one tree, and [`row`] joins
//! the families and applies what filters say of whole rows. [`get`] and [`scan`] find the rows.
//! Most rows are [`plain`] or have only [`updates`], and skip the merging of entries.

pub(crate) mod family;
mod get;
mod merge;
pub(crate) mod output;
mod plain;
pub(crate) mod row;
mod rules;
mod updates;
mod visibility;

pub(crate) use get::{
    Found, cells_of, newest_cell, newest_entries, read_pending, read_rows, warm_row,
};
pub(crate) use merge::Merge;
use rowhouse_model::{FamilySettings, Timestamp};
pub(crate) use visibility::{Fate, Visibility};

use crate::entry::Seq;

/// The moment that a read sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct View {
    /// Later writes are not seen.
    pub(crate) read_point: Seq,
    /// Decides what has expired.
    pub(crate) now: Timestamp,
}

impl View {
    /// A seed for the random filter of a read that starts at `row`.
    pub(crate) fn seed_for(self, row: &[u8]) -> u64 {
        crate::hash::xxh3_seeded(row, self.read_point.rotate_left(42) ^ self.now as u64)
    }

    /// The oldest timestamp that a family's TTL lets be read, `MIN_VERSIONS` aside.
    pub(crate) fn oldest_live(self, family: &FamilySettings) -> Timestamp {
        let by_ttl = family.ttl_ms.map(|ttl| self.now.saturating_sub(ttl));
        by_ttl.max(family.expired_before).unwrap_or(Timestamp::MIN)
    }

    /// The oldest timestamp that can matter to any read of a family.
    pub(crate) fn oldest_needed(self, family: &FamilySettings) -> Timestamp {
        if family.min_versions == 0 { self.oldest_live(family) } else { Timestamp::MIN }
    }
}
