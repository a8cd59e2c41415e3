//! Reading dates and times: ISO 8601, strftime patterns and Unix times.

use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::{DAY_MS, FIRST_MS, LAST_MS, Period, SECOND_MS, Zone, day_start, local_ms};
use crate::decimal::Decimal;
use crate::error::ValueError;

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
    /// A strftime pattern, `unix` or `unix_ms`.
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
    /// Whether digits beyond the millisecond were cut off.
    pub rounded: bool,
}

impl TimeFormat {
    /// Reads a time, as an instant.
    ///
    /// # Errors
    /// If the text is not a time, is finer than a millisecond, or names no single instant.
    pub fn parse_datetime(&self, text: &str) -> Result<i64, ValueError> {
        let written =
            self.read(text).ok_or_else(|| self.refusal(text, "time", "2018-06-12T15:02:00Z"))?;
        if written.rounded {
            return Err(ValueError::new("a time in whole milliseconds"));
        }
        match written.offset_ms {
            Some(offset_ms) => in_calendar(written.local_ms - offset_ms),
            None => self.instant_at(written.local_ms),
        }
    }

    /// Reads a date, as days since 1970-01-01.
    ///
    /// # Errors
    /// If the text is not a date, or has a time of day other than midnight.
    pub fn parse_date(&self, text: &str) -> Result<i32, ValueError> {
        let written = self.read(text).ok_or_else(|| self.refusal(text, "date", "2018-06-12"))?;
        let is_instant = self.unix_scale().is_some() && written.offset_ms.is_some();
        let zone_offset = if is_instant { self.zone.offset_ms(written.local_ms) } else { 0 };
        let local_ms = written.local_ms + zone_offset;
        if written.rounded || local_ms % DAY_MS != 0 {
            return Err(ValueError::new("a date with no time of day"));
        }
        in_calendar(local_ms).map(|ms| (ms / DAY_MS) as i32).map_err(|_| out_of_range("date"))
    }

    /// The instant at which the zone's clocks show `local_ms`.
    ///
    /// # Errors
    /// If the clocks skip that time, or show it twice and `ambiguous` does not say which is meant.
    pub fn instant_at(&self, local_ms: i64) -> Result<i64, ValueError> {
        let zone = &self.zone;
        let Some((earlier, later)) = zone.resolve(in_calendar(local_ms)?) else {
            return Err(ValueError::new(format!(
                "a time that exists in {zone}, whose clocks skip this one"
            )));
        };
        match self.ambiguous {
            Some(Ambiguous::Later) => in_calendar(later),
            None if earlier != later => Err(ValueError::new(format!(
                "a time that occurs once in {zone}; this one occurs twice, so give it an offset \
                 or give the field `ambiguous = \"earlier\"` or `\"later\"`"
            ))),
            _ => in_calendar(earlier),
        }
    }

    /// Reads a time that a condition compares with. Any ISO 8601 time or period will do: a period
    /// stands for its start, and a skipped local time for the moment that the clocks jump.
    pub fn parse_bound(&self, text: &str) -> Option<i64> {
        let written = parse_iso(text.trim()).filter(|written| !written.rounded)?;
        if let Some(offset_ms) = written.offset_ms {
            return Some(written.local_ms - offset_ms);
        }
        let (earlier, later) = self.zone.instants_showing(written.local_ms, written.local_ms);
        Some(if self.ambiguous == Some(Ambiguous::Later) { later.max(earlier) } else { earlier })
    }

    /// Writes a local time in the pattern; `None` if the pattern cannot show it.
    pub fn write(&self, instant: i64, offset_ms: i64) -> Option<String> {
        if let Some(scale) = self.unix_scale() {
            return Some(Decimal::new(instant.into(), scale)?.reduced().to_string());
        }
        let offset = Offset::from_seconds((offset_ms / SECOND_MS) as i32).ok()?;
        let time = jiff::Timestamp::from_millisecond(instant).ok()?;
        let zoned = time.to_zoned_datetime(offset.to_time_zone());
        jiff::fmt::strtime::format(self.pattern.as_deref()?, &zoned).ok()
    }

    /// The same zone with no pattern.
    pub fn iso(&self) -> TimeFormat {
        TimeFormat { pattern: None, zone: self.zone.clone(), ambiguous: self.ambiguous }
    }

    /// Whether the pattern can read back a time that it wrote.
    pub fn pattern_works(&self) -> bool {
        let sample = self.write(day_start(2018, 6) + 11 * DAY_MS, 0);
        sample.is_some_and(|text| self.read_pattern(&text).is_some())
    }

    /// The digits after the point that turn a Unix time into milliseconds.
    pub fn unix_scale(&self) -> Option<u8> {
        match self.pattern.as_deref()? {
            "unix" => Some(3),
            "unix_ms" => Some(0),
            _ => None,
        }
    }

    #[inline]
    fn read(&self, text: &str) -> Option<Written> {
        let iso = || parse_iso(text).filter(|time| time.precision >= Period::Day);
        self.read_pattern(text).or_else(iso)
    }

    fn read_pattern(&self, text: &str) -> Option<Written> {
        let pattern = self.pattern.as_deref()?;
        let Some(scale) = self.unix_scale() else { return parse_strftime(pattern, text) };
        let number = Decimal::parse(text)?;
        let rounded = number.scale() > scale;
        let ms = if rounded { 0 } else { number.rescale(scale)?.units() };
        let local_ms =
            ms.clamp((FIRST_MS - 2 * DAY_MS).into(), (LAST_MS + 2 * DAY_MS).into()) as i64;
        Some(Written { local_ms, offset_ms: Some(0), precision: Period::Second, rounded })
    }

    #[cold]
    fn refusal(&self, text: &str, noun: &str, example: &str) -> ValueError {
        ValueError::new(match self.pattern.as_deref() {
            Some("unix") => "seconds since 1970".to_owned(),
            Some("unix_ms") => "milliseconds since 1970".to_owned(),
            Some(pattern) if parse_strftime(&with_short_year(pattern), text).is_some() => format!(
                "a {noun} in the format {pattern}, whose year has four digits; for two, write {}",
                with_short_year(pattern)
            ),
            Some(pattern) => format!("a {noun} in the format {pattern}"),
            None => format!("a {noun} such as {example}, or a `format` that describes this one"),
        })
    }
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
    Some(Written::new(time, offset))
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
            rounded: time.subsec_nanosecond() % 1_000_000 != 0,
        }
    }
}

/// Reads `+08`, `+0800`, `+08:00` or `+08:05:43` as milliseconds.
pub(super) fn parse_offset(text: &str) -> Option<i64> {
    let is_signed = text.starts_with(['+', '-']);
    parse_pieces(&format!("1970-01-01T00{text}")).filter(|_| is_signed)?.offset_ms
}
