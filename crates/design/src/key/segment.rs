//! The bytes of one key part.
//!
//! ```text
//! segment = [flag] body trailer
//! ```
//!
//! The flag, 00 for a missing value and 01 for any other, is there only under [`Absence::Flag`],
//! and a missing value then has no body. [`Codec`] gives the body. A descending segment has its
//! flag and body inverted, bit by bit, except that decimal digits are taken from 9. A hex segment
//! then has them spelled in hex. The trailer is a separator or a literal, or nothing.

use rowhouse_types::{Value, parse_digits, push_padded};

use super::Term;
use super::digest::{collapse_hex, expand_to_hex, read_unique};
use super::term::{Scalar, Unfit};
use crate::foreign::Foreign;
use crate::record::{Record, Unique};

/// One part of a key, and how it is written.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Segment {
    /// The part as a design spells it, such as `desc(minute(time))`.
    pub label: String,
    /// What is computed from the record.
    pub term: Term,
    /// How that becomes bytes.
    pub codec: Codec,
    /// How a missing result is written.
    pub absence: Absence,
    /// Whether the order is turned round.
    pub descending: bool,
    /// Whether the bytes are spelled in lower-case hex, to keep a text key readable.
    pub hex: bool,
    /// How a reader finds the end of the body.
    pub end: End,
    /// What follows the body.
    pub trailer: Vec<u8>,
}

/// How a term's result becomes bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    /// A number from `min` to `max`, less `min`, big-endian in the fewest bytes that hold them all.
    Unsigned {
        /// The lowest number.
        min: i128,
        /// The highest number.
        max: i128,
    },
    /// A number in this many bytes of big-endian two's complement.
    Signed(u8),
    /// A number in this many decimal digits.
    Digits(u8),
    /// This many bytes, as they are.
    Fixed(usize),
    /// Bytes with 00 written as 01 01 and 01 as 01 02, and then 00.
    Terminated,
    /// Any number of bytes, as they are.
    Bare,
    /// As another library does, which also has its own way with missing values and descending order.
    Foreign(Foreign),
}

/// How a segment writes a missing value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    /// There is never one.
    Never,
    /// With a flag byte.
    Flag,
    /// As no bytes, which [`Codec::Terminated`] then terminates.
    Empty,
}

/// Where a segment's body ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// Its width or its terminator says.
    Own,
    /// At the trailer, which the body may not hold.
    Trailer,
    /// This many bytes before the end of the key.
    Before(usize),
}

impl Codec {
    /// The length of the body, if it is always the same.
    #[inline]
    pub fn width(self) -> Option<usize> {
        match self {
            Codec::Unsigned { min, max } => {
                Some((max.abs_diff(min).max(1).ilog2() / 8 + 1) as usize)
            }
            Codec::Signed(width) | Codec::Digits(width) => Some(width.into()),
            Codec::Fixed(width) => Some(width),
            Codec::Foreign(foreign) => foreign.width(),
            Codec::Terminated | Codec::Bare => None,
        }
    }

    /// The lowest and highest number that fit, if this is a codec for numbers.
    #[inline]
    pub fn limits(self) -> Option<(i128, i128)> {
        match self {
            Codec::Unsigned { min, max } => Some((min, max)),
            Codec::Signed(width) => Some((-1 << (8 * width - 1), (1 << (8 * width - 1)) - 1)),
            Codec::Digits(width) => Some((0, 10i128.pow(width.into()) - 1)),
            Codec::Foreign(foreign) => foreign.limits(),
            Codec::Fixed(_) | Codec::Terminated | Codec::Bare => None,
        }
    }

    #[inline]
    fn push_number(self, n: i128, descending: bool, out: &mut Vec<u8>) -> Result<(), Unfit> {
        let (min, max) = self
            .limits()
            .filter(|(min, max)| (*min..=*max).contains(&n))
            .ok_or(Unfit::OutOfRange)?;
        let width = self.width().unwrap_or(0);
        let bits = match self {
            Codec::Digits(_) => {
                push_padded(if descending { max - n } else { n }, width, out);
                return Ok(());
            }
            Codec::Signed(_) => n as u128,
            _ => n.abs_diff(min),
        };
        out.extend_from_slice(&(if descending { !bits } else { bits }).to_be_bytes()[16 - width..]);
        Ok(())
    }

