//! Tables, regions, namespaces and snapshots. Each change is one edit of the catalog.

use std::collections::BTreeSet;
use std::sync::Arc;

use rowhouse_model::{
    Admin, Bytes, Compaction, DEFAULT_NAMESPACE, Error, ErrorKind, GRANTS_ATTRIBUTE, Namespace,
    Region, Result, SYSTEM_NAMESPACE, SnapshotInfo, TableDescriptor, TableDescriptorExt, TableInfo,
    TableName, Timestamp, check_row, check_snapshot_name,
};

use crate::Engine;
use crate::manifest::{Catalog, Snapshot};
use crate::measure::{file_bytes, memory_bytes, middle_row};

fn refuse_quotas(namespace: &Namespace) -> Result<()> {
    if namespace.configuration.iter().any(|(name, _)| name.starts_with(b"hbase.namespace.quota.")) {
        let why = "Rowhouse does not support namespace quotas: leave out hbase.namespace.quota.*";
        return Err(Error::new(ErrorKind::Unsupported, why));
    }
    Ok(())
}

impl Engine {
    fn edit(&self, change: impl FnOnce(&mut Catalog, Timestamp) -> Result<()>) -> Result<()> {
        self.database.edit(|catalog| change(catalog, self.database.now()))
    }

    fn check_trust(&self, catalog: &Catalog, table: &TableName) -> Result<()> {
        catalog.table(table)?.check_trust(self.is_trusted)
    }
}

impl Admin for Engine {
    fn tables(&self) -> Result<Vec<TableInfo>> {
        Ok(self.database.catalog().listed_tables().map(|table| table.info()).collect())
    }

    fn table(&self, table: &TableName) -> Result<TableInfo> {
        Ok(self.database.catalog().table(table)?.info())
    }

    fn create_table(&self, descriptor: &TableDescriptor, splits: &[Bytes]) -> Result<()> {
        descriptor.check_supported()?;
        self.edit(|catalog, now| catalog.create_table(descriptor, splits, now))
    }

    fn alter_table(&self, descriptor: &TableDescriptor) -> Result<()> {
        descriptor.check_supported()?;
        self.edit(|catalog, now| {
            self.check_trust(catalog, &descriptor.name)?;
            catalog.alter_table(descriptor, now)
        })
    }

    fn disable_table(&self, table: &TableName) -> Result<()> {
        self.edit(|catalog, _| {
            catalog.enabled_table(table)?;
            catalog.set_enabled(table, false)
        })
    }

    fn enable_table(&self, table: &TableName) -> Result<()> {
        self.edit(|catalog, _| {
            catalog.disabled_table(table)?;
            catalog.set_enabled(table, true)
        })
    }

    fn truncate_table(&self, table: &TableName, keep_splits: bool) -> Result<()> {
        self.edit(|catalog, now| {
            self.check_trust(catalog, table)?;
            let old = catalog.disabled_table(table)?.clone();
            let mut regions = old.regions.renewed(now);
            if !keep_splits {
                regions.merge(0..regions.len(), now);
            }
            catalog.new_table(&old.descriptor, regions, now).map(|table| catalog.put_table(table))
        })
    }

    fn drop_table(&self, table: &TableName) -> Result<()> {
        self.edit(|catalog, _| {
            self.check_trust(catalog, table)?;
            catalog.disabled_table(table)?;
            catalog.tables.remove(table);
            Ok(())
        })
    }

    fn regions(&self, table: &TableName) -> Result<Vec<Region>> {
        let catalog = self.database.catalog();
        let table = catalog.table(table)?;
        let measure = |mut region: Region| {
            region.memory_bytes = memory_bytes(table, &region.range);
            region.file_bytes = file_bytes(table, &region.range)?;
            Ok(region)
        };
        table.regions.unmeasured().map(measure).collect()
    }

    fn split_at(&self, table: &TableName, row: &[u8]) -> Result<()> {
        check_row(row)?;
        self.edit(|catalog, now| {
            let row = catalog.enabled_table(table)?.descriptor.split_row(row);
            catalog.table_mut(table)?.regions.split(row, now)
        })
    }

    fn split_region(&self, table: &TableName, start: &[u8]) -> Result<bool> {
        // The middle is read from the files' indexes, so as in HBase the memtables go there first.
        self.flush(table, None)?;
        let catalog = self.database.catalog();
        let stored = catalog.enabled_table(table)?;
        let middle = middle_row(stored, &stored.regions.range(stored.regions.starting_at(start)?))?;
        middle.map_or(Ok(false), |middle| self.split_at(table, &middle).map(|()| true))
    }

    fn merge_regions(&self, table: &TableName, starts: &[&[u8]]) -> Result<()> {
        self.edit(|catalog, now| {
            let regions = &catalog.enabled_table(table)?.regions;
            let indexes = starts.iter().map(|start| regions.starting_at(start));
            let mut indexes = indexes.collect::<Result<Vec<_>>>()?;
            indexes.sort_unstable();
            if indexes.len() < 2 || !indexes.is_sorted_by(|a, b| a + 1 == *b) {
                let why = "only two or more regions that are neighbours can be merged";
                return Err(Error::invalid(why));
            }
            let merged = indexes[0]..indexes[0] + indexes.len();
            catalog.table_mut(table).map(|table| table.regions.merge(merged, now))
        })
    }

    fn flush(&self, table: &TableName, family: Option<&[u8]>) -> Result<()> {
        let trees = self.database.catalog().enabled_table(table)?.tree_ids(family)?;
        self.database.flush(&self.database.flushing.lock(), &trees)
    }

