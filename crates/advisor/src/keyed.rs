//! A sample in the order of one key, and the regions that cut it.

use std::ops::Range;

use rowhouse_design::{Design, DesignExt, KeyOrder, Presplit, RecordError, RecordKey, Unique};
use rowhouse_model::{Bytes, KeyRange};
use twox_hash::XxHash3_64;

use crate::sample::Row;

pub(crate) struct Entry {
    /// The period table, or 0 if there is just one table.
    pub period: i64,
    /// The start of the row, which settles most comparisons without a look at its bytes.
    head: u128,
    pub key: RecordKey,
    pub record: u32,
}

pub(crate) struct Keyed {
    /// By period and key. A place in this list is a *rank*.
    pub entries: Vec<Entry>,
    /// By record; `None` for one that has no key.
    pub ranks: Vec<Option<u32>>,
    pub periods: Vec<i64>,
    /// Why some records have no key.
    pub refusals: Vec<RecordError>,
}

/// The start of a region.
#[derive(Clone)]
pub(crate) struct Cut {
    pub rank: usize,
    pub key: Bytes,
}

fn head(row: &[u8]) -> u128 {
    let mut head = [0; 16];
    let length = row.len().min(16);
    head[..length].copy_from_slice(&row[..length]);
    u128::from_be_bytes(head)
}

impl Keyed {
    pub(crate) fn new(design: &Design, order: &KeyOrder, records: &[Row]) -> Keyed {
        let mut entries = Vec::with_capacity(records.len());
        let mut refusals = Vec::new();
        let mut key = RecordKey::default();
        for (record, values) in (0u32..).zip(records) {
            // Any evenly spread digest places a record as the real one would, at a fraction of the cost.
            let unique = Unique { digest: XxHash3_64::oneshot(&record.to_le_bytes()), number: 0 };
            let period = design.table_per().and_then(|per| per.period_of(values)).unwrap_or(0);
            match order.encode_key(values, unique, &mut key) {
                Ok(()) => {
                    entries.push(Entry { period, head: head(&key.row), key: key.clone(), record })
                }
                Err(refusal) => refusals.push(refusal),
            }
        }
        Keyed { refusals, ..Keyed::of(entries, records.len()) }
    }

    /// Rows that are known only by their keys.
    pub(crate) fn of_rows(rows: Vec<Vec<u8>>) -> Keyed {
        let count = rows.len();
        let entry = |(record, row): (u32, Vec<u8>)| Entry {
            period: 0,
            head: head(&row),
            key: RecordKey { row, column: Vec::new() },
            record,
        };
        Keyed::of((0..).zip(rows).map(entry).collect(), count)
    }

    fn of(mut entries: Vec<Entry>, records: usize) -> Keyed {
        entries.sort_unstable_by(|a, b| {
            (a.period, a.head, &a.key, a.record).cmp(&(b.period, b.head, &b.key, b.record))
        });
        let mut ranks = vec![None; records];
        (0..).zip(&entries).for_each(|(rank, entry)| ranks[entry.record as usize] = Some(rank));
        let mut periods: Vec<i64> = entries.iter().map(|entry| entry.period).collect();
        periods.dedup();
        Keyed { entries, ranks, periods, refusals: Vec::new() }
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn row(&self, rank: usize) -> &[u8] {
        &self.entries[rank].key.row
    }

    /// The first rank at or after a key.
    pub(crate) fn rank_at(&self, period: i64, row: &[u8]) -> usize {
        let place = (period, head(row), row);
        self.entries.partition_point(|entry| (entry.period, entry.head, &entry.key.row[..]) < place)
    }

    pub(crate) fn ranks_in(&self, period: i64, range: &KeyRange) -> Range<usize> {
        let end = if range.stop.is_empty() {
            self.rank_at(period + 1, &[])
        } else {
            self.rank_at(period, &range.stop)
        };
        self.rank_at(period, &range.start)..end
    }

    /// The records of each row.
    pub(crate) fn rows(&self) -> impl Iterator<Item = &[Entry]> {
        self.entries.chunk_by(|a, b| a.period == b.period && a.key.row == b.key.row)
    }

    /// The regions of every period table.
    pub(crate) fn cuts(&self, presplit: &Presplit) -> Vec<Cut> {
        let of_period = |period: &i64| {
            let keys: Vec<&[u8]> =
                self.ranks_in(*period, &KeyRange::all()).map(|rank| self.row(rank)).collect();
            let period = *period;
            let starts = std::iter::once(Bytes::new()).chain(presplit.points(&keys));
            starts.map(move |key| Cut { rank: self.rank_at(period, &key), key })
        };
        self.periods.iter().flat_map(of_period).collect()
    }
}
