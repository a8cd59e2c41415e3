//! How far a query reads before its `LIMIT` is met.

use rowhouse_design::DesignExt;
use rowhouse_design::ranges::{Route, Sorted};

use super::Stage;
use crate::workload::Draw;

/// If the first sampled match comes this many mean gaps in, the matches are not spread evenly.
const LATE_START_GAPS: f64 = 6.0;

impl Stage<'_> {
    /// The records that are read until `enough` of the `matching` ones are found, in a route of `all`.
    pub(super) fn read_up_to(
        &self,
        enough: f64,
        draw: &Draw,
        route: &Route,
        (matching, all): (f64, f64),
    ) -> f64 {
        let evenly = ((enough + self.ties(draw, route)) / matching).min(1.0);
        let located = (all > 1.5 * matching).then(|| self.locate(enough / matching, draw, route));
        let (met, last) = located.flatten().unwrap_or((evenly, 1.0));
        // A merge has by then read each other stream up to its next match, or else to its end.
        let streams = route.stages.first().map_or(1, Vec::len).max(1) as f64;
        let further = matching - enough;
        let gap = (last - met) / further;
        let has_none = (-further / streams).exp();
        let in_vain = gap * (1.0 - has_none) + has_none * (1.0 - last) / streams;
        (met + (streams - 1.0) * in_vain).min(1.0) * all
    }

    /// How far along the route, as shares of it, lie the match that has `share` of the matches before
    /// it, and the last one. `None` if the sample cannot tell.
    fn locate(&self, share: f64, draw: &Draw, route: &Route) -> Option<(f64, f64)> {
        let sorted = route.sorted.as_ref().filter(|_| route.skip_filter.is_none())?;
        let mut matches = draw.matching.clone();
        matches.sort_unstable_by(|a, b| {
            sorted.compare(&self.records[*a as usize], &self.records[*b as usize])
        });
        let place = |index: usize| Some(self.place_of(*matches.get(index)?, sorted, route));
        let count = matches.len() as f64;
        let first = place(0)?;
        let last = place(matches.len() - 1)?;
        // The sampled matches cut the real ones into one more piece than they are.
        let piece = share * if self.timeline.weight > 1.0 { count + 1.0 } else { count };
        let met = if piece >= 1.0 {
            let below = place(piece as usize - 1)?;
            below + piece.fract() * (place(piece as usize).unwrap_or(last) - below)
        } else {
            let gap = (last - first) / (count - 1.0).max(1.0);
            Some(first - (1.0 - piece) * gap).filter(|_| first > LATE_START_GAPS * gap)?
        };
        Some((met, last))
    }

    /// The share of the route's records that are read no later than this one.
    fn place_of(&self, record: u32, sorted: &Sorted, route: &Route) -> f64 {
        let mut before = 0;
        let mut all = 0;
        for stream in route.streams() {
            for range in &stream.ranges {
                let entries =
                    &self.keyed.entries[self.keyed.ranks_in(stream.period.unwrap_or(0), range)];
                let low_end = entries.partition_point(|entry| {
                    let own = &self.records[entry.record as usize];
                    sorted.compare(own, &self.records[record as usize]).is_le() != sorted.reversed
                });
                before += if sorted.reversed { entries.len() - low_end } else { low_end };
                all += entries.len();
            }
        }
        before as f64 / all.max(1) as f64
    }

    /// The records that must be read beyond the last one wanted: to the end of its run if runs are
    /// sorted, and of its row if that is wide and read backwards.
    fn ties(&self, draw: &Draw, route: &Route) -> f64 {
        let Some((sorted, anchor)) = route.sorted.as_ref().zip(draw.anchor) else { return 0.0 };
        let row = |record: u32| {
            self.keyed.ranks[record as usize].map(|rank| self.keyed.row(rank as usize))
        };
        let whole_rows = sorted.reversed && self.design.orders()[self.order].is_wide();
        if sorted.complete && !whole_rows {
            return 0.0;
        }
        let record = |at: u32| &self.records[at as usize];
        let tied = |&&other: &&u32| {
            whole_rows && row(other) == row(anchor)
                || !sorted.complete && sorted.compare(record(other), record(anchor)).is_eq()
        };
        draw.scaled(draw.matching.iter().filter(tied).count(), self.timeline.weight)
    }
}
