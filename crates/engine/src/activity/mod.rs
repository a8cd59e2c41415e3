//! What the engine tells of its own work: counters, and a sample of the rows in use.

mod sampler;
#[cfg(test)]
mod tests;

pub(crate) use sampler::Countdown;
use sampler::Sampler;

use crate::counter::Counter;

#[derive(Default)]
pub(crate) struct Activity {
    pub(crate) reads: Sampler,
    pub(crate) writes: Sampler,
    pub(crate) flushes: Counter,
    pub(crate) flushed_bytes: Counter,
    pub(crate) compactions: Counter,
    pub(crate) compacted_bytes: Counter,
    pub(crate) stalls: Counter,
    pub(crate) stalled_micros: Counter,
}
