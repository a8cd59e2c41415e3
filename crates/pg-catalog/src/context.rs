//! What the catalog is told about a database and a connection.

use crate::error::Error;

/// A table as tools should see it.
#[derive(Clone, Debug)]
pub struct Table {
    /// The schema that it is in.
    pub schema: String,
    /// Its name within the schema.
    pub name: String,
    /// Its columns, in order.
    pub columns: Vec<Column>,
    /// Positions in `columns`, if it has a primary key. The key shows as `<name>_pkey`.
    pub primary_key: Vec<usize>,
    /// Its other indexes, which show as B-trees that are not unique.
    pub indexes: Vec<Index>,
    /// What `obj_description` answers.
    pub comment: Option<String>,
}

/// A column of a [`Table`].
#[derive(Clone, Debug)]
pub struct Column {
    /// Its name.
    pub name: String,
    /// The OID of a built-in type.
    pub type_oid: u32,
    /// As in `pg_attribute.atttypmod`: -1 if there is none.
    pub type_modifier: i32,
    /// Whether every row has a value.
    pub not_null: bool,
}

/// An index of a [`Table`].
#[derive(Clone, Debug)]
pub struct Index {
    /// Its name.
    pub name: String,
    /// The key: positions in the table's columns, each with whether it descends.
    pub columns: Vec<(usize, bool)>,
    /// The positions of the other columns that it holds.
    pub included: Vec<usize>,
}

/// The connection that a query runs on.
pub trait Context {
    /// Every table. It is called at most once a run, and only if the query needs it.
    fn tables(&self) -> Result<Vec<Table>, Error>;
    /// `public` and the other schemas of tables.
    fn schemas(&self) -> Result<Vec<String>, Error>;
    /// The user, who shows as the only role and as the owner of everything.
    fn user(&self) -> &str;
    /// The database that the client asked for.
    fn database(&self) -> &str;
    /// What `pg_backend_pid()` answers.
    fn process_id(&self) -> i32;
    /// Whether the user has a privilege, such as `select` or `create`, on a table of a schema, or else
    /// on everything.
    fn has_privilege(&self, privilege: &str, table: Option<(&str, &str)>) -> bool;
    /// Each setting's name and value. The catalog itself reads `search_path` and `TimeZone`.
    fn settings(&self) -> Vec<(String, String)>;
    /// Changes a setting for `set_config`: until the transaction ends, if `is_local`.
    fn set(&self, name: &str, value: &str, is_local: bool) -> Result<(), Error>;
    /// What `version()` answers.
    fn version(&self) -> String;
}
