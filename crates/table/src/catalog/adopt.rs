//! Proves on sampled rows that a design describes a table that was built by hand.

use rowhouse_design::{Decoded, Design, DesignExt, RecordKey};
use rowhouse_model::{Budget, Escaped, Scan, Selection, Store};

use super::Physical;
use crate::scan::RecordSink;
use crate::{Error, Result, TableErrorExt};

/// Shared out among the two ends of every region.
const SAMPLE_ROWS: u64 = 10_000;

/// Returns how many records it checked.
pub(super) fn prove(store: &dyn Store, design: &Design, table: &Physical) -> Result<u64> {
    let mut records = 0;
    let mut sink = RecordSink::new(design.main(), |found| {
        records += 1;
        check(design, table, &found)
    });
    let regions = store.regions(&table.name)?;
    let budget = Budget::rows((SAMPLE_ROWS / 2 / regions.len().max(1) as u64).max(10));
    for region in regions {
        for reversed in [false, true] {
            let scan = Scan::new(region.range.clone(), Selection::all()).reversed(reversed);
            let progress = store.scan(&table.name, scan)?.next(budget, &mut sink)?;
            sink.check().map_err(|error| match error {
                Error::Decode(error) => mismatch(table, error.to_string()),
                other => other,
            })?;
            if progress.is_finished() {
                break;
            }
        }
    }
    drop(sink);
    Ok(records)
}

fn check(design: &Design, table: &Physical, found: &Decoded<'_>) -> Result<()> {
    let order = design.main();
    let row = Escaped(found.row);
    let mut key = RecordKey::default();
    order.encode_key(found.record, found.record.unique, &mut key).map_err(|error| {
        mismatch(table, format!("no key can be built from the row {row}: {error}"))
    })?;
    if key.row != found.row && !order.row_key().placements(&key.row).iter().any(|p| p == found.row)
    {
        let built = Escaped(&key.row);
        return Err(mismatch(table, format!("the values of the row {row} give the key {built}")));
    }
    if key.column != found.column {
        let stored = Escaped(found.column);
        let built = Escaped(&key.column);
        let problem = format!("in the row {row}, the values under {stored} give {built}");
        return Err(mismatch(table, problem));
    }
    if design.table_per().and_then(|per| per.period_of(found.record)) != table.period {
        return Err(mismatch(table, format!("the row {row} belongs to another period")));
    }
    Ok(())
}

fn mismatch(table: &Physical, problem: String) -> Error {
    Error::refused(
        format!("the design does not describe the table `{}`: {problem}", table.name),
        "compare the bytes with what `rowhouse key` prints, or give the design a table of its own",
    )
}