    /// Reads an ascending body of the right width.
    #[inline]
    pub(super) fn read_number(self, body: &[u8]) -> Option<Scalar> {
        let bits = || body.iter().fold(0u128, |bits, byte| bits << 8 | u128::from(*byte));
        let n = match self {
            _ if Some(body.len()) != self.width() => return None,
            Codec::Unsigned { min, max } => {
                min.checked_add_unsigned(bits()).filter(|n| *n <= max)?
            }
            Codec::Signed(width) => (bits() as i128) << (128 - 8 * width) >> (128 - 8 * width),
            _ => parse_digits(body)?,
        };
        Some(Scalar::Number(n))
    }
}

impl Segment {
    /// The length with the trailer, if it is always the same.
    pub fn width(&self) -> Option<usize> {
        let body = self.codec.width().filter(|_| self.absence == Absence::Never)?;
        Some(body * (1 + usize::from(self.hex)) + self.trailer.len())
    }

    /// Whether a reader can tell where the body ends from the body alone.
    pub(super) fn delimits_itself(&self) -> bool {
        self.codec == Codec::Terminated
            || self.codec != Codec::Bare && self.absence != Absence::Empty
    }

    pub(crate) fn is_phoenix(&self) -> bool {
        matches!(self.codec, Codec::Foreign(foreign) if foreign.is_phoenix())
    }

    /// How many of these, its bytes, a key has if only missing values follow. `None` if it leaves out
    /// the separator before them too, as Phoenix does.
    #[inline]
    pub(crate) fn solid_length(&self, bytes: &[u8]) -> Option<usize> {
        match self.codec {
            Codec::Foreign(foreign) if foreign.is_phoenix() => {
                let separator = foreign.is_separated() && bytes.last() == Some(&0);
                Some(bytes.len() - usize::from(separator)).filter(|&length| length > 0)
            }
            _ => Some(bytes.len()),
        }
    }

