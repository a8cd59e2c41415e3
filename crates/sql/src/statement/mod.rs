//! SQL as text and trees, the meaning of its names and operators, and their evaluation on one row.
//!
//! A *plain* query reads one table, and has only what [`syntax`] has. It is bound here to a [`Select`],
//! which the key planner and the advisor work on. Any other goes to [`fusion`](crate::fusion), which
//! comes back here for the meaning of each operator.

mod arithmetic;
pub(crate) mod bind;
pub(crate) mod coerce;
mod dialect;
mod error;
mod expr;
mod like;
pub(crate) mod lower;
mod parameters;
mod parse;
mod pattern;
pub(crate) mod plain;
pub(crate) mod respell;
pub(crate) mod rows;
mod schemas;
mod select;
pub(crate) mod syntax;
#[cfg(test)]
mod tests;
pub(crate) mod tokens;
pub(crate) mod types;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Arc, LazyLock};

pub(crate) use arithmetic::{Overflow, summand};
use easy_ext::ext;
pub(crate) use error::Fault;
pub(crate) use expr::Expr;
pub(crate) use like::fixed_ends;
use lower::Lowering;
pub use parameters::Parameter;
pub use parse::STATEMENTS;
pub(crate) use parse::Syntax;
pub use pattern::{Pattern, Use, literal, quoted};
use rowhouse_design::Design;
use rowhouse_model::TableName;
pub(crate) use rowhouse_table::SqlError;
use rowhouse_table::{Error, Reason, TableErrorExt};
use rowhouse_types::Value;
pub use select::ResultColumn;
pub(crate) use select::{Grouping, OrderTerm, Select};
use sqlparser::ast;
pub(crate) use syntax::{Function, Operator};
use syntax::{Name, SelectSyntax};
pub(crate) use tokens::is_reserved;

/// The hidden column that holds a record's row key.
pub(crate) const ROW_KEY: &str = "_key";

/// The functions that are written without brackets.
pub(crate) const NILADIC: [&str; 3] = ["current_date", "current_timestamp", "localtimestamp"];

/// Stands for the table of a query that has none.
pub(crate) static NO_TABLE: LazyLock<Design> = LazyLock::new(|| {
    Design::parse("table = 'none'\nkey = 'none'\nfields.none = 'bool'").expect("it is a design")
});

/// What a statement does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Reads records.
    Select,
    /// Adds or replaces records, as `INSERT` and `UPSERT` do.
    Insert,
    /// Removes records, as `DELETE` and `TRUNCATE` do.
    Delete,
    /// Changes some fields of records.
    Update,
    /// Creates, alters or drops a table or an index, or changes rights.
    Define,
}

/// The values of a statement's parameters.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    /// One for each.
    pub values: Vec<Value<'static>>,
    /// Those of the parameters that stand for lists, by their places.
    pub lists: BTreeMap<usize, Vec<Value<'static>>>,
}

