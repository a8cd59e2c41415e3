use std::ops::Range;
use std::{fmt, io};

use easy_ext::ext;
use rowhouse_design::{DecodeError, DesignError};

/// The result of a call on a database.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, sorted by what is to blame.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store failed or refused.
    #[error(transparent)]
    Store(#[from] rowhouse_model::Error),
    /// The design cannot be used.
    #[error(transparent)]
    Design(#[from] DesignError),
    /// A statement is wrong.
    #[error(transparent)]
    Sql(#[from] SqlError),
    /// The records have no answer of the kind that a query asks for.
    #[error("{0}")]
    Compute(String),
    /// An input file cannot be read.
    #[error(transparent)]
    Input(#[from] rowhouse_types::InputError),
    /// A stored row is no record of its design.
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// The request was understood and turned down. Nothing has changed.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The work was begun and is not whole. The message says how to finish it.
    #[error("{0}")]
    Unfinished(String),
    /// [`Resources::stop`](crate::Resources::stop) was set. Nothing has changed.
    #[error("the query was stopped")]
    Stopped,
    /// A file other than the store's and the input's failed.
    #[error("cannot write {what}: {cause}")]
    #[non_exhaustive]
    Io {
        /// The file.
        what: String,
        /// What the system said.
        cause: io::Error,
    },
}

/// A statement that cannot be run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SqlError(Box<SqlFault>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct SqlFault {
    message: String,
    help: Option<String>,
    reason: Reason,
    text: String,
    span: Range<usize>,
}

impl SqlError {
    /// A fault in the bytes `span` of the statement `text`.
    pub fn new(message: String, help: Option<String>, text: &str, span: Range<usize>) -> Self {
        Self(Box::new(SqlFault {
            message,
            help,
            reason: Reason::Other,
            text: text.to_owned(),
            span,
        }))
    }

    /// The same, of a known kind.
    #[doc(hidden)]
    #[must_use]
    pub fn because(mut self, reason: Reason) -> Self {
        self.0.reason = reason;
        self
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// How to mend it.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// The statement.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The bytes of [`text`](Self::text) that are at fault.
    pub fn span(&self) -> Option<Range<usize>> {
        Some(self.0.span.clone()).filter(|span| self.text().get(span.clone()).is_some())
    }
}

impl fmt::Display for SqlError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.message())?;
        self.help().map_or(Ok(()), |help| write!(out, "; {help}"))
    }
}

impl std::error::Error for SqlError {}

/// Why a request was turned down, and what to do instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}; {help}")]
pub struct Refusal {
    message: String,
    help: String,
    reason: Reason,
}

/// The kinds of mistake that a program may want to tell apart, as SQL's error codes do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Reason {
    Other,
    Syntax,
    Unsupported,
    NoTable,
    NoColumn,
    NoFunction,
    NoIndex,
    NoSavepoint,
    AmbiguousColumn,
    Grouping,
    TableExists,
    ColumnExists,
    DuplicateKey,
    MissingValue,
    BadValue,
    /// Another write got in first, so the same may succeed if it is tried again.
    Conflict,
    TooLarge,
    NoTransaction,
    /// The transaction has had an error, and takes only a rollback.
    FailedTransaction,
}

impl Refusal {
    /// Where the fault is, and what it is.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// How to mend it.
    pub fn help(&self) -> &str {
        &self.help
    }
}

impl Error {
    /// The failure to write a file.
    #[cold]
    pub fn io(what: impl fmt::Display, cause: io::Error) -> Self {
        Self::Io { what: what.to_string(), cause }
    }
}

/// For Rowhouse's own crates.
#[ext(TableErrorExt)]
pub impl Error {
    /// A [`Refusal`].
    fn refused(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Refused(Refusal { message: message.into(), help: help.into(), reason: Reason::Other })
    }

    /// The same refusal, of a known kind.
    fn because(self, reason: Reason) -> Self {
        match self {
            Self::Refused(refusal) => Self::Refused(Refusal { reason, ..refusal }),
            other => other,
        }
    }

    /// Its kind, if it is a refusal or a wrong statement.
    fn reason(&self) -> Reason {
        match self {
            Self::Refused(refusal) => refusal.reason,
            Self::Sql(error) => error.0.reason,
            _ => Reason::Other,
        }
    }

    /// The failure of a temporary file, or of the sort that fills it.
    fn spill(cause: io::Error) -> Self {
        cause.downcast().unwrap_or_else(|cause| Self::io("a temporary file", cause))
    }
}
