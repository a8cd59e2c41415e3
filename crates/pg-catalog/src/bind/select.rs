//! The clauses of a `SELECT` other than `FROM`.

use std::sync::Arc;

use sqlparser::ast::{
    self, AccessExpr, Distinct, GroupByExpr, LimitClause, OrderByKind, SelectItem,
};

use super::joins::{self, Join};
use super::{Allowed, Binder, MAX_COLUMNS, Scope};
use crate::error::{Result, fail, unsupported};
use crate::plan::{Body, Expr, Op, Plan, Select, SortKey};
use crate::syntax::{name, path};
use crate::types::Type;

/// The columns of a result, by name.
type Outputs = [(String, Expr)];

impl Binder {
    /// `query` has its `ORDER BY` and `LIMIT`.
    pub(super) fn select(
        &mut self,
        select: &ast::Select,
        query: Option<&ast::Query>,
    ) -> Result<Arc<Plan>> {
        let is_foreign = select.top.is_some()
            || select.qualify.is_some()
            || select.prewhere.is_some()
            || !select.lateral_views.is_empty()
            || !select.connect_by.is_empty()
            || !(select.sort_by.is_empty() && select.cluster_by.is_empty());
        if is_foreign || select.into.is_some() {
            unsupported!("SELECT INTO, or a clause of another dialect,");
        }
        self.open()?;
        let mut join = Join::default();
        for item in &select.from {
            join.extend(self.joined(item)?);
        }
        if let Some(condition) = &select.selection {
            join.require(self.typed(condition, Type::BOOL)?);
        }
        let outputs = self.nested(Allowed::Sets, |binder| binder.outputs(&select.projection))?;
        self.group(select, &outputs)?;
        self.scope().select.distinct_on = match &select.distinct {
            None | Some(Distinct::All) => None,
            Some(Distinct::Distinct) => Some(outputs.iter().map(|it| it.1.clone()).collect()),
            Some(Distinct::On(keys)) => {
                Some(keys.iter().map(|key| self.key(key, &outputs)).collect::<Result<_>>()?)
            }
        };
        self.close(join, outputs, query)
    }

    /// Sorts and limits something other than a `SELECT`.
    pub(super) fn select_all(
        &mut self,
        body: &ast::SetExpr,
        query: &ast::Query,
    ) -> Result<Arc<Plan>> {
        self.open()?;
        let source = self.body(body)?;
        let join = self.scan(source, None, None)?;
        let outputs = self.wildcard(None)?;
        self.close(join, outputs, Some(query))
    }

    fn open(&mut self) -> Result<()> {
        let select = Select { scope: self.part()?, ..Select::default() };
        self.scopes.push(Scope { select, ..Scope::default() });
        Ok(())
    }

    fn close(
        &mut self,
        join: Join,
        outputs: Vec<(String, Expr)>,
        query: Option<&ast::Query>,
    ) -> Result<Arc<Plan>> {
        if let Some(query) = query {
            self.order_and_limit(query, &outputs)?;
        }
        let mut scope = std::mem::take(self.scope());
        self.scopes.pop();
        let columns = outputs.iter().map(|(name, expr)| (name.clone(), expr.ty)).collect();
        scope.select.outputs = outputs.into_iter().map(|(_, expr)| expr).collect();
        scope.select.steps = joins::order(join, scope.select.scope);
        if !scope.select.aggregates.is_empty() || scope.select.having.is_some() {
            scope.select.group_by.get_or_insert_default();
        }
        scope.check_grouping()?;
        Ok(Plan::new(columns, scope.reads, Body::Select(scope.select.into())))
    }

    fn outputs(&mut self, items: &[SelectItem]) -> Result<Vec<(String, Expr)>> {
        let mut outputs = Vec::new();
        for item in items {
            match item {
                SelectItem::UnnamedExpr(expr) => {
                    let bound = self.output(expr)?;
                    outputs.push((column_name(expr).map_or("?column?".into(), |it| it.0), bound));
                }
                SelectItem::ExprWithAlias { expr, alias } => {
                    outputs.push((name(alias), self.output(expr)?));
                }
                SelectItem::Wildcard(_) => outputs.extend(self.wildcard(None)?),
                SelectItem::QualifiedWildcard(
                    ast::SelectItemQualifiedWildcardKind::ObjectName(table),
                    _,
                ) => {
                    outputs.extend(self.wildcard(path(table).last().map(String::as_str))?);
                }
                _ => unsupported!("the select item {item}"),
            }
            if outputs.len() > MAX_COLUMNS {
                fail!("54011", "target lists can have at most {MAX_COLUMNS} entries");
            }
        }
        Ok(outputs)
    }

