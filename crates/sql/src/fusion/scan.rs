//! The operator that reads a designed table, by the route that the key planner gives it.

use std::sync::{Arc, OnceLock};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::config::ConfigOptions;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::filter_pushdown::{
    ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation,
};
use datafusion::physical_plan::stream::{RecordBatchReceiverStream, RecordBatchStreamAdapter};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
};
use futures::StreamExt;
use rowhouse_design::DesignExt;
use rowhouse_design::ranges::Access;
use rowhouse_table::{Catalog, Table, TableExt};

use super::batches::Batcher;
use super::conditions::Conditions;
use super::error;
use super::run::Run;
use super::source::{Part, Source};
use crate::scan::{Enough, Explanation, Piece, Plan, QueryError, QueryStats, Reader};
use crate::statement::{Expr, Select};

/// With fewer rows than this, starting threads costs more than it saves.
const PARALLEL_ROWS: u64 = 20_000;
/// How many batches a thread reads ahead.
const BATCHES_AHEAD: usize = 2;

type Route = (Plan, Vec<Piece>);

#[derive(Clone, Debug)]
pub(super) struct ScanExec {
    run: Arc<Run>,
    table: Table,
    parts: Vec<Part>,
    chosen: Arc<(Select, Plan)>,
    /// About how many records it gives, if the store can tell.
    records: Option<u64>,
    /// The keys that joins look for. They are known before the first record is asked for.
    join_keys: Vec<Arc<dyn PhysicalExpr>>,
    /// What is read in the end.
    route: Arc<OnceLock<Result<Route, QueryError>>>,
    properties: Arc<PlanProperties>,
}

impl ScanExec {
    /// Takes a plan, or else what it must choose one for.
    pub(super) fn new(
        Source { run, table, has_stale_copies, .. }: &Source,
        parts: Vec<Part>,
        schema: SchemaRef,
        chosen: Result<Arc<(Select, Plan)>, Select>,
    ) -> Result<ScanExec, QueryError> {
        run.reading(|snapshot| {
            let chosen = chosen.or_else(|select| {
                let plan = choose(snapshot, table, &parts, &select, *has_stale_copies)?;
                Ok::<_, QueryError>(Arc::new((select, plan)))
            })?;
            let (select, plan) = &*chosen;
            let rows = plan.rows_in_ranges(snapshot.view(), table.design())?;
            let is_long =
                rows.map_or(plan.route.access == Access::Full, |rows| rows >= PARALLEL_ROWS);
            let stops = Enough::limit(select, plan);
            let threads = if is_long && stops.is_none() { snapshot.resources().threads } else { 1 };
            let properties = PlanProperties::new(
                EquivalenceProperties::new(schema),
                Partitioning::UnknownPartitioning(threads),
                EmissionType::Incremental,
                Boundedness::Bounded,
            );
            let guessed = plan.share_guessed(&table.design().orders()[plan.order])
                * crate::scan::ASSUMED_ROWS;
            let records = rows.map_or(guessed, |rows| rows as f64 * plan.share_sought()) as u64;
            Ok(ScanExec {
                run: run.clone(),
                table: table.clone(),
                records: Some(records.min(stops.unwrap_or(u64::MAX))),
                parts,
                chosen,
                join_keys: Vec::new(),
                route: Arc::default(),
                properties: Arc::new(properties),
            })
        })
    }

    pub(super) fn explain(&self) -> Result<Explanation, QueryError> {
        let (select, plan) = &*self.chosen;
        let design = self.table.design();
        let mut explanation =
            self.run.reading(|snapshot| Explanation::new(snapshot, design, select, plan))?;
        let note = "If the other side of its join has few rows, only their keys are read.";
        explanation.notes.extend(self.takes_join_keys().then(|| note.to_owned()));
        Ok(explanation)
    }

    /// The first records that a join's keys leave need not be among the first of all.
    fn takes_join_keys(&self) -> bool {
        !self.join_keys.is_empty() && self.chosen.0.limit.is_none()
    }

    fn route(&self, snapshot: &Catalog) -> Result<Route, QueryError> {
        let (select, plan) = &*self.chosen;
        let design = self.table.design();
        let mut plan = plan.clone();
        if self.takes_join_keys() {
            let keys = self.join_keys.iter().map(|keys| Conditions(design).wider(keys));
            let filter = Some(Expr::All(keys.chain(select.filter.clone()).collect()));
            let narrowed = choose(
                snapshot,
                &self.table,
                &self.parts,
                &Select { filter, ..select.clone() },
                plan.has_stale_copies,
            )?;
            // A seek costs as much as many rows of a grid.
            let cost = |plan: &Plan| {
                let rows = plan.rows_in_ranges(snapshot.view(), design)?;
                Ok::<_, QueryError>(rows.map(|rows| rows + plan.route.range_count() as u64))
            };
            if cost(&narrowed)? <= cost(&plan)? {
                plan = narrowed;
            }
        }
        let threads = self.properties.partitioning.partition_count();
        let pieces = Reader::new(snapshot.view(), design, select, &plan).pieces(threads)?;
        Ok((plan, pieces))
    }

