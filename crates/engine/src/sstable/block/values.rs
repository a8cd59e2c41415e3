//! Byte strings with random access, coded as their bytes suggest.
//!
//! ```text
//! values = plain | 0x04 varint distinct, ints[n] codes, plain[distinct]
//! plain  = 0x00 bytes                      all are the same
//!        | 0x01 byte width, ints[n]        big-endian two's complement numbers of 1 to 8 bytes
//!        | 0x02 varint width, n * width bytes
//!        | 0x03 bytes, ints[n + 1] drift   value i starts at (i * mean >> 16) + drift[i],
//!                                          where mean = (length << 16) / n
//! ```
//! The engine does not know the values' types. Java's `Bytes.toBytes` makes numbers that the second
//! form packs, and so does any short text of a fixed length.

use std::ops::Range;

use super::ints::{self, Ints, Packing, word_at};
use crate::codec::{Decoded, Decoder, Encode, Malformed, Span};
use crate::hash::xxh3;

const SAME: u8 = 0;
const NUMBERS: u8 = 1;
const FIXED: u8 = 2;
const VARIED: u8 = 3;
const DICTIONARY: u8 = 4;

const MAX_DISTINCT: usize = 512;
const SLOT_BITS: u32 = 11;
/// The fraction bits of the mean length in the `VARIED` form.
const MEAN_SHIFT: u32 = 16;

/// Buffers that are kept from one group of values to the next.
#[derive(Default)]
pub(super) struct ValueEncoder {
    numbers: Vec<i64>,
    codes: Vec<i64>,
    distinct: Vec<Span>,
    fingerprints: Vec<i64>,
}

#[derive(Clone, Copy)]
enum Form {
    Same,
    Numbers(Packing),
    Fixed,
    Varied,
}

impl ValueEncoder {
    /// `arena` must go on for eight bytes after the last value.
    pub(super) fn encode(&mut self, arena: &[u8], values: &[Span], out: &mut Vec<u8>) {
        let form = self.choose(arena, values);
        let plain_bits = |values: &[Span]| match form {
            Form::Same => 0,
            Form::Numbers(packing) => values.len() * packing.bits as usize,
            Form::Fixed | Form::Varied => {
                values.iter().map(|value| 8 * value.len as usize + 4).sum()
            }
        };
        let bits = plain_bits(values);
        if bits > 4 * values.len() && self.find_distinct(arena, values, form) {
            let code_bits = values.len() * self.distinct.len().next_power_of_two().ilog2() as usize;
            // A look-up costs time, so it has to save an eighth.
            if code_bits + plain_bits(&self.distinct) < bits - bits / 8 {
                out.push(DICTIONARY);
                out.put_varint(self.distinct.len() as u64);
                ints::encode(&self.codes, out);
                let distinct = std::mem::take(&mut self.distinct);
                let form = self.choose(arena, &distinct);
                self.encode_plain(arena, &distinct, form, out);
                self.distinct = distinct;
                return;
            }
        }
        self.encode_plain(arena, values, form, out);
    }

    /// Picks a plain form, and for `Numbers` leaves the numbers in `self.numbers`.
    fn choose(&mut self, arena: &[u8], values: &[Span]) -> Form {
        let first = values.first().copied().unwrap_or_default();
        if values.iter().any(|value| value.len != first.len) {
            return Form::Varied;
        }
        if !(1..=8).contains(&first.len) {
            let same =
                first.len == 0 || values.iter().all(|value| value.of(arena) == first.of(arena));
            return if same { Form::Same } else { Form::Fixed };
        }
        let number = |value: &Span| {
            word_at(arena, value.start as usize).swap_bytes() as i64 >> (64 - 8 * first.len)
        };
        self.numbers.clear();
        self.numbers.extend(values.iter().map(number));
        match Packing::of(&self.numbers) {
            Packing { bits: 0, .. } => Form::Same,
            packing => Form::Numbers(packing),
        }
    }

