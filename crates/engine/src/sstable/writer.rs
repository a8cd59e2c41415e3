//! Writes sorted rows as a run of data files.

use std::io;
use std::sync::Arc;

use rowhouse_model::{
    Bytes, CellKind, Compression, Error, Escaped, FamilySettings, Result, Timestamp,
};

use super::block::BlockBuilder;
use super::bloom::BloomBuilder;
use super::frame::FrameWriter;
use super::{FileMeta, Files, MAGIC, SsTable, Times, index};
use crate::codec::Encode;
use crate::entry::{Entry, Seq};
use crate::env::WriteFile;
use crate::hash::{Hasher, Xxh3, xxh3};
use crate::options::Sizes;

const WRITE_BUFFER_BYTES: usize = 512 << 10;
/// However well rows pack, a block holds at most this many times its target size of them.
const MAX_PACKING: usize = 16;

/// Files that are written but not finished are deleted when this is dropped.
pub(crate) struct RunWriter {
    files: Arc<Files>,
    compression: Compression,
    block_bytes: usize,
    file_bytes: u64,
    /// How many raw bytes are expected to encode to `block_bytes`, going by the last block.
    raw_block_bytes: usize,
    /// The row that the next entry belongs to, and whether it has any entry yet.
    row: Vec<u8>,
    in_row: bool,
    block: BlockBuilder,
    block_tombstones: u64,
    oldest_put: Timestamp,
    bloom: BloomBuilder,
    frames: FrameWriter,
    encoded: Vec<u8>,
    open: Option<OpenFile>,
    finished: Vec<SsTable>,
}

struct OpenFile {
    handle: Box<dyn WriteFile>,
    file: SsTable,
    buffer: Vec<u8>,
    checksum: Xxh3,
    index: Vec<u8>,
}

impl RunWriter {
    pub(crate) fn new(files: &Arc<Files>, family: &FamilySettings, sizes: &Sizes) -> Self {
        let block_bytes = sizes.block_bytes(family);
        Self {
            files: files.clone(),
            compression: family.compression,
            block_bytes,
            file_bytes: sizes.file_bytes,
            raw_block_bytes: block_bytes,
            row: Vec::new(),
            in_row: false,
            block: BlockBuilder::default(),
            block_tombstones: 0,
            oldest_put: Timestamp::MAX,
            bloom: BloomBuilder::new(family.bloom),
            frames: FrameWriter::default(),
            encoded: Vec::new(),
            open: None,
            finished: Vec::new(),
        }
    }

    /// Names the row of the next entries, which must be above the last. It may get none.
    pub(crate) fn start_row(&mut self, key: &[u8]) {
        key.clone_into(&mut self.row);
        self.in_row = false;
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, entry: &Entry<'_>) -> Result<()> {
        if !self.in_row {
            self.begin_row()?;
        } else if self.block.row_bytes() >= 4 * self.block_bytes || self.block.is_overfull() {
            // Only a row of several blocks' size is cut, so a get of any other reads one block.
            self.finish_block(true)?;
            self.block.start_row(&self.row);
        }
        if !self.block.push(entry) {
            return Err(self.out_of_order(entry.qualifier));
        }
        match entry.kind {
            CellKind::Put => self.oldest_put = self.oldest_put.min(entry.stamp.timestamp),
            _ => self.block_tombstones += 1,
        }
        self.bloom.add_column(entry.qualifier);
        Ok(())
    }

    /// Syncs the files, though not their folder, and returns them in order.
    pub(crate) fn finish(mut self) -> Result<Vec<SsTable>> {
        self.finish_block(false)?;
        self.finish_file()?;
        Ok(self.finished)
    }

    #[cold]
    fn out_of_order(&self, qualifier: &[u8]) -> Error {
        let row = Escaped(&self.row);
        let qualifier = Escaped(qualifier);
        Error::invalid(format!(
            "in row {row:?}, a cell of column {qualifier:?} is repeated or out of order"
        ))
    }

    fn begin_row(&mut self) -> Result<()> {
        if self.block.raw_bytes() >= self.raw_block_bytes || self.block.is_full() {
            self.finish_block(false)?;
            let written = self.open.as_ref().map_or(0, |open| open.file.meta.bytes);
            if written.max(self.bloom.weight()) >= self.file_bytes {
                self.finish_file()?;
            }
        }
        if self.open.is_none() {
            self.open = Some(OpenFile::create(&self.files, &self.row)?);
        }
        self.block.start_row(&self.row);
        self.bloom.add_row(&self.row);
        self.in_row = true;
        Ok(())
    }

