//! Replaces a designed table on a store that can neither rename one nor load in one step.
//!
//! 1. The new tables are filled under their names and `.rekey`, while the old ones answer.
//! 2. Each gets a snapshot. The old tables become read only, and must show no write since step 1.
//! 3. The old table with the design is dropped. This decides the swap.
//! 4. Its parts are dropped, and the snapshots are cloned to the real names, the one with the design
//!    last. Until then there is no table, so no query meets a mix of old and new.
//! 5. The snapshots and the tables of step 1 are dropped.
//!
//! What an interruption leaves before step 3 or after step 4 is waste. In between, step 4 is done again.

use parking_lot::Mutex;
use rowhouse_model::{
    Bytes, Error as StoreError, ErrorKind, KeyRange, Load, LoadBackend, LoadStream, Result, Scan,
    Selection, Store, TableDescriptor, TableDescriptorExt, TableName, Terms, TimeRange,
};

use crate::descriptor::{belongs_to, drop_tables};

pub(crate) const SUFFIX: &str = ".rekey";
/// Marks a table that is read only for the swap alone.
const FROZEN: &str = "rowhouse.frozen";

pub(crate) struct Swap<'a> {
    store: &'a dyn Store,
    load: Box<dyn Load + 'a>,
    table: TableName,
    /// When the old tables began to be read.
    began: i64,
    old: Mutex<Vec<TableName>>,
}

impl<'a> Swap<'a> {
    pub(crate) fn begin(store: &'a dyn Store, table: &TableName, began: i64) -> Result<Self> {
        clear_staging(store, table)?;
        Ok(Self { store, load: store.load()?, table: table.clone(), began, old: Mutex::default() })
    }

    /// Other programs know nothing of leases. Their writes show unless they choose the timestamps.
    fn check_untouched(&self) -> Result<()> {
        let since = Selection::all()
            .raw()
            .during(TimeRange { from: self.began, to: self.store.now() + 1000 });
        let old = self.old.lock();
        for name in &*old {
            let descriptor = self.store.table(name)?.descriptor;
            if !descriptor.settings()?.read_only {
                self.store.alter_table(&descriptor.with("READONLY", true).with(FROZEN, true))?;
            }
        }
        for name in &*old {
            if self.store.scan(name, Scan::new(KeyRange::all(), since.clone()))?.finds_any()? {
                thaw(self.store, &self.table)?;
                clear_staging(self.store, &self.table)?;
                return Err(StoreError::invalid(format!(
                    "`{name}` was written to while it was being rewritten, so it stays as it is: \
                     stop its writers, and run `rekey` again"
                )));
            }
        }
        Ok(())
    }
}

impl Load for Swap<'_> {
    fn create_table(&self, descriptor: &TableDescriptor, splits: &[Bytes]) -> Result<()> {
        let mut descriptor = descriptor.clone();
        descriptor.name = staged(&descriptor.name);
        self.load.create_table(&descriptor, splits)
    }

    fn alter_table(&self, descriptor: &TableDescriptor) -> Result<()> {
        let mut descriptor = descriptor.clone();
        descriptor.name = staged(&descriptor.name);
        self.load.alter_table(&descriptor)
    }

    fn drop_table(&self, table: &TableName) -> Result<()> {
        self.old.lock().push(table.clone());
        Ok(())
    }

    fn stream(&self, table: &TableName) -> Result<Box<dyn LoadStream + '_>> {
        self.load.stream(&staged(table))
    }
}

impl LoadBackend for Swap<'_> {
    fn commit_on(mut self: Box<Self>, _: &Terms<'_>) -> Result<()> {
        let store = self.store;
        std::mem::replace(&mut self.load, store.load()?).commit()?;
        for name in tables_of(store, &self.table, true)? {
            store.snapshot(&snapshot_of(&name), &name, None)?;
        }
        self.check_untouched()?;
        drop_tables(store, std::slice::from_ref(&self.table), &Terms::default())?;
        finish(store, &self.table)
    }
}

/// Undoes or finishes an interrupted swap, and says whether it finished one.
pub(crate) fn resume(store: &dyn Store, table: &TableName) -> Result<bool> {
    match store.table(table) {
        Err(error) if error.kind() == ErrorKind::TableNotFound => {
            finish(store, table).map(|()| true)
        }
        Ok(old) if !old.enabled => {
            store.enable_table(table).and_then(|()| thaw(store, table)).map(|()| false)
        }
        other => other.and_then(|_| thaw(store, table)).map(|()| false),
    }
}

/// Whether a swap of the table has got as far as its snapshots, and has not ended.
pub(crate) fn is_under_way(store: &dyn Store, table: &TableName) -> Result<bool> {
    match store.table(&staged(table)) {
        Err(error) if error.kind() == ErrorKind::TableNotFound => return Ok(false),
        found => found?,
    };
    let name = snapshot_of(&staged(table));
    Ok(store.snapshots()?.iter().any(|snapshot| snapshot.name == name))
}

fn thaw(store: &dyn Store, table: &TableName) -> Result<()> {
    for mut descriptor in store.tables()?.into_iter().map(|info| info.descriptor) {
        if descriptor.name.is_within(table) && descriptor.attributes.is_true(FROZEN) {
            ["READONLY", FROZEN].iter().for_each(|name| descriptor.attributes.remove(name));
            store.alter_table(&descriptor)?;
        }
    }
    Ok(())
}

fn finish(store: &dyn Store, table: &TableName) -> Result<()> {
    drop_tables(store, &tables_of(store, table, false)?, &Terms::default())?;
    // The name of the table with the design is the shortest.
    let mut new = tables_of(store, table, true)?;
    new.sort_by_key(|name| std::cmp::Reverse(name.as_str().len()));
    for name in new {
        let real = name.as_str().strip_suffix(SUFFIX).expect("it was chosen by its suffix");
        store.clone_snapshot(&snapshot_of(&name), &real.parse()?)?;
    }
    clear_staging(store, table)
}

/// Drops what an interrupted swap has left beside a table that is there.
pub(crate) fn clear_staging(store: &dyn Store, table: &TableName) -> Result<()> {
    let mut staged = tables_of(store, table, true)?;
    let snapshots = if staged.is_empty() { return Ok(()) } else { store.snapshots()? };
    staged.sort_by_key(|name| name.as_str().len());
    for name in staged.iter().map(snapshot_of) {
        if snapshots.iter().any(|snapshot| snapshot.name == name) {
            store.drop_snapshot(&name)?;
        }
    }
    drop_tables(store, &staged, &Terms::default())
}

/// The tables of a design that are staged, or those that are not.
fn tables_of(store: &dyn Store, table: &TableName, staged: bool) -> Result<Vec<TableName>> {
    let descriptors = store.tables()?.into_iter().map(|info| info.descriptor);
    let is_staged = |name: &TableName| name != table && name.as_str().ends_with(SUFFIX);
    let is_part = |name: &TableName| name.as_str().starts_with(&format!("{table}__"));
    let names = descriptors.filter(|found| belongs_to(found, table)).map(|found| found.name);
    // A clone that somebody made of one of them has its descriptor too.
    let is_ours = |name: &TableName| is_part(name) || *name == self::staged(table);
    Ok(names.filter(|name| is_ours(name) && is_staged(name) == staged).collect())
}

fn staged(table: &TableName) -> TableName {
    format!("{table}{SUFFIX}").parse().expect("the suffix leaves a name valid")
}

fn snapshot_of(staged: &TableName) -> String {
    format!("{}.{}", staged.namespace(), staged.qualifier())
}
