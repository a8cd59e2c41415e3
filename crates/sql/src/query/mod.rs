//! Running a query, or the search of a write.
//!
//! A plain query that needs no operator is answered [directly](direct), from a plan that is kept for as
//! long as it holds. All others run on [DataFusion](crate::fusion).
//!
//! In a folder, each run reads one snapshot of its tables, their copies and their periods, with the
//! designs that they had then.

mod direct;
mod get;
mod keyed;
mod moment;
mod prepared;
mod shape;

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use direct::Direct;
use easy_ext::ext;
use keyed::Keyed;
pub(crate) use moment::Moment;
pub use prepared::{Prepared, Template};
use rowhouse_design::ranges::Access;
use rowhouse_design::{Decoded, Design, DesignExpiry};
use rowhouse_model::{ErrorKind, TableName, TableVersion};
use rowhouse_table::{Catalog, Error, Result, Table, WriterExt};
use rowhouse_types::Value;
use sqlparser::ast;

use crate::StatementExt;
use crate::fusion::Planned;
use crate::scan::{Consumer, Cost, Enough, Explanation, Plan, QueryError, QueryStats, Reader};
pub use crate::statement::Arguments;
use crate::statement::{Expr, Fault, Kind, NO_TABLE, ResultColumn, Select, Statement};

pub(crate) type RowSink<'a> = &'a mut dyn FnMut(&[Value<'_>]) -> ControlFlow<()>;

/// A statement with its plan. Each run sees the tables as they are then.
pub struct Query<'a> {
    catalog: &'a Catalog,
    statement: Statement,
    /// The design to read through, if not the stored one.
    through: Option<Design>,
    design: Design,
    columns: Vec<ResultColumn>,
    /// Only a plain statement has one.
    chosen: Option<Chosen>,
    has_run: AtomicBool,
}

/// A plan, and the versions of the tables that it was made for.
pub(crate) struct Chosen {
    pub table: Table,
    pub select: Select,
    pub plan: Plan,
    versions: Option<Vec<(TableName, Option<TableVersion>)>>,
}

impl Chosen {
    /// `None` if the statement is not plain.
    pub(crate) fn new(moment: &Moment, statement: &Statement) -> Result<Option<Self>> {
        if statement.plain().is_err() {
            return Ok(None);
        }
        let table = moment.table(statement.table())?;
        let select = match statement.bind(table.design()) {
            Err(fault) if fault.is_beyond_plain => return Ok(None),
            bound => bound.map_err(|fault| statement.error(fault))?,
        };
        if statement.kind() != Kind::Select {
            shape::note(&moment.snapshot, table.design(), &select, || {
                statement.assigned(table.design())
            });
        }
        let is_stale = moment.has_stale_copies(table.design())?;
        let plan = Plan::choose(
            &moment.snapshot,
            &table,
            &select,
            statement.kind() != Kind::Select,
            is_stale,
        )?;
        Ok(Some(Self { table, select, plan, versions: moment.snapshot.view().versions() }))
    }

    #[inline]
    fn run(
        &self,
        moment: &Moment,
        statement: &Statement,
        plan: &Plan,
        sink: RowSink<'_>,
    ) -> Result<Cost> {
        shape::note(&moment.snapshot, self.table.design(), &self.select, Vec::new);
        if !direct::suffices(&self.select, plan) {
            return Planned::plain(moment, statement, &self.table, &self.select, plan)?.run(sink);
        }
        let mut direct = Direct::new(&self.select, sink);
        let stats = self.reader(moment, plan).read(&mut direct)?;
        moment.snapshot.check_unswapped()?;
        Ok(Cost::of(vec![(self.table.design().table().clone(), stats)], direct.returned))
    }

    fn reader<'a>(&'a self, moment: &'a Moment, plan: &'a Plan) -> Reader<'a> {
        let is_one_row =
            || plan.order == 0 && plan.route.access == Access::Get && plan.route.range_count() == 1;
        let catalog = moment.live.as_ref().filter(|_| is_one_row()).unwrap_or(&moment.snapshot);
        let mut reader = Reader::new(catalog.view(), self.table.design(), &self.select, plan);
        reader.gate.stop = Some(&moment.snapshot.resources().stop);
        reader
    }

    /// Hands each record that matches to `sink`, whole, until that breaks.
    pub(crate) fn records(
        &self,
        moment: &Moment,
        sink: impl FnMut(&TableName, Decoded<'_>) -> ControlFlow<()>,
    ) -> Result<QueryStats> {
        let mut records = Records { sink, count: 0, stopped: false };
        let stats = self.reader(moment, &self.plan).read(&mut records)?;
        moment.snapshot.check_unswapped()?;
        Ok(QueryStats { rows_returned: records.count, ..stats })
    }
}

