//! Reads a data file's parts on demand, through caches that all files share.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use quick_cache::sync::Cache;
use rowhouse_model::{Error, Result};

use super::block::Block;
use super::bloom::Bloom;
use super::cache::{Charged, FileCache, SharedIndex};
use super::index::Index;
use super::{FOOTER_BYTES, FileId, FileMeta, MAGIC, Probe, frame};
use crate::codec::{Decoded, Decoder, Malformed, newer_version};
use crate::entry::Seq;
use crate::env::{Folder, ReadFile, is_bad_sector};
use crate::hash::{Hasher, Xxh3, xxh3};

/// Well under the 256 descriptors that some systems give a process.
const MAX_OPEN_FILES: usize = 160;

const PIECE_BYTES: u64 = 1 << 20;

/// What the data files of one database share.
pub(crate) struct Files {
    pub(crate) folder: Arc<dyn Folder>,
    next_id: AtomicU64,
    handles: Cache<FileId, Arc<dyn ReadFile>>,
    pub(crate) cache: FileCache,
}

impl Files {
    pub(crate) fn new(folder: Arc<dyn Folder>, cache_bytes: u64) -> Self {
        let handles = Cache::new(MAX_OPEN_FILES);
        let cache = FileCache::new(cache_bytes);
        Self { folder, next_id: AtomicU64::new(1), handles, cache }
    }

    pub(crate) fn new_id(&self) -> FileId {
        FileId(self.next_id.fetch_add(1, Ordering::Relaxed))
    }

    pub(crate) fn next_id(&self) -> FileId {
        FileId(self.next_id.load(Ordering::Relaxed))
    }

    /// Makes sure that new ids come after `id`.
    pub(crate) fn reserve(&self, id: FileId) {
        self.next_id.fetch_max(id.0.saturating_add(1), Ordering::Relaxed);
    }
}

/// A data file. Unless the manifest lists it, it is deleted when the last reader lets go.
pub(crate) struct SsTable {
    pub(crate) meta: FileMeta,
    files: Arc<Files>,
    listed: AtomicBool,
    /// Whether a read has met damage in it.
    is_damaged: AtomicBool,
    outline: OnceLock<Outline>,
    bloom: OnceLock<Charged<Bloom>>,
}

/// What is kept of a file's footer and index when the cache lets the index go.
struct Outline {
    bloom: Range<u64>,
    blocks: usize,
    rows: u64,
}

impl SsTable {
    pub(crate) fn new(files: &Arc<Files>, meta: FileMeta, listed: bool) -> Self {
        let files = files.clone();
        let listed = AtomicBool::new(listed);
        let (is_damaged, outline, bloom) = Default::default();
        Self { meta, files, listed, is_damaged, outline, bloom }
    }

    /// Gives a file of a bulk load, which nothing has read yet, the load's sequence number.
    pub(crate) fn loaded_at(mut self, seq: Seq) -> Self {
        self.meta.base_seq = seq;
        self
    }

    pub(crate) fn set_listed(&self, listed: bool) {
        self.listed.store(listed, Ordering::Release);
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.is_damaged.load(Ordering::Relaxed)
    }

    /// Reads the file from the disk piece by piece, and fails at the end if it is not as it was written.
    pub(crate) fn read_whole(&self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let handle = self
            .files
            .folder
            .open(&self.meta.id.to_string())
            .map_err(|error| self.failed(&error))?;
        if handle.size().map_err(|error| self.failed(&error))? != self.meta.bytes {
            return Err(self.failed(&io::ErrorKind::UnexpectedEof.into()));
        }
        let mut piece = Vec::new();
        let mut checksum = Xxh3::new();
        for start in (0..self.meta.bytes).step_by(PIECE_BYTES as usize) {
            piece.resize(PIECE_BYTES.min(self.meta.bytes - start) as usize, 0);
            handle.read_at(start, &mut piece).map_err(|error| self.failed(&error))?;
            checksum.write(&piece);
            visit(&piece)?;
        }
        if checksum.finish() != self.meta.checksum {
            return Err(self.note_damage("its checksum is wrong"));
        }
        Ok(())
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.read_whole(|_| Ok(()))
    }

    #[inline]
    pub(super) fn index(&self) -> Result<SharedIndex> {
        self.files.cache.index(self.meta.id, || self.read_index())
    }

    pub(super) fn rows(&self) -> Result<u64> {
        Ok(self.outline()?.rows)
    }

    pub(super) fn may_hold(&self, probe: &Probe<'_>) -> Result<bool> {
        if let Some(bloom) = self.bloom.get() {
            return Ok(bloom.may_hold(probe));
        }
        let cache = &self.files.cache;
        let frame = self.outline()?.bloom.clone();
        let bytes = frame.end - frame.start;
        if !cache.has_room_for_filter(bytes) {
            return Ok(true);
        }
        let bloom = self.read_frame("the Bloom filter", frame, |bytes| Ok(Bloom::parse(&bytes)))?;
        Ok(self.bloom.get_or_init(|| cache.add_filter(bloom, bytes)).may_hold(probe))
    }

