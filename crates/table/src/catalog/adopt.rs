//! Proves on sampled rows that a design describes a table that was built by hand.

use rowhouse_design::{Design, DesignClients, DesignExt};
use rowhouse_model::{Budget, Escaped, Scan, Selection, Store, TableDescriptor};

use super::Physical;
use crate::history::HistorySink;
use crate::raw::plain_salt;
use crate::{Error, Result, TableErrorExt};

/// Shared out among the two ends of every region.
const SAMPLE_ROWS: u64 = 10_000;

/// Returns how many records it checked. Under `other_rows = "ignore"`, some must fit.
pub(super) fn prove(store: &dyn Store, design: &Design, table: &Physical) -> Result<u64> {
    let order = design.main();
    let mut decoder = order.strict_decoder();
    let mut records = 0;
    let mut first_misfit = None;
    let mut sink =
        HistorySink::new(Some(order), &store.table(&table.name)?.descriptor, |history| {
            let checked = history.decode(&mut decoder).and_then(|found| {
                order.check_record(&found)?;
                Ok(design.table_per().and_then(|per| per.period_of(found.record)))
            });
            let problem = match checked {
                _ if !history.is_in_sight(order) => return Ok(()),
                Ok(period) if period == table.period => {
                    records += 1;
                    return Ok(());
                }
                Ok(_) => format!("the row {} belongs to another period", Escaped(history.row)),
                Err(error) => error.to_string(),
            };
            first_misfit.get_or_insert(problem);
            Ok(())
        });
    let regions = store.regions(&table.name)?;
    let budget = Budget::rows((SAMPLE_ROWS / 2 / regions.len().max(1) as u64).max(10));
    for region in regions {
        for reversed in [false, true] {
            let scan = Scan::new(region.range.clone(), Selection::all()).reversed(reversed);
            if store.scan(&table.name, scan)?.next(budget, &mut sink)?.is_finished() {
                break;
            }
        }
    }
    drop(sink);
    let Some(problem) = first_misfit.filter(|_| records == 0 || !order.ignores_misfits()) else {
        return Ok(records);
    };
    let help = match records {
        0 => {
            "compare the bytes with what `rowhouse key` prints, or give the design a table of its own"
        }
        _ => {
            "compare the bytes with what `rowhouse key` prints, or set other_rows = \"ignore\" if such rows are no records"
        }
    };
    Err(Error::refused(
        format!("the design does not describe the table `{}`: {problem}", table.name),
        help,
    ))
}

/// Refuses a design that lacks the salt which `rekey --salt` has given a table.
pub(super) fn check_salt(design: &Design, table: &TableDescriptor) -> Result<()> {
    let Some(salt) = plain_salt(table)? else { return Ok(()) };
    let buckets = salt.prefixes().len();
    let is_plain = design.main().key_text().starts_with("salt(") && !design.has_unique();
    if is_plain && design.salt().is_some_and(|own| own.prefixes() == salt.prefixes()) {
        return Ok(());
    }
    let name = &table.name;
    Err(Error::refused(
        format!("the rows of `{name}` are stored behind a salt that the design lacks"),
        format!(
            "run `describe {name}` again, which puts salt({buckets}) in front of the key; or take the salt away with `rekey --table {name} --salt 0`"
        ),
    ))
}
