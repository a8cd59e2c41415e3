//! JSON Lines, arrays of objects, and objects that span lines.
//!
//! A nested value is the column named by its path, such as `server.port`. An array is JSON text,
//! and so is an object that the caller expects by name. Numbers keep their spelling.

mod frame;
mod lexical;
mod one_a_line;
mod paths;
mod walk;

pub(crate) use frame::{FRAME_PROBLEM, is_frame, starts_like_frame};
pub(crate) use one_a_line::OneALine;
pub(crate) use paths::{Discovery, Paths};

use crate::Format;
use crate::read::chunker;

/// Which kind of JSON `head` starts, if any.
pub(crate) fn detect(head: &str) -> Option<Format> {
    let mut lines = chunker::lines(head).map(str::trim).filter(|line| !is_ignored(line));
    let mut signs = lines.clone().flat_map(str::chars).filter(|c| !c.is_whitespace());
    match (signs.next()?, signs.next()) {
        _ if lines.clone().next().is_some_and(is_first_column) => None,
        ('[', Some('{' | '[' | ']')) => Some(Format::Json),
        ('{', Some('"' | '}' | '\'')) => {
            let is_whole = |line: &str| line.starts_with('{') && line.ends_with('}');
            // The second line decides too, so that one broken first line is only a bad record.
            let second = head.lines().filter(|line| !is_ignored(line.trim())).nth(1);
            let lined = lines.next().is_some_and(is_whole) || second.is_some_and(is_whole);
            Some(if lined { Format::JsonLines } else { Format::Json })
        }
        _ => None,
    }
}

/// Whether the JSON that starts `line` is only the first field of tab-separated text.
fn is_first_column(line: &str) -> bool {
    line.split_once('\t').is_some_and(|(first, rest)| {
        let is_value = rest.starts_with(|c: char| c.is_alphanumeric() || c == '\\' || c == '-');
        first.ends_with(['}', ']']) && is_value
    })
}

/// Blank lines, comments and the fences of a snippet that was pasted from a page.
fn is_ignored(line: &str) -> bool {
    line.is_empty() || line.starts_with("//") || line.starts_with("```")
}
