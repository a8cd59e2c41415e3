//! How long the server's calls take, and which were slow.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, SystemTime};

use parking_lot::{Mutex, RwLock};
use prometheus::core::Metric;
use prometheus::{Histogram, HistogramOpts, HistogramVec};
use rowhouse_model::{Rights, TableName};

use crate::UserStore;

/// The upper bounds of a histogram's buckets, in seconds.
const BOUNDS: [f64; 16] = [
    25e-6, 5e-5, 1e-4, 25e-5, 5e-4, 1e-3, 25e-4, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0,
];
const SLOW_CALLS_KEPT: usize = 10;
/// Clients can name tables that are not there.
const MOST_TABLES: usize = 10_000;
const LONGEST_NAME: usize = 512;
/// The names of [`CallKind`]s, in their order.
const KINDS: [&str; 5] = ["get", "scan", "write", "batch", "admin"];

/// What a call does, as far as its latency goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallKind {
    /// Reads rows by their keys.
    Get,
    /// Opens, advances or closes a scanner.
    Scan,
    /// Changes rows.
    Write,
    /// A batch, which may both read and write.
    Batch,
    /// Anything else, such as a change of schema.
    Admin,
}

/// A call that was logged.
#[derive(Clone)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct SlowCall {
    pub ended: SystemTime,
    pub took: Duration,
    pub protocol: &'static str,
    pub what: String,
    /// Those that it tells of. If they are not known, it may tell of any.
    pub tables: Vec<TableName>,
}

/// Those of one kind of calls.
pub struct Latencies {
    /// The kind, after its protocol unless it is of all.
    pub name: String,
    /// How many took at most each of the bounds, and then how many there were.
    within: Vec<u64>,
}

impl Latencies {
    /// How many calls there were.
    pub fn count(&self) -> u64 {
        self.within[BOUNDS.len()]
    }

    /// A time that this share of them took no longer than; `None` if it is past the last bound.
    pub fn bound_of(&self, share: f64) -> Option<Duration> {
        let place =
            self.within.partition_point(|&count| (count as f64) < share * self.count() as f64);
        BOUNDS.get(place).copied().map(Duration::from_secs_f64)
    }
}

/// By kind: the calls in each bucket, and past the last.
type Buckets = [[AtomicU64; BOUNDS.len() + 1]; KINDS.len()];

