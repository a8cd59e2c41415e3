//! Inserts and deletes of single records.

use std::collections::HashMap;

use easy_ext::ext;
use rowhouse_design::{DesignExpiry, DesignExt, FieldExt, Record, RecordKey, Unique};
use rowhouse_model::Purpose;
use rowhouse_types::Value;

use super::job::RecordTest;
use super::lookup::{Found, Lookup};
use super::pass::random_buckets;
use super::{Counts, Duplicates, Intakes, Job, Origins, Policy, Unfit};
use crate::raw::periods::table_name;
use crate::{Catalog, Consent, Error, Plan, Result, Table, TableErrorExt};

/// Gathers inserts and deletes for one table, which take effect together at [`commit`](Self::commit),
/// in the table and all its copies. Other writes of records to that table wait until it is gone.
pub struct Writer<'a> {
    job: Job<'a>,
    table: Table,
    intakes: Intakes,
    records: u64,
    /// By digest, the first `unique()` number that this writer has not seen taken.
    next_numbers: HashMap<u64, u32>,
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
        writer.commit_if(Some(&*matches))
    }

    /// Starts a write to the designed table of this name.
    pub fn writer(&self, table: &str) -> Result<Writer<'_>> {
        let lock = self.lock(table, Purpose::Write)?;
        let table = self.table(table)?;
        let plan = Plan::keeping(self, &table)?;
        let intakes = Intakes::new(self, &plan, 1);
        let job = Job::new(self, plan, lock, Consent::Withheld).of(&intakes);
        Ok(Writer { job, table, intakes, records: 0, next_numbers: HashMap::new() })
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
        let unique = self.next_free(&values)?;
        let outcome = self.intakes.shares[0].put_numbered(&values, unique, self.records)?;
        outcome.map_err(|unfit| self.refusal(unfit, &values))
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
        let period = design.table_per().and_then(|per| per.period_of(&values));
        let has_table = self.job.plan.kept.contains_key(&table_name(&design, 0, period));
        // A delete must not bring a period's table into being.
        if !has_table && !self.intakes.shares[0].has_candidates_in(period) {
            return Ok(());
        }
        let outcome = self.intakes.shares[0].erase(&values, unique, origin)?;
        outcome.map_err(|unfit| self.refusal(unfit, &values))
    }

    /// Writes all or nothing, unless a cluster fails meanwhile. Of several changes to one record, the last stands.
    pub fn commit(self) -> Result<Counts> {
        self.commit_if(None)
    }

    fn commit_if(self, still_matches: Option<&RecordTest<'_>>) -> Result<Counts> {
        let policy = Policy::new(Duplicates::Last, &Numbered, &|_| {});
        let policy = Policy { numbers_repeats: false, still_matches, ..policy };
        self.job.stage(self.intakes, &policy)?.commit()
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
            while !self.at_key_of(values, unique)?.is_empty() {
                unique.number += 1;
            }
            self.next_numbers.insert(unique.digest, unique.number + 1);
        }
        Ok(unique)
    }

    /// What is stored under the key that a record would have.
    fn at_key_of(&self, values: &[Value<'_>], unique: Unique) -> Result<Vec<Found>> {
        let design = self.table.design();
        let order = design.main();
        let now = self.job.now;
        let mut key = RecordKey::default();
        let name = table_name(design, 0, design.table_per().and_then(|per| per.period_of(values)));
        let (Some(table), Ok(())) =
            (self.job.plan.kept.get(&name), order.encode_key(values, unique, &mut key))
        else {
            return Ok(Vec::new());
        };
        let view = self.job.db.view();
        let everywhere = random_buckets(order).is_some();
        let existing =
            Lookup { view, table, order, everywhere, now, repairs: false }.find(&[key])?;
        Ok(existing.into_iter().flat_map(|existing| existing.records).collect())
    }

    fn refusal(&self, unfit: Unfit, values: &[Value<'_>]) -> Error {
        let fields = Vec::from_iter(unfit.field);
        let value = crate::write::describe(self.table.design(), &fields, values);
        let is_missing = unfit.field.is_some_and(|field| values[field].is_missing());
        let verb = if is_missing { "has" } else { "cannot have" };
        let message = format!("{} {verb} {value}", Numbered.locate(self.records));
        Error::refused(message, unfit.problem)
    }
}

/// For statements that write what follows from what they read.
#[ext(WriterExt)]
pub impl Writer<'_> {
    /// Holds up HBase's clients too, so that what is read from now on still holds at the commit.
    fn exclude_others(&self) -> Result<()> {
        self.job.lock_all_rows()
    }

    /// The stored record with the identity of `values`, which must be of the fields' types. Under
    /// `unique()` there is none.
    fn stored(&self, values: &[Value<'_>]) -> Result<Option<Record>> {
        let design = self.table.design();
        if design.has_unique() {
            return Ok(None);
        }
        let is_it = |found: &Found| {
            let expiry = design.expires_at(&found.values, found.written);
            design.same_identity(&found.values, values) && expiry.is_none_or(|at| at > self.job.now)
        };
        Ok(self.at_key_of(values, Unique::default())?.into_iter().find(is_it).map(|it| it.values))
    }

    /// Deletes a stored record before any of this writer's inserts, which may take its key.
    fn vacate(&mut self, values: &[Value<'_>], unique: Unique) -> Result<()> {
        self.erase(values, unique, 0)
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
