//! What a query would read, from the planner's route over a sample's keys.

mod limit;

use std::ops::Range;
use std::sync::Arc;

use rowhouse_design::ranges::{Access, Route, SkipFilter, Verdict};
use rowhouse_design::{Design, DesignExpiry, DesignExt};
use rowhouse_model::KeyRange;
use rowhouse_sql::{Outline, Probe, plan_cost};

use crate::keyed::Keyed;
use crate::sample::{Row, Timeline};
use crate::words::counted;
use crate::workload::Draw;

/// On a cluster, starting a range or a seek costs about as much as reading this many rows.
const SEEK_ROWS: f64 = 10.0;
/// HBase scans backwards more slowly.
const BACKWARDS: f64 = 1.2;
/// A skip scan is followed for this many probes in each of so many stretches, and the rest of each
/// stretch is taken to be alike.
const MAX_PROBES: usize = 48;
const STRETCHES: usize = 16;
/// The size of a table of which there is no sample.
pub(crate) const ASSUMED_ROWS: f64 = 1e6;

/// The mean cost of queries of one shape.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct QueryCost {
    /// The table or copy that is read.
    pub table: String,
    /// How its rows are reached.
    pub access: Access,
    /// The records that are read.
    pub rows_read: f64,
    /// Those that the best of keys would read: the matching ones, up to any `LIMIT`.
    pub rows_needed: f64,
    /// The ranges or gets.
    pub ranges: f64,
    /// All the work, in rows.
    pub(crate) work: f64,
    /// What the figures are the means of.
    draws: Arc<[DrawCost]>,
}

/// The cost of one statement.
#[derive(Clone, Copy, Debug, PartialEq)]
struct DrawCost {
    access: Access,
    rows_read: f64,
    rows_needed: f64,
    ranges: f64,
    work: f64,
    /// What the planner ranks it by.
    plan_cost: f64,
}

impl DrawCost {
    fn new(outline: &Outline, [rows_read, rows_needed, probes]: [f64; 3]) -> DrawCost {
        let ranges = outline.route.range_count() as f64;
        let backwards = outline.route.sorted.as_ref().is_some_and(|sorted| sorted.reversed);
        let work = (rows_read + SEEK_ROWS * (ranges + probes).max(1.0))
            * if backwards { BACKWARDS } else { 1.0 };
        let plan_cost = plan_cost(rows_read, ranges, outline.looks_up);
        DrawCost { access: outline.route.access, rows_read, rows_needed, ranges, work, plan_cost }
    }
}

impl QueryCost {
    /// Whether it reads at most twice what it needs, and one row more for each range.
    pub fn is_served(&self) -> bool {
        self.rows_read <= 2.0 * self.rows_needed + self.ranges
    }

    /// How its rows are reached, in words.
    pub(crate) fn way(&self) -> String {
        match self.access {
            Access::Full => "a full scan".to_owned(),
            Access::Skip => "a skip scan".to_owned(),
            Access::Get => counted(self.ranges, "get"),
            Access::Ranges => counted(self.ranges, "range"),
        }
    }

    /// The work under the best of keys.
    pub(crate) fn least_work(&self) -> f64 {
        self.rows_needed + SEEK_ROWS
    }

    fn mean(table: String, access: Access, draws: Arc<[DrawCost]>) -> QueryCost {
        let mean = |figure: fn(&DrawCost) -> f64| {
            draws.iter().map(figure).sum::<f64>() / draws.len() as f64
        };
        QueryCost {
            table,
            access,
            rows_read: mean(|cost| cost.rows_read),
            rows_needed: mean(|cost| cost.rows_needed),
            ranges: mean(|cost| cost.ranges),
            work: mean(|cost| cost.work),
            draws,
        }
    }

    /// Of one query's costs in some tables, what remains if the planner chooses for each draw. It
    /// names the table that is cheapest over all draws.
    pub(crate) fn planned<'a>(
        tables: impl Iterator<Item = &'a QueryCost> + Clone,
    ) -> Option<QueryCost> {
        let total = |cost: &QueryCost| cost.draws.iter().map(|draw| draw.plan_cost).sum::<f64>();
        let usual = tables.clone().min_by(|a, b| total(a).total_cmp(&total(b)))?;
        let chosen = |draw| {
            let plans = tables.clone().filter_map(|cost| cost.draws.get(draw).copied());
            plans.min_by(|a: &DrawCost, b| a.plan_cost.total_cmp(&b.plan_cost))
        };
        let draws = (0..usual.draws.len()).filter_map(chosen).collect();
        Some(QueryCost::mean(usual.table.clone(), usual.access, draws))
    }

    /// A guess from the shape of the key alone.
    pub(crate) fn guessed(design: &Design, order: usize, probe: &Probe) -> QueryCost {
        let mut plain = design.draft().clone();
        plain.table_per = None;
        let design = &plain.build().unwrap_or_else(|_| design.clone());
        let outline = probe.outline(design, order, &[], i64::MIN);
        let rows = outline.share * ASSUMED_ROWS;
        let rows = outline
            .enough
            .filter(|_| outline.share < 1.0 || !probe.has_condition())
            .map_or(rows, |enough| rows.min(enough as f64));
        let cost = DrawCost::new(&outline, [rows, 0.0, 0.0]);
        QueryCost::mean(design.orders()[order].table().to_string(), cost.access, [cost].into())
    }
}