/// The latencies of a server's calls.
pub struct Calls {
    /// By protocol and kind.
    pub durations: HistogramVec,
    /// A call that takes at least this long is logged.
    pub slow_from: Duration,
    /// Whether there has been a get or a write since the last tick.
    pub(super) has_keyed: Arc<AtomicBool>,
    /// The same histograms, where a call finds its own with no lock.
    protocols: Vec<(&'static str, [Histogram; KINDS.len()])>,
    by_table: RwLock<BTreeMap<Box<[u8]>, Box<Buckets>>>,
    /// How many there were, and the last few.
    slow: Mutex<(u64, VecDeque<SlowCall>)>,
}

impl Calls {
    /// For the protocols of these names.
    pub fn new(protocols: &[&'static str], slow_from: Duration) -> Self {
        let help = "From reading a call until its reply is ready and durable.";
        let options = HistogramOpts::new("call_duration_seconds", help).buckets(BOUNDS.into());
        let durations = HistogramVec::new(options, &["protocol", "kind"]).expect("valid names");
        let of = |protocol| KINDS.map(|kind| durations.with_label_values(&[protocol, kind]));
        let protocols = protocols.iter().map(|name| (*name, of(*name))).collect();
        let (has_keyed, by_table, slow) = Default::default();
        Self { durations, slow_from, has_keyed, protocols, by_table, slow }
    }

    /// Is called every second or so.
    pub fn tick(&self) {
        self.has_keyed.store(false, Relaxed);
    }

    /// Lets other threads go first while keyed calls are coming.
    pub fn give_way(&self) {
        if self.has_keyed.load(Relaxed) {
            std::thread::yield_now();
        }
    }

    /// Notes a call of one of the protocols. `table` is empty if it has none. Only if it was slow is `what` asked for its words and its tables.
    #[inline]
    pub fn observe(
        &self,
        protocol: &'static str,
        kind: CallKind,
        table: &[u8],
        took: Duration,
        what: impl FnOnce() -> (String, Vec<TableName>),
    ) {
        if !matches!(kind, CallKind::Scan | CallKind::Admin) && !self.has_keyed.load(Relaxed) {
            self.has_keyed.store(true, Relaxed);
        }
        if let Some((_, histograms)) = self.protocols.iter().find(|(name, _)| *name == protocol) {
            histograms[kind as usize].observe(took.as_secs_f64());
        }
        if (1..LONGEST_NAME).contains(&table.len()) {
            self.observe_in(table, kind, took);
        }
        if took >= self.slow_from {
            let (what, tables) = what();
            let what = rowhouse_types::clipped(&what, 200);
            self.note_slow(SlowCall { ended: SystemTime::now(), took, protocol, what, tables });
        }
    }

    fn observe_in(&self, table: &[u8], kind: CallKind, took: Duration) {
        let bucket = BOUNDS.partition_point(|&bound| bound < took.as_secs_f64());
        let count = |buckets: &Buckets| buckets[kind as usize][bucket].fetch_add(1, Relaxed);
        if self.by_table.read().get(table).map(|buckets| count(buckets)).is_none() {
            let mut all = self.by_table.write();
            if all.len() < MOST_TABLES {
                count(all.entry(table.into()).or_default());
            }
        }
    }

    /// Forgets the latencies of all other tables.
    pub fn keep_tables(&self, is_there: impl Fn(&[u8]) -> bool) {
        self.by_table.write().retain(|table, _| is_there(table));
    }

    #[cold]
    fn note_slow(&self, call: SlowCall) {
        tracing::warn!("slow {} call, {} ms: {}", call.protocol, call.took.as_millis(), call.what);
        let (count, kept) = &mut *self.slow.lock();
        *count += 1;
        kept.truncate(SLOW_CALLS_KEPT - 1);
        kept.push_front(call);
    }

    /// How many slow calls there were, and the last few, newest first.
    pub fn slow(&self) -> (u64, VecDeque<SlowCall>) {
        self.slow.lock().clone()
    }

    /// Those of the last few that a user may see.
    pub fn slow_for(&self, user: &UserStore) -> VecDeque<SlowCall> {
        let (_, mut calls) = self.slow();
        calls.retain(|SlowCall { tables, .. }| {
            user.user().rights().contains(Rights::READ)
                || !tables.is_empty() && tables.iter().all(|table| user.may_read(table))
        });
        calls
    }

    /// By protocol and kind, of those that there have been.
    pub fn latencies(&self) -> Vec<Latencies> {
        let of = |name, histogram: &Histogram| {
            let metric = histogram.metric();
            let counts = metric.get_histogram();
            let within = counts.get_bucket().iter().map(|bucket| bucket.cumulative_count());
            Latencies { name, within: within.chain([counts.get_sample_count()]).collect() }
        };
        let all = self.protocols.iter().flat_map(|(protocol, histograms)| {
            KINDS
                .into_iter()
                .zip(histograms)
                .map(move |(kind, own)| of(format!("{protocol} {kind}"), own))
        });
        all.filter(|it| it.count() > 0).collect()
    }

    /// The same by kind, for one table.
    pub fn latencies_of(&self, table: &TableName) -> Vec<Latencies> {
        let of = |(kind, buckets): (&str, &[AtomicU64; BOUNDS.len() + 1])| {
            let mut sum = 0;
            let within = buckets.iter().map(|count| (sum += count.load(Relaxed), sum).1);
            Latencies { name: kind.to_owned(), within: within.collect() }
        };
        let tables = self.by_table.read();
        let all = tables
            .get(table.as_str().as_bytes())
            .into_iter()
            .flat_map(|it| KINDS.into_iter().zip(&**it));
        all.map(of).filter(|it| it.count() > 0).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_calls_are_counted_and_only_the_last_slow_ones_are_kept() {
        let calls = Calls::new(&["rpc"], Duration::from_secs(1));
        for seconds in 0..13 {
            calls.observe("rpc", CallKind::Get, b"t", Duration::from_secs(seconds), || {
                (format!("{seconds}\n"), Vec::new())
            });
        }
        for all in [calls.latencies(), calls.latencies_of(&"t".parse().unwrap())] {
            let bounds =
                [0.1, 0.5, 0.99].map(|share| all[0].bound_of(share).map(|it| it.as_secs()));
            assert_eq!((all.len(), all[0].count(), bounds), (1, 13, [Some(1), Some(10), None]));
        }
        let (count, kept) = calls.slow();
        assert_eq!((count, kept.len(), &*kept[0].what), (12, 10, "12"));
    }
}
