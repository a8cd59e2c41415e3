//! What a store's counts of rows say of the records that a plan reads.

use std::collections::HashSet;

use rowhouse_design::ranges::{Access, Verdict};
use rowhouse_design::{Design, DesignExt, KeyOrder};
use rowhouse_model::{Budget, Bytes, Cell, KeyRange, ReadView, RowSink, Scan, Selection};
use rowhouse_table::{Table, TableExt};

use super::Result;
use super::plan::{Plan, table_of};

/// A store counts up to this many ranges of a table exactly.
const EXACT_RANGES: usize = 64;
/// Stands for the number of records if every table has wide rows, which hide it.
const UNKNOWN_RECORDS: f64 = 1e15;
/// Into how many pieces a skip scan is cut, to sample the rows between them. It is a prime, so that
/// they do not lie at the same place in every bucket.
const PIECES: usize = 61;
/// The sampled rows that it takes to judge a skip scan, and by how much they may mislead.
const FEW_SAMPLES: usize = 8;
const SAMPLE_ERROR: f64 = 4.0;
/// A [skip scan](super::skipping) reads straight through gaps of up to this many rows.
const DENSE_GAP: u64 = 3;

/// The fewest and the most records that a plan may read.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub least: f64,
    pub most: f64,
}

impl Bounds {
    pub(super) fn exactly(records: f64) -> Bounds {
        Bounds { least: records, most: records }
    }

    pub(super) fn raise(&mut self, least: f64) {
        self.least = self.least.max(least);
        self.most = self.most.max(least);
    }
}

pub(super) struct Counts<'a> {
    store: &'a dyn ReadView,
    table: &'a Table,
    design: &'a Design,
    /// All records. One figure serves every copy, so that the table wins a tie between full scans.
    records: f64,
}

impl<'a> Counts<'a> {
    /// `None` if the store cannot count.
    pub(super) fn of(store: &'a dyn ReadView, table: &'a Table) -> Result<Option<Self>> {
        let design = table.design();
        let is_plain =
            |order: &usize| !design.orders()[*order].is_wide() && !table.is_sparse(*order);
        let plain = (0..design.orders().len()).find(is_plain);
        let Some(rows) = all_rows(store, table, plain.unwrap_or(0))? else { return Ok(None) };
        let records = plain.map_or(UNKNOWN_RECORDS, |_| rows as f64);
        Ok(Some(Counts { store, table, design, records }))
    }

    pub(super) fn bounds(&self, plan: &Plan) -> Result<Bounds> {
        let route = &plan.route;
        let mut bounds = match route.access {
            Access::Full if route.qualifiers.is_none() => Bounds::exactly(self.records),
            Access::Get if !self.is_wide(plan) => {
                Bounds { least: 0.0, most: self.records.min(route.range_count() as f64) }
            }
            _ => self.in_ranges(plan)?,
        };
        if route.skip_filter.is_some() {
            bounds.least = 0.0;
        }
        bounds.least = plan.enough.map_or(bounds.least, |enough| bounds.least.min(enough as f64));
        bounds.most *= plan.reads_per_record();
        Ok(bounds)
    }

    /// Ranges that are too many to count are joined to their neighbours, which gives only a ceiling.
    fn in_ranges(&self, plan: &Plan) -> Result<Bounds> {
        let mut least = 0.0;
        let mut most = 0.0;
        for (table, ranges) in plan.ranges(self.design) {
            let joined = ranges.chunks(ranges.len().div_ceil(EXACT_RANGES).max(1)).filter_map(hull);
            let rows = self.store.estimate_rows(&table, &Vec::from_iter(joined))?.unwrap_or(0);
            most += rows as f64;
            if ranges.len() <= EXACT_RANGES && plan.route.qualifiers.is_none() {
                least += rows as f64;
            }
        }
        if self.is_wide(plan) && most > 0.0 {
            most = self.records;
        }
        Ok(Bounds { least: least.min(self.records), most: most.min(self.records) })
    }

    /// About how many records a plan reads if no `LIMIT` stops it.
    pub(super) fn likely(&self, plan: &Plan) -> Result<f64> {
        let mut records = plan.rows_in_ranges(self.store, self.design)?.unwrap_or(0) as f64;
        if plan.route.access == Access::Full {
            records = self.records;
        } else if self.is_wide(plan) {
            let rows = all_rows(self.store, self.table, plan.order)?.unwrap_or(0);
            records *= self.records / rows.max(1) as f64;
        }
        let share = share_sampled(self.store, self.design, plan)?.unwrap_or(1.0);
        // Only the records that match are looked up, which may be none or all.
        Ok(records * share * f64::midpoint(1.0, plan.reads_per_record()))
    }

