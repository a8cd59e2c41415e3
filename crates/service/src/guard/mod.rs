//! The one path of raw reads and writes, from every protocol and the library.
//!
//! A call is routed and judged by the designs of its tables, and carries the versions that it was
//! judged by. If one has changed by then, the store refuses it, and it is judged again.

mod admin;
mod load;
mod scan;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use rowhouse_model::{
    Backend, Batch, Bytes, Error, ErrorKind, Grant, GrantMode, Guarantees, KeyRange, Load, Outcome,
    Purpose, ReadStats, Result, RowSink, SampledRows, Scan, Scanner, Scope, Selection, Servers,
    Store, TableDescriptor, TableLock, TableLocks, TableName, TableVersion, Terms, Ticket,
    Timestamp,
};
use rowhouse_table::raw::{Need, RawTable, RawWrite};
use rowhouse_table::seen::Read;
use rowhouse_table::{Catalog, Reason, TableErrorExt};

/// How long a change of a table waits for a job on it.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);
/// A bare cluster has no versions, so its descriptors are read again after this long.
const TRUSTED_FOR: Duration = Duration::from_secs(1);
const MOST_CACHED: usize = 10_000;

/// A table as it was looked up, and on a cluster when.
type Known = (Arc<RawTable>, Option<Instant>);

/// A store as the clients of its designs see it.
pub(crate) struct GuardedStore {
    /// Keeps the store open.
    catalog: Catalog,
    locks: Arc<TableLocks>,
    known: RwLock<BTreeMap<TableName, Known>>,
    /// The tables whose rows, or whose parts' rows, have been read or written.
    used: Mutex<BTreeSet<TableName>>,
    /// The buckets of the salt that new tables get, if any.
    salt: u32,
}

impl GuardedStore {
    pub(crate) fn new(catalog: &Catalog, salt: u32) -> Self {
        let locks = catalog.store().locks();
        Self {
            catalog: catalog.clone(),
            locks,
            known: RwLock::default(),
            used: Mutex::default(),
            salt,
        }
    }

    /// Whether any client has read or written the table.
    pub(crate) fn has_clients(&self, table: &TableName) -> bool {
        self.used.lock().contains(table)
    }

    #[inline]
    fn inner(&self) -> &dyn Store {
        &**self.catalog.store()
    }

    fn lock(
        &self,
        table: &TableName,
        purpose: Purpose,
        patience: Option<Duration>,
    ) -> Result<TableLock> {
        self.locks.lock(table, purpose, patience.unwrap_or(LOCK_PATIENCE))
    }

    /// A table as it was last found, which may be out of date.
    #[inline]
    fn known(&self, table: &TableName) -> Result<Arc<RawTable>> {
        match self.known.read().get(table) {
            Some((raw, read)) if read.is_none_or(|read| read.elapsed() < TRUSTED_FOR) => {
                return Ok(raw.clone());
            }
            _ => {}
        }
        self.look_up(table)
    }

    #[cold]
    fn look_up(&self, table: &TableName) -> Result<Arc<RawTable>> {
        let raw = Arc::new(scan::read_settled(self.inner(), table)?);
        self.used.lock().insert(raw.group().clone());
        let mut known = self.known.write();
        if known.len() >= MOST_CACHED {
            known.clear();
        }
        let has_versions = self.inner().is_local() || self.inner().is_front();
        known.insert(table.clone(), (raw.clone(), (!has_versions).then(Instant::now)));
        Ok(raw)
    }

    #[cold]
    fn forget_changed(&self) {
        self.known.write().retain(|_, (raw, _)| raw.check_current(self.inner()).is_ok());
    }

    /// Calls `read` with the table as it is.
    #[inline]
    fn reading<T>(
        &self,
        table: &TableName,
        mut read: impl FnMut(&RawTable) -> Result<T>,
    ) -> Result<T> {
        loop {
            let raw = self.known(table)?;
            match read(&raw) {
                Err(error) if error.kind() == ErrorKind::TableChanged => self.forget_changed(),
                outcome => return outcome,
            }
        }
    }

    /// Looks a table up, and makes it ready for what is needed, or refuses that.
    #[inline]
    fn ready(
        &self,
        table: &TableName,
        need: Need,
        patience: Option<Duration>,
    ) -> Result<Arc<RawTable>> {
        let lock = |group: &TableName| self.lock(group, Purpose::Write, patience);
        let mut raw = match self.known(table) {
            Err(error) if error.kind() == ErrorKind::TableNotFound && need == Need::Create => {
                RawTable::create_period(self.inner(), table, lock)?.then_some(()).ok_or(error)?;
                self.look_up(table)?
            }
            found => found?,
        };
        if need == Need::Read {
            return Ok(raw);
        }
        loop {
            if let Err(refusal) = raw.check_writable(self.inner()) {
                return raw.check_current(self.inner()).and(Err(refusal));
            }
            let Some(descriptor) = raw.alteration_for_writes() else { return Ok(raw) };
            self.alter(&raw, &descriptor, patience)?;
            raw = self.look_up(table)?;
        }
    }