    fn read(
        &self,
        share: usize,
        snapshot: &Catalog,
        send: &mut dyn FnMut(super::batches::Batch) -> bool,
    ) -> Result<QueryStats, QueryError> {
        let (plan, pieces) =
            self.route.get_or_init(|| self.route(snapshot)).as_ref().map_err(Clone::clone)?;
        let select = &self.chosen.0;
        let mut reader = Reader::new(snapshot.view(), self.table.design(), select, plan);
        reader.gate.stop = Some(&snapshot.resources().stop);
        let trusts_keys = plan.order > 0 || self.table.has_only_records();
        let mut batcher = Batcher::new(
            &reader,
            &self.parts,
            self.schema(),
            trusts_keys,
            snapshot.resources(),
            &self.run,
            send,
        );
        let threads = self.properties.partitioning.partition_count();
        let mut stats = QueryStats::default();
        if Enough::limit(select, plan).is_some() {
            stats = reader.read(&mut Enough::new(select, plan, Some(&mut batcher)))?;
        } else {
            let roots = reader.roots()?;
            if share == 0 {
                reader.read_own(&mut batcher)?;
            }
            for (number, piece) in pieces.iter().enumerate().skip(share).step_by(threads) {
                batcher.begin_piece(number);
                stats += reader.read_piece(&roots, piece, &mut batcher)?;
            }
            stats.ranges = if share == 0 { plan.route.range_count() as u64 } else { 0 };
        }
        batcher.flush().map(|()| stats)
    }
}

fn choose(
    snapshot: &Catalog,
    table: &Table,
    parts: &[Part],
    select: &Select,
    is_stale: bool,
) -> Result<Plan, QueryError> {
    let from_main = parts.iter().any(|part| matches!(part, Part::RowKey | Part::Unique));
    Plan::choose(snapshot, table, select, from_main, is_stale)
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "ScanExec: {}", self.table.design().table())
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "ScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let visit = |so_far: TreeNodeRecursion, keys| so_far.visit_sibling(|| visit(keys));
        self.join_keys.iter().try_fold(TreeNodeRecursion::Continue, visit)
    }

    /// A recursive query runs it again, for other keys.
    fn reset_state(self: Arc<Self>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(ScanExec { join_keys: Vec::new(), route: Arc::default(), ..(*self).clone() }))
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let mut statistics = Statistics::new_unknown(&self.schema());
        let records = self
            .records
            .map_or(Precision::Absent, |records| Precision::Inexact(records.max(1) as usize));
        statistics.total_byte_size = records.map(|records| records * 12 * self.parts.len().max(1));
        statistics.num_rows = records;
        Ok(Arc::new(statistics))
    }

    fn handle_child_pushdown_result(
        &self,
        phase: FilterPushdownPhase,
        offered: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn ExecutionPlan>>> {
        let filters = offered.parent_filters.iter().map(|offer| offer.filter.clone());
        let is_of_join = |filter: &Arc<dyn PhysicalExpr>| {
            phase == FilterPushdownPhase::Post && filter.snapshot_generation() > 0
        };
        let join_keys = Vec::from_iter(filters.filter(is_of_join));
        let declined = FilterPushdownPropagation::all_unsupported(offered);
        Ok(match join_keys.is_empty() {
            true => declined,
            false => {
                declined.with_updated_node(Arc::new(ScanExec { join_keys, ..self.clone() }) as _)
            }
        })
    }

    fn execute(&self, share: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let scan = self.clone();
        let resources = scan.run.reading(|it| Ok(it.resources().clone())).map_err(error::of)?;
        let start = async move {
            let mut stream = RecordBatchReceiverStream::builder(scan.schema(), BATCHES_AHEAD);
            let sender = stream.tx();
            stream.spawn_blocking(move || {
                let read = scan.run.reading(|snapshot| {
                    let stats =
                        scan.read(share, snapshot, &mut |batch| scan.run.send(&sender, batch))?;
                    scan.run.count(scan.table.design().table(), stats);
                    Ok(())
                });
                read.map_err(error::of)
            });
            stream.build()
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            futures::stream::once(start).flatten().inspect(move |_| resources.give_way()),
        )))
    }
}
