//! Why a call failed, in the terms that all three gateways tell apart.

use rowhouse_hbase_proto::Exception;
use rowhouse_hbase_proto::exception::ACCESS_DENIED;
use rowhouse_model::Error;
use rowhouse_service::NoMemory;

pub(crate) type Result<T = (), E = Fault> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fault {
    /// The database refused or failed. In HBase, an `IOException`.
    Failed(Exception),
    /// The request is wrong before it reaches the database. In HBase, a runtime exception.
    Illegal(String),
}

impl Fault {
    pub(crate) fn denied(why: impl ToString) -> Self {
        ACCESS_DENIED.because(why.to_string()).into()
    }

    pub(crate) fn illegal(why: impl ToString) -> Self {
        Self::Illegal(why.to_string())
    }
}

impl From<Exception> for Fault {
    fn from(exception: Exception) -> Self {
        Self::Failed(exception)
    }
}

impl From<NoMemory> for Fault {
    fn from(why: NoMemory) -> Self {
        Error::from(why).into()
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Failed(error.into())
    }
}
