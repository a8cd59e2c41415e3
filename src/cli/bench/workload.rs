//! Which operation comes next, and what the clients know together of the table's rows.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::{AtomicU16, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use clap::ValueEnum;
use fastrand::Rng;
use rowhouse::store::Bytes;
use rowhouse_hbase_client::Call;

use super::check::Check;
use super::data::{FIELDS, put, scramble, series_key, user_key};
use super::popularity::Zipf;

const LONGEST_SCAN: u32 = 100;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Workload {
    /// Make the table rowhouse_bench anew, and fill it
    Load,
    /// Half reads, half updates
    A,
    /// 95% reads, 5% updates
    B,
    /// Only reads
    C,
    /// 95% reads of the newest rows, 5% inserts
    D,
    /// 95% scans of up to 100 rows, 5% inserts
    E,
    /// Half reads, half reads followed by an update
    F,
    /// Make the table rowhouse_bench_series anew, and append under a salted time key
    Series,
}

impl Workload {
    pub(super) fn name(self) -> String {
        self.to_possible_value().expect("none is skipped").get_name().to_owned()
    }

    pub(super) fn only_writes(self) -> bool {
        matches!(self, Self::Load | Self::Series)
    }
}

/// Rows are known by their numbers.
pub(super) enum Operation {
    /// `updated` has a bit for each field whose update has been acknowledged.
    Read {
        row: u64,
        updated: u16,
        then: Option<Update>,
    },
    Scan {
        row: u64,
        rows: u32,
    },
    Update(Update),
    Insert(Range<u64>),
}

#[derive(Clone, Copy)]
pub(super) struct Update {
    row: u64,
    field: usize,
    stamp: u64,
}

pub(super) struct Plan {
    workload: Workload,
    /// The most operations in a call.
    pub batch: u64,
    last_row: u64,
    zipf: Zipf,
    /// This run's stamps are above it, and those of earlier runs below.
    first_stamp: u64,
    /// For each row that was there at the start, if the workload updates.
    updated: Vec<AtomicU16>,
    /// The hashes of those rows in order, if it scans.
    sorted: Vec<u64>,
    first_rows: u64,
    /// Every row below this one has been acknowledged.
    whole_rows: AtomicU64,
    inserts: Mutex<Inserts>,
}

struct Inserts {
    next: u64,
    /// The first row of each that has not been acknowledged.
    open: BTreeSet<u64>,
}

impl Plan {
    pub(super) fn new(workload: Workload, rows: u64, last_row: Option<u64>, batch: u64) -> Self {
        let rows_if = |needed: bool| 0..if needed { rows } else { 0 };
        let updates = matches!(workload, Workload::A | Workload::B | Workload::F);
        let mut sorted = Vec::from_iter(rows_if(workload == Workload::E).map(scramble));
        sorted.sort_unstable();
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self {
            workload,
            batch: if workload.only_writes() { batch } else { 1 },
            last_row: last_row.unwrap_or(u64::MAX),
            zipf: Zipf::new(if workload == Workload::D { rows } else { Zipf::SCRAMBLED_ITEMS }),
            first_stamp: (now.as_millis() as u64) << 16,
            updated: rows_if(updates).map(|_| AtomicU16::new(0)).collect(),
            sorted,
            first_rows: rows,
            whole_rows: AtomicU64::new(rows),
            inserts: Mutex::new(Inserts { next: rows, open: BTreeSet::new() }),
        }
    }

    pub(super) fn rows(&self) -> u64 {
        self.whole_rows.load(Ordering::Acquire)
    }

    /// `None` once a load has handed out all its rows.
    pub(super) fn draw(&self, rng: &mut Rng) -> Option<Operation> {
        let writes = match self.workload {
            Workload::Load | Workload::Series => return self.insert(),
            Workload::A | Workload::F => rng.bool(),
            Workload::B | Workload::D | Workload::E => rng.u8(..20) == 0,
            Workload::C => false,
        };
        let rank = self.zipf.rank(rng.f64());
        let row = match self.workload {
            Workload::D => (self.rows() - 1).saturating_sub(rank),
            _ => scramble(rank) % self.first_rows,
        };
        let field = rng.usize(..FIELDS.len());
        let stamp = self.first_stamp + rng.u64(1..1 << 16);
        let update = Update { row, field, stamp };
        Some(match (self.workload, writes) {
            (Workload::D | Workload::E, true) => return self.insert(),
            (Workload::E, false) => Operation::Scan { row, rows: rng.u32(1..=LONGEST_SCAN) },
            (Workload::F, true) => self.read(row, Some(update)),
            (_, true) => Operation::Update(update),
            (_, false) => self.read(row, None),
        })
    }

    pub(super) fn read(&self, row: u64, then: Option<Update>) -> Operation {
        let updated = self.updated.get(row as usize).map_or(0, |bits| bits.load(Ordering::Acquire));
        Operation::Read { row, updated, then }
    }

    fn insert(&self) -> Option<Operation> {
        let mut inserts = self.inserts();
        let rows = inserts.next..self.last_row.min(inserts.next + self.batch);
        inserts.next = rows.end;
        (!rows.is_empty() && inserts.open.insert(rows.start)).then_some(Operation::Insert(rows))
    }

    fn inserts(&self) -> MutexGuard<'_, Inserts> {
        self.inserts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn key(&self, row: u64) -> Bytes {
        if self.workload == Workload::Series { series_key(row) } else { user_key(scramble(row)) }
    }

    pub(super) fn call(&self, operation: &Operation) -> Call {
        match *operation {
            Operation::Read { row, .. } => Call::Get(self.key(row)),
            Operation::Scan { row, rows } => Call::Scan(self.key(row), rows),
            Operation::Update(Update { row, field, stamp }) => {
                Call::Put(vec![put(self.key(row), field..field + 1, stamp)])
            }
            Operation::Insert(ref rows) => {
                Call::Put(rows.clone().map(|row| put(self.key(row), 0..FIELDS.len(), 0)).collect())
            }
        }
    }

    /// The judge of what the operation reads.
    pub(super) fn check(&self, operation: &Operation) -> Check<'_> {
        match *operation {
            Operation::Read { row, updated, .. } => {
                Check::row(self.key(row), updated, self.first_stamp)
            }
            Operation::Scan { row, rows } => {
                let start = scramble(row);
                Check::scan(&self.sorted[self.sorted.partition_point(|&hash| hash < start)..], rows)
            }
            _ => Check::scan(&[], 0),
        }
    }

    /// Notes that the operation's call succeeded, and returns its second half if it has one.
    pub(super) fn acknowledge(&self, operation: &Operation) -> Option<Operation> {
        match *operation {
            Operation::Read { then, .. } => return then.map(Operation::Update),
            Operation::Scan { .. } => {}
            Operation::Update(Update { row, field, .. }) => {
                self.updated[row as usize].fetch_or(1 << field, Ordering::Release);
            }
            Operation::Insert(ref rows) => {
                let mut inserts = self.inserts();
                inserts.open.remove(&rows.start);
                let whole = inserts.open.first().copied().unwrap_or(inserts.next);
                self.whole_rows.store(whole, Ordering::Release);
            }
        }
        None
    }
}

impl Operation {
    /// Each row of a batch counts.
    pub(super) fn count(&self) -> u64 {
        if let Self::Insert(rows) = self { rows.end - rows.start } else { 1 }
    }
}
