//! Where the next row is that a filter on row keys can pass.

use bytes::Bytes;

use crate::KeyRange;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum RowHint {
    Enter,
    Skip,
    /// The next such row is at or above this key; in a reversed scan, below it.
    Seek(Bytes),
    Done,
}

/// The same keys, as sorted ranges that do not touch.
pub(super) fn disjoint(ranges: &[KeyRange]) -> Vec<KeyRange> {
    let mut sorted: Vec<_> = ranges.iter().filter(|range| !range.is_empty()).collect();
    sorted.sort_by_key(|range| &range.start);
    let mut merged: Vec<KeyRange> = Vec::new();
    for range in sorted {
        match merged.last_mut() {
            Some(last) if last.stop.is_empty() => break,
            Some(last) if range.start <= last.stop => {
                if range.ends_after(&last.stop) {
                    last.stop = range.stop.clone();
                }
            }
            _ => merged.push(range.clone()),
        }
    }
    merged
}

/// `ranges` must be [`disjoint`].
pub(super) fn in_ranges(ranges: &[KeyRange], row: &[u8], reversed: bool) -> RowHint {
    let (below, rest) = ranges.split_at(ranges.partition_point(|range| !range.ends_after(row)));
    let target = match rest.first() {
        Some(range) if range.contains(row) => return RowHint::Enter,
        _ if reversed => below.last().map(|range| &range.stop),
        above => above.map(|range| &range.start),
    };
    target.cloned().map_or(RowHint::Done, RowHint::Seek)
}

/// A row fits a pattern if they agree over the shorter of their lengths.
pub(super) fn fuzzy(patterns: &[Vec<Option<u8>>], row: &[u8], reversed: bool) -> RowHint {
    let mut nearest: Option<Vec<u8>> = None;
    for pattern in patterns {
        let differs = |(index, (&want, &byte)): (usize, (&Option<u8>, &u8))| {
            want.filter(|&want| want != byte).map(|want| (index, want))
        };
        let Some((at, want)) = pattern.iter().zip(row).enumerate().find_map(differs) else {
            return RowHint::Enter;
        };
        let then = |length: usize, byte: u8| [&row[..length], &[byte]].concat();
        let target = match (reversed, row[at] < want) {
            (false, true) => Some(then(at, want)),
            // Too high here, so carry into the last free byte that can grow.
            (false, false) => (0..at)
                .rfind(|&index| pattern[index].is_none() && row[index] < u8::MAX)
                .map(|index| then(index, row[index] + 1)),
            // Too low here, and so is every longer key with this start.
            (true, true) => (at > 0).then(|| then(at, 0)),
            (true, false) => Some(then(at, want + 1)),
        };
        let both = nearest.into_iter().chain(target);
        nearest = if reversed { both.max() } else { both.min() };
    }
    nearest.map_or(RowHint::Done, |key| RowHint::Seek(key.into()))
}
