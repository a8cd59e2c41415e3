//! The rows: scattered keys of 16 bytes, and ten columns of random bytes.

use std::hash::BuildHasher;
use std::hash::BuildHasherDefault;
use std::hash::DefaultHasher;

pub type Key = [u8; 16];
pub type Values = [&'static [u8]; 10];

pub const COLUMNS: [&[u8]; 10] = [
    b"field0", b"field1", b"field2", b"field3", b"field4", b"field5", b"field6", b"field7",
    b"field8", b"field9",
];

/// Values are cut from a pool that fits the processor's cache, so making them costs nothing.
const POOL_BYTES: usize = 256 << 10;

pub struct Rows {
    pub count: u64,
    /// What a [thorough](Digest::thorough) digest of a full scan must come to.
    pub thorough_sum: u64,
    value_bytes: usize,
    pool: &'static [u8],
}

impl Rows {
    pub fn new(count: u64, value_bytes: usize) -> Self {
        let mut pool = vec![0; POOL_BYTES + value_bytes];
        fastrand::Rng::with_seed(0).fill(&mut pool);
        let rows = Self { count, thorough_sum: 0, value_bytes, pool: pool.leak() };
        Self { thorough_sum: rows.digest().sum, ..rows }
    }

    pub fn bytes(&self) -> usize {
        self.count as usize * (size_of::<Key>() + COLUMNS.len() * self.value_bytes)
    }

    pub fn key(&self, row: u64) -> Key {
        fastrand::Rng::with_seed(row).u128(..).to_be_bytes()
    }

    pub fn values(&self, row: u64) -> Values {
        let mut random = fastrand::Rng::with_seed(!row);
        COLUMNS.map(|_| &self.pool[random.usize(..POOL_BYTES)..][..self.value_bytes])
    }

    /// Keys of stored rows, each as likely as another.
    pub fn draw(&self, count: u64, seed: u64) -> impl Iterator<Item = Key> {
        let mut random = fastrand::Rng::with_seed(seed);
        (0..count).map(move |_| self.key(random.u64(..self.count)))
    }

    fn digest(&self) -> Digest {
        let mut digest = Digest::thorough();
        let mut in_order = Vec::from_iter(0..self.count);
        in_order.sort_by_cached_key(|&row| self.key(row));
        for row in in_order {
            for (column, value) in COLUMNS.iter().zip(self.values(row)) {
                digest.add(&self.key(row), column, value);
            }
        }
        digest
    }
}

/// A sum over cells that is cheap, and yet touches both ends of each value.
#[derive(Default)]
pub struct Digest {
    pub sum: u64,
    is_thorough: bool,
}

impl Digest {
    /// One that takes in every byte, and the order.
    pub fn thorough() -> Self {
        Self { sum: 0, is_thorough: true }
    }

    #[cold]
    fn add_thoroughly(&mut self, cell: [&[u8]; 3]) {
        self.sum = BuildHasherDefault::<DefaultHasher>::new().hash_one((self.sum, cell));
    }

    #[inline]
    pub fn add(&mut self, row: &[u8], column: &[u8], value: &[u8]) {
        if self.is_thorough {
            return self.add_thoroughly([row, column, value]);
        }
        let parts = [row.last(), column.last(), value.first(), value.last()];
        let mixed = u32::from_le_bytes(parts.map(|byte| byte.copied().unwrap_or(0)));
        self.sum = self.sum.wrapping_add(u64::from(mixed).pow(2)).wrapping_add(value.len() as u64);
    }

    /// Adds the cells of a row that [`pack`] made.
    #[inline]
    pub fn add_packed(&mut self, row: &[u8], mut packed: &[u8]) {
        for column in COLUMNS {
            let Some((length, rest)) = packed.split_first_chunk() else { return };
            let (value, rest) = rest.split_at(u16::from_le_bytes(*length).into());
            self.add(row, column, value);
            packed = rest;
        }
    }
}

/// A row as one value, in the cheapest way: no names, no timestamps, only lengths.
pub fn pack(values: Values) -> Vec<u8> {
    let mut packed = Vec::with_capacity(values.iter().map(|value| 2 + value.len()).sum());
    for value in values {
        packed.extend((value.len() as u16).to_le_bytes());
        packed.extend(value);
    }
    packed
}