    /// A floor under what a skip scan reads, from a few samples. It spares the trial of one that
    /// skips a part with many values, which would be all seeks.
    pub(super) fn least_sought(&self, plan: &Plan) -> Result<f64> {
        if plan.enough.is_some() || plan.route.qualifiers.is_some() {
            return Ok(0.0);
        }
        let chances = chances(self.store, self.design, plan, FEW_SAMPLES)?;
        if chances.len() < FEW_SAMPLES {
            return Ok(0.0);
        }
        let rows = plan.rows_in_ranges(self.store, self.design)?.unwrap_or(0) as f64;
        Ok(rows * chances.into_iter().fold(1.0, f64::min) / SAMPLE_ERROR)
    }

    fn is_wide(&self, plan: &Plan) -> bool {
        self.design.orders()[plan.order].is_wide()
    }
}

/// The share of the rows in a plan's ranges that seeking leaves to read, if samples can tell.
pub(super) fn share_sampled(
    store: &dyn ReadView,
    design: &Design,
    plan: &Plan,
) -> Result<Option<f64>> {
    let chances = chances(store, design, plan, PIECES)?;
    Ok((chances.len() >= FEW_SAMPLES).then(|| chances.iter().sum::<f64>() / chances.len() as f64))
}

/// For about `count` evenly spread rows in a skip scan's ranges, the chance that such a row is
/// read. Of each gap that the scan seeks over, it reads one.
fn chances(store: &dyn ReadView, design: &Design, plan: &Plan, count: usize) -> Result<Vec<f64>> {
    let Some(skip_filter) = &plan.route.skip_filter else { return Ok(Vec::new()) };
    let tables = plan.ranges(design);
    let mut samples = Vec::new();
    for (table, ranges) in tables.iter().step_by(tables.len().div_ceil(count).max(1)) {
        let Some(whole) = hull(ranges) else { continue };
        for row in store.cut_points(table, &whole, PIECES)? {
            let range = ranges.get(ranges.partition_point(|range| !range.ends_after(&row)));
            let range = range.filter(|range| range.contains(&row));
            samples.extend(range.map(|range| (table, range, row)));
        }
    }
    let mut chances = Vec::new();
    for (table, range, row) in samples.iter().step_by((samples.len() / count).max(1)) {
        let border = |reversed| match skip_filter.judge(row, reversed) {
            Verdict::Keep(_) => None,
            Verdict::Seek(border) => Some(border),
            Verdict::Done => Some(Bytes::new()),
        };
        let rows = match border(true).zip(border(false)) {
            Some((start, stop)) => {
                store.estimate_rows(table, &[KeyRange::new(start, stop).intersect(range)])?
            }
            None => None,
        };
        chances.push(rows.filter(|rows| *rows > DENSE_GAP).map_or(1.0, |rows| 1.0 / rows as f64));
    }
    Ok(chances)
}

/// The mean of the first rows of a plan's ranges, and of rows from all over them.
pub(super) fn records_a_row(store: &dyn ReadView, design: &Design, plan: &Plan) -> Result<f64> {
    let order = &design.orders()[plan.order];
    let tables = plan.ranges(design);
    let middle = tables.iter().nth(tables.len() / 2).filter(|_| order.is_wide());
    let Some((table, whole)) = middle.and_then(|(table, ranges)| Some((table, hull(ranges)?)))
    else {
        return Ok(1.0);
    };
    let mut census = Census { order, in_row: HashSet::new(), records: 0, rows: 0 };
    let mut budget = Budget::rows(FEW_SAMPLES as u64);
    (budget.cells, budget.split_rows) = (100_000, true);
    for start in
        [whole.start.clone()].into_iter().chain(store.cut_points(table, &whole, FEW_SAMPLES)?)
    {
        let rest = KeyRange::new(start, whole.stop.clone());
        store.scan(table, Scan::new(rest, Selection::all()))?.next(budget, &mut census)?;
        census.end_row(&[]);
    }
    Ok(census.records as f64 / census.rows.max(1) as f64)
}

struct Census<'a> {
    order: &'a KeyOrder,
    in_row: HashSet<Vec<u8>>,
    records: usize,
    rows: usize,
}

impl RowSink for Census<'_> {
    fn cell(&mut self, cell: &Cell<'_>) {
        self.in_row.extend(self.order.split_qualifier(cell.qualifier).map(|(key, _)| key.to_vec()));
    }

    fn end_row(&mut self, _: &[u8]) {
        self.rows += usize::from(!self.in_row.is_empty());
        self.records += self.in_row.drain().count();
    }
}

/// The rows of one order, over all its periods.
fn all_rows(store: &dyn ReadView, table: &Table, order: usize) -> Result<Option<u64>> {
    let design = table.design();
    let rows = |period| {
        let name = table_of(design, &design.orders()[order], period);
        Ok(store.estimate_rows(&name, &[KeyRange::all()])?)
    };
    table.physical(order).iter().map(|physical| rows(physical.period)).sum()
}

/// From the start of the first of some ranges to the stop of the last.
fn hull(ranges: &[KeyRange]) -> Option<KeyRange> {
    Some(KeyRange::new(ranges.first()?.start.clone(), ranges.last()?.stop.clone()))
}
