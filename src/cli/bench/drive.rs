//! The clients. Each starts an operation when its last one has ended. Under a rate it is timed from when
//! it was due, so a stall counts for every call that it holds up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rowhouse::store::{self, Batch, Budget, KeyRange, RowSink, Scan, Selection, Store, TableName};
use rowhouse_hbase_client::{Call, Cluster, Pipeline};

use super::latencies::Latencies;
use super::schedule::{Assignment, Schedule};
use super::workload::{Operation, Plan};
use crate::cli::failure::{Failure, Result};

#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    Folder(&'a dyn Store),
    /// With the number of connections.
    Cluster(&'a Cluster, usize),
}

#[derive(Clone, Copy)]
pub(super) struct Pace {
    pub clients: usize,
    pub rate: Option<u32>,
    /// The warm-up and the measured time, or `None` to go on until the plan ends or a call fails.
    pub window: Option<(Duration, Duration)>,
}

/// What began after the warm-up. Retries and failures count from the start.
#[derive(Default)]
pub(super) struct Tally {
    pub operations: u64,
    pub elapsed: Duration,
    pub latencies: Latencies,
    pub retried: u64,
    pub failed: u64,
    pub first_error: Option<store::Error>,
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.operations += other.operations;
        self.elapsed = self.elapsed.max(other.elapsed);
        self.latencies.add(&other.latencies);
        self.retried += other.retried;
        self.failed += other.failed;
        self.first_error = self.first_error.take().or(other.first_error);
    }
}

/// One thread's part.
struct Worker<'a> {
    plan: &'a Plan,
    stop: &'a AtomicBool,
    schedule: &'a Schedule,
    rng: Rng,
    start: Instant,
    /// Whether it goes on after a call has failed.
    goes_on: bool,
    /// An operation that is not due yet.
    booked: Option<(Operation, Assignment)>,
    tally: Tally,
}

/// When an operation began, if it is measured.
type Began = Option<Instant>;

/// Fails on a wrong answer. Calls that fail are only counted.
pub(super) fn run(plan: &Plan, target: Target<'_>, table: &TableName, pace: Pace) -> Result<Tally> {
    let threads =
        if let Target::Cluster(_, connections) = target { connections } else { pace.clients };
    let stop = &AtomicBool::new(false);
    let start = Instant::now();
    let schedule = &Schedule::new(pace.rate, pace.window);
    let goes_on = pace.window.is_some();
    let work = |index: usize| {
        let rng = Rng::with_seed(fastrand::u64(..));
        let tally = Tally::default();
        let mut worker = Worker { plan, stop, schedule, rng, start, goes_on, booked: None, tally };
        let done = match target {
            Target::Folder(store) => worker.call_in_turn(store, table),
            Target::Cluster(cluster, _) => {
                let pipeline = Pipeline::new(cluster, table.clone());
                worker.call_at_once(pipeline, (pace.clients + index) / threads)
            }
        };
        stop.fetch_or(done.is_err(), Ordering::Relaxed);
        done.map(|()| worker.tally)
    };
    thread::scope(|scope| {
        let spawn = |index| thread::Builder::new().spawn_scoped(scope, move || work(index));
        let workers =
            (0..threads).map(spawn).collect::<std::io::Result<Vec<_>>>().map_err(|error| {
                stop.store(true, Ordering::Relaxed);
                Failure::new(format!("cannot start {threads} threads: {error}"))
            })?;
        let mut total = Tally::default();
        for worker in workers {
            total.add(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        let (warm_up, measured) = pace.window.unwrap_or_default();
        total.elapsed = total.elapsed.saturating_sub(warm_up).max(measured);
        Ok(total)
    })
}

impl Worker<'_> {
    fn call_in_turn(&mut self, store: &dyn Store, table: &TableName) -> Result {
        while let Some((first, began)) = self.begin(true) {
            let mut next = Some(first);
            while let Some(operation) = next {
                let mut check = self.plan.check(&operation);
                let answer = perform(store, table, self.plan.call(&operation), &mut check);
                next = self.end(&operation, began, answer.map(|()| check.verdict()))?;
            }
        }
        Ok(())
    }

    fn call_at_once(&mut self, mut calls: Pipeline<(Operation, Began)>, clients: usize) -> Result {
        let mut idle = clients;
        loop {
            while idle > 0
                && let Some((operation, began)) = self.begin(idle == clients)
            {
                calls.send(self.plan.call(&operation), (operation, began));
                idle -= 1;
            }
            let Some(((operation, began), answer)) = calls.receive() else { break };
            let verdict = answer.map(|rows| {
                let mut check = self.plan.check(&operation);
                rows.feed(&mut check);
                check.verdict()
            });
            match self.end(&operation, began, verdict)? {
                Some(next) => calls.send(self.plan.call(&next), (next, began)),
                None => idle += 1,
            }
        }
        self.tally.retried = calls.retries();
        Ok(())
    }

    /// The next operation. One that is not due yet is waited for only if nothing else is.
    fn begin(&mut self, may_wait: bool) -> Option<(Operation, Began)> {
        if self.stop.load(Ordering::Relaxed) {
            return None;
        }
        let now = self.start.elapsed();
        let (operation, turn) = self.booked.take().or_else(|| {
            let turn = self.schedule.book(self.plan.batch, now)?;
            Some((self.plan.draw(&mut self.rng)?, turn))
        })?;
        if now < turn.due {
            if !may_wait {
                self.booked = Some((operation, turn));
                return None;
            }
            thread::sleep(turn.due - now);
        }
        Some((operation, turn.is_measured.then(|| self.start + turn.due)))
    }

    /// Takes the outcome of a call and of its check, and returns the operation's second half.
    fn end(
        &mut self,
        operation: &Operation,
        began: Began,
        outcome: store::Result<Result>,
    ) -> Result<Option<Operation>> {
        match outcome {
            Ok(verdict) => verdict?,
            Err(error) => {
                self.tally.failed += operation.count();
                self.tally.first_error.get_or_insert(error);
                self.stop.fetch_or(!self.goes_on, Ordering::Relaxed);
                return Ok(None);
            }
        }
        let next = self.plan.acknowledge(operation);
        let now = Instant::now();
        if let Some(began) = began.filter(|_| next.is_none()) {
            self.tally.operations += operation.count();
            self.tally.elapsed = now - self.start;
            self.tally.latencies.record(now - began);
        }
        Ok(next)
    }
}

/// Checks rows that were written, outside any timing.
pub(super) fn read_back(
    plan: &Plan,
    store: &dyn Store,
    table: &TableName,
    rows: impl Iterator<Item = u64>,
) -> Result {
    rows.map(|row| plan.read(row, None)).try_for_each(|read| {
        let mut check = plan.check(&read);
        perform(store, table, plan.call(&read), &mut check)?;
        check.verdict()
    })
}

fn perform(
    store: &dyn Store,
    table: &TableName,
    call: Call,
    sink: &mut dyn RowSink,
) -> store::Result<()> {
    match call {
        Call::Get(row) => store.read_rows(table, &[&row], &Selection::all(), sink).map(drop),
        Call::Scan(start, rows) => {
            let scan = Scan::new(KeyRange::new(start, ""), Selection::all());
            store.scan(table, scan)?.next(Budget::rows(rows.into()), sink).map(drop)
        }
        Call::Put(puts) => {
            let batch =
                puts.into_iter().fold(Batch::default(), |batch, put| batch.mutate(table, put));
            store.write(&batch).map(drop)
        }
    }
}
