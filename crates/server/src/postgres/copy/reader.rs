//! Cuts the data of a `COPY … FROM STDIN` into records and values.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use rowhouse_table::{Error, TableErrorExt};

use super::layout::{ESCAPES, Format, Layout, SIGNATURE};
use crate::postgres::{Failure, Result};

const MAX_RECORD_BYTES: usize = 64 << 20;
const BATCH_BYTES: usize = 64 << 10;

/// Some records in a row.
#[derive(Default)]
pub(super) struct Batch {
    pub bytes: Vec<u8>,
    /// Where the values of all the records are in the bytes.
    pub fields: Vec<Option<Range<usize>>>,
    /// The line on which each record ends.
    pub lines: Vec<u64>,
    /// How many records have come before.
    pub before: u64,
}

fn malformed(message: impl Into<String>) -> Failure {
    Failure::new("22P04", message)
}

fn unreadable(error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => malformed("the data ends within a record"),
        _ => Error::spill(error).into(),
    }
}

pub(super) struct Reader<'a, R> {
    input: R,
    layout: &'a Layout,
    columns: usize,
    /// The byte with which lines end.
    ending: u8,
    line: Vec<u8>,
    /// As in a [`Batch`].
    bytes: Vec<u8>,
    fields: Vec<Option<Range<usize>>>,
    lines: u64,
    pub records: u64,
    pub has_ended: bool,
}

impl<'a, R: BufRead> Reader<'a, R> {
    pub(super) fn new(input: R, layout: &'a Layout, columns: usize) -> Result<Self> {
        let (line, bytes, fields) = Default::default();
        let mut reader = Self {
            input,
            layout,
            columns,
            ending: b'\n',
            line,
            bytes,
            fields,
            lines: 0,
            records: 0,
            has_ended: false,
        };
        reader.begin().map(|()| reader)
    }

    /// Leaves it empty at the end. After a failure, which comes with its line, it has the records before that.
    pub(super) fn fill(&mut self, batch: &mut Batch) -> std::result::Result<(), (u64, Failure)> {
        self.bytes.clear();
        self.fields.clear();
        batch.lines.clear();
        batch.before = self.records;
        let mut outcome = Ok(());
        while !self.has_ended && self.bytes.len() + self.fields.len() < BATCH_BYTES {
            let before = self.fields.len();
            let next = self.next().and_then(|has_next| match self.fields.len() - before {
                given if given == self.columns || !has_next => Ok(has_next),
                given => {
                    Err(malformed(format!("{given} values are given for {} columns", self.columns)))
                }
            });
            self.has_ended = !matches!(next, Ok(true));
            batch.lines.extend((!self.has_ended).then_some(self.lines));
            outcome = next.map(drop).map_err(|failure| (self.lines, failure));
        }
        self.records += batch.lines.len() as u64;
        std::mem::swap(&mut self.bytes, &mut batch.bytes);
        std::mem::swap(&mut self.fields, &mut batch.fields);
        outcome
    }

    fn begin(&mut self) -> Result {
        if self.layout.is_binary() {
            let is_right = self.array().is_ok_and(|head| head == *SIGNATURE);
            return is_right
                .then_some(())
                .ok_or_else(|| malformed("the data is not in COPY's binary format"));
        }
        const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
        if self.input.fill_buf().map_err(unreadable)?.starts_with(BYTE_ORDER_MARK) {
            self.input.consume(BYTE_ORDER_MARK.len());
        }
        let start = self.input.fill_buf().map_err(unreadable)?;
        if start.contains(&b'\r') && !start.contains(&b'\n') {
            self.ending = b'\r';
        }
        if self.layout.has_header { self.next().map(drop) } else { Ok(()) }
    }

    /// Says whether there is another record.
    fn next(&mut self) -> Result<bool> {
        if self.layout.is_binary() {
            return self.binary();
        }
        let Some(end) = self.next_line()?.filter(|&end| self.line[..end] != *b"\\.") else {
            return Ok(false);
        };
        let Layout { format, delimiter, quote, null, .. } = self.layout;
        let special = if *format == Format::Csv { *quote } else { b'\\' };
        if memchr::memchr2(special, b'\r', &self.line[..end]).is_some() {
            return if *format == Format::Csv { self.csv(end) } else { self.text(end) }
                .map(|()| true);
        }
        let mut start = self.bytes.len();
        for field in self.line[..end].split(|byte| byte == delimiter) {
            self.fields.push((field != null.as_bytes()).then_some(start..start + field.len()));
            start += field.len() + 1;
        }
        self.bytes.extend_from_slice(&self.line[..end]);
        Ok(true)
    }

