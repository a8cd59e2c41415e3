//! The one path by which records are written: by loads, `INSERT`, `DELETE`, `apply` and `rekey`.
//!
//! A [`Job`] has three steps, and each runs on all cores:
//!
//! 1. Every thread's [`Intake`] gives records their keys, and sorts them as *candidates* for those keys.
//! 2. The candidates for each key are reconciled against one another and against what is stored. The
//!    outcome goes to the table, and what follows from it for the copies goes to a second sort.
//! 3. Those candidates are reconciled in turn.
//!
//! Invariants:
//! - In a folder nothing is visible before the commit. On a cluster no candidate is written before all
//!   have been judged, and queries leave the copies alone until the commit: see [`lock`](crate::lock).
//! - A key belongs to one identity. An unexpired record is never overwritten by another's.
//! - A write is stamped later than every cell and tombstone of its key, so nothing hides it.
//! - A record that is stored already as it is proposed is not written.
//! - The rows that step 2 reads are locked, so what it reads still holds at the commit. Step 1, which
//!   may wait for its input, needs no lock.

mod batched;
mod candidate;
mod cells;
mod conflict;
mod deferred;
mod intake;
mod job;
mod lookup;
mod pass;
mod reconcile;
mod repair;
mod slots;
mod writer;

use std::ops::AddAssign;

pub(crate) use batched::Batched;
pub(crate) use cells::{Stamp, packed_cells};
pub use conflict::Origins;
pub(crate) use conflict::{Stock, describe};
pub(crate) use intake::is_plainly_fit;
pub use intake::{Intake, Intakes, Unfit};
pub use job::{Job, Policy};
pub(crate) use lookup::Lookup;
pub(crate) use pass::random_buckets;
pub use repair::{CopiesVerified, CopyVerified};
use serde::{Deserialize, Serialize};
pub use writer::{Share, Writer, WriterExt};

/// What to do with records of one load that have the same identity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Duplicates {
    /// Fail, naming two of them.
    #[default]
    Refuse,
    /// Keep the one that comes first in the input.
    First,
    /// Keep the one that comes last.
    Last,
}

/// What became of the records of a write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// New to the table.
    pub added: u64,
    /// Took the place of a stored record with other values.
    pub replaced: u64,
    /// Were stored already, with the same values.
    pub unchanged: u64,
    /// Were stored, and no longer are.
    pub deleted: u64,
    /// Had expired already, and were left out.
    pub expired: u64,
    /// Gave way to another of the same identity in the same write.
    pub duplicates: u64,
    /// Were bad, and were set aside.
    pub rejected: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.added += other.added;
        self.replaced += other.replaced;
        self.unchanged += other.unchanged;
        self.deleted += other.deleted;
        self.expired += other.expired;
        self.duplicates += other.duplicates;
        self.rejected += other.rejected;
    }
}
