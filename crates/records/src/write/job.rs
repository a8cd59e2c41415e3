//! Carries a plan and its claims through to one commit.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rowhouse_keys::{Decoded, Design, Presplit};
use rowhouse_model::{Bytes, Load, Selection, Store, TableName};

use super::batched::Batched;
use super::claim::Intent;
use super::conflict::{Conflicts, Origins};
use super::pass::{Destination, Pass};
use super::settle::{BACKFILLED, Followers, Harvest};
use super::slots::Slots;
use super::swap::Swap;
use super::turn::Turn;
use super::{Counts, Duplicates, Intake, Progress, Stage, Watch};
use crate::catalog::{Plan, ensure_namespace, new_descriptor};
use crate::sort::{Sorted, Sorter};
use crate::{Database, Error, Result, Table, parallel, scan};

/// A write up to this size goes through the log.
const BATCHED_BYTES: usize = 256 << 10;

/// The keys from which quantiles are taken, for each region.
const SAMPLES_A_REGION: usize = 200;

/// How a job's claims are judged.
pub(crate) struct Policy<'a> {
    pub duplicates: Duplicates,
    pub origins: &'a dyn Origins,
    /// Whether identical records are still to be given their `unique()` numbers.
    pub numbers_repeats: bool,
    /// Whether the records are only a sample, from which new tables take their quantiles.
    pub is_sample: bool,
    pub watch: Watch<'a>,
}

impl<'a> Policy<'a> {
    pub(crate) fn new(duplicates: Duplicates, origins: &'a dyn Origins, watch: Watch<'a>) -> Self {
        Self { duplicates, origins, numbers_repeats: true, is_sample: false, watch }
    }
}

/// One write to one designed table. It holds the database's turn to write.
pub(crate) struct Job<'a> {
    pub(super) db: &'a Database,
    pub(super) turn: Turn<'a>,
    pub plan: Plan,
    pub(super) slots: Arc<Slots>,
    pub(super) now: i64,
}

/// A job that is written, but not committed. In a folder, dropping it leaves no trace.
pub(crate) struct Staged<'a> {
    job: &'a Job<'a>,
    pub(super) load: Box<dyn Load + 'a>,
    /// Of tables that exist: the plan's, and those that waited for their first load.
    late_splits: Vec<(TableName, Bytes)>,
    pub counts: Counts,
}

impl<'a> Staged<'a> {
    pub(super) fn new(job: &'a Job<'a>, load: Box<dyn Load + 'a>) -> Self {
        Self { job, load, late_splits: job.plan.splits.clone(), counts: Counts::default() }
    }

    pub(crate) fn commit(self) -> Result<Counts> {
        let Self { job, load, mut late_splits, counts } = self;
        job.turn.hold()?;
        load.commit()?;
        job.turn.finish()?;
        job.split(&mut late_splits).map(|()| counts)
    }
}

impl<'a> Job<'a> {
    /// The plan must have been made during the turn.
    pub(crate) fn new(db: &'a Database, plan: Plan, turn: Turn<'a>) -> Self {
        Self { db, turn, slots: Arc::new(Slots::new(&plan.design)), plan, now: db.store().now() }
    }

    pub(crate) fn design(&self) -> &Design {
        &self.plan.design
    }

