//! Counts the rows that windows hold against a server's memory. They cannot spill, and DataFusion does
//! not count them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::buffer::Buffer;
use datafusion::common::Result;
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::window::PlainAggregateWindowExpr;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec, WindowExpr};
use datafusion::physical_plan::{ExecutionPlan, replace_children_if_necessary};
use rowhouse_table::{Demand, Resources};

use super::tap::tap;
use super::{error, memory, width};

pub(super) fn count_held(
    plan: Arc<dyn ExecutionPlan>,
    resources: &Resources,
) -> Result<Arc<dyn ExecutionPlan>> {
    let total = Arc::<AtomicUsize>::default();
    let counted = plan.transform_up(|node| {
        let (functions, keeps_all) = match (node.downcast_ref(), node.downcast_ref()) {
            _ if resources.allowance.is_none() => return Ok(Transformed::no(node)),
            (Some(window), _) => (BoundedWindowAggExec::window_expr(window), false),
            (_, Some(window)) => (WindowAggExec::window_expr(window), true),
            _ => return Ok(Transformed::no(node)),
        };
        let texts = Vec::from_iter(functions.iter().filter_map(Joined::of));
        let (resources, total) = (resources.clone(), total.clone());
        let input = tap(node.children()[0].clone(), move || {
            let mut held = Held {
                buffers: Vec::new(),
                keeps_all,
                texts: texts.clone(),
                made: 0,
                total: total.clone(),
            };
            let resources = resources.clone();
            move |batch| held.pass(batch, &resources)
        });
        replace_children_if_necessary(node, vec![input]).map(Transformed::yes)
    });
    Ok(counted?.data)
}

/// The buffers that one stream has given to a window, and that may still be in use.
struct Held {
    buffers: Vec<Buffer>,
    /// It gives no row before the last has come, and then joins them all into one batch.
    keeps_all: bool,
    texts: Vec<Joined>,
    /// The bytes of those.
    made: usize,
    /// The bytes of all the plan's windows.
    total: Arc<AtomicUsize>,
}

impl Held {
    fn bytes(&self) -> usize {
        let given: usize = self.buffers.iter().map(Buffer::capacity).sum();
        (given + self.made) << u8::from(self.keeps_all)
    }

    /// Gives a copy, whose buffers no earlier operator shares.
    fn pass(&mut self, batch: RecordBatch, resources: &Resources) -> Result<RecordBatch> {
        let made = self.texts.iter_mut().map(|it| it.growth(&batch)).sum::<Result<usize>>()?;
        let columns = batch.columns().iter().map(memory::compact).collect::<Vec<_>>();
        self.total.fetch_sub(self.bytes(), Relaxed);
        self.made = made + if self.keeps_all { self.made } else { 0 };
        self.buffers.retain(|buffer| buffer.strong_count() > 1);
        self.buffers.extend(columns.iter().flat_map(|column| column.to_data().buffers().to_vec()));
        let total = self.total.fetch_add(self.bytes(), Relaxed) + self.bytes();
        resources.hold(Demand::Rows(total)).map_err(|refusal| error::of(refusal.into()))?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(batch.schema(), columns, &options)?)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes(), Relaxed);
    }
}

/// A `string_agg`, which may give each row the texts of its whole partition.
#[derive(Clone)]
struct Joined {
    function: Arc<dyn WindowExpr>,
    /// The hash of the last partition's key, and its rows and bytes so far.
    partition: (u64, usize, usize),
}

impl Joined {
    fn of(function: &Arc<dyn WindowExpr>) -> Option<Self> {
        let aggregate = function.as_any().downcast_ref::<PlainAggregateWindowExpr>()?;
        (aggregate.get_aggregate_expr().fun().name() == "string_agg")
            .then(|| Self { function: function.clone(), partition: (0, 0, 0) })
    }

    /// How many bytes these rows add to its results, at most.
    fn growth(&mut self, batch: &RecordBatch) -> Result<usize> {
        let column =
            |expr: &Arc<dyn PhysicalExpr>| expr.evaluate(batch)?.into_array(batch.num_rows());
        let keys = self.function.partition_by().iter().map(column).collect::<Result<Vec<_>>>()?;
        let mut hashes = vec![0; batch.num_rows()];
        create_hashes(&keys, &RandomState::default(), &mut hashes)?;
        let arguments = self.function.expressions();
        let lengths =
            arguments.iter().map(|it| width::lengths(&column(it)?)).collect::<Result<Vec<_>>>()?;
        let mut growth = 0;
        for (at, hash) in hashes.into_iter().enumerate() {
            let (_, rows, bytes) =
                Some(self.partition).filter(|it| it.0 == hash).unwrap_or_default();
            let more = lengths.iter().map(|it| it[at] as usize).sum::<usize>();
            self.partition = (hash, rows + 1, bytes + more);
            growth += bytes + (rows + 1) * more;
        }
        Ok(growth)
    }
}
