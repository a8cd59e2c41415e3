//! Compares copies with their table, and makes them agree.
//!
//! Every record of a copy is proposed for deletion, and every record of the table for its place in
//! each copy with a higher origin. Reconciling those candidates leaves what agrees alone.

use parking_lot::Mutex;
use rowhouse_design::{DesignExt, KeyOrder};
use rowhouse_model::{Batch, Bytes, Mutation, Scan, Selection, TableName};
use serde::{Deserialize, Serialize};

use super::batched::Batched;
use super::job::Staged;
use super::pass::Pass;
use super::reconcile::PassOutput;
use super::{Counts, Duplicates, Job, Policy, Stock};
use crate::{Catalog, Consent, Misfits, Plan, Result, TableExt, Watch, parallel, scan};

/// How a table's copies compare with it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CopiesVerified {
    /// Each table of each copy, as it was found.
    pub copies: Vec<CopyVerified>,
    /// A write on a cluster was under way or had been interrupted, so queries did not use the copies.
    pub was_interrupted: bool,
    /// The rows of the table itself that are no records.
    pub misfits: Misfits,
}

/// How one table of a copy compares with the records that it should hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

impl Catalog {
    /// Looks for rows of a table that do not fit its design, and compares each copy with the table.
    /// With `repair` it moves those rows aside if Rowhouse made the table, and makes the copies agree.
    /// Without it, what others write to a cluster meanwhile can show as a difference.
    ///
    /// `watch` is told of the progress, by any thread.
    pub fn verify_copies(
        &self,
        table: &str,
        repair: bool,
        watch: Watch<'_>,
    ) -> Result<CopiesVerified> {
        let name = self.existing(table)?.name;
        let consent = if repair { Consent::Given } else { Consent::DryRun };
        let mut lock = self.lock_for(&name, None, consent)?;
        let snapshot;
        let mut catalog = self;
        if !repair && self.store().is_local() {
            snapshot = self.snapshot(table);
            catalog = &snapshot;
            lock.release();
        }
        let table = catalog.table(table)?;
        let was_interrupted = self.copies_may_be_stale(table.design())?;
        let job = Job::new(catalog, Plan::keeping(catalog, &table)?, lock, consent);
        job.lock_all_rows()?;
        let misfits = job.find_misfits(&table, repair, watch)?;
        let copies = match table.design().copies() {
            [] => Vec::new(),
            _ => job.verify(repair, &Policy::new(Duplicates::Refuse, &Stock, watch))?,
        };
        if repair && misfits.are_movable {
            job.note_made_here()?;
        }
        Ok(CopiesVerified { copies, was_interrupted, misfits })
    }
}

impl Job<'_> {
    fn verify(&self, repair: bool, policy: &Policy<'_>) -> Result<Vec<CopyVerified>> {
        let mut outputs = self.outputs();
        let unreadable = self.propose_anew(&mut outputs, policy.watch)?;
        let candidates = self.gather(outputs, policy, &mut Counts::default())?;
        let mut staged = Staged::new(self, Box::new(Batched::nowhere()));
        if repair {
            self.lock.begin()?;
            self.delete_rows(&unreadable)?;
            staged.load = self.store().load()?;
        }
        let mut copies = Vec::new();
        for table in self.prepare(&self.slots.of_copies(), &candidates, &mut staged)? {
            let load = &*staged.load;
            let mut outputs = self.outputs();
            let mut counts = Counts::default();
            Pass { job: self, policy, load, candidates: &candidates, leads: false, repairs: true }
                .run(std::slice::from_ref(&table), &mut outputs)?;
            outputs.iter().for_each(|output| counts += output.counts);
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

    /// Makes the candidates by which all the copies come to agree with the table as it is stored.
    pub(super) fn propose_anew(
        &self,
        outputs: &mut [PassOutput],
        watch: Watch<'_>,
    ) -> Result<Unreadable> {
        let design = self.design();
        let mut table = self.db.resolve(design.clone(), true)?;
        table.retain(|name| self.plan.kept.contains_key(name));
        let copies: Vec<_> = (1..design.orders().len()).collect();
        let stored = self.plan.stored.as_ref().unwrap_or(&table);
        self.backfill(stored, &copies, true, outputs, watch)?;

        let mut pieces = Vec::new();
        for &at in &copies {
            for copy in table.physical(at) {
                let slot = self.slots.main(copy.period)? + at as u16;
                let ranges = scan::ranges(self.store(), &copy.name, 8 * outputs.len())?;
                pieces.extend(ranges.into_iter().map(|range| (&copy.name, slot, range)));
            }
        }
        let unreadable = Mutex::new(Vec::new());
        parallel::share_out(outputs, &pieces, |output, (name, slot, range)| {
            let order: &KeyOrder = &design.orders()[self.slots.order(*slot)];
            let mut decoder = order.strict_decoder();
            let scan = Scan::new(range.clone(), Selection::all());
            scan::for_each_history(self.db.view(), name, order, scan, |history| {
                match history.decode(&mut decoder) {
                    Ok(found) => output.followers.recheck(*slot, &found),
                    Err(_) => {
                        unreadable
                            .lock()
                            .push(((*name).clone(), Bytes::copy_from_slice(history.row)));
                        Ok(())
                    }
                }
            })
        })?;
        Ok(unreadable.into_inner())
    }

    pub(super) fn delete_rows(&self, rows: &Unreadable) -> Result<()> {
        for rows in rows.chunks(1000).filter(|_| !self.is_dry_run) {
            let delete = |batch: Batch, (table, row): &(TableName, Bytes)| {
                batch.mutate(table, Mutation::new(row.clone()).delete_row())
            };
            let batch = rows.iter().fold(Batch::default(), delete);
            self.store().wait(self.store().submit(&batch, &self.lock.terms())?.1)?;
        }
        Ok(())
    }
}
