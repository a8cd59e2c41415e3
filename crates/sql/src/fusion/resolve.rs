//! Looks up the names of a query's tables and columns, before DataFusion plans it.
//!
//! DataFusion then sees only names that are exact and unique, and no `*`, `USING` or alias of a result
//! column. So case, hidden columns and the faults in a name are treated as in a plain query.

use std::sync::Arc;

use datafusion::logical_expr::TableSource;
use rowhouse_design::Design;
use rowhouse_table::{Error, Result};
use sqlparser::ast::{self, Ident, JoinConstraint, JoinOperator, SelectItem, SetExpr, TableFactor};

use super::scope::{Column, Scope, Sight, unknown_table};
use super::sites::{Site, Use};
use super::source::{PLACE, UNIQUE};
use crate::statement::plain::{check_query, check_select, check_table};
use crate::statement::rows::{self, binary, joined};
use crate::statement::{Fault, ROW_KEY, Statement};

/// A table's design and rows, and whether its columns must be named with it.
pub(super) type Found = (Design, Arc<dyn TableSource>, bool);

pub(super) struct Resolver<'a> {
    pub statement: &'a Statement,
    find: &'a dyn Fn(&str) -> Result<Found>,
    /// By their unique names.
    pub tables: Vec<(String, Arc<dyn TableSource>)>,
    pub sites: Vec<Site>,
    /// The innermost is last.
    pub scopes: Vec<Scope>,
    /// The result columns that a name means if it is no field's, as they were written.
    pub aliases: Vec<(String, ast::Expr)>,
    /// Whether the clause at hand is worked out before any window is.
    pub is_before_windows: bool,
    /// Each common table's name as written, its unique one, and its columns.
    common: Vec<(String, String, Vec<Column>)>,
    names: usize,
}

pub(crate) fn quoted(name: impl Into<String>) -> Ident {
    Ident::with_quote('"', name)
}

impl<'a> Resolver<'a> {
    pub(super) fn new(statement: &'a Statement, find: &'a dyn Fn(&str) -> Result<Found>) -> Self {
        let (tables, sites, scopes, aliases, is_before_windows, common, names) = Default::default();
        Resolver {
            statement,
            find,
            tables,
            sites,
            scopes,
            aliases,
            is_before_windows,
            common,
            names,
        }
    }

    pub(super) fn fail(&self, fault: Fault) -> Error {
        self.statement.error(fault).into()
    }

    fn refuse<T>(&self, what: &str) -> Result<T> {
        Err(self.fail(Fault::unsupported(&self.statement.syntax.whole(), what)))
    }

    fn unique(&mut self, name: &str) -> Ident {
        self.names += 1;
        quoted(format!("{}#{}", rowhouse_types::clipped(name, 30), self.names))
    }

    /// Returns its result columns, each as the name that it has now.
    pub(super) fn query(&mut self, query: &mut ast::Query) -> Result<Vec<Column>> {
        check_query(query).or_else(|what| self.refuse(what))?;
        let (outer_tables, outer_aliases) = (self.common.len(), std::mem::take(&mut self.aliases));
        if let Some(with) = &mut query.with {
            with.cte_tables
                .iter_mut()
                .try_for_each(|table| self.common_table(table, with.recursive))?;
        }
        let order = match query.order_by.as_mut().map(|order| &mut order.kind) {
            Some(ast::OrderByKind::Expressions(terms)) => &mut terms[..],
            _ => &mut [],
        };
        let columns = match &mut *query.body {
            SetExpr::Select(select) => self.select(select, order)?,
            body => {
                let columns = self.set(body)?;
                self.scopes.push(Scope { columns: columns.clone() });
                order.iter_mut().try_for_each(|term| self.order_term(&mut term.expr, &columns))?;
                self.scopes.pop();
                columns
            }
        };
        self.limit(query)?;
        self.common.truncate(outer_tables);
        self.aliases = outer_aliases;
        Ok(columns)
    }

