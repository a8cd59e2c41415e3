//! Counts the rows that windows hold against a server's memory. They cannot spill, and DataFusion does
//! not count them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::buffer::Buffer;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, replace_children_if_necessary,
};
use futures::StreamExt;
use rowhouse_table::{Demand, Resources};

use super::{error, memory};

pub(super) fn count_held(
    plan: Arc<dyn ExecutionPlan>,
    resources: &Resources,
) -> Result<Arc<dyn ExecutionPlan>> {
    let bytes = Arc::<AtomicUsize>::default();
    let counted = plan.transform_up(|node| {
        if resources.allowance.is_none() || !node.name().ends_with("WindowAggExec") {
            return Ok(Transformed::no(node));
        }
        let input = node.children()[0].clone();
        // One that needs whole partitions joins all its rows into one batch.
        let copies = if node.name() == "WindowAggExec" { 2 } else { 1 };
        let held = HeldExec { input, copies, resources: resources.clone(), bytes: bytes.clone() };
        replace_children_if_necessary(node, vec![Arc::new(held)]).map(Transformed::yes)
    });
    Ok(counted?.data)
}

/// Passes on copies of its input's batches, and sees which of their buffers are still in use.
#[derive(Clone, Debug)]
struct HeldExec {
    input: Arc<dyn ExecutionPlan>,
    copies: usize,
    resources: Resources,
    /// Of all the plan's windows.
    bytes: Arc<AtomicUsize>,
}

/// The buffers of one stream.
struct Held(HeldExec, Vec<Buffer>);

impl Held {
    fn bytes(&self) -> usize {
        self.0.copies * self.1.iter().map(Buffer::capacity).sum::<usize>()
    }

    fn pass(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let columns = batch.columns().chunks(1).map(memory::compact).collect::<Result<Vec<_>>>()?;
        self.0.bytes.fetch_sub(self.bytes(), Relaxed);
        self.1.retain(|buffer| buffer.strong_count() > 1);
        self.1.extend(columns.iter().flat_map(|column| column.to_data().buffers().to_vec()));
        let all = self.0.bytes.fetch_add(self.bytes(), Relaxed) + self.bytes();
        self.0.resources.hold(Demand::Rows(all)).map_err(|refusal| error::of(refusal.into()))?;
        match columns.is_empty() {
            true => Ok(batch.clone()),
            false => Ok(RecordBatch::try_new(batch.schema(), columns)?),
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.bytes.fetch_sub(self.bytes(), Relaxed);
    }
}

impl ExecutionPlan for HeldExec {
    fn name(&self) -> &str {
        "HeldExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(HeldExec { input: children[0].clone(), ..(*self).clone() }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, share: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let mut held = Held(self.clone(), Vec::new());
        let batches = self.input.execute(share, task)?.map(move |batch| held.pass(&batch?));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for HeldExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.name())
    }
}
