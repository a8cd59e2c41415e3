//! Descriptors as `describe` prints them, and as `create` and `alter` take them.

use rowhouse_model::{
    Attributes, Bytes, Escaped, FamilyDescriptor, FamilyDescriptorExt, TableDescriptor,
};

use crate::arguments::Options;
use crate::error::{Result, Stop};

/// A family's attributes beyond [`FamilyDescriptor::DEFAULTS`]. Any other goes under `METADATA`.
const FAMILY_ATTRIBUTES: [&str; 17] = [
    "NEW_VERSION_BEHAVIOR",
    "INDEX_BLOCK_ENCODING",
    "CACHE_DATA_ON_WRITE",
    "CACHE_INDEX_ON_WRITE",
    "CACHE_BLOOMS_ON_WRITE",
    "EVICT_BLOCKS_ON_CLOSE",
    "PREFETCH_BLOCKS_ON_OPEN",
    "IN_MEMORY_COMPACTION",
    "COMPRESS_TAGS",
    "COMPRESSION_COMPACT",
    "IS_MOB",
    "MOB_THRESHOLD",
    "MOB_COMPACT_PARTITION_POLICY",
    "STORAGE_POLICY",
    "DFS_REPLICATION",
    "ENCRYPTION",
    "ENCODE_ON_DISK",
];
const TABLE_ATTRIBUTES: [&str; 16] = [
    "MAX_FILESIZE",
    "MEMSTORE_FLUSHSIZE",
    "READONLY",
    "DURABILITY",
    "COMPACTION_ENABLED",
    "SPLIT_ENABLED",
    "MERGE_ENABLED",
    "SPLIT_POLICY",
    "FLUSH_POLICY",
    "NORMALIZATION_ENABLED",
    "NORMALIZER_TARGET_REGION_COUNT",
    "NORMALIZER_TARGET_REGION_SIZE",
    "PRIORITY",
    "OWNER",
    "REGION_REPLICATION",
    "REGION_MEMSTORE_REPLICATION",
];
const TIME_UNITS: [(&str, u64); 4] =
    [("DAY", 86_400), ("HOUR", 3600), ("MINUTE", 60), ("SECOND", 1)];
const SIZE_UNITS: [(&str, u64); 5] =
    [("TB", 1 << 40), ("GB", 1 << 30), ("MB", 1 << 20), ("KB", 1 << 10), ("B", 1)];
const FOREVER: u64 = i32::MAX as u64;

fn family_attributes() -> impl Iterator<Item = &'static str> + Clone {
    FamilyDescriptor::DEFAULTS.into_iter().map(|(name, _)| name).chain(FAMILY_ATTRIBUTES)
}

pub(crate) fn family(family: &FamilyDescriptor) -> String {
    let mut all = family.attributes_or_defaults();
    all.parsed("TTL").inspect(|&seconds| all.set("TTL", ttl(seconds)));
    let mut parts = vec![format!("NAME => '{}'", Escaped(&family.name))];
    parts.extend(listed(all, family_attributes()));
    parts.extend(hash("CONFIGURATION", &family.configuration));
    format!("{{{}}}", parts.join(", "))
}

pub(crate) fn table(table: &TableDescriptor) -> String {
    match listed(table.attributes.clone(), TABLE_ATTRIBUTES.into_iter()).join(", ") {
        none if none.is_empty() => table.name.to_string(),
        parts => format!("{}, {{TABLE_ATTRIBUTES => {{{parts}}}}}", table.name),
    }
}

fn listed(mut attributes: Attributes, known: impl Iterator<Item = &'static str>) -> Vec<String> {
    let mut parts = Vec::new();
    for name in known {
        parts.extend(attributes.get(name).map(|value| format!("{name} => '{}'", Escaped(value))));
        attributes.remove(name);
    }
    parts.extend(hash("METADATA", &attributes));
    parts
}

fn hash(name: &str, attributes: &Attributes) -> Option<String> {
    let pair =
        |(name, value): (&Bytes, &Bytes)| format!("'{}' => '{}'", Escaped(name), Escaped(value));
    let pairs: Vec<_> = attributes.iter().map(pair).collect();
    (!pairs.is_empty()).then(|| format!("{name} => {{{}}}", pairs.join(", ")))
}

