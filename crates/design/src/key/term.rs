//! What a key part computes from a record, before it is given bytes.

use rowhouse_types::{
    Clock, Period, TimeFormat, Type, TypeExt, Value, ValueExt, Zone, from_label, label, parse_as,
    parse_digits, push_java, push_padded,
};

use super::Segment;
use super::digest::{bucket, java_hash, push_unique};
use crate::field::Source;
use crate::record::{Record, Unique};

/// A function of a record that gives a number or some bytes. Unless it is a hash, it is missing
/// when its field is.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    /// These bytes.
    Literal(Vec<u8>),
    /// A number: an integer or digits as such, 0 or 1, a decimal's units, a date's or time's
    /// units since 1970, or a float's bits, inverted if it is negative and else with the top bit set.
    Ordinal(Source),
    /// A number: a date as `yyyyMMdd`, or a time as `yyyyMMddHHmmss` in UTC and its digits after the second.
    Calendar(Source),
    /// The period in which a date or time falls.
    Period(Source, Clock, Numbering),
    /// The bytes of a text or bytes field.
    Raw(Source),
    /// The field's text, as `query` prints it.
    Printed(Source, Zone),
    /// The field's bytes, as Java's `Bytes.toBytes` gives them.
    Java(Source),
    /// `Long.MAX_VALUE` minus a number.
    MaxMinus(Box<Term>),
    /// The number whose digits, this many with leading zeros, are another's backwards.
    ReversedDigits(u8, Box<Term>),
    /// UTF-8 characters backwards.
    ReversedText(Box<Term>),
    /// Bytes backwards.
    ReversedBytes(Box<Term>),
    /// A number's decimal text.
    Decimal(Box<Term>),
    /// The bytes that another part would have in a key.
    Encoded(Box<Segment>),
    /// Up to `length` bytes, from byte `from`.
    Slice {
        /// The first byte, from 0.
        from: usize,
        /// How many to take.
        length: usize,
        /// Whether zero bytes fill up a short result.
        padded: bool,
        /// The whole.
        of: Box<Term>,
    },
    /// A digest of these terms' bytes, joined.
    Digest(Digest, Vec<Term>),
    /// Murmur3 of these segments' bytes, joined, modulo the count.
    Bucket(u32, Vec<Segment>),
    /// `Math.abs(hashCode()) % count` of these terms, joined.
    JavaBucket(u32, JavaHash, Vec<Term>),
    /// Another remainder that programs take of these terms, joined.
    Remainder(u32, Hashing, Vec<Term>),
    /// Murmur3 of the other bytes of the row key, with 0 for `unique()`'s number, modulo the count.
    Salt(u32),
    /// Written as [`Term::Salt`] is, but looked for in every bucket.
    Random(u32),
    /// [`Unique`]: 8 and 4 big-endian bytes, or 24 hex digits.
    Unique {
        /// Whether it is in hex.
        hex: bool,
    },
}

/// What [`Term::Period`] makes of a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbering {
    /// Its number, from 0 at the start of 1970.
    Count,
    /// That number modulo this one.
    Cycle(u32),
    /// The number whose digits name it, such as 201806.
    Label,
    /// The last four digits of a day's label.
    MonthDay,
    /// Its text, as `query` prints it.
    Printed,
}

/// Which digest it is. Hex digits are in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Digest {
    /// 16 bytes.
    Md5,
    /// 32 hex digits.
    Md5Hex,
    /// Hex digits 9 to 24 of those.
    Md5Hex16,
    /// 40 hex digits.
    Sha1Hex,
    /// 64 hex digits.
    Sha256Hex,
}

/// What a [`Term::Remainder`] divides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hashing {
    /// `hashCode() & Integer.MAX_VALUE`, as in Hadoop's partitioner.
    Masked(JavaHash),
    /// `hashCode()`, as by `Math.floorMod`.
    Floor(JavaHash),
    /// The CRC-32.
    Crc32,
    /// The number that its one term gives.
    Number,
}

/// Whose `hashCode` it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JavaHash {
    /// `String`'s, over UTF-16.
    String,
    /// `Arrays.hashCode` of a `byte[]`.
    Array,
    /// That of the `Long`, `Double`, `Integer`, `Short` or `Boolean` with these bytes.
    Boxed,
}

/// The result of a term.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Missing,
    Number(i128),
    /// They are in a buffer that goes with this.
    Bytes,
}

/// A result that has no place in its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unfit {
    Missing,
    OutOfRange,
    HoldsTrailer,
}

