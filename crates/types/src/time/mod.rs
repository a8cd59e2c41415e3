//! Dates, times, zones and periods.
//!
//! An *instant* is milliseconds since 1970-01-01T00:00:00Z. A *local time* is an instant plus its
//! zone's offset, so that calendar arithmetic on it needs no zone.

mod civil;
mod duration;
mod format;
mod period;
#[cfg(test)]
mod tests;
mod zone;

pub(crate) use civil::{civil, day_start, local_ms, push_datetime, push_iso};
pub use civil::{from_label, label};
pub use duration::{format_duration, parse_duration};
pub use format::{Ambiguous, TimeFormat};
pub use period::Period;
pub(crate) use zone::REACH_MS;
pub use zone::Zone;

pub(crate) const SECOND_MS: i64 = 1000;
/// The milliseconds in a minute.
pub const MINUTE_MS: i64 = 60 * SECOND_MS;
/// The milliseconds in an hour.
pub const HOUR_MS: i64 = 60 * MINUTE_MS;
/// The milliseconds in a day.
pub const DAY_MS: i64 = 24 * HOUR_MS;

/// The years 1 to 9999 of any zone reach at most this far beyond those of UTC.
pub(crate) const MARGIN_MS: i64 = 18 * HOUR_MS;
pub(crate) const FIRST_INSTANT: i64 = FIRST_MS - MARGIN_MS;
pub(crate) const LAST_INSTANT: i64 = LAST_MS + MARGIN_MS;

/// 0001-01-01
pub(crate) const FIRST_DAY: i32 = -719_162;
/// 9999-12-31
pub(crate) const LAST_DAY: i32 = 2_932_896;
/// The first millisecond of the year 1.
pub const FIRST_MS: i64 = FIRST_DAY as i64 * DAY_MS;
/// The last millisecond of the year 9999.
pub const LAST_MS: i64 = (LAST_DAY as i64 + 1) * DAY_MS - 1;
