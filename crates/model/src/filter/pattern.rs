//! Regular expressions as HBase's `RegexStringComparator` takes them.

use std::sync::Arc;

use easy_ext::ext;
use fancy_regex::Regex;

use super::java_regex;
use crate::{Error, ErrorKind, Result};

/// A regular expression in Java's syntax.
#[derive(Clone, Debug)]
pub struct Pattern {
    source: String,
    flags: u32,
    latin1: bool,
    /// The second is for text that ends in CR LF, if that needs its own.
    regexes: Arc<(Regex, Option<Regex>)>,
}

impl Pattern {
    /// Java's `Pattern.CASE_INSENSITIVE`.
    pub const CASE_INSENSITIVE: u32 = 2;
    /// Java's `Pattern.DOTALL`, which HBase sets by default.
    pub const DOTALL: u32 = 32;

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
        let invalid = |why: &dyn std::fmt::Display| {
            Error::invalid(format!("the pattern {source:?} is not valid: {why}"))
        };
        let translate =
            |crlf| java_regex::translate(source, flags, crlf).map_err(|why| invalid(&why));
        let compile = |text: &str| Regex::new(text).map_err(|why| invalid(&why));
        let usual = translate(false)?;
        let for_crlf = translate(true)?;
        let regexes =
            (compile(&usual)?, (for_crlf != usual).then(|| compile(&for_crlf)).transpose()?);
        Ok(Self { source: source.to_owned(), flags, latin1, regexes: regexes.into() })
    }

    pub(crate) fn is_found_in(&self, bytes: &[u8]) -> Result<bool> {
        let text = match self.latin1 {
            true => bytes.iter().copied().map(char::from).collect(),
            false => String::from_utf8_lossy(bytes),
        };
        let (usual, for_crlf) = &*self.regexes;
        let regex = for_crlf.as_ref().filter(|_| text.ends_with("\r\n")).unwrap_or(usual);
        regex.is_match(&*text).map_err(|error| {
            Error::invalid(format!("the pattern {:?} is too costly: {error}", self.source))
        })
    }
}

/// For Rowhouse's own crates.
#[ext(PatternExt)]
pub impl Pattern {
    /// The source, flags and character set that it was made from.
    fn parts(&self) -> (&str, u32, &str) {
        (&self.source, self.flags, if self.latin1 { "ISO-8859-1" } else { "UTF-8" })
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.parts() == other.parts()
    }
}
