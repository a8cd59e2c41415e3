//! Takes the changes of a transaction to the store.
//!
//! A few records go [as one batch](RecordBatch), which is checked within the engine's commit. It takes
//! no lock, so many share one write of the log. Anything else is a [`Job`] for each table, under that
//! table's lock, and all jobs fill one load. A load on a cluster is not atomic, so a front takes any number
//! of records as a batch, and only a single change as a job.

use std::collections::BTreeSet;

use rowhouse_design::{Design, DesignExt, Record};
use rowhouse_model::{Purpose, TableName};

use super::{Change, Pending, Place, conflict};
use crate::raw::RawTable;
use crate::raw::periods::table_name;
use crate::raw::records::{RecordBatch, Verdict};
use crate::write::{Intakes, Job, Lookup};
use crate::{Applied, Catalog, Consent, Error, Plan, Result, TableErrorExt, WriteLock};

/// A batch holds up all other commits while its records are checked.
const MOST_BATCHED: usize = 256;
const PERIOD_PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);

/// The tables are in the order of their names, in which their locks are taken.
pub(super) fn commit(catalog: &Catalog, mut tables: Vec<(&TableName, &Pending)>) -> Result<()> {
    tables.retain(|(_, pending)| pending.base.is_some() || pending.design.is_some());
    if tables.iter().any(|(_, pending)| pending.changes_design()) {
        return match tables[..] {
            [(name, pending @ Pending { design: Some(design), is_new: false, .. })]
                if pending.changes.is_empty() && !pending.replaces_copy() =>
            {
                // By itself, a new copy is filled while writes go on.
                catalog.edit_design(name.as_str(), Consent::Given, &|stored| {
                    check_design(pending, Some(stored)).map(|()| design.clone())
                })
            }
            _ => commit_jobs(catalog, &tables),
        };
    }
    let changes = || {
        let designed = tables.iter().filter_map(|(_, it)| Some((it.design.as_ref()?, &it.changes)));
        designed.flat_map(|(design, all)| all.iter().map(move |(place, it)| (design, place, &**it)))
    };
    let is_few = changes().nth(MOST_BATCHED).is_none() || catalog.store().is_front();
    if catalog.store().is_front() {
        let periods =
            changes().filter(|(_, place, it)| place.period.is_some() && it.after.is_some());
        for table in BTreeSet::from_iter(
            periods.map(|(design, place, _)| table_name(design, 0, place.period)),
        ) {
            let lock = |table: &_| catalog.locks.lock(table, Purpose::Write, PERIOD_PATIENCE);
            if catalog.store().version(&table).is_none() {
                RawTable::create_period(&**catalog.store(), &table, lock)?;
            }
        }
    }
    if !changes().any(|(.., change)| change.is_written)
        || is_few && commit_batch(catalog, changes())?
    {
        return Ok(());
    }
    commit_jobs(catalog, &tables)
}

/// Returns false if it takes jobs.
fn commit_batch<'a>(
    catalog: &Catalog,
    changes: impl Iterator<Item = (&'a Design, &'a Place, &'a Change)>,
) -> Result<bool> {
    let Some(batch) = RecordBatch::new(catalog, changes) else { return Ok(false) };
    match batch.commit(&**catalog.store())? {
        Verdict::Committed => Ok(true),
        Verdict::Undecided => Ok(false),
        // An equal record has taken its number.
        Verdict::Changed(design, Change { before: None, .. })
            if design.has_unique() && !catalog.store().is_front() =>
        {
            Ok(false)
        }
        Verdict::Changed(design, change) => {
            // The next try must see what this one has met.
            catalog.store().wait_for_all()?;
            Err(conflict(design, change.record()))
        }
    }
}

impl Catalog {
    /// Stores a record whose values are of its fields' types, if its key is free and that can be done in
    /// one step. Says whether it has.
    pub fn try_insert(&self, design: &Design, mut record: Record) -> Result<bool> {
        record.unique = design.unique(&record, &mut Vec::new());
        let place = Place::of(design, &record, record.unique);
        let fits = self.workspace.is_none() && crate::write::is_plainly_fit(design, &record);
        let Some(place) = place.filter(|_| fits) else { return Ok(false) };
        let change = Change { before: None, after: Some(record), is_written: true };
        let batch = RecordBatch::new(self, [(design, &place, &change)].into_iter());
        let verdict = batch.map(|batch| batch.commit(&**self.store())).transpose()?;
        Ok(matches!(verdict, Some(Verdict::Committed)))
    }
}

