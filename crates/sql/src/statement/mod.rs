//! SQL: parsing, the meaning of names under a design, and evaluation by SQLite's rules.

mod arithmetic;
mod bind;
mod coerce;
mod error;
mod expr;
mod insert;
mod like;
mod lower;
mod parse;
mod pattern;
mod select;
mod syntax;
#[cfg(test)]
mod tests;
mod tokens;

use std::sync::Arc;

pub(crate) use arithmetic::{Overflow, summand};
use easy_ext::ext;
use error::Fault;
pub(crate) use expr::Expr;
pub(crate) use like::fixed_ends;
pub use pattern::{Pattern, Use};
use rowhouse_design::Design;
pub(crate) use rowhouse_table::SqlError;
use rowhouse_types::Value;
pub use select::ResultColumn;
pub(crate) use select::{Aggregate, Grouping, OrderTerm, Select};
use syntax::Body;
pub(crate) use syntax::Function;

/// What a statement does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Reads records.
    Select,
    /// Adds or replaces records.
    Insert,
    /// Removes records.
    Delete,
}

/// One parsed statement, whose names have not yet been looked up.
#[derive(Clone, Debug)]
pub struct Statement {
    text: Arc<str>,
    explain: bool,
    table: syntax::Name,
    alias: Option<String>,
    body: Body,
}

impl Statement {
    /// Parses one `SELECT`, `INSERT` or `DELETE`.
    ///
    /// # Errors
    /// If the text is not SQL, or uses something that Rowhouse does not support.
    pub fn parse(sql: &str) -> Result<Statement, SqlError> {
        parse::statement(sql, None).map_err(|fault| fault.in_text(sql))
    }

    /// Parses a statement in which each `?` stands for the next of `values`, whatever that holds.
    ///
    /// # Errors
    /// As [`parse`](Self::parse), if there are more or fewer values than marks, or if a float is not
    /// finite.
    pub fn with_values(sql: &str, values: &[Value<'_>]) -> Result<Statement, SqlError> {
        parse::statement(sql, Some(values)).map_err(|fault| fault.in_text(sql))
    }

    /// Cuts a script at its semicolons, and leaves out pieces that hold only comments.
    ///
    /// Each piece keeps the comments before it. After a quote that is never closed, the rest of the
    /// script is one piece, which then fails to parse.
    pub fn split(script: &str) -> Vec<&str> {
        tokens::statements(script)
    }

    /// The statement as it was written.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// What it does.
    pub fn kind(&self) -> Kind {
        match self.body {
            Body::Select(_) => Kind::Select,
            Body::Insert(_) => Kind::Insert,
            Body::Delete(_) => Kind::Delete,
        }
    }

    /// Whether it starts with `EXPLAIN`, and so must be described and not carried out.
    pub fn is_explain(&self) -> bool {
        self.explain
    }

    /// The name of its table.
    pub fn table(&self) -> &str {
        &self.table.text
    }

    /// Looks up the names of a `SELECT`, or of a `DELETE` as a `SELECT *`.
    pub(crate) fn bind(&self, design: &Design) -> Result<Select, SqlError> {
        Select::bind(self, design).map_err(|fault| fault.in_text(&self.text))
    }
}

/// For Rowhouse's own crates.
#[ext(StatementExt)]
pub impl Statement {
    /// Checks that the statement is about the table of `design`.
    ///
    /// # Errors
    /// If it names another.
    fn check_table(&self, design: &Design) -> Result<(), SqlError> {
        let own = design.table();
        if own.as_str().eq_ignore_ascii_case(self.table().trim_start_matches("default:")) {
            return Ok(());
        }
        let message = format!("the design describes `{own}`, not `{}`", self.table());
        Err(Fault::new(&self.table.span, message)
            .help(format!("did you mean `{own}`?"))
            .in_text(&self.text))
    }

    /// The records of an `INSERT`, each with one value for every field of `design`.
    ///
    /// # Errors
    /// If this is no `INSERT`, a name is unknown, or a field cannot hold its value exactly.
    fn values(&self, design: &Design) -> Result<Vec<Vec<Value<'static>>>, SqlError> {
        insert::records(self, design).map_err(|fault| fault.in_text(&self.text))
    }
}