/// Looks up a statement's names in the designs of its tables, or in `through`, and chooses what to read.
pub fn prepare<'a>(
    catalog: &'a Catalog,
    statement: &Statement,
    through: Option<&Design>,
) -> Result<Query<'a>> {
    through.map(|design| statement.check_table(design)).transpose()?;
    let moment = Moment::take(catalog, statement, through)?;
    let chosen = Chosen::new(&moment, statement)?;
    let (design, columns) = match &chosen {
        Some(chosen) => (chosen.table.design().clone(), chosen.select.columns.clone()),
        None => {
            let planned = general(&moment, statement)?;
            (
                planned.tables.first().map_or(&*NO_TABLE, Table::design).clone(),
                planned.columns.clone(),
            )
        }
    };
    let (statement, through) = (statement.clone(), through.cloned());
    Ok(Query { catalog, statement, through, design, columns, chosen, has_run: false.into() })
}

/// Plans a query and runs it, on one snapshot. `begin` gets its columns before `sink` gets any row.
fn plan_and_run(
    catalog: &Catalog,
    statement: &Statement,
    begin: impl FnOnce(&[ResultColumn]) -> ControlFlow<()>,
    sink: RowSink<'_>,
) -> Result<(QueryStats, Option<Keyed>)> {
    let (mut begin, mut begun) = (Some(begin), None::<Vec<ResultColumn>>);
    let mut begin = |columns: &[ResultColumn]| match begin.take() {
        Some(begin) => Ok(begin(begun.insert(columns.to_vec()))),
        None if begun.as_deref() == Some(columns) => Ok(ControlFlow::Continue(())),
        None => Err(changed(statement.table())),
    };
    retrying(sink, |sink| try_once(catalog, statement, &mut begin, sink))
}

fn try_once(
    catalog: &Catalog,
    statement: &Statement,
    begin: impl FnOnce(&[ResultColumn]) -> Result<ControlFlow<()>>,
    sink: RowSink<'_>,
) -> Result<(QueryStats, Option<Keyed>)> {
    let moment = Moment::take(catalog, statement, None)?;
    let chosen = Chosen::new(&moment, statement)?;
    if statement.syntax.is_locking && catalog.is_in_transaction() {
        hold_records(&moment, statement, chosen.as_ref())?;
    }
    let cost = match &chosen {
        Some(it) => {
            begin(&it.select.columns)?.map_continue(|()| it.run(&moment, statement, &it.plan, sink))
        }
        None => {
            let planned = general(&moment, statement)?;
            begin(&planned.columns)?.map_continue(|()| planned.run(sink))
        }
    };
    let stats = cost.continue_value().transpose()?.map(|cost| cost.total);
    let keyed = chosen.and_then(|chosen| Keyed::of(&moment.snapshot, statement, chosen));
    Ok((stats.unwrap_or_default(), keyed))
}

/// Runs a query again if a table of a cluster has changed under it before it gave any row.
fn retrying<T>(sink: RowSink<'_>, mut run: impl FnMut(RowSink<'_>) -> Result<T>) -> Result<T> {
    const MOST_TRIES: usize = 5;
    let (mut has_rows, mut tries) = (false, 0);
    loop {
        tries += 1;
        let outcome = run(&mut |row| {
            has_rows = true;
            sink(row)
        });
        let has_changed =
            matches!(&outcome, Err(Error::Store(it)) if it.kind() == ErrorKind::TableChanged);
        if !has_changed || has_rows || tries == MOST_TRIES {
            return outcome;
        }
    }
}

