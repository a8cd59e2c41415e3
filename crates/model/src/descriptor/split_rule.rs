//! HBase's ways of keeping rows with one prefix in one region.

use super::Attributes;
use crate::{Error, ErrorKind, Escaped, Result};

const RESTRICTION: &str = "hbase.regionserver.region.split_restriction";
/// These differ only in the sizes at which they split.
const POLICIES: [&str; 5] = [
    "ConstantSizeRegion",
    "IncreasingToUpperBoundRegion",
    "Stepping",
    "BusyRegion",
    "DisabledRegion",
];

pub(super) enum SplitRule<'a> {
    Anywhere,
    AfterBytes(usize),
    Before(&'a [u8]),
}

impl<'a> SplitRule<'a> {
    pub(super) fn of(attributes: &'a Attributes) -> Result<Self> {
        let length = |name: &str| {
            Ok(attributes
                .number(name, 1..=i32::MAX as u64)?
                .map_or(Self::Anywhere, |length| Self::AfterBytes(length as usize)))
        };
        let delimiter = |name: &str| {
            Ok(attributes
                .get(name)
                .filter(|text| !text.is_empty())
                .map_or(Self::Anywhere, Self::Before))
        };
        let class = attributes.get("SPLIT_POLICY");
        let policy = class.and_then(|class| {
            class
                .strip_prefix(b"org.apache.hadoop.hbase.regionserver.")?
                .strip_suffix(b"SplitPolicy")
        });
        let kinds = [("None", 0), ("KeyPrefix", 1), ("DelimitedKeyPrefix", 2)];
        match (attributes.choice(&format!("{RESTRICTION}.type"), &kinds)?, policy) {
            (Some(1), _) => length(&format!("{RESTRICTION}.prefix_length")),
            (Some(2), _) => delimiter(&format!("{RESTRICTION}.delimiter")),
            (_, Some(b"KeyPrefixRegion")) => length("KeyPrefixRegionSplitPolicy.prefix_length"),
            (_, Some(b"DelimitedKeyPrefixRegion")) => {
                delimiter("DelimitedKeyPrefixRegionSplitPolicy.delimiter")
            }
            _ if class.is_none()
                || POLICIES.iter().any(|known| policy == Some(known.as_bytes())) =>
            {
                Ok(Self::Anywhere)
            }
            _ => Err(Error::new(
                ErrorKind::Unsupported,
                format!(
                    "the SPLIT_POLICY {} is not supported: use one of HBase's own",
                    Escaped(class.unwrap_or_default())
                ),
            )),
        }
    }

    pub(super) fn apply<'r>(&self, row: &'r [u8]) -> &'r [u8] {
        let length = match *self {
            Self::Anywhere => None,
            Self::AfterBytes(length) => Some(length),
            Self::Before(delimiter) => row.windows(delimiter.len()).position(|it| it == delimiter),
        };
        length.and_then(|length| row.get(..length)).unwrap_or(row)
    }
}
