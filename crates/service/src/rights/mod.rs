//! What each user may do. Every protocol reaches the database through a [`UserStore`], or through a
//! catalog that asks one.
//!
//! A user has the rights that the users' file gives on everything, those granted on a table's namespace,
//! and those granted on the table. To one who has none on a table, it is not there.

mod admin;
mod grants;
mod store;

use std::sync::Arc;

pub use grants::Grants;
use parking_lot::RwLock;
use rowhouse_model::{
    Error, ErrorKind, Grant, Result, Rights, SYSTEM_NAMESPACE, Scope, Store, TableName,
};
use rowhouse_table::grants::{Authority, governor};

use crate::{Database, User};

/// One server's stores, and the grants in them.
pub struct AccessControl {
    guarded: Arc<dyn Store>,
    /// Its writes go around designs.
    stored: Arc<dyn Store>,
    grants: RwLock<Option<(u64, Arc<Grants>)>>,
}

/// A database as one user may see and change it.
#[derive(Clone)]
pub struct UserStore {
    control: Arc<AccessControl>,
    user: User,
    keeps_designs: bool,
}

impl AccessControl {
    /// For the users of this database.
    pub fn new(db: &Database) -> Arc<Self> {
        let (guarded, stored) = (db.store().clone(), db.as_ref().store().clone());
        Arc::new(Self { guarded, stored, grants: RwLock::default() })
    }

    /// Only Rowhouse's own client keeps designs itself, and sees tables as they are stored.
    pub fn store_for(self: &Arc<Self>, user: User, keeps_designs: bool) -> UserStore {
        UserStore { control: self.clone(), user, keeps_designs }
    }

    /// As they are now. While they cannot be read there are none.
    fn grants(&self) -> Arc<Grants> {
        let version = self.stored.catalog_version();
        if let Some((_, grants)) = self.grants.read().as_ref().filter(|it| it.0 >= version) {
            return grants.clone();
        }
        let mut cached = self.grants.write();
        match (&*cached, Grants::read(&*self.stored)) {
            (Some((newer, grants)), _) if *newer >= version => grants.clone(),
            (_, Ok(grants)) => cached.insert((version, grants.into())).1.clone(),
            (_, Err(error)) => {
                tracing::error!("the grants cannot be read: {error}");
                Arc::default()
            }
        }
    }
}

impl UserStore {
    /// Whose it is.
    pub fn user(&self) -> &User {
        &self.user
    }

    /// Whether its client keeps designs itself.
    pub fn keeps_designs(&self) -> bool {
        self.keeps_designs
    }

    /// The grants of all users. What has been worked out from them holds while these are the same.
    pub fn all_grants(&self) -> Arc<Grants> {
        self.control.grants()
    }

    /// Whether the user may see a table's rows, keys, heat and calls.
    pub fn may_read(&self, table: &TableName) -> bool {
        self.has(table, Rights::READ)
    }

    /// The store for any work on a table that takes no more than these rights.
    #[inline]
    pub fn with_rights(&self, table: &TableName, rights: Rights) -> Result<&dyn Store> {
        if !self.has(table, rights) {
            return Err(self.refusal(&Scope::Table(table.clone()), rights));
        }
        Ok(self.inner())
    }

    #[inline]
    fn has(&self, table: &TableName, rights: Rights) -> bool {
        self.user.rights().contains(rights) || self.rights_on(table).contains(rights)
    }

    #[inline]
    fn inner(&self) -> &dyn Store {
        if self.keeps_designs { &*self.control.stored } else { &*self.control.guarded }
    }

    /// The rights that a user has on a scope, from wherever.
    fn rights_of(&self, user: &User, scope: &Scope) -> Rights {
        match scope {
            _ if user.rights() == Rights::ALL => Rights::ALL,
            Scope::Everything => user.rights(),
            Scope::Namespace(name) => {
                user.rights() | self.all_grants().in_namespace(user.name(), name)
            }
            Scope::Table(table) => user.rights() | self.all_grants().on_table(user.name(), table),
        }
    }

