//! The moments that scanners and views see.
//!
//! While a memtable holds anything that a reader sees, flushes and compactions of its table keep
//! what it needs, so it pins no memory. After that it pins the table's files of that time instead,
//! and holds back no clean-up however long it idles.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use rowhouse_model::{Result, TableName, TableVersion};

use super::Database;
use crate::manifest::{Catalog, Table};
use crate::read::View;

/// The read points that pin nothing yet, by table and then oldest first.
#[derive(Default)]
pub(crate) struct ReadPoints {
    held: BTreeMap<Key, Arc<Pin>>,
    next_id: u64,
}

type Key = (TableName, View, u64);

struct Pin {
    /// A view's, which must go on seeing this version. A scanner of its own has none.
    version: Option<TableVersion>,
    table: OnceLock<Arc<Table>>,
}

/// Keeps one moment of one table readable until it is dropped.
pub(crate) struct ReadPoint {
    key: Key,
    pin: Arc<Pin>,
    pub(crate) database: Arc<Database>,
}

impl ReadPoints {
    /// `view` must have been taken under the same lock.
    pub(crate) fn hold(
        &mut self,
        database: &Arc<Database>,
        table: &TableName,
        view: View,
        version: Option<TableVersion>,
    ) -> Arc<ReadPoint> {
        self.next_id += 1;
        let key = (table.clone(), view, self.next_id);
        let pin = Arc::new(Pin { version, table: OnceLock::new() });
        self.held.insert(key.clone(), pin.clone());
        Arc::new(ReadPoint { key, pin, database: database.clone() })
    }

    /// Hands each view the last state of its table, if the next catalog lacks that version. So too
    /// each scanner, if its table has been rewritten.
    pub(crate) fn keep_replaced_tables(&mut self, current: &Catalog, next: &Catalog) {
        self.held.retain(|(name, ..), pin| {
            let rewrites = |catalog: &Catalog| catalog.tables.get(name).map(|table| table.rewrites);
            let is_replaced = match pin.version {
                Some(_) => pin.version != next.version_of(name),
                None => rewrites(next) > rewrites(current),
            };
            if let Some(table) = current.tables.get(name).filter(|_| is_replaced) {
                pin.table.get_or_init(|| table.clone());
            }
            !is_replaced
        });
    }
}

impl ReadPoint {
    pub(crate) fn view(&self) -> View {
        self.key.1
    }

    pub(crate) fn name(&self) -> &TableName {
        &self.key.0
    }

    pub(crate) fn outlives_its_table(&self, catalog: &Catalog) -> bool {
        let tables = self.pin.table.get().zip(catalog.tables.get(self.name()));
        self.pin.version.is_some() || tables.is_some_and(|(old, new)| new.rewrites > old.rewrites)
    }

    /// The table to read. The catalog must have been taken first, since a table is pinned before
    /// the catalog changes. It is let go, so that a reader that blocks keeps no other table's memtables.
    pub(crate) fn table(&self, catalog: Arc<Catalog>) -> Result<Arc<Table>> {
        let table = self.pin.table.get().map_or_else(|| catalog.table(self.name()), Ok)?;
        table.enabled().map(|_| table.clone())
    }
}

impl Drop for ReadPoint {
    fn drop(&mut self) {
        self.database.read_points.lock().held.remove(&self.key);
    }
}

impl Database {
    /// The earliest moment that any reader will see of what `table` holds from now on.
    pub(crate) fn horizon(&self, table: &TableName) -> View {
        let mut points = self.read_points.lock();
        let (catalog, present) = self.present();
        let first = (table.clone(), View { read_point: 0, now: 0 }, 0);
        let mut files = None;
        while let Some((key, pin)) = points.held.range(&first..).next()
            && key.0 == *table
            && let Some(current) = catalog.tables.get(table)
        {
            let view = key.1;
            if current.trees.iter().any(|tree| tree.first_unflushed() <= view.read_point) {
                return view;
            }
            let files = files.get_or_insert_with(|| Arc::new(current.without_memtables()));
            pin.table.get_or_init(|| files.clone());
            let key = key.clone();
            points.held.remove(&key);
        }
        present
    }
}
