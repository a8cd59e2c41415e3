//! Carries a plan and its candidates through to one commit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rowhouse_design::{Design, DesignExpiry, DesignExt, Presplit};
use rowhouse_model::{Bytes, KeyRange, Load, Scan, Selection, Store, TableName};
use rowhouse_types::Value;

use super::batched::Batched;
use super::candidate::Intent;
use super::conflict::{Conflicts, Origins, Stock};
use super::pass::{Destination, Pass};
use super::reconcile::{BACKFILLED, Followers, PassOutput};
use super::slots::Slots;
use super::{Counts, Duplicates, Intakes, intake};
use crate::cluster::swap::Swap;
use crate::descriptor::{SPARSE, ensure_namespace, is_sparse};
use crate::life::Families;
use crate::lock::JointLock;
use crate::online::Staging;
use crate::sort::Sorted;
use crate::{
    Catalog, Consent, Error, Plan, Progress, Result, Stage, Table, TableErrorExt, TableExt, Watch,
    WriteLock, parallel, scan,
};

/// A write up to this size goes through the log.
const BATCHED_BYTES: usize = 256 << 10;

/// The keys from which quantiles are taken, for each region.
const SAMPLES_A_REGION: usize = 200;

/// How a job's candidates are judged.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub(super) duplicates: Duplicates,
    pub(super) origins: &'a dyn Origins,
    /// Whether identical records are still to be given their `unique()` numbers.
    pub(super) numbers_repeats: bool,
    /// Whether a record that is to be erased is still one that was meant, as it is now stored.
    pub(super) still_matches: Option<&'a RecordTest<'a>>,
    /// Whether the records are only a sample, from which new tables take their quantiles.
    pub is_sample: bool,
    pub(super) watch: Watch<'a>,
}

pub(super) type RecordTest<'a> = dyn Fn(&[Value<'_>]) -> bool + Sync + 'a;

impl<'a> Policy<'a> {
    /// For records that are to be stored.
    pub fn new(duplicates: Duplicates, origins: &'a dyn Origins, watch: Watch<'a>) -> Self {
        Self {
            duplicates,
            origins,
            numbers_repeats: true,
            still_matches: None,
            is_sample: false,
            watch,
        }
    }
}

/// One write to one designed table. It holds that table's lock.
pub struct Job<'a> {
    pub(crate) db: &'a Catalog,
    pub(crate) lock: WriteLock<'a>,
    /// What becomes of the tables.
    pub plan: Plan,
    pub(super) slots: Arc<Slots>,
    pub(crate) now: i64,
    pub(super) is_dry_run: bool,
    /// Takes the new tables of a job that runs online, which then changes no others.
    pub(crate) staging: Option<Arc<Staging>>,
}

/// A job that is written, but not committed. In a folder, dropping it leaves no trace.
pub struct Staged<'a> {
    job: &'a Job<'a>,
    pub(super) load: Box<dyn Load + 'a>,
    /// Of tables that exist: the plan's, and those that waited for their first load.
    late_splits: Vec<(TableName, Bytes)>,
    /// What becomes of the records.
    pub counts: Counts,
}

impl<'a> Staged<'a> {
    pub(super) fn new(job: &'a Job<'a>, load: Box<dyn Load + 'a>) -> Self {
        Self { job, load, late_splits: job.plan.splits.clone(), counts: Counts::default() }
    }

    /// Makes the write visible and durable.
    pub fn commit(self) -> Result<Counts> {
        let Self { job, load, mut late_splits, counts } = self;
        if job.is_dry_run {
            return Ok(counts);
        }
        job.lock.hold()?;
        let store = job.store();
        // More has expired since the load began.
        for name in job.plan.living_longer().filter(|_| store.guarantees().atomic_loads) {
            load.alter_table(&job.plan.altered_descriptor(name, store.now()))?;
        }
        load.commit_on(&job.lock.terms())?;
        if job.staging.is_none() {
            job.lock.finish()?;
        }
        job.split(&mut late_splits).map(|()| counts)
    }
}

impl<'a> Job<'a> {
    /// The plan must have been made under the lock.
    pub fn new(db: &'a Catalog, plan: Plan, lock: WriteLock<'a>, consent: Consent) -> Self {
        let slots = Arc::new(Slots::new(&plan.design));
        let is_dry_run = consent == Consent::DryRun;
        Self { db, lock, slots, plan, now: db.store().now(), is_dry_run, staging: None }
    }