/// A sample under one key order.
#[derive(Clone, Copy)]
pub(crate) struct Stage<'a> {
    pub design: &'a Design,
    pub order: usize,
    pub keyed: &'a Keyed,
    pub records: &'a [Row],
    pub timeline: &'a Timeline,
}

/// What a route comes across in the sample.
#[derive(Default)]
struct Passage {
    records: f64,
    probes: f64,
    /// The probes that passed one record only. Their values are rare, and the input has more.
    lone_probes: f64,
}

impl Stage<'_> {
    /// The mean cost of some draws of one query, which are at least one.
    pub(crate) fn cost(&self, draws: &[Draw]) -> QueryCost {
        let each: Arc<[DrawCost]> = draws.iter().map(|draw| self.cost_of(draw)).collect();
        QueryCost::mean(self.design.orders()[self.order].table().to_string(), each[0].access, each)
    }

    fn cost_of(&self, draw: &Draw) -> DrawCost {
        let now = if self.timeline.is_clock { self.timeline.last() } else { i64::MIN };
        let outline = draw.probe.outline(self.design, self.order, &self.keyed.periods, now);
        let route = &outline.route;
        let weight = self.timeline.weight;
        let passage = self.passage(route);
        let probes = passage.probes + passage.lone_probes * (weight - 1.0);
        let matching = draw.scaled(draw.matching.len(), weight);
        let all = draw.scaled(passage.records.round() as usize, weight).max(matching);
        let share =
            match outline.enough.map(|enough| enough as f64).filter(|enough| *enough < matching) {
                Some(enough) => self.read_up_to(enough, draw, route, (matching, all)) / all,
                None => 1.0,
            };
        let needed = draw.probe.enough().map_or(matching, |enough| matching.min(enough as f64));
        let lookups = if outline.looks_up { share * matching } else { 0.0 };
        let read = share * (all + probes) + lookups;
        DrawCost::new(&outline, [read, needed, share * probes + lookups])
    }

    fn passage(&self, route: &Route) -> Passage {
        let mut passage = Passage::default();
        for stream in route.streams() {
            let period = stream.period.unwrap_or(0);
            for ranks in stream.ranges.iter().map(|range| self.keyed.ranks_in(period, range)) {
                let Some(filter) = &route.skip_filter else {
                    passage.records += self.stored_in(ranks, route);
                    continue;
                };
                let stretches = STRETCHES.div_ceil(route.range_count());
                let border = |stretch: usize| ranks.start + ranks.len() * stretch / stretches;
                let mut at = ranks.start;
                for stretch in 1..=stretches {
                    at = self.sift(filter, period, at..border(stretch), route, &mut passage);
                }
            }
        }
        passage
    }

    /// The records among `ranks` that the store would hand over.
    fn stored_in(&self, ranks: Range<usize>, route: &Route) -> f64 {
        let expired = self.timeline.expired_up_to(self.design.ttl_ms());
        if route.qualifiers.is_none() && expired < self.timeline.at(0) {
            return ranks.len() as f64;
        }
        let selected = |column: &[u8]| {
            route.qualifiers.as_ref().is_none_or(|all| all.iter().any(|it| it.contains(column)))
        };
        let entries = self.keyed.entries[ranks].iter();
        let live = entries.filter(|entry| self.timeline.times[entry.record as usize] > expired);
        live.filter(|entry| selected(&entry.key.column)).count() as f64
    }

    /// Returns where the scan goes on, which a seek may have put past the end of `ranks`.
    fn sift(
        &self,
        skip_filter: &SkipFilter,
        period: i64,
        ranks: Range<usize>,
        route: &Route,
        passage: &mut Passage,
    ) -> usize {
        let mut own = Passage::default();
        let mut at = ranks.start;
        for _ in 0..MAX_PROBES {
            if at >= ranks.end {
                break;
            }
            let verdict = skip_filter.judge(self.keyed.row(at), false);
            let next = match &verdict {
                Verdict::Keep(run) => self.keyed.ranks_in(period, run).end.min(ranks.end),
                Verdict::Seek(border) => {
                    self.keyed.ranks_in(period, &KeyRange::new(border.clone(), "")).start
                }
                Verdict::Done => self.keyed.len(),
            };
            let next = next.max(at + 1);
            if matches!(verdict, Verdict::Keep(_)) {
                own.records += self.stored_in(at..next, route);
            } else {
                own.probes += 1.0;
                own.lone_probes += f64::from(next == at + 1);
            }
            at = next;
        }
        let scale = (ranks.len() as f64 / (at - ranks.start).max(1) as f64).max(1.0);
        passage.records += own.records * scale;
        passage.probes += own.probes * scale;
        passage.lone_probes += own.lone_probes * scale;
        at.max(ranks.end)
    }
}
