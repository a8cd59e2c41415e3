//! Where users' rights are kept, and how a catalog asks for those of its user.
//!
//! A table's grants are an attribute of its descriptor, and a namespace's are part of its configuration.
//! So they are dropped with it in one step. Both are JSON: each user's letters by their name.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rowhouse_model::{
    Attributes, ErrorKind, GRANTS_ATTRIBUTE, Grant, GrantMode, Namespace, Purpose, Rights, Scope,
    TableDescriptor, TableLock, TableName,
};

use crate::descriptor::{created, owner};
use crate::{Catalog, Error, Reason, Result, TableErrorExt};

/// How long a change of rights waits for a change of its table.
const PATIENCE: Duration = Duration::from_secs(5);

/// Decides what one user may do. Each refusal is an error that is ready to be shown.
pub trait Authority: Send + Sync {
    /// The user's name.
    fn user_name(&self) -> &str;

    /// The rights on the whole database.
    fn rights_on_everything(&self) -> Rights;

    /// The rights on a table, which need not exist.
    fn rights_on(&self, table: &TableName) -> Rights;

    /// Whether the user may know of a namespace.
    fn sees_namespace(&self, name: &str) -> bool;

    /// Refuses a user who lacks any of these. A scope that the user may not know of is not found.
    fn require(&self, scope: &Scope, rights: Rights) -> rowhouse_model::Result<()>;

    /// Refuses a user who may not make this table. Returns what is to be granted once it is made.
    fn require_to_create(&self, table: &TableName) -> rowhouse_model::Result<Option<Grant>>;

    /// Logs a change of schema or of rights.
    fn note_change(&self, what: std::fmt::Arguments<'_>);

    /// Whether a table is among those that the user is told of. One who may only write must know its name.
    fn lists(&self, table: &TableName) -> bool {
        self.rights_on(table).intersects(Rights::READ | Rights::SCHEMA)
    }
}

/// Each user's rights on the table or namespace that has these attributes. What cannot be read gives none.
pub fn granted(attributes: &Attributes) -> BTreeMap<String, Rights> {
    let stored = attributes.get(GRANTS_ATTRIBUTE).map(serde_json::from_slice);
    let all: BTreeMap<String, String> = stored.and_then(Result::ok).unwrap_or_default();
    all.into_iter().filter_map(|(user, letters)| Some((user, letters.parse().ok()?))).collect()
}

/// The table whose grants hold for this one, if it is a copy or a period.
pub fn governor(table: &TableDescriptor) -> Option<TableName> {
    owner(table).filter(|owner| table.name.is_within(owner))
}

/// Gives `to` the grants that `from` has, and no others.
pub fn carry_grants(from: &Attributes, to: &mut Attributes) {
    match from.get(GRANTS_ATTRIBUTE) {
        Some(grants) => to.set(GRANTS_ATTRIBUTE, grants),
        None => to.remove(GRANTS_ATTRIBUTE),
    }
}

/// Takes out of a stored descriptor what a user with these rights may not know.
pub fn conceal(table: &mut TableDescriptor, rights: Rights) {
    if !rights.contains(Rights::GRANT) {
        table.attributes.remove(GRANTS_ATTRIBUTE);
    }
    if !rights.contains(Rights::READ) {
        table.attributes.remove(crate::descriptor::CLIENT_REGIONS);
    }
}

fn edit(attributes: &mut Attributes, grant: &Grant, mode: GrantMode) {
    let mut all = granted(attributes);
    let own = all.entry(grant.user.clone()).or_default();
    *own = match mode {
        GrantMode::Add => *own | grant.rights,
        GrantMode::Replace => grant.rights,
        GrantMode::Revoke => own.without(grant.rights),
    };
    all.retain(|_, rights| *rights != Rights::NONE);
    let letters = BTreeMap::from_iter(all.iter().map(|(user, rights)| (user, rights.to_string())));
    match all.is_empty() {
        true => attributes.remove(GRANTS_ATTRIBUTE),
        false => attributes.set(GRANTS_ATTRIBUTE, serde_json::json!(letters).to_string()),
    }
}

fn only_in_the_file() -> Error {
    Error::refused(
        "rights on the whole database are given in the users' file",
        "edit that, or name a table or a namespace",
    )
}

impl Catalog {
    /// The same, for the statements of one user.
    #[must_use]
    pub fn with_authority(mut self, authority: Arc<dyn Authority>) -> Self {
        self.authority = Some(authority);
        self
    }

    /// Whose statements it takes, if it is a server's.
    pub fn authority(&self) -> Option<&dyn Authority> {
        self.authority.as_deref()
    }

    /// Refuses a user who lacks any of these rights on a table.
    #[inline]
    pub fn authorize(&self, table: &str, rights: Rights) -> Result<()> {
        let limited = self.authority().filter(|it| !it.rights_on_everything().contains(rights));
        let Some(authority) = limited else { return Ok(()) };
        let name = TableName::new(table).map_err(|_| self.unknown_table(table))?;
        let own =
            Grant { user: authority.user_name().to_owned(), scope: Scope::Table(name), rights };
        if self.workspace.as_ref().is_some_and(|workspace| workspace.has_granted(&own)) {
            return Ok(());
        }
        authority.require(&own.scope, rights).map_err(|error| match error.kind() {
            ErrorKind::TableNotFound => self.unknown_table(table),
            _ => error.into(),
        })?;
        self.check_same_table(&own.scope)
    }