    /// The same, for records that were taken in before.
    #[must_use]
    pub fn of(self, intakes: &Intakes) -> Self {
        Self { slots: intakes.slots.clone(), ..self }
    }

    /// Ends the job, and lets go of its lock.
    pub fn into_plan(self) -> Plan {
        self.plan
    }

    /// Holds up every other write to the table, for a job that reads all of it.
    pub(crate) fn lock_all_rows(&self) -> Result<()> {
        if self.is_dry_run { Ok(()) } else { self.lock.lock_rows(|_, _| true) }
    }

    fn lock_rows(&self, candidates: &Arc<Sorted>) -> Result<()> {
        if self.repairs() || self.plan.reads_records() {
            return self.lock_all_rows();
        }
        if candidates.entries() == 0 || self.is_dry_run {
            return Ok(());
        }
        let mains = self.slots.of_mains().into_iter();
        let slots: BTreeMap<_, _> = mains.map(|slot| (self.slots.name(slot), slot)).collect();
        let candidates = candidates.clone();
        self.lock.lock_rows(move |table, row| {
            slots.get(table).is_some_and(|&slot| candidates.holds(slot, row).unwrap_or(true))
        })
    }

    pub(crate) fn design(&self) -> &Design {
        &self.plan.design
    }

    pub(super) fn store(&self) -> &'a dyn Store {
        &**self.db.store()
    }

    pub(super) fn outputs(&self) -> Vec<PassOutput> {
        let threads = self.db.resources.threads;
        let output = |_| PassOutput {
            counts: Counts::default(),
            conflicts: Conflicts::default(),
            followers: Followers::new(intake::sorter(self.db, self.design(), threads)),
        };
        (0..threads).map(output).collect()
    }

    /// Reconciles and writes the candidates.
    pub fn stage(&self, intakes: Intakes, policy: &Policy<'_>) -> Result<Staged<'_>> {
        self.stage_into(None, intakes, policy)
    }

    /// Carries out several jobs that have locked all their rows, and drops the tables of some locks, in
    /// one commit of a folder.
    pub(crate) fn commit_together(
        db: &Catalog,
        jobs: Vec<(Job<'a>, Intakes)>,
        mut drops: Vec<(WriteLock<'a>, Vec<TableName>)>,
    ) -> Result<()> {
        let store = &**db.store();
        let fits_log = |(job, intakes): &(Job<'_>, Intakes)| job.fits_log(intakes.bytes());
        let fits_log = drops.is_empty() && jobs.iter().all(fits_log);
        let (mut jobs, intakes): (Vec<_>, Vec<_>) = jobs.into_iter().unzip();
        let locks =
            jobs.iter_mut().map(|job| &mut job.lock).chain(drops.iter_mut().map(|it| &mut it.0));
        let joint = JointLock::from_iter(locks);

        let mut load = if fits_log { Box::new(Batched::new(store)) } else { store.load()? };
        drops.iter().flat_map(|(_, names)| names).try_for_each(|name| load.drop_table(name))?;
        let policy =
            Policy { numbers_repeats: false, ..Policy::new(Duplicates::Last, &Stock, &|_| {}) };
        let mut splits = Vec::new();
        for (job, intakes) in jobs.iter().zip(intakes) {
            let staged = job.stage_into(Some(load), intakes, &policy)?;
            load = staged.load;
            splits.extend(staged.late_splits);
        }
        let locks = || jobs.iter().map(|job| &job.lock).chain(drops.iter().map(|it| &it.0));
        locks().try_for_each(WriteLock::hold)?;
        load.commit_on(&joint.terms())?;
        locks().try_for_each(WriteLock::finish)?;
        Ok(splits.iter().try_for_each(|(table, row)| store.split_at(table, row))?)
    }

    /// With no load, it starts one of its own.
    fn stage_into<'l>(
        &'l self,
        load: Option<Box<dyn Load + 'l>>,
        intakes: Intakes,
        policy: &Policy<'_>,
    ) -> Result<Staged<'l>> {
        assert!(Arc::ptr_eq(&intakes.slots, &self.slots), "the job must be of these records");
        let expired = intakes.shares.iter().map(|intake| intake.expired).sum();
        let candidates =
            Sorted::from_sorters(intakes.shares.into_iter().map(|intake| intake.sorter));
        let candidates = Arc::new(candidates.map_err(Error::spill)?);
        self.lock_rows(&candidates)?;
        let is_atomic = self.store().guarantees().atomic_loads;
        let foreseen = (!is_atomic).then(|| self.rehearse(&candidates, policy)).transpose()?;
        // On a cluster the new design comes first, so that a server refuses what the copies would miss.
        let mut staged = Staged::new(self, self.start_load(load, &candidates)?);
        if foreseen.is_some_and(|counts| counts.replaced + counts.deleted > 0) {
            self.lock.displace(self.design())?;
        }
        let mut outputs =
            if policy.is_sample { self.outputs() } else { self.propose_stored(policy)? };
        staged.counts.expired = expired;

        let mut tables = self.ready(&self.slots.of_mains(), &candidates, &mut staged)?;
        let nowhere = Batched::nowhere();
        let load = if policy.is_sample { &nowhere } else { &*staged.load };
        Pass { job: self, policy, load, candidates: &candidates, leads: true, repairs: false }
            .run(&tables, &mut outputs)?;
        let turn_sparse: BTreeSet<_> =
            outputs.iter().flat_map(|it| &it.followers.turn_sparse).copied().collect();
        let mut followers = self.gather(outputs, policy, &mut staged.counts)?;

        let copies = self.slots.of_copies();
        if followers.entries() == 0 && copies.is_empty() {
            return Ok(staged);
        }
        tables.extend(self.ready(&copies, &followers, &mut staged)?);
        for copy in tables
            .iter()
            .filter(|table| turn_sparse.contains(&table.slot) && !is_sparse(&table.descriptor))
        {
            staged.load.alter_table(&copy.descriptor.clone().with(SPARSE, true))?;
        }
        if policy.is_sample {
            followers = self.gather(self.propose_stored(policy)?, policy, &mut staged.counts)?;
        }
        let load = &*staged.load;
        let repairs = self.repairs();
        Pass { job: self, policy, load, candidates: &followers, leads: false, repairs }
            .run(&tables, &mut self.outputs())?;
        Ok(staged)
    }

    /// Whether the copies must be made to agree with the table, since they may not.
    fn repairs(&self) -> bool {
        self.lock.finds_stale_copies() || self.plan.lacks_copy
    }

    /// Starts the outputs with the candidates that follow from what is stored.
    fn propose_stored(&self, policy: &Policy<'_>) -> Result<Vec<PassOutput>> {
        let mut outputs = self.outputs();
        match &self.plan.stored {
            _ if self.repairs() => {
                self.delete_rows(&self.propose_anew(&mut outputs, policy.watch)?)?
            }
            Some(table) if self.plan.reads_records() => {
                self.backfill(table, &self.plan.new_copies, false, &mut outputs, policy.watch)?;
                let needs_compaction =
                    outputs.iter().any(|output| output.followers.needs_compaction);
                if needs_compaction && !self.is_dry_run {
                    self.store().flush_and_compact(&Vec::from_iter(table.mains().cloned()))?;
                }
            }
            _ => {}
        }
        Ok(outputs)
    }

    /// As [`prepare`](Self::prepare). A cluster splits a table fastest while it is still empty.
    fn ready(
        &self,
        slots: &[u16],
        candidates: &Sorted,
        staged: &mut Staged<'_>,
    ) -> Result<Vec<Destination>> {
        let tables = self.prepare(slots, candidates, staged)?;
        if !self.store().guarantees().atomic_loads {
            self.split(&mut staged.late_splits)?;
        }
        Ok(tables)
    }

    fn split(&self, splits: &mut Vec<(TableName, Bytes)>) -> Result<()> {
        splits.retain(|_| !self.is_dry_run);
        Ok(splits.drain(..).try_for_each(|(table, row)| self.store().split_at(&table, &row))?)
    }

    /// Adds up the threads' counts, fails on their conflicts, and returns the candidates that follow.
    pub(super) fn gather(
        &self,
        outputs: Vec<PassOutput>,
        policy: &Policy<'_>,
        counts: &mut Counts,
    ) -> Result<Sorted> {
        let mut conflicts = Conflicts::default();
        let mut sorters = Vec::new();
        for output in outputs {
            *counts += output.counts;
            conflicts.add(output.conflicts);
            sorters.push(output.followers.sorter);
        }
        conflicts.check(self.design(), policy.origins)?;
        Sorted::from_sorters(sorters).map_err(Error::spill)
    }

    /// Finds the conflicts beforehand, for a store that shows a load while it is being written.
    fn rehearse(&self, candidates: &Sorted, policy: &Policy<'_>) -> Result<Counts> {
        let mut staged = Staged::new(self, Box::new(Batched::nowhere()));
        let mut outputs = self.outputs();
        let tables = self.prepare(&self.slots.of_mains(), candidates, &mut staged)?;
        self.prepare(&self.slots.of_copies(), candidates, &mut staged)?;
        let watch = |progress| (policy.watch)(Progress { stage: Stage::Checking, ..progress });
        let policy = &Policy { watch: &watch, ..*policy };
        Pass { job: self, policy, load: &*staged.load, candidates, leads: true, repairs: false }
            .run(&tables, &mut outputs)?;
        self.gather(outputs, policy, &mut staged.counts).map(|_| staged.counts)
    }

    fn creates_tables(&self) -> bool {
        let kept = &self.plan.kept;
        let mut names = self.slots.all().map(|slot| self.slots.name(slot));
        !kept.contains_key(self.design().table()) || names.any(|name| !kept.contains_key(&name))
    }

    /// Whether it can be one batch, with so many bytes of candidates.
    fn fits_log(&self, bytes: usize) -> bool {
        let Plan { altered, dropped, .. } = &self.plan;
        let changes_tables = self.creates_tables() || !altered.is_empty() || !dropped.is_empty();
        bytes <= BATCHED_BYTES && !self.repairs() && self.staging.is_none() && !changes_tables
    }

    /// Starts the load, with the plan's changes to existing tables in it.
    fn start_load<'l>(
        &'l self,
        shared: Option<Box<dyn Load + 'l>>,
        candidates: &Sorted,
    ) -> Result<Box<dyn Load + 'l>> {
        let Plan { design, kept, altered, dropped, .. } = &self.plan;
        let store = self.store();
        if self.is_dry_run {
            return Ok(Box::new(Batched::nowhere()));
        }
        let is_atomic = store.guarantees().atomic_loads;
        let swaps = dropped.contains(design.table()) && !is_atomic;
        // HBase keeps no note of what has expired.
        if !is_atomic {
            store.flush_and_compact(&Vec::from_iter(self.plan.living_longer().cloned()))?;
        }
        if swaps { self.lock.hold() } else { self.lock.begin() }?;
        if self.creates_tables() {
            ensure_namespace(store, design.table())?;
        }
        let load = match (shared, &self.staging) {
            (Some(shared), _) => shared,
            _ if self.fits_log(candidates.bytes()) => Box::new(Batched::new(store)),
            (_, Some(staging)) => staging.load()?,
            _ if swaps => Box::new(Swap::begin(store, design.table(), self.now)?),
            _ => store.load()?,
        };
        dropped.iter().try_for_each(|name| load.drop_table(name))?;
        altered.iter().try_for_each(|name| {
            load.alter_table(&self.plan.altered_descriptor(name, store.now()))
        })?;
        if design.table_per().is_some() && !kept.contains_key(design.table()) {
            load.create_table(&self.plan.new_descriptor(self.db, 0, design.table()), &[])?;
        }
        Ok(load)
    }

    /// Creates those of the slots' tables that are missing, cut where the design or the candidates say.
    pub(super) fn prepare(
        &self,
        slots: &[u16],
        candidates: &Sorted,
        staged: &mut Staged<'_>,
    ) -> Result<Vec<Destination>> {
        let dropped = BTreeSet::from_iter(&self.plan.dropped);
        let mut tables = Vec::new();
        for &slot in slots {
            let name = self.slots.name(slot);
            let order = &self.design().orders()[self.slots.order(slot)];
            let splits = || match order.presplit() {
                Presplit::At(points) => Ok(points.clone()),
                quantiles @ Presplit::Quantiles(regions) => {
                    let sample = candidates.sample(slot, SAMPLES_A_REGION * *regions as usize);
                    sample.map(|rows| quantiles.points(&rows)).map_err(Error::spill)
                }
            };
            let Some(descriptor) = self.plan.kept.get(&name).cloned() else {
                if !dropped.contains(&name) {
                    self.refuse_taken(&name)?;
                }
                let descriptor = self.plan.new_descriptor(self.db, self.slots.order(slot), &name);
                staged.load.create_table(&descriptor, &splits()?)?;
                tables.push(Destination { slot, descriptor, is_blank: true });
                continue;
            };
            let is_blank = scan::is_empty(self.store(), &name, Selection::all().raw())?;
            let waits = is_blank && matches!(order.presplit(), Presplit::Quantiles(_));
            if waits && self.store().regions(&name)?.len() == 1 {
                staged.late_splits.extend(splits()?.into_iter().map(|row| (name.clone(), row)));
            }
            tables.push(Destination { slot, descriptor, is_blank });
        }
        Ok(tables)
    }

    fn refuse_taken(&self, name: &TableName) -> Result<()> {
        if self.db.descriptor(name)?.is_none() {
            return Ok(());
        }
        Err(Error::refused(
            format!("the design needs the name `{name}`, and another table has it"),
            "remove that table with `rowhouse drop`, or choose another name",
        ))
    }

    /// Proposes the stored records for their keys in the copies at these places. Rows that fit no
    /// record fail it, unless it `passes_misfits`.
    pub(super) fn backfill(
        &self,
        table: &Table,
        copies: &[usize],
        passes_misfits: bool,
        outputs: &mut [PassOutput],
        watch: Watch<'_>,
    ) -> Result<()> {
        table.physical(0).iter().try_for_each(|main| self.slots.main(main.period).map(drop))?;
        let design = self.design();
        self.share_out(table, outputs, watch, |PassOutput { followers, .. }, name, range| {
            let families = Families::of(&self.plan.kept[name])?;
            let mut decoder = design.main().strict_decoder();
            let scan = Scan::new(range, scan::all_versions());
            scan::for_each_history(self.db.view(), name, design.main(), scan, |history| {
                let found = match self.plan.record_in(&history, &mut decoder) {
                    Ok(Some(found)) => found,
                    Err(error) if !passes_misfits => return Err(error),
                    _ => return Ok(()),
                };
                let expiry = design.expires_at(found.record, found.written);
                if copies.is_empty() || expiry.is_some_and(|at| at <= self.now) {
                    return Ok(());
                }
                let main = self
                    .slots
                    .main(design.table_per().and_then(|per| per.period_of(found.record)))?;
                let life = followers.life_of(design, &families, &found, history.cells)?;
                let intent = Intent {
                    unique: found.record.unique,
                    written: Some(found.written),
                    ..Intent::default()
                };
                copies.iter().try_for_each(|&at| {
                    followers.candidate(
                        (&self.plan, main, at),
                        BACKFILLED,
                        intent,
                        found.record,
                        &life,
                    )
                })
            })
        })
    }

    /// Shares the rows under the design's own key out among `workers`, a range at a time.
    pub(crate) fn share_out<W: Send>(
        &self,
        table: &Table,
        workers: &mut [W],
        watch: Watch<'_>,
        read: impl Fn(&mut W, &TableName, KeyRange) -> Result<()> + Sync,
    ) -> Result<()> {
        let pieces = scan::pieces(self.store(), table.mains(), workers.len())?;
        let done = AtomicU64::new(0);
        let total = Some(pieces.len() as u64);
        parallel::share_out(workers, &pieces, |worker, (name, range)| {
            self.db.resources.check_stop()?;
            read(worker, name, range.clone())?;
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            watch(Progress { stage: Stage::Scanning, done, total });
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use rowhouse_engine::{Engine, Options};

    use super::*;

    #[test]
    fn a_rehearsal_finds_conflicts_and_writes_nothing() {
        let db = Catalog::new(Arc::new(Engine::in_memory(Options::default()).unwrap()));
        let design = Design::parse("table = 't'\nkey = 'id'\nfields.id = 'int'").unwrap();
        let plan = Plan::applying(&db, &design).unwrap();
        let job = Job::new(
            &db,
            plan,
            db.lock("t", rowhouse_model::Purpose::Write).unwrap(),
            Consent::Withheld,
        );
        let rehearse = |ids: [i64; 2]| {
            let mut intake = Intakes::new(&db, &job.plan, 1).shares.remove(0);
            assert!(ids.iter().all(|&id| intake.put(&[id.into()], 0).unwrap().is_ok()));
            let candidates = Sorted::from_sorters([intake.sorter]).unwrap();
            job.rehearse(&candidates, &Policy::new(Duplicates::Refuse, &Stock, &|_| {}))
        };
        rehearse([1, 2]).unwrap();
        assert!(rehearse([1, 1]).unwrap_err().to_string().contains("the same key"));
        assert!(db.tables().unwrap().is_empty());
    }
}
