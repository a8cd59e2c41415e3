//! Transactions, with snapshot isolation in a folder. On a front they read what is committed.
//!
//! A transaction reads one snapshot of all tables. Its changes of records and designs stay in memory,
//! where its own reads find them, and reach the store in one [`commit`].
//!
//! Invariants:
//! - It holds no lock before its commit, so it never waits and holds up nobody.
//! - Each record that it changes is noted as the snapshot has it. The commit fails unless all are still
//!   so, whoever else may write, and unless the designs of their tables are the same.
//! - A statement's changes are added when it ends, so it never reads its own.

mod commit;
mod pending;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
pub use pending::Pending;
pub(crate) use pending::{Change, Place};
use rowhouse_design::{Design, DesignExt, Record};
use rowhouse_model::{ErrorKind, Grant, GrantMode, Namespace, Rights, Scope, TableName};

use crate::catalog::with_copies_of;
use crate::{Applied, Catalog, Demand, Error, Reason, Resources, Result, Table, TableErrorExt};

/// Dropping it rolls it back.
pub struct Transaction {
    /// Outside the transaction.
    live: Catalog,
    own: Catalog,
    workspace: Arc<Workspace>,
}

/// A moment of a transaction to which it can go back.
#[derive(Clone, Copy, Debug)]
pub struct Savepoint {
    undone_to: usize,
    namespaces: usize,
    grants: usize,
    bytes: usize,
}

/// The changes of a transaction.
pub(crate) struct Workspace {
    state: Mutex<State>,
    limit_bytes: usize,
}

#[derive(Default)]
struct State {
    tables: BTreeMap<TableName, Arc<Pending>>,
    /// Those that it makes.
    namespaces: Vec<Namespace>,
    /// They are made once its tables and namespaces are there.
    grants: Vec<(Grant, GrantMode)>,
    /// What each change has replaced, from the first savepoint on.
    undo: Option<Vec<(TableName, Undo)>>,
    bytes: usize,
}

enum Undo {
    Table(Option<Arc<Pending>>),
    Record(Place, Option<Arc<Change>>),
}

impl Catalog {
    /// Takes the snapshot of a transaction that uses these tables, or with none any. Its changes may take
    /// about `limit_bytes` of memory.
    pub fn begin(&self, tables: &[TableName], limit_bytes: usize) -> Result<Transaction> {
        let live = || self.store().is_front().then(|| self.view.clone());
        let view = self.store().view(tables).or_else(live).ok_or_else(|| {
            Error::refused("a cluster has no transactions", "run each statement by itself")
                .because(Reason::Unsupported)
        })?;
        let workspace = Arc::new(Workspace { state: Mutex::default(), limit_bytes });
        let mut own = self.clone();
        own.view = view;
        own.workspace = Some(workspace.clone());
        Ok(Transaction { live: self.clone(), own, workspace })
    }

    /// Makes a namespace.
    pub fn create_namespace(&self, name: &str) -> Result<()> {
        let namespace = Namespace::new(name)?;
        self.authorize_in(&Scope::Everything, Rights::SCHEMA)?;
        match &self.workspace {
            Some(workspace) if self.namespaces()?.iter().all(|it| it != name) => {
                workspace.state.lock().namespaces.push(namespace)
            }
            Some(_) => {
                let message = format!("there is a namespace called {name} already");
                return Err(rowhouse_model::Error::new(ErrorKind::NamespaceExists, message).into());
            }
            None => self.store().create_namespace(&namespace)?,
        }
        self.authority().inspect(|it| it.note_change(format_args!("CREATE SCHEMA {name}")));
        Ok(())
    }

    /// In a transaction, puts an empty table of the same design and settings in the place of one.
    pub fn replace_by_empty(&self, name: &str) -> Result<()> {
        let table = self.table(name)?;
        let old = Pending::of(&table);
        let mut empty = Pending::anew(old.base.clone(), old.design.clone());
        empty.is_truncated = old.is_truncated || !old.is_new;
        let workspace = self.workspace.as_ref().expect("only a transaction has a limit");
        workspace.state.lock().set(table.design().table(), empty);
        Ok(())
    }

    /// Whether this is the catalog of a transaction.
    pub fn is_in_transaction(&self) -> bool {
        self.workspace.is_some()
    }

    /// Whether this is the catalog of a transaction that has changed the table.
    pub fn has_changed(&self, table: &TableName) -> bool {
        self.workspace.as_ref().is_some_and(|it| it.state.lock().tables.contains_key(table))
    }

    pub(crate) fn pending(&self, table: &str) -> Option<Arc<Pending>> {
        let workspace = self.workspace.as_ref()?;
        workspace.state.lock().tables.get(&TableName::new(table).ok()?).cloned()
    }
}