    fn limit(&mut self, query: &mut ast::Query) -> Result<()> {
        let (mut limit, mut offset) = match query.limit_clause.take() {
            Some(ast::LimitClause::LimitOffset { limit, offset, .. }) => {
                (limit, offset.map(|it| it.value))
            }
            Some(ast::LimitClause::OffsetCommaLimit { offset, limit }) => {
                (Some(limit), Some(offset))
            }
            None => (None, None),
        };
        if let Some(fetch) = query.fetch.take() {
            limit = Some(
                fetch.quantity.unwrap_or(ast::Expr::value(ast::Value::Number("1".into(), false))),
            );
        }
        let scopes = std::mem::take(&mut self.scopes);
        limit.iter_mut().chain(&mut offset).try_for_each(|count| self.expr(count, Use::Count))?;
        self.scopes = scopes;
        let offset = offset.map(|value| ast::Offset { value, rows: ast::OffsetRows::None });
        query.limit_clause =
            Some(ast::LimitClause::LimitOffset { limit, offset, limit_by: Vec::new() });
        Ok(())
    }

    fn common_table(&mut self, table: &mut ast::Cte, is_recursive: bool) -> Result<()> {
        let name = self.unique(&table.alias.name.value);
        let alias = std::mem::replace(&mut table.alias, alias_of(name.clone()));
        let entry = |this: &Self, mut columns: Vec<Column>| {
            this.rename(&mut columns, &alias)
                .map(|()| (alias.name.value.clone(), name.value.clone(), columns))
        };
        let ast::Query { body, order_by: None, limit_clause: None, with: None, .. } =
            &mut *table.query
        else {
            let columns = self.query(&mut table.query)?;
            return entry(self, columns).map(|entry| self.common.push(entry));
        };
        let (columns, rest) = match &mut **body {
            SetExpr::SetOperation { left, right, .. } if is_recursive => {
                (self.set(left)?, Some(right))
            }
            _ => (self.query(&mut table.query)?, None),
        };
        let columns = columns
            .into_iter()
            .map(|it| Column { origin: it.origin.filter(|_| rest.is_none()), ..it });
        self.common.push(entry(self, columns.collect())?);
        rest.map_or(Ok(()), |rest| self.set(rest).map(drop))
    }

    fn rename(&self, columns: &mut [Column], alias: &ast::TableAlias) -> Result<()> {
        let mut shown = columns.iter_mut().filter(|column| column.sight == Sight::Open);
        for ast::TableAliasColumnDef { name, .. } in &alias.columns {
            let surplus = || {
                self.fail(Fault::new(
                    &self.statement.syntax.places.range(name.span),
                    "there are more names than columns",
                ))
            };
            shown.next().ok_or_else(surplus)?.name = name.value.clone();
        }
        Ok(())
    }

    fn set(&mut self, body: &mut SetExpr) -> Result<Vec<Column>> {
        match body {
            SetExpr::Select(select) => self.select(select, &mut []),
            SetExpr::Query(query) => self.query(query),
            SetExpr::SetOperation { left, right, set_quantifier, .. } => {
                if set_quantifier.to_string().contains("NAME") {
                    return self.refuse("BY NAME");
                }
                let mut columns = self.set(left)?;
                for (column, other) in columns.iter_mut().zip(self.set(right)?) {
                    column
                        .origin
                        .take_if(|own| other.origin.as_ref().is_none_or(|it| it.ty() != own.ty()));
                }
                Ok(columns)
            }
            SetExpr::Values(values) => {
                let mut cells = values.rows.iter_mut().flat_map(|row| &mut row.content);
                cells.try_for_each(|cell| self.expr(cell, Use::Value))?;
                let width = values.rows.first().map_or(0, |row| row.content.len());
                let column = |number| {
                    result(format!("column{number}"), quoted(format!("column{number}")), None)
                };
                Ok((1..=width).map(column).collect())
            }
            _ => self.refuse("a write or TABLE within a query"),
        }
    }

