//! Cuts one record into fields.

use memchr::memchr3;

use super::dialect::{CTRL_A, Dialect, Separator};
use crate::Quotes;
use crate::error::excerpt;
use crate::limits::COLUMNS;
use crate::read::chunker::count_lines;
use crate::read::record::{Fields, Outcome, Parsed};

impl Dialect {
    /// Puts the fields of the record at `start` into `fields`.
    #[inline]
    pub(super) fn split(&self, text: &str, start: usize, fields: &mut Fields) -> Parsed {
        if self.escapes {
            return self.split_escaped(text, start, fields);
        }
        let bytes = text.as_bytes();
        let stop = memchr3(b'\n', b'\r', b'"', &bytes[start..]).map_or(text.len(), |at| start + at);
        let plain = bytes.get(stop) != Some(&b'"') && stop - start <= 16 * COLUMNS;
        let mut parsed = match self.separator {
            Separator::Byte(separator) if plain && separator != CTRL_A => {
                split_plain(bytes, start, stop, separator, fields);
                Parsed { end: stop, inner_lines: 0, outcome: Outcome::Record }
            }
            _ => self.split_any(text, start, fields),
        };
        if matches!(parsed.outcome, Outcome::Record) && is_blank(text, start, parsed.end, fields) {
            parsed.outcome = Outcome::Blank;
        }
        parsed
    }

    fn split_any(&self, text: &str, start: usize, fields: &mut Fields) -> Parsed {
        let bytes = text.as_bytes();
        let spaced = self.separator == Separator::Spaces;
        let indent = self.separator.leading(&bytes[start..]).filter(|_| spaced);
        let mut at = start + indent.unwrap_or(0);
        let mut problem = None;
        loop {
            let (end, fault) = self.field(text, at, fields);
            problem = problem.or(fault);
            if fields.len() > COLUMNS + 1 {
                fields.resize(COLUMNS + 1);
            }
            let separator = self.separator.leading(&bytes[end..]);
            at = end + separator.unwrap_or(0);
            if separator.is_none() || (spaced && is_line_end(bytes, at)) {
                let outcome = problem.map_or(Outcome::Record, Outcome::Malformed);
                return Parsed { end: at, inner_lines: count_lines(&bytes[start..at]), outcome };
            }
        }
    }

    /// Adds the field at `start`. Returns where it ends, and what is wrong with it.
    fn field(&self, text: &str, start: usize, fields: &mut Fields) -> (usize, Option<String>) {
        let bytes = text.as_bytes();
        if self.quotes == Quotes::None || bytes.get(start) != Some(&b'"') {
            let end = self.unquoted_end(bytes, start);
            let hive_null = self.separator == Separator::Byte(CTRL_A) && &text[start..end] == "\\N";
            fields.push_range(start, if hive_null { start } else { end });
            return (end, None);
        }
        let Some((closing, escaped)) = self.closing_quote(bytes, start) else {
            let opened = excerpt(&text[start..]);
            let problem = format!("the quote at {opened} is never closed; close or remove it");
            return (text.len(), Some(problem));
        };
        let inside = &text[start + 1..closing];
        let end = self.unquoted_end(bytes, closing + 1);
        if text[closing + 1..end].bytes().all(|byte| byte == b' ') {
            match escaped {
                true => fields.push_with(|out| unescape(inside, self.escape().into(), out)),
                false => fields.push_range(start + 1, closing),
            }
            return (end, None);
        }
        fields.push_range(start, end);
        if self.separator.tolerates_quotes() && self.unquoted_end(bytes, start) == end {
            return (end, None);
        }
        let problem = format!(
            "text follows the closing quote in {}; inside quotes, write a quote as two",
            excerpt(&text[start..end])
        );
        (end, Some(problem))
    }

    fn unquoted_end(&self, bytes: &[u8], start: usize) -> usize {
        let rest = &bytes[start..];
        let length = match self.separator {
            Separator::Byte(separator) => memchr3(separator, b'\n', b'\r', rest),
            _ => (0..rest.len())
                .find(|&at| is_line_end(rest, at) || self.separator.leading(&rest[at..]).is_some()),
        };
        start + length.unwrap_or(rest.len())
    }
}

/// Splits a line without quotes. Fields are too short for `memchr` to pay, so this finds the
/// separators among eight bytes at a time.
#[inline]
fn split_plain(bytes: &[u8], start: usize, end: usize, separator: u8, fields: &mut Fields) {
    const LOW_BITS: u64 = u64::from_le_bytes([0x7F; 8]);
    let separators = u64::from_le_bytes([separator; 8]);
    let (words, tail) = bytes[start..end].as_chunks::<8>();
    let mut last = [!separator; 8];
    last[..tail.len()].copy_from_slice(tail);
    let mut field = start;
    for (index, word) in words.iter().chain([&last]).enumerate() {
        let difference = u64::from_le_bytes(*word) ^ separators;
        let mut hits = !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS);
        while hits != 0 {
            let at = start + 8 * index + hits.trailing_zeros() as usize / 8;
            fields.push_range(field, at);
            field = at + 1;
            hits &= hits - 1;
        }
    }
    fields.push_range(field, end);
}

fn is_line_end(bytes: &[u8], at: usize) -> bool {
    matches!(bytes.get(at), None | Some(b'\n' | b'\r'))
}

/// Whether the record is an empty row, or the padding that DOS and fixed-size exports leave. Quotes
/// make it a record, such as `"",,`, unless they are simply around every empty field.
#[inline]
fn is_blank(text: &str, start: usize, end: usize, fields: &Fields) -> bool {
    let padding = |field: &str| field.bytes().all(|byte| matches!(byte, b' ' | b'\t' | 0 | 0x1A));
    fields.iter(text).all(padding)
        && match text[start..end].matches('"').count() {
            0 => true,
            quotes => quotes > 2 && fields.iter(text).all(str::is_empty),
        }
}

fn unescape(inside: &str, escape: char, out: &mut String) {
    let mut chars = inside.chars().peekable();
    while let Some(c) = chars.next() {
        let escaped = chars.next_if(|&next| c == escape && (next == '"' || next == escape));
        out.push(escaped.unwrap_or(c));
    }
}
