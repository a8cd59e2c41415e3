//! What has been worked out from descriptors, which would otherwise cost a statement more than its reads.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use rowhouse_design::Design;
use rowhouse_model::{Store, TableDescriptor, TableName};

use crate::descriptor::DESIGN;
use crate::raw::RawTable;
use crate::{Result, Role, RoleExt};

const MOST_TABLES: usize = 10_000;

#[derive(Default)]
pub(crate) struct Cache {
    /// Each with its stored text.
    designs: RwLock<HashMap<TableName, (Vec<u8>, Design)>>,
    raw: RwLock<HashMap<TableName, Arc<RawTable>>>,
}

impl Cache {
    pub(crate) fn role(&self, descriptor: &TableDescriptor) -> Result<Role> {
        let stored = descriptor.attributes.get(DESIGN);
        if let Some((text, design)) = self.designs.read().get(&descriptor.name)
            && stored == Some(text)
        {
            return Ok(Role::Designed(design.clone()));
        }
        let role = Role::of(descriptor)?;
        if let (Role::Designed(design), Some(text)) = (&role, stored) {
            keep(&self.designs, &descriptor.name, (text.to_vec(), design.clone()));
        }
        Ok(role)
    }

    /// A table of a folder as it is now.
    pub(crate) fn raw(
        &self,
        store: &dyn Store,
        table: &TableName,
    ) -> rowhouse_model::Result<Arc<RawTable>> {
        if let Some(raw) = self.raw.read().get(table).filter(|it| it.check_current(store).is_ok()) {
            return Ok(raw.clone());
        }
        let raw = Arc::new(RawTable::read(store, table)?);
        keep(&self.raw, table, raw.clone());
        Ok(raw)
    }
}

fn keep<T>(map: &RwLock<HashMap<TableName, T>>, table: &TableName, value: T) {
    let mut map = map.write();
    if map.len() >= MOST_TABLES {
        map.clear();
    }
    map.insert(table.clone(), value);
}
