//! The shapes of the reads that a process has served, from which a workload is told.

use std::cell::Cell;
use std::collections::BTreeMap;

use parking_lot::Mutex;
use rowhouse_model::{Filter, KeyRange, Scan, TableName};
use serde::{Deserialize, Serialize};

/// A thread notes its first so many reads, and then one in so many.
const SPARSELY: u32 = 64;
const MOST_SHAPES: usize = 4096;
const LONGEST_EXAMPLE: usize = 2048;

/// An example of one shape of read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Read {
    /// Of one row, by an HBase client.
    Get,
    /// By an HBase client, and whether backwards.
    Scan(KeyRange, bool),
    /// A scan of the whole table, whose filter chooses the rows.
    Filtered,
    /// A statement that reads as one did.
    Sql(String),
}

/// By table and shape, about how many reads there were, and the first.
#[derive(Default)]
pub struct Seen(Mutex<BTreeMap<(TableName, String), (u64, Read)>>);

impl Seen {
    /// Counts some reads of one shape. `read` gives its name and the example, and is seldom called.
    #[inline]
    pub fn note(&self, table: &TableName, count: usize, read: impl FnOnce() -> (String, Read)) {
        thread_local!(static READS: Cell<u32> = const { Cell::new(0) });
        let is_early = READS.replace(READS.get().saturating_add(1)) < SPARSELY;
        if is_early || fastrand::u32(..SPARSELY) == 0 {
            self.add(table, count as u64 * u64::from(if is_early { 1 } else { SPARSELY }), read());
        }
    }

    /// Scans are alike if their ends part at the same byte.
    #[inline]
    pub fn note_scan(&self, table: &TableName, Scan { range, reversed, selection, .. }: &Scan) {
        self.note(table, 1, || {
            let chooses = |filter: &Filter| {
                !matches!(filter, Filter::Page(_) | Filter::FirstKeyOnly | Filter::KeyOnly { .. })
            };
            if *range == KeyRange::all() && selection.filter.as_ref().is_some_and(chooses) {
                return ("filtered".to_owned(), Read::Filtered);
            }
            let shared = range.start.iter().zip(&range.stop).take_while(|(a, b)| a == b).count();
            let shape =
                format!("{shared} {} {} {reversed}", range.start.is_empty(), range.stop.is_empty());
            (shape, Read::Scan(range.clone(), *reversed))
        });
    }

    #[cold]
    fn add(&self, table: &TableName, weight: u64, (shape, example): (String, Read)) {
        let length = match &example {
            Read::Get | Read::Filtered => 0,
            Read::Scan(range, _) => range.start.len() + range.stop.len(),
            Read::Sql(sql) => sql.len(),
        };
        let (mut all, key) = (self.0.lock(), (table.clone(), shape));
        if length <= LONGEST_EXAMPLE && (all.len() < MOST_SHAPES || all.contains_key(&key)) {
            all.entry(key).or_insert((0, example)).0 += weight;
        }
    }

    /// Those of one table, each with its count.
    pub fn of(&self, table: &TableName) -> Vec<(u64, Read)> {
        self.0
            .lock()
            .iter()
            .filter(|((own, _), _)| own == table)
            .map(|(_, it)| it.clone())
            .collect()
    }
}
