//! Replaces a table on a store that can neither rename one nor load in one step.
//!
//! 1. The new tables are filled under their names and `.rekey`, while the old ones answer.
//! 2. The old tables are frozen, which is read only. The new ones must then have all that they have.
//! 3. Each new one gets a snapshot, all the old ones are disabled, and that of the design's own name is
//!    dropped. This decides the swap.
//! 4. Its parts are dropped, and the snapshots are cloned to the real names, the one with the design
//!    last. Until then there is no table, so no query meets a mix of old and new.
//! 5. The snapshots and the tables of step 1 are dropped.
//!
//! What an interruption leaves before step 3 or after step 4 is waste. In between, step 4 is done again.
//! HBase drops no table that is enabled, so a process that wakes after another has taken over harms none.

use parking_lot::Mutex;
use rowhouse_model::{
    Bytes, Error as StoreError, ErrorKind, KeyRange, Load, LoadBackend, LoadStream, Result, Scan,
    Selection, Store, TableDescriptor, TableDescriptorExt, TableName, Terms, TimeRange,
};

use super::{RowLog, grants};
use crate::descriptor::{CREATED, DESIGN, SALT, belongs_to, drop_tables};

pub(crate) const SUFFIX: &str = ".rekey";
/// Marks a table that is read only for the swap alone.
const FROZEN: &str = "rowhouse.frozen";

/// The load of a designed table's successors, while all of Rowhouse's writers wait.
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
        Self::adding_to(store, table, began)
    }

    /// The same, where nothing is left of an earlier one.
    pub(crate) fn adding_to(store: &'a dyn Store, table: &TableName, began: i64) -> Result<Self> {
        Ok(Self { store, load: store.load()?, table: table.clone(), began, old: Mutex::default() })
    }

    /// Freezes the old tables, and fails if any has a cell that was stamped since the swap began.
    fn check_untouched(&self) -> Result<()> {
        let old = self.old.lock();
        old.iter().try_for_each(|name| freeze(self.store, name))?;
        let times = TimeRange { from: self.began, to: self.store.now() + 1000 };
        for name in &*old {
            let scan = Scan::new(KeyRange::all(), Selection::all().raw().during(times));
            if self.store.scan(name, scan)?.finds_any()? {
                return Err(written_meanwhile(name));
            }
        }
        Ok(())
    }
}

impl Load for Swap<'_> {
    fn create_table(&self, descriptor: &TableDescriptor, splits: &[Bytes]) -> Result<()> {
        let mut staged = descriptor.clone();
        staged.name = self::staged(&descriptor.name);
        self.load.create_table(&staged, splits)?;
        // It is done again later, but should fail before the work.
        grants::carry(self.store, &descriptor.name, &staged.name)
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
        prepare(store, &self.table)?;
        if let Err(error) = self.check_untouched() {
            thaw(store, &self.table)?;
            return clear_staging(store, &self.table).and(Err(error));
        }
        disable(store, &self.table, || Ok::<_, StoreError>(()))?;
        replace(store, &self.table)?;
        clear_staging(store, &self.table)
    }
}

pub(crate) fn written_meanwhile(table: &TableName) -> StoreError {
    StoreError::invalid(format!(
        "`{table}` was written to while it was being rewritten, so it stays as it is: stop its \
         writers or point them at `rowhouse serve`, and run `rekey` again"
    ))
}

/// What differs between a table and its successor.
pub type Lineage = [Option<Vec<u8>>; 2];

/// `holder` is the table with the design, if there is one.
pub fn lineage(holder: &TableDescriptor) -> Lineage {
    let origin = if holder.attributes.get(CREATED).is_some() { CREATED } else { DESIGN };
    [SALT, origin].map(|name| holder.attributes.get(name).map(<[u8]>::to_vec))
}

/// Whether it takes no writes until a swap has ended.
pub fn is_frozen(table: &TableDescriptor) -> bool {
    table.attributes.is_true(FROZEN)
}

/// The table that one of this name would be the successor of.
pub fn original_of(staged: &TableName) -> Option<TableName> {
    staged.as_str().strip_suffix(SUFFIX)?.parse().ok()
}

pub(crate) fn freeze(store: &dyn Store, table: &TableName) -> Result<()> {
    let descriptor = store.table(table)?.descriptor;
    match descriptor.settings()?.read_only {
        true => Ok(()),
        false => store.alter_table(&descriptor.with("READONLY", true).with(FROZEN, true)),
    }
}

pub(crate) fn thaw(store: &dyn Store, table: &TableName) -> Result<()> {
    for mut descriptor in store.tables()?.into_iter().map(|info| info.descriptor) {
        if descriptor.name.is_within(table) && is_frozen(&descriptor) {
            ["READONLY", FROZEN].iter().for_each(|name| descriptor.attributes.remove(name));
            store.alter_table(&descriptor)?;
        }
    }
    Ok(())
}

/// Puts aside all that step 4 needs.
pub(crate) fn prepare(store: &dyn Store, table: &TableName) -> Result<()> {
    for name in tables_of(store, table, true)? {
        grants::carry(store, &original_of(&name).expect(STAGED), &name)?;
        store.snapshot(&snapshot_of(&name), &name, None)?;
    }
    Ok(())
}