    /// Fills `distinct` and `codes`, or gives up when too many values differ.
    fn find_distinct(&mut self, arena: &[u8], values: &[Span], form: Form) -> bool {
        let limit = MAX_DISTINCT.min(values.len() / 2);
        // An open hash table of codes plus one, never more than a quarter full.
        let mut slots = [0u16; 1 << SLOT_BITS];
        self.distinct.clear();
        self.fingerprints.clear();
        self.codes.clear();
        for (index, value) in values.iter().enumerate() {
            let (fingerprint, exact) = match form {
                Form::Numbers(_) => (self.numbers[index], true),
                _ => fingerprint(arena, *value),
            };
            let mut slot = ((fingerprint as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
                >> (64 - SLOT_BITS)) as usize;
            let code = loop {
                match usize::from(slots[slot]).checked_sub(1) {
                    None if self.distinct.len() == limit => return false,
                    None => {
                        self.distinct.push(*value);
                        self.fingerprints.push(fingerprint);
                        slots[slot] = self.distinct.len() as u16;
                        break self.distinct.len() - 1;
                    }
                    Some(code)
                        if self.fingerprints[code] == fingerprint
                            && self.distinct[code].len == value.len
                            && (exact || self.distinct[code].of(arena) == value.of(arena)) =>
                    {
                        break code;
                    }
                    Some(_) => slot = (slot + 1) % slots.len(),
                }
            };
            self.codes.push(code as i64);
        }
        true
    }

    fn encode_plain(&mut self, arena: &[u8], values: &[Span], form: Form, out: &mut Vec<u8>) {
        let first = values.first().copied().unwrap_or_default();
        let copy_all = |out: &mut Vec<u8>| {
            values.iter().for_each(|value| out.extend_from_slice(value.of(arena)))
        };
        match form {
            Form::Same => {
                out.push(SAME);
                out.put_bytes(first.of(arena));
            }
            Form::Numbers(packing) => {
                out.extend([NUMBERS, first.len as u8]);
                packing.encode(&self.numbers, out);
            }
            Form::Fixed => {
                out.push(FIXED);
                out.put_varint(first.len.into());
                copy_all(out);
            }
            Form::Varied => {
                let length = values.iter().map(|value| value.len).sum::<u32>();
                out.push(VARIED);
                out.put_varint(length.into());
                copy_all(out);
                let mean = mean_length(length, values.len());
                let mut end = 0;
                self.numbers.clear();
                self.numbers.push(0);
                self.numbers.extend(values.iter().zip(1..).map(|(value, index)| {
                    end += i64::from(value.len);
                    end - expected_start(mean, index)
                }));
                ints::encode(&self.numbers, out);
            }
        }
    }
}

/// A number that equal values share, and whether only they do among values of that length.
#[inline]
fn fingerprint(arena: &[u8], value: Span) -> (i64, bool) {
    match value.len {
        0..=8 => (
            word_at(arena, value.start as usize).swap_bytes().unbounded_shr(64 - 8 * value.len)
                as i64,
            true,
        ),
        _ => (xxh3(value.of(arena)) as i64, false),
    }
}

fn mean_length(length: u32, count: usize) -> u64 {
    (u64::from(length) << MEAN_SHIFT) / count.max(1) as u64
}

#[inline]
fn expected_start(mean: u64, index: usize) -> i64 {
    (mean.wrapping_mul(index as u64) >> MEAN_SHIFT) as i64
}

/// A value in a block: where its bytes lie, or, if it was packed, the bytes themselves.
#[derive(Clone, Copy, Debug)]
pub(super) enum Value {
    At(Span),
    Unpacked { bytes: [u8; 8], len: u8 },
}

impl Value {
    #[inline(always)]
    pub(super) fn bytes<'a>(&'a self, block: &'a [u8]) -> &'a [u8] {
        match self {
            Self::At(span) => span.of(block),
            Self::Unpacked { bytes, len } => &bytes[..usize::from(*len)],
        }
    }
}

/// Coded values in a block.
#[derive(Debug)]
pub(super) struct Values {
    codes: Option<Ints>,
    /// How many values `plain` has.
    count: u32,
    plain: Plain,
}

#[derive(Debug)]
enum Plain {
    Same(Span),
    Numbers { width: u8, numbers: Ints },
    Fixed { start: u32, width: u32 },
    Varied { start: u32, mean: u64, drift: Ints },
}

impl Values {
    pub(super) fn parse(decoder: &mut Decoder<'_>, mut count: usize) -> Decoded<Self> {
        let mut form = decoder.byte()?;
        let mut codes = None;
        if form == DICTIONARY {
            let distinct = decoder.varint()? as u16;
            codes = Some(Ints::parse(decoder, count)?);
            form = decoder.byte()?;
            count = distinct.into();
        }
        let plain = match form {
            SAME => Plain::Same(decoder.bytes_span()?),
            NUMBERS => match decoder.byte()? {
                width @ 1..=8 => Plain::Numbers { width, numbers: Ints::parse(decoder, count)? },
                _ => return Err(Malformed("a number has an impossible width")),
            },
            FIXED => {
                let width = decoder.varint()? as u32;
                Plain::Fixed { start: decoder.span(u64::from(width) * count as u64)?.start, width }
            }
            VARIED => {
                let Span { start, len } = decoder.bytes_span()?;
                Plain::Varied {
                    start,
                    mean: mean_length(len, count),
                    drift: Ints::parse(decoder, count + 1)?,
                }
            }
            _ => return Err(Malformed("values are in an unknown form")),
        };
        Ok(Self { codes, count: count as u32, plain })
    }

