use std::io;

use super::entry::Prefix;
use super::run::{Run, RunWriter};
use super::{Entry, Merge};
use crate::{Demand, Resources};

/// Memory is asked for, and other threads are let go first, after this many entries or bytes.
const STEP_ENTRIES: usize = 128;
const STEP_BYTES: usize = 64 << 10;

/// The entries that are sorted at a time.
const UNSORTED_BYTES: usize = 4 << 20;

/// This many spilled runs of one size are merged into one of the next, which bounds the open files
/// and the blocks that the last merge holds.
const FAN_IN: usize = 32;

/// One thread's share of a sort.
pub struct Sorter {
    memory_bytes: usize,
    resources: Resources,
    unsorted: Vec<u8>,
    index: Vec<(Prefix, u32, u32)>,
    held: Vec<Run>,
    /// By how often they have been merged.
    spilled: Vec<Vec<Run>>,
}

impl Sorter {
    /// Holds about `memory_bytes`, and spills the rest.
    pub fn new(memory_bytes: usize, resources: &Resources) -> Self {
        let (unsorted, index, held, spilled) = Default::default();
        Self { memory_bytes, resources: resources.clone(), unsorted, index, held, spilled }
    }

    /// Adds an entry.
    #[inline]
    pub fn push(&mut self, entry: &Entry<'_>) -> io::Result<()> {
        let start = self.unsorted.len() as u32;
        entry.write(&mut self.unsorted);
        self.index.push((entry.prefix(), start, self.unsorted.len() as u32));
        if self.index.len().is_multiple_of(STEP_ENTRIES)
            || self.unsorted.len() - start as usize > STEP_BYTES
        {
            // The other threads' sorters are taken to be as full.
            let sorters = (self.resources.sort_bytes / self.memory_bytes.max(1)).max(1);
            let bytes = (self.held_bytes() + 2 * self.unsorted.len()).saturating_mul(sorters);
            self.resources.hold(Demand::Work(bytes)).map_err(io::Error::other)?;
            self.resources.give_way();
        }
        if self.unsorted.len() >= UNSORTED_BYTES.min(self.memory_bytes / 4) {
            self.sort()?;
            if self.held_bytes() > self.memory_bytes {
                self.spill()?;
            }
        }
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        self.held.iter().map(Run::bytes).sum()
    }

    fn sort(&mut self) -> io::Result<()> {
        let entry = |start: u32| Entry::read(&self.unsorted[start as usize..]);
        self.index
            .sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| entry(a.1).order(&entry(b.1))));
        let mut run = RunWriter::new(None);
        for (_, start, end) in self.index.drain(..) {
            run.push(&self.unsorted[start as usize..end as usize])?;
        }
        self.unsorted.clear();
        self.held.push(run.finish()?);
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        let mut runs = std::mem::take(&mut self.held);
        for level in 0.. {
            let mut merge = Merge::new(&runs, None)?;
            let mut merged =
                RunWriter::new(Some(tempfile::tempfile_in(&self.resources.spill_folder)?));
            while let Some(entry) = merge.next_bytes()? {
                merged.push(entry)?;
            }
            self.spilled.resize_with(self.spilled.len().max(level + 1), Vec::new);
            self.spilled[level].push(merged.finish()?);
            if self.spilled[level].len() < FAN_IN {
                break;
            }
            runs = std::mem::take(&mut self.spilled[level]);
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> io::Result<impl Iterator<Item = Run>> {
        if !self.index.is_empty() {
            self.sort()?;
        }
        Ok(self.held.into_iter().chain(self.spilled.into_iter().flatten()))
    }
}