    /// The index must be this file's.
    pub(super) fn block(
        &self,
        index: &Index,
        block: usize,
        fill_cache: bool,
    ) -> Result<Arc<Block>> {
        let cache = &self.files.cache;
        let key = (self.meta.id, block);
        if let Some(block) = cache.block(key, fill_cache) {
            return Ok(block);
        }
        let frame = index.blocks[block].frame.clone();
        let block = Arc::new(
            self.read_frame("the block", frame, |bytes| Block::parse(bytes, self.meta.base_seq))?,
        );
        if fill_cache {
            cache.add_block(key, block.clone());
        }
        Ok(block)
    }

    fn outline(&self) -> Result<&Outline> {
        match self.outline.get() {
            Some(outline) => Ok(outline),
            None => self.index().map(|index| self.outline_from(&index)),
        }
    }

    fn outline_from(&self, index: &Index) -> &Outline {
        let blocks = index.blocks.len();
        let bloom = index.bloom.clone();
        let rows = index.rows_before(blocks);
        self.outline.get_or_init(|| Outline { bloom, blocks, rows })
    }

    fn read_index(&self) -> Result<Index> {
        let footer_start = self.meta.bytes.saturating_sub(FOOTER_BYTES);
        let footer = self.read(footer_start..self.meta.bytes)?;
        // Only the checksum of the whole file covers the version.
        if let Some(version) = footer.last_chunk().and_then(|magic| newer_version(magic, MAGIC)) {
            self.check()?;
            return Err(self.files.folder.too_new(&self.meta.id.to_string(), version));
        }
        let bloom = self
            .parse_footer(&footer)
            .map_err(|what| self.damaged("the footer", footer_start, what))?;
        let index = self.read_frame("the index", bloom.end..footer_start, |bytes| {
            Index::parse(&bytes, bloom, self.meta.base_seq)
        })?;
        self.outline_from(&index);
        Ok(index)
    }

    fn parse_footer(&self, footer: &[u8]) -> Decoded<Range<u64>> {
        let mut decoder = Decoder::new(footer);
        let bloom = decoder.u64()?..decoder.u64()?;
        let id = decoder.u64()?;
        if decoder.u64()? != xxh3(&footer[..24]) || decoder.take(8)? != MAGIC {
            return Err(Malformed("its checksum is wrong"));
        }
        if id != self.meta.id.0
            || bloom.start > bloom.end
            || bloom.end > self.meta.bytes - FOOTER_BYTES
        {
            return Err(Malformed("it belongs to another file"));
        }
        Ok(bloom)
    }

    fn read_frame<T>(
        &self,
        part: &str,
        range: Range<u64>,
        parse: impl FnOnce(Vec<u8>) -> Decoded<T>,
    ) -> Result<T> {
        let start = range.start;
        frame::open(self.read(range)?, start)
            .and_then(parse)
            .map_err(|what| self.damaged(part, start, what))
    }

    fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let Files { folder, handles, .. } = &*self.files;
        let id = self.meta.id;
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let handle = handles.get_or_insert_with(&id, || folder.open(&id.to_string()));
        let read = handle.and_then(|handle| handle.read_if_patient(range.start, &mut bytes));
        read.map(|()| bytes).map_err(|error| self.failed(&error))
    }

    fn failed(&self, error: &io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                self.note_damage(format_args!("it should have {} bytes", self.meta.bytes))
            }
            io::ErrorKind::NotFound => self.note_damage("it is missing"),
            _ if is_bad_sector(error) => self.note_damage("the disk cannot read part of it"),
            _ => self.files.folder.failed("read", &self.meta.id.to_string(), error),
        }
    }

    pub(super) fn damaged(&self, part: &str, offset: u64, what: Malformed) -> Error {
        self.note_damage(format_args!("in {part} at byte {offset}, {what}"))
    }

    /// The first is logged, since the call that meets it may have no way to tell anyone.
    fn note_damage(&self, what: impl std::fmt::Display) -> Error {
        let error = self.files.folder.damaged(&self.meta.id.to_string(), what);
        if !self.is_damaged.swap(true, Ordering::Relaxed) {
            tracing::error!("{error}");
        }
        error
    }
}

impl Drop for SsTable {
    fn drop(&mut self) {
        if *self.listed.get_mut() {
            return;
        }
        let id = self.meta.id;
        self.files.handles.remove(&id);
        self.files.cache.forget(id, self.outline.get().map_or(0, |outline| outline.blocks));
        // If this fails, the next open removes the file.
        if let Err(error) = self.files.folder.remove(&id.to_string()) {
            tracing::debug!("{}", self.files.folder.failed("remove", &id.to_string(), &error));
        }
    }
}
