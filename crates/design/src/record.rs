//! A reusable buffer for decoded records.

use std::borrow::Cow;
use std::ops::Deref;

use rowhouse_model::short::same;
use rowhouse_types::{Type, Value, read_java};

use crate::field::Source;

/// What `unique()` puts in a key. A design without that part ignores it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Unique {
    /// The digest of the record's values, from [`crate::Design::unique`].
    pub digest: u64,
    /// Which of several identical records this is, from 0.
    pub number: u32,
}

/// One value for each field of a design, in the order declared.
///
/// Decoding into the same record again reuses its buffers, so a scan allocates nothing per row.
#[derive(Clone, Debug, Default)]
pub struct Record {
    values: Vec<Value<'static>>,
    /// The `unique()` part of the record's key.
    pub unique: Unique,
    spare: Vec<Vec<u8>>,
}

impl Record {
    /// A record of `fields` missing values.
    pub fn new(fields: usize) -> Record {
        Record { values: vec![Value::Missing; fields], ..Record::default() }
    }

    /// Replaces one value with a copy of `value`.
    #[inline(always)]
    pub fn set(&mut self, field: usize, value: Value<'_>) {
        match (&mut self.values[field], value) {
            (Value::Text(Cow::Owned(old)), Value::Text(new)) => {
                old.clear();
                old.push_str(&new);
            }
            (Value::Int(old), Value::Int(new)) | (Value::DateTime(old), Value::DateTime(new)) => {
                *old = new
            }
            (_, value) => self.replace(field, value),
        }
    }

    /// Replaces one value with that whose Java form is `bytes`; `None` if there is none.
    #[inline(always)]
    pub(crate) fn set_bytes(&mut self, field: Source, bytes: &[u8]) -> Option<()> {
        match (&mut self.values[field.index], field.ty) {
            (Value::Int(old), Type::Int) => *old = i64::from_be_bytes(bytes.try_into().ok()?),
            // Neighbouring records often share a text, which then needs neither check nor copy.
            (Value::Text(old), _) if same(old.as_bytes(), bytes) => {}
            _ => return self.set_other_bytes(field, bytes),
        }
        Some(())
    }

    fn set_other_bytes(&mut self, field: Source, bytes: &[u8]) -> Option<()> {
        self.set(field.index, read_java(field.ty, bytes)?);
        Some(())
    }

    fn replace(&mut self, field: usize, value: Value<'_>) {
        match std::mem::take(&mut self.values[field]) {
            Value::Text(Cow::Owned(old)) => self.spare.push(old.into_bytes()),
            Value::Bytes(Cow::Owned(old)) => self.spare.push(old),
            _ => {}
        }
        self.values[field] = match value {
            Value::Text(new) => {
                let buffer = String::from_utf8(self.empty_buffer()).unwrap_or_default();
                Value::Text(Cow::Owned(buffer + &new))
            }
            Value::Bytes(new) => {
                let mut buffer = self.empty_buffer();
                buffer.extend_from_slice(&new);
                Value::Bytes(Cow::Owned(buffer))
            }
            other => other.into_owned(),
        };
    }

    fn empty_buffer(&mut self) -> Vec<u8> {
        let mut buffer = self.spare.pop().unwrap_or_default();
        buffer.clear();
        buffer
    }

    /// Makes this a copy of `other`, in its own buffers.
    pub fn copy_from(&mut self, other: &Record) {
        self.values.resize(other.len(), Value::Missing);
        other.iter().enumerate().for_each(|(field, value)| self.set(field, value.as_ref()));
        self.unique = other.unique;
    }

    /// The values, without the buffers.
    pub fn into_values(self) -> Vec<Value<'static>> {
        self.values
    }
}

impl Deref for Record {
    type Target = [Value<'static>];

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.values
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Record) -> bool {
        self.values == other.values && self.unique == other.unique
    }
}
