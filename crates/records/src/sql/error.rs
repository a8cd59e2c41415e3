//! What is wrong with a statement, and where.

use std::fmt;
use std::ops::Range;

/// A statement that cannot be run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SqlError(Box<(Fault, String)>);

impl SqlError {
    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.0.0.message
    }

    /// How to mend it.
    pub fn help(&self) -> Option<&str> {
        self.0.0.help.as_deref()
    }

    /// The statement.
    pub fn text(&self) -> &str {
        &self.0.1
    }

    /// The bytes of [`text`](Self::text) that are at fault.
    pub fn span(&self) -> Option<Range<usize>> {
        Some(self.0.0.span.clone()).filter(|span| self.text().get(span.clone()).is_some())
    }
}

impl fmt::Display for SqlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        self.help().map_or(Ok(()), |help| write!(f, "; {help}"))
    }
}

impl std::error::Error for SqlError {}

/// An error that does not yet carry its statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Fault {
    message: String,
    help: Option<String>,
    span: Range<usize>,
}

impl Fault {
    pub(super) fn new(span: &Range<usize>, message: impl Into<String>) -> Fault {
        Fault { message: message.into(), help: None, span: span.clone() }
    }

    pub(super) fn unsupported(span: &Range<usize>, what: impl fmt::Display) -> Fault {
        Fault::new(span, format!("{what} is not supported")).help(
            "a query reads one table with DISTINCT, WHERE, arithmetic, periods, count, sum, min, \
             max, avg, GROUP BY, HAVING, ORDER BY, LIMIT and OFFSET",
        )
    }

    pub(super) fn help(self, help: impl Into<String>) -> Fault {
        Fault { help: Some(help.into()), ..self }
    }

    pub(super) fn in_text(self, text: &str) -> SqlError {
        SqlError(Box::new((self, text.to_owned())))
    }
}
