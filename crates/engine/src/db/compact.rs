//! Replaces some runs of a tree with one.
//!
//! An edit of the manifest costs as much as there are tables, so small compactions share one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use rowhouse_model::{Compaction, ErrorKind, Result, Timestamp};

use super::Database;
use super::regions::merge_emptied;
use super::scheduler::Maintenance;
use crate::compaction::filter::{Merged, Policy, merge_into_run};
use crate::compaction::picker::{self, Pace};
use crate::entry::Seq;
use crate::manifest::{Table, Tree, TreeId};
use crate::read::View;
use crate::sstable::{Run, SsTable};

/// The runs that compactions are working on. No run is in two.
#[derive(Default)]
pub(super) struct Reservations {
    runs: Mutex<Reserved>,
    released: Condvar,
}

/// It has no tree without a run.
type Reserved = BTreeMap<TreeId, Vec<Run>>;

/// Holds its runs' reservations until it is dropped.
struct Job<'a> {
    reservations: &'a Reservations,
    tree: TreeId,
    runs: Vec<Run>,
    policy: Policy,
    /// Drops the expired files, and leaves the others as they are.
    only_expired: bool,
}

#[derive(Clone, Copy)]
enum Task {
    DropExpired,
    Merge(Compaction),
}

/// What is to be done with some runs of a tree.
struct Pick<'a> {
    table: &'a Table,
    tree: &'a Tree,
    runs: &'a [Run],
    task: Task,
}

impl Database {
    /// Runs one batch of compactions if any is due, and says whether it did.
    pub(super) fn compact_due(&self) -> Result<bool> {
        let mut reserved = self.scheduler.reservations.runs.lock();
        let catalog = self.catalog();
        let pick = |(table, tree)| {
            self.due(table, tree, &reserved).map(|(task, runs)| Pick { table, tree, runs, task })
        };
        let mut due: Vec<_> = catalog.trees().filter_map(pick).collect();
        if due.is_empty() {
            return Ok(false);
        }
        due.sort_by_key(|pick| Reverse(pick.tree.runs.len()));
        let jobs = self.reserve_batch(&mut reserved, &due);
        drop((reserved, catalog));
        let has_damage = || jobs.iter().flat_map(|job| &job.runs).any(Run::is_damaged);
        match self.run(&jobs) {
            // That has been logged, and the run is not picked again.
            Err(error) if error.kind() == ErrorKind::Corrupt && has_damage() => Ok(true),
            done => done.map(|()| true),
        }
    }

    /// Compacts all the runs of each tree, once other compactions have let go of them.
    pub(crate) fn compact(&self, mut left: BTreeSet<TreeId>, how: Compaction) -> Result<()> {
        self.check_writable()?;
        let Reservations { runs, released } = &self.scheduler.reservations;
        let is_needed = |table: &Table, tree: &Tree| match how {
            Compaction::Minor => {
                tree.runs.len() >= fewest_merged(table, tree).unwrap_or(picker::MIN_REQUESTED_MERGE)
            }
            Compaction::Major => needs_major(tree, self.horizon(table.name())),
        };
        while !left.is_empty() {
            let mut reserved = runs.lock();
            released.wait_while(&mut reserved, |it| left.iter().all(|id| it.contains_key(id)));
            let catalog = self.catalog();
            let picks: Vec<_> = catalog
                .trees()
                .filter(|(_, tree)| left.contains(&tree.id) && !reserved.contains_key(&tree.id))
                .filter(|(table, tree)| is_needed(table, tree))
                .map(|(table, tree)| Pick { table, tree, runs: &tree.runs, task: Task::Merge(how) })
                .collect();
            left.retain(|id| reserved.contains_key(id));
            let jobs = self.reserve_batch(&mut reserved, &picks);
            left.extend(picks[jobs.len()..].iter().map(|pick| pick.tree.id));
            drop((reserved, catalog));
            self.run(&jobs)?;
        }
        self.split_large_regions()
    }

