//! The bytes that Apache Phoenix and HBase's `OrderedBytes` give a value, in a key and in a cell.
//!
//! Both keep the order of the values, and invert every bit for a descending one.
//!
//! | | Phoenix | `OrderedBytes` |
//! |---|---|---|
//! | In front | Nothing | A byte for the type |
//! | After a value of varying length | 00 in a key. Those at its end are left out | Text has 00, and the others end themselves |
//! | A missing value | That 00 alone, even when descending | 05 |

mod blob;
mod decimal;

use rowhouse_types::{Type, TypeExt, Value, ValueExt};

use crate::error::Problem;
use crate::key::{Scalar, Unfit};

const NULL: u8 = 0x05;
const TEXT: u8 = 0x34;
const BLOB: u8 = 0x37;

/// How one of the libraries writes the values of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Foreign {
    is_phoenix: bool,
    form: Form,
    /// If not, it is one of Phoenix's `UNSIGNED_` types, whose first bit is left as it is.
    is_signed: bool,
}

/// Those of numbers have their width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Integer(u8),
    Float(u8),
    /// Milliseconds in 8 bytes, and nanoseconds in 4.
    Timestamp,
    Decimal {
        scale: u8,
    },
    Text,
    /// Filled up with spaces.
    Char(u16),
    Binary(u16),
    Blob,
}

impl Foreign {
    /// `stored` names the library's type, where that of the field leaves a choice.
    pub(crate) fn new(is_phoenix: bool, ty: Type, stored: Option<&str>) -> Result<Self, Problem> {
        let stored = stored.unwrap_or_default();
        let unsigned = stored.strip_prefix("unsigned").filter(|_| is_phoenix);
        let name = unsigned.map_or(stored, str::trim_start);
        let width = |kind| {
            let width = name.strip_prefix(kind)?.strip_prefix('(')?.strip_suffix(')')?;
            width.parse().ok().filter(|&width| is_phoenix && width > 0)
        };
        let form = match (ty, name) {
            (Type::Int | Type::DateTime, "") => Form::Integer(8),
            (Type::Int32, "") => Form::Integer(4),
            (Type::Int16, "") => Form::Integer(2),
            (Type::Int16, "tinyint") => Form::Integer(1),
            (Type::Float, "") => Form::Float(8),
            (Type::Float, "float") => Form::Float(4),
            (Type::FineDateTime(9), "") if is_phoenix => Form::Timestamp,
            (Type::Bool, _) if is_phoenix && stored.is_empty() => Form::Integer(1),
            (Type::Decimal(scale), _) if stored.is_empty() => Form::Decimal { scale },
            (Type::Text, _) if stored.is_empty() => Form::Text,
            (Type::Bytes, _) if stored.is_empty() => Form::Blob,
            (Type::Text, _) if let Some(width) = width("char") => Form::Char(width),
            (Type::Bytes, _) if let Some(width) = width("binary") => Form::Binary(width),
            _ => {
                let stored =
                    if stored.is_empty() { String::new() } else { format!(" stored as {stored}") };
                return Err(Problem::new(format!("this layout has no {ty}{stored}"))
                    .help("`rowhouse describe` writes the design of such a table"));
            }
        };
        Ok(Self { is_phoenix, form, is_signed: unsigned.is_none() && ty != Type::Bool })
    }

    /// Whether a byte follows it in a key, unless only missing values do.
    pub(crate) fn is_separated(self) -> bool {
        self.is_phoenix && matches!(self.form, Form::Text | Form::Decimal { .. })
    }

    pub(crate) fn is_phoenix(self) -> bool {
        self.is_phoenix
    }

    /// The length of a present value, without the byte for its type, if that is always the same.
    fn body_width(self) -> Option<usize> {
        match self.form {
            Form::Integer(width) | Form::Float(width) => Some(width.into()),
            Form::Timestamp => Some(12),
            Form::Char(width) | Form::Binary(width) => Some(width.into()),
            Form::Decimal { .. } | Form::Text | Form::Blob => None,
        }
    }

    pub(crate) fn width(self) -> Option<usize> {
        Some(self.body_width()? + usize::from(!self.is_phoenix))
    }

    /// That of text which is filled up.
    pub(crate) fn padded_width(self) -> Option<usize> {
        if let Form::Char(width) = self.form { Some(width.into()) } else { None }
    }

    /// Whether the bytes of a value start with those of its start.
    pub(crate) fn has_prefixes(self) -> bool {
        self.is_phoenix && !matches!(self.form, Form::Binary(_)) || self.form == Form::Text
    }

    /// Whether its bytes sort as its values do.
    pub(crate) fn keeps_order(self) -> bool {
        self.limits().is_some() || self.form == Form::Text
    }

    /// The lowest and highest ordinal that it can hold, if it is a number.
    pub(crate) fn limits(self) -> Option<(i128, i128)> {
        let ordinal = |value: Value<'_>| value.ordinal();
        let (zero, (min, max)) = match self.form {
            Form::Integer(width) => (0, (-1 << (8 * width - 1), (1 << (8 * width - 1)) - 1)),
            Form::Float(_) => (ordinal(Value::Float(0.0))?, Type::Float.ordinals()?),
            Form::Timestamp => (0, Type::FineDateTime(9).ordinals()?),
            Form::Decimal { scale } => (0, Type::Decimal(scale).ordinals()?),
            _ => return None,
        };
        Some((if self.is_signed { min } else { zero }, max))
    }

