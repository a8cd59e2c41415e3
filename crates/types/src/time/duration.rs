//! Lengths of time, as in `ttl = "365d"`.

use super::{DAY_MS, HOUR_MS, LAST_MS, MINUTE_MS, SECOND_MS};

const UNITS: [(&str, i64); 4] = [("d", DAY_MS), ("h", HOUR_MS), ("m", MINUTE_MS), ("s", SECOND_MS)];

/// Reads `90s`, `15m`, `12h`, `365d`, `2w` or a sum such as `1d12h`, as milliseconds above zero.
pub fn parse_duration(text: &str) -> Option<i64> {
    let mut rest = text.trim();
    let mut total_ms = 0i64;
    while !rest.is_empty() {
        let (count, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let (unit, tail) =
            tail.split_at(tail.find(|c: char| c.is_ascii_digit()).unwrap_or(tail.len()));
        let mut units = UNITS.into_iter().chain([("w", 7 * DAY_MS)]);
        let (_, unit_ms) = units.find(|(name, _)| *name == unit.trim())?;
        total_ms = total_ms.checked_add(count.parse::<i64>().ok()?.checked_mul(unit_ms)?)?;
        rest = tail;
    }
    (1..=LAST_MS).contains(&total_ms).then_some(total_ms)
}

/// Writes whole seconds in the largest unit that divides them, as [`parse_duration`] reads them.
pub fn format_duration(ms: i64) -> String {
    let (name, unit_ms) = UNITS.into_iter().find(|(_, unit)| ms % unit == 0).unwrap_or(UNITS[3]);
    format!("{}{name}", ms / unit_ms)
}
