//! Cell blocks: the cells of a call, sent after its message.
//!
//! ```text
//! cell = i32 length of the rest, i32 key length, i32 value length, key, value, [tags]
//! key  = i16 row length, row, u8 family length, family, qualifier, i64 timestamp, u8 kind
//! tags = i16 length, (i16 length of the rest, u8 type, value)…
//! ```
//! Numbers are big-endian.

use bytes::{Buf, Bytes};
use rowhouse_model::{Cell, CellKind, OwnedCell, RowSink};

use crate::{Exception, Result};

/// The Java class that names this format.
pub const CODEC: &str = "org.apache.hadoop.hbase.codec.KeyValueCodec";

/// The one that names it with tags. A cell's own TTL is the only tag that Rowhouse has.
pub const CODEC_WITH_TAGS: &str = "org.apache.hadoop.hbase.codec.KeyValueCodecWithTags";

/// The start of a list of tags that has only a TTL.
const TTL_TAG: [u8; 5] = [0, 11, 0, 9, 8];

/// The bytes of a key that are not its row, family or qualifier.
const KEY_OVERHEAD: usize = 2 + 1 + 8 + 1;

/// Adds a cell to a block.
#[inline]
pub fn encode(cell: &Cell<'_>, block: &mut Vec<u8>) {
    let key = KEY_OVERHEAD + cell.row.len() + cell.family.len() + cell.qualifier.len();
    let lengths = [8 + key + cell.value.len(), key, cell.value.len()]
        .map(|length| (length as u32).to_be_bytes());
    block.reserve(12 + key + cell.value.len());
    block.extend_from_slice(lengths.as_flattened());
    block.extend_from_slice(&(cell.row.len() as u16).to_be_bytes());
    block.extend_from_slice(cell.row);
    block.push(cell.family.len() as u8);
    block.extend_from_slice(cell.family);
    block.extend_from_slice(cell.qualifier);
    block.extend_from_slice(&cell.timestamp.to_be_bytes());
    block.push(cell.kind as u8);
    block.extend_from_slice(cell.value);
}

/// Adds a cell to a block of [`CODEC_WITH_TAGS`].
pub fn encode_with_ttl(cell: &Cell<'_>, ttl_ms: u64, block: &mut Vec<u8>) {
    let start = block.len();
    encode(cell, block);
    block.extend(TTL_TAG.into_iter().chain(ttl_ms.to_be_bytes()));
    let length = (block.len() - start - 4) as u32;
    block[start..start + 4].copy_from_slice(&length.to_be_bytes());
}

/// How many cells a block has, up to any that is malformed.
pub fn count(mut block: &[u8]) -> usize {
    std::iter::from_fn(|| try_decode(&mut block)).count()
}

/// Takes the first cell off `rest`.
#[inline]
pub fn decode<'a>(rest: &mut &'a [u8]) -> Result<Cell<'a>> {
    try_decode(rest).ok_or_else(|| {
        Exception::invalid("the cell block is too short for its cells, or one of them is malformed")
    })
}

#[inline]
fn try_decode<'a>(rest: &mut &'a [u8]) -> Option<Cell<'a>> {
    let length = rest.try_get_u32().ok()?;
    let mut cell = rest.split_off(..length as usize)?;
    let key_length = cell.try_get_u32().ok()?;
    let value_length = cell.try_get_u32().ok()?;
    let mut key = cell.split_off(..key_length as usize)?;
    let value = cell.split_off(..value_length as usize)?;
    let row_length = key.try_get_u16().ok()?;
    let row = key.split_off(..usize::from(row_length))?;
    let family_length = key.try_get_u8().ok()?;
    let family = key.split_off(..usize::from(family_length))?;
    let (qualifier, &[timestamp @ .., kind]) = key.split_last_chunk::<9>()?;
    let timestamp = i64::from_be_bytes(timestamp);
    Some(Cell { row, family, qualifier, timestamp, kind: CellKind::from_code(kind)?, value })
}

/// Takes the first cell off `rest` and gives it to `sink`, with its own TTL if a tag has one.
#[inline]
pub fn deliver<'a>(rest: &mut &'a [u8], sink: &mut dyn RowSink) -> Result<Cell<'a>> {
    let whole = *rest;
    let cell = decode(rest)?;
    let tags_start = cell.value.as_ptr_range().end.addr() - whole.as_ptr().addr();
    match whole.get(tags_start + 2..whole.len() - rest.len()).and_then(ttl_among) {
        Some(ttl_ms) => sink.expiring_cell(&cell, ttl_ms),
        None => sink.cell(&cell),
    }
    Ok(cell)
}

fn ttl_among(mut tags: &[u8]) -> Option<u64> {
    let all = std::iter::from_fn(|| {
        let length = tags.try_get_u16().ok()?;
        tags.split_off(..usize::from(length))
    });
    let ttls = all.filter_map(|tag| tag.strip_prefix(&TTL_TAG[4..])?.try_into().ok());
    ttls.map(u64::from_be_bytes).min()
}

/// Takes the first `count` cells off a block, with their rows. They share its memory.
pub fn take(block: &mut Bytes, count: usize) -> Result<Vec<(Bytes, OwnedCell)>> {
    let mut rest = &block[..];
    let mut cells = Vec::new();
    for _ in 0..count {
        let Cell { row, family, qualifier, timestamp, kind, value } = decode(&mut rest)?;
        if value.as_ptr_range().end != rest.as_ptr() {
            return Err(Exception::unsupported("tags on the cells of a mutation"));
        }
        let [row, family, qualifier, value] =
            [row, family, qualifier, value].map(|part| block.slice_ref(part));
        cells.push((row, OwnedCell { family, qualifier, timestamp, kind, value }));
    }
    let used = block.len() - rest.len();
    block.advance(used);
    Ok(cells)
}

/// Takes the first `count` cells off a block, as a block.
pub fn split(block: &mut Bytes, count: usize) -> Result<Bytes> {
    let mut rest = &block[..];
    (0..count).try_for_each(|_| decode(&mut rest).map(drop))?;
    Ok(block.split_to(block.len() - rest.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_is_laid_out_as_a_key_value_and_no_part_of_one_decodes() {
        let cell = Cell {
            row: b"r",
            family: b"f",
            qualifier: b"q",
            timestamp: 258,
            kind: CellKind::Put,
            value: b"v",
        };
        let mut block = Vec::new();
        encode(&cell, &mut block);
        assert_eq!(block, b"\0\0\0\x18\0\0\0\x0f\0\0\0\x01\0\x01r\x01fq\0\0\0\0\0\0\x01\x02\x04v");
        assert_eq!(decode(&mut &block[..]), Ok(cell));
        assert!((0..block.len()).all(|length| decode(&mut &block[..length]).is_err()));
    }
}
