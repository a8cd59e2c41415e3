//! The planner without a store, for forecasts.

use rowhouse_design::ranges::{Route, SortKey};
use rowhouse_design::{Design, DesignExt};
use rowhouse_types::Value;

use super::plan::Planner;
use crate::statement::{Select, SqlError, Statement};

/// A statement that can be planned under any design with the same fields.
#[derive(Clone, Debug)]
pub struct Probe {
    select: Select,
    planner: Planner,
}

/// How a statement would read one key order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outline {
    /// What it would read.
    pub route: Route,
    /// After how many matching records it could stop.
    pub enough: Option<u64>,
    /// Whether it would fetch each record from the table itself as well.
    pub looks_up: bool,
    /// A guess, from the key's shape alone, at the share of all records in the route.
    pub share: f64,
}

impl Probe {
    /// Looks up the statement's names.
    ///
    /// # Errors
    /// If the statement does not fit the design.
    pub fn new(statement: &Statement, design: &Design) -> Result<Probe, SqlError> {
        let select = statement.bind(design).map_err(|fault| statement.error(fault))?;
        Ok(Probe { planner: Planner::new(design, &select), select })
    }

    /// Whether a record passes the `WHERE`.
    pub fn matches(&self, record: &[Value<'_>]) -> bool {
        self.select.filter.as_ref().is_none_or(|filter| filter.test(record) == Ok(Some(true)))
    }

    /// Whether there is a `WHERE`.
    pub fn has_condition(&self) -> bool {
        self.select.filter.is_some()
    }

    /// The order in which records are best read.
    pub fn sort(&self) -> &[SortKey] {
        &self.planner.wanted_order.sort
    }

    /// How many matching records would do under the best of keys.
    pub fn enough(&self) -> Option<u64> {
        self.planner.wanted_order.enough
    }

    /// The plan for the design's order at place `order`, if these period tables exist at `now`.
    pub fn outline(&self, design: &Design, order: usize, periods: &[i64], now: i64) -> Outline {
        let plan = self.planner.plan(design, order, periods, now);
        let share = plan.share_guessed(&design.orders()[order]);
        Outline { route: plan.route, enough: plan.enough, looks_up: plan.looks_up, share }
    }
}
