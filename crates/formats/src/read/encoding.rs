//! Turns text in any encoding into UTF-8.
//!
//! - The encoding is settled at the first byte outside ASCII, however late it comes, from the
//!   stretch of the file that follows it.
//! - Nothing is replaced silently. Bytes that the encoding does not allow come out as `0xFF`,
//!   which is not UTF-8, so the record that holds them is malformed.

use std::io;
use std::io::Read;
use std::sync::{Arc, OnceLock};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, WINDOWS_1252};

use super::source::{Stream, peek};
use crate::error::{ErrorExt, excerpt};
use crate::{Error, Result};

const WINDOW_BYTES: usize = 256 << 10;

/// With fewer bytes outside ASCII than this, a guess among legacy encodings may well be wrong.
const THIN_EVIDENCE: usize = 64;

const CONVINCING_CHARACTERS: usize = 8;

/// The encoding that a file turned out to have. Unset while all of it is ASCII.
pub(crate) type Settled = Arc<OnceLock<Finding>>;

#[derive(Debug)]
pub(crate) struct Finding {
    pub encoding: &'static Encoding,
    /// Set if the user should check the choice.
    pub note: Option<String>,
}

pub(crate) fn by_name(name: &str) -> Result<&'static Encoding> {
    let name = name.trim().to_ascii_lowercase();
    let label = match name.replace('_', "-").as_str() {
        "utf-8-sig" | "utf-8-bom" => "utf-8",
        "utf16" | "utf16le" => "utf-16le",
        "utf16be" => "utf-16be",
        "cp936" => "gbk",
        "cp950" => "big5",
        "cp932" | "shiftjis" => "shift_jis",
        "cp949" => "euc-kr",
        "latin-1" => "latin1",
        _ => &name,
    };
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Error::Option(format!(
            "unknown encoding {name:?}; use a name such as utf-8, utf-16, gbk, gb18030, big5, \
             shift-jis or windows-1252"
        ))
    })
}

/// Decodes a small text file, such as a design or a query, in whatever encoding an editor chose.
pub fn decode_text(name: &str, bytes: Vec<u8>) -> Result<String> {
    let mut text = Vec::new();
    Utf8Stream::new(Box::new(io::Cursor::new(bytes)), None, Settled::default())
        .and_then(|mut stream| stream.read_to_end(&mut text))
        .map_err(|cause| Error::io(name, cause))?;
    String::from_utf8(text).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + memchr::memchr_iter(b'\n', valid).count();
        Error::content(format!("{name} line {line}"), "this is not text; save the file as UTF-8")
    })
}

pub(crate) struct Utf8Stream {
    inner: Stream,
    state: State,
    named: Option<&'static Encoding>,
    settled: Settled,
    raw: Vec<u8>,
    decoded: io::Cursor<Vec<u8>>,
}

enum State {
    Ascii,
    Utf8,
    Decoding(Box<Decoder>),
    Ended,
}

impl Utf8Stream {
    pub(crate) fn new(
        stream: Stream,
        named: Option<&'static Encoding>,
        settled: Settled,
    ) -> io::Result<Self> {
        let (head, mut inner) = peek(stream, 4)?;
        if head.starts_with(b"\xFF\xFE\0\0") || head.starts_with(b"\0\0\xFE\xFF") {
            return Err(io::Error::other("it is in UTF-32; save it as UTF-8"));
        }
        let marked = Encoding::for_bom(&head);
        inner.read_exact(&mut [0; 3][..marked.map_or(0, |(_, length)| length)])?;
        let (raw, decoded) = Default::default();
        let mut stream = Self { inner, state: State::Ascii, named, settled, raw, decoded };
        let at_once = named.filter(|&named| named == UTF_8 || !named.is_ascii_compatible());
        if let Some(encoding) = marked.map(|mark| mark.0).or(at_once) {
            stream.settle(Finding { encoding, note: None });
        }
        Ok(stream)
    }

