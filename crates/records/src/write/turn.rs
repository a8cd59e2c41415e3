//! A job's turn to write.
//!
//! The jobs of one [`Database`] wait for each other. On a cluster, those of all processes that write
//! to one table do so too, through the [`journal`](super::journal). With copies they keep this order:
//!
//! 1. The journal says that the copies are in doubt. From then on, queries read only the table.
//! 2. The table is written, and then the copies.
//! 3. The doubt is lifted.
//!
//! A job that finds the doubt there already makes the copies agree with the table in step 2.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::MutexGuard;
use rowhouse_keys::Design;
use rowhouse_model::{Bytes, TableName};

use super::journal::Entry;
use super::lease::Lease;
use crate::{Database, Error, Result, Role};

pub(crate) struct Turn<'a> {
    db: &'a Database,
    shared: Option<Shared>,
    _guard: MutexGuard<'a, ()>,
}

struct Shared {
    table: TableName,
    entry: Entry,
    lease: Lease,
    /// Before the job or after it.
    has_copies: bool,
    /// The writer that had not finished when the turn began, if any.
    unfinished: Bytes,
    has_begun: AtomicBool,
}

impl Database {
    /// Waits for the turn to write to a table that should exist.
    pub(crate) fn turn(&self, table: &str) -> Result<Turn<'_>> {
        // A wrong name is reported when the table is looked up, and leaves nothing in the journal.
        match TableName::new(table) {
            Ok(table) if self.descriptor(&table)?.is_some() => self.turn_to_make(&table, None),
            _ => Ok(self.own_turn()),
        }
    }

    /// Waits for the turn to make a table or change it, to the design `coming` if that is known.
    pub(crate) fn turn_to_make(
        &self,
        table: &TableName,
        coming: Option<&Design>,
    ) -> Result<Turn<'_>> {
        let (turn, store, entry) = (self.own_turn(), self.store(), Entry::of(table));
        if store.guarantees().atomic_loads && !entry.has_journal(&**store) {
            return Ok(turn);
        }
        let entry = entry.open(&**store)?;
        let lease = Lease::take(store.clone(), entry.clone(), self.resources.lease)?;
        let has_copies = |design: &Design| !design.copies().is_empty();
        let has_copies = coming.is_some_and(has_copies)
            || matches!(self.descriptor(table)?.as_ref().map(Role::of),
                Some(Ok(Role::Designed(stored))) if has_copies(&stored));
        let (table, unfinished, has_begun) = (table.clone(), entry.writer(&**store)?, false.into());
        Ok(Turn {
            shared: Some(Shared { table, entry, lease, has_copies, unfinished, has_begun }),
            ..turn
        })
    }

    /// Waits only for this database and its clones, and writes nothing to do so.
    pub(super) fn own_turn(&self) -> Turn<'_> {
        Turn { db: self, shared: None, _guard: self.write_turn.lock() }
    }
}

impl Turn<'_> {
    /// Whether an earlier write to the copies was interrupted.
    pub(crate) fn inherits_doubt(&self) -> bool {
        self.shared
            .as_ref()
            .is_some_and(|shared| shared.has_copies && !shared.unfinished.is_empty())
    }

    /// Comes before each write, and returns only while the turn is still this job's.
    #[inline]
    pub(super) fn hold(&self) -> Result<()> {
        match &self.shared {
            Some(shared) if !shared.lease.is_held()? => Err(self.overtaken(shared)),
            _ => Ok(()),
        }
    }

    /// Comes before anything that queries can see is changed.
    pub(crate) fn begin(&self) -> Result<()> {
        self.hold()?;
        let store = &**self.db.store();
        let shared =
            self.shared.as_ref().filter(|it| it.has_copies && !store.guarantees().atomic_loads);
        let Some(Shared { entry, lease, has_begun, .. }) = shared else { return Ok(()) };
        has_begun.store(true, Ordering::Relaxed);
        Ok(entry.set_writer(store, &lease.holder)?)
    }

    /// Comes when the copies agree with the table, provided that nobody else has written meanwhile.
    pub(crate) fn finish(&self) -> Result<()> {
        self.hold()?;
        let Some(shared @ Shared { entry, lease, unfinished, has_begun, .. }) = &self.shared else {
            return Ok(());
        };
        let writer = if has_begun.load(Ordering::Relaxed) { &lease.holder } else { unfinished };
        match writer.is_empty() || entry.clear_writer(&**self.db.store(), writer)? {
            true => Ok(()),
            false => Err(self.overtaken(shared)),
        }
    }

    /// What this job wrote last may have come after the other's repair, so the doubt is set again.
    #[cold]
    fn overtaken(&self, Shared { table, entry, has_begun, .. }: &Shared) -> Error {
        if has_begun.load(Ordering::Relaxed)
            && let Err(error) = entry.set_writer(&**self.db.store(), &"overtaken".into())
        {
            return error.into();
        }
        Error::Unfinished(format!(
            "this write stalled for so long that another took over `{table}`, and may be only \
             partly done: run it again"
        ))
    }
}

/// For the work that needs a table's copies to agree with it.
pub(crate) fn interrupted(table: &str) -> Error {
    Error::refused(
        format!("a write to `{table}` has not finished"),
        "if it was interrupted, run it again, or run `rowhouse verify --repair`",
    )
}
