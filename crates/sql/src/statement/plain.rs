//! Picks out the *plain* statements: those on one table, with only what [`syntax`](super::syntax) has.

use sqlparser::ast::{self, Spanned};

use super::error::Fault;
use super::lower::Lowering;
use super::syntax::{Item, Name, Ordered, SelectSyntax};

type Plain<T> = Result<T, Fault>;

impl Lowering<'_> {
    fn not_plain<T>(self, what: &str) -> Plain<T> {
        Err(Fault::beyond_plain(&self.syntax.whole(), what))
    }

    pub(crate) fn query(self, query: &ast::Query) -> Plain<SelectSyntax> {
        let ast::SetExpr::Select(select) = &*query.body else {
            return self.not_plain("a set operation");
        };
        check_query(query).map_err(|what| Fault::unsupported(&self.syntax.whole(), what))?;
        if query.with.is_some() || query.fetch.is_some() {
            return self.not_plain("WITH or FETCH");
        }
        let ordered = |ast::OrderByExpr { expr, options, .. }: &ast::OrderByExpr| {
            let (descending, nulls_first) = (options.asc == Some(false), options.nulls_first);
            Ok(Ordered { node: self.node(expr)?, descending, nulls_first })
        };
        let order_by = match query.order_by.as_ref().map(|order| &order.kind) {
            Some(ast::OrderByKind::Expressions(terms)) => {
                terms.iter().map(ordered).collect::<Plain<_>>()?
            }
            _ => Vec::new(),
        };
        let (limit, offset) = match &query.limit_clause {
            Some(ast::LimitClause::LimitOffset { limit, offset, .. }) => {
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
            Some(ast::LimitClause::OffsetCommaLimit { offset, limit }) => {
                (Some(limit), Some(offset))
            }
            None => (None, None),
        };
        let (limit, offset) = (self.optional(limit)?, self.optional(offset)?);
        Ok(SelectSyntax { order_by, limit, offset, ..self.select(select)? })
    }

    fn select(self, select: &ast::Select) -> Plain<SelectSyntax> {
        check_select(select).map_err(|what| Fault::unsupported(&self.syntax.whole(), what))?;
        let ast::GroupByExpr::Expressions(keys, _) = &select.group_by else {
            return self.not_plain("GROUP BY ALL");
        };
        if matches!(select.distinct, Some(ast::Distinct::On(_))) {
            return self.not_plain("DISTINCT ON");
        }
        if !select.named_window.is_empty() || select.qualify.is_some() {
            return self.not_plain("a window");
        }
        let spans = self.syntax.items(select);
        let item = |(at, item): (usize, &ast::SelectItem)| {
            let span = spans.get(at).cloned().unwrap_or(self.syntax.whole());
            match item {
                ast::SelectItem::Wildcard(_) => Ok(Item::Everything(None, span)),
                ast::SelectItem::QualifiedWildcard(
                    ast::SelectItemQualifiedWildcardKind::ObjectName(table),
                    _,
                ) => Ok(Item::Everything(Some(self.table_name(table)), span)),
                ast::SelectItem::UnnamedExpr(expr) => {
                    Ok(Item::One(super::syntax::Node { span, ..self.node(expr)? }, None))
                }
                ast::SelectItem::ExprWithAlias { expr, alias } => {
                    Ok(Item::One(self.node(expr)?, Some(alias.value.clone())))
                }
                _ => self.not_plain("this result column"),
            }
        };
        let items: Vec<_> = select.projection.iter().enumerate().map(item).collect::<Plain<_>>()?;
        // PostgreSQL's clients expect a boolean, where a plain statement gives 1 or 0.
        let is_truth =
            |item: &Item| matches!(item, Item::One(node, _) if node.shape.is_condition());
        if self.syntax.is_postgres && items.iter().any(is_truth) {
            return self.not_plain("a condition as a result");
        }
        Ok(SelectSyntax {
            distinct: select.distinct == Some(ast::Distinct::Distinct),
            items,
            group_by: keys.iter().map(|key| self.node(key)).collect::<Plain<_>>()?,
            having: self.optional(select.having.as_ref())?,
            ..self.search(&select.from, select.selection.as_ref())?
        })
    }

    /// All fields of the records that match.
    pub(crate) fn search(
        self,
        from: &[ast::TableWithJoins],
        filter: Option<&ast::Expr>,
    ) -> Plain<SelectSyntax> {
        let [ast::TableWithJoins { relation, joins }] = from else {
            return self.not_plain(if from.is_empty() { "a query of no table" } else { "a JOIN" });
        };
        let ast::TableFactor::Table { alias, args: None, .. } = relation else {
            return self.not_plain("a subquery");
        };
        check_table(relation)
            .map_err(|what| Fault::unsupported(&self.syntax.span(relation), what))?;
        if !joins.is_empty() || alias.as_ref().is_some_and(|alias| !alias.columns.is_empty()) {
            return self.not_plain("a JOIN");
        }
        Ok(SelectSyntax {
            alias: alias.as_ref().map(|alias| alias.name.value.clone()),
            items: vec![Item::Everything(None, self.syntax.whole())],
            filter: self.optional(filter)?,
            ..SelectSyntax::default()
        })
    }

    /// A name in several parts is one name with dots in it.
    pub(crate) fn table_name(self, name: &ast::ObjectName) -> Name {
        let parts = name.0.iter().filter_map(|part| Some(part.as_ident()?.value.as_str()));
        let text = Vec::from_iter(parts).join(".");
        Name { text, quoted: true, span: self.syntax.places.range(name.span()) }
    }
}

/// Names a clause that `sqlparser` reads and Rowhouse does not have.
pub(crate) fn first_present(clauses: &[(bool, &'static str)]) -> Result<(), &'static str> {
    clauses.iter().find(|(is_there, _)| *is_there).map_or(Ok(()), |(_, name)| Err(name))
}

pub(crate) fn check_query(query: &ast::Query) -> Result<(), &'static str> {
    let limits_by = |limit: &ast::LimitClause| matches!(limit, ast::LimitClause::LimitOffset { limit_by, .. } if !limit_by.is_empty());
    first_present(&[
        (!query.locks.is_empty() || query.for_clause.is_some(), "this form of FOR"),
        (query.limit_clause.as_ref().is_some_and(limits_by), "LIMIT BY"),
        (query.fetch.as_ref().is_some_and(|it| it.percent || it.with_ties), "this form of FETCH"),
    ])
}

pub(crate) fn check_select(select: &ast::Select) -> Result<(), &'static str> {
    first_present(&[
        (select.into.is_some(), "SELECT INTO"),
        (!select.lateral_views.is_empty(), "LATERAL VIEW"),
        (select.value_table_mode.is_some(), "SELECT AS"),
    ])
}

pub(crate) fn check_table(table: &ast::TableFactor) -> Result<(), &'static str> {
    match table {
        ast::TableFactor::Table { with_hints, with_ordinality, sample, .. } => first_present(&[
            (!with_hints.is_empty(), "a table hint"),
            (*with_ordinality, "WITH ORDINALITY"),
            (sample.is_some(), "TABLESAMPLE"),
        ]),
        ast::TableFactor::Derived { sample, .. } => {
            first_present(&[(sample.is_some(), "TABLESAMPLE")])
        }
        ast::TableFactor::NestedJoin { alias, .. } => {
            first_present(&[(alias.is_some(), "an alias of a join")])
        }
        _ => Err("this kind of table"),
    }
}
