//! When records expire, and whether a cycle leaves them time to.

use easy_ext::ext;
use rowhouse_types::ValueExt;
use rowhouse_types::{DAY_MS, Period, Value, format_duration, parse_duration};

use super::Design;
use crate::FieldExt;
use crate::cells::KeyOrder;
use crate::draft::Draft;
use crate::error::Problem;
use crate::field::{Field, Stored};
use crate::key::{Numbering, Segment, Term};

/// HBase 2's default.
const DEFAULT_MAJOR_COMPACTION_MS: i64 = 7 * DAY_MS;

#[derive(Clone, Copy, Debug)]
pub(super) struct Expiry {
    time_field: Option<usize>,
    ttl_ms: Option<i64>,
    major_compaction_ms: Option<i64>,
}

/// For Rowhouse's own crates.
#[ext(DesignExpiry)]
pub impl Design {
    /// The field that holds a record's own time: `time_field`, or else the field of a cycle.
    fn time_field(&self) -> Option<&Field> {
        self.0.expiry.time_field.map(|index| &self.fields()[index])
    }

    /// How long a record lives, in milliseconds.
    fn ttl_ms(&self) -> Option<i64> {
        self.0.expiry.ttl_ms
    }

    /// The period of major compactions in milliseconds; `None` if they are off.
    fn major_compaction_ms(&self) -> Option<i64> {
        self.0.expiry.major_compaction_ms
    }

