use std::io;

/// The result of reading input.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why reading cannot go on. One bad record is not an error but a [`Malformed`](crate::Malformed).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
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

impl Error {
    pub(crate) fn io(file: &str, cause: io::Error) -> Self {
        Self::Io { file: file.to_owned(), cause }
    }

    pub(crate) fn content(place: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Content { place: place.into(), problem: problem.into() }
    }
}

/// The start of `text` in quotes, short enough for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((cut, _)) => format!("{:?}…", &text[..cut]),
        None => format!("{text:?}"),
    }
}
