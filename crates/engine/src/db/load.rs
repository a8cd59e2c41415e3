//! Bulk loads: finished files, added in one edit of the manifest under one sequence number.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use rowhouse_model::{
    Bytes, Cell, CellKind, Load, LoadBackend, LoadCell, LoadStream, Result, TableDescriptor,
    TableDescriptorExt, TableName, Terms, Timestamp, check_next_row, check_row, short,
};

use super::Database;
use crate::entry::{Entry, Stamp};
use crate::manifest::Catalog;
use crate::sstable::{Run, RunWriter, SsTable};
use crate::write::resolve::check_cell;

pub(crate) struct BulkLoad<'a> {
    database: &'a Database,
    is_trusted: bool,
    /// In the order in which they were asked for. Those of different tables do not depend on each other.
    changes: Mutex<BTreeMap<TableName, Vec<TableChange>>>,
    files: Mutex<BTreeMap<(TableName, Bytes), Vec<SsTable>>>,
}

#[derive(Clone)]
enum TableChange {
    Create(TableDescriptor, Vec<Bytes>),
    Alter(TableDescriptor),
    Drop(TableName),
    Publish(TableName),
}

struct Stream<'a> {
    load: &'a BulkLoad<'a>,
    descriptor: TableDescriptor,
    max_cell_bytes: Option<u64>,
    /// One for each family.
    writers: Vec<RunWriter>,
    row: Vec<u8>,
    /// The family of the last cell.
    family: usize,
}

impl<'a> BulkLoad<'a> {
    pub(crate) fn new(database: &'a Database, is_trusted: bool) -> Self {
        Self { database, is_trusted, changes: Mutex::default(), files: Mutex::default() }
    }

    /// A catalog of one table, as that would be if its changes were made now.
    fn preview(&self, table: &TableName, changes: &[TableChange]) -> Result<Catalog> {
        let current = self.database.catalog();
        let mut catalog = Catalog::new(current.id);
        catalog.namespaces = current.namespaces.clone();
        for found in [table, &table.staged()].into_iter().filter_map(|it| current.tables.get(it)) {
            found.check_trust(self.is_trusted)?;
            catalog.tables.insert(found.name().clone(), found.clone());
        }
        changes.iter().try_for_each(|change| change.apply(&mut catalog, self.database.now()))?;
        Ok(catalog)
    }

    /// Tries the change at once, so that a wrong one fails before any file is written.
    fn stage(&self, table: &TableName, change: TableChange) -> Result<()> {
        let mut changes = self.changes.lock();
        let earlier = changes.get(table).map_or(&[][..], Vec::as_slice);
        change.apply(&mut self.preview(table, earlier)?, self.database.now())?;
        changes.entry(table.clone()).or_default().push(change);
        Ok(())
    }
}

impl TableChange {
    fn apply(&self, catalog: &mut Catalog, now: Timestamp) -> Result<()> {
        match self {
            Self::Create(descriptor, splits) => catalog.create_table(descriptor, splits, now),
            Self::Alter(descriptor) => catalog.alter_table(descriptor, now),
            Self::Publish(table) => catalog.publish_table(table),
            Self::Drop(table) => {
                catalog.table(table)?;
                catalog.tables.remove(table);
                Ok(())
            }
        }
    }
}

impl Load for BulkLoad<'_> {
    fn create_table(&self, descriptor: &TableDescriptor, splits: &[Bytes]) -> Result<()> {
        descriptor.check_supported()?;
        self.stage(&descriptor.name, TableChange::Create(descriptor.clone(), splits.to_vec()))
    }

    fn alter_table(&self, descriptor: &TableDescriptor) -> Result<()> {
        descriptor.check_supported()?;
        self.stage(&descriptor.name, TableChange::Alter(descriptor.clone()))
    }

    fn drop_table(&self, table: &TableName) -> Result<()> {
        self.stage(table, TableChange::Drop(table.clone()))
    }

    fn stream(&self, table: &TableName) -> Result<Box<dyn LoadStream + '_>> {
        let catalog =
            self.preview(table, self.changes.lock().get(table).map_or(&[], Vec::as_slice))?;
        let table = catalog.writable_table(table)?;
        Ok(Box::new(Stream {
            load: self,
            descriptor: TableDescriptor::clone(&table.descriptor),
            max_cell_bytes: table.settings.max_cell_bytes,
            writers: table.trees.iter().map(|it| self.database.run_writer(&it.settings)).collect(),
            row: Vec::new(),
            family: 0,
        }))
    }
}

