//! A column family's descriptor.

use std::time::Duration;

use bytes::Bytes;
use easy_ext::ext;

use super::Attributes;
use crate::name::check_family_name;
use crate::{Error, Escaped, Result};

/// HBase's `TTL` for cells that never expire, and its largest `VERSIONS`.
const FOREVER: u64 = i32::MAX as u64;

/// In a family whose `TTL` was raised, the oldest timestamp that the earlier one had not expired.
pub const EXPIRED_BEFORE_ATTRIBUTE: &str = "rowhouse.expired_before";

/// A column family: its name and attributes.
///
/// The attributes that have an effect are HBase's `VERSIONS`, `MIN_VERSIONS`, `TTL` (in seconds),
/// `KEEP_DELETED_CELLS`, `NEW_VERSION_BEHAVIOR`, `COMPRESSION`, `BLOOMFILTER`, `BLOCKSIZE`,
/// `BLOCKCACHE` and `hbase.hstore.compaction.min`. Others are kept.
///
/// ```
/// # use rowhouse_model::FamilyDescriptor;
/// let family = FamilyDescriptor::new("d").with("VERSIONS", 3).with("TTL", 86_400);
/// assert_eq!(family.attributes.parsed("TTL"), Some(86_400));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct FamilyDescriptor {
    /// The family's name.
    pub name: Bytes,
    /// HBase's attributes.
    pub attributes: Attributes,
    /// HBase's per-family configuration, which is kept.
    pub configuration: Attributes,
}

/// The attributes of a family that a store acts on, with HBase's defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FamilySettings {
    /// `VERSIONS`: how many versions of a column are kept.
    pub max_versions: u32,
    /// `MIN_VERSIONS`: how many of them outlive the TTL.
    pub min_versions: u32,
    /// `TTL`, which is given in seconds.
    pub ttl_ms: Option<i64>,
    /// [`EXPIRED_BEFORE_ATTRIBUTE`]: older cells have expired, whatever the TTL.
    pub expired_before: Option<i64>,
    /// `KEEP_DELETED_CELLS`.
    pub keep_deleted: KeepDeleted,
    /// `NEW_VERSION_BEHAVIOR`: tombstones hide only earlier writes, and a version that was pushed out
    /// never returns.
    pub new_version_behavior: bool,
    /// `COMPRESSION`.
    pub compression: Compression,
    /// `BLOOMFILTER`.
    pub bloom: BloomType,
    /// `BLOCKSIZE`.
    pub block_bytes: u32,
    /// `BLOCKCACHE`: whether blocks that are read go into the cache.
    pub cache_blocks: bool,
    /// `hbase.hstore.compaction.min`, as an attribute or in the configuration: the fewest runs of
    /// files that a minor compaction merges.
    pub fewest_merged: Option<usize>,
}

/// Whether a read of the past sees cells that a later tombstone hides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeepDeleted {
    /// It does not.
    No,
    /// It does, until the cells expire or are pushed out.
    Yes,
    /// It does, until the tombstone expires.
    UntilTtl,
}

/// How a family's blocks are compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Compression {
    None,
    Lz4,
    Snappy,
    Gzip,
    Zstd,
}

/// What a family's Bloom filters can rule out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BloomType {
    /// Nothing.
    None,
    /// Rows.
    Row,
    /// Rows, and single columns of them.
    RowColumn,
}

impl FamilyDescriptor {
    /// A family with HBase's defaults.
    pub fn new(name: impl AsRef<[u8]>) -> Self {
        let name = Bytes::copy_from_slice(name.as_ref());
        Self { name, attributes: Attributes::default(), configuration: Attributes::default() }
    }

    /// Keeps this many versions of each column, instead of one.
    #[must_use]
    pub fn with_versions(self, versions: u32) -> Self {
        self.with("VERSIONS", versions.min(i32::MAX as u32))
    }

    /// Lets cells expire this long after their timestamps, rounded up to seconds.
    #[must_use]
    pub fn with_ttl(self, ttl: Duration) -> Self {
        self.with("TTL", ttl.as_nanos().div_ceil(1_000_000_000).min(i32::MAX as u128))
    }

    /// Sets an attribute, by HBase's name in capitals. One that means nothing here is only kept.
    #[must_use]
    pub fn with(mut self, attribute: &str, value: impl ToString) -> Self {
        self.attributes.set(attribute, value.to_string());
        self
    }
}

