//! Atomic batches of mutations, and the conditions that they depend on.

use std::collections::HashMap;

use bytes::Bytes;

use crate::filter::{CompareOp, Filter};
use crate::{Change, Error, Escaped, IntoBytes, Mutation, Result, Row, TableName, TimeRange};

/// What a [`Condition`] asks of its row.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Test {
    /// `expected OP stored` holds for the newest version of a column. That is HBase's order, and
    /// the reverse of a filter's. An empty `expected` equals a missing or empty cell.
    Value {
        /// The column's family.
        family: Bytes,
        /// The column's name.
        qualifier: Bytes,
        /// The comparison.
        op: CompareOp,
        /// The left side of the comparison.
        expected: Bytes,
    },
    /// The filter leaves at least one cell of the row.
    Filter(Filter),
}

/// A check of one row, made in the same atomic step as the writes that depend on it.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Condition {
    /// The row key.
    pub row: Bytes,
    /// What must hold.
    pub test: Test,
    /// The versions that the test sees.
    pub time_range: TimeRange,
}

impl Condition {
    /// A test of any kind.
    pub fn new(row: impl IntoBytes, test: Test) -> Self {
        Self { row: row.into_shared(), test, time_range: TimeRange::ALL }
    }

    /// The column has this value. An empty one means that it is missing or empty.
    pub fn equals(
        row: impl IntoBytes,
        family: impl IntoBytes,
        qualifier: impl IntoBytes,
        expected: impl IntoBytes,
    ) -> Self {
        let family = family.into_shared();
        let qualifier = qualifier.into_shared();
        let expected = expected.into_shared();
        Self::new(row, Test::Value { family, qualifier, op: CompareOp::Equal, expected })
    }

    /// The column is missing or empty.
    pub fn absent(row: impl IntoBytes, family: impl IntoBytes, qualifier: impl IntoBytes) -> Self {
        Self::equals(row, family, qualifier, Bytes::new())
    }
}

/// Mutations that are applied together if every condition holds, and otherwise not at all.
///
/// Conditions, increments and appends all see the rows as they were before the batch. So a batch is
/// refused if two of its mutations increment or append to one column.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Batch {
    /// What must hold.
    pub conditions: Vec<(TableName, Condition)>,
    /// What to write. Of two values for one column and timestamp, the later wins.
    pub mutations: Vec<(TableName, Mutation)>,
}

impl Batch {
    /// Adds a condition.
    #[must_use]
    pub fn check(mut self, table: &TableName, condition: Condition) -> Self {
        self.conditions.push((table.clone(), condition));
        self
    }

    /// Adds a mutation.
    #[must_use]
    pub fn mutate(mut self, table: &TableName, mutation: Mutation) -> Self {
        self.mutations.push((table.clone(), mutation));
        self
    }

    /// Refuses a batch in which an increment or an append would be lost to another.
    pub fn check_repeats(&self) -> Result<()> {
        if self.mutations.len() < 2 {
            return Ok(());
        }
        let mut first = HashMap::new();
        for (index, (table, Mutation { row, changes, .. })) in self.mutations.iter().enumerate() {
            for Change { family, qualifier, .. } in changes.iter().filter(|it| it.op.is_computed())
            {
                if *first.entry((table, row, family, qualifier)).or_insert(index) != index {
                    let [row, family, qualifier] = [row, family, qualifier].map(|it| Escaped(it));
                    return Err(Error::invalid(format!(
                        "the batch increments or appends to {family}:{qualifier} of row {row:?} in \
                         {table} twice, and only the last would count: join them into one"
                    )));
                }
            }
        }
        Ok(())
    }
}

/// What became of a [`Batch`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Outcome {
    /// Whether the conditions held.
    pub applied: bool,
    /// The new cells of each mutation that incremented or appended, in order.
    pub rows: Vec<Row>,
}

impl Outcome {
    /// With these fields.
    pub fn new(applied: bool, rows: Vec<Row>) -> Self {
        Self { applied, rows }
    }
}
