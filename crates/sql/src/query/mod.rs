//! Running a `SELECT`, or finding the records of a `DELETE`, on any store.
//!
//! Records flow from [`cursor`]s, which follow the chosen route and apply the whole condition,
//! through an ordered [`merge`] and a [`lookup`] behind a narrow copy where those are needed, into
//! [`groups`] or straight to the [`output`].
//!
//! Invariants:
//! - A route only decides what is read. Every record is still tested in full, so no design can
//!   change an answer.
//! - In a folder, each run reads one snapshot of the table, its copies and its periods, with the
//!   design that they had then.
//! - Nothing is allocated per record unless it must be held for sorting or merging.

mod aggregate;
mod allowance;
mod conditions;
mod cursor;
mod error;
pub(crate) mod explain;
mod groups;
mod lookup;
mod merge;
mod output;
mod plan;
mod probe;
mod pushdown;
mod reader;
mod skipping;
mod stats;

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use allowance::Allowance;
use easy_ext::ext;
pub(crate) use error::{QueryError, check_stop};
pub use explain::Explanation;
use groups::Groups;
use output::Output;
use plan::Plan;
pub use probe::{Outline, Probe};
use reader::{Consumer, Reader};
use rowhouse_design::{Decoded, Design, DesignExpiry};
use rowhouse_model::{TableName, TableVersion};
use rowhouse_table::{Catalog, Error, Table, TableErrorExt};
use rowhouse_types::Value;
pub use stats::QueryStats;

use crate::StatementExt;
use crate::statement::{Kind, ResultColumn, Select, Statement};

type Result<T, E = QueryError> = std::result::Result<T, E>;

/// A statement with its plan. Each run sees the table as it is then.
pub struct Query<'a> {
    catalog: &'a Catalog,
    statement: Statement,
    /// The design to read through, if not the stored one.
    through: Option<Design>,
    prepared: Prepared,
    has_run: AtomicBool,
}

/// A plan, and the versions of the tables that it was made for.
struct Prepared {
    table: Table,
    design: Design,
    select: Select,
    plan: Plan,
    versions: Option<Vec<(TableName, Option<TableVersion>)>>,
}

impl Prepared {
    fn new(
        snapshot: &Catalog,
        statement: &Statement,
        through: Option<&Design>,
        was_stale: bool,
    ) -> rowhouse_table::Result<Self> {
        let table = match through {
            Some(design) => snapshot.table_as(design)?,
            None => snapshot.table(statement.table())?,
        };
        let design = table.design().clone();
        let select = statement.bind(&design)?;
        let has_stale_copies = was_stale || snapshot.copies_may_be_stale(&design)?;
        let plan = Plan::choose(
            snapshot.view(),
            &table,
            &select,
            statement.kind() == Kind::Delete,
            has_stale_copies,
        )?;
        Ok(Self { table, design, select, plan, versions: snapshot.view().versions() })
    }
}

/// Looks up a statement's names in the design of its table, or in `through`, and chooses what to read.
pub fn prepare<'a>(
    catalog: &'a Catalog,
    statement: &Statement,
    through: Option<&Design>,
) -> rowhouse_table::Result<Query<'a>> {
    through.map(|design| statement.check_table(design)).transpose()?;
    let prepared =
        Prepared::new(&snapshot(catalog, statement, through), statement, through, false)?;
    Ok(Query {
        catalog,
        statement: statement.clone(),
        through: through.cloned(),
        prepared,
        has_run: false.into(),
    })
}

fn snapshot(catalog: &Catalog, statement: &Statement, through: Option<&Design>) -> Catalog {
    catalog.snapshot(through.map_or(statement.table(), |design| design.table().as_str()))
}