    fn select(
        &mut self,
        select: &mut ast::Select,
        order: &mut [ast::OrderByExpr],
    ) -> Result<Vec<Column>> {
        check_select(select).or_else(|what| self.refuse(what))?;
        let mut scope = Scope::default();
        let was_before_windows = std::mem::replace(&mut self.is_before_windows, true);
        for tables in &mut select.from {
            let more = self.joins(tables, &scope)?;
            self.add(&mut scope, more)?;
        }
        self.scopes.push(scope);
        self.aliases.clear();
        self.is_before_windows = false;
        let items = self.items(select)?;
        let mut columns = Vec::new();
        select.projection.clear();
        for (name, item, _) in &items {
            let (origin, alias, mut expr) = (self.origin(item), self.unique(name), item.clone());
            self.expr(&mut expr, Use::Value)?;
            select.projection.push(SelectItem::ExprWithAlias { expr, alias: alias.clone() });
            columns.push(result(name.clone(), alias, origin));
        }
        let aliased = items.iter().filter(|(_, _, has_alias)| *has_alias);
        self.aliases = aliased.map(|(name, item, _)| (name.clone(), item.clone())).collect();

        select.qualify.iter_mut().try_for_each(|it| self.expr(it, Use::Condition))?;
        self.is_before_windows = true;
        select.selection.iter_mut().for_each(rows::join_subqueries);
        [&mut select.selection, &mut select.having]
            .into_iter()
            .flatten()
            .try_for_each(|condition| self.expr(condition, Use::Condition))?;
        if let ast::GroupByExpr::Expressions(keys, _) = &mut select.group_by {
            for key in keys {
                if let Some(place) = self.position(key, items.len())? {
                    *key = items[place].1.clone();
                }
                self.expr(key, Use::Key)?;
            }
        }
        self.is_before_windows = false;
        for ast::NamedWindowDefinition(_, window) in &mut select.named_window {
            self.parts(window, Use::Value)?;
        }
        let distinct = if let Some(ast::Distinct::On(keys)) = &mut select.distinct {
            &mut keys[..]
        } else {
            &mut []
        };
        let is_distinct_on = !distinct.is_empty();
        for term in distinct.iter_mut().chain(order.iter_mut().map(|term| &mut term.expr)) {
            match self.result_column(term, &columns)? {
                Some(place) if !is_distinct_on => *term = columns[place].expr.clone(),
                Some(place) => {
                    *term = items[place].1.clone();
                    self.expr(term, Use::Value)?;
                }
                None => self.expr(term, Use::Value)?,
            }
        }
        self.scopes.pop();
        self.aliases.clear();
        self.is_before_windows = was_before_windows;
        Ok(columns)
    }

    /// Each result column's name and expression, and whether that name is an alias.
    fn items(&mut self, select: &ast::Select) -> Result<Vec<(String, ast::Expr, bool)>> {
        let syntax = &self.statement.syntax;
        let spans = syntax.items(select);
        let mut items = Vec::new();
        for (at, item) in select.projection.iter().enumerate() {
            let span = spans.get(at).cloned().unwrap_or_default();
            let table = match item {
                SelectItem::ExprWithAlias { expr, alias } => {
                    items.push((alias.value.clone(), expr.clone(), true));
                    continue;
                }
                SelectItem::UnnamedExpr(expr) => {
                    let own = self.column(expr)?.map(|column| column.name);
                    items.push((
                        own.unwrap_or_else(|| syntax.text[span].to_owned()),
                        expr.clone(),
                        false,
                    ));
                    continue;
                }
                SelectItem::Wildcard(_) => None,
                SelectItem::QualifiedWildcard(
                    ast::SelectItemQualifiedWildcardKind::ObjectName(name),
                    _,
                ) => Some(self.statement.lowering().table_name(name).text),
                _ => return self.refuse("this result column"),
            };
            let scope = self.scopes.last().expect("a SELECT has one");
            if scope.all(table.as_deref()).next().is_none() {
                return Err(self.fail(unknown_table(
                    &self.scopes,
                    table.as_deref().unwrap_or("*"),
                    &span,
                )));
            }
            let shown =
                scope.columns.iter().enumerate().filter(|(_, it)| it.is_among(table.as_deref()));
            items.extend(shown.map(|(place, it)| {
                (it.name.clone(), super::expressions::nth_column(place), false)
            }));
        }
        Ok(items)
    }

