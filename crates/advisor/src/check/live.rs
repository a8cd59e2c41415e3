//! Checks a table that exists, from its regions and a sample of its rows.

use std::ops::ControlFlow;

use rowhouse_design::{Design, DesignExt, Draft, Field, FieldExt, Presplit};
use rowhouse_ingest::Skipped;
use rowhouse_model::TableName;
use rowhouse_sql::{QueryExt, Statement};
use rowhouse_table::{Catalog, Error, Result, Role, RoleExt, TableErrorExt};
use rowhouse_types::Value;

use super::keys::Census;
use super::{Review, raw, review, unknown_order};
use crate::cluster::Cluster;
use crate::sample::{Sample, Sampler, are_many};
use crate::workload::Demand;

/// Reviews a table, designed or not. It reads every row once, and changes nothing.
///
/// # Errors
/// If there is no such table, or it cannot be read.
pub fn check_table(
    db: &Catalog,
    name: &str,
    cluster: &Cluster,
    time_field: Option<&str>,
) -> Result<Review> {
    match TableName::new(name).and_then(|name| db.store().table(&name)) {
        Ok(table) if !matches!(Role::of(&table.descriptor)?, Role::Designed(_)) => {
            raw::review(db, &table.descriptor, cluster)
        }
        // If there is no such table, this fails with the names that come nearest.
        _ => {
            let sample = TableSample::take(db, name, time_field)?;
            sample.review(sample.design(), cluster)
        }
    }
}

pub(super) fn split_points(db: &Catalog, table: &TableName) -> Result<Presplit> {
    let regions = db.store().regions(table)?;
    Ok(Presplit::At(regions.into_iter().skip(1).map(|region| region.range.start).collect()))
}

/// An even sample of a designed table's records, on which other keys can be tried.
pub struct TableSample {
    pub(crate) sample: Sample,
    /// The design that it was read through, and the regions that each of its key orders has now.
    pub(crate) source: Design,
    pub(crate) regions: Vec<Presplit>,
}

impl TableSample {
    /// Reads every record of the table once, in bounded memory.
    ///
    /// # Errors
    /// If there is no such designed table, or it cannot be read.
    pub fn take(db: &Catalog, name: &str, time_field: Option<&str>) -> Result<TableSample> {
        let table = db.table(name)?;
        Self::through(db, table.design(), table.design(), time_field)
    }

    /// The same for a table that `design` describes, stored or not. The records get the fields of `target`, by name.
    ///
    /// # Errors
    /// If the table cannot be read so, or a value does not fit its new field.
    pub fn through(
        db: &Catalog,
        design: &Design,
        target: &Design,
        time_field: Option<&str>,
    ) -> Result<TableSample> {
        let mut sampler = Sampler::new(target);
        let places = Vec::from_iter(
            target.fields().iter().map(|it| design.field(it.name()).map(Field::index)),
        );
        let mut misfit = None;
        let everything = Statement::parse(&format!("SELECT * FROM \"{}\"", design.table()))?;
        rowhouse_sql::prepare(db, &everything, Some(design))?.records(|_, found| {
            let convert = |(field, place): (&Field, &Option<usize>)| match *place {
                Some(at) if design.fields()[at].ty() == field.ty() => Ok(found.record[at].as_ref()),
                Some(at) => field
                    .convert(found.record[at].as_ref())
                    .map_err(|error| format!("`{}`: {error}", field.name())),
                None => Ok(Value::Missing),
            };
            match target.fields().iter().zip(&places).map(convert).collect::<Result<Vec<_>, _>>() {
                Ok(record) => sampler.add(&record, Some(found.written)),
                Err(error) => misfit = Some(error),
            }
            if misfit.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        if let Some(misfit) = misfit {
            return Err(Error::refused(
                format!("a record of `{}` does not fit {misfit}", design.table()),
                "give the field the type that it has there",
            ));
        }
        // Period tables are cut one by one, as the design says.
        let regions = design.orders().iter().map(|order| match design.table_per() {
            Some(_) => Ok(order.presplit().clone()),
            None => split_points(db, order.table()),
        });
        Ok(TableSample {
            regions: regions.collect::<Result<_>>()?,
            source: design.clone(),
            sample: sampler.finish(time_field)?,
        })
    }

    /// The table's design when the sample was taken.
    pub fn design(&self) -> &Design {
        &self.source
    }

    /// Builds an edit of that design which has the same fields. Those that its key names get a `?`
    /// if some records lack them.
    ///
    /// # Errors
    /// If it is no valid design.
    pub fn build(&self, mut draft: Draft) -> Result<Design> {
        let design = draft.build()?;
        for &field in design.main().key_fields() {
            let ty = &mut draft.fields[field].ty;
            if self.sample.profile[field].missing > 0.0 && !ty.ends_with('?') {
                ty.push('?');
            }
        }
        Ok(draft.build()?)
    }

    /// Reviews the table's own design with the regions that it has, or another from
    /// [`build`](Self::build) as it would be after a `rekey`.
    ///
    /// # Errors
    /// If one of the design's queries is wrong.
    pub fn review(&self, design: &Design, cluster: &Cluster) -> Result<Review> {
        let sample = &self.sample;
        let demands = Demand::all(&design.draft().queries, design)?;
        let keys = |design: &Design| -> Vec<_> {
            let orders = design.orders().iter();
            orders.map(|order| (order.key_text().to_owned(), order.presplit().clone())).collect()
        };
        let is_stored = keys(design) == keys(self.design());
        let regions = is_stored.then_some(&self.regions[..]);
        let mut review = review(design, &demands, Some(sample), cluster, regions);
        if !is_stored {
            let mut census = Census::new(design);
            sample.records.iter().for_each(|record| census.add(record));
            review.add(design.table(), census.findings(sample, Skipped::default())?);
        }
        if review.spread.is_some() && sample.time_field.is_none() && !are_many(&sample.times) {
            let remedy =
                "name a field that rises as the time field, or check the design against the file";
            review.add(design.table(), [unknown_order(remedy)]);
        } else {
            review.notes.push(sample.time_note("in the order of their timestamps"));
        }
        Ok(review)
    }
}
