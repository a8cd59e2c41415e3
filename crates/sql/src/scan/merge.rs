//! Merges sorted streams, such as the buckets of a salted key, back into one order.

use std::collections::VecDeque;

use rowhouse_design::ranges::Sorted;
use rowhouse_design::{Decoded, Record};
use rowhouse_model::TableName;

use super::cursor::Cursor;
use super::reader::{Consumer, MAX_BATCH};
use super::{QueryStats, Result};

/// About the most records that wait in all streams together.
const MAX_WAITING: u64 = 1 << 16;

/// A record that outlives its decoder's buffer.
#[derive(Default)]
pub(super) struct Held {
    row: Vec<u8>,
    column: Vec<u8>,
    record: Record,
    written: i64,
}

impl Held {
    fn fill(&mut self, found: Decoded<'_>) {
        found.row.clone_into(&mut self.row);
        found.column.clone_into(&mut self.column);
        self.record.copy_from(found.record);
        self.written = found.written;
    }

    pub(super) fn decoded(&self) -> Decoded<'_> {
        Decoded {
            row: &self.row,
            column: &self.column,
            record: &self.record,
            written: self.written,
        }
    }
}

impl From<Decoded<'_>> for Held {
    fn from(found: Decoded<'_>) -> Held {
        let mut held = Held::default();
        held.fill(found);
        held
    }
}

struct Input<'a> {
    cursor: Cursor<'a>,
    waiting: VecDeque<Held>,
}

struct Filling<'a> {
    waiting: &'a mut VecDeque<Held>,
    spare: &'a mut Vec<Held>,
}

impl Consumer for Filling<'_> {
    fn take(&mut self, _: &TableName, found: Decoded<'_>) -> Result<()> {
        let mut held = self.spare.pop().unwrap_or_default();
        held.fill(found);
        self.waiting.push_back(held);
        Ok(())
    }

    fn wanted(&self) -> u64 {
        u64::MAX
    }
}

impl Input<'_> {
    /// Batches start at one record and grow with what the stream has given, so that a `LIMIT` reads
    /// little more than it returns.
    fn batch(&self, wanted: u64, largest: u64) -> u64 {
        let read = self.cursor.rows_read();
        let batch =
            if wanted == u64::MAX { read.max(16) } else { (read / 2).min(wanted).max(read / 8) };
        batch.clamp(1, largest)
    }

    /// Reads until a record waits, and says whether one does.
    fn fill(&mut self, wanted: u64, largest: u64, spare: &mut Vec<Held>) -> Result<bool> {
        if !self.waiting.is_empty() {
            return Ok(true);
        }
        while self.waiting.is_empty() {
            let batch = self.batch(wanted, largest);
            if !self.cursor.advance(batch, &mut Filling { waiting: &mut self.waiting, spare })? {
                break;
            }
        }
        if wanted == u64::MAX {
            self.cursor.prefetch(self.batch(wanted, largest))?;
        }
        Ok(!self.waiting.is_empty())
    }
}

pub(super) fn merge(
    cursors: Vec<Cursor<'_>>,
    sorted: &Sorted,
    consumer: &mut dyn Consumer,
) -> Result<QueryStats> {
    let largest = (MAX_WAITING / cursors.len() as u64).clamp(4, MAX_BATCH);
    let mut inputs: Vec<Input<'_>> =
        cursors.into_iter().map(|cursor| Input { cursor, waiting: VecDeque::new() }).collect();
    let mut heap = Vec::new();
    let mut spare = Vec::new();
    for input in inputs.iter_mut().filter(|_| consumer.wanted() > 0) {
        input.cursor.prefetch(input.batch(consumer.wanted(), largest))?;
    }
    for (index, input) in inputs.iter_mut().enumerate() {
        if consumer.wanted() > 0 && input.fill(consumer.wanted(), largest, &mut spare)? {
            heap.push(index);
        }
    }
    let order = |inputs: &[Input<'_>], a: usize, b: usize| {
        sorted.compare(&inputs[a].waiting[0].record, &inputs[b].waiting[0].record)
    };
    // A sorted list is a heap.
    heap.sort_by(|a, b| order(&inputs, *a, *b));
    while let Some(&first) = heap.first() {
        let input = &mut inputs[first];
        let held = input.waiting.pop_front().expect("a stream in the heap has a record");
        consumer.take(&input.cursor.table, held.decoded())?;
        spare.push(held);
        if consumer.wanted() == 0 {
            break;
        }
        if !input.fill(consumer.wanted(), largest, &mut spare)? {
            heap.swap_remove(0);
        }
        sink_first(&mut heap, |a, b| order(&inputs, a, b).is_lt());
    }
    let mut stats = QueryStats::default();
    inputs.into_iter().for_each(|input| stats += input.cursor.finish());
    Ok(stats)
}

/// Mends a binary heap whose first entry has changed. The standard one takes no comparator.
fn sink_first(heap: &mut [usize], before: impl Fn(usize, usize) -> bool) {
    let mut at = 0;
    while let Some(&left) = heap.get(2 * at + 1) {
        let child = 2 * at
            + 1
            + usize::from(heap.get(2 * at + 2).is_some_and(|right| before(*right, left)));
        if !before(heap[child], heap[at]) {
            return;
        }
        heap.swap(at, child);
        at = child;
    }
}
