//! Raw changes of tables. Each takes the table's lock, so none comes in the middle of a job.

use rowhouse_model::{
    Admin, Bytes, Compaction, Error, ErrorKind, Namespace, Region, Result, SnapshotInfo, Store,
    TableDescriptor, TableInfo, TableLock, TableName, Terms,
};
use rowhouse_table::raw::{RawTable, check_creatable, forget_copies};

use super::GuardedStore;

impl GuardedStore {
    /// A table as it stays while the lock is held.
    fn locked(&self, table: &TableName) -> Result<(RawTable, TableLock)> {
        let lock = self.lock(RawTable::read(self.inner(), table)?.group(), None)?;
        Ok((RawTable::read(self.inner(), table)?, lock))
    }

    /// Replaces all of a table's rows, which its copies could not follow.
    fn replace(
        &self,
        table: &TableName,
        replace: impl FnOnce(&dyn Store) -> Result<()>,
    ) -> Result<()> {
        let (raw, lock) = self.locked(table)?;
        raw.check_writable()?;
        replace(self.inner())?;
        forget_copies(self.inner(), table, &Terms { lock: Some(&lock), ..Terms::default() })
    }
}

/// The calls that no design has a say in.
macro_rules! pass_on {
    ($($name:ident($($argument:ident: $ty:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self, $($argument: $ty),*) -> Result<$result> {
            self.inner().$name($($argument),*)
        })*
    };
}

impl Admin for GuardedStore {
    fn create_table(&self, descriptor: &TableDescriptor, splits: &[Bytes]) -> Result<()> {
        let _lock = self.lock(check_creatable(self.inner(), descriptor)?.group(), None)?;
        check_creatable(self.inner(), descriptor)?;
        self.inner().create_table(descriptor, splits)
    }

    fn alter_table(&self, descriptor: &TableDescriptor) -> Result<()> {
        self.edit_table(&descriptor.name, &|_| Ok(descriptor.clone()))
    }

    fn disable_table(&self, table: &TableName) -> Result<()> {
        let _locked = self.locked(table)?;
        self.inner().disable_table(table)
    }

    fn enable_table(&self, table: &TableName) -> Result<()> {
        let _locked = self.locked(table)?;
        self.inner().enable_table(table)
    }

    fn truncate_table(&self, table: &TableName, keep_splits: bool) -> Result<()> {
        self.replace(table, |store| store.truncate_table(table, keep_splits))
    }

    fn drop_table(&self, table: &TableName) -> Result<()> {
        let (raw, lock) = self.locked(table)?;
        let names = raw.dropped_with_it(self.inner())?;
        if names.len() == 1 || self.inner().table(table)?.enabled {
            return self.inner().drop_table(table);
        }
        let load = self.inner().load()?;
        names.iter().try_for_each(|name| load.drop_table(name))?;
        load.commit_on(&Terms { expected: &raw.expected, lock: Some(&lock), ..Terms::default() })
    }

    fn clone_snapshot(&self, name: &str, table: &TableName) -> Result<()> {
        let lock = self.lock(table, None)?;
        self.inner().clone_snapshot(name, table)?;
        forget_copies(self.inner(), table, &Terms { lock: Some(&lock), ..Terms::default() })
    }

    fn restore_snapshot(&self, name: &str) -> Result<()> {
        let snapshot = self.snapshots()?.into_iter().find(|snapshot| snapshot.name == name);
        let missing =
            || Error::new(ErrorKind::SnapshotNotFound, format!("there is no snapshot {name}"));
        self.replace(&snapshot.ok_or_else(missing)?.table, |store| store.restore_snapshot(name))
    }

    pass_on! {
        tables() -> Vec<TableInfo>;
        table(table: &TableName) -> TableInfo;
        regions(table: &TableName) -> Vec<Region>;
        split_at(table: &TableName, row: &[u8]) -> ();
        split_region(table: &TableName, start: &[u8]) -> bool;
        merge_regions(table: &TableName, starts: &[&[u8]]) -> ();
        flush(table: &TableName, family: Option<&[u8]>) -> ();
        compact(table: &TableName, family: Option<&[u8]>, how: Compaction) -> ();
        namespaces() -> Vec<Namespace>;
        create_namespace(namespace: &Namespace) -> ();
        alter_namespace(namespace: &Namespace) -> ();
        drop_namespace(name: &str) -> ();
        snapshots() -> Vec<SnapshotInfo>;
        snapshot(name: &str, table: &TableName, ttl_ms: Option<u64>) -> ();
        drop_snapshot(name: &str) -> ();
    }
}
