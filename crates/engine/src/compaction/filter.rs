//! Writes a merge out as one run, without what no reader will see again. This is the one place
//! that drops a tombstone, an expired cell or a surplus version.

use rowhouse_model::{
    CellKind, FamilySettings, KeepDeleted, KeyRange, Result, TimeRange, Timestamp,
};

use crate::entry::{Entry, Seq};
use crate::memtable::Memtable;
use crate::read::{Fate, Merge, View, Visibility};
use crate::sstable::{Access, Run, RunWriter, Tally};

/// What a flush or a compaction may drop.
#[derive(Clone, Copy)]
pub(crate) struct Policy {
    pub(crate) family: FamilySettings,
    /// Later writes are copied as they are, and hide nothing, since some reader may not see them.
    pub(crate) horizon: View,
    /// The first write of the tree that is not among the inputs. Earlier ones can forget their
    /// sequence numbers, since nothing is left that they would have to be told from.
    pub(crate) first_outside: Seq,
    /// For a major compaction, which drops tombstones: the oldest put among the inputs.
    pub(crate) major: Option<Timestamp>,
}

pub(crate) struct Merged {
    pub(crate) run: Option<Run>,
    pub(crate) dropped_expired: bool,
    /// Some write was after the horizon.
    pub(crate) held_back: bool,
}

struct CompactionFilter {
    policy: Policy,
    oldest_live: Timestamp,
    oldest_needed: Timestamp,
    visibility: Visibility,
    versions: u32,
    last_tombstone: Option<(Timestamp, CellKind)>,
    dropped_expired: bool,
    held_back: bool,
}

/// Returns `None` if `give_up` said to.
pub(crate) fn merge_into_run<'a>(
    mut writer: RunWriter,
    memtables: impl Iterator<Item = &'a Memtable>,
    runs: &'a [Run],
    policy: Policy,
    give_up: impl Fn() -> bool,
) -> Result<Option<Merged>> {
    let rows = &KeyRange::all();
    let tally = &Tally::default();
    let access = Access { rows, times: TimeRange::ALL, fill_cache: false, tally };
    let mut merge =
        Merge::over(memtables.map(|memtable| -> &Memtable { memtable }), runs, access, false)?;
    let mut filter = CompactionFilter::new(policy);
    while let Some(next) = merge.next_row() {
        if give_up() {
            return Ok(None);
        }
        writer.start_row(next);
        merge.select_next_row();
        filter.filter_row(&mut merge, &mut writer)?;
        merge.leave_row()?;
    }
    let CompactionFilter { dropped_expired, held_back, .. } = filter;
    Ok(Some(Merged { run: Run::new(writer.finish()?), dropped_expired, held_back }))
}

impl CompactionFilter {
    fn new(mut policy: Policy) -> Self {
        if policy.major.is_some() {
            // A bulk load can be newer than a memtable, whose cells its tombstones must go on hiding.
            policy.horizon.read_point =
                policy.horizon.read_point.min(policy.first_outside.saturating_sub(1));
        }
        Self {
            policy,
            oldest_live: policy.horizon.oldest_live(&policy.family),
            oldest_needed: policy.horizon.oldest_needed(&policy.family),
            visibility: Visibility::default(),
            versions: 0,
            last_tombstone: None,
            dropped_expired: false,
            held_back: false,
        }
    }

    fn filter_row(&mut self, merge: &mut Merge<'_>, writer: &mut RunWriter) -> Result<()> {
        if let Some(mut row) = merge.plain_row() {
            let mut failure = None;
            row.visit(
                None,
                #[inline(always)]
                |_, mut entry| {
                    if failure.is_none() && self.keeps(&mut entry, true) {
                        failure = writer.push(&entry).err();
                    }
                },
            );
            return failure.map_or(Ok(()), Err);
        }
        self.visibility.start_row(&self.policy.family);
        self.versions = 0;
        self.last_tombstone = None;
        merge.enter_row();
        while let Some(mut entry) = merge.entry() {
            if self.keeps(&mut entry, false) {
                writer.push(&entry)?;
            }
            merge.next_entry()?;
        }
        Ok(())
    }

    /// Nothing hides an entry of a plain row.
    #[inline(always)]
    fn keeps(&mut self, entry: &mut Entry<'_>, in_plain_row: bool) -> bool {
        let Policy { family, horizon, first_outside, major } = &self.policy;
        if in_plain_row || self.visibility.arrive(entry) {
            self.versions = 0;
            self.last_tombstone = None;
        }
        if entry.stamp.timestamp < self.oldest_needed || entry.stamp.lives_until() < horizon.now {
            self.dropped_expired = true;
            return false;
        }
        if entry.stamp.seq > horizon.read_point {
            self.held_back = true;
            return true;
        }
        // Under the new behaviour, part of a column's history says nothing about the rest.
        if family.new_version_behavior && major.is_none() {
            return true;
        }
        let forget_seq = entry.stamp.seq < *first_outside && !family.new_version_behavior;
        let keep = if entry.kind == CellKind::Put {
            (in_plain_row || self.visibility.judge(entry) == Fate::Visible) && self.keeps_put(entry)
        } else {
            self.keeps_tombstone(entry)
        };
        if forget_seq {
            entry.stamp.seq = 0;
        }
        keep
    }

    #[inline]
    fn keeps_put(&mut self, put: &Entry<'_>) -> bool {
        self.versions = self.versions.saturating_add(1);
        let expired = put.stamp.timestamp < self.oldest_live
            && self.versions > self.policy.family.min_versions;
        self.dropped_expired |= expired;
        !expired && self.versions <= self.policy.family.max_versions
    }

    fn keeps_tombstone(&mut self, tombstone: &Entry<'_>) -> bool {
        let family = &self.policy.family;
        let timestamp = tombstone.stamp.timestamp;
        let erases = match family.keep_deleted {
            KeepDeleted::No => true,
            KeepDeleted::UntilTtl => timestamp < self.oldest_live,
            KeepDeleted::Yes => false,
        };
        if erases {
            self.visibility.obey(tombstone);
        }
        let repeated = self.last_tombstone.replace((timestamp, tombstone.kind))
            == Some((timestamp, tombstone.kind));
        let has_nothing_to_hide =
            |oldest_put| erases || timestamp < oldest_put || self.versions >= family.max_versions;
        !repeated && !self.policy.major.is_some_and(has_nothing_to_hide)
    }
}