    /// Whether a user has some rights. To ask about another takes the right to grant.
    pub fn holds(&self, user: &User, scope: &Scope, rights: Rights) -> Result<bool> {
        if user.name() != self.user.name() {
            self.require(scope, Rights::GRANT)?;
        }
        Ok(self.rights_of(user, scope).contains(rights))
    }

    #[cold]
    fn refusal(&self, scope: &Scope, rights: Rights) -> Error {
        let held = self.rights_of(&self.user, scope);
        let lacking = rights.without(held);
        let verb = match lacking {
            _ if lacking.contains(Rights::GRANT) => "manage the rights on",
            _ if lacking.contains(Rights::SCHEMA) => "change the schema of",
            _ if lacking.contains(Rights::WRITE) => "write to",
            _ => "read",
        };
        let message = format!("the user {:?} may not {verb} {scope}", self.user.name());
        let (error, is_there) = match scope {
            Scope::Table(table) if held == Rights::NONE => {
                let message = format!("there is no table {table}");
                (
                    Error::new(ErrorKind::TableNotFound, message),
                    self.inner().version(table).is_some(),
                )
            }
            Scope::Namespace(name) if !self.sees_namespace(name) => {
                let message = format!("there is no namespace {name}");
                (Error::new(ErrorKind::NamespaceNotFound, message), true)
            }
            _ => (Error::new(ErrorKind::Denied, &*message), true),
        };
        if is_there {
            tracing::warn!("denied: {message}");
        }
        error
    }

    /// Whether a new table of this name would come with rows: those of periods that were built by hand, or
    /// of an earlier table's snapshots.
    fn would_inherit(&self, table: &TableName) -> Result<bool> {
        let stored = &self.control.stored;
        let is_adopted = |other: &rowhouse_model::TableDescriptor| {
            other.name != *table && other.name.is_within(table) && governor(other).is_none()
        };
        Ok(stored.tables()?.iter().any(|other| is_adopted(&other.descriptor))
            || stored.snapshots()?.iter().any(|snapshot| snapshot.table.is_within(table)))
    }
}

impl Authority for UserStore {
    fn user_name(&self) -> &str {
        self.user.name()
    }

    fn rights_on_everything(&self) -> Rights {
        self.user.rights()
    }

    fn rights_on(&self, table: &TableName) -> Rights {
        match self.user.rights() {
            Rights::ALL => Rights::ALL,
            own => own | self.all_grants().on_table(self.user.name(), table),
        }
    }

    fn sees_namespace(&self, name: &str) -> bool {
        self.user.rights() != Rights::NONE
            || [rowhouse_model::DEFAULT_NAMESPACE, SYSTEM_NAMESPACE].contains(&name)
            || self.all_grants().has_any_within(self.user.name(), name)
    }

    fn require(&self, scope: &Scope, rights: Rights) -> Result<()> {
        match self.rights_of(&self.user, scope).contains(rights) {
            true => Ok(()),
            false => Err(self.refusal(scope, rights)),
        }
    }

    fn require_to_create(&self, table: &TableName) -> Result<Option<Grant>> {
        let namespace = Scope::Namespace(table.namespace().to_owned());
        self.require(&namespace, Rights::SCHEMA)?;
        let rights = Rights::READ | Rights::WRITE | Rights::SCHEMA | Rights::GRANT;
        if self.rights_of(&self.user, &namespace).contains(rights) || self.would_inherit(table)? {
            return Ok(None);
        }
        Ok(Some(Grant {
            user: self.user.name().to_owned(),
            scope: Scope::Table(table.clone()),
            rights,
        }))
    }

    fn note_change(&self, what: std::fmt::Arguments<'_>) {
        match self.user.name() {
            "" => tracing::info!("changed: {what}"),
            name => tracing::info!("changed by the user {name:?}: {what}"),
        }
    }
}
