//! Compares copies with their table, and makes them agree.
//!
//! Every record of a copy is claimed to be gone, and every record of the table claims its place in
//! each copy with a higher origin. Settling those claims leaves what agrees alone.

use parking_lot::Mutex;
use rowhouse_keys::KeyOrder;
use rowhouse_model::{Batch, Bytes, Mutation, TableName};

use super::batched::Batched;
use super::job::Staged;
use super::pass::Pass;
use super::settle::Harvest;
use super::{Counts, Duplicates, Job, Policy, Progress, Stock, Watch, copies_in_doubt};
use crate::catalog::Plan;
use crate::scan::{self, RecordSink};
use crate::{Database, Result, parallel};

/// How a table's copies compare with it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CopiesVerified {
    /// Each table of each copy, as it was found.
    pub copies: Vec<CopyVerified>,
    /// A write on a cluster was under way or had been interrupted, so queries did not use the copies.
    pub was_interrupted: bool,
}

/// How one table of a copy compares with the records that it should hold.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CopyVerified {
    /// The copy's table.
    pub table: TableName,
    /// Records that it holds as they are in the table.
    pub same: u64,
    /// Records that it lacks.
    pub missing: u64,
    /// Records that it holds with other values.
    pub different: u64,
    /// Records that it holds, and the table does not.
    pub surplus: u64,
    /// Rows that are no records at all.
    pub unreadable: u64,
}

impl CopyVerified {
    /// Whether nothing is wrong with it.
    pub fn agrees(&self) -> bool {
        self.missing + self.different + self.surplus + self.unreadable == 0
    }
}

impl CopiesVerified {
    /// Whether there was nothing to repair.
    pub fn agree(&self) -> bool {
        !self.was_interrupted && self.copies.iter().all(CopyVerified::agrees)
    }
}

/// Rows of copies that do not decode.
pub(super) type Unreadable = Vec<(TableName, Bytes)>;

impl Database {
    /// Compares each copy of a table with the table, and with `repair` makes them agree. Without
    /// it, what others write to a cluster meanwhile can show as a difference.
    ///
    /// `watch` is told of the progress, by any thread.
    pub fn verify_copies(
        &self,
        table: &str,
        repair: bool,
        watch: &(dyn Fn(Progress) + Sync),
    ) -> Result<CopiesVerified> {
        // Whoever only checks may have no right to write, even to the journal.
        let turn = if repair { self.turn(table)? } else { self.own_turn() };
        let table = self.table(table)?;
        let was_interrupted = copies_in_doubt(&**self.store(), table.design())?;
        if table.design().copies().is_empty() {
            return Ok(CopiesVerified::default());
        }
        let job = Job::new(self, Plan::keeping(self, &table)?, turn);
        let copies = job.verify(repair, &Policy::new(Duplicates::Refuse, &Stock, watch))?;
        Ok(CopiesVerified { copies, was_interrupted })
    }
}

impl Job<'_> {
    fn verify(&self, repair: bool, policy: &Policy<'_>) -> Result<Vec<CopyVerified>> {
        let mut harvests = self.harvests();
        let unreadable = self.claim_anew(&mut harvests, policy.watch)?;
        let claims = self.gather(harvests, policy, &mut Counts::default())?;
        let mut staged = Staged::new(self, Box::new(Batched::nowhere()));
        if repair {
            self.turn.begin()?;
            self.delete_rows(&unreadable)?;
            staged.load = self.store().load()?;
        }
        let mut copies = Vec::new();
        for table in self.prepare(&self.slots.of_copies(), &claims, &mut staged)? {
            let (load, mut harvests, mut counts) =
                (&*staged.load, self.harvests(), Counts::default());
            Pass { job: self, policy, load, claims: &claims, leads: false, mends: true }
                .run(std::slice::from_ref(&table), &mut harvests)?;
            harvests.iter().for_each(|harvest| counts += harvest.counts);
            let table = table.descriptor.name;
            copies.push(CopyVerified {
                unreadable: unreadable.iter().filter(|(name, _)| *name == table).count() as u64,
                table,
                same: counts.unchanged,
                missing: counts.added,
                different: counts.replaced,
                surplus: counts.deleted,
            });
        }
        if repair {
            staged.commit()?;
        }
        Ok(copies)
    }

    /// Makes the claims by which all the copies come to agree with the table as it is stored.
    pub(super) fn claim_anew(
        &self,
        harvests: &mut [Harvest],
        watch: Watch<'_>,
    ) -> Result<Unreadable> {
        let design = self.design();
        let mut table = self.db.resolve(design.clone(), true)?;
        table.retain(|name| self.plan.kept.contains_key(name));
        let copies: Vec<_> = (1..design.orders().len()).collect();
        let stored = self.plan.backfill.as_ref().map_or(&table, |(stored, _)| stored);
        self.backfill(stored, &copies, harvests, watch)?;

        let mut pieces = Vec::new();
        for &at in &copies {
            for copy in table.physical(at) {
                let slot = self.slots.main(copy.period)? + at as u16;
                let ranges = scan::ranges(self.store(), &copy.name, 8 * harvests.len())?;
                pieces.extend(ranges.into_iter().map(|range| (&copy.name, slot, range)));
            }
        }
        let unreadable = Mutex::new(Vec::new());
        parallel::share_out(harvests, &pieces, |harvest, (name, slot, range)| {
            let order: &KeyOrder = &design.orders()[self.slots.order(*slot)];
            let mut sink = RecordSink::new(order, |found| harvest.followers.doubt(*slot, &found))
                .tolerant(true);
            scan::feed(self.store(), name, range.clone(), &mut sink)?;
            unreadable.lock().extend(sink.unreadable().map(|row| ((*name).clone(), row)));
            Ok(())
        })?;
        Ok(unreadable.into_inner())
    }

    pub(super) fn delete_rows(&self, rows: &Unreadable) -> Result<()> {
        for rows in rows.chunks(1000) {
            let delete = |batch: Batch, (table, row): &(TableName, Bytes)| {
                batch.mutate(table, Mutation::new(row.clone()).delete_row())
            };
            self.store().write(&rows.iter().fold(Batch::default(), delete))?;
        }
        Ok(())
    }
}