    fn finish_block(&mut self, within_row: bool) -> Result<()> {
        let Some(open) = self.open.as_mut().filter(|_| self.block.rows() > 0) else {
            return Ok(());
        };
        let meta = &mut open.file.meta;
        let mut times =
            Times { tombstones: std::mem::take(&mut self.block_tombstones), ..Times::EMPTY };
        for stamp in self.block.stamps() {
            times.absorb(Times { oldest: stamp.timestamp, newest: stamp.timestamp, tombstones: 0 });
            meta.all_live_until = meta.all_live_until.min(stamp.lives_until());
            meta.any_live_until = meta.any_live_until.max(stamp.lives_until());
            meta.first_seq = meta.first_seq.min(stamp.seq);
        }
        meta.times.absorb(times);

        let cut_at = self.block.last_place().filter(|_| within_row).map(|place| place.owned());
        let rows = self.block.rows();
        let raw_bytes = self.block.raw_bytes();
        self.encoded.clear();
        self.block.finish(&mut self.encoded);
        let expected = self.block_bytes * raw_bytes / self.encoded.len();
        self.raw_block_bytes = expected.clamp(self.block_bytes / 2, self.block_bytes * MAX_PACKING);

        let written = open.add_frame(&mut self.frames, &self.encoded, self.compression);
        let frame_bytes = written.map_err(|error| open.failed(&self.files, &error))?;
        let cut_at = cut_at.as_ref().map(|place| place.borrowed());
        index::add_block(&mut open.index, frame_bytes, self.block.last_row(), rows, times, cut_at);
        Ok(())
    }

    fn finish_file(&mut self) -> Result<()> {
        let Some(mut open) = self.open.take() else { return Ok(()) };
        open.file.meta.last_row = Bytes::copy_from_slice(self.block.last_row());
        open.file.meta.oldest_put = std::mem::replace(&mut self.oldest_put, Timestamp::MAX);
        let bloom = self.bloom.finish(open.file.meta.bytes);
        open.finish(&mut self.frames, &bloom).map_err(|error| open.failed(&self.files, &error))?;
        self.finished.push(open.file);
        Ok(())
    }
}

impl OpenFile {
    fn create(files: &Arc<Files>, first_row: &[u8]) -> Result<Self> {
        let meta = FileMeta {
            id: files.new_id(),
            bytes: 0,
            checksum: 0,
            first_row: Bytes::copy_from_slice(first_row),
            last_row: Bytes::new(),
            times: Times::EMPTY,
            oldest_put: Timestamp::MAX,
            all_live_until: Timestamp::MAX,
            any_live_until: Timestamp::MIN,
            base_seq: 0,
            first_seq: Seq::MAX,
        };
        let name = meta.id.to_string();
        let handle = files
            .folder
            .create(&name)
            .map_err(|error| files.folder.failed("create", &name, &error))?;
        Ok(Self {
            handle,
            file: SsTable::new(files, meta, false),
            buffer: Vec::new(),
            checksum: Xxh3::new(),
            index: Vec::new(),
        })
    }

    /// Returns the frame's length.
    fn add_frame(
        &mut self,
        frames: &mut FrameWriter,
        payload: &[u8],
        compression: Compression,
    ) -> io::Result<usize> {
        let before = self.buffer.len();
        frames.write(payload, compression, self.file.meta.bytes, &mut self.buffer)?;
        let length = self.buffer.len() - before;
        self.file.meta.bytes += length as u64;
        if self.buffer.len() >= WRITE_BUFFER_BYTES {
            self.write_buffer()?;
        }
        Ok(length)
    }

    fn finish(&mut self, frames: &mut FrameWriter, bloom: &[u8]) -> io::Result<()> {
        let mut footer = Vec::new();
        footer.put_u64(self.file.meta.bytes);
        self.add_frame(frames, bloom, Compression::None)?;
        footer.put_u64(self.file.meta.bytes);
        let index = std::mem::take(&mut self.index);
        self.add_frame(frames, &index, Compression::Lz4)?;
        footer.put_u64(self.file.meta.id.0);
        footer.put_u64(xxh3(&footer));
        footer.extend(MAGIC);
        self.file.meta.bytes += footer.len() as u64;
        self.buffer.extend(footer);
        self.write_buffer()?;
        self.file.meta.checksum = self.checksum.finish();
        self.handle.sync()
    }

    fn write_buffer(&mut self) -> io::Result<()> {
        self.checksum.write(&self.buffer);
        self.handle.append(&self.buffer).map(|()| self.buffer.clear())
    }

    fn failed(&self, files: &Files, error: &io::Error) -> Error {
        files.folder.failed("write", &self.file.meta.id.to_string(), error)
    }
}
