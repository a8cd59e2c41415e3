//! Runs a plan on DataFusion's threads, and hands its rows to the caller's.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, RwLock};
use std::time::Duration;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::TryStreamExt;
use rowhouse_model::TableName;
use rowhouse_table::Catalog;
use rowhouse_types::Value;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{mpsc, watch};

use super::columns::Values;
use super::error;
use super::width::Width;
use crate::scan::{QueryError, QueryStats, check_stop};

/// How often a caller that waits for rows looks whether it has been stopped.
const PATIENCE: Duration = Duration::from_millis(20);

static THREADS: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread().thread_name("sql").thread_stack_size(8 << 20).build()
});

/// Lets another thread take over the operators, if this is one of theirs, while `work` waits for some.
pub(super) fn blocking<T>(work: impl FnOnce() -> T) -> T {
    let is_ours =
        |current: Handle| THREADS.as_ref().is_ok_and(|it| it.handle().id() == current.id());
    if Handle::try_current().is_ok_and(is_ours) {
        tokio::task::block_in_place(work)
    } else {
        work()
    }
}

/// What the scans of one run of a statement share.
pub(super) struct Run {
    /// Gone once the run has ended, even if an operator is still busy.
    snapshot: RwLock<Option<Catalog>>,
    pub width: Arc<Width>,
    ended: watch::Sender<bool>,
    stats: Mutex<BTreeMap<TableName, QueryStats>>,
}

impl Run {
    pub(super) fn new(snapshot: &Catalog) -> Arc<Run> {
        let width = Width::new(snapshot.resources()).into();
        let snapshot = RwLock::new(Some(snapshot.clone()));
        Arc::new(Run { snapshot, width, ended: watch::Sender::new(false), stats: Mutex::default() })
    }

    pub(super) fn reading<T>(
        &self,
        read: impl FnOnce(&Catalog) -> Result<T, QueryError>,
    ) -> Result<T, QueryError> {
        read(
            self.snapshot
                .read()
                .unwrap_or_else(PoisonError::into_inner)
                .as_ref()
                .ok_or(QueryError::Stopped)?,
        )
    }

    pub(super) fn has_ended(&self) -> bool {
        *self.ended.borrow()
    }

    pub(super) fn count(&self, table: &TableName, stats: QueryStats) {
        *self
            .stats
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(table.clone())
            .or_default() += stats;
    }

    /// Waits for room, and says whether the batch is still wanted.
    pub(super) fn send(
        &self,
        sender: &mpsc::Sender<Result<RecordBatch>>,
        batch: RecordBatch,
    ) -> bool {
        futures::executor::block_on(self.unless_ended(sender.send(Ok(batch))))
            .is_some_and(|sent| sent.is_ok())
    }

    async fn unless_ended<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut ended = self.ended.subscribe();
        tokio::select! {
            // Work that never ends would use up the turn before the other is asked.
            biased;
            _ = ended.wait_for(|ended| *ended) => None,
            done = work => Some(done),
        }
    }

    /// Stops the scans, waits for them, and says what they read of each table.
    pub(super) fn end(&self) -> BTreeMap<TableName, QueryStats> {
        self.ended.send_replace(true);
        self.snapshot.write().unwrap_or_else(PoisonError::into_inner).take();
        std::mem::take(&mut self.stats.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Hands each row to `sink` until that breaks, and counts them in `returned`.
    pub(super) fn deliver(
        self: &Arc<Self>,
        plan: Arc<dyn ExecutionPlan>,
        context: Arc<TaskContext>,
        returned: &mut u64,
        sink: &mut dyn FnMut(&[Value<'_>]) -> ControlFlow<()>,
    ) -> Result<()> {
        self.batches(plan, context, &mut |batch| {
            if *returned == 0 && batch.num_rows() > 0 {
                self.width.settle()?;
            }
            let columns = batch.columns().iter().map(Values::of).collect::<Result<Vec<_>>>()?;
            let mut row = vec![Value::Missing; columns.len()];
            Ok((0..batch.num_rows()).try_for_each(|place| {
                row.iter_mut().zip(&columns).for_each(|(value, column)| *value = column.get(place));
                *returned += 1;
                sink(&row)
            }))
        })
    }

    pub(super) fn batches(
        self: &Arc<Self>,
        plan: Arc<dyn ExecutionPlan>,
        context: Arc<TaskContext>,
        sink: &mut dyn FnMut(RecordBatch) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let threads = THREADS
            .as_ref()
            .map_err(|cause| error::compute(format!("cannot start threads: {cause}")))?;
        let stop =
            self.reading(|snapshot| Ok(snapshot.resources().stop.clone())).map_err(error::of)?;
        let (sender, receiver) = sync_channel(1);
        let run = self.clone();
        let drive = async move {
            let mut batches = futures::stream::iter([execute_stream(plan, context)]).try_flatten();
            while let Some(next) = run.unless_ended(batches.try_next()).await {
                let is_last = !matches!(next, Ok(Some(_)));
                if sender.send(next).is_err() || is_last {
                    break;
                }
            }
        };
        // A thread of its own, since it waits for the caller.
        let handle = threads.handle().clone();
        threads.spawn_blocking(move || handle.block_on(drive));
        loop {
            check_stop(&stop).map_err(error::of)?;
            match receiver.recv_timeout(PATIENCE) {
                Ok(next) => match next?.map(&mut *sink).transpose()? {
                    Some(ControlFlow::Continue(())) => {}
                    _ => return Ok(()),
                },
                Err(RecvTimeoutError::Timeout) => {}
                Err(_) => return Err(error::compute("the query ended before its result did")),
            }
        }
    }
}

impl std::fmt::Debug for Run {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Run").finish_non_exhaustive()
    }
}
