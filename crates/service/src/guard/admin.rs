//! Raw changes of tables. Each takes the table's lock, so none comes in the middle of a job.

use rowhouse_model::{
    Admin, Attributes, Bytes, Compaction, Error, ErrorKind, GRANTS_ATTRIBUTE, Namespace, Purpose,
    Region, Result, SnapshotInfo, Store, TableDescriptor, TableInfo, TableLock, TableName, Terms,
};
use rowhouse_table::Consent;
use rowhouse_table::grants::carry_grants;
use rowhouse_table::raw::{
    RawTable, check_creatable, check_restorable, forget_copies, shown, with_salt,
};

use super::GuardedStore;

impl GuardedStore {
    /// A table as it stays while the lock is held.
    fn locked(&self, table: &TableName) -> Result<(RawTable, TableLock)> {
        let lock =
            self.lock(RawTable::read(self.inner(), table)?.group(), Purpose::Change, None)?;
        Ok((RawTable::read(self.inner(), table)?, lock))
    }

    /// Replaces all of a disabled table's rows. Its copies go first, so no crash leaves them out of step.
    fn replace(
        &self,
        table: &TableName,
        replace: impl FnOnce(&dyn Store, &RawTable) -> Result<()>,
    ) -> Result<()> {
        let (raw, lock) = self.locked(table)?;
        let copies = raw.copies_to_rebuild(self.inner())?;
        // The store refuses one that is enabled.
        if !copies.is_empty() && !raw.enabled {
            let load = self.inner().load()?;
            copies.iter().try_for_each(|copy| load.drop_table(copy))?;
            load.commit_on(&Terms { locks: std::slice::from_ref(&lock), ..Terms::default() })?;
        }
        replace(self.inner(), &raw)?;
        drop(lock);
        self.rebuild_copies(table)
    }

    fn rebuild_copies(&self, table: &TableName) -> Result<()> {
        let raw = RawTable::read(self.inner(), table)?;
        let Some(design) = raw.lacking_copies().filter(|_| raw.enabled) else { return Ok(()) };
        let failed = |error| {
            Error::invalid(format!("{table} can be used, but its copies were not built: {error}"))
        };
        self.catalog.apply(design, Consent::Withheld, &|_| {}).map(drop).map_err(failed)
    }

    /// A snapshot has the grants of its day, which may have been revoked since.
    fn put_grants(&self, table: &TableName, grants: &Attributes) -> Result<()> {
        let stored = self.inner().table(table)?.descriptor;
        let mut descriptor = stored.clone();
        carry_grants(grants, &mut descriptor.attributes);
        if descriptor == stored { Ok(()) } else { self.inner().alter_table(&descriptor) }
    }

    fn find_snapshot(&self, name: &str) -> Result<SnapshotInfo> {
        let missing =
            || Error::new(ErrorKind::SnapshotNotFound, format!("there is no snapshot {name}"));
        self.snapshots()?.into_iter().find(|snapshot| snapshot.name == name).ok_or_else(missing)
    }

