//! What follows from a raw write, worked out within its commit from what a read gives before and after.
//!
//! The record that it leaves must fit the design. Its cells get the design's TTL. Each copy then gets
//! what makes it agree with that record, now and as its values expire.

mod copies;
mod expiry;

use rowhouse_design::{DecodeError, Decoded, DesignExt, KeyOrder};
use rowhouse_model::{
    Bytes, Change, Commit, Derived, Effects, Error, Filter, Mutation, Op, Result, Selection, Side,
    Timestamp,
};

use super::filter::column_prefix;
use super::{Designed, RawTable};
use crate::history::{self, Histories, History};
use crate::life::Life;

/// The changes of one batch to one stored row.
pub(super) struct RowChange<'a> {
    raw: &'a RawTable,
    designed: &'a Designed,
    commit: &'a dyn Commit,
    row: &'a Bytes,
    effects: &'a mut Effects,
    /// A change deletes a version, which may uncover the one below it.
    uncovers: bool,
    /// A change has a timestamp of its own, and may lie below what a read gives.
    backdates: bool,
}

/// A record that fits, and how long it lives.
struct Living<'a> {
    found: Decoded<'a>,
    life: Life,
}

impl<'a> RowChange<'a> {
    pub(super) fn new(
        raw: &'a RawTable,
        commit: &'a dyn Commit,
        row: &'a Bytes,
        effects: &'a mut Effects,
    ) -> Self {
        let designed = raw.designed.as_ref().expect("only designed tables are followed");
        Self { raw, designed, commit, row, effects, uncovers: false, backdates: false }
    }

    /// Adds the effects. If a copy must be marked as sparse first, it returns that one's place instead.
    pub(super) fn follow<'c>(
        mut self,
        changes: impl Iterator<Item = &'c Change> + Clone,
    ) -> Result<Option<usize>> {
        let Designed { design, families, copies, decoder, .. } = self.designed;
        let selection = self.selection(changes.clone());
        let before = self.read(Side::Before, self.row, &selection)?;
        let after = self.read(Side::After, self.row, &selection)?;
        for Change { op, timestamp, .. } in changes {
            self.uncovers |= matches!(op, Op::DeleteVersion | Op::DeleteFamilyVersion);
            self.backdates |= timestamp.is_some();
        }
        let mut old_decoder = None;
        let mut new_decoder = decoder.clone();
        for (column, old_cells, cells) in history::pairs(&before, &after) {
            let old = History { row: self.row, column, cells: old_cells };
            let old = self
                .is_record(&old)
                .then(|| self.decode(&old, old_decoder.get_or_insert_with(|| decoder.clone())));
            let old = old
                .and_then(Result::ok)
                .map(|found| Living { life: Life::of(design, families, &found, old_cells), found });

            let new = History { row: self.row, column, cells };
            let new = match self.is_record(&new).then(|| self.decode(&new, &mut new_decoder)) {
                Some(Ok(found)) => {
                    self.settle(found, cells, old.as_ref().map(|it| &it.found), old_cells)?
                }
                Some(Err(error)) if self.designed.is_strict => return Err(self.raw.misfit(&error)),
                _ => None,
            };
            for (place, copy) in copies.iter().enumerate() {
                if !self.follow_in(copy, old.as_ref(), new.as_ref())? {
                    return Ok(Some(place));
                }
            }
        }
        Ok(None)
    }

    /// The whole row, or in a wide one the records that the changes name.
    fn selection<'c>(&self, changes: impl Iterator<Item = &'c Change>) -> Selection {
        let order = self.designed.order();
        let all = Selection::all().versions(if self.designed.families.keep_versions() {
            u32::MAX
        } else {
            1
        });
        let column = |change: &'c Change| {
            let key = order
                .split_qualifier(&change.qualifier)
                .map_or(&change.qualifier[..], |(key, _)| key);
            (order.is_wide() && !change.op.kind().covers_family()).then_some(key)
        };
        let Some(mut columns) = changes.map(column).collect::<Option<Vec<_>>>() else { return all };
        columns.sort_unstable();
        columns.dedup();
        all.filtered(Filter::Any(columns.into_iter().map(column_prefix).collect()))
    }

    fn read(&self, side: Side, row: &[u8], selection: &Selection) -> Result<Histories> {
        let table = &self.raw.descriptor;
        history::of_row(Some(self.designed.order()), table, |sink| {
            self.commit.read(side, &table.name, row, selection, sink)
        })
    }

    fn is_record(&self, history: &History<'_>) -> bool {
        !history.cells.is_empty() && history.is_in_sight(self.designed.order())
    }

    fn decode<'d>(
        &self,
        history: &History<'d>,
        decoder: &'d mut rowhouse_design::Decoder,
    ) -> Result<Decoded<'d>, DecodeError> {
        let found = history.decode(decoder)?;
        // A table that takes any row has its queries read each that decodes, unless it ignores misfits.
        if self.designed.is_strict || self.designed.order().ignores_misfits() {
            self.designed.design.check_record(&found, self.designed.period)?;
        }
        Ok(found)
    }

    fn refusal(&self, reason: String) -> Error {
        self.raw.misfit(&DecodeError::new(self.row, reason))
    }

    fn write(&mut self, mutation: Mutation, until: Timestamp) {
        if !mutation.changes.is_empty() {
            self.effects
                .writes
                .push(Derived { until, ..Derived::new(&self.raw.descriptor.name, mutation) });
        }
    }
}

/// Deletes a record: its row, or in a wide row these columns.
fn erasure<'a>(
    order: &KeyOrder,
    row: Bytes,
    prefix: &[u8],
    columns: impl Iterator<Item = (&'a [u8], &'a [u8])>,
) -> Mutation {
    let delete = |all: Mutation, (family, name): (&[u8], &[u8])| {
        all.delete_column(family.to_vec(), [prefix, name].concat())
    };
    if order.is_wide() {
        columns.fold(Mutation::new(row), delete)
    } else {
        Mutation::new(row).delete_row()
    }
}
