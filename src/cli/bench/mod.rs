//! A load generator. [`workload`] draws the operations, [`drive`] sends them, and [`check`] judges
//! what they read by what [`data`] says that a row holds.

mod check;
mod data;
mod drive;
mod latencies;
mod popularity;
mod schedule;
mod table;
mod workload;

use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::{Args, value_parser};
use drive::{Pace, Tally, Target};
use rowhouse::store::Store;
use rowhouse::{Type, Value};
use rowhouse_formats::write::{Column, RowWriter};
use table::Table;
use workload::{Plan, Workload};

use super::failure::{Failure, Result};
use super::location::{Access, Location};
use super::output::OutputArgs;
use super::terminal::tell;

/// More would fill a socket's buffers, or the queue of an HBase server.
const CLIENTS_A_CONNECTION: usize = 256;
/// How many rows are read back after a workload that only writes.
const SAMPLE_ROWS: u64 = 1000;
const DEFAULT_ROWS: u64 = 100_000;
const DEFAULT_BATCH: usize = 100;

/// Measure a folder or a server with YCSB's workloads, in tables of its own, and check every read
#[derive(Args)]
#[command(after_help = "\
Writes to a folder wait for the disk. To measure without that, use a server with `--sync os`.

Examples:
  rowhouse bench --db /tmp/scratch
  rowhouse bench load a c --db hbase://localhost:2181 --rows 500000 --format jsonl
  rowhouse bench series --db hbase://localhost:2181 --clients 1000 --connections 1000")]
pub(super) struct Bench {
    /// What to run, in order
    #[arg(value_enum, ignore_case = true, default_values = ["load", "a", "b", "c", "f", "d", "e"])]
    workloads: Vec<Workload>,
    /// How many rows `load` writes, each of ten 100-byte fields [default: 100000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=1 << 32))]
    rows: Option<u64>,
    /// How long each other workload is measured
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = some_seconds)]
    seconds: Duration,
    /// How long it runs before that
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = seconds)]
    warm_up: Duration,
    /// How many calls are under way at once. On a folder each has a thread
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = count(10_000))]
    clients: usize,
    /// How many connections to each server the clients share. Each has a thread [default: 2]
    #[arg(long, value_name = "N", value_parser = count(10_000))]
    connections: Option<usize>,
    /// How many rows a call of `load` or `series` writes [default: 100]
    #[arg(long, value_name = "N", value_parser = count(5000))]
    batch: Option<usize>,
    /// The most operations a second, where each row of a batch counts [default: no limit]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1 << 30))]
    rate: Option<u32>,
    #[command(flatten)]
    output: OutputArgs,
}

const COLUMNS: [(&str, Type); 10] = [
    ("workload", Type::Text),
    ("operations", Type::Int),
    ("seconds", Type::Float),
    ("per_second", Type::Int),
    ("p50_us", Type::Int),
    ("p99_us", Type::Int),
    ("max_us", Type::Int),
    ("retried", Type::Int),
    ("failed", Type::Int),
    ("p999_us", Type::Int),
];

