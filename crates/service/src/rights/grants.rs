//! All the grants of a database, ready to be asked.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rowhouse_model::{DESIGN_ATTRIBUTE, Result, Rights, Store, TableName};
use rowhouse_table::grants::{governor, granted};

/// By user.
type List = BTreeMap<String, Rights>;

/// As they were at one moment.
#[derive(Default)]
pub struct Grants {
    namespaces: HashMap<String, List>,
    /// Every table. A copy or a period has the list of its owner.
    tables: HashMap<TableName, Arc<List>>,
    /// Those that have a design, and with it names for periods that have no table yet.
    designed: HashMap<String, Arc<List>>,
}

impl Grants {
    pub(super) fn read(store: &dyn Store) -> Result<Self> {
        let mut grants = Self::default();
        for namespace in store.namespaces()? {
            grants.namespaces.insert(namespace.name, granted(&namespace.configuration));
        }
        // By name, so an owner comes before its parts.
        for table in store.tables()?.into_iter().map(|table| table.descriptor) {
            let list = match governor(&table) {
                Some(owner) => grants.tables.get(&owner).cloned().unwrap_or_default(),
                None => granted(&table.attributes).into(),
            };
            if table.attributes.get(DESIGN_ATTRIBUTE).is_some() {
                grants.designed.insert(table.name.to_string(), list.clone());
            }
            grants.tables.insert(table.name, list);
        }
        Ok(grants)
    }

    pub(super) fn in_namespace(&self, user: &str, namespace: &str) -> Rights {
        rights_in(self.namespaces.get(namespace), user)
    }

    pub(super) fn on_table(&self, user: &str, table: &TableName) -> Rights {
        let name = table.as_str();
        let claimant =
            || name.rmatch_indices("__").find_map(|(at, _)| self.designed.get(&name[..at]));
        let list = self.tables.get(table).or_else(claimant);
        self.in_namespace(user, table.namespace()) | rights_in(list.map(|it| &**it), user)
    }

    pub(super) fn has_any_within(&self, user: &str, namespace: &str) -> bool {
        let mut tables = self.tables.iter().filter(|(table, _)| table.namespace() == namespace);
        self.in_namespace(user, namespace) != Rights::NONE
            || tables.any(|(_, list)| list.contains_key(user))
    }
}

/// As in HBase, whoever may grant may change the schema too.
fn rights_in(list: Option<&List>, user: &str) -> Rights {
    match list.and_then(|list| list.get(user)) {
        Some(&rights) if rights.contains(Rights::GRANT) => rights | Rights::SCHEMA,
        rights => rights.copied().unwrap_or_default(),
    }
}
