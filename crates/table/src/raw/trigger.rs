//! What follows from a raw write, worked out within its commit from what a read gives before and after.
//!
//! The record that it leaves must fit the design. Its cells get the design's TTL. Each copy then gets
//! what makes it agree with that record, now and as its values expire.

use rowhouse_design::{DecodeError, Decoded, DesignExpiry, DesignExt, KeyOrder, RecordKey};
use rowhouse_model::{
    Bytes, Change, Commit, Derived, Effects, Error, Expiry, Filter, Mutation, MutationExt, Op,
    Result, Selection, Side, TableDescriptor, Timestamp,
};

use super::filter::column_prefix;
use super::{Designed, RawTable};
use crate::descriptor::is_sparse;
use crate::history::{self, Histories, History, Version, newest, versions};
use crate::life::{Families, Life, lacks_key_value, record_limit};

/// The store stamps a write no further ahead of its clock by itself.
const LEAD_MS: Timestamp = 1000;

/// The changes of one batch to one stored row.
pub(super) struct RowChange<'a> {
    raw: &'a RawTable,
    designed: &'a Designed,
    commit: &'a dyn Commit,
    row: &'a Bytes,
    effects: &'a mut Effects,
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
        Self { raw, designed, commit, row, effects }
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
        let uncovers = changes
            .into_iter()
            .any(|it| matches!(it.op, Op::DeleteVersion | Op::DeleteFamilyVersion));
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
                Some(Ok(found)) => self.settle(
                    found,
                    cells,
                    old.as_ref().map(|it| &it.found),
                    old_cells,
                    uncovers,
                )?,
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

    /// Makes the record's cells in the table live as its design says. `None` if it has expired.
    fn settle<'d>(
        &mut self,
        found: Decoded<'d>,
        cells: &[u8],
        old: Option<&Decoded<'_>>,
        old_cells: &[u8],
        uncovers: bool,
    ) -> Result<Option<Living<'d>>> {
        let Designed { design, families, copies, .. } = self.designed;
        let is_new = |cell: &Version<'_>| versions(old_cells).all(|old| old != *cell);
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
            for cell in newest(cells) {
                let expiry = if cell.expiry >= old_limit && !is_new(&cell) {
                    limit
                } else {
                    cell.expiry.min(limit)
                };
                self.move_expiry(&found, cell, expiry, is_new(&cell), limit < old_limit);
                Version { expiry, ..cell }.pack(&mut renewed);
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
            .hide_outliving(design, &found, cells, is_new)
            .map_err(|why| self.refusal(why))?;
        self.write(hiding, Timestamp::MAX);
        // A compaction that is under way may be dropping a version that a delete has just uncovered.
        for cell in newest(cells).filter(|cell| uncovers && is_new(cell)) {
            self.put_again(&found, cell, Some(cell.timestamp), cell.expiry.min(limit));
        }
        if old.is_none() {
            self.refuse_twins(found.column)?;
        }
        Ok(Some(Living { found, life }))
    }

    /// A version cannot be given a shorter life, since the one under it would then show.
    fn move_expiry(
        &mut self,
        found: &Decoded<'_>,
        cell: Version<'_>,
        expiry: Timestamp,
        is_new: bool,
        is_sooner: bool,
    ) {
        let column = || {
            Mutation::new(self.row.clone())
                .delete_column(cell.family.to_vec(), [found.column, cell.name].concat())
        };
        if is_new {
            if is_sooner && cell.timestamp > 0 {
                self.write(column().at(cell.timestamp - 1), Timestamp::MAX);
            }
        } else if expiry > cell.expiry {
            self.put_again(found, cell, Some(cell.timestamp), expiry);
        } else if expiry + 1 < cell.expiry {
            self.write(column(), Timestamp::MAX);
            self.put_again(found, cell, None, expiry);
        }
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

    /// A copy has one place for a record, whichever `random` bucket that is in.
    fn refuse_twins(&self, column: &[u8]) -> Result<()> {
        let selection = || Selection::all().filtered(column_prefix(column));
        for other in self
            .designed
            .order()
            .row_key()
            .placements(self.row)
            .iter()
            .filter(|it| **it != *self.row)
        {
            if self.read(Side::After, other, &selection())?.iter().any(|(own, _)| own == column) {
                let other = rowhouse_model::Escaped(other);
                return Err(self.refusal(format!(
                    "the same record is in another random bucket; write to its row, {other}"
                )));
            }
        }
        Ok(())
    }

    fn put_again(
        &mut self,
        found: &Decoded<'_>,
        cell: Version<'_>,
        timestamp: Option<Timestamp>,
        until: Timestamp,
    ) {
        let qualifier = [found.column, cell.name].concat();
        let put = Mutation::new(self.row.clone()).put(
            cell.family.to_vec(),
            qualifier,
            cell.value.to_vec(),
        );
        self.write(put.last_at(timestamp.unwrap_or(Timestamp::MAX)), until);
    }

    fn write(&mut self, mutation: Mutation, until: Timestamp) {
        if !mutation.changes.is_empty() {
            self.effects
                .writes
                .push(Derived { until, ..Derived::new(&self.raw.descriptor.name, mutation) });
        }
    }

    /// Brings one copy from `old` to `new`. Returns false if it would have to be sparse, and is not.
    fn follow_in(
        &mut self,
        (order, table, families): &(usize, TableDescriptor, Families),
        old: Option<&Living<'_>>,
        new: Option<&Living<'_>>,
    ) -> Result<bool> {
        let design = &self.designed.design;
        let copy = &design.orders()[*order];
        let key_of = |Living { found, .. }: &Living<'_>| {
            let mut key = RecordKey::default();
            copy.encode_key(found.record, found.record.unique, &mut key).map(|()| key)
        };
        let lacks_value = |it: &Living<'_>| lacks_key_value(design, copy, it.found.record);
        let old_key = old.and_then(|old| key_of(old).ok());
        let new_key = match new.map(|new| (new, key_of(new))) {
            Some((new, Ok(_)))
                if new.life.in_copy(copy) < new.life.record() && !is_sparse(table) =>
            {
                return Ok(false);
            }
            Some((_, Ok(key))) => Some(key),
            // The value has expired, or the table takes any row.
            Some((new, Err(_)))
                if lacks_value(new)
                    && (!self.designed.is_strict || old.is_some() && old_key.is_none()) =>
            {
                if !is_sparse(table) {
                    return Ok(false);
                }
                None
            }
            Some((_, Err(error))) => return Err(self.refusal(error.to_string())),
            None => None,
        };
        let stays = old_key == new_key;
        if let Some(RecordKey { row, column }) = old_key.filter(|_| !stays) {
            let columns = copy.columns().iter().map(|it| (&it.family()[..], &it.qualifier()[..]));
            self.effects
                .writes
                .push(Derived::new(&table.name, erasure(copy, row.into(), &column, columns)));
        }
        let (Some(new), Some(RecordKey { row, column: prefix })) = (new, new_key) else {
            return Ok(true);
        };
        let old = old.filter(|_| stays);
        let is_there = old.is_some_and(|old| !lacks_value(old) || !is_sparse(table));

        let row = Bytes::from(row);
        let now = self.commit.now();
        let writes = &mut self.effects.writes;
        let mut deletes = Mutation::new(row.clone());
        let first = writes.len();
        let mut value = Vec::new();
        for column in copy.columns() {
            let field = column.field().map(|field| field.index());
            let until = new.life.in_column(copy, column);
            let old_until = old.map(|old| old.life.in_column(copy, column));
            let is_same = |old: &Living<'_>| {
                field.is_none_or(|at| old.found.record[at] == new.found.record[at])
            };
            if is_there && old_until == Some(until) && old.is_some_and(is_same) {
                continue;
            }
            value.clear();
            let has_cell = column.encode(new.found.record, &mut value);
            let has_cell = has_cell
                .map_err(|error| self.raw.misfit(&DecodeError::new(self.row, error.to_string())))?;
            let family = column.family();
            let qualifier = match prefix.is_empty() {
                true => column.qualifier().clone(),
                false => [&prefix[..], column.qualifier()].concat().into(),
            };
            if old_until.is_some_and(|old| old > until || !has_cell) {
                deletes = deletes.delete_column(family.clone(), qualifier.clone());
            }
            if !has_cell {
                continue;
            }
            // The family's TTL ends the cell in time if it is stamped as the table's is.
            let stamp = families
                .ttl_ms(family)
                .map(|ttl| until.saturating_sub(ttl))
                .filter(|&it| it >= now);
            let times = (stamp.unwrap_or(0), until);
            let at = (first..writes.len())
                .find(|&at| (writes[at].not_before, writes[at].until) == times);
            let at = at.unwrap_or_else(|| {
                writes.push(Derived {
                    not_before: times.0,
                    until,
                    ..Derived::new(&table.name, Mutation::new(row.clone()))
                });
                writes.len() - 1
            });
            let op = Op::Put(Bytes::copy_from_slice(&value));
            writes[at].mutation.changes.push(Change {
                family: family.clone(),
                qualifier,
                timestamp: None,
                op,
            });
        }
        if !deletes.changes.is_empty() {
            writes.insert(first, Derived::new(&table.name, deletes));
        }
        Ok(true)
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
