//! Chooses between the table and its copies.

use std::collections::BTreeMap;

use rowhouse_design::parts::Term;
use rowhouse_design::ranges::{Access, Condition, Handling, Request, Route};
use rowhouse_design::{Design, DesignExpiry, DesignExt, DesignRouting, KeyOrder};
use rowhouse_model::{KeyRange, ReadView, TableName};
use rowhouse_table::{Table, TableExt};

use super::Result;
use super::conditions::{WantedOrder, condition, wanted_order};
use crate::statement::Select;

/// What starting a range, and looking a record up, cost beside reading one row.
const RANGE_COST: f64 = 1.0;
const LOOKUP_COST: f64 = 4.0;
/// The size assumed of a table whose store gives no estimates.
const ASSUMED_ROWS: f64 = 1e6;
/// A store's estimates are no finer than about this many rows.
const ESTIMATE_GRAIN: f64 = 1000.0;
/// Skip scans are told apart by this many rows of each table.
const SAMPLED_ROWS: usize = 256;

/// One way to answer a query.
#[derive(Clone, Debug)]
pub(super) struct Plan {
    /// Which of the design's orders is read.
    pub order: usize,
    pub route: Route,
    /// Whether each record found there is then fetched from the table itself.
    pub looks_up: bool,
    /// Which fields are needed.
    pub fields: Vec<bool>,
    /// How many records, as they come, are likely to be enough.
    pub enough: Option<u64>,
    /// The instant by which records have expired.
    pub now: i64,
    /// How many period tables the order has.
    pub periods: usize,
    /// The copies were not weighed, since a write to them has not finished.
    pub has_stale_copies: bool,
    /// The other plans, which cost more.
    pub rejected: Vec<Plan>,
}

impl Plan {
    /// With `from_main`, records must come from the table itself in the end.
    pub(super) fn choose(
        store: &dyn ReadView,
        table: &Table,
        select: &Select,
        from_main: bool,
        has_stale_copies: bool,
    ) -> Result<Plan> {
        let design = table.design();
        let now = store.now();
        let planner = Planner { from_main, ..Planner::new(design, select) };
        let plan = |order| {
            let periods = table.physical(order).iter().filter_map(|table| table.period);
            planner.plan(design, order, &periods.collect::<Vec<_>>(), now)
        };
        let has_stale_copies =
            has_stale_copies || !(0..design.orders().len()).all(|order| table.is_whole(order));
        let orders = if has_stale_copies { 1 } else { design.orders().len() };
        let has_all = |&order: &usize| {
            let mut expirable = design.expirable_key_fields(&design.orders()[order]);
            !table.is_sparse(order) || expirable.all(|field| planner.condition.needs(field))
        };
        let mut plans: Vec<Plan> = (0..orders).filter(has_all).map(plan).collect();
        let best = if plans.len() == 1 { 0 } else { cheapest(store, design, &plans)? };
        let chosen = plans.remove(best);
        Ok(Plan { rejected: plans, has_stale_copies, ..chosen })
    }

    /// The ranges to read, by physical table.
    pub(super) fn ranges(&self, design: &Design) -> BTreeMap<TableName, Vec<KeyRange>> {
        let mut tables: BTreeMap<_, Vec<KeyRange>> = BTreeMap::new();
        for stream in self.route.streams() {
            let table = table_of(design, &design.orders()[self.order], stream.period);
            tables.entry(table).or_default().extend_from_slice(&stream.ranges);
        }
        tables.values_mut().for_each(|ranges| ranges.sort_by(|a, b| a.start.cmp(&b.start)));
        tables
    }

    /// The store's estimate of the rows in the ranges.
    pub(super) fn rows_in_ranges(
        &self,
        store: &dyn ReadView,
        design: &Design,
    ) -> Result<Option<u64>> {
        if self.route.access == Access::Get {
            return Ok(Some(self.route.range_count() as u64));
        }
        self.ranges(design)
            .iter()
            .map(|(table, ranges)| Ok(store.estimate_rows(table, ranges)?))
            .sum()
    }

    /// How many seeks a skip scan would make among evenly spread rows. If that is most of them, they
    /// cannot tell, and it counts as all that were asked for.
    fn seeks_seen(&self, store: &dyn ReadView, design: &Design) -> Result<usize> {
        let (Some(skip_filter), mut verdicts) = (&self.route.skip_filter, Vec::new()) else {
            return Ok(0);
        };
        for (table, ranges) in self.ranges(design) {
            let mut rows = store.cut_points(&table, &KeyRange::all(), SAMPLED_ROWS)?;
            rows.retain(|row| ranges.iter().any(|range| range.contains(row)));
            verdicts.extend(rows.iter().map(|row| skip_filter.judge(row, false)));
        }
        let rows = verdicts.len();
        verdicts.dedup();
        Ok(if 2 * verdicts.len() < rows { verdicts.len().min(SAMPLED_ROWS) } else { SAMPLED_ROWS })
    }

    /// A guess at the share of the rows in the ranges that seeking leaves to read.
    pub(super) fn share_sought(&self) -> f64 {
        self.route
            .handling
            .iter()
            .map(|handling| if *handling == Handling::Sought { 0.1 } else { 1.0 })
            .product()
    }

