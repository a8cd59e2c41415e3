//! A job's right to write to a table.
//!
//! The jobs on one table wait for each other. In a folder a job also locks the rows that it reads,
//! and commits only if no descriptor has changed since it took the lock.
//!
//! On a cluster, jobs of all processes wait for each other through the
//! [`journal`](crate::cluster::journal), and the fronts' writes wait for them. With copies they keep this order:
//!
//! 1. The journal says that the copies may be stale. From then on, queries read only the table.
//! 2. The table is written, and then the copies.
//! 3. The journal marks the copies as up to date.
//!
//! A job that finds them stale already repairs them in step 2.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rowhouse_design::{Design, DesignExt};
use rowhouse_model::{
    Bytes, ErrorKind, Purpose, TableLock, TableName, TableVersion, Terms, Tracker,
};

use crate::cluster::Undo;
use crate::cluster::journal::Entry;
use crate::cluster::lease::Lease;
use crate::{Catalog, Error, Result, Role, RoleExt, TableErrorExt};

/// A job that waits for the lock looks this often whether it has been stopped.
const PATIENCE: Duration = Duration::from_millis(100);

/// Keeps other jobs off a table and its parts until it is dropped.
pub struct WriteLock<'a> {
    catalog: &'a Catalog,
    shared: Option<Shared>,
    expected: Vec<(TableName, Option<TableVersion>)>,
    is_atomic: bool,
    /// A job that runs [online](crate::online) has given it up.
    local: Option<TableLock>,
}

struct Shared {
    table: TableName,
    entry: Entry,
    lease: Lease,
    /// Before the job or after it.
    has_copies: bool,
    /// The writer that had not finished when the lock was taken, if any.
    unfinished: Bytes,
    has_begun: AtomicBool,
}

impl Catalog {
    /// Waits for the lock of a table that should exist.
    pub fn lock(&self, table: &str, purpose: Purpose) -> Result<WriteLock<'_>> {
        let name = TableName::new(table).map_err(|_| self.unknown_table(table))?;
        // A wrong name is reported when the table is looked up, and leaves nothing in the journal.
        match self.descriptor(&name)? {
            Some(_) => self.lock_named(&name, purpose, None),
            None => self.lock_locally(&name, purpose),
        }
    }

    /// Waits for the lock of a table that need not exist. `coming` is the design that it is to have.
    pub fn lock_named(
        &self,
        table: &TableName,
        purpose: Purpose,
        coming: Option<&Design>,
    ) -> Result<WriteLock<'_>> {
        let mut lock = self.lock_locally(table, purpose)?;
        let store = self.store();
        let entry = Entry::of(table);
        if lock.is_atomic && !entry.has_journal(&**store) {
            // A writer that takes the folder's server for a cluster makes the journal first.
            lock.expected.push((entry.journal().clone(), None));
            return Ok(lock);
        }
        let entry = entry.open(&**store)?;
        let lease = Lease::take(store.clone(), entry.clone(), self.resources.lease)?;
        entry.drain(&**store)?;
        store.refresh()?;
        let has_copies = |design: &Design| !design.copies().is_empty();
        let has_copies = coming.is_some_and(has_copies)
            || matches!(self.descriptor(table)?.as_ref().map(Role::of),
                Some(Ok(Role::Designed(stored))) if has_copies(&stored));
        let unfinished = entry.writer(&**store)?;
        lock.expected = self.versions(table);
        let table = table.clone();
        let has_begun = AtomicBool::new(false);
        lock.shared = Some(Shared { table, entry, lease, has_copies, unfinished, has_begun });
        Ok(lock)
    }

    /// Puts in place a descriptor that a client's write to `raw` needs, unless a job has changed that.
    pub fn alter_for_client(
        &self,
        raw: &crate::raw::RawTable,
        descriptor: &rowhouse_model::TableDescriptor,
    ) -> rowhouse_model::Result<()> {
        let _lock =
            self.lock_named(raw.group(), Purpose::Write, None).map_err(|error| match error {
                Error::Store(error) => error,
                other => rowhouse_model::Error::invalid(other.to_string()),
            })?;
        raw.check_current(&**self.store()).map_or(Ok(()), |()| self.store().alter_table(descriptor))
    }

    /// Waits only for this process's jobs, and writes nothing to do so.
    pub(crate) fn lock_locally(
        &self,
        table: &TableName,
        purpose: Purpose,
    ) -> Result<WriteLock<'_>> {
        let local = loop {
            match self.locks.lock(table, purpose, PATIENCE) {
                Err(error) if error.kind() == ErrorKind::Busy => self.resources.check_stop()?,
                locked => break Some(locked?),
            }
        };
        let is_atomic = self.store().guarantees().atomic_loads;
        let expected = self.versions(table);
        Ok(WriteLock { catalog: self, shared: None, expected, is_atomic, local })
    }

    fn versions(&self, table: &TableName) -> Vec<(TableName, Option<TableVersion>)> {
        let view = self.store().view(std::slice::from_ref(table));
        view.and_then(|view| view.versions()).unwrap_or_default()
    }
}

