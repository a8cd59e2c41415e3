//! HBase's comparators, and the operators that turn them into tests.

use std::cmp::Ordering;

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use bytes::{Buf, Bytes};

use super::Pattern;
use crate::{Error, Result};

/// A comparison operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[expect(missing_docs, reason = "the names say it all")]
pub enum CompareOp {
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    GreaterOrEqual,
    Greater,
    /// HBase's `NO_OP`, which holds for nothing.
    Never,
}

impl CompareOp {
    /// Whether `left OP right` holds, given how `left` compares with `right`.
    pub fn holds(self, ordering: Ordering) -> bool {
        match self {
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Equal => ordering.is_eq(),
            Self::NotEqual => ordering.is_ne(),
            Self::GreaterOrEqual => ordering.is_ge(),
            Self::Greater => ordering.is_gt(),
            Self::Never => false,
        }
    }
}

/// The right side of a [`Comparison`], and how bytes are compared with it.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Comparator {
    /// As unsigned bytes.
    Binary(Bytes),
    /// Only as many bytes as the prefix has.
    BinaryPrefix(Bytes),
    /// As many bytes as the component has, from this offset.
    BinaryComponent(Bytes, usize),
    /// As a big-endian 64-bit number.
    Long(i64),
    /// As Java's `BigDecimal`: a 32-bit scale, then the digits in two's complement.
    BigDecimal(Bytes),
    /// Equal when the lengths match and the operation leaves any bit set.
    Bit(BitOp, Bytes),
    /// Equal to no stored value.
    Null,
    /// Equal when the pattern is found.
    Regex(Pattern),
    /// Equal when the text is found, in any case.
    Substring(String),
    /// As signed big-endian integers of the operand's length. Only the Spark connector has this, so a
    /// value that is too short passes, for Spark to judge.
    Integer(Bytes),
    /// The same for floats of 4 or 8 bytes. The two zeros are equal, and NaN is the greatest.
    Float(Bytes),
}

/// The operation of a [`Comparator::Bit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[expect(missing_docs, reason = "the names say it all")]
pub enum BitOp {
    And,
    Or,
    Xor,
}

/// The test `bytes OP comparator`.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Comparison(pub CompareOp, pub Comparator);

impl Comparison {
    /// Whether the test holds. Bytes that are not of the comparator's type are an error.
    pub fn holds(&self, bytes: &[u8]) -> Result<bool> {
        Ok(match &self.1 {
            Comparator::Integer(number) | Comparator::Float(number)
                if bytes.len() < number.len() =>
            {
                true
            }
            with => self.0 != CompareOp::Never && self.0.holds(with.compare(bytes)?),
        })
    }
}

impl Comparator {
    fn compare(&self, bytes: &[u8]) -> Result<Ordering> {
        // Comparators that only match call everything else less, as HBase's do.
        let matched = |found| if found { Ordering::Equal } else { Ordering::Less };
        Ok(match self {
            Self::Binary(operand) => bytes.cmp(operand),
            Self::BinaryPrefix(prefix) => bytes[..bytes.len().min(prefix.len())].cmp(prefix),
            Self::BinaryComponent(operand, offset) => {
                let rest = bytes.get(*offset..).unwrap_or_default();
                rest[..rest.len().min(operand.len())].cmp(operand)
            }
            Self::Long(operand) => match bytes.try_into() {
                Ok(bytes) => i64::from_be_bytes(bytes).cmp(operand),
                Err(_) => return Err(wrong_length("LongComparator", "8", bytes)),
            },
            Self::BigDecimal(operand) => big_decimal(bytes)?.cmp(&big_decimal(operand)?),
            Self::Bit(op, operand) => {
                let bits = |(a, b): (&u8, &u8)| match op {
                    BitOp::And => a & b,
                    BitOp::Or => a | b,
                    BitOp::Xor => a ^ b,
                };
                let any_set = bytes.iter().zip(&operand[..]).any(|pair| bits(pair) != 0);
                matched(bytes.len() == operand.len() && any_set)
            }
            Self::Integer(operand) => {
                let signed = |bytes: &[u8]| bytes.first().map(|&first| first as i8);
                let bytes = &bytes[..operand.len()];
                (signed(bytes), bytes).cmp(&(signed(operand), operand))
            }
            Self::Float(operand) => {
                let float = |mut bytes: &[u8]| match bytes.len() {
                    4 => Ok(bytes.get_f32().into()),
                    _ => {
                        bytes.try_get_f64().map_err(|_| wrong_length("a float", "4 or 8", operand))
                    }
                };
                let own = float(&bytes[..operand.len()])?;
                let other = float(operand)?;
                own.partial_cmp(&other).unwrap_or(own.is_nan().cmp(&other.is_nan()))
            }
            Self::Null => Ordering::Less,
            Self::Regex(pattern) => matched(pattern.is_found_in(bytes)?),
            Self::Substring(text) => matched(
                String::from_utf8_lossy(bytes).to_lowercase().contains(&text.to_lowercase()),
            ),
        })
    }
}

/// Reads what HBase's `Bytes.toBytes` makes of a `BigDecimal`.
pub fn big_decimal(bytes: &[u8]) -> Result<BigDecimal> {
    match bytes.split_first_chunk() {
        Some((scale, digits)) if !digits.is_empty() => {
            let scale = i32::from_be_bytes(*scale);
            Ok(BigDecimal::new(BigInt::from_signed_bytes_be(digits), scale.into()))
        }
        _ => Err(wrong_length("BigDecimalComparator", "at least 5", bytes)),
    }
}

fn wrong_length(comparator: &str, needed: &str, bytes: &[u8]) -> Error {
    Error::invalid(format!(
        "{comparator} needs {needed} bytes and met {}: narrow the read to columns of that type",
        bytes.len()
    ))
}