    /// A guess, from the shape of the key alone, at the share of all records that are read.
    pub(super) fn share_guessed(&self, order: &KeyOrder) -> f64 {
        let share = |(segment, handling): (&rowhouse_design::parts::Segment, &Handling)| match (
            handling,
            segment.term.buckets(),
        ) {
            _ if matches!(segment.term, Term::Literal(_)) => 1.0,
            (Handling::Fixed(values), Some(buckets)) => {
                (*values as f64 / f64::from(buckets)).clamp(0.5, 1.0)
            }
            (Handling::Fixed(values), None) => (*values as f64 * 0.02).min(0.5),
            (Handling::Bounded, _) => 0.3,
            _ => 1.0,
        };
        order.segments().zip(&self.route.handling).map(share).product::<f64>() * self.share_sought()
    }
}

pub(super) fn table_of(design: &Design, order: &KeyOrder, period: Option<i64>) -> TableName {
    design
        .table_per()
        .zip(period)
        .map_or_else(|| order.table().clone(), |(per, period)| per.table(order, period))
}

/// What planning needs of a statement. It holds for any design with the same fields.
#[derive(Clone, Debug)]
pub(super) struct Planner {
    condition: Condition,
    pub wanted_order: WantedOrder,
    fields: Vec<bool>,
    from_main: bool,
}

impl Planner {
    pub(super) fn new(design: &Design, select: &Select) -> Planner {
        Planner {
            condition: select
                .filter
                .as_ref()
                .map_or_else(Condition::always, |filter| condition(design, filter, true)),
            wanted_order: wanted_order(design, select),
            fields: select.fields_read(design.fields().len()),
            from_main: false,
        }
    }

    pub(super) fn plan(&self, design: &Design, index: usize, periods: &[i64], now: i64) -> Plan {
        let order = &design.orders()[index];
        let mut route = design.route(
            order,
            Request { condition: &self.condition, sort: &self.wanted_order.sort, periods, now },
        );
        if let Some(sorted) = &mut route.sorted {
            sorted.complete &= self.wanted_order.whole;
        }
        let mut fields = self.fields.clone();
        if let Some(time) = design.time_field().filter(|_| design.ttl_ms().is_some()) {
            fields[time.index()] = true;
        }
        let unordered = self.wanted_order.sort.is_empty() && self.wanted_order.whole;
        let enough = self.wanted_order.enough.filter(|_| route.sorted.is_some() || unordered);
        let lacks = |(field, needed): (usize, &bool)| *needed && !order.holds(field);
        let looks_up = index > 0 && (self.from_main || fields.iter().enumerate().any(lacks));
        Plan {
            order: index,
            route,
            looks_up,
            fields,
            enough,
            now,
            periods: periods.len(),
            has_stale_copies: false,
            rejected: Vec::new(),
        }
    }
}

/// The plan that reads the fewest rows; of equals, the first, which is the table itself.
fn cheapest(store: &dyn ReadView, design: &Design, plans: &[Plan]) -> Result<usize> {
    let rows = records_read(store, design, plans)?;
    // No more records match than the narrowest plan reads.
    let matching = rows.iter().copied().fold(f64::INFINITY, f64::min).max(1.0);
    let skip_scans = plans.iter().filter(|plan| plan.route.skip_filter.is_some()).count();
    let cost = |(plan, rows): (&Plan, &f64)| {
        let seeks = if skip_scans > 1 { plan.seeks_seen(store, design)? } else { 0 };
        let run = plan
            .route
            .sorted
            .as_ref()
            .map_or(1.0, |sorted| if sorted.complete { 1.0 } else { 2.0 });
        let rows =
            plan.enough.map_or(*rows, |enough| rows.min(enough as f64 * run * rows / matching));
        Ok(rows * if plan.looks_up { 1.0 + LOOKUP_COST } else { 1.0 }
            + (plan.route.range_count() + seeks) as f64 * RANGE_COST)
    };
    let costs = plans.iter().zip(&rows).map(cost).collect::<Result<Vec<_>>>()?;
    let costs = costs.into_iter().enumerate();
    Ok(costs.min_by(|(_, a), (_, b)| a.total_cmp(b)).map_or(0, |(index, _)| index))
}

/// The records that each plan would read to its end.
///
/// Estimates count rows, and a wide row holds many records, so each is taken as a share of its own
/// table. The key's shape decides between plans that are too narrow for the store to tell apart.
fn records_read(store: &dyn ReadView, design: &Design, plans: &[Plan]) -> Result<Vec<f64>> {
    let mut sizes = Vec::new();
    for plan in plans {
        let whole = plan
            .ranges(design)
            .into_keys()
            .map(|table| store.estimate_rows(&table, &[KeyRange::all()]));
        sizes.push((plan.rows_in_ranges(store, design)?, whole.sum::<Result<Option<u64>, _>>()?));
    }
    let records = sizes.iter().filter_map(|(_, whole)| *whole).max().unwrap_or(0) as f64;
    let read = |(plan, size): (&Plan, (Option<u64>, Option<u64>))| {
        let order = &design.orders()[plan.order];
        let guessed = plan.share_guessed(order);
        match size {
            (Some(rows), _) if plan.route.access == Access::Get && !order.is_wide() => rows as f64,
            (Some(rows), Some(whole)) => {
                let share = (rows as f64 / whole.max(1) as f64).min(1.0) * plan.share_sought();
                // The table itself wins a tie between full scans, whatever the noise in the estimates.
                (if plan.route.access == Access::Full { 1.0 } else { share }) * records
                    + guessed * ESTIMATE_GRAIN
            }
            _ => guessed * ASSUMED_ROWS,
        }
    };
    Ok(plans.iter().zip(sizes).map(read).collect())
}
