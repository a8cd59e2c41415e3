//! Counts the rows that windows hold against a server's memory. They cannot spill, and DataFusion does
//! not count them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::buffer::Buffer;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_plan::{ExecutionPlan, replace_children_if_necessary};
use rowhouse_table::{Demand, Resources};

use super::tap::tap;
use super::{error, memory};

pub(super) fn count_held(
    plan: Arc<dyn ExecutionPlan>,
    resources: &Resources,
) -> Result<Arc<dyn ExecutionPlan>> {
    let total = Arc::<AtomicUsize>::default();
    let counted = plan.transform_up(|node| {
        let copies = match node.name() {
            _ if resources.allowance.is_none() => return Ok(Transformed::no(node)),
            "BoundedWindowAggExec" => 1,
            // It joins all its rows into one batch.
            "WindowAggExec" => 2,
            _ => return Ok(Transformed::no(node)),
        };
        let (resources, total) = (resources.clone(), total.clone());
        let input = tap(node.children()[0].clone(), move || {
            let mut held = Held { buffers: Vec::new(), copies, total: total.clone() };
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
    copies: usize,
    /// The bytes of all the plan's windows.
    total: Arc<AtomicUsize>,
}

impl Held {
    fn bytes(&self) -> usize {
        self.copies * self.buffers.iter().map(Buffer::capacity).sum::<usize>()
    }

    /// Gives a copy, whose buffers no earlier operator shares.
    fn pass(&mut self, batch: RecordBatch, resources: &Resources) -> Result<RecordBatch> {
        if batch.num_columns() == 0 {
            return Ok(batch);
        }
        let columns = batch.columns().iter().map(memory::compact).collect::<Vec<_>>();
        self.total.fetch_sub(self.bytes(), Relaxed);
        self.buffers.retain(|buffer| buffer.strong_count() > 1);
        self.buffers.extend(columns.iter().flat_map(|column| column.to_data().buffers().to_vec()));
        let total = self.total.fetch_add(self.bytes(), Relaxed) + self.bytes();
        resources.hold(Demand::Rows(total)).map_err(|refusal| error::of(refusal.into()))?;
        Ok(RecordBatch::try_new(batch.schema(), columns)?)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes(), Relaxed);
    }
}
