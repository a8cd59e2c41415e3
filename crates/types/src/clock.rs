//! The ways in which a key numbers the periods of a date or time field.

use crate::TypeExt;
use crate::time::{
    DAY_MS, FIRST_INSTANT, FIRST_MS, HOUR_MS, LAST_INSTANT, LAST_MS, Period, REACH_MS, Zone,
    day_start,
};
use crate::value::Type;

/// Turns the ordinals of a date or time field into numbers of periods.
#[derive(Clone, Debug, PartialEq)]
pub struct Clock {
    period: Period,
    elapsed: bool,
    zone: Zone,
    ty: Type,
}

impl Clock {
    /// Goes by what the zone's clocks show.
    pub fn local(period: Period, ty: Type, zone: &Zone) -> Clock {
        let zone = if ty == Type::Date { Zone::UTC } else { zone.clone() };
        Clock { period, elapsed: false, zone, ty }
    }

    /// Counts hours, minutes and seconds as they pass, so that those which a clock change repeats
    /// stay apart.
    pub fn elapsed(period: Period, ty: Type, zone: &Zone) -> Clock {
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
    pub fn number(&self, ordinal: i128) -> i64 {
        let instant = self.instant(ordinal);
        self.number_at(instant, self.zone.offset_ms(instant))
    }

    #[inline]
    fn number_at(&self, instant: i64, offset_ms: i64) -> i64 {
        self.period.number((instant + self.shift(offset_ms)).clamp(FIRST_MS, LAST_MS))
    }

    #[inline]
    fn instant(&self, ordinal: i128) -> i64 {
        self.ty.instant_of(ordinal)
    }

    /// The lowest and highest period number among the ordinals from `first` to `last`.
    pub fn numbers(&self, first: i128, last: i128) -> (i64, i64) {
        let first = self.instant(first);
        let last = self.instant(last);
        let opening = self.zone.stretches(first, last.min(first + REACH_MS));
        let closing = self.zone.stretches(first.max(last - REACH_MS), last);
        let lowest = opening.map(|stretch| self.number_at(stretch.first, stretch.offset_ms)).min();
        let highest = closing.map(|stretch| self.number_at(stretch.last, stretch.offset_ms)).max();
        (lowest.unwrap_or(0), highest.unwrap_or(-1))
    }

    /// The last ordinal of the unbroken run that shares `ordinal`'s period.
    pub fn run_end(&self, ordinal: i128) -> i128 {
        let number = self.number(ordinal);
        let next_start = self.period.start(number + 1);
        let mut end = self.instant(ordinal);
        for stretch in self.zone.stretches(end, LAST_INSTANT) {
            if self.number_at(stretch.first, stretch.offset_ms) != number {
                break;
            }
            let border = next_start - self.shift(stretch.offset_ms);
            end = if next_start > LAST_MS { stretch.last } else { stretch.last.min(border - 1) };
            if end < stretch.last {
                break;
            }
        }
        self.ty.ordinal_from(end + 1) - 1
    }

    /// The first ordinal in the period of this number, if the calendar has one.
    pub fn first_ordinal(&self, number: i64) -> Option<i128> {
        let calendar = self.period.number(FIRST_MS)..=self.period.number(LAST_MS);
        let start = self.period.start(Some(number).filter(|number| calendar.contains(number))?);
        let first = match self.elapsed {
            true => self.ty.ordinal_from(start - self.shift(self.zone.offset_ms(start))),
            false => self.ty.ordinal_from(self.zone.instants_showing(start, start).0),
        };
        (self.number(first) == number).then_some(first)
    }

    /// The first and last ordinal in the periods from `first` to `last` of a local clock.
    pub fn ordinals(&self, first: i64, last: i64) -> (i128, i128) {
        let start = self.period.start(first);
        let end = self.period.start(last + 1) - 1;
        let (from, to) = self.zone.instants_showing(start, end);
        let from = if start <= FIRST_MS { FIRST_INSTANT } else { from };
        let to = if end >= LAST_MS { LAST_INSTANT } else { to };
        (self.ty.ordinal_from(from), self.ty.ordinal_from(to + 1) - 1)
    }

    /// Whether later ordinals from `first` to `last` never fall in an earlier period.
    pub fn never_steps_back(&self, first: i128, last: i128) -> bool {
        // Rules only repeat after the last year that the database lists.
        let first = self.instant(first);
        let horizon = first.max(day_start(2090, 1)) + 3700 * DAY_MS;
        let mut previous = i64::MIN;
        self.zone.stretches(first, self.instant(last).min(horizon)).all(|stretch| {
            let in_order = previous <= self.number_at(stretch.first, stretch.offset_ms);
            previous = self.number_at(stretch.last, stretch.offset_ms);
            in_order
        })
    }
}
