//! An even sample of the rows that were used lately, in fixed memory.
//!
//! - Time is cut into slots. Each begins by keeping every row, and then one in every `stride`.
//! - When a slot or all of them are full, the fullest loses half its rows, and the others in it
//!   count double. So the weights always add up to about the true number of uses.
//! - A row that is not kept costs no lock and no write to shared memory.
//! - Rows are filed under a tree, not a name, so a table that is made anew starts with none.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

use parking_lot::Mutex;
use rowhouse_model::{Bytes, SampledRow, SampledRows, Timestamp};

use crate::manifest::{Table, TreeId};

const SLOT_MS: Timestamp = 10_000;
const MAX_ROWS_IN_SLOT: usize = 1 << 13;
pub(super) const MAX_ROWS: usize = 1 << 15;

#[derive(Default)]
pub(crate) struct Sampler {
    /// A power of two, or 0 while sampling is off.
    stride: AtomicU64,
    slot_end: AtomicI64,
    slots: Mutex<Slots>,
}

#[derive(Default)]
struct Slots {
    /// Each with its end, oldest first.
    rows: VecDeque<(Timestamp, Vec<(TreeId, SampledRow)>)>,
    total: usize,
    /// How often the newest has been thinned.
    halvings: u32,
}

/// How many rows go by before the next is kept, and how many that one stands for.
pub(crate) struct Countdown {
    left: u64,
    weight: u64,
}

impl Countdown {
    const NEVER: Countdown = Countdown { left: u64::MAX, weight: 0 };

    /// Counts one row, and says whether to keep it.
    #[inline]
    pub(crate) fn is_due(&mut self) -> bool {
        self.left = self.left.wrapping_sub(1);
        self.left == u64::MAX
    }

    /// Counts `rows` down until one is to be kept, and says whether one is.
    pub(crate) fn is_due_within(&mut self, rows: &mut u64) -> bool {
        let passed = self.left.min(*rows);
        self.left -= passed;
        let Some(after) = (*rows - passed).checked_sub(1) else { return false };
        *rows = after;
        self.is_due()
    }
}

/// Random enough to beat any rhythm of the keys. The time sets new threads apart.
#[inline]
fn draw(now: Timestamp) -> u64 {
    thread_local!(static STATE: Cell<u64> = const { Cell::new(0) });
    let state = STATE.get().wrapping_add(0x9E37_79B9_7F4A_7C15);
    STATE.set(state);
    let seed = state ^ now.cast_unsigned();
    let product = u128::from(seed) * u128::from(seed ^ 0xD1B5_4A32_D192_ED03);
    (product >> 64) as u64 ^ product as u64
}

impl Sampler {
    pub(crate) fn switch(&self, on: bool) {
        let slots = self.slots.lock();
        self.stride.store(u64::from(on) << slots.halvings, Ordering::Relaxed);
    }

    /// Notes one use of a row.
    #[inline]
    pub(crate) fn note(&self, table: &Table, row: &[u8], now: Timestamp) {
        let mut countdown = self.countdown(now);
        if countdown.is_due() {
            self.keep(&mut countdown, table, row, now);
        }
    }

    /// For a run of rows, as in a scan.
    #[inline]
    pub(crate) fn countdown(&self, now: Timestamp) -> Countdown {
        match self.stride.load(Ordering::Relaxed) {
            0 => Countdown::NEVER,
            _ if now >= self.slot_end.load(Ordering::Relaxed) => Countdown { left: 0, weight: 1 },
            stride => Countdown { left: draw(now) & (stride - 1), weight: stride },
        }
    }

    /// Keeps the row that `countdown` has come to, and winds it up again.
    #[cold]
    pub(crate) fn keep(
        &self,
        countdown: &mut Countdown,
        table: &Table,
        row: &[u8],
        now: Timestamp,
    ) {
        let key = Bytes::copy_from_slice(&row[..row.len().min(SampledRow::MAX_KEY_BYTES)]);
        let sampled = SampledRow { key, time: now, weight: countdown.weight };
        let mut slots = self.slots.lock();
        let before = self.stride.load(Ordering::Relaxed);
        let Some(tree) = table.trees.first().filter(|_| before > 0) else {
            *countdown = Countdown::NEVER;
            return;
        };
        if now >= self.slot_end.load(Ordering::Relaxed) {
            self.slot_end.store(slots.begin(now), Ordering::Relaxed);
        }
        slots.push((tree.id, sampled), now);
        let stride = 1 << slots.halvings;
        if stride != before {
            self.stride.store(stride, Ordering::Relaxed);
        }
        *countdown = Countdown { left: stride - 1, weight: stride };
    }

    pub(crate) fn rows_of(&self, trees: &[TreeId], now: Timestamp) -> Vec<SampledRow> {
        let slots = self.slots.lock();
        let all = slots.rows.iter().flat_map(|(_, rows)| rows);
        all.filter(|(tree, row)| trees.contains(tree) && row.time > now - SampledRows::KEPT_MS)
            .map(|(_, row)| row.clone())
            .collect()
    }
}

impl Slots {
    /// Returns the new slot's end.
    fn begin(&mut self, now: Timestamp) -> Timestamp {
        self.rows.retain(|(end, _)| *end > now - SampledRows::KEPT_MS);
        self.total = self.rows.iter().map(|(_, rows)| rows.len()).sum();
        self.rows.push_back((now + SLOT_MS, Vec::new()));
        self.halvings = 0;
        now + SLOT_MS
    }

    fn push(&mut self, row: (TreeId, SampledRow), now: Timestamp) {
        let newest = self.rows.len() - 1;
        self.rows[newest].1.push(row);
        self.total += 1;
        if self.total < MAX_ROWS && self.rows[newest].1.len() < MAX_ROWS_IN_SLOT {
            return;
        }
        let fullest = (0..=newest).max_by_key(|slot| self.rows[*slot].1.len()).unwrap_or(newest);
        let rows = &mut self.rows[fullest].1;
        let before = rows.len();
        let mut coin = false;
        let mut is_first = false;
        // A coin picks one of each two neighbours.
        rows.retain_mut(|(_, row)| {
            is_first = !is_first;
            coin = if is_first { draw(now) & 1 == 0 } else { !coin };
            row.weight *= 2;
            coin
        });
        rows.shrink_to_fit();
        self.total -= before - rows.len();
        self.halvings += u32::from(fullest == newest);
    }
}
