//! Input that cannot be read: one value, or a file.

use std::io;

/// A value that a field cannot hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {0}")]
pub struct ValueError(Box<str>);

impl ValueError {
    /// `expected` is as [`expected`](Self::expected) returns it.
    #[cold]
    pub fn new(expected: impl Into<Box<str>>) -> ValueError {
        ValueError(expected.into())
    }

    /// What the field takes, as a phrase: "a whole number from -32768 to 32767".
    pub fn expected(&self) -> &str {
        &self.0
    }
}

/// Why reading cannot go on. One bad record is not an error but a [`Malformed`](crate::Malformed).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InputError {
    /// The file cannot be opened, read or unpacked.
    #[error("cannot read {file}: {cause}")]
    Io {
        /// The file's name.
        file: String,
        /// What the system or the decompressor said.
        cause: io::Error,
    },
    /// The content cannot be read as records.
    #[error("{place}: {problem}")]
    Content {
        /// The file, with the line if there is one to blame.
        place: String,
        /// What is wrong, and how to mend it.
        problem: String,
    },
    /// An option has a value that means nothing.
    #[error("{0}")]
    Option(String),
}
