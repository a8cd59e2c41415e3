//! A run: data files whose rows do not overlap, so that together they read as one.

use std::sync::Arc;

use rowhouse_model::{KeyRange, Result};

use super::block::BlockCursor;
use super::{SsTable, Times};
use crate::entry::Seq;

/// Never empty. Clones share their files, and compare equal.
#[derive(Clone)]
pub(crate) struct Run {
    files: Arc<[Arc<SsTable>]>,
    times: Times,
}

impl Run {
    /// The files must be in order. There is no run of none.
    pub(crate) fn new(files: impl IntoIterator<Item = impl Into<Arc<SsTable>>>) -> Option<Self> {
        let files: Arc<[Arc<SsTable>]> = files.into_iter().map(Into::into).collect();
        let mut times = Times::EMPTY;
        files.iter().for_each(|file| times.absorb(file.meta.times));
        (!files.is_empty()).then_some(Self { files, times })
    }

    /// Deals files in any order into as few runs as their overlaps allow.
    pub(crate) fn arrange(mut files: Vec<SsTable>) -> Vec<Self> {
        files.sort_by(|a, b| a.meta.first_row.cmp(&b.meta.first_row));
        let mut runs: Vec<Vec<SsTable>> = Vec::new();
        for file in files {
            let ends_before = |run: &&mut Vec<SsTable>| {
                run.last().is_some_and(|last| last.meta.last_row < file.meta.first_row)
            };
            match runs.iter_mut().find(ends_before) {
                Some(run) => run.push(file),
                None => runs.push(vec![file]),
            }
        }
        runs.into_iter().filter_map(Self::new).collect()
    }

    #[inline]
    pub(crate) fn files(&self) -> &[Arc<SsTable>] {
        &self.files
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.files.iter().any(|file| file.is_damaged())
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.meta.bytes).sum()
    }

    pub(crate) fn times(&self) -> Times {
        self.times
    }

    pub(crate) fn first_seq(&self) -> Seq {
        self.files
            .iter()
            .map(|file| file.meta.base_seq.saturating_add(file.meta.first_seq))
            .min()
            .unwrap_or(Seq::MAX)
    }

    /// How many rows lie in `range`. If `exact`, that reads the block at each of its ends;
    /// otherwise a block's rows count as lying where it ends.
    pub(crate) fn count_rows(&self, range: &KeyRange, exact: bool) -> Result<u64> {
        let rows_in = |file: &Arc<SsTable>| {
            if file.meta.lies_within(range) {
                return file.rows();
            }
            let index = file.index()?;
            let rows_below = |key: &[u8], block: usize| -> Result<u64> {
                let mut rows = index.rows_before(block);
                if exact && block < index.blocks.len() && *file.meta.first_row < *key {
                    let mut cursor = BlockCursor::new(file.block(&index, block, true)?);
                    cursor.seek_row(|row| row < key);
                    rows += cursor.row_index() as u64;
                }
                Ok(rows)
            };
            let blocks = index.ending_in(range);
            let below_stop = rows_below(&range.stop, blocks.end)?;
            Ok(below_stop.saturating_sub(rows_below(&range.start, blocks.start)?))
        };
        self.files_in(range).map(rows_in).sum()
    }

    pub(crate) fn files_in(&self, range: &KeyRange) -> impl Iterator<Item = &Arc<SsTable>> {
        let first = self.files.partition_point(|file| file.meta.last_row < range.start);
        self.files[first..].iter().take_while(|file| range.ends_after(&file.meta.first_row))
    }

    /// Visits the blocks that end in `range`, in order and in stretches of about `grain_bytes`: the
    /// last row of each, and its stored size. A file's index and filter are spread over its blocks.
    /// No block is read, and of a file that makes one stretch nothing at all.
    pub(crate) fn visit_stretches(
        &self,
        range: &KeyRange,
        grain_bytes: u64,
        mut visit: impl FnMut(&[u8], u64),
    ) -> Result<()> {
        for file in self.files_in(range) {
            if file.meta.bytes <= grain_bytes && file.meta.lies_within(range) {
                visit(&file.meta.last_row, file.meta.bytes);
                continue;
            }
            let index = file.index()?;
            let scaled = |offset: u64| {
                let data_bytes = u128::from(index.bloom.start.max(1));
                (u128::from(offset) * u128::from(file.meta.bytes) / data_bytes) as u64
            };
            let blocks = index.ending_in(range);
            let mut bytes = 0;
            for block in blocks.clone() {
                let frame = &index.blocks[block].frame;
                bytes += scaled(frame.end) - scaled(frame.start);
                if bytes >= grain_bytes || block + 1 == blocks.end {
                    visit(index.last_row(block), std::mem::take(&mut bytes));
                }
            }
        }
        Ok(())
    }
}

impl PartialEq for Run {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.files, &other.files)
    }
}
