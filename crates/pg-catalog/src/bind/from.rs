//! The items of a `FROM`, and the columns that they bring into scope.

use std::sync::Arc;

use sqlparser::ast::{self, JoinConstraint, JoinOperator, TableAlias, TableFactor};

use super::call::unnamed;
use super::joins::Join;
use super::query::renamed;
use super::{Binder, Field, column};
use crate::error::{Result, fail, unsupported};
use crate::plan::{Body, Expr, Plan};
use crate::relations::{FUNCTION, Relation, SOURCE, is_system};
use crate::syntax::{name, path};
use crate::types::Type;

impl Binder {
    pub(super) fn joined(&mut self, from: &ast::TableWithJoins) -> Result<Join> {
        use JoinOperator as J;
        let first = self.scope().fields.len();
        let mut left = self.factor(&from.relation)?;
        for ast::Join { relation, join_operator, .. } in &from.joins {
            let middle = self.scope().fields.len();
            let right = self.factor(relation)?;
            let (constraint, is_outer, is_right) = match join_operator {
                J::Join(on) | J::Inner(on) | J::CrossJoin(on) => (on, false, false),
                J::Left(on) | J::LeftOuter(on) => (on, true, false),
                J::Right(on) | J::RightOuter(on) => (on, true, true),
                _ => unsupported!("a join other than INNER, CROSS, LEFT and RIGHT"),
            };
            let (mut kept, mut other) = if is_right { (right, left) } else { (left, right) };
            match constraint {
                JoinConstraint::On(on) => {
                    other.require(self.seeing(first, |it| it.typed(on, Type::BOOL))?)
                }
                JoinConstraint::Using(names) => {
                    for (name, done) in names.iter().zip(0..) {
                        let name = path(name).join(".");
                        other.require(self.merge(&name, first + done, middle + done, is_right)?);
                    }
                }
                JoinConstraint::Natural => unsupported!("NATURAL JOIN"),
                JoinConstraint::None => {}
            }
            kept.extend(if is_outer { other.optional() } else { other });
            left = kept;
        }
        Ok(left)
    }

    /// Puts one column for `USING` before the fields of both sides, and gives the join's condition.
    fn merge(&mut self, name: &str, left: usize, right: usize, is_right: bool) -> Result<Expr> {
        let fields = &mut self.scope().fields;
        let mut sides = Vec::new();
        for side in [left..right, right..fields.len()] {
            let mut named = fields[side].iter_mut().filter(|it| it.name == name && !it.is_merged);
            let (Some(field), None) = (named.next(), named.next()) else {
                fail!("42703", "each side of the join must have one column \"{name}\"");
            };
            field.is_merged = true;
            sides.push(field.expr.clone());
        }
        let expr = sides[usize::from(is_right)].clone();
        fields.insert(left, Field { table: None, name: name.into(), expr, is_merged: false });
        self.call("=", sides)
    }

    fn factor(&mut self, factor: &TableFactor) -> Result<Join> {
        match factor {
            TableFactor::Table { name, alias, args: None, sample: None, .. } => {
                let path = path(name);
                let source = self.table(&path)?;
                self.scan(source, path.last().cloned(), alias.as_ref())
            }
            TableFactor::Table { name, alias, args: Some(args), with_ordinality, .. } => {
                self.function_scan(name, &args.args, *with_ordinality, alias.as_ref())
            }
            TableFactor::Function { name, alias, args, with_ordinality, .. } => {
                self.function_scan(name, args, *with_ordinality, alias.as_ref())
            }
            TableFactor::UNNEST {
                alias, array_exprs, with_ordinality, with_offset: false, ..
            } => {
                let arrays = self.exprs(array_exprs)?.into_iter();
                let calls =
                    arrays.map(|it| self.call("unnest", vec![it])).collect::<Result<_>>()?;
                self.calls_scan("unnest", calls, *with_ordinality, alias.as_ref())
            }
            TableFactor::Derived { lateral, subquery, alias, sample: None } => {
                let first = if *lateral { 0 } else { self.scope().fields.len() };
                let source = self.seeing(first, |binder| binder.query(subquery))?;
                self.scan(source, None, alias.as_ref())
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                self.joined(table_with_joins)
            }
            _ => unsupported!("this kind of FROM item"),
        }
    }

    fn table(&mut self, path: &[String]) -> Result<Arc<Plan>> {
        let relation = match path {
            [name] if let Some(cte) = self.ctes.iter().rfind(|it| it.0 == *name) => {
                return Ok(cte.1.clone());
            }
            [name] => Relation::find(None, name),
            [.., schema, name] if is_system(schema) || self.sees_sources && schema == SOURCE => {
                match Relation::find(Some(schema), name) {
                    None => fail!("42P01", "relation \"{schema}.{name}\" does not exist"),
                    found => found,
                }
            }
            _ => None,
        };
        match relation {
            Some(relation) => super::relation(relation),
            None => fail!(
                "0A000",
                "a query cannot read both the catalog and \"{}\": ask for each by itself",
                path.join(".")
            ),
        }
    }

    fn function_scan(
        &mut self,
        function: &ast::ObjectName,
        args: &[ast::FunctionArg],
        with_ordinality: bool,
        alias: Option<&TableAlias>,
    ) -> Result<Join> {
        let name = super::call::function_name(function)?;
        let args = self.exprs(unnamed(args)?)?;
        if let Some(relation) = Relation::find(Some(FUNCTION), &name).filter(|_| !with_ordinality) {
            return self.scan(super::relation(relation)?, Some(name), alias);
        }
        let calls = vec![self.call(&name, args)?];
        self.calls_scan(&name, calls, with_ordinality, alias)
    }

    fn calls_scan(
        &mut self,
        function: &str,
        calls: Vec<Expr>,
        with_ordinality: bool,
        alias: Option<&TableAlias>,
    ) -> Result<Join> {
        let own = alias.filter(|_| calls.len() == 1).map_or(function.into(), |it| name(&it.name));
        let mut columns = Vec::new();
        for call in &calls {
            match call.ty.numbered_element() {
                Some(ty) => columns.extend([("x".into(), ty), ("n".into(), Type::INT4)]),
                None => columns.push((own.clone(), call.ty)),
            }
        }
        columns.extend(with_ordinality.then(|| ("ordinality".into(), Type::INT8)));
        let reads = calls.iter().flat_map(Expr::reads).collect();
        let source = Plan::new(columns, reads, Body::Functions { calls, with_ordinality });
        self.scan(source, Some(function.into()), alias)
    }

    /// Gives a source a slot, and brings its columns into scope.
    pub(super) fn scan(
        &mut self,
        source: Arc<Plan>,
        own_name: Option<String>,
        alias: Option<&TableAlias>,
    ) -> Result<Join> {
        self.part()?;
        self.note(&source.reads);
        let table = alias.map(|alias| name(&alias.name)).or(own_name);
        let slot = self.new_slot();
        for (at, (name, ty)) in renamed(&source, alias)?.into_iter().enumerate() {
            let field =
                Field { table: table.clone(), name, expr: column(slot, at, ty), is_merged: false };
            self.scope().fields.push(field);
        }
        Ok(Join::of(slot, source))
    }
}
