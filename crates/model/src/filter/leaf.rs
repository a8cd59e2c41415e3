//! The filters that hold no other filter.

use std::collections::BTreeSet;
use std::ops::Bound;

use bytes::Bytes;

use super::row_hints::RowHint;
use super::{CellVerdict, Column, Filter, Next, PageStart, RowVerdict, row_hints};
use crate::{Cell, KeyRange, Result, Timestamp};

/// One filter and its state. Each kind uses the few fields that it needs.
#[derive(Debug)]
pub(super) struct Leaf {
    filter: Filter,
    rng: fastrand::Rng,
    done: bool,
    rows_passed: u64,
    row: RowState,
}

#[derive(Debug, Default)]
struct RowState {
    key_refused: bool,
    cells_counted: u64,
    /// The cell that the filter waits for has come.
    found: bool,
    /// And its value passed.
    matched: bool,
    timestamps: BTreeSet<Timestamp>,
}

impl Leaf {
    pub(super) fn new(filter: &Filter, rng: fastrand::Rng) -> Self {
        let filter = match filter {
            Filter::RowRanges(ranges) => Filter::RowRanges(row_hints::disjoint(ranges)),
            other => other.clone(),
        };
        let done = filter == Filter::Page(0);
        Self { done, filter, rng, rows_passed: 0, row: RowState::default() }
    }

    pub(super) fn is_done(&self) -> bool {
        self.done
    }

    pub(super) fn start_row(&mut self, row: &[u8], reversed: bool) -> Result<RowVerdict> {
        let enter_if = |pass| if pass { RowHint::Enter } else { RowHint::Skip };
        let hint = match &self.filter {
            _ if self.done => RowHint::Done,
            Filter::Row(comparison) => enter_if(comparison.holds(row)?),
            Filter::RandomRow(chance) => enter_if(self.rng.f32() < *chance),
            Filter::InclusiveStop(stop) if reversed && *row < **stop => RowHint::Done,
            Filter::InclusiveStop(stop) if !reversed && *row > **stop => RowHint::Done,
            Filter::Prefix(prefix) if !row.starts_with(prefix) => {
                row_hints::in_ranges(&[KeyRange::prefix(prefix)], row, reversed)
            }
            Filter::RowRanges(ranges) => row_hints::in_ranges(ranges, row, reversed),
            Filter::FuzzyRow(patterns) => row_hints::fuzzy(patterns, row, reversed),
            _ => RowHint::Enter,
        };
        self.done = hint == RowHint::Done;
        self.row = RowState { key_refused: hint != RowHint::Enter, ..RowState::default() };
        Ok(match hint {
            RowHint::Enter => RowVerdict::Enter,
            RowHint::Skip | RowHint::Done => RowVerdict::Skip,
            RowHint::Seek(key) => RowVerdict::Seek(key),
        })
    }