    /// Changes the regions that a table's clients know: by `edit` if it is salted, and else by `plain`.
    fn change_regions(
        &self,
        table: &TableName,
        edit: impl FnOnce(&RawTable) -> Result<TableDescriptor>,
        plain: impl FnOnce(&dyn Store) -> Result<()>,
    ) -> Result<()> {
        if RawTable::read(self.inner(), table)?.salt().is_none() {
            return plain(self.inner());
        }
        let (raw, _lock) = self.locked(table)?;
        self.inner().alter_table(&edit(&raw)?)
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
    fn tables(&self) -> Result<Vec<TableInfo>> {
        let tables = self.inner().tables()?.into_iter();
        Ok(tables.map(|table| TableInfo::new(shown(table.descriptor), table.enabled)).collect())
    }

    fn table(&self, table: &TableName) -> Result<TableInfo> {
        let (descriptor, enabled) = match self.inner().table(table) {
            Ok(table) => (table.descriptor, table.enabled),
            Err(_) => {
                RawTable::read(self.inner(), table).map(|raw| (raw.descriptor, raw.enabled))?
            }
        };
        Ok(TableInfo::new(shown(descriptor), enabled))
    }

    fn create_table(&self, descriptor: &TableDescriptor, splits: &[Bytes]) -> Result<()> {
        let mut descriptor = descriptor.clone();
        descriptor.attributes.remove(GRANTS_ATTRIBUTE);
        let descriptor = &with_salt(descriptor, self.salt);
        let _lock =
            self.lock(check_creatable(self.inner(), descriptor)?.group(), Purpose::Change, None)?;
        let (descriptor, splits) =
            check_creatable(self.inner(), descriptor)?.as_stored(splits, self.now())?;
        self.inner().create_table(&descriptor, &splits)
    }

    fn regions(&self, table: &TableName) -> Result<Vec<Region>> {
        RawTable::read(self.inner(), table)?.regions(self.inner())
    }

    fn split_at(&self, table: &TableName, row: &[u8]) -> Result<()> {
        self.change_regions(
            table,
            |raw| raw.split_at(row, self.now()),
            |store| store.split_at(table, row),
        )
    }

    fn split_region(&self, table: &TableName, start: &[u8]) -> Result<bool> {
        let raw = RawTable::read(self.inner(), table)?;
        if raw.salt().is_none() {
            return self.inner().split_region(table, start);
        }
        self.inner().flush(table, None)?;
        let middle = raw.middle_of(self.catalog.store(), start)?;
        middle.map_or(Ok(false), |middle| self.split_at(table, &middle).map(|()| true))
    }

    fn merge_regions(&self, table: &TableName, starts: &[&[u8]]) -> Result<()> {
        self.change_regions(
            table,
            |raw| raw.merge_regions(starts, self.now()),
            |store| store.merge_regions(table, starts),
        )
    }

    fn alter_table(&self, descriptor: &TableDescriptor) -> Result<()> {
        self.edit_table(&descriptor.name, &|_| Ok(descriptor.clone()))
    }

    fn disable_table(&self, table: &TableName) -> Result<()> {
        let _locked = self.locked(table)?;
        self.inner().disable_table(table)
    }

    fn enable_table(&self, table: &TableName) -> Result<()> {
        self.locked(table).and_then(|_locked| self.inner().enable_table(table))?;
        self.rebuild_copies(table)
    }

    fn truncate_table(&self, table: &TableName, keep_splits: bool) -> Result<()> {
        self.replace(table, |store, raw| {
            store.truncate_table(table, keep_splits || raw.salt().is_some())?;
            match raw.salt().filter(|_| !keep_splits) {
                Some(_) => store.alter_table(&raw.as_stored(&[], self.now())?.0),
                None => Ok(()),
            }
        })
    }

    fn drop_table(&self, table: &TableName) -> Result<()> {
        let (raw, lock) = self.locked(table)?;
        let names = raw.dropped_with_it(self.inner())?;
        if names.len() == 1 || self.inner().table(table)?.enabled {
            return self.inner().drop_table(table);
        }
        let load = self.inner().load()?;
        names.iter().try_for_each(|name| load.drop_table(name))?;
        load.commit_on(&Terms {
            expected: &raw.expected,
            locks: std::slice::from_ref(&lock),
            ..Terms::default()
        })
    }

    fn snapshot(&self, name: &str, table: &TableName, ttl_ms: Option<u64>) -> Result<()> {
        RawTable::read(self.inner(), table)?.check_holds_rows()?;
        self.inner().snapshot(name, table, ttl_ms)
    }

    fn clone_snapshot(&self, name: &str, table: &TableName) -> Result<()> {
        let lock = self.lock(table, Purpose::Change, None)?;
        check_restorable(self.inner(), &self.find_snapshot(name)?, table)?;
        self.inner().clone_snapshot(name, table)?;
        self.put_grants(table, &Attributes::default())?;
        forget_copies(
            self.inner(),
            table,
            &Terms { locks: std::slice::from_ref(&lock), ..Terms::default() },
        )
    }

    fn restore_snapshot(&self, name: &str) -> Result<()> {
        let snapshot = self.find_snapshot(name)?;
        check_restorable(self.inner(), &snapshot, &snapshot.table)?;
        self.replace(&snapshot.table, |store, raw| {
            store.restore_snapshot(name)?;
            self.put_grants(&snapshot.table, &raw.descriptor.attributes)
        })
    }

    fn namespaces(&self) -> Result<Vec<Namespace>> {
        let mut namespaces = self.inner().namespaces()?;
        namespaces.iter_mut().for_each(|it| it.configuration.remove(GRANTS_ATTRIBUTE));
        Ok(namespaces)
    }

    fn create_namespace(&self, namespace: &Namespace) -> Result<()> {
        let mut namespace = namespace.clone();
        namespace.configuration.remove(GRANTS_ATTRIBUTE);
        self.inner().create_namespace(&namespace)
    }

    fn alter_namespace(&self, namespace: &Namespace) -> Result<()> {
        let alter = |stored: &mut Namespace| {
            let earlier = std::mem::replace(stored, namespace.clone());
            carry_grants(&earlier.configuration, &mut stored.configuration);
        };
        self.catalog.edit_namespace(&namespace.name, alter).map_err(super::raw_error)
    }

    pass_on! {
        flush(table: &TableName, family: Option<&[u8]>) -> ();
        compact(table: &TableName, family: Option<&[u8]>, how: Compaction) -> ();
        flush_and_compact(tables: &[TableName]) -> ();
        drop_namespace(name: &str) -> ();
        snapshots() -> Vec<SnapshotInfo>;
        drop_snapshot(name: &str) -> ();
    }
}
