//! Appends groups of commits to the log.

use std::io;
use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
use std::sync::Arc;

use rowhouse_model::Result;

use super::{FRAME_HEAD_BYTES, MAGIC, PADDING_BYTES, Segment, end_of, head_check, segment_name};
use crate::codec::Encode;
use crate::entry::Seq;
use crate::env::{Folder, WriteFile};
use crate::hash::xxh3;
use crate::manifest::TreeId;

/// A buffer that has grown past this is not kept for the next group.
const KEPT_BUFFER_BYTES: usize = 4 << 20;

/// Padding writes the log twice, which pays only for a run of small syncs.
const SMALL_SYNC_BYTES: u64 = 32 << 10;
const SYNCS_BEFORE_PADDING: u64 = 16;

/// Edits that will be written as one frame, behind room for its head.
pub(crate) struct Group(Vec<u8>);

impl Default for Group {
    fn default() -> Self {
        Self(vec![0; FRAME_HEAD_BYTES])
    }
}

impl Group {
    pub(crate) fn add(&mut self, tree: TreeId, chunk: &[u8]) {
        self.0.put_varint(tree.0);
        self.0.put_bytes(chunk);
    }

    /// Adds the edits of `other` to the end, and empties it.
    pub(crate) fn take_from(&mut self, other: &mut Self) {
        if self.bytes() == 0 {
            std::mem::swap(self, other);
        } else {
            self.0.extend(other.0.drain(FRAME_HEAD_BYTES..));
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.len() - FRAME_HEAD_BYTES
    }
}

/// After an error it must not be used again, since what the disk holds is unknown. The exception is
/// a write that found the disk full, which may be tried again with the same group or a longer one.
pub(crate) struct WalWriter {
    pub(super) folder: Arc<dyn Folder>,
    /// Sealed, and still needed. Oldest first.
    sealed: Vec<Segment>,
    /// Begun for the first write, so that a database that is only read is not changed.
    open: Option<OpenSegment>,
    next_number: u64,
    lacks_room: bool,
}

pub(crate) struct OpenSegment {
    segment: Segment,
    handle: Box<dyn WriteFile>,
    synced: u64,
    small_syncs: u64,
}

impl WalWriter {
    pub(crate) fn new(folder: Arc<dyn Folder>, first_number: u64, sealed: Vec<Segment>) -> Self {
        let next_number = sealed.last().map_or(first_number, |last| last.number + 1);
        Self { folder, sealed, open: None, next_number, lacks_room: false }
    }

    /// Hands a group to the operating system, and empties it.
    pub(crate) fn write(&mut self, group: &mut Group, last_seq: Seq) -> Result<()> {
        if group.bytes() == 0 {
            return Ok(());
        }
        let open = self.open.as_mut().expect("a commit begins the log before it buffers anything");
        open.segment.last_seq = last_seq;
        let written = open.append(group);
        self.lacks_room = written
            .as_ref()
            .is_err_and(|error| matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge));
        written.map_err(|error| self.failed("write", &error))?;
        group.0.truncate(FRAME_HEAD_BYTES);
        group.0.shrink_to(KEPT_BUFFER_BYTES);
        Ok(())
    }

    /// Makes the next segment, whose name reaches the disk with the manifest that records it.
    /// Nothing may be written between this and [`go_on_in`](Self::go_on_in). A failure leaves the
    /// log as it was.
    pub(crate) fn prepare_segment(&self) -> Result<OpenSegment> {
        let number = self.next_number + u64::from(self.is_open());
        let name = segment_name(number);
        let prepare = || {
            let handle = self.folder.create(&name)?;
            let segment = Segment { number, ..Segment::default() };
            let mut next = OpenSegment { segment, handle, synced: 0, small_syncs: 0 };
            let mut header = Group::default();
            header.0.extend(MAGIC);
            header.0.put_varint(self.end().1);
            next.append(&mut header)?;
            next.sync().map(|()| next)
        };
        prepare().map_err(|error| self.folder.failed("write", &name, &error))
    }

    pub(crate) fn go_on_in(&mut self, next: OpenSegment) -> Result<()> {
        self.seal().map(|()| self.open = Some(next))
    }

    pub(crate) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub(crate) fn sync(&mut self) -> Result<()> {
        let synced = self.open.as_mut().map_or(Ok(()), OpenSegment::sync);
        synced.map_err(|error| self.failed("sync", &error))
    }

    /// Syncs the segment and ends it.
    pub(crate) fn seal(&mut self) -> Result<()> {
        self.sync()?;
        let Some(mut open) = self.open.take() else { return Ok(()) };
        self.sealed.push(open.segment);
        // Everything is on the disk, and the next header says so too: a seal may be missing.
        if let Err(error) = open.append(&mut Group::default()) {
            tracing::debug!("{}", self.failed("write", &error));
        }
        self.next_number += 1;
        Ok(())
    }

    /// Whether the last write failed, and only for want of room.
    pub(crate) fn lacks_room(&self) -> bool {
        self.lacks_room
    }

    /// The name of the segment that is being written, if it holds any write.
    pub(crate) fn name_in_use(&self) -> Option<String> {
        let open = self.open.as_ref().filter(|open| open.segment.last_seq > 0);
        open.map(|open| segment_name(open.segment.number))
    }

    /// The last segment's number and length.
    pub(crate) fn end(&self) -> (u64, u64) {
        self.open.as_ref().map_or(end_of(&self.sealed), OpenSegment::end)
    }

    pub(crate) fn sealed(&self) -> &[Segment] {
        &self.sealed
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.sealed
            .iter()
            .chain(self.open.as_ref().map(|open| &open.segment))
            .map(|segment| segment.bytes)
            .sum()
    }

    /// Forgets the segments before `number`, and returns them.
    pub(crate) fn release_before(&mut self, number: u64) -> Vec<Segment> {
        self.sealed.extract_if(.., |segment| segment.number < number).collect()
    }

    fn failed(&self, verb: &str, error: &io::Error) -> rowhouse_model::Error {
        self.folder.failed(verb, &segment_name(self.next_number), error)
    }
}

impl OpenSegment {
    pub(crate) fn end(&self) -> (u64, u64) {
        end_of(&[self.segment])
    }

    fn sync(&mut self) -> io::Result<()> {
        if self.synced < self.segment.bytes {
            let is_small = self.segment.bytes - self.synced < SMALL_SYNC_BYTES;
            self.small_syncs = if is_small { self.small_syncs + 1 } else { 0 };
            if self.small_syncs > SYNCS_BEFORE_PADDING {
                self.handle.pad_to(self.segment.bytes.next_multiple_of(PADDING_BYTES));
            }
            self.handle.sync()?;
            self.synced = self.segment.bytes;
        }
        Ok(())
    }
    fn append(&mut self, Group(frame): &mut Group) -> io::Result<()> {
        let (head, payload) = frame.split_at_mut(FRAME_HEAD_BYTES);
        let fields = [payload.len() as u64, self.synced, xxh3(payload)].map(u64::to_le_bytes);
        head[..24].copy_from_slice(fields.as_flattened());
        head[24..].copy_from_slice(&head_check(
            fields.as_flattened(),
            self.segment.number,
            self.segment.bytes,
        ));
        self.handle.append(frame).map(|()| self.segment.bytes += frame.len() as u64)
    }
}
