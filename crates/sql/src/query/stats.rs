//! What a query cost.

use std::fmt;
use std::ops::AddAssign;

use rowhouse_model::ReadStats;

/// What a query cost. It displays as the line that `--stats` prints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct QueryStats {
    /// Records fetched from the store, before any filtering. Look-ups from a copy count too.
    pub rows_read: u64,
    /// Rows of the result.
    pub rows_returned: u64,
    /// Key ranges in the plan.
    pub ranges: u64,
    /// Files that a block was taken from. Only a folder counts them.
    pub files_read: u64,
    /// Data blocks taken from the cache or the disk. Only a folder counts them.
    pub blocks_read: u64,
}

impl AddAssign<ReadStats> for QueryStats {
    fn add_assign(&mut self, read: ReadStats) {
        self.files_read += read.files_read;
        self.blocks_read += read.blocks_read;
    }
}

impl AddAssign for QueryStats {
    fn add_assign(&mut self, other: QueryStats) {
        self.rows_read += other.rows_read;
        self.rows_returned += other.rows_returned;
        self.ranges += other.ranges;
        self.files_read += other.files_read;
        self.blocks_read += other.blocks_read;
    }
}

impl fmt::Display for QueryStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let QueryStats { rows_read, rows_returned, ranges, files_read, blocks_read } = self;
        write!(
            f,
            "rows_read={rows_read} rows_returned={rows_returned} ranges={ranges} files_read={files_read} blocks_read={blocks_read}"
        )
    }
}
