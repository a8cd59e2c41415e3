//! `/metrics`, for Prometheus.

use prometheus::{Counter, CounterVec, Gauge, GaugeVec, Opts, Registry, Result, TextEncoder};
use rowhouse_engine::EngineExt;
use rowhouse_service::{Use, UserStore};

use crate::state::State;

pub(crate) const TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(crate) fn all(state: &State, user: &UserStore) -> Result<String> {
    let registry = Registry::new_custom(Some("rowhouse".into()), None)?;
    registry.register(Box::new(state.service.calls.durations.clone()))?;
    add_totals(&registry, state)?;
    add_tables(&registry, state, user)?;
    let mut families = registry.gather();
    // Labels come sorted, and `protocol` goes before `kind` for those who search the text.
    for metric in families.iter_mut().flat_map(|family| family.mut_metric()) {
        let labels = metric.take_label();
        metric.set_label(labels.into_iter().rev().collect());
    }
    TextEncoder::new().encode_to_string(&families)
}

fn add_totals(registry: &Registry, state: &State) -> Result<()> {
    let own = state.source.engine().map(EngineExt::counters).unwrap_or_default();
    let budget = &state.service.budget;
    for (name, help, value) in [
        ("writable", "1 while writes are taken.", state.source.check_health().is_ok().into()),
        ("connections", "Open connections, on all ports.", budget.connections() as u64),
        (
            "call_bytes",
            "The size of the requests and replies in progress.",
            budget.used(Use::Calls) as u64,
        ),
        (
            "kept_bytes",
            "What scanners, prepared statements and transactions hold.",
            budget.used(Use::Kept) as u64,
        ),
        (
            "work_bytes",
            "What queries and jobs may hold.",
            (budget.used(Use::SmallWork) + budget.used(Use::LargeWork)) as u64,
        ),
        ("cache_bytes", "The size of the block cache.", own.cache_bytes),
        ("memtable_bytes", "The size of the memtables.", own.memtable_bytes),
        ("file_bytes", "The size of the data files.", own.file_bytes),
        ("log_bytes", "The length of the log.", own.log_bytes),
    ] {
        let gauge = Gauge::new(name, help)?;
        gauge.set(value as f64);
        registry.register(Box::new(gauge))?;
    }
    let count = |name, help, value| {
        let counter = Counter::new(name, help)?;
        counter.inc_by(value);
        registry.register(Box::new(counter))
    };
    for (name, help, value) in [
        ("slow_calls_total", "Calls that were logged as slow.", state.service.calls.slow().0),
        ("busy_calls_total", "Calls that were told to try again.", budget.refusals()),
        ("cache_hits_total", "Blocks found in the cache.", own.cache_hits),
        ("cache_misses_total", "Blocks read from a file.", own.cache_misses),
        ("log_written_bytes_total", "Bytes of writes that went to the log.", own.logged_bytes),
        ("log_syncs_total", "Group commits that waited for the disk.", own.log_syncs),
        ("flushes_total", "Memtables that became files.", own.flushes),
        ("flushed_bytes_total", "The size of the files from flushes.", own.flushed_bytes),
        ("compactions_total", "Compactions.", own.compactions),
        ("compacted_bytes_total", "The size of the files from compactions.", own.compacted_bytes),
        (
            "write_stalls_total",
            "How often a writer was slowed for a flush or a compaction.",
            own.stalls,
        ),
    ] {
        count(name, help, value as f64)?;
    }
    let stalled = own.stalled_micros as f64 / 1e6;
    count("write_stall_seconds_total", "For how long writers were slowed.", stalled)
}

fn add_tables(registry: &Registry, state: &State, user: &UserStore) -> Result<()> {
    let counter = |name, help| CounterVec::new(Opts::new(name, help), &["table"]);
    let gauge = |name, help| GaugeVec::new(Opts::new(name, help), &["table"]);
    let reads = counter("table_rows_read_total", "Rows asked for by key, or returned by a scan.")?;
    let writes = counter("table_rows_written_total", "Rows written.")?;
    let regions = gauge("table_regions", "Regions.")?;
    let runs = gauge("table_runs", "The most files that a get has to ask.")?;
    // The lock keeps the history from stepping past the outline.
    let history = state.history.lock();
    for table in state.outline_for(user) {
        let name = &table.info.descriptor.name;
        let labels = [name.as_str()];
        let [read, written] = history.of(name).totals_at(&table.regions);
        reads.with_label_values(&labels).inc_by(read as f64);
        writes.with_label_values(&labels).inc_by(written as f64);
        regions.with_label_values(&labels).set(table.regions.len() as f64);
        runs.with_label_values(&labels).set(table.runs as f64);
    }
    [reads, writes].into_iter().try_for_each(|counter| registry.register(Box::new(counter)))?;
    [regions, runs].into_iter().try_for_each(|gauge| registry.register(Box::new(gauge)))
}
