//! Reads the log back.

use rowhouse_model::Result;
use xxhash_rust::xxh3::xxh3_64;

use super::{FRAME_HEAD_BYTES, MAGIC, Segment, head_check, segment_name};
use crate::catalog::TreeId;
use crate::codec::{Decoded, Decoder, Malformed};
use crate::entry::Seq;
use crate::env::Folder;

struct Frame<'a> {
    synced: u64,
    payload: &'a [u8],
}

/// Passes each edit in the given segments to `apply`, which returns the edit's sequence number.
pub(crate) fn replay(
    folder: &(dyn Folder + 'static),
    numbers: std::ops::Range<u64>,
    mut apply: impl FnMut(TreeId, &[u8]) -> Decoded<Seq>,
) -> Result<Vec<Segment>> {
    let mut segments: Vec<Segment> = Vec::new();
    for number in numbers {
        let name = segment_name(number);
        let bytes = folder.read_all(&name)?;
        let mut segment = Segment { number, ..Segment::default() };
        let bytes_before = replay_segment(&bytes, &mut segment, &mut apply).map_err(|what| {
            folder.damaged(&name, format_args!("at byte {}, {what}", segment.bytes))
        })?;
        if let (Some(before), Some(expected)) = (segments.last(), bytes_before)
            && before.bytes != expected
        {
            let what = format_args!(
                "{} of its bytes are whole, and {expected} were written",
                before.bytes
            );
            return Err(folder.damaged(&segment_name(before.number), what));
        }
        segments.push(segment);
    }
    Ok(segments)
}

/// Returns the length that the header gives for the segment before, unless the header is torn.
fn replay_segment(
    bytes: &[u8],
    segment: &mut Segment,
    apply: &mut impl FnMut(TreeId, &[u8]) -> Decoded<Seq>,
) -> Decoded<Option<u64>> {
    let (mut offset, mut bytes_before) = (0, None);
    while let Some(Frame { payload, .. }) = frame_at(bytes, segment.number, offset) {
        let mut decoder = Decoder::new(payload);
        if offset == 0 {
            if decoder.take(8)? != MAGIC {
                return Err(Malformed("it is not a log that this version can read"));
            }
            bytes_before = Some(decoder.varint()?);
        }
        while !decoder.is_empty() {
            segment.last_seq = apply(TreeId(decoder.varint()?), decoder.bytes()?)?;
        }
        offset += FRAME_HEAD_BYTES + payload.len();
        if !payload.is_empty() {
            segment.bytes = offset as u64;
        }
    }
    let mut later =
        (offset + 1..bytes.len()).filter_map(|offset| frame_at(bytes, segment.number, offset));
    if later.any(|frame| frame.synced > offset as u64) {
        return Err(Malformed("a write that had reached the disk fails its checksum"));
    }
    Ok(bytes_before)
}

fn frame_at(bytes: &[u8], segment: u64, offset: usize) -> Option<Frame<'_>> {
    let mut decoder = Decoder::starting_at(bytes, offset);
    let fields = decoder.take(24).ok()?;
    if decoder.take(4).ok()? != head_check(fields, segment, offset as u64) {
        return None;
    }
    let mut fields = Decoder::new(fields);
    let (payload, synced) = (decoder.take(fields.u64().ok()?).ok()?, fields.u64().ok()?);
    (fields.u64().ok()? == xxh3_64(payload)).then_some(Frame { synced, payload })
}