    /// Puts a descriptor in place for a write to `raw`, unless that has changed.
    #[cold]
    fn alter(
        &self,
        raw: &RawTable,
        descriptor: &TableDescriptor,
        patience: Option<Duration>,
    ) -> Result<()> {
        if self.inner().is_front() {
            return self.catalog.alter_for_client(raw, descriptor);
        }
        let lock = self.lock(raw.group(), Purpose::Write, patience)?;
        let load = self.inner().load()?;
        let terms = Terms {
            expected: &raw.expected,
            locks: std::slice::from_ref(&lock),
            ..Terms::default()
        };
        let altered = raw.check_current(self.inner()).and_then(|()| load.alter_table(descriptor));
        match altered.and_then(|()| load.commit_on(&terms)) {
            Err(error) if error.kind() == ErrorKind::TableChanged => Ok(()),
            outcome => outcome,
        }
    }
}

fn raw_error(error: rowhouse_table::Error) -> Error {
    match error {
        rowhouse_table::Error::Store(error) => error,
        other if other.reason() == Reason::NoTable => {
            Error::new(ErrorKind::TableNotFound, other.to_string())
        }
        other => Error::invalid(other.to_string()),
    }
}

impl Backend for GuardedStore {
    fn submit(&self, batch: &Batch, terms: &Terms<'_>) -> Result<(Outcome, Ticket)> {
        let look_up = |table: &TableName, need| self.ready(table, need, terms.patience);
        loop {
            let submitted =
                RawWrite::new(self.catalog.store(), batch, &look_up).and_then(|write| {
                    let submitted = write.submit(self.inner(), terms);
                    if let Some((raw, descriptor)) = write.alteration() {
                        self.alter(raw, &descriptor, terms.patience)?;
                    }
                    submitted
                });
            match submitted {
                Err(error) if error.kind() == ErrorKind::TableChanged => {
                    terms.check(|table| self.version(table))?;
                    self.forget_changed();
                }
                submitted => return submitted,
            }
        }
    }

    fn wait(&self, ticket: Ticket) -> Result<()> {
        self.inner().wait(ticket)
    }

    fn wait_for_all(&self) -> Result<()> {
        self.inner().wait_for_all()
    }

    fn grant(&self, grant: &Grant, mode: GrantMode) -> Result<()> {
        self.catalog.grant(grant, mode).map_err(raw_error)
    }

    fn grants(&self, scope: &Scope) -> Result<Vec<Grant>> {
        self.catalog.grants(scope).map_err(raw_error)
    }

    fn guards_designs(&self) -> bool {
        true
    }

    fn trusted(&self) -> Option<Arc<dyn Store>> {
        Some(self.catalog.store().clone())
    }

    fn version(&self, table: &TableName) -> Option<TableVersion> {
        self.inner().version(table)
    }

    fn locks(&self) -> Arc<TableLocks> {
        self.locks.clone()
    }

    fn is_remote(&self) -> bool {
        self.inner().is_remote()
    }

    fn servers(&self) -> Result<Option<Servers>> {
        self.inner().servers()
    }

    fn sampled_rows(&self, table: &TableName) -> Result<SampledRows> {
        self.inner().sampled_rows(table)
    }
}

impl Store for GuardedStore {
    fn guarantees(&self) -> Guarantees {
        self.inner().guarantees()
    }

    fn now(&self) -> Timestamp {
        self.inner().now()
    }

    fn read_rows(
        &self,
        table: &TableName,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<ReadStats> {
        let store = self.catalog.store();
        self.catalog.seen().note(table, rows.len(), || (String::new(), Read::Get));
        if rows.len() == 1 || !store.is_front() {
            return self.reading(table, |raw| raw.read_rows(store, rows, selection, sink));
        }
        // A front may meet a swap after some of the rows.
        let mut sink = scan::Noting::new(sink);
        self.reading(table, |raw| {
            let done =
                rows.iter().position(|row| Some(*row) == sink.last_row()).map_or(0, |at| at + 1);
            raw.read_rows(store, &rows[done..], selection, &mut sink)
        })
    }

    fn scan(&self, table: &TableName, scan: Scan) -> Result<Box<dyn Scanner>> {
        let store = self.catalog.store();
        self.catalog.seen().note_scan(table, &scan);
        let scanner = self.reading(table, |raw| raw.scan(store, scan.clone()))?;
        Ok(match store.is_front() {
            true => Box::new(scan::Resuming::new(store.clone(), table.clone(), scan, scanner)),
            false => scanner,
        })
    }

    fn load(&self) -> Result<Box<dyn Load + '_>> {
        Ok(Box::new(load::GuardedLoad::new(self)?))
    }

    fn estimate_rows(&self, table: &TableName, ranges: &[KeyRange]) -> Result<Option<u64>> {
        RawTable::read(self.inner(), table)?.estimate_rows(self.inner(), ranges)
    }

    fn cut_points(&self, table: &TableName, range: &KeyRange, pieces: usize) -> Result<Vec<Bytes>> {
        RawTable::read(self.inner(), table)?.cut_points(self.inner(), range, pieces)
    }
}
