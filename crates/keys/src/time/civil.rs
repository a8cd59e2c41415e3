//! The Gregorian calendar on plain integers, fast enough to run for every record.

use super::{DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, Zone};
use crate::value::push_padded;

pub(crate) const FIRST_DAY: i32 = day_number(1, 1, 1) as i32;
pub(crate) const LAST_DAY: i32 = day_number(9999, 12, 31) as i32;
pub(crate) const FIRST_MS: i64 = FIRST_DAY as i64 * DAY_MS;
pub(crate) const LAST_MS: i64 = (LAST_DAY as i64 + 1) * DAY_MS - 1;

const DAYS_IN_400_YEARS: i64 = 146_097;
/// Days from 0000-03-01 to 1970-01-01. Years are counted from March, which puts leap days last.
const EPOCH: i64 = 719_468;

const fn day_number(year: i64, month: i64, day: i64) -> i64 {
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    year * 365 + leap_days + (153 * month + 2) / 5 + day - 1 - EPOCH
}

/// A local time, taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Civil {
    pub year: i64,
    pub month: i64,
    pub day: i64,
    /// Milliseconds since midnight.
    pub ms: i64,
}

impl Civil {
    pub(crate) const fn date(year: i64, month: i64, day: i64) -> Civil {
        Civil { year, month, day, ms: 0 }
    }

    pub(crate) fn of(local_ms: i64) -> Civil {
        let days = local_ms.div_euclid(DAY_MS) + EPOCH;
        let century = (4 * days + 3).div_euclid(DAYS_IN_400_YEARS);
        let days = (4 * days + 3).rem_euclid(DAYS_IN_400_YEARS) / 4;
        let year = century * 100 + (4 * days + 3) / 1461;
        let days = (4 * days + 3) % 1461 / 4;
        let month = (5 * days + 2) / 153;
        let day = days - (153 * month + 2) / 5 + 1;
        let (year, month) = if month < 10 { (year, month + 3) } else { (year + 1, month - 9) };
        Civil { year, month, day, ms: local_ms.rem_euclid(DAY_MS) }
    }

    pub(crate) const fn local_ms(self) -> i64 {
        day_number(self.year, self.month, self.day) * DAY_MS + self.ms
    }

    /// Whether the calendar has this day.
    pub(crate) fn exists(self) -> bool {
        let plausible = (1..=12).contains(&self.month) && (1..=31).contains(&self.day);
        plausible && (self.day <= 28 || Civil::of(self.local_ms()) == self)
    }

    /// The digits `yyyyMMddHHmmssSSS` as one number.
    pub(crate) fn label(self) -> i64 {
        let (hour, minute, second) = self.clock();
        let date = self.year * 10_000 + self.month * 100 + self.day;
        (date * 1_000_000 + hour * 10_000 + minute * 100 + second) * 1000 + self.ms % SECOND_MS
    }

    /// The inverse of [`Civil::label`].
    pub(crate) fn from_label(label: i64) -> Option<Civil> {
        let pair = |power: u32| label / 10i64.pow(power) % 100;
        let ms = pair(7) * HOUR_MS + pair(5) * MINUTE_MS + pair(3) * SECOND_MS + label % 1000;
        let civil = Civil { year: label / 10i64.pow(13), month: pair(11), day: pair(9), ms };
        (ms < DAY_MS && civil.exists() && civil.label() == label).then_some(civil)
    }

    fn clock(self) -> (i64, i64, i64) {
        (self.ms / HOUR_MS, self.ms / MINUTE_MS % 60, self.ms / SECOND_MS % 60)
    }

    /// Appends the first `parts` of the six in `2018-06-12T15:02:00`.
    pub(crate) fn push_iso(self, parts: usize, out: &mut Vec<u8>) {
        let (hour, minute, second) = self.clock();
        push_padded(self.year, 4, out);
        let rest =
            [(b'-', self.month), (b'-', self.day), (b'T', hour), (b':', minute), (b':', second)];
        for (mark, n) in rest.into_iter().take(parts - 1) {
            out.extend_from_slice(&[mark, b'0' + (n / 10) as u8, b'0' + (n % 10) as u8]);
        }
    }
}

pub(crate) fn push_date(days: i32, out: &mut Vec<u8>) {
    Civil::of(i64::from(days) * DAY_MS).push_iso(3, out);
}

/// RFC 3339, with `Z` for a zero offset and no fraction when that is zero.
pub(crate) fn push_datetime(instant: i64, zone: &Zone, out: &mut Vec<u8>) {
    // The last hours of 9999 would get a fifth digit east of Greenwich.
    let in_calendar =
        |offset: &i64| (FIRST_MS..=LAST_MS).contains(&instant.saturating_add(*offset));
    let offset = Some(zone.offset_ms(instant)).filter(in_calendar).unwrap_or(0);
    let civil = Civil::of(instant + offset);
    civil.push_iso(6, out);
    if civil.ms % SECOND_MS != 0 {
        out.push(b'.');
        push_padded(civil.ms % SECOND_MS, 3, out);
    }
    if offset == 0 {
        return out.push(b'Z');
    }
    let (hours, minutes, seconds) = Civil::of(offset.abs()).clock();
    out.push(if offset < 0 { b'-' } else { b'+' });
    push_padded(hours, 2, out);
    out.push(b':');
    push_padded(minutes, 2, out);
    if seconds != 0 {
        out.push(b':');
        push_padded(seconds, 2, out);
    }
}
