//! Mutations and conditions.

use bytes::Bytes;
use rowhouse_model::{
    CellKind, Change, Condition, Durability, Mutation, Op, OwnedCell, Test, Timestamp,
};

use super::filter::{compare_op, filter, operand};
use super::{attribute, check_attributes, time_range};
use crate::{Exception, Result, cells, proto};

pub(super) const APPEND: i32 = 0;
pub(super) const INCREMENT: i32 = 1;
pub(super) const PUT: i32 = 2;
pub(super) const DELETE: i32 = 3;

/// Each at the place of its code.
pub(super) const DURABILITIES: [Durability; 5] = {
    use Durability::*;
    [Default, SkipLog, Async, Sync, Fsync]
};

/// Takes the mutation's cells off the block before anything else can fail, so that the next
/// mutation finds its own.
pub fn mutation(message: proto::Mutation, block: &mut Bytes) -> Result<Mutation> {
    let in_block = cells::take(block, message.count_in_block().max(0) as usize)?;
    let row = message.row.clone().or_else(|| in_block.first().map(|(row, _)| row.clone()));
    let mut mutation = empty_mutation(row.unwrap_or_default(), &message.attributes)?;
    mutation.durability = durability(message.durability())?;
    mutation.time_range = time_range(message.time_range.as_ref())?;

    mutation.changes.reserve(in_block.len());
    for (row, cell) in in_block {
        if row != mutation.row {
            return Err(Exception::invalid("a cell is of another row than its mutation"));
        }
        mutation.changes.push(change(message.kind, cell)?);
    }
    let inherited = message.timestamp.filter(|_| message.kind == PUT);
    for proto::FamilyChanges { family, changes } in message.families {
        for inline in changes {
            let cell = inline_cell(message.kind, &family, inline, inherited)?;
            mutation.changes.push(change(message.kind, cell)?);
        }
    }
    if message.kind == DELETE && mutation.changes.is_empty() {
        mutation = mutation.delete_row();
        mutation.changes[0].timestamp = message.timestamp.and_then(chosen);
    }
    Ok(mutation)
}

/// A mutation with no change yet, under an operation's attributes.
pub fn empty_mutation(row: Bytes, attributes: &[proto::Pair]) -> Result<Mutation> {
    check_attributes(attributes)?;
    let mut mutation = Mutation::new(row);
    mutation.ttl_ms =
        attribute(attributes, "_ttl").map(long).transpose()?.map(|ttl| ttl.max(0) as u64);
    Ok(mutation)
}

/// Whether the client wants to be told the new cells of an increment or an append.
pub fn wants_results(message: &proto::Mutation) -> bool {
    matches!(message.kind, APPEND | INCREMENT)
        && attribute(&message.attributes, "_rr_").is_none_or(|flag| flag != [0])
}

fn inline_cell(
    mutation_kind: i32,
    family: &Bytes,
    inline: proto::Change,
    inherited: Option<Timestamp>,
) -> Result<OwnedCell> {
    if inline.tags.as_ref().is_some_and(|tags| !tags.is_empty()) {
        return Err(Exception::unsupported("cell tags"));
    }
    let kind = match inline.delete_kind.or((mutation_kind == DELETE).then_some(0)) {
        None => CellKind::Put,
        Some(0) => CellKind::DeleteVersion,
        Some(1) => CellKind::DeleteColumn,
        Some(2) => CellKind::DeleteFamily,
        Some(3) => CellKind::DeleteFamilyVersion,
        Some(other) => return Err(Exception::invalid(format!("{other} is not a kind of delete"))),
    };
    // Some clients set a kind of delete on every cell, and HBase heeds it only in a put or a delete.
    let kind = if matches!(mutation_kind, PUT | DELETE) { kind } else { CellKind::Put };
    let timestamp = inline.timestamp.or(inherited).unwrap_or(Timestamp::MAX);
    let proto::Change { qualifier, value, .. } = inline;
    Ok(OwnedCell { family: family.clone(), qualifier, timestamp, kind, value })
}

fn change(mutation_kind: i32, cell: OwnedCell) -> Result<Change> {
    let OwnedCell { family, qualifier, timestamp, kind, value } = cell;
    let op = match (mutation_kind, kind) {
        (APPEND, _) => Op::Append(value),
        (INCREMENT, _) => Op::Increment(long(&value)?),
        (PUT | DELETE, CellKind::Put) => Op::Put(value),
        (PUT | DELETE, CellKind::DeleteVersion) => Op::DeleteVersion,
        (PUT | DELETE, CellKind::DeleteColumn) => Op::DeleteColumn,
        (PUT | DELETE, CellKind::DeleteFamily) => Op::DeleteFamily,
        (PUT | DELETE, CellKind::DeleteFamilyVersion) => Op::DeleteFamilyVersion,
        _ => return Err(Exception::invalid(format!("{mutation_kind} is not a kind of mutation"))),
    };
    Ok(Change { family, qualifier, timestamp: chosen(timestamp), op })
}

/// The highest timestamp stands for the server's clock.
fn chosen(timestamp: Timestamp) -> Option<Timestamp> {
    (timestamp != Timestamp::MAX).then_some(timestamp)
}

pub(super) fn long(bytes: &[u8]) -> Result<i64> {
    let bytes = bytes.try_into().map_err(|_| {
        Exception::invalid(format!("Field is not a long, it's {} bytes wide", bytes.len()))
    });
    bytes.map(i64::from_be_bytes)
}

/// The durability with one of HBase's codes.
pub fn durability(code: i32) -> Result<Durability> {
    let known = DURABILITIES.get(code as usize).copied();
    known.ok_or_else(|| Exception::invalid(format!("{code} is not a durability")))
}

/// The check of a check-and-mutate. As in HBase, only the comparator's bytes count, not its class.
pub fn condition(message: &proto::Condition) -> Result<Condition> {
    let test = match (&message.filter, &message.comparator) {
        (Some(pair), _) => Test::Filter(filter(pair)?),
        (None, Some(comparator)) => Test::Value {
            family: message.family.clone().unwrap_or_default(),
            qualifier: message.qualifier.clone().unwrap_or_default(),
            op: compare_op(message.op())?,
            expected: operand(comparator)?,
        },
        (None, None) => {
            return Err(Exception::invalid("a condition needs a filter or a comparator"));
        }
    };
    let mut condition = Condition::new(message.row.clone(), test);
    condition.time_range = time_range(message.time_range.as_ref())?;
    Ok(condition)
}
