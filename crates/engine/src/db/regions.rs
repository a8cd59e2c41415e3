//! Splits regions that have grown, and merges those that a TTL has emptied.

use rowhouse_model::{Bytes, KeyRange, Result, Timestamp};

use super::Database;
use super::scheduler::Maintenance;
use crate::manifest::Table;
use crate::measure::{file_bytes, holds_rows, middle_row};
use crate::sstable::Run;

/// Merges each region that an expiry has just emptied into a neighbour. A region that held nothing
/// before, such as a fresh pre-split, neither merges nor is merged into.
pub(super) fn merge_emptied(before: &Table, table: &mut Table, now: Timestamp) -> Result<()> {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        Unused,
        Emptied,
        Used,
    }
    let state = |range| {
        Ok(match holds_rows(table, &range)? {
            true => State::Used,
            false if holds_rows(before, &range)? => State::Emptied,
            false => State::Unused,
        })
    };
    let mut states = table.regions.ranges().map(state).collect::<Result<Vec<_>>>()?;
    for right in (1..states.len()).rev() {
        states[right - 1] = match (states[right - 1], states[right]) {
            (State::Emptied, State::Emptied) => State::Emptied,
            (State::Emptied, State::Used) | (State::Used, State::Emptied) => State::Used,
            _ => continue,
        };
        table.regions.merge(right - 1..right + 1, now);
    }
    Ok(())
}

impl Database {
    pub(crate) fn split_large_regions(&self) -> Result<()> {
        if !self.scheduler.is_on(Maintenance::Splits) {
            return Ok(());
        }
        for table in self.catalog().tables.values().filter(|table| table.settings.auto_split) {
            let limit = table.settings.region_bytes.unwrap_or(self.options.sizes.region_bytes);
            if table.runs().map(Run::bytes).sum::<u64>() <= limit
                || table.runs().any(Run::is_damaged)
            {
                continue;
            }
            let mut ranges: Vec<_> = table.regions.ranges().collect();
            let mut splits = Vec::new();
            while let Some(range) = ranges.pop() {
                if file_bytes(table, &range)? > limit
                    && let Some(middle) = middle_row(table, &range)?
                {
                    ranges.push(KeyRange::new(range.start, middle.clone()));
                    ranges.push(KeyRange::new(middle.clone(), range.stop));
                    splits.push(middle);
                }
            }
            if !splits.is_empty() {
                self.apply_splits(table, &splits)?;
            }
        }
        Ok(())
    }

    /// Does nothing if the regions have changed since the splits were chosen.
    fn apply_splits(&self, table: &Table, splits: &[Bytes]) -> Result<()> {
        let now = self.now();
        self.edit(|catalog| match catalog.table_mut(table.name()) {
            Ok(current) if current.regions.is_same(&table.regions) => {
                splits.iter().try_for_each(|split| current.regions.split(split, now))
            }
            _ => Ok(()),
        })
    }
}
