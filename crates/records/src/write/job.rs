//! Carries a plan and its claims through to one commit.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::MutexGuard;
use rowhouse_keys::{Decoded, Design, Presplit};
use rowhouse_model::{Bytes, Load, Namespace, Selection, Store, TableName};

use super::batched::Batched;
use super::claim::Intent;
use super::conflict::{Conflicts, Origins};
use super::pass::{Destination, Pass};
use super::settle::{BACKFILLED, Followers, Harvest};
use super::slots::Slots;
use super::{Counts, Duplicates, Intake, Progress, Stage, Watch};
use crate::catalog::{Plan, new_descriptor};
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
    db: &'a Database,
    pub plan: Plan,
    pub(super) slots: Arc<Slots>,
    pub(super) now: i64,
}

/// A job that is written, but not visible yet. Dropping it leaves no trace.
pub(crate) struct Staged<'a> {
    store: &'a dyn Store,
    load: Box<dyn Load + 'a>,
    /// Of tables that exist: the plan's, and those that waited for their first load.
    late_splits: Vec<(TableName, Bytes)>,
    pub counts: Counts,
}

impl Staged<'_> {
    pub(crate) fn commit(self) -> Result<Counts> {
        self.load.commit()?;
        self.late_splits.iter().try_for_each(|(table, row)| self.store.split_at(table, row))?;
        Ok(self.counts)
    }
}

impl<'a> Job<'a> {
    /// `_turn` shows that the plan was made, and the job will run, while no other writes.
    pub(crate) fn new(db: &'a Database, plan: Plan, _turn: &MutexGuard<'_, ()>) -> Self {
        Self { db, slots: Arc::new(Slots::new(&plan.design)), plan, now: db.store().now() }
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

    fn harvests(&self) -> Vec<Harvest> {
        let threads = self.db.resources.threads;
        let harvest = |_| Harvest {
            counts: Counts::default(),
            conflicts: Conflicts::default(),
            followers: Followers::new(self.sorter(threads)),
        };
        (0..threads).map(harvest).collect()
    }

    /// Settles and writes the claims.
    pub(crate) fn stage(&self, intakes: Vec<Intake>, policy: &Policy<'_>) -> Result<Staged<'a>> {
        let counts =
            Counts { expired: intakes.iter().map(|i| i.expired).sum(), ..Counts::default() };
        let claims = Sorted::from_sorters(intakes.into_iter().map(|intake| intake.sorter));
        let claims = claims.map_err(Error::spill)?;
        let mut harvests = self.harvests();
        self.backfill(&mut harvests, policy.watch)?;
        let store = self.store();
        if !store.guarantees().atomic_loads {
            self.rehearse(&claims, policy)?;
        }
        let mut staged = Staged {
            store,
            load: self.start_load(&claims)?,
            late_splits: self.plan.splits.clone(),
            counts,
        };

        let (mains, copies): (Vec<_>, Vec<_>) =
            self.slots.all().partition(|&s| self.slots.order(s) == 0);
        let mut tables = self.prepare(&mains, &claims, &mut staged)?;
        let nowhere = Batched::nowhere();
        let load = if policy.is_sample { &nowhere } else { &*staged.load };
        Pass { job: self, policy, load, claims: &claims, leads: true }
            .run(&tables, &mut harvests)?;
        drop(claims);
        let followers = self.gather(harvests, policy, &mut staged.counts)?;

        if followers.entries() == 0 && copies.is_empty() {
            return Ok(staged);
        }
        tables.extend(self.prepare(&copies, &followers, &mut staged)?);
        let load = if policy.is_sample { &nowhere } else { &*staged.load };
        Pass { job: self, policy, load, claims: &followers, leads: false }
            .run(&tables, &mut self.harvests())?;
        Ok(staged)
    }

    /// Adds up the threads' counts, fails on their conflicts, and returns the claims that follow.
    fn gather(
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
        let (store, load) = (self.store(), Box::new(Batched::nowhere()));
        let mut staged = Staged { store, load, late_splits: Vec::new(), counts: Counts::default() };
        let mains: Vec<_> = self.slots.all().filter(|&slot| self.slots.order(slot) == 0).collect();
        let (tables, mut harvests) = (self.prepare(&mains, claims, &mut staged)?, self.harvests());
        Pass { job: self, policy, load: &*staged.load, claims, leads: true }
            .run(&tables, &mut harvests)?;
        self.gather(harvests, policy, &mut staged.counts).map(drop)
    }

    /// Starts the load, with the plan's changes to existing tables in it.
    fn start_load(&self, claims: &Sorted) -> Result<Box<dyn Load + 'a>> {
        let (Plan { design, kept, altered, dropped, .. }, store) = (&self.plan, self.store());
        let mut names = self.slots.all().map(|slot| self.slots.name(slot));
        let creates =
            !kept.contains_key(design.table()) || names.any(|name| !kept.contains_key(&name));
        if !creates && altered.is_empty() && dropped.is_empty() && claims.bytes() <= BATCHED_BYTES {
            return Ok(Box::new(Batched::new(store)));
        }
        let namespace = design.table().namespace();
        if creates && store.namespaces()?.iter().all(|known| known.name != namespace) {
            store.create_namespace(&Namespace::new(namespace)?)?;
        }
        let load = store.load()?;
        dropped.iter().try_for_each(|name| load.drop_table(name))?;
        altered.iter().try_for_each(|name| load.alter_table(&kept[name]))?;
        if design.table_per().is_some() && !kept.contains_key(design.table()) {
            let codec = store.preferred_compression();
            load.create_table(&new_descriptor(design, design.main(), design.table(), codec), &[])?;
        }
        Ok(load)
    }

    /// Creates those of the slots' tables that are missing, cut where the design or the claims say.
    fn prepare(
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

    /// Claims the keys of the stored records in the copies that are new.
    fn backfill(&self, harvests: &mut [Harvest], watch: Watch<'_>) -> Result<()> {
        let Some((table, copies)) = &self.plan.backfill else { return Ok(()) };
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
        let turn = db.write_turn.lock();
        let job = Job::new(&db, Plan::applying(&db, &design).unwrap(), &turn);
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
