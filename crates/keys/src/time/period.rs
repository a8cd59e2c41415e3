//! Periods of the calendar, and the ways in which a key numbers them.

use super::format::parse_iso;
use super::zone::REACH_MS;
use super::{Civil, DAY_MS, FIRST_MS, HOUR_MS, LAST_MS, MINUTE_MS, SECOND_MS, Zone};
use crate::value::{Type, Value};

/// A unit of the calendar, from the coarsest to the finest.
///
/// Periods are numbered from 0 at the start of 1970, local time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Period {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

impl Period {
    /// Every period, from the coarsest to the finest.
    pub const ALL: [Period; 6] =
        [Period::Year, Period::Month, Period::Day, Period::Hour, Period::Minute, Period::Second];

    /// The name of the period's function.
    pub fn name(self) -> &'static str {
        ["year", "month", "day", "hour", "minute", "second"][self as usize]
    }

    /// The period whose function is called `name`.
    pub fn named(name: &str) -> Option<Period> {
        Period::ALL.into_iter().find(|period| period.name().eq_ignore_ascii_case(name))
    }

    /// The length of the shortest such period, clock changes aside.
    pub(crate) fn shortest_ms(self) -> i64 {
        [365 * DAY_MS, 28 * DAY_MS, DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS][self as usize]
    }

    /// The number of the period in which a date or time falls in `zone`.
    #[inline]
    pub fn number_of(self, value: &Value<'_>, zone: &Zone) -> Option<i64> {
        match value {
            Value::Date(days) => Some(self.number(i64::from(*days) * DAY_MS)),
            Value::DateTime(instant) => {
                Some(self.number((instant + zone.offset_ms(*instant)).clamp(FIRST_MS, LAST_MS)))
            }
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn number(self, local_ms: i64) -> i64 {
        if self >= Period::Day {
            return local_ms.div_euclid(self.shortest_ms());
        }
        let Civil { year, month, .. } = Civil::of(local_ms);
        if self == Period::Year { year - 1970 } else { (year - 1970) * 12 + month - 1 }
    }

    /// The local time at which period `number` starts.
    pub fn start(self, number: i64) -> i64 {
        match self {
            Period::Year => Civil::date(1970 + number, 1, 1).local_ms(),
            Period::Month => {
                Civil::date(1970 + number.div_euclid(12), number.rem_euclid(12) + 1, 1).local_ms()
            }
            _ => number * self.shortest_ms(),
        }
    }

    /// Appends period `number` as queries print it: `2018`, `2018-06` … `2018-06-12T15:02:00`.
    pub fn print(self, number: i64, out: &mut Vec<u8>) {
        Civil::of(self.start(number)).push_iso(self as usize + 1, out);
    }

    /// Reads ISO 8601 text of any precision as the local time in `zone` at which it starts, with
    /// the smallest unit that it gives.
    pub fn parse(text: &str, zone: &Zone) -> Option<(i64, Period)> {
        let written = parse_iso(text.trim().as_bytes()).filter(|written| !written.rounded)?;
        let local_ms = match written.offset_ms.map(|offset_ms| written.local_ms - offset_ms) {
            Some(instant) => instant + zone.offset_ms(instant),
            None => written.local_ms,
        };
        Some((local_ms, written.precision))
    }

    /// How many digits a label has: 4 for `2018`, up to 14 for `20180612150200`.
    pub(crate) fn label_digits(self) -> usize {
        4 + 2 * self as usize
    }

    fn label_unit(self) -> i64 {
        10i64.pow(17 - self.label_digits() as u32)
    }

    /// The digits of the period that holds `local_ms`, such as 201806.
    pub(crate) fn label(self, local_ms: i64) -> i64 {
        Civil::of(local_ms).label() / self.label_unit()
    }

    /// The number of the period with this label.
    pub(crate) fn number_of_label(self, label: i64) -> Option<i64> {
        let first_day = [101, 1, 0, 0, 0, 0][self as usize] * Period::Day.label_unit();
        let whole = label.checked_mul(self.label_unit())?.checked_add(first_day)?;
        Some(self.number(Civil::from_label(whole)?.local_ms()))
    }
}

/// Turns the ordinals of a date or time field into numbers of periods.
#[derive(Clone, Debug, PartialEq)]
pub struct Clock {
    period: Period,
    elapsed: bool,
    zone: Zone,
    /// The milliseconds in one ordinal.
    step_ms: i64,
}

impl Clock {
    /// Goes by what the zone's clocks show.
    pub(crate) fn local(period: Period, ty: Type, zone: &Zone) -> Clock {
        let (zone, step_ms) =
            if ty == Type::Date { (Zone::UTC, DAY_MS) } else { (zone.clone(), 1) };
        Clock { period, elapsed: false, zone, step_ms }
    }

    /// Counts hours, minutes and seconds as they pass, so that those which a clock change repeats
    /// stay apart.
    pub(crate) fn elapsed(period: Period, ty: Type, zone: &Zone) -> Clock {
        let zone = if period > Period::Hour { &Zone::UTC } else { zone };
        Clock { elapsed: period == Period::Hour, ..Clock::local(period, ty, zone) }
    }

    /// The unit that is counted.
    pub fn period(&self) -> Period {
        self.period
    }

    /// The zone whose offset is added to an instant before its period is found.
    pub fn zone(&self) -> &Zone {
        &self.zone
    }

    /// Whether only the part of the offset below one hour is added.
    pub fn ignores_whole_hours(&self) -> bool {
        self.elapsed
    }

    /// What of a zone's offset moves the borders of this clock's periods.
    #[inline]
    fn shift(&self, offset_ms: i64) -> i64 {
        if self.elapsed { offset_ms.rem_euclid(HOUR_MS) } else { offset_ms }
    }

    /// The number of the period of `ordinal`, which is clamped to the calendar.
    #[inline]
    pub(crate) fn number(&self, ordinal: i128) -> i64 {
        let instant = self.instant(ordinal);
        self.number_at(instant, self.zone.offset_ms(instant))
    }

    #[inline]
    fn number_at(&self, instant: i64, offset_ms: i64) -> i64 {
        self.period.number((instant + self.shift(offset_ms)).clamp(FIRST_MS, LAST_MS))
    }

    #[inline]
    fn instant(&self, ordinal: i128) -> i64 {
        (ordinal * i128::from(self.step_ms)).clamp(FIRST_MS.into(), LAST_MS.into()) as i64
    }

    /// The lowest and highest period number among the ordinals from `first` to `last`.
    pub(crate) fn numbers(&self, first: i128, last: i128) -> (i64, i64) {
        let (first, last) = (self.instant(first), self.instant(last));
        let opening = self.zone.stretches(first, last.min(first + REACH_MS));
        let closing = self.zone.stretches(first.max(last - REACH_MS), last);
        let lowest = opening.map(|stretch| self.number_at(stretch.first, stretch.offset_ms)).min();
        let highest = closing.map(|stretch| self.number_at(stretch.last, stretch.offset_ms)).max();
        (lowest.unwrap_or(0), highest.unwrap_or(-1))
    }

    /// The last ordinal of the unbroken run that shares `ordinal`'s period.
    pub(crate) fn run_end(&self, ordinal: i128) -> i128 {
        let number = self.number(ordinal);
        let next_start = self.period.start(number + 1);
        let mut end = self.instant(ordinal);
        for stretch in self.zone.stretches(end, LAST_MS) {
            if self.number_at(stretch.first, stretch.offset_ms) != number {
                break;
            }
            let border = next_start - self.shift(stretch.offset_ms);
            end = if next_start > LAST_MS { stretch.last } else { stretch.last.min(border - 1) };
            if end < stretch.last {
                break;
            }
        }
        end.div_euclid(self.step_ms).into()
    }

    /// The first ordinal in the period of this number, if the calendar has one.
    pub(crate) fn first_ordinal(&self, number: i64) -> Option<i128> {
        let calendar = self.period.number(FIRST_MS)..=self.period.number(LAST_MS);
        let start = self.period.start(Some(number).filter(|number| calendar.contains(number))?);
        let first = match self.elapsed {
            true => (start - self.shift(self.zone.offset_ms(start))).into(),
            false => self.ordinals(number, number).0,
        };
        (self.number(first) == number).then_some(first)
    }

    /// The first and last ordinal in the periods from `first` to `last` of a local clock.
    pub(crate) fn ordinals(&self, first: i64, last: i64) -> (i128, i128) {
        let (start, end) = (self.period.start(first), self.period.start(last + 1) - 1);
        let (from, to) = self.zone.instants_showing(start, end);
        let from = if start <= FIRST_MS { FIRST_MS } else { from };
        let to = if end >= LAST_MS { LAST_MS } else { to };
        (
            (from + self.step_ms - 1).div_euclid(self.step_ms).into(),
            to.div_euclid(self.step_ms).into(),
        )
    }

    /// Whether later ordinals from `first` to `last` never fall in an earlier period.
    pub(crate) fn never_steps_back(&self, first: i128, last: i128) -> bool {
        // Rules only repeat after the last year that the database lists.
        let first = self.instant(first);
        let horizon = first.max(Civil::date(2090, 1, 1).local_ms()) + 3700 * DAY_MS;
        let mut previous = i64::MIN;
        self.zone.stretches(first, self.instant(last).min(horizon)).all(|stretch| {
            let in_order = previous <= self.number_at(stretch.first, stretch.offset_ms);
            previous = self.number_at(stretch.last, stretch.offset_ms);
            in_order
        })
    }
}
