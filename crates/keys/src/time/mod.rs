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

pub(crate) use civil::{Civil, FIRST_DAY, FIRST_MS, LAST_DAY, LAST_MS, push_date, push_datetime};
pub use duration::{format_duration, parse_duration};
pub use format::{Ambiguous, TimeFormat};
pub use period::{Clock, Period};
pub use zone::Zone;

pub(crate) const SECOND_MS: i64 = 1000;
pub(crate) const MINUTE_MS: i64 = 60 * SECOND_MS;
pub(crate) const HOUR_MS: i64 = 60 * MINUTE_MS;
/// The milliseconds in a day.
pub const DAY_MS: i64 = 24 * HOUR_MS;
