//! Turns text in any encoding into UTF-8.
//!
//! - The encoding is settled at the first byte outside ASCII, however late it comes, from the
//!   stretch of the file that follows it.
//! - Nothing is replaced silently. Bytes that the encoding does not allow come out as `0xFF`,
//!   which is not UTF-8, so the record that holds them is malformed.

use std::io::{self, Read};
use std::sync::{Arc, OnceLock};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{
    Decoder, DecoderResult, Encoding, GBK, SHIFT_JIS, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252,
};

use crate::error::excerpt;
use crate::source::{Stream, peek};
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
        let (head, mut inner) = peek(stream, 1024)?;
        if head.starts_with(b"\xFF\xFE\0\0") || head.starts_with(b"\0\0\xFE\xFF") {
            return Err(io::Error::other("it is in UTF-32; save it as UTF-8"));
        }
        let marked = Encoding::for_bom(&head);
        inner.read_exact(&mut [0; 3][..marked.map_or(0, |(_, length)| length)])?;
        let (raw, decoded) = Default::default();
        let mut stream = Self { inner, state: State::Ascii, named, settled, raw, decoded };
        let at_once = match named {
            Some(encoding) => Some(encoding).filter(|&e| e == UTF_8 || !e.is_ascii_compatible()),
            None => bare_utf16(&head),
        };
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
            self.settle(
                self.named
                    .map_or_else(|| guess(&self.raw, last), |named| confirm(named, &self.raw)),
            );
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

/// UTF-16 with no byte order mark shows in the zero halves of its ASCII characters.
fn bare_utf16(head: &[u8]) -> Option<&'static Encoding> {
    let zeros = |side| head.iter().skip(side).step_by(2).filter(|&&byte| byte == 0).count();
    let (even, odd) = (zeros(0), zeros(1));
    let many = |zeros: usize, others: usize| zeros > head.len() / 16 + 1 && zeros > 4 * others;
    many(odd, even).then_some(UTF_16LE).or(many(even, odd).then_some(UTF_16BE))
}

fn guess(window: &[u8], last: bool) -> Finding {
    if is_mostly_utf8(window, last) {
        return Finding { encoding: UTF_8, note: None };
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(window, last);
    let mut encoding = detector.guess(None, Utf8Detection::Deny);
    let thin = window.iter().filter(|byte| !byte.is_ascii()).count() < THIN_EVIDENCE;
    if thin && reads_as_western(window) {
        encoding = WINDOWS_1252;
    } else if thin && encoding.is_single_byte() && reads_as_latin(encoding, window) {
        encoding = double_byte(window).unwrap_or(encoding);
    }
    let note = thin.then(|| {
        let text = encoding.decode_without_bom_handling(window).0;
        let mut pieces = text.split([',', ';', '\t', '|', '\r', '\n']);
        let piece = excerpt(pieces.find(|piece| !piece.is_ascii()).unwrap_or_default());
        format!(
            "{} is a guess from little text; if {piece} looks wrong, set --encoding",
            encoding.name()
        )
    });
    Finding { encoding, note }
}

/// A design's `encoding` outlives the files that it was set for. Text in a legacy encoding is next
/// to never valid UTF-8 for long, so such text is read as what it is.
fn confirm(named: &'static Encoding, window: &[u8]) -> Finding {
    let is_utf8 = str::from_utf8(window).err().is_none_or(|error| error.error_len().is_none());
    if !is_utf8 || window.iter().filter(|&&byte| byte >= 0xC0).count() < CONVINCING_CHARACTERS {
        return Finding { encoding: named, note: None };
    }
    Finding {
        encoding: UTF_8,
        note: Some(format!("it is in UTF-8, not {}, and is read so", named.name())),
    }
}

/// A few damaged bytes do not make a file another encoding. Text in one that is not UTF-8 has
/// more invalid sequences than valid ones.
fn is_mostly_utf8(window: &[u8], last: bool) -> bool {
    let (mut valid, mut invalid) = (0, 0);
    let mut pieces = window.utf8_chunks().peekable();
    while let Some(piece) = pieces.next() {
        valid += piece.valid().bytes().filter(|&byte| byte >= 0xC0).count();
        let cut_by_window = !last && pieces.peek().is_none();
        invalid += usize::from(!piece.invalid().is_empty() && !cut_by_window);
    }
    valid >= 3 * invalid
}

/// Whether the bytes outside ASCII are Western accents and signs among ASCII letters. They are
/// then likelier than the rare encodings that a detector picks on a handful of bytes.
fn reads_as_western(window: &[u8]) -> bool {
    let usual = |byte: &u8| {
        matches!(byte, 0x80 | 0x85 | 0x91..=0x94 | 0x96 | 0x97 | 0x99 | 0xA0 | 0xA3 | 0xA7 | 0xA9)
            || matches!(byte, 0xAB | 0xAE | 0xB0 | 0xB5 | 0xBB | 0xC0..=0xCF | 0xD1..=0xDC)
            || matches!(byte, 0xDF..=0xEF | 0xF1..=0xFC)
    };
    window.split(|&byte| byte.is_ascii() && !byte.is_ascii_alphabetic()).all(|word| {
        let foreign = word.iter().filter(|byte| !byte.is_ascii());
        let count = foreign.clone().count();
        (count <= 1 || 2 * count < word.len()) && foreign.into_iter().all(usual)
    })
}

fn reads_as_latin(encoding: &'static Encoding, window: &[u8]) -> bool {
    encoding
        .decode_without_bom_handling(window)
        .0
        .chars()
        .all(|c| c < '\u{370}' || !c.is_alphabetic())
}

/// No Latin word is all accents and signs, so bytes that come in pairs are a word or two of Chinese
/// or Japanese, on which the detector has too little to go.
fn double_byte(window: &[u8]) -> Option<&'static Encoding> {
    let mut runs = window.split(u8::is_ascii);
    let in_gb2312 = window.iter().all(|byte| !(0x80..=0xA0).contains(byte));
    let encoding = if in_gb2312 { GBK } else { SHIFT_JIS };
    let decodes = encoding.decode_without_bom_handling_and_without_replacement(window).is_some();
    let mixed =
        window.windows(2).any(|pair| pair.iter().any(u8::is_ascii_alphabetic) && !pair.is_ascii());
    (decodes && !mixed && runs.all(|run| run.len() % 2 == 0)).then_some(encoding)
}
