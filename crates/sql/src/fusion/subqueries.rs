//! Decides for each subquery whether DataFusion makes a join of it, or it is run [apart](super::dependent).
//!
//! DataFusion refuses many shapes, and gets `NULL` or an empty result wrong in some. It keeps only those
//! that are plainly joins.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, ExprSchema, NullHandling, Result, UnnestOptions};
use datafusion::functions::core::expr_fn::get_field;
use datafusion::functions_aggregate::expr_fn::{count, min};
use datafusion::logical_expr::expr::{Exists, InSubquery, SetComparison, SetQuantifier};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{merge_schema, split_conjunction};
use datafusion::logical_expr::{
    self as df, Expr, Join, JoinType, LogicalPlan, LogicalPlanBuilder, Operator, Subquery,
};
use rowhouse_types::Value;

use super::dependent::{Dependent, SEVERAL_ROWS, Wanted, outer_columns};
use super::planner::Planner;
use super::term::Term;

pub(super) struct Subqueries<'a> {
    planner: &'a Arc<Planner>,
    pub apart: Vec<Arc<Dependent>>,
}

/// Where an expression stands.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// A row is kept only if it is true.
    Conjunct,
    WithinCondition,
    Result,
    Other,
}

/// How the rows of a subquery depend on the outer query. The later is the harder.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Tie {
    None,
    /// By `WHERE inner = outer`.
    Equalities,
    Conditions,
    Other,
}

impl<'a> Subqueries<'a> {
    pub(super) fn new(planner: &'a Arc<Planner>) -> Self {
        Subqueries { planner, apart: Vec::new() }
    }

    pub(super) fn place(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        Ok(plan.transform_down(|node| self.in_node(node))?.data)
    }