    /// Waits until no compaction is under way, and says whether any was.
    pub(crate) fn wait_for_compactions(&self) -> bool {
        let Reservations { runs, released } = &self.scheduler.reservations;
        let mut reserved = runs.lock();
        let had_any = !reserved.is_empty();
        released.wait_while(&mut reserved, |reserved| !reserved.is_empty());
        had_any
    }

    /// Merges until no tree has too many runs.
    pub(crate) fn compact_backlog(&self) -> Result<()> {
        let has_backlog = |(table, tree): (&Table, &Tree)| {
            table.settings.auto_compact && tree.runs.len() > picker::MAX_RUNS
        };
        while self.catalog().trees().any(has_backlog) && self.compact_due()? {}
        Ok(())
    }

    fn due<'t>(
        &self,
        table: &Table,
        tree: &'t Tree,
        reserved: &Reserved,
    ) -> Option<(Task, &'t [Run])> {
        // Only the runs that are newer than every reserved one are free, so merged runs stay neighbours.
        let is_free = |run: &&Run| !reserved.get(&tree.id).is_some_and(|runs| runs.contains(run));
        let free = &tree.runs[..tree.runs.iter().take_while(is_free).count()];
        if free.is_empty() || !table.settings.auto_compact {
            return None;
        }
        let horizon = self.horizon(table.name());
        let has_expired_file =
            |run: &&Run| run.files().iter().any(|file| has_expired(file, tree.settings, horizon));
        if let Some(run) = free.iter().find(has_expired_file) {
            return Some((Task::DropExpired, std::slice::from_ref(run)));
        }
        let free = &free[..free.iter().take_while(|run| !run.is_damaged()).count()];
        let period = table.settings.major_compaction_ms;
        let time_for_major = period.is_some_and(|ms| picker::next_major(tree, ms) <= horizon.now);
        if time_for_major && free.len() == tree.runs.len() && needs_major(tree, horizon) {
            return Some((Task::Merge(Compaction::Major), free));
        }
        let sizes: Vec<_> = free.iter().map(Run::bytes).collect();
        let pace = match fewest_merged(table, tree) {
            // Behind a long merge the new runs must stay few.
            None if horizon.now < tree.busy_until && free.len() == tree.runs.len() => {
                Pace::Busy { cheap_bytes: self.options.sizes.flush_bytes }
            }
            fewest => Pace::Eager(fewest),
        };
        picker::minor(&sizes, pace).map(|picked| (Task::Merge(Compaction::Minor), &free[picked]))
    }

    /// Reserves the first pick, and the next ones while all come to no more than a full memtable.
    fn reserve_batch(&self, reserved: &mut Reserved, picks: &[Pick<'_>]) -> Vec<Job<'_>> {
        let mut bytes = 0;
        let fits = |pick: &&Pick<'_>| {
            bytes += pick.runs.iter().map(Run::bytes).sum::<u64>();
            bytes <= self.options.sizes.flush_bytes
        };
        let count = picks.iter().take_while(fits).count().max(1);
        picks.iter().take(count).map(|pick| self.reserve(reserved, pick)).collect()
    }

    fn reserve(&self, reserved: &mut Reserved, pick: &Pick<'_>) -> Job<'_> {
        let &Pick { table, tree, runs, task } = pick;
        reserved.entry(tree.id).or_default().extend_from_slice(runs);
        let outside = tree.runs.iter().filter(|run| !runs.contains(run));
        let files = runs.iter().flat_map(Run::files);
        let oldest_put = files.map(|file| file.meta.oldest_put).min().unwrap_or(Timestamp::MAX);
        let policy = Policy {
            family: tree.settings,
            horizon: self.horizon(table.name()),
            first_outside: outside.map(Run::first_seq).fold(tree.first_unflushed(), Seq::min),
            major: matches!(task, Task::Merge(Compaction::Major)).then_some(oldest_put),
        };
        Job {
            reservations: &self.scheduler.reservations,
            tree: tree.id,
            runs: runs.to_vec(),
            policy,
            only_expired: matches!(task, Task::DropExpired),
        }
    }

    /// The jobs must be of different trees. Those before one that fails still count.
    fn run(&self, jobs: &[Job<'_>]) -> Result<()> {
        let mut done = BTreeMap::new();
        let outcome =
            jobs.iter().take_while(|_| !self.scheduler.is_stopping()).try_for_each(|job| {
                self.merge(job).map(|merged| done.extend(merged.map(|it| (job.tree, (job, it)))))
            });
        if !done.is_empty() {
            self.edit(|catalog| {
                for table in catalog.tables.values_mut() {
                    for at in 0..table.trees.len() {
                        if let Some((job, merged)) = done.get(&table.trees[at].id) {
                            self.replace_runs(table, at, job, merged)?;
                        }
                    }
                }
                Ok(())
            })?;
        }
        outcome
    }

    /// `None` if it was given up.
    fn merge(&self, job: &Job<'_>) -> Result<Option<Merged>> {
        let Policy { family, horizon, .. } = job.policy;
        let merged = if job.only_expired {
            let files = job.runs.iter().flat_map(Run::files);
            let live = files.filter(|file| !has_expired(file, family, horizon));
            Some(Merged { run: Run::new(live.cloned()), dropped_expired: true, held_back: false })
        } else {
            let writer = self.run_writer(&family);
            let give_up = || self.scheduler.is_stopping();
            merge_into_run(writer, [].into_iter(), &job.runs, job.policy, give_up)?
        };
        Ok(merged.inspect(|merged| {
            self.activity.compactions.add(1);
            self.activity.compacted_bytes.add(merged.run.as_ref().map_or(0, Run::bytes));
        }))
    }

    /// Puts what a job has merged into the table's tree at this place.
    fn replace_runs(
        &self,
        table: &mut Arc<Table>,
        at: usize,
        job: &Job<'_>,
        merged: &Merged,
    ) -> Result<()> {
        let Policy { family, horizon, major, .. } = job.policy;
        let now = self.now();
        let before = table.clone();
        let table = Arc::make_mut(table);
        let tree = &mut table.trees[at];
        if major.is_some() {
            let is_unchanged = tree.runs == job.runs && tree.settings == family;
            tree.is_compact = is_unchanged && !merged.held_back;
            tree.held_back_at = is_unchanged.then_some(horizon.read_point);
            tree.last_major = Some(now);
        }
        let place = tree.runs.iter().take_while(|run| **run != job.runs[0]).count();
        tree.runs.splice(place..place + job.runs.len(), merged.run.clone());
        let may_merge = table.settings.auto_merge && self.scheduler.is_on(Maintenance::Merges);
        if may_merge && merged.dropped_expired {
            merge_emptied(&before, table, now)
        } else {
            Ok(())
        }
    }
}

fn fewest_merged(table: &Table, tree: &Tree) -> Option<usize> {
    tree.settings.fewest_merged.or(table.settings.fewest_merged)
}

/// Whether no reader can see any cell of the file, or be kept by one from seeing another.
fn has_expired(file: &SsTable, family: rowhouse_model::FamilySettings, horizon: View) -> bool {
    file.meta.times.newest < horizon.oldest_needed(&family)
        || file.meta.any_live_until < horizon.now
}

fn needs_major(tree: &Tree, horizon: View) -> bool {
    let oldest_live = horizon.oldest_live(&tree.settings);
    let mut files = tree.runs.iter().flat_map(Run::files);
    files.any(|file| {
        !(tree.is_compact || tree.held_back_at == Some(horizon.read_point))
            || file.meta.times.oldest < oldest_live
            || file.meta.all_live_until < horizon.now
    })
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        let Reservations { runs, released } = self.reservations;
        let mut reserved = runs.lock();
        let mut others = reserved.remove(&self.tree).unwrap_or_default();
        others.retain(|run| !self.runs.contains(run));
        if !others.is_empty() {
            reserved.insert(self.tree, others);
        }
        released.notify_all();
    }
}
