//! How far the order of a key gives the order that a query wants.

use std::cmp::{Ordering, Reverse};

use rowhouse_types::{Clock, Period, Value, ValueExt};

use super::condition::Case;
use super::domain::Domain;
use super::spans::numbers;
use crate::cells::KeyOrder;
use crate::field::Field;
use crate::key::{Absence, Codec, End, Numbering, Segment, Term};

/// One term of an `ORDER BY`, with missing values lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SortKey {
    /// The field's place.
    pub field: usize,
    /// The period of the field that counts, if not its whole value.
    pub period: Option<Period>,
    /// Highest first.
    pub descending: bool,
}

/// The order in which a route's records come.
///
/// Records that [`compare`](Sorted::compare) equal form a *run*. Runs come in the wanted order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sorted {
    pub(super) ranks: Vec<Rank>,
    /// How many of the wanted terms are met in full.
    pub(super) met: usize,
    /// Whether all are, so that no run needs sorting.
    pub complete: bool,
    /// Whether every stream is read backwards, from its last range and in a wide row its last record.
    pub reversed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Rank {
    pub field: usize,
    pub clock: Option<Clock>,
    pub descending: bool,
}

impl Sorted {
    /// Which of two records comes first.
    pub fn compare(&self, a: &[Value<'_>], b: &[Value<'_>]) -> Ordering {
        let by = |rank: &Rank| {
            let a = &a[rank.field];
            let b = &b[rank.field];
            let order = match &rank.clock {
                Some(clock) => {
                    a.ordinal().map(|n| clock.number(n)).cmp(&b.ordinal().map(|n| clock.number(n)))
                }
                None => a.compare(b),
            };
            if rank.descending { order.reverse() } else { order }
        };
        self.ranks.iter().map(by).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// The period by which the first term that is not met is ordered at least.
    pub fn unmet_period(&self) -> Option<Period> {
        let last = self.ranks.last().filter(|_| self.ranks.len() > self.met)?;
        last.clock.as_ref().map(Clock::period)
    }
}

/// Matches the parts of a key with the terms of an order.
pub(super) struct Matcher<'a> {
    pub order: &'a KeyOrder,
    /// The values of each key field over all cases.
    pub hull: &'a Case,
    pub wanted: &'a [SortKey],
}

/// What one part does for one term.
enum Fit {
    /// It has the term's order, and parts after it order equal terms.
    Exact,
    /// It has the term's order, and more besides.
    Finer,
    /// It has the order of a longer period.
    Coarser(Clock),
}

