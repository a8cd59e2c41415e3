//! Brings the copies of a record from what it was to what a raw write leaves.

use rowhouse_design::{DecodeError, DesignExt, RecordKey};
use rowhouse_model::{
    Bytes, Change, Derived, Mutation, Op, Result, Selection, Side, TableDescriptor,
};

use super::{Living, RowChange, erasure};
use crate::descriptor::is_sparse;
use crate::life::{Families, lacks_key_value};
use crate::raw::filter::column_prefix;

impl RowChange<'_> {
    /// A copy has one place for a record, whichever `random` bucket that is in.
    pub(super) fn refuse_twins(&self, column: &[u8]) -> Result<()> {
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

    /// Brings one copy from `old` to `new`. Returns false if it would have to be sparse, and is not.
    pub(super) fn follow_in(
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
