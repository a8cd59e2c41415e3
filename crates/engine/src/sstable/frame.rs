//! The wrapping of each part of a data file: compression and a checksum.
//!
//! ```text
//! frame = payload, u32 length when decompressed, byte codec, u64 XXH3 of all that
//! codec: 0 none, 1 LZ4 block, 2 Snappy, 3 raw deflate, 4 zstd
//! ```
//! The checksum is seeded with the frame's offset, so a frame in the wrong place fails it too.

use std::cmp::Ordering;
use std::io::{self, Read};
use std::ops::Range;

use rowhouse_model::Compression;

use crate::codec::{Decoded, Encode, Malformed};
use crate::hash::{Hasher, Xxh3, xxh3_seeded};

const TRAILER_BYTES: usize = 13;
/// No codec does better than zstd, which takes four bytes for a run of 128 KiB.
const BEST_RATIO: usize = 1 << 15;

/// Writes frames, and keeps the codec's buffers between them.
#[derive(Default)]
pub(super) struct FrameWriter {
    compressed: Vec<u8>,
    zstd: Option<zstd::bulk::Compressor<'static>>,
}

impl FrameWriter {
    pub(super) fn write(
        &mut self,
        payload: &[u8],
        compression: Compression,
        offset: u64,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        let start = out.len();
        let mut codec = self.compress(payload, compression)?;
        // Every cold read pays to decompress, so it has to save a sixteenth.
        if codec != 0 && self.compressed.len() <= payload.len() - payload.len() / 16 {
            out.extend_from_slice(&self.compressed);
        } else {
            codec = 0;
            out.extend_from_slice(payload);
        }
        out.extend(u32::try_from(payload.len()).map_err(io::Error::other)?.to_le_bytes());
        out.push(codec);
        out.put_u64(xxh3_seeded(&out[start..], offset));
        Ok(())
    }

    fn compress(&mut self, payload: &[u8], compression: Compression) -> io::Result<u8> {
        let out = &mut self.compressed;
        out.clear();
        match compression {
            Compression::None => Ok(0),
            Compression::Lz4 => {
                out.resize(lz4_flex::block::get_maximum_output_size(payload.len()), 0);
                let length =
                    lz4_flex::block::compress_into(payload, out).map_err(io::Error::other)?;
                out.truncate(length);
                Ok(1)
            }
            Compression::Snappy => {
                out.resize(snap::raw::max_compress_len(payload.len()), 0);
                let length = snap::raw::Encoder::new().compress(payload, out)?;
                out.truncate(length);
                Ok(2)
            }
            Compression::Gzip => {
                flate2::bufread::DeflateEncoder::new(payload, flate2::Compression::default())
                    .read_to_end(out)?;
                Ok(3)
            }
            Compression::Zstd => {
                let zstd = match &mut self.zstd {
                    Some(zstd) => zstd,
                    none => none.insert(zstd::bulk::Compressor::new(3)?),
                };
                out.reserve(zstd::zstd_safe::compress_bound(payload.len()));
                zstd.compress_to_buffer(payload, out)?;
                Ok(4)
            }
        }
    }
}

/// Checks the frame that was read at `offset`, and returns its payload.
pub(super) fn open(mut frame: Vec<u8>, offset: u64) -> Decoded<Vec<u8>> {
    const SHORT: Malformed = Malformed("it is too short");
    let (checked, checksum) = frame.split_last_chunk().ok_or(SHORT)?;
    if xxh3_seeded(checked, offset) != u64::from_le_bytes(*checksum) {
        return Err(Malformed("its checksum is wrong"));
    }
    let (payload, &[length @ .., codec]) = checked.split_last_chunk::<5>().ok_or(SHORT)?;
    if codec == 0 {
        frame.truncate(payload.len());
        return Ok(frame);
    }
    let length = u32::from_le_bytes(length) as usize;
    if length / BEST_RATIO > payload.len() {
        return Err(Malformed("it is too short for the length that it gives"));
    }
    let mut out = vec![0; length];
    let written = match codec {
        1 => lz4_flex::block::decompress_into(payload, &mut out).ok(),
        2 => snap::raw::Decoder::new().decompress(payload, &mut out).ok(),
        3 => flate2::bufread::DeflateDecoder::new(payload)
            .read_exact(&mut out)
            .ok()
            .map(|()| out.len()),
        4 => zstd::bulk::decompress_to_buffer(payload, &mut out[..]).ok(),
        _ => None,
    };
    if written == Some(out.len()) { Ok(out) } else { Err(Malformed("it does not decompress")) }
}

/// The frames at the start of a file, up to the first that is not whole. Nothing tells where one
/// ends but its own end: a codec, after a length that suits it, and then the right checksum.
pub(super) fn delimit(file: &[u8]) -> impl Iterator<Item = Range<u64>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = &file[start..];
        let mut hashed = 0;
        let mut hasher = Xxh3::with_seed(start as u64);
        let payload_bytes = rest.windows(TRAILER_BYTES).enumerate().position(|(at, trailer)| {
            let length =
                u32::from_le_bytes([trailer[0], trailer[1], trailer[2], trailer[3]]) as usize;
            if !matches!(
                (trailer[4], length.cmp(&at)),
                (0, Ordering::Equal) | (1..=4, Ordering::Greater)
            ) {
                return false;
            }
            hasher.write(&rest[std::mem::replace(&mut hashed, at + 5)..at + 5]);
            hasher.finish().to_le_bytes() == trailer[5..]
        })?;
        let end = start + payload_bytes + TRAILER_BYTES;
        Some(std::mem::replace(&mut start, end) as u64..end as u64)
    })
}
