//! The attribute that says how HBase lists a family's files. Here the manifest lists them whatever
//! it says, but programs set it, and those that compare descriptors expect it.

use std::sync::Arc;

use rowhouse_model::{Admin, Attributes, TableDescriptor};
use rowhouse_wire::exception::TABLE_NOT_ENABLED;
use rowhouse_wire::proto::{Number, SetFamilyTracker, SetTableTracker};
use rowhouse_wire::{Exception, Result};

use super::tables::alter;
use crate::node::Node;

const NAME: &str = "hbase.store.file-tracker.impl";
const MIGRATION: [&str; 2] =
    ["hbase.store.file-tracker.migration.src.impl", "hbase.store.file-tracker.migration.dst.impl"];

pub(super) fn set_default(descriptor: &mut TableDescriptor) {
    if descriptor.attributes.get(NAME).is_none() {
        descriptor.attributes.set(NAME, "DEFAULT");
    }
}

pub(super) fn set_for_table(node: &Arc<Node>, request: SetTableTracker) -> Result<Number> {
    alter(node, &request.table, (request.nonce_group, request.nonce), |mut descriptor| {
        check(node, &descriptor, &request.tracker)?;
        set(&mut descriptor.attributes, &request.tracker);
        Ok(descriptor)
    })
}

pub(super) fn set_for_family(node: &Arc<Node>, request: SetFamilyTracker) -> Result<Number> {
    alter(node, &request.table, (request.nonce_group, request.nonce), |descriptor| {
        let mut family = descriptor.families()[descriptor.family_index(&request.family)?].clone();
        check(node, &descriptor, &request.tracker)?;
        set(&mut family.configuration, &request.tracker);
        Ok(descriptor.modify_family(family)?)
    })
}

fn check(node: &Node, table: &TableDescriptor, tracker: &str) -> Result<()> {
    if !node.engine.table(&table.name)?.enabled {
        return Err(TABLE_NOT_ENABLED.because(table.name.to_string()));
    }
    if !["DEFAULT", "FILE"].iter().any(|known| known.eq_ignore_ascii_case(tracker)) {
        return Err(Exception::invalid(format!(
            "the file tracker must be DEFAULT or FILE, and is {tracker:?}"
        )));
    }
    Ok(())
}

fn set(attributes: &mut Attributes, tracker: &str) {
    attributes.set(NAME, tracker);
    MIGRATION.iter().for_each(|name| attributes.remove(name));
}
