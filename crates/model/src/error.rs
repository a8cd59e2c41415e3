//! The one error type of every store.

use std::fmt;

use easy_ext::ext;

/// The result of a call on a store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in the terms that HBase's exceptions use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request is wrong in itself, and would fail again.
    Invalid,
    /// The request asks for something that this store does not do.
    Unsupported,
    /// There is no table of that name.
    TableNotFound,
    /// There is a table of that name already.
    TableExists,
    /// The request needs an enabled table.
    TableNotEnabled,
    /// The request needs a disabled table.
    TableNotDisabled,
    /// The table has no family of that name.
    NoSuchFamily,
    /// A family cannot be added, changed or removed as asked.
    InvalidFamilyOperation,
    /// There is no namespace of that name.
    NamespaceNotFound,
    /// There is a namespace of that name already.
    NamespaceExists,
    /// What would be removed is built in, or still holds tables.
    Constraint,
    /// There is no snapshot of that name.
    SnapshotNotFound,
    /// There is a snapshot of that name already.
    SnapshotExists,
    /// The snapshot has outlived its TTL.
    SnapshotExpired,
    /// No region starts at that key.
    RegionNotFound,
    /// The table was replaced under a scan. A new scan will work.
    ScannerReset,
    /// The table was altered or replaced after the write was planned. Nothing was written.
    TableChanged,
    /// A load or a change of the table is in the way. Nothing was done, and a later try will work.
    Busy,
    /// The disk failed in the middle of a write, which may or may not take effect.
    OutcomeUnknown,
    /// Another process holds the folder.
    Locked,
    /// Stored bytes are damaged, or of a format that this version does not know.
    Corrupt,
    /// The disk or the network failed.
    Io,
    /// The user lacks a right.
    Denied,
    /// Other work holds the server's memory. Nothing was done, and a later try will work.
    NoMemory,
    /// It needs more memory than the server would ever give it.
    TooLarge,
}

/// A failure, with a message that says where, what and how to mend it.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<Failure>);

#[derive(Clone, PartialEq, Eq)]
struct Failure {
    kind: ErrorKind,
    message: String,
    remedy: Option<&'static str>,
}

impl Error {
    /// An error of the given kind.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Failure { kind, message: message.into(), remedy: None }))
    }

    /// An error of kind [`ErrorKind::Invalid`].
    #[cold]
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The same error, with the place where it happened in front of its message.
    #[must_use]
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }
}

/// For Rowhouse's own crates.
#[ext(ErrorExt)]
pub impl Error {
    /// The same error, with a sentence of advice that [`fault`](Self::fault) leaves out.
    fn with_remedy(mut self, remedy: &'static str) -> Self {
        self.0.remedy = Some(remedy);
        self
    }

    /// The message, for a report that gives advice of its own.
    fn fault(&self) -> &str {
        &self.0.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        self.0.remedy.map_or(Ok(()), |remedy| write!(f, ". {remedy}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {}