    fn settle(&mut self, finding: Finding) {
        self.state = match finding.encoding {
            encoding if encoding == UTF_8 => State::Utf8,
            encoding => State::Decoding(Box::new(encoding.new_decoder_without_bom_handling())),
        };
        self.settled.get_or_init(|| finding);
    }

    /// Decodes `raw` and the next window of the file. Returns false at the end.
    fn refill(&mut self) -> io::Result<bool> {
        self.inner.by_ref().take(WINDOW_BYTES as u64).read_to_end(&mut self.raw)?;
        let last = self.raw.len() < WINDOW_BYTES;
        if matches!(self.state, State::Ascii) {
            self.settle(choose(self.named, &self.raw, last)?);
        }
        self.decoded.set_position(0);
        let decoded = self.decoded.get_mut();
        decoded.clear();
        match &mut self.state {
            State::Decoding(decoder) => decode(decoder, &self.raw, last, decoded),
            _ => decoded.extend_from_slice(&self.raw),
        }
        self.raw.clear();
        if last {
            self.state = State::Ended;
        }
        Ok(!decoded.is_empty())
    }
}

impl Read for Utf8Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.decoded.read(buffer)?;
            if read > 0 || buffer.is_empty() {
                return Ok(read);
            }
            match self.state {
                State::Ended => return Ok(0),
                State::Utf8 => return self.inner.read(buffer),
                State::Decoding(_) => {}
                State::Ascii => {
                    let read = self.inner.read(buffer)?;
                    if buffer[..read].is_ascii() {
                        return Ok(read);
                    }
                    self.raw.extend_from_slice(&buffer[..read]);
                }
            }
            if !self.refill()? {
                return Ok(0);
            }
        }
    }
}

fn decode(decoder: &mut Decoder, mut raw: &[u8], last: bool, out: &mut Vec<u8>) {
    let mut piece = [0; 8 << 10];
    loop {
        let (result, read, written) =
            decoder.decode_to_utf8_without_replacement(raw, &mut piece, last);
        out.extend_from_slice(&piece[..written]);
        raw = &raw[read..];
        match result {
            DecoderResult::InputEmpty => return,
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) => out.push(0xFF),
        }
    }
}

fn choose(named: Option<&'static Encoding>, window: &[u8], last: bool) -> io::Result<Finding> {
    // A few damaged bytes do not make UTF-8 another encoding, and no other is valid UTF-8 for long.
    // A design's `encoding` outlives the files that it was set for.
    let text = String::from_utf8_lossy(window);
    let damaged = text.matches('\u{FFFD}').count().saturating_sub((!last).into());
    let valid = text.chars().filter(|c| !c.is_ascii() && *c != '\u{FFFD}').count();
    if valid >= 3 * damaged && (named.is_none() || valid >= CONVINCING_CHARACTERS) {
        let note =
            named.map(|named| format!("it is in UTF-8, not {}, and is read so", named.name()));
        return Ok(Finding { encoding: UTF_8, note });
    }
    if let Some(encoding) = named {
        return Ok(Finding { encoding, note: None });
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(window, last);
    let encoding = detector.guess(None, Utf8Detection::Allow);
    if encoding == UTF_8 || window.iter().filter(|byte| !byte.is_ascii()).count() >= THIN_EVIDENCE {
        return Ok(Finding { encoding, note: None });
    }
    if encoding.is_single_byte() && encoding != WINDOWS_1252 {
        return Err(io::Error::other(
            "it is not UTF-8, and has too little text to tell what it is; set --encoding, such as \
             windows-1252, gbk or shift-jis",
        ));
    }
    let text = encoding.decode_without_bom_handling(window).0;
    let mut pieces = text.split([',', ';', '\t', '|', '\r', '\n']);
    let piece = excerpt(pieces.find(|piece| !piece.is_ascii()).unwrap_or_default());
    let name = encoding.name();
    let note =
        format!("{name} is a guess from little text; if {piece} looks wrong, set --encoding");
    Ok(Finding { encoding, note: Some(note) })
}
