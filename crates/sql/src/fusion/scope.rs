//! The columns that a name can mean at some place in a query.

use std::ops::Range;

use rowhouse_design::Field;
use rowhouse_table::Reason;
use rowhouse_types::{did_you_mean, nearest};
use sqlparser::ast;

use crate::statement::{Fault, unqualified};

#[derive(Clone, Debug)]
pub(super) struct Column {
    pub name: String,
    /// What its table is called in the query.
    pub table: Option<String>,
    /// What DataFusion is given for it.
    pub expr: ast::Expr,
    /// The field whose values it has.
    pub origin: Option<Field>,
    pub sight: Sight,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Sight {
    Open,
    /// Only with its table before it, as for those that `USING` merges.
    Qualified,
    /// Only by its name, and not by `*`.
    Hidden,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Scope {
    pub columns: Vec<Column>,
}

impl Scope {
    pub(super) fn has_table(&self, table: &str) -> bool {
        self.columns.iter().any(|column| column.is_of(table))
    }

    /// The column of that name, or failing that of that name in another case.
    pub(super) fn find(
        &self,
        table: Option<&str>,
        name: &str,
        span: &Range<usize>,
    ) -> Result<Option<&Column>, Fault> {
        let in_sight = |column: &&Column| {
            table.map_or(column.sight != Sight::Qualified, |table| column.is_of(table))
        };
        let mut found = Vec::from_iter(
            self.columns.iter().filter(in_sight).filter(|it| it.name.eq_ignore_ascii_case(name)),
        );
        for is_better in [
            |it: &Column, name: &str| it.name == name,
            |it: &Column, _: &str| it.sight != Sight::Hidden,
        ] {
            if found.iter().any(|it| is_better(it, name)) {
                found.retain(|it| is_better(it, name));
            }
        }
        match found[..] {
            [first, second, ..] => {
                let spell =
                    |it: &Column| format!("`{}.{}`", it.table.as_deref().unwrap_or("…"), it.name);
                let help = match first.table == second.table {
                    true => "give one of them another name with AS".to_owned(),
                    false => format!("write {} or {}", spell(first), spell(second)),
                };
                Err(Fault::new(span, format!("`{name}` could be several columns"))
                    .because(Reason::AmbiguousColumn)
                    .help(help))
            }
            _ => Ok(found.pop()),
        }
    }

    /// What `*` or `table.*` stands for.
    pub(super) fn all(&self, table: Option<&str>) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(move |column| column.is_among(table))
    }
}

impl Column {
    /// Whether `*` or `table.*` has it.
    pub(super) fn is_among(&self, table: Option<&str>) -> bool {
        table.map_or(self.sight == Sight::Open, |table| {
            self.is_of(table) && self.sight != Sight::Hidden
        })
    }

    pub(super) fn is_of(&self, table: &str) -> bool {
        self.table.as_ref().is_some_and(|own| {
            [own, unqualified(own)].iter().any(|it| it.eq_ignore_ascii_case(table))
        })
    }
}

pub(super) fn unknown_table(scopes: &[Scope], table: &str, span: &Range<usize>) -> Fault {
    let mut tables = Vec::from_iter(
        scopes.iter().flat_map(|it| &it.columns).filter_map(|it| it.table.as_deref()),
    );
    tables.dedup();
    let help = did_you_mean(table, tables, "tables of this query");
    Fault::new(span, format!("the query has no table called `{table}`"))
        .because(Reason::NoTable)
        .help(help)
}

pub(super) fn unknown_column(
    scopes: &[Scope],
    table: Option<&str>,
    name: &ast::Ident,
    span: &Range<usize>,
) -> Fault {
    let columns = || scopes.iter().flat_map(|scope| scope.all(table));
    let names = || columns().map(|column| column.name.as_str());
    let first = columns().find_map(|column| column.table.as_deref());
    let owner =
        first.filter(|&first| columns().all(|column| column.is_of(first))).unwrap_or("the query");
    let help = match name.quote_style.is_some() && nearest(&name.value, names()).is_none() {
        true => format!("double quotes are for names; for text, write '{}'", name.value),
        false if names().next().is_none() => "name its table after FROM".to_owned(),
        false => did_you_mean(&name.value, names(), "fields"),
    };
    Fault::new(span, format!("{owner} has no field called `{}`", name.value))
        .because(Reason::NoColumn)
        .help(help)
}
