//! Writes that follow from a batch, and join it in the same commit.

use crate::{Bytes, Mutation, Result, RowSink, Selection, TableName, Timestamp};

/// Is fired within a commit whose conditions hold, while no other commit can run.
pub trait Trigger {
    /// Says what follows from the batch. An error refuses it whole.
    fn fire(&self, commit: &dyn Commit) -> Result<Effects>;

    /// The rows that it may read, for a store that must fetch them beforehand.
    fn reads(&self) -> Vec<(TableName, Bytes)>;
}

/// What a [`Trigger`] sees: every earlier commit, durable or not.
pub trait Commit {
    /// The commit's time.
    fn now(&self) -> Timestamp;

    /// Reads a row as it is, or as the batch will leave it.
    fn read(
        &self,
        side: Side,
        table: &TableName,
        row: &[u8],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<()>;
}

/// One of the two moments around a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Side {
    Before,
    After,
}

/// What follows from a batch.
#[derive(Debug, Default)]
pub struct Effects {
    /// For the batch's own values.
    pub expiries: Vec<Expiry>,
    /// They come after the batch's own mutations.
    pub writes: Vec<Derived>,
}

/// The values that a batch puts into some columns of a row live no longer than this.
#[derive(Debug)]
pub struct Expiry {
    /// The row's table.
    pub table: TableName,
    /// Its key.
    pub row: Bytes,
    /// What the columns' qualifiers start with.
    pub prefix: Bytes,
    /// The last moment at which they can be read.
    pub until: Timestamp,
}

/// A mutation that a trigger adds.
#[derive(Debug)]
pub struct Derived {
    /// Its table.
    pub table: TableName,
    /// Its changes.
    pub mutation: Mutation,
    /// Its values get at least this timestamp.
    pub not_before: Timestamp,
    /// The last moment at which they can be read, or `Timestamp::MAX`.
    pub until: Timestamp,
}

impl Derived {
    /// One whose values do not expire.
    pub fn new(table: &TableName, mutation: Mutation) -> Self {
        Self { table: table.clone(), mutation, not_before: 0, until: Timestamp::MAX }
    }
}
