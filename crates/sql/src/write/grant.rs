//! `GRANT` and `REVOKE`.

use rowhouse_model::{DEFAULT_NAMESPACE, Grant, GrantMode, Rights, Scope, TableName};
use rowhouse_table::Result;
use sqlparser::ast::{self, GrantObjects, GranteeName, GranteesType, Privileges};

use super::Write;
use crate::statement::Fault;

impl Write<'_> {
    pub(super) fn grant(self, grant: &ast::Grant) -> Result<()> {
        let is_foreign = grant.as_grantor.is_some() || grant.current_grants.is_some();
        self.refuse_any(&[(is_foreign || grant.granted_by.is_some(), "this form of GRANT")])?;
        let option = if grant.with_grant_option { Rights::GRANT } else { Rights::NONE };
        let all = Rights::READ | Rights::WRITE | Rights::SCHEMA;
        let rights = self.named_rights(&grant.privileges, all, Some(Rights::NONE))?;
        if grant.with_grant_option && rights != all {
            let help =
                "whoever may grant can take every right, so write GRANT ALL if that is meant";
            return Err(self.unsupported("WITH GRANT OPTION on only some rights", help));
        }
        self.change_rights(rights | option, grant.objects.as_ref(), &grant.grantees, GrantMode::Add)
    }

    /// Whoever could still grant a right could take it back.
    pub(super) fn revoke(self, revoke: &ast::Revoke) -> Result<()> {
        self.refuse_any(&[(revoke.granted_by.is_some(), "this form of REVOKE")])?;
        let rights = self.named_rights(&revoke.privileges, Rights::ALL, None)? | Rights::GRANT;
        self.change_rights(rights, revoke.objects.as_ref(), &revoke.grantees, GrantMode::Revoke)
    }

    /// `usage` is what `USAGE` stands for. Any right within a schema is enough to use it.
    fn named_rights(
        self,
        privileges: &Privileges,
        all: Rights,
        usage: Option<Rights>,
    ) -> Result<Rights> {
        let Privileges::Actions(actions) = privileges else { return Ok(all) };
        actions.iter().try_fold(Rights::NONE, |so_far, action| {
            let right = match &*action.to_string() {
                "SELECT" => Some(Rights::READ),
                "INSERT" | "UPDATE" | "DELETE" => Some(Rights::WRITE),
                "CREATE" => Some(Rights::SCHEMA),
                "USAGE" => usage,
                _ => None,
            };
            let help = "the rights are SELECT; INSERT, UPDATE and DELETE, which are one; and CREATE, \
                        to change the schema";
            right.map(|right| so_far | right).ok_or_else(|| self.unsupported(action, help))
        })
    }

    fn change_rights(
        self,
        rights: Rights,
        objects: Option<&GrantObjects>,
        grantees: &[ast::Grantee],
        mode: GrantMode,
    ) -> Result<()> {
        let user = |grantee: &ast::Grantee| match (&grantee.grantee_type, &grantee.name) {
            (GranteesType::None | GranteesType::User, Some(GranteeName::ObjectName(name))) => {
                Ok(self.statement.lowering().table_name(name).text)
            }
            _ => Err(self.unsupported(grantee.to_string().trim_end(), "name each user")),
        };
        let users = grantees.iter().map(user).collect::<Result<Vec<_>>>()?;
        let mut grants = Vec::new();
        for scope in self.scopes(objects)? {
            self.catalog.authorize_in(&scope, Rights::GRANT)?;
            let grant = |user: &String| Grant { user: user.clone(), scope: scope.clone(), rights };
            grants.extend(users.iter().map(grant));
        }
        grants.iter().try_for_each(|grant| self.catalog.check_grant(grant))?;
        grants.iter().try_for_each(|grant| self.catalog.grant(grant, mode))
    }

    fn scopes(self, objects: Option<&GrantObjects>) -> Result<Vec<Scope>> {
        let text = |name: &ast::ObjectName| self.statement.lowering().table_name(name).text;
        let namespace = |name: &ast::ObjectName| match text(name) {
            name if name.eq_ignore_ascii_case("public") => DEFAULT_NAMESPACE.to_owned(),
            name => name,
        };
        match objects {
            Some(GrantObjects::Tables(names)) => {
                names.iter().map(|name| Ok(Scope::Table(TableName::new(&text(name))?))).collect()
            }
            Some(GrantObjects::Schemas(names)) => {
                Ok(names.iter().map(namespace).map(Scope::Namespace).collect())
            }
            Some(GrantObjects::AllTablesInSchema { schemas }) => {
                let schemas = Vec::from_iter(schemas.iter().map(namespace));
                let known = self.catalog.namespaces()?;
                if let Some(unknown) = schemas.iter().find(|schema| !known.contains(schema)) {
                    let message = format!("there is no schema called `{unknown}`");
                    return Err(self.fail(Fault::new(&self.statement.syntax.whole(), message)));
                }
                let designs = self.catalog.designs()?;
                let tables = designs.iter().map(|design| design.table());
                let within = tables.filter(|it| schemas.iter().any(|own| own == it.namespace()));
                Ok(within.cloned().map(Scope::Table).collect())
            }
            _ => Err(self.unsupported(
                "a right on anything but tables and schemas",
                "rights on the whole database are given in the users' file",
            )),
        }
    }

    fn unsupported(self, what: impl ToString, help: &str) -> rowhouse_table::Error {
        self.fail(Fault::unsupported(&self.statement.syntax.whole(), what.to_string()).help(help))
    }
}
