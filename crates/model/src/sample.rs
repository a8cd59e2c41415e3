//! Which rows a store has been asked for lately.

use bytes::Bytes;

use crate::Timestamp;

/// One read or write of a row, which stands for others that were not kept.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct SampledRow {
    /// The row key, up to [`MAX_KEY_BYTES`](Self::MAX_KEY_BYTES).
    pub key: Bytes,
    /// When it was used.
    pub time: Timestamp,
    /// How many uses it stands for.
    pub weight: u64,
}

impl SampledRow {
    /// A longer key is cut to this length.
    pub const MAX_KEY_BYTES: usize = 128;
}

/// An even sample of a table's recent traffic, oldest first. Bulk loads are not in it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct SampledRows {
    /// Rows that were asked for by key, or that a scan returned.
    pub reads: Vec<SampledRow>,
    /// Rows that were changed.
    pub writes: Vec<SampledRow>,
}

impl SampledRows {
    /// How far back it reaches.
    pub const KEPT_MS: Timestamp = 10 * 60 * 1000;
}
