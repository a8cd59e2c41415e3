//! The rows. A value tells by itself whether it belongs where it was found.
//!
//! ```text
//! YCSB's key     = "user", 19 digits of the FNV hash of the row's number
//! a series' key  = u8 salt, u64 tick, u16 sensor
//! value          = u64 stamp, 92 bytes that are seeded by the key, the field and the stamp
//! ```

use rowhouse::store::{Bytes, Mutation};
use twox_hash::XxHash3_64;

pub(super) const FAMILY: &str = "f";
pub(super) const FIELDS: [&str; 10] = [
    "field0", "field1", "field2", "field3", "field4", "field5", "field6", "field7", "field8",
    "field9",
];
pub(super) const SALTS: u8 = 16;
const VALUE_BYTES: usize = 100;
const SENSORS: u64 = 1000;
const PREFIX: &[u8] = b"user";
const DIGITS: usize = 19;

/// As YCSB has it: FNV-1a of the number's bytes, without its sign.
pub(super) fn scramble(number: u64) -> u64 {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    (number.to_le_bytes().into_iter().fold(0xcbf2_9ce4_8422_2325, step) as i64).unsigned_abs()
}

pub(super) fn user_key(mut hash: u64) -> Bytes {
    let mut key = [b'0'; PREFIX.len() + DIGITS];
    key[..PREFIX.len()].copy_from_slice(PREFIX);
    for digit in key[PREFIX.len()..].iter_mut().rev() {
        *digit += (hash % 10) as u8;
        hash /= 10;
    }
    Bytes::copy_from_slice(&key)
}

pub(super) fn user_hash(key: &[u8]) -> Option<u64> {
    str::from_utf8(key.strip_prefix(PREFIX)?).ok()?.parse().ok()
}

pub(super) fn series_key(number: u64) -> Bytes {
    let salt = (XxHash3_64::oneshot(&number.to_le_bytes()) % u64::from(SALTS)) as u8;
    let tick = number / SENSORS;
    let sensor = (number % SENSORS) as u16;
    [&[salt][..], &tick.to_be_bytes(), &sensor.to_be_bytes()].concat().into()
}

/// What a row's values are seeded by.
#[derive(Clone, Copy, Default)]
pub(super) struct Seed(u64);

impl Seed {
    pub(super) fn of(key: &[u8]) -> Self {
        Self(XxHash3_64::oneshot(key))
    }

    pub(super) fn value(self, field: usize, stamp: u64) -> [u8; VALUE_BYTES] {
        let mut value = [0; VALUE_BYTES];
        value[..8].copy_from_slice(&stamp.to_be_bytes());
        fastrand::Rng::with_seed(self.0 ^ (stamp << 4 | field as u64)).fill(&mut value[8..]);
        value
    }
}

/// A put of some of a row's fields.
pub(super) fn put(key: Bytes, fields: std::ops::Range<usize>, stamp: u64) -> Mutation {
    let seed = Seed::of(&key);
    let mut values = Vec::with_capacity(fields.len() * VALUE_BYTES);
    fields.clone().for_each(|field| values.extend_from_slice(&seed.value(field, stamp)));
    let mut values = Bytes::from(values);
    let mut put = Mutation::new(key);
    put.changes.reserve_exact(fields.len());
    fields.fold(put, |put, field| {
        put.put(Bytes::from(FAMILY), Bytes::from(FIELDS[field]), values.split_to(VALUE_BYTES))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_those_of_ycsb() {
        assert_eq!(user_key(scramble(0)), "user6284781860667377211");
        assert_eq!(user_hash(&user_key(42)), Some(42));
    }
}