fn commit_jobs(catalog: &Catalog, tables: &[(&TableName, &Pending)]) -> Result<()> {
    let steps = |(_, it): &(&TableName, &Pending)| {
        usize::from(it.changes_design())
            + it.changes.values().filter(|change| change.is_written).count()
    };
    if catalog.store().is_front() && tables.iter().map(steps).sum::<usize>() > 1 {
        // If a rekey has come between, to run it again may well work.
        for (name, pending) in tables {
            check_design(pending, catalog.stored_design(name)?.as_ref())?;
        }
        return Err(Error::refused(
            "a cluster cannot make these changes in one step, so none has been made",
            "commit each table by itself, and so each change of a design, and each record of a table with wide rows or \
             `random` buckets; `rowhouse load` writes any number",
        )
        .because(crate::Reason::Unsupported));
    }
    let mut jobs = Vec::new();
    let mut drops = Vec::<(WriteLock<'_>, Vec<TableName>)>::new();
    for &(name, pending) in tables {
        let purpose = if pending.changes_design() { Purpose::Change } else { Purpose::Write };
        let lock = catalog.lock_named(name, purpose, pending.design.as_ref())?;
        check_design(pending, catalog.stored_design(name)?.as_ref())?;
        let replaced = || match &pending.base {
            Some(_) => catalog.table(name.as_str()).map(|table| table.names()),
            None => Ok(Vec::new()),
        };
        let plan = match &pending.design {
            None => {
                drops.push((lock, replaced()?));
                continue;
            }
            Some(design) if pending.is_truncated => {
                Plan::replacing(catalog, &catalog.table(name.as_str())?, design, true)?
            }
            Some(design) if pending.is_new => {
                let mut plan = Plan::new(design.clone(), Applied::Created);
                plan.dropped = replaced()?;
                plan
            }
            Some(design) if pending.changes_design() => Plan::redefining(catalog, design)?,
            Some(_) => Plan::keeping(catalog, &catalog.table(name.as_str())?)?,
        };
        let intakes = Intakes::new(catalog, &plan, 1);
        let job = Job::new(catalog, plan, lock, Consent::Given).of(&intakes);
        job.lock_all_rows()?;
        let intakes = propose(catalog, pending, intakes)?;
        jobs.push((job, intakes));
    }
    Job::commit_together(catalog, jobs, drops)
}

fn check_design(pending: &Pending, stored: Option<&Design>) -> Result<()> {
    match pending.base.as_ref().or(stored) {
        Some(design) if pending.base.as_ref().map(Design::draft) != stored.map(Design::draft) => {
            Err(conflict(design, None))
        }
        _ => Ok(()),
    }
}

/// Checks the records of a table whose rows are locked, and makes candidates of those that change.
fn propose(catalog: &Catalog, pending: &Pending, mut intakes: Intakes) -> Result<Intakes> {
    let Some(design) = pending.table.as_ref().map(|table| table.design()) else {
        return Ok(intakes);
    };
    let now = intakes.now;
    let intake = &mut intakes.shares[0];
    let stored = |place: &Place| match pending.is_new {
        true => Ok(None),
        false => Lookup::live_record(catalog.view(), design, place, now),
    };
    let mut renumbered = BTreeSet::new();
    for (origin, (place, change)) in (1..).zip(&pending.changes) {
        let mut unique = change.after.as_ref().map(|record| record.unique).unwrap_or_default();
        if stored(place)? != change.before {
            if !design.has_unique() || change.before.is_some() {
                return Err(conflict(design, change.record()));
            }
            // An equal record has taken its number, so it gets the next that is free.
            while let Some(next) =
                change.after.as_ref().and_then(|it| Place::of(design, it, unique))
                && (pending.changes.contains_key(&next)
                    || stored(&next)?.is_some()
                    || !renumbered.insert(next))
            {
                unique.number += 1;
            }
        }
        if !change.needs_write(design) {
            continue;
        }
        let stays =
            |old: &&Record| change.after.as_ref().is_some_and(|new| design.same_identity(old, new));
        let mut outcome = Ok(());
        if let Some(old) = change.before.as_ref().filter(|old| !stays(old)) {
            outcome = intake.erase(old, old.unique, 0)?;
        }
        if let Some(new) = &change.after {
            outcome = outcome.and(intake.put_numbered(new, unique, origin)?);
        }
        outcome.map_err(|unfit| {
            let message = format!("a record does not fit the new design of `{}`", design.table());
            Error::refused(message, unfit.problem)
        })?;
    }
    Ok(intakes)
}