    /// Returns its length without its line break.
    fn next_line(&mut self) -> Result<Option<usize>> {
        self.line.clear();
        let room = MAX_RECORD_BYTES.saturating_sub(self.bytes.len());
        let length = (&mut self.input)
            .take(room as u64)
            .read_until(self.ending, &mut self.line)
            .map_err(unreadable)?;
        if length == room {
            return Err(Failure::new(
                "54000",
                format!("a record takes over {} MiB", MAX_RECORD_BYTES >> 20),
            ));
        }
        self.lines += u64::from(length > 0);
        let line = self
            .line
            .strip_suffix(&[self.ending])
            .map_or(&self.line[..], |it| it.strip_suffix(b"\r").unwrap_or(it));
        Ok((length > 0).then_some(line.len()))
    }

    fn csv(&mut self, mut end: usize) -> Result {
        let &Layout { delimiter, quote, escape, ref null, .. } = self.layout;
        let (mut at, mut start) = (0, self.bytes.len());
        let (mut is_quoted, mut was_quoted) = (false, false);
        loop {
            let byte = self.line[..end].get(at).copied();
            let next = self.line[..end].get(at + 1).copied();
            at += 1;
            match byte {
                None if is_quoted => {
                    self.bytes.extend_from_slice(&self.line[end..]);
                    end = self.next_line()?.ok_or_else(|| malformed("a quote is never closed"))?;
                    at = 0;
                }
                Some(byte)
                    if is_quoted
                        && byte == escape
                        && next.is_some_and(|it| it == quote || it == escape) =>
                {
                    self.bytes.extend(next);
                    at += 1;
                }
                Some(byte) if byte == quote => (is_quoted, was_quoted) = (!is_quoted, true),
                Some(b'\r') if !is_quoted => return Err(stray_return()),
                Some(byte) if is_quoted || byte != delimiter => self.bytes.push(byte),
                _ => {
                    let is_null =
                        !std::mem::take(&mut was_quoted) && self.bytes[start..] == *null.as_bytes();
                    self.fields.push((!is_null).then_some(start..self.bytes.len()));
                    start = self.bytes.len();
                    if byte.is_none() {
                        return Ok(());
                    }
                }
            }
        }
    }

    fn text(&mut self, end: usize) -> Result {
        let line = &self.line[..end];
        let (mut at, mut written, mut start) = (0, 0, self.bytes.len());
        loop {
            let byte = line.get(at).copied();
            at += 1;
            match byte {
                Some(b'\\') => {
                    let (byte, length) = unescaped(&line[at..])
                        .ok_or_else(|| malformed("a line ends in a backslash"))?;
                    self.bytes.push(byte);
                    at += length;
                }
                Some(b'\r') => return Err(stray_return()),
                Some(byte) if byte != self.layout.delimiter => self.bytes.push(byte),
                _ => {
                    let is_null = line[written..at - 1] == *self.layout.null.as_bytes();
                    self.fields.push((!is_null).then_some(start..self.bytes.len()));
                    (written, start) = (at, self.bytes.len());
                    if byte.is_none() {
                        return Ok(());
                    }
                }
            }
        }
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.input.read_exact(&mut bytes).map(|()| bytes).map_err(unreadable)
    }

    fn binary(&mut self) -> Result<bool> {
        self.lines += 1;
        let is_at_end = self.input.fill_buf().map_err(unreadable)?.is_empty();
        let count = if is_at_end { -1 } else { i16::from_be_bytes(self.array()?) };
        for _ in 0..count {
            let start = self.bytes.len();
            let Ok(length) = usize::try_from(i32::from_be_bytes(self.array()?)) else {
                self.fields.push(None);
                continue;
            };
            if start + length > MAX_RECORD_BYTES {
                return Err(malformed(format!("a value is said to have {length} bytes")));
            }
            self.bytes.resize(start + length, 0);
            self.input.read_exact(&mut self.bytes[start..]).map_err(unreadable)?;
            self.fields.push(Some(start..start + length));
        }
        Ok(count != -1)
    }
}

fn stray_return() -> Failure {
    malformed("a carriage return stands within a line")
        .hint("end lines with a line feed, and quote or escape it in a value")
}

/// The byte that what follows a backslash stands for, and how much of that it takes.
fn unescaped(rest: &[u8]) -> Option<(u8, usize)> {
    let first = *rest.first()?;
    let (radix, digits) = if first == b'x' {
        (16, &rest[1..rest.len().min(3)])
    } else {
        (8, &rest[..rest.len().min(3)])
    };
    let digits = digits.iter().map_while(|&digit| char::from(digit).to_digit(radix));
    Some(match digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1)) {
        (_, 0) => (ESCAPES.iter().find(|(letter, _)| *letter == first).map_or(first, |it| it.1), 1),
        (value, count) => (value as u8, count + usize::from(first == b'x')),
    })
}
