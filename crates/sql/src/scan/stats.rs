//! What a query cost.

use std::fmt;
use std::ops::AddAssign;

use rowhouse_model::{ReadStats, TableName};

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

/// What a query cost in all, and in each table that it read.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Cost {
    /// The sum, with the rows of the result.
    pub total: QueryStats,
    /// By table, with its copies and periods.
    pub tables: Vec<(TableName, QueryStats)>,
}

impl Cost {
    pub(crate) fn of(tables: Vec<(TableName, QueryStats)>, rows_returned: u64) -> Cost {
        let mut total = QueryStats { rows_returned, ..QueryStats::default() };
        tables.iter().for_each(|(_, stats)| total += *stats);
        Cost { total, tables }
    }
}

/// The lines that `--stats` prints: the total, and if there are several tables one for each.
impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.total.fmt(f)?;
        for (table, stats) in self.tables.iter().filter(|_| self.tables.len() > 1) {
            let QueryStats { rows_read, ranges, files_read, blocks_read, .. } = stats;
            write!(
                f,
                "\n  {table}: rows_read={rows_read} ranges={ranges} files_read={files_read} blocks_read={blocks_read}"
            )?;
        }
        Ok(())
    }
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
