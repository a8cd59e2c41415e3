//! How much a range of a table holds, mostly from the files' indexes. Rows count here whether or
//! not a read would see them.

use rowhouse_model::{Bytes, KeyRange, Result, TableDescriptorExt, TimeRange};

use crate::manifest::{Table, Tree};
use crate::read::Merge;
use crate::sstable::{Access, Run, Tally};

/// With fewer blocks than this, a region's middle is found by counting its rows.
const MIN_BLOCKS_TO_HALVE: usize = 16;
/// Up to this many ranges are counted exactly in each run. With more, the errors cancel out.
const MAX_EXACT_RANGES: usize = 64;
/// A range is cut at the ends of about this many stretches of its files, or of 16 for each piece.
const STRETCHES: usize = 1024;

/// Exact to within a block at each end of each run.
pub(crate) fn file_bytes(table: &Table, range: &KeyRange) -> Result<u64> {
    let mut total = 0;
    for run in table.runs() {
        run.visit_stretches(range, u64::MAX, |_, bytes| total += bytes)?;
    }
    Ok(total)
}

pub(crate) fn memory_bytes(table: &Table, range: &KeyRange) -> u64 {
    table.trees.iter().flat_map(Tree::memtables).map(|memtable| memtable.measure(range).1).sum()
}

/// Those of the largest family. A row counts once for each run and memtable that it is in.
pub(crate) fn rows(table: &Table, ranges: &[KeyRange]) -> Result<u64> {
    let mut most = 0;
    for tree in &table.trees {
        let mut rows = 0;
        for range in ranges {
            rows += tree.memtables().map(|memtable| memtable.measure(range).0).sum::<u64>();
            for run in &tree.runs {
                rows += run.count_rows(range, ranges.len() <= MAX_EXACT_RANGES)?;
            }
        }
        most = most.max(rows);
    }
    Ok(most)
}

pub(crate) fn holds_rows(table: &Table, range: &KeyRange) -> Result<bool> {
    Ok(file_bytes(table, range)? > 0 || walk_rows(table, range, 1)?.0 > 0)
}

/// Ascending rows that cut the range's files into at most `pieces` of like size. Each has a row
/// of the range before it.
pub(crate) fn cut_points(table: &Table, range: &KeyRange, pieces: usize) -> Result<Vec<Bytes>> {
    Ok(cut(&stretches(table, range, pieces)?, pieces))
}

/// Where to split a range, unless its rows have to stay together.
pub(crate) fn middle_row(table: &Table, range: &KeyRange) -> Result<Option<Bytes>> {
    let middle = halfway(table, range)?.map(|row| row.slice_ref(table.descriptor.split_row(&row)));
    Ok(middle.filter(|middle| *middle > range.start))
}

/// A row with about half of the range before it, unless the range has only one.
fn halfway(table: &Table, range: &KeyRange) -> Result<Option<Bytes>> {
    let stretches = stretches(table, range, 2)?;
    if stretches.len() >= MIN_BLOCKS_TO_HALVE
        && let Some(middle) = cut(&stretches, 2).pop()
    {
        return Ok(Some(middle));
    }
    match walk_rows(table, range, u64::MAX)?.0 {
        0 | 1 => Ok(None),
        rows => Ok(Some(walk_rows(table, range, rows / 2 + 1)?.1.into())),
    }
}

/// The last row and the size of stretches of whole blocks that together make up the range, by row.
fn stretches(table: &Table, range: &KeyRange, pieces: usize) -> Result<Vec<(Bytes, u64)>> {
    let grain_bytes = file_bytes(table, range)? / STRETCHES.max(pieces.saturating_mul(16)) as u64;
    let mut stretches = Vec::new();
    for run in table.runs() {
        let keep = |row: &[u8], bytes| stretches.push((Bytes::copy_from_slice(row), bytes));
        run.visit_stretches(range, grain_bytes, keep)?;
    }
    stretches.sort_unstable();
    Ok(stretches)
}

fn cut(stretches: &[(Bytes, u64)], pieces: usize) -> Vec<Bytes> {
    let piece_bytes = stretches.iter().map(|(_, bytes)| bytes).sum::<u64>() / pieces.max(1) as u64;
    let mut points = Vec::<Bytes>::new();
    let mut so_far = 0;
    for (row, bytes) in stretches {
        so_far += bytes;
        let next = points.len() + 1;
        let last = points.last().unwrap_or(&stretches[0].0);
        if next < pieces && so_far >= next as u64 * piece_bytes && row > last {
            points.push(row.clone());
        }
    }
    points
}

/// Steps over up to `limit` rows, and returns how many there were and the last of them.
fn walk_rows(table: &Table, rows: &KeyRange, limit: u64) -> Result<(u64, Vec<u8>)> {
    let runs: Vec<Run> = table.runs().cloned().collect();
    let tally = &Tally::default();
    let access = Access { rows, times: TimeRange::ALL, fill_cache: false, tally };
    let mut merge =
        Merge::over(table.trees.iter().flat_map(Tree::memtables), &runs, access, false)?;
    let mut count = 0;
    let mut last = Vec::new();
    while let Some(row) = merge.next_row().filter(|row| count < limit && rows.ends_after(row)) {
        row.clone_into(&mut last);
        count += 1;
        merge.select_next_row();
        merge.leave_row()?;
    }
    Ok((count, last))
}