    /// Rights on a table give none on an earlier one of its name, which a snapshot may still have.
    fn check_same_table(&self, scope: &Scope) -> Result<()> {
        let (Scope::Table(table), Some(_)) = (scope, &self.workspace) else { return Ok(()) };
        let Some(seen) = self.view.descriptor(table)? else { return Ok(()) };
        if self.store().table(table).is_ok_and(|now| created(&now.descriptor) == created(&seen)) {
            return Ok(());
        }
        let message =
            format!("`{table}` has been dropped or rewritten since this transaction began");
        Err(Error::refused(message, "run the transaction again").because(Reason::Conflict))
    }

    /// The same for any scope.
    pub fn authorize_in(&self, scope: &Scope, rights: Rights) -> Result<()> {
        match scope {
            Scope::Table(table) => self.authorize(table.as_str(), rights),
            _ => Ok(self.authority().map_or(Ok(()), |it| it.require(scope, rights))?),
        }
    }

    /// Whether the user must take the table for one that is not there.
    pub(crate) fn hides(&self, table: &TableName) -> bool {
        self.authority().is_some_and(|it| it.rights_on(table) == Rights::NONE)
    }

    pub(crate) fn lists(&self, table: &TableName) -> bool {
        self.authority().is_none_or(|it| it.lists(table))
    }

    /// Changes a user's rights, whoever asks. In a transaction that waits for its commit.
    pub fn grant(&self, grant: &Grant, mode: GrantMode) -> Result<()> {
        let store = self.store();
        if !(store.is_local() || store.is_front()) {
            return Ok(store.grant(grant, mode)?);
        }
        self.check_grant(grant)?;
        if let Some(workspace) = &self.workspace {
            workspace.grant(grant, mode);
            return Ok(());
        }
        match &grant.scope {
            Scope::Everything => Err(only_in_the_file()),
            Scope::Namespace(name) => {
                self.edit_namespace(name, |it| edit(&mut it.configuration, grant, mode))
            }
            Scope::Table(table) => {
                // A rekey can take hours, and would put back the descriptor that it began with.
                drop(self.locks.lock(table, Purpose::Change, PATIENCE)?);
                let lock = self.lock_named(table, Purpose::Change, None)?;
                let mut descriptor = store.table(table)?.descriptor;
                edit(&mut descriptor.attributes, grant, mode);
                let load = store.load()?;
                load.alter_table(&descriptor)?;
                Ok(load.commit_on(&lock.terms())?)
            }
        }
    }

    /// Refuses a grant that could not be made.
    pub fn check_grant(&self, Grant { user, scope, .. }: &Grant) -> Result<()> {
        if user.is_empty() || user.starts_with('@') {
            return Err(Error::refused("there are no groups of users", "name each user"));
        }
        match scope {
            Scope::Everything => Err(only_in_the_file()),
            Scope::Namespace(name) if self.namespaces()?.contains(name) => Ok(()),
            Scope::Namespace(name) => Ok(self.store().namespace(name).map(drop)?),
            Scope::Table(table) if self.pending(table.as_str()).is_some() => {
                self.table(table.as_str()).map(drop)
            }
            Scope::Table(table) => match governor(&self.existing(table.as_str())?) {
                Some(owner) => Err(Error::refused(
                    format!("`{table}` is a part of the table `{owner}`, and has its rights"),
                    format!("name `{owner}`"),
                )),
                None => Ok(()),
            },
        }
    }

    /// The rights that have been given on just this scope.
    pub fn grants(&self, scope: &Scope) -> Result<Vec<Grant>> {
        let store = self.store();
        let attributes = match scope {
            _ if !(store.is_local() || store.is_front()) => return Ok(store.grants(scope)?),
            Scope::Everything => Attributes::default(),
            Scope::Namespace(name) => store.namespace(name)?.configuration,
            Scope::Table(table) => store.table(table)?.descriptor.attributes,
        };
        let grant = |(user, rights)| Grant { user, scope: scope.clone(), rights };
        Ok(granted(&attributes).into_iter().map(grant).collect())
    }

    /// Changes a namespace, with no other change of this process in between.
    pub fn edit_namespace(&self, name: &str, edit: impl FnOnce(&mut Namespace)) -> Result<()> {
        let _lock = self.lock_namespaces()?;
        self.store().refresh()?;
        let mut namespace = self.store().namespace(name)?;
        edit(&mut namespace);
        Ok(self.store().alter_namespace(&namespace)?)
    }

    fn lock_namespaces(&self) -> Result<TableLock> {
        Ok(self.locks.lock(&"hbase:namespace".parse()?, Purpose::Write, PATIENCE)?)
    }
}
