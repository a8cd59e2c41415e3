//! Unpacks gzip and zstd, and names the containers that cannot be read.

use std::io;
use std::io::{BufReader, Read};

use super::source::{Stream, peek};

/// The longest window that `zstd --long` writes. By default the library stops at 2^27 bytes.
const ZSTD_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };

/// Unpacks `stream` if it is compressed, and says how it was.
pub(crate) fn unpack(stream: Stream) -> io::Result<(Stream, Option<&'static str>)> {
    let (head, stream) = peek(stream, 4)?;
    let buffered = |stream| BufReader::with_capacity(64 << 10, stream);
    let (inner, name): (Stream, _) = match head[..] {
        [0x1F, 0x8B, ..] => {
            (Box::new(flate2::bufread::MultiGzDecoder::new(buffered(stream))), "gzip")
        }
        [0x28, 0xB5, 0x2F, 0xFD] | [0x50..=0x5F, 0x2A, 0x4D, 0x18] => {
            let mut decoder = zstd::Decoder::with_buffer(buffered(stream))?;
            decoder.window_log_max(ZSTD_WINDOW_LOG)?;
            (Box::new(decoder), "zstd")
        }
        _ => return Ok((stream, None)),
    };
    Ok((Box::new(Unpacking { inner, name }), Some(name)))
}

struct Unpacking {
    inner: Stream,
    name: &'static str,
}

impl Read for Unpacking {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).map_err(|cause| match cause.raw_os_error() {
            Some(_) => cause,
            None => io::Error::other(format!(
                "the {} data is damaged or cut short ({cause}); fetch or pack the file again",
                self.name
            )),
        })
    }
}

/// Why a file that starts with `head` cannot be read, if it is of a well-known other kind.
pub(crate) fn foreign_kind(head: &[u8]) -> Option<&'static str> {
    const KINDS: &[(usize, &[u8], &str)] = &[
        (0, b"\x1F\x8B", "it is compressed twice; unpack it once first"),
        (4, b"1AY&SY", "it is packed with bzip2; pipe it in: bzcat FILE | rowhouse load - …"),
        (0, b"\xFD7zXZ", "it is packed with xz; pipe it in: xzcat FILE | rowhouse load - …"),
        (0, b"7z\xBC\xAF", "it is a 7-Zip archive; unpack it first"),
        (0, b"Rar!\x1A", "it is a RAR archive; unpack it first"),
        (257, b"ustar\0", "it is a tar archive; unpack it and name the folder"),
        (257, b"ustar  \0", "it is a tar archive; unpack it and name the folder"),
        (0, b"\xD0\xCF\x11\xE0", "it is an old or locked Excel workbook; save it as plain xlsx"),
        (0, b"SQLite format 3\0", "it is an SQLite database; export a table as CSV"),
        (0, b"Obj\x01\x02", "it is an Avro file; export it as Parquet or JSON Lines"),
        (0, b"%PDF-", "it is a PDF document, not a file of records"),
        (0, b"\x89PNG", "it is a picture, not a file of records"),
        (0, b"<?xml", "it is XML; save it as CSV, JSON or xlsx"),
        (0, b"<!DOCTYPE", "it is a web page, as a failed download leaves"),
        (0, b"<html", "it is a web page, as a failed download leaves"),
        (0, b"version https://git-lfs", "it is a Git LFS pointer; run git lfs pull"),
    ];
    let matches = |at: usize, magic| head.get(at..).is_some_and(|rest| rest.starts_with(magic));
    KINDS.iter().find(|(at, magic, _)| matches(*at, magic)).map(|kind| kind.2)
}
