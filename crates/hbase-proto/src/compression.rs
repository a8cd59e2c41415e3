//! Hadoop's codecs, with which a client may ask for cell blocks to be compressed.
//!
//! Snappy and LZ4 come in Hadoop's block framing, with big-endian lengths:
//! `(i32 raw length, (i32 length, compressed bytes)…)…`

use std::io::{self, Read};

use bytes::Buf;
use flate2::bufread::{GzEncoder, MultiGzDecoder, ZlibDecoder, ZlibEncoder};

/// Small enough for the buffers of every client's decompressor.
const CHUNK_BYTES: usize = 48 << 10;

/// A codec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Compressor {
    Gzip,
    Zlib,
    Snappy,
    Lz4,
}

impl Compressor {
    /// The codec of a Java class.
    pub fn of_class(class: &str) -> Option<Self> {
        match class.strip_prefix("org.apache.hadoop.")?.rsplit('.').next()? {
            "GzipCodec" | "ReusableStreamGzipCodec" => Some(Self::Gzip),
            "DefaultCodec" | "DeflateCodec" => Some(Self::Zlib),
            "SnappyCodec" => Some(Self::Snappy),
            "Lz4Codec" => Some(Self::Lz4),
            _ => None,
        }
    }

    /// Compresses a cell block.
    pub fn compress(self, raw: &[u8]) -> io::Result<Vec<u8>> {
        let mut out = Vec::new();
        let level = flate2::Compression::fast();
        match self {
            Self::Gzip => drop(GzEncoder::new(raw, level).read_to_end(&mut out)?),
            Self::Zlib => drop(ZlibEncoder::new(raw, level).read_to_end(&mut out)?),
            Self::Snappy | Self::Lz4 => {
                out.extend((raw.len() as u32).to_be_bytes());
                for chunk in raw.chunks(CHUNK_BYTES) {
                    let packed = match self {
                        Self::Snappy => snap::raw::Encoder::new().compress_vec(chunk)?,
                        _ => lz4_flex::block::compress(chunk),
                    };
                    out.extend((packed.len() as u32).to_be_bytes());
                    out.extend(packed);
                }
            }
        }
        Ok(out)
    }

    /// Decompresses a cell block, unless it would be over `max_bytes`.
    pub fn decompress(self, packed: &[u8], max_bytes: usize) -> io::Result<Option<Vec<u8>>> {
        let mut out = Vec::new();
        let limit = max_bytes as u64 + 1;
        match self {
            Self::Gzip => drop(MultiGzDecoder::new(packed).take(limit).read_to_end(&mut out)?),
            Self::Zlib => drop(ZlibDecoder::new(packed).take(limit).read_to_end(&mut out)?),
            Self::Snappy => {
                let chunk = |packed: &_, out: &mut _| {
                    Ok(snap::raw::Decoder::new().decompress(packed, out)?)
                };
                return read_blocks(packed, max_bytes, chunk);
            }
            Self::Lz4 => {
                let chunk = |packed: &_, out: &mut _| {
                    lz4_flex::block::decompress_into(packed, out).map_err(io::Error::other)
                };
                return read_blocks(packed, max_bytes, chunk);
            }
        }
        Ok(Some(out).filter(|out| out.len() <= max_bytes))
    }
}

/// Takes Hadoop's block framing off, unless that gives over `max_bytes`. `chunk` decompresses one
/// chunk, and says how many bytes it wrote.
pub fn read_blocks(
    mut packed: &[u8],
    max_bytes: usize,
    chunk: impl Fn(&[u8], &mut [u8]) -> io::Result<usize>,
) -> io::Result<Option<Vec<u8>>> {
    let mut out = Vec::new();
    while !packed.is_empty() {
        let mut filled = out.len();
        let end = filled + packed.try_get_u32()? as usize;
        if end > max_bytes {
            return Ok(None);
        }
        out.resize(end, 0);
        while filled < end {
            let length = packed.try_get_u32()? as usize;
            let bytes = packed.split_off(..length).ok_or(io::ErrorKind::UnexpectedEof)?;
            filled += chunk(bytes, &mut out[filled..])?;
        }
    }
    Ok(Some(out))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_codec_returns_what_it_was_given_and_refuses_a_part() {
        let raw: Vec<u8> = (0..200_000u32).flat_map(|n| (n / 7).to_be_bytes()).collect();
        for codec in [Compressor::Gzip, Compressor::Zlib, Compressor::Snappy, Compressor::Lz4] {
            let packed = codec.compress(&raw).unwrap();
            let [whole, less] =
                [0, 1].map(|less| codec.decompress(&packed, raw.len() - less).unwrap());
            assert!(
                packed.len() < raw.len() / 2 && whole.unwrap() == raw && less.is_none(),
                "{codec:?}"
            );
            assert!(codec.decompress(&packed[..packed.len() / 2], raw.len()).is_err(), "{codec:?}");
        }
    }
}
