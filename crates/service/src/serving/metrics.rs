//! How long the server's calls take, and which were slow.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use prometheus::{Histogram, HistogramOpts, HistogramVec};

/// The upper bounds of a histogram's buckets, in seconds.
const BOUNDS: [f64; 16] = [
    25e-6, 5e-5, 1e-4, 25e-5, 5e-4, 1e-3, 25e-4, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0,
];
const SLOW_CALLS_KEPT: usize = 10;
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
}

/// The latencies of a server's calls.
pub struct Calls {
    /// By protocol and kind.
    pub durations: HistogramVec,
    /// A call that takes at least this long is logged.
    pub slow_from: Duration,
    /// The same histograms, where a call finds its own with no lock.
    protocols: Vec<(&'static str, [Histogram; KINDS.len()])>,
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
        Self { durations, slow_from, protocols, slow: Mutex::default() }
    }

    /// Notes a call of one of the protocols. `what` is asked only if it was slow.
    #[inline]
    pub fn observe(
        &self,
        protocol: &'static str,
        kind: CallKind,
        took: Duration,
        what: impl FnOnce() -> String,
    ) {
        if let Some((_, histograms)) = self.protocols.iter().find(|(name, _)| *name == protocol) {
            histograms[kind as usize].observe(took.as_secs_f64());
        }
        if took >= self.slow_from {
            let what = rowhouse_types::clipped(&what(), 200);
            self.note_slow(SlowCall { ended: SystemTime::now(), took, protocol, what });
        }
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

    /// Each histogram with its protocol and kind.
    pub fn histograms(&self) -> impl Iterator<Item = (&'static str, &'static str, &Histogram)> {
        self.protocols.iter().flat_map(|(protocol, histograms)| {
            KINDS.into_iter().zip(histograms).map(|(kind, histogram)| (*protocol, kind, histogram))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_calls_are_counted_and_only_the_last_slow_ones_are_kept() {
        let calls = Calls::new(&["rpc"], Duration::from_secs(1));
        for seconds in 0..13 {
            calls.observe("rpc", CallKind::Get, Duration::from_secs(seconds), || {
                format!("{seconds}\n")
            });
        }
        let (_, kind, histogram) = calls.histograms().next().unwrap();
        assert_eq!((kind, histogram.get_sample_count()), ("get", 13));
        let (count, kept) = calls.slow();
        assert_eq!((count, kept.len(), &*kept[0].what), (12, 10, "12"));
    }
}