    /// A record's own time, as an instant. That of a date is the start of its day in UTC.
    #[inline]
    fn record_time(&self, values: &[Value<'_>]) -> Option<i64> {
        values[self.0.expiry.time_field?].instant()
    }

    /// The first instant at which a record is expired, counted from its own time or else from
    /// `written`. `None` if the design has no TTL.
    #[inline]
    fn expires_at(&self, values: &[Value<'_>], written: i64) -> Option<i64> {
        Some(self.ttl_ms()?.saturating_add(self.record_time(values).unwrap_or(written)))
    }
}

impl Expiry {
    pub(super) fn build(
        draft: &Draft,
        fields: &[Field],
        orders: &[KeyOrder],
    ) -> Result<Expiry, Problem> {
        let time_field = draft.time_field.as_deref().map(|name| time_field(fields, name));
        let mut expiry = Expiry {
            time_field: time_field.transpose().map_err(|problem| problem.under("time_field"))?,
            ttl_ms: draft
                .ttl
                .as_deref()
                .map(duration)
                .transpose()
                .map_err(|problem| problem.under("ttl"))?,
            major_compaction_ms: match draft.major_compaction.as_deref() {
                None => Some(DEFAULT_MAJOR_COMPACTION_MS),
                Some("off") => None,
                Some(text) => {
                    Some(duration(text).map_err(|problem| problem.under("major_compaction"))?)
                }
            },
        };
        for order in orders {
            let (written, under): (_, &[&str]) = match order.name() {
                None => (Some(&draft.key), &["key"]),
                Some(name) => (
                    draft.copies.iter().find(|c| c.name == name).map(|c| &c.key),
                    &["key", name, "copies"],
                ),
            };
            for segment in order.segments() {
                expiry.check_cycles(segment, fields).map_err(|problem| {
                    let start = written.and_then(|key| key.find(&segment.label));
                    let problem = match start {
                        Some(start) => problem.within(start..start + segment.label.len()),
                        None => problem,
                    };
                    under.iter().fold(problem, |problem, name| problem.under(name))
                })?;
            }
        }
        let timeless = |order: &&KeyOrder| {
            expiry.ttl_ms.is_some() && expiry.time_field.is_some_and(|f| !order.holds(f))
        };
        match orders.iter().find(timeless).and_then(KeyOrder::name) {
            Some(name) => Err(Problem::new("this copy lacks the time by which its records expire")
                .help("set `time_field`, or add that field to the copy")
                .under(name)
                .under("copies")),
            None => Ok(expiry),
        }
    }

    fn check_cycles(&mut self, segment: &Segment, fields: &[Field]) -> Result<(), Problem> {
        // Under a hash, a cycle only picks a bucket and reuses nothing.
        let (field, period, length) = match segment.term.innermost() {
            Term::Period(field, clock, Numbering::Cycle(length)) => {
                (field.index, clock.period(), Some(*length))
            }
            Term::Period(field, _, Numbering::MonthDay) if self.ttl_ms.is_some() => {
                (field.index, Period::Day, None)
            }
            _ => return Ok(()),
        };
        let label = &segment.label;
        let name = fields[field].name();
        if *self.time_field.get_or_insert(field) != field {
            let help = format!("set time_field = \"{name}\", or put the cycle on the time field");
            return Err(Problem::new(format!("`{label}` does not turn on `time_field`")).help(help));
        }
        self.check_length(label, period, length).map_err(|problem| problem.rule("cycle-too-short"))
    }

    /// A lap must outlast a record, the wait for a major compaction, and one that was missed.
    fn check_length(
        &self,
        label: &str,
        period: Period,
        length: Option<u32>,
    ) -> Result<(), Problem> {
        let Some(major_ms) = self.major_compaction_ms else {
            let message = format!("`{label}` reuses keys, which only major compactions clear");
            return Err(
                Problem::new(message).help("give `major_compaction` a period, such as \"1d\"")
            );
        };
        let lap_ms = shortest_lap_ms(period, length.unwrap_or(365));
        let longest_ttl = (lap_ms > 2 * major_ms)
            .then(|| format!("a `ttl` of at most {}", format_duration(lap_ms - 2 * major_ms)));
        let shorten = longest_ttl
            .unwrap_or_else(|| "a shorter `major_compaction` and a `ttl` that fits".to_owned());
        let Some(ttl_ms) = self.ttl_ms else {
            let message =
                format!("`{label}` reuses keys, and without a TTL no record ever gives one up");
            return Err(Problem::new(message).help(format!("set {shorten}")));
        };
        let needed_ms = ttl_ms + 2 * major_ms;
        if lap_ms >= needed_ms {
            return Ok(());
        }
        let enough =
            (needed_ms as u64).div_ceil(period.shortest_ms() as u64).min(u32::MAX.into()) as u32;
        let needed = match period {
            Period::Month => (1..enough)
                .find(|months| shortest_lap_ms(period, *months) >= needed_ms)
                .unwrap_or(enough),
            _ => enough,
        };
        let message = format!(
            "`{label}` is too short a cycle: a TTL of {} plus two major compactions of {} needs {needed} {}s",
            format_duration(ttl_ms),
            format_duration(major_ms),
            period.name()
        );
        Err(Problem::new(message).help(format!("use a cycle of {needed}, or {shorten}")))
    }
}

fn shortest_lap_ms(period: Period, length: u32) -> i64 {
    match period {
        Period::Month => (0..48)
            .map(|first| period.start(first + i64::from(length)) - period.start(first))
            .min()
            .unwrap_or(0),
        _ => period.shortest_ms() * i64::from(length),
    }
}

fn time_field(fields: &[Field], name: &str) -> Result<usize, Problem> {
    let field = Field::find(fields, name)?;
    if field.stored() == Stored::Timestamp {
        let help = "remove `time_field`: without it, records expire by the time of their write";
        return Err(
            Problem::new(format!("`{name}` is the time of a cell, not of the record")).help(help)
        );
    }
    if !field.ty().is_time() {
        let help = "declare it as a datetime, with format = \"unix\", \"unix_ms\", \"unix_us\" or \"unix_ns\" if it is a number";
        return Err(
            Problem::new(format!("`{name}` is no time: its type is {}", field.ty())).help(help)
        );
    }
    Ok(field.index())
}

fn duration(text: &str) -> Result<i64, Problem> {
    parse_duration(text).ok_or_else(|| {
        let help = "write a whole number above 0 and one of s, m, h, d and w, as in \"365d\"";
        Problem::new(format!("`{text}` is not a length of time")).help(help)
    })
}
