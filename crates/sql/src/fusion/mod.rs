//! Statements on Apache DataFusion, which has every operator: joins, groups, windows and sorts.
//!
//! A [plain](crate::statement) query comes bound and planned, and gets its [operators](plain) directly.
//! Any other has its names [resolved](resolve), and goes through DataFusion's planner, which asks us at
//! each of its [`sites`]. Either way a table is read by a [`scan`] along the key planner's route.
//!
//! Invariants:
//! - A scan may give more records than match, never fewer. DataFusion tests the whole condition.
//! - All scans of a run read one snapshot, and have let go of it when the run returns.

mod batches;
mod builder;
mod calls;
mod columns;
mod conditions;
mod context;
mod dependent;
mod error;
mod expressions;
mod functions;
mod intervals;
mod limits;
mod memory;
mod numbers;
mod operators;
mod plain;
mod planner;
mod resolve;
mod run;
mod scan;
mod scope;
mod session;
mod sets;
mod sites;
mod source;
mod spill;
mod subqueries;
mod sum;
mod tap;
mod term;
mod width;
mod windows;

use std::cell::RefCell;
use std::sync::Arc;

use builder::Builder;
use calls::Clock;
use columns::{data_type, field_type, usual, zone_of};
use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::{LogicalPlan, TableSource};
use datafusion::sql::planner::SqlToRel;
pub(crate) use expressions::call;
use planner::Planner;
pub(crate) use resolve::quoted;
use rowhouse_design::Design;
use rowhouse_table::{Catalog, Demand, Resources, Result, Table};
use rowhouse_types::{Type, Value, Zone};
use run::Run;
pub(crate) use source::{PLACE, UNIQUE};
use source::{Part, Source};
use sqlparser::ast;

use crate::query::{Moment, RowSink};
use crate::scan::{Cost, Explanation, Plan};
use crate::statement::{ResultColumn, Select, Statement};

/// Where SQLite's rules and PostgreSQL's differ, a plain query follows the first, and others the second.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Rules {
    Plain,
    General,
}

/// Records in memory that stand for a table.
pub(crate) struct Given<'a> {
    pub name: &'a str,
    pub design: &'a Design,
    pub records: &'a [Vec<Value<'static>>],
    /// Whether its fields are seen only with its name before them.
    pub must_be_named: bool,
}

/// A query that is planned for one snapshot.
pub(crate) struct Planned<'a> {
    statement: &'a Statement,
    resources: Resources,
    rules: Rules,
    planner: Arc<Planner>,
    logical: LogicalPlan,
    pub columns: Vec<ResultColumn>,
    /// The stored tables that it reads.
    pub tables: Vec<Table>,
}

impl<'a> Planned<'a> {
    pub(crate) fn plain(
        moment: &Moment,
        statement: &'a Statement,
        table: &Table,
        select: &Select,
        plan: &Plan,
    ) -> Result<Self> {
        let fail = |cause| error::ours(&cause, statement);
        let resources = moment.snapshot.resources().clone();
        hold_plan(statement, &resources)?;
        let run = Run::new(&moment.snapshot);
        // Records that are read one by one have passed the whole condition.
        let is_filtered = plan.looks_up || crate::scan::Enough::limit(select, plan).is_some();
        let source = Source::chosen(run.clone(), table.clone(), select, plan);
        let logical = plain::plan(source, select, is_filtered).map_err(fail)?;
        let state = session::new(&resources, Rules::Plain, true, 0).map_err(fail)?;
        let (columns, tables) = (select.columns.clone(), vec![table.clone()]);
        Ok(Planned {
            statement,
            resources,
            rules: Rules::Plain,
            planner: Arc::new(Planner { state, run }),
            logical,
            columns,
            tables,
        })
    }

