//! Time and randomness.
#![expect(clippy::disallowed_types, clippy::disallowed_methods, reason = "this is their one home")]

use std::fmt::Debug;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::SystemTime;

use rowhouse_model::Timestamp;

/// The source of timestamps, which also decides what has expired and what maintenance is due.
pub trait Clock: Debug + Send + Sync {
    /// Milliseconds since 1970.
    fn now(&self) -> Timestamp;
}

#[derive(Debug)]
pub(crate) struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as Timestamp)
    }
}

/// A clock for tests, which moves only when told to.
#[derive(Debug)]
pub struct ManualClock(AtomicI64);

impl ManualClock {
    /// A clock that stands at `now`.
    pub fn new(now: Timestamp) -> Self {
        Self(AtomicI64::new(now))
    }

    /// Moves the clock on.
    pub fn advance(&self, ms: i64) {
        self.0.fetch_add(ms, Ordering::Relaxed);
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        self.0.load(Ordering::Relaxed)
    }
}

pub(crate) fn random_seed() -> u64 {
    use std::hash::BuildHasher;
    // The standard library keys this from the operating system.
    std::hash::RandomState::new().hash_one(fastrand::u64(..))
}
