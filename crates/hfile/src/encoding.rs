//! The cells of a data block, under each of HBase's encodings.
//!
//! ```text
//! key          = u16 row length, row, u8 family length, family, qualifier, i64 timestamp, u8 kind
//! plain cell   = u32 key length, u32 value length, key, value, [u16 length, tags], [sequence]
//! ROW_INDEX_V1 = u16 7, plain cells, an index, u32 length of the cells
//! the others   = u16 id, u32, [family], (a key and value by the cell before, [varint length, tags], [sequence])…
//! ```
//! The file says whether there are tags and sequence numbers.

use std::ops::Range;

use bytes::Buf;
use rowhouse_model::{Cell, CellKind};

use crate::tags::{Dictionary, Tags};
use crate::{Fault, Parsed, take, varint};

/// The timestamp and the kind.
const KEY_TAIL: usize = 9;

#[derive(Clone, Copy, Default, PartialEq)]
enum Encoding {
    #[default]
    Plain,
    Prefix,
    Diff,
    FastDiff,
}

/// What follows each value in a file.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extras {
    pub tags: bool,
    pub tags_are_compressed: bool,
    pub sequence: bool,
}

/// A cell's key, taken apart.
#[derive(Clone)]
pub(crate) struct Key {
    bytes: Vec<u8>,
    row_end: usize,
    family_end: usize,
    timestamp: i64,
    kind: CellKind,
}

impl Default for Key {
    /// One that comes before all others.
    fn default() -> Self {
        Self {
            bytes: vec![0; 3 + KEY_TAIL],
            row_end: 2,
            family_end: 3,
            timestamp: 0,
            kind: CellKind::Put,
        }
    }
}

impl Key {
    pub(crate) fn of(bytes: &[u8]) -> Parsed<Self> {
        let mut key = Self { bytes: bytes.to_vec(), ..Self::default() };
        key.parse().map(|()| key)
    }

    #[inline]
    fn parse(&mut self) -> Parsed<()> {
        let (mut head, &[timestamp @ .., kind]) =
            self.bytes.split_last_chunk::<KEY_TAIL>().ok_or_else(Fault::cut_short)?;
        let row = head.try_get_u16()?.into();
        take(&mut head, row)?;
        let family = head.try_get_u8()?.into();
        take(&mut head, family)?;
        self.row_end = 2 + row;
        self.family_end = self.row_end + 1 + family;
        self.timestamp = i64::from_be_bytes(timestamp);
        self.kind = CellKind::from_code(kind)
            .ok_or_else(|| Fault::damage(format!("{kind} is not a kind of cell")))?;
        if row == 0 { Err(Fault::damage("a cell has no row")) } else { Ok(()) }
    }

    #[inline]
    pub(crate) fn with<'a>(&'a self, value: &'a [u8]) -> Cell<'a> {
        let Self { ref bytes, row_end, family_end, timestamp, kind } = *self;
        let qualifier = &bytes[family_end..bytes.len() - KEY_TAIL];
        Cell {
            row: &bytes[2..row_end],
            family: &bytes[row_end + 1..family_end],
            qualifier,
            timestamp,
            kind,
            value,
        }
    }
}

/// HBase's order of cells.
#[inline]
pub(crate) fn compare(a: &Cell<'_>, b: &Cell<'_>) -> std::cmp::Ordering {
    (a.row, a.family, a.qualifier, b.timestamp, b.kind).cmp(&(
        b.row,
        b.family,
        b.qualifier,
        a.timestamp,
        a.kind,
    ))
}

/// Goes through the cells of one block after another.
#[derive(Default)]
pub(crate) struct Cells {
    block: Vec<u8>,
    /// How much of the block has been read.
    at: usize,
    encoding: Encoding,
    /// With its length, once DIFF or FAST_DIFF has given it.
    family: Vec<u8>,
    dictionary: Dictionary,
    key: Key,
    previous: Key,
    value: Range<usize>,
    pub tags: Tags,
    pub sequence: i64,
}

