//! HBase's built-in filters: what they are, how they are written as text, and how they run.

mod comparator;
mod evaluator;
mod java_regex;
pub(crate) mod language;
mod leaf;
pub(crate) mod pattern;
mod row_hints;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ops::Bound;

use bytes::Bytes;
pub use comparator::{BitOp, Comparator, CompareOp, Comparison, big_decimal};
use easy_ext::ext;
pub use evaluator::{CellVerdict, Evaluator, Next, RowVerdict};
pub use pattern::Pattern;

use crate::{KeyRange, Timestamp};

/// A test that a store applies to rows and cells as it reads. Each variant is the HBase filter of
/// the name given, and behaves as that does.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Filter {
    /// `RowFilter`: rows whose key passes.
    Row(Comparison),
    /// `PrefixFilter`: rows whose key starts so.
    Prefix(Bytes),
    /// `InclusiveStopFilter`: rows up to and including this one, in the scan's direction.
    InclusiveStop(Bytes),
    /// `PageFilter`: this many rows of each region.
    Page(u64),
    /// `RandomRowFilter`: each row with this chance.
    RandomRow(f32),
    /// `FuzzyRowFilter`: rows whose key fits one of the patterns, where `None` is any byte.
    FuzzyRow(Vec<Vec<Option<u8>>>),
    /// `MultiRowRangeFilter`: rows in any of the ranges.
    RowRanges(Vec<KeyRange>),
    /// `FamilyFilter`: cells whose family passes.
    Family(Comparison),
    /// `QualifierFilter`: cells whose qualifier passes.
    Qualifier(Comparison),
    /// `ColumnPrefixFilter` and `MultipleColumnPrefixFilter`: qualifiers with one of the prefixes.
    /// With no prefix, all.
    ColumnPrefixes(BTreeSet<Bytes>),
    /// `ColumnRangeFilter`: qualifiers between the bounds.
    ColumnRange(Bound<Bytes>, Bound<Bytes>),
    /// `ColumnCountGetFilter`: this many columns of a row. One with more ends a scan.
    ColumnCount(u32),
    /// `ColumnPaginationFilter`: one version of some columns of each row.
    ColumnPage {
        /// How many columns.
        limit: u32,
        /// The first of them.
        start: PageStart,
    },
    /// `FirstKeyOnlyFilter`: the first cell of each row.
    FirstKeyOnly,
    /// `FirstKeyValueMatchingQualifiersFilter`: cells up to the first with one of the qualifiers.
    UpToQualifier(BTreeSet<Bytes>),
    /// `KeyOnlyFilter`: every cell, without its value.
    KeyOnly {
        /// Gives the value's length, as four bytes, in its place.
        length_as_value: bool,
    },
    /// `TimestampsFilter`: cells with one of the timestamps.
    Timestamps(BTreeSet<Timestamp>),
    /// `ValueFilter`: cells whose value passes.
    Value(Comparison),
    /// `ColumnValueFilter`: the cells of one column whose value passes.
    ColumnValue(Column, Comparison),
    /// `SingleColumnValueFilter`: whole rows in which one column's value passes.
    SingleColumnValue {
        /// The column to test. If the read does not select it, it counts as missing.
        column: Column,
        /// The test.
        comparison: Comparison,
        /// Drops rows that lack the column.
        filter_if_missing: bool,
        /// Tests only the newest version.
        latest_version_only: bool,
        /// Leaves the column out of the result, as `SingleColumnValueExcludeFilter` does.
        exclude: bool,
    },
    /// `DependentColumnFilter`: cells whose timestamp one column of their row has too.
    DependentColumn {
        /// The column that gives the timestamps.
        column: Column,
        /// Counts only its versions that pass.
        comparison: Option<Comparison>,
        /// Leaves the column out of the result.
        exclude: bool,
    },
    /// `FilterAllFilter`: nothing.
    Nothing,
    /// `FilterList` with `MUST_PASS_ALL`. It stops at the first refusal, so order matters to
    /// filters that count.
    All(Vec<Filter>),
    /// `FilterList` with `MUST_PASS_ONE`. An empty list passes everything.
    Any(Vec<Filter>),
    /// `SkipFilter`: rows of which the filter refuses no cell.
    Skip(Box<Filter>),
    /// `WhileMatchFilter`: everything up to the filter's first refusal.
    While(Box<Filter>),
}

/// A column that a filter names.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Column {
    /// Its family.
    pub family: Bytes,
    /// Its name within the family.
    pub qualifier: Bytes,
}

/// Where a [`Filter::ColumnPage`] starts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum PageStart {
    /// After this many columns.
    Offset(u32),
    /// At this qualifier, or the next after it.
    Qualifier(Bytes),
}

/// For Rowhouse's own crates.
#[ext(FilterExt)]
pub impl Filter {
    /// How deep lists and wrappers may nest in a filter that comes from outside.
    const MAX_DEPTH: usize = 100;

    /// Whether the filter judges a row only after all of its cells. Such a row is held in memory
    /// whole, and never returned in pieces.
    fn judges_whole_rows(&self) -> bool {
        match self {
            Self::Page(_)
            | Self::RandomRow(_)
            | Self::SingleColumnValue { .. }
            | Self::DependentColumn { .. }
            | Self::Nothing
            | Self::Skip(_)
            | Self::While(_) => true,
            Self::All(filters) | Self::Any(filters) => filters.iter().any(Self::judges_whole_rows),
            _ => false,
        }
    }
}
