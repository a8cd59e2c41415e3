//! The commands of a block, and what it says that they print.

use std::process::Command;

use super::Checked;
use super::session::Printed;

pub(super) struct Step<'a> {
    pub(super) command: String,
    /// `None` where a block shows no output at all.
    shown: Option<Vec<&'a str>>,
}

pub(super) fn steps(block: &str, shows_output: bool) -> Checked<Vec<Step<'_>>> {
    let mut steps = Vec::new();
    let mut lines = block.lines().peekable();
    let prompt = if shows_output { "$ " } else { "" };
    while let Some(first) = lines.next() {
        let mut command =
            first.strip_prefix(prompt).ok_or("a command starts with `$ `")?.to_owned();
        while !is_whole(&command) {
            let more = lines.next().ok_or_else(|| format!("`{command}` never ends"))?;
            command.extend(["\n", more]);
        }
        let output = std::iter::from_fn(|| lines.next_if(|line| !line.starts_with(prompt)));
        steps.push(Step { command, shown: shows_output.then(|| output.collect()) });
    }
    Ok(steps)
}

fn is_whole(command: &str) -> bool {
    // Of an open here-document, bash only warns.
    let parsed = Command::new("bash").args(["-nc", command]).env("LC_ALL", "C").output().unwrap();
    parsed.stderr.is_empty() && !command.ends_with('\\')
}

impl Step<'_> {
    /// A command fails exactly where the page shows an error.
    pub(super) fn judge(&self, Printed { text, has_failed }: &Printed) -> Checked {
        let shows_error = self.shown.iter().flatten().any(|line| line.starts_with("error"));
        let printed = Vec::from_iter(text.trim_end().lines().map(str::trim_end));
        let fault = match &self.shown {
            _ if *has_failed && !shows_error => "it fails",
            _ if !has_failed && shows_error => "it succeeds",
            Some(shown) if !lines_fit(shown, &printed) => "it prints",
            _ => return Ok(()),
        };
        Err(format!("$ {}\n{fault}:\n{text}", self.command))
    }
}

/// A line `...` stands for any lines.
fn lines_fit(shown: &[&str], printed: &[&str]) -> bool {
    match (shown, printed) {
        (["...", rest @ ..], _) => (0..=printed.len()).any(|at| lines_fit(rest, &printed[at..])),
        ([line, shown @ ..], [found, printed @ ..]) => {
            line_fits(line, found) && lines_fit(shown, printed)
        }
        _ => shown.is_empty() && printed.is_empty(),
    }
}

/// A `…` stands for any text.
fn line_fits(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once('…') else { return shown == printed };
    printed.strip_prefix(start).is_some_and(|after| {
        (0..=after.len()).filter_map(|at| after.get(at..)).any(|end| line_fits(rest, end))
    })
}
