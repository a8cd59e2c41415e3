//! Which runs to merge, and when a major compaction is due.
//!
//! Runs of like age and size are merged. Salted keys make every flush span the whole key space, so
//! levels would rewrite cold data again and again. While flushes keep coming, large merges wait until
//! the tree has too many runs, since a wider merge rewrites less for the same order. At rest the disk
//! has time, and reads get few runs.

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

/// And one that has been flushed within [`BUSY_MS`].
const MAX_BUSY_RUNS: usize = 11;
pub(crate) const BUSY_MS: Timestamp = 30_000;

/// How hard a tree's runs are merged.
#[derive(Clone, Copy)]
pub(crate) enum Pace {
    /// As soon as so many are alike.
    Eager(Option<usize>),
    /// The same up to so many bytes, and beyond that only when there are too many.
    Busy { cheap_bytes: u64 },
}

/// Picks neighbours among runs of the given sizes, newest first.
pub(crate) fn minor(sizes: &[u64], pace: Pace) -> Option<Range<usize>> {
    let (fewest, most_bytes, most_runs) = match pace {
        Pace::Eager(fewest) => (fewest.unwrap_or(MIN_MERGE), u64::MAX, MAX_RUNS),
        Pace::Busy { cheap_bytes } => (MIN_MERGE, cheap_bytes, MAX_BUSY_RUNS),
    };
    let alike_from = |start: usize| {
        let mut newer = 0;
        let joins = |&&size: &&u64| {
            let joins = newer == 0 || size <= newer + newer / 4;
            newer += size;
            joins && newer <= most_bytes
        };
        start..start + sizes[start..].iter().take(MAX_MERGE).take_while(joins).count()
    };
    let alike = (0..sizes.len()).map(alike_from).find(|alike| alike.len() >= fewest);
    let widths = (2..=sizes.len().min(MAX_MERGE)).filter(|_| sizes.len() > most_runs);
    let best = || widths.max_by(|&a, &b| gain(&sizes[..a]).total_cmp(&gain(&sizes[..b])));
    alike.or_else(|| Some(0..best()?))
}

/// The order that a merge makes for each byte that it writes: the entropy of its runs' sizes.
fn gain(sizes: &[u64]) -> f64 {
    let total = sizes.iter().sum::<u64>() as f64;
    sizes.iter().map(|&size| size as f64 / total).map(|share| -share * share.log2()).sum()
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

    /// How often a byte is rewritten.
    fn rewrites(flushes: u64, pace: Pace, most_runs: usize) -> f64 {
        let mut sizes = Vec::new();
        let mut rewritten = 0;
        for _ in 0..flushes {
            sizes.insert(0, 100);
            while let Some(picked) = minor(&sizes, pace) {
                let merged = sizes[picked.clone()].iter().sum();
                rewritten += merged;
                sizes.splice(picked, [merged]);
            }
            assert!(sizes.len() <= most_runs);
        }
        rewritten as f64 / (100 * flushes) as f64
    }

    #[test]
    fn flushes_leave_few_runs_and_rewrite_each_byte_a_few_times() {
        let busy = Pace::Busy { cheap_bytes: 100 };
        assert!(rewrites(1000, Pace::Eager(None), MAX_RUNS) <= 5.0);
        assert!(rewrites(1000, busy, MAX_BUSY_RUNS) <= 3.5);
        assert!((1..190).all(|flushes| rewrites(flushes, busy, MAX_BUSY_RUNS) < 2.0));
    }

    #[test]
    fn a_large_old_run_is_left_alone() {
        let sizes = [10, 10, 10, 10, 5000];
        assert_eq!(minor(&sizes[1..], Pace::Eager(None)), None);
        assert_eq!(minor(&sizes[1..], Pace::Eager(Some(2))), Some(0..3));
        assert_eq!(minor(&sizes, Pace::Eager(None)), Some(0..4));
        assert_eq!(minor(&sizes, Pace::Busy { cheap_bytes: 40 }), Some(0..4));
        assert_eq!(minor(&sizes, Pace::Busy { cheap_bytes: 39 }), None);
    }
}
