//! An operator that passes on the rows of another, and does something of ours with each batch.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::StreamExt;

/// `start` is called for each stream, and what it gives for each batch of that.
pub(super) fn tap<F: FnMut(RecordBatch) -> Result<RecordBatch> + Send + 'static>(
    input: Arc<dyn ExecutionPlan>,
    start: impl Fn() -> F + Send + Sync + 'static,
) -> Arc<dyn ExecutionPlan> {
    let wrap = move |batches: SendableRecordBatchStream| {
        let (schema, mut pass) = (batches.schema(), start());
        Box::pin(RecordBatchStreamAdapter::new(schema, batches.map(move |batch| pass(batch?)))) as _
    };
    Arc::new(Tap { input, wrap: Arc::new(wrap) })
}

struct Tap {
    input: Arc<dyn ExecutionPlan>,
    wrap: Arc<dyn Fn(SendableRecordBatchStream) -> SendableRecordBatchStream + Send + Sync>,
}

impl ExecutionPlan for Tap {
    fn name(&self) -> &str {
        "Tap"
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
        Ok(Arc::new(Tap { input: children[0].clone(), wrap: self.wrap.clone() }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, share: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        Ok((self.wrap)(self.input.execute(share, task)?))
    }
}

impl DisplayAs for Tap {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.name())
    }
}

impl std::fmt::Debug for Tap {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_tuple(self.name()).field(&self.input).finish()
    }
}
