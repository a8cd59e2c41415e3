//! Reads of single rows: for callers, and for the writes that depend on what is stored.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rowhouse_model::filter::{Evaluator, RowVerdict};
use rowhouse_model::{
    Budget, Bytes, Cell, Filter, FilterExt, KeyRange, ReadStats, Result, RowSink, Selection,
    TimeRange, Timestamp, check_row,
};

use super::output::Output;
use super::row::{RowEnd, RowReader};
use super::{Merge, View, family};
use crate::entry::{Entry, KeyBuf, Place};
use crate::manifest::{Table, Tree, TreeId};
use crate::memtable::{MemoryCursor, Memtable};
use crate::sstable::{Access, Probe, RunCursor, Tally};

/// What a write needs to know of a stored cell.
pub(crate) struct Found {
    pub(crate) timestamp: Timestamp,
    pub(crate) ttl_ms: Option<u64>,
    pub(crate) value: Vec<u8>,
}

struct Get<'a> {
    table: &'a Table,
    selection: &'a Selection,
    view: View,
    memory_only: bool,
    /// Cells that are not yet in their trees.
    pending: &'a [(TreeId, Arc<Memtable>)],
}

pub(crate) fn read_rows(
    table: &Table,
    rows: &[&[u8]],
    selection: &Selection,
    view: View,
    sink: &mut dyn RowSink,
) -> Result<ReadStats> {
    rows.iter().try_for_each(|row| check_row(row))?;
    let stats = Get::new(table, selection, view).run(rows, sink, Budget::UNLIMITED)?;
    for row in rows.iter().filter(|_| !selection.is_part_of_write) {
        table.regions.holding(row).reads.fetch_add(1, Ordering::Relaxed);
    }
    Ok(stats)
}

/// Reads a row as if its trees had the `pending` cells too.
pub(crate) fn read_pending(
    table: &Table,
    pending: &[(TreeId, Arc<Memtable>)],
    row: &[u8],
    selection: &Selection,
    view: View,
    sink: &mut dyn RowSink,
) -> Result<()> {
    Get { pending, ..Get::new(table, selection, view) }
        .run(&[row], sink, Budget::UNLIMITED)
        .map(drop)
}

/// The first `count` selected cells of a row.
pub(crate) fn cells_of(
    table: &Table,
    row: &[u8],
    selection: &Selection,
    count: usize,
    view: View,
) -> Result<Vec<Found>> {
    Get::new(table, selection, view).first_cells(row, count)
}

pub(crate) fn newest_cell(
    table: &Table,
    row: &[u8],
    family: &Bytes,
    qualifier: &Bytes,
    range: TimeRange,
    view: View,
) -> Result<Option<Found>> {
    let runs = &table.tree(family)?.runs;
    let selection = &Selection::all().column(family.clone(), qualifier.clone()).during(range);
    // Clients choose timestamps, so the files can be left unread only if all of theirs are lower.
    let in_memory =
        Get { memory_only: true, ..Get::new(table, selection, view) }.first_cells(row, 1)?.pop();
    match in_memory {
        Some(found) if runs.iter().all(|run| run.times().newest < found.timestamp) => {
            Ok(Some(found))
        }
        _ => Ok(cells_of(table, row, selection, 1, view)?.pop()),
    }
}

/// Shows `visit` the newest tombstone of a row's family and the newest entry of each of `columns`,
/// or of all, if they are no older than `times`. It sees every commit, and heeds no tombstone or TTL.
pub(crate) fn newest_entries(
    tree: &Tree,
    row: &[u8],
    columns: Option<&[&[u8]]>,
    times: TimeRange,
    mut visit: impl FnMut(&Entry<'_>),
) -> Result<()> {
    let access =
        Access { rows: &KeyRange::all(), times, fill_cache: true, tally: &Tally::default() };
    let mut merge = Merge::default();
    merge.find(tree.memtables(), &tree.runs, access, &Probe::new(row, None))?;
    if !merge.has_row() {
        return Ok(());
    }
    merge.enter_row();
    let mut offer = |entry: Entry<'_>| {
        if entry.stamp.timestamp >= times.from {
            visit(&entry);
        }
    };
    merge.entry().filter(|entry| entry.kind.covers_family()).map(&mut offer);
    if let Some(columns) = columns {
        for &column in columns {
            merge.seek_entry(Place::before_column(column))?;
            merge.entry().filter(|entry| entry.qualifier == column).map(&mut offer);
        }
        return Ok(());
    }
    merge.seek_entry(Place::before_column(b""))?;
    while let Some(entry) = merge.entry() {
        let column = KeyBuf::from_slice(entry.qualifier);
        offer(entry);
        merge.seek_entry(Place::after_column(&column))?;
    }
    Ok(())
}

