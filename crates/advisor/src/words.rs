//! Figures as people read them.

use std::ops::Range;

use rowhouse_model::Escaped;
use rowhouse_types::{Value, Zone};

/// A count, rounded, with commas between the thousands.
pub fn whole(number: f64) -> String {
    let digits = format!("{number:.0}");
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// An estimate, to two digits: `17`, `about 4,900`
pub fn about(number: f64) -> String {
    let unit = 10f64.powf((number.log10().floor() - 1.0).max(0.0));
    if number < 100.0 {
        whole(number)
    } else {
        format!("about {}", whole((number / unit).round() * unit))
    }
}

/// `1 row`, `about 1,200 rows`
pub fn roughly(number: f64, noun: &str) -> String {
    if number < 100.0 { counted(number, noun) } else { format!("{} {noun}s", about(number)) }
}

/// `1 row`, `1,200 rows`
pub fn counted(number: f64, noun: &str) -> String {
    let number = whole(number);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// `42%`, `4.2%`
pub fn percent(share: f64) -> String {
    format!("{:.*}%", usize::from(share > 0.0 && share < 0.0995), 100.0 * share)
}

/// `2018-06-12 15:02:07`, as the clocks of `zone` show it. Seconds that are zero are left out, and
/// a timestamp that is no such time is shown as its number.
pub(crate) fn wall_clock(timestamp: i64, zone: &Zone) -> String {
    const YEARS_1_TO_9999: Range<i64> = -62_135_596_800_000..253_402_300_800_000;
    if !YEARS_1_TO_9999.contains(&timestamp) {
        return timestamp.to_string();
    }
    let text = Value::DateTime(timestamp).display(zone).to_string();
    let (date, time) = text.split_once('T').unwrap_or_default();
    let time = time.split(['Z', '+', '-']).next().unwrap_or_default();
    format!("{date} {}", time.strip_suffix(":00").unwrap_or(time))
}

/// The same in UTC.
pub fn utc(timestamp: i64) -> String {
    wall_clock(timestamp, &Zone::UTC)
}

/// Bytes in `\xNN` notation, but for the text in them.
pub fn readable(bytes: &[u8]) -> String {
    // Control characters, and those that reorder the text around them.
    let is_unseen = |it: char| {
        it.is_control() || matches!(it, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    };
    let is_text = str::from_utf8(bytes)
        .is_ok_and(|text| !text.contains(|it| is_unseen(it) && !"\n\r\t".contains(it)));
    let mut shown = String::new();
    for chunk in bytes.utf8_chunks() {
        for (at, it) in chunk.valid().char_indices() {
            let rest = &chunk.valid().as_bytes()[at..];
            // Among other bytes, two often look like a letter by chance.
            match !rest.starts_with(br"\x") && (is_text || !is_unseen(it) && it.len_utf8() != 2) {
                true => shown.push(it),
                false => shown += &Escaped(&rest[..it.len_utf8()]).to_string(),
            }
        }
        shown += &Escaped(chunk.invalid()).to_string();
    }
    shown
}

/// The same for a row key, in which a tab or a line's end is far more often a salt than text.
pub fn readable_key(row: &[u8]) -> String {
    readable(row).replace('\t', r"\x09").replace('\n', r"\x0A").replace('\r', r"\x0D")
}

/// `512 B`, `3.4 MiB`
pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_all_can_be_read_back() {
        for (bytes, shown) in [
            ("北京\nCafé\\".as_bytes(), "北京\nCafé\\"),
            (b"\x03\xE5\x8C\x97\n\xC3\xA9\xFF", r"\x03北\x0A\xC3\xA9\xFF"),
            ("\\x41\u{202E}".as_bytes(), r"\x5Cx41\xE2\x80\xAE"),
        ] {
            assert_eq!(readable(bytes), shown);
            assert_eq!(rowhouse_model::unescape(shown), bytes);
        }
        assert_eq!(readable_key(b"\ta\nb\r"), r"\x09a\x0Ab\x0D");
    }
}
