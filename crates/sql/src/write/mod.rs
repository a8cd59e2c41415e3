//! Statements that change records or tables. Each is all or nothing, with its copies.
//!
//! One that writes what follows from what it reads holds up the table's other writers meanwhile, and
//! reads a snapshot, so that it never meets its own writes.

mod change;
mod copy;
mod define;
mod grant;
mod insert;
mod put;
mod queries;
mod values;

use std::ops::ControlFlow;

pub use copy::{CopyIn, CopyShare};
pub(crate) use put::Put;
pub(crate) use queries::search;
use rowhouse_design::{Design, Unique};
use rowhouse_model::Rights;
use rowhouse_table::{Catalog, Counts, Demand, Error, Result, TableErrorExt};
use rowhouse_types::Value;
use sqlparser::ast;

use crate::fusion::{Given, Planned};
use crate::query::{Moment, RowSink, collect};
use crate::statement::plain::first_present;
use crate::statement::{Fault, Kind, ResultColumn, Statement};

const LOGGED_CHARACTERS: usize = 500;

type Record = Vec<Value<'static>>;

/// What a write did, and what its `RETURNING` gives.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Written {
    /// What became of the records. Those that an `UPDATE` changed count as replaced.
    pub counts: Counts,
    /// How many records it inserted, updated or deleted, whether or not that changed them.
    pub records: u64,
    /// The columns of `rows`.
    pub columns: Vec<ResultColumn>,
    /// One for each record that was inserted, updated or deleted.
    pub rows: Vec<Vec<Value<'static>>>,
}

/// Carries out any statement but a query, all or nothing.
pub fn execute(catalog: &Catalog, statement: &Statement) -> Result<Written> {
    let write = Write { catalog, statement };
    if statement.is_explain() || statement.kind() == Kind::Select {
        return Err(Error::refused("this statement changes nothing", "run it as a query"));
    }
    write.rights().map_or(Ok(()), |rights| catalog.authorize(statement.table(), rights))?;
    statement.syntax.with_stack(|| match &statement.syntax.tree {
        ast::Statement::Insert(insert) => write.insert(insert),
        ast::Statement::Update(update) => write.update(update),
        ast::Statement::Delete(delete) => write.delete(delete),
        ast::Statement::Truncate(truncate) => write.truncate(truncate),
        other => {
            write.define(other)?;
            let text = rowhouse_types::clipped(statement.text().trim(), LOGGED_CHARACTERS);
            catalog.authority().inspect(|it| it.note_change(format_args!("{text:?}")));
            Ok(Written::default())
        }
    })
}

/// The columns of a write's `RETURNING`.
pub fn returned_columns(catalog: &Catalog, statement: &Statement) -> Result<Vec<ResultColumn>> {
    let table = catalog.table(statement.table())?;
    let called = queries::target(statement);
    let returning = || Write { catalog, statement }.returning(table.design(), Some(&called), &[]);
    Ok(statement.syntax.with_stack(returning)?.columns)
}

#[derive(Clone, Copy)]
struct Write<'a> {
    catalog: &'a Catalog,
    statement: &'a Statement,
}

/// Counts the records that a statement keeps in memory until it ends.
struct Kept<'a>(&'a Catalog, std::cell::Cell<usize>);

impl Kept<'_> {
    /// Twice, for what is made of it.
    fn count(&self, record: &[Value<'_>]) -> Result<()> {
        let bytes = record.iter().map(|it| size_of_val(it) + it.as_bytes().map_or(0, <[u8]>::len));
        self.1.set(self.1.get() + 2 * bytes.sum::<usize>());
        self.0.resources().hold(Demand::Rows(self.1.get()))
    }
}

impl<'a> Write<'a> {
    /// What it needs on the table whose records it changes. What it reads is checked where that is
    /// looked up, and a change of schema once its table is known.
    fn rights(self) -> Option<Rights> {
        match &self.statement.syntax.tree {
            ast::Statement::Insert(insert) if !insert::shows_stored(insert) => Some(Rights::WRITE),
            _ => (self.statement.kind() != Kind::Define).then_some(Rights::READ | Rights::WRITE),
        }
    }

    fn kept(self) -> Kept<'a> {
        Kept(self.catalog, 0.into())
    }
    fn fail(self, fault: Fault) -> Error {
        self.statement.error(fault).into()
    }

    fn refuse_any(self, clauses: &[(bool, &'static str)]) -> Result<()> {
        first_present(clauses)
            .map_err(|what| self.fail(Fault::unsupported(&self.statement.syntax.whole(), what)))
    }

    fn moment(self) -> Result<Moment> {
        Moment::take(self.catalog, self.statement, None)
    }

    /// Hands each row of a query to `take`, until that fails.
    fn for_each_row(
        self,
        planned: Planned<'_>,
        mut take: impl FnMut(&[Value<'_>]) -> Result<()>,
    ) -> Result<()> {
        let mut outcome = Ok(());
        let sink: RowSink<'_> = &mut |row| {
            outcome = take(row);
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        planned.run(sink).and(outcome)
    }

    /// The `RETURNING` of these records. It comes before the commit, which its failure prevents.
    fn returning(
        self,
        design: &Design,
        alias: Option<&ast::Ident>,
        records: &[Record],
    ) -> Result<Written> {
        let Some(items) = self.statement.returning() else { return Ok(Written::default()) };
        let mut select = queries::select(
            items.clone(),
            vec![queries::table(
                queries::WRITTEN,
                alias.cloned().unwrap_or(crate::fusion::quoted(self.statement.table())),
            )],
            None,
        );
        if let Some(token) = self.statement.syntax.returning() {
            select.select_token = token.clone().into();
        }
        let given = [Given { name: queries::WRITTEN, design, records, must_be_named: false }];
        let planned =
            Planned::general(&self.moment()?, self.statement, queries::query(select), &given)?;
        let columns = planned.columns.clone();
        Ok(Written { columns, rows: collect(|sink| planned.run(sink))?, ..Written::default() })
    }
}

fn owned(values: &[Value<'_>]) -> Record {
    values.iter().map(|value| value.as_ref().into_owned()).collect()
}

/// What is the same for two records just if their identity is.
fn identity(design: &Design, record: &[Value<'_>]) -> String {
    use rowhouse_design::DesignExt;
    format!("{:?}", Vec::from_iter(design.main().key_fields().iter().map(|&field| &record[field])))
}

pub(crate) fn packed_unique(Unique { digest, number }: Unique) -> Value<'static> {
    Value::Bytes([&digest.to_le_bytes()[..], &number.to_le_bytes()].concat().into())
}

fn unpacked_unique(value: &Value<'_>) -> Option<Unique> {
    let (digest, number) = value.as_bytes()?.split_first_chunk()?;
    Some(Unique {
        digest: u64::from_le_bytes(*digest),
        number: u32::from_le_bytes(number.try_into().ok()?),
    })
}
