//! What a batch does to the oracle.

use std::collections::BTreeMap;

use rowhouse_model::filter::CompareOp;
use rowhouse_model::*;

use crate::oracle::{Stored, Table};

pub(crate) type Tables = BTreeMap<TableName, Table>;

/// Returns `None`, and changes nothing, if the batch is to be refused.
pub(crate) fn apply(tables: &mut Tables, batch: &Batch, now: Timestamp) -> Option<Outcome> {
    batch.check_repeats().ok()?;
    if !batch.conditions.iter().all(|(table, condition)| holds(&tables[table], condition, now)) {
        return Some(Outcome::default());
    }
    let mut after = tables.clone();
    let mut rows = Vec::new();
    for (name, mutation) in &batch.mutations {
        let before = &tables[name];
        let table = after.get_mut(name).unwrap();
        let mut computed = Vec::new();
        for Change { family, qualifier, timestamp, op } in &mutation.changes {
            let column = Selection::all().column(family.clone(), qualifier.clone());
            let old = before.get(&mutation.row, &column, now).map(|mut row| row.cells.remove(0));
            let value = match (op, old.as_ref().map(|old| &old.value[..])) {
                (Op::Put(value), _) => value.clone(),
                (Op::Append(suffix), old) => [old.unwrap_or_default(), suffix].concat().into(),
                (Op::Increment(by), old) => {
                    let count = i64::from_be_bytes(old.unwrap_or(&[0; 8]).try_into().ok()?);
                    count.wrapping_add(*by).to_be_bytes().to_vec().into()
                }
                _ => Bytes::new(),
            };
            let newest = old.as_ref().map(|old| old.timestamp).filter(|_| *op == Op::DeleteVersion);
            let timestamp = timestamp.or(newest);
            let is_stamped = timestamp.is_none();
            let recent =
                |stored: &&Stored| stored.row == mutation.row && stored.cell.timestamp >= now;
            let recent: Vec<_> =
                table.cells.iter().filter(recent).map(|it| it.cell.clone()).collect();
            let timestamp = timestamp.unwrap_or_else(|| {
                let own = recent.iter().filter(|cell| cell.family == family);
                own.map(|earlier| after_earlier(earlier, qualifier, op.kind())).fold(now, i64::max)
            });
            let cell = OwnedCell {
                family: family.clone(),
                qualifier: qualifier.clone(),
                timestamp,
                kind: op.kind(),
                value,
            };
            let mut ttl_ms = mutation.ttl_ms;
            if matches!(op, Op::Increment(_) | Op::Append(_)) {
                let stored = before.cells.iter().find(|stored| {
                    stored.row == mutation.row && Some(&stored.cell) == old.as_ref()
                });
                ttl_ms = ttl_ms.or(stored.and_then(|stored| stored.ttl_ms));
                computed.push(cell.clone());
            }
            let is_ahead = |earlier: &OwnedCell| {
                (*op == Op::DeleteRow || (*op == Op::DeleteFamily && earlier.family == family))
                    && is_stamped
                    && !earlier.kind.covers_family()
                    && earlier.timestamp > now
            };
            for earlier in recent.into_iter().filter(is_ahead) {
                let tombstone =
                    OwnedCell { kind: CellKind::DeleteColumn, value: Bytes::new(), ..earlier };
                table.write(&mutation.row, tombstone, None);
            }
            if *op == Op::DeleteRow {
                for family in before.descriptor.families() {
                    table.write(
                        &mutation.row,
                        OwnedCell { family: family.name.clone(), ..cell.clone() },
                        None,
                    );
                }
            } else {
                table.write(&mutation.row, cell, ttl_ms);
            }
        }
        rows.extend(
            (!computed.is_empty()).then(|| Row { key: mutation.row.clone(), cells: computed }),
        );
    }
    *tables = after;
    Some(Outcome::new(true, rows))
}

/// The earliest timestamp at which a change comes after an earlier one of its mutation.
fn after_earlier(earlier: &OwnedCell, qualifier: &[u8], kind: CellKind) -> Timestamp {
    let is_same_column = !earlier.kind.covers_family() && earlier.qualifier == qualifier;
    match kind {
        CellKind::Put if is_same_column || earlier.kind.covers_family() => {
            earlier.timestamp + i64::from(earlier.kind != CellKind::Put)
        }
        CellKind::DeleteColumn if is_same_column => earlier.timestamp,
        _ => 0,
    }
}

fn holds(table: &Table, condition: &Condition, now: Timestamp) -> bool {
    match &condition.test {
        Test::Filter(filter) => {
            table.get(&condition.row, &Selection::all().filtered(filter.clone()), now).is_some()
        }
        Test::Value { family, qualifier, op, expected } => {
            let row = table.get(
                &condition.row,
                &Selection::all().column(family.clone(), qualifier.clone()),
                now,
            );
            match row.map(|mut row| row.cells.remove(0).value) {
                stored if expected.is_empty() => {
                    stored.unwrap_or_default().is_empty() != (*op == CompareOp::NotEqual)
                }
                stored => stored.is_some_and(|stored| op.holds(expected.cmp(&stored))),
            }
        }
    }
}
