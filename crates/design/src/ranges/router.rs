//! Puts a route together from the walks of every case through every period table.

use rowhouse_types::TypeExt;
use std::collections::BTreeMap;
use std::sync::Arc;

use easy_ext::ext;
use rowhouse_model::KeyRange;

use super::condition::{Case, both, filled, hull, listed};
use super::domain::Domain;
use super::order::{Matcher, Rank};
use super::spans::merged;
use super::walk::Walk;
use super::{Access, Handling, Request, Route, SkipFilter, SortKey, Sorted, Stream};
use crate::cells::KeyOrder;
use crate::design::Design;
use crate::field::Field;
use crate::key::{End, Key, Term};
use crate::{DesignExpiry, DesignExt, FieldExt};

/// About the most ranges that a route has.
const MAX_RANGES: usize = 1 << 17;
/// The most streams that are merged at once.
const MAX_STREAMS: usize = 1 << 16;
/// The most ranges of qualifiers that a store is asked to filter by.
const MAX_QUALIFIER_RANGES: usize = 64;

impl Design {
    /// The values that the key's fields can have in a record that is alive.
    fn known(&self, order: &KeyOrder, now: i64) -> Case {
        let domain = |field: &Field| {
            let mut domain = field
                .values()
                .map_or_else(|| Domain::present(field.ty()), |values| listed(field.ty(), values));
            if let Some(ttl_ms) = self.ttl_ms().filter(|_| self.time_field() == Some(field)) {
                let first =
                    field.ty().ordinal_from(now.saturating_sub(ttl_ms).saturating_add(1)) - 1;
                domain = domain.intersection(&Domain::ordinals(field.ty(), first, i128::MAX - 1));
            }
            Arc::new(Domain { missing: field.is_optional(), ..domain })
        };
        let fields = order.key_fields().iter().chain(self.main().key_fields());
        fields.map(|field| (*field, domain(&self.fields()[*field]))).collect()
    }

    /// The tables that can have records of `hull`, each with what its period says of them.
    fn tables(&self, periods: &[i64], hull: &Case) -> Vec<(Option<i64>, Case)> {
        let Some(per) = self.table_per() else { return vec![(None, Case::new())] };
        let mut periods = periods.to_vec();
        periods.sort_unstable();
        let table = |period| {
            let (first, last) = per.clock.ordinals(period, period);
            let times = Domain::ordinals(self.fields()[per.field()].ty(), first, last);
            let within = Case::from([(per.field(), Arc::new(times))]);
            both(&within, hull).is_some().then_some((Some(period), within))
        };
        periods.into_iter().filter_map(table).collect()
    }
}

/// For Rowhouse's own crates.
#[ext(DesignRouting)]
pub impl Design {
    /// The cheapest way that the key of `order` allows to the records of a request.
    fn route(&self, order: &KeyOrder, request: Request<'_>) -> Route {
        let known = self.known(order, request.now);
        let cases = with_known(&known, &request.condition.cases);
        let hull = hull(&Vec::from_iter(cases.iter().map(|(_, case)| case))).unwrap_or_default();
        let tables = self.tables(request.periods, &hull);
        // Each table is walked by itself, so a large condition on many is walked in outline only.
        let share = MAX_RANGES / tables.len().max(1);
        let outline = (tables.len() > 1 && request.condition.pieces() > share).then(|| {
            let widened = request.condition.widened();
            let cases = widened.cases.iter().map(|case| filled(case, share));
            with_known(&known, &Vec::from_iter(cases))
        });
        Router { design: self, order, request, cases, outline, tables }.route(&hull)
    }
}

/// Each case that can hold records: as it was asked, and with what the design adds.
fn with_known(known: &Case, asked: &[Case]) -> Vec<(Case, Case)> {
    asked.iter().filter_map(|asked| Some((asked.clone(), both(known, asked)?))).collect()
}

struct Router<'a> {
    design: &'a Design,
    order: &'a KeyOrder,
    request: Request<'a>,
    cases: Vec<(Case, Case)>,
    /// Wider cases to take the ranges from, if `cases` are left to the skip filter.
    outline: Option<Vec<(Case, Case)>>,
    tables: Vec<(Option<i64>, Case)>,
}