impl Term {
    /// Computes the term. Bytes are appended to `out`.
    #[inline]
    pub(crate) fn eval(
        &self,
        values: &[Value<'_>],
        unique: Unique,
        out: &mut Vec<u8>,
    ) -> Result<Scalar, Unfit> {
        match self {
            Term::Ordinal(field) => {
                Ok(values[field.index].ordinal().map_or(Scalar::Missing, Scalar::Number))
            }
            Term::Raw(field) => {
                Ok(values[field.index].as_bytes().map_or(Scalar::Missing, |bytes| {
                    out.extend_from_slice(bytes);
                    Scalar::Bytes
                }))
            }
            Term::Salt(_) | Term::Random(_) => Ok(Scalar::Number(0)),
            Term::Bucket(..) | Term::JavaBucket(..) | Term::Remainder(..) | Term::Digest(..) => {
                self.eval_hash(values, unique, out)
            }
            _ => self.eval_derived(values, unique, out),
        }
    }

    fn eval_hash(
        &self,
        values: &[Value<'_>],
        unique: Unique,
        out: &mut Vec<u8>,
    ) -> Result<Scalar, Unfit> {
        let start = out.len();
        for segment in self.segments() {
            segment.encode(values, unique, out)?;
        }
        let mut number = 0;
        for term in self.hashed() {
            if let Scalar::Number(n) = term.eval(values, unique, out)? {
                number = n;
            }
        }
        let bytes = &out[start..];
        let bucket = match *self {
            Term::Bucket(count, _) => bucket(bytes, count).into(),
            Term::JavaBucket(count, kind, _) => {
                (java_hash(kind, bytes).unsigned_abs() % count).into()
            }
            Term::Remainder(count, hashing, _) => {
                let hash = match hashing {
                    Hashing::Masked(kind) => (java_hash(kind, bytes) & i32::MAX).into(),
                    Hashing::Floor(kind) => java_hash(kind, bytes).into(),
                    Hashing::Crc32 => crc32fast::hash(bytes).into(),
                    Hashing::Number => number,
                };
                hash.rem_euclid(count.into())
            }
            Term::Digest(digest, _) => {
                digest.replace(start, out);
                return Ok(Scalar::Bytes);
            }
            _ => return Ok(Scalar::Missing),
        };
        out.truncate(start);
        Ok(Scalar::Number(bucket))
    }

    fn eval_derived(
        &self,
        values: &[Value<'_>],
        unique: Unique,
        out: &mut Vec<u8>,
    ) -> Result<Scalar, Unfit> {
        if let Some(inner) = self.inner() {
            let start = out.len();
            let input = inner.eval(values, unique, out)?;
            return self.apply(input, start, out);
        }
        let value = self.source().map(|field| &values[field.index]);
        match (self, value) {
            (_, Some(Value::Missing)) => return Ok(Scalar::Missing),
            (Term::Literal(bytes), _) => out.extend_from_slice(bytes),
            (Term::Unique { hex }, _) => push_unique(unique, *hex, out),
            (Term::Printed(_, zone), Some(value)) => value.print(zone, out),
            (Term::Java(field), Some(value)) => push_java(field.ty, value, out),
            (Term::Calendar(field), Some(value)) => {
                return Ok(Scalar::Number(calendar(
                    field.ty,
                    value.ordinal().ok_or(Unfit::Missing)?,
                )));
            }
            (Term::Period(field, clock, numbering), Some(value)) => {
                let number = clock.number(value.ordinal().ok_or(Unfit::Missing)?);
                if field.precision == Some(clock.period())
                    && clock.first_ordinal(number) != value.ordinal()
                {
                    return Err(Unfit::OutOfRange);
                }
                if *numbering != Numbering::Printed {
                    return Ok(Scalar::Number(numbering.apply(clock.period(), number).into()));
                }
                clock.period().print(number, out);
            }
            _ => return Ok(Scalar::Missing),
        }
        Ok(Scalar::Bytes)
    }

    /// Applies a term of one argument to that argument's result, whose bytes are `out[start..]`.
    pub(crate) fn apply(
        &self,
        input: Scalar,
        start: usize,
        out: &mut Vec<u8>,
    ) -> Result<Scalar, Unfit> {
        match (self, input) {
            (_, Scalar::Missing) => return Ok(Scalar::Missing),
            (Term::MaxMinus(_), Scalar::Number(n)) => {
                return Ok(Scalar::Number(i128::from(i64::MAX) - n));
            }
            (Term::ReversedDigits(width, _), Scalar::Number(n)) => {
                return Ok(Scalar::Number(reverse_digits(n, *width)));
            }
            (Term::Decimal(_), Scalar::Number(n)) => push_padded(n, 0, out),
            (Term::Encoded(segment), _) => segment.write(input, start, out)?,
            (Term::ReversedText(_), _) => reverse_text(&mut out[start..]),
            (Term::ReversedBytes(_), _) => out[start..].reverse(),
            (Term::Slice { from, length, padded, .. }, _) => {
                out.drain(start..out.len().min(start + from));
                out.truncate(start + length);
                if *padded {
                    out.resize(start + length, 0);
                }
            }
            _ => {}
        }
        Ok(Scalar::Bytes)
    }

    /// Undoes a lossless term, and stores the field's value. `None` if no value gives `scalar`.
    pub(crate) fn recover(
        &self,
        scalar: Scalar,
        bytes: &mut [u8],
        record: &mut Record,
    ) -> Option<()> {
        match (self, scalar) {
            (_, Scalar::Missing) => record.set(self.whole_field()?, Value::Missing),
            (Term::Ordinal(field), Scalar::Number(n)) => set_ordinal(*field, n, record)?,
            (Term::Raw(field) | Term::Java(field), _) => {
                record.set_bytes(*field, bytes)?;
            }
            (Term::Calendar(field), Scalar::Number(n)) => {
                set_ordinal(*field, from_calendar(field.ty, n)?, record)?;
            }
            (Term::Printed(field, _), _) => {
                let value = parse_as(field.ty, &TimeFormat::default(), str::from_utf8(bytes).ok()?);
                record.set(field.index, value.ok()?);
            }
            // A period gives back only its start.
            (Term::Period(field, clock, numbering), _) => {
                let period = clock.period();
                let number = match (numbering, scalar) {
                    (Numbering::Count, Scalar::Number(n)) => n.try_into().ok()?,
                    (Numbering::Label, Scalar::Number(n)) => {
                        period.number_of_label(n.try_into().ok()?)?
                    }
                    (Numbering::Printed, _) => {
                        period.number(Period::parse(str::from_utf8(bytes).ok()?, clock.zone())?.0)
                    }
                    _ => return None,
                };
                set_ordinal(*field, clock.first_ordinal(number)?, record)?;
            }
            (Term::Encoded(segment), _) => {
                return segment.term.recover(segment.codec.read_number(bytes)?, bytes, record);
            }
            (Term::Decimal(inner), _) => {
                let n = str::from_utf8(bytes).ok()?.parse().ok()?;
                return inner.recover(Scalar::Number(n), bytes, record);
            }
            (Term::MaxMinus(inner) | Term::ReversedDigits(_, inner), _) => {
                return inner.recover(self.apply(scalar, 0, &mut Vec::new()).ok()?, bytes, record);
            }
            (Term::ReversedText(inner), _) => {
                reverse_text(bytes);
                return inner.recover(scalar, bytes, record);
            }
            (Term::ReversedBytes(inner), _) => {
                bytes.reverse();
                return inner.recover(scalar, bytes, record);
            }
            _ => return None,
        }
        Some(())
    }
}

impl Numbering {
    pub(crate) fn apply(self, period: Period, number: i64) -> i64 {
        match self {
            Numbering::Count | Numbering::Printed => number,
            Numbering::Cycle(length) => number.rem_euclid(length.into()),
            Numbering::Label => period.label(period.start(number)),
            Numbering::MonthDay => period.label(period.start(number)) % 10_000,
        }
    }
}

/// The digits that a date's label lacks.
const TIME_OF_DAY: i64 = 1_000_000_000;

pub(crate) fn calendar(ty: Type, ordinal: i128) -> i128 {
    let instant = ty.instant_of(ordinal);
    if ty == Type::Date {
        return (label(instant) / TIME_OF_DAY).into();
    }
    let per_ms = ty.ordinal_from(1);
    i128::from(label(instant)) * per_ms + (ordinal - instant as i128 * per_ms)
}

fn from_calendar(ty: Type, label: i128) -> Option<i128> {
    if ty == Type::Date {
        return Some(
            ty.ordinal_from(from_label(i64::try_from(label).ok()?.checked_mul(TIME_OF_DAY)?)?),
        );
    }
    let per_ms = ty.ordinal_from(1);
    Some(ty.ordinal_from(from_label((label / per_ms).try_into().ok()?)?) + label % per_ms)
}

#[inline]
fn set_ordinal(field: Source, ordinal: i128, record: &mut Record) -> Option<()> {
    let Type::Digits(width) = field.ty else {
        record.set(field.index, field.ty.value_at(ordinal)?);
        return Some(());
    };
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(u128::try_from(ordinal).ok()?).as_bytes();
    let mut padded = [b'0'; 38];
    let padded = &mut padded[..width.into()];
    padded[usize::from(width).checked_sub(digits.len())?..].copy_from_slice(digits);
    record.set(field.index, str::from_utf8(padded).ok()?.into());
    Some(())
}

fn reverse_digits(n: i128, width: u8) -> i128 {
    let mut buffer = itoa::Buffer::new();
    let mut reversed = [b'0'; 38];
    for (slot, digit) in reversed.iter_mut().zip(buffer.format(n).bytes().rev()) {
        *slot = digit;
    }
    parse_digits(&reversed[..width.into()]).unwrap_or(0)
}

/// Reverses each character's bytes and then all of them, which leaves every character intact.
pub(crate) fn reverse_text(bytes: &mut [u8]) {
    if !bytes.is_ascii() {
        bytes.chunk_by_mut(|_, next| next & 0xC0 == 0x80).for_each(<[u8]>::reverse);
    }
    bytes.reverse();
}
