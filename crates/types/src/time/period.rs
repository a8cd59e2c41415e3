//! Periods of the calendar.

use super::format::parse_iso;
use super::{
    DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, Zone, civil, day_start, from_label, label, push_iso,
};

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
    pub fn shortest_ms(self) -> i64 {
        [365 * DAY_MS, 28 * DAY_MS, DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS][self as usize]
    }

    /// The number of the period that holds a local time.
    #[inline]
    pub fn number(self, local_ms: i64) -> i64 {
        if self >= Period::Day {
            return local_ms.div_euclid(self.shortest_ms());
        }
        let time = civil(local_ms);
        let years = i64::from(time.year()) - 1970;
        if self == Period::Year { years } else { years * 12 + i64::from(time.month()) - 1 }
    }

    /// The local time at which period `number` starts.
    pub fn start(self, number: i64) -> i64 {
        match self {
            Period::Year => day_start(1970 + number, 1),
            Period::Month => day_start(1970 + number.div_euclid(12), number.rem_euclid(12) + 1),
            _ => number * self.shortest_ms(),
        }
    }

    /// Appends period `number` as queries print it: `2018`, `2018-06` … `2018-06-12T15:02:00`.
    pub fn print(self, number: i64, out: &mut Vec<u8>) {
        push_iso(self.start(number), self, out);
    }

    /// Reads ISO 8601 text of any precision as the local time in `zone` at which it starts, with
    /// the smallest unit that it gives.
    pub fn parse(text: &str, zone: &Zone) -> Option<(i64, Period)> {
        let written = parse_iso(text.trim())?;
        let local_ms = match written.offset_ms.map(|offset_ms| written.local_ms - offset_ms) {
            Some(instant) => instant + zone.offset_ms(instant),
            None => written.local_ms,
        };
        // What is within a second stays within it.
        let is_just_after = written.nanos > 0 && local_ms % SECOND_MS == 0;
        Some((local_ms + i64::from(is_just_after), written.precision))
    }

    /// How many digits a label has: 4 for `2018`, up to 14 for `20180612150200`.
    pub fn label_digits(self) -> usize {
        4 + 2 * self as usize
    }

    fn label_unit(self) -> i64 {
        10i64.pow(17 - self.label_digits() as u32)
    }

    /// The digits of the period that holds `local_ms`, such as 201806.
    pub fn label(self, local_ms: i64) -> i64 {
        label(local_ms) / self.label_unit()
    }

    /// The number of the period with this label.
    pub fn number_of_label(self, label: i64) -> Option<i64> {
        let first_day = [101, 1, 0, 0, 0, 0][self as usize] * Period::Day.label_unit();
        let whole = label.checked_mul(self.label_unit())?.checked_add(first_day)?;
        Some(self.number(from_label(whole)?))
    }
}