impl Transaction {
    /// Reads and writes through this are the transaction's.
    pub fn catalog(&self) -> &Catalog {
        &self.own
    }

    /// Marks the present.
    pub fn savepoint(&self) -> Savepoint {
        let mut state = self.workspace.state.lock();
        let undone_to = state.undo.get_or_insert_default().len();
        let (namespaces, grants) = (state.namespaces.len(), state.grants.len());
        Savepoint { undone_to, namespaces, grants, bytes: state.bytes }
    }

    /// Makes all savepoints void, and lets go of what they have kept.
    pub fn release_savepoints(&self) {
        let mut state = self.workspace.state.lock();
        for (_, undo) in state.undo.take().into_iter().flatten() {
            if let Undo::Record(place, Some(earlier)) = undo {
                state.bytes = state.bytes.saturating_sub(earlier.bytes(&place));
            }
        }
    }

    /// Takes back all that was done since. Later savepoints are then void.
    pub fn roll_back_to(&self, savepoint: Savepoint) {
        let State { tables, namespaces, grants, undo, bytes } = &mut *self.workspace.state.lock();
        grants.truncate(savepoint.grants);
        namespaces.truncate(savepoint.namespaces);
        *bytes = savepoint.bytes;
        for (table, undo) in undo.iter_mut().flat_map(|it| it.drain(savepoint.undone_to..).rev()) {
            match undo {
                Undo::Table(earlier) => drop(put(tables, table, earlier)),
                Undo::Record(place, earlier) => {
                    let pending =
                        tables.get_mut(&table).expect("a table is noted before its records");
                    put(&mut Arc::make_mut(pending).changes, place, earlier);
                }
            }
        }
    }

    /// Makes all its changes, or none. If others have got in first, it fails with [`Reason::Conflict`].
    pub fn commit(self) -> Result<()> {
        let State { tables, namespaces, grants, .. } =
            std::mem::take(&mut *self.workspace.state.lock());
        let Self { live, own, .. } = self;
        drop(own);
        // Rights may have been revoked since its statements ran.
        let is_created = |scope: &Scope| match scope {
            Scope::Table(it) => tables.get(it).is_some_and(|it| it.is_created()),
            Scope::Namespace(name) => namespaces.iter().any(|it| it.name == *name),
            Scope::Everything => false,
        };
        tables
            .iter()
            .try_for_each(|(name, it)| live.authorize(name.as_str(), it.rights_needed()))?;
        for (Grant { scope, .. }, _) in grants.iter().filter(|it| !is_created(&it.0.scope)) {
            live.authorize_in(scope, Rights::GRANT)?;
        }
        match commit::commit(&live, tables.iter().map(|(name, it)| (name, &**it)).collect()) {
            Err(Error::Store(error)) if error.kind() == ErrorKind::TableChanged => {
                return Err(Error::refused(error.to_string(), "run the transaction again")
                    .because(Reason::Conflict));
            }
            outcome => outcome?,
        }
        // One that has a table has been made for that.
        namespaces.iter().try_for_each(|namespace| {
            match live.store().create_namespace(namespace) {
                Err(error) if error.kind() != ErrorKind::NamespaceExists => Err(error),
                _ => Ok(()),
            }
        })?;
        let is_dropped = |scope: &Scope| matches!(scope, Scope::Table(it) if tables.get(it).is_some_and(|it| it.design.is_none()));
        grants.iter().filter(|(grant, _)| !is_dropped(&grant.scope)).try_for_each(
            |(grant, mode)| {
                let may_grant = match (&grant.scope, live.authority()) {
                    // A snapshot of an earlier table of its name may have been taken meanwhile.
                    (scope @ Scope::Table(table), Some(user))
                        if is_created(scope) && user.require_to_create(table)?.is_none() =>
                    {
                        live.authorize_in(scope, Rights::GRANT)
                    }
                    _ => Ok(()),
                };
                may_grant.and_then(|()| live.grant(grant, *mode)).map_err(|error| {
                    let Grant { user, scope, .. } = grant;
                    Error::Unfinished(format!(
                        "the transaction is committed, but for the rights of {user:?} on {scope}, \
                     and any after those: {error}"
                    ))
                })
            },
        )
    }
}

impl Workspace {
    pub(crate) fn create(&self, catalog: &Catalog, design: &Design) -> Result<Applied> {
        let name = design.table();
        if catalog.has_table(name)? {
            return Ok(Applied::Unchanged);
        }
        let base = catalog.pending(name.as_str()).and_then(|dropped| dropped.base.clone());
        self.state.lock().set(name, Pending::anew(base, Some(design.clone())));
        Ok(Applied::Created)
    }

