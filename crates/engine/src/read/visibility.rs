//! Which puts of a row are hidden. Reads and compactions share this, so they cannot disagree.
//!
//! Entries must be shown in their stored order. Everything that can hide a put has a timestamp at
//! least as high, and so comes before it.
//!
//! By default a tombstone hides the timestamps that it covers, whenever they were written. Under
//! `NEW_VERSION_BEHAVIOR` a column is what its writes make of it in the order of their commits:
//! tombstones remove what is there, and a put pushes the oldest version out of a full column for good.

use std::collections::BTreeSet;

use rowhouse_model::short::same;
use rowhouse_model::{CellKind, FamilySettings, Timestamp};

use crate::entry::{Entry, KeyBuf, Seq};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Visible,
    Hidden,
    /// And so is the rest of the column.
    HiddenWithOlder,
}

#[derive(Default)]
pub(crate) struct Visibility {
    /// `VERSIONS`, under `NEW_VERSION_BEHAVIOR` only.
    ordered_versions: Option<usize>,
    column: KeyBuf,
    in_column: bool,
    /// The row's tombstones that cover the family, then the column's tombstones. Under
    /// `NEW_VERSION_BEHAVIOR` the column's puts too.
    events: Vec<Event>,
    family_events: usize,
    family_hidden_to: Option<Timestamp>,
    hidden_to: Option<Timestamp>,
    /// The timestamp of the column's last put, or of its last tombstone for one version.
    taken: Option<Timestamp>,
    /// The column is known to have been full of newer versions after this write.
    full_at: Option<Seq>,
}

/// Sorts as it happened. Within one mutation, tombstones act after puts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    seq: Seq,
    kind: CellKind,
    timestamp: Timestamp,
}

impl Visibility {
    #[inline]
    pub(crate) fn start_row(&mut self, family: &FamilySettings) {
        self.ordered_versions = family.new_version_behavior.then_some(family.max_versions as usize);
        self.in_column = false;
        self.events.clear();
        self.family_events = 0;
        self.family_hidden_to = None;
    }

    /// The column of the last entry that was in one.
    #[inline]
    pub(crate) fn column(&self) -> &[u8] {
        &self.column
    }

    /// Must see each entry first. Says whether it is the first of a column.
    #[inline]
    pub(crate) fn arrive(&mut self, entry: &Entry<'_>) -> bool {
        if entry.kind.covers_family() || (self.in_column && same(&self.column, entry.qualifier)) {
            return false;
        }
        self.column.clear();
        self.column.extend_from_slice(entry.qualifier);
        self.in_column = true;
        self.events.truncate(self.family_events);
        self.hidden_to = self.family_hidden_to;
        self.taken = None;
        self.full_at = None;
        true
    }

    /// Lets a tombstone take effect.
    pub(crate) fn obey(&mut self, tombstone: &Entry<'_>) {
        let timestamp = Some(tombstone.stamp.timestamp);
        match tombstone.kind {
            _ if self.ordered_versions.is_some() => self.events.push(Event::of(tombstone)),
            CellKind::DeleteFamily => self.family_hidden_to = self.family_hidden_to.max(timestamp),
            CellKind::DeleteFamilyVersion => self.events.push(Event::of(tombstone)),
            CellKind::DeleteColumn => self.hidden_to = self.hidden_to.max(timestamp),
            CellKind::DeleteVersion | CellKind::Put => self.taken = timestamp,
        }
        if tombstone.kind.covers_family() {
            self.family_events = self.events.len();
        }
    }

    #[inline]
    pub(crate) fn judge(&mut self, put: &Entry<'_>) -> Fate {
        let timestamp = put.stamp.timestamp;
        if let Some(versions) = self.ordered_versions {
            return self.judge_in_order(Event::of(put), versions);
        }
        if Some(timestamp) <= self.hidden_to {
            return Fate::HiddenWithOlder;
        }
        // The events are sorted by timestamp here, newest first.
        let family_version_deleted =
            self.events.binary_search_by(|tombstone| timestamp.cmp(&tombstone.timestamp)).is_ok();
        if self.taken.replace(timestamp) == Some(timestamp) || family_version_deleted {
            Fate::Hidden
        } else {
            Fate::Visible
        }
    }

    fn judge_in_order(&mut self, put: Event, versions: usize) -> Fate {
        self.events.push(put);
        let overwritten = self.taken.replace(put.timestamp) == Some(put.timestamp);
        if overwritten || Some(put.seq) <= self.full_at {
            return Fate::Hidden;
        }
        if self
            .events
            .iter()
            .any(|tombstone| tombstone.seq >= put.seq && tombstone.removes(put.timestamp))
        {
            return Fate::Hidden;
        }
        if self.events.len() - self.family_events <= versions {
            return Fate::Visible;
        }
        let (survivors, full_at) = replay(self.events.clone(), versions, put.timestamp);
        self.full_at = full_at;
        if survivors.contains(&put.timestamp) { Fate::Visible } else { Fate::Hidden }
    }
}

/// Returns the versions that are left, and the last write at which all were newer than `oldest`
/// and there was no room for another.
fn replay(
    mut events: Vec<Event>,
    versions: usize,
    oldest: Timestamp,
) -> (BTreeSet<Timestamp>, Option<Seq>) {
    events.sort_unstable();
    let mut live = BTreeSet::new();
    let mut full_at = None;
    for event in events {
        if live.len() == versions && !live.contains(&oldest) {
            full_at = Some(event.seq);
        }
        if event.kind == CellKind::Put {
            live.insert(event.timestamp);
            if live.len() > versions {
                live.pop_first();
            }
        } else {
            live.retain(|&timestamp| !event.removes(timestamp));
        }
    }
    (live, full_at)
}

impl Event {
    fn of(entry: &Entry<'_>) -> Self {
        Self { seq: entry.stamp.seq, kind: entry.kind, timestamp: entry.stamp.timestamp }
    }

    fn removes(self, timestamp: Timestamp) -> bool {
        match self.kind {
            CellKind::Put => false,
            CellKind::DeleteVersion | CellKind::DeleteFamilyVersion => timestamp == self.timestamp,
            CellKind::DeleteColumn | CellKind::DeleteFamily => timestamp <= self.timestamp,
        }
    }
}
