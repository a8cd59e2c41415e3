//! Rights, which the master manages from HBase 2.2 on.

use rowhouse_hbase_proto::{convert, proto};
use rowhouse_model::{Grant, GrantMode, Result, Scope};

use super::understood;
use crate::Cluster;

impl Cluster {
    pub(crate) fn change_rights(&self, grant: &Grant, mode: GrantMode) -> Result<()> {
        let (method, merges) = match mode {
            GrantMode::Revoke => ("Revoke", None),
            _ => ("Grant", Some(mode == GrantMode::Add)),
        };
        let request = proto::ChangeRights { rights: convert::grant_message(grant), merges };
        self.session.call_master(method, &request).map(|proto::Empty {}| ())
    }

    /// Those on a family or a column are left out.
    pub(crate) fn list_rights(&self, scope: &Scope) -> Result<Vec<Grant>> {
        let proto::UserPermissions { all } =
            self.session.call_master("GetUserPermissions", &convert::listing_message(scope))?;
        understood(
            all.iter().filter(|it| !convert::is_on_columns(&it.permission)).map(convert::grant),
        )
    }
}
