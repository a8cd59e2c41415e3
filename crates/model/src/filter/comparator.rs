//! HBase's comparators, and the operators that turn them into tests.

use std::cmp::Ordering;
use std::sync::Arc;

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use bytes::Bytes;

use crate::{Error, ErrorKind, Result};

/// A comparison operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
}

/// The operation of a [`Comparator::Bit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum BitOp {
    And,
    Or,
    Xor,
}

/// The test `bytes OP comparator`.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison(pub CompareOp, pub Comparator);

impl Comparison {
    /// Whether the test holds. Bytes that are not of the comparator's type are an error.
    pub fn holds(&self, bytes: &[u8]) -> Result<bool> {
        Ok(self.0 != CompareOp::Never && self.0.holds(self.1.compare(bytes)?))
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
            Self::Null => Ordering::Less,
            Self::Regex(pattern) => matched(pattern.is_found_in(bytes)?),
            Self::Substring(text) => matched(
                String::from_utf8_lossy(bytes).to_lowercase().contains(&text.to_lowercase()),
            ),
        })
    }
}

fn big_decimal(bytes: &[u8]) -> Result<BigDecimal> {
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

/// A regular expression in Java's syntax.
#[derive(Clone, Debug)]
pub struct Pattern {
    source: String,
    flags: u32,
    latin1: bool,
    regex: Arc<fancy_regex::Regex>,
}

impl Pattern {
    /// Java's `Pattern.CASE_INSENSITIVE`.
    pub const CASE_INSENSITIVE: u32 = 2;
    /// Java's `Pattern.DOTALL`, which HBase sets by default.
    pub const DOTALL: u32 = 32;
    const COMMENTS: u32 = 4;
    const MULTILINE: u32 = 8;
    const LITERAL: u32 = 16;
    const UNICODE_CHARACTER_CLASS: u32 = 256;

    /// Compiles a pattern with Java's flag bits, for bytes in `charset`: `UTF-8`, `US-ASCII` or
    /// `ISO-8859-1`.
    pub fn new(source: &str, flags: u32, charset: &str) -> Result<Self> {
        let latin1 = match charset.to_ascii_uppercase().as_str() {
            "UTF-8" | "US-ASCII" => false,
            "ISO-8859-1" => true,
            _ => {
                let message = format!(
                    "a pattern over {charset} text is not supported: use UTF-8 or ISO-8859-1"
                );
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        };
        let body = match flags & Self::LITERAL {
            0 => translate(source, flags & Self::UNICODE_CHARACTER_CLASS != 0),
            _ => fancy_regex::escape(source).into_owned(),
        };
        let modes = [
            (Self::CASE_INSENSITIVE, "(?i)"),
            (Self::COMMENTS, "(?x)"),
            (Self::MULTILINE, "(?m)"),
            (Self::DOTALL, "(?s)"),
        ];
        let modes: String =
            modes.iter().filter(|mode| flags & mode.0 != 0).map(|mode| mode.1).collect();
        let regex = fancy_regex::Regex::new(&(modes + &body)).map_err(|error| {
            Error::invalid(format!("the pattern {source:?} is not valid: {error}"))
        })?;
        Ok(Self { source: source.to_owned(), flags, latin1, regex: Arc::new(regex) })
    }

    fn is_found_in(&self, bytes: &[u8]) -> Result<bool> {
        let text = match self.latin1 {
            true => bytes.iter().copied().map(char::from).collect(),
            false => String::from_utf8_lossy(bytes),
        };
        self.regex.is_match(&*text).map_err(|error| {
            Error::invalid(format!("the pattern {:?} is too costly: {error}", self.source))
        })
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        (&self.source, self.flags, self.latin1) == (&other.source, other.flags, other.latin1)
    }
}

/// Rewrites what Java spells differently: `\Q…\E`, `\p{Alpha}` and its kin, octal escapes, and
/// `\d`, `\w` and `\s`, which are ASCII there.
fn translate(source: &str, unicode_classes: bool) -> String {
    const POSIX: [&str; 13] = [
        "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank",
        "Cntrl", "XDigit", "Space",
    ];
    let mut out = String::new();
    let mut rest = source;
    while let Some((before, after)) = rest.split_once('\\') {
        out.push_str(before);
        let mut chars = after.chars();
        let Some(letter) = chars.next() else { return out + "\\" };
        rest = chars.as_str();
        let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
        let class = |name: &str| format!("[[:{negation}{}:]]", name.to_lowercase());
        let posix = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        match (letter, posix.filter(|(name, _)| POSIX.contains(name))) {
            ('Q', _) => {
                let (literal, after) = rest.split_once("\\E").unwrap_or((rest, ""));
                out += &fancy_regex::escape(literal);
                rest = after;
            }
            ('p' | 'P', Some((name, after))) => {
                out += &class(name);
                rest = after;
            }
            ('0', _) => {
                let digits = rest.bytes().take(3).take_while(|b| (b'0'..b'8').contains(b)).count();
                let code = u32::from_str_radix(&rest[..digits], 8).unwrap_or(0);
                out += &format!("\\x{{{code:x}}}");
                rest = &rest[digits..];
            }
            ('d' | 'D', _) if !unicode_classes => out += &class("digit"),
            ('w' | 'W', _) if !unicode_classes => out += &class("word"),
            ('s' | 'S', _) if !unicode_classes => out += &class("space"),
            // Word borders here, and plain characters in Java.
            ('<' | '>', _) => out.push(letter),
            _ => out.extend(['\\', letter]),
        }
    }
    out + rest
}
