//! The text of PostgreSQL's `COPY` and MySQL's `SELECT … INTO OUTFILE`.
//!
//! A backslash escapes what follows it, a delimiter or a line feed too, and `\N` alone is missing.
//! MySQL leaves a carriage return bare, so only a line feed ends a record.

use memchr::{memchr_iter, memrchr_iter};

use super::dialect::Dialect;
use crate::Quotes;
use crate::error::excerpt;
use crate::limits::COLUMNS;
use crate::read::chunker::count_lines;
use crate::read::record::{Fields, Outcome, Parsed};

/// The offset of the last line feed that ends a record. `bytes` starts with one.
pub(super) fn last_record_end(bytes: &[u8]) -> Option<usize> {
    memrchr_iter(b'\n', bytes).find(|&at| !is_escaped(bytes, at))
}

fn is_escaped(bytes: &[u8], at: usize) -> bool {
    bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

impl Dialect {
    /// Puts the fields of the record at `start` into `fields`.
    pub(super) fn split_escaped(&self, text: &str, start: usize, fields: &mut Fields) -> Parsed {
        let rest = &text.as_bytes()[start..];
        let length = match memchr_iter(b'\n', rest).find(|&at| !is_escaped(rest, at)) {
            Some(at) => at - usize::from(rest[..at].ends_with(b"\r")),
            None => rest.len(),
        };
        let end = start + length;
        let outcome = match &text[start..end] {
            // The second ends the data of a `COPY`.
            "" | "\\." => Outcome::Blank,
            line if self.push_escaped_fields(&text[..end], start, fields).is_none() => {
                Outcome::Malformed(format!(
                    "a quote is never closed in {}; if quotes are plain text, give --quotes none",
                    excerpt(line)
                ))
            }
            _ => Outcome::Record,
        };
        Parsed { end, inner_lines: count_lines(&rest[..length]), outcome }
    }

    /// `text` ends with the record. `None` if it ends inside quotes.
    fn push_escaped_fields(&self, text: &str, mut start: usize, fields: &mut Fields) -> Option<()> {
        let bytes = text.as_bytes();
        let ends_field =
            |at: usize| at == bytes.len() || self.separator.leading(&bytes[at..]).is_some();
        while fields.len() <= COLUMNS {
            let is_quoted = self.quotes != Quotes::None && bytes.get(start) == Some(&b'"');
            let from = start + usize::from(is_quoted);
            let mut at = from;
            let mut is_plain = true;
            while match is_quoted {
                true => *bytes.get(at)? != b'"' || !ends_field(at + 1),
                false => !ends_field(at),
            } {
                let is_escape = bytes[at] == b'\\' || is_quoted && bytes[at..].starts_with(b"\"\"");
                is_plain &= !is_escape;
                at = bytes.len().min(at + 1 + usize::from(is_escape));
            }
            match &text[from..at] {
                "\\N" => fields.push_range(from, from),
                _ if is_plain => fields.push_range(from, at),
                escaped => fields.push_with(|out| unescape(escaped, is_quoted, out)),
            }
            let end = at + usize::from(is_quoted);
            let Some(separator) = self.separator.leading(&bytes[end..]) else { break };
            start = end + separator;
        }
        Some(())
    }
}

fn unescape(escaped: &str, is_quoted: bool, out: &mut String) {
    let mut chars = escaped.chars().peekable();
    while let Some(c) = chars.next() {
        out.push(match c {
            '\\' => match chars.next().unwrap_or(c) {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'b' => '\u{8}',
                'f' => '\u{C}',
                'v' => '\u{B}',
                '0' => '\0',
                'Z' => '\u{1A}',
                other => other,
            },
            '"' if is_quoted => chars.next_if_eq(&'"').unwrap_or(c),
            _ => c,
        });
    }
}
