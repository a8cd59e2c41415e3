//! The catalog's relations, which the text files here define.
//!
//! A definition is a paragraph. Its first line has the name, and the OID if PostgreSQL fixes one.
//! Columns follow, divided by `;` or a line's end: `name type`, or `name type = expression`. If a
//! line then starts with `FROM`, the relation is that query, and a column with no expression is
//! null. Otherwise its rows are what `catalog::rows` gives, which for most is none.
//!
//! Two schemas are not shown. `source` is what the other relations select from, and `function` has
//! the results of functions that return several columns.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::types::Type;

pub(crate) const SOURCE: &str = "source";
pub(crate) const FUNCTION: &str = "function";

/// Where PostgreSQL's `initdb` starts to number the views that it makes.
const FIRST_VIEW_OID: u32 = 12_000;

pub(crate) struct Relation {
    pub oid: u32,
    pub schema: &'static str,
    pub name: &'static str,
    pub columns: Vec<(String, Type)>,
    pub query: Option<String>,
}

pub(crate) static RELATIONS: LazyLock<BTreeMap<(&str, &str), Relation>> = LazyLock::new(|| {
    let files = [
        include_str!("sources.txt"),
        include_str!("pg_catalog.txt"),
        include_str!("information_schema.txt"),
        include_str!("empty.txt"),
    ];
    let paragraphs = files.iter().flat_map(|file| file.split("\n\n"));
    let definitions = paragraphs.filter(|paragraph| !paragraph.starts_with('#'));
    let relations = definitions.zip(FIRST_VIEW_OID..).map(|(text, oid)| Relation::parse(text, oid));
    relations.map(|relation| ((relation.schema, relation.name), relation)).collect()
});

impl Relation {
    /// An unqualified name is looked for in `pg_catalog`.
    pub(crate) fn find(schema: Option<&str>, name: &str) -> Option<&'static Relation> {
        let key = (schema.unwrap_or("pg_catalog"), name);
        RELATIONS.values().find(|relation| (relation.schema, relation.name) == key)
    }

    pub(crate) fn is_view(&self) -> bool {
        self.oid >= FIRST_VIEW_OID
    }

    fn parse(text: &'static str, view_oid: u32) -> Relation {
        let (head, body) = text.split_once('\n').expect("a relation has columns");
        let (name, oid) = head.split_once(' ').unwrap_or((head, ""));
        let (schema, name) = name.split_once('.').expect("a relation has a schema");
        let (list, from) = body.split_once("\n  FROM ").unwrap_or((body, ""));
        let mut columns = Vec::new();
        let mut items = Vec::new();
        for column in list.trim().split([';', '\n']) {
            let (head, expression) = column.trim().split_once(" = ").unwrap_or((column, "NULL"));
            let (name, ty) = head.trim().split_once(' ').expect("a column has a type");
            columns.push((name.into(), Type::with_name(ty).expect("a column's type is built in")));
            items.push(format!("({expression})::\"{ty}\" AS \"{name}\""));
        }
        let query = (!from.is_empty()).then(|| format!("SELECT {} FROM {from}", items.join(", ")));
        Relation { oid: oid.parse().unwrap_or(view_oid), schema, name, columns, query }
    }
}

/// Whether the schema is one of the catalog's own.
pub(crate) fn is_system(schema: &str) -> bool {
    matches!(schema, "pg_catalog" | "information_schema")
}