    pub(super) fn cell(&mut self, cell: &Cell<'_>) -> Result<CellVerdict> {
        let keep_or = |keep, next| if keep { CellVerdict::KEEP } else { CellVerdict::refuse(next) };
        let once_per_column = |keep| CellVerdict { keep, next: Next::Column, key_only: None };
        let row = &mut self.row;
        Ok(match &self.filter {
            _ if row.key_refused => CellVerdict::refuse(Next::Family),
            Filter::Nothing => CellVerdict::refuse(Next::Cell),
            Filter::Family(comparison) => keep_or(comparison.holds(cell.family)?, Next::Family),
            Filter::Qualifier(comparison) => {
                keep_or(comparison.holds(cell.qualifier)?, Next::Column)
            }
            Filter::Value(comparison) => keep_or(comparison.holds(cell.value)?, Next::Cell),
            Filter::ColumnPrefixes(prefixes) => column_prefixes(prefixes, cell.qualifier),
            Filter::ColumnRange(low, high) => column_range(low, high, cell.qualifier),
            Filter::ColumnCount(limit) => {
                row.cells_counted += 1;
                self.done = row.cells_counted > u64::from(*limit);
                once_per_column(!self.done)
            }
            Filter::ColumnPage { limit, start } => {
                let offset =
                    if let PageStart::Offset(offset) = start { u64::from(*offset) } else { 0 };
                match start {
                    _ if row.cells_counted >= offset + u64::from(*limit) => {
                        CellVerdict::refuse(Next::Family)
                    }
                    PageStart::Qualifier(first)
                        if row.cells_counted == 0 && *cell.qualifier < **first =>
                    {
                        CellVerdict::refuse(Next::Qualifier(first.clone()))
                    }
                    _ => {
                        row.cells_counted += 1;
                        once_per_column(row.cells_counted > offset)
                    }
                }
            }
            Filter::FirstKeyOnly => keep_or(!std::mem::replace(&mut row.found, true), Next::Family),
            Filter::UpToQualifier(qualifiers) => {
                let verdict = keep_or(!row.found, Next::Family);
                row.found |= qualifiers.contains(cell.qualifier);
                verdict
            }
            Filter::KeyOnly { length_as_value } => {
                CellVerdict { key_only: Some(*length_as_value), ..CellVerdict::KEEP }
            }
            Filter::Timestamps(wanted) => match wanted.range(..=cell.timestamp).next_back() {
                Some(&nearest) => keep_or(nearest == cell.timestamp, Next::Cell),
                None => CellVerdict::refuse(Next::Column),
            },
            Filter::ColumnValue(column, comparison) if column.holds(cell) => {
                row.found = true;
                keep_or(comparison.holds(cell.value)?, Next::Cell)
            }
            Filter::ColumnValue(..) => {
                CellVerdict::refuse(if row.found { Next::Family } else { Next::Column })
            }
            Filter::SingleColumnValue { column, comparison, latest_version_only, .. } => {
                let settled = row.matched || (row.found && *latest_version_only);
                if !settled && column.holds(cell) {
                    row.found = true;
                    row.matched = comparison.holds(cell.value)?;
                }
                keep_or(row.matched || !(row.found && *latest_version_only), Next::Family)
            }
            Filter::DependentColumn { column, comparison, exclude } if column.holds(cell) => {
                let passes = comparison.as_ref().map_or(Ok(true), |test| test.holds(cell.value))?;
                row.timestamps.extend(passes.then_some(cell.timestamp));
                keep_or(passes && !exclude, Next::Cell)
            }
            _ => CellVerdict::KEEP,
        })
    }

    pub(super) fn retains(&self, cell: &Cell<'_>) -> bool {
        match &self.filter {
            Filter::SingleColumnValue { column, exclude: true, .. } => !column.holds(cell),
            Filter::DependentColumn { .. } => self.row.timestamps.contains(&cell.timestamp),
            _ => true,
        }
    }

    pub(super) fn refuses_row(&mut self) -> bool {
        match &self.filter {
            Filter::Nothing => true,
            Filter::Page(size) => {
                self.rows_passed += 1;
                self.done = self.rows_passed >= *size;
                self.rows_passed > *size
            }
            Filter::SingleColumnValue { .. } if self.row.found => !self.row.matched,
            Filter::SingleColumnValue { filter_if_missing, .. } => *filter_if_missing,
            // In HBase these two refuse only cells, which shows in an `Any` list.
            Filter::InclusiveStop(_) | Filter::RowRanges(_) => false,
            _ => self.row.key_refused,
        }
    }
}

impl Column {
    fn holds(&self, cell: &Cell<'_>) -> bool {
        self.qualifier == cell.qualifier && self.family == cell.family
    }
}

fn column_prefixes(prefixes: &BTreeSet<Bytes>, qualifier: &[u8]) -> CellVerdict {
    let mut not_above = prefixes.range::<[u8], _>((Bound::Unbounded, Bound::Included(qualifier)));
    if prefixes.is_empty() || not_above.rfind(|prefix| qualifier.starts_with(prefix)).is_some() {
        return CellVerdict::KEEP;
    }
    let above = prefixes.range::<[u8], _>((Bound::Excluded(qualifier), Bound::Unbounded)).next();
    CellVerdict::refuse(above.cloned().map_or(Next::Family, Next::Qualifier))
}

fn column_range(low: &Bound<Bytes>, high: &Bound<Bytes>, qualifier: &[u8]) -> CellVerdict {
    CellVerdict::refuse(match (low, high) {
        (Bound::Included(low) | Bound::Excluded(low), _) if *qualifier < **low => {
            Next::Qualifier(low.clone())
        }
        (Bound::Excluded(low), _) if *qualifier == **low => Next::Column,
        (_, Bound::Included(high)) if *qualifier > **high => Next::Family,
        (_, Bound::Excluded(high)) if *qualifier >= **high => Next::Family,
        _ => return CellVerdict::KEEP,
    })
}
