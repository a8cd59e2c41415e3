//! The one rule for time: a change that brings no timestamp takes effect after all earlier ones to
//! its row, whatever the clock says.
//!
//! It gets the clock's time, unless its column or family already has a cell or tombstone that would
//! hide it. It is then stamped just after that. The rule rests on nothing but what is stored, so it
//! survives a restart. A tree knows its newest timestamps, so most writes read nothing for it.

use std::collections::BTreeMap;

use rowhouse_model::{Bytes, CellKind, Change, Mutation, Op, Result, TimeRange, Timestamp};
use smallvec::SmallVec;

use crate::manifest::{Tree, TreeId};
use crate::read::newest_entries;

/// Writes of a column within one millisecond each make a version, until they are this far ahead of
/// the clock. They then share versions, so that a busy counter's TTL and time ranges stay true.
const MAX_LEAD_MS: Timestamp = 100;

/// Gives out the timestamps of one batch.
pub(crate) struct Timestamps<'a> {
    now: Timestamp,
    /// Only the rows that have anything at or after `now`.
    rows: BTreeMap<(TreeId, &'a [u8]), RowFloors>,
}

#[derive(Default)]
struct RowFloors {
    /// The earliest timestamp that the family's tombstones do not cover.
    family: Timestamp,
    columns: BTreeMap<Bytes, Floors>,
}

/// The earliest timestamps at which changes of a column take effect.
#[derive(Clone, Copy, Default)]
struct Floors {
    delete: Timestamp,
    /// A put may take the place of the newest version, which is all that it needs if that is the
    /// only one kept.
    overwrite: Timestamp,
    version: Timestamp,
}

impl<'a> Timestamps<'a> {
    pub(crate) fn new(now: Timestamp) -> Self {
        Self { now, rows: BTreeMap::new() }
    }

    /// Reads what `tree` has in the way of a mutation, if it can have anything.
    #[inline]
    pub(crate) fn look_up(&mut self, tree: &Tree, mutation: &'a Mutation) -> Result<()> {
        let newest = tree.newest();
        if newest.put.max(newest.tombstone) < self.now {
            return Ok(());
        }
        let only_ties = newest.put == self.now && newest.tombstone < self.now;
        let is_affected = |change: &&Change| {
            (change.op == Op::DeleteRow || change.family == tree.family)
                && (given_time(change).is_none() || change.op.is_computed())
                && (!only_ties || makes_version(tree, &change.op))
        };
        let mut changes = mutation.changes.iter().filter(is_affected).peekable();
        if changes.peek().is_none() {
            return Ok(());
        }
        let columns = changes
            .map(|change| (!change.op.kind().covers_family()).then_some(&change.qualifier[..]));
        let mut columns: Option<SmallVec<[&[u8]; 16]>> = columns.collect();
        columns.iter_mut().for_each(|columns| columns.sort_unstable());
        let times = TimeRange { from: self.now, ..TimeRange::ALL };
        newest_entries(tree, &mutation.row, columns.as_deref(), times, |entry| {
            let timestamp = entry.stamp.timestamp;
            let is_at_limit = timestamp - self.now == MAX_LEAD_MS;
            let place = (tree.id, &mutation.row[..]);
            self.raise(place, entry.qualifier, entry.kind, timestamp, !is_at_limit);
        })
    }

    /// Notes a cell of this batch, which later changes must follow.
    #[inline]
    pub(crate) fn note(
        &mut self,
        place: (TreeId, &'a [u8]),
        qualifier: &[u8],
        kind: CellKind,
        timestamp: Timestamp,
    ) {
        if timestamp > self.now || (timestamp == self.now && kind != CellKind::Put) {
            self.raise(place, qualifier, kind, timestamp, false);
        }
    }

    fn raise(
        &mut self,
        place: (TreeId, &'a [u8]),
        qualifier: &[u8],
        kind: CellKind,
        timestamp: Timestamp,
        keeps_its_version: bool,
    ) {
        let row = self.rows.entry(place).or_default();
        let after = timestamp.saturating_add(1).min(Timestamp::MAX - 1);
        if kind.covers_family() {
            row.family = row.family.max(after);
            return;
        }
        let overwrite = if kind == CellKind::Put { timestamp } else { after };
        let column = row.columns.entry(Bytes::copy_from_slice(qualifier)).or_default();
        column.delete = column.delete.max(timestamp);
        column.overwrite = column.overwrite.max(overwrite);
        column.version = column.version.max(if keeps_its_version { after } else { overwrite });
    }

    /// The timestamp for a change that brings none.
    #[inline]
    pub(crate) fn of(&self, tree: &Tree, row: &'a [u8], change: &Change) -> Timestamp {
        let Some(row) = self.rows.get(&(tree.id, row)) else { return self.now };
        let column = row.columns.get(&change.qualifier).copied().unwrap_or_default();
        self.now.max(match change.op.kind() {
            CellKind::Put if makes_version(tree, &change.op) => column.version.max(row.family),
            CellKind::Put => column.overwrite.max(row.family),
            CellKind::DeleteColumn => column.delete,
            _ => self.now,
        })
    }

    /// The columns that a family's tombstone would not cover at the clock's time. They get
    /// tombstones of their own, so that the rest of the row stays with the clock.
    pub(crate) fn columns_ahead(&self, tree: &Tree, row: &'a [u8]) -> Vec<(Bytes, Timestamp)> {
        let columns = self.rows.get(&(tree.id, row)).into_iter().flat_map(|row| &row.columns);
        let ahead = columns.filter(|(_, floors)| floors.delete > self.now);
        ahead.map(|(qualifier, floors)| (qualifier.clone(), floors.delete)).collect()
    }
}

/// As in HBase, an increment or an append is stamped after the version that it starts from.
fn makes_version(tree: &Tree, op: &Op) -> bool {
    op.is_computed() || (op.kind() == CellKind::Put && tree.settings.max_versions > 1)
}

pub(crate) fn given_time(change: &Change) -> Option<Timestamp> {
    change.timestamp.filter(|&timestamp| timestamp != Timestamp::MAX)
}
