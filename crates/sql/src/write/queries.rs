//! The queries that follow from a write.

use sqlparser::ast::{self, Expr, Ident, SelectItem, TableWithJoins};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;

use crate::fusion::{UNIQUE, quoted};
use crate::statement::Statement;

/// The name of the records that have been written. No table can have it.
pub(super) const WRITTEN: &str = "#written";

/// The tree of a query, whose many other parts are as they are when left out.
fn template() -> (ast::Query, ast::Select) {
    let query = Parser::new(&GenericDialect)
        .try_with_sql("SELECT * FROM t")
        .and_then(|mut it| it.parse_query());
    let query = *query.expect("it is a query");
    let select = query.body.as_select().expect("it is a SELECT").clone();
    (
        query,
        ast::Select {
            select_token: ast::helpers::attached_token::AttachedToken::empty(),
            ..select
        },
    )
}

pub(super) fn select(
    projection: Vec<SelectItem>,
    from: Vec<TableWithJoins>,
    selection: Option<Expr>,
) -> ast::Select {
    ast::Select { projection, from, selection, ..template().1 }
}

pub(super) fn query(select: ast::Select) -> ast::Query {
    ast::Query { body: Box::new(ast::SetExpr::Select(Box::new(select))), ..template().0 }
}

pub(super) fn table(name: &str, called: Ident) -> TableWithJoins {
    let mut table = template().1.from.remove(0);
    if let ast::TableFactor::Table { name: own, alias, .. } = &mut table.relation {
        *own = quoted(name).into();
        *alias =
            Some(ast::TableAlias { explicit: true, name: called, columns: Vec::new(), at: None });
    }
    table
}

pub(super) fn column(table: &Ident, name: &str) -> Expr {
    Expr::CompoundIdentifier(vec![table.clone(), quoted(name)])
}

pub(super) fn everything_of(table: &Ident) -> SelectItem {
    let table = ast::SelectItemQualifiedWildcardKind::ObjectName(table.clone().into());
    SelectItem::QualifiedWildcard(table, Default::default())
}

/// The tables of an `UPDATE` or a `DELETE`, the one that it changes first, and its condition.
fn clauses(tree: &ast::Statement) -> Option<(Vec<TableWithJoins>, Option<Expr>)> {
    use ast::{FromTable, UpdateTableFromKind};
    match tree {
        ast::Statement::Update(ast::Update { table, from, selection, .. }) => {
            let others = from.iter().flat_map(
                |(UpdateTableFromKind::AfterSet(it) | UpdateTableFromKind::BeforeSet(it))| it,
            );
            Some(([table].into_iter().chain(others).cloned().collect(), selection.clone()))
        }
        ast::Statement::Delete(ast::Delete { from, using, selection, .. }) => {
            let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = from;
            Some((from.iter().chain(using.iter().flatten()).cloned().collect(), selection.clone()))
        }
        _ => None,
    }
}

/// What the table that a statement changes is called in it.
pub(super) fn target(statement: &Statement) -> Ident {
    if let ast::Statement::Insert(ast::Insert { table_alias: Some(called), .. }) =
        &statement.syntax.tree
    {
        return called.alias.clone();
    }
    match clauses(&statement.syntax.tree)
        .as_ref()
        .and_then(|(tables, _)| tables.first())
        .map(|it| &it.relation)
    {
        Some(ast::TableFactor::Table { alias: Some(alias), .. }) => alias.name.clone(),
        _ => quoted(statement.table()),
    }
}

/// The records that an `UPDATE` or a `DELETE` finds: their fields, their `unique()` part, and `more`.
pub(super) fn search_with(
    statement: &Statement,
    more: impl Iterator<Item = Expr>,
) -> Option<ast::Query> {
    let (tables, condition) = clauses(&statement.syntax.tree)?;
    let target = target(statement);
    let items = [column(&target, UNIQUE)].into_iter().chain(more).map(SelectItem::UnnamedExpr);
    Some(query(select(
        [everything_of(&target)].into_iter().chain(items).collect(),
        tables,
        condition,
    )))
}

/// What a write reads, if anything.
pub(crate) fn search(statement: &Statement) -> Option<ast::Query> {
    match &statement.syntax.tree {
        ast::Statement::Insert(insert) => insert
            .source
            .as_deref()
            .filter(|it| !matches!(*it.body, ast::SetExpr::Values(_)))
            .cloned(),
        _ => search_with(statement, std::iter::empty()),
    }
}
