//! Makes `INTERSECT ALL` and `EXCEPT ALL` count duplicates, which DataFusion's do not.

use datafusion::common::tree_node::Transformed;
use datafusion::common::{Column, NullEquality, Result};
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{Expr, ExprFunctionExt, Join, LogicalPlan, LogicalPlanBuilder};

/// Each side numbers its equal rows, so that a row is paired with at most one of the other side.
pub(super) fn count_duplicates(plan: LogicalPlan) -> Result<LogicalPlan> {
    let counted = plan.transform_up_with_subqueries(|node| {
        // No other join of a new plan takes `NULL` for a value.
        let LogicalPlan::Join(join @ Join { null_equality: NullEquality::NullEqualsNull, .. }) =
            &node
        else {
            return Ok(Transformed::no(node));
        };
        if matches!(*join.left, LogicalPlan::Distinct(_)) {
            return Ok(Transformed::no(node));
        }
        let (left, right) = (numbered(&join.left, "#left")?, numbered(&join.right, "#right")?);
        let keys: (Vec<Column>, _) = (left.schema().columns(), right.schema().columns());
        left.join_detailed(right.build()?, join.join_type, keys, None, join.null_equality)?
            .project(node.schema().columns())?
            .build()
            .map(Transformed::yes)
    });
    Ok(counted?.data)
}

fn numbered(side: &LogicalPlan, name: &str) -> Result<LogicalPlanBuilder> {
    let columns = side.schema().columns().into_iter().map(Expr::Column);
    let number = row_number().partition_by(columns.collect()).build()?;
    LogicalPlanBuilder::from(side.clone()).window([number.alias(name)])
}
