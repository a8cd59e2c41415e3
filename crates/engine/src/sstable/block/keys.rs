//! A block's row keys, each stored as what it adds to the one before.
//!
//! ```text
//! keys = ints[rows] shared lengths, ints[rows] suffix lengths, ints[restarts] offsets, bytes suffixes
//! ```
//! Every sixteenth key is a restart: it shares nothing, so a search can bisect those.

use rowhouse_model::short;
use smallvec::SmallVec;

use super::ints::{self, Ints};
use crate::codec::{Decoded, Decoder, Encode, Span};
use crate::entry::partition_point;

const RESTART_EVERY: usize = 16;
/// A suffix up to this long is copied as if it were this long, which needs no call.
const SHORT_SUFFIX_BYTES: usize = 32;

#[derive(Default)]
pub(super) struct KeysBuilder {
    /// Outlives the block, so the next one can tell whether it goes on in the same row.
    last: Vec<u8>,
    shared: Vec<i64>,
    lengths: Vec<i64>,
    offsets: Vec<i64>,
    suffixes: Vec<u8>,
}

impl KeysBuilder {
    pub(super) fn push(&mut self, key: &[u8]) {
        let mut shared = 0;
        if self.len().is_multiple_of(RESTART_EVERY) {
            self.offsets.push(self.suffixes.len() as i64);
        } else {
            shared = short::shared_prefix(&self.last, key);
        }
        self.shared.push(shared as i64);
        self.lengths.push((key.len() - shared) as i64);
        self.suffixes.extend_from_slice(&key[shared..]);
        key.clone_into(&mut self.last);
    }

    pub(super) fn len(&self) -> usize {
        self.shared.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.suffixes.len()
    }

    pub(super) fn last(&self) -> &[u8] {
        &self.last
    }

    pub(super) fn finish(&mut self, out: &mut Vec<u8>) {
        for numbers in [&mut self.shared, &mut self.lengths, &mut self.offsets] {
            ints::encode(numbers, out);
            numbers.clear();
        }
        out.put_bytes(&self.suffixes);
        self.suffixes.clear();
    }
}

/// The keys in a block.
#[derive(Debug)]
pub(super) struct Keys {
    pub(super) count: usize,
    shared: Ints,
    lengths: Ints,
    offsets: Ints,
    suffixes: Span,
}

/// One of them, put together.
#[derive(Clone)]
pub(super) struct Key {
    pub(super) index: usize,
    /// The key, and then bytes that mean nothing.
    buffer: SmallVec<[u8; 64]>,
    len: usize,
    next_suffix: u32,
}

impl Key {
    #[inline]
    pub(super) fn new() -> Self {
        Self { index: 0, buffer: [0; 64].into(), len: 0, next_suffix: 0 }
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    #[inline(never)]
    fn replace_end(&mut self, shared: usize, suffix: &[u8]) {
        self.len = shared + suffix.len();
        self.buffer.resize(self.buffer.len().max(self.len + SHORT_SUFFIX_BYTES), 0);
        self.buffer[shared..self.len].copy_from_slice(suffix);
    }
}

impl Keys {
    pub(super) fn parse(decoder: &mut Decoder<'_>, count: usize) -> Decoded<Self> {
        Ok(Self {
            count,
            shared: Ints::parse(decoder, count)?,
            lengths: Ints::parse(decoder, count)?,
            offsets: Ints::parse(decoder, count.div_ceil(RESTART_EVERY))?,
            suffixes: decoder.bytes_span()?,
        })
    }

    /// Moves `key` to the one after it, which must exist.
    #[inline(always)]
    pub(super) fn step(&self, block: &[u8], key: &mut Key) {
        self.read(block, key.index + 1, key);
    }

    pub(super) fn go_to(&self, block: &[u8], index: usize, key: &mut Key) {
        let restart = index / RESTART_EVERY;
        key.next_suffix = self.restart(block, restart).start;
        (restart * RESTART_EVERY..=index).for_each(|index| self.read(block, index, key));
    }

    /// Moves `key` to the first one that is not before some place, and says whether there is one.
    pub(super) fn seek(
        &self,
        block: &[u8],
        key: &mut Key,
        is_before: impl Fn(&[u8]) -> bool,
    ) -> bool {
        let restarts = 0..self.count.div_ceil(RESTART_EVERY);
        let after =
            partition_point(restarts, |restart| is_before(self.restart(block, restart).of(block)));
        self.go_to(block, after.saturating_sub(1) * RESTART_EVERY, key);
        while is_before(key.bytes()) {
            if key.index + 1 == self.count {
                return false;
            }
            self.step(block, key);
        }
        true
    }

    /// Where the keys end in their block.
    pub(super) fn end(&self) -> usize {
        self.suffixes.start as usize + self.suffixes.len as usize
    }

    #[inline]
    fn restart(&self, block: &[u8], restart: usize) -> Span {
        let start = self.suffixes.start.wrapping_add(self.offsets.get(block, restart) as u32);
        Span { start, len: self.lengths.get(block, restart * RESTART_EVERY) as u32 }
    }

    #[inline(always)]
    fn read(&self, block: &[u8], index: usize, key: &mut Key) {
        let suffix =
            Span { start: key.next_suffix, len: self.lengths.get(block, index) as u16 as u32 };
        key.index = index;
        key.next_suffix = suffix.start.wrapping_add(suffix.len);
        let shared = self.shared.index(block, index).min(key.len);
        let from = block.get(suffix.start as usize..).and_then(<[u8]>::first_chunk);
        match (from, key.buffer[shared..].first_chunk_mut::<SHORT_SUFFIX_BYTES>()) {
            (Some(from), Some(to)) if suffix.len as usize <= SHORT_SUFFIX_BYTES => {
                (*to, key.len) = (*from, shared + suffix.len as usize)
            }
            _ => key.replace_end(shared, suffix.of(block)),
        }
    }
}