    pub(crate) fn drop_table(&self, catalog: &Catalog, name: &str) -> Result<Vec<TableName>> {
        let table = catalog.table(name)?;
        let name = table.design().table();
        let mut state = self.state.lock();
        state.set(name, Pending::anew(Pending::of(&table).base.clone(), None));
        Ok(vec![name.clone()])
    }

    /// `edit` may add fields, and add or drop copies.
    pub(crate) fn alter(
        &self,
        catalog: &Catalog,
        name: &str,
        edit: &dyn Fn(&Design) -> Result<Design>,
    ) -> Result<()> {
        let table = catalog.table(name)?;
        let pending = Pending::of(&table);
        let design = edit(pending.design.as_ref().expect("it has been found"))?;
        let altered = match pending.base.as_ref().filter(|_| !pending.is_new) {
            Some(base) => catalog.table_as(&with_copies_of(&design, base)?)?,
            None => Table::unstored(design.clone()),
        };
        let altered = pending.altered(catalog.view(), design, altered)?;
        self.state.lock().set(table.design().table(), altered);
        Ok(())
    }

    pub(crate) fn grant(&self, grant: &Grant, mode: GrantMode) {
        self.state.lock().grants.push((grant.clone(), mode));
    }

    /// Whether it makes the table, and gives at least these rights on it.
    pub(crate) fn has_granted(&self, asked: &Grant) -> bool {
        let state = self.state.lock();
        let is_created = matches!(&asked.scope, Scope::Table(it) if state.tables.get(it).is_some_and(|it| it.is_created()));
        is_created
            && state.grants.iter().any(|(own, mode)| {
                (&own.user, &own.scope, *mode) == (&asked.user, &asked.scope, GrantMode::Add)
                    && own.rights.contains(asked.rights)
            })
    }

    pub(crate) fn namespaces(&self) -> Vec<String> {
        self.state.lock().namespaces.iter().map(|namespace| namespace.name.clone()).collect()
    }

    /// The tables that it has touched, with `None` for one that it has dropped.
    pub(crate) fn designs(&self) -> Vec<(TableName, Option<Design>)> {
        let state = self.state.lock();
        state.tables.iter().map(|(name, it)| (name.clone(), it.design.clone())).collect()
    }

    /// Refuses to hold `more` bytes if they are too many.
    pub(crate) fn check_room(&self, more: usize, resources: &Resources) -> Result<()> {
        let (limit, bytes) = (self.limit_bytes, self.state.lock().bytes + more);
        if bytes <= limit {
            return resources.hold(Demand::Changes(bytes));
        }
        Err(Error::refused(
            format!("the changes of this transaction take over {} MiB", limit >> 20),
            "commit more often, or run the statement outside a transaction, where it has no limit",
        )
        .because(Reason::TooLarge))
    }

    /// Adds the changes of a statement.
    pub(crate) fn add(&self, mut table: Table, changes: BTreeMap<Place, Change>) {
        let State { tables, undo, bytes, .. } = &mut *self.state.lock();
        let name = table.design().table().clone();
        // A second owner would have them copied.
        table.pending = None;
        let pending = tables.entry(name.clone()).or_insert_with(|| {
            undo.iter_mut().for_each(|undo| undo.push((name.clone(), Undo::Table(None))));
            Pending::of(&table)
        });
        let all = &mut Arc::make_mut(pending).changes;
        for (place, change) in changes {
            *bytes += change.bytes(&place);
            let earlier = all.insert(place.clone(), change.into());
            match undo {
                Some(undo) => undo.push((name.clone(), Undo::Record(place, earlier))),
                None => *bytes -= earlier.map_or(0, |it| it.bytes(&place)).min(*bytes),
            }
        }
    }
}

impl State {
    fn set(&mut self, name: &TableName, pending: Pending) {
        let earlier = self.tables.insert(name.clone(), pending.into());
        if let Some(undo) = &mut self.undo {
            undo.push((name.clone(), Undo::Table(earlier)));
        }
    }
}

fn put<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, value: Option<V>) -> Option<V> {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    }
}

/// The failure of a commit that others have got in before.
pub(crate) fn conflict(design: &Design, record: Option<&Record>) -> Error {
    let table = design.table();
    let what = record.filter(|_| !design.main().key_fields().is_empty()).map_or(
        format!("`{table}`"),
        |record| {
            let identity = crate::write::describe(design, design.main().key_fields(), record);
            format!("a record of `{table}` ({identity})")
        },
    );
    Error::refused(
        format!("{what} was changed by another write, so this transaction has changed nothing"),
        "run the transaction again",
    )
    .because(Reason::Conflict)
}
