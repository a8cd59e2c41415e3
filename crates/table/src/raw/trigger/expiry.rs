//! Makes the cells that a raw write leaves in the table live as long as the design says, and no
//! older one show when they expire.

use std::cell::LazyCell;

use rowhouse_design::{Decoded, DesignExpiry, DesignExt};
use rowhouse_model::{Bytes, Derived, Expiry, Mutation, MutationExt, Op, Result, Timestamp};

use super::{Living, RowChange, erasure};
use crate::history::{Version, newest, versions};
use crate::life::{Life, record_limit};
use crate::raw::Designed;

/// The store stamps a write no further ahead of its clock by itself.
const LEAD_MS: Timestamp = 1000;

impl RowChange<'_> {
    /// Makes the record's cells in the table live as its design says. `None` if it has expired.
    pub(super) fn settle<'d>(
        &mut self,
        found: Decoded<'d>,
        cells: &[u8],
        old: Option<&Decoded<'_>>,
        old_cells: &[u8],
    ) -> Result<Option<Living<'d>>> {
        let Designed { design, families, copies, .. } = self.designed;
        let earlier = LazyCell::new(|| Vec::from_iter(versions(old_cells)));
        let twin_of = |cell: &Version<'_>| {
            earlier
                .binary_search_by(|old| old.place().cmp(&cell.place()))
                .ok()
                .map(|at| earlier[at])
        };
        let is_new = |cell: &Version<'_>| twin_of(cell).is_none_or(|twin| twin != *cell);
        let limit = record_limit(design, &found);
        let old_limit = old.map_or(limit, |old| record_limit(design, old));
        let mut renewed = Vec::new();
        if limit < self.commit.now() {
            let columns = newest(cells).map(|cell| (cell.family, cell.name));
            self.write(
                erasure(self.designed.order(), self.row.clone(), found.column, columns),
                Timestamp::MAX,
            );
            return Ok(None);
        } else if limit < Timestamp::MAX {
            if found.written > limit.max(self.commit.now() + LEAD_MS) {
                return Err(self.refusal(
                    "a cell's timestamp is after the record's expiry, so it would outlive it"
                        .into(),
                ));
            }
            let table = self.raw.descriptor.name.clone();
            let prefix = Bytes::copy_from_slice(found.column);
            self.effects.expiries.push(Expiry {
                table,
                row: self.row.clone(),
                prefix,
                until: limit,
            });
            let moved = Vec::from_iter(versions(cells).map(|cell| match is_new(&cell) {
                true => (Version { expiry: cell.expiry.min(limit), ..cell }, None),
                false if cell.expiry >= old_limit => {
                    (Version { expiry: limit, ..cell }, Some(cell.expiry))
                }
                false => (Version { expiry: cell.expiry.min(limit), ..cell }, Some(cell.expiry)),
            }));
            for column in moved.chunk_by(|a, b| a.0.is_of(b.0.family, b.0.name)) {
                self.move_expiry(&found, column, limit < old_limit);
                column[0].0.pack(&mut renewed);
            }
        }
        for cell in newest(cells).filter(|cell| cell.expiry.min(limit) < old_limit.max(limit)) {
            let expiry = cell.expiry.min(limit);
            if twin_of(&cell).is_some_and(|twin| twin != cell && twin.expiry > expiry) {
                self.hide_twin(&found, cell, expiry);
            }
        }
        let mut life =
            Life::of(design, families, &found, if renewed.is_empty() { cells } else { &renewed });
        if self.designed.is_strict || !copies.is_empty() {
            self.uphold_key(&found, cells, &mut life)?;
        }
        if copies.is_empty() {
            return Ok(Some(Living { found, life }));
        }
        let hiding = families
            .hide_outliving(design, &found, cells, |cell| self.backdates || is_new(cell))
            .map_err(|why| self.refusal(why))?;
        self.write(hiding, Timestamp::MAX);
        // A compaction that is under way may be dropping a version that a delete has just uncovered.
        let uncovers = self.uncovers;
        for cell in newest(cells).filter(|cell| uncovers && is_new(cell)) {
            self.put_again(&found, cell, Some(cell.timestamp), cell.expiry.min(limit));
        }
        if old.is_none() {
            self.refuse_twins(found.column)?;
        }
        Ok(Some(Living { found, life }))
    }

    /// Takes a column's versions as they are to be, each with the expiry that it had if it is not new.
    ///
    /// A version cannot be given a shorter life in its place, since the one that it replaces would then
    /// show. So the column is deleted, and its versions are written again in their order.
    fn move_expiry(
        &mut self,
        found: &Decoded<'_>,
        column: &[(Version<'_>, Option<Timestamp>)],
        is_sooner: bool,
    ) {
        let (oldest, _) = column[column.len() - 1];
        let delete = || {
            Mutation::new(self.row.clone())
                .delete_column(oldest.family.to_vec(), [found.column, oldest.name].concat())
        };
        if column.iter().any(|(cell, was)| was.is_some_and(|was| cell.expiry + 1 < was)) {
            self.write(delete(), Timestamp::MAX);
            let first = column[0].0.timestamp.max(self.commit.now()) + 1;
            for (&(cell, _), not_before) in column.iter().rev().zip(first..) {
                self.put_again(found, cell, None, cell.expiry).not_before = not_before;
            }
            return;
        }
        if is_sooner && oldest.timestamp > 0 {
            self.write(delete().at(oldest.timestamp - 1), Timestamp::MAX);
        }
        for &(cell, _) in column.iter().filter(|(it, was)| was.is_some_and(|was| it.expiry > was)) {
            self.put_again(found, cell, Some(cell.timestamp), cell.expiry);
        }
    }

    /// A value that takes the place of one with its timestamp hides that only while it lives itself.
    fn hide_twin(&mut self, found: &Decoded<'_>, cell: Version<'_>, expiry: Timestamp) {
        let qualifier = [found.column, cell.name].concat();
        let delete = Mutation::new(self.row.clone()).change(
            cell.family.to_vec(),
            qualifier,
            Op::DeleteVersion,
        );
        self.write(delete.at(cell.timestamp), Timestamp::MAX);
        self.put_again(found, cell, None, expiry);
    }

    /// The values that the key or the expiry rest on must live as long as the record. One that only
    /// the family's TTL would end sooner is written again.
    fn uphold_key(&mut self, found: &Decoded<'_>, cells: &[u8], life: &mut Life) -> Result<()> {
        let design = &self.designed.design;
        let main = design.main();
        let time_field =
            design.time_field().filter(|_| design.ttl_ms().is_some()).map(|it| it.index());
        for column in main.columns() {
            let Some(field) = column.field().filter(|it| life.field(it.index()) < life.record())
            else {
                continue;
            };
            let at = field.index();
            if !main.has_unique() && !main.key_fields().contains(&at) && time_field != Some(at) {
                continue;
            }
            let cell = newest(cells).find(|cell| cell.is_of(column.family(), column.qualifier()));
            let cell = cell.expect("only a cell expires sooner");
            if cell.expiry < life.record() {
                return Err(self.refusal(format!(
                    "`{}` would expire before the rest of the record, whose key or time rests on it; give all its cells one TTL",
                    field.name()
                )));
            }
            self.put_again(
                found,
                cell,
                Some(found.written),
                cell.expiry.min(record_limit(design, found)),
            );
            life.0[at] = life.record();
        }
        Ok(())
    }

    fn put_again(
        &mut self,
        found: &Decoded<'_>,
        cell: Version<'_>,
        timestamp: Option<Timestamp>,
        until: Timestamp,
    ) -> &mut Derived {
        let qualifier = [found.column, cell.name].concat();
        let put = Mutation::new(self.row.clone()).put(
            cell.family.to_vec(),
            qualifier,
            cell.value.to_vec(),
        );
        let put = put.last_at(timestamp.unwrap_or(Timestamp::MAX));
        self.effects
            .writes
            .push_mut(Derived { until, ..Derived::new(&self.raw.descriptor.name, put) })
    }
}
