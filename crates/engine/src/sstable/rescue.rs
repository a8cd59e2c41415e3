//! Reads what can be read of a damaged data file.

use std::ops::Range;

use rowhouse_model::{Bytes, Result};

use super::block::{Block, BlockCursor};
use super::{RunWriter, SsTable, frame};

impl SsTable {
    /// Writes the sound blocks among `bytes`, which are the file's. Returns, for each gap that is
    /// left, two rows between which it lies.
    pub(crate) fn rescue(
        &self,
        bytes: &[u8],
        writer: &mut RunWriter,
    ) -> Result<Vec<(Bytes, Bytes)>> {
        let index = self.index();
        let frames: Vec<Range<u64>> = match &index {
            Ok(index) => index.blocks.iter().map(|block| block.frame.clone()).collect(),
            Err(_) => frame::delimit(bytes).collect(),
        };
        let mut gaps = Vec::new();
        let mut in_gap = false;
        let mut last_row = None::<Bytes>;
        let gap_start =
            |last_row: &Option<Bytes>| last_row.clone().unwrap_or(self.meta.first_row.clone());
        // Without the index, only the filter's frame shows that no block is left to come.
        let mut has_ended = index.is_ok();
        for frame in frames {
            let Some(mut cursor) = self.sound_block(bytes, frame) else {
                in_gap = in_gap || index.is_ok();
                has_ended = true;
                continue;
            };
            for index in 0..cursor.rows() {
                cursor.go_to_row(index);
                let row = Bytes::copy_from_slice(cursor.row());
                if std::mem::take(&mut in_gap) {
                    gaps.push((gap_start(&last_row), row.clone()));
                }
                // A long row goes on from one block to the next.
                if last_row.as_ref() != Some(&row) {
                    writer.start_row(&row);
                    last_row = Some(row);
                }
                cursor.enter_row();
                while let Some(entry) = cursor.entry() {
                    writer.push(&entry)?;
                    cursor.next_entry();
                }
            }
        }
        if in_gap || !has_ended || last_row.as_ref() != Some(&self.meta.last_row) {
            gaps.push((gap_start(&last_row), self.meta.last_row.clone()));
        }
        Ok(gaps)
    }

    fn sound_block(&self, bytes: &[u8], frame: Range<u64>) -> Option<BlockCursor> {
        let stored = bytes.get(frame.start as usize..frame.end as usize)?;
        let payload = frame::open(stored.to_vec(), frame.start).ok()?;
        let mut cursor = BlockCursor::new(Block::parse(payload, self.meta.base_seq).ok()?.into());
        cursor.go_to_row(0);
        (&self.meta.first_row[..]..=&self.meta.last_row[..])
            .contains(&cursor.row())
            .then_some(cursor)
    }
}
