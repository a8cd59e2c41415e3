//! The blocks that an HFile is made of.
//!
//! ```text
//! block  = header, compressed bytes, a u32 checksum for each chunk of those two
//! header = 8 bytes of kind, u32 length of the rest, u32 length of the bytes uncompressed,
//!          i64 previous block of the kind, u8 checksum's type, u32 length of a chunk,
//!          u32 length without the checksums
//! ```
//! Numbers are big-endian.

use std::io::{self, Read};

use bytes::Buf;
use rowhouse_hbase_proto::compression::{Compressor, read_blocks};

use crate::{Blob, Fault, Parsed};

const HEADER_BYTES: usize = 33;
/// A block ends after the cell that fills it, and no request to HBase can bring a larger cell.
const MAX_BYTES: usize = 256 << 20;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

#[derive(Clone, Copy)]
pub(crate) enum Codec {
    None,
    Hadoop(Compressor),
    Zstd,
}

impl Codec {
    /// By its number in a trailer.
    pub(crate) fn of(number: u32) -> Parsed<Self> {
        let other = match number {
            1 => return Ok(Self::Hadoop(Compressor::Gzip)),
            2 => return Ok(Self::None),
            3 => return Ok(Self::Hadoop(Compressor::Snappy)),
            4 => return Ok(Self::Hadoop(Compressor::Lz4)),
            6 => return Ok(Self::Zstd),
            0 => "LZO",
            5 => "BZIP2",
            7 => "LZMA",
            8 => "BROTLI",
            _ => return Err(Fault::damage(format!("{number} is not a codec"))),
        };
        Err(Fault::unsupported(format!(
            "{other} is not supported: in HBase, alter the family to GZ, LZ4, SNAPPY or ZSTD, \
             run major_compact, and export it again"
        )))
    }

    fn decompress(self, packed: &[u8], length: usize) -> io::Result<Option<Vec<u8>>> {
        match self {
            Self::None => Ok(Some(packed.to_vec())),
            Self::Hadoop(compressor) => compressor.decompress(packed, length),
            // Hadoop's native codec writes bare frames, and HBase's own put Hadoop's framing around them.
            Self::Zstd if packed.starts_with(&ZSTD_MAGIC) => {
                let mut bytes = Vec::new();
                let frames = zstd::Decoder::with_buffer(packed)?;
                frames.take(length as u64 + 1).read_to_end(&mut bytes).map(|_| Some(bytes))
            }
            Self::Zstd => read_blocks(packed, length, zstd::bulk::decompress_to_buffer),
        }
    }
}

/// A block whose checksums are right.
pub(crate) struct Block {
    pub kind: [u8; 8],
    /// Where the next one starts.
    pub end: u64,
    /// With the header, and without the checksums.
    stored: Vec<u8>,
    length: usize,
}

impl Block {
    /// The block at `start`, which must end by `limit`.
    pub(crate) fn read(blob: &dyn Blob, start: u64, limit: u64) -> Parsed<Self> {
        let fits =
            |length: usize| length <= MAX_BYTES && length as u64 <= limit.saturating_sub(start);
        let mut stored = vec![0; HEADER_BYTES];
        if !fits(HEADER_BYTES) {
            return Err(Fault::cut_short());
        }
        blob.read_at(&mut stored, start)?;
        let mut header = &stored[..];
        let kind = header.get_u64().to_be_bytes();
        let whole = HEADER_BYTES + header.get_u32() as usize;
        let length = header.get_u32() as usize;
        header.advance(8);
        let checksum = header.get_u8();
        let chunk = header.get_u32() as usize;
        let checked = header.get_u32() as usize;
        if !fits(whole) || length > MAX_BYTES || !(HEADER_BYTES..=whole).contains(&checked) {
            return Err(Fault::damage("a block's header has impossible lengths"));
        }
        stored.resize(whole, 0);
        blob.read_at(&mut stored[HEADER_BYTES..], start + HEADER_BYTES as u64)?;
        let (bytes, sums) = stored.split_at(checked);
        let agrees = |sum: fn(&[u8]) -> u32| {
            chunk > 0
                && bytes.chunks(chunk).flat_map(|it| sum(it).to_be_bytes()).eq(sums.iter().copied())
        };
        let is_sound = match checksum {
            0 => true,
            1 => agrees(crc32fast::hash),
            2 => agrees(crc32c::crc32c),
            _ => false,
        };
        if !is_sound {
            return Err(Fault::damage("a block's checksum is wrong"));
        }
        stored.truncate(checked);
        Ok(Self { kind, end: start + whole as u64, stored, length })
    }

    pub(crate) fn bytes(&self, codec: Codec) -> Parsed<Vec<u8>> {
        let bytes = codec.decompress(&self.stored[HEADER_BYTES..], self.length);
        let bytes = bytes
            .map_err(|error| Fault::damage(format!("a block cannot be decompressed: {error}")))?;
        bytes
            .filter(|bytes| bytes.len() == self.length)
            .ok_or_else(|| Fault::damage("a block is not as long as it says"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zstd_is_read_with_hadoops_framing_and_without() {
        let bare = zstd::bulk::compress(b"cells", 0).unwrap();
        let framed = [&5u32.to_be_bytes()[..], &(bare.len() as u32).to_be_bytes(), &bare].concat();
        for packed in [bare, framed] {
            assert_eq!(Codec::Zstd.decompress(&packed, 5).unwrap().unwrap(), b"cells");
        }
    }
}
