//! The one path of raw writes, from every protocol and the library.
//!
//! A write is judged by the designs of its tables, and is committed with the versions that it was
//! judged by. If one has changed by then, the store refuses it, and it is judged again.

mod admin;
mod load;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use rowhouse_model::{
    Backend, Batch, Bytes, ErrorKind, Guarantees, KeyRange, Load, Outcome, ReadStats, Result,
    RowSink, SampledRows, Scan, Scanner, Selection, Servers, Store, TableLock, TableLocks,
    TableName, TableVersion, Terms, Ticket, Timestamp,
};
use rowhouse_table::Catalog;
use rowhouse_table::raw::RawTable;

/// How long a change of a table waits for a job on it.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);
/// A cluster has no versions, so its descriptors are read again after this long.
const TRUSTED_FOR: Duration = Duration::from_secs(1);
const MOST_CACHED: usize = 10_000;

/// A table that was found to take raw writes, and on a cluster when.
type Writable = (Arc<RawTable>, Option<Instant>);

/// A store that refuses what would break a design.
pub(crate) struct GuardedStore {
    /// Keeps the store open.
    catalog: Catalog,
    locks: Arc<TableLocks>,
    writable: RwLock<HashMap<TableName, Writable>>,
}

impl GuardedStore {
    pub(crate) fn new(catalog: &Catalog) -> Self {
        Self {
            catalog: catalog.clone(),
            locks: catalog.store().locks(),
            writable: RwLock::default(),
        }
    }

    #[inline]
    fn inner(&self) -> &dyn Store {
        &**self.catalog.store()
    }

    fn lock(&self, table: &TableName, patience: Option<Duration>) -> Result<TableLock> {
        self.locks.lock(table, patience.unwrap_or(LOCK_PATIENCE))
    }

    /// Makes a table ready for raw writes, or refuses them.
    #[inline]
    fn writable(&self, table: &TableName, patience: Option<Duration>) -> Result<Arc<RawTable>> {
        match self.writable.read().get(table) {
            Some((raw, read)) if read.is_none_or(|read| read.elapsed() < TRUSTED_FOR) => {
                return Ok(raw.clone());
            }
            _ => {}
        }
        let raw = Arc::new(self.make_writable(table, patience)?);
        let mut cache = self.writable.write();
        if cache.len() >= MOST_CACHED {
            cache.clear();
        }
        cache.insert(table.clone(), (raw.clone(), self.inner().is_remote().then(Instant::now)));
        Ok(raw)
    }

    #[cold]
    fn make_writable(&self, table: &TableName, patience: Option<Duration>) -> Result<RawTable> {
        loop {
            let raw = RawTable::read(self.inner(), table)?;
            raw.check_writable()?;
            let Some(descriptor) = raw.alteration_for_writes() else { return Ok(raw) };
            let lock = self.lock(raw.group(), patience)?;
            let load = self.inner().load()?;
            load.alter_table(&descriptor)?;
            match load.commit_on(&Terms {
                expected: &raw.expected,
                lock: Some(&lock),
                ..Terms::default()
            }) {
                Err(error) if error.kind() != ErrorKind::TableChanged => return Err(error),
                _ => {}
            }
        }
    }

    /// The tables of a batch, once they have been found to take its mutations.
    #[inline]
    fn judge(&self, batch: &Batch, patience: Option<Duration>) -> Result<Vec<Arc<RawTable>>> {
        let mut tables: Vec<Arc<RawTable>> = Vec::new();
        for (table, mutation) in &batch.mutations {
            let known = tables.iter().rposition(|raw| raw.descriptor.name == *table);
            if known.is_none() {
                tables.push(self.writable(table, patience)?);
            }
            let raw = &tables[known.unwrap_or(tables.len() - 1)];
            if let Err(refusal) = raw.check_row(&mutation.row) {
                // It may be by a design that is no longer the table's.
                Terms { expected: &raw.expected, ..Terms::default() }
                    .check(|table| self.version(table))?;
                return Err(refusal);
            }
        }
        Ok(tables)
    }
}

impl Backend for GuardedStore {
    fn submit(&self, batch: &Batch, terms: &Terms<'_>) -> Result<(Outcome, Ticket)> {
        loop {
            let submitted = self.judge(batch, terms.patience).and_then(|tables| {
                let expected = match &tables[..] {
                    [only] if terms.expected.is_empty() => Cow::Borrowed(&only.expected[..]),
                    all => all
                        .iter()
                        .flat_map(|raw| &raw.expected)
                        .chain(terms.expected)
                        .cloned()
                        .collect(),
                };
                self.inner().submit(batch, &Terms { expected: &expected, ..*terms })
            });
            match submitted {
                Err(error) if error.kind() == ErrorKind::TableChanged => {
                    terms.check(|table| self.version(table))?;
                    let mut cache = self.writable.write();
                    batch.mutations.iter().for_each(|(table, _)| drop(cache.remove(table)));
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
        self.inner().read_rows(table, rows, selection, sink)
    }

    fn scan(&self, table: &TableName, scan: Scan) -> Result<Box<dyn Scanner>> {
        self.inner().scan(table, scan)
    }

    fn load(&self) -> Result<Box<dyn Load + '_>> {
        Ok(Box::new(load::GuardedLoad::new(self)?))
    }

    fn estimate_rows(&self, table: &TableName, ranges: &[KeyRange]) -> Result<Option<u64>> {
        self.inner().estimate_rows(table, ranges)
    }

    fn cut_points(&self, table: &TableName, range: &KeyRange, pieces: usize) -> Result<Vec<Bytes>> {
        self.inner().cut_points(table, range, pieces)
    }
}
