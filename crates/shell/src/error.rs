//! Why a command did not run to its end.

use std::io;

pub(crate) type Result<T, E = Stop> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) enum Stop {
    /// The command was not used rightly, so its help is worth a look.
    Usage(String),
    Failed(String),
    Store(rowhouse_model::Error),
    /// The shell's own input or output is gone.
    Io(io::Error),
    Exit(Option<u8>),
}

impl Stop {
    pub(crate) fn usage(why: impl Into<String>) -> Self {
        Self::Usage(why.into())
    }

    /// `what` is Ruby that only a Ruby can run.
    pub(crate) fn ruby(what: impl std::fmt::Display) -> Self {
        Self::Failed(format!(
            "{what} is Ruby that this shell does not run. HBase's own shell does, and works \
             against `rowhouse serve`"
        ))
    }
}

impl From<rowhouse_model::Error> for Stop {
    fn from(error: rowhouse_model::Error) -> Self {
        Self::Store(error)
    }
}

impl From<rowhouse_hbase_proto::Exception> for Stop {
    fn from(exception: rowhouse_hbase_proto::Exception) -> Self {
        Self::Failed(exception.to_string())
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<String> for Stop {
    fn from(why: String) -> Self {
        Self::Failed(why)
    }
}
