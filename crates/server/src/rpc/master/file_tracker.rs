//! The attribute that says how HBase lists a family's files. Here the manifest lists them whatever
//! it says, but programs set it, and those that compare descriptors expect it.

use rowhouse_hbase_proto::Result;
use rowhouse_hbase_proto::proto::{Number, SetFamilyTracker, SetTableTracker};
use rowhouse_model::{Admin, Attributes, Error, ErrorKind, TableDescriptor, TableDescriptorExt};

use super::tables::alter;
use crate::rpc::Call;

const NAME: &str = "hbase.store.file-tracker.impl";
const MIGRATION: [&str; 2] =
    ["hbase.store.file-tracker.migration.src.impl", "hbase.store.file-tracker.migration.dst.impl"];

pub(super) fn set_default(descriptor: &mut TableDescriptor) {
    if descriptor.attributes.get(NAME).is_none() {
        descriptor.attributes.set(NAME, "DEFAULT");
    }
}

pub(super) fn set_for_table(call: &mut Call<'_>, request: SetTableTracker) -> Result<Number> {
    alter(call, &request.table, (request.nonce_group, request.nonce), |mut descriptor| {
        check(call, &descriptor, &request.tracker)?;
        set(&mut descriptor.attributes, &request.tracker);
        Ok(descriptor)
    })
}

pub(super) fn set_for_family(call: &mut Call<'_>, request: SetFamilyTracker) -> Result<Number> {
    alter(call, &request.table, (request.nonce_group, request.nonce), |descriptor| {
        let mut family = descriptor.families()[descriptor.family_index(&request.family)?].clone();
        check(call, &descriptor, &request.tracker)?;
        set(&mut family.configuration, &request.tracker);
        descriptor.modify_family(family)
    })
}

fn check(call: &Call<'_>, table: &TableDescriptor, tracker: &str) -> Result<(), Error> {
    if !call.store().table(&table.name)?.enabled {
        return Err(Error::new(ErrorKind::TableNotEnabled, table.name.to_string()));
    }
    if !["DEFAULT", "FILE"].iter().any(|known| known.eq_ignore_ascii_case(tracker)) {
        return Err(Error::invalid(format!(
            "the file tracker must be DEFAULT or FILE, and is {tracker:?}"
        )));
    }
    Ok(())
}

fn set(attributes: &mut Attributes, tracker: &str) {
    attributes.set(NAME, tracker);
    MIGRATION.iter().for_each(|name| attributes.remove(name));
}
