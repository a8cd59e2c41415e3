//! Counts of latencies, to within 1%.

use std::time::Duration;

use hdrhistogram::Histogram;

/// In nanoseconds.
pub(super) struct Latencies(Histogram<u64>);

impl Default for Latencies {
    fn default() -> Self {
        Self(Histogram::new(2).expect("two digits are few enough"))
    }
}

impl Latencies {
    pub(super) fn record(&mut self, latency: Duration) {
        self.0 += latency.as_nanos() as u64;
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.0 += &other.0;
    }

    pub(super) fn percentile(&self, percent: f64) -> Duration {
        Duration::from_nanos(self.0.value_at_percentile(percent))
    }
}