/// For `FOR UPDATE`: makes the transaction's commit depend on the records that a query reads.
fn hold_records(moment: &Moment, statement: &Statement, chosen: Option<&Chosen>) -> Result<()> {
    let Some(Chosen { table, select, .. }) = chosen else {
        let what = "FOR UPDATE in a query that is not plain";
        let fault = Fault::unsupported(&statement.syntax.whole(), what);
        return Err(statement
            .error(fault.help("select the records of one table by their keys"))
            .into());
    };
    let outputs = (0..table.design().fields().len()).map(Expr::Column).collect();
    let select = Select { outputs, ..select.clone() };
    let plan = Plan::choose(&moment.snapshot, table, &select, true, false)?;
    let limit = select.limit.filter(|_| direct::suffices(&select, &plan));
    let mut left = limit.map_or(u64::MAX, |limit| limit.saturating_add(select.offset));
    let mut writer = moment.snapshot.writer(statement.table())?;
    let mut outcome = Ok(());
    Chosen { table: table.clone(), select, plan, versions: None }.records(moment, |_, found| {
        outcome = writer.keep(found.record, found.record.unique);
        left = left.saturating_sub(1);
        if outcome.is_ok() && left > 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    outcome.and_then(|()| writer.commit().map(drop))
}

fn general<'a>(moment: &Moment, statement: &'a Statement) -> Result<Planned<'a>> {
    let query = || match &statement.syntax.tree {
        ast::Statement::Query(query) => Some((**query).clone()),
        _ => crate::write::search(statement),
    };
    let fault = || {
        statement.error(Fault::new(
            &statement.syntax.whole(),
            "this statement reads nothing, so it has no plan",
        ))
    };
    statement
        .syntax
        .with_stack(|| Planned::general(moment, statement, query().ok_or_else(fault)?, &[]))
}

