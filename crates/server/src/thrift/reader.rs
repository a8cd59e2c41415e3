//! Reads the binary and the compact protocol.

use std::io;

use rowhouse_model::Bytes;

use super::{BINARY, COMPACT, COMPACT_KINDS, Kind};
use crate::gateway::fault::Fault;

const MAX_DEPTH: usize = 32;
/// Of all lists and maps in a message. One byte of it can become a hundred in memory.
const MAX_ELEMENTS: usize = 4 << 20;

/// Bytes that are not a message, or a connection that broke within one.
#[derive(Debug)]
pub(crate) struct Malformed(pub(super) io::Error);

type Result<T> = std::result::Result<T, Malformed>;

pub(crate) trait Source {
    fn advance(&mut self, count: usize) -> Result<&[u8]>;

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.advance(N)?.try_into().expect("as many bytes as were asked for"))
    }
}

impl<S: Source> Source for &mut S {
    #[inline]
    fn advance(&mut self, count: usize) -> Result<&[u8]> {
        (**self).advance(count)
    }
}

/// What is left of a message that is in memory.
#[derive(Clone)]
pub(crate) struct Rest<'a> {
    message: &'a Bytes,
    at: usize,
}

impl Source for Rest<'_> {
    #[inline]
    fn advance(&mut self, count: usize) -> Result<&[u8]> {
        let bytes = self.message.get(self.at..self.at + count).ok_or("the message is cut short")?;
        self.at += count;
        Ok(bytes)
    }
}

#[derive(Clone)]
pub(crate) struct Reader<S> {
    source: S,
    compact: bool,
    /// The compact protocol has a field's truth in its header.
    truth: Option<bool>,
    elements: usize,
}

pub(crate) type Decoder<'a> = Reader<Rest<'a>>;

/// What comes before a message's arguments.
pub(super) struct Head {
    pub(super) method: String,
    pub(super) kind: u8,
    pub(super) sequence: i32,
}

impl<'a> Decoder<'a> {
    pub(super) fn of(message: &'a Bytes) -> Self {
        Self::new(Rest { message, at: 0 }, message.first() == Some(&COMPACT))
    }

    /// Shares the message's memory.
    #[inline]
    pub(super) fn binary(&mut self) -> Result<Bytes> {
        let length = self.size()?;
        self.source.advance(length)?;
        Ok(self.source.message.slice(self.source.at - length..self.source.at))
    }
}

impl<S: Source> Reader<S> {
    pub(super) fn new(source: S, compact: bool) -> Self {
        Self { source, compact, truth: None, elements: 0 }
    }

    /// Of the lists and maps that it has passed.
    pub(super) fn elements(&self) -> usize {
        self.elements
    }

