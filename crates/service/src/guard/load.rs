//! Raw loads, and the changes of tables that go through them.
//!
//! Whoever fills one may take any time, so it holds no lock until its commit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use rowhouse_model::{
    Bytes, Load, LoadBackend, LoadStream, Purpose, Result, TableDescriptor, TableName,
    TableVersion, Terms,
};
use rowhouse_table::raw::{Need, RawTable, check_creatable};

use super::GuardedStore;

pub(super) struct GuardedLoad<'a> {
    store: &'a GuardedStore,
    load: Box<dyn Load + 'a>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    expected: Vec<(TableName, Option<TableVersion>)>,
    /// The tables whose locks cover what it changes.
    groups: BTreeSet<TableName>,
    created: BTreeMap<TableName, Arc<RawTable>>,
    dropped: BTreeSet<TableName>,
}

impl State {
    fn rests_on(&mut self, raw: &RawTable) {
        self.expected.extend_from_slice(&raw.expected);
        self.groups.insert(raw.group().clone());
    }
}

impl<'a> GuardedLoad<'a> {
    pub(super) fn new(store: &'a GuardedStore) -> Result<Self> {
        Ok(Self { store, load: store.inner().load()?, state: Mutex::default() })
    }
}

impl Load for GuardedLoad<'_> {
    fn create_table(&self, descriptor: &TableDescriptor, splits: &[Bytes]) -> Result<()> {
        let raw = check_creatable(self.store.inner(), descriptor)?;
        let (stored, splits) = raw.as_stored(splits, self.store.inner().now())?;
        self.load.create_table(&stored, &splits)?;
        let mut state = self.state.lock();
        state.rests_on(&raw);
        state.created.insert(descriptor.name.clone(), raw.into());
        Ok(())
    }

    fn alter_table(&self, descriptor: &TableDescriptor) -> Result<()> {
        let mut state = self.state.lock();
        let raw = match state.created.get(&descriptor.name) {
            Some(raw) => raw.clone(),
            None => RawTable::read(self.store.inner(), &descriptor.name)?.into(),
        };
        state.rests_on(&raw);
        self.load.alter_table(&raw.altered(descriptor)?)
    }

    fn drop_table(&self, table: &TableName) -> Result<()> {
        let mut state = self.state.lock();
        if state.created.remove(table).is_some() {
            return self.load.drop_table(table);
        }
        let raw = RawTable::read(self.store.inner(), table)?;
        state.rests_on(&raw);
        for name in raw.dropped_with_it(self.store.inner())? {
            if state.dropped.insert(name.clone()) {
                self.load.drop_table(&name)?;
            }
        }
        Ok(())
    }

    fn stream(&self, table: &TableName) -> Result<Box<dyn LoadStream + '_>> {
        let created = self.state.lock().created.get(table).cloned();
        let raw = match created {
            Some(raw) => raw.check_writable(self.store.inner()).map(|()| raw)?,
            None => self
                .store
                .look_up(table)
                .and_then(|_| self.store.ready(table, Need::Write, None))?,
        };
        self.state.lock().rests_on(&raw);
        raw.stream(&*self.load)
    }
}

impl LoadBackend for GuardedLoad<'_> {
    fn commit_on(self: Box<Self>, terms: &Terms<'_>) -> Result<()> {
        let State { mut expected, groups, .. } = self.state.into_inner();
        expected.extend_from_slice(terms.expected);
        let locks =
            groups.iter().map(|group| self.store.lock(group, Purpose::Change, terms.patience));
        let _locks = locks.collect::<Result<Vec<_>>>()?;
        self.load.commit_on(&Terms { expected: &expected, ..*terms })
    }
}
