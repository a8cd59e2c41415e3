//! A sorted sequence of entries in blocks, in memory or in a spill file.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use parking_lot::Mutex;

use super::Entry;

const BLOCK_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(super) struct Run {
    blocks: Vec<Block>,
    /// Each table that it has, and the place of its first entry. Small tables share a block.
    starts: Vec<(u16, Place)>,
    /// Holds the blocks, if the run is spilled.
    file: Option<Mutex<File>>,
    entries: u64,
    bytes: usize,
}

/// A block's number, and an offset in it.
pub(super) type Place = (u32, u32);

struct Block {
    table: u16,
    first_row: Box<[u8]>,
    extent: std::ops::Range<usize>,
    /// Empty if the run is spilled.
    bytes: Vec<u8>,
}

impl Run {
    pub(super) fn entries(&self) -> u64 {
        self.entries
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn first_rows(&self, table: u16) -> impl Iterator<Item = &[u8]> {
        let from = self.blocks.partition_point(|block| block.table < table);
        self.blocks[from..].iter().take_while(move |b| b.table == table).map(|b| &*b.first_row)
    }

    /// A place at most a block before `row`, and in its table. `None` if the run lacks the table.
    pub(super) fn seek(&self, table: u16, row: &[u8]) -> Option<Place> {
        let (_, start) = self.starts[self.starts.binary_search_by_key(&table, |it| it.0).ok()?];
        let before = |block: &Block| (block.table, &*block.first_row) < (table, row);
        Some(start.max((self.blocks.partition_point(before).saturating_sub(1) as u32, 0)))
    }

    /// Puts a block's bytes into `buffer`. Returns false past the last block.
    pub(super) fn load<'a>(&'a self, block: usize, buffer: &mut Cow<'a, [u8]>) -> io::Result<bool> {
        let Some(block) = self.blocks.get(block) else { return Ok(false) };
        match &self.file {
            None => *buffer = Cow::Borrowed(&block.bytes),
            Some(file) => {
                let mut file = file.lock();
                let buffer = buffer.to_mut();
                buffer.resize(block.extent.len(), 0);
                file.seek(SeekFrom::Start(block.extent.start as u64))?;
                file.read_exact(buffer)?;
            }
        }
        Ok(true)
    }
}

pub(super) struct RunWriter {
    run: Run,
    block: Vec<u8>,
}

impl RunWriter {
    /// Writes to `file` if there is one.
    pub(super) fn new(file: Option<File>) -> Self {
        Self { run: Run { file: file.map(Mutex::new), ..Run::default() }, block: Vec::new() }
    }

    /// Adds the bytes of the next entry.
    #[inline]
    pub(super) fn push(&mut self, entry: &[u8]) -> io::Result<()> {
        if self.block.len() + entry.len() > BLOCK_BYTES {
            self.end_block()?;
            self.block.reserve(BLOCK_BYTES);
        }
        let table = Entry::read(entry).table;
        if self.run.starts.last().is_none_or(|(last, _)| *last != table) {
            self.run.starts.push((table, (self.run.blocks.len() as u32, self.block.len() as u32)));
        }
        self.block.extend_from_slice(entry);
        self.run.entries += 1;
        Ok(())
    }

    fn end_block(&mut self) -> io::Result<()> {
        if self.block.is_empty() {
            return Ok(());
        }
        let first = Entry::read(&self.block);
        let extent = self.run.bytes..self.run.bytes + self.block.len();
        let mut block =
            Block { table: first.table, first_row: first.row.into(), extent, bytes: vec![] };
        self.run.bytes = block.extent.end;
        match &mut self.run.file {
            Some(file) => file.get_mut().write_all(&self.block)?,
            None => block.bytes = std::mem::take(&mut self.block),
        }
        self.block.clear();
        self.run.blocks.push(block);
        Ok(())
    }

    pub(super) fn finish(mut self) -> io::Result<Run> {
        self.end_block()?;
        Ok(self.run)
    }
}