impl Query<'_> {
    /// Calls `read` with a snapshot, and a plan that was made for it.
    fn with_snapshot<T>(
        &self,
        read: impl FnOnce(Reader<'_>, &Prepared) -> rowhouse_table::Result<T>,
    ) -> rowhouse_table::Result<T> {
        let Self { catalog, statement, prepared, .. } = self;
        let through = self.through.as_ref();
        // A writer on a cluster may begin or end while the snapshot is taken.
        let is_stale = || {
            Ok::<_, Error>(
                prepared.versions.is_some() && catalog.copies_may_be_stale(&prepared.design)?,
            )
        };
        let was_stale = is_stale()?;
        let snapshot = snapshot(catalog, statement, through);
        let view = snapshot.view();
        let is_current = match &prepared.versions {
            Some(_) => {
                prepared.versions == view.versions()
                    && (prepared.design.ttl_ms().is_none() || prepared.plan.now == view.now())
                    && !(was_stale || is_stale()?)
            }
            None => !self.has_run.swap(true, Ordering::Relaxed),
        };
        let renewed = (!is_current)
            .then(|| Prepared::new(&snapshot, statement, through, was_stale))
            .transpose()?;
        let current = renewed.as_ref().unwrap_or(prepared);
        if current.select.columns != prepared.select.columns {
            return Err(self.changed());
        }
        let mut reader = Reader::new(view, &current.design, &current.select, &current.plan);
        reader.gate.stop = Some(&catalog.resources().stop);
        let result = read(reader, current);
        // With no snapshot, all that can be done is to notice.
        if current.versions.is_none() && !catalog.still_has(&current.table)? {
            return Err(self.changed());
        }
        result
    }

    fn changed(&self) -> Error {
        Error::refused(
            format!("the table `{}` was changed during the query", self.design().table()),
            "run it again",
        )
    }

    /// The design that it reads the table through.
    pub fn design(&self) -> &Design {
        &self.prepared.design
    }

    /// The columns of the result.
    pub fn columns(&self) -> &[ResultColumn] {
        &self.prepared.select.columns
    }

    /// Hands each row of the result to `sink` as soon as it is known, until `sink` breaks.
    ///
    /// # Errors
    /// If the store fails, a row does not fit the design, or an exact result overflows.
    pub fn run(
        &self,
        mut sink: impl FnMut(&[Value<'_>]) -> ControlFlow<()>,
    ) -> rowhouse_table::Result<QueryStats> {
        self.with_snapshot(|reader, Prepared { design, select, plan, .. }| {
            let resources = self.catalog.resources();
            let allowance = Allowance(resources.group_bytes);
            let sorted = plan.route.sorted.as_ref().filter(|_| select.grouping.is_none());
            let mut output = Output::new(select, sorted, allowance, &mut sink);
            let stats = match &select.grouping {
                None => reader.read(&mut output)?,
                Some(grouping) => {
                    let (groups, stats) =
                        Groups::gather(&reader, design, grouping, resources.threads, allowance)?;
                    groups.finish(&mut output)?;
                    stats
                }
            };
            Ok(QueryStats { rows_returned: output.finish(), ..stats })
        })
    }

    /// Reads the whole result into memory.
    ///
    /// # Errors
    /// As [`Query::run`].
    pub fn rows(&self) -> rowhouse_table::Result<Vec<Vec<Value<'static>>>> {
        let mut rows = Vec::new();
        self.run(|row| {
            rows.push(row.iter().map(|value| value.as_ref().into_owned()).collect());
            ControlFlow::Continue(())
        })?;
        Ok(rows)
    }

    /// Describes the plan without running it.
    ///
    /// # Errors
    /// If the store cannot be asked for its estimates.
    pub fn explain(&self) -> rowhouse_table::Result<Explanation> {
        let Prepared { design, select, plan, .. } = &self.prepared;
        Ok(Explanation::new(self.catalog.view(), design, select, plan)?)
    }
}

/// For Rowhouse's own crates.
#[ext(QueryExt)]
pub impl Query<'_> {
    /// Hands each record that a `DELETE` or a `SELECT *` matches to `sink`, whole, until `sink` breaks.
    /// That of a `DELETE` comes with its place in the table itself, and is not deleted.
    ///
    /// # Errors
    /// As [`Query::run`].
    fn records(
        &self,
        sink: impl FnMut(&TableName, Decoded<'_>) -> ControlFlow<()>,
    ) -> rowhouse_table::Result<QueryStats> {
        let mut records = Records { sink, count: 0, stopped: false };
        let stats = self.with_snapshot(|reader, _| Ok(reader.read(&mut records)?))?;
        Ok(QueryStats { rows_returned: records.count, ..stats })
    }
}

impl std::fmt::Debug for Query<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Query").field("table", self.design().table()).finish_non_exhaustive()
    }
}

struct Records<F> {
    sink: F,
    count: u64,
    stopped: bool,
}

impl<F: FnMut(&TableName, Decoded<'_>) -> ControlFlow<()>> Consumer for Records<F> {
    fn take(&mut self, table: &TableName, found: Decoded<'_>) -> Result<()> {
        if !self.stopped {
            self.count += 1;
            self.stopped = (self.sink)(table, found).is_break();
        }
        Ok(())
    }

    fn wanted(&self) -> u64 {
        if self.stopped { 0 } else { u64::MAX }
    }
}
