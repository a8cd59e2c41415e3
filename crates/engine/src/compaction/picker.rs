//! Which runs to merge, and when a major compaction is due.
//!
//! Runs of like age and size are merged. Salted keys make every flush span the whole key space, so
//! levels would rewrite cold data again and again; this rewrites a byte about once each time that
//! the data around it has doubled or more.

use std::ops::Range;

use rowhouse_model::Timestamp;

use crate::hash::xxh3_seeded;
use crate::manifest::Tree;

/// By default, fewer runs are not worth a merge unless the tree has too many.
const MIN_MERGE: usize = 4;
/// Or unless it is asked for.
pub(crate) const MIN_REQUESTED_MERGE: usize = 3;
const MAX_MERGE: usize = 32;
/// The most runs that a tree at rest has.
pub(crate) const MAX_RUNS: usize = 8;

/// Picks neighbours among runs of the given sizes, newest first.
pub(crate) fn minor(sizes: &[u64], fewest: Option<usize>) -> Option<Range<usize>> {
    let alike_from = |start: usize| {
        let mut newer = 0;
        let joins = |&&size: &&u64| {
            let joins = newer == 0 || size <= newer + newer / 4;
            newer += size;
            joins
        };
        start..start + sizes[start..].iter().take(MAX_MERGE).take_while(joins).count()
    };
    let fewest = fewest.unwrap_or(MIN_MERGE);
    if let Some(alike) = (0..sizes.len()).map(alike_from).find(|alike| alike.len() >= fewest) {
        return Some(alike);
    }
    let excess = sizes.len().checked_sub(MAX_RUNS).filter(|&excess| excess > 0)?;
    let width = (excess + 1).min(MAX_MERGE);
    let totals = sizes.windows(width).map(|window| window.iter().sum::<u64>());
    totals.enumerate().min_by_key(|(_, total)| *total).map(|(start, _)| start..start + width)
}

/// Between a half and one and a half periods after the last, so that trees made together are not
/// compacted together.
pub(crate) fn next_major(tree: &Tree, period_ms: u64) -> Timestamp {
    let last = tree.last_major.unwrap_or(tree.created);
    let jitter = xxh3_seeded(&last.to_le_bytes(), tree.id.0) % period_ms;
    last.saturating_add_unsigned(period_ms / 2).saturating_add_unsigned(jitter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thousand_flushes_leave_few_runs_and_rewrite_each_byte_a_few_times() {
        let mut sizes = Vec::new();
        let mut rewritten = 0;
        for _ in 0..1000 {
            sizes.insert(0, 100);
            while let Some(picked) = minor(&sizes, None) {
                let merged = sizes[picked.clone()].iter().sum();
                rewritten += merged;
                sizes.splice(picked, [merged]);
            }
            assert!(sizes.len() <= MAX_RUNS);
        }
        assert!(rewritten <= 7 * 1000 * 100, "{rewritten}");
    }

    #[test]
    fn a_large_old_run_is_left_alone() {
        assert_eq!(minor(&[10, 10, 10, 5000], None), None);
        assert_eq!(minor(&[10, 10, 10, 5000], Some(2)), Some(0..3));
        assert_eq!(minor(&[10, 10, 10, 10, 5000], None), Some(0..4));
    }
}
