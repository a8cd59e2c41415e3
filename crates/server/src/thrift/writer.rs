//! Writes the binary and the compact protocol.

use super::reader::Head;
use super::{BINARY, COMPACT, COMPACT_KINDS, Kind, Value};

pub(crate) struct Writer<'a> {
    pub(super) bytes: &'a mut Vec<u8>,
    compact: bool,
    /// Of the last field in the struct at hand.
    last_id: i16,
}

impl<'a> Writer<'a> {
    pub(super) fn new(bytes: &'a mut Vec<u8>, compact: bool) -> Self {
        Self { bytes, compact, last_id: 0 }
    }

    pub(super) fn head(&mut self, head: &Head, kind: u8) {
        if self.compact {
            self.bytes.extend([COMPACT, kind << 5 | 1]);
            self.varint((head.sequence as u32).into());
            self.binary(head.method.as_bytes());
        } else {
            self.bytes.extend([BINARY, 1, 0, kind]);
            self.binary(head.method.as_bytes());
            self.int(head.sequence.into(), 4);
        }
        self.last_id = 0;
    }

    /// A struct, of the fields that `fields` writes.
    #[inline]
    pub(crate) fn record(&mut self, fields: impl FnOnce(&mut Self)) {
        let outer = std::mem::take(&mut self.last_id);
        fields(self);
        self.bytes.push(0);
        self.last_id = outer;
    }

    #[inline]
    pub(crate) fn field<T: Value>(&mut self, id: i16, value: &T) {
        let header = self.bytes.len();
        value.encode(self.begin_field(id, T::KIND));
        if self.compact && T::KIND == Kind::Bool {
            // The truth, 1 or 2, takes the place of the type in the header.
            self.bytes[header] += self.bytes.pop().unwrap_or(1) - 1;
        }
    }

    #[inline]
    pub(crate) fn binary_field(&mut self, id: i16, bytes: &[u8]) {
        self.begin_field(id, Kind::Binary).binary(bytes);
    }

    /// A value of that kind, which is not `Bool`, must follow.
    #[inline]
    pub(crate) fn begin_field(&mut self, id: i16, kind: Kind) -> &mut Self {
        let step = id - std::mem::replace(&mut self.last_id, id);
        if self.compact && (1..=15).contains(&step) {
            self.bytes.push((step as u8) << 4 | self.code(kind));
        } else {
            self.bytes.push(self.code(kind));
            self.int(id.into(), 2);
        }
        self
    }

    pub(crate) fn begin_list(&mut self, kind: Kind, size: usize) {
        match self.compact {
            true if size < 15 => return self.bytes.push((size as u8) << 4 | self.code(kind)),
            true => self.bytes.push(0xf0 | self.code(kind)),
            false => self.bytes.push(self.code(kind)),
        }
        self.size(size);
    }

    /// A list of the structs that `elements` writes, and whose number it returns.
    pub(crate) fn records<E>(
        &mut self,
        elements: impl FnOnce(&mut Self) -> Result<usize, E>,
    ) -> Result<(), E> {
        let start = self.bytes.len();
        let size = elements(self)?;
        let mut header = Vec::new();
        Writer::new(&mut header, self.compact).begin_list(Kind::Struct, size);
        self.bytes.splice(start..start, header);
        Ok(())
    }

    pub(crate) fn begin_map(&mut self, key: Kind, value: Kind, size: usize) {
        if self.compact {
            self.size(size);
            self.bytes.extend((size > 0).then_some(self.code(key) << 4 | self.code(value)));
        } else {
            self.bytes.extend([key as u8, value as u8]);
            self.size(size);
        }
    }

    #[inline]
    pub(crate) fn binary(&mut self, bytes: &[u8]) {
        self.size(bytes.len());
        self.bytes.extend_from_slice(bytes);
    }

    pub(super) fn bool(&mut self, truth: bool) {
        self.bytes.push(if self.compact && !truth { 2 } else { truth.into() });
    }

    /// A number that has `width` bytes in the binary protocol.
    #[inline]
    pub(super) fn int(&mut self, number: i64, width: usize) {
        match self.compact {
            true => self.varint((number << 1 ^ number >> 63) as u64),
            false => self.bytes.extend_from_slice(&number.to_be_bytes()[8 - width..]),
        }
    }

    #[inline]
    fn size(&mut self, size: usize) {
        if self.compact { self.varint(size as u64) } else { self.int(size as i64, 4) }
    }

    #[inline]
    fn varint(&mut self, number: u64) {
        prost::encoding::encode_varint(number, self.bytes);
    }

    #[inline]
    fn code(&self, kind: Kind) -> u8 {
        match self.compact {
            true => {
                (1..).zip(COMPACT_KINDS).find(|found| found.1 == kind).map_or(0, |found| found.0)
            }
            false => kind as u8,
        }
    }
}
