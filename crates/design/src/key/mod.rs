//! The key codec: a list of parts, compiled to segments that write and read their own bytes.
//!
//! Invariants:
//! - Stored keys depend on every byte that this module writes. None may ever change under the same
//!   [`ENCODING`](crate::ENCODING); `docs/encodings.md` pins them.
//! - A key can be cut into its segments again from left to right.
//! - Encoding and decoding work in the caller's buffers, and allocate only for rare values.

mod compile;
mod digest;
mod explain;
mod frame;
mod names;
mod number;
mod salt;
mod segment;
mod shape;
mod splits;
mod syntax;
mod term;
#[cfg(test)]
pub(crate) mod tests;

use std::ops::Range;

pub use compile::MAX_BUCKETS;
pub(crate) use compile::{Compiler, period_call};
pub(crate) use digest::bucket;
pub(crate) use frame::{Then, for_key};
pub use names::fields_in_key;
pub use number::LastNumber;
use rowhouse_types::{Period, Value};
pub use salt::Salt;
pub use segment::{Absence, Codec, End, Segment};
pub use splits::Presplit;
pub use syntax::quote_name;
pub(crate) use syntax::{Expr, KeySyntax};
pub use term::{Digest, Hashing, JavaHash, Numbering, Term};
pub(crate) use term::{Scalar, Unfit, calendar, reverse_text};

use crate::record::{Record, Unique};

/// The salt of a key that has these segments, and but for the salt these bytes.
#[inline]
pub(crate) fn salt_of(segments: &[Segment], bytes: &[u8], count: u32) -> u32 {
    match segments.last().is_some_and(Segment::is_phoenix) {
        true => digest::java_hash(JavaHash::Array, bytes).unsigned_abs() % count,
        false => bucket(bytes, count),
    }
}

/// A row key, or the part of a wide row's qualifier that tells its records apart.
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    segments: Vec<Segment>,
    /// The length of each segment that a reader can step over without a look.
    strides: Vec<Option<usize>>,
}

impl Key {
    pub(crate) fn new(segments: Vec<Segment>) -> Key {
        let unchecked = |segment: &Segment| {
            segment.trailer.is_empty() && !matches!(segment.term, Term::Literal(_))
        };
        Key {
            strides: segments
                .iter()
                .map(|segment| segment.width().filter(|_| unchecked(segment)))
                .collect(),
            segments,
        }
    }

    /// The parts, in order.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// The length of the key, if it is always the same.
    pub fn width(&self) -> Option<usize> {
        self.segments.iter().map(Segment::width).sum()
    }

