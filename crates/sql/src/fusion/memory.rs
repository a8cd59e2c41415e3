//! Shares out a statement's memory among its operators.
//!
//! DataFusion's fair pool lets those that can spill take all, and then a merge fails for want of a
//! little. Here neither kind can starve the other.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::arrow::array::{ArrayRef, AsArray, make_array};
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::scalar::copy_array_data;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, resources_err};
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use datafusion::logical_expr as df;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlan, replace_children_if_necessary};
use rowhouse_table::{Demand, Resources};

use super::{error, run};

use super::term::Term;

/// A server is asked for memory in such steps.
pub(super) const STEP_BYTES: usize = 1 << 20;

pub(super) fn memory_of(resources: &Resources) -> usize {
    resources.sort_bytes.min(resources.group_bytes)
}

/// Sorts in full where the first rows are too many to keep in a heap, which cannot spill.
pub(super) fn without_large_heaps(
    plan: Arc<dyn ExecutionPlan>,
    resources: &Resources,
) -> Result<Arc<dyn ExecutionPlan>> {
    const ROW_BYTES: usize = 4 << 10;
    let most = memory_of(resources) / resources.threads / ROW_BYTES;
    let changed = plan.transform_up(|node| {
        let sort = node.downcast_ref::<SortExec>();
        Ok(match sort.and_then(|sort| Some((sort, sort.fetch().filter(|rows| *rows > most)?))) {
            Some((sort, rows)) => Transformed::yes(Arc::new(LocalLimitExec::new(
                Arc::new(sort.with_fetch(None)),
                rows,
            )) as _),
            None => Transformed::no(node),
        })
    });
    Ok(changed?.data)
}

/// Gives each sort batches that own their bytes. It would count a small slice of a large array as the
/// whole, and spill at every batch.
pub(super) fn compact_before_sorts(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let compacted = plan.transform_up(|node| {
        let Some(sort) = node.downcast_ref::<SortExec>().filter(|it| it.fetch().is_none()) else {
            return Ok(Transformed::no(node));
        };
        let column = |(at, field): (usize, &FieldRef)| {
            let call =
                Term::on_arrays(("compact", ()), vec![], field.data_type().clone(), |arrays| {
                    Ok(compact(&arrays[0]))
                });
            let df::Expr::ScalarFunction(call) = call.expr else { return None };
            let column = vec![Arc::new(Column::new(field.name(), at)) as _];
            let call = ScalarFunctionExpr::new(
                "compact",
                call.func,
                column,
                field.clone(),
                Arc::default(),
            );
            Some((Arc::new(call) as Arc<dyn PhysicalExpr>, field.name().clone()))
        };
        let schema = sort.input().schema();
        let columns = schema.fields().iter().enumerate().filter_map(column);
        let input = Arc::new(ProjectionExec::try_new(columns, sort.input().clone())?);
        replace_children_if_necessary(node, vec![input]).map(Transformed::yes)
    });
    Ok(compacted?.data)
}

pub(super) fn compact(array: &ArrayRef) -> ArrayRef {
    let array = make_array(copy_array_data(&array.to_data()));
    match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        _ => array,
    }
}

#[derive(Debug)]
pub(super) struct Pool {
    limit: usize,
    resources: Resources,
    usage: Mutex<Usage>,
}

#[derive(Debug, Default)]
struct Usage {
    spillers: usize,
    /// What a server has allowed so far.
    allowed: usize,
    /// By [`Kind`].
    bytes: [usize; 3],
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Spills,
    Holds,
    /// Batches on their way to another thread, which soon holds back the sender. They are never
    /// refused, since an exchange that spills from two threads at once can wait for ever.
    Passes,
}

impl Kind {
    fn of(consumer: &MemoryConsumer) -> Kind {
        match consumer.can_spill() {
            true if consumer.name().starts_with("RepartitionExec") => Kind::Passes,
            true => Kind::Spills,
            // It merges as many runs at once as it is given room for.
            false if consumer.name().starts_with("ExternalSorterMerge") => Kind::Spills,
            // It has a batch or two of each thread. With each it counts all the text of the runs that the
            // batch was merged from, which their sort has counted.
            false if consumer.name().starts_with("SortPreservingMerge") => Kind::Passes,
            false => Kind::Holds,
        }
    }
}

impl Pool {
    pub(super) fn new(resources: &Resources) -> Pool {
        Pool { limit: memory_of(resources), resources: resources.clone(), usage: Mutex::default() }
    }

    /// Waits until a server lets it have `more` bytes.
    fn ask_for(&self, more: usize) -> Result<()> {
        let usage = self.usage();
        let wanted = (usage.bytes.iter().sum::<usize>() + more).next_multiple_of(STEP_BYTES);
        if self.resources.allowance.is_none() || wanted <= usage.allowed {
            return Ok(());
        }
        drop(usage);
        let held = run::blocking(|| self.resources.hold(Demand::Work(wanted + STEP_BYTES)));
        held.map_err(|refusal| error::of(refusal.into()))?;
        self.usage().allowed = wanted;
        Ok(())
    }

    fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "statement"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.usage().spillers +=
            usize::from(consumer.can_spill() && Kind::of(consumer) == Kind::Spills);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.usage().spillers -=
            usize::from(consumer.can_spill() && Kind::of(consumer) == Kind::Spills);
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.usage().bytes[Kind::of(reservation.consumer()) as usize] += bytes;
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.usage().bytes[Kind::of(reservation.consumer()) as usize] -= bytes;
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let kind = Kind::of(reservation.consumer());
        if kind != Kind::Passes {
            self.ask_for(bytes)?;
        }
        let mut usage = self.usage();
        let [spillable, held, _] = usage.bytes;
        let beside = |others: usize| self.limit - others.min(self.limit / 2);
        let fits = match kind {
            // It has nothing to spill, and the batch that it asks for is in memory already.
            Kind::Spills if reservation.size() == 0 && bytes <= self.limit => true,
            Kind::Spills => {
                reservation.size() + bytes <= beside(held) / 4 * 3 / usage.spillers.max(1)
            }
            Kind::Holds => held + bytes <= beside(spillable),
            Kind::Passes => true,
        };
        if !fits {
            return resources_err!("{} needs {bytes} more bytes", reservation.consumer().name());
        }
        usage.bytes[kind as usize] += bytes;
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.usage().bytes.iter().sum()
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.limit)
    }
}

impl std::fmt::Display for Pool {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} bytes", self.limit)
    }
}
