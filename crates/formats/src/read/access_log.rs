//! The common and combined log formats of Apache and nginx:
//!
//! ```text
//! host ident user [time] "method url protocol" status bytes "referer" "user_agent" extra
//! ```

use super::record::Fields;
use crate::Column;
use crate::error::excerpt;

const COLUMNS: [&str; 12] = [
    "host",
    "ident",
    "user",
    "time",
    "method",
    "url",
    "protocol",
    "status",
    "bytes",
    "referer",
    "user_agent",
    "extra",
];

pub(crate) fn columns() -> Vec<Column> {
    COLUMNS.into_iter().map(Column::named).collect()
}

/// Whether most of the first lines of `head` are log entries, and not a table with some in a column.
pub(crate) fn is_log(head: &str) -> bool {
    let lines = head.split(['\r', '\n']).filter(|line| !line.trim().is_empty()).take(10);
    let entries = lines.clone().filter(|line| split(line.trim()).is_some()).count();
    let starts_with_field = |line: &str| {
        line.split(' ').next().is_some_and(|word| word.contains(['\t', ',', ';', '|']))
    };
    let has_header = lines.clone().next().is_some_and(|line| !line.trim().contains(' '));
    2 * entries >= lines.clone().count().max(1)
        && !has_header
        && !lines.clone().all(starts_with_field)
}

pub(crate) fn parse(line: &str, fields: &mut Fields) -> Result<(), String> {
    let values = split(line).ok_or_else(|| {
        format!("{} is not in the common or combined log format; mend or remove it", excerpt(line))
    })?;
    for value in values {
        fields.push_with(|out| unescape(if value == "-" { "" } else { value }, out));
    }
    Ok(())
}

fn split(line: &str) -> Option<[&str; COLUMNS.len()]> {
    let (host, rest) = line.split_once(' ')?;
    let (ident, rest) = rest.split_once(' ')?;
    let (user, rest) = rest.split_once(" [")?;
    let (time, rest) = rest.split_once("] ")?;
    let (request, rest) = quoted(rest)?;
    let (status, rest) = rest.split_once(' ')?;
    let (bytes, rest) = rest.split_once(' ').unwrap_or((rest, ""));
    let is_number = |text: &str| text == "-" || text.parse::<u64>().is_ok();
    if !is_number(status) || !is_number(bytes) {
        return None;
    }
    let (referer, agent, extra) = match rest.starts_with('"') {
        true => quoted(rest).and_then(|(referer, rest)| {
            let (agent, extra) = if rest.is_empty() { ("", "") } else { quoted(rest)? };
            Some((referer, agent, extra))
        })?,
        false => ("", "", rest),
    };
    // A request that is not HTTP, as port scanners send, is kept whole as the URL.
    let (method, target) = request.split_once(' ').unwrap_or(("", request));
    let versioned = target.rsplit_once(' ').filter(|(_, last)| last.starts_with("HTTP/"));
    let (url, protocol) = versioned.unwrap_or((target, ""));
    Some([host, ident, user, time, method, url, protocol, status, bytes, referer, agent, extra])
}

/// The text in the quotes at the start of `text`, and what follows them.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('"')?;
    let mut at = 0;
    loop {
        match *text.as_bytes().get(at)? {
            b'\\' => at += 2,
            b'"' => return Some((&text[..at], text[at + 1..].trim_start())),
            _ => at += 1,
        }
    }
}

/// Both servers write a byte as `\xHH`, and Apache has C's escapes too. A value whose bytes are
/// not UTF-8, such as a TLS handshake sent to a plain port, stays as the log has it.
fn unescape(value: &str, out: &mut String) {
    let decoded = value.contains('\\').then(|| String::from_utf8(unescaped_bytes(value)));
    out.push_str(decoded.and_then(Result::ok).as_deref().unwrap_or(value));
}

fn unescaped_bytes(value: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut rest = value.as_bytes();
    while let [first, after @ ..] = rest {
        let escape = if *first == b'\\' { escaped_byte(after) } else { None };
        let (byte, length) = escape.unwrap_or((*first, 0));
        bytes.push(byte);
        rest = &after[length..];
    }
    bytes
}

/// The byte that the text after a backslash stands for, and the length of that text.
fn escaped_byte(text: &[u8]) -> Option<(u8, usize)> {
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    match *text {
        [b'x', high, low, ..] => Some((digit(high)? << 4 | digit(low)?, 3)),
        [byte @ (b'"' | b'\\'), ..] => Some((byte, 1)),
        [b'b', ..] => Some((0x08, 1)),
        [b't', ..] => Some((b'\t', 1)),
        [b'n', ..] => Some((b'\n', 1)),
        [b'v', ..] => Some((0x0B, 1)),
        [b'r', ..] => Some((b'\r', 1)),
        _ => None,
    }
}