    /// A literal keeps no type, for a `UNION` may yet give it one. A parameter cannot wait for
    /// that.
    fn output(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let expr = self.expr(expr)?;
        let ty = if matches!(expr.op, Op::Parameter(_)) { expr.ty.or_text() } else { expr.ty };
        self.coerce(expr, ty)
    }

    fn wildcard(&mut self, table: Option<&str>) -> Result<Vec<(String, Expr)>> {
        let fields = self.scope().visible(table);
        let outputs: Vec<_> = fields.map(|it| (it.name.clone(), it.expr.clone())).collect();
        match table {
            _ if !outputs.is_empty() => Ok(outputs),
            Some(table) => fail!("42P01", "missing FROM-clause entry for table \"{table}\""),
            None => fail!("42601", "SELECT * with no tables specified is not valid"),
        }
    }

    fn group(&mut self, select: &ast::Select, outputs: &Outputs) -> Result<()> {
        let GroupByExpr::Expressions(keys, _) = &select.group_by else {
            unsupported!("GROUP BY ALL")
        };
        for key in keys {
            // Unlike in ORDER BY, a name means a column of the input before one of the output.
            let key = match key {
                ast::Expr::Identifier(it) if let Ok(input) = self.column(None, &name(it)) => input,
                _ => self.key(key, outputs)?,
            };
            let scope = self.scope();
            let is_input = |slot| scope.fields.iter().any(|it| it.expr.op == Op::Column(slot, 0));
            if key.reads().into_iter().any(|it| it.scope == scope.select.scope && !is_input(it)) {
                unsupported!("an aggregate, window or set-returning function in GROUP BY");
            }
            scope.select.group_by.get_or_insert_default().push(key);
        }
        if let Some(having) = &select.having {
            let having = self.nested(Allowed::Aggregates, |it| it.typed(having, Type::BOOL))?;
            self.scope().select.having = Some(having);
        }
        Ok(())
    }

    /// An expression that may be the name or number of an output.
    fn key(&mut self, key: &ast::Expr, outputs: &Outputs) -> Result<Expr> {
        if let ast::Expr::Identifier(ident) = key {
            let name = name(ident);
            let mut named = outputs.iter().filter(|it| it.0 == name).map(|it| &it.1);
            match named.next() {
                Some(first) if named.all(|it| it == first) => return self.counted(first.clone()),
                Some(_) => fail!("42702", "\"{name}\" is ambiguous"),
                None => {}
            }
        }
        if let ast::Expr::Value(ast::ValueWithSpan {
            value: ast::Value::Number(number, _), ..
        }) = key
        {
            match number.parse().ok().and_then(|it: usize| outputs.get(it.checked_sub(1)?)) {
                Some((_, output)) => return self.counted(output.clone()),
                None => fail!("42P10", "position {number} is not in select list"),
            }
        }
        self.nested(Allowed::Sets, |binder| binder.expr(key))
    }

    fn order_and_limit(&mut self, query: &ast::Query, outputs: &Outputs) -> Result<()> {
        if let Some(order_by) = &query.order_by {
            let OrderByKind::Expressions(keys) = &order_by.kind else {
                unsupported!("ORDER BY ALL")
            };
            let keys = keys.iter().map(|key| Ok(sort_key(self.key(&key.expr, outputs)?, key)));
            self.scope().select.order_by = keys.collect::<Result<_>>()?;
        }
        let (limit, offset) = match &query.limit_clause {
            None => (None, None),
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
                (limit.as_ref(), offset.as_ref().map(|it| &it.value))
            }
            Some(clause) => unsupported!("{}", clause.to_string().trim()),
        };
        let hidden = self.scope().fields.len();
        let mut count = |expr: Option<&ast::Expr>| {
            expr.map(|expr| self.seeing(hidden, |it| it.typed(expr, Type::INT8))).transpose()
        };
        let offset = count(offset)?;
        let limit = match &query.fetch {
            Some(fetch) if fetch.with_ties || fetch.percent => unsupported!("{fetch}"),
            Some(fetch) => count(fetch.quantity.as_ref())?.or(Some(Expr::constant(1, Type::INT8))),
            None => count(limit)?,
        };
        self.scope().select.offset = offset;
        self.scope().select.limit = limit;
        Ok(())
    }
}

