//! Replaces some runs of a tree with one.

use parking_lot::{Condvar, Mutex};
use rowhouse_model::{Compaction, ErrorKind, Result, TableName, Timestamp};

use super::Database;
use super::regions::merge_emptied;
use super::scheduler::Maintenance;
use crate::compaction::filter::{Merged, Policy, merge_into_run};
use crate::compaction::picker;
use crate::entry::Seq;
use crate::manifest::{Table, Tree, TreeId};
use crate::read::View;
use crate::sstable::{Run, SsTable};

/// The runs that compactions are working on. No run is in two.
#[derive(Default)]
pub(super) struct Reservations {
    runs: Mutex<Vec<(TreeId, Run)>>,
    released: Condvar,
}

/// Holds its runs' reservations until it is dropped.
struct Job<'a> {
    reservations: &'a Reservations,
    table: TableName,
    tree: TreeId,
    runs: Vec<Run>,
    policy: Policy,
    /// Drops the expired files, and leaves the others as they are.
    only_expired: bool,
}

enum Task {
    DropExpired,
    Merge(Compaction),
}

impl Database {
    /// Runs one compaction if any is due, and says whether it did.
    pub(super) fn compact_due(&self) -> Result<bool> {
        let mut reserved = self.scheduler.reservations.runs.lock();
        let catalog = self.catalog();
        let due = catalog
            .trees()
            .filter_map(|(table, tree)| Some((table, tree, self.due(table, tree, &reserved)?)));
        let Some((table, tree, (task, runs))) = due.max_by_key(|(_, tree, _)| tree.runs.len())
        else {
            return Ok(false);
        };
        let job = self.reserve(&mut reserved, table, tree, runs, task);
        drop((reserved, catalog));
        let has_damage = || job.runs.iter().any(Run::is_damaged);
        match self.run(&job) {
            // That has been logged, and the run is not picked again.
            Err(error) if error.kind() == ErrorKind::Corrupt && has_damage() => Ok(true),
            done => done.map(|()| true),
        }
    }

    /// Compacts all of a tree's runs, once other compactions have let go of them.
    pub(crate) fn compact(&self, id: TreeId, how: Compaction) -> Result<()> {
        self.check_writable()?;
        let Reservations { runs, released } = &self.scheduler.reservations;
        let mut reserved = runs.lock();
        released.wait_while(&mut reserved, |reserved| reserved.iter().any(|(tree, _)| *tree == id));
        let catalog = self.catalog();
        let Some((table, tree)) = catalog.trees().find(|(_, tree)| tree.id == id) else {
            return Ok(());
        };
        let is_needed = match how {
            Compaction::Minor => {
                tree.runs.len() >= fewest_merged(table, tree).unwrap_or(picker::MIN_REQUESTED_MERGE)
            }
            Compaction::Major => needs_major(tree, self.horizon(table.name())),
        };
        if !is_needed {
            return Ok(());
        }
        let job = self.reserve(&mut reserved, table, tree, &tree.runs, Task::Merge(how));
        drop((reserved, catalog));
        self.run(&job)
    }

    /// Waits until no compaction is under way, and says whether any was.
    pub(crate) fn wait_for_compactions(&self) -> bool {
        let Reservations { runs, released } = &self.scheduler.reservations;
        let mut reserved = runs.lock();
        let had_any = !reserved.is_empty();
        released.wait_while(&mut reserved, |reserved| !reserved.is_empty());
        had_any
    }

    /// Merges until no tree has more than [`MAX_RUNS`](crate::compaction::picker::MAX_RUNS).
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
        reserved: &[(TreeId, Run)],
    ) -> Option<(Task, &'t [Run])> {
        // Only the runs that are newer than every reserved one are free, so merged runs stay neighbours.
        let is_free =
            |run: &&Run| !reserved.iter().any(|(id, reserved)| *id == tree.id && reserved == *run);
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
        picker::minor(&sizes, fewest_merged(table, tree))
            .map(|picked| (Task::Merge(Compaction::Minor), &free[picked]))
    }

    fn reserve(
        &self,
        reserved: &mut Vec<(TreeId, Run)>,
        table: &Table,
        tree: &Tree,
        runs: &[Run],
        task: Task,
    ) -> Job<'_> {
        reserved.extend(runs.iter().map(|run| (tree.id, run.clone())));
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
            table: table.name().clone(),
            tree: tree.id,
            runs: runs.to_vec(),
            policy,
            only_expired: matches!(task, Task::DropExpired),
        }
    }

    fn run(&self, job: &Job<'_>) -> Result<()> {
        let Policy { family, horizon, major, .. } = job.policy;
        let merged = if job.only_expired {
            let files = job.runs.iter().flat_map(Run::files);
            let live = files.filter(|file| !has_expired(file, family, horizon));
            Some(Merged { run: Run::new(live.cloned()), dropped_expired: true, held_back: false })
        } else {
            let writer = self.run_writer(&family);
            let give_up = || self.scheduler.is_stopping();
            merge_into_run(writer, [].into_iter(), &job.runs, job.policy, give_up)?
        };
        let Some(Merged { run, dropped_expired, held_back }) = merged else { return Ok(()) };
        self.activity.compactions.add(1);
        self.activity.compacted_bytes.add(run.as_ref().map_or(0, Run::bytes));
        let now = self.now();
        self.edit(|catalog| {
            let before = catalog.tables.get(&job.table).cloned();
            let Some(tree) = catalog.tree_mut(job.tree) else { return Ok(()) };
            if major.is_some() {
                let is_unchanged = tree.runs == job.runs && tree.settings == family;
                tree.is_compact = is_unchanged && !held_back;
                tree.held_back_at = is_unchanged.then_some(horizon.read_point);
                tree.last_major = Some(now);
            }
            let place = tree.runs.iter().take_while(|run| **run != job.runs[0]).count();
            tree.runs.splice(place..place + job.runs.len(), run);
            let may_merge = dropped_expired && self.scheduler.is_on(Maintenance::Merges);
            match before.filter(|before| may_merge && before.settings.auto_merge) {
                Some(before) => merge_emptied(&before, catalog.table_mut(&job.table)?, now),
                None => Ok(()),
            }
        })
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
        runs.lock().retain(|(tree, run)| *tree != self.tree || !self.runs.contains(run));
        released.notify_all();
    }
}
