//! The steps that calls of every gateway are made of.

use std::fmt::Display;
use std::sync::Arc;

use parking_lot::Mutex;
use rowhouse_admission::{Busy, Caller, User, aside};
use rowhouse_model::{
    Attributes, Batch, Bytes, Cell, Condition, Error, ErrorKind, Escaped, Mutation, Outcome,
    Region, RowSink, SYSTEM_NAMESPACE, Selection, Store, TableDescriptor, TableInfo, TableName,
    check_row,
};

use crate::arguments::check_mutation;
use crate::cells::Cells;
use crate::fault::{Fault, Result};
use crate::scanners::OpenScan;
use crate::{Gateways, Host};

/// A connection. Over HTTP, each of its calls may be another user's.
#[derive(Clone, Copy)]
pub(crate) struct Link<'a> {
    pub(crate) host: &'a dyn Host,
    pub(crate) shared: &'a Gateways,
    pub(crate) caller: &'a Caller,
}

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) host: &'a dyn Host,
    pub(crate) caller: &'a Caller,
    shared: &'a Gateways,
    user: &'a User,
}

impl<'a> Link<'a> {
    pub(crate) fn context(self, user: &'a User) -> Context<'a> {
        Context { host: self.host, caller: self.caller, shared: self.shared, user }
    }
}

impl Context<'_> {
    /// Each gateway asks this once, before it looks for the call's handler.
    pub(crate) fn check_right(
        &self,
        call: impl Display,
        only_reads: impl FnOnce() -> bool,
    ) -> Result {
        self.user.check(call, only_reads).map_err(Fault::denied)
    }

    pub(crate) fn keep_scanner(&self, scan: OpenScan) -> i32 {
        self.shared.scanners.keep(scan, self.user, self.caller.lease().request_bytes())
    }

    /// A scan waits here while replies hold too much, since rows that it has read cannot be put back.
    pub(crate) fn before_scanning(&self) -> Result {
        Ok(self.caller.lease().reserve_reply(0).map(drop)?)
    }

    /// One that is not there is [`Fault::Illegal`].
    pub(crate) fn scanner(&self, id: i32) -> Result<Arc<Mutex<OpenScan>>> {
        self.shared.scanners.find(id, self.user)
    }

    /// The same.
    pub(crate) fn close_scanner(&self, id: i32) -> Result {
        self.scanner(id).map(|_| self.shared.scanners.close(id))
    }

    /// Adds to `cells` those of the rows that have any.
    pub(crate) fn read(
        &self,
        table: &TableName,
        rows: &[Bytes],
        selection: &Selection,
        cells: &mut Cells,
    ) -> Result {
        let rows = rows.iter().map(|row| check_row(row).map(|()| &row[..]).map_err(Fault::illegal));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        let (counted, caller) = (cells.memory_bytes(), self.caller);
        let mut sink = Counted { cells, counted, caller, room: Ok(()) };
        self.host.read_rows(table, &rows, selection, &mut sink)?;
        sink.room?;
        cells.check_size()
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
        Ok(self.host.write(table, &batch)?)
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
        self.host.check_changeable(table)?;
        Ok(aside(|| work(self.host.store(), table))?)
    }

    pub(crate) fn alter(
        &self,
        table: &TableName,
        edit: impl Fn(TableDescriptor) -> rowhouse_model::Result<TableDescriptor>,
    ) -> Result {
        self.change(table, |store, table| store.edit_table(table, &edit))
    }

    pub(crate) fn user_tables(&self) -> impl Iterator<Item = TableInfo> {
        let tables = self.host.tables().into_iter();
        tables.filter(|table| table.descriptor.name.namespace() != SYSTEM_NAMESPACE)
    }

    pub(crate) fn tables_in(&self, namespace: &str) -> Result<Vec<TableDescriptor>> {
        self.host.store().namespace(namespace)?;
        let tables = self.host.tables().into_iter().map(|table| table.descriptor);
        Ok(tables.filter(|table| table.name.namespace() == namespace).collect())
    }

    pub(crate) fn region_holding(&self, table: &TableName, row: &[u8]) -> Result<Region> {
        let found = self.host.regions(table)?.into_iter().find(|region| region.range.contains(row));
        let why = || format!("no region of {table} holds {:?}", Escaped(row));
        Ok(found.ok_or_else(|| Error::new(ErrorKind::RegionNotFound, why()))?)
    }
}

/// Finds room for each row as it is read, and keeps no more once there is none.
struct Counted<'a> {
    cells: &'a mut Cells,
    counted: usize,
    caller: &'a Caller,
    room: Result<(), Busy>,
}

impl RowSink for Counted<'_> {
    fn cell(&mut self, cell: &Cell<'_>) {
        if self.room.is_ok() {
            self.cells.cell(cell);
        }
    }

    fn end_row(&mut self, row: &[u8]) {
        self.cells.end_row(row);
        let before = std::mem::replace(&mut self.counted, self.cells.memory_bytes());
        self.room = self.room.and_then(|()| self.caller.lease().add_reply(self.counted - before));
    }
}

/// A table's attributes, with the one that HBase shows for every table.
pub(crate) fn shown_attributes(table: &TableDescriptor) -> Attributes {
    let mut shown = table.attributes.clone();
    shown.set("IS_META", table.attributes.is_true("IS_META").to_string());
    shown
}
