//! The right that each call on tables, namespaces and snapshots takes. Every change is logged.

use rowhouse_model::{
    Admin, Bytes, Compaction, Error, ErrorKind, GrantMode, KeyRange, Namespace, Region, Result,
    Rights, Scope, SnapshotInfo, Store, TableDescriptor, TableInfo, TableName,
};
use rowhouse_table::grants::{Authority, conceal};

use super::UserStore;

impl UserStore {
    /// Runs a change of a table's schema.
    pub fn change<T>(
        &self,
        verb: &str,
        table: &TableName,
        work: impl FnOnce(&dyn Store) -> Result<T>,
    ) -> Result<T> {
        self.with_rights(table, Rights::SCHEMA)?;
        work(self.changer(table)).inspect(|_| self.note_change(format_args!("{verb} {table}")))
    }

    /// Descriptors as they are stored hold the grants, so only one who may change those goes around the guard.
    fn changer(&self, table: &TableName) -> &dyn Store {
        let namespace = Scope::Namespace(table.namespace().to_owned());
        let may_grant = self.rights_of(&self.user, &namespace).contains(Rights::GRANT);
        if may_grant { self.inner() } else { &*self.control.guarded }
    }

    fn concealing(&self, mut table: TableInfo) -> TableInfo {
        let rights = self.rights_on(&table.descriptor.name);
        conceal(&mut table.descriptor, rights);
        table
    }

    /// Makes a table, which is then its maker's.
    fn create(
        &self,
        how: &str,
        table: &TableName,
        work: impl FnOnce(&dyn Store) -> Result<()>,
    ) -> Result<()> {
        let owned = self.require_to_create(table)?;
        work(self.changer(table))?;
        self.note_change(format_args!("create {table}{how}"));
        let is_part = || {
            self.control
                .stored
                .table(table)
                .is_ok_and(|it| super::governor(&it.descriptor).is_some())
        };
        owned
            .filter(|_| !is_part())
            .map_or(Ok(()), |it| self.control.guarded.grant(&it, GrantMode::Add))
    }

    fn change_namespace(
        &self,
        verb: &str,
        name: &str,
        scope: &Scope,
        work: impl FnOnce(&dyn Store) -> Result<()>,
    ) -> Result<()> {
        self.require(scope, Rights::SCHEMA)?;
        work(&*self.control.guarded)
            .inspect(|()| self.note_change(format_args!("{verb} the namespace {name}")))
    }

    /// A snapshot has the rights of its table.
    fn snapshot_with(&self, name: &str, rights: Rights) -> Result<SnapshotInfo> {
        let missing =
            || Error::new(ErrorKind::SnapshotNotFound, format!("there is no snapshot {name}"));
        let snapshot =
            self.snapshots()?.into_iter().find(|it| it.name == name).ok_or_else(missing)?;
        self.with_rights(&snapshot.table, rights).map(|_| snapshot)
    }
}

/// The changes of one table that is there.
macro_rules! changes {
    ($($verb:literal $name:ident($($argument:ident: $ty:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self, table: &TableName, $($argument: $ty),*) -> Result<$result> {
            self.change($verb, table, |store| store.$name(table, $($argument),*))
        })*
    };
}

impl Admin for UserStore {
    changes! {
        "disable" disable_table() -> ();
        "enable" enable_table() -> ();
        "truncate" truncate_table(keep_splits: bool) -> ();
        "drop" drop_table() -> ();
        "split" split_at(row: &[u8]) -> ();
        "split" split_region(start: &[u8]) -> bool;
        "merge regions of" merge_regions(starts: &[&[u8]]) -> ();
    }

    fn tables(&self) -> Result<Vec<TableInfo>> {
        let mut tables = self.inner().tables()?;
        tables.retain(|table| self.lists(&table.descriptor.name));
        Ok(tables.into_iter().map(|table| self.concealing(table)).collect())
    }

    fn table(&self, table: &TableName) -> Result<TableInfo> {
        let any = if self.rights_on(table) == Rights::NONE { Rights::READ } else { Rights::NONE };
        self.with_rights(table, any)?.table(table).map(|table| self.concealing(table))
    }

    /// Where they start is made of keys, so one who may not read is told of a single region.
    fn regions(&self, table: &TableName) -> Result<Vec<Region>> {
        match self.may_read(table) {
            true => self.inner().regions(table),
            false => self.table(table).map(|_| vec![Region::new(KeyRange::all(), 1)]),
        }
    }

    fn create_table(&self, descriptor: &TableDescriptor, splits: &[Bytes]) -> Result<()> {
        self.create("", &descriptor.name, |store| store.create_table(descriptor, splits))
    }

    fn alter_table(&self, descriptor: &TableDescriptor) -> Result<()> {
        self.change("alter", &descriptor.name, |store| store.alter_table(descriptor))
    }

    fn flush(&self, table: &TableName, family: Option<&[u8]>) -> Result<()> {
        self.with_rights(table, Rights::SCHEMA)?.flush(table, family)
    }

    fn compact(&self, table: &TableName, family: Option<&[u8]>, how: Compaction) -> Result<()> {
        self.with_rights(table, Rights::SCHEMA)?.compact(table, family, how)
    }

    fn namespaces(&self) -> Result<Vec<Namespace>> {
        let mut namespaces = self.control.guarded.namespaces()?;
        namespaces.retain(|namespace| self.sees_namespace(&namespace.name));
        Ok(namespaces)
    }

    fn create_namespace(&self, namespace: &Namespace) -> Result<()> {
        let create = |store: &dyn Store| store.create_namespace(namespace);
        self.change_namespace("create", &namespace.name, &Scope::Everything, create)
    }

    fn alter_namespace(&self, namespace: &Namespace) -> Result<()> {
        let scope = Scope::Namespace(namespace.name.clone());
        self.change_namespace("alter", &namespace.name, &scope, |store| {
            store.alter_namespace(namespace)
        })
    }

    fn drop_namespace(&self, name: &str) -> Result<()> {
        self.change_namespace("drop", name, &Scope::Everything, |store| store.drop_namespace(name))
    }

    fn snapshots(&self) -> Result<Vec<SnapshotInfo>> {
        let mut snapshots = self.inner().snapshots()?;
        snapshots.retain(|snapshot| self.lists(&snapshot.table));
        Ok(snapshots)
    }

    fn snapshot(&self, name: &str, table: &TableName, ttl_ms: Option<u64>) -> Result<()> {
        let verb = format!("take the snapshot {name} of");
        self.change(&verb, table, |store| store.snapshot(name, table, ttl_ms))
    }

    fn clone_snapshot(&self, name: &str, table: &TableName) -> Result<()> {
        self.snapshot_with(name, Rights::READ)?;
        self.create(&format!(" from the snapshot {name}"), table, |store| {
            store.clone_snapshot(name, table)
        })
    }

    fn restore_snapshot(&self, name: &str) -> Result<()> {
        let table = self.snapshot_with(name, Rights::SCHEMA)?.table;
        self.change(&format!("restore the snapshot {name} of"), &table, |store| {
            store.restore_snapshot(name)
        })
    }

    fn drop_snapshot(&self, name: &str) -> Result<()> {
        let table = self.snapshot_with(name, Rights::SCHEMA)?.table;
        self.change(&format!("drop the snapshot {name} of"), &table, |store| {
            store.drop_snapshot(name)
        })
    }
}
