use std::borrow::Cow;
use std::sync::Arc;

use super::chunker::{after_line_end, line_end};
use super::part::Grammar;
use super::record::{Fields, Outcome, Parsed};
use super::{access_log, delimited};
use crate::{Malformed, Part, Record};

/// Some whole records of one file, not parsed yet, so that any thread can do that.
pub struct Batch {
    pub(crate) part: Arc<Part>,
    pub(crate) sequence: u64,
    pub(crate) body: Body,
}

pub(crate) enum Body {
    Lines {
        bytes: Vec<u8>,
        first_line: u64,
    },
    #[cfg(any(feature = "parquet", feature = "xlsx"))]
    Rows(crate::read::decoder_thread::Rows),
}

impl Batch {
    /// The file that it is from.
    pub fn part(&self) -> &Arc<Part> {
        &self.part
    }

    /// Parses the records and hands them to `visit` in order, until it fails.
    pub fn for_each<E>(
        &self,
        mut visit: impl FnMut(Result<Record<'_>, Malformed>) -> Result<(), E>,
    ) -> Result<(), E> {
        match &self.body {
            Body::Lines { bytes, first_line } => self.parse_lines(bytes, *first_line, &mut visit),
            #[cfg(any(feature = "parquet", feature = "xlsx"))]
            Body::Rows(rows) => rows.for_each(&self.part, &mut visit),
        }
    }

    fn parse_lines<E>(
        &self,
        bytes: &[u8],
        mut number: u64,
        visit: &mut impl FnMut(Result<Record<'_>, Malformed>) -> Result<(), E>,
    ) -> Result<(), E> {
        let part = &*self.part;
        let (text, damage) = validate(bytes);
        let text = &*text;
        let mut damage = &damage[..];
        let mut fields = Fields::default();
        let mut start = 0;
        while start < text.len() {
            fields.clear();
            let Parsed { end, inner_lines, mut outcome } = parse(part, text, start, &mut fields);
            if damage.first().is_some_and(|&offset| offset < end) {
                damage = &damage[damage.partition_point(|&offset| offset < end)..];
                outcome = Outcome::Malformed(format!(
                    "it has bytes that are not {}; mend them, or set --encoding",
                    part.encoding_name()
                ));
            }
            match outcome {
                Outcome::Blank => {}
                Outcome::Record => {
                    part.partition.iter().for_each(|value| fields.push_with(|out| *out += value));
                    visit(Ok(Record { part, number, text, fields: &fields }))?;
                }
                Outcome::Malformed(problem) => {
                    visit(Err(Malformed::new(part, number, problem, &text[start..end])))?;
                }
            }
            number += 1 + inner_lines;
            start = after_line_end(text.as_bytes(), end);
        }
        Ok(())
    }
}

fn parse(part: &Part, text: &str, start: usize, fields: &mut Fields) -> Parsed {
    if let Grammar::Delimited { dialect, header, trailing_separators } = &part.grammar {
        let shape = delimited::Shape { header: header.as_deref(), ragged: *trailing_separators };
        return delimited::parse(part, dialect, shape, text, start, fields);
    }
    let end = line_end(text.as_bytes(), start);
    let line = text[start..end].trim();
    let outcome = match &part.grammar {
        _ if line.is_empty() => Ok(Outcome::Blank),
        Grammar::Json(paths) => paths.parse(line, fields),
        _ => access_log::parse(line, fields).map(|()| Outcome::Record),
    };
    Parsed { end, inner_lines: 0, outcome: outcome.unwrap_or_else(Outcome::Malformed) }
}

/// The bytes as text, and the offsets in it at which U+FFFD stands for bytes that were not UTF-8.
fn validate(bytes: &[u8]) -> (Cow<'_, str>, Vec<usize>) {
    if let Ok(text) = simdutf8::basic::from_utf8(bytes) {
        return (text.into(), Vec::new());
    }
    let mut text = String::new();
    let mut damage = Vec::new();
    for piece in bytes.utf8_chunks() {
        text.push_str(piece.valid());
        if !piece.invalid().is_empty() {
            damage.push(text.len());
            text.push(char::REPLACEMENT_CHARACTER);
        }
    }
    (text.into(), damage)
}