/// For Rowhouse's own crates.
#[ext(FamilyDescriptorExt)]
pub impl FamilyDescriptor {
    /// The attributes that HBase shows for every family, in its order, with their defaults.
    const DEFAULTS: [(&str, &str); 11] = [
        ("VERSIONS", "1"),
        ("KEEP_DELETED_CELLS", "FALSE"),
        ("DATA_BLOCK_ENCODING", "NONE"),
        ("TTL", "2147483647"),
        ("MIN_VERSIONS", "0"),
        ("REPLICATION_SCOPE", "0"),
        ("BLOOMFILTER", "ROW"),
        ("IN_MEMORY", "false"),
        ("COMPRESSION", "NONE"),
        ("BLOCKCACHE", "true"),
        ("BLOCKSIZE", "65536"),
    ];

    /// Its attributes, and the [`DEFAULTS`](Self::DEFAULTS) of those that it lacks.
    fn attributes_or_defaults(&self) -> Attributes {
        let defaults = Self::DEFAULTS.map(|(name, value)| (name.as_bytes(), value.as_bytes()));
        let own = self.attributes.iter().map(|(name, value)| (&name[..], &value[..]));
        defaults.into_iter().chain(own).collect()
    }

    /// Checks the name and reads the attributes.
    fn settings(&self) -> Result<FamilySettings> {
        check_family_name(&self.name)?;
        read_settings(self)
            .map_err(|error| error.at(format_args!("family {}", Escaped(&self.name))))
    }
}

pub(super) fn fewest_merged(attributes: &Attributes) -> Result<Option<usize>> {
    Ok(attributes
        .number("hbase.hstore.compaction.min", 0..=FOREVER)?
        .map(|runs| runs.max(2) as usize))
}

fn read_settings(
    FamilyDescriptor { attributes, configuration, .. }: &FamilyDescriptor,
) -> Result<FamilySettings> {
    use BloomType as B;
    use Compression as C;
    use KeepDeleted as K;
    let keep_deleted = [("FALSE", K::No), ("TRUE", K::Yes), ("TTL", K::UntilTtl)];
    let compression = [
        ("NONE", C::None),
        ("LZ4", C::Lz4),
        ("SNAPPY", C::Snappy),
        ("GZ", C::Gzip),
        ("GZIP", C::Gzip),
        ("ZSTD", C::Zstd),
    ];
    // A filter of whole rows rules out every get that one of row prefixes would.
    let bloom = [
        ("NONE", B::None),
        ("ROW", B::Row),
        ("ROWCOL", B::RowColumn),
        ("ROWPREFIX_FIXED_LENGTH", B::Row),
    ];
    let ttl = attributes.number("TTL", 1..=FOREVER)?.filter(|&seconds| seconds != FOREVER);
    let settings = FamilySettings {
        max_versions: attributes.number("VERSIONS", 1..=FOREVER)?.unwrap_or(1) as u32,
        min_versions: attributes.number("MIN_VERSIONS", 0..=FOREVER)?.unwrap_or(0) as u32,
        ttl_ms: ttl.map(|seconds| seconds as i64 * 1000),
        expired_before: attributes.parsed(EXPIRED_BEFORE_ATTRIBUTE),
        keep_deleted: attributes.choice("KEEP_DELETED_CELLS", &keep_deleted)?.unwrap_or(K::No),
        new_version_behavior: attributes.flag("NEW_VERSION_BEHAVIOR")?.unwrap_or(false),
        compression: attributes.choice("COMPRESSION", &compression)?.unwrap_or(C::None),
        bloom: attributes.choice("BLOOMFILTER", &bloom)?.unwrap_or(B::Row),
        block_bytes: attributes.number("BLOCKSIZE", 1 << 10..=16 << 20)?.unwrap_or(64 << 10) as u32,
        cache_blocks: attributes.flag("BLOCKCACHE")?.unwrap_or(true),
        fewest_merged: fewest_merged(configuration)?.or(fewest_merged(attributes)?),
    };
    if settings.min_versions > settings.max_versions {
        return Err(Error::invalid(format!(
            "MIN_VERSIONS is {}, and must not be above VERSIONS, which is {}",
            settings.min_versions, settings.max_versions
        )));
    }
    if attributes.get("ENCRYPTION").is_some() {
        let message = "ENCRYPTION is not supported: keep the database on an encrypted disk instead";
        return Err(Error::new(crate::ErrorKind::Unsupported, message));
    }
    Ok(settings)
}
