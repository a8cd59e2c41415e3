//! The messages that give, take and list rights.

use bytes::Bytes;

use super::TableName;

messages! {
    /// `kind` is 1 for everything, 2 for a namespace and 3 for a table.
    Permission {
        1 kind: i32, 2 global: Option<GlobalRights>, 3 namespace: Option<NamespaceRights>,
        4 table: Option<TableRights>,
    }
    GlobalRights { 1 actions: Vec<i32>, }
    NamespaceRights { 1 name: String, 2 actions: Vec<i32>, }
    TableRights { 1 name: TableName, 2 family: Option<Bytes>, 3 qualifier: Option<Bytes>, 4 actions: Vec<i32>, }
    UserPermission { 1 user: String, 3 permission: Permission, }
    /// A grant, or a revocation.
    ChangeRights { 1 rights: UserPermission, 2 merges: Option<bool>, }
    ListRights {
        1 kind: Option<i32>, 2 table: Option<TableName>, 3 namespace: Option<String>,
        4 family: Option<Bytes>, 5 qualifier: Option<Bytes>, 6 user: Option<String>,
    }
    UserPermissions { 1 all: Vec<UserPermission>, }
    HasRights { 1 user: Option<String>, 2 permissions: Vec<Permission>, }
    /// 0 is authentication without Kerberos, and 2 is rights.
    Capabilities { 1 all: Vec<i32>, }
}
