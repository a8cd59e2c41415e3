//! Reads: what to select from a row, which rows to scan, and where the cells go.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use bytes::Bytes;
use easy_ext::ext;

use crate::{Cell, Filter, Grid, IntoBytes, KeyRange, Row, TimeRange, split_column};

/// Which cells of a row a read returns. By default, the newest version of every column.
///
/// A cell meets these in turn: TTLs, tombstones, the time range, the columns, the family's `VERSIONS`,
/// the filter, `max_versions`, and then `offset` and `limit`. A row with no cell left is not
/// returned.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Selection {
    /// Qualifiers by family. No family means all, and no qualifier means the whole family.
    pub columns: BTreeMap<Bytes, BTreeSet<Bytes>>,
    /// The timestamps to return.
    pub time_range: TimeRange,
    /// Replaces `time_range` in some families.
    pub family_time_ranges: BTreeMap<Bytes, TimeRange>,
    /// How many versions of each column to return.
    pub max_versions: u32,
    /// Evaluated by the store, with fresh state in each region.
    pub filter: Option<Filter>,
    /// How many cells of each row and family to leave out first.
    pub offset: u32,
    /// How many cells of each row and family to return after that.
    pub limit: Option<u32>,
    /// Returns tombstones and the cells that they hide, and ignores the family's TTL and `VERSIONS`.
    /// A raw read cannot name qualifiers.
    pub raw: bool,
    /// It only prepares a write, so a store does not count it among the reads.
    #[doc(hidden)]
    pub is_part_of_write: bool,
}

impl Default for Selection {
    fn default() -> Self {
        Self {
            columns: BTreeMap::new(),
            time_range: TimeRange::ALL,
            family_time_ranges: BTreeMap::new(),
            max_versions: 1,
            filter: None,
            offset: 0,
            limit: None,
            raw: false,
            is_part_of_write: false,
        }
    }
}

impl Selection {
    /// The newest version of every column.
    pub fn all() -> Self {
        Self::default()
    }

    /// Adds a whole family.
    #[must_use]
    pub fn family(mut self, family: impl IntoBytes) -> Self {
        self.columns.insert(family.into_shared(), BTreeSet::new());
        self
    }

    /// Adds one column.
    #[must_use]
    pub fn column(mut self, family: impl IntoBytes, qualifier: impl IntoBytes) -> Self {
        self.columns.entry(family.into_shared()).or_default().insert(qualifier.into_shared());
        self
    }

    /// Sets [`max_versions`](Self::max_versions).
    #[must_use]
    pub fn versions(mut self, max_versions: u32) -> Self {
        self.max_versions = max_versions;
        self
    }

    /// Sets [`time_range`](Self::time_range).
    #[must_use]
    pub fn during(mut self, time_range: TimeRange) -> Self {
        self.time_range = time_range;
        self
    }

    /// Sets [`filter`](Self::filter).
    #[must_use]
    pub fn filtered(mut self, filter: Filter) -> Self {
        self.filter = Some(filter);
        self
    }

    /// Sets [`raw`](Self::raw).
    #[must_use]
    pub fn raw(mut self) -> Self {
        self.raw = true;
        self
    }
}

/// For Rowhouse's own crates.
#[ext(SelectionExt)]
pub impl Selection {
    /// Adds `family` or `family:qualifier`.
    fn named(self, column: Bytes) -> Self {
        match split_column(column) {
            (family, Some(qualifier)) => self.column(family, qualifier),
            (family, None) => self.family(family),
        }
    }
}

/// A read of a range of rows, as they were at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Scan {
    /// The rows to read. `start` is the low end in both directions.
    pub range: KeyRange,
    /// Returns the rows from the high end down. Cells within a row keep their order.
    pub reversed: bool,
    /// What to read of each row.
    pub selection: Selection,
}

impl Scan {
    /// A forward scan.
    pub fn new(range: KeyRange, selection: Selection) -> Self {
        Self { range, reversed: false, selection }
    }

    /// Sets [`reversed`](Self::reversed).
    #[must_use]
    pub fn reversed(mut self, reversed: bool) -> Self {
        self.reversed = reversed;
        self
    }
}

