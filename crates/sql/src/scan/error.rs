//! Why a query failed.

use std::sync::atomic::{AtomicBool, Ordering};

use rowhouse_design::DecodeError;
use rowhouse_table::Error;

use crate::statement::{Overflow, SqlError};

/// The variants of [`Error`] that a query meets. It is small, since every record's result has room
/// for one.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum QueryError {
    #[error(transparent)]
    Sql(#[from] SqlError),
    #[error(transparent)]
    Store(#[from] rowhouse_model::Error),
    #[error(transparent)]
    Decode(#[from] DecodeError),
    #[error("{0}")]
    Compute(String),
    #[error("stopped")]
    Stopped,
}

pub(crate) fn check_stop(stop: &AtomicBool) -> Result<(), QueryError> {
    if stop.load(Ordering::Relaxed) { Err(QueryError::Stopped) } else { Ok(()) }
}

impl From<Overflow> for QueryError {
    #[cold]
    fn from(_: Overflow) -> QueryError {
        QueryError::Compute(
            "an exact result needs more than 38 digits; divide by 1 to calculate in floats"
                .to_owned(),
        )
    }
}

impl From<Error> for QueryError {
    fn from(error: Error) -> QueryError {
        match error {
            Error::Store(error) => QueryError::Store(error),
            Error::Stopped => QueryError::Stopped,
            other => QueryError::Compute(other.to_string()),
        }
    }
}

impl From<QueryError> for Error {
    fn from(error: QueryError) -> Error {
        match error {
            QueryError::Sql(error) => Error::Sql(error),
            QueryError::Store(error) => Error::Store(error),
            QueryError::Decode(error) => Error::Decode(error),
            QueryError::Compute(message) => Error::Compute(message),
            QueryError::Stopped => Error::Stopped,
        }
    }
}
