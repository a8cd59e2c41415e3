//! `grant` and `revoke`, which both services have alike.

use rowhouse_model::{Backend, Bytes, Grant, GrantMode, Scope};

use super::{Call, Thrown, structs};
use crate::gateway::arguments::table_name;
use crate::gateway::fault::{Fault, Result};

structs! {
    /// `scope` is 0 for a table and 1 for a namespace.
    TAccessControlEntity { 1 user: String, 2 scope: i32, 4 letters: String, 5 table: Option<Bytes>, 6 namespace: Option<String>, }
}

pub(super) fn serve(call: &mut Call<'_>, method: &str) -> Option<Result<(), Thrown>> {
    let mode = match method {
        "grant" => GrantMode::Add,
        "revoke" => GrantMode::Revoke,
        _ => return None,
    };
    Some(change(call, mode).map_err(Thrown::from))
}

fn change(call: &mut Call<'_>, mode: GrantMode) -> Result {
    let TAccessControlEntity { user, scope, letters, table, namespace } = call.next()?;
    let scope = match (scope, table, namespace) {
        (0, Some(table), _) => Scope::Table(table_name(&table)?),
        (1, _, Some(namespace)) => Scope::Namespace(namespace),
        _ => {
            return Err(Fault::illegal(
                "give the scope TABLE and a tableName, or NAMESPACE and an nsName",
            ));
        }
    };
    let rights = rowhouse_hbase_proto::convert::rights_meant(letters.parse()?, mode);
    rowhouse_service::block_in_place(|| {
        call.context.node.store().grant(&Grant { user, scope, rights }, mode)
    })?;
    call.reply(true)
}
