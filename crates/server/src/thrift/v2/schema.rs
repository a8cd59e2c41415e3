//! Names and descriptors, in both directions.

use rowhouse_model::{
    Attributes, Bytes, FamilyDescriptor, FamilyDescriptorExt, Namespace, TableDescriptor,
    TableDescriptorExt, TableName,
};

use crate::gateway::arguments::table_name;
use crate::gateway::context::shown_attributes;
use crate::gateway::fault::{Fault, Result};
use crate::thrift::{Map, structs};

/// The words of enumerations, by their codes.
const BLOOM: &[&str] = &["NONE", "ROW", "ROWCOL", "ROWPREFIX_FIXED_LENGTH"];
const COMPRESSION: &[&str] = &["LZO", "GZ", "NONE", "SNAPPY", "LZ4", "BZIP2", "ZSTD"];
const ENCODING: &[&str] = &["NONE", "", "PREFIX", "DIFF", "FAST_DIFF", "", "", "ROW_INDEX_V1"];
const KEEP_DELETED: &[&str] = &["FALSE", "TRUE", "TTL"];
const DURABILITY: &[&str] = &["USE_DEFAULT", "SKIP_WAL", "ASYNC_WAL", "SYNC_WAL", "FSYNC_WAL"];

structs! {
    TTableName { 1 namespace: Option<Bytes>, 2 qualifier: Bytes, }
    TTableDescriptor {
        1 name: TTableName, 2 families: Option<Vec<TColumnFamilyDescriptor>>,
        3 attributes: Option<Map>, 4 durability: Option<i32>,
    }
    TNamespaceDescriptor { 1 name: String, 2 configuration: Option<Map>, }
}

/// Declares the family's descriptor, most of whose fields repeat one of its attributes.
macro_rules! family_descriptor {
    ($($id:literal $field:ident: $type:ty = $attribute:literal $(in $words:ident)?,)*) => {
        structs! {
            TColumnFamilyDescriptor {
                1 name: Bytes, 2 attributes: Option<Map>, 3 configuration: Option<Map>,
                $($id $field: Option<$type>,)*
            }
        }

        impl TColumnFamilyDescriptor {
            pub(super) fn into_model(self) -> Result<FamilyDescriptor> {
                let mut family = FamilyDescriptor::new(self.name);
                family.attributes = Map::attributes(self.attributes);
                family.configuration = Map::attributes(self.configuration);
                $(if let Some(value) = self.$field {
                    $(let value = word($words, value, $attribute)?;)?
                    family = family.with($attribute, value);
                })*
                Ok(family)
            }

            fn of(family: &FamilyDescriptor) -> Self {
                let mut all = family.attributes_or_defaults();
                let attributes = Map::of(&all);
                // The only field whose default is neither among those nor zero.
                all.set("COMPRESS_TAGS", family.attributes.get("COMPRESS_TAGS").unwrap_or(b"true"));
                Self {
                    name: family.name.clone(),
                    attributes,
                    configuration: Map::of(&family.configuration),
                    $($field: Some(family_descriptor!(@read all $attribute $($words)?)),)*
                }
            }
        }
    };
    (@read $all:ident $attribute:literal) => {
        $all.parsed::<String>($attribute).and_then(|text| text.to_lowercase().parse().ok()).unwrap_or_default()
    };
    (@read $all:ident $attribute:literal $words:ident) => { code($words, &$all, $attribute) };
}

family_descriptor! {
    4 block_bytes: i32 = "BLOCKSIZE",
    5 bloom: i32 = "BLOOMFILTER" in BLOOM,
    6 compression: i32 = "COMPRESSION" in COMPRESSION,
    7 replication: i16 = "DFS_REPLICATION",
    8 encoding: i32 = "DATA_BLOCK_ENCODING" in ENCODING,
    9 keep_deleted: i32 = "KEEP_DELETED_CELLS" in KEEP_DELETED,
    10 max_versions: i32 = "VERSIONS",
    11 min_versions: i32 = "MIN_VERSIONS",
    12 scope: i32 = "REPLICATION_SCOPE",
    13 ttl: i32 = "TTL",
    14 is_cached: bool = "BLOCKCACHE",
    15 caches_blooms: bool = "CACHE_BLOOMS_ON_WRITE",
    16 caches_data: bool = "CACHE_DATA_ON_WRITE",
    17 caches_indexes: bool = "CACHE_INDEX_ON_WRITE",
    18 compresses_tags: bool = "COMPRESS_TAGS",
    19 evicts_on_close: bool = "EVICT_BLOCKS_ON_CLOSE",
    20 in_memory: bool = "IN_MEMORY",
}

fn word(words: &[&'static str], code: i32, attribute: &str) -> Result<&'static str> {
    let word = words.get(code as usize).copied().filter(|word| !word.is_empty());
    word.ok_or_else(|| Fault::illegal(format!("{code} is not a code of any {attribute}")))
}

fn code(words: &[&str], attributes: &Attributes, attribute: &str) -> i32 {
    let value = attributes.get(attribute).unwrap_or(b"-");
    let is_it = |word: &&str| !word.is_empty() && word.as_bytes().eq_ignore_ascii_case(value);
    // `GZIP` is another name of `GZ`.
    words.iter().position(is_it).unwrap_or(value.eq_ignore_ascii_case(b"GZIP").into()) as i32
}

impl TTableName {
    pub(super) fn into_model(self) -> Result<TableName> {
        match self.namespace.filter(|namespace| !namespace.is_empty()) {
            Some(namespace) => table_name(&[namespace, self.qualifier].join(&b':')),
            None => table_name(&self.qualifier),
        }
    }

    pub(super) fn of(name: &TableName) -> Self {
        let [namespace, qualifier] = [name.namespace(), name.qualifier()].map(str::to_owned);
        Self { namespace: Some(namespace.into()), qualifier: qualifier.into() }
    }
}

impl TTableDescriptor {
    pub(super) fn into_model(self) -> Result<TableDescriptor> {
        let mut table = TableDescriptor::new(self.name.into_model()?);
        table.attributes = Map::attributes(self.attributes);
        if let Some(code) = self.durability {
            table = table.with("DURABILITY", word(DURABILITY, code, "DURABILITY")?);
        }
        let mut families = self.families.into_iter().flatten();
        families.try_fold(table, |table, family| {
            table.add_family(family.into_model()?).map_err(Fault::illegal)
        })
    }

    pub(super) fn of(table: &TableDescriptor) -> Self {
        Self {
            name: TTableName::of(&table.name),
            families: Some(table.families().iter().map(TColumnFamilyDescriptor::of).collect()),
            attributes: Map::of(&shown_attributes(table)),
            durability: Some(code(DURABILITY, &table.attributes, "DURABILITY")),
        }
    }
}

impl TNamespaceDescriptor {
    pub(super) fn into_model(self) -> Result<Namespace> {
        let mut namespace = Namespace::new(&self.name).map_err(Fault::illegal)?;
        namespace.configuration = Map::attributes(self.configuration);
        Ok(namespace)
    }

    pub(super) fn of(namespace: &Namespace) -> Self {
        Self { name: namespace.name.clone(), configuration: Map::of(&namespace.configuration) }
    }
}
