//! A table's descriptor.

use easy_ext::ext;

use super::split_rule::SplitRule;
use super::{Attributes, FamilyDescriptor};
use crate::{Durability, Error, ErrorKind, Escaped, FamilyDescriptorExt, Result, TableName};

const DAY_MS: u64 = 24 * 60 * 60 * 1000;

/// The attribute that holds a table's design.
pub const DESIGN_ATTRIBUTE: &str = "rowhouse.design";
/// In a copy or a period table, the attribute that names the table with the design.
pub const OWNER_ATTRIBUTE: &str = "rowhouse.owner";
/// In a table with no design, the attribute with the number of buckets in front of its clients' keys.
pub const SALT_ATTRIBUTE: &str = "rowhouse.salt";

/// A table: its name, families and attributes.
///
/// The attributes that have an effect are HBase's `DURABILITY`, `READONLY`, `MAX_FILESIZE`,
/// `MEMSTORE_FLUSHSIZE`, `SPLIT_POLICY`, `SPLIT_ENABLED`, `MERGE_ENABLED`, `COMPACTION_ENABLED`,
/// `hbase.hregion.majorcompaction`, `hbase.hstore.compaction.min` and
/// `hbase.server.keyvalue.maxsize`. Others are kept.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct TableDescriptor {
    /// The table's name.
    pub name: TableName,
    /// HBase's attributes and configuration.
    pub attributes: Attributes,
    families: Vec<FamilyDescriptor>,
}

/// The attributes of a table that a store acts on, with HBase's defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableSettings {
    /// `SPLIT_ENABLED`, unless `SPLIT_POLICY` is HBase's `DisabledRegionSplitPolicy`: whether
    /// regions split without being asked to.
    pub auto_split: bool,
    /// `MERGE_ENABLED`: whether regions that a TTL has emptied merge without being asked to.
    pub auto_merge: bool,
    /// `COMPACTION_ENABLED`: whether files are compacted without being asked to.
    pub auto_compact: bool,
    /// `MAX_FILESIZE`: the size at which a region splits.
    pub region_bytes: Option<u64>,
    /// `MEMSTORE_FLUSHSIZE`: the size at which a family's memtable is flushed.
    pub flush_bytes: Option<u64>,
    /// `hbase.hregion.majorcompaction`: the period of major compactions, where 0 means none.
    pub major_compaction_ms: Option<u64>,
    /// `hbase.server.keyvalue.maxsize`: the largest cell, where 0 means any.
    pub max_cell_bytes: Option<u64>,
    /// `hbase.hstore.compaction.min`, for the families that do not set it.
    pub fewest_merged: Option<usize>,
    /// Whether it has a design or a salt, or is a part of a table that has, so that only a
    /// [trusted](crate::Backend::trusted) handle may change it.
    pub is_designed: bool,
    /// `READONLY`.
    pub read_only: bool,
    /// `DURABILITY`: for mutations that name none.
    pub durability: Durability,
}

impl TableDescriptor {
    /// A table with no family yet.
    pub fn new(name: TableName) -> Self {
        Self { name, attributes: Attributes::default(), families: Vec::new() }
    }

    /// Sets an attribute.
    #[must_use]
    pub fn with(mut self, attribute: &str, value: impl ToString) -> Self {
        self.attributes.set(attribute, value.to_string());
        self
    }

    /// Adds a family, or replaces the one of its name.
    #[must_use]
    pub fn with_family(mut self, family: FamilyDescriptor) -> Self {
        match self.position(&family.name) {
            Ok(index) => self.families[index] = family,
            Err(index) => self.families.insert(index, family),
        }
        self
    }

    /// Removes a family, if it is there.
    #[must_use]
    pub fn without_family(mut self, name: impl AsRef<[u8]>) -> Self {
        self.families.retain(|family| family.name != name.as_ref());
        self
    }

    fn refuse_family(&self, name: &[u8], why: &str) -> Error {
        let message = format!("Family '{}' {why} in table {}", Escaped(name), self.name);
        Error::new(ErrorKind::InvalidFamilyOperation, message)
    }

    /// The families, by name.
    pub fn families(&self) -> &[FamilyDescriptor] {
        &self.families
    }

    /// The family of that name.
    pub fn family(&self, name: impl AsRef<[u8]>) -> Option<&FamilyDescriptor> {
        self.position(name.as_ref()).ok().map(|index| &self.families[index])
    }

    #[inline]
    fn position(&self, name: &[u8]) -> Result<usize, usize> {
        self.families.binary_search_by(|family| crate::short::compare(&family.name, name))
    }
}

