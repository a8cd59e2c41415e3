//! The values that one field may have, as a set of intervals.

use std::borrow::Cow;

use rowhouse_model::KeyRange;
use rowhouse_types::{Clock, Type, TypeExt, Value};

/// A place among the values of a type: an ordinal, or the bytes of text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Point {
    Number(i128),
    Bytes(Vec<u8>),
    /// After all bytes.
    End,
}

impl Point {
    pub(super) fn next(&self) -> Point {
        match self {
            Point::Number(n) => Point::Number(n + 1),
            Point::Bytes(bytes) => Point::Bytes([bytes, &[0][..]].concat()),
            Point::End => Point::End,
        }
    }

    /// The lowest point above all bytes that start with `prefix`.
    pub(super) fn after_prefix(prefix: &[u8]) -> Point {
        let stop = KeyRange::prefix(prefix).stop;
        if stop.is_empty() { Point::End } else { Point::Bytes(stop.into()) }
    }
}

/// A set of values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Domain {
    pub ty: Type,
    pub missing: bool,
    /// Half-open, in order, neither empty nor overlapping. Neighbours stay apart, so that a list
    /// of values is still seen as one.
    pub intervals: Vec<(Point, Point)>,
    /// What the text of every present value ends with.
    pub suffix: String,
}

impl Domain {
    /// The present values in any of `intervals`.
    pub(super) fn of(ty: Type, intervals: impl IntoIterator<Item = (Point, Point)>) -> Domain {
        let (first, end) = Domain::bounds(ty);
        let clamp = |(from, to): (Point, Point)| (from.max(first.clone()), to.min(end.clone()));
        let mut sorted: Vec<_> =
            intervals.into_iter().map(clamp).filter(|(from, to)| from < to).collect();
        sorted.sort();
        sorted.dedup_by(|later, earlier| {
            let overlaps = later.0 < earlier.1;
            if overlaps && later.1 > earlier.1 {
                earlier.1 = later.1.clone();
            }
            overlaps
        });
        Domain { ty, missing: false, intervals: sorted, suffix: String::new() }
    }

    pub(super) fn present(ty: Type) -> Domain {
        Domain::of(ty, [Domain::bounds(ty)])
    }

    pub(super) fn only_missing(ty: Type) -> Domain {
        Domain { missing: true, ..Domain::of(ty, []) }
    }

    pub(super) fn ordinals(ty: Type, first: i128, last: i128) -> Domain {
        Domain::of(ty, [(Point::Number(first), Point::Number(last + 1))])
    }

