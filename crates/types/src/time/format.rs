//! Reading dates and times: ISO 8601, strftime patterns and Unix times.

use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::{
    DAY_MS, FIRST_INSTANT, FIRST_MS, LAST_INSTANT, LAST_MS, Period, SECOND_MS, Zone, civil,
    day_start, local_ms,
};
use crate::decimal::Decimal;
use crate::error::ValueError;
use crate::fine_time::{FineTime, MILLISECOND_NS};

/// Which instant is meant by a local time that occurs twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ambiguous {
    /// The one before the clocks go back.
    Earlier,
    /// The one after.
    Later,
}

/// How a field's times are spelled. ISO 8601 is always understood as well.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TimeFormat {
    /// A strftime pattern, or `unix`, `unix_ms`, `unix_us` or `unix_ns`.
    pub pattern: Option<String>,
    /// The zone of times that name none, and of periods.
    pub zone: Zone,
    /// Without this, a local time that occurs twice is refused.
    pub ambiguous: Option<Ambiguous>,
}

/// A time as it was written.
#[derive(Clone, Copy, Debug)]
pub(super) struct Written {
    pub local_ms: i64,
    pub offset_ms: Option<i64>,
    /// The smallest unit that was given.
    pub precision: Period,
    /// Within the millisecond.
    pub nanos: u32,
}

impl TimeFormat {
    /// Reads a time, as an instant and the nanoseconds within its millisecond. A date stands for
    /// its first instant.
    ///
    /// # Errors
    /// If the text is not a time, or names no single instant.
    #[inline]
    pub fn parse_datetime(&self, text: &str) -> Result<(i64, u32), ValueError> {
        let written =
            self.read(text).ok_or_else(|| self.refusal(text, "time", "2018-06-12T15:02:00Z"))?;
        let instant = match written.offset_ms {
            Some(offset_ms) if self.unix_digits().is_some() => {
                in_reach(written.local_ms - offset_ms)?
            }
            Some(offset_ms) => in_reach(in_calendar(written.local_ms)? - offset_ms)?,
            None if written.precision <= Period::Day => {
                self.zone.first_showing(in_calendar(written.local_ms)?)
            }
            None => self.instant_at(written.local_ms)?,
        };
        Ok((instant, written.nanos))
    }

    /// Reads a date, as days since 1970-01-01.
    ///
    /// # Errors
    /// If the text is not a date, or has a time of day other than midnight.
    pub fn parse_date(&self, text: &str) -> Result<i32, ValueError> {
        let written = self.read(text).ok_or_else(|| self.refusal(text, "date", "2018-06-12"))?;
        let is_instant = self.unix_digits().is_some() && written.offset_ms.is_some();
        let zone_offset = if is_instant { self.zone.offset_ms(written.local_ms) } else { 0 };
        let local_ms = written.local_ms + zone_offset;
        if written.nanos > 0 || local_ms % DAY_MS != 0 {
            return Err(ValueError::new("a date with no time of day"));
        }
        in_calendar(local_ms).map(|ms| (ms / DAY_MS) as i32).map_err(|_| out_of_range("date"))
    }

    /// The instant at which the zone's clocks show `local_ms`.
    ///
    /// # Errors
    /// If the clocks skip that time, or show it twice and `ambiguous` does not say which is meant.
    fn instant_at(&self, local_ms: i64) -> Result<i64, ValueError> {
        let zone = &self.zone;
        let Some((earlier, later)) = zone.resolve(in_calendar(local_ms)?) else {
            return Err(ValueError::new(format!(
                "a time that exists in {zone}, whose clocks skip this one"
            )));
        };
        match self.ambiguous {
            Some(Ambiguous::Later) => in_reach(later),
            None if earlier != later => Err(ValueError::new(format!(
                "a time that occurs once in {zone}; this one occurs twice, so give it an offset \
                 or give the field `ambiguous = \"earlier\"` or `\"later\"`"
            ))),
            _ => in_reach(earlier),
        }
    }