/// The streams of each table that has any.
#[derive(Default)]
struct Reach {
    tables: Vec<Vec<Stream>>,
    handling: Vec<Handling>,
    wants_skip_filter: bool,
}

impl Router<'_> {
    fn route(&self, hull: &Case) -> Route {
        let varies =
            |key: &&SortKey| hull.get(&key.field).is_none_or(|domain| domain.size(None) != Some(1));
        let wanted: Vec<SortKey> = self.request.sort.iter().filter(varies).copied().collect();
        let matcher = Matcher { order: self.order, hull, wanted: &wanted };
        let candidates = if self.cases.is_empty() { Vec::new() } else { matcher.candidates() };
        let best = candidates
            .into_iter()
            .find_map(|(depth, sorted)| Some((self.reach(depth)?, Some(sorted))));
        let (Reach { tables, mut handling, wants_skip_filter }, sorted) =
            best.unwrap_or_else(|| (self.reach(0).unwrap_or_default(), None));
        let (stages, sorted) = match wanted.first() {
            Some(first) => self.stage(tables, sorted, &matcher, first),
            None => (
                tables,
                (!self.request.sort.is_empty())
                    .then(|| Sorted { complete: true, ..Sorted::default() }),
            ),
        };
        handling.resize(self.order.row_key().segments().len(), Handling::Fixed(0));
        let access = self.access(&stages, &handling);
        let qualifiers = self.qualifiers(&mut handling);
        // A skip filter would look for the separators that Phoenix leaves out.
        let last = self.order.row_key().segments().last();
        let can_skip = last.is_none_or(|it| !it.is_phoenix() || it.width().is_some());
        Route {
            access,
            stages,
            sorted,
            skip_filter: (can_skip && (wants_skip_filter || self.outline.is_some()))
                .then(|| self.skip_filter()),
            qualifiers,
            handling,
        }
    }

    /// One of so many `walks`, which share the budget.
    fn walk<'w>(&'w self, key: &'w Key, asked: &'w Case, case: Case, walks: usize) -> Walk<'w> {
        let is_row = std::ptr::eq(key, self.order.row_key());
        let closed = is_row || key.segments().last().is_some_and(|last| last.end == End::Before(0));
        let fields = self.design.fields().len();
        let max_values = (MAX_RANGES / walks).max(1);
        Walk { segments: key.segments(), case, asked, fields, closed, max_values }
    }

    /// The streams of every table when `depth` parts are fixed; `None` if they cannot be.
    fn reach(&self, depth: usize) -> Option<Reach> {
        let cases = self.outline.as_ref().unwrap_or(&self.cases);
        let walks = self.tables.len() * cases.len();
        let mut reach = Reach::default();
        for (period, within) in &self.tables {
            let mut streams: BTreeMap<Vec<u8>, Vec<KeyRange>> = BTreeMap::new();
            for (asked, case) in cases {
                let Some(case) = both(case, within) else { continue };
                let walk = self.walk(self.order.row_key(), asked, case, walks);
                let found = walk.run(depth, walk.max_values);
                if found.shallow {
                    return None;
                }
                reach.wants_skip_filter |= found.wants_skip_filter;
                worsen(&mut reach.handling, &found.handling);
                found
                    .ranges
                    .into_iter()
                    .for_each(|(stream, range)| streams.entry(stream).or_default().push(range));
            }
            reach.tables.push(disjoint(*period, streams.into_values())?);
        }
        reach.tables.retain(|streams| !streams.is_empty());
        (depth == 0 || reach.tables.iter().map(Vec::len).sum::<usize>() <= MAX_STREAMS)
            .then_some(reach)
    }

    /// Reads period tables one after another if their order is the wanted one, and else together.
    fn stage(
        &self,
        mut tables: Vec<Vec<Stream>>,
        sorted: Option<Sorted>,
        matcher: &Matcher<'_>,
        first: &SortKey,
    ) -> (Vec<Vec<Stream>>, Option<Sorted>) {
        let in_turn = self
            .design
            .table_per()
            .filter(|per| per.field() == first.field && matcher.nests(&per.clock, first));
        let sorted = match (in_turn, sorted) {
            (None, None) => return (tables, None),
            (None, sorted) => return (vec![tables.concat()], sorted),
            (Some(per), Some(sorted))
                if sorted.met > 0 || sorted.unmet_period() >= Some(per.period()) =>
            {
                sorted
            }
            (Some(per), _) => {
                let rank = Rank {
                    field: first.field,
                    clock: Some(per.clock.clone()),
                    descending: first.descending,
                };
                Sorted { ranks: vec![rank], ..Sorted::default() }
            }
        };
        if first.descending {
            tables.reverse();
        }
        (tables, Some(sorted))
    }

    fn skip_filter(&self) -> SkipFilter {
        let mesh = |(asked, case): &(Case, Case)| {
            let walk = self.walk(self.order.row_key(), asked, case.clone(), self.cases.len());
            walk.useful()
                .into_iter()
                .enumerate()
                .map(|(index, useful)| useful.then(|| walk.allowed(index)).flatten())
                .collect()
        };
        SkipFilter::new(self.order.row_key().clone(), self.cases.iter().map(mesh).collect())
    }

    /// The qualifiers to read of a wide row. Appends the handling of the parts after the bar.
    fn qualifiers(&self, handling: &mut Vec<Handling>) -> Option<Vec<KeyRange>> {
        let key = self.order.column_key();
        let mut ranges = Vec::new();
        let mut own = vec![Handling::Fixed(0); key.segments().len()];
        for (asked, case) in self.cases.iter().filter(|_| self.order.is_wide()) {
            let walk = self.walk(key, asked, case.clone(), self.cases.len());
            let found = walk.run(0, MAX_QUALIFIER_RANGES);
            worsen(&mut own, &found.handling);
            ranges.extend(found.ranges.into_iter().map(|(_, range)| range));
        }
        // Nothing seeks within a row.
        handling.extend(
            own.into_iter().map(|own| if own > Handling::Bounded { Handling::Open } else { own }),
        );
        match &merged(ranges)[..] {
            [] => None,
            [only] if *only == KeyRange::all() => None,
            all @ [first, .., last] if all.len() > MAX_QUALIFIER_RANGES => {
                Some(vec![KeyRange::new(first.start.clone(), last.stop.clone())])
            }
            all => Some(all.to_vec()),
        }
    }

    fn access(&self, stages: &[Vec<Stream>], handling: &[Handling]) -> Access {
        let ranges = || stages.iter().flatten().flat_map(|stream| &stream.ranges);
        let parts = self.order.row_key().segments().iter().zip(handling);
        let mut parts = parts.filter(|(segment, _)| !matches!(segment.term, Term::Literal(_)));
        let pruned = self.design.table_per().is_some_and(|per| {
            self.cases.iter().all(|(asked, _)| asked.contains_key(&per.field()))
        });
        if ranges().next().is_none() {
            Access::Ranges
        } else if ranges().all(|range| *range == KeyRange::single(&range.start)) {
            Access::Get
        } else if handling.contains(&Handling::Skipped) {
            Access::Skip
        } else if !pruned && parts.next().is_some_and(|(_, handling)| *handling == Handling::Open) {
            Access::Full
        } else {
            Access::Ranges
        }
    }
}

/// Keeps the worse handling of each part.
fn worsen(handling: &mut Vec<Handling>, other: &[Handling]) {
    handling.resize(other.len(), Handling::Fixed(0));
    for (own, other) in handling.iter_mut().zip(other) {
        *own = (*own).max(*other);
    }
}

/// The streams of one table; `None` if two overlap, as when one value's bytes start another's.
fn disjoint(
    period: Option<i64>,
    streams: impl Iterator<Item = Vec<KeyRange>>,
) -> Option<Vec<Stream>> {
    let holds_rows = |range: &KeyRange| range.stop != [0][..];
    let stream =
        |ranges| Stream { period, ranges: merged(ranges).into_iter().filter(holds_rows).collect() };
    let streams: Vec<Stream> =
        streams.map(stream).filter(|stream| !stream.ranges.is_empty()).collect();
    let mut ranges: Vec<&KeyRange> = streams.iter().flat_map(|stream| &stream.ranges).collect();
    ranges.sort_by_key(|range| &range.start);
    ranges.windows(2).all(|pair| !pair[0].ends_after(&pair[1].start)).then_some(streams)
}