impl Matcher<'_> {
    /// Each order that the key gives once its first so many parts are fixed, the best first.
    pub(super) fn candidates(&self) -> Vec<(usize, Sorted)> {
        let segments: Vec<&Segment> = self.order.segments().collect();
        let row_parts = self.order.row_key().segments().len();
        // Streams are made of rows, so parts of the qualifier cannot be enumerated.
        let reachable = |start: &usize| {
            segments[row_parts.min(*start)..*start].iter().all(|part| self.is_constant(part))
        };
        let starts = (0..segments.len()).filter(reachable);
        let mut found: Vec<_> = starts
            .filter_map(|start| {
                Some((start.min(row_parts), self.starting_with(&segments[start..])?))
            })
            .collect();
        found.sort_by_key(|(_, sorted)| Reverse((sorted.met, sorted.unmet_period())));
        found
    }

    fn starting_with(&self, segments: &[&Segment]) -> Option<Sorted> {
        let mut sorted = Sorted::default();
        for (index, segment) in segments.iter().enumerate() {
            let Some(key) = self.wanted.get(sorted.met) else { break };
            if index > 0 && self.is_constant(segment) {
                continue;
            }
            let Some((fit, descending)) = self.fit(segment, key) else { break };
            let reversed = descending != key.descending;
            if index > 0 && reversed != sorted.reversed {
                break;
            }
            let clock =
                if let Fit::Coarser(clock) = &fit { Some(clock.clone()) } else { self.clock(key) };
            sorted.reversed = reversed;
            sorted.ranks.push(Rank { field: key.field, clock, descending: key.descending });
            sorted.met += usize::from(!matches!(fit, Fit::Coarser(_)));
            if matches!(fit, Fit::Finer) {
                break;
            }
        }
        sorted.complete = sorted.met == self.wanted.len();
        (!sorted.ranks.is_empty()).then_some(sorted)
    }

    fn field(&self, key: &SortKey) -> &Field {
        &self.order.fields[key.field]
    }

    fn clock(&self, key: &SortKey) -> Option<Clock> {
        key.period.map(|period| Clock::local(period, self.field(key).ty(), self.field(key).zone()))
    }

    fn is_constant(&self, segment: &Segment) -> bool {
        let fixed = |leaf: &Term| {
            leaf.source().is_some_and(|field| self.hull[&field.index].size(leaf.clock()) == Some(1))
        };
        !matches!(segment.term, Term::Salt(_) | Term::Random(_) | Term::Unique { .. })
            && segment.term.leaves().into_iter().all(fixed)
    }

    /// How a part serves a term, and whether its bytes descend as the field rises.
    fn fit(&self, segment: &Segment, key: &SortKey) -> Option<(Fit, bool)> {
        let (leaf, flipped) = match &segment.term {
            Term::MaxMinus(inner) => (&**inner, true),
            term => (term, false),
        };
        let own = match leaf {
            Term::Ordinal(_) | Term::Calendar(_) | Term::Raw(_) => None,
            Term::Period(_, clock, Numbering::Count | Numbering::Label) => {
                leaf.whole_field().is_none().then_some(clock)
            }
            _ => return None,
        };
        let domain = self
            .hull
            .get(&key.field)
            .filter(|_| leaf.source().is_some_and(|field| field.index == key.field))?;
        let fit =
            self.fit_periods(own, key, domain).filter(|_| keeps_order(segment, domain, flipped))?;
        Some((fit, segment.descending != flipped))
    }

    /// Whether the periods of `own` come in the order of `key`, and none splits its equal values.
    pub(super) fn nests(&self, own: &Clock, key: &SortKey) -> bool {
        let fit =
            self.hull.get(&key.field).and_then(|domain| self.fit_periods(Some(own), key, domain));
        fit.is_some_and(|fit| !matches!(fit, Fit::Finer))
    }

    /// A clock change can make periods repeat, or cut across those of another unit.
    fn fit_periods(&self, own: Option<&Clock>, key: &SortKey, domain: &Domain) -> Option<Fit> {
        let first = domain.number_ranges().next();
        let last = domain.number_ranges().last();
        let steady = |clock: &Clock| {
            first
                .zip(last)
                .is_none_or(|((first, _), (_, last))| clock.never_steps_back(first, last))
        };
        let fixed_zone = self.field(key).zone().fixed_offset_ms().is_some();
        match (own, self.clock(key)) {
            (None, None) => Some(Fit::Exact),
            (None, Some(wanted)) => steady(&wanted).then_some(Fit::Finer),
            (Some(own), None) => steady(own).then(|| Fit::Coarser(own.clone())),
            (Some(own), Some(wanted))
                if fixed_zone || !own.ignores_whole_hours() && own.zone() == wanted.zone() =>
            {
                Some(match own.period().cmp(&wanted.period()) {
                    Ordering::Less => Fit::Coarser(own.clone()),
                    Ordering::Equal => Fit::Exact,
                    Ordering::Greater => Fit::Finer,
                })
            }
            _ => None,
        }
    }
}

/// Whether the segment's bytes sort as its term does, with a missing value as the lowest.
fn keeps_order(segment: &Segment, domain: &Domain, flipped: bool) -> bool {
    let followed_by_less_than = |byte: u8| match segment.end {
        End::Before(tail) => tail == 0,
        _ => segment.trailer.first().is_some_and(|first| *first < byte),
    };
    let present = match segment.codec {
        Codec::Bare => followed_by_less_than(1) && segment.trailer.len() <= 1,
        Codec::Foreign(foreign) => foreign.keeps_order(),
        Codec::Signed(_) => numbers(&segment.term, domain).is_some_and(|ranges| {
            ranges.iter().all(|(first, _)| *first >= 0) || ranges.iter().all(|(_, last)| *last < 0)
        }),
        _ => true,
    };
    let missing = match (segment.absence, segment.codec) {
        _ if !domain.missing => true,
        _ if segment.is_phoenix() => !segment.descending,
        (Absence::Empty, Codec::Digits(_)) => {
            segment.descending == flipped && followed_by_less_than(b'0')
        }
        _ => !flipped,
    };
    present && missing
}
