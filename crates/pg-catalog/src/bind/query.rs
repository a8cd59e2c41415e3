//! Queries: `WITH`, `VALUES` and set operations.

use std::sync::Arc;

use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};

use super::typing::common_type;
use super::{Allowed, Binder};
use crate::error::{Result, fail, unsupported};
use crate::plan::{Body, Expr, Plan, Slot, Slots};
use crate::syntax::name;
use crate::types::Type;

impl Binder {
    pub(super) fn query(&mut self, query: &ast::Query) -> Result<Arc<Plan>> {
        self.with_ctes(query, |binder| match &*query.body {
            SetExpr::Select(select) => binder.select(select, Some(query)),
            body if is_bare(query) => binder.body(body),
            body => binder.select_all(body, query),
        })
    }

    fn with_ctes(
        &mut self,
        query: &ast::Query,
        bind: impl FnOnce(&mut Self) -> Result<Arc<Plan>>,
    ) -> Result<Arc<Plan>> {
        if !query.locks.is_empty() || query.for_clause.is_some() {
            unsupported!("FOR UPDATE or the like");
        }
        let outer = self.ctes.len();
        let plan = self.nested(Allowed::Scalars, |binder| {
            if let Some(with) = &query.with {
                for cte in &with.cte_tables {
                    let plan = binder.cte(cte, with.recursive)?;
                    binder.ctes.push((name(&cte.alias.name), plan));
                }
            }
            bind(binder)
        });
        self.ctes.truncate(outer);
        plan
    }

    fn cte(&mut self, cte: &ast::Cte, may_recur: bool) -> Result<Arc<Plan>> {
        let plan = match &*cte.query.body {
            SetExpr::SetOperation { op: SetOperator::Union, set_quantifier, left, right }
                if may_recur && is_bare(&cte.query) =>
            {
                self.with_ctes(&cte.query, |binder| {
                    binder.recursion(&cte.alias, *set_quantifier == SetQuantifier::All, left, right)
                })?
            }
            _ => self.query(&cte.query)?,
        };
        let columns = renamed(&plan, Some(&cte.alias))?;
        Ok(Plan::new(columns, plan.reads.clone(), Body::Renamed(plan)))
    }

    fn recursion(
        &mut self,
        alias: &ast::TableAlias,
        all: bool,
        seed: &SetExpr,
        step: &SetExpr,
    ) -> Result<Arc<Plan>> {
        let seed = self.body(seed)?;
        let scope = self.part()?;
        let own = Slot { scope, index: 0 };
        let columns = renamed(&seed, Some(alias))?;
        let last_added = Plan::new(columns.clone(), [own].into(), Body::LastAdded { scope });
        self.ctes.push((name(&alias.name), last_added));
        let step = self.body(step)?;
        let mut union = set_operation(SetOperator::Union, all, [seed.clone(), step.clone()])?;
        if union.reads.remove(&own) {
            union.columns = columns;
            union.body = Body::Recursion { scope, all, seed, step };
        }
        Ok(union.into())
    }

    pub(super) fn body(&mut self, body: &SetExpr) -> Result<Arc<Plan>> {
        self.part()?;
        self.nested(Allowed::Scalars, |binder| match body {
            SetExpr::Select(select) => binder.select(select, None),
            SetExpr::Query(query) => binder.query(query),
            SetExpr::Values(values) => {
                let rows = values.rows.iter().map(|row| binder.exprs(&row.content));
                let rows = rows.collect::<Result<_>>()?;
                binder.values(rows, &[])
            }
            SetExpr::SetOperation { op, set_quantifier, left, right } => {
                let sides = [binder.body(left)?, binder.body(right)?];
                Ok(set_operation(*op, *set_quantifier == SetQuantifier::All, sides)?.into())
            }
            _ => unsupported!("a statement other than SELECT and VALUES"),
        })
    }

    /// Rows whose columns have a type in common, and with what they are `compared` to.
    pub(super) fn values(&mut self, rows: Vec<Vec<Expr>>, compared: &[Expr]) -> Result<Arc<Plan>> {
        let width = rows.first().map_or(0, Vec::len);
        if rows.iter().any(|row| row.len() != width) {
            fail!("42601", "VALUES lists must all be the same length");
        }
        let mut columns = Vec::new();
        for at in 0..width {
            let exprs = compared.get(at).into_iter().chain(rows.iter().map(|row| &row[at]));
            let ty = common_type(exprs.map(|expr| expr.ty))?.or_text();
            columns.push((format!("column{}", at + 1), ty));
        }
        let types = || columns.iter().map(|column| column.1);
        let rows = rows.into_iter().map(|row| self.coerce_each(row, types()));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        let reads = rows.iter().flatten().flat_map(Expr::reads).collect();
        Ok(Plan::new(columns, reads, Body::Values(rows)))
    }
}

fn is_bare(query: &ast::Query) -> bool {
    query.order_by.is_none() && query.limit_clause.is_none() && query.fetch.is_none()
}

fn set_operation(operator: SetOperator, all: bool, sides: [Arc<Plan>; 2]) -> Result<Plan> {
    let [left, right] = &sides;
    if left.columns.len() != right.columns.len() {
        fail!("42601", "each {operator} query must have the same number of columns");
    }
    let pairs = left.columns.iter().zip(&right.columns);
    let columns = pairs.map(|(left, right)| Ok((left.0.clone(), common_type([left.1, right.1])?)));
    let columns = columns.collect::<Result<_>>()?;
    let reads: Slots = &left.reads | &right.reads;
    Ok(Plan { columns, reads, body: Body::SetOperation { operator, all, sides } })
}

/// The columns of a plan as a `FROM` sees them.
pub(super) fn renamed(plan: &Plan, alias: Option<&ast::TableAlias>) -> Result<Vec<(String, Type)>> {
    let names = alias.map_or(&[][..], |alias| &alias.columns);
    if names.len() > plan.columns.len() {
        fail!("42P10", "{} columns are named, but there are {}", names.len(), plan.columns.len());
    }
    let columns = plan.columns.iter().enumerate().map(|(at, (own, ty))| {
        (names.get(at).map_or_else(|| own.clone(), |it| name(&it.name)), ty.or_text())
    });
    Ok(columns.collect())
}
