//! Bit-packed integers with random access.
//!
//! ```text
//! ints = signed least, byte bits, [varint step, packed]     the last two only if bits > 0
//! ```
//! Number `i` is `least + step * packed[i]`, where `packed` has `bits` bits a number, low bits
//! first. `bits` is at most 56, or 64.

use std::ops::Range;

use crate::codec::{Decoded, Decoder, Encode, Malformed};

/// How some numbers will be packed.
#[derive(Clone, Copy)]
pub(super) struct Packing {
    least: i64,
    step: u64,
    pub(super) bits: u32,
}

impl Packing {
    pub(super) fn of(numbers: &[i64]) -> Self {
        let first = numbers.first().copied().unwrap_or(0);
        let (least, most) =
            numbers.iter().fold((first, first), |(least, most), &n| (least.min(n), most.max(n)));
        let spread = most.abs_diff(least);
        // Times in whole hours, prices in whole cents: a common factor is worth looking for.
        let mut step = if spread < 256 { 1 } else { spread };
        for &number in numbers {
            if step == 1 {
                break;
            }
            step = gcd(number.abs_diff(least), step);
        }
        let bits = u64::BITS - (spread / step).leading_zeros();
        Self { least, step, bits: if bits > 56 { 64 } else { bits } }
    }

    pub(super) fn encode(self, numbers: &[i64], out: &mut Vec<u8>) {
        out.put_signed(self.least);
        out.push(self.bits as u8);
        if self.bits == 0 {
            return;
        }
        out.put_varint(self.step);
        let offsets = numbers.iter().map(|number| number.abs_diff(self.least));
        match self.step {
            1 => pack(offsets, self.bits, out),
            step => pack(offsets.map(|offset| offset / step), self.bits, out),
        }
    }
}

pub(super) fn encode(numbers: &[i64], out: &mut Vec<u8>) {
    Packing::of(numbers).encode(numbers, out);
}

fn pack(numbers: impl Iterator<Item = u64>, bits: u32, out: &mut Vec<u8>) {
    let mut word = 0u64;
    let mut used = 0;
    for number in numbers {
        word |= number << used;
        used += bits;
        if used >= 64 {
            out.put_u64(word);
            used -= 64;
            word = number.unbounded_shr(bits - used);
        }
    }
    out.extend_from_slice(&word.to_le_bytes()[..used.div_ceil(8) as usize]);
}

fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// Packed numbers in a block.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ints {
    least: i64,
    /// 0 if all the numbers are equal.
    step: u64,
    start: u32,
    bits: u32,
}

impl Ints {
    pub(super) fn parse(decoder: &mut Decoder<'_>, count: usize) -> Decoded<Self> {
        let least = decoder.signed()?;
        let bits = u32::from(decoder.byte()?);
        let step = match bits {
            0 => 0,
            1..=56 | 64 => decoder.varint()?,
            _ => return Err(Malformed("a packed number has an impossible width")),
        };
        let start = decoder.span((count as u64 * u64::from(bits)).div_ceil(8))?.start;
        Ok(Self { least, step, start, bits })
    }

    #[inline(always)]
    pub(super) fn get(&self, block: &[u8], index: usize) -> i64 {
        if self.bits == 0 {
            return self.least;
        }
        let bit = index.wrapping_mul(self.bits as usize);
        let packed = word_at(block, self.start as usize + bit / 8) >> (bit % 8)
            & u64::MAX >> (64 - self.bits);
        self.least.wrapping_add(packed.wrapping_mul(self.step) as i64)
    }

    #[inline]
    pub(super) fn are_equal(&self) -> bool {
        self.bits == 0
    }

    /// The numbers at some places, with fewer checks for each than [`get`](Self::get) makes.
    #[inline(always)]
    pub(super) fn each(self, block: &[u8], places: Range<usize>) -> impl Iterator<Item = i64> {
        let bits = self.bits as usize;
        let mask = u64::MAX.unbounded_shr(64 - self.bits);
        let packed = block.get(self.start as usize..).unwrap_or_default();
        places.map(move |place| {
            let bit = place * bits;
            let number = word_at(packed, bit / 8) >> (bit % 8) & mask;
            self.least.wrapping_add(number.wrapping_mul(self.step) as i64)
        })
    }

    /// Appends the numbers at some places. Narrow ones are unpacked eight at a time.
    pub(super) fn append(self, block: &[u8], places: Range<usize>, out: &mut Vec<i64>) {
        let aligned = places.start.next_multiple_of(8).min(places.end);
        out.extend(self.each(block, places.start..aligned));
        let (start, bits) = (out.len(), self.bits as usize);
        let packed = block.get(self.start as usize + aligned / 8 * bits..).unwrap_or_default();
        let eights = (places.end - aligned) / 8;
        macro_rules! by_width {
            ($($width:literal)*) => {
                match bits {
                    $($width => unpack::<$width>(packed, eights, out),)*
                    _ => {}
                }
            };
        }
        by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
        let unpacked = &mut out[start..];
        match self.step {
            1 => unpacked.iter_mut().for_each(|n| *n = n.wrapping_add(self.least)),
            step => unpacked
                .iter_mut()
                .for_each(|n| *n = n.wrapping_mul(step as i64).wrapping_add(self.least)),
        }
        let done = aligned + unpacked.len();
        out.extend(self.each(block, done..places.end));
    }

    /// A number that counts or points at something. Blocks are smaller than 4 GiB.
    #[inline(always)]
    pub(super) fn index(&self, block: &[u8], index: usize) -> usize {
        self.get(block, index) as u32 as usize
    }
}

/// Appends up to so many times eight numbers, as they are packed.
fn unpack<const BITS: usize>(packed: &[u8], eights: usize, out: &mut Vec<i64>) {
    let groups = packed.as_chunks::<BITS>().0;
    out.reserve(8 * eights);
    for group in &groups[..eights.min(groups.len())] {
        let mut bytes = [0; 16];
        bytes[..BITS].copy_from_slice(group);
        let bits = u128::from_le_bytes(bytes);
        out.extend(std::array::from_fn::<_, 8, _>(|at| {
            (bits >> (at * BITS)) as i64 & ((1 << BITS) - 1)
        }));
    }
}

/// The eight bytes from `at` on, low byte first.
#[inline(always)]
pub(super) fn word_at(bytes: &[u8], at: usize) -> u64 {
    let word = bytes.get(at..at.wrapping_add(8)).and_then(<[u8]>::first_chunk);
    word.map_or(0, |word| u64::from_le_bytes(*word))
}
