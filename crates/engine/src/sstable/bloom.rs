//! A Bloom filter that answers from one cache line.
//!
//! ```text
//! filter = byte kind, 64-byte line…        kind: 0 none, 1 rows, 2 rows and columns
//! ```
//! The high bits of a key's hash pick the line, and the hash times an odd constant gives seven
//! 9-bit positions in it. A row's hash is XXH3 of its key. A column's is XXH3 of its qualifier,
//! seeded with the row's; a tombstone that covers the family counts as the empty qualifier.

use std::collections::BTreeSet;

use rowhouse_model::{BloomType, Bytes};

use crate::hash::{xxh3, xxh3_seeded};

const LINE_BYTES: usize = 64;

/// What a get asks of each file's filter.
pub(crate) struct Probe<'a> {
    pub(crate) row: &'a [u8],
    hash: u64,
    qualifiers: Option<&'a BTreeSet<Bytes>>,
}

impl<'a> Probe<'a> {
    pub(crate) fn new(row: &'a [u8], qualifiers: Option<&'a BTreeSet<Bytes>>) -> Self {
        Self { row, hash: xxh3(row), qualifiers }
    }
}

pub(super) struct BloomBuilder {
    kind: BloomType,
    row_hash: u64,
    hashes: Vec<u64>,
}

impl BloomBuilder {
    pub(super) fn new(kind: BloomType) -> Self {
        Self { kind, row_hash: 0, hashes: Vec::new() }
    }

    pub(super) fn add_row(&mut self, row: &[u8]) {
        if self.kind != BloomType::None {
            self.row_hash = xxh3(row);
            self.hashes.push(self.row_hash);
        }
    }

    #[inline]
    pub(super) fn add_column(&mut self, qualifier: &[u8]) {
        if self.kind == BloomType::RowColumn {
            let hash = xxh3_seeded(qualifier, self.row_hash);
            if self.hashes.last() != Some(&hash) {
                self.hashes.push(hash);
            }
        }
    }

    /// The memory that the keys take until the filter is built.
    pub(super) fn weight(&self) -> u64 {
        size_of_val(&*self.hashes) as u64
    }

    pub(super) fn finish(&mut self, data_bytes: u64) -> Vec<u8> {
        // 16 bits a key let about 1 absent key in 1,000 through, and 12 bits 4. A get asks every
        // run, so only files that the filter would swell make do with 12.
        let keys = self.hashes.len();
        let bits_per_key = if keys < 1 << 17 || data_bytes > 64 * keys as u64 { 16 } else { 12 };
        let mut filter = vec![0; 1 + (keys * bits_per_key).div_ceil(8 * LINE_BYTES) * LINE_BYTES];
        filter[0] = match self.kind {
            BloomType::None => 0,
            BloomType::Row => 1,
            BloomType::RowColumn => 2,
        };
        let (lines, _) = filter[1..].as_chunks_mut::<LINE_BYTES>();
        for hash in self.hashes.drain(..) {
            let line = &mut lines[line_of(hash, lines.len())];
            bits_of(hash).for_each(|bit| line[bit / 8] |= 1 << (bit % 8));
        }
        filter
    }
}

pub(super) struct Bloom {
    has_columns: bool,
    lines: Box<[Line]>,
}

#[repr(align(64))]
struct Line([u8; LINE_BYTES]);

impl Bloom {
    pub(super) fn parse(bytes: &[u8]) -> Self {
        let (kind, lines) = bytes.split_first().unwrap_or((&0, &[]));
        Self {
            has_columns: *kind == 2,
            lines: lines.as_chunks().0.iter().copied().map(Line).collect(),
        }
    }

    pub(super) fn may_hold(&self, probe: &Probe<'_>) -> bool {
        let has_column = |qualifier: &[u8]| self.has(xxh3_seeded(qualifier, probe.hash));
        let named = probe.qualifiers.filter(|_| self.has_columns);
        self.has(probe.hash)
            && named.is_none_or(|named| has_column(b"") || named.iter().any(|q| has_column(q)))
    }

    fn has(&self, hash: u64) -> bool {
        let line = self.lines.get(line_of(hash, self.lines.len()));
        line.is_none_or(|Line(line)| bits_of(hash).all(|bit| line[bit / 8] & 1 << (bit % 8) != 0))
    }
}

fn line_of(hash: u64, lines: usize) -> usize {
    ((u128::from(hash) * lines as u128) >> 64) as usize
}

fn bits_of(hash: u64) -> impl Iterator<Item = usize> {
    let mixed = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..7).map(move |index| (mixed >> (1 + 9 * index)) as usize % (8 * LINE_BYTES))
}
