//! Tells what a file is from its first bytes, and starts the reader for it.

use std::io;
use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::batch::Body;
use super::chunker::{Chunker, after_line_end, count_lines};
use super::compression::{foreign_kind, unpack};
use super::delimited::Backslashes;
use super::encoding::{Settled, Utf8Stream};
use super::json::{Discovery, OneALine, Paths};
use super::part::Grammar;
use super::source::{Source, Stream, peek};
use super::{access_log, chunker, delimited, encoding, json};
use crate::error::ErrorExt;
use crate::limits::{BATCH_BYTES, RECORD_BYTES};
use crate::{Error, Format, Options, Part, Result};

/// What gives the batches of one file.
pub(crate) enum Feed {
    Text(Chunker),
    #[cfg(any(feature = "parquet", feature = "xlsx"))]
    Decoded(crate::read::decoder_thread::DecoderThread),
}

impl Feed {
    pub(crate) fn next(&mut self, part: &Part) -> Result<Option<Body>> {
        match self {
            Self::Text(chunker) => chunker.next(part),
            #[cfg(any(feature = "parquet", feature = "xlsx"))]
            Self::Decoded(thread) => Ok(thread.next_rows()?.map(Body::Rows)),
        }
    }
}

pub(crate) struct Opener<'a> {
    pub source: &'a Source,
    pub options: &'a Options,
    pub progress: Arc<AtomicU64>,
}

