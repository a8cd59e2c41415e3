use std::fmt;

use crate::error::ErrorExt;
use crate::{Error, Part, Place};

/// One record: a text for each of its part's columns. It borrows from its batch.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(crate) part: &'a Part,
    pub(crate) number: u64,
    pub(crate) text: &'a str,
    pub(crate) fields: &'a Fields,
}

impl<'a> Record<'a> {
    /// The text in a column, which is empty if the value is missing.
    #[inline]
    pub fn get(&self, column: usize) -> &'a str {
        self.fields.get(self.text, column)
    }

    /// Whether the file holds the value as a number or a time, and not as text. It is then given
    /// with a decimal point or in ISO 8601, however the file's text is spelled.
    #[inline]
    pub fn is_typed(&self, column: usize) -> bool {
        self.fields.spans.get(column).is_some_and(|span| span.typed)
    }

    /// The texts of all columns.
    pub fn iter(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let record = *self;
        (0..self.part.columns.len()).map(move |column| record.get(column))
    }

    /// The file that it is from.
    pub fn part(&self) -> &'a Part {
        self.part
    }

    /// Where it is.
    pub fn place(&self) -> Place {
        Place { file: self.part.file, number: self.number }
    }
}

/// Text that should have been a record. Reading can go on after it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Malformed {
    /// Where it starts.
    pub place: Place,
    /// That place in words.
    pub location: String,
    /// What is wrong, and how to mend it.
    pub problem: String,
    /// The text as it stands in the file.
    pub text: String,
}

impl Malformed {
    /// The `text` at this line or row of `part`.
    pub fn new(part: &Part, number: u64, problem: String, text: &str) -> Self {
        let place = Place { file: part.file, number };
        Self { place, location: part.locate(number), problem, text: text.to_owned() }
    }
}

impl fmt::Display for Malformed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.location, self.problem)
    }
}

impl From<Malformed> for Error {
    fn from(malformed: Malformed) -> Self {
        Self::content(malformed.location, malformed.problem)
    }
}

/// The fields of one record, as ranges of the batch's text. Only those that the file escapes are
/// copied. It is reused from record to record, so a field costs no allocation.
#[derive(Default)]
pub(crate) struct Fields {
    spans: Vec<Span>,
    copies: String,
}

#[derive(Clone, Copy, Default)]
struct Span {
    start: u32,
    end: u32,
    copied: bool,
    typed: bool,
}

impl Fields {
    pub(crate) fn clear(&mut self) {
        self.spans.clear();
        self.copies.clear();
    }

    pub(crate) fn len(&self) -> usize {
        self.spans.len()
    }

    /// Drops fields, or adds empty ones.
    pub(crate) fn resize(&mut self, len: usize) {
        self.spans.resize(len, Span::default());
    }

    #[inline]
    pub(crate) fn push_range(&mut self, start: usize, end: usize) {
        self.spans.push(Span { start: start as u32, end: end as u32, ..Span::default() });
    }

    /// Adds the field that `write` appends to the string it is given.
    pub(crate) fn push_with(&mut self, write: impl FnOnce(&mut String)) {
        self.spans.push(Span::default());
        self.set_with(self.spans.len() - 1, write);
    }

    pub(crate) fn set_with(&mut self, column: usize, write: impl FnOnce(&mut String)) {
        let start = self.copies.len() as u32;
        write(&mut self.copies);
        self.spans[column] =
            Span { start, end: self.copies.len() as u32, copied: true, typed: false };
    }

    pub(crate) fn set_typed(&mut self, column: usize, typed: bool) {
        self.spans[column].typed = typed;
    }

    pub(crate) fn is_copied(&self, column: usize) -> bool {
        self.spans[column].copied
    }

    #[inline]
    pub(crate) fn get<'a>(&'a self, text: &'a str, column: usize) -> &'a str {
        let Some(span) = self.spans.get(column) else { return "" };
        let text = if span.copied { &self.copies } else { text };
        &text[span.start as usize..span.end as usize]
    }

    pub(crate) fn iter<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        (0..self.len()).map(move |column| self.get(text, column))
    }
}

/// What a grammar made of the text at one offset.
pub(crate) struct Parsed {
    /// The offset of the line end that closes it, or the end of the text.
    pub end: usize,
    /// The line ends inside it.
    pub inner_lines: u64,
    pub outcome: Outcome,
}

pub(crate) enum Outcome {
    Record,
    Blank,
    Malformed(String),
}