/// For Rowhouse's own crates.
#[ext(TableDescriptorExt)]
pub impl TableDescriptor {
    /// Where a region is split in place of `row`: at its prefix, if the table keeps the rows of one together.
    fn split_row<'a>(&self, row: &'a [u8]) -> &'a [u8] {
        SplitRule::of(&self.attributes).map_or(row, |rule| rule.apply(row))
    }

    /// Whether only the name is known. Under ACLs, HBase shows the rest to those who may alter the table.
    fn is_hidden(&self) -> bool {
        self.families.is_empty()
    }

    /// Adds a family, and refuses one that is there.
    fn add_family(self, family: FamilyDescriptor) -> Result<TableDescriptor> {
        match self.family(&family.name) {
            Some(_) => Err(self.refuse_family(&family.name, "already exists")),
            None => Ok(self.with_family(family)),
        }
    }

    /// Replaces a family, and refuses one that is not there.
    fn modify_family(self, family: FamilyDescriptor) -> Result<TableDescriptor> {
        match self.family(&family.name) {
            Some(_) => Ok(self.with_family(family)),
            None => Err(self.refuse_family(&family.name, "does not exist")),
        }
    }

    /// Removes a family, and refuses one that is not there or is the last.
    fn delete_family(self, name: &[u8]) -> Result<TableDescriptor> {
        match (self.family(name), self.families.len()) {
            (None, _) => Err(self.refuse_family(name, "does not exist")),
            (_, 1) => Err(self.refuse_family(name, "cannot be deleted, since it is the only one")),
            _ => Ok(self.without_family(name)),
        }
    }

    /// The place of a family in [`families`](Self::families), or the error for naming one that
    /// the table lacks.
    fn family_index(&self, name: &[u8]) -> Result<usize> {
        self.position(name).map_err(|_| {
            let names: Vec<_> =
                self.families.iter().map(|f| Escaped(&f.name).to_string()).collect();
            let name = Escaped(name);
            let table = &self.name;
            let names = names.join(", ");
            let message =
                format!("Column family {name} does not exist in table {table}, which has: {names}");
            Error::new(ErrorKind::NoSuchFamily, message)
        })
    }

    /// Refuses what a client would rely on, and a folder would not do.
    fn check_supported(&self) -> Result<()> {
        let is_built_in = |class: &[u8]| {
            let name = class.trim_ascii().strip_prefix(b"org.apache.hadoop.hbase.coprocessor.");
            matches!(name, Some(b"MultiRowMutationEndpoint" | b"AggregateImplementation"))
        };
        for (name, value) in self.attributes.iter() {
            let is_coprocessor = name.to_ascii_lowercase().starts_with(b"coprocessor$");
            let what = if is_coprocessor
                && !value.split(|&byte| byte == b'|').nth(1).is_some_and(is_built_in)
            {
                format!("the coprocessor {}: it runs no Java", Escaped(value))
            } else if name == "REGION_REPLICATION" && value != "1" {
                "region replicas: set REGION_REPLICATION to 1".to_owned()
            } else {
                continue;
            };
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("Rowhouse does not support {what}"),
            ));
        }
        Ok(())
    }

    /// Checks the whole descriptor and reads the table's attributes.
    fn settings(&self) -> Result<TableSettings> {
        let check = || {
            if self.families.is_empty() {
                return Err(Error::invalid("a table must have at least one column family"));
            }
            self.families.iter().try_for_each(|family| family.settings().map(drop))?;
            read_settings(&self.attributes)
        };
        check().map_err(|error| error.at(format_args!("table {}", self.name)))
    }
}

fn read_settings(attributes: &Attributes) -> Result<TableSettings> {
    SplitRule::of(attributes)?;
    let is_checked = attributes.flag("hbase.table.sanity.checks")?.unwrap_or(true);
    let durability = [
        ("USE_DEFAULT", Durability::Default),
        ("SKIP_WAL", Durability::SkipLog),
        ("ASYNC_WAL", Durability::Async),
        ("SYNC_WAL", Durability::Sync),
        ("FSYNC_WAL", Durability::Fsync),
    ];
    let at_least = |name, least| attributes.number(name, least..=i64::MAX as u64);
    let never_split = attributes
        .get("SPLIT_POLICY")
        .is_some_and(|policy| policy.ends_with(b".DisabledRegionSplitPolicy"));
    let major_compaction_ms = at_least("hbase.hregion.majorcompaction", 0)?.unwrap_or(7 * DAY_MS);
    let max_cell_bytes = at_least("hbase.server.keyvalue.maxsize", 0)?.unwrap_or(10 << 20);
    Ok(TableSettings {
        auto_split: attributes.flag("SPLIT_ENABLED")?.unwrap_or(true) && !never_split,
        auto_merge: attributes.flag("MERGE_ENABLED")?.unwrap_or(true),
        auto_compact: attributes.flag("COMPACTION_ENABLED")?.unwrap_or(true),
        region_bytes: at_least("MAX_FILESIZE", if is_checked { 2 << 20 } else { 1 })?,
        flush_bytes: at_least("MEMSTORE_FLUSHSIZE", if is_checked { 1 << 20 } else { 1 })?,
        major_compaction_ms: Some(major_compaction_ms).filter(|&period| period != 0),
        max_cell_bytes: Some(max_cell_bytes).filter(|&limit| limit != 0),
        fewest_merged: crate::descriptor::family::fewest_merged(attributes)?,
        is_designed: [DESIGN_ATTRIBUTE, OWNER_ATTRIBUTE, SALT_ATTRIBUTE]
            .iter()
            .any(|name| attributes.get(name).is_some()),
        read_only: attributes.flag("READONLY")?.unwrap_or(false),
        durability: attributes.choice("DURABILITY", &durability)?.unwrap_or_default(),
    })
}
