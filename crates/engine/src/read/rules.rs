//! What a selection and a family's settings, taken together, ask of one tree.

use std::collections::BTreeSet;
use std::ops::Bound;

use rowhouse_model::filter::Next;
use rowhouse_model::{Bytes, Cell, KeyRange, Selection, TimeRange, Timestamp};

use super::output::Output;
use super::plain::PlainRow;
use super::{Merge, View};
use crate::entry::{Entry, Stamp};
use crate::manifest::Tree;
use crate::sstable::block::Stretch;
use crate::sstable::{Access, Tally};

#[derive(Clone, Copy)]
pub(crate) struct Rules<'a> {
    pub(crate) tree: &'a Tree,
    pub(crate) qualifiers: Option<&'a BTreeSet<Bytes>>,
    pub(crate) selection: &'a Selection,
    view: View,
    pub(crate) time_range: TimeRange,
    pub(crate) oldest_live: Timestamp,
    /// No older cell is returned, or hides one that would be.
    pub(crate) oldest: Timestamp,
    /// How many versions of a column are looked at, and how many returned.
    pub(crate) versions_checked: u32,
    pub(crate) versions_returned: u32,
}

impl<'a> Rules<'a> {
    pub(crate) fn new(
        tree: &'a Tree,
        qualifiers: Option<&'a BTreeSet<Bytes>>,
        selection: &'a Selection,
        view: View,
    ) -> Self {
        let time_range =
            selection.family_time_ranges.get(&tree.family).copied().unwrap_or(selection.time_range);
        let (kept, oldest_live, oldest_needed) = match selection.raw {
            true => (u32::MAX, Timestamp::MIN, Timestamp::MIN),
            false => (
                tree.settings.max_versions,
                view.oldest_live(&tree.settings),
                view.oldest_needed(&tree.settings),
            ),
        };
        let versions_returned = selection.max_versions.min(kept);
        let versions_checked = if selection.filter.is_some() { kept } else { versions_returned };
        let oldest = time_range.from.max(oldest_needed);
        Self {
            tree,
            qualifiers,
            selection,
            view,
            time_range,
            oldest_live,
            oldest,
            versions_checked,
            versions_returned,
        }
    }

    pub(crate) fn access(&self, rows: &'a KeyRange, tally: &'a Tally) -> Access<'a> {
        // Under the new behaviour, versions above the range still push out those within it.
        let to = if self.tree.settings.new_version_behavior {
            Timestamp::MAX
        } else {
            self.time_range.to
        };
        Access {
            rows,
            times: TimeRange { from: self.oldest, to },
            fill_cache: self.tree.settings.cache_blocks,
            tally,
        }
    }

    /// Whether a put that is alone in its column is returned if it is in time.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        let Selection { filter, offset, limit, .. } = self.selection;
        filter.is_none() && *offset == 0 && limit.is_none() && self.versions_returned > 0
    }

    #[inline]
    pub(crate) fn exists(&self, entry: &Entry<'_>) -> bool {
        self.has_life(entry.stamp)
    }

    #[inline]
    fn has_life(&self, stamp: Stamp) -> bool {
        stamp.seq <= self.view.read_point && stamp.lives_until() >= self.view.now
    }

    /// Whether plain rules return every row of a stretch, with every cell that they select.
    pub(crate) fn return_whole(&self, stretch: &mut Stretch<'_>) -> bool {
        let times = self.oldest..self.time_range.to;
        stretch.is_whole(self.qualifiers, |it| self.has_life(it) && times.contains(&it.timestamp))
    }

    #[inline]
    pub(crate) fn cell<'c>(&self, row: &'c [u8], entry: &Entry<'c>) -> Cell<'c>
    where
        'a: 'c,
    {
        let Entry { qualifier, kind, stamp, value } = *entry;
        Cell { row, family: &self.tree.family, qualifier, timestamp: stamp.timestamp, kind, value }
    }

    /// Returns what is selected of a plain row. The rules must be plain too.
    #[inline(always)]
    pub(crate) fn read_plain(&self, row: &mut PlainRow<'_>, out: &mut Output<'_>) {
        let family = &self.tree.family[..];
        let times = self.oldest..self.time_range.to;
        row.visit(
            self.qualifiers,
            #[inline(always)]
            |row, entry| {
                let Entry { qualifier, kind, stamp, value } = entry;
                if self.exists(&entry) && times.contains(&stamp.timestamp) {
                    let timestamp = stamp.timestamp;
                    let cell = Cell { row, family, qualifier, timestamp, kind, value };
                    out.deliver(&cell, stamp.ttl_ms());
                }
            },
        );
    }

    /// Returns what is selected of a row that has only puts, if that is one version of each column.
    /// Says whether it has. The rules must be plain.
    #[inline]
    pub(crate) fn read_newest(
        &self,
        row: &[u8],
        merge: &mut Merge<'_>,
        out: &mut Output<'_>,
    ) -> bool {
        let counts = |stamp| self.has_life(stamp) && stamp.timestamp < self.time_range.to;
        self.versions_returned == 1
            && !self.selection.raw
            && !self.tree.settings.new_version_behavior
            && out.has_room_for_plain_rows(merge.sources_of_row())
            && merge.visit_newest(self.qualifiers, counts, |entry| {
                if entry.stamp.timestamp >= self.oldest {
                    out.deliver(&self.cell(row, &entry), entry.stamp.ttl_ms());
                }
            })
    }

    /// The first selected column from `qualifier` on, unless it is that one.
    pub(crate) fn skip_unselected(&self, from: Bound<&[u8]>) -> Option<Next> {
        match self.qualifiers?.range::<[u8], _>((from, Bound::Unbounded)).next() {
            Some(next) if from == Bound::Included(next) => None,
            Some(next) => Some(Next::Qualifier(next.clone())),
            None => Some(Next::Family),
        }
    }
}