    /// Empty text is missing, so the lowest text is a zero byte.
    pub(super) fn bounds(ty: Type) -> (Point, Point) {
        match ty.ordinals() {
            Some((first, last)) => (Point::Number(first), Point::Number(last + 1)),
            None => (Point::Bytes(vec![0]), Point::End),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.missing && self.intervals.is_empty()
    }

    /// Whether the set reaches both ends of its type and has only single values left out.
    pub(super) fn is_nearly_everything(&self) -> bool {
        let (first, end) = Domain::bounds(self.ty);
        let reaches = self.intervals.first().is_some_and(|(from, _)| *from == first)
            && self.intervals.last().is_some_and(|(_, to)| *to == end);
        reaches
            && self.suffix.is_empty()
            && self.intervals.windows(2).all(|pair| pair[0].1.next() >= pair[1].0)
    }

    /// How many separate pieces the set was given in.
    pub(super) fn pieces(&self) -> usize {
        self.intervals.len() + usize::from(self.missing)
    }

    /// The same set with the gaps between its intervals filled.
    pub(super) fn filled(&self) -> Domain {
        let ends = self.intervals.first().zip(self.intervals.last());
        let intervals = ends.map(|((from, _), (_, to))| (from.clone(), to.clone()));
        Domain { intervals: Vec::from_iter(intervals), suffix: self.suffix.clone(), ..*self }
    }

    /// The first and last ordinal of each interval; none for text.
    pub(super) fn number_ranges(&self) -> impl Iterator<Item = (i128, i128)> {
        self.intervals.iter().filter_map(|interval| match interval {
            (Point::Number(first), Point::Number(end)) => Some((*first, end - 1)),
            _ => None,
        })
    }

    pub(super) fn union(&self, other: &Domain) -> Domain {
        let intervals = self.intervals.iter().chain(&other.intervals).cloned();
        let suffix = if self.suffix == other.suffix { self.suffix.clone() } else { String::new() };
        Domain { missing: self.missing || other.missing, suffix, ..Domain::of(self.ty, intervals) }
    }

    pub(super) fn intersection(&self, other: &Domain) -> Domain {
        let mut intervals = Vec::new();
        for (from, to) in &self.intervals {
            let first = other.intervals.partition_point(|(_, end)| end <= from);
            let overlapping = other.intervals[first..].iter().take_while(|(start, _)| start < to);
            intervals.extend(
                overlapping.map(|(start, end)| (start.max(from).clone(), end.min(to).clone())),
            );
        }
        let suffix =
            if self.suffix.len() < other.suffix.len() { &other.suffix } else { &self.suffix };
        Domain {
            ty: self.ty,
            missing: self.missing && other.missing,
            intervals,
            suffix: suffix.clone(),
        }
    }

    /// The present values that are not in the intervals.
    pub(super) fn complement(&self) -> Domain {
        let (first, end) = Domain::bounds(self.ty);
        let starts = std::iter::once(first).chain(self.intervals.iter().map(|(_, to)| to.clone()));
        let stops = self.intervals.iter().map(|(from, _)| from.clone()).chain([end]);
        Domain::of(self.ty, starts.zip(stops))
    }

    /// Cuts the set into single values, or with a clock into runs within one period; `None` if
    /// that makes more than `limit` sets.
    pub(super) fn split(&self, clock: Option<&Clock>, limit: usize) -> Option<Vec<Domain>> {
        if self.size(clock)? > limit as u128 {
            return None;
        }
        let mut parts: Vec<Domain> =
            self.missing.then(|| Domain::only_missing(self.ty)).into_iter().collect();
        for (from, to) in &self.intervals {
            let mut start = from.clone();
            while start < *to {
                let stop = match (&start, clock) {
                    (Point::Number(n), Some(clock)) => {
                        Point::Number(clock.run_end(*n) + 1).min(to.clone())
                    }
                    _ => start.next(),
                };
                parts.push(Domain::of(
                    self.ty,
                    [(std::mem::replace(&mut start, stop.clone()), stop)],
                ));
            }
        }
        (parts.len() <= limit).then_some(parts)
    }

    /// How many values, or periods of a clock, the set has; `None` if there is no end to them.
    pub(super) fn size(&self, clock: Option<&Clock>) -> Option<u128> {
        let size = |interval: &(Point, Point)| match (interval, clock) {
            ((Point::Number(first), Point::Number(end)), Some(clock)) => {
                let (lowest, highest) = clock.numbers(*first, end - 1);
                Some(u128::from(highest.abs_diff(lowest)) + 1)
            }
            ((Point::Number(first), Point::Number(end)), None) => Some(end.abs_diff(*first)),
            ((from, to), _) => (from.next() == *to).then_some(1),
        };
        self.intervals
            .iter()
            .try_fold(u128::from(self.missing), |sum, interval| sum.checked_add(size(interval)?))
    }

    /// The lowest present value, or else a missing one.
    pub(super) fn sample(&self) -> Value<'static> {
        match self.intervals.first() {
            Some((Point::Number(n), _)) => self.ty.value_at(*n).unwrap_or_default(),
            Some((Point::Bytes(bytes), _)) if self.ty == Type::Bytes => {
                Value::Bytes(Cow::Owned(bytes.clone()))
            }
            Some((Point::Bytes(bytes), _)) => String::from_utf8_lossy(bytes).into_owned().into(),
            _ => Value::Missing,
        }
    }
}
