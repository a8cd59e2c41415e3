//! Turns memtables into files, and cuts the log back.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::MutexGuard;
use rowhouse_model::{Result, Timestamp};

use super::{Database, Edit};
use crate::compaction::filter::{Policy, merge_into_run};
use crate::compaction::picker::BUSY_MS;
use crate::entry::Seq;
use crate::manifest::{Catalog, Table, Tree, TreeId};
use crate::memtable::Memtable;
use crate::wal::{self, Segment, segment_name};

/// No write stays in memory longer, so an idle table holds no log and sheds what has expired.
const MAX_MEMTABLE_AGE_MS: Timestamp = 60 * 60 * 1000;

impl Database {
    pub(crate) fn is_full(&self, table: &Table, tree: &Tree) -> bool {
        tree.active.bytes() >= table.settings.flush_bytes.unwrap_or(self.options.sizes.flush_bytes)
    }

    /// Whether memory or the log calls for a flush. Half of the budget is left for the writes that
    /// come during it.
    pub(crate) fn is_short_of_room(&self) -> bool {
        self.throttle.unflushed_bytes() >= self.throttle.room() / 2
            || self.pipeline.log_bytes() >= self.options.sizes.log_bytes
    }

    /// Flushes the trees that are due, and says whether there were any.
    pub(super) fn flush_due(&self) -> Result<bool> {
        let flushing = self.flushing.lock();
        let catalog = self.catalog();
        let now = self.now();
        let log_is_long = self.pipeline.log_bytes() >= self.options.sizes.log_bytes;
        let oldest_segment = self.pipeline.with_log(|log| Ok(log.sealed().first().copied()))?;
        let pinning_seq = oldest_segment.map_or(Seq::MAX - 1, |segment| segment.last_seq);
        self.throttle.note_pinned(&catalog);
        let for_room = largest_trees(&catalog, self.throttle.room() / 2);
        let is_due = |(table, tree): &(&Table, &Tree)| {
            self.is_full(table, tree)
                || for_room.contains(&tree.id)
                || !tree.frozen.is_empty()
                || tree.active.first_write() < now - MAX_MEMTABLE_AGE_MS
                || (log_is_long && tree.first_unflushed() <= pinning_seq)
        };
        let due: BTreeSet<_> = catalog.trees().filter(is_due).map(|(_, tree)| tree.id).collect();
        drop(catalog);
        if due.is_empty() && !log_is_long && !self.has_suspect_log.load(Ordering::Acquire) {
            return Ok(false);
        }
        self.flush_trees(&flushing, |id| due.contains(&id)).map(|_| true)
    }

    /// Flushes some trees as of one moment, if they hold anything.
    pub(crate) fn flush(
        &self,
        flushing: &MutexGuard<'_, ()>,
        ids: &BTreeSet<TreeId>,
    ) -> Result<()> {
        self.check_writable()?;
        let is_due = |tree: &Tree| ids.contains(&tree.id) && tree.memtables().next().is_some();
        if self.catalog().trees().any(|(_, tree)| is_due(tree)) {
            self.flush_trees(flushing, |id| ids.contains(&id))?;
        }
        Ok(())
    }

    /// Leaves the memtables and the log empty, but for what is written meanwhile.
    pub(crate) fn flush_all(&self) -> Result<()> {
        self.flush_trees(&self.flushing.lock(), |_| true).map(drop)
    }

    /// See [`has_suspect_log`](Self::has_suspect_log).
    #[inline]
    pub(crate) fn replace_suspect_log(&self) -> Result<()> {
        if self.has_suspect_log.load(Ordering::Acquire) { self.flush_all() } else { Ok(()) }
    }

    /// Fails as the last try to replace a suspect log did, and makes no new one.
    pub(crate) fn check_log_is_trusted(&self) -> Result<()> {
        let failure = self.scheduler.flush_failure.lock().clone();
        failure.filter(|_| self.has_suspect_log.load(Ordering::Acquire)).map_or(Ok(()), Err)
    }

    /// The whole database at one moment, in files alone.
    pub(crate) fn checkpoint(&self) -> Result<Catalog> {
        let flushing = self.flushing.lock();
        let writer = self.pipeline.writer();
        let catalog = Catalog::clone(&self.catalog());
        if catalog.trees().all(|(_, tree)| tree.memtables().next().is_none()) {
            return Ok(catalog.without_memtables());
        }
        drop((writer, catalog));
        self.flush_trees(&flushing, |_| true).map(Catalog::without_memtables)
    }