/// Disables the old tables. First comes that of the design's own name, by which the fronts tell a swap.
/// `hold` fails once another has taken over.
pub(crate) fn disable<E: From<StoreError>>(
    store: &dyn Store,
    table: &TableName,
    hold: impl Fn() -> Result<(), E>,
) -> Result<(), E> {
    for name in [table.clone()].into_iter().chain(tables_of(store, table, false)?) {
        hold()?;
        if store.table(&name)?.enabled {
            store.disable_table(&name)?;
            hold().inspect_err(|_| drop(store.enable_table(&name)))?;
        }
    }
    Ok(())
}

/// Drops the old tables, which are disabled, and takes step 4.
pub(crate) fn replace(store: &dyn Store, table: &TableName) -> Result<()> {
    store.drop_table(table)?;
    finish(store, table)
}

/// Undoes or finishes an interrupted swap, and says whether it finished one. It leaves the waste.
pub(crate) fn resume(store: &dyn Store, table: &TableName) -> Result<bool> {
    match store.table(table) {
        _ if !is_under_way(store, table)? => {}
        Err(error) if error.kind() == ErrorKind::TableNotFound => {
            return finish(store, table).map(|()| true);
        }
        Ok(old) if !old.enabled => {
            let parts = tables_of(store, table, false)?;
            for name in parts.iter().chain([table]) {
                if !store.table(name)?.enabled {
                    store.enable_table(name)?;
                }
            }
        }
        other => drop(other?),
    }
    thaw(store, table).map(|()| false)
}

/// Whether a swap of the table has got as far as its snapshots, and has not ended.
pub fn is_under_way(store: &dyn Store, table: &TableName) -> Result<bool> {
    match store.table(&staged(table)) {
        Err(error) if error.kind() == ErrorKind::TableNotFound => return Ok(false),
        found => found?,
    };
    has_snapshot(store, &staged(table))
}

fn finish(store: &dyn Store, table: &TableName) -> Result<()> {
    for name in tables_of(store, table, false)? {
        // Any other is a successor. Release 0.1.0 left the old ones frozen.
        match store.table(&name)? {
            old if !old.enabled => store.drop_table(&name)?,
            old if is_frozen(&old.descriptor) => drop_tables(store, &[name], &Terms::default())?,
            _ => {}
        }
    }
    // The name of the table with the design is the shortest.
    let mut new = tables_of(store, table, true)?;
    new.sort_by_key(|name| std::cmp::Reverse(name.as_str().len()));
    for name in new {
        let real = original_of(&name).expect(STAGED);
        grants::carry(store, &name, &real)?;
        if !has_snapshot(store, &name)? {
            store.snapshot(&snapshot_of(&name), &name, None)?;
        }
        match store.clone_snapshot(&snapshot_of(&name), &real) {
            Err(error) if error.kind() == ErrorKind::TableExists && real != *table => {}
            cloned => cloned?,
        }
    }
    store.drop_snapshot(&snapshot_of(&staged(table)))
}

/// Drops what a swap has left beside a table that is there.
pub(crate) fn clear_staging(store: &dyn Store, table: &TableName) -> Result<()> {
    let mut staged = tables_of(store, table, true)?;
    staged.sort_by_key(|name| name.as_str().len());
    for name in &staged {
        if has_snapshot(store, name)? {
            store.drop_snapshot(&snapshot_of(name))?;
        }
    }
    drop_tables(store, &staged, &Terms::default())
}

/// The tables of a design that are staged, or those that are not. A table with no design has a
/// successor only while it has a log.
pub(crate) fn tables_of(
    store: &dyn Store,
    table: &TableName,
    staged: bool,
) -> Result<Vec<TableName>> {
    let has_log = RowLog::of(table).exists(store)?;
    let descriptors = store.tables()?.into_iter().map(|info| info.descriptor);
    let is_staged = |name: &TableName| name != table && name.as_str().ends_with(SUFFIX);
    let is_part = |name: &TableName| name.as_str().starts_with(&format!("{table}__"));
    // A clone that somebody made of one of them has its descriptor too.
    let is_ours = |found: &TableDescriptor| match found.name == self::staged(table) {
        true => has_log || belongs_to(found, table),
        false => is_part(&found.name) && belongs_to(found, table),
    };
    let names = descriptors.filter(is_ours).map(|found| found.name);
    Ok(names.filter(|name| is_staged(name) == staged).collect())
}

pub(crate) fn staged(table: &TableName) -> TableName {
    format!("{table}{SUFFIX}").parse().expect("the suffix leaves a name valid")
}

pub(crate) fn has_snapshot(store: &dyn Store, table: &TableName) -> Result<bool> {
    Ok(store.snapshots()?.iter().any(|snapshot| snapshot.name == snapshot_of(table)))
}

pub(crate) fn snapshot_of(table: &TableName) -> String {
    format!("{}.{}", table.namespace(), table.qualifier())
}

const STAGED: &str = "it was chosen by its suffix";
