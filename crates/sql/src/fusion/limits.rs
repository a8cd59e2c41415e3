//! Hands a `LIMIT`, with its `ORDER BY`, down to the scan that can stop for it. A lone `min` or `max` is one too.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, Result};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    self as df, FetchType, JoinType, LogicalPlan, SkipType, SortExpr, TableScan,
};

use super::source::Source;
use crate::statement::{Expr, OrderTerm};

pub(super) fn hand_down(plan: LogicalPlan) -> Result<LogicalPlan> {
    let limited = plan.transform_down_with_subqueries(|plan| {
        let (order, records) = match &plan {
            LogicalPlan::Sort(sort) => (sort.expr.clone(), sort.fetch),
            LogicalPlan::Limit(limit) => match (limit.get_skip_type()?, limit.get_fetch_type()?) {
                (SkipType::Literal(skip), FetchType::Literal(fetch)) => {
                    (Vec::new(), fetch.and_then(|fetch| fetch.checked_add(skip)))
                }
                _ => (Vec::new(), None),
            },
            LogicalPlan::Aggregate(aggregate)
                if let ([], [only]) = (&aggregate.group_expr[..], &aggregate.aggr_expr[..])
                    && let df::Expr::AggregateFunction(call) = only.clone().unalias()
                    && let (name @ ("min" | "max"), None) =
                        (call.func.name(), &call.params.filter) =>
            {
                (vec![call.params.args[0].clone().sort(name == "min", false)], Some(1))
            }
            _ => (Vec::new(), None),
        };
        match records {
            Some(records) => plan.map_children(|input| limit(input, order.clone(), records as u64)),
            None => Ok(Transformed::no(plan)),
        }
    });
    Ok(limited?.data)
}

/// Only the first `records` rows of `plan` in this order are needed, and any that tie with the last will do.
fn limit(
    plan: LogicalPlan,
    order: Vec<SortExpr>,
    records: u64,
) -> Result<Transformed<LogicalPlan>> {
    let place = |term: &SortExpr| plan.schema().index_of_column(term.expr.try_as_col()?).ok();
    let Some(places) = order.iter().map(place).collect::<Option<Vec<_>>>() else {
        return Ok(Transformed::no(plan));
    };
    let by = |column: &dyn Fn(usize) -> df::Expr| {
        Vec::from_iter(order.iter().zip(&places).map(|(term, &at)| term.with_expr(column(at))))
    };
    let by_place =
        |input: &LogicalPlan| by(&|at| Column::from(input.schema().qualified_field(at)).into());
    match &plan {
        LogicalPlan::Projection(projection) => {
            let order = by(&|at| projection.expr[at].clone().unalias_nested().data);
            plan.map_children(|input| limit(input, order.clone(), records))
        }
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => {
            plan.map_children(|input| limit(input.clone(), by_place(&input), records))
        }
        // Each row of that side gives at least one.
        LogicalPlan::Join(join) if matches!(join.join_type, JoinType::Left | JoinType::Right) => {
            let mut is_kept = join.join_type == JoinType::Right;
            plan.map_children(|input| {
                is_kept = !is_kept;
                if is_kept {
                    limit(input, order.clone(), records)
                } else {
                    Ok(Transformed::no(input))
                }
            })
        }
        LogicalPlan::Filter(filter)
            if let LogicalPlan::TableScan(scan) = &*filter.input
                && split_conjunction(&filter.predicate)
                    .iter()
                    .all(|it| scan.filters.contains(it)) =>
        {
            plan.map_children(|input| limit(input, order.clone(), records))
        }
        LogicalPlan::TableScan(scan) => {
            let provider = source_as_provider(&scan.source)?;
            let limited = provider.downcast_ref::<Source>().and_then(|source| {
                let term = |term: &SortExpr| {
                    let field = source.table.design().field(&term.expr.try_as_col()?.name)?;
                    let (descending, missing_first) = (!term.asc, term.nulls_first);
                    Some(OrderTerm { expr: Expr::Column(field.index()), descending, missing_first })
                };
                source.limited(order.iter().map(term).collect::<Option<_>>()?, records)
            });
            Ok(match limited {
                Some(limited) => Transformed::yes(LogicalPlan::TableScan(TableScan {
                    source: limited.into_source(),
                    ..scan.clone()
                })),
                None => Transformed::no(plan),
            })
        }
        _ => Ok(Transformed::no(plan)),
    }
}
