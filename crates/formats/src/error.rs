use std::io;

use easy_ext::ext;
pub use rowhouse_types::InputError as Error;

/// The result of reading input.
pub type Result<T, E = Error> = std::result::Result<T, E>;

#[ext(ErrorExt)]
pub(crate) impl Error {
    fn io(file: &str, cause: io::Error) -> Self {
        Self::Io { file: file.to_owned(), cause }
    }

    fn content(place: impl Into<String>, problem: impl Into<String>) -> Self {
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