    fn header(self) -> Option<u8> {
        let header = match self.form {
            Form::Integer(width) => 0x29 + width.ilog2() as u8,
            Form::Float(width) => 0x2E + width.ilog2() as u8,
            Form::Text => TEXT,
            Form::Blob => BLOB,
            _ => return None,
        };
        (!self.is_phoenix).then_some(header)
    }

    /// Appends a present value, ascending. Any bytes of it are `out[start..]`.
    fn encode(self, scalar: Scalar, start: usize, out: &mut Vec<u8>) -> Option<()> {
        let sign = |width: u8| u64::from(self.is_signed) << (8 * width - 1);
        let mut push =
            |bits: u64, width: u8| out.extend(&bits.to_be_bytes()[usize::from(8 - width)..]);
        match (self.form, scalar) {
            (_, Scalar::Number(n))
                if self.limits().is_none_or(|(min, max)| !(min..=max).contains(&n)) =>
            {
                return None;
            }
            (Form::Integer(width), Scalar::Number(n)) => push(n as u64 ^ sign(width), width),
            (Form::Float(width), Scalar::Number(n)) => {
                let Value::Float(x) = Type::Float.value_at(n)? else { return None };
                let bits = if width == 4 { (x as f32).to_bits().into() } else { x.to_bits() };
                let sorted = if x < 0.0 { !bits } else { bits ^ sign(width) };
                push(sorted.wrapping_add(u64::from(self.is_phoenix && self.is_signed)), width);
            }
            (Form::Timestamp, Scalar::Number(nanos)) => {
                push(nanos.div_euclid(1_000_000) as u64 ^ sign(8), 8);
                push(nanos.rem_euclid(1_000_000) as u64, 4);
            }
            (Form::Decimal { scale }, Scalar::Number(units)) => {
                decimal::push(self.is_phoenix, units, scale, out)
            }
            (Form::Text, _) if out[start..].contains(&0) => return None,
            (Form::Text, _) => out.extend((!self.is_phoenix).then_some(0)),
            (Form::Char(width) | Form::Binary(width), _) => {
                let end = Some(start + usize::from(width)).filter(|&end| end >= out.len())?;
                out.resize(end, if self.form == Form::Char(width) { b' ' } else { 0 });
            }
            (Form::Blob, _) if !self.is_phoenix => blob::expand(start, out),
            _ => {}
        }
        out.splice(start..start, self.header());
        Some(())
    }

    /// Undoes that, and leaves any bytes of the value in the place of its own.
    fn decode(self, bytes: &mut Vec<u8>) -> Option<Scalar> {
        if bytes.is_empty() || !self.is_phoenix && *bytes == [NULL] {
            return Some(Scalar::Missing);
        }
        if self.header().is_some_and(|header| bytes.remove(0) != header)
            || self.body_width().is_some_and(|width| width != bytes.len())
        {
            return None;
        }
        let bits = |bytes: &[u8]| bytes.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let sign = |width: usize| u64::from(self.is_signed) << (8 * width - 1);
        let integer = |bytes: &[u8]| {
            let spare = 64 - 8 * bytes.len();
            i128::from(((bits(bytes) ^ sign(bytes.len())) << spare) as i64 >> spare)
        };
        let number = match self.form {
            Form::Integer(_) => integer(bytes),
            Form::Float(width) => {
                let sign = sign(width.into());
                let sorted = bits(bytes).wrapping_sub(u64::from(self.is_phoenix && self.is_signed));
                let bits = if sorted & sign == sign { sorted ^ sign } else { !sorted };
                let x = if width == 4 {
                    f32::from_bits(bits as u32).into()
                } else {
                    f64::from_bits(bits)
                };
                Type::Float.convert_number(&Value::Float(x))?.ordinal()?
            }
            Form::Timestamp => integer(&bytes[..8]) * 1_000_000 + i128::from(bits(&bytes[8..])),
            Form::Decimal { scale } => decimal::read(self.is_phoenix, bytes, scale)?,
            form => {
                match form {
                    Form::Text if !self.is_phoenix => drop(bytes.pop_if(|end| *end == 0)?),
                    Form::Char(_) => while bytes.pop_if(|last| *last == b' ').is_some() {},
                    Form::Blob if !self.is_phoenix => blob::collapse(bytes),
                    _ => {}
                }
                return Some(if bytes.is_empty() { Scalar::Missing } else { Scalar::Bytes });
            }
        };
        Some(Scalar::Number(number))
    }