impl WriteLock<'_> {
    /// The terms of the job's commit.
    pub(crate) fn terms(&self) -> Terms<'_> {
        Terms { expected: &self.expected, locks: self.local.as_slice(), ..Terms::default() }
    }

    /// Lets other jobs write again, and notes from now on what anyone does.
    pub(crate) fn trade_for_tracker(&mut self) -> Tracker {
        let local = self.local.as_ref().expect("a lock is traded once");
        let tracker = local.track(self.catalog.resources.sort_bytes / 2);
        self.release();
        tracker
    }

    /// For a job that reads a snapshot, and commits nothing that others see.
    pub(crate) fn release(&mut self) {
        self.shared = None;
        self.local = None;
    }

    /// Holds up all other writes to some rows, and waits until the earlier ones can be read.
    pub(crate) fn lock_rows(
        &self,
        rows: impl Fn(&TableName, &[u8]) -> bool + Send + Sync + 'static,
    ) -> Result<()> {
        let Some(local) = &self.local else { return Ok(()) };
        local.lock_rows(rows);
        Ok(self.catalog.store().wait_for_all()?)
    }

    /// On a cluster, lets the fronts write beside this job. They learn of its changes to tables first.
    pub(crate) fn let_in_fronts(&self) -> Result<()> {
        let Some(Shared { entry, lease, .. }) = &self.shared else { return Ok(()) };
        Ok(entry.set_open(&**self.catalog.store(), &lease.holder)?)
    }

    /// Takes that back, and waits for the writes that they have begun.
    pub(crate) fn shut_out_fronts(&self) -> Result<()> {
        self.hold()?;
        let Some(Shared { entry, .. }) = &self.shared else { return Ok(()) };
        entry.set_open(&**self.catalog.store(), &Bytes::new())?;
        Ok(entry.drain(&**self.catalog.store())?)
    }

    /// Whether an earlier write to the copies was interrupted.
    pub(crate) fn finds_stale_copies(&self) -> bool {
        self.shared.as_ref().is_some_and(|it| it.has_copies && !it.unfinished.is_empty())
    }

    /// Comes before each write, and returns only while the lock is still this job's.
    #[inline]
    pub(crate) fn hold(&self) -> Result<()> {
        if self.is_atomic {
            self.catalog.resources.check_stop()?;
        }
        match &self.shared {
            Some(shared) if !shared.lease.is_held()? => Err(self.overtaken(shared)),
            _ => Ok(()),
        }
    }

    /// Comes before anything that queries can see is changed.
    pub(crate) fn begin(&self) -> Result<()> {
        self.hold()?;
        let store = &**self.catalog.store();
        let shared = self.shared.as_ref().filter(|it| it.has_copies && !self.is_atomic);
        let Some(Shared { entry, lease, has_begun, .. }) = shared else { return Ok(()) };
        has_begun.store(true, Ordering::Relaxed);
        Ok(entry.set_writer(store, &lease.holder)?)
    }

    /// Comes after that, if records are replaced or deleted. Queries that are reading a copy then start again.
    pub(crate) fn displace(&self, design: &Design) -> Result<()> {
        let shared = self.shared.as_ref().filter(|it| it.has_begun.load(Ordering::Relaxed));
        Ok(shared
            .map_or(Ok(()), |it| it.entry.log(&**self.catalog.store(), &Undo::of_job(design)))?)
    }

    /// Comes when the copies agree with the table, provided that nobody else has written meanwhile.
    pub(crate) fn finish(&self) -> Result<()> {
        let Some(shared @ Shared { entry, lease, unfinished, has_begun, .. }) = &self.shared else {
            return Ok(());
        };
        if !lease.is_held()? {
            return Err(self.overtaken(shared));
        }
        let writer = if has_begun.load(Ordering::Relaxed) { &lease.holder } else { unfinished };
        if !writer.is_empty() {
            entry.advance_clock(&**self.catalog.store(), self.catalog.store().now())?;
        }
        match writer.is_empty() || entry.clear_writer(&**self.catalog.store(), writer)? {
            true => Ok(()),
            false => Err(self.overtaken(shared)),
        }
    }

    /// What this job wrote last may have come after the other's repair, so the copies are marked as stale again.
    #[cold]
    fn overtaken(&self, Shared { table, entry, has_begun, .. }: &Shared) -> Error {
        if has_begun.load(Ordering::Relaxed)
            && let Err(error) = entry.set_writer(&**self.catalog.store(), &"overtaken".into())
        {
            return error.into();
        }
        Error::Unfinished(format!(
            "this write stalled for so long that another took over `{table}`, and may be only \
             partly done: run it again"
        ))
    }
}

/// Holds the tables and rows of several jobs in their place, for one commit.
#[derive(Default)]
pub(crate) struct JointLock {
    expected: Vec<(TableName, Option<TableVersion>)>,
    locks: Vec<TableLock>,
}

impl<'a, 'b: 'a> FromIterator<&'a mut WriteLock<'b>> for JointLock {
    fn from_iter<I: IntoIterator<Item = &'a mut WriteLock<'b>>>(locks: I) -> Self {
        let mut joint = Self::default();
        for lock in locks {
            joint.expected.append(&mut lock.expected);
            joint.locks.extend(lock.local.take());
        }
        joint
    }
}

impl JointLock {
    pub(crate) fn terms(&self) -> Terms<'_> {
        Terms { expected: &self.expected, locks: &self.locks, ..Terms::default() }
    }
}

/// For the work that needs a table's copies to agree with it.
pub(crate) fn interrupted(table: &str) -> Error {
    Error::refused(
        format!("a write to `{table}` has not finished"),
        "if it was interrupted, run it again, or run `rowhouse verify --repair`",
    )
}
