//! One moment of some tables and their parts, for all the reads of a statement.

use std::collections::BTreeMap;
use std::sync::Arc;

use rowhouse_model::{
    Bytes, KeyRange, ReadStats, ReadView, Result, RowSink, Scan, Scanner, Selection,
    TableDescriptor, TableName, TableVersion, Timestamp,
};

use super::Database;
use super::read_points::ReadPoint;
use super::scanner::TableScanner;
use crate::manifest::{Table, no_table};
use crate::measure;
use crate::read::{View, read_rows};

pub(crate) struct Snapshot {
    view: View,
    tables: BTreeMap<TableName, Held>,
}

struct Held {
    descriptor: Arc<TableDescriptor>,
    version: TableVersion,
    point: Arc<ReadPoint>,
}

impl Snapshot {
    pub(crate) fn take(database: &Arc<Database>, of: &[TableName]) -> Self {
        let mut points = database.read_points.lock();
        let (catalog, view) = database.present();
        let named = of.iter().flat_map(|of| {
            let from_its_name = catalog.tables.range(of..);
            let alike =
                from_its_name.take_while(|(name, _)| name.as_str().starts_with(of.as_str()));
            alike.filter(|(name, _)| name.is_within(of))
        });
        let mut tables = BTreeMap::new();
        for (name, table) in named.chain(catalog.tables.iter().take_while(|_| of.is_empty())) {
            tables.entry(name.clone()).or_insert_with(|| Held {
                descriptor: table.descriptor.clone(),
                version: table.version,
                point: points.hold(database, name, view, Some(table.version)),
            });
        }
        Self { view, tables }
    }

    fn point(&self, table: &TableName) -> Result<&Arc<ReadPoint>> {
        self.tables.get(table).map(|held| &held.point).ok_or_else(|| no_table(table))
    }

    fn read<T>(
        &self,
        table: &TableName,
        read: impl FnOnce(&Database, &Table) -> Result<T>,
    ) -> Result<T> {
        let point = self.point(table)?;
        read(&point.database, &*point.table(point.database.catalog())?)
    }
}

impl ReadView for Snapshot {
    fn now(&self) -> Timestamp {
        self.view.now
    }

    fn is_remote(&self) -> bool {
        false
    }

    fn descriptor(&self, table: &TableName) -> Result<Option<Arc<TableDescriptor>>> {
        Ok(self.tables.get(table).map(|held| held.descriptor.clone()))
    }

    fn descriptors(&self) -> Result<Vec<Arc<TableDescriptor>>> {
        Ok(self.tables.values().map(|held| held.descriptor.clone()).collect())
    }

    fn versions(&self) -> Option<Vec<(TableName, Option<TableVersion>)>> {
        Some(self.tables.iter().map(|(name, held)| (name.clone(), Some(held.version))).collect())
    }

    fn read_rows(
        &self,
        table: &TableName,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<ReadStats> {
        self.read(table, |database, table| {
            let used = rows.iter().filter(|_| !selection.is_part_of_write);
            used.for_each(|row| database.activity.reads.note(table, row, self.view.now));
            read_rows(table, rows, selection, self.view, sink)
        })
    }

    fn scan(&self, table: &TableName, scan: Scan) -> Result<Box<dyn Scanner>> {
        Ok(Box::new(TableScanner::at(self.point(table)?.clone(), scan)?))
    }

    fn estimate_rows(&self, table: &TableName, ranges: &[KeyRange]) -> Result<Option<u64>> {
        self.read(table, |_, table| measure::rows(table, ranges).map(Some))
    }

    fn cut_points(&self, table: &TableName, range: &KeyRange, pieces: usize) -> Result<Vec<Bytes>> {
        self.read(table, |_, table| measure::cut_points(table, range, pieces))
    }
}
