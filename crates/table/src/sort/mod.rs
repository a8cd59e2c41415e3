//! An external sort that all cores fill and all cores drain.
//!
//! - Each thread fills a [`Sorter`] of its own. It sorts runs small enough for the core's cache,
//!   and merges them into one run on disk whenever they outgrow its share of memory.
//! - Runs are cut into blocks whose first keys are kept, so a merge can start anywhere. [`Sorted`]
//!   uses that to give each thread a range of its own. No row is ever in two ranges.
//! - Spill files have no name, so nothing is left of them when the process dies.

mod entry;
mod merge;
mod run;
mod sorter;
#[cfg(test)]
mod tests;

use std::io;

pub use entry::Entry;
pub use merge::Merge;
use run::Run;
pub use sorter::Sorter;

/// The entries of some sorters, ready to be read in order.
#[derive(Default)]
pub struct Sorted {
    runs: Vec<Run>,
}

/// The rows of one table from `start` up to `stop`, or to its end.
#[derive(Clone, Debug)]
pub struct Range {
    /// The table's number among those that are sorted.
    pub table: u16,
    /// The first row.
    pub start: Vec<u8>,
    /// The row after the last.
    pub stop: Option<Vec<u8>>,
}

impl Range {
    /// All rows of a table.
    pub fn whole(table: u16) -> Self {
        Self { table, start: Vec::new(), stop: None }
    }
}

/// Less than this is not worth a thread and a file of its own.
const LEAST_BLOCKS_IN_RANGE: usize = 32;

impl Sorted {
    /// Finishes the sorters and takes their runs.
    pub fn from_sorters(sorters: impl IntoIterator<Item = Sorter>) -> io::Result<Self> {
        let mut runs = Vec::new();
        for sorter in sorters {
            runs.extend(sorter.finish()?);
        }
        Ok(Self { runs })
    }

    pub(crate) fn entries(&self) -> u64 {
        self.runs.iter().map(Run::entries).sum()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.runs.iter().map(Run::bytes).sum()
    }

    /// Cuts a table's rows into at most `most` ranges of about equal size.
    pub(crate) fn ranges(&self, table: u16, most: usize) -> Vec<Range> {
        let mut firsts: Vec<_> = self.runs.iter().flat_map(|run| run.first_rows(table)).collect();
        firsts.sort_unstable();
        let count = most.min(firsts.len() / LEAST_BLOCKS_IN_RANGE).max(1);
        let mut cuts: Vec<_> = (1..count).map(|n| firsts[n * firsts.len() / count]).collect();
        cuts.dedup();
        let starts = std::iter::once(&[][..]).chain(cuts.iter().copied());
        let stops = cuts.iter().map(|cut| Some(cut.to_vec())).chain([None]);
        starts
            .zip(stops)
            .map(|(start, stop)| Range { table, start: start.to_vec(), stop })
            .collect()
    }

    /// Reads a range in order.
    pub fn merge(&self, range: &Range) -> io::Result<Merge<'_>> {
        Merge::new(&self.runs, Some(range.clone()))
    }

    /// Whether any entry is of this row.
    pub(crate) fn holds(&self, table: u16, row: &[u8]) -> io::Result<bool> {
        let range = Range { table, start: row.to_vec(), stop: Some([row, &[0]].concat()) };
        Ok(self.merge(&range)?.next()?.is_some())
    }

    /// Between `least` and twice as many rows of a table at even steps, or all if it has fewer.
    pub(crate) fn sample(&self, table: u16, least: usize) -> io::Result<Vec<Vec<u8>>> {
        let mut merge = self.merge(&Range::whole(table))?;
        let mut rows = Vec::new();
        let mut seen = 0_u64;
        let mut step = 1;
        while let Some(entry) = merge.next()? {
            if seen.is_multiple_of(step) {
                rows.push(entry.row.to_vec());
                if rows.len() == 2 * least {
                    rows = rows.into_iter().step_by(2).collect();
                    step *= 2;
                }
            }
            seen += 1;
        }
        Ok(rows)
    }
}
