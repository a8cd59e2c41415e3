//! Checks a table that exists, from its regions and a sample of its rows.

use std::ops::ControlFlow;

use rowhouse_design::{Design, DesignExt, Draft, Presplit};
use rowhouse_ingest::Skipped;
use rowhouse_model::TableName;
use rowhouse_sql::{QueryExt, Statement};
use rowhouse_table::{Catalog, Result, Role, RoleExt};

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
    sample: Sample,
    /// The regions that each key order has now.
    regions: Vec<Presplit>,
}

impl TableSample {
    /// Reads every record of the table once, in bounded memory.
    ///
    /// # Errors
    /// If there is no such designed table, or it cannot be read.
    pub fn take(db: &Catalog, name: &str, time_field: Option<&str>) -> Result<TableSample> {
        let table = db.table(name)?;
        let design = table.design();
        let mut sampler = Sampler::new(design);
        let everything = Statement::parse(&format!("SELECT * FROM \"{}\"", design.table()))?;
        rowhouse_sql::prepare(db, &everything, None)?.records(|_, found| {
            sampler.add(found.record, Some(found.written));
            ControlFlow::Continue(())
        })?;
        // Period tables are cut one by one, as the design says.
        let regions = design.orders().iter().map(|order| match design.table_per() {
            Some(_) => Ok(order.presplit().clone()),
            None => split_points(db, order.table()),
        });
        Ok(TableSample {
            regions: regions.collect::<Result<_>>()?,
            sample: sampler.finish(time_field)?,
        })
    }

    /// The table's design when the sample was taken.
    pub fn design(&self) -> &Design {
        &self.sample.design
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
