//! A cell's value as text.

use calamine::{DataRef, ExcelDateTime};
use jiff::SignedDuration;
use jiff::civil::date;

/// Whether it is the 0 that a writer stores for a formula, in whatever number format.
pub(super) fn is_zero(value: &DataRef<'_>) -> bool {
    match value {
        DataRef::Float(number) => *number == 0.0,
        DataRef::DateTime(time) => time.as_f64() == 0.0,
        _ => false,
    }
}

pub(super) fn text(value: &DataRef<'_>) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        // Written out, so many digits would pass for an id.
        DataRef::Float(number) if number.abs() >= i64::MAX as f64 => format!("{number:e}"),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        DataRef::DateTime(time) => time_text(time),
        DataRef::Error(error) => error.to_string(),
    }
}

fn time_text(time: &ExcelDateTime) -> String {
    let clock = |hours: u64, minutes: u64, seconds: u64, millis: u64| match millis {
        0 => format!("{hours:02}:{minutes:02}:{seconds:02}"),
        _ => format!("{hours:02}:{minutes:02}:{seconds:02}.{millis:03}"),
    };
    // Days are floats, so 15:02:00 may be stored as a hair less.
    let millis = (time.as_f64() * 86_400_000.0).round();
    if !time.is_duration() && time.as_f64() <= -1.0 {
        // Excel has no days before 1900, but LibreOffice and openpyxl count back from this one.
        let before = SignedDuration::from_millis(millis as i64);
        if let Ok(time) = date(1899, 12, 30).at(0, 0, 0, 0).checked_add(before) {
            return time.to_string().trim_end_matches("T00:00:00").to_owned();
        }
    }
    if time.is_duration() || time.as_f64() < 1.0 {
        let sign = if millis < 0.0 { "-" } else { "" };
        let ms = millis.abs() as u64;
        return sign.to_owned()
            + &clock(ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60, ms % 1000);
    }
    let (year, month, day, hours, minutes, seconds, millis) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hours, minutes, seconds, millis) {
        (0, 0, 0, 0) => date,
        _ => {
            format!("{date} {}", clock(hours.into(), minutes.into(), seconds.into(), millis.into()))
        }
    }
}
