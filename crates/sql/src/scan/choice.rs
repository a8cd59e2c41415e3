//! Chooses between the table and its copies.
//!
//! Each plan starts with bounds on the records that it reads, from the store's [counts](super::estimate).
//! They are far apart for a skip scan, a `LIMIT` and wide rows, whose costs depend on the data. While
//! they leave the choice open, the plans in doubt are [tried](super::trial) on growing budgets.
//!
//! Invariants:
//! - The choice reads at most twice the records of the best plan, and 64 more, if the best reads
//!   under [`MAX_TRIAL`] and the store's counts are right. Beyond that it rests on estimates.
//! - No trial reads more than [`MAX_TRIAL`] records, or goes on once its plan cannot win.

use rowhouse_design::ranges::Access;
use rowhouse_design::{Design, DesignExt};
use rowhouse_table::{Catalog, Table};

use super::Result;
use super::estimate::{Bounds, Counts};
use super::plan::Plan;
use super::trial::{Outcome, try_plan};
use crate::statement::Select;

/// A plan is good enough if it costs at most this many times what any other may, and `TINY` more.
const SLACK: f64 = 1.5;
const TINY: f64 = 32.0;
/// The records of a plan's first trial, by how much each trial is longer, and those of its last.
const FIRST_TRIAL: f64 = 64.0;
const GROWTH: f64 = 4.0;
pub(super) const MAX_TRIAL: f64 = 16_384.0;
/// Sampling a skip scan costs about as much as trying it for this many records.
const SAMPLE_COST: f64 = 128.0;
/// The size assumed of a table whose store gives no counts.
pub(crate) const ASSUMED_ROWS: f64 = 1e6;

/// What plans are ranked by, here and in forecasts: the records read, look-ups included.
///
/// Ranges and look-ups cost a seek each. They add a quarter at most, and so decide only between
/// plans that read about as much.
pub fn plan_cost(records: f64, ranges: f64, looks_up: bool) -> f64 {
    let seeks = ranges + if looks_up { records } else { 0.0 };
    records + seeks.min(records / 4.0 + 16.0)
}

struct Candidate<'a> {
    plan: &'a Plan,
    bounds: Bounds,
    /// The budget of its latest trial, and the rows of the result that it gave.
    tried: f64,
    returned: u64,
    is_sampled: bool,
}

impl Candidate<'_> {
    fn cost(&self, records: f64) -> f64 {
        plan_cost(records, self.plan.route.range_count() as f64, self.plan.looks_up)
    }

    fn worst(&self) -> f64 {
        self.cost(self.bounds.most)
    }

    /// Whether it may yet prove much cheaper than `other`.
    fn rivals(&self, other: &Candidate<'_>) -> bool {
        self.plan.order != other.plan.order
            && other.worst() > SLACK * self.cost(self.bounds.least) + TINY
    }

    fn can_be_tried(&self) -> bool {
        self.bounds.least < self.bounds.most && self.tried.max(self.bounds.least) < MAX_TRIAL
    }

    /// The likely cost of a plan that is too long to try.
    fn likely(&self, counts: &Counts<'_>) -> Result<f64> {
        let mut records = counts.likely(self.plan)?;
        if let Some(enough) = self.plan.enough.filter(|_| self.returned > 1) {
            records = records.min(self.tried * enough as f64 / self.returned as f64);
        }
        Ok(self.cost(records.max(self.bounds.least).min(self.bounds.most)))
    }
}

/// The place of the plan to follow; of equals, the first, which is the table itself.
pub(super) fn cheapest(
    snapshot: &Catalog,
    table: &Table,
    select: &Select,
    plans: &[Plan],
) -> Result<usize> {
    let design = table.design();
    let Some(counts) = Counts::of(snapshot.view(), table)? else {
        return Ok(by_shape(design, plans));
    };
    let candidate = |plan| {
        let bounds = counts.bounds(plan)?;
        Ok(Candidate { plan, bounds, tried: 0.0, returned: 0, is_sampled: false })
    };
    let mut all = plans.iter().map(candidate).collect::<Result<Vec<_>>>()?;
    loop {
        let is_safe = |own: &Candidate<'_>| !all.iter().any(|other| other.rivals(own));
        if let Some(safe) = lowest(all.iter().map(|own| is_safe(own).then(|| own.worst()))) {
            return Ok(safe);
        }
        let leader = &all[lowest(all.iter().map(|own| Some(own.worst()))).unwrap_or(0)];
        let is_in_doubt = |own: &Candidate<'_>| {
            own.can_be_tried() && (own.plan.order == leader.plan.order || own.rivals(leader))
        };
        // The leader goes first in each round: if it ends early, the others need no trial.
        let turn = |own: &Candidate<'_>| own.tried + f64::from(own.rivals(leader));
        let Some(next) = lowest(all.iter().map(|own| is_in_doubt(own).then(|| turn(own)))) else {
            let likely = all.iter().map(|own| own.likely(&counts)).collect::<Result<Vec<_>>>()?;
            return Ok(lowest(likely.into_iter().map(Some)).unwrap_or(0));
        };
        let decisive = (leader.worst() / SLACK).ceil();
        let next = &mut all[next];
        if !next.is_sampled && decisive > SAMPLE_COST {
            next.is_sampled = true;
            next.bounds.raise(counts.least_sought(next.plan)?);
            continue;
        }
        let grown = (GROWTH * next.tried.max(next.bounds.least)).max(FIRST_TRIAL);
        let budget = if next.tried < decisive { grown.min(decisive) } else { grown };
        next.tried = budget.min(MAX_TRIAL).ceil();
        match try_plan(snapshot, design, select, next.plan, next.tried as u64) {
            Outcome::Ended(stats) => next.bounds = Bounds::exactly(stats.rows_read as f64),
            Outcome::Cut(stats) => {
                next.bounds.raise(stats.rows_read as f64);
                next.returned = stats.rows_returned;
            }
            Outcome::Failed => next.bounds = Bounds::exactly(next.bounds.most),
        }
    }
}

/// For a cluster, which has no counts and where each seek of a trial would be a call.
fn by_shape(design: &Design, plans: &[Plan]) -> usize {
    let guessed = |plan: &Plan| {
        let order = &design.orders()[plan.order];
        let records = plan.share_guessed(order) * ASSUMED_ROWS;
        let gets = plan.route.access == Access::Get && !order.is_wide();
        if gets { records.min(plan.route.range_count() as f64) } else { records }
    };
    // No more records match than the narrowest plan reads.
    let matching = plans.iter().map(guessed).fold(f64::INFINITY, f64::min).max(1.0);
    let cost = |plan: &Plan| {
        let sorts_runs = plan.route.sorted.as_ref().is_some_and(|sorted| !sorted.complete);
        let needed = |enough| enough as f64 * if sorts_runs { 2.0 } else { 1.0 };
        let share = plan.enough.map_or(1.0, |enough| (needed(enough) / matching).min(1.0));
        let records = share * guessed(plan) * plan.reads_per_record();
        Some(plan_cost(records, plan.route.range_count() as f64, plan.looks_up))
    };
    lowest(plans.iter().map(cost)).unwrap_or(0)
}

/// The place of the first of the lowest figures.
fn lowest(figures: impl Iterator<Item = Option<f64>>) -> Option<usize> {
    let present = figures.enumerate().filter_map(|(place, figure)| Some((place, figure?)));
    present.min_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(place, _)| place)
}
