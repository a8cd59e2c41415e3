//! The tables that an online change builds.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rowhouse_model::{
    Bytes, Load, LoadBackend, LoadStream, Result, Store, TableDescriptor, TableName, Terms,
};

use crate::cluster::{grants, swap};
use crate::descriptor::drop_tables;

/// Those that have not been published go when this is dropped.
pub(crate) struct Staging {
    pub store: Arc<dyn Store>,
    /// By their real names, as they are to be published.
    tables: Mutex<BTreeMap<TableName, TableDescriptor>>,
}

impl Staging {
    pub(crate) fn new(store: Arc<dyn Store>) -> Arc<Self> {
        Arc::new(Self { store, tables: Mutex::default() })
    }

    /// The name under which a table is staged.
    pub(super) fn name_of(&self, table: &TableName) -> TableName {
        if self.store.is_local() { table.staged() } else { swap::staged(table) }
    }

    /// On a cluster, gives each staged table the descriptor with which it is to be published.
    pub(crate) fn bring_up_to_date(&self) -> Result<()> {
        for (name, table) in &*self.tables.lock() {
            let stored = self.store.table(&self.name_of(name))?.descriptor;
            let mut edited = stored.clone();
            table.attributes.iter().for_each(|(name, value)| edited.attributes.set(name, value));
            if edited != stored {
                self.store.alter_table(&edited)?;
            }
        }
        Ok(())
    }

    /// A load that knows the staged tables by their real names, and leaves all others alone.
    pub(crate) fn load(&self) -> Result<Box<dyn Load + '_>> {
        Ok(Box::new(StagedLoad { staging: self, load: self.store.load()? }))
    }

    pub(crate) fn descriptor(&self, table: &TableName) -> Option<TableDescriptor> {
        self.tables.lock().get(table).cloned()
    }

    /// Creates a table, unless it is staged already.
    pub(crate) fn ensure(
        &self,
        table: &TableName,
        new: impl FnOnce() -> (TableDescriptor, Vec<Bytes>),
    ) -> Result<()> {
        if self.tables.lock().contains_key(table) {
            return Ok(());
        }
        let (descriptor, splits) = new();
        let load = self.load()?;
        load.create_table(&descriptor, &splits)?;
        load.commit()
    }

    /// Changes the descriptor with which a table will be published. Its families must stay.
    pub(crate) fn edit(
        &self,
        table: &TableName,
        edit: impl FnOnce(TableDescriptor) -> TableDescriptor,
    ) {
        if let Some(descriptor) = self.tables.lock().get_mut(table) {
            *descriptor = edit(descriptor.clone());
        }
    }

    /// Has `load` put every staged table in its place, and drop the others of `old`.
    pub(crate) fn publish(&self, load: &dyn Load, old: &[TableName]) -> Result<()> {
        let tables = self.tables.lock();
        old.iter()
            .filter(|name| !tables.contains_key(name))
            .try_for_each(|name| load.drop_table(name))?;
        tables
            .values()
            .try_for_each(|table| load.publish(&table.name).and_then(|()| load.alter_table(table)))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let names = self.tables.get_mut().keys().map(TableName::staged);
        let left: Vec<_> = names.filter(|name| self.store.version(name).is_some()).collect();
        // They go anyway when the store is next opened.
        if let Err(error) = drop_tables(&*self.store, &left, &Terms::default()) {
            tracing::warn!("the tables of a change that did not finish still take room: {error}");
        }
    }
}

struct StagedLoad<'a> {
    staging: &'a Staging,
    load: Box<dyn Load + 'a>,
}

impl Load for StagedLoad<'_> {
    fn create_table(&self, descriptor: &TableDescriptor, splits: &[Bytes]) -> Result<()> {
        let mut staged = descriptor.clone();
        staged.name = self.staging.name_of(&descriptor.name);
        staged.attributes.remove("READONLY");
        if self.staging.store.version(&staged.name).is_some() {
            self.load.drop_table(&staged.name)?;
        }
        self.staging.tables.lock().insert(descriptor.name.clone(), descriptor.clone());
        self.load.create_table(&staged, splits)?;
        // The swap does it again, but it should fail before the work.
        let store = &*self.staging.store;
        if store.is_local() { Ok(()) } else { grants::carry(store, &descriptor.name, &staged.name) }
    }

    fn alter_table(&self, descriptor: &TableDescriptor) -> Result<()> {
        self.staging.edit(&descriptor.name, |_| descriptor.clone());
        Ok(())
    }

    fn drop_table(&self, _: &TableName) -> Result<()> {
        Ok(())
    }

    fn stream(&self, table: &TableName) -> Result<Box<dyn LoadStream + '_>> {
        self.load.stream(&self.staging.name_of(table))
    }
}

impl LoadBackend for StagedLoad<'_> {
    fn commit_on(self: Box<Self>, _: &Terms<'_>) -> Result<()> {
        self.load.commit()
    }
}
