//! How far a long job has got.

use serde::{Deserialize, Serialize};

/// How far a long write has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// What it is doing.
    pub stage: Stage,
    /// How much of that is done.
    pub done: u64,
    /// How much there is, if that is known.
    pub total: Option<u64>,
}

impl Progress {
    /// So much of `total` is done.
    pub fn new(stage: Stage, done: u64, total: Option<u64>) -> Self {
        Self { stage, done, total }
    }
}

/// A part of a long write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Stage {
    /// Settling the input's types and spellings. Counts bytes.
    Surveying,
    /// Reading and sorting the input. Counts bytes.
    Reading,
    /// Reading and sorting stored records. Counts pieces of the table.
    Scanning,
    /// Judging the records before any is written, on a cluster. Counts records.
    Checking,
    /// Writing the table. Counts records.
    Writing,
    /// Writing the copies. Counts records.
    Copying,
    /// Carrying over what was written meanwhile. Counts rows, anew in each round.
    CatchingUp,
    /// Bringing a table to another database. Counts pieces of it.
    Transferring,
    /// Comparing it there with the original. Counts pieces.
    Comparing,
}

/// Is told of progress, by any thread.
pub type Watch<'a> = &'a (dyn Fn(Progress) + Sync);
