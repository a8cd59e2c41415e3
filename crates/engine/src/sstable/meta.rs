//! What the manifest knows of a data file, which is enough to skip it unopened.

use std::fmt;

use rowhouse_model::{Bytes, KeyRange, TimeRange, Timestamp};

use crate::codec::{Decoded, Decoder, Encode};
use crate::entry::Seq;

/// Never reused within a database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FileId(pub(crate) u64);

impl FileId {
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let id = Self(name.strip_suffix(".data")?.parse().ok()?);
        (id.to_string() == name).then_some(id)
    }
}

/// The file's name.
impl fmt::Display for FileId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:06}.data", self.0)
    }
}

/// The timestamps in a block or a file: `signed oldest, signed newest, varint tombstones`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Times {
    pub(crate) oldest: Timestamp,
    pub(crate) newest: Timestamp,
    pub(crate) tombstones: u64,
}

impl Times {
    pub(crate) const EMPTY: Self =
        Self { oldest: Timestamp::MAX, newest: Timestamp::MIN, tombstones: 0 };

    /// Whether a read of `range` could be changed by these cells. A tombstone newer than the range
    /// still hides cells in it.
    #[inline]
    pub(crate) fn matter_to(self, range: TimeRange) -> bool {
        self.newest >= range.from && (self.oldest < range.to || self.tombstones > 0)
    }

    #[inline]
    pub(crate) fn lie_within(self, range: TimeRange) -> bool {
        range.from <= self.oldest && self.newest < range.to
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        self.oldest = self.oldest.min(other.oldest);
        self.newest = self.newest.max(other.newest);
        self.tombstones += other.tombstones;
    }

    pub(super) fn encode(self, out: &mut Vec<u8>) {
        out.put_signed(self.oldest);
        out.put_signed(self.newest);
        out.put_varint(self.tombstones);
    }

    pub(super) fn decode(decoder: &mut Decoder<'_>) -> Decoded<Self> {
        Ok(Self {
            oldest: decoder.signed()?,
            newest: decoder.signed()?,
            tombstones: decoder.varint()?,
        })
    }
}

/// Encoded as its fields are declared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FileMeta {
    pub(crate) id: FileId,
    pub(crate) bytes: u64,
    /// XXH3 of the whole file.
    pub(crate) checksum: u64,
    pub(crate) first_row: Bytes,
    pub(crate) last_row: Bytes,
    pub(crate) times: Times,
    pub(crate) oldest_put: Timestamp,
    /// The last moment at which the cells' own TTLs let all of them be read.
    pub(crate) all_live_until: Timestamp,
    /// And any of them.
    pub(crate) any_live_until: Timestamp,
    /// The sequence number of the bulk load that brought the file, or 0. It is added to those in
    /// the blocks.
    pub(crate) base_seq: Seq,
    /// The lowest sequence number in the blocks.
    pub(crate) first_seq: Seq,
}

impl FileMeta {
    pub(super) fn lies_within(&self, range: &KeyRange) -> bool {
        range.start <= self.first_row && range.ends_after(&self.last_row)
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.id.0);
        out.put_varint(self.bytes);
        out.put_u64(self.checksum);
        out.put_bytes(&self.first_row);
        out.put_bytes(&self.last_row);
        self.times.encode(out);
        out.put_signed(self.oldest_put);
        out.put_signed(self.all_live_until);
        out.put_signed(self.any_live_until);
        out.put_varint(self.base_seq);
        out.put_varint(self.first_seq);
    }

    pub(crate) fn decode(decoder: &mut Decoder<'_>) -> Decoded<Self> {
        Ok(Self {
            id: FileId(decoder.varint()?),
            bytes: decoder.counter()?,
            checksum: decoder.u64()?,
            first_row: Bytes::copy_from_slice(decoder.bytes()?),
            last_row: Bytes::copy_from_slice(decoder.bytes()?),
            times: Times::decode(decoder)?,
            oldest_put: decoder.signed()?,
            all_live_until: decoder.signed()?,
            any_live_until: decoder.signed()?,
            base_seq: decoder.counter()?,
            first_seq: decoder.counter()?,
        })
    }
}
