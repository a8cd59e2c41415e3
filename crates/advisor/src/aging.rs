//! What time does to a key: which of its parts rise, and what that means for writes and for expiry.

use std::collections::HashMap;

use rowhouse_design::parts::{Numbering, Segment, Term};
use rowhouse_design::{Design, DesignExpiry, DesignExt, Field, FieldExt, KeyOrder, quote_name};
use rowhouse_types::DAY_MS;

use crate::keyed::Keyed;
use crate::sample::Sample;

/// With this many values or fewer in front of it, a rising part still empties whole regions.
const FEW_VALUES: u64 = 8;

/// A design, and the sample that shows how its fields behave, if there is one.
#[derive(Clone, Copy)]
pub(crate) struct Aging<'a> {
    pub design: &'a Design,
    pub sample: Option<&'a Sample>,
}

fn is_cycle(segment: &Segment) -> bool {
    matches!(
        segment.term.innermost(),
        Term::Period(_, _, Numbering::Cycle(_) | Numbering::MonthDay)
    )
}

impl Aging<'_> {
    /// Whether the field grows as time passes. Without a sample, any date or time is taken to.
    pub(crate) fn field_rises(&self, field: usize) -> bool {
        let own = &self.design.fields()[field];
        self.design.time_field().is_some_and(|time| time.index() == field)
            || self.sample.map_or(own.ty().is_time(), |sample| sample.profile[field].rises)
    }

    /// Whether the part moves on in order as time passes, if only round a cycle.
    pub(crate) fn moves(&self, segment: &Segment) -> bool {
        let scatters = segment.term.buckets().is_some()
            || matches!(
                segment.term,
                Term::ReversedText(_) | Term::ReversedDigits(..) | Term::ReversedBytes(_)
            );
        let is_fixed_in_table = match (segment.term.innermost(), self.design.table_per()) {
            (Term::Period(field, clock, _), Some(per)) => {
                field.index == per.field() && clock.period() <= per.period()
            }
            _ => false,
        };
        let source = segment.term.innermost().source();
        !scatters && !is_fixed_in_table && source.is_some_and(|field| self.field_rises(field.index))
    }

    /// Whether it takes ever new values.
    pub(crate) fn rises(&self, segment: &Segment) -> bool {
        self.moves(segment) && !is_cycle(segment)
    }

    /// The most keys that are alike up to the first part that moves. At any moment those are written
    /// to one place, however finely the table is cut.
    pub(crate) fn largest_stream(&self, order: &KeyOrder, keyed: &Keyed) -> usize {
        let key = order.row_key();
        let Some(moving) = key.segments().iter().position(|segment| self.moves(segment)) else {
            return 0;
        };
        let mut streams: HashMap<&[u8], usize> = HashMap::new();
        for row in (0..keyed.len()).map(|rank| keyed.row(rank)) {
            let start = key.cut(row).nth(moving).map_or(row.len(), |(_, place)| place.start);
            *streams.entry(&row[..start]).or_default() += 1;
        }
        streams.into_values().max().unwrap_or(0)
    }

    /// Whether a TTL empties ranges of this key for good: when only a few values precede a rising part.
    pub(crate) fn leaves_dead_regions(&self, order: &KeyOrder) -> bool {
        let has_few = |field: usize| match self.sample {
            Some(sample) => sample.profile[field].distinct <= FEW_VALUES,
            None => self.design.fields()[field].values().is_some(),
        };
        let is_few = |segment: &&Segment| {
            !self.moves(segment)
                && !is_cycle(segment)
                && !matches!(segment.term, Term::Unique { .. })
                && (segment.term.buckets().is_some() || segment.term.fields().all(has_few))
        };
        let first = order.row_key().segments().iter().find(|segment| !is_few(segment));
        self.design.ttl_ms().is_some()
            && self.design.table_per().is_none()
            && first.is_some_and(|part| self.rises(part))
    }

    /// The two ways to be rid of dead regions under this TTL.
    pub(crate) fn cure_for_dead_regions(&self, ttl_ms: i64) -> String {
        let is_clock = |field: &&Field| field.ty().is_time() && self.field_rises(field.index());
        match self.design.time_field().or_else(|| self.design.fields().iter().find(is_clock)) {
            Some(time) => format!(
                "reuse the keys with `{}` in front of the time, or drop whole tables with `table_per = {}`",
                cycle(time, ttl_ms, self.design.major_compaction_ms().unwrap_or(DAY_MS)),
                rowhouse_design::toml_string(&table_period(time, ttl_ms))
            ),
            None => "a cycle or period tables need a date or time; declare a count of seconds as \
                `{ type = \"datetime\", format = \"unix\" }`"
                .to_owned(),
        }
    }
}

/// The shortest cycle of days that outlasts a TTL and two major compactions.
pub(crate) fn cycle(time: &Field, ttl_ms: i64, compaction_ms: i64) -> String {
    let days = (ttl_ms + 2 * compaction_ms + DAY_MS - 1) / DAY_MS;
    format!("cycle({days}, day({}))", quote_name(time.name()))
}

/// The period of the tables that suit a TTL.
pub(crate) fn table_period(time: &Field, ttl_ms: i64) -> String {
    let period = if ttl_ms <= 31 * DAY_MS { "day" } else { "month" };
    format!("{period}({})", quote_name(time.name()))
}