/// For Rowhouse's own crates.
#[ext(ScanExt)]
pub impl Scan {
    /// A scan in the terms of HBase's shell and gateways: from `first` up or down to just before
    /// `stop`. An empty key is no bound, and one key given twice is that row.
    fn between(first: Bytes, stop: Bytes, reversed: bool, selection: Selection) -> Self {
        let after = |key: Bytes| if key.is_empty() { key } else { KeyRange::key_after(&key) };
        let range = match reversed {
            _ if first == stop => KeyRange::new(first, after(stop)),
            true => KeyRange::new(after(stop), after(first)),
            false => KeyRange::new(first, stop),
        };
        Self { range, reversed, selection }
    }
}

/// Receives the cells of a read, which are borrowed only for the call. It may call the store.
pub trait RowSink {
    /// The next cell: by row, family and qualifier, and then newest first.
    fn cell(&mut self, cell: &Cell<'_>);

    /// The next cell, if it has a TTL of its own and the store tells it.
    fn expiring_cell(&mut self, cell: &Cell<'_>, _ttl_ms: u64) {
        self.cell(cell);
    }

    /// The row whose cells came last is whole. Rows with no cell are not announced.
    fn end_row(&mut self, row: &[u8]);

    /// Whether a scan should offer it [grids](Self::grid).
    #[doc(hidden)]
    fn takes_grids(&self) -> bool {
        false
    }

    /// The next rows at once, even if they go beyond the budget. If it returns false, they come cell
    /// by cell instead.
    #[doc(hidden)]
    fn grid(&mut self, _grid: &dyn Grid) -> bool {
        false
    }
}

/// How much one call of a [`Scanner`](crate::Scanner) may do. It stops at the first limit reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Budget {
    /// Whole rows returned.
    pub rows: u64,
    /// Cells returned.
    pub cells: u64,
    /// The [weight](Cell::weight) of the cells returned.
    pub bytes: u64,
    /// Rows and cells looked at, returned or not. This bounds the time that the call takes.
    pub steps: u64,
    /// Whether a limit may end the call within a row, so that a huge row comes in pieces. A
    /// filter that judges whole rows overrules this.
    pub split_rows: bool,
}

impl Budget {
    /// No limit.
    pub const UNLIMITED: Self = Self::rows(u64::MAX);

    /// Whether any limit has been reached.
    #[inline]
    pub fn is_spent(&self) -> bool {
        self.rows == 0 || self.cells == 0 || self.bytes == 0 || self.steps == 0
    }

    /// At most this many rows, each one whole.
    pub const fn rows(rows: u64) -> Self {
        Self { rows, cells: u64::MAX, bytes: u64::MAX, steps: u64::MAX, split_rows: false }
    }
}

/// Where a call left a [`Scanner`](crate::Scanner).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Progress {
    /// The budget ran out between rows. There may be no further row.
    Paused,
    /// The budget ran out within a row. There may be no further cell in it.
    PausedInRow,
    /// The range has no more rows.
    Finished,
    /// The filter will pass no more rows.
    FilterFinished,
}

impl Progress {
    /// Whether another call would return nothing.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Finished | Self::FilterFinished)
    }
}

/// What a read cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct ReadStats {
    /// Rows looked at.
    pub rows_scanned: u64,
    /// Those of them that had no cell left to return.
    pub rows_filtered: u64,
    /// Files that a data block was taken from. Only a folder counts them.
    pub files_read: u64,
    /// Data blocks taken from the cache or the disk. Only a folder counts them.
    pub blocks_read: u64,
}

impl AddAssign for ReadStats {
    fn add_assign(&mut self, other: Self) {
        self.rows_scanned += other.rows_scanned;
        self.rows_filtered += other.rows_filtered;
        self.files_read += other.files_read;
        self.blocks_read += other.blocks_read;
    }
}

impl RowSink for Vec<Row> {
    fn cell(&mut self, cell: &Cell<'_>) {
        match self.last_mut() {
            Some(row) if row.key == cell.row => row.cells.push((*cell).into()),
            _ => self
                .push(Row { key: Bytes::copy_from_slice(cell.row), cells: vec![(*cell).into()] }),
        }
    }

    fn end_row(&mut self, _row: &[u8]) {}
}
