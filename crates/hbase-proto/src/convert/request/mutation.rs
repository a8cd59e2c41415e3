//! Mutations and conditions. Cells always go in the cell block.

use std::borrow::Cow;

use bytes::Bytes;
use rowhouse_model::filter::Comparator;
use rowhouse_model::filter::CompareOp;
use rowhouse_model::{
    Cell, Change, Condition, Error, Mutation, Op, Result, Test, Timestamp, check_row,
};

use super::filter::{comparator, filter, op_code};
use super::narrowed;
use crate::convert::mutation::{APPEND, DELETE, DURABILITIES, INCREMENT, PUT};
use crate::{cells, proto};

/// The messages for some mutations, and their cells.
#[derive(Debug, Default)]
pub struct Mutations {
    /// Each is of one kind, so a mutation that mixes kinds makes several.
    pub messages: Vec<proto::Mutation>,
    /// The cells of all the messages, in order.
    pub block: Vec<u8>,
}

impl Mutations {
    /// Adds a mutation. Its increments and appends carry `nonce`.
    pub fn add(&mut self, mutation: &Mutation, nonce: u64) -> Result<()> {
        check_row(&mutation.row)?;
        mutation.changes.iter().try_for_each(check)?;
        let durability = DURABILITIES.iter().position(|known| *known == mutation.durability);
        let blank = proto::Mutation {
            row: Some(mutation.row.clone()),
            durability: durability.map(|code| code as i32),
            ..Default::default()
        };
        for change in mutation.changes.iter().filter(|change| change.op == Op::DeleteRow) {
            let timestamp = change.timestamp;
            self.messages.push(proto::Mutation { kind: DELETE, timestamp, ..blank.clone() });
        }
        for kind in [DELETE, PUT, INCREMENT, APPEND] {
            let changes =
                mutation.changes.iter().filter(|change| kind_of(&change.op) == Some(kind));
            let mut count = 0;
            for change in changes {
                self.encode(&mutation.row, change);
                count += 1;
            }
            let is_relative = matches!(kind, INCREMENT | APPEND);
            self.messages.extend((count > 0).then(|| proto::Mutation {
                kind,
                count_in_block: Some(count),
                attributes: ttl(mutation.ttl_ms.filter(|_| kind != DELETE)),
                time_range: narrowed(mutation.time_range).filter(|_| is_relative),
                nonce: is_relative.then_some(nonce),
                ..blank.clone()
            }));
        }
        Ok(())
    }

    fn encode(&mut self, row: &[u8], Change { family, qualifier, timestamp, op }: &Change) {
        let value = match op {
            Op::Put(value) | Op::Append(value) => Cow::Borrowed(&value[..]),
            Op::Increment(by) => by.to_be_bytes().to_vec().into(),
            _ => Cow::default(),
        };
        let timestamp = timestamp.unwrap_or(Timestamp::MAX);
        let kind = op.kind();
        let qualifier = if kind.covers_family() { &[] } else { &qualifier[..] };
        let cell = Cell { row, family, qualifier, timestamp, kind, value: &value };
        cells::encode(&cell, &mut self.block);
    }
}

fn check(change: &Change) -> Result<()> {
    if change.family.len() > i8::MAX as usize {
        return Err(Error::invalid("the name of a family has at most 127 bytes"));
    }
    match change.timestamp {
        Some(time @ ..0) => Err(Error::invalid(format!("the timestamp {time} is negative"))),
        _ => Ok(()),
    }
}

fn kind_of(op: &Op) -> Option<i32> {
    match op {
        Op::Put(_) => Some(PUT),
        Op::Increment(_) => Some(INCREMENT),
        Op::Append(_) => Some(APPEND),
        Op::DeleteRow => None,
        _ => Some(DELETE),
    }
}

/// The message for `count` cells of a block that have their timestamps. A put takes tombstones too.
pub fn stamped_cells(row: Bytes, count: i32, ttl_ms: Option<u64>) -> proto::Mutation {
    let row = Some(row);
    let count_in_block = Some(count);
    let attributes = ttl(ttl_ms);
    proto::Mutation { row, kind: PUT, count_in_block, attributes, ..Default::default() }
}

fn ttl(ttl_ms: Option<u64>) -> Vec<proto::Pair> {
    // HBase adds a TTL to its timestamp, and the sum must not wrap.
    let value = |ms: u64| Bytes::copy_from_slice(&ms.min(1 << 62).to_be_bytes());
    Vec::from_iter(ttl_ms.map(|ms| proto::Pair { name: "_ttl".into(), value: value(ms) }))
}

/// The check of a check-and-mutate.
pub fn condition(condition: &Condition) -> Result<proto::Condition> {
    let row = condition.row.clone();
    let time_range = narrowed(condition.time_range);
    let blank = proto::Condition { row, time_range, ..Default::default() };
    Ok(match &condition.test {
        Test::Filter(test) => proto::Condition { filter: Some(filter(test, false)?), ..blank },
        Test::Value { family, qualifier, op, expected } => {
            // Before 2.4, HBase takes "not empty" for "empty". Any other value is at least a zero byte.
            let (op, expected) = match (op, expected.is_empty()) {
                (CompareOp::NotEqual, true) => (CompareOp::LessOrEqual, Bytes::from_static(&[0])),
                _ => (*op, expected.clone()),
            };
            proto::Condition {
                family: Some(family.clone()),
                qualifier: Some(qualifier.clone()),
                op: Some(op_code(op)),
                comparator: Some(comparator(&Comparator::Binary(expected))?),
                ..blank
            }
        }
    })
}