impl Opener<'_> {
    /// `None` if the file holds nothing.
    pub(crate) fn open(&self) -> Result<Option<(Part, Feed)>> {
        let (stream, compression) = self.unpacked(self.progress.clone())?;
        let (head, stream) = peek(stream, 512).map_err(|cause| self.io(cause))?;
        if let Some(kind) = foreign_kind(&head) {
            return Err(Error::content(&self.source.name, kind));
        }
        let mut opened = match head[..] {
            [b'P', b'A', b'R', b'1', 0x15 | 0x00..=0x08, ..] => Some(self.parquet(stream)?),
            [b'P', b'K', 3, 4, ..] => self.xlsx(stream)?,
            _ => self.text(stream)?,
        };
        if let Some((part, _)) = &mut opened {
            part.compression = compression;
            self.check_idle_options(part)?;
        }
        Ok(opened)
    }

    fn check_idle_options(&self, part: &mut Part) -> Result<()> {
        let Options { sheet, columns, delimiter, quotes, escapes, .. } = self.options;
        if sheet.is_some() && part.format != Format::Xlsx {
            return Err(Error::content(
                &self.source.name,
                "a sheet was named, but this is not a workbook",
            ));
        }
        // These may come from a design, which also loads files of other formats.
        if columns.is_some() && !matches!(part.format, Format::Delimited | Format::Xlsx) {
            part.notes
                .push("the format names its own columns, so `columns` does not apply".to_owned());
        }
        let settings = [
            ("delimiter", delimiter.is_some()),
            ("quotes", quotes.is_some()),
            ("escapes", escapes.is_some()),
        ];
        for (name, is_set) in settings {
            if is_set && part.format != Format::Delimited {
                part.notes.push(format!("it is not delimited text, so `{name}` does not apply"));
            }
        }
        Ok(())
    }

    fn unpacked(&self, progress: Arc<AtomicU64>) -> Result<(Stream, Option<&'static str>)> {
        self.source.stream(self.options, progress).and_then(unpack).map_err(|cause| self.io(cause))
    }

    fn decoded(&self, stream: Stream, settled: Settled) -> Result<Stream> {
        let named = self.options.encoding.as_deref().map(encoding::by_name).transpose()?;
        Ok(Box::new(Utf8Stream::new(stream, named, settled).map_err(|cause| self.io(cause))?))
    }

    fn text(&self, stream: Stream) -> Result<Option<(Part, Feed)>> {
        let settled = Settled::default();
        let stream = self.decoded(stream, settled.clone())?;
        let (head, whole, stream) = sample(stream).map_err(|cause| self.io(cause))?;
        if whole && head.trim().is_empty() {
            return Ok(None);
        }
        if !whole && count_lines(head.as_bytes()) == 0 && json::detect(&head).is_none() {
            let problem = format!("the first line is longer than {} MiB", RECORD_BYTES >> 20);
            return Err(Error::content(&self.source.name, problem));
        }
        let (mut part, chunker) = match json::detect(&head) {
            Some(format) => self.json(format, &head, stream)?,
            None if self.options.delimiter.is_none() && access_log::is_log(&head) => {
                let part = Part::new(Format::AccessLog, Grammar::AccessLog, access_log::columns());
                (part, Chunker::new(stream, None, 1))
            }
            None => self.delimited(&head, whole, stream)?,
        };
        part.encoding = Some(settled);
        Ok(Some((part, Feed::Text(chunker))))
    }

    fn delimited(&self, head: &str, whole: bool, stream: Stream) -> Result<(Part, Chunker)> {
        let is_binary = |c: &char| matches!(c, '\0' | '\u{4}'..='\u{8}' | '\u{E}'..='\u{19}');
        let first_line = head.trim_start().lines().next().unwrap_or_default();
        if self.options.delimiter.is_none() && first_line.chars().filter(is_binary).count() > 1 {
            let problem = "it is not text, Parquet or xlsx; export it as one of those, or if it is \
                           UTF-16 with no byte order mark set --encoding";
            return Err(Error::content(&self.source.name, problem));
        }
        let backslashes = match delimited::may_be_dump(head, self.options) {
            true => self.backslashes()?,
            false => Backslashes::default(),
        };
        let (part, start) =
            delimited::detect(&self.source.name, head, whole, backslashes, self.options)?;
        let stream = skip_lines(stream, start.lines).map_err(|cause| self.io(cause))?;
        Ok((part, Chunker::new(stream, Some(start.dialect), start.lines + 1)))
    }

    /// The text from its start, for a pass ahead of the one that counts.
    fn text_again(&self) -> Result<Stream> {
        self.decoded(self.unpacked(Arc::default())?.0, Settled::default())
    }

    fn backslashes(&self) -> Result<Backslashes> {
        let mut text = BufReader::new(self.text_again()?);
        let mut backslashes = Backslashes::default();
        let mut lines = Vec::new();
        loop {
            lines.clear();
            let read =
                text.by_ref().take(BATCH_BYTES as u64).read_to_end(&mut lines).and_then(|_| {
                    text.by_ref().take(RECORD_BYTES as u64).read_until(b'\n', &mut lines)
                });
            // The pass that counts reports a fault, in its place among the records.
            if read.is_err() || lines.is_empty() || !backslashes.observe(&lines) {
                return Ok(backslashes);
            }
        }
    }

    /// JSON has no header, so its columns take a pass of their own.
    fn json(&self, format: Format, head: &str, stream: Stream) -> Result<(Part, Chunker)> {
        let lines = |stream: Stream| match format {
            Format::Json => Chunker::new(Box::new(OneALine::new(stream)), None, 1),
            _ => Chunker::new(stream, None, 1),
        };
        let mut part = Part::new(format, Grammar::Json(Paths::default()), Vec::new());
        part.name = self.source.name.clone();
        let mut ahead = lines(self.text_again()?);
        let mut discovery = Discovery::new(self.options);
        let frame = || Error::content(&self.source.name, json::FRAME_PROBLEM);
        let mut chunk = ahead.next(&part).map_err(|error| match error {
            Error::Content { .. } if json::starts_like_frame(head) => frame(),
            error => error,
        })?;
        let mut may_be_frame = head.trim_start().starts_with('{');
        while let Some(Body::Lines { bytes, .. }) = chunk {
            let text = String::from_utf8_lossy(&bytes);
            chunk = ahead.next(&part)?;
            if std::mem::take(&mut may_be_frame)
                && chunk.is_none()
                && json::is_frame(&text, &self.options.expected)
            {
                return Err(frame());
            }
            chunker::lines(&text).for_each(|line| discovery.observe(line));
            if !discovery.wants_more() {
                break;
            }
        }
        let (paths, columns) = discovery.finish();
        part.grammar = Grammar::Json(paths);
        part.columns = columns;
        Ok((part, lines(stream)))
    }

    fn parquet(&self, stream: Stream) -> Result<(Part, Feed)> {
        #[cfg(feature = "parquet")]
        return crate::read::parquet::open(self.seekable(stream)?, self.source, self.options);
        #[cfg(not(feature = "parquet"))]
        Err(self.not_built(stream, "parquet"))
    }

    fn xlsx(&self, stream: Stream) -> Result<Option<(Part, Feed)>> {
        #[cfg(feature = "xlsx")]
        return crate::read::xlsx::open(self.seekable(stream)?, self.source, self.options);
        #[cfg(not(feature = "xlsx"))]
        Err(self.not_built(stream, "xlsx"))
    }

    #[cfg(not(all(feature = "parquet", feature = "xlsx")))]
    fn not_built(&self, _: Stream, feature: &str) -> Error {
        Error::content(&self.source.name, format!("reading it takes the `{feature}` cargo feature"))
    }

    /// The content as a file, for the formats whose index is at the end.
    #[cfg(any(feature = "parquet", feature = "xlsx"))]
    fn seekable(&self, mut stream: Stream) -> Result<std::fs::File> {
        use std::io::Seek;
        let packed = self.unpacked(Arc::default())?.1.is_some();
        let file = match self.source.path().filter(|_| !packed) {
            Some(path) => std::fs::File::open(path),
            None => self.options.temporary_file().and_then(|mut file| {
                io::copy(&mut stream, &mut file)?;
                file.rewind().map(|()| file)
            }),
        };
        file.map_err(|cause| self.io(cause))
    }

    fn io(&self, cause: io::Error) -> Error {
        Error::io(&self.source.name, cause)
    }
}

/// The start of the text with at least a few lines, whether it is all, and the stream unread.
fn sample(mut stream: Stream) -> io::Result<(String, bool, Stream)> {
    let mut limit = BATCH_BYTES / 4;
    loop {
        let head;
        (head, stream) = peek(stream, limit)?;
        let whole = head.len() < limit;
        if whole || limit >= RECORD_BYTES || count_lines(&head) > 2 {
            return Ok((String::from_utf8_lossy(&head).into_owned(), whole, stream));
        }
        limit *= 4;
    }
}

fn skip_lines(stream: Stream, lines: u64) -> io::Result<Stream> {
    let mut stream = BufReader::new(stream);
    let mut left = lines;
    while left > 0 {
        let buffer = stream.fill_buf()?;
        let Some(end) = memchr::memchr2(b'\n', b'\r', buffer) else {
            let length = buffer.len();
            stream.consume(length);
            left = if length == 0 { 0 } else { left };
            continue;
        };
        let after = after_line_end(buffer, end);
        let split_pair = buffer[end..] == *b"\r";
        stream.consume(after);
        if split_pair && stream.fill_buf()?.starts_with(b"\n") {
            stream.consume(1);
        }
        left -= 1;
    }
    Ok(Box::new(stream))
}
