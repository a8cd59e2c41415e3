//! The rows of the relations in `sources.txt`.

use std::collections::{BTreeSet, HashMap};

use super::{Catalog, Class, functions};
use crate::error::Result;
use crate::names::KEYWORDS;
use crate::relations::{Relation, SOURCE};
use crate::types::{Definition, TYPES, Type};
use crate::value::{Row, Value};

macro_rules! row {
    ($($value:expr),+ $(,)?) => { Row::from([$(Value::from($value)),+]) };
}

impl Catalog<'_> {
    /// The rows of a relation that is not defined by a query.
    pub(crate) fn rows(&self, relation: &Relation) -> Result<Vec<Row>> {
        Ok(match (relation.schema, relation.name) {
            (SOURCE, "schemas") => self.schemas()?.iter().map(|it| row![it.0, &*it.1]).collect(),
            (SOURCE, "classes") => self.of_classes(|it, namespace| Some(class(it, namespace)))?,
            (SOURCE, "indexes") => self.of_classes(index)?,
            (SOURCE, "attributes") => self.classes()?.all.iter().flat_map(attributes).collect(),
            (SOURCE, "types") => TYPES.iter().map(|(ty, it)| type_row(*ty, it)).collect(),
            (SOURCE, "functions") => {
                functions().collect::<BTreeSet<_>>().iter().map(|it| row![it.0, &*it.1]).collect()
            }
            (SOURCE, "settings") => {
                self.settings().into_iter().map(|(name, value)| row![name, value]).collect()
            }
            (SOURCE, "keywords") => KEYWORDS
                .iter()
                .flat_map(|(category, words)| words.split(' ').map(|word| row![word, *category]))
                .collect(),
            (SOURCE, "operator_classes") => TYPES
                .iter()
                .filter(|(_, it)| it.element.is_none())
                .map(|(ty, it)| row![operator_class(*ty), format!("{}_ops", it.name), ty.0])
                .collect(),
            _ => Vec::new(),
        })
    }

    fn of_classes(&self, row: impl Fn(&Class, Option<u32>) -> Option<Row>) -> Result<Vec<Row>> {
        let oids: HashMap<_, _> = self.schemas()?.iter().map(|(oid, name)| (name, *oid)).collect();
        let classes = self.classes()?.all.iter();
        Ok(classes.filter_map(|class| row(class, oids.get(&class.schema).copied())).collect())
    }
}

fn class(class: &Class, namespace: Option<u32>) -> Row {
    let Class { oid, schema, name, kind, columns, comment, has_index, .. } = class;
    row![*oid, namespace, &**schema, &**name, *kind, columns.len(), *has_index, comment.as_deref()]
}

fn attributes(class: &Class) -> impl Iterator<Item = Row> {
    class.columns.iter().zip(1..).map(|(it, number): (_, i32)| {
        row![class.oid, number, &*it.name, it.type_oid, it.type_modifier, it.not_null]
    })
}

fn index(class: &Class, namespace: Option<u32>) -> Option<Row> {
    fn vector<T: Into<Value>>(elements: impl Iterator<Item = T>) -> Value {
        Value::Array(elements.map(Into::into).collect(), 0)
    }
    const DESCENDING_NULLS_FIRST: i32 = 3;
    let index = class.index.as_ref()?;
    let key_types = class.columns.iter().take(index.descending.len()).map(|it| Type(it.type_oid));
    Some(row![
        class.oid,
        index.table,
        namespace,
        &*class.name,
        index.constraint,
        index.descending.len(),
        vector(index.positions.iter().map(|position| position + 1)),
        vector(index.descending.iter().map(|it| if *it { DESCENDING_NULLS_FIRST } else { 0 })),
        vector(key_types.clone().map(collation)),
        vector(key_types.map(operator_class)),
    ])
}

fn type_row(ty: Type, definition: &Definition) -> Row {
    row![
        ty.0,
        &*definition.name,
        definition.length,
        definition.category,
        definition.is_preferred,
        definition.element.map_or(0, Type::oid),
        definition.array.map_or(0, Type::oid),
        definition.alignment,
        definition.storage,
        collation(ty),
        Value::array(definition.functions.iter().map(|it| it.0)),
    ]
}

fn collation(ty: Type) -> u32 {
    match ty.element().unwrap_or(ty) {
        Type::NAME => 950,
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NODE_TREE => 100,
        _ => 0,
    }
}

/// PostgreSQL fixes few of these OIDs, so tools do not rely on them.
fn operator_class(ty: Type) -> u32 {
    ty.0.wrapping_add(6000)
}
