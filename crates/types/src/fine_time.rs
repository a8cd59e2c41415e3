//! Times that are finer than a millisecond.

use serde::{Deserialize, Serialize};

pub(crate) const MILLISECOND_NS: i128 = 1_000_000;

/// An instant to the microsecond or to the nanosecond.
///
/// `==` tells the two apart; [`nanos`](Self::nanos) does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FineTime {
    millis: i64,
    /// Within that millisecond.
    nanos: u32,
    digits: u8,
}

impl FineTime {
    /// `nanos` since 1970-01-01T00:00:00Z, with 6 or 9 `digits` after the second. `None` if that
    /// would round it.
    pub fn new(nanos: i128, digits: u8) -> Option<FineTime> {
        let millis = nanos.div_euclid(MILLISECOND_NS).try_into().ok()?;
        let nanos = nanos.rem_euclid(MILLISECOND_NS) as u32;
        let is_exact = digits == 9 || digits == 6 && nanos.is_multiple_of(1000);
        is_exact.then_some(FineTime { millis, nanos, digits })
    }

    /// Nanoseconds since 1970.
    pub fn nanos(self) -> i128 {
        i128::from(self.millis) * MILLISECOND_NS + i128::from(self.nanos)
    }

    /// Milliseconds since 1970, rounded down.
    pub fn millis(self) -> i64 {
        self.millis
    }

    /// How many digits follow the second: 6 or 9.
    pub fn digits(self) -> u8 {
        self.digits
    }

    /// Microseconds or nanoseconds since 1970, as its digits say.
    pub fn units(self) -> i128 {
        match self.digits {
            6 => i128::from(self.millis) * 1000 + i128::from(self.nanos / 1000),
            _ => self.nanos(),
        }
    }

    pub(crate) fn nanos_in_millisecond(self) -> u32 {
        self.nanos
    }
}
