//! Reads rows through a design, and builds the key of each record again.

use rowhouse_design::{Decoded, Design, DesignExt, DesignStorage, Record};
use rowhouse_model::Row;

/// The records, or why one of the rows does not fit.
pub(crate) fn records(design: &Design, rows: &[Row]) -> Result<Vec<Record>, String> {
    let design = design.without_markers();
    let mut decoder = design.main().strict_decoder();
    let mut records = Vec::new();
    for row in rows {
        let mut outcome = Ok(());
        let mut take = |found: Decoded<'_>| {
            outcome = outcome.clone().and(design.main().check_record(&found));
            records.push(found.record.clone());
        };
        let read =
            row.cells.iter().try_for_each(|cell| decoder.cell(&cell.in_row(&row.key), &mut take));
        let read = read.and_then(|()| decoder.end_row(&row.key, &mut take));
        read.and(outcome).map_err(|error| error.to_string())?;
    }
    Ok(records)
}