    /// The result column that a number counts to.
    fn position(&self, term: &ast::Expr, columns: usize) -> Result<Option<usize>> {
        let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), span }) =
            term
        else {
            return Ok(None);
        };
        let fault = || {
            let span = self.statement.syntax.places.range(*span);
            Fault::new(&span, format!("there is no result column {digits}"))
                .help(format!("count from 1 to {columns}"))
        };
        let place = digits.parse::<usize>().ok().filter(|place| (1..=columns).contains(place));
        place.map(|place| Some(place - 1)).ok_or_else(|| self.fail(fault()))
    }

    /// In an `ORDER BY`, the name of a result column comes before that of a field.
    fn result_column(&self, term: &ast::Expr, columns: &[Column]) -> Result<Option<usize>> {
        match term {
            ast::Expr::Identifier(name) => {
                Ok(columns.iter().position(|it| it.name.eq_ignore_ascii_case(&name.value)))
            }
            _ => self.position(term, columns.len()),
        }
    }

    fn order_term(&mut self, term: &mut ast::Expr, columns: &[Column]) -> Result<()> {
        match self.result_column(term, columns)? {
            Some(place) => *term = columns[place].expr.clone(),
            None => self.expr(term, Use::Value)?,
        }
        Ok(())
    }

    fn add(&self, scope: &mut Scope, more: Scope) -> Result<()> {
        let mut tables =
            Vec::from_iter(more.columns.iter().filter_map(|column| column.table.as_deref()));
        tables.dedup();
        if let Some(table) = tables.into_iter().find(|table| scope.has_table(table)) {
            let fault = Fault::new(
                &self.statement.syntax.whole(),
                format!("two tables are called `{table}`"),
            );
            return Err(self.fail(fault.help("give one of them an alias")));
        }
        scope.columns.extend(more.columns);
        Ok(())
    }

    /// `before` is what a `LATERAL` subquery sees beside the tables to its left here.
    fn joins(&mut self, tables: &mut ast::TableWithJoins, before: &Scope) -> Result<Scope> {
        use JoinOperator::*;
        let mut scope = self.table(&mut tables.relation, [before, &Scope::default()])?;
        for join in &mut tables.joins {
            let mut right = self.table(&mut join.relation, [before, &scope])?;
            let (keeps_left, keeps_right, constraint) = match &mut join.join_operator {
                Join(it) | Inner(it) | CrossJoin(it) | Left(it) | LeftOuter(it) => {
                    (true, false, it)
                }
                Right(it) | RightOuter(it) => (false, true, it),
                FullOuter(it) => (true, true, it),
                _ => return self.refuse("this kind of join"),
            };
            let shared = match constraint {
                JoinConstraint::Using(names) => {
                    names.iter().map(|it| self.statement.lowering().table_name(it).text).collect()
                }
                JoinConstraint::Natural => {
                    let is_shared = |name: &String| {
                        right.all(None).any(|it| it.name.eq_ignore_ascii_case(name))
                    };
                    scope.all(None).map(|column| column.name.clone()).filter(is_shared).collect()
                }
                _ => Vec::new(),
            };
            let (mut merged, mut equalities) = (Vec::new(), Vec::new());
            for name in shared {
                let [a, b] =
                    [self.take_shared(&mut scope, &name)?, self.take_shared(&mut right, &name)?];
                let expr = match (keeps_left, keeps_right) {
                    (true, true) => {
                        super::expressions::call("coalesce", vec![a.expr.clone(), b.expr.clone()])
                    }
                    (true, false) => a.expr.clone(),
                    _ => b.expr.clone(),
                };
                merged.push(Column { table: None, expr, ..a.clone() });
                let [left, right] = [0, 1].map(super::expressions::nth_column);
                let mut equality = binary(left, ast::BinaryOperator::Eq, right);
                self.within(Scope { columns: vec![a, b] }, &mut equality)?;
                equalities.push(equality);
            }
            self.add(&mut scope, right)?;
            scope.columns.splice(..0, merged);
            match constraint {
                JoinConstraint::On(condition) => self.within(scope.clone(), condition)?,
                JoinConstraint::None => {}
                _ => {
                    *constraint = joined(&ast::BinaryOperator::And, equalities)
                        .map_or(JoinConstraint::None, JoinConstraint::On)
                }
            }
        }
        Ok(scope)
    }

    fn within(&mut self, scope: Scope, condition: &mut ast::Expr) -> Result<()> {
        self.scopes.push(scope);
        self.expr(condition, Use::Condition).map(|()| drop(self.scopes.pop()))
    }

    fn take_shared(&self, side: &mut Scope, name: &str) -> Result<Column> {
        let whole = self.statement.syntax.whole();
        let lacking =
            || Fault::new(&whole, format!("a side of the join has no column called `{name}`"));
        let found =
            side.find(None, name, &whole).and_then(|found| found.cloned().ok_or_else(lacking));
        let found = found.map_err(|fault| self.fail(fault))?;
        side.columns
            .iter_mut()
            .filter(|it| it.expr == found.expr)
            .for_each(|it| it.sight = Sight::Qualified);
        Ok(found)
    }

    fn table(&mut self, table: &mut TableFactor, beside: [&Scope; 2]) -> Result<Scope> {
        check_table(table).or_else(|what| self.refuse(what))?;
        let (written, mut columns, alias) = match table {
            TableFactor::Derived { lateral, subquery, alias, .. } => {
                let seen =
                    beside.iter().filter(|_| *lateral).flat_map(|scope| scope.columns.clone());
                self.scopes.push(Scope { columns: seen.collect() });
                let columns = self.query(subquery)?;
                self.scopes.pop();
                (String::new(), columns, alias)
            }
            TableFactor::Table { name, alias, args: Some(arguments), .. } => {
                self.parts(&mut arguments.args, Use::Value)?;
                let function = self.statement.lowering().table_name(name).text.to_lowercase();
                let own = alias.as_ref().map_or(&function, |alias| &alias.name.value).clone();
                let hidden = Column {
                    sight: Sight::Hidden,
                    ..result("value".into(), quoted("value"), None)
                };
                *name = Ident::new(&function).into();
                (function, vec![result(own, quoted("value"), None), hidden], alias)
            }
            TableFactor::Table { name, alias, .. } => {
                let written = self.statement.lowering().table_name(name).text;
                let common = self
                    .common
                    .iter()
                    .rfind(|(own, ..)| own.eq_ignore_ascii_case(&written))
                    .cloned();
                let (unique, columns) = match common {
                    Some((_, unique, columns)) => (unique, columns),
                    None => self.stored(&written)?,
                };
                *name = quoted(unique).into();
                (written, columns, alias)
            }
            TableFactor::NestedJoin { table_with_joins, .. } => {
                return self.joins(table_with_joins, beside[0]);
            }
            _ => return self.refuse("this kind of table"),
        };
        if alias
            .as_ref()
            .is_some_and(|it| it.name.value == rows::ROWS && it.columns.len() != columns.len())
        {
            let message = "a row value is compared only with one of as many values";
            return Err(self.fail(Fault::new(&self.statement.syntax.whole(), message)));
        }
        alias.iter().try_for_each(|alias| self.rename(&mut columns, alias))?;
        let called = alias.take().map_or(written, |alias| alias.name.value);
        let unique = self.unique(&called);
        for column in &mut columns {
            if let ast::Expr::Identifier(own) = &column.expr {
                column.expr = ast::Expr::CompoundIdentifier(vec![unique.clone(), own.clone()]);
            }
            column.table = Some(called.clone()).filter(|called| !called.is_empty());
        }
        *alias = Some(alias_of(unique));
        Ok(Scope { columns })
    }

    fn stored(&mut self, table: &str) -> Result<(String, Vec<Column>)> {
        let (design, source, must_be_named) = (self.find)(table)?;
        let sight = if must_be_named { Sight::Qualified } else { Sight::Open };
        let field = |field: &rowhouse_design::Field| Column {
            sight,
            ..result(field.name().to_owned(), quoted(field.name()), Some(field.clone()))
        };
        let mut columns = Vec::from_iter(design.fields().iter().map(field));
        let schema = source.schema();
        for (name, own) in [(ROW_KEY, &*format!("#{ROW_KEY}")), (UNIQUE, UNIQUE), (PLACE, PLACE)] {
            let hidden =
                Column { sight: Sight::Hidden, ..result(name.to_owned(), quoted(own), None) };
            columns.extend(schema.index_of(own).ok().map(|_| hidden));
        }
        let unique = self.unique(table).value;
        self.tables.push((unique.clone(), source));
        Ok((unique, columns))
    }
}

fn result(name: String, own: Ident, origin: Option<rowhouse_design::Field>) -> Column {
    Column { name, table: None, expr: ast::Expr::Identifier(own), origin, sight: Sight::Open }
}

fn alias_of(name: Ident) -> ast::TableAlias {
    ast::TableAlias { explicit: true, name, columns: Vec::new(), at: None }
}
