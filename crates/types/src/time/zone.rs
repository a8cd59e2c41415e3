//! Time zones, from the database that is built into the binary.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::{TimeZone, TimeZoneDatabase};

use super::format::parse_offset;
use super::{DAY_MS, SECOND_MS};
use crate::suggest::nearest;

/// No offset is this large, so a clock change further away than this cannot matter.
pub(crate) const REACH_MS: i64 = 2 * DAY_MS;

/// A time zone: UTC, a fixed offset, or an IANA zone with its clock changes.
#[derive(Clone, Debug, PartialEq)]
pub struct Zone(Rules);

#[derive(Clone, Debug, PartialEq)]
enum Rules {
    Fixed { offset_ms: i64 },
    Named { name: Arc<str>, rules: TimeZone },
}

/// Instants from `first` to `last` that share one offset.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stretch {
    pub first: i64,
    pub last: i64,
    pub offset_ms: i64,
}

impl Zone {
    /// Coordinated Universal Time.
    pub const UTC: Zone = Zone(Rules::Fixed { offset_ms: 0 });

    /// The zone called `name`, such as `Asia/Shanghai`, `UTC` or `+08:00`.
    ///
    /// # Errors
    /// Advice on what to write instead.
    pub fn named(name: &str) -> Result<Zone, String> {
        if name.eq_ignore_ascii_case("UTC") {
            return Ok(Zone::UTC);
        }
        if let Some(offset_ms) = parse_offset(name) {
            return Ok(Zone(Rules::Fixed { offset_ms }));
        }
        // The machine's own database is never asked, so that every machine makes the same keys.
        let database = TimeZoneDatabase::bundled();
        match database.get(name) {
            Ok(rules) if !rules.is_unknown() => {
                Ok(Zone(Rules::Named { name: rules.iana_name().unwrap_or(name).into(), rules }))
            }
            _ => Err(nearest_zone(name, &database)),
        }
    }

    /// How far the zone's clocks are ahead of UTC at `instant`, in milliseconds.
    #[inline]
    pub fn offset_ms(&self, instant: i64) -> i64 {
        match &self.0 {
            Rules::Fixed { offset_ms } => *offset_ms,
            Rules::Named { rules, .. } => {
                i64::from(rules.to_offset(timestamp(instant)).seconds()) * SECOND_MS
            }
        }
    }

    /// The offset, if it never changes.
    pub fn fixed_offset_ms(&self) -> Option<i64> {
        match &self.0 {
            Rules::Fixed { offset_ms } => Some(*offset_ms),
            Rules::Named { .. } => None,
        }
    }

    /// The first instant at which clocks show a local time, or if they skip it, at which they jump.
    pub fn first_showing(&self, local_ms: i64) -> i64 {
        match self.resolve(local_ms) {
            Some((earlier, _)) => earlier,
            None => self.instants_showing(local_ms, local_ms).0,
        }
    }

    /// Cuts the instants from `first` to `last` at the clock changes.
    pub(crate) fn stretches(&self, first: i64, last: i64) -> impl Iterator<Item = Stretch> {
        let starting_at = move |first: i64| {
            let end = self.next_change(first).map_or(last, |change| last.min(change - 1));
            (first <= last).then(|| Stretch { first, last: end, offset_ms: self.offset_ms(first) })
        };
        std::iter::successors(starting_at(first), move |stretch| starting_at(stretch.last + 1))
    }

    fn next_change(&self, instant: i64) -> Option<i64> {
        let Rules::Named { rules, .. } = &self.0 else { return None };
        let change = rules.following(timestamp(instant)).next()?.timestamp().as_millisecond();
        (change > instant).then_some(change)
    }

    /// The first and last instant at which clocks show a local time from `first` to `last`.
    ///
    /// The first is after the last if a clock change skips them all.
    pub(crate) fn instants_showing(&self, first: i64, last: i64) -> (i64, i64) {
        let near = |local: i64| self.stretches(local - REACH_MS, local + REACH_MS);
        let from = near(first)
            .find(|stretch| stretch.last + stretch.offset_ms >= first)
            .map_or(first, |stretch| stretch.first.max(first - stretch.offset_ms));
        let to = near(last)
            .filter(|stretch| stretch.first + stretch.offset_ms <= last)
            .last()
            .map_or(last, |stretch| stretch.last.min(last - stretch.offset_ms));
        (from, to)
    }

    /// The instants at which clocks show `local`: none in a gap, two different ones in a fold.
    #[inline]
    pub(crate) fn resolve(&self, local: i64) -> Option<(i64, i64)> {
        let before = self.offset_ms(local - REACH_MS);
        let after = self.offset_ms(local + REACH_MS);
        if before == after && self.offset_ms(local - before) == before {
            return Some((local - before, local - before));
        }
        Some(self.instants_showing(local, local)).filter(|(earlier, later)| earlier <= later)
    }
}

/// Offsets change on whole seconds, and `jiff`'s range ends a day short of ours.
fn timestamp(instant: i64) -> Timestamp {
    let outside = if instant < 0 { Timestamp::MIN } else { Timestamp::MAX };
    Timestamp::from_second(instant.div_euclid(SECOND_MS)).unwrap_or(outside)
}

fn nearest_zone(name: &str, database: &TimeZoneDatabase) -> String {
    let names: Vec<String> = database.available().map(|zone| zone.as_str().to_owned()).collect();
    let names = || names.iter().map(String::as_str);
    let city =
        |zone: &str| zone.rsplit('/').next().unwrap_or(zone).replace(' ', "_").to_lowercase();
    match names().find(|zone| city(zone) == city(name)).or_else(|| nearest(name, names())) {
        Some(zone) => format!("did you mean `{zone}`?"),
        None => "write an IANA name such as `Asia/Shanghai`, or an offset such as `+08:00`".into(),
    }
}

impl Default for Zone {
    fn default() -> Zone {
        Zone::UTC
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Rules::Named { name, .. } => f.write_str(name),
            Rules::Fixed { offset_ms: 0 } => f.write_str("UTC"),
            Rules::Fixed { offset_ms } => {
                let sign = if *offset_ms < 0 { '-' } else { '+' };
                let minutes = offset_ms.abs() / crate::time::MINUTE_MS;
                write!(f, "{sign}{:02}:{:02}", minutes / 60, minutes % 60)
            }
        }
    }
}
