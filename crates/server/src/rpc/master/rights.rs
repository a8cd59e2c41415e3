//! Grants.

use rowhouse_hbase_proto::proto::Empty;
use rowhouse_hbase_proto::{Exception, Result, convert, proto};
use rowhouse_model::{Backend, GrantMode, Rights};
use rowhouse_service::User;

use crate::node::View;
use crate::rpc::Call;

const SIMPLE_AUTHENTICATION: i32 = 0;
const AUTHORIZATION: i32 = 2;

pub(super) fn serve(call: &mut Call<'_>, method: &str) -> Option<Result<()>> {
    Some(match method {
        "Grant" => call.on_node(|node, request: proto::ChangeRights| {
            change(
                node,
                &request,
                if request.merges() { GrantMode::Add } else { GrantMode::Replace },
            )
        }),
        "Revoke" => call.on_node(|node, request| change(node, &request, GrantMode::Revoke)),
        "GetUserPermissions" => call.on_node(|node, request: proto::ListRights| {
            let mut grants = node.grants(&convert::listed_scope(&request)?)?;
            grants.retain(|grant| request.user.as_ref().is_none_or(|user| *user == grant.user));
            Ok(proto::UserPermissions { all: grants.iter().map(convert::grant_message).collect() })
        }),
        "HasUserPermissions" => call.on_node(has_rights),
        "getSecurityCapabilities" => {
            let checks_rights = call.node.users.as_ref().map(|_| AUTHORIZATION);
            call.reply(proto::Capabilities {
                all: [SIMPLE_AUTHENTICATION].into_iter().chain(checks_rights).collect(),
            })
        }
        _ => return None,
    })
}

fn change(node: &View, request: &proto::ChangeRights, mode: GrantMode) -> Result<Empty> {
    if convert::is_on_columns(&request.rights.permission) {
        return Err(Exception::unsupported("rights on a family or a column: name only the table"));
    }
    let mut grant = convert::grant(&request.rights)?;
    grant.rights = convert::rights_meant(grant.rights, mode);
    Ok(node.store().grant(&grant, mode).map(|()| Empty {})?)
}

fn has_rights(node: &View, request: proto::HasRights) -> Result<proto::Flags> {
    let listed = |name: &str| match &node.users {
        Some(users) => users.read().named(name).cloned(),
        None => Some(User::new(name, Rights::ALL)),
    };
    let name = request.user.as_deref().unwrap_or(node.user().name());
    let user = listed(name);
    let has = |permission| {
        let (scope, rights) = convert::permission(permission)?;
        let holds = node.store().holds(
            user.as_ref().unwrap_or(&User::new(name, Rights::NONE)),
            &scope,
            rights,
        )?;
        Ok(holds && user.is_some())
    };
    Ok(proto::Flags { values: request.permissions.iter().map(has).collect::<Result<_>>()? })
}
