//! What separates and what quotes fields. A quote is special only at the start of a field.

use std::fmt;

use memchr::{memchr, memchr2, memrchr2};

use crate::{Error, Quotes, Result};

#[derive(Clone, Debug)]
pub(crate) struct Dialect {
    pub(super) separator: Separator,
    pub(super) quotes: Quotes,
    /// Whether the user said what the quotes are.
    pub(super) is_stated: bool,
    /// Whether it is a database's dump, with backslash escapes.
    pub(crate) escapes: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Separator {
    /// One ASCII character.
    Byte(u8),
    /// Anything longer, such as a comma and a space.
    Text(String),
    /// Runs of spaces and tabs.
    Spaces,
}

pub(super) const CTRL_A: u8 = 1;

impl Separator {
    pub(super) fn by_name(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "comma" => Self::Byte(b','),
            "semicolon" => Self::Byte(b';'),
            "bar" | "pipe" => Self::Byte(b'|'),
            "tab" | "\\t" => Self::Byte(b'\t'),
            "ctrl-a" | "^a" | "\\x01" | "\\001" | "\\u0001" => Self::Byte(CTRL_A),
            "space" => Self::Byte(b' '),
            "spaces" | "whitespace" => Self::Spaces,
            _ if name.is_empty() || name.contains(['"', '\r', '\n']) => {
                return Err(Error::Option(format!(
                    "{name:?} cannot be a delimiter; give a character, tab, ctrl-a or spaces"
                )));
            }
            _ if name.len() == 1 => Self::Byte(name.as_bytes()[0]),
            _ => Self::Text(name.to_owned()),
        })
    }

    /// The length of the separator at the start of `bytes`, if one is there.
    pub(super) fn leading(&self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Byte(byte) => (bytes.first() == Some(byte)).then_some(1),
            Self::Text(text) => bytes.starts_with(text.as_bytes()).then_some(text.len()),
            Self::Spaces => {
                let run = bytes.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
                (run > 0).then_some(run)
            }
        }
    }

    /// Whether the files that use it often leave quotes in text unescaped.
    pub(super) fn tolerates_quotes(&self) -> bool {
        matches!(self, Self::Byte(b'\t' | CTRL_A))
    }
}

impl Dialect {
    pub(crate) fn separates_by(&self, separator: u8) -> bool {
        self.separator.leading(&[separator, b' ']).is_some()
    }

    /// Whether a record of several lines may as well be several records, with stray quotes: its
    /// first and last lines each have all `width` fields.
    #[cold]
    pub(super) fn may_have_swallowed(&self, record: &str, width: usize) -> bool {
        let Separator::Byte(separator @ (b'\t' | b'|' | CTRL_A)) = self.separator else {
            return false;
        };
        let is_whole = |line: &str| line.split(char::from(separator)).count() >= width;
        let mut lines = record.split(['\n', '\r']);
        !self.is_stated
            && width > 1
            && lines.next().into_iter().chain(lines.next_back()).all(is_whole)
    }

    /// The offset of the last line end that is outside quotes. `bytes` starts with a record.
    pub(crate) fn last_record_end(&self, bytes: &[u8]) -> Option<usize> {
        if self.escapes {
            return super::escapes::last_record_end(bytes);
        }
        let mut last = None;
        let mut from = 0;
        loop {
            let opening = self.next_opening_quote(bytes, from);
            let unquoted = &bytes[from..opening.unwrap_or(bytes.len())];
            last = memrchr2(b'\n', b'\r', unquoted).map(|at| from + at).or(last);
            match opening.and_then(|opening| self.closing_quote(bytes, opening)) {
                Some((closing, _)) => from = closing + 1,
                None => return last,
            }
        }
    }

    fn next_opening_quote(&self, bytes: &[u8], mut from: usize) -> Option<usize> {
        if self.quotes == Quotes::None {
            return None;
        }
        loop {
            let quote = from + memchr(b'"', &bytes[from..])?;
            if self.starts_field(bytes, quote) {
                return Some(quote);
            }
            from = quote + 1;
        }
    }

    pub(super) fn starts_field(&self, bytes: &[u8], at: usize) -> bool {
        match (&self.separator, &bytes[..at]) {
            (_, [] | [.., b'\n' | b'\r']) => true,
            (Separator::Byte(separator), [.., last]) => last == separator,
            (Separator::Text(separator), before) => before.ends_with(separator.as_bytes()),
            (Separator::Spaces, [.., last]) => matches!(last, b' ' | b'\t'),
        }
    }

    /// The quote that closes the one at `opening`, and whether any escape lies between them.
    pub(super) fn closing_quote(&self, bytes: &[u8], opening: usize) -> Option<(usize, bool)> {
        let escape = self.escape();
        let mut from = opening + 1;
        let mut escaped = false;
        loop {
            let at = from + memchr2(b'"', escape, &bytes[from..])?;
            let next = bytes.get(at + 1).copied();
            if bytes[at] == escape && (next == Some(b'"') || next == Some(escape)) {
                from = at + 2;
                escaped = true;
            } else if bytes[at] == b'"' {
                return Some((at, escaped));
            } else {
                from = at + 1;
            }
        }
    }

    pub(super) fn escape(&self) -> u8 {
        if self.quotes == Quotes::Backslash { b'\\' } else { b'"' }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.separator {
            Separator::Byte(b',') => out.write_str("CSV"),
            Separator::Byte(b'\t') => out.write_str("TSV"),
            Separator::Byte(b';') => out.write_str("semicolon-separated"),
            Separator::Byte(b'|') => out.write_str("bar-separated"),
            Separator::Byte(CTRL_A) => out.write_str("Ctrl-A-separated"),
            Separator::Byte(other) => write!(out, "separated by {:?}", char::from(*other)),
            Separator::Text(text) => write!(out, "separated by {text:?}"),
            Separator::Spaces => out.write_str("space-separated"),
        }?;
        out.write_str(if self.escapes { " with backslash escapes" } else { "" })
    }
}
