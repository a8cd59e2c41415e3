//! A job's turn to write.
//!
//! The jobs of one [`Database`] wait for each other. On a cluster, those of all processes do so for
//! a table with copies, through the [`journal`](super::journal), and keep this order:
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

use super::journal::{Entry, Lease};
use crate::{Database, Error, Result, Role};

pub(crate) struct Turn<'a> {
    db: &'a Database,
    shared: Option<Shared>,
    _guard: MutexGuard<'a, ()>,
}

struct Shared {
    entry: Entry,
    lease: Lease,
    /// The writer that had not finished when the turn began, if any.
    unfinished: Bytes,
    has_begun: AtomicBool,
}

impl Database {
    /// Waits for the turn to write to a table, which is to have the design `coming` if there is one.
    pub(crate) fn turn(&self, table: &str, coming: Option<&Design>) -> Result<Turn<'_>> {
        let turn = self.own_turn();
        // A wrong name is reported when the table is looked up.
        let Ok(table) = TableName::new(table) else { return Ok(turn) };
        let has_copies =
            coming.is_some_and(|design| !design.copies().is_empty()) || self.has_copies(&table)?;
        if has_copies { turn.among_processes(&table) } else { Ok(turn) }
    }

    /// Waits only for this database and its clones, and writes nothing to do so.
    pub(super) fn own_turn(&self) -> Turn<'_> {
        Turn { db: self, shared: None, _guard: self.write_turn.lock() }
    }

    fn has_copies(&self, table: &TableName) -> Result<bool> {
        let role = self.descriptor(table)?.as_ref().map(Role::of);
        Ok(matches!(role, Some(Ok(Role::Designed(design))) if !design.copies().is_empty()))
    }
}

impl Turn<'_> {
    /// Waits for other processes too, unless it has done so, or the store does that itself.
    pub(crate) fn among_processes(mut self, table: &TableName) -> Result<Self> {
        let (store, entry) = (self.db.store(), Entry::of(table));
        if self.shared.is_none()
            && (!store.guarantees().atomic_loads || entry.has_journal(&**store))
        {
            let entry = entry.open(&**store)?;
            let lease = Lease::take(store.clone(), entry.clone(), self.db.resources.lease)?;
            let unfinished = entry.writer(&**store)?;
            self.shared = Some(Shared { entry, lease, unfinished, has_begun: false.into() });
        }
        Ok(self)
    }

    /// Whether an earlier write was interrupted.
    pub(crate) fn inherits_doubt(&self) -> bool {
        self.shared.as_ref().is_some_and(|shared| !shared.unfinished.is_empty())
    }

    /// Comes before anything that queries can see is changed.
    pub(crate) fn begin(&self) -> Result<()> {
        let shared = self.shared.as_ref().filter(|_| !self.db.store().guarantees().atomic_loads);
        let Some(Shared { entry, lease, has_begun, .. }) = shared else { return Ok(()) };
        has_begun.store(true, Ordering::Relaxed);
        Ok(entry.set_writer(&**self.db.store(), &lease.holder)?)
    }

    /// Comes when the copies agree with the table, provided that nobody else has written meanwhile.
    pub(crate) fn finish(&self, table: &TableName) -> Result<()> {
        let store = &**self.db.store();
        let was_alone = match &self.shared {
            Some(Shared { entry, lease, unfinished, has_begun }) => {
                let has_begun = has_begun.load(Ordering::Relaxed);
                entry.clear_writer(store, if has_begun { &lease.holder } else { unfinished })?
            }
            None => store.guarantees().atomic_loads || !self.db.has_copies(table)?,
        };
        if was_alone {
            return Ok(());
        }
        Entry::of(table).open(store)?.set_writer(store, &"overtaken".into())?;
        Err(Error::Unfinished(format!(
            "the records are written, but another process changed `{table}` at the same time, so \
             queries will not use its copies until `rowhouse verify --repair` has run"
        )))
    }
}

/// For the work that needs a table's copies to agree with it.
pub(crate) fn interrupted(table: &str) -> Error {
    Error::refused(
        format!("a write to `{table}` has not finished"),
        "if it was interrupted, run it again, or run `rowhouse verify --repair`",
    )
}