impl Query<'_> {
    /// Calls `read` with a snapshot, and for a plain statement a plan that was made for it.
    fn with_moment<T>(
        &self,
        read: impl FnOnce(&Moment, Option<&Chosen>) -> Result<T>,
    ) -> Result<T> {
        let moment = Moment::take(self.catalog, &self.statement, self.through.as_ref())?;
        let Some(chosen) = &self.chosen else { return read(&moment, None) };
        let view = moment.snapshot.view();
        let is_current = match &chosen.versions {
            Some(_) => {
                chosen.versions == view.versions()
                    && (self.design.ttl_ms().is_none() || chosen.plan.now == view.now())
            }
            None => !self.has_run.swap(true, Ordering::Relaxed),
        };
        let is_current =
            is_current && (chosen.plan.order == 0 || !moment.has_stale_copies(&self.design)?);
        let renewed = (!is_current).then(|| Chosen::new(&moment, &self.statement)).transpose()?;
        let current = renewed.as_ref().map_or(Some(chosen), Option::as_ref);
        let current =
            current.filter(|it| it.select.columns == self.columns).ok_or_else(|| self.changed())?;
        let result = read(&moment, Some(current));
        self.check_remain(&moment, std::slice::from_ref(&current.table)).and(result)
    }

    /// With no snapshot, all that can be done is to notice.
    fn check_remain(&self, moment: &Moment, tables: &[Table]) -> Result<()> {
        for table in tables.iter().filter(|_| !moment.snapshot.store().is_local()) {
            self.catalog.still_has(table)?.then_some(()).ok_or_else(|| self.changed())?;
        }
        Ok(())
    }

    fn changed(&self) -> Error {
        changed(self.design.table().as_str())
    }

    /// The design that it reads its table through, or the first of several.
    pub fn design(&self) -> &Design {
        &self.design
    }

    /// The columns of the result.
    pub fn columns(&self) -> &[ResultColumn] {
        &self.columns
    }

    /// Hands each row of the result to `sink` as soon as it is known, until `sink` breaks.
    ///
    /// # Errors
    /// If the store fails, a row does not fit the design, or an exact result overflows.
    pub fn run(&self, sink: impl FnMut(&[Value<'_>]) -> ControlFlow<()>) -> Result<QueryStats> {
        self.run_with_cost(sink).map(|cost| cost.total)
    }

    /// The same, and says what was read of each table.
    ///
    /// # Errors
    /// As [`Query::run`].
    pub fn run_with_cost(
        &self,
        mut sink: impl FnMut(&[Value<'_>]) -> ControlFlow<()>,
    ) -> Result<Cost> {
        retrying(&mut sink, |sink| {
            self.with_moment(|moment, chosen| match chosen {
                Some(chosen) => chosen.run(moment, &self.statement, &chosen.plan, sink),
                None => {
                    let planned = general(moment, &self.statement)?;
                    if planned.columns != self.columns {
                        return Err(self.changed());
                    }
                    let tables = planned.tables.clone();
                    let cost = planned.run(sink);
                    self.check_remain(moment, &tables).and(cost)
                }
            })
        })
    }

    /// Reads the whole result into memory.
    ///
    /// # Errors
    /// As [`Query::run`].
    pub fn rows(&self) -> Result<Vec<Vec<Value<'static>>>> {
        collect(|sink| self.run(sink))
    }

    /// Describes the plan without running it.
    ///
    /// # Errors
    /// If the store cannot be asked for its estimates.
    pub fn explain(&self) -> Result<Explanation> {
        if let Some(Chosen { table, select, plan, .. }) = &self.chosen {
            return Ok(Explanation::new(self.catalog, table.design(), select, plan)?);
        }
        let reads = self.with_moment(|moment, _| general(moment, &self.statement)?.explain())?;
        Ok(Explanation::of_all(reads, self.design.table()))
    }
}

fn changed(table: &str) -> Error {
    let message = format!("the table `{table}` was changed during the query: run it again");
    rowhouse_model::Error::new(ErrorKind::TableChanged, message).into()
}

pub(crate) fn collect<T>(
    run: impl FnOnce(RowSink<'_>) -> Result<T>,
) -> Result<Vec<Vec<Value<'static>>>> {
    let mut rows = Vec::new();
    run(&mut |row| {
        rows.push(row.iter().map(|value| value.as_ref().into_owned()).collect());
        ControlFlow::Continue(())
    })?;
    Ok(rows)
}

/// For Rowhouse's own crates. Each takes a plain statement.
#[ext(QueryExt)]
pub impl Query<'_> {
    /// What the chosen plan reads, and then each that was rejected. It runs them all to their ends, and
    /// gives the records that it took as `rows_returned`.
    ///
    /// # Errors
    /// As [`Query::run`].
    fn run_every_plan(&self) -> Result<Vec<QueryStats>> {
        self.with_moment(|moment, chosen| {
            let chosen = chosen.ok_or_else(|| self.changed())?;
            let run = |plan| {
                let mut enough = Enough::new(&chosen.select, plan, None);
                let stats = chosen.reader(moment, plan).read(&mut enough)?;
                Ok(QueryStats { rows_returned: enough.counted, ..stats })
            };
            std::iter::once(&chosen.plan).chain(&chosen.plan.rejected).map(run).collect()
        })
    }

    /// Hands each record that a `SELECT *` matches to `sink`, whole, until `sink` breaks.
    ///
    /// # Errors
    /// As [`Query::run`].
    fn records(
        &self,
        sink: impl FnMut(&TableName, Decoded<'_>) -> ControlFlow<()>,
    ) -> Result<QueryStats> {
        self.with_moment(|moment, chosen| {
            chosen.ok_or_else(|| self.changed())?.records(moment, sink)
        })
    }
}

impl std::fmt::Debug for Query<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Query").field("table", self.design.table()).finish_non_exhaustive()
    }
}

struct Records<F> {
    sink: F,
    count: u64,
    stopped: bool,
}

impl<F: FnMut(&TableName, Decoded<'_>) -> ControlFlow<()>> Consumer for Records<F> {
    fn take(&mut self, table: &TableName, found: Decoded<'_>) -> Result<(), QueryError> {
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
