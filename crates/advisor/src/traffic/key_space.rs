//! A table's key space, measured by how many rows lie in it.

use rowhouse_model::{Bytes, KeyRange, Store, TableName};
use rowhouse_table::Result;

const BANDS: usize = 24;
/// How many borders are tried from the stored rows, and as many from those in use.
const CANDIDATES: usize = 3 * BANDS;

/// For each of some ascending keys, about what share of the table's rows lie before it. If the store
/// cannot tell or has none, the keys are spaced evenly.
///
/// # Errors
/// If the store cannot be asked.
pub fn shares_before(store: &dyn Store, table: &TableName, keys: &[Bytes]) -> Result<Vec<f64>> {
    let rows_in = |start: &Bytes, stop: Bytes| {
        let rows = store.estimate_rows(table, &[KeyRange::new(start.clone(), stop)]);
        rows.map(|rows| rows.unwrap_or(0) as f64)
    };
    let mut before = Vec::new();
    let mut total = 0.0;
    let mut start = &Bytes::new();
    for key in keys {
        if key != start {
            total += rows_in(start, key.clone())?;
        }
        before.push(total);
        start = key;
    }
    total += rows_in(start, Bytes::new())?;
    let share = |(index, rows): (usize, f64)| match total > 0.0 {
        true => rows / total,
        false => index as f64 / keys.len() as f64,
    };
    Ok(before.into_iter().enumerate().map(share).collect())
}

/// The first keys of bands that hold about equally many rows. Keys that are `in_use` show where to
/// cut among rows that are not yet in a file.
pub(super) fn bands(
    store: &dyn Store,
    table: &TableName,
    mut in_use: Vec<Bytes>,
) -> Result<Vec<Bytes>> {
    if in_use.is_empty() {
        return Ok(in_use);
    }
    in_use.sort_unstable();
    in_use.dedup();
    let step = in_use.len().div_ceil(CANDIDATES);
    let mut borders = store.cut_points(table, &KeyRange::all(), CANDIDATES)?;
    borders.extend(in_use.into_iter().step_by(step));
    borders.sort_unstable();
    borders.dedup();
    let shares = shares_before(store, table, &borders)?;
    let band_of = |share: f64| ((share * BANDS as f64 + 0.25) as usize).min(BANDS - 1);
    let mut bands: Vec<_> = shares.into_iter().map(band_of).zip(borders).collect();
    bands.dedup_by_key(|(band, _)| *band);
    let has_rows_below = bands[0].0 > 0;
    Ok(has_rows_below
        .then(Bytes::new)
        .into_iter()
        .chain(bands.into_iter().map(|(_, start)| start))
        .collect())
}
