//! CSV, TSV and their kin.
//!
//! The parser is our own because chunks are parsed apart: `Dialect::last_record_end` must cut
//! exactly where `Dialect::split` ends a record, in broken files too, and a stray quote must
//! give a malformed record, never a merged one.

mod backslashes;
mod detect;
mod dialect;
mod escapes;
mod split;

use std::sync::atomic::Ordering;

pub(crate) use backslashes::Backslashes;
pub(crate) use detect::{detect, may_be_dump};
pub(crate) use dialect::Dialect;

use super::record::{Fields, Outcome, Parsed};
use crate::Part;
use crate::error::excerpt;

#[derive(Clone, Copy)]
pub(crate) struct Shape<'a> {
    /// The header's line, which recurs where files were joined.
    pub header: Option<&'a str>,
    /// Whether a record may end in separators that no field follows.
    pub ragged: bool,
}

/// Parses the record at `start` and holds it to the header's width.
#[inline]
pub(crate) fn parse(
    part: &Part,
    dialect: &Dialect,
    shape: Shape<'_>,
    text: &str,
    start: usize,
    fields: &mut Fields,
) -> Parsed {
    let mut parsed = dialect.split(text, start, fields);
    if !matches!(parsed.outcome, Outcome::Record) {
        return parsed;
    }
    let line = &text[start..parsed.end];
    let width = part.width();
    if shape.header == Some(line.strip_prefix('\u{FEFF}').unwrap_or(line)) {
        part.repeated_headers.fetch_add(1, Ordering::Relaxed);
        parsed.outcome = Outcome::Blank;
    } else if fields.len() != width && line.trim_end() == "```" {
        // The end of a snippet that was pasted from a page.
        parsed.outcome = Outcome::Blank;
    } else if fields.len() != width {
        let mut extra = fields.iter(text).skip(width);
        if shape.ragged && fields.len() > width && extra.all(|field| field.trim().is_empty()) {
            drop(extra);
            fields.resize(width);
        } else {
            parsed.outcome = Outcome::Malformed(wrong_width(fields.len(), width, line));
        }
    } else if parsed.inner_lines > 0 && !dialect.escapes && dialect.may_have_swallowed(line, width)
    {
        parsed.outcome = Outcome::Malformed(format!(
            "quotes join {} lines that may each be a record, in {}; give --quotes none if the \
             quotes are plain text, or --quotes double if this is one record",
            parsed.inner_lines + 1,
            excerpt(line)
        ));
    }
    parsed
}

fn wrong_width(found: usize, width: usize, line: &str) -> String {
    let remedy = match found > width {
        true => "put a value that holds the delimiter in double quotes",
        false => "complete or remove the line",
    };
    let plural = if found == 1 { "" } else { "s" };
    format!("{found} field{plural} where {width} were expected, in {}; {remedy}", excerpt(line))
}
