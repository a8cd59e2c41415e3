//! A candidate for a key, as the payload of a sorted entry. These bytes never outlive the process.
//!
//! ```text
//! candidate = flags [digest: u64, number: u32] [written: i64] [supersedes: i64] [history] [life] value*
//! value = 0..=199                  the integer itself
//!       | tag [zigzag varint]      a number, date or time; text and bytes have a length and follow
//! ```

use std::borrow::Cow;

use rowhouse_design::{Record, Unique};
use rowhouse_types::{Decimal, Value};

use crate::life::Life;

const ERASE: u8 = 1;
const HAS_UNIQUE: u8 = 2;
const HAS_WRITTEN: u8 = 4;

const SUPERSEDES: u8 = 8;
const HAS_HISTORY: u8 = 16;
const HAS_LIFE: u8 = 32;

const MISSING: u8 = 200;
const FALSE: u8 = 201;
const TRUE: u8 = 202;
const INT: u8 = 203;
const FLOAT: u8 = 204;
const DECIMAL: u8 = 205;
const DATE: u8 = 206;
const DATETIME: u8 = 207;
const TEXT: u8 = 208;
const BYTES: u8 = 209;
const FINE_TIME: u8 = 210;

/// What a candidate asks for, apart from its values.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Intent {
    /// The record is to go, not to be stored.
    pub erase: bool,
    pub unique: Unique,
    /// The time of the write, if that is not now.
    pub written: Option<i64>,
    /// The record to erase is an earlier form of one that is being written, if it is no newer than this.
    pub supersedes: Option<i64>,
}

/// A candidate that was read back. Reading another into it reuses its buffers.
pub(super) struct Candidate {
    pub intent: Intent,
    pub origin: u64,
    pub values: Record,
    /// Its [cells](crate::history), unless they follow from its values.
    pub history: Vec<u8>,
    /// For a copy, how long it lives in the table, unless that is as usual.
    pub life: Life,
}

