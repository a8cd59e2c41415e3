//! The ways to answer a query: one for the table, and one for each copy.

use std::collections::BTreeMap;

use rowhouse_design::parts::Term;
use rowhouse_design::ranges::{Access, Condition, Handling, Request, Route};
use rowhouse_design::{Design, DesignExpiry, DesignExt, DesignRouting, KeyOrder};
use rowhouse_model::{KeyRange, ReadView, TableName};
use rowhouse_table::{Catalog, Table, TableExt};

use super::Result;
use super::choice::cheapest;
use super::conditions::{WantedOrder, condition, wanted_order};
use super::overlay::Own;
use crate::statement::Select;

/// One way to answer a query.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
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
    /// The other plans.
    pub rejected: Vec<Plan>,
    /// If a transaction has changed the table.
    pub own: Option<Own>,
}

impl Plan {
    /// With `from_main`, records must come from the table itself in the end.
    pub(crate) fn choose(
        snapshot: &Catalog,
        table: &Table,
        select: &Select,
        from_main: bool,
        has_stale_copies: bool,
    ) -> Result<Plan> {
        let design = table.design();
        let now = snapshot.view().now();
        let planner = Planner { from_main, ..Planner::new(design, select) };
        let plan = |order| {
            let periods = table.physical(order).iter().filter_map(|table| table.period);
            planner.plan(design, order, &periods.collect::<Vec<_>>(), now)
        };
        let has_stale_copies =
            has_stale_copies || !(0..design.orders().len()).all(|order| table.is_whole(order));
        let is_new = table.pending().is_some_and(|pending| pending.is_new());
        let orders = if has_stale_copies || is_new { 1 } else { design.orders().len() };
        let has_all = |&order: &usize| {
            let mut expirable = design.expirable_key_fields(&design.orders()[order]);
            !table.is_sparse(order) || expirable.all(|field| planner.condition.needs(field))
        };
        let mut plans: Vec<Plan> = (0..orders).filter(has_all).map(plan).collect();
        let best = if plans.len() == 1 { 0 } else { cheapest(snapshot, table, select, &plans)? };
        let mut chosen = plans.remove(best);
        if let Some(pending) = table.pending() {
            chosen = chosen.with_changes(design, pending);
        }
        Ok(Plan { rejected: plans, has_stale_copies, ..chosen })
    }

    /// The ranges to read, by physical table.
    pub(crate) fn ranges(&self, design: &Design) -> BTreeMap<TableName, Vec<KeyRange>> {
        let mut tables: BTreeMap<_, Vec<KeyRange>> = BTreeMap::new();
        for stream in self.route.streams() {
            let table = table_of(design, &design.orders()[self.order], stream.period);
            tables.entry(table).or_default().extend_from_slice(&stream.ranges);
        }
        tables.values_mut().for_each(|ranges| ranges.sort_by(|a, b| a.start.cmp(&b.start)));
        tables
    }

    /// The store's estimate of the rows in the ranges.
    pub(crate) fn rows_in_ranges(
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

    /// At most how often a record in the ranges is read.
    pub(crate) fn reads_per_record(&self) -> f64 {
        if self.looks_up { 2.0 } else { 1.0 }
    }

    /// A guess at the share of the rows in the ranges that seeking leaves to read.
    pub(crate) fn share_sought(&self) -> f64 {
        self.route
            .handling
            .iter()
            .map(|handling| if *handling == Handling::Sought { 0.1 } else { 1.0 })
            .product()
    }

    /// A guess, from the shape of the key alone, at the share of all records that are read.
    pub(crate) fn share_guessed(&self, order: &KeyOrder) -> f64 {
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

pub(crate) fn table_of(design: &Design, order: &KeyOrder, period: Option<i64>) -> TableName {
    design
        .table_per()
        .zip(period)
        .map_or_else(|| order.table().clone(), |(per, period)| per.table(order, period))
}

/// What planning needs of a statement. It holds for any design with the same fields.
#[derive(Clone, Debug)]
pub(crate) struct Planner {
    condition: Condition,
    pub wanted_order: WantedOrder,
    fields: Vec<bool>,
    from_main: bool,
}

impl Planner {
    pub(crate) fn new(design: &Design, select: &Select) -> Planner {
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

    pub(crate) fn plan(&self, design: &Design, index: usize, periods: &[i64], now: i64) -> Plan {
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
            own: None,
        }
    }
}
