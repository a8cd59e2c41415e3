//! The tags of a cell.
//!
//! ```text
//! plain      = (u16 length, u8 type, value)…
//! compressed = (0xFF, varint length, u8 type, value | u16 place in the block's dictionary)…
//! ```

use bytes::Buf;

use crate::{Fault, Parsed, take, varint};

const DICTIONARY_ENTRIES: usize = 127;

/// What a cell's tags mean.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tags {
    pub ttl_ms: Option<u64>,
    /// The value names the MOB file that has the real one.
    pub is_mob_reference: bool,
    /// An ACL or a visibility label limits who may read it.
    pub has_label: bool,
    /// It has a tag that only a coprocessor knows.
    pub has_other: bool,
}

impl Tags {
    #[inline]
    pub(crate) fn read(mut bytes: &[u8]) -> Parsed<Self> {
        let mut tags = Self::default();
        while !bytes.is_empty() {
            let length = bytes.try_get_u16()?.into();
            tags = tags.and(Self::one(take(&mut bytes, length)?)?);
        }
        Ok(tags)
    }

    fn one(mut tag: &[u8]) -> Parsed<Self> {
        let mut tags = Self::default();
        match tag.try_get_u8()? {
            1 | 2 | 4 | 7 => tags.has_label = true,
            5 => tags.is_mob_reference = true,
            // The table of a MOB file, which a snapshot's manifest tells too.
            6 => {}
            8 => tags.ttl_ms = Some(tag.try_get_i64()?.max(0) as u64),
            _ => tags.has_other = true,
        }
        Ok(tags)
    }

    /// As in HBase, the first TTL counts.
    fn and(self, later: Self) -> Self {
        Self {
            ttl_ms: self.ttl_ms.or(later.ttl_ms),
            is_mob_reference: self.is_mob_reference || later.is_mob_reference,
            has_label: self.has_label || later.has_label,
            has_other: self.has_other || later.has_other,
        }
    }
}

/// The tags that a block has spelt out. Once it is full, a new one replaces the least recently used.
#[derive(Default)]
pub(crate) struct Dictionary {
    entries: Vec<Entry>,
    uses: u64,
}

#[derive(Clone, Copy)]
struct Entry {
    tag: Tags,
    length: usize,
    last_use: u64,
}

impl Dictionary {
    pub(crate) fn clear(&mut self) {
        self.entries.clear();
    }

    /// Takes compressed tags that would have `length` bytes if they were plain.
    pub(crate) fn read(&mut self, rest: &mut &[u8], mut length: usize) -> Parsed<Tags> {
        let mut tags = Tags::default();
        while length > 0 {
            self.uses += 1;
            let entry = self.next(rest)?;
            tags = tags.and(entry.tag);
            length = length.checked_sub(2 + entry.length).ok_or_else(Fault::cut_short)?;
        }
        Ok(tags)
    }

    fn next(&mut self, rest: &mut &[u8]) -> Parsed<Entry> {
        let Some(spelt) = rest.strip_prefix(&[0xff]) else {
            let known = self.entries.get_mut(usize::from(rest.try_get_u16()?));
            let known = known.ok_or_else(|| Fault::damage("a tag is not in the dictionary"))?;
            known.last_use = self.uses;
            return Ok(*known);
        };
        *rest = spelt;
        let length = varint(rest)?;
        let entry = Entry { tag: Tags::one(take(rest, length)?)?, length, last_use: self.uses };
        if self.entries.len() < DICTIONARY_ENTRIES {
            self.entries.push(entry);
        } else if let Some(oldest) = self.entries.iter_mut().min_by_key(|it| it.last_use) {
            *oldest = entry;
        }
        Ok(entry)
    }
}
