//! Errors, as a status and plain text.

use rowhouse_hbase_proto::exception::{
    ACCESS_DENIED, NO_SUCH_FAMILY, REQUEST_TOO_BIG, ROW_TOO_BIG, TABLE_NOT_FOUND,
};

use crate::gateway::fault::Fault;
use crate::http::Response;

pub(super) type Result<T> = std::result::Result<T, Refusal>;

#[derive(Debug)]
pub(super) struct Refusal {
    status: u16,
    pub(super) why: String,
    /// The methods that the path takes.
    allowed: Option<&'static str>,
}

impl Refusal {
    pub(super) fn new(status: u16, why: impl ToString) -> Self {
        Self { status, why: why.to_string(), allowed: None }
    }

    pub(super) fn bad(why: impl ToString) -> Self {
        Self::new(400, why)
    }

    pub(super) fn method(allowed: &'static str) -> Self {
        Self { allowed: Some(allowed), ..Self::new(405, format!("this path takes {allowed}")) }
    }

    /// The first line is HBase's, and the second says why.
    pub(super) fn into_response(self) -> Response {
        let title = match self.status {
            403 => "Forbidden",
            404 => "Not found",
            410 => "Gone",
            503 => "Unavailable",
            _ => "Bad request",
        };
        let response = Response::text(self.status, format!("{title}\r\n{}", self.why));
        self.allowed.into_iter().fold(response, |response, all| response.header("Allow", all))
    }
}

/// As in HBase, whatever else the database refuses is a 503.
impl<F: Into<Fault>> From<F> for Refusal {
    fn from(fault: F) -> Self {
        match fault.into() {
            Fault::Illegal(why) => Self::bad(why),
            Fault::Failed(exception) => match exception.class() {
                TABLE_NOT_FOUND | NO_SUCH_FAMILY => Self::new(404, exception),
                ACCESS_DENIED => Self::new(403, exception),
                REQUEST_TOO_BIG | ROW_TOO_BIG => Self::new(413, exception),
                _ => Self::new(503, exception),
            },
        }
    }
}
