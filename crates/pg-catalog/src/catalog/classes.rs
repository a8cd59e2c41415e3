//! Tables, indexes and the catalog's own relations, with their OIDs.

use std::collections::{HashMap, HashSet};

use twox_hash::XxHash3_64;

use crate::context::{Column, Index, Table};
use crate::error::{Result, fail};
use crate::names::quote;
use crate::relations::{self, RELATIONS};

/// A row of `pg_class`.
pub(crate) struct Class {
    pub oid: u32,
    pub schema: String,
    pub name: String,
    /// As in `relkind`.
    pub kind: &'static str,
    pub columns: Vec<Column>,
    pub comment: Option<String>,
    pub has_index: bool,
    pub index: Option<Indexing>,
}

/// What only an index has.
pub(crate) struct Indexing {
    pub table: u32,
    /// For each of its columns, the position in the table.
    pub positions: Vec<usize>,
    /// For each column of its key. The others come after those.
    pub descending: Vec<bool>,
    /// The OID of the primary key that it stands for.
    pub constraint: Option<u32>,
}

#[derive(Default)]
pub(crate) struct Classes {
    pub all: Vec<Class>,
    /// An index is also under the OID of its constraint.
    by_oid: HashMap<u32, usize>,
    by_name: HashMap<(String, String), usize>,
}

impl Classes {
    pub(super) fn new(mut tables: Vec<Table>) -> Result<Classes> {
        let mut classes = Classes::default();
        let mut oids = Oids::default();
        let mut indexes = Vec::new();
        tables.sort_by(|a, b| (&a.schema, &a.name).cmp(&(&b.schema, &b.name)));
        for Table { schema, name, columns, primary_key, indexes: others, comment } in tables {
            let oid = oids.of(&[&schema, &name]);
            let has_index = !primary_key.is_empty() || !others.is_empty();
            let kind = "r";
            let table = Class { oid, schema, name, kind, columns, comment, has_index, index: None };
            if !primary_key.is_empty() {
                let columns = primary_key.iter().map(|position| (*position, false)).collect();
                let key = Index { name: format!("{}_pkey", table.name), columns, included: vec![] };
                indexes.push(table.indexed_by(key, true, &mut oids)?);
            }
            for index in others {
                indexes.push(table.indexed_by(index, false, &mut oids)?);
            }
            classes.add(table);
        }
        indexes.into_iter().for_each(|index| classes.add(index));
        for relation in RELATIONS.values().filter(|it| relations::is_system(it.schema)) {
            let columns = relation.columns.iter().map(|(name, ty)| Column {
                name: name.clone(),
                type_oid: ty.0,
                type_modifier: -1,
                not_null: false,
            });
            classes.add(Class {
                oid: relation.oid,
                schema: relation.schema.into(),
                name: relation.name.into(),
                kind: if relation.is_view() { "v" } else { "r" },
                columns: columns.collect(),
                comment: None,
                has_index: false,
                index: None,
            });
        }
        Ok(classes)
    }

    fn add(&mut self, class: Class) {
        let constraint = class.index.as_ref().and_then(|index| index.constraint);
        self.by_oid
            .extend(constraint.into_iter().chain([class.oid]).map(|it| (it, self.all.len())));
        self.by_name.entry((class.schema.clone(), class.name.clone())).or_insert(self.all.len());
        self.all.push(class);
    }

    pub(crate) fn with_oid(&self, oid: u32) -> Option<&Class> {
        self.by_oid.get(&oid).map(|at| &self.all[*at]).filter(|class| class.oid == oid)
    }

    /// The index of the primary key with this OID.
    pub(crate) fn with_constraint(&self, oid: u32) -> Option<&Class> {
        self.by_oid.get(&oid).map(|at| &self.all[*at]).filter(|class| class.oid != oid)
    }

    pub(super) fn with_name(&self, schema: &str, name: &str) -> Option<&Class> {
        self.by_name.get(&(schema.into(), name.into())).map(|at| &self.all[*at])
    }
}

impl Class {
    pub(crate) fn qualified_name(&self) -> String {
        format!("{}.{}", quote(&self.schema), quote(&self.name))
    }

    fn indexed_by(&self, index: Index, is_primary: bool, oids: &mut Oids) -> Result<Class> {
        let (mut positions, descending): (Vec<_>, Vec<_>) = index.columns.into_iter().unzip();
        positions.extend(index.included);
        let column =
            |at: &usize| Some(Column { not_null: false, ..self.columns.get(*at)?.clone() });
        let Some(columns) = positions.iter().map(column).collect() else {
            fail!("XX000", "the index {} has a column that {} lacks", index.name, self.name);
        };
        let constraint = is_primary.then(|| oids.of(&[&self.schema, &self.name, "", ""]));
        Ok(Class {
            oid: oids.of(&[&self.schema, &self.name, &index.name]),
            schema: self.schema.clone(),
            name: index.name,
            kind: "i",
            columns,
            comment: None,
            has_index: false,
            index: Some(Indexing { table: self.oid, positions, descending, constraint }),
        })
    }
}

/// Gives OIDs by a hash of the name, since tools use the OID from one query in the next, while
/// other tables come and go. Of two names with one hash, the later takes the next free number.
#[derive(Default)]
pub(super) struct Oids(HashSet<u32>);

impl Oids {
    pub(super) fn of(&mut self, path: &[&str]) -> u32 {
        const FIRST: u64 = 16_384;
        const COUNT: u64 = (1 << 31) - FIRST;
        let mut offset = XxHash3_64::oneshot(path.join("\0").as_bytes()) % COUNT;
        while !self.0.insert((FIRST + offset) as u32) {
            offset = (offset + 1) % COUNT;
        }
        (FIRST + offset) as u32
    }
}
