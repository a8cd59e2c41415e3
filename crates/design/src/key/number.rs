//! Reads one part of many keys, without a record in between.

use rowhouse_types::{Type, TypeExt};

use super::{Absence, Codec, End, Segment, Term};

/// A key part that is an integer, or a date or time in its units since 1970, and nothing else.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct LastNumber {
    pub field: usize,
    pub width: usize,
    /// What the bytes are XORed with, and then counted from.
    mask: u64,
    base: i64,
    least: i64,
    greatest: i64,
}

impl LastNumber {
    pub(crate) fn of(segment: &Segment) -> Option<LastNumber> {
        let Segment {
            term: Term::Ordinal(field),
            absence: Absence::Never,
            hex: false,
            end: End::Own,
            ..
        } = segment
        else {
            return None;
        };
        let is_counted = matches!(field.ty, Type::Date | Type::DateTime | Type::FineDateTime(6));
        let (first, last) = field.ty.ordinals().filter(|_| is_counted || field.ty.is_integer())?;
        let Codec::Unsigned { min, max } = segment.codec else { return None };
        let width =
            segment.codec.width().filter(|&width| width <= 8 && segment.trailer.is_empty())?;
        Some(LastNumber {
            field: field.index,
            width,
            mask: if segment.descending { u64::MAX >> (64 - 8 * width) } else { 0 },
            base: min.try_into().ok()?,
            least: first.max(min).try_into().ok()?,
            greatest: last.min(max).try_into().ok()?,
        })
    }

    /// The number that `bytes` start with. `None` if they do not fit.
    #[inline]
    pub fn read(&self, bytes: &[u8]) -> Option<i64> {
        let bits =
            bytes.get(..self.width)?.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let number = self.base.checked_add_unsigned(bits ^ self.mask)?;
        (self.least..=self.greatest).contains(&number).then_some(number)
    }
}