    /// Cuts `key` into its segments, trailers included. Stops early at bytes that fit none.
    pub fn cut<'a>(&'a self, key: &'a [u8]) -> impl Iterator<Item = (&'a Segment, Range<usize>)> {
        self.segments.iter().scan(0, move |at, segment| {
            let start = *at;
            *at += segment.measure(&key[start..])? + segment.trailer.len();
            Some((segment, start..*at))
        })
    }

    /// Whether the value of a field can be read back from the key.
    pub fn holds_whole(&self, field: usize) -> bool {
        self.segments.iter().any(|segment| segment.term.whole_field() == Some(field))
    }

    /// Whether the key tells which period of this length a field's value lies in.
    pub(crate) fn tells_period(&self, field: usize, period: Period) -> bool {
        let is_fine = |segment: &Segment| {
            segment.term.readable_period().is_some_and(|(of, own)| of == field && own >= period)
        };
        self.holds_whole(field) || self.segments.iter().any(is_fine)
    }

    /// Reads the fields that the key at the start of `bytes` holds whole. For a time of which it
    /// holds only periods, the start of the finest stands. `None` if the bytes fit no record.
    pub(crate) fn read_with_periods(&self, bytes: &[u8], record: &mut Record) -> Option<()> {
        let mut parts: Vec<_> = self.cut(bytes).collect();
        if parts.len() < self.segments.len() {
            return None;
        }
        let is_whole = |segment: &Segment| segment.term.whole_field().is_some();
        parts.retain(|(segment, _)| is_whole(segment) || segment.term.readable_period().is_some());
        parts.sort_by_key(|(segment, _)| (is_whole(segment), segment.term.readable_period()));
        let mut scratch = Vec::new();
        for (segment, at) in parts {
            let body = &bytes[at.start..at.end - segment.trailer.len()];
            if segment.read(body, &mut scratch)? != Scalar::Missing {
                segment.recover(body, &mut scratch, record)?;
            }
        }
        Some(())
    }

    /// Every row that the record with this row key may be in: one for each `random` bucket, or
    /// else just this one.
    pub fn placements(&self, row: &[u8]) -> Vec<Vec<u8>> {
        let random = self.cut(row).find(|(segment, _)| matches!(segment.term, Term::Random(_)));
        let Some((segment, place)) = random else { return vec![row.to_vec()] };
        let placed = |bucket| {
            let mut key = row[..place.start].to_vec();
            segment.write(Scalar::Number(bucket), place.start, &mut key).ok()?;
            key.extend_from_slice(&row[place.end..]);
            Some(key)
        };
        segment.term.outputs().into_iter().flatten().filter_map(placed).collect()
    }

    /// Replaces the contents of `out` with some parts of a record's key, none of which is a salt.
    pub fn encode_parts(
        &self,
        parts: Range<usize>,
        values: &[Value<'_>],
        out: &mut Vec<u8>,
    ) -> Option<()> {
        out.clear();
        self.segments[parts]
            .iter()
            .try_for_each(|it| it.encode(values, Unique::default(), out).ok())
    }

    /// Replaces the contents of `out` with a record's key.
    #[inline]
    pub(crate) fn encode(
        &self,
        values: &[Value<'_>],
        unique: Unique,
        out: &mut Vec<u8>,
    ) -> Result<(), (&Segment, Unfit)> {
        out.clear();
        let (mut salt, mut solid) = (None, 0);
        for segment in &self.segments {
            let start = out.len();
            segment
                .encode(values, Unique { number: 0, ..unique }, out)
                .map_err(|unfit| (segment, unfit))?;
            if let Term::Salt(count) | Term::Random(count) = segment.term {
                salt = Some((segment, count, start..out.len()));
            }
            solid = segment.solid_length(&out[start..]).map_or(solid, |length| start + length);
        }
        out.truncate(solid);
        if let Some((segment, count, place)) = salt {
            // The end of the buffer serves to join the other bytes, and then to spell the bucket.
            let end = out.len();
            out.extend_from_within(..place.start);
            out.extend_from_within(place.end..end);
            let bucket = salt_of(&self.segments, &out[end..], count);
            out.truncate(end);
            segment
                .write(Scalar::Number(bucket.into()), end, out)
                .map_err(|unfit| (segment, unfit))?;
            out.copy_within(end.., place.start);
            out.truncate(end);
        }
        if unique.number != 0 {
            self.renumber(out, unique.number);
        }
        Ok(())
    }

    /// Changes the number of any `unique()` part in place.
    pub(crate) fn renumber(&self, key: &mut [u8], number: u32) {
        let found = self.cut(key).find_map(|(segment, place)| match segment.term {
            Term::Unique { hex } => Some((hex, place.end - segment.trailer.len())),
            _ => None,
        });
        match found {
            Some((true, end)) => {
                key[end - 8..end].copy_from_slice(format!("{number:08x}").as_bytes())
            }
            Some((false, end)) => key[end - 4..end].copy_from_slice(&number.to_be_bytes()),
            None => {}
        }
    }

    /// Walks the key at the start of `bytes`, reads the `wanted` segments into `record`, and
    /// returns the key's length. The error is the segment that does not fit.
    #[inline]
    pub(crate) fn decode(
        &self,
        bytes: &[u8],
        wanted: &[bool],
        scratch: &mut Vec<u8>,
        record: &mut Record,
    ) -> Result<usize, &Segment> {
        let mut rest = bytes;
        for ((segment, wanted), stride) in self.segments.iter().zip(wanted).zip(&self.strides) {
            if let (false, Some(stride)) = (wanted, stride) {
                rest = rest.get(*stride..).ok_or(segment)?;
                continue;
            }
            let (body, after) = rest.split_at(segment.measure(rest).ok_or(segment)?);
            if *wanted {
                segment.recover(body, scratch, record).ok_or(segment)?;
            } else if matches!(&segment.term, Term::Literal(text) if !segment.descending && text != body)
            {
                return Err(segment);
            }
            rest = &after[segment.trailer.len()..];
        }
        Ok(bytes.len() - rest.len())
    }
}