impl Bench {
    pub(super) fn run(self, location: &Location) -> Result {
        self.refuse_unused_flags()?;
        self.refuse_a_rate_below_one_call()?;
        let connections = self.connections(location)?;
        if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
            tell(format_args!("warning: cannot raise the limit on open files: {error}"));
        }
        let access = if self.workloads[0].only_writes() { Access::Create } else { Access::Change };
        let mut out = self.output.open(Column::all(&COLUMNS))?;
        let failure = location.with(access, |db| {
            let store = &**db.store();
            let cluster =
                location.cluster().map(|address| location.connect(address)).transpose()?;
            let target = match &cluster {
                Some(cluster) => Target::Cluster(cluster, connections),
                None => Target::Folder(store),
            };
            let mut measure = |&workload| self.measure(workload, store, target, &mut *out);
            self.workloads.iter().find_map(|workload| measure(workload).transpose()).transpose()
        })?;
        out.finish()?;
        failure.map_or(Ok(()), Err)
    }

    fn refuse_unused_flags(&self) -> Result {
        if self.rows.is_some() && !self.workloads.contains(&Workload::Load) {
            return Err(Failure::usage("--rows is for `load`, which is not among the workloads")
                .help("name `load` first, or leave --rows out"));
        }
        if self.batch.is_some() && !self.workloads.iter().any(|workload| workload.only_writes()) {
            return Err(Failure::usage("--batch is for `load` and `series`")
                .help("the other workloads write one row a call; leave --batch out"));
        }
        Ok(())
    }

    fn refuse_a_rate_below_one_call(&self) -> Result {
        let Some(rate) = self.rate else { return Ok(()) };
        let allowed = (self.seconds * rate).as_secs();
        let timed = self.workloads.iter().filter(|&&workload| workload != Workload::Load);
        let per_call = timed.map(|it| if it.only_writes() { self.batch() } else { 1 }).max();
        let Some(operations) = per_call.filter(|&count| count > allowed) else { return Ok(()) };
        let why = format!(
            "--rate and --seconds allow {allowed} operations, and one call has {operations}"
        );
        Err(Failure::usage(why).help("raise one of them, or lower --batch"))
    }

    fn batch(&self) -> u64 {
        self.batch.unwrap_or(DEFAULT_BATCH) as u64
    }

    fn connections(&self, location: &Location) -> Result<usize> {
        let fewest = self.clients.div_ceil(CLIENTS_A_CONNECTION);
        match self.connections {
            None => Ok(self.clients.min(2).max(fewest)),
            Some(_) if location.cluster().is_none() => {
                Err(Failure::usage("--connections is for a server")
                    .help("a folder takes --clients"))
            }
            Some(count) if (fewest..=self.clients).contains(&count) => Ok(count),
            Some(count) => Err(Failure::usage(format!(
                "{} clients cannot share {count} connections",
                self.clients
            ))
            .help(format!("give from 1 to {CLIENTS_A_CONNECTION} --clients for each connection"))),
        }
    }

    /// Prints a workload's figures. If some of its calls failed, that is returned to be told last.
    fn measure(
        &self,
        workload: Workload,
        store: &dyn Store,
        target: Target<'_>,
        out: &mut dyn RowWriter,
    ) -> Result<Option<Failure>> {
        let table = Table::prepare(store, workload)?;
        let loading = workload == Workload::Load;
        let last_row = loading.then_some(self.rows.unwrap_or(DEFAULT_ROWS));
        let plan = Plan::new(workload, table.rows, last_row, self.batch());
        let window = (!loading).then_some((self.warm_up, self.seconds));
        let pace = Pace { clients: self.clients, rate: self.rate, window };
        let tally = drive::run(&plan, target, &table.name, pace)?;
        out.row(&figures(workload, &tally))?;
        if let Some(error) = tally.first_error {
            return Ok(Some(Failure::new(format!("calls failed, the first so: {error}"))));
        }
        if workload.only_writes() {
            let rows = plan.rows();
            let sample = (0..rows).rev().step_by(rows.div_ceil(SAMPLE_ROWS).max(1) as usize);
            drive::read_back(&plan, store, &table.name, sample)?;
        }
        table.record(store, plan.rows()).map(|()| None)
    }
}

fn figures(workload: Workload, tally: &Tally) -> [Value<'static>; 10] {
    let micros = |time: Duration| Value::Int(time.as_nanos().div_ceil(1000) as i64);
    let seconds = tally.elapsed.as_secs_f64();
    [
        workload.name().into(),
        Value::Int(tally.operations as i64),
        Value::Float((seconds * 1000.0).round() / 1000.0),
        Value::Int((tally.operations as f64 / seconds).round() as i64),
        micros(tally.latencies.percentile(50.0)),
        micros(tally.latencies.percentile(99.0)),
        micros(tally.latencies.percentile(100.0)),
        Value::Int(tally.retried as i64),
        Value::Int(tally.failed as i64),
        micros(tally.latencies.percentile(99.9)),
    ]
}

fn count(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds, such as 30 or 0.5")
}

fn some_seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    Some(seconds(text)?).filter(|time| !time.is_zero()).ok_or("give more than 0 seconds")
}
