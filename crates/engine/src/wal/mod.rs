//! The write-ahead log, which all trees share, so that a batch is atomic across tables.
//!
//! ```text
//! segment = frame(header), frame(edit…)…, [frame()], [zeros up to a multiple of 256 KiB]
//! frame   = u64 length, u64 synced, u64 XXH3 of the payload, u32 check, payload
//! header  = "ROWHLOG" 0x01, varint length of the segment before
//! edit    = varint tree id, bytes chunk | varint 0, bytes receipt
//! ```
//! A frame is one group commit. `synced` says how much of the segment was on the disk when the
//! frame was written. `check` is the low half of XXH3 of the 24 bytes before it, seeded with the
//! segment's number and the frame's offset. An empty frame seals a segment.
//!
//! That tells a torn tail from damage. A bad frame is damage if a later frame says that it had been
//! synced, or if it lies within the length that the next segment's header gives: a segment is
//! synced before the next is begun. Any other bad frame was never acknowledged as being on disk.

mod group_commit;
mod replay;
#[cfg(test)]
mod tests;
mod writer;

pub(crate) use group_commit::{Pipeline, Writer, outcome_unknown};
pub(crate) use replay::replay;
pub(crate) use writer::{Group, WalWriter};

use crate::entry::Seq;
use crate::hash::xxh3_seeded;
use crate::manifest::TreeId;

const MAGIC: [u8; 8] = *b"ROWHLOG\x01";
/// No tree has this id.
pub(crate) const RECEIPT: TreeId = TreeId(0);
const FRAME_HEAD_BYTES: usize = 28;
const PADDING_BYTES: u64 = 256 << 10;

/// A file of the log.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Segment {
    pub(crate) number: u64,
    /// Up to the end of its last frame that is not empty.
    pub(crate) bytes: u64,
    /// No edit in it is later.
    pub(crate) last_seq: Seq,
}

/// For [`Catalog::log_end`](crate::manifest::Catalog::log_end).
pub(crate) fn end_of(sealed: &[Segment]) -> (u64, u64) {
    sealed.last().map_or((0, 0), |last| (last.number, last.bytes))
}

pub(crate) fn segment_name(number: u64) -> String {
    format!("{number:06}.log")
}

pub(crate) fn segment_number(name: &str) -> Option<u64> {
    name.strip_suffix(".log")?.parse().ok().filter(|&number| segment_name(number) == name)
}

fn head_check(fields: &[u8], segment: u64, offset: u64) -> [u8; 4] {
    (xxh3_seeded(fields, segment.rotate_left(40) ^ offset) as u32).to_le_bytes()
}
