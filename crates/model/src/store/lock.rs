//! Locks for the writers that read what they replace.
//!
//! A [`TableLock`] covers a table and its parts, and only keeps other such locks out. Its holder may
//! also lock rows. Every commit heeds those, so they hold up plain writes too, and only to those rows.
//!
//! A change that takes long trades its lock for a [`Tracker`]. That keeps only other changes out, and
//! notes the rows that are written meanwhile.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, RwLock, RwLockReadGuard};

use crate::{Error, ErrorKind, Result, TableName, Terms};

const ROW_OVERHEAD_BYTES: usize = 40;

/// Says whether a row of a table is locked.
type RowSet = Box<dyn Fn(&TableName, &[u8]) -> bool + Send + Sync>;

/// The locks of one store.
#[derive(Default)]
pub struct TableLocks {
    tables: Mutex<Tables>,
    released: Condvar,
    /// Commits hold this for reading.
    rows: RwLock<Rows>,
}

#[derive(Default)]
struct Tables {
    locked: BTreeSet<TableName>,
    tracked: BTreeSet<TableName>,
}

/// By the table whose lock or tracker they belong to.
#[derive(Default)]
struct Rows {
    locked: Vec<(TableName, RowSet)>,
    /// With the bytes that each table's keys may take.
    written: BTreeMap<TableName, (Mutex<BTreeMap<TableName, Written>>, usize)>,
}

/// What a lock is taken for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To write rows, and make the tables that they need.
    Write,
    /// To change the tables. This also waits for a tracker.
    Change,
}

/// Is released, with its rows, when dropped.
pub struct TableLock {
    locks: Arc<TableLocks>,
    table: TableName,
}

/// Notes the rows of a table and its parts that are written, until it is dropped.
pub struct Tracker {
    locks: Arc<TableLocks>,
    table: TableName,
}

/// The rows of one table that may have been written.
#[derive(Clone, Debug)]
pub struct Written {
    /// `None` stands for all.
    pub rows: Option<HashSet<Box<[u8]>>>,
    bytes: usize,
}

/// No row is locked until this is dropped.
pub struct CommitPermit<'a> {
    _rows: RwLockReadGuard<'a, Rows>,
}

impl TableLocks {
    /// Waits for the lock of a table, or fails with [`ErrorKind::Busy`] once `patience` is spent.
    pub fn lock(
        self: &Arc<Self>,
        table: &TableName,
        purpose: Purpose,
        patience: Duration,
    ) -> Result<TableLock> {
        let is_taken = |Tables { locked, tracked }: &mut Tables| {
            locked.contains(table) || (purpose == Purpose::Change && tracked.contains(table))
        };
        let mut tables = self.tables.lock();
        self.released.wait_while_for(&mut tables, is_taken, patience);
        if is_taken(&mut tables) {
            return Err(busy(table));
        }
        tables.locked.insert(table.clone());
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
            let held = self.rows.read();
            let is_in_the_way = |(owner, set): &&(TableName, RowSet)| {
                terms.locks.iter().all(|own| own.table != *owner)
                    && rows.clone().any(|(table, row)| {
                        table.is_within(owner) && row.is_none_or(|row| set(table, row))
                    })
            };
            let Some((owner, _)) = held.locked.iter().find(is_in_the_way) else {
                for (owner, (written, most_bytes)) in &held.written {
                    for (table, row) in rows.clone().filter(|(table, _)| table.is_within(owner)) {
                        let mut written = written.lock();
                        let own = written.entry(table.clone()).or_default();
                        own.note(row.filter(|_| own.bytes < *most_bytes));
                    }
                }
                return Ok(CommitPermit { _rows: held });
            };
            let owner = owner.clone();
            // Taken first, so that no release goes unnoticed.
            let mut tables = self.tables.lock();
            drop(held);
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
        self.locks.rows.write().locked.push((self.table.clone(), Box::new(rows)));
    }

    /// Starts to note writes. When this returns, every commit that is not noted has been submitted.
    /// The lock must be one for a [change](Purpose::Change). Past `most_bytes` of a table's keys, it
    /// notes only that any may be written.
    pub fn track(&self, most_bytes: usize) -> Tracker {
        self.locks.tables.lock().tracked.insert(self.table.clone());
        self.locks.rows.write().written.insert(self.table.clone(), (Mutex::default(), most_bytes));
        Tracker { locks: self.locks.clone(), table: self.table.clone() }
    }
}

impl Drop for TableLock {
    fn drop(&mut self) {
        let is_own = |(owner, _): &mut (TableName, RowSet)| *owner == self.table;
        let rows: Vec<_> = self.locks.rows.write().locked.extract_if(.., is_own).collect();
        self.locks.tables.lock().locked.remove(&self.table);
        self.locks.released.notify_all();
        // They may hold much memory, which no one need wait to see freed.
        drop(rows);
    }
}

impl Tracker {
    /// What has been written since the last call, by table. All those commits have been submitted.
    pub fn take(&self) -> BTreeMap<TableName, Written> {
        std::mem::take(&mut self.locks.rows.write().written[&self.table].0.lock())
    }

    /// What [`take`](Self::take) would give, though those commits may still be under way.
    pub fn peek(&self) -> BTreeMap<TableName, Written> {
        self.locks.rows.read().written[&self.table].0.lock().clone()
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        let written = self.locks.rows.write().written.remove(&self.table);
        self.locks.tables.lock().tracked.remove(&self.table);
        self.locks.released.notify_all();
        drop(written);
    }
}

impl Default for Written {
    fn default() -> Self {
        Self { rows: Some(HashSet::new()), bytes: 0 }
    }
}

impl Written {
    /// Adds a row, or with `None` all.
    pub fn note(&mut self, row: Option<&[u8]>) {
        match (&mut self.rows, row) {
            (Some(rows), Some(row)) if rows.contains(row) => {}
            (Some(rows), Some(row)) => {
                rows.insert(row.into());
                self.bytes += row.len() + ROW_OVERHEAD_BYTES;
            }
            _ => self.rows = None,
        }
    }
}

#[cold]
fn busy(table: &TableName) -> Error {
    let message =
        format!("a load or a change of table {table} is under way, so nothing was done: try again");
    Error::new(ErrorKind::Busy, message)
}
