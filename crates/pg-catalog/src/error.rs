//! Errors as PostgreSQL's clients expect them.

/// Why a query was refused or failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The SQLSTATE.
    pub code: &'static str,
    /// What went wrong, in PostgreSQL's words where it has the same error.
    pub message: String,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from a SQLSTATE and a format string.
macro_rules! error {
    ($code:expr, $($message:tt)+) => {
        $crate::error::Error { code: $code, message: format!($($message)+) }
    };
}

/// Returns an `error!`.
macro_rules! fail {
    ($($error:tt)+) => { return Err($crate::error::error!($($error)+)) };
}

/// Returns the error for something that PostgreSQL has and the catalog does not.
macro_rules! unsupported {
    ($($what:tt)+) => {
        $crate::error::fail!("0A000", "{} is not supported in a catalog query", format!($($what)+))
    };
}

pub(crate) use {error, fail, unsupported};
