//! A chunk: some sorted entries of one row, in one piece of memory. The log stores the same bytes.
//!
//! ```text
//! chunk = bytes row, entry…
//! entry = byte kind and flag, [stamp], bytes qualifier, bytes value
//! stamp = u64 timestamp, varint sequence number, signed TTL
//! ```
//! The first byte is HBase's type code, plus 0x80 if a stamp follows. Otherwise the entry has the
//! stamp of the one before.

use prefetch_index::prefetch_index;
use rowhouse_model::CellKind;

use crate::codec::{Decoded, Decoder, Encode, Malformed, Span};
use crate::entry::{Entry, Stamp};

const NEW_STAMP: u8 = 0x80;

pub(crate) fn encode(row: &[u8], entries: &[Entry<'_>], out: &mut Vec<u8>) {
    out.put_bytes(row);
    let mut last = None;
    for entry in entries {
        if last.replace(entry.stamp) == Some(entry.stamp) {
            out.push(entry.kind as u8);
        } else {
            out.push(entry.kind as u8 | NEW_STAMP);
            out.put_u64(entry.stamp.timestamp as u64);
            out.put_varint(entry.stamp.seq);
            out.put_signed(entry.stamp.ttl_ms);
        }
        out.put_bytes(entry.qualifier);
        out.put_bytes(entry.value);
    }
}

/// Decodes a chunk from outside memory, and checks that it has entries and that they are sorted.
pub(crate) fn decode(chunk: &[u8]) -> Decoded<(&[u8], Vec<Entry<'_>>)> {
    let row = Decoder::new(chunk).bytes()?;
    let mut entries = Vec::new();
    let mut slot = Slot::before_first(chunk);
    while slot.end < chunk.len() {
        slot = slot.try_next(chunk)?;
        entries.push(slot.entry(chunk));
    }
    if row.is_empty() || entries.is_empty() || !entries.is_sorted_by(|a, b| a.place() < b.place()) {
        return Err(Malformed("a row's cells are missing or out of order"));
    }
    Ok((row, entries))
}

#[inline]
pub(crate) fn row(chunk: &[u8]) -> &[u8] {
    Decoder::new(chunk).bytes().unwrap_or_default()
}

#[inline]
pub(crate) fn entries(chunk: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    let mut slot = Slot::before_first(chunk);
    std::iter::from_fn(move || {
        slot = slot.next(chunk)?;
        Some(slot.entry(chunk))
    })
}

/// Chunks lie anywhere in memory, so a walk asks the processor for each a little before it is read.
#[inline]
pub(super) fn prefetch(chunk: &[u8]) {
    (0..chunk.len().min(1024)).step_by(64).for_each(|at| prefetch_index(chunk, at));
}

/// Where an entry lies in its chunk.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    qualifier: Span,
    kind: CellKind,
    stamp: Stamp,
    value: Span,
    end: usize,
}

impl Slot {
    #[inline]
    pub(super) fn first(chunk: &[u8]) -> Option<Self> {
        Self::before_first(chunk).next(chunk)
    }

    #[inline(always)]
    pub(super) fn next(&self, chunk: &[u8]) -> Option<Self> {
        self.try_next(chunk).ok()
    }

    #[inline]
    pub(super) fn entry<'a>(&self, chunk: &'a [u8]) -> Entry<'a> {
        Entry {
            qualifier: self.qualifier.of(chunk),
            kind: self.kind,
            stamp: self.stamp,
            value: self.value.of(chunk),
        }
    }

    #[inline]
    fn before_first(chunk: &[u8]) -> Self {
        let mut decoder = Decoder::new(chunk);
        let end = decoder.bytes().map_or(chunk.len(), |_| decoder.position());
        Self {
            qualifier: Span::default(),
            kind: CellKind::Put,
            stamp: Stamp::default(),
            value: Span::default(),
            end,
        }
    }

    #[inline(always)]
    fn try_next(&self, chunk: &[u8]) -> Decoded<Self> {
        let mut decoder = Decoder::starting_at(chunk, self.end);
        let head = decoder.byte()?;
        let kind = CellKind::from_code(head & !NEW_STAMP)
            .ok_or(Malformed("a cell is of an unknown kind"))?;
        let stamp = match head & NEW_STAMP {
            0 => self.stamp,
            _ => Stamp {
                timestamp: decoder.u64()? as i64,
                seq: decoder.counter()?,
                ttl_ms: decoder.signed()?,
            },
        };
        let qualifier = decoder.bytes_span()?;
        let value = decoder.bytes_span()?;
        Ok(Self { qualifier, kind, stamp, value, end: decoder.position() })
    }
}