impl Cells {
    pub(crate) fn start(&mut self, mut block: Vec<u8>, is_encoded: bool) -> Parsed<()> {
        let mut rest = &block[..];
        let id = if is_encoded { rest.try_get_u16()? } else { 0 };
        self.encoding = match id {
            0 | 7 => Encoding::Plain,
            2 => Encoding::Prefix,
            3 => Encoding::Diff,
            4 => Encoding::FastDiff,
            6 => {
                return Err(Fault::unsupported(
                    "PREFIX_TREE is not supported: in HBase, alter the family to another encoding, run major_compact, and export it again",
                ));
            }
            _ => return Err(Fault::damage(format!("{id} is not an encoding"))),
        };
        if self.encoding != Encoding::Plain {
            take(&mut rest, 4)?;
        }
        self.family.clear();
        if self.encoding == Encoding::Diff {
            let length = 1 + usize::from({ rest }.try_get_u8()?);
            self.family.extend(take(&mut rest, length)?);
        }
        self.at = block.len() - rest.len();
        if id == 7 {
            let length = u32::from_be_bytes(*rest.last_chunk().ok_or_else(Fault::cut_short)?);
            block.truncate(self.at + take(&mut rest, length as usize)?.len());
        }
        self.block = block;
        self.value = 0..0;
        self.dictionary.clear();
        Ok(())
    }

    /// Moves to the block's next cell, if it has one.
    #[inline]
    pub(crate) fn advance(&mut self, extras: Extras) -> Parsed<bool> {
        let mut rest = &self.block[self.at..];
        if rest.is_empty() {
            return Ok(false);
        }
        std::mem::swap(&mut self.key, &mut self.previous);
        let mut decoder =
            KeyDecoder { rest: &mut rest, key: &mut self.key.bytes, previous: &self.previous };
        decoder.key.clear();
        let value = match self.encoding {
            Encoding::Plain => decoder.plain().map(Some),
            Encoding::Prefix => decoder.prefix().map(Some),
            Encoding::Diff => decoder.diff(&self.family, self.value.len()).map(Some),
            Encoding::FastDiff => decoder.fast_diff(&self.family, self.value.len()),
        }?;
        self.key.parse()?;
        if self.family.is_empty() {
            self.family.extend(&self.key.bytes[self.key.row_end..self.key.family_end]);
        }
        if let Some(length) = value {
            let start = self.block.len() - rest.len();
            self.value = start..start + take(&mut rest, length)?.len();
        }
        if extras.tags {
            let is_plain = self.encoding == Encoding::Plain;
            let length = if is_plain { rest.try_get_u16()?.into() } else { varint(&mut rest)? };
            self.tags = match extras.tags_are_compressed && !is_plain {
                true => self.dictionary.read(&mut rest, length)?,
                false => Tags::read(take(&mut rest, length)?)?,
            };
        }
        if extras.sequence {
            self.sequence = hadoop_long(&mut rest)?;
        }
        self.at = self.block.len() - rest.len();
        if compare(&self.previous.with(&[]), &self.cell()).is_gt() {
            return Err(Fault::damage("the cells are out of order"));
        }
        Ok(true)
    }

    /// The one that [`advance`](Self::advance) moved to.
    #[inline]
    pub(crate) fn cell(&self) -> Cell<'_> {
        self.key.with(&self.block[self.value.clone()])
    }
}

/// Each encoding builds a key, and returns the length of the value that comes next.
struct KeyDecoder<'a, 'b> {
    rest: &'a mut &'b [u8],
    key: &'a mut Vec<u8>,
    previous: &'a Key,
}

impl KeyDecoder<'_, '_> {
    fn plain(&mut self) -> Parsed<usize> {
        let key = self.rest.try_get_u32()? as usize;
        let value = self.rest.try_get_u32()? as usize;
        self.fill_to(key).map(|()| value)
    }

