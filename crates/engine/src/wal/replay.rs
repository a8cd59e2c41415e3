//! Reads the log back.

use rowhouse_model::Result;

use super::{
    FRAME_HEAD_BYTES, MAGIC, PADDING_BYTES, Segment, head_check, segment_name, segment_number,
};
use crate::codec::{Decoded, Decoder, Malformed, newer_version};
use crate::entry::Seq;
use crate::env::Folder;
use crate::faults::Faults;
use crate::hash::xxh3;
use crate::manifest::TreeId;

/// Passes each edit from segment `first` on to `apply`, which returns the edit's sequence number.
/// The log must reach `end`, if that is not before it.
pub(crate) fn replay(
    folder: &(dyn Folder + 'static),
    first: u64,
    end: (u64, u64),
    faults: &mut Faults,
    mut apply: impl FnMut(TreeId, &[u8]) -> Decoded<Seq>,
) -> Result<Vec<Segment>> {
    let mut numbers: Vec<_> =
        folder.names()?.iter().filter_map(|name| segment_number(name)).collect();
    numbers.retain(|&number| number >= first);
    numbers.sort_unstable();
    let mut segments: Vec<Segment> = Vec::new();
    for number in numbers {
        let expected = segments.last().map_or(first, |last| last.number + 1);
        if number != expected {
            let name = segment_name(expected);
            faults.note_loss(&name, folder.damaged(&name, "it is missing"))?;
        }
        let bytes = match faults.are_tolerated {
            true => folder.read_around_bad_sectors(&segment_name(number)),
            false => folder.read_all(&segment_name(number)),
        }?;
        let mut reader = Reader {
            bytes: &bytes,
            segment: Segment { number, ..Segment::default() },
            bytes_before: None,
        };
        reader.read(folder, faults, &mut apply)?;
        if let (Some(before), Some(written)) = (segments.last(), reader.bytes_before)
            && number == expected
            && before.bytes < written
        {
            let name = segment_name(before.number);
            let what =
                format_args!("{} of its bytes are whole, and {written} were written", before.bytes);
            faults.note_loss(&name, folder.damaged(&name, what))?;
        }
        segments.push(reader.segment);
    }
    let name = segment_name(end.0);
    let is_known = faults.are_tolerated && faults.found.iter().any(|(file, _)| *file == name);
    let found = segments.iter().find(|segment| segment.number == end.0);
    if end.0 >= first && found.is_none_or(|segment| segment.bytes < end.1) && !is_known {
        let what = match found {
            None => "it is missing",
            Some(_) => "its last writes are missing or fail their checksum",
        };
        faults.note_loss(&name, folder.damaged(&name, what))?;
    }
    Ok(segments)
}

struct Reader<'a> {
    bytes: &'a [u8],
    segment: Segment,
    /// The length that the header gives for the segment before, unless the header is torn.
    bytes_before: Option<u64>,
}

struct Head {
    length: u64,
    synced: u64,
    checksum: u64,
}

impl<'a> Reader<'a> {
    fn read(
        &mut self,
        folder: &(dyn Folder + 'static),
        faults: &mut Faults,
        apply: &mut impl FnMut(TreeId, &[u8]) -> Decoded<Seq>,
    ) -> Result<()> {
        let name = segment_name(self.segment.number);
        let mut offset = 0;
        let damaged = |offset, what: &dyn std::fmt::Display| {
            folder.damaged(&name, format_args!("at byte {offset}, {what}"))
        };
        let magic = self.frame_at(0).and_then(|(_, header)| header.first_chunk());
        if let Some(version) = magic.and_then(|magic| newer_version(magic, MAGIC)) {
            return Err(folder.too_new(&name, version));
        }
        loop {
            while let Some((_, payload)) = self.frame_at(offset) {
                if let Err(what) = self.take(offset, payload, apply) {
                    faults.note_loss(&name, damaged(offset, &what))?;
                }
                offset += FRAME_HEAD_BYTES + payload.len();
            }
            let is_padded = (self.bytes.len() as u64).is_multiple_of(PADDING_BYTES);
            if self.is_cut_short(offset)
                || is_padded && self.bytes[offset..].iter().all(|&it| it == 0)
            {
                return Ok(());
            }
            let mut later =
                (offset + 1..self.bytes.len()).filter_map(|at| Some((at, self.frame_at(at)?.0)));
            let next = later.clone().next();
            if later.any(|(_, head)| head.synced > offset as u64) {
                let what = "a write that had reached the disk fails its checksum";
                faults.note_loss(&name, damaged(offset, &what))?;
            } else {
                let what = match next {
                    Some(_) => "a write fails its checksum, and those after it are left out",
                    None => "its end fails its checksum, and is left out",
                };
                let what = format_args!("{what}. After a power cut that is no fault");
                faults.note_harmless(&name, damaged(offset, &what));
            }
            match next.filter(|_| faults.are_tolerated) {
                Some((next, _)) => offset = next,
                None => return Ok(()),
            }
        }
    }

    fn take(
        &mut self,
        offset: usize,
        payload: &[u8],
        apply: &mut impl FnMut(TreeId, &[u8]) -> Decoded<Seq>,
    ) -> Decoded<()> {
        let mut decoder = Decoder::new(payload);
        if offset == 0 {
            if decoder.take(8)? != MAGIC {
                return Err(Malformed("it is not a log that this version can read"));
            }
            self.bytes_before = Some(decoder.varint()?);
        }
        while !decoder.is_empty() {
            let seq = apply(TreeId(decoder.varint()?), decoder.bytes()?)?;
            self.segment.last_seq = self.segment.last_seq.max(seq);
        }
        if !payload.is_empty() {
            self.segment.bytes = (offset + FRAME_HEAD_BYTES + payload.len()) as u64;
        }
        Ok(())
    }

    /// Whether the file ends at or within the frame, as it does when its writer is killed.
    fn is_cut_short(&self, offset: usize) -> bool {
        let Some(room) = (self.bytes.len() - offset).checked_sub(FRAME_HEAD_BYTES) else {
            return true;
        };
        self.head_at(offset).is_some_and(|head| head.length > room as u64)
    }

    fn head_at(&self, offset: usize) -> Option<Head> {
        let mut decoder = Decoder::starting_at(self.bytes, offset);
        let fields = decoder.take(24).ok()?;
        if decoder.take(4).ok()? != head_check(fields, self.segment.number, offset as u64) {
            return None;
        }
        let mut fields = Decoder::new(fields);
        Some(Head {
            length: fields.u64().ok()?,
            synced: fields.u64().ok()?,
            checksum: fields.u64().ok()?,
        })
    }

    fn frame_at(&self, offset: usize) -> Option<(Head, &'a [u8])> {
        let head = self.head_at(offset)?;
        let payload =
            Decoder::starting_at(self.bytes, offset + FRAME_HEAD_BYTES).take(head.length).ok()?;
        (head.checksum == xxh3(payload)).then_some((head, payload))
    }
}
