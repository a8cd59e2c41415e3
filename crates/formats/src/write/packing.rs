//! Compresses an output file whose name asks for it.

use std::io;
use std::io::Write;
use std::path::Path;

use flate2::write::GzEncoder;

type Out = Box<dyn Write + Send>;

pub(super) enum Packer {
    Plain(Out),
    Gzip(GzEncoder<Out>),
    Zstd(zstd::Encoder<'static, Out>),
}

pub(super) fn extension(path: &Path) -> Option<String> {
    Some(path.extension()?.to_string_lossy().to_ascii_lowercase())
}

/// The extension that says what the file holds once it is unpacked: `csv` for `calls.csv.gz`.
pub fn inner_extension(path: &Path) -> Option<String> {
    match extension(path).as_deref() {
        Some("gz" | "zst") => extension(path.file_stem()?.as_ref()),
        _ => extension(path),
    }
}

impl Packer {
    pub(super) fn for_name(path: &Path, out: Out) -> io::Result<Self> {
        Ok(match extension(path).as_deref() {
            Some("gz") => Self::Gzip(GzEncoder::new(out, flate2::Compression::default())),
            Some("zst") => Self::Zstd(zstd::Encoder::new(out, 0)?),
            Some("bz2" | "xz" | "lz4" | "zip" | "7z") => {
                return Err(io::Error::other("only gzip (.gz) and zstd (.zst) are written"));
            }
            _ => Self::Plain(out),
        })
    }

    pub(super) fn finish(&mut self) -> io::Result<()> {
        match self {
            Self::Plain(_) => Ok(()),
            Self::Gzip(encoder) => encoder.try_finish(),
            Self::Zstd(encoder) => encoder.do_finish(),
        }
    }

    fn out(&mut self) -> &mut dyn Write {
        match self {
            Self::Plain(out) => out,
            Self::Gzip(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
        }
    }
}

impl Write for Packer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out().flush()
    }
}
