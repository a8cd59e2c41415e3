//! Reads and writes by a table's name, which may be a system table's.

use std::time::Duration;

use rowhouse_hbase_proto::Result;
use rowhouse_hbase_proto::convert::Bounds;
use rowhouse_model::{
    Batch, Outcome, Region, RowSink, SYSTEM_NAMESPACE, Scan, Scanner, Selection, Store, TableInfo,
    TableName,
};

use super::layout::Served;
use super::{Node, system};

/// How long a write waits for a job that has locked its row. Few of these clients try again.
const PATIENCE: Duration = Duration::from_secs(30);

impl Node {
    fn is_system(&self, table: &TableName) -> bool {
        table.namespace() == SYSTEM_NAMESPACE
            && self.layout().table(table).is_ok_and(|served| served.table.is_system)
    }

    /// The store for a client, which has no system tables.
    pub(crate) fn store(&self) -> &dyn Store {
        self.service.store(false)
    }

    pub(crate) fn tables(&self) -> Vec<TableInfo> {
        self.refresh();
        self.layout().tables.values().filter(|it| !it.table.is_virtual).map(info).collect()
    }

    pub(crate) fn table(&self, table: &TableName) -> Result<TableInfo> {
        self.layout().table(table).map(info).or_else(|_| {
            self.refresh();
            self.layout().table(table).map(info)
        })
    }

    pub(crate) fn regions(&self, table: &TableName) -> Result<Vec<Region>> {
        match self.is_system(table) {
            true => Ok(vec![system::only_region()]),
            false => Ok(self.store().regions(table)?),
        }
    }

    pub(crate) fn read_rows(
        &self,
        table: &TableName,
        rows: &[&[u8]],
        selection: &Selection,
        sink: &mut dyn RowSink,
    ) -> Result<()> {
        if self.is_system(table) {
            let layout = self.layout();
            let table = system::stored_name(table);
            layout.system_tables(self)?.engine.read_rows(&table, rows, selection, sink)?;
        } else {
            self.store().read_rows(table, rows, selection, sink)?;
        }
        Ok(())
    }

    pub(crate) fn scan(&self, table: &TableName, scan: Scan) -> Result<Box<dyn Scanner>> {
        if !self.is_system(table) {
            return Ok(self.store().scan(table, scan)?);
        }
        let bounds = Bounds::new(scan.range.start, true, scan.range.stop, false);
        self.layout().system_tables(self)?.scan(table, bounds, scan.reversed, scan.selection)
    }

    pub(crate) fn write(&self, table: &TableName, batch: &Batch) -> Result<Outcome> {
        if self.is_system(table) {
            self.layout().table(table)?.table.check_writable()?;
        }
        let (outcome, ticket) = self.service.submit(false, batch, None, PATIENCE)?;
        Ok(self.store().wait(ticket).map(|()| outcome)?)
    }

    pub(crate) fn check_changeable(&self, table: &TableName) -> Result<()> {
        self.layout().table(table).map_or(Ok(()), |served| served.table.check_changeable())
    }
}

fn info(served: &Served) -> TableInfo {
    TableInfo::new(served.table.descriptor.clone(), served.table.enabled)
}
