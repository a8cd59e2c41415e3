//! Half-open ranges of row keys and of timestamps.

use bytes::Bytes;

use crate::{Error, IntoBytes, Result, Timestamp};

/// The row keys from `start` up to, but not including, `stop`. An empty `stop` means no end.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct KeyRange {
    /// The lowest key of the range.
    pub start: Bytes,
    /// The lowest key above the range, or empty.
    pub stop: Bytes,
}

impl KeyRange {
    /// The keys in `start..stop`.
    pub fn new(start: impl IntoBytes, stop: impl IntoBytes) -> Self {
        Self { start: start.into_shared(), stop: stop.into_shared() }
    }

    /// Every key.
    pub fn all() -> Self {
        Self::default()
    }

    /// One key.
    pub fn single(row: impl AsRef<[u8]>) -> Self {
        let row = row.as_ref();
        let stop = Self::key_after(row);
        Self { start: stop.slice(..row.len()), stop }
    }

    /// The keys that start with `prefix`.
    ///
    /// ```
    /// # use rowhouse_model::KeyRange;
    /// assert_eq!(KeyRange::prefix(b"\x10\xff").stop, b"\x11"[..]);
    /// assert!(KeyRange::prefix(b"\xff\xff").stop.is_empty());
    /// ```
    pub fn prefix(prefix: impl AsRef<[u8]>) -> Self {
        let prefix = prefix.as_ref();
        let stop = match prefix.iter().rposition(|&byte| byte != 0xff) {
            Some(last) => [&prefix[..last], &[prefix[last] + 1]].concat(),
            None => Vec::new(),
        };
        Self::new(Bytes::copy_from_slice(prefix), stop)
    }

    /// The lowest key above `row`: an exclusive start, or an inclusive stop.
    pub fn key_after(row: &[u8]) -> Bytes {
        [row, &[0]].concat().into()
    }

    /// Whether `row` is in the range.
    #[inline]
    pub fn contains(&self, row: &[u8]) -> bool {
        *self.start <= *row && self.ends_after(row)
    }

    /// Whether `row` is below the range's stop.
    #[inline]
    pub fn ends_after(&self, row: &[u8]) -> bool {
        self.stop.is_empty() || crate::short::compare(row, &self.stop).is_lt()
    }

    /// Whether no key is in the range.
    pub fn is_empty(&self) -> bool {
        !self.ends_after(&self.start)
    }

    /// The keys that are in both ranges.
    #[must_use]
    pub fn intersect(&self, other: &Self) -> Self {
        let stop =
            if !other.stop.is_empty() && self.ends_after(&other.stop) { other } else { self };
        Self { start: (&self.start).max(&other.start).clone(), stop: stop.stop.clone() }
    }
}

/// The timestamps from `from` up to, but not including, `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct TimeRange {
    /// The oldest timestamp of the range.
    pub from: Timestamp,
    /// The oldest timestamp after the range.
    pub to: Timestamp,
}

impl TimeRange {
    /// Every timestamp.
    pub const ALL: Self = Self { from: 0, to: Timestamp::MAX };

    /// Refuses a range that is negative or runs backwards.
    pub fn new(from: Timestamp, to: Timestamp) -> Result<Self> {
        match (0..=to).contains(&from) {
            true => Ok(Self { from, to }),
            false => Err(Error::invalid(format!("{from} to {to} is not a range of timestamps"))),
        }
    }

    /// One timestamp.
    pub fn at(timestamp: Timestamp) -> Self {
        Self { from: timestamp, to: timestamp.saturating_add(1) }
    }

    /// Whether `timestamp` is in the range.
    #[inline]
    pub fn contains(self, timestamp: Timestamp) -> bool {
        self.from <= timestamp && timestamp < self.to
    }
}

impl Default for TimeRange {
    fn default() -> Self {
        Self::ALL
    }
}