impl From<&[Value<'_>]> for Arguments {
    fn from(values: &[Value<'_>]) -> Self {
        let values = values.iter().map(|value| value.as_ref().into_owned()).collect();
        Self { values, lists: BTreeMap::new() }
    }
}

/// One parsed statement, whose names have not yet been looked up.
#[derive(Clone, Debug)]
pub struct Statement {
    pub(crate) syntax: Arc<Syntax>,
    pub(crate) arguments: Arguments,
    /// Those that it names, the one that it changes first.
    pub(crate) tables: Vec<Name>,
    /// A query, or the search of a `DELETE` or an `UPDATE`.
    plain: Result<SelectSyntax, Fault>,
}

impl Statement {
    /// Parses one statement.
    ///
    /// # Errors
    /// If the text is not SQL, or uses something that Rowhouse does not support.
    pub fn parse(sql: &str) -> Result<Statement, SqlError> {
        Self::with_values(sql, &[])
    }

    /// Parses a statement in which each `?` stands for the next of `values`, whatever that holds. Or
    /// else `$1` stands for the first, and so on.
    ///
    /// # Errors
    /// As [`parse`](Self::parse), if there are more or fewer values than marks, or if a float is NaN.
    pub fn with_values(sql: &str, values: &[Value<'_>]) -> Result<Statement, SqlError> {
        Self::of(Syntax::parse(sql, None, &[])?.into(), values.into())
    }

    pub(crate) fn of(syntax: Arc<Syntax>, arguments: Arguments) -> Result<Statement, SqlError> {
        let (wanted, given) = (syntax.parameters(), arguments.values.len());
        if given != wanted {
            let message = format!("the statement has {wanted} of `?`, not {given}");
            let fault = Fault::new(&syntax.whole(), message).help("give one value for each `?`");
            return Err(fault.in_text(&syntax.text));
        }
        let lowering = Lowering { syntax: &syntax, arguments: &arguments };
        let plain = match &syntax.tree {
            ast::Statement::Query(query) => lowering.query(query),
            ast::Statement::Delete(ast::Delete { from, using: None, selection, .. }) => {
                let (ast::FromTable::WithFromKeyword(from) | ast::FromTable::WithoutKeyword(from)) =
                    from;
                lowering.search(from, selection.as_ref())
            }
            ast::Statement::Update(ast::Update { table, from: None, selection, .. }) => {
                lowering.search(std::slice::from_ref(table), selection.as_ref())
            }
            _ => Err(Fault::beyond_plain(&syntax.whole(), "this statement")),
        };
        if let Some(fault) = plain.as_ref().err().filter(|fault| !fault.is_beyond_plain) {
            return Err(fault.clone().in_text(&syntax.text));
        }
        Ok(Statement { tables: lowering.tables(), syntax, arguments, plain })
    }

    /// Cuts a script at its semicolons, and leaves out pieces that hold only comments.
    ///
    /// Each piece keeps the comments before it. After a quote that is never closed, the rest of the
    /// script is one piece, which then fails to parse.
    pub fn split(script: &str) -> Vec<&str> {
        tokens::statements(script, false)
    }

    /// The statement as it was written.
    pub fn text(&self) -> &str {
        &self.syntax.text
    }

    /// What it does.
    pub fn kind(&self) -> Kind {
        self.syntax.kind()
    }

    /// Whether it starts with `EXPLAIN`, and so must be described and not carried out.
    pub fn is_explain(&self) -> bool {
        self.syntax.is_explain
    }

    /// Whether it is a write with `RETURNING`.
    pub fn returns_rows(&self) -> bool {
        self.returning().is_some()
    }

    /// The name of the table that it changes, or else of the first that it reads. Empty if it has none.
    pub fn table(&self) -> &str {
        self.tables.first().map_or("", |table| &table.text)
    }

    pub(crate) fn returning(&self) -> Option<&Vec<ast::SelectItem>> {
        self.syntax.returned()
    }

    pub(crate) fn lowering(&self) -> Lowering<'_> {
        Lowering { syntax: &self.syntax, arguments: &self.arguments }
    }

    pub(crate) fn plain(&self) -> Result<&SelectSyntax, Fault> {
        self.plain.as_ref().map_err(Fault::clone)
    }

    pub(crate) fn error(&self, fault: Fault) -> SqlError {
        fault.in_text(self.text())
    }

    /// Looks up the names of a plain query, or of a search as a `SELECT *`.
    pub(crate) fn bind(&self, design: &Design) -> Result<Select, Fault> {
        Select::bind(self, self.plain()?, design)
    }
}

impl Syntax {
    pub(crate) fn returned(&self) -> Option<&Vec<ast::SelectItem>> {
        match &self.tree {
            ast::Statement::Insert(insert) => insert.returning.as_ref(),
            ast::Statement::Update(update) => update.returning.as_ref(),
            ast::Statement::Delete(delete) => delete.returning.as_ref(),
            _ => None,
        }
    }
    pub(crate) fn kind(&self) -> Kind {
        match self.tree {
            ast::Statement::Query(_) => Kind::Select,
            ast::Statement::Insert(_) => Kind::Insert,
            ast::Statement::Delete(_) | ast::Statement::Truncate(_) => Kind::Delete,
            ast::Statement::Update(_) => Kind::Update,
            _ => Kind::Define,
        }
    }
}

impl Lowering<'_> {
    pub(crate) fn tables(self) -> Vec<Name> {
        let mut tables = Vec::new();
        if let ast::Statement::Drop { names, .. } = &self.syntax.tree {
            tables.extend(names.iter().map(|name| self.table_name(name)));
        }
        let _ = ast::visit_relations(&self.syntax.tree, |name| {
            tables.push(self.table_name(name));
            ControlFlow::<()>::Continue(())
        });
        tables
    }
}

/// For Rowhouse's own crates.
#[ext(StatementExt)]
pub impl Statement {
    /// The fields that it sets, if it is an `UPDATE`.
    fn assigned(&self, design: &Design) -> Vec<String> {
        use sqlparser::ast::{self, AssignmentTarget};
        let ast::Statement::Update(update) = &self.syntax.tree else { return Vec::new() };
        let names = update.assignments.iter().flat_map(|assignment| match &assignment.target {
            AssignmentTarget::ColumnName(name) => std::slice::from_ref(name),
            AssignmentTarget::Tuple(names) => names,
        });
        let field = |name: &str| {
            design
                .field(name)
                .or(design.fields().iter().find(|it| it.name().eq_ignore_ascii_case(name)))
        };
        names
            .filter_map(|name| Some(field(&name.0.last()?.as_ident()?.value)?.name().to_owned()))
            .collect()
    }
    /// The tables that it names.
    fn table_names(&self) -> Vec<TableName> {
        self.tables.iter().filter_map(|table| TableName::new(&table.text).ok()).collect()
    }

    /// Gives the refusal of a table that is not there the place at which it is named.
    fn locate(&self, error: Error) -> Error {
        let Error::Refused(refusal) = &error else { return error };
        let is_it = |name: &&Name| refusal.message().ends_with(&format!("`{}`", name.text));
        let Some(name) =
            self.tables.iter().find(is_it).filter(|_| error.reason() == Reason::NoTable)
        else {
            return error;
        };
        let fault = Fault::new(&name.span, refusal.message()).help(refusal.help());
        self.error(fault.because(Reason::NoTable)).into()
    }
    /// Checks that the statement is about the table of `design`.
    ///
    /// # Errors
    /// If it names only others.
    fn check_table(&self, design: &Design) -> Result<(), SqlError> {
        let own = design.table();
        if self.tables.iter().any(|table| is_table_of(design, &table.text)) {
            return Ok(());
        }
        let span = self.tables.first().map_or(self.syntax.whole(), |table| table.span.clone());
        let message = format!("the design describes `{own}`, not `{}`", self.table());
        Err(self.error(Fault::new(&span, message).help(format!("did you mean `{own}`?"))))
    }
}

/// A table's name without its namespace, by which its columns may be named too.
pub(crate) fn unqualified(table: &str) -> &str {
    table.split_once(':').map_or(table, |(_, name)| name)
}

pub(crate) fn is_table_of(design: &Design, name: &str) -> bool {
    design.table().as_str().eq_ignore_ascii_case(name.trim_start_matches("default:"))
}