/// Puts the blocks in which a row starts into the cache, unless the row was written lately.
pub(crate) fn warm_row(table: &Table, row: &[u8], family: Option<&[u8]>) -> Result<()> {
    let rows = &KeyRange::all();
    let tally = &Tally::default();
    let probe = Probe::new(row, None);
    let access = Access { rows, times: TimeRange::ALL, fill_cache: true, tally };
    for tree in table.trees.iter().filter(|tree| family.is_none_or(|name| tree.family == name)) {
        let is_cold = !tree.runs.is_empty() && !MemoryCursor::new(&tree.active).find(row);
        if is_cold && tree.settings.cache_blocks {
            tree.runs
                .iter()
                .try_for_each(|run| RunCursor::new(run, access).find(&probe).map(drop))?;
        }
    }
    Ok(())
}

struct FirstCells {
    cells: Vec<Found>,
    count: usize,
}

impl FirstCells {
    fn keep(&mut self, cell: &Cell<'_>, ttl_ms: Option<u64>) {
        if self.cells.len() < self.count {
            let value = cell.value.to_vec();
            self.cells.push(Found { timestamp: cell.timestamp, ttl_ms, value });
        }
    }
}

impl RowSink for FirstCells {
    fn cell(&mut self, cell: &Cell<'_>) {
        self.keep(cell, None);
    }

    fn expiring_cell(&mut self, cell: &Cell<'_>, ttl_ms: u64) {
        self.keep(cell, Some(ttl_ms));
    }

    fn end_row(&mut self, _row: &[u8]) {}
}

impl<'a> Get<'a> {
    #[inline]
    fn new(table: &'a Table, selection: &'a Selection, view: View) -> Self {
        Self { table, selection, view, memory_only: false, pending: &[] }
    }
    fn first_cells(&self, row: &[u8], count: usize) -> Result<Vec<Found>> {
        let mut first = FirstCells { cells: Vec::new(), count };
        let mut budget = Budget::UNLIMITED;
        budget.cells = count as u64;
        budget.split_rows = true;
        self.run(&[row], &mut first, budget)?;
        Ok(first.cells)
    }

    fn run(&self, rows: &[&[u8]], sink: &mut dyn RowSink, budget: Budget) -> Result<ReadStats> {
        let everywhere = KeyRange::all();
        let tally = Tally::default();
        let filter = self.selection.filter.as_ref();
        let mut families = family::plan(self.table, self.selection, self.view)?;
        let mut out = Output::new(sink, budget, filter.is_some_and(Filter::judges_whole_rows));
        let mut reader = RowReader::default();
        let mut stats = ReadStats::default();
        for row in rows {
            reader.filter =
                filter.map(|filter| Evaluator::new(filter, false, self.view.seed_for(row)));
            if let Some(filter) = &mut reader.filter
                && filter.start_row(row)? != RowVerdict::Enter
            {
                continue;
            }
            for family::FamilyRead { rules, merge } in &mut families {
                let runs = if self.memory_only { &[] } else { &rules.tree.runs[..] };
                let probe = Probe::new(row, rules.qualifiers);
                let access = rules.access(&everywhere, &tally);
                let pending = self.pending.iter().filter(|(tree, _)| *tree == rules.tree.id);
                let memtables = rules.tree.memtables().chain(pending.map(|(_, cells)| &**cells));
                merge.find(memtables, runs, access, &probe)?;
            }
            if families.iter().any(|family| family.merge.has_row()) {
                stats.rows_scanned += 1;
                stats.rows_filtered +=
                    u64::from(reader.read(row, &mut families, &mut out)? == RowEnd::Empty);
            }
        }
        Ok(tally.added_to(stats))
    }
}
