//! Rights, in both directions.

use rowhouse_model::{Grant, GrantMode, Rights, Scope};

use super::{table_name, table_name_message};
use crate::{Exception, Result, proto};

const EVERYTHING: i32 = 1;
const NAMESPACE: i32 = 2;
const TABLE: i32 = 3;

/// As in HBase, to revoke no right in particular is to revoke them all.
pub fn rights_meant(named: Rights, mode: GrantMode) -> Rights {
    if mode == GrantMode::Revoke && named == Rights::NONE { Rights::ALL } else { named }
}

/// Whether it is narrower than a table, which a [`Scope`] cannot be.
pub fn is_on_columns(permission: &proto::Permission) -> bool {
    permission
        .table
        .iter()
        .flat_map(|it| it.family.iter().chain(&it.qualifier))
        .any(|it| !it.is_empty())
}

/// What a permission is on, and its rights. Any family in it is left out.
pub fn permission(permission: &proto::Permission) -> Result<(Scope, Rights)> {
    let (scope, actions) = match permission {
        proto::Permission { kind: EVERYTHING, global, .. } => {
            (Scope::Everything, global.as_ref().map_or(&[][..], |it| &it.actions))
        }
        proto::Permission { kind: NAMESPACE, namespace: Some(it), .. } => {
            (Scope::Namespace(it.name.clone()), &it.actions[..])
        }
        proto::Permission { kind: TABLE, table: Some(it), .. } => {
            (Scope::Table(table_name(&it.name)?), &it.actions[..])
        }
        _ => return Err(Exception::invalid("a permission does not say what it is on")),
    };
    let add = |all, &action| Rights::of_action(action).map(|right| all | right);
    let rights = actions.iter().try_fold(Rights::NONE, add);
    Ok((scope, rights.ok_or_else(|| Exception::invalid("a permission has an unknown action"))?))
}

/// The same for a user's.
pub fn grant(message: &proto::UserPermission) -> Result<Grant> {
    permission(&message.permission).map(|(scope, rights)| Grant {
        user: message.user.clone(),
        scope,
        rights,
    })
}

/// The inverse of [`grant`].
pub fn grant_message(Grant { user, scope, rights }: &Grant) -> proto::UserPermission {
    let actions = rights.actions().collect();
    let mut permission = proto::Permission { kind: kind_of(scope), ..Default::default() };
    match scope {
        Scope::Everything => permission.global = Some(proto::GlobalRights { actions }),
        Scope::Namespace(name) => {
            permission.namespace = Some(proto::NamespaceRights { name: name.clone(), actions })
        }
        Scope::Table(table) => {
            let name = table_name_message(table);
            permission.table = Some(proto::TableRights { name, actions, ..Default::default() })
        }
    }
    proto::UserPermission { user: user.clone(), permission }
}

/// What a listing is of.
pub fn listed_scope(request: &proto::ListRights) -> Result<Scope> {
    Ok(match (&request.table, &request.namespace) {
        (Some(table), _) => Scope::Table(table_name(table)?),
        (_, Some(namespace)) => Scope::Namespace(namespace.clone()),
        _ => Scope::Everything,
    })
}

/// The inverse of [`listed_scope`].
pub fn listing_message(scope: &Scope) -> proto::ListRights {
    let mut request = proto::ListRights { kind: Some(kind_of(scope)), ..Default::default() };
    match scope {
        Scope::Everything => {}
        Scope::Namespace(name) => request.namespace = Some(name.clone()),
        Scope::Table(table) => request.table = Some(table_name_message(table)),
    }
    request
}

fn kind_of(scope: &Scope) -> i32 {
    match scope {
        Scope::Everything => EVERYTHING,
        Scope::Namespace(_) => NAMESPACE,
        Scope::Table(_) => TABLE,
    }
}
