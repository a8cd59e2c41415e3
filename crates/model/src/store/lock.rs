//! Locks for the writers that read what they replace.
//!
//! A [`TableLock`] covers a table and its parts, and only keeps other such locks out. Its holder may
//! also lock rows. Every commit heeds those, so they hold up plain writes too, and only to those rows.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, RwLock, RwLockReadGuard};

use crate::{Error, ErrorKind, Result, TableName, Terms};

/// Says whether a row of a table is locked.
type RowSet = Box<dyn Fn(&TableName, &[u8]) -> bool + Send + Sync>;

/// The locks of one store.
#[derive(Default)]
pub struct TableLocks {
    tables: Mutex<BTreeSet<TableName>>,
    released: Condvar,
    /// By the table whose lock they belong to. Commits hold this for reading.
    rows: RwLock<Vec<(TableName, RowSet)>>,
}

/// Is released, with its rows, when dropped.
pub struct TableLock {
    locks: Arc<TableLocks>,
    table: TableName,
}

/// No row is locked until this is dropped.
pub struct CommitPermit<'a> {
    _rows: RwLockReadGuard<'a, Vec<(TableName, RowSet)>>,
}

impl TableLocks {
    /// Waits for the lock of a table, or fails with [`ErrorKind::Busy`] once `patience` is spent.
    pub fn lock(self: &Arc<Self>, table: &TableName, patience: Duration) -> Result<TableLock> {
        let mut tables = self.tables.lock();
        self.released.wait_while_for(&mut tables, |tables| tables.contains(table), patience);
        if !tables.insert(table.clone()) {
            return Err(busy(table));
        }
        Ok(TableLock { locks: self.clone(), table: table.clone() })
    }

    /// Waits until others have locked none of a commit's rows. A row of `None` stands for any.
    #[inline]
    pub fn admit<'a>(
        &self,
        rows: impl Iterator<Item = (&'a TableName, Option<&'a [u8]>)> + Clone,
        terms: &Terms<'_>,
    ) -> Result<CommitPermit<'_>> {
        let mut deadline = None;
        loop {
            let locked = self.rows.read();
            let is_in_the_way = |(owner, set): &&(TableName, RowSet)| {
                terms.lock.is_none_or(|own| own.table != *owner)
                    && rows.clone().any(|(table, row)| {
                        table.is_within(owner) && row.is_none_or(|row| set(table, row))
                    })
            };
            let Some((owner, _)) = locked.iter().find(is_in_the_way) else {
                return Ok(CommitPermit { _rows: locked });
            };
            let owner = owner.clone();
            // Taken first, so that no release goes unnoticed.
            let mut tables = self.tables.lock();
            drop(locked);
            match terms.patience {
                None => self.released.wait(&mut tables),
                Some(patience) => {
                    let deadline = *deadline.get_or_insert_with(|| Instant::now() + patience);
                    if self.released.wait_until(&mut tables, deadline).timed_out() {
                        return Err(busy(&owner));
                    }
                }
            }
        }
    }
}

impl TableLock {
    /// Locks some rows of the table and its parts. When this returns, every commit that it does not
    /// hold up has been submitted.
    pub fn lock_rows(&self, rows: impl Fn(&TableName, &[u8]) -> bool + Send + Sync + 'static) {
        self.locks.rows.write().push((self.table.clone(), Box::new(rows)));
    }
}

impl Drop for TableLock {
    fn drop(&mut self) {
        let is_own = |(owner, _): &mut (TableName, RowSet)| *owner == self.table;
        let rows: Vec<_> = self.locks.rows.write().extract_if(.., is_own).collect();
        self.locks.tables.lock().remove(&self.table);
        self.locks.released.notify_all();
        // They may hold much memory, which no one need wait to see freed.
        drop(rows);
    }
}

#[cold]
fn busy(table: &TableName) -> Error {
    let message =
        format!("a load or a change of table {table} is under way, so nothing was done: try again");
    Error::new(ErrorKind::Busy, message)
}