    /// The lengths of the key's own part, of the value, and of the part that is as before.
    fn prefix(&mut self) -> Parsed<usize> {
        let own = varint(self.rest)?;
        let value = varint(self.rest)?;
        self.shared_start()?;
        self.key.extend(take(self.rest, own)?);
        Ok(value)
    }

    /// Flags, from the lowest bit: the same key length, value length and kind as before, a timestamp
    /// that is a difference, three bits of its bytes less one, and its sign.
    fn diff(&mut self, family: &[u8], previous_value: usize) -> Parsed<usize> {
        let flags = self.rest.try_get_u8()?;
        let has = |bit: u8| flags >> bit & 1 == 1;
        let key = self.length(has(0), self.previous.bytes.len())?;
        let value = self.length(has(1), previous_value)?;
        self.up_to_tail(key, family)?;
        let number = self.rest.try_get_uint_le(1 + usize::from(flags >> 4 & 7))? as i64;
        let number = if has(7) { number.wrapping_neg() } else { number };
        let timestamp = if has(3) { self.previous.timestamp.wrapping_sub(number) } else { number };
        self.key.extend(timestamp.to_be_bytes());
        self.kind(has(2)).map(|()| value)
    }

    /// Flags, from the lowest bit: three bits of how many of the timestamp's bytes are as before, and
    /// the same key length, value length, kind and value. `None` is the same value.
    fn fast_diff(&mut self, family: &[u8], previous_value: usize) -> Parsed<Option<usize>> {
        let flags = self.rest.try_get_u8()?;
        let has = |bit: u8| flags >> bit & 1 == 1;
        let key = self.length(has(3), self.previous.bytes.len())?;
        let value = self.length(has(4), previous_value)?;
        self.up_to_tail(key, family)?;
        self.key.extend(&self.previous.timestamp.to_be_bytes()[..usize::from(flags & 7)]);
        self.fill_to(key - 1)?;
        self.kind(has(5)).map(|()| Some(value).filter(|_| !has(6)))
    }

    fn length(&mut self, is_same: bool, before: usize) -> Parsed<usize> {
        if is_same { Ok(before) } else { varint(self.rest) }
    }

    fn kind(&mut self, is_same: bool) -> Parsed<()> {
        let kind = if is_same { self.previous.kind as u8 } else { self.rest.try_get_u8()? };
        self.key.push(kind);
        Ok(())
    }

    fn shared_start(&mut self) -> Parsed<()> {
        let length = varint(self.rest)?;
        self.key.extend(take(&mut &self.previous.bytes[..], length)?);
        Ok(())
    }

    /// A cell that starts a row leaves out the family, once that is known.
    fn up_to_tail(&mut self, key: usize, family: &[u8]) -> Parsed<()> {
        self.shared_start()?;
        let shared = self.key.len();
        self.fill_to(shared.max(2))?;
        let row_end = 2 + usize::from((&self.key[..]).get_u16());
        if shared < row_end {
            self.fill_to(row_end)?;
            self.key.extend(family);
        }
        self.fill_to(key.saturating_sub(KEY_TAIL))
    }

    #[inline]
    fn fill_to(&mut self, length: usize) -> Parsed<()> {
        let missing = length.checked_sub(self.key.len()).ok_or_else(Fault::cut_short)?;
        self.key.extend_from_slice(take(self.rest, missing)?);
        Ok(())
    }
}

/// The first byte is a small number itself, or says how many follow and with what sign.
#[inline]
fn hadoop_long(rest: &mut &[u8]) -> Parsed<i64> {
    Ok(match rest.try_get_i8()? {
        first @ -120..=-113 => rest.try_get_uint((-112 - first) as usize)? as i64,
        first @ ..=-121 => !rest.try_get_uint((-120 - first) as usize)? as i64,
        small => small.into(),
    })
}