    /// Reads a time that a condition compares with. Any ISO 8601 time or period will do: a period
    /// stands for its start, and a skipped local time for the moment that the clocks jump.
    pub fn parse_bound(&self, text: &str) -> Option<(i64, u32)> {
        let Written { local_ms, offset_ms, precision, nanos } = parse_iso(text.trim())?;
        if let Some(offset_ms) = offset_ms {
            return Some((local_ms - offset_ms, nanos));
        }
        let (earlier, later) = self.zone.instants_showing(local_ms, local_ms);
        let takes_later = self.ambiguous == Some(Ambiguous::Later) && precision > Period::Day;
        let nanos = if earlier > later { 0 } else { nanos };
        Some((if takes_later { later.max(earlier) } else { earlier }, nanos))
    }

    /// Writes the time of `nanos` since 1970 in the pattern; `None` if the pattern cannot show it.
    pub fn write(&self, nanos: i128, offset_ms: i64) -> Option<String> {
        if let Some(digits) = self.unix_digits() {
            return Some(Decimal::new(nanos, 9 - digits)?.reduced().to_string());
        }
        let time = FineTime::new(nanos, 9)?;
        let within = jiff::SignedDuration::from_nanos(time.nanos_in_millisecond().into());
        let mut parts =
            BrokenDownTime::from(civil(time.millis() + offset_ms).saturating_add(within));
        parts.set_offset(Offset::from_seconds((offset_ms / SECOND_MS) as i32).ok());
        parts.to_string(self.pattern.as_deref()?).ok()
    }

    /// The same zone with no pattern.
    pub fn iso(&self) -> TimeFormat {
        TimeFormat { pattern: None, zone: self.zone.clone(), ambiguous: self.ambiguous }
    }

    /// Whether the pattern can read back a time that it wrote.
    pub fn pattern_works(&self) -> bool {
        let sample = self.write(i128::from(day_start(2018, 6) + 11 * DAY_MS) * MILLISECOND_NS, 0);
        sample.is_some_and(|text| self.read_pattern(&text).is_some())
    }

    /// For a Unix time, how many of its last digits come after the second.
    pub fn unix_digits(&self) -> Option<u8> {
        let place = UNIX.iter().position(|(name, _)| Some(*name) == self.pattern.as_deref())?;
        Some(3 * place as u8)
    }

    #[inline]
    fn read(&self, text: &str) -> Option<Written> {
        let iso = || parse_iso(text).filter(|time| time.precision >= Period::Day);
        self.read_pattern(text).or_else(iso)
    }

    fn read_pattern(&self, text: &str) -> Option<Written> {
        let pattern = self.pattern.as_deref()?;
        let Some(digits) = self.unix_digits() else { return parse_strftime(pattern, text) };
        // Beyond the calendar is all the same.
        let far = i128::from(2 * LAST_MS) * MILLISECOND_NS;
        let number = Decimal::parse(text).filter(|number| number.scale() <= 9 - digits)?;
        let nanos = number.rescale(9 - digits).map_or(far, Decimal::units);
        let time = FineTime::new(nanos.clamp(-far, far), 9)?;
        let nanos = time.nanos_in_millisecond();
        Some(Written {
            local_ms: time.millis(),
            offset_ms: Some(0),
            precision: Period::Second,
            nanos,
        })
    }

    #[cold]
    fn refusal(&self, text: &str, noun: &str, example: &str) -> ValueError {
        ValueError::new(match self.pattern.as_deref() {
            _ if let Some(digits) = self.unix_digits() => {
                format!("{} since 1970", UNIX[usize::from(digits / 3)].1)
            }
            Some(pattern) if parse_strftime(&with_short_year(pattern), text).is_some() => format!(
                "a {noun} in the format {pattern}, whose year has four digits; for two, write {}",
                with_short_year(pattern)
            ),
            Some(pattern) => format!("a {noun} in the format {pattern}"),
            None => format!("a {noun} such as {example}, or a `format` that describes this one"),
        })
    }
}

/// The formats of Unix times, and their units.
const UNIX: [(&str, &str); 4] = [
    ("unix", "seconds"),
    ("unix_ms", "milliseconds"),
    ("unix_us", "microseconds"),
    ("unix_ns", "nanoseconds"),
];