    fn in_node(&mut self, node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
        if let LogicalPlan::Join(join) = &node
            && let Some(plan) = self.lateral(join)?
        {
            return Ok(Transformed::yes(plan));
        }
        if let LogicalPlan::Sort(sort) = &node
            && let LogicalPlan::Projection(projection) = &*sort.input
            && sort.expr.iter().any(|term| has_subquery(&term.expr))
        {
            return sorted_by_columns(sort, projection).map(Transformed::yes);
        }
        let place = match node {
            LogicalPlan::Filter(_) => Place::Conjunct,
            LogicalPlan::Projection(_) => Place::Result,
            _ => Place::Other,
        };
        let (outer, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
        node.map_expressions(|expr| {
            if !has_subquery(&expr) {
                return Ok(Transformed::no(expr));
            }
            let name = names.save(&expr);
            Ok(Transformed::yes(name.restore(self.in_expr(expr, place, &outer)?)))
        })
    }

    fn in_expr(&mut self, expr: Expr, place: Place, outer: &DFSchema) -> Result<Expr> {
        let is_and = matches!(&expr, Expr::BinaryExpr(it) if it.op == Operator::And);
        let is_lone = place == Place::Conjunct;
        let within = if is_lone && !is_and { Place::WithinCondition } else { place };
        let expr = expr.map_children(|it| self.in_expr(it, within, outer).map(Transformed::yes))?;
        let negated = |expr: Expr, is: bool| if is { !expr } else { expr };
        Ok(match expr.data {
            Expr::Exists(Exists { subquery, negated: not }) => {
                match (tie(&subquery.subquery), place) {
                    (
                        Tie::Equalities | Tie::Conditions,
                        Place::Conjunct | Place::WithinCondition,
                    ) => Expr::Exists(Exists::new(self.joined(&subquery.subquery)?, not)),
                    (Tie::Equalities, Place::Result) => {
                        let rows = self.aggregate(&subquery.subquery, count(df::lit(1)))?;
                        negated(rows.gt(df::lit(0i64)), not)
                    }
                    _ => negated(self.call(&subquery, Wanted::Exists, None, outer)?, not),
                }
            }
            Expr::InSubquery(InSubquery { expr, subquery, negated: not }) => {
                let hardest = if not { Tie::None } else { Tie::Conditions };
                if is_lone && expr.any_column_refs() && tie(&subquery.subquery) <= hardest {
                    Expr::InSubquery(InSubquery::new(expr, self.joined(&subquery.subquery)?, not))
                } else {
                    negated(
                        self.call(&subquery, Wanted::Any(Operator::Eq), Some(*expr), outer)?,
                        not,
                    )
                }
            }
            Expr::SetComparison(SetComparison { expr, subquery, op, quantifier }) => {
                let is_all = quantifier == SetQuantifier::All;
                let op = op.negate().filter(|_| is_all).unwrap_or(op);
                negated(self.call(&subquery, Wanted::Any(op), Some(*expr), outer)?, is_all)
            }
            Expr::ScalarSubquery(subquery) => match &*subquery.subquery {
                plan if place != Place::Other && is_keyed_aggregate(plan) => {
                    Expr::ScalarSubquery(self.joined(plan)?)
                }
                plan @ LogicalPlan::Projection(_)
                    if place != Place::Other && tie(plan) == Tie::Equalities =>
                {
                    self.looked_up(plan)?
                }
                _ => self.call(&subquery, Wanted::Value, None, outer)?,
            },
            other => other,
        })
    }

    fn joined(&mut self, plan: &LogicalPlan) -> Result<Subquery> {
        let subquery = Arc::new(self.place(plan.clone())?);
        let outer_ref_columns = subquery.all_out_ref_exprs();
        Ok(Subquery { subquery, outer_ref_columns, spans: Default::default() })
    }

    fn aggregate(&mut self, rows: &LogicalPlan, aggregate: Expr) -> Result<Expr> {
        let plan =
            LogicalPlanBuilder::from(rows.clone()).aggregate([] as [Expr; 0], [aggregate])?;
        Ok(Expr::ScalarSubquery(self.joined(&plan.build()?)?))
    }

    /// The value of the one row that has the outer row's key. Other keys may well have several.
    fn looked_up(&mut self, plan: &LogicalPlan) -> Result<Expr> {
        let (column, ty) = (plan.schema().columns().remove(0), plan.schema().field(0).data_type());
        let value = Term::new(self.aggregate(plan, min(column.into()))?, ty.clone());
        let rows = Term::new(self.aggregate(plan, count(df::lit(1)))?, DataType::Int64);
        let is_single =
            rows.mapped(("single", ()), (DataType::Boolean, false), |rows| match rows {
                Value::Int(2..) => Err(SEVERAL_ROWS.into()),
                _ => Ok(Value::Bool(true)),
            });
        df::when(is_single.expr, value.expr).end()
    }

    fn call(
        &mut self,
        subquery: &Subquery,
        wanted: Wanted,
        subject: Option<Expr>,
        outer: &DFSchema,
    ) -> Result<Expr> {
        let dependent = Dependent::new(self.planner, &subquery.subquery, wanted, outer)?;
        self.apart.push(dependent.clone());
        Ok(dependent.call(subject))
    }

    /// Each row on the left gets the list of its rows on the right, which is then spread out.
    fn lateral(&mut self, join: &Join) -> Result<Option<LogicalPlan>> {
        let LogicalPlan::SubqueryAlias(right) = &*join.right else { return Ok(None) };
        let LogicalPlan::Subquery(Subquery { subquery, .. }) = &*right.input else {
            return Ok(None);
        };
        let left = join.left.schema();
        let is_from_left = outer_columns(subquery).iter().all(|(_, it)| left.has_column(it));
        if is_from_left && matches!(tie(subquery), Tie::Equalities | Tie::Conditions) {
            return Ok(None);
        }
        let mut rows = LogicalPlanBuilder::from(subquery.clone()).alias(right.alias.clone())?;
        if let Some(condition) = join.filter.clone() {
            let from_outside = condition.transform(|part| {
                Ok(match part {
                    Expr::Column(column) if let Ok(field) = left.field_from_column(&column) => {
                        Transformed::yes(Expr::OuterReferenceColumn(field.clone(), column))
                    }
                    other => Transformed::no(other),
                })
            });
            rows = rows.filter(from_outside?.data)?;
        }
        let dependent = Dependent::new(self.planner, &rows.build()?, Wanted::Rows, left)?;
        self.apart.push(dependent.clone());
        let list = Column::from_name(format!("{} rows", right.alias));
        let kept = || left.columns().into_iter().map(Expr::Column);
        let spread = right.schema.iter().map(|(table, field)| {
            get_field(list.clone().into(), field.name())
                .alias_qualified(table.cloned(), field.name())
        });
        let empty = match join.join_type {
            JoinType::Left => NullHandling::PreserveAndExpandEmpty,
            _ => NullHandling::Drop,
        };
        LogicalPlanBuilder::from(join.left.clone())
            .project(kept().chain([dependent.call(None).alias(&list.name)]))?
            .unnest_column_with_options(
                list.clone(),
                UnnestOptions::new().with_null_handling(empty),
            )?
            .project(kept().chain(spread))?
            .build()
            .map(Some)
    }
}

/// Works out what is sorted by beside the result's columns, where a subquery sees the tables' own.
fn sorted_by_columns(sort: &df::Sort, projection: &df::Projection) -> Result<LogicalPlan> {
    let defined = |part: Expr| match part
        .try_as_col()
        .and_then(|it| projection.schema.maybe_index_of_column(it))
    {
        Some(at) => Ok(Transformed::yes(projection.expr[at].clone().unalias())),
        None => Ok(Transformed::no(part)),
    };
    let (mut columns, mut terms) = (projection.expr.clone(), Vec::new());
    for term in &sort.expr {
        let name = Column::from_name(format!("#term {}", terms.len()));
        columns.push(term.expr.clone().transform(defined)?.data.alias(&name.name));
        terms.push(term.with_expr(name.into()));
    }
    let input =
        LogicalPlan::Projection(df::Projection::try_new(columns, projection.input.clone())?);
    let sorted =
        LogicalPlan::Sort(df::Sort { expr: terms, input: input.into(), fetch: sort.fetch });
    LogicalPlanBuilder::from(sorted).project(projection.schema.columns())?.build()
}

fn has_subquery(expr: &Expr) -> bool {
    use Expr::*;
    let is_one =
        |it: &Expr| matches!(it, Exists(_) | InSubquery(_) | SetComparison(_) | ScalarSubquery(_));
    expr.exists(|part| Ok(is_one(part))).unwrap_or(true)
}

fn tie(plan: &LogicalPlan) -> Tie {
    if outer_columns(plan).is_empty() {
        return Tie::None;
    }
    let tie_of = |condition: &Expr| tie_of_condition(condition, &merge_schema(&plan.inputs()));
    let own = match plan {
        LogicalPlan::Filter(filter) => {
            let conjuncts = split_conjunction(&filter.predicate).into_iter();
            conjuncts.map(tie_of).max().unwrap_or(Tie::None)
        }
        LogicalPlan::Projection(_)
        | LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Join(Join { join_type: JoinType::Inner, .. })
            if plan.expressions().iter().all(|it| tie_of(it) == Tie::None) =>
        {
            Tie::None
        }
        _ => Tie::Other,
    };
    plan.inputs().into_iter().map(tie).fold(own, Tie::max)
}

fn tie_of_condition(condition: &Expr, own: &DFSchema) -> Tie {
    let mut reaches_deep = false;
    let _ = condition.apply(|part| {
        if let Expr::Exists(Exists { subquery, .. })
        | Expr::InSubquery(InSubquery { subquery, .. })
        | Expr::SetComparison(SetComparison { subquery, .. })
        | Expr::ScalarSubquery(subquery) = part
        {
            reaches_deep |=
                outer_columns(&subquery.subquery).iter().any(|(_, it)| !own.has_column(it));
        }
        Ok(TreeNodeRecursion::Continue)
    });
    let is_key =
        |inner: &Expr, outer: &Expr| inner.try_as_col().is_some() && !outer.any_column_refs();
    match condition {
        _ if reaches_deep => Tie::Other,
        _ if !condition.contains_outer() => Tie::None,
        _ if has_subquery(condition) || condition.is_volatile() => Tie::Other,
        Expr::BinaryExpr(df::BinaryExpr { left, op: Operator::Eq, right })
            if is_key(left, right) || is_key(right, left) =>
        {
            Tie::Equalities
        }
        _ => Tie::Conditions,
    }
}

/// Whether it is one row of aggregates over the rows that have the outer row's key.
fn is_keyed_aggregate(plan: &LogicalPlan) -> bool {
    let is_own = || plan.expressions().iter().all(|it| !it.contains_outer() && !has_subquery(it));
    match plan {
        LogicalPlan::Projection(projection) => is_own() && is_keyed_aggregate(&projection.input),
        LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty() => {
            is_own() && tie(&aggregate.input) == Tie::Equalities
        }
        _ => false,
    }
}
