//! Rows from all over a table.

use std::collections::BTreeMap;

use fastrand::Rng;
use rowhouse_model::{Budget, Bytes, KeyRange, Row, Scan, Selection, TableDescriptor};
use rowhouse_table::raw::RawTable;
use rowhouse_table::{Catalog, Result};

/// A table of no more rows is read whole.
const WHOLE_ROWS: u64 = 10_000;
const MOST_BYTES: u64 = 64 << 20;
const CELLS_A_FAMILY: u32 = 1000;
const PROBES: usize = 800;
const ROWS_A_PROBE: u64 = 6;

pub(crate) struct Sample {
    pub table: TableDescriptor,
    /// In order, and under the keys that clients see.
    pub rows: Vec<Row>,
    pub is_whole: bool,
    /// The buckets that `rekey --salt` has put in front of those.
    pub salt: Option<u32>,
    pub now: i64,
}

impl Sample {
    pub(crate) fn take(catalog: &Catalog, table: TableDescriptor) -> Result<Self> {
        let store = catalog.store();
        let raw = RawTable::read(&**store, &table.name)?;
        let mut selection = Selection::all();
        selection.limit = Some(CELLS_A_FAMILY);
        let read = |range: KeyRange, reversed: bool, rows: u64| -> Result<_> {
            catalog.resources().check_stop()?;
            let mut budget = Budget::rows(rows);
            budget.bytes = MOST_BYTES * rows / WHOLE_ROWS;
            let mut found = Vec::<Row>::new();
            let scan = Scan::new(range, selection.clone()).reversed(reversed);
            let progress = raw.scan(store, scan)?.next(budget, &mut found)?;
            Ok((found, progress.is_finished()))
        };
        let (mut rows, is_whole) = read(KeyRange::all(), false, WHOLE_ROWS)?;
        if !is_whole {
            // Neighbours are alike in their first parts, so these would outweigh the others.
            rows = rows.into_iter().step_by(20).collect();
            rows.extend(read(KeyRange::all(), true, ROWS_A_PROBE)?.0);
            let regions = store.regions(&table.name)?;
            let mut starts = regions.iter().step_by(regions.len().div_ceil(PROBES / 4).max(1));
            let mut seeds =
                Vec::from_iter([&rows[0], &rows[rows.len() - 1]].map(|row| row.key.clone()));
            let mut random = Rng::with_seed(1);
            for _ in 0..PROBES {
                let start = starts
                    .next()
                    .map_or_else(|| near(&seeds, &mut random), |it| it.range.start.clone());
                let found = read(KeyRange::new(start, Bytes::new()), false, ROWS_A_PROBE)?.0;
                seeds.extend(
                    found.first().map(|row| row.key.clone()).filter(|key| !seeds.contains(key)),
                );
                rows.extend(found);
            }
            rows = BTreeMap::from_iter(rows.into_iter().map(|row| (row.key.clone(), row)))
                .into_values()
                .collect();
        }
        let salt = raw.salt().map(|salt| salt.prefixes().len() as u32);
        Ok(Self { table, rows, is_whole, salt, now: store.now() })
    }

    pub(crate) fn keys(&self) -> Vec<&[u8]> {
        self.rows.iter().map(|row| &row.key[..]).collect()
    }
}

/// A key between two that are known: it starts as one does, and has another byte where they part, or soon after.
fn near(known: &[Bytes], random: &mut Rng) -> Bytes {
    let [a, b] = [(); 2].map(|()| &known[random.usize(..known.len())]);
    let shared = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let mut key = a[..a.len().min(shared + random.usize(..3))].to_vec();
    let seen = known.iter().filter_map(|other| other.get(key.len()).copied());
    let (low, high) = (seen.clone().min().unwrap_or(0), seen.max().unwrap_or(u8::MAX));
    key.push(random.u8(low..=high));
    key.into()
}
