//! What is wrong with a design, and where.

use std::fmt;
use std::ops::Range;

use easy_ext::ext;
use rowhouse_types::did_you_mean;
use toml::de::{DeTable, DeValue};

/// A design that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DesignError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    problem: Problem,
    text: String,
    span: Option<Range<usize>>,
}

impl DesignError {
    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.0.problem.message
    }

    /// How to mend it.
    pub fn help(&self) -> Option<&str> {
        self.0.problem.help.as_deref()
    }

    /// The design's text.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The bytes of [`text`](Self::text) that are at fault.
    pub fn span(&self) -> Option<Range<usize>> {
        self.0.span.clone()
    }

    /// The line, from 1, on which the span starts.
    pub fn line(&self) -> Option<usize> {
        Some(self.text().get(..self.span()?.start)?.matches('\n').count() + 1)
    }
}

/// For Rowhouse's own crates.
#[ext(DesignErrorExt)]
pub impl DesignError {
    /// The rule of `check` that the design breaks, if it is one of those.
    fn rule(&self) -> Option<&'static str> {
        self.0.problem.rule
    }

    /// The table that the design names, if that much of it can be read.
    fn table(&self) -> Option<String> {
        let top = DeTable::parse(self.text()).ok()?;
        Some(top.get_ref().get("table")?.get_ref().as_str()?.to_owned())
    }
}

impl fmt::Display for DesignError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.line().map_or(Ok(()), |line| write!(f, "line {line}: "))?;
        f.write_str(self.message())?;
        self.help().map_or(Ok(()), |help| write!(f, "; {help}"))
    }
}

impl std::error::Error for DesignError {}

/// A fault whose place is known by the names of its settings. The text is only searched for it
/// once it is reported, so nothing that is valid carries spans about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Problem(Box<Fault>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fault {
    message: String,
    help: Option<String>,
    rule: Option<&'static str>,
    /// Table keys and array indexes, from the top.
    path: Vec<String>,
    /// Bytes of the string at the end of the path.
    within: Option<Range<usize>>,
    /// Whether the last name of the path is at fault, rather than its value.
    on_name: bool,
}

impl std::ops::Deref for Problem {
    type Target = Fault;

    fn deref(&self) -> &Fault {
        &self.0
    }
}

impl Problem {
    pub(crate) fn new(message: impl Into<String>) -> Problem {
        Problem(Box::new(Fault { message: message.into(), ..Fault::default() }))
    }

    pub(crate) fn help(mut self, help: impl Into<String>) -> Problem {
        self.0.help = Some(help.into());
        self
    }

    pub(crate) fn rule(mut self, rule: &'static str) -> Problem {
        self.0.rule = Some(rule);
        self
    }

    pub(crate) fn within(mut self, span: Range<usize>) -> Problem {
        self.0.within = Some(span);
        self
    }

    pub(crate) fn on_name(mut self) -> Problem {
        self.0.on_name = true;
        self
    }

    /// Places the problem under a setting, outside those named so far.
    pub(crate) fn under(mut self, name: impl ToString) -> Problem {
        self.0.path.insert(0, name.to_string());
        self
    }

    pub(crate) fn located(self, text: &str) -> DesignError {
        let span = self.find_in(text);
        self.at_span(text, span)
    }

    pub(crate) fn at_span(self, text: &str, span: Option<Range<usize>>) -> DesignError {
        DesignError(Box::new(Details { problem: self, text: text.to_owned(), span }))
    }

    /// Follows the path as far as it leads: a short form has fewer levels than the long one.
    fn find_in(&self, text: &str) -> Option<Range<usize>> {
        let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
        let mut value = &root;
        let mut span = None;
        for name in &self.path {
            let step = match value {
                DeValue::Table(table) => table
                    .iter()
                    .find(|(key, _)| key.get_ref() == name)
                    .map(|(key, value)| (key.span(), value)),
                DeValue::Array(items) => name
                    .parse()
                    .ok()
                    .and_then(|i: usize| items.get(i))
                    .map(|item| (item.span(), item)),
                _ => None,
            };
            let Some((name_span, next)) = step else { break };
            value = next.get_ref();
            span = Some(if self.on_name || value.is_table() { name_span } else { next.span() });
        }
        let span = span?;
        // Escapes shift the bytes of a string, and then all of it is underlined.
        let inner = value
            .as_str()
            .and_then(|content| text[span.clone()].find(content))
            .zip(self.within.clone());
        Some(inner.map_or(span.clone(), |(offset, within)| {
            span.start + offset + within.start..span.start + offset + within.end
        }))
    }
}

/// The meaning of a setting that is one of a few words.
pub(crate) fn choice<T: Copy>(
    word: &Option<String>,
    choices: &[(&str, T)],
) -> Result<Option<T>, Problem> {
    let Some(word) = word else { return Ok(None) };
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
    found.map(|(_, meaning)| Some(*meaning)).ok_or_else(|| {
        let help = did_you_mean(word, choices.iter().map(|(name, _)| *name), "choices");
        Problem::new(format!("`{word}` is not a choice here")).help(help)
    })
}
