//! Two stand-ins for a store's bulk load: one batch through the log, and nothing at all.

use parking_lot::Mutex;
use rowhouse_model::{
    Batch, Bytes, Load, LoadBackend, LoadCell, LoadStream, Mutation, Op, Result, Store,
    TableDescriptor, TableName, Terms,
};

/// Gathers a small write into one [`Batch`], which costs a log record where a load costs files.
/// Without a store it keeps nothing, for a rehearsal.
pub(crate) struct Batched<'a> {
    store: Option<&'a dyn Store>,
    batch: Mutex<Batch>,
}

impl<'a> Batched<'a> {
    pub(super) fn new(store: &'a dyn Store) -> Self {
        Self { store: Some(store), batch: Mutex::default() }
    }

    pub(crate) fn nowhere() -> Self {
        Self { store: None, batch: Mutex::default() }
    }

    fn change_tables(&self) -> Result<()> {
        assert!(self.store.is_none(), "a write that changes tables is a real load");
        Ok(())
    }
}

impl Load for Batched<'_> {
    fn create_table(&self, _: &TableDescriptor, _: &[Bytes]) -> Result<()> {
        self.change_tables()
    }

    fn alter_table(&self, _: &TableDescriptor) -> Result<()> {
        self.change_tables()
    }

    fn drop_table(&self, _: &TableName) -> Result<()> {
        self.change_tables()
    }

    fn stream(&self, table: &TableName) -> Result<Box<dyn LoadStream + '_>> {
        let batch = self.store.map(|_| &self.batch);
        Ok(Box::new(Stream {
            batch,
            table: table.clone(),
            row: Bytes::new(),
            mutations: Vec::new(),
        }))
    }
}

impl LoadBackend for Batched<'_> {
    fn commit_on(self: Box<Self>, terms: &Terms<'_>) -> Result<()> {
        let Self { store, batch } = *self;
        let batch = batch.into_inner();
        match store {
            Some(store) if !batch.mutations.is_empty() => {
                store.wait(store.submit(&batch, terms)?.1)
            }
            _ => Ok(()),
        }
    }
}

struct Stream<'a> {
    batch: Option<&'a Mutex<Batch>>,
    table: TableName,
    row: Bytes,
    mutations: Vec<Mutation>,
}

impl rowhouse_model::Sealed for Stream<'_> {}

impl LoadStream for Stream<'_> {
    fn row(&mut self, key: &[u8]) -> Result<()> {
        self.row = Bytes::copy_from_slice(key);
        Ok(())
    }

    fn cell(&mut self, cell: &LoadCell<'_>) -> Result<()> {
        if self.batch.is_none() {
            return Ok(());
        }
        // A mutation has one TTL for all its cells.
        let fits = |last: &mut Mutation| last.row == self.row && last.ttl_ms == cell.ttl_ms;
        let mut mutation =
            self.mutations.pop_if(fits).unwrap_or_else(|| Mutation::new(self.row.clone()));
        mutation.ttl_ms = cell.ttl_ms;
        let op = Op::of(cell.kind, Bytes::copy_from_slice(cell.value));
        let [family, qualifier] = [cell.family, cell.qualifier].map(Bytes::copy_from_slice);
        self.mutations.push(mutation.change(family, qualifier, op).at(cell.timestamp));
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let Self { batch, table, mutations, .. } = *self;
        if let Some(batch) = batch {
            batch.lock().mutations.extend(mutations.into_iter().map(|m| (table.clone(), m)));
        }
        Ok(())
    }
}
