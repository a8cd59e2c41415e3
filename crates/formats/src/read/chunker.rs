//! Cuts a stream of text into chunks of whole records, and numbers their lines.
//!
//! This is the only part of reading text that one thread must do alone, so it looks at nothing
//! but quotes and line ends. A line ends with LF, CR LF or CR, and a cut never parts CR from LF.

use std::io::Read;

use memchr::{memchr_iter, memchr2, memchr2_iter, memrchr2};

use super::batch::Body;
use super::delimited::Dialect;
use super::source::Stream;
use crate::error::ErrorExt;
use crate::limits::{BATCH_BYTES, RECORD_BYTES};
use crate::{Error, Part, Result};

pub(crate) struct Chunker {
    stream: Stream,
    /// Set where a quoted field may hold a line end.
    dialect: Option<Dialect>,
    rest: Vec<u8>,
    next_line: u64,
}

impl Chunker {
    pub(crate) fn new(stream: Stream, dialect: Option<Dialect>, first_line: u64) -> Self {
        Self { stream, dialect, rest: Vec::new(), next_line: first_line }
    }

    pub(crate) fn next(&mut self, part: &Part) -> Result<Option<Body>> {
        let mut bytes = std::mem::take(&mut self.rest);
        let cut = loop {
            // Doubling keeps the searches through one long record linear in all.
            let wanted = BATCH_BYTES.max(bytes.len()).min(RECORD_BYTES + 2 - bytes.len());
            bytes.reserve(wanted);
            let read = self.stream.by_ref().take(wanted as u64).read_to_end(&mut bytes);
            if read.map_err(|cause| Error::io(&part.name, cause))? < wanted {
                break bytes.len();
            }
            let settled = bytes.strip_suffix(b"\r").unwrap_or(&bytes);
            let end = match &self.dialect {
                Some(dialect) => dialect.last_record_end(settled),
                None => memrchr2(b'\n', b'\r', settled),
            };
            match end {
                Some(end) => break after_line_end(&bytes, end),
                None if bytes.len() > RECORD_BYTES => return Err(self.too_long(part, &bytes)),
                None => {}
            }
        };
        self.rest = bytes.split_off(cut);
        let first_line = self.next_line;
        self.next_line += count_lines(&bytes);
        Ok((!bytes.is_empty()).then_some(Body::Lines { bytes, first_line }))
    }

    fn too_long(&self, part: &Part, bytes: &[u8]) -> Error {
        let cause = match count_lines(bytes) {
            0 => "",
            _ => ", so a quote opened here is probably never closed; close or remove it",
        };
        let problem = format!("the record is longer than {} MiB{cause}", RECORD_BYTES >> 20);
        Error::content(part.locate(self.next_line), problem)
    }
}

/// The offset of the first line end at or after `start`, or the end of the bytes.
pub(crate) fn line_end(bytes: &[u8], start: usize) -> usize {
    memchr2(b'\n', b'\r', &bytes[start..]).map_or(bytes.len(), |at| start + at)
}

/// The text between line ends, which is empty between a CR and its LF.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> + Clone {
    let mut start = 0;
    memchr2_iter(b'\n', b'\r', text.as_bytes())
        .chain([text.len()])
        .map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

/// The offset after the line end at `end`.
pub(crate) fn after_line_end(bytes: &[u8], end: usize) -> usize {
    bytes.len().min(end + if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 })
}

pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}