    /// Returns the catalog of the moment up to which the trees were flushed, with their new files.
    fn flush_trees(
        &self,
        _flushing: &MutexGuard<'_, ()>,
        is_chosen: impl Fn(TreeId) -> bool,
    ) -> Result<Catalog> {
        let has_suspect_log = self.has_suspect_log.load(Ordering::Acquire);
        for segment in self.torn_segments.get().filter(|_| has_suspect_log).into_iter().flatten() {
            self.files.folder.set_aside(segment)?;
        }
        let is_chosen = |id| has_suspect_log || is_chosen(id);
        let (mut moment, frozen_seq) = self.freeze(is_chosen)?;
        // A file must not outlive a crash that the rest of its batches, in the log, did not.
        let sealed = self.roll_log()?;
        let receipts = self.durable_receipts()?;
        let mut runs = BTreeMap::new();
        for (table, tree) in moment.trees().filter(|(_, tree)| is_chosen(tree.id)) {
            let first_outside =
                tree.runs.iter().map(|run| run.first_seq()).min().unwrap_or(Seq::MAX);
            let horizon = self.horizon(table.name());
            let policy = Policy { family: tree.settings, horizon, first_outside, major: None };
            let frozen = tree.frozen.iter().map(|memtable| &**memtable);
            let merged =
                merge_into_run(self.run_writer(&tree.settings), frozen, &[], policy, || false)?;
            runs.insert(tree.id, merged.and_then(|merged| merged.run));
        }
        let add_runs = |catalog: &mut Catalog| {
            for tree in catalog.trees_mut(|id| runs.contains_key(&id)) {
                tree.add_runs(runs[&tree.id].clone());
                tree.frozen.clear();
                tree.flushed_seq = frozen_seq;
                tree.busy_until = self.now() + BUSY_MS;
            }
            catalog.last_seq = catalog.last_seq.max(frozen_seq);
            catalog.next_file_id = self.files.next_id();
        };
        add_runs(&mut moment);
        let first_segment = self.edit(|catalog| {
            add_runs(catalog);
            if !self.pipeline.has_segment() {
                catalog.log_end = wal::end_of(&sealed);
            }
            catalog.receipts = receipts;
            release_segments(catalog, &sealed);
            Ok(catalog.first_segment)
        })?;
        self.has_suspect_log.store(false, Ordering::Release);
        for run in runs.values().flatten() {
            self.activity.flushes.add(1);
            self.activity.flushed_bytes.add(run.bytes());
        }
        self.scheduler.compaction_wanted.raise();
        let released = self.pipeline.with_log(|log| Ok(log.release_before(first_segment)))?;
        released
            .iter()
            .try_for_each(|segment| self.files.folder.delete(&segment_name(segment.number)))?;
        Ok(moment)
    }

    /// Gives the trees new memtables. Returns the catalog, and the last write that the old ones can hold.
    fn freeze(&self, is_chosen: impl Fn(TreeId) -> bool) -> Result<(Catalog, Seq)> {
        let mut edit = self.begin_edit()?;
        let all_bytes = edit.next.memtable_bytes.clone();
        for tree in edit.next.trees_mut(&is_chosen) {
            // A flush that keeps failing must not pile up empty memtables.
            tree.frozen.retain(|memtable| !memtable.is_empty());
            tree.frozen.push(std::mem::replace(&mut tree.active, Memtable::new(&all_bytes)));
        }
        let moment = edit.next.clone();
        let writer = self.pipeline.writer();
        let _old: Arc<Catalog> = edit.publish(&writer);
        Ok((moment, writer.last_seq))
    }

    /// The latest receipts, once their writes are on the disk.
    fn durable_receipts(&self) -> Result<Arc<[u128]>> {
        let receipts: Arc<[_]> = self.pipeline.writer().receipts.iter().copied().collect();
        if receipts != self.catalog().receipts {
            self.pipeline.with_log(|log| log.sync())?;
        }
        Ok(receipts)
    }

    /// Gives the log a segment, unless it has one. A database that is only read never gets here.
    #[inline]
    pub(crate) fn begin_log(&self) -> Result<()> {
        if self.pipeline.has_segment() {
            return Ok(());
        }
        let edit = self.begin_edit()?;
        if self.pipeline.has_segment() { Ok(()) } else { self.begin_segment(edit) }
    }

    /// Ends the segment if it holds any write, and returns all that have ended.
    fn roll_log(&self) -> Result<Vec<Segment>> {
        // Most of the syncing is done first, while commits can still use the log.
        if let Some(name) = self.pipeline.with_log(|log| Ok(log.name_in_use()))? {
            let folder = &self.files.folder;
            let file = folder.open(&name).map_err(|error| folder.failed("open", &name, &error))?;
            file.sync()
                .map_err(|error| folder.failed("sync", &name, &error))
                .inspect_err(|error| self.pipeline.fail(error))?;
            self.begin_segment(self.begin_edit()?)?;
        }
        self.pipeline.with_log(|log| Ok(log.sealed().to_vec()))
    }

    fn begin_segment(&self, mut edit: Edit<'_>) -> Result<()> {
        let rolled = self.pipeline.roll(|end| {
            edit.next.log_end = end;
            edit.persist()
        });
        // No write of the caller's has been taken, whatever became of the manifest.
        rolled.map_err(|error| self.pipeline.check().err().unwrap_or(error))?;
        let _old = edit.publish(&self.pipeline.writer());
        Ok(())
    }
}

/// If the active memtables hold `limit` bytes, the largest that make up an eighth of them. A flush
/// writes the whole manifest, so among thousands of trees it must free more than one.
fn largest_trees(catalog: &Catalog, limit: u64) -> BTreeSet<TreeId> {
    let mut sizes: BinaryHeap<_> =
        catalog.trees().map(|(_, tree)| (tree.active.bytes(), tree.id)).collect();
    let in_memory: u64 = sizes.iter().map(|(bytes, _)| bytes).sum();
    let mut largest = BTreeSet::new();
    let mut wanted = if in_memory >= limit { in_memory.div_ceil(8) } else { 0 };
    while let Some((bytes, id)) = sizes.pop().filter(|_| wanted > 0) {
        largest.insert(id);
        wanted = wanted.saturating_sub(bytes);
    }
    largest
}

/// Moves the start of the log past the sealed segments that no memtable needs.
fn release_segments(catalog: &mut Catalog, sealed: &[Segment]) {
    let first_needed =
        catalog.trees().map(|(_, tree)| tree.first_unflushed()).min().unwrap_or(Seq::MAX);
    if let Some(last) = sealed.iter().take_while(|segment| segment.last_seq < first_needed).last() {
        catalog.first_segment = last.number + 1;
    }
}