/// Replaces `out` with a candidate.
pub(super) fn pack(
    intent: Intent,
    history: &[u8],
    life: &[i64],
    values: &[Value<'_>],
    out: &mut Vec<u8>,
) {
    let has_unique = intent.unique != Unique::default();
    let flag = |is_set: bool, flag: u8| if is_set { flag } else { 0 };
    out.clear();
    out.push(
        flag(intent.erase, ERASE)
            | flag(has_unique, HAS_UNIQUE)
            | flag(intent.written.is_some(), HAS_WRITTEN)
            | flag(intent.supersedes.is_some(), SUPERSEDES)
            | flag(!history.is_empty(), HAS_HISTORY)
            | flag(!life.is_empty(), HAS_LIFE),
    );
    if has_unique {
        out.extend_from_slice(&intent.unique.digest.to_le_bytes());
        out.extend_from_slice(&intent.unique.number.to_le_bytes());
    }
    for time in intent.written.into_iter().chain(intent.supersedes) {
        out.extend_from_slice(&time.to_le_bytes());
    }
    if !history.is_empty() {
        pack_bytes(BYTES, history, out);
    }
    if !life.is_empty() {
        pack_bytes(
            BYTES,
            Vec::from_iter(life.iter().map(|it| it.to_le_bytes())).as_flattened(),
            out,
        );
    }
    values.iter().for_each(|value| pack_value(value, out));
}

#[inline]
fn pack_value(value: &Value<'_>, out: &mut Vec<u8>) {
    match value {
        Value::Int(small @ 0..200) => out.push(*small as u8),
        Value::Int(number) => pack_number(INT, *number, out),
        Value::Text(text) => pack_bytes(TEXT, text.as_bytes(), out),
        Value::Missing => out.push(MISSING),
        Value::DateTime(ms) => pack_number(DATETIME, *ms, out),
        Value::Date(days) => pack_number(DATE, (*days).into(), out),
        Value::Bool(flag) => out.push(if *flag { TRUE } else { FALSE }),
        Value::Bytes(bytes) => pack_bytes(BYTES, bytes, out),
        Value::Float(number) => {
            out.push(FLOAT);
            out.extend_from_slice(&number.to_le_bytes());
        }
        Value::Decimal(number) => {
            out.extend_from_slice(&[DECIMAL, number.scale()]);
            out.extend_from_slice(&number.units().to_le_bytes());
        }
        Value::FineDateTime(time) => {
            out.extend_from_slice(&[FINE_TIME, time.digits()]);
            out.extend_from_slice(&time.nanos().to_le_bytes());
        }
        _ => unreachable!("a field holds no other kind of value"),
    }
}

#[inline]
fn pack_number(tag: u8, number: i64, out: &mut Vec<u8>) {
    out.push(tag);
    let mut rest = ((number << 1) ^ (number >> 63)) as u64;
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

#[inline]
fn pack_bytes(tag: u8, bytes: &[u8], out: &mut Vec<u8>) {
    pack_number(tag, bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

impl Candidate {
    pub(super) fn new(fields: usize) -> Self {
        Self {
            intent: Intent::default(),
            origin: 0,
            values: Record::new(fields),
            history: Vec::new(),
            life: Life::default(),
        }
    }

    /// Reads what [`pack`] wrote. Values that it was not given stay as they are.
    pub(super) fn unpack(&mut self, origin: u64, payload: &[u8]) {
        let mut bytes = Bytes(payload);
        let [flags] = bytes.array();
        self.origin = origin;
        self.intent = Intent { erase: flags & ERASE != 0, ..Intent::default() };
        if flags & HAS_UNIQUE != 0 {
            self.intent.unique.digest = u64::from_le_bytes(bytes.array());
            self.intent.unique.number = u32::from_le_bytes(bytes.array());
        }
        if flags & HAS_WRITTEN != 0 {
            self.intent.written = Some(i64::from_le_bytes(bytes.array()));
        }
        if flags & SUPERSEDES != 0 {
            self.intent.supersedes = Some(i64::from_le_bytes(bytes.array()));
        }
        self.history.clear();
        if flags & HAS_HISTORY != 0 {
            let [_tag] = bytes.array();
            self.history.extend_from_slice(bytes.counted());
        }
        self.life.0.clear();
        if flags & HAS_LIFE != 0 {
            let [_tag] = bytes.array();
            self.life
                .0
                .extend(bytes.counted().as_chunks().0.iter().map(|it| i64::from_le_bytes(*it)));
        }
        let mut field = 0;
        while !bytes.0.is_empty() {
            match bytes.array() {
                [small @ ..MISSING] => self.values.set(field, Value::Int(small.into())),
                [INT] => self.values.set(field, Value::Int(bytes.number())),
                [tag] => self.values.set(field, bytes.value(tag)),
            }
            field += 1;
        }
    }
}

const WHOLE: &str = "a candidate is read as it was written";

struct Bytes<'a>(&'a [u8]);

impl<'a> Bytes<'a> {
    #[inline]
    fn value(&mut self, tag: u8) -> Value<'a> {
        match tag {
            TEXT => str::from_utf8(self.counted()).expect(WHOLE).into(),
            BYTES => Value::Bytes(Cow::Borrowed(self.counted())),
            DATETIME => Value::DateTime(self.number()),
            DATE => Value::Date(self.number() as i32),
            FLOAT => Value::Float(f64::from_le_bytes(self.array())),
            FALSE | TRUE => Value::Bool(tag == TRUE),
            DECIMAL => {
                let [scale] = self.array();
                Value::Decimal(Decimal::new(i128::from_le_bytes(self.array()), scale).expect(WHOLE))
            }
            FINE_TIME => {
                let [digits] = self.array();
                let time = rowhouse_types::FineTime::new(i128::from_le_bytes(self.array()), digits);
                Value::FineDateTime(time.expect(WHOLE))
            }
            _ => Value::Missing,
        }
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> [u8; N] {
        let (array, rest) = self.0.split_first_chunk().expect(WHOLE);
        self.0 = rest;
        *array
    }

    #[inline]
    fn number(&mut self) -> i64 {
        let mut zigzag = 0;
        let mut shift = 0;
        loop {
            let [byte] = self.array();
            zigzag |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64);
            }
            shift += 7;
        }
    }

    #[inline]
    fn counted(&mut self) -> &'a [u8] {
        let length = self.number() as usize;
        self.0.split_off(..length).expect(WHOLE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_value_comes_back() {
        let mut values = [i64::MIN, -1, 0, 199, 200, i64::MAX].map(Value::Int).to_vec();
        values.extend([
            Value::Missing,
            Value::Bool(true),
            Value::Float(-1.5),
            Value::Decimal(Decimal::new(-12345, 2).unwrap()),
            Value::Date(-7),
            Value::DateTime(1 << 41),
            "東".repeat(100).into(),
            Value::Bytes(vec![0, 255].into()),
        ]);
        let intent = Intent {
            erase: true,
            unique: Unique { digest: 9, number: 2 },
            written: Some(5),
            supersedes: Some(6),
        };
        let mut payload = Vec::new();
        let mut candidate = Candidate::new(values.len());
        pack(intent, b"cells", &[3, -4], &values, &mut payload);
        candidate.unpack(7, &payload);
        assert_eq!(
            (candidate.intent, candidate.origin, &candidate.values[..]),
            (intent, 7, &values[..])
        );
        assert_eq!((&candidate.history[..], &candidate.life.0[..]), (&b"cells"[..], &[3, -4][..]));
    }
}