fn ttl(seconds: u64) -> String {
    let counted = |count, unit| format!("{count} {unit}{}", if count == 1 { "" } else { "S" });
    let mut parts = Vec::new();
    let mut left = seconds;
    for (unit, length) in TIME_UNITS {
        parts.extend((left >= length).then(|| counted(left / length, unit)));
        left %= length;
    }
    match seconds {
        FOREVER => "FOREVER".to_owned(),
        ..60 => counted(seconds, "SECOND"),
        _ => format!("{seconds} SECONDS ({})", parts.join(" ")),
    }
}

pub(crate) fn edit_family(family: &mut FamilyDescriptor, mut options: Options) -> Result<()> {
    if ["SPLITS", "SPLITS_FILE", "NUMREGIONS"].iter().any(|name| options.has(name)) {
        return Err(Stop::usage(
            "splits are the table's, and go in a hash of their own, with no NAME",
        ));
    }
    edit(&mut family.attributes, family_attributes(), &mut options)?;
    merge(&mut family.configuration, options.get("CONFIGURATION")?);
    options.finish()
}

pub(crate) fn edit_table(table: &mut TableDescriptor, mut options: Options) -> Result<()> {
    edit(&mut table.attributes, TABLE_ATTRIBUTES.into_iter(), &mut options)?;
    merge(&mut table.attributes, options.get("CONFIGURATION")?);
    options.get("TABLE_ATTRIBUTES")?.map_or(Ok(()), |inner| edit_table(table, inner))?;
    options.finish()
}

fn edit(
    attributes: &mut Attributes,
    known: impl Iterator<Item = &'static str>,
    options: &mut Options,
) -> Result<()> {
    for name in known {
        let Some(value) = options.get::<Bytes>(name)? else { continue };
        let text = String::from_utf8_lossy(&value);
        let upper = text.to_uppercase();
        let stored = match name {
            "TTL" if upper == "FOREVER" => FOREVER.to_string(),
            "TTL" => amount(name, &upper, &TIME_UNITS)?,
            "BLOCKSIZE" | "MAX_FILESIZE" | "MEMSTORE_FLUSHSIZE" => {
                amount(name, &upper, &SIZE_UNITS)?
            }
            "BLOOMFILTER"
            | "COMPRESSION"
            | "KEEP_DELETED_CELLS"
            | "DATA_BLOCK_ENCODING"
            | "DURABILITY" => upper,
            _ => text.into_owned(),
        };
        attributes.set(name, stored);
    }
    merge(attributes, options.get("METADATA")?);
    Ok(())
}

/// `nil` removes an attribute.
pub(crate) fn merge(attributes: &mut Attributes, pairs: Option<Options>) {
    for (name, value) in pairs.into_iter().flat_map(Options::pairs) {
        match value {
            Some(value) => attributes.set(name, value),
            None => attributes.remove(name),
        }
    }
}

/// A number, or numbers with units, such as `1 DAY 2 HOURS`. What follows in brackets repeats it.
fn amount(name: &str, text: &str, units: &[(&str, u64)]) -> Result<String> {
    let unit = units[1].0;
    let wrong =
        || Stop::usage(format!("{name} is '{text}', and must be a number, or such as '2 {unit}'"));
    let mut rest = text.split('(').next().unwrap_or_default().replace(' ', "");
    let mut sum = 0u64;
    while !rest.is_empty() {
        let number: String =
            rest.drain(..rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())).collect();
        let unit: String =
            rest.drain(..rest.find(|c: char| c.is_ascii_digit()).unwrap_or(rest.len())).collect();
        let size =
            units.iter().find(|known| known.0 == unit.trim_end_matches('S')).map(|known| known.1);
        let part = number.parse::<u64>().ok().zip(size.or(unit.is_empty().then_some(1)));
        sum = part
            .and_then(|(number, size)| number.checked_mul(size)?.checked_add(sum))
            .ok_or_else(wrong)?;
    }
    Ok(sum.to_string())
}
