//! From a logical plan to operators that can run.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coop::CooperativeExec;
use futures::FutureExt;
use rowhouse_table::Resources;

use super::run::Run;
use super::scan::ScanExec;
use super::subqueries::Subqueries;
use super::tap::tap;
use super::width::{Made, Width};
use super::{error, limits, memory, windows};
use crate::scan::Explanation;

pub(super) struct Planner {
    pub state: SessionState,
    pub run: Arc<Run>,
}

impl Planner {
    pub(super) fn operators(self: &Arc<Self>, plan: LogicalPlan) -> Result<Arc<dyn ExecutionPlan>> {
        self.optimised(&Subqueries::new(self).place(plan)?)
    }

    /// A subquery that takes nothing from the outer query is run meanwhile, so that its value can
    /// narrow a scan.
    fn optimised(&self, plan: &LogicalPlan) -> Result<Arc<dyn ExecutionPlan>> {
        let logical = limits::hand_down(self.state.optimize(plan)?)?;
        let planned = physical(&self.state, &logical).or_else(|error| match error {
            // It can lose track of a constant among the keys of a sort, and then distrusts its own merge.
            DataFusionError::Context(rule, _) if rule == "SanityCheckPlan" => {
                let mut alone = self.state.clone();
                alone.config_mut().options_mut().execution.target_partitions = 1;
                physical(&alone, &logical)
            }
            other => Err(other),
        });
        let resources = self.run.reading(|it| Ok(it.resources().clone())).map_err(error::of)?;
        let planned = memory::without_large_heaps(planned?, &resources)?;
        let planned = windows::count_held(planned, &resources)?;
        watch_joins(memory::compact_before_sorts(planned)?, &resources, &self.run.width)
    }

    /// How each table would be read.
    pub(super) fn explain(self: &Arc<Self>, plan: LogicalPlan) -> Result<Vec<Explanation>> {
        let mut subqueries = Subqueries::new(self);
        let mut reads = Vec::new();
        self.optimised(&subqueries.place(plan)?)?.apply(|operator| {
            if let Some(scan) = operator.downcast_ref::<ScanExec>() {
                reads.push(scan.explain().map_err(error::of)?);
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        for subquery in subqueries.apart {
            reads.extend(subquery.explain()?);
        }
        Ok(reads)
    }
}

fn physical(state: &SessionState, logical: &LogicalPlan) -> Result<Arc<dyn ExecutionPlan>> {
    let mut planning = state.query_planner().create_physical_plan(logical, state);
    // It waits for nothing but itself. An executor could not be entered again for a subquery.
    loop {
        if let Some(planned) = tokio::task::unconstrained(&mut planning).now_or_never() {
            return planned;
        }
    }
}

/// An operator can be stopped only where it waits, and a join may give rows for hours with no wait. Nor
/// does it pass through a scan, where other work gives way to keyed calls and rows are measured.
fn watch_joins(
    plan: Arc<dyn ExecutionPlan>,
    resources: &Resources,
    width: &Arc<Width>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let yielding = plan.transform_up(|node| {
        if !node.name().contains("Join") {
            return Ok(Transformed::no(node));
        }
        let (resources, width) = (resources.clone(), width.clone());
        Ok(Transformed::yes(tap(Arc::new(CooperativeExec::new(node)), move || {
            let (resources, width, mut made) = (resources.clone(), width.clone(), Made::default());
            move |batch| {
                resources.give_way();
                made.add_texts(&batch);
                width.check(&mut made).map(|()| batch).map_err(error::of)
            }
        })))
    });
    Ok(yielding?.data)
}
