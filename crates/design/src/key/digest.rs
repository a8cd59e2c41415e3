//! The hashes that keys use, and hex digits.

use md5::Digest as _;
use smallvec::SmallVec;

use super::{Digest, JavaHash};
use crate::record::Unique;

/// Murmur3 for x86, 32 bits, seed 0, unsigned, modulo `count`.
#[inline]
pub(crate) fn bucket(bytes: &[u8], count: u32) -> u32 {
    murmur3::murmur3_32_of_slice(bytes, 0) % count
}

/// Java's `hashCode` of the object that has these bytes. That of no bytes, a missing value, is 0.
pub(super) fn java_hash(kind: JavaHash, bytes: &[u8]) -> i32 {
    let step = |hash: i32, next: i32| hash.wrapping_mul(31).wrapping_add(next);
    match (kind, bytes) {
        (_, []) => 0,
        (JavaHash::String, _) => {
            String::from_utf8_lossy(bytes).encode_utf16().map(i32::from).fold(0, step)
        }
        (JavaHash::Array, _) => bytes.iter().map(|byte| i32::from(*byte as i8)).fold(1, step),
        (JavaHash::Boxed, [0]) => 1237,
        (JavaHash::Boxed, [_]) => 1231,
        (JavaHash::Boxed, [high, low]) => i16::from_be_bytes([*high, *low]).into(),
        (JavaHash::Boxed, _) => {
            bytes.as_chunks().0.iter().fold(0, |hash, word| hash ^ i32::from_be_bytes(*word))
        }
    }
}

impl Digest {
    /// The length of its result.
    pub fn width(self) -> usize {
        match self {
            Self::Md5 | Self::Md5Hex16 => 16,
            Self::Md5Hex => 32,
            Self::Sha1Hex => 40,
            Self::Sha256Hex => 64,
        }
    }

    /// Puts the digest of `out[start..]` in its place.
    pub(super) fn replace(self, start: usize, out: &mut Vec<u8>) {
        let bytes = &out[start..];
        let digest = match self {
            Self::Md5 | Self::Md5Hex => SmallVec::<[u8; 32]>::from_slice(&md5::Md5::digest(bytes)),
            Self::Md5Hex16 => SmallVec::from_slice(&md5::Md5::digest(bytes)[4..12]),
            Self::Sha1Hex => SmallVec::from_slice(&sha1::Sha1::digest(bytes)),
            Self::Sha256Hex => SmallVec::from_slice(&sha2::Sha256::digest(bytes)),
        };
        out.truncate(start);
        if self == Self::Md5 { out.extend_from_slice(&digest) } else { push_hex(&digest, out) }
    }
}

fn push_hex(bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + 2 * bytes.len(), 0);
    hex::encode_to_slice(bytes, &mut out[start..]).expect("each byte has room for two digits");
}

/// Replaces `out[start..]` with its hex digits.
pub(super) fn expand_to_hex(start: usize, out: &mut Vec<u8>) {
    let bytes = SmallVec::<[u8; 32]>::from_slice(&out[start..]);
    out.truncate(start);
    push_hex(&bytes, out);
}

/// Replaces lower-case hex digits with the bytes that they spell.
pub(super) fn collapse_hex(bytes: &mut Vec<u8>) -> Option<()> {
    *bytes = hex::decode(&bytes).ok().filter(|_| !bytes.iter().any(u8::is_ascii_uppercase))?;
    Some(())
}

pub(super) fn push_unique(unique: Unique, hex: bool, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(&unique.digest.to_be_bytes());
    out.extend_from_slice(&unique.number.to_be_bytes());
    if hex {
        expand_to_hex(start, out);
    }
}

pub(super) fn read_unique(bytes: &mut Vec<u8>, hex: bool) -> Option<Unique> {
    if hex {
        collapse_hex(bytes)?;
    }
    let digest = u64::from_be_bytes(*bytes.first_chunk()?);
    Some(Unique { digest, number: u32::from_be_bytes(*bytes.last_chunk()?) })
}
