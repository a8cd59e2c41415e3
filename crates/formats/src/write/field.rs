//! Writes a field as RFC 4180 has it.

use std::io;
use std::io::Write;

/// Writes `text` as one field. It is put in quotes if it holds a quote, a line end or one of
/// `separators`, or is all blanks, which could pass for an empty row. Between tabs, so is what would
/// make the file pass for a database's dump.
#[inline]
pub fn write_field(out: &mut impl Write, text: &str, separators: &[u8]) -> io::Result<()> {
    let is_special = |byte| matches!(byte, b'"' | b'\n' | b'\r') || separators.contains(&byte);
    let is_blank = !text.is_empty() && text.bytes().all(|byte| byte <= b' ');
    let looks_escaped = separators.contains(&b'\t') && (text == "\\N" || text.contains("\\\\"));
    match is_blank || looks_escaped || text.bytes().any(is_special) {
        true => write!(out, "\"{}\"", text.replace('"', "\"\"")),
        false => out.write_all(text.as_bytes()),
    }
}
