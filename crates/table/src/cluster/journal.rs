//! What the writers of a designed table share, on a store that has no atomic write across rows.
//!
//! Each such table has a row in its namespace's `rowhouse_journal`, with two columns:
//!
//! | Column | Empty | Else |
//! |---|---|---|
//! | `lease` | Nobody writes | `WRITER BEAT TERM_MS`. It lapses if it does not change for its term |
//! | `writer` | The copies agree with the table | They may not: this writer began, and has not finished |
//!
//! Both change by check-and-put, and neither is ever deleted, since a tombstone would hide the next put.

use rowhouse_design::{Design, DesignExt};
use rowhouse_model::{
    Batch, Bytes, Condition, ErrorKind, FamilyDescriptor, Mutation, Result, Selection, Store,
    TableDescriptor, TableName,
};

const NAME: &str = "rowhouse_journal";
const FAMILY: &str = "j";
const LEASE: &str = "lease";
const WRITER: &str = "writer";

pub(crate) fn is_journal(table: &TableName) -> bool {
    table.qualifier() == NAME
}

/// Whether a write to the table is under way or was interrupted, so that its copies may be stale.
pub(crate) fn copies_may_be_stale(store: &dyn Store, design: &Design) -> Result<bool> {
    if design.copies().is_empty() {
        return Ok(false);
    }
    match Entry::of(design.table()).read(store, WRITER) {
        Err(error) if error.kind() == ErrorKind::TableNotFound => Ok(false),
        writer => Ok(!writer?.is_empty()),
    }
}

/// One table's row.
#[derive(Clone)]
pub(crate) struct Entry {
    journal: TableName,
    row: Bytes,
}

impl Entry {
    pub(crate) fn of(table: &TableName) -> Self {
        let journal = format!("{}:{NAME}", table.namespace()).parse().expect("the name is valid");
        Self { journal, row: table.qualifier().to_owned().into() }
    }

    pub(crate) fn journal(&self) -> &TableName {
        &self.journal
    }

    /// A folder has a journal only if its server has been written to as a cluster.
    pub(crate) fn has_journal(&self, store: &dyn Store) -> bool {
        !store.table(&self.journal).is_err_and(|error| error.kind() == ErrorKind::TableNotFound)
    }

    /// Makes the journal, unless it is there.
    pub(crate) fn open(self, store: &dyn Store) -> Result<Self> {
        if !self.has_journal(store) {
            crate::descriptor::ensure_namespace(store, &self.journal)?;
            let table = TableDescriptor::new(self.journal.clone());
            match store.create_table(&table.with_family(FamilyDescriptor::new(FAMILY)), &[]) {
                Err(error) if error.kind() == ErrorKind::TableExists => {}
                created => created?,
            }
        }
        Ok(self)
    }

    pub(crate) fn lease(&self, store: &dyn Store) -> Result<Bytes> {
        self.read(store, LEASE)
    }

    /// Says whether the lease was `old`.
    pub(crate) fn pass_lease(&self, store: &dyn Store, old: &Bytes, new: &Bytes) -> Result<bool> {
        self.exchange(store, LEASE, old, new)
    }

    pub(crate) fn writer(&self, store: &dyn Store) -> Result<Bytes> {
        self.read(store, WRITER)
    }

    /// Marks the copies as stale, whoever else is writing.
    pub(crate) fn set_writer(&self, store: &dyn Store, writer: &Bytes) -> Result<()> {
        store.mutate(&self.journal, self.put(WRITER, writer)).map(drop)
    }

    /// Marks them as up to date, unless somebody else has written since `writer`.
    pub(crate) fn clear_writer(&self, store: &dyn Store, writer: &Bytes) -> Result<bool> {
        self.exchange(store, WRITER, writer, &Bytes::new())
    }

    fn read(&self, store: &dyn Store, column: &'static str) -> Result<Bytes> {
        let row = store.get(&self.journal, &self.row, &Selection::all().column(FAMILY, column))?;
        Ok(row.and_then(|mut row| row.cells.pop()).map(|cell| cell.value).unwrap_or_default())
    }

    fn put(&self, column: &'static str, value: &Bytes) -> Mutation {
        Mutation::new(self.row.clone()).put(FAMILY, column, value.clone())
    }

    /// Says whether the column held `old`. When a reply is lost, the column tells what happened.
    fn exchange(
        &self,
        store: &dyn Store,
        column: &'static str,
        old: &Bytes,
        new: &Bytes,
    ) -> Result<bool> {
        let check = Condition::equals(self.row.clone(), FAMILY, column, old.clone());
        let batch = Batch::default()
            .check(&self.journal, check)
            .mutate(&self.journal, self.put(column, new));
        match store.write(&batch) {
            Ok(outcome) => Ok(outcome.applied),
            Err(_) if self.read(store, column)? == new => Ok(true),
            Err(_) => Ok(store.write(&batch)?.applied),
        }
    }
}
