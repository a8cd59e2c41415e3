//! Rewrites a table under a changed design.
//!
//! The new tables are staged in one load that also drops the old ones. Until its commit the old
//! table answers, and a process that is killed leaves it as it was. A cluster has no such commit,
//! and swaps the tables instead.

mod fields;

use rowhouse_keys::{Decoded, Design, Field, KeyOrder, Value};
use rowhouse_model::{Budget, Cell, Escaped, RowSink, Scan, Selection};

use crate::catalog::Plan;
use crate::write::{Intake, Job, Policy, Stock, Unfit, describe};
use crate::{
    Applied, Counts, Database, Duplicates, Error, Progress, Result, Table, parallel, scan,
};
pub use fields::RekeyOptions;

impl Database {
    /// Rewrites the design's table under it. Fields are matched by name, and converted without loss.
    ///
    /// Each record keeps the time of its write, but not the older versions of its cells. Two records
    /// that the new key does not tell apart fail it, and so does a value with no field to go to,
    /// unless `options` drop it. `watch` is told of the progress, by any thread.
    pub fn rekey(
        &self,
        design: &Design,
        options: &RekeyOptions,
        watch: &(dyn Fn(Progress) + Sync),
    ) -> Result<(Applied, Counts)> {
        let name = design.table();
        let turn = self.turn_to_make(name, Some(design))?;
        let resumed = self.resume_swap(name)?;
        let table = self.table(name.as_str())?;
        if resumed && design.changes_from(table.design()).is_empty() {
            let finished = vec!["finished the rewrite that was interrupted".to_owned()];
            return Ok((Applied::Changed(finished), Counts::default()));
        }
        let old = table.design();
        let sources = options.sources(old, design)?;
        let stranded = options.stranded(old, &sources)?;
        self.refuse_unnamed_columns(&table)?;
        let mut plan = Plan::replacing(&table, design);
        options.describe_renames(&mut plan.applied);
        let job = Job::new(self, plan, turn);
        let mut intakes = job.intakes(self.resources.threads);
        job.scan(&table, old, &mut intakes, watch, |intake, found| {
            if let Some(field) = stranded.iter().find(|f| !found.record[f.index()].is_missing()) {
                return Err(would_lose(field, old, design, &found));
            }
            carry_over(design, &sources, &found, intake)?.map_err(|unfit| {
                let fields =
                    Vec::from_iter(unfit.field.and_then(|at| sources[at]).map(Field::index));
                let (row, value) = (Escaped(found.row), describe(old, &fields, found.record));
                let message =
                    format!("the record in the row {row} does not fit the new design: {value}");
                Error::refused(message.trim_end_matches([':', ' ']), unfit.problem)
            })
        })?;
        let counts =
            job.stage(intakes, &Policy::new(Duplicates::Refuse, &Stock, watch))?.commit()?;
        Ok((job.plan.applied, counts))
    }

    /// Cells that other programs wrote, and the design does not know of, would be lost.
    fn refuse_unnamed_columns(&self, table: &Table) -> Result<()> {
        let (store, threads) = (&**self.store(), self.resources.threads);
        let pieces = scan::pieces(store, table, threads)?;
        parallel::share_out(&mut vec![(); threads], &pieces, |(), (name, range)| {
            let mut sink = UnnamedColumn { order: table.design().main(), next: 0, found: None };
            let mut scanner = store.scan(name, Scan::new(range.clone(), Selection::all()))?;
            while sink.found.is_none()
                && !scanner.next(Budget::rows(4096), &mut sink)?.is_finished()
            {}
            let Some(found) = sink.found else { return Ok(()) };
            Err(Error::refused(
                format!("{found}, which no field names and a rewrite would lose"),
                "`apply` the stored design with a field for that column first, or delete its cells",
            ))
        })
    }
}

fn would_lose(field: &Field, old: &Design, new: &Design, found: &Decoded<'_>) -> Error {
    let (name, example) = (field.name(), describe(old, &[field.index()], found.record));
    let added = new.fields().iter().map(Field::name).find(|name| old.field(name).is_none());
    Error::refused(
        format!("the new design would lose the stored values of `{name}`, such as {example}"),
        format!(
            "keep them with --rename {name}={}, or give them up with --drop {name}",
            added.unwrap_or("NEW")
        ),
    )
}

fn carry_over(
    design: &Design,
    sources: &[Option<&Field>],
    found: &Decoded<'_>,
    intake: &mut Intake,
) -> Result<Result<(), Unfit>> {
    let convert = |(new, old): (&Field, &Option<&Field>)| {
        let value = old.map_or(Value::Missing, |old| found.record[old.index()].as_ref());
        // Stored text is a value, even if it is now listed as a spelling of a missing one.
        if old.is_some_and(|old| old.ty() == new.ty()) && new.values().is_none() {
            return Ok(value);
        }
        new.convert(value)
            .map_err(|error| Unfit { field: Some(new.index()), problem: error.to_string() })
    };
    match design.fields().iter().zip(sources).map(convert).collect::<Result<Vec<_>, _>>() {
        // With the time of the write as their origin, identical records are numbered by age.
        Ok(values) => intake.put(&values, found.written as u64, Some(found.written)),
        Err(unfit) => Ok(Err(unfit)),
    }
}

struct UnnamedColumn<'a> {
    order: &'a KeyOrder,
    /// Where the next cell's column is likely to be, since both come in order.
    next: usize,
    found: Option<String>,
}

impl RowSink for UnnamedColumn<'_> {
    fn cell(&mut self, cell: &Cell<'_>) {
        let name =
            self.order.split_qualifier(cell.qualifier).map_or(cell.qualifier, |(_, name)| name);
        let columns = self.order.columns();
        let is_named =
            |at: &usize| columns[*at].qualifier() == name && columns[*at].family() == cell.family;
        let is_marker = name.is_empty() && cell.value.is_empty();
        if let Some(at) = (self.next..columns.len()).chain(0..self.next).find(is_named) {
            self.next = at + 1;
        } else if self.found.is_none() && !is_marker {
            let [row, family, qualifier] = [cell.row, cell.family, cell.qualifier].map(Escaped);
            self.found = Some(format!("the row {row} has the column {family}:{qualifier}"));
        }
    }

    fn end_row(&mut self, _: &[u8]) {}
}