    /// As [`Grid::numbers`](rowhouse_model::Grid::numbers), for the values at some places.
    pub(super) fn numbers(
        &self,
        block: &[u8],
        places: Range<usize>,
        wanted_width: usize,
        out: &mut Vec<i64>,
    ) -> bool {
        match (&self.plain, self.codes) {
            (Plain::Same(span), _) if span.of(block).len() == wanted_width => {
                let word = word_at(block, span.start as usize).swap_bytes() as i64;
                out.resize(out.len() + places.len(), word >> (64 - 8 * wanted_width));
            }
            (Plain::Numbers { width, numbers }, codes) if usize::from(*width) == wanted_width => {
                match codes {
                    None => numbers.append(block, places, out),
                    Some(codes) => {
                        let (start, mut distinct) = (out.len(), [0; MAX_DISTINCT]);
                        let listed = numbers.each(block, 0..self.count as usize);
                        distinct.iter_mut().zip(listed).for_each(|(slot, number)| *slot = number);
                        codes.append(block, places, out);
                        out[start..]
                            .iter_mut()
                            .for_each(|it| *it = distinct[*it as usize % MAX_DISTINCT]);
                    }
                }
            }
            _ => return false,
        }
        true
    }

    /// As [`Grid::values`](rowhouse_model::Grid::values), for the values at some places.
    pub(super) fn distinct(
        &self,
        block: &[u8],
        places: Range<usize>,
        codes: &mut Vec<u32>,
        visit: &mut dyn FnMut(&[u8]) -> bool,
    ) -> bool {
        let mut visited = match (self.codes, &self.plain) {
            (_, Plain::Same(_)) => {
                codes.resize(places.len(), 0);
                0..1
            }
            (Some(own), _) => {
                codes.extend(own.each(block, places).map(|code| code as u32));
                0..self.count as usize
            }
            (None, _) => {
                codes.extend(0..places.len() as u32);
                places
            }
        };
        visited.all(|index| visit(self.plain(block, index).bytes(block)))
    }

    #[inline(always)]
    pub(super) fn get(&self, block: &[u8], index: usize) -> Value {
        self.plain(block, self.codes.as_ref().map_or(index, |codes| codes.index(block, index)))
    }

    #[inline(always)]
    fn plain(&self, block: &[u8], index: usize) -> Value {
        match &self.plain {
            Plain::Same(span) => Value::At(*span),
            Plain::Numbers { width, numbers } => {
                let bytes = (numbers.get(block, index) << (64 - 8 * width)).to_be_bytes();
                Value::Unpacked { bytes, len: *width }
            }
            Plain::Fixed { start, width } => Value::At(Span {
                start: start.wrapping_add(width.wrapping_mul(index as u32)),
                len: *width,
            }),
            Plain::Varied { start, mean, drift } => {
                let offset = |index| {
                    expected_start(*mean, index).wrapping_add(drift.get(block, index)) as u32
                };
                let from = offset(index);
                Value::At(Span {
                    start: start.wrapping_add(from),
                    len: offset(index + 1).wrapping_sub(from),
                })
            }
        }
    }
}
