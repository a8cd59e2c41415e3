//! Regular expressions as HBase's `RegexStringComparator` takes them.

use std::sync::Arc;

use crate::{Error, ErrorKind, Result};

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

    /// The source, flags and character set that it was made from.
    pub fn parts(&self) -> (&str, u32, &str) {
        (&self.source, self.flags, if self.latin1 { "ISO-8859-1" } else { "UTF-8" })
    }

    pub(crate) fn is_found_in(&self, bytes: &[u8]) -> Result<bool> {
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
        self.parts() == other.parts()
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