pub(super) fn sort_key(expr: Expr, key: &ast::OrderByExpr) -> SortKey {
    let descending = key.options.asc == Some(false);
    SortKey { expr, descending, nulls_first: key.options.nulls_first.unwrap_or(descending) }
}

impl Scope {
    /// A group is stood for by its first tuple, so nothing may be read that differs within a group.
    fn check_grouping(&self) -> Result<()> {
        let Select { group_by: Some(keys), outputs, order_by, having, sets, .. } = &self.select
        else {
            return Ok(());
        };
        let others = order_by.iter().map(|it| &it.expr).chain(sets.iter().map(|it| &it.1));
        outputs.iter().chain(having).chain(others).try_for_each(|it| self.check_grouped(it, keys))
    }

    fn check_grouped(&self, expr: &Expr, keys: &[Expr]) -> Result<()> {
        if keys.contains(expr) {
            return Ok(());
        }
        if let Op::Column(slot, _) = expr.op
            && let Some(field) = self.fields.iter().find(|field| field.expr == *expr)
        {
            // A relation's `oid` is its primary key, and so fixes its other columns.
            let mut oids =
                self.fields.iter().filter(|it| it.name == "oid" && keys.contains(&it.expr));
            if !oids.any(|it| it.expr.op == Op::Column(slot, 0)) {
                let rule = "must appear in the GROUP BY clause or be used in an aggregate function";
                fail!("42803", "column \"{}\" {rule}", field.name);
            }
        }
        expr.args.iter().try_for_each(|arg| self.check_grouped(arg, keys))
    }
}

/// The name that PostgreSQL gives a column, and whether that would outlast a cast.
fn column_name(expr: &ast::Expr) -> Option<(String, bool)> {
    use ast::Expr as E;
    let firm = |name: &str| Some((name.into(), true));
    let firm_name = |expr| column_name(expr).filter(|it| it.1);
    let type_name = |ty: &ast::DataType| {
        let ty = Type::parse(&ty.to_string())?;
        Some((ty.definition()?.name.trim_start_matches('_').into(), false))
    };
    match expr {
        E::Identifier(ident) => firm(&name(ident)),
        E::CompoundIdentifier(idents) => firm(&name(idents.last()?)),
        E::CompoundFieldAccess { root, access_chain } => {
            let field = access_chain.iter().rev().find_map(|access| match access {
                AccessExpr::Dot(field) => Some(field),
                AccessExpr::Subscript(_) => None,
            });
            column_name(field.unwrap_or(root))
        }
        E::Function(function) => firm(path(&function.name).last()?),
        E::Nested(expr) => column_name(expr),
        E::Cast { expr, data_type, .. } => firm_name(expr).or_else(|| type_name(data_type)),
        E::TypedString(typed) => type_name(&typed.data_type),
        E::Case { else_result, .. } => {
            else_result.as_deref().and_then(firm_name).or(Some(("case".into(), false)))
        }
        E::Subquery(query) => match query.body.as_select()?.projection.first()? {
            SelectItem::ExprWithAlias { alias, .. } => firm(&name(alias)),
            SelectItem::UnnamedExpr(expr) => firm(&column_name(expr)?.0),
            _ => None,
        },
        E::Array(_) => firm("array"),
        E::Exists { negated: false, .. } => firm("exists"),
        E::Position { .. } => firm("position"),
        E::Substring { shorthand, .. } => firm(if *shorthand { "substr" } else { "substring" }),
        E::Trim { trim_where, .. } => firm(super::expr::trim_function(trim_where.as_ref())),
        E::Ceil { .. } => firm("ceil"),
        E::Floor { .. } => firm("floor"),
        _ => None,
    }
}