    /// `query` is the statement's own, or one that follows from it.
    pub(crate) fn general(
        moment: &Moment,
        statement: &'a Statement,
        mut query: ast::Query,
        given: &[Given<'_>],
    ) -> Result<Self> {
        let fail = |cause| error::ours(&cause, statement);
        let snapshot: &Catalog = &moment.snapshot;
        hold_plan(statement, snapshot.resources())?;
        let run = Run::new(snapshot);
        let tables = RefCell::new(Vec::<Table>::new());
        let find = |name: &str| {
            if let Some(given) = given.iter().find(|given| given.name == name) {
                return Ok((
                    given.design.clone(),
                    given.source().map_err(fail)?,
                    given.must_be_named,
                ));
            }
            let table = moment.table(name)?;
            tables.borrow_mut().push(table.clone());
            let is_stale = moment.has_stale_copies(table.design())?;
            Ok((
                table.design().clone(),
                Source::open(run.clone(), table, is_stale).into_source(),
                false,
            ))
        };
        let mut resolver = resolve::Resolver::new(statement, &find);
        let results = resolver.query(&mut query)?;
        let (sources, sites) = (resolver.tables, resolver.sites);
        let tables = tables.into_inner();

        let designs =
            tables.iter().map(Table::design).chain(given.iter().map(|given| given.design));
        let clock = Clock { now: snapshot.view().now(), zone: shared_zone(designs) };
        let mut planners = SessionStateDefaults::default_expr_planners();
        let width = run.width.clone();
        planners.insert(
            0,
            Arc::new(sites::Sites { statement: statement.clone(), sites, clock, width }),
        );
        let resources = snapshot.resources().clone();
        let state = session::new(&resources, Rules::General, true, 0).map_err(fail)?;
        let context = context::Context { state: &state, tables: sources, planners };
        let logical =
            SqlToRel::new(&context).sql_statement_to_plan(ast::Statement::Query(Box::new(query)));
        // The analyzer's own checks would refuse subqueries that DataFusion cannot run, and we can.
        let analyzed = |plan| {
            let mut rules = state.analyzer().rules.iter();
            rules.try_fold(plan, |plan, rule| rule.analyze(plan, state.config_options()))
        };
        let logical = logical.and_then(sets::count_duplicates).and_then(analyzed).map_err(fail)?;

        let column =
            |(result, field): (scope::Column, &Arc<datafusion::arrow::datatypes::Field>)| {
                let ty = usual(field.data_type());
                let own =
                    result.origin.filter(|it| data_type(it.ty(), it.zone(), Rules::General) == ty);
                let shown = field_type(&ty).or((!ty.is_null()).then_some(Type::Text));
                ResultColumn {
                    name: result.name,
                    ty: own.map(|it| it.ty()).or(shown),
                    zone: zone_of(&ty),
                }
            };
        let columns = results.into_iter().zip(logical.schema().fields()).map(column).collect();
        Ok(Planned {
            statement,
            resources,
            rules: Rules::General,
            planner: Arc::new(Planner { state, run }),
            logical,
            columns,
            tables,
        })
    }

    /// How each table would be read.
    pub(crate) fn explain(&self) -> Result<Vec<Explanation>> {
        let reads = self.statement.syntax.with_stack(|| self.planner.explain(self.logical.clone()));
        Ok(reads.map_err(|cause| error::ours(&cause, self.statement))?)
    }

    pub(crate) fn run(self, sink: RowSink<'_>) -> Result<Cost> {
        self.resources.hold(Demand::Work(memory::STEP_BYTES))?;
        self.statement.syntax.with_stack(|| self.run_here(sink))
    }

    fn run_here(self, sink: RowSink<'_>) -> Result<Cost> {
        let mut returned = 0;
        let run = &self.planner.run;
        let has_join = || {
            self.logical
                .exists(|it| Ok(matches!(it, LogicalPlan::Join(_) | LogicalPlan::Filter(_))))
        };
        let (mut planner, mut hashes_joins, mut row_bytes) = (self.planner.clone(), true, 0);
        let outcome = loop {
            run.width.watch(planner.state.config().batch_size());
            let outcome = planner
                .operators(self.logical.clone())
                .and_then(|plan| run.deliver(plan, planner.state.task_ctx(), &mut returned, sink));
            match (&outcome, run.width.excess()) {
                (Err(_), Some(bytes)) => row_bytes = bytes,
                // A join by hashing cannot spill. One by sorting can.
                (Err(cause), None)
                    if returned == 0
                        && hashes_joins
                        && self.rules == Rules::General
                        && error::is_out_of_memory(cause)
                        && has_join().unwrap_or(false) =>
                {
                    hashes_joins = false
                }
                _ => break outcome,
            }
            match session::new(&self.resources, self.rules, hashes_joins, row_bytes) {
                Ok(state) => planner = Arc::new(Planner { state, run: run.clone() }),
                Err(cause) => break Err(cause),
            }
        };
        let tables = run.end();
        outcome.map_err(|cause| error::ours(&cause, self.statement))?;
        Ok(Cost::of(tables.into_iter().collect(), returned))
    }
}

impl Drop for Planned<'_> {
    fn drop(&mut self) {
        self.planner.run.end();
    }
}

/// DataFusion's plans of a long statement take far more than its text. The rows of an `INSERT` are
/// planned a few at a time.
fn hold_plan(statement: &Statement, resources: &Resources) -> Result<()> {
    const BYTES_A_TOKEN: usize = 384;
    if let ast::Statement::Insert(ast::Insert { source: Some(rows), .. }) = &statement.syntax.tree
        && matches!(*rows.body, ast::SetExpr::Values(_))
    {
        return Ok(());
    }
    resources.hold(Demand::Rows(statement.syntax.token_count() * BYTES_A_TOKEN))
}

/// The zone of the designs' times, if they all have one, and else UTC.
fn shared_zone<'a>(designs: impl Iterator<Item = &'a Design>) -> Zone {
    let times =
        designs.flat_map(Design::fields).filter(|field| field.ty().second_digits().is_some());
    let mut zones = Vec::from_iter(times.map(|field| field.zone()));
    zones.dedup();
    if let [only] = zones[..] { only.clone() } else { Zone::UTC }
}

impl Given<'_> {
    fn source(&self) -> datafusion::common::Result<Arc<dyn TableSource>> {
        let parts =
            Vec::from_iter((0..self.design.fields().len()).map(Part::Field).chain([Part::Place]));
        let schema = source::schema(self.design, &parts, Rules::General);
        let array = |(at, field): (usize, &Arc<datafusion::arrow::datatypes::Field>)| {
            let mut builder = Builder::new(field.data_type());
            let mut records = self.records.iter().zip(0..);
            match records
                .all(|(record, place)| builder.push(record.get(at).unwrap_or(&Value::Int(place))))
            {
                true => builder.finish(),
                false => Err(error::compute(format!(
                    "`{}` is out of range for a statement like this",
                    field.name()
                ))),
            }
        };
        let arrays = schema.fields().iter().enumerate().map(array).collect::<Result<_, _>>()?;
        let batch = RecordBatch::try_new(schema.clone(), arrays)?;
        Ok(provider_as_source(Arc::new(MemTable::try_new(schema, vec![vec![batch]])?)))
    }
}
