//! Filters that must see a client's row key, or more than one stored table has.

use std::ops::Bound;

use rowhouse_model::filter::{CellVerdict, Comparator, CompareOp, Comparison, Evaluator, Next};
use rowhouse_model::{Bytes, Cell, CellKind, Filter, KeyRange, Result, Selection};

pub(crate) fn column_prefix(prefix: &[u8]) -> Filter {
    column_range(&KeyRange::prefix(prefix))
}

pub(crate) fn column_range(qualifiers: &KeyRange) -> Filter {
    let KeyRange { start, stop } = qualifiers.clone();
    let stop = if stop.is_empty() { Bound::Unbounded } else { Bound::Excluded(stop) };
    Filter::ColumnRange(Bound::Included(start), stop)
}

/// Whether a filter judges each row by its cells alone, so that any store of that row can run it.
pub(super) fn is_blind_to_keys(filter: &Filter) -> bool {
    match filter {
        Filter::Row(_)
        | Filter::Prefix(_)
        | Filter::InclusiveStop(_)
        | Filter::FuzzyRow(_)
        | Filter::RowRanges(_)
        | Filter::Page(_)
        | Filter::ColumnCount(_)
        | Filter::While(_) => false,
        Filter::All(filters) | Filter::Any(filters) => filters.iter().all(is_blind_to_keys),
        Filter::Skip(filter) => is_blind_to_keys(filter),
        _ => true,
    }
}

/// A filter that does to one row behind `prefix` what `filter` does to it without.
pub(super) fn behind(prefix: &[u8], row: &[u8], filter: &Filter) -> Result<Filter> {
    let key = |key: &[u8]| Bytes::from([prefix, key].concat());
    let all = |filters: &[Filter]| {
        filters.iter().map(|it| behind(prefix, row, it)).collect::<Result<_>>()
    };
    Ok(match filter {
        Filter::Row(comparison) => {
            let op = if comparison.holds(row)? { CompareOp::Equal } else { CompareOp::NotEqual };
            Filter::Row(Comparison(op, Comparator::Binary(key(row))))
        }
        Filter::Prefix(start) => Filter::Prefix(key(start)),
        Filter::InclusiveStop(stop) => Filter::InclusiveStop(key(stop)),
        Filter::FuzzyRow(patterns) => {
            let fixed = || prefix.iter().copied().map(Some);
            Filter::FuzzyRow(
                patterns.iter().map(|it| fixed().chain(it.iter().copied()).collect()).collect(),
            )
        }
        Filter::RowRanges(ranges) => {
            Filter::RowRanges(ranges.iter().map(|it| range_behind(prefix, it)).collect())
        }
        Filter::All(filters) => Filter::All(all(filters)?),
        Filter::Any(filters) => Filter::Any(all(filters)?),
        Filter::Skip(filter) => Filter::Skip(behind(prefix, row, filter)?.into()),
        Filter::While(filter) => Filter::While(behind(prefix, row, filter)?.into()),
        other => other.clone(),
    })
}

/// The stored keys of a range of clients' keys in one bucket.
pub(super) fn range_behind(prefix: &[u8], range: &KeyRange) -> KeyRange {
    let stop = match range.stop.is_empty() {
        true => KeyRange::prefix(prefix).stop,
        false => [prefix, &range.stop].concat().into(),
    };
    KeyRange::new([prefix, &range.start].concat(), stop)
}

/// Applies a selection's filter, versions, offset and limit to one row's cells, as a store does.
/// It must be shown every version that the families keep.
#[derive(Default)]
pub(super) struct Sieve {
    family: Option<Vec<u8>>,
    column: Vec<u8>,
    skipping: Option<Next>,
    versions_returned: u32,
    cells_passed: u64,
}

impl Sieve {
    /// Whether to return the cell, and if so whether without its value.
    pub(super) fn judge(
        &mut self,
        cell: &Cell<'_>,
        selection: &Selection,
        mut filter: Option<&mut Evaluator>,
    ) -> Result<Option<Option<bool>>> {
        if self.family.as_deref() != Some(cell.family) {
            *self = Self { family: Some(cell.family.to_vec()), ..Self::default() };
            filter.iter_mut().for_each(|filter| filter.start_family());
        }
        let is_new_column = self.column != cell.qualifier;
        let is_skipped = match &self.skipping {
            Some(Next::Family) => true,
            Some(Next::Qualifier(next)) => *cell.qualifier < **next,
            Some(Next::Column) => !is_new_column,
            Some(Next::Cell) | None => false,
        };
        if is_skipped || filter.as_ref().is_some_and(|filter| filter.is_done()) {
            return Ok(None);
        }
        if is_new_column {
            cell.qualifier.clone_into(&mut self.column);
            self.versions_returned = 0;
        }
        let is_counted = filter.is_some() || cell.kind == CellKind::Put;
        let CellVerdict { keep, next, key_only } =
            filter.map_or(Ok(CellVerdict::KEEP), |it| it.cell(cell))?;
        self.skipping =
            Some(next).filter(|next| *next != Next::Column || !cell.kind.covers_family());
        if !keep {
            return Ok(None);
        }
        self.versions_returned += u32::from(is_counted);
        if self.versions_returned > selection.max_versions {
            self.skipping = Some(Next::Column);
            return Ok(None);
        }
        self.cells_passed += 1;
        let nth = self.cells_passed.saturating_sub(selection.offset.into());
        let limit = selection.limit.map_or(u64::MAX, u64::from);
        if nth > 0 && nth >= limit {
            self.skipping = Some(Next::Family);
        }
        Ok((1..=limit).contains(&nth).then_some(key_only))
    }
}
