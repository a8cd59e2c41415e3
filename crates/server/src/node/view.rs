//! The server as one user sees it. Each protocol's calls start here, and reach no other store.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use rowhouse_hbase_proto::Result;
use rowhouse_hbase_proto::convert::Bounds;
use rowhouse_model::{
    Admin, Backend, Batch, Grant, Outcome, Region, Rights, RowSink, SYSTEM_NAMESPACE, Scan,
    Scanner, Scope, Selection, Store, TableInfo, TableName,
};
use rowhouse_service::{User, UserStore};
use rowhouse_table::grants::Authority;

use super::layout::{Layout, Served};
use super::{Node, system};

/// How long a write waits for a job that has locked its row. Few of these clients try again.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct View {
    node: Arc<Node>,
    store: UserStore,
}

impl Deref for View {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}

impl View {
    pub(crate) fn new(node: &Arc<Node>, user: User, keeps_designs: bool) -> Self {
        Self { node: node.clone(), store: node.service.access.store_for(user, keeps_designs) }
    }

    /// It has no system tables.
    pub(crate) fn store(&self) -> &UserStore {
        &self.store
    }

    pub(crate) fn user(&self) -> &User {
        self.store.user()
    }

    /// The tables and regions as they are now.
    pub(crate) fn layout(&self) -> Arc<Layout> {
        self.layouts.of(&self.source, &self.store)
    }

    /// For a call that changes how the whole server works.
    pub(crate) fn require_operator(&self) -> Result<()> {
        Ok(self.store.require(&Scope::Everything, Rights::SCHEMA)?)
    }

    /// The rights on everything are those of the users' file.
    pub(crate) fn grants(&self, scope: &Scope) -> Result<Vec<Grant>> {
        let Some(users) = self.users.as_ref().filter(|_| *scope == Scope::Everything) else {
            return Ok(self.store.grants(scope)?);
        };
        let is_shown = |user: &&User| {
            user.rights() != Rights::NONE
                && (self.user().rights() == Rights::ALL || *user == self.user())
        };
        let grant = |user: &User| Grant {
            user: user.name().to_owned(),
            scope: Scope::Everything,
            rights: user.rights(),
        };
        let mut grants = Vec::from_iter(users.read().iter().filter(is_shown).map(grant));
        grants.sort_by(|a, b| a.user.cmp(&b.user));
        grants.dedup();
        Ok(grants)
    }

    fn is_system(&self, table: &TableName) -> bool {
        table.namespace() == SYSTEM_NAMESPACE
            && self.layout().table(table).is_ok_and(|served| served.table.is_system)
    }

    pub(crate) fn tables(&self) -> Vec<TableInfo> {
        self.refresh();
        self.layout().listed().map(info).collect()
    }

    pub(crate) fn table(&self, table: &TableName) -> Result<TableInfo> {
        self.layout().table(table).map(info).or_else(|_| {
            self.refresh();
            self.layout().table(table).map(info).inspect_err(|_| self.note_missing(table))
        })
    }

    /// Logs a refusal, if a table that the user has not found is there.
    pub(crate) fn note_missing(&self, table: &TableName) {
        drop(self.store.with_rights(table, Rights::READ));
    }

    pub(crate) fn regions(&self, table: &TableName) -> Result<Vec<Region>> {
        match self.is_system(table) {
            true => Ok(vec![system::only_region()]),
            false => Ok(self.store.regions(table)?),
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
            self.store.read_rows(table, rows, selection, sink)?;
        }
        Ok(())
    }

    pub(crate) fn scan(&self, table: &TableName, scan: Scan) -> Result<Box<dyn Scanner>> {
        if !self.is_system(table) {
            return Ok(self.store.scan(table, scan)?);
        }
        let bounds = Bounds::new(scan.range.start, true, scan.range.stop, false);
        self.layout().system_tables(self)?.scan(table, bounds, scan.reversed, scan.selection)
    }

    pub(crate) fn write(&self, table: &TableName, batch: &Batch) -> Result<Outcome> {
        if self.is_system(table) {
            self.layout().table(table)?.table.check_writable()?;
        }
        let (outcome, ticket) = self.store.submit_within(batch, None, PATIENCE)?;
        Ok(self.store.wait(ticket).map(|()| outcome)?)
    }

    pub(crate) fn check_changeable(&self, table: &TableName) -> Result<()> {
        self.layout().table(table).map_or(Ok(()), |served| served.table.check_changeable())
    }
}

fn info(served: &Served) -> TableInfo {
    TableInfo::new(served.table.descriptor.clone(), served.table.enabled)
}
