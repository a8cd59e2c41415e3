//! Names and descriptors, in both directions.

use bytes::Bytes;
use rowhouse_model::{
    Attributes, FamilyDescriptor, KeyRange, Namespace, SnapshotInfo, TableDescriptor, TableName,
};

use crate::{Result, proto};

/// Checks a table's name.
pub fn table_name(message: &proto::TableName) -> Result<TableName> {
    let [namespace, qualifier] =
        [&message.namespace, &message.qualifier].map(|part| String::from_utf8_lossy(part));
    let colon = if namespace.is_empty() { "" } else { ":" };
    Ok(format!("{namespace}{colon}{qualifier}").parse()?)
}

/// A table's name as it is sent.
pub fn table_name_message(name: &TableName) -> proto::TableName {
    let [namespace, qualifier] =
        [name.namespace(), name.qualifier()].map(|part| Bytes::copy_from_slice(part.as_bytes()));
    proto::TableName { namespace, qualifier }
}

/// A table's descriptor. As in HBase 2, its configuration joins its attributes.
pub fn descriptor(schema: &proto::TableSchema) -> Result<TableDescriptor> {
    let mut descriptor = TableDescriptor::new(table_name(&schema.name)?);
    descriptor.attributes = attributes(schema.attributes.iter().chain(&schema.configuration));
    Ok(schema.families.iter().map(family).fold(descriptor, TableDescriptor::with_family))
}

/// A family's descriptor.
pub fn family(schema: &proto::FamilySchema) -> FamilyDescriptor {
    let mut family = FamilyDescriptor::new(&schema.name);
    family.attributes = attributes(&schema.attributes);
    family.configuration = attributes(&schema.configuration);
    family
}

/// A table's descriptor as it is sent.
pub fn descriptor_message(descriptor: &TableDescriptor) -> proto::TableSchema {
    let family = |family: &FamilyDescriptor| proto::FamilySchema {
        name: family.name.clone(),
        attributes: pairs(&family.attributes),
        configuration: pairs(&family.configuration),
    };
    proto::TableSchema {
        name: table_name_message(&descriptor.name),
        attributes: pairs(&descriptor.attributes),
        families: descriptor.families().iter().map(family).collect(),
        configuration: Vec::new(),
    }
}

/// Checks a namespace's name.
pub fn namespace(message: &proto::Namespace) -> Result<Namespace> {
    let mut namespace = Namespace::new(&String::from_utf8_lossy(&message.name))?;
    namespace.configuration = attributes(&message.configuration);
    Ok(namespace)
}

/// A namespace as it is sent.
pub fn namespace_message(namespace: &Namespace) -> proto::Namespace {
    let configuration = pairs(&namespace.configuration);
    proto::Namespace { name: namespace.name.clone().into(), configuration }
}

/// A region as it is sent.
pub fn region_message(table: &TableName, range: &KeyRange, id: u64) -> proto::RegionInfo {
    let KeyRange { start, stop } = range.clone();
    proto::RegionInfo { id, table: table_name_message(table), start, stop, ..Default::default() }
}

/// A snapshot as it is sent.
pub fn snapshot_message(info: &SnapshotInfo) -> proto::Snapshot {
    proto::Snapshot {
        name: info.name.clone(),
        table: info.table.to_string(),
        created: info.created,
        kind: 1,
        version: 2,
        ttl_seconds: (info.ttl_ms.unwrap_or(0) / 1000) as i64,
    }
}

/// A snapshot as it is listed.
pub fn snapshot(message: proto::Snapshot) -> Result<SnapshotInfo> {
    let seconds = u64::try_from(message.ttl_seconds).ok().filter(|&seconds| seconds > 0);
    let ttl_ms = seconds.and_then(|seconds| seconds.checked_mul(1000));
    Ok(SnapshotInfo::new(&message.name, &message.table.parse()?, message.created, ttl_ms))
}

/// Named values as the model has them.
pub fn attributes<'a>(pairs: impl IntoIterator<Item = &'a proto::Pair>) -> Attributes {
    pairs.into_iter().map(|pair| (&pair.name, &pair.value)).collect()
}

/// Named values as they are sent.
pub fn pairs(attributes: &Attributes) -> Vec<proto::Pair> {
    let pairs = attributes.iter().map(|(name, value)| (name.clone(), value.clone()));
    pairs.map(|(name, value)| proto::Pair { name, value }).collect()
}
