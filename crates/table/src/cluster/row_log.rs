//! The rows that fronts write to a table while it is being rewritten.
//!
//! The log is a table. It has the rows' stored keys, and in each a column for each write, whose timestamp
//! is a [`Mark`]. Fronts keep it for as long as it is enabled.

use std::time::Duration;

use rowhouse_model::{
    Batch, Bytes, ErrorKind, FamilyDescriptor, Mutation, Result, Row, Store, TableDescriptor,
    TableName,
};

const FAMILY: &str = "w";
/// Tells a log from another table that has its name.
const LOG_OF: &str = "rowhouse.log_of";

/// That of one table.
pub struct RowLog {
    name: TableName,
}

/// How far a write has got.
#[derive(Clone, Copy)]
pub enum Mark {
    /// It may reach the table at any time, or never.
    Begun = 1,
    /// It has reached the table.
    Done = 2,
}

impl RowLog {
    /// For how long a front may go by having seen no log. A new one is not relied on any sooner.
    pub const NOTICE: Duration = Duration::from_secs(2);

    /// It need not exist.
    pub fn of(table: &TableName) -> Self {
        Self { name: format!("{table}.rekey_log").parse().expect("the suffix leaves a name valid") }
    }

    /// The table whose log this is, if it is one.
    pub fn subject_of(descriptor: &TableDescriptor) -> Option<TableName> {
        descriptor.attributes.parsed(LOG_OF).filter(|table| Self::of(table).name == descriptor.name)
    }

    pub(crate) fn name(&self) -> &TableName {
        &self.name
    }

    pub(crate) fn exists(&self, store: &dyn Store) -> Result<bool> {
        match store.table(&self.name) {
            Err(error) if error.kind() == ErrorKind::TableNotFound => Ok(false),
            found => Ok(Self::subject_of(&found?.descriptor).is_some()),
        }
    }

    pub(crate) fn create(&self, store: &dyn Store, table: &TableName) -> Result<()> {
        let descriptor = TableDescriptor::new(self.name.clone()).with(LOG_OF, table);
        store.create_table(&descriptor.with_family(FamilyDescriptor::new(FAMILY)), &[])
    }

    /// Notes the rows of the write that has this number, unless the log has ended.
    pub fn note<'a>(
        &self,
        store: &dyn Store,
        write: u64,
        rows: impl Iterator<Item = &'a Bytes>,
        mark: Mark,
    ) -> Result<()> {
        let column = Bytes::copy_from_slice(&write.to_be_bytes());
        let note = |all: Batch, row: &Bytes| {
            let put = Mutation::new(row.clone()).put(FAMILY, column.clone(), "");
            all.mutate(&self.name, put.at(mark as i64))
        };
        match store.write(&rows.fold(Batch::default(), note)) {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::TableNotFound | ErrorKind::TableNotEnabled
                ) =>
            {
                Ok(())
            }
            noted => noted.map(drop),
        }
    }

    /// Forgets the writes that these rows of the log show as done.
    pub(crate) fn forget(&self, store: &dyn Store, rows: Vec<Row>) -> Result<()> {
        let mut batch = Batch::default();
        for Row { key, cells } in rows {
            let done = cells.into_iter().filter(|cell| cell.timestamp == Mark::Done as i64);
            let delete = done
                .fold(Mutation::new(key), |all, cell| all.delete_column(FAMILY, cell.qualifier));
            batch.mutations.extend(
                (!delete.changes.is_empty())
                    .then(|| (self.name.clone(), delete.at(Mark::Done as i64))),
            );
        }
        store.write(&batch).map(drop)
    }
}
