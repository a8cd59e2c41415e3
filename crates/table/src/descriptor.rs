//! What a design puts in the descriptors of its tables, and the steps that all changes of tables share.

use std::collections::BTreeMap;

use easy_ext::ext;
use rowhouse_design::parts::{Numbering, Term};
use rowhouse_design::{Design, DesignExpiry, DesignExt, DesignStorage, KeyOrder};
use rowhouse_model::{
    Attributes, Escaped, FamilyDescriptor, FamilyDescriptorExt, Namespace, Store, TableDescriptor,
    TableName, Terms, Timestamp,
};
pub(crate) use rowhouse_model::{
    DESIGN_ATTRIBUTE as DESIGN, OWNER_ATTRIBUTE as OWNER, SALT_ATTRIBUTE as SALT,
};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, TableErrorExt};

/// When Rowhouse made the table or last rewrote it. One that was built by hand has none.
pub(crate) const CREATED: &str = "rowhouse.created";
/// Holds [`AddedFields`] as JSON.
pub(crate) const ADDED_FIELDS: &str = "rowhouse.added_fields";

/// In a salted table, the regions that its clients are told of.
pub(crate) const CLIENT_REGIONS: &str = "rowhouse.client_regions";
/// Marks a copy as [sparse](crate::life).
pub(crate) const SPARSE: &str = "rowhouse.sparse";

pub(crate) fn is_sparse(copy: &TableDescriptor) -> bool {
    copy.attributes.get(SPARSE).is_some()
}

/// Under `unique()`, the fields that the design gained after it had records, and when.
pub(crate) type AddedFields = BTreeMap<String, Timestamp>;

pub(crate) fn created(descriptor: &TableDescriptor) -> Option<Timestamp> {
    descriptor.attributes.parsed(CREATED)
}

/// A table that Rowhouse made counts as new once it is rewritten.
pub(crate) fn rewritten_at(holder: TableDescriptor, now: Timestamp) -> TableDescriptor {
    if created(&holder).is_some() { holder.with(CREATED, now) } else { holder }
}

pub(crate) fn added_fields(descriptor: &TableDescriptor) -> AddedFields {
    let stored = descriptor.attributes.get(ADDED_FIELDS);
    stored.and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default()
}

pub(crate) fn set_added_fields(descriptor: &mut TableDescriptor, added: &AddedFields) {
    match added.is_empty() {
        true => descriptor.attributes.remove(ADDED_FIELDS),
        false => descriptor.attributes.set(ADDED_FIELDS, serde_json::json!(added).to_string()),
    }
}

const MAJOR_COMPACTION: &str = "hbase.hregion.majorcompaction";

const CONSTANT_SIZE: &str = "org.apache.hadoop.hbase.regionserver.ConstantSizeRegionSplitPolicy";

/// What a table of the store is to the designs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Role {
    /// It has no design.
    Plain,
    /// It holds this design.
    Designed(Design),
    /// It is a copy or a period of the designed table of this name.
    PartOf(TableName),
}

/// For Rowhouse's own crates.
#[ext(RoleExt)]
pub impl Role {
    /// Reads a table's role from its descriptor.
    fn of(descriptor: &TableDescriptor) -> Result<Role> {
        let Some(stored) = descriptor.attributes.get(DESIGN) else {
            return Ok(owner(descriptor).map_or(Self::Plain, Self::PartOf));
        };
        let name = &descriptor.name;
        let design = Design::from_stored(&String::from_utf8_lossy(stored)).map_err(|error| {
            let message =
                format!("the design stored in `{name}` cannot be read: {}", error.message());
            Error::refused(message, "open it with the version of Rowhouse that wrote it")
        })?;
        Ok(Self::Designed(if design.table() == name { design } else { renamed(&design, name)? }))
    }
}

/// A clone of a snapshot has its original's design, but none of its copies.
pub(crate) fn renamed(design: &Design, name: &TableName) -> Result<Design> {
    let mut draft = design.draft().clone();
    draft.table = name.to_string();
    draft.copies.clear();
    Ok(draft.build()?.succeeding(design))
}

pub(crate) fn owner(descriptor: &TableDescriptor) -> Option<TableName> {
    TableName::new(str::from_utf8(descriptor.attributes.get(OWNER)?).ok()?).ok()
}

/// Whether a table holds the design of `table` or names it as its owner, whatever its own name.
pub(crate) fn belongs_to(descriptor: &TableDescriptor, table: &TableName) -> bool {
    let stored = descriptor.attributes.get(DESIGN).map(String::from_utf8_lossy);
    let design = stored.and_then(|stored| Design::from_stored(&stored).ok());
    design.is_some_and(|design| design.table() == table)
        || owner(descriptor).as_ref() == Some(table)
}

