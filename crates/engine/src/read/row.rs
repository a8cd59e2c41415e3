//! Reads one row across its families.

use rowhouse_model::Result;
use rowhouse_model::filter::Evaluator;

use super::family::{FamilyRead, Walk};
use super::output::Output;
use crate::entry::OwnedPlace;

/// How far the reading of a row has got. A scanner keeps this between calls.
#[derive(Default)]
pub(crate) struct RowReader {
    pub(crate) filter: Option<Evaluator>,
    family: usize,
    walk: Walk,
    had_cells: bool,
}

#[derive(PartialEq, Eq)]
pub(crate) enum RowEnd {
    Returned,
    Empty,
    /// The budget ran out. The next call must be for the same row and families.
    Paused,
}

impl RowReader {
    #[inline]
    pub(crate) fn is_paused(&self) -> bool {
        self.walk.paused_at.is_some()
    }

    /// The family and the entry to go on with. These sort in the order of reading.
    pub(crate) fn paused_at(&self) -> Option<(usize, OwnedPlace)> {
        self.walk.paused_at.clone().map(|entry| (self.family, entry))
    }

    /// Reads the row that the families have selected, which the filter has let in.
    #[inline]
    pub(crate) fn read(
        &mut self,
        row: &[u8],
        families: &mut [FamilyRead<'_>],
        out: &mut Output<'_>,
    ) -> Result<RowEnd> {
        out.row_has_cells = std::mem::take(&mut self.had_cells);
        for (index, family) in
            families.iter_mut().enumerate().skip(std::mem::take(&mut self.family))
        {
            if family.merge.has_row() || self.is_paused() {
                family.read(row, &mut self.walk, self.filter.as_mut(), out)?;
            }
            if self.is_paused() {
                self.family = index;
                self.had_cells = out.row_has_cells;
                return Ok(RowEnd::Paused);
            }
        }
        if let Some(filter) = &mut self.filter {
            out.release_row(row, filter);
        }
        Ok(if out.end_row(row) { RowEnd::Returned } else { RowEnd::Empty })
    }
}
