//! The steps that calls of every gateway are made of.

use std::sync::Arc;

use parking_lot::Mutex;
use rowhouse_model::{
    Admin, Attributes, Batch, Bytes, Condition, Error, ErrorKind, Escaped, Mutation, Outcome,
    Region, SYSTEM_NAMESPACE, Selection, Store, TableDescriptor, TableInfo, TableName, check_row,
};
use rowhouse_service::{Caller, Lease, Permit, ScannerError, block_in_place};

use super::arguments::check_mutation;
use super::cells::Cells;
use super::cursor::OpenScan;
use super::fault::{Fault, Result};
use crate::node::View;

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) node: &'a View,
    pub(crate) caller: &'a Caller,
}

impl Context<'_> {
    pub(crate) fn keep_scanner(&self, scan: OpenScan) -> Result<i32> {
        let request_bytes = self.caller.permit().request_bytes();
        let id =
            self.node.service.scanners.keep(scan, Lease::Long, self.node.user(), request_bytes);
        Ok(id? as i32)
    }

    /// A scan waits here while replies hold too much, since rows that it has read cannot be put back.
    pub(crate) fn before_scanning(&self) -> Result {
        Ok(self.caller.permit().reserve_reply(0).map(drop)?)
    }

    /// One that is not there is [`Fault::Illegal`].
    pub(crate) fn scanner(&self, id: i32) -> Result<Arc<Mutex<OpenScan>>> {
        let found = self.node.service.scanners.find(id.cast_unsigned().into(), self.node.user());
        found.map_err(|error| match error {
            ScannerError::Denied(why) => Fault::denied(why),
            _ => Fault::Illegal(format!(
                "scanner ID is invalid: {id} was closed, was idle for {} minutes, gave way to \
                 newer ones, or is of an earlier run of the server",
                Lease::Long.term().as_secs() / 60
            )),
        })
    }

    /// The same.
    pub(crate) fn close_scanner(&self, id: i32) -> Result {
        self.scanner(id).map(|_| self.node.service.scanners.close(id as u64))
    }

    pub(crate) fn read(
        &self,
        table: &TableName,
        rows: &[Bytes],
        selection: &Selection,
        cells: &mut Cells,
    ) -> Result {
        read(self.node, &mut self.caller.permit(), table, rows, selection, cells)
    }

    /// Applies the mutations in one step, if the condition holds.
    pub(crate) fn write(
        &self,
        table: &TableName,
        condition: Option<Condition>,
        mutations: impl IntoIterator<Item = Mutation>,
    ) -> Result<Outcome> {
        let mut batch = Batch::default();
        batch.conditions.extend(condition.map(|condition| (table.clone(), condition)));
        batch.mutations.extend(mutations.into_iter().map(|mutation| (table.clone(), mutation)));
        batch.mutations.iter().try_for_each(|(_, mutation)| check_mutation(mutation))?;
        Ok(self.node.write(table, &batch)?)
    }

    /// Applies increments or appends, and returns their new cells.
    pub(crate) fn update(&self, table: &TableName, mutation: Mutation) -> Result<Cells> {
        Ok(self.write(table, None, [mutation])?.rows.iter().collect())
    }

    /// Creates, drops or switches a table.
    pub(crate) fn change(
        &self,
        table: &TableName,
        work: impl Fn(&dyn Store, &TableName) -> rowhouse_model::Result<()>,
    ) -> Result {
        self.node.check_changeable(table)?;
        Ok(block_in_place(|| work(self.node.store(), table))?)
    }

    pub(crate) fn alter(
        &self,
        table: &TableName,
        edit: impl Fn(TableDescriptor) -> rowhouse_model::Result<TableDescriptor>,
    ) -> Result {
        self.change(table, |store, table| store.edit_table(table, &edit))
    }

    pub(crate) fn user_tables(&self) -> impl Iterator<Item = TableInfo> {
        let tables = self.node.tables().into_iter();
        tables.filter(|table| table.descriptor.name.namespace() != SYSTEM_NAMESPACE)
    }

    pub(crate) fn tables_in(&self, namespace: &str) -> Result<Vec<TableDescriptor>> {
        self.node.store().namespace(namespace)?;
        let tables = self.node.tables().into_iter().map(|table| table.descriptor);
        Ok(tables.filter(|table| table.name.namespace() == namespace).collect())
    }

    pub(crate) fn region_holding(&self, table: &TableName, row: &[u8]) -> Result<Region> {
        let found = self.node.regions(table)?.into_iter().find(|region| region.range.contains(row));
        let why = || format!("no region of {table} holds {:?}", Escaped(row));
        Ok(found.ok_or_else(|| Error::new(ErrorKind::RegionNotFound, why()))?)
    }
}

/// Adds to `cells` those of the rows that have any.
pub(crate) fn read(
    node: &View,
    permit: &mut Permit,
    table: &TableName,
    rows: &[Bytes],
    selection: &Selection,
    cells: &mut Cells,
) -> Result {
    let rows = rows.iter().map(|row| check_row(row).map(|()| &row[..]).map_err(Fault::illegal));
    let rows = rows.collect::<Result<Vec<_>>>()?;
    cells.fill(|more| permit.add_reply(more), |sink| node.read_rows(table, &rows, selection, sink))
}

/// A table's attributes, with the one that HBase shows for every table.
pub(crate) fn shown_attributes(table: &TableDescriptor) -> Attributes {
    let mut shown = table.attributes.clone();
    shown.set("IS_META", table.attributes.is_true("IS_META").to_string());
    shown
}