/// The descriptor of a new table that holds `order`, or a period of it. `compression` is for the
/// families that state none.
pub(crate) fn new_descriptor(
    design: &Design,
    order: &KeyOrder,
    name: &TableName,
    compression: Option<&str>,
) -> TableDescriptor {
    let mut descriptor = TableDescriptor::new(name.clone());
    descriptor = match name == design.table() {
        true => descriptor.with(DESIGN, design.to_stored()),
        false => descriptor.with(OWNER, design.table()),
    };
    if !design.auto_split() {
        // HBase's own switch, SPLIT_ENABLED, would refuse splits on request too.
        descriptor = descriptor.with("SPLIT_POLICY", CONSTANT_SIZE).with("MAX_FILESIZE", i64::MAX);
    }
    // The regions of a cycle empty and fill again by design.
    if order.segments().any(|part| turns(&part.term)) {
        descriptor = descriptor.with("MERGE_ENABLED", false);
    }
    if design.draft().major_compaction.is_some() {
        descriptor = descriptor.with(MAJOR_COMPACTION, design.major_compaction_ms().unwrap_or(0));
    }
    // With a time field each cell carries its own TTL, which a family's would cut short.
    let ttl_ms = design.ttl_ms().filter(|_| design.time_field().is_none());
    let compressed =
        |family: &FamilyDescriptor| match (family.attributes.get("COMPRESSION"), compression) {
            (None, Some(codec)) => family.clone().with("COMPRESSION", codec),
            _ => family.clone(),
        };
    order.families().iter().map(compressed).fold(descriptor, |descriptor, family| match ttl_ms {
        Some(ms) => descriptor.with_family(family.with("TTL", (ms / 1000).min(i32::MAX.into()))),
        None => descriptor.with_family(family),
    })
}

/// The differences in the families of two descriptors, each as a phrase.
pub(crate) fn family_changes(old: &TableDescriptor, new: &TableDescriptor) -> Vec<String> {
    let mut changes = Vec::new();
    for family in old.families() {
        let name = Escaped(&family.name);
        let Some(next) = new.family(&family.name) else {
            changes.push(format!("the family `{name}` is removed"));
            continue;
        };
        let [before, after] = [family, next].map(FamilyDescriptor::attributes_or_defaults);
        for setting in ["VERSIONS", "COMPRESSION", "BLOOMFILTER"] {
            let [from, to] =
                [&before, &after].map(|all| Escaped(all.get(setting).unwrap_or_default()));
            if !from.0.eq_ignore_ascii_case(to.0) {
                changes
                    .push(format!("{setting} of the family `{name}` changes from {from} to {to}"));
            }
        }
    }
    for family in new.families().iter().filter(|family| old.family(&family.name).is_none()) {
        let versions = family.settings().map_or(1, |settings| settings.max_versions);
        let name = Escaped(&family.name);
        changes.push(format!("the family `{name}` is new, with VERSIONS {versions}"));
    }
    changes
}

/// Makes the namespace of a table, unless it is there.
pub(crate) fn ensure_namespace(store: &dyn Store, table: &TableName) -> rowhouse_model::Result<()> {
    if store.namespaces()?.iter().any(|known| known.name == table.namespace()) {
        return Ok(());
    }
    store.create_namespace(&Namespace::new(table.namespace())?)
}

/// Drops tables, enabled or not: in one step where the store can, and else in this order.
pub(crate) fn drop_tables(
    store: &dyn Store,
    names: &[TableName],
    terms: &Terms<'_>,
) -> rowhouse_model::Result<()> {
    let load = store.load()?;
    names.iter().try_for_each(|name| load.drop_table(name))?;
    load.commit_on(terms)
}

fn turns(term: &Term) -> bool {
    matches!(term, Term::Period(_, _, Numbering::Cycle(_) | Numbering::MonthDay))
        || term.inner().is_some_and(turns)
}

/// Changes in `actual` what differs between the descriptors that two designs ask for. Whatever
/// else was set by hand stays, and no family is dropped.
pub(crate) fn updated(
    actual: &TableDescriptor,
    before: &TableDescriptor,
    after: &TableDescriptor,
) -> TableDescriptor {
    let mut result = actual.clone();
    update(&mut result.attributes, &before.attributes, &after.attributes);
    after.families().iter().fold(result, |result, wanted| {
        let Some(mut family) = actual.family(&wanted.name).cloned() else {
            return result.with_family(wanted.clone());
        };
        let blank = FamilyDescriptor::new(&wanted.name);
        let before = before.family(&wanted.name).unwrap_or(&blank);
        update(&mut family.attributes, &before.attributes, &wanted.attributes);
        result.with_family(family)
    })
}

fn update(actual: &mut Attributes, before: &Attributes, after: &Attributes) {
    for (name, _) in before.iter().filter(|(name, _)| after.get(name).is_none()) {
        actual.remove(name);
    }
    for (name, value) in after.iter().filter(|(name, value)| before.get(name) != Some(value)) {
        actual.set(name, value);
    }
}

/// What a design asks for only by default, which a hand-built table need not take on.
pub(crate) fn defaults(design: &Design, wanted: &TableDescriptor) -> TableDescriptor {
    let families = wanted.families().iter().map(|wanted| {
        let declared = design.draft().families.iter().find(|family| wanted.name == family.name);
        let mut family = wanted.clone();
        family.attributes.remove("TTL");
        for (attribute, stated) in [
            ("VERSIONS", declared.is_some_and(|family| family.versions.is_some())),
            ("COMPRESSION", declared.is_some_and(|family| family.compression.is_some())),
            ("BLOOMFILTER", declared.is_some_and(|family| family.bloom.is_some())),
        ] {
            if stated {
                family.attributes.remove(attribute);
            }
        }
        family
    });
    families.fold(TableDescriptor::new(wanted.name.clone()), TableDescriptor::with_family)
}