    pub(super) fn head(&mut self) -> Result<Head> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if self.compact {
            let [_, kind_and_version] = self.source.array()?;
            let kind = kind_and_version >> 5;
            let sequence = self.varint()?;
            let length = self.size()?;
            let method = text(self.source.advance(length)?);
            return Ok(Head { method, kind, sequence: sequence as i32 });
        }
        let (method, kind) = match self.source.array()? {
            [BINARY, 1, _, kind] => {
                let length = self.size()?;
                (text(self.source.advance(length)?), kind)
            }
            [0, 0, 0, length] => (text(self.source.advance(length.into())?), self.byte()?),
            _ => return Err("the message does not start as Thrift's do".into()),
        };
        Ok(Head { method, kind, sequence: self.int(4)? as i32 })
    }

    /// The next field of a struct, whose id replaces that of the last. `None` at the struct's end.
    #[inline]
    pub(crate) fn field(&mut self, id: &mut i16) -> Result<Option<Kind>> {
        let byte = self.byte()?;
        if byte == 0 {
            return Ok(None);
        }
        let (step, code) = if self.compact { (byte >> 4, byte & 15) } else { (0, byte) };
        *id = if step == 0 { self.int(2)? as i16 } else { id.wrapping_add(step.into()) };
        self.truth = (self.compact && code <= 2).then_some(code == 1);
        self.kind(code).map(Some)
    }

    pub(super) fn list(&mut self) -> Result<(Kind, usize)> {
        let byte = self.byte()?;
        let (code, size) = match (self.compact, byte >> 4) {
            (false, _) => (byte, self.size()?),
            (true, 15) => (byte & 15, self.size()?),
            (true, short) => (byte & 15, short.into()),
        };
        Ok((self.kind(code)?, self.counted(size)?))
    }

    /// The kinds of its keys and values, which an empty map need not give.
    pub(super) fn map(&mut self) -> Result<([Kind; 2], usize)> {
        let ([key, value], size) = match self.compact {
            false => (self.source.array()?, self.size()?),
            true => match self.size()? {
                0 => ([0, 0], 0),
                size => (self.byte().map(|both| [both >> 4, both & 15])?, size),
            },
        };
        if size == 0 {
            return Ok(([Kind::Binary; 2], 0));
        }
        Ok(([self.kind(key)?, self.kind(value)?], self.counted(size)?))
    }

    #[inline]
    pub(super) fn bool(&mut self) -> Result<bool> {
        match self.truth.take() {
            Some(truth) => Ok(truth),
            None => Ok(self.byte()? == 1),
        }
    }

    #[inline]
    pub(super) fn byte(&mut self) -> Result<u8> {
        self.source.array().map(|[byte]| byte)
    }

    /// A number that has 2, 4 or 8 bytes in the binary protocol.
    #[inline]
    pub(super) fn int(&mut self, width: usize) -> Result<i64> {
        Ok(match width {
            _ if self.compact => self.varint().map(|n| (n >> 1) as i64 ^ -((n & 1) as i64))?,
            2 => i16::from_be_bytes(self.source.array()?).into(),
            4 => i32::from_be_bytes(self.source.array()?).into(),
            _ => i64::from_be_bytes(self.source.array()?),
        })
    }

    pub(crate) fn skip(&mut self, kind: Kind) -> Result<()> {
        self.skip_within(kind, MAX_DEPTH)
    }

    fn skip_within(&mut self, kind: Kind, depth: usize) -> Result<()> {
        let inner = depth.checked_sub(1).ok_or("values nest too deep")?;
        match kind {
            Kind::Bool => self.bool().map(drop),
            Kind::Byte => self.byte().map(drop),
            Kind::I16 => self.int(2).map(drop),
            Kind::I32 => self.int(4).map(drop),
            Kind::I64 => self.int(8).map(drop),
            Kind::Double => self.source.advance(8).map(drop),
            Kind::Binary => self.size().and_then(|length| self.source.advance(length).map(drop)),
            Kind::Struct => {
                while let Some(kind) = self.field(&mut 0)? {
                    self.skip_within(kind, inner)?;
                }
                Ok(())
            }
            Kind::List | Kind::Set => {
                let (kind, size) = self.list()?;
                (0..size).try_for_each(|_| self.skip_within(kind, inner))
            }
            Kind::Map => {
                let (kinds, size) = self.map()?;
                (0..size * 2).try_for_each(|index| self.skip_within(kinds[index % 2], inner))
            }
        }
    }

    #[inline]
    fn kind(&self, code: u8) -> Result<Kind> {
        let kind = match self.compact {
            true => COMPACT_KINDS.get(usize::from(code).wrapping_sub(1)),
            false => COMPACT_KINDS.iter().find(|kind| **kind as u8 == code),
        };
        Ok(*kind.ok_or("a value is of no known type")?)
    }

    #[inline]
    fn size(&mut self) -> Result<usize> {
        let size = if self.compact { self.varint()? } else { self.int(4)? as u64 };
        Ok(i32::try_from(size).map_err(|_| "a length is negative")? as usize)
    }

    fn counted(&mut self, size: usize) -> Result<usize> {
        self.elements += size;
        match self.elements <= MAX_ELEMENTS {
            true => Ok(size),
            false => Err(format!("the lists have over {MAX_ELEMENTS} elements").as_str().into()),
        }
    }

    #[inline]
    fn varint(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err("a number is too long".into())
    }
}

impl From<&str> for Malformed {
    #[cold]
    fn from(why: &str) -> Self {
        Self(io::Error::new(io::ErrorKind::InvalidData, why))
    }
}

impl From<io::Error> for Malformed {
    fn from(error: io::Error) -> Self {
        Self(error)
    }
}

impl From<Malformed> for io::Error {
    fn from(Malformed(error): Malformed) -> Self {
        error
    }
}

impl From<Malformed> for Fault {
    fn from(Malformed(error): Malformed) -> Self {
        Self::illegal(error)
    }
}