    /// Appends the segment for a record.
    #[inline]
    pub(crate) fn encode(
        &self,
        values: &[Value<'_>],
        unique: Unique,
        out: &mut Vec<u8>,
    ) -> Result<(), Unfit> {
        let start = out.len();
        let scalar = self.term.eval(values, unique, out)?;
        self.write(scalar, start, out)
    }

    /// Appends the segment for a result of its term, whose bytes are `out[start..]`.
    #[inline]
    pub(crate) fn write(
        &self,
        scalar: Scalar,
        start: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), Unfit> {
        match (scalar, self.absence) {
            (Scalar::Missing, Absence::Never) => return Err(Unfit::Missing),
            _ if let Codec::Foreign(foreign) = self.codec => {
                return foreign.write_part(scalar, self.descending, start, out);
            }
            (Scalar::Missing, Absence::Flag) => out.push(self.mask()),
            (Scalar::Bytes, _) if matches!(self.codec, Codec::Fixed(width) if width != out.len() - start) =>
            {
                return Err(Unfit::OutOfRange);
            }
            (Scalar::Number(n), _) => {
                out.extend((self.absence == Absence::Flag).then(|| 1 ^ self.mask()));
                self.codec.push_number(n, self.descending, out)?;
            }
            _ => self.frame_bytes(start, true, out),
        }
        if self.hex {
            expand_to_hex(start, out);
        }
        if self.trailer.is_empty() {
            return Ok(());
        }
        let length = out.len() - start;
        out.extend_from_slice(&self.trailer);
        let misleads =
            self.end == End::Trailer && find(&out[start..], &self.trailer) != Some(length);
        if misleads { Err(Unfit::HoldsTrailer) } else { Ok(()) }
    }

    /// The bytes with which every body starts whose value starts with `prefix`.
    pub(crate) fn body_prefix(&self, prefix: &[u8]) -> Vec<u8> {
        if let Codec::Foreign(foreign) = self.codec {
            return foreign.part_prefix(prefix, self.descending);
        }
        let mut out = prefix.to_vec();
        self.frame_bytes(0, false, &mut out);
        if self.hex {
            expand_to_hex(0, &mut out);
        }
        out
    }

    #[inline]
    fn frame_bytes(&self, start: usize, terminate: bool, out: &mut Vec<u8>) {
        if self.codec == Codec::Terminated {
            if out[start..].iter().any(|byte| *byte < 2) {
                escape(start, out);
            }
            out.extend(terminate.then_some(0));
        }
        if self.absence == Absence::Flag {
            out.insert(start, 1);
        }
        if self.descending {
            out[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
    }

    #[inline]
    fn mask(&self) -> u8 {
        if self.descending { 0xFF } else { 0 }
    }

    /// The length of the flag and body at the start of `rest`, if they and the trailer are there.
    #[inline]
    pub(crate) fn measure(&self, rest: &[u8]) -> Option<usize> {
        let length = match self.end {
            End::Own if self.codec == Codec::Terminated && !self.hex => {
                rest.iter().position(|byte| *byte == self.mask())? + 1
            }
            End::Own => self.measure_own(rest)?,
            End::Trailer => find(rest, &self.trailer)?,
            End::Before(tail) => rest.len().checked_sub(tail)?,
        };
        let after = rest.get(length..)?;
        (self.trailer.is_empty() || after.starts_with(&self.trailer)).then_some(length)
    }

    fn measure_own(&self, rest: &[u8]) -> Option<usize> {
        if let Codec::Foreign(foreign) = self.codec {
            return foreign.measure_part(rest, self.descending);
        }
        let zero: &[u8] = match (self.hex, self.descending) {
            (true, true) => b"ff",
            (true, false) => b"00",
            (false, true) => &[0xFF],
            (false, false) => &[0],
        };
        let units = match (self.codec.width(), self.absence) {
            (None, _) => rest.chunks(2).position(|pair| pair == zero)? + 1,
            (Some(_), Absence::Flag) if rest.starts_with(zero) => 1,
            (Some(width), Absence::Flag) => width + 1,
            (Some(width), _) => width,
        };
        Some(units * zero.len())
    }

    /// Stores what the measured `body` says of the record. `None` if no record gives it.
    #[inline]
    pub(crate) fn recover(
        &self,
        body: &[u8],
        scratch: &mut Vec<u8>,
        record: &mut Record,
    ) -> Option<()> {
        // Plain text is the commonest part, and needs no copy unless it has an escape.
        if let (Term::Raw(field), Codec::Terminated, false, Some((0, text))) =
            (&self.term, self.codec, self.descending, body.split_last())
            && !text.is_empty()
            && text.iter().all(|byte| *byte != 1)
        {
            return record.set_bytes(*field, text);
        }
        let scalar = self.read(body, scratch)?;
        if let Term::Unique { hex } = self.term {
            record.unique = read_unique(scratch, hex)?;
            return Some(());
        }
        self.term.recover(scalar, scratch, record)
    }

    /// The term's result that the measured `body` holds, with any bytes in `scratch`.
    #[inline]
    pub(crate) fn read(&self, body: &[u8], scratch: &mut Vec<u8>) -> Option<Scalar> {
        scratch.clear();
        scratch.extend_from_slice(body);
        if let Codec::Foreign(foreign) = self.codec {
            let is_allowed = |it: &Scalar| *it != Scalar::Missing || self.absence != Absence::Never;
            return foreign.read_part(scratch, self.descending).filter(is_allowed);
        }
        if self.hex {
            collapse_hex(scratch)?;
        }
        if self.absence == Absence::Flag {
            match scratch.first()? ^ self.mask() {
                0 => return Some(Scalar::Missing),
                1 => scratch.remove(0),
                _ => return None,
            };
        }
        if self.descending {
            // Taking a digit from 9 is taking its byte from `0` plus `9`.
            let whole = if matches!(self.codec, Codec::Digits(_)) { b'0' + b'9' } else { 0xFF };
            scratch.iter_mut().for_each(|byte| *byte = whole.wrapping_sub(*byte));
        }
        if self.codec == Codec::Terminated {
            unescape(scratch)?;
        }
        match self.codec {
            _ if scratch.is_empty() => (self.absence == Absence::Empty).then_some(Scalar::Missing),
            Codec::Fixed(_) | Codec::Terminated | Codec::Bare => Some(Scalar::Bytes),
            _ => self.codec.read_number(scratch),
        }
    }
}

#[inline]
fn find(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    match needle {
        [byte] => haystack.iter().position(|found| found == byte),
        _ => haystack.windows(needle.len()).position(|window| window == needle),
    }
}

#[cold]
fn escape(start: usize, out: &mut Vec<u8>) {
    for byte in out.split_off(start) {
        match byte {
            0 | 1 => out.extend_from_slice(&[1, byte + 1]),
            _ => out.push(byte),
        }
    }
}

#[inline]
fn unescape(bytes: &mut Vec<u8>) -> Option<()> {
    bytes.pop();
    if !bytes.contains(&1) {
        return Some(());
    }
    let mut escaped = std::mem::take(bytes).into_iter();
    while let Some(byte) = escaped.next() {
        bytes.push(if byte == 1 {
            escaped.next().filter(|code| matches!(code, 1 | 2))? - 1
        } else {
            byte
        });
    }
    Some(())
}
