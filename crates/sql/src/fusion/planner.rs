//! From a logical plan to operators that can run.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use futures::FutureExt;

use super::run::Run;
use super::scan::ScanExec;
use super::subqueries::Subqueries;
use super::{error, limits, memory};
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
        let mut planning = self.state.query_planner().create_physical_plan(&logical, &self.state);
        // It waits for nothing but itself. An executor could not be entered again for a subquery.
        loop {
            if let Some(planned) = tokio::task::unconstrained(&mut planning).now_or_never() {
                return planned.and_then(memory::compact_before_sorts);
            }
        }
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
