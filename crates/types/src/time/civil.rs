//! Local times as the calendar has them.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, date};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::Offset;

use super::{DAY_MS, FIRST_MS, LAST_INSTANT, LAST_MS, MARGIN_MS, Period, SECOND_MS, Zone};

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
/// 24 hours.
const EXTRA_DAY_LABEL: i64 = 240_000_000;
const WRITTEN: &str = "a Vec takes every write";

#[inline]
pub(crate) fn civil(local_ms: i64) -> DateTime {
    // The first way is the quicker, but stops a day short of the calendar's end.
    match jiff::Timestamp::from_millisecond(local_ms) {
        Ok(instant) => Offset::UTC.to_datetime(instant),
        Err(_) => EPOCH.saturating_add(SignedDuration::from_millis(local_ms)),
    }
}

/// Rounds down.
#[inline]
pub(crate) fn local_ms(time: DateTime) -> i64 {
    let since = time.duration_since(EPOCH);
    since.as_secs() * SECOND_MS + i64::from(since.subsec_nanos().div_euclid(1_000_000))
}

/// The start of a month's first day. All months after the calendar's end start there.
pub(crate) fn day_start(year: i64, month: i64) -> i64 {
    let first = Date::new(year.clamp(0, 10_000) as i16, month as i8, 1);
    let instant = first.and_then(|first| Offset::UTC.to_timestamp(first.into()));
    instant.map_or(LAST_MS + 1, |instant| instant.as_second() * SECOND_MS)
}

/// The digits `yyyyMMddHHmmssSSS` of a local time, as one number. After the year 9999, the hours
/// of its last day go on from 24.
pub fn label(local_ms: i64) -> i64 {
    if local_ms > LAST_MS {
        return label(local_ms.min(LAST_INSTANT) - DAY_MS) + EXTRA_DAY_LABEL;
    }
    let time = civil(local_ms);
    let pairs = [time.month(), time.day(), time.hour(), time.minute(), time.second()];
    let seconds =
        pairs.into_iter().fold(time.year().into(), |all: i64, n| all * 100 + i64::from(n));
    seconds * 1000 + i64::from(time.millisecond())
}

/// The inverse of [`label`].
pub fn from_label(label: i64) -> Option<i64> {
    const AFTER_LAST: i64 = 99_991_231_000_000_000 + EXTRA_DAY_LABEL;
    if (AFTER_LAST..AFTER_LAST + EXTRA_DAY_LABEL).contains(&label) {
        return Some(from_label(label - EXTRA_DAY_LABEL)? + DAY_MS);
    }
    let [month, day, hour, minute, second] =
        [11, 9, 7, 5, 3].map(|power| (label / 10i64.pow(power) % 100) as i8);
    let year = (label / 10i64.pow(13)).try_into().ok()?;
    let nanos = (label % 1000) as i32 * 1_000_000;
    DateTime::new(year, month, day, hour, minute, second, nanos).ok().map(local_ms)
}

/// Appends `2018-06-12T15:02:00` as far as `period`.
pub(crate) fn push_iso(local_ms: i64, period: Period, out: &mut Vec<u8>) {
    let end = out.len() + 4 + 3 * period as usize;
    DateTimePrinter::new().print_datetime(&civil(local_ms), &mut *out).expect(WRITTEN);
    out.truncate(end);
}

/// RFC 3339, with `Z` for a zero offset and no fraction when that is zero. `nanos` are within the
/// instant's millisecond.
pub(crate) fn push_datetime(instant: i64, nanos: u32, digits: u8, zone: &Zone, out: &mut Vec<u8>) {
    // The last hours of 9999 would get a fifth digit east of Greenwich.
    let in_calendar =
        |offset: &i64| (FIRST_MS..=LAST_MS).contains(&instant.saturating_add(*offset));
    let offsets = [zone.offset_ms(instant), 0, MARGIN_MS, -MARGIN_MS];
    let offset_ms = offsets.into_iter().find(in_calendar).unwrap_or(0);
    let time = civil(instant + offset_ms).saturating_add(SignedDuration::from_nanos(nanos.into()));
    let digits = if time.subsec_nanosecond() == 0 { 0 } else { digits };
    DateTimePrinter::new().precision(Some(digits)).print_datetime(&time, &mut *out).expect(WRITTEN);
    if offset_ms == 0 {
        return out.push(b'Z');
    }
    let mut parts = BrokenDownTime::default();
    parts.set_offset(Offset::from_seconds((offset_ms / SECOND_MS) as i32).ok());
    parts.format("%:z", out).expect(WRITTEN);
}