    pub(super) fn store(&self) -> &'a dyn Store {
        &**self.db.store()
    }

    /// An intake for each of `threads` threads.
    pub(crate) fn intakes(&self, threads: usize) -> Vec<Intake> {
        (0..threads).map(|_| Intake::new(self, self.sorter(threads))).collect()
    }

    /// The first sort is still held while the second fills, so with copies each has half.
    fn sorter(&self, threads: usize) -> Sorter {
        let resources = &self.db.resources;
        let sorts = if self.design().copies().is_empty() { 1 } else { 2 };
        Sorter::new(resources.sort_bytes / sorts / threads, resources.spill_folder.clone())
    }

    pub(super) fn harvests(&self) -> Vec<Harvest> {
        let threads = self.db.resources.threads;
        let harvest = |_| Harvest {
            counts: Counts::default(),
            conflicts: Conflicts::default(),
            followers: Followers::new(self.sorter(threads)),
        };
        (0..threads).map(harvest).collect()
    }

    /// Settles and writes the claims.
    pub(crate) fn stage(&self, intakes: Vec<Intake>, policy: &Policy<'_>) -> Result<Staged<'_>> {
        let expired = intakes.iter().map(|intake| intake.expired).sum();
        let claims = Sorted::from_sorters(intakes.into_iter().map(|intake| intake.sorter));
        let claims = claims.map_err(Error::spill)?;
        let mut harvests =
            if policy.is_sample { self.harvests() } else { self.claim_stored(policy)? };
        if !self.store().guarantees().atomic_loads {
            self.rehearse(&claims, policy)?;
        }
        let mut staged = Staged::new(self, self.start_load(&claims)?);
        staged.counts.expired = expired;

        let mut tables = self.ready(&self.slots.of_mains(), &claims, &mut staged)?;
        let nowhere = Batched::nowhere();
        let load = if policy.is_sample { &nowhere } else { &*staged.load };
        Pass { job: self, policy, load, claims: &claims, leads: true, mends: false }
            .run(&tables, &mut harvests)?;
        drop(claims);
        let mut followers = self.gather(harvests, policy, &mut staged.counts)?;

        let copies = self.slots.of_copies();
        if followers.entries() == 0 && copies.is_empty() {
            return Ok(staged);
        }
        tables.extend(self.ready(&copies, &followers, &mut staged)?);
        if policy.is_sample {
            followers = self.gather(self.claim_stored(policy)?, policy, &mut staged.counts)?;
        }
        let (load, mends) = (&*staged.load, self.mends());
        Pass { job: self, policy, load, claims: &followers, leads: false, mends }
            .run(&tables, &mut self.harvests())?;
        Ok(staged)
    }

    /// Whether the copies must be made to agree with the table, since they may not.
    fn mends(&self) -> bool {
        self.turn.inherits_doubt() || self.plan.lacks_copy
    }

    /// Starts the harvests with the claims that follow from what is stored.
    fn claim_stored(&self, policy: &Policy<'_>) -> Result<Vec<Harvest>> {
        let mut harvests = self.harvests();
        match &self.plan.backfill {
            _ if self.mends() => {
                self.delete_rows(&self.claim_anew(&mut harvests, policy.watch)?)?
            }
            Some((table, copies)) => self.backfill(table, copies, &mut harvests, policy.watch)?,
            None => {}
        }
        Ok(harvests)
    }

    /// As [`prepare`](Self::prepare). A cluster splits a table fastest while it is still empty.
    fn ready(
        &self,
        slots: &[u16],
        claims: &Sorted,
        staged: &mut Staged<'_>,
    ) -> Result<Vec<Destination>> {
        let tables = self.prepare(slots, claims, staged)?;
        if !self.store().guarantees().atomic_loads {
            self.split(&mut staged.late_splits)?;
        }
        Ok(tables)
    }

    fn split(&self, splits: &mut Vec<(TableName, Bytes)>) -> Result<()> {
        Ok(splits.drain(..).try_for_each(|(table, row)| self.store().split_at(&table, &row))?)
    }

    /// Adds up the threads' counts, fails on their conflicts, and returns the claims that follow.
    pub(super) fn gather(
        &self,
        harvests: Vec<Harvest>,
        policy: &Policy<'_>,
        counts: &mut Counts,
    ) -> Result<Sorted> {
        let (mut conflicts, mut sorters) = (Conflicts::default(), Vec::new());
        for harvest in harvests {
            *counts += harvest.counts;
            conflicts.add(harvest.conflicts);
            sorters.push(harvest.followers.sorter);
        }
        conflicts.check(self.design(), policy.origins)?;
        Sorted::from_sorters(sorters).map_err(Error::spill)
    }

    /// Finds the conflicts beforehand, for a store that shows a load while it is being written.
    fn rehearse(&self, claims: &Sorted, policy: &Policy<'_>) -> Result<()> {
        let (mut staged, mut harvests) =
            (Staged::new(self, Box::new(Batched::nowhere())), self.harvests());
        let tables = self.prepare(&self.slots.of_mains(), claims, &mut staged)?;
        self.prepare(&self.slots.of_copies(), claims, &mut staged)?;
        let watch = |progress| (policy.watch)(Progress { stage: Stage::Checking, ..progress });
        let policy = &Policy { watch: &watch, ..*policy };
        Pass { job: self, policy, load: &*staged.load, claims, leads: true, mends: false }
            .run(&tables, &mut harvests)?;
        self.gather(harvests, policy, &mut staged.counts).map(drop)
    }

    /// Starts the load, with the plan's changes to existing tables in it.
    fn start_load(&self, claims: &Sorted) -> Result<Box<dyn Load + 'a>> {
        let (Plan { design, kept, altered, dropped, .. }, store) = (&self.plan, self.store());
        let mut names = self.slots.all().map(|slot| self.slots.name(slot));
        let creates =
            !kept.contains_key(design.table()) || names.any(|name| !kept.contains_key(&name));
        let swaps = dropped.contains(design.table()) && !store.guarantees().atomic_loads;
        if swaps { self.turn.hold() } else { self.turn.begin() }?;
        let is_small = claims.bytes() <= BATCHED_BYTES && !self.mends();
        if is_small && !creates && altered.is_empty() && dropped.is_empty() {
            return Ok(Box::new(Batched::new(store)));
        }
        if creates {
            ensure_namespace(store, design.table())?;
        }
        let load = match swaps {
            true => Box::new(Swap::begin(store, design.table(), self.now)?),
            false => store.load()?,
        };
        dropped.iter().try_for_each(|name| load.drop_table(name))?;
        altered.iter().try_for_each(|name| load.alter_table(&kept[name]))?;
        if design.table_per().is_some() && !kept.contains_key(design.table()) {
            let codec = store.preferred_compression();
            load.create_table(&new_descriptor(design, design.main(), design.table(), codec), &[])?;
        }
        Ok(load)
    }

    /// Creates those of the slots' tables that are missing, cut where the design or the claims say.
    pub(super) fn prepare(
        &self,
        slots: &[u16],
        claims: &Sorted,
        staged: &mut Staged<'_>,
    ) -> Result<Vec<Destination>> {
        let mut tables = Vec::new();
        for &slot in slots {
            let (name, order) =
                (self.slots.name(slot), &self.design().orders()[self.slots.order(slot)]);
            let splits = || match order.presplit() {
                Presplit::At(points) => Ok(points.clone()),
                quantiles @ Presplit::Quantiles(regions) => {
                    let sample = claims.sample(slot, SAMPLES_A_REGION * *regions as usize);
                    sample.map(|rows| quantiles.points(&rows)).map_err(Error::spill)
                }
            };
            let Some(descriptor) = self.plan.kept.get(&name).cloned() else {
                self.refuse_taken(&name)?;
                let codec = self.store().preferred_compression();
                let descriptor = new_descriptor(self.design(), order, &name, codec);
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
        if self.plan.dropped.contains(name) || self.db.descriptor(name)?.is_none() {
            return Ok(());
        }
        Err(Error::refused(
            format!("the design needs the name `{name}`, and another table has it"),
            "remove that table with `rowhouse drop`, or choose another name",
        ))
    }

    /// Claims the keys of the stored records in the copies at these places.
    pub(super) fn backfill(
        &self,
        table: &Table,
        copies: &[usize],
        harvests: &mut [Harvest],
        watch: Watch<'_>,
    ) -> Result<()> {
        table.physical(0).iter().try_for_each(|main| self.slots.main(main.period).map(drop))?;
        let design = self.design();
        self.scan(table, design, harvests, watch, |harvest, found| {
            let main =
                self.slots.main(design.table_per().and_then(|per| per.period_of(found.record)))?;
            let intent =
                Intent { erase: false, unique: found.record.unique, written: Some(found.written) };
            copies.iter().try_for_each(|&at| {
                let copy = (&design.orders()[at], main + at as u16);
                harvest.followers.claim(copy, BACKFILLED, intent, found.record)
            })
        })
    }

    /// Shares the unexpired records of `table`, as `design` reads them, out among `workers`.
    pub(crate) fn scan<W: Send>(
        &self,
        table: &Table,
        design: &Design,
        workers: &mut [W],
        watch: Watch<'_>,
        visit: impl Fn(&mut W, Decoded<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        let pieces = scan::pieces(self.store(), table, workers.len())?;
        let (done, total) = (AtomicU64::new(0), Some(pieces.len() as u64));
        parallel::share_out(workers, &pieces, |worker, (name, range)| {
            scan::for_each_record(self.store(), name, design.main(), range.clone(), |found| {
                let expired =
                    design.expires_at(found.record, found.written).is_some_and(|at| at <= self.now);
                if expired { Ok(()) } else { visit(worker, found) }
            })?;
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
    use crate::write::Stock;

    #[test]
    fn a_rehearsal_finds_conflicts_and_writes_nothing() {
        let db = Database::new(Arc::new(Engine::in_memory(Options::default()).unwrap()));
        let design = Design::parse("table = 't'\nkey = 'id'\nfields.id = 'int'").unwrap();
        let turn = db.turn("t").unwrap();
        let job = Job::new(&db, Plan::applying(&db, &design).unwrap(), turn);
        let rehearse = |ids: [i64; 2]| {
            let mut intake = job.intakes(1).remove(0);
            assert!(ids.iter().all(|&id| intake.put(&[id.into()], 0, None).unwrap().is_ok()));
            let claims = Sorted::from_sorters([intake.sorter]).unwrap();
            job.rehearse(&claims, &Policy::new(Duplicates::Refuse, &Stock, &|_| {}))
        };
        rehearse([1, 2]).unwrap();
        assert!(rehearse([1, 1]).unwrap_err().to_string().contains("the same key"));
        assert!(db.tables().unwrap().is_empty());
    }
}