fn in_reach(instant: i64) -> Result<i64, ValueError> {
    Some(instant)
        .filter(|it| (FIRST_INSTANT..=LAST_INSTANT).contains(it))
        .ok_or_else(|| out_of_range("time"))
}

fn in_calendar(ms: i64) -> Result<i64, ValueError> {
    if (FIRST_MS..=LAST_MS).contains(&ms) { Ok(ms) } else { Err(out_of_range("time")) }
}

#[cold]
fn out_of_range(noun: &str) -> ValueError {
    ValueError::new(format!("a {noun} of the years 1 to 9999"))
}

fn with_short_year(pattern: &str) -> String {
    pattern.replace("%Y", "%y").replace("%F", "%y-%m-%d")
}

fn parse_strftime(pattern: &str, text: &str) -> Option<Written> {
    let mut parts = BrokenDownTime::parse(pattern, text).ok()?;
    let (time, offset) = match parts.timestamp() {
        Some(timestamp) => (Offset::UTC.to_datetime(timestamp), Some(Offset::UTC)),
        None => {
            if parts.to_date().is_err() && parts.day().is_none() && parts.month().is_some() {
                parts.set_day(Some(1)).ok()?;
            }
            (parts.to_datetime().ok()?, parts.offset())
        }
    };
    // `%Y` takes any number of digits, and would put `12/06/18` in the year 18.
    let is_cut_short = time.year() < 1000 && !text.contains(&format!("{:04}", time.year()));
    if is_cut_short && with_short_year(pattern) != pattern {
        return None;
    }
    let precision = if parts.hour().is_some() { Period::Second } else { Period::Day };
    Some(Written { precision, ..Written::new(time, offset) })
}

/// Reads `2018-06-12T15:02:00.250+08:00`, or any start of it that ends after a whole part.
#[inline]
pub(super) fn parse_iso(text: &str) -> Option<Written> {
    let fits = |(byte, shape): &(u8, &u8)| match shape {
        b'0' => byte.is_ascii_digit(),
        b'T' => matches!(byte, b'T' | b't' | b' '),
        mark => byte == *mark,
    };
    let given = text.bytes().zip(b"0000-00-00T00:00:00").take_while(fits).count();
    let precision = Period::ALL.into_iter().find(|period| given == 4 + 3 * *period as usize)?;
    let pieces = match text.as_bytes()[given..].iter().position(|byte| *byte == b' ') {
        _ if precision < Period::Day => parse_pieces(&[text, &"-01-01"[given - 4..]].concat()),
        // SQL databases set the zone apart.
        Some(space) => {
            let (time, zone) = text.split_at(given + space);
            parse_pieces(&[time, if zone == " UTC" { "Z" } else { &zone[1..] }].concat())
        }
        None => parse_pieces(text),
    };
    // A leap second would become the one before it.
    pieces.filter(|_| text.get(17..19) != Some("60")).map(|time| Written { precision, ..time })
}

#[inline]
fn parse_pieces(text: &str) -> Option<Written> {
    let pieces = Pieces::parse(text).ok().filter(|it| it.time_zone_annotation().is_none())?;
    let time = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    Some(Written::new(time, pieces.to_numeric_offset()))
}

impl Written {
    #[inline]
    fn new(time: DateTime, offset: Option<Offset>) -> Self {
        Self {
            local_ms: local_ms(time),
            offset_ms: offset.map(|offset| i64::from(offset.seconds()) * SECOND_MS),
            precision: Period::Second,
            nanos: time.subsec_nanosecond().cast_unsigned() % 1_000_000,
        }
    }
}

/// Reads `+08`, `+0800`, `+08:00` or `+08:05:43` as milliseconds.
pub(super) fn parse_offset(text: &str) -> Option<i64> {
    let is_signed = text.starts_with(['+', '-']);
    parse_pieces(&format!("1970-01-01T00{text}")).filter(|_| is_signed)?.offset_ms
}
