//! What a command fails with, and how that is shown.

use std::io;
use std::io::Write;
use std::ops::Range;
use std::process::ExitCode;

use rowhouse::{DesignError, Error};
use rowhouse_formats::terminal::inert;
use rowhouse_service::jobs::Report;

use super::underline::underline;

pub(super) type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub(super) struct Failure {
    status: u8,
    message: String,
    help: Option<String>,
    source: Option<Box<Source>>,
}

/// A design or query, and the part of it that is at fault.
#[derive(Debug)]
struct Source {
    name: Option<String>,
    text: String,
    span: Range<usize>,
}

impl Failure {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self { status: 1, message: message.into(), help: None, source: None }
    }

    pub(super) fn usage(message: impl Into<String>) -> Self {
        Self { status: 2, ..Self::new(message) }
    }

    pub(super) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Says which file holds the text that is at fault.
    pub(super) fn within(mut self, name: &str) -> Self {
        match &mut self.source {
            Some(source) => source.name = Some(name.to_owned()),
            None => self.message = format!("{name}: {}", self.message),
        }
        self
    }

    /// Shows only the key, if the fault is in that of a design which the user never wrote.
    pub(super) fn within_key(mut self, key: &str) -> Self {
        self.source = self.source.and_then(|source| {
            let mut starts = source.text.match_indices(key).map(|(start, _)| start);
            let start =
                starts.find(|&start| (start..=start + key.len()).contains(&source.span.start))?;
            let span = source.span.start - start..source.span.end - start;
            Some(Box::new(Source { name: Some("--key".to_owned()), text: key.to_owned(), span }))
        });
        self
    }

    /// Ends the program with this status, and says nothing.
    pub(super) fn quiet(status: u8) -> Self {
        Self { status, ..Self::new("") }
    }

    /// The message, the place and the help, each line ended.
    pub(super) fn text(self) -> String {
        let mut text = format!("{}\n", inert(&self.message));
        text.extend(self.source.map(|at| underline(at.name.as_deref(), &at.text, &at.span)));
        text.extend(self.help.iter().map(|help| format!("help: {}\n", inert(help))));
        text
    }

    pub(super) fn report(self) -> ExitCode {
        let status = self.status;
        if status != 0 && !self.message.is_empty() {
            let _ = write!(io::stderr(), "error: {}", self.text());
        }
        ExitCode::from(status)
    }
}

impl From<Report> for Failure {
    fn from(Report { message, help, source }: Report) -> Self {
        let source = source.map(|(text, span)| Box::new(Source { name: None, text, span }));
        Self { help, source, ..Self::new(message) }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Report::from(error).into()
    }
}

impl From<DesignError> for Failure {
    fn from(error: DesignError) -> Self {
        Error::from(error).into()
    }
}

impl From<rowhouse::input::Error> for Failure {
    fn from(error: rowhouse::input::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<rowhouse::store::Error> for Failure {
    fn from(error: rowhouse::store::Error) -> Self {
        Error::from(error).into()
    }
}

/// A reader that has seen enough, as `head` does, is no failure.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let status = u8::from(error.kind() != io::ErrorKind::BrokenPipe);
        Self { status, ..Self::new(error.to_string()) }
    }
}