    fn compact(&self, table: &TableName, family: Option<&[u8]>, how: Compaction) -> Result<()> {
        let trees = self.database.catalog().enabled_table(table)?.tree_ids(family)?;
        self.database.compact(trees, how)
    }

    fn flush_and_compact(&self, tables: &[TableName]) -> Result<()> {
        let mut trees = BTreeSet::new();
        for table in tables {
            trees.extend(self.database.catalog().enabled_table(table)?.tree_ids(None)?);
        }
        self.database.flush(&self.database.flushing.lock(), &trees)?;
        self.database.compact(trees, Compaction::Major)
    }

    fn namespaces(&self) -> Result<Vec<Namespace>> {
        Ok(self.database.catalog().namespaces.values().cloned().collect())
    }

    fn create_namespace(&self, namespace: &Namespace) -> Result<()> {
        refuse_quotas(namespace)?;
        let name = Namespace::new(&namespace.name)?.name;
        let exists = format!("namespace {name} exists already");
        self.edit(|catalog, _| match catalog.namespaces.insert(name, namespace.clone()) {
            Some(_) => Err(Error::new(ErrorKind::NamespaceExists, exists)),
            None => Ok(()),
        })
    }

    fn alter_namespace(&self, namespace: &Namespace) -> Result<()> {
        refuse_quotas(namespace)?;
        self.edit(|catalog, _| {
            catalog.check_namespace(&namespace.name)?;
            catalog.namespaces.insert(namespace.name.clone(), namespace.clone());
            Ok(())
        })
    }

    fn drop_namespace(&self, name: &str) -> Result<()> {
        self.edit(|catalog, _| {
            catalog.check_namespace(name)?;
            let refuse = |why| {
                let message = format!("namespace {name} cannot be removed: {why}");
                Err(Error::new(ErrorKind::Constraint, message))
            };
            if [DEFAULT_NAMESPACE, SYSTEM_NAMESPACE].contains(&name) {
                return refuse("it is built in".to_owned());
            }
            if let Some(table) = catalog.tables.keys().find(|table| table.namespace() == name) {
                return refuse(format!("drop its tables first, such as {table}"));
            }
            catalog.namespaces.remove(name);
            Ok(())
        })
    }

    fn snapshots(&self) -> Result<Vec<SnapshotInfo>> {
        Ok(self.database.catalog().snapshots.values().map(|it| it.info.clone()).collect())
    }

    fn snapshot(&self, name: &str, table: &TableName, ttl_ms: Option<u64>) -> Result<()> {
        check_snapshot_name(name)?;
        // While this is held no other flush or load adds files, so they all end at one moment.
        let flushing = self.database.flushing.lock();
        let trees = self.database.catalog().table(table)?.tree_ids(None)?;
        self.database.flush(&flushing, &trees)?;
        self.edit(|catalog, now| {
            if find_snapshot(catalog, name, now).is_ok() {
                let message = format!("snapshot {name} exists already");
                return Err(Error::new(ErrorKind::SnapshotExists, message));
            }
            let ttl_ms = ttl_ms.filter(|&ttl| ttl > 0);
            let info = SnapshotInfo::new(name, table, now, ttl_ms);
            let table = catalog.share_table(&catalog.table(table)?.clone(), table, now)?.into();
            catalog.snapshots.insert(name.to_owned(), Snapshot { info, table });
            Ok(())
        })
    }

    fn clone_snapshot(&self, name: &str, table: &TableName) -> Result<()> {
        self.edit(|catalog, now| {
            let snapshot = find_snapshot(catalog, name, now)?;
            catalog.check_free(table)?;
            let mut table = catalog.share_table(&snapshot.table, table, now)?;
            Arc::make_mut(&mut table.descriptor).attributes.remove(GRANTS_ATTRIBUTE);
            catalog.put_table(table);
            Ok(())
        })
    }

    fn restore_snapshot(&self, name: &str) -> Result<()> {
        self.edit(|catalog, now| {
            let Snapshot { info, table } = find_snapshot(catalog, name, now)?;
            self.check_trust(catalog, &info.table)?;
            let present = catalog.disabled_table(&info.table)?.descriptor.clone();
            let mut table = catalog.share_table(&table, &info.table, now)?;
            // A right that has been revoked does not come back.
            let attributes = &mut Arc::make_mut(&mut table.descriptor).attributes;
            attributes.remove(GRANTS_ATTRIBUTE);
            present
                .attributes
                .get(GRANTS_ATTRIBUTE)
                .inspect(|it| attributes.set(GRANTS_ATTRIBUTE, it));
            table.enabled = false;
            catalog.put_table(table);
            Ok(())
        })
    }

    fn drop_snapshot(&self, name: &str) -> Result<()> {
        self.edit(|catalog, _| {
            catalog.snapshots.remove(name).map(drop).ok_or_else(|| no_snapshot(name))
        })
    }
}

fn find_snapshot(catalog: &Catalog, name: &str, now: Timestamp) -> Result<Snapshot> {
    let snapshot = catalog.snapshots.get(name).ok_or_else(|| no_snapshot(name))?;
    if snapshot.has_expired(now) {
        let message = format!("snapshot {name} has outlived its TTL");
        return Err(Error::new(ErrorKind::SnapshotExpired, message));
    }
    Ok(snapshot.clone())
}

fn no_snapshot(name: &str) -> Error {
    Error::new(ErrorKind::SnapshotNotFound, format!("there is no snapshot {name}"))
}
