//! The limits that keep a reader's memory bounded. Past one, the input is refused.

/// The most bytes in one record.
pub const RECORD_BYTES: usize = 32 << 20;

/// The most columns in one file. A spreadsheet holds as many.
pub const COLUMNS: usize = 16_384;

/// The deepest nesting of JSON objects.
pub(crate) const NESTING: usize = 64;

/// The most rows of title above a header.
pub(crate) const TITLE_ROWS: usize = 100;

/// The size that batches aim at: small enough for a core's cache.
pub(crate) const BATCH_BYTES: usize = 512 << 10;

/// The rows from which a file's shape is told.
pub(crate) const SAMPLE_ROWS: usize = 1000;