    /// Appends a part of a key. Any bytes of its value are `out[start..]`.
    pub(crate) fn write_part(
        self,
        scalar: Scalar,
        descending: bool,
        start: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), Unfit> {
        match scalar {
            Scalar::Missing if !self.is_phoenix => out.push(NULL),
            Scalar::Missing => {}
            _ => self.encode(scalar, start, out).ok_or(Unfit::OutOfRange)?,
        }
        out.extend(self.is_separated().then_some(0));
        if descending && !(self.is_phoenix && scalar == Scalar::Missing) {
            invert(&mut out[start..]);
        }
        Ok(())
    }

    /// What a part starts with if its text starts with `prefix`. A 00 in that stands for the least that can follow.
    pub(crate) fn part_prefix(self, prefix: &[u8], descending: bool) -> Vec<u8> {
        let least = u8::from(self.form == Form::Text);
        let mut bytes = Vec::from_iter(
            self.header().into_iter().chain(prefix.iter().map(|&byte| byte.max(least))),
        );
        if descending {
            invert(&mut bytes);
        }
        bytes
    }

    /// The length of the part at the start of `rest`.
    pub(crate) fn measure_part(self, rest: &[u8], descending: bool) -> Option<usize> {
        let mask = if descending { 0xFF } else { 0 };
        let mut bytes = rest.iter().map(|byte| byte ^ mask);
        match (self.form, rest.first()) {
            (_, None) => self.is_phoenix.then_some(0),
            (_, Some(0)) if self.is_separated() => Some(1),
            _ if self.is_separated() => {
                Some(bytes.position(|byte| byte == 0).map_or(rest.len(), |at| at + 1))
            }
            (Form::Blob, _) if self.is_phoenix => Some(rest.len()),
            (_, Some(first)) if !self.is_phoenix && first ^ mask == NULL => Some(1),
            (Form::Text, _) => Some(bytes.position(|byte| byte == 0)? + 1),
            (Form::Blob, _) => Some(bytes.skip(1).position(|byte| byte < 0x80)? + 2),
            (Form::Decimal { .. }, _) => decimal::measure_ordered(bytes),
            _ => self.width(),
        }
    }

    /// Reads a measured part in place.
    pub(crate) fn read_part(self, bytes: &mut Vec<u8>, descending: bool) -> Option<Scalar> {
        if descending && !(self.is_separated() && *bytes == [0]) {
            invert(bytes);
        }
        bytes.pop_if(|last| self.is_separated() && *last == 0);
        self.decode(bytes)
    }

    /// Appends the cell of a present value.
    pub(crate) fn write_cell(self, value: &Value<'_>, out: &mut Vec<u8>) -> Option<()> {
        let start = out.len();
        out.extend_from_slice(value.as_bytes().unwrap_or_default());
        let scalar =
            if self.limits().is_some() { Scalar::Number(value.ordinal()?) } else { Scalar::Bytes };
        self.encode(scalar, start, out)
    }

    /// A cell of `OrderedBytes` tells by itself whether it is descending.
    pub(crate) fn read_cell(self, ty: Type, cell: &[u8]) -> Option<Value<'static>> {
        let mut bytes = cell.to_vec();
        if !self.is_phoenix && cell.first().is_some_and(|header| *header >= 0x80) {
            invert(&mut bytes);
        }
        match self.decode(&mut bytes)? {
            Scalar::Missing => Some(Value::Missing),
            Scalar::Number(n) => ty.value_at(n),
            Scalar::Bytes if ty == Type::Text => String::from_utf8(bytes).ok().map(Into::into),
            Scalar::Bytes => Some(Value::Bytes(bytes.into())),
        }
    }
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// The first value that `OrderedBytes` has written into some bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OrderedValue {
    /// The type of a field for it, and that field's `stored`. `None` if it is a null. A decimal has the least scale that will do.
    pub kind: Option<(Type, Option<&'static str>)>,
    /// Whether it is inverted.
    pub descending: bool,
    /// How many bytes it takes.
    pub length: usize,
}

impl OrderedValue {
    /// `None` if they start with no such value.
    pub fn at_start_of(bytes: &[u8]) -> Option<Self> {
        let descending = *bytes.first()? >= 0x80;
        let (ty, stored) = match if descending { !bytes[0] } else { bytes[0] } {
            NULL => return Some(Self { kind: None, descending, length: 1 }),
            0x08..=0x22 => (Type::Decimal(0), None),
            0x29 => (Type::Int16, Some("tinyint")),
            0x2A => (Type::Int16, None),
            0x2B => (Type::Int32, None),
            0x2C => (Type::Int, None),
            0x30 => (Type::Float, Some("float")),
            0x31 => (Type::Float, None),
            TEXT => (Type::Text, None),
            BLOB => (Type::Bytes, None),
            _ => return None,
        };
        let length = Foreign::new(false, ty, stored).ok()?.measure_part(bytes, descending)?;
        let value = bytes.get(..length)?;
        let reads = |ty: &Type| {
            Foreign::new(false, *ty, stored).is_ok_and(|it| it.read_cell(*ty, value).is_some())
        };
        let ty = match ty {
            Type::Decimal(_) => (0..=38).map(Type::Decimal).find(reads),
            other => Some(other).filter(reads),
        };
        Some(Self { kind: Some((ty?, stored)), descending, length })
    }
}