impl LoadBackend for BulkLoad<'_> {
    fn publish(&self, table: &TableName) -> Result<()> {
        self.stage(table, TableChange::Publish(table.clone()))
    }
    fn commit_on(self: Box<Self>, terms: &Terms<'_>) -> Result<()> {
        let Self { database, is_trusted, changes, files } = *self;
        let changes = changes.into_inner();
        let files = files.into_inner();
        // Dropping tables builds on no write, and is the way to get room.
        if changes.is_empty() || !files.is_empty() {
            database.replace_suspect_log()?;
        }
        if changes.is_empty() && files.is_empty() {
            return Ok(());
        }
        let filled = || files.keys().map(|(table, _)| table);
        let tables = || changes.keys().chain(filled());
        let permit = database.locks.admit(filled().map(|table| (table, None)), terms)?;
        // A change of tables alone may hold up writers, and so must not wait for a flush.
        let flushing = (!files.is_empty()).then(|| database.flushing.lock());
        let mut edit = database.begin_edit()?;
        terms.check(|table| edit.next.version_of(table))?;
        let mut existing = tables().filter_map(|table| edit.next.tables.get(table));
        existing.try_for_each(|table| table.check_trust(is_trusted))?;
        for change in changes.values().flatten() {
            change.apply(&mut edit.next, database.now())?;
        }
        // Commits wait for this one manifest write. If they went on, a scanner could get a later
        // read point before the files were there, and would see them appear under it.
        let _old = database.pipeline.at_standstill(|writer| {
            let seq = writer.last_seq + 1;
            for ((table, family), files) in files {
                let family = edit.next.writable_table(&table)?.descriptor.family_index(&family)?;
                let runs =
                    Run::arrange(files.into_iter().map(|file| file.loaded_at(seq)).collect());
                edit.next.table_mut(&table)?.trees[family].add_runs(runs);
            }
            edit.next.last_seq = seq;
            edit.next.last_load = seq;
            edit.persist()?;
            writer.last_seq = seq;
            Ok(edit.publish(writer))
        })?;
        drop(flushing);
        drop(permit);
        database.request_maintenance();
        Ok(())
    }
}

impl rowhouse_model::Sealed for Stream<'_> {}

impl LoadStream for Stream<'_> {
    fn row(&mut self, key: &[u8]) -> Result<()> {
        check_next_row(&self.row, key)?;
        key.clone_into(&mut self.row);
        self.writers.iter_mut().for_each(|writer| writer.start_row(key));
        Ok(())
    }

    fn cell(&mut self, cell: &LoadCell<'_>) -> Result<()> {
        let &LoadCell { family, qualifier, timestamp, kind, ttl_ms, value } = cell;
        if !short::same(&self.descriptor.families()[self.family].name, family) {
            self.family = self.descriptor.family_index(family)?;
        }
        check_row(&self.row)?;
        let whole = Cell { row: &self.row, family, qualifier, timestamp, kind, value };
        check_cell(self.max_cell_bytes, &whole)?;
        let entry = match kind {
            CellKind::Put => {
                Entry { qualifier, kind, stamp: Stamp::new(timestamp, 0, ttl_ms), value }
            }
            _ => {
                let qualifier = if kind.covers_family() { &[] } else { qualifier };
                Entry { qualifier, kind, stamp: Stamp::new(timestamp, 0, None), value: &[] }
            }
        };
        self.writers[self.family].push(&entry)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let files = self.writers.into_iter().map(RunWriter::finish).collect::<Result<Vec<_>>>()?;
        let mut all = self.load.files.lock();
        let by_family = self.descriptor.families().iter().zip(files);
        for (family, files) in by_family.filter(|(_, files)| !files.is_empty()) {
            let key = (self.descriptor.name.clone(), family.name.clone());
            all.entry(key).or_default().extend(files);
        }
        Ok(())
    }
}
