//! Inserts and deletes of single records.

use std::collections::HashMap;

use easy_ext::ext;
use rowhouse_design::{Design, DesignExt, FieldExt, Record, Unique};
use rowhouse_model::Purpose;
use rowhouse_types::Value;

use super::deferred::Deferred;
use super::job::RecordTest;
use super::{Counts, Duplicates, Intake, Intakes, Job, Lookup, Origins, Policy, Unfit};
use crate::raw::periods::table_name;
use crate::transaction::Place;
use crate::{Applied, Catalog, Consent, Error, Plan, Reason, Result, Table, TableErrorExt};

/// Gathers inserts and deletes for one table, which take effect together at [`commit`](Self::commit),
/// in the table and all its copies. Other writes of records to that table wait until it is gone.
pub struct Writer<'a> {
    outlet: Outlet<'a>,
    table: Table,
    intakes: Intakes,
    records: u64,
    /// By digest, the first `unique()` number that this writer has not seen taken.
    next_numbers: HashMap<u64, u32>,
}

enum Outlet<'a> {
    Job(Box<Job<'a>>),
    Transaction(Deferred<'a>),
}

impl Catalog {
    /// Deletes the records that `search` finds, but for those that another program changes meanwhile
    /// so that they no longer match.
    pub fn delete_where(
        &self,
        table: &str,
        search: impl FnOnce(&mut dyn FnMut(&Record) -> Result<()>) -> Result<Box<RecordTest<'static>>>,
    ) -> Result<Counts> {
        let mut writer = self.writer(table)?;
        let matches = search(&mut |record| writer.delete_numbered(record, record.unique))?;
        let policy = Policy::new(Duplicates::Last, &Numbered, &|_| {});
        writer.commit_if(Policy { still_matches: Some(&*matches), ..policy }, |_| Ok(()))
    }

    /// Starts a write to the designed table of this name.
    pub fn writer(&self, table: &str) -> Result<Writer<'_>> {
        let (table, intakes, outlet) = if let Some(workspace) = &self.workspace {
            let table = self.table(table)?;
            let intakes =
                Intakes::new(self, &Plan::new(table.design().clone(), Applied::Unchanged), 1);
            (table, intakes, Outlet::Transaction(Deferred::new(self, workspace)))
        } else {
            let lock = self.lock(table, Purpose::Write)?;
            let table = self.table(table)?;
            let plan = Plan::keeping(self, &table)?;
            let intakes = Intakes::new(self, &plan, 1);
            let job = Job::new(self, plan, lock, Consent::Withheld).of(&intakes);
            (table, intakes, Outlet::Job(job.into()))
        };
        table.design().check_writable()?;
        Ok(Writer { outlet, table, intakes, records: 0, next_numbers: HashMap::new() })
    }
}

impl std::fmt::Debug for Writer<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let table = self.table.design().table();
        out.debug_struct("Writer").field("table", table).finish_non_exhaustive()
    }
}

