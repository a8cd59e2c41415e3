//! A data file's list of its blocks.
//!
//! ```text
//! index = block…
//! block = varint length of its frame, bytes last row, varint rows that end in it, times,
//!          (0x00 | 0x01 place)
//! place = bytes qualifier, byte kind, signed timestamp, varint sequence number
//! ```
//! The place is that of the block's last entry, and is there only if its row goes on in the next
//! block. With it, one column of a huge row is found by bisection.

use std::ops::Range;

use rowhouse_model::{CellKind, KeyRange, short};

use super::Times;
use crate::codec::{Decoded, Decoder, Encode, Malformed, Span};
use crate::entry::{OwnedPlace, Place, Seq, partition_point};

pub(super) fn add_block(
    index: &mut Vec<u8>,
    frame_bytes: usize,
    last_row: &[u8],
    rows: usize,
    times: Times,
    cut_at: Option<Place<&[u8]>>,
) {
    index.put_varint(frame_bytes as u64);
    index.put_bytes(last_row);
    index.put_varint((rows - usize::from(cut_at.is_some())) as u64);
    times.encode(index);
    index.push(cut_at.is_some().into());
    if let Some(place) = cut_at {
        index.put_bytes(place.column.unwrap_or_default());
        index.push(place.kind.0 as u8);
        index.put_signed(place.timestamp.0);
        index.put_varint(place.seq.0);
    }
}

#[derive(Default)]
pub(super) struct Index {
    /// The blocks' last rows, apart from the rest so that a search touches little memory.
    keys: Vec<u8>,
    last_rows: Vec<Span>,
    /// How many bytes all those rows start with, and the [`head`] of each after them. These are
    /// dense enough to stay in the processor's cache, and mostly settle a search by themselves.
    shared_bytes: usize,
    heads: Vec<u64>,
    pub(super) blocks: Vec<BlockInfo>,
    /// The frame of the Bloom filter, which follows the blocks.
    pub(super) bloom: Range<u64>,
}

pub(super) struct BlockInfo {
    pub(super) frame: Range<u64>,
    /// How many rows end in this block and those before it.
    rows_so_far: u64,
    pub(super) times: Times,
    /// The last entry, if its row goes on in the next block.
    pub(super) cut_at: Option<Box<OwnedPlace>>,
}

impl Index {
    /// The blocks must fill the file up to its filter.
    pub(super) fn parse(bytes: &[u8], bloom: Range<u64>, base_seq: Seq) -> Decoded<Self> {
        let data_bytes = bloom.start;
        let mut index = Self { bloom, ..Self::default() };
        let decoder = &mut Decoder::new(bytes);
        let mut offset = 0u64;
        while !decoder.is_empty() {
            let frame = offset..offset.saturating_add(decoder.varint()?);
            offset = frame.end;
            index.last_rows.push(Span::append(&mut index.keys, decoder.bytes()?));
            let rows_so_far =
                index.rows_before(index.blocks.len()).saturating_add(decoder.varint()?);
            let times = Times::decode(decoder)?;
            let cut_at = decoder.flag()?.then(|| decode_place(decoder, base_seq)).transpose()?;
            index.blocks.push(BlockInfo { frame, rows_so_far, times, cut_at });
        }
        if !index.last_rows.is_sorted_by_key(|row| row.of(&index.keys)) {
            return Err(Malformed("its rows are out of order"));
        }
        match index.blocks.last() {
            Some(last) if offset == data_bytes && last.cut_at.is_none() => Ok(index.with_heads()),
            _ => Err(Malformed("it does not cover the blocks")),
        }
    }

    fn with_heads(mut self) -> Self {
        let first = self.last_row(0);
        let last = self.last_row(self.blocks.len() - 1);
        self.shared_bytes = short::shared_prefix(first, last);
        let rows = (0..self.blocks.len()).map(|block| self.last_row(block));
        self.heads = rows.map(|row| head(row, self.shared_bytes)).collect();
        self.keys.shrink_to_fit();
        self.last_rows.shrink_to_fit();
        self.blocks.shrink_to_fit();
        self
    }

    /// The memory that the index takes.
    pub(super) fn weight(&self) -> u64 {
        let lists = size_of_val(&*self.last_rows) + size_of_val(&*self.heads);
        let cuts = self.blocks.iter().filter_map(|block| block.cut_at.as_deref()).map(size_of_val);
        (self.keys.len() + lists + size_of_val(&*self.blocks) + cuts.sum::<usize>()) as u64
    }

    #[inline]
    pub(super) fn last_row(&self, block: usize) -> &[u8] {
        self.last_rows[block].of(&self.keys)
    }

    /// The blocks whose last rows lie in `range`.
    pub(super) fn ending_in(&self, range: &KeyRange) -> Range<usize> {
        self.search(&range.start)..self.search_stop(&range.stop)
    }

    /// Like [`search`](Self::search), where an empty key is above all rows.
    pub(super) fn search_stop(&self, stop: &[u8]) -> usize {
        if stop.is_empty() { self.blocks.len() } else { self.search(stop) }
    }

    /// The first block with a row at or above `key`, or the number of blocks.
    #[inline]
    pub(super) fn search(&self, key: &[u8]) -> usize {
        let mut blocks = 0..self.blocks.len();
        if key.starts_with(&self.keys[..self.shared_bytes]) {
            let wanted = head(key, self.shared_bytes);
            blocks.start = self.heads.partition_point(|&head| head < wanted);
            if self.heads.get(blocks.start) != Some(&wanted) {
                return blocks.start;
            }
            blocks.end = self.heads.partition_point(|&head| head <= wanted);
        }
        partition_point(blocks, |block| self.last_row(block) < key)
    }

    pub(super) fn rows_before(&self, block: usize) -> u64 {
        block.checked_sub(1).map_or(0, |previous| self.blocks[previous].rows_so_far)
    }

    /// Whether the block's first row began in an earlier block.
    pub(super) fn starts_within_row(&self, block: usize) -> bool {
        block > 0 && self.blocks[block - 1].cut_at.is_some()
    }
}

/// Eight bytes of a row from `start` on, padded with zeros. Where two differ, they sort as the rows do.
fn head(row: &[u8], start: usize) -> u64 {
    let mut word = [0; 8];
    word.iter_mut().zip(row.iter().skip(start)).for_each(|(to, from)| *to = *from);
    u64::from_be_bytes(word)
}

fn decode_place(decoder: &mut Decoder<'_>, base_seq: Seq) -> Decoded<Box<OwnedPlace>> {
    let qualifier = decoder.bytes()?;
    let kind =
        CellKind::from_code(decoder.byte()?).ok_or(Malformed("a cell is of an unknown kind"))?;
    let timestamp = decoder.signed()?;
    let seq = base_seq.wrapping_add(decoder.varint()?);
    Ok(Place::new(qualifier, kind, timestamp, seq).owned().into())
}