impl Writer<'_> {
    /// The table, which no other write can change meanwhile.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Stores a record, in the place of any with its identity. Under `unique()` it is always added.
    ///
    /// There is a value for each field, and each is converted to the field's type.
    pub fn insert(&mut self, values: &[Value<'_>]) -> Result<()> {
        let values = self.convert(values, |_| true)?;
        self.put(&values)
    }

    fn put(&mut self, values: &[Value<'_>]) -> Result<()> {
        let unique = self.next_free(values)?;
        let intake = &mut self.intakes.shares[0];
        let outcome = match &mut self.outlet {
            Outlet::Job(job) => replace(&job.plan, intake, values, unique, self.records)?,
            Outlet::Transaction(deferred) => {
                let outcome = intake.check(values, unique);
                if let Some(place) =
                    Place::of(self.table.design(), values, unique).filter(|_| outcome.is_ok())
                {
                    deferred.put(&self.table, place, values, unique)?;
                }
                outcome
            }
        };
        outcome.map_err(|unfit| self.refusal(unfit, values))
    }

    /// Deletes the record with the identity of `values`, if it is there. Only the fields that the
    /// key names count. Under `unique()` they do not tell records apart, so there it is refused.
    pub fn delete(&mut self, values: &[Value<'_>]) -> Result<()> {
        if self.table.design().has_unique() {
            let message = "under `unique()`, the key's fields do not name one record";
            return Err(Error::refused(message, "execute a DELETE statement"));
        }
        self.delete_numbered(values, Unique::default())
    }

    /// As [`delete`](Self::delete), with what tells the record apart if the key has `unique()`.
    fn delete_numbered(&mut self, values: &[Value<'_>], unique: Unique) -> Result<()> {
        self.erase(values, unique, self.records + 1)
    }

    fn erase(&mut self, values: &[Value<'_>], unique: Unique, origin: u64) -> Result<()> {
        let design = self.table.design().clone();
        let values = self.convert(values, |field| design.main().key_fields().contains(&field))?;
        let job = match &mut self.outlet {
            Outlet::Job(job) => job,
            Outlet::Transaction(deferred) => {
                let place = Place::of(&design, &values, unique);
                return place.map_or(Ok(()), |place| deferred.erase(&self.table, place, &values));
            }
        };
        let period = design.table_per().and_then(|per| per.period_of(&values));
        let has_table = job.plan.kept.contains_key(&table_name(&design, 0, period));
        // A delete must not bring a period's table into being.
        if !has_table && !self.intakes.shares[0].has_candidates_in(period) {
            return Ok(());
        }
        let outcome = self.intakes.shares[0].erase(&values, unique, origin)?;
        outcome.map_err(|unfit| self.refusal(unfit, &values))
    }

    /// Writes all or nothing, unless a cluster fails meanwhile. Of several changes to one record, the last stands.
    pub fn commit(self) -> Result<Counts> {
        self.commit_if(Policy::new(Duplicates::Last, &Numbered, &|_| {}), |_| Ok(()))
    }

    fn commit_if(
        self,
        policy: Policy<'_>,
        check: impl FnOnce(&Counts) -> Result<()>,
    ) -> Result<Counts> {
        match self.outlet {
            Outlet::Job(job) => {
                let staged =
                    job.stage(self.intakes, &Policy { numbers_repeats: false, ..policy })?;
                check(&staged.counts).and_then(|()| staged.commit())
            }
            Outlet::Transaction(mut deferred) => {
                policy.still_matches.into_iter().for_each(|matches| deferred.spare_unless(matches));
                deferred.finish(self.table, check)
            }
        }
    }

    /// Starts the next record. The fields that are not `wanted` are missing.
    fn convert<'v>(
        &mut self,
        values: &'v [Value<'_>],
        wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<Value<'v>>> {
        self.records += 1;
        let fields = self.table.design().fields();
        if values.len() != fields.len() {
            return Err(Error::refused(
                format!("{} has {} values", Numbered.locate(self.records), values.len()),
                format!("give one for each of the table's {} fields", fields.len()),
            ));
        }
        let convert = |(at, value): (usize, &'v Value<'_>)| match wanted(at) {
            true => fields[at].convert(value.as_ref()).map_err(|error| {
                self.refusal(Unfit { field: Some(at), problem: error.to_string() }, values)
            }),
            false => Ok(Value::Missing),
        };
        values.iter().enumerate().map(convert).collect()
    }

    /// The record's digest, with the lowest number that neither the table nor this writer has used.
    fn next_free(&mut self, values: &[Value<'_>]) -> Result<Unique> {
        let design = self.table.design();
        let mut unique = design.unique(values, &mut Vec::new());
        if design.has_unique() {
            unique.number = self.next_numbers.get(&unique.digest).copied().unwrap_or(0);
            while Place::of(design, values, unique).map_or(Ok(false), |it| self.is_taken(&it))? {
                unique.number += 1;
            }
            self.next_numbers.insert(unique.digest, unique.number + 1);
        }
        Ok(unique)
    }

    fn is_taken(&self, place: &Place) -> Result<bool> {
        Ok(match &self.outlet {
            Outlet::Job(job) => !Lookup::records_at(job.db.view(), job.design(), place)?.is_empty(),
            Outlet::Transaction(deferred) => deferred.record_at(&self.table, place)?.is_some(),
        })
    }

    fn refusal(&self, unfit: Unfit, values: &[Value<'_>]) -> Error {
        refusal(self.table.design(), self.records, unfit, values)
    }
}

/// A record that has expired already is not stored, and yet takes the place of the one that is.
fn replace(
    plan: &Plan,
    intake: &mut Intake,
    values: &[Value<'_>],
    unique: Unique,
    number: u64,
) -> Result<Result<(), Unfit>> {
    let expired = intake.expired;
    let outcome = intake.put_numbered(values, unique, number)?;
    let design = &plan.design;
    let table = || table_name(design, 0, design.table_per().and_then(|per| per.period_of(values)));
    match intake.expired > expired && !design.has_unique() && plan.kept.contains_key(&table()) {
        true => intake.erase(values, unique, number),
        false => Ok(outcome),
    }
}

fn refusal(design: &Design, number: u64, unfit: Unfit, values: &[Value<'_>]) -> Error {
    let value = crate::write::describe(design, unfit.field.as_slice(), values);
    let is_missing = unfit.field.is_some_and(|field| values[field].is_missing());
    let verb = if is_missing { "has" } else { "cannot have" };
    let reason = if is_missing { Reason::MissingValue } else { Reason::BadValue };
    Error::refused(format!("{} {verb} {value}", Numbered.locate(number)), unfit.problem)
        .because(reason)
}

/// Takes a record, and its number among all.
pub type Share<'a> = Box<dyn FnMut(u64, &[Value<'_>]) -> Result<()> + Send + 'a>;

/// For statements that write what follows from what they read.
#[ext(WriterExt)]
pub impl Writer<'_> {
    /// Holds up HBase's clients too, so that what is read from now on still holds at the commit.
    fn exclude_others(&self) -> Result<()> {
        if let Outlet::Job(job) = &self.outlet { job.lock_all_rows() } else { Ok(()) }
    }

    /// In a transaction, makes the commit depend on a stored record's staying as it is.
    fn keep(&mut self, values: &[Value<'_>], unique: Unique) -> Result<()> {
        match (&mut self.outlet, Place::of(self.table.design(), values, unique)) {
            (Outlet::Transaction(deferred), Some(place)) => {
                deferred.keep(&self.table, place, values)
            }
            _ => Ok(()),
        }
    }

    /// In the place of [`Writer::insert`], for many records whose values are of the fields' types. Each
    /// of these may take some on a thread of its own.
    fn shares(&mut self) -> Vec<Share<'_>> {
        if matches!(self.outlet, Outlet::Transaction(_)) || self.table.design().has_unique() {
            return vec![Box::new(|number, values| {
                self.records = number;
                self.put(values)
            })];
        }
        let Writer { outlet: Outlet::Job(job), intakes, .. } = self else { return Vec::new() };
        *intakes = Intakes::new(job.db, &job.plan, job.db.resources().threads);
        job.slots = intakes.slots.clone();
        let (plan, design) = (&job.plan, job.design());
        let shares = intakes.shares.iter_mut().map(|intake| -> Share<'_> {
            Box::new(move |number, values| {
                let outcome = replace(plan, intake, values, Unique::default(), number)?;
                outcome.map_err(|unfit| refusal(design, number, unfit, values))
            })
        });
        shares.collect()
    }

    /// As [`Writer::commit`], but fails if an identity is stored already, or has been given twice.
    fn commit_new(self) -> Result<Counts> {
        let table = self.table.design().table().clone();
        self.commit_if(Policy::new(Duplicates::Refuse, &Numbered, &|_| {}), |counts| {
            match counts.replaced + counts.unchanged + counts.deleted + counts.duplicates {
                0 => Ok(()),
                taken => Err(Error::refused(
                    format!("`{table}` has the keys of {taken} of these records already"),
                    "copy them into another table, and INSERT from that with ON CONFLICT",
                )
                .because(Reason::DuplicateKey)),
            }
        })
    }

    /// The stored record with the identity of `values`, which must be of the fields' types. Under
    /// `unique()` there is none.
    fn stored(&self, values: &[Value<'_>]) -> Result<Option<Record>> {
        let design = self.table.design();
        let place = Place::of(design, values, Unique::default()).filter(|_| !design.has_unique());
        let found = match (&self.outlet, place) {
            (_, None) => None,
            (Outlet::Job(job), Some(place)) => {
                Lookup::live_record(job.db.view(), design, &place, job.now)?
            }
            (Outlet::Transaction(deferred), Some(place)) => {
                deferred.record_at(&self.table, &place)?
            }
        };
        Ok(found.filter(|record| design.same_identity(record, values)))
    }

    /// Deletes a stored record before any of this writer's inserts, which may take its key.
    fn vacate(&mut self, values: &[Value<'_>], unique: Unique) -> Result<()> {
        self.keep(values, unique).and_then(|()| self.erase(values, unique, 0))
    }

    /// A record's identity in words.
    fn identity(&self, values: &[Value<'_>]) -> String {
        let design = self.table.design();
        crate::write::describe(design, design.main().key_fields(), values)
    }
}

struct Numbered;

impl Origins for Numbered {
    fn locate(&self, origin: u64) -> String {
        format!("record {origin}")
    }
}
