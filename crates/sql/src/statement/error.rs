//! What is wrong with a statement, and where.

use std::fmt;
use std::ops::Range;

use rowhouse_table::{Reason, SqlError};

/// An error that does not yet carry its statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    message: String,
    help: Option<String>,
    span: Range<usize>,
    reason: Reason,
    /// It is no fault, except in a statement that must be plain.
    pub is_beyond_plain: bool,
}

impl Fault {
    pub(crate) fn new(span: &Range<usize>, message: impl Into<String>) -> Fault {
        let (help, reason) = (None, Reason::Other);
        Fault { message: message.into(), help, span: span.clone(), reason, is_beyond_plain: false }
    }

    pub(crate) fn unsupported(span: &Range<usize>, what: impl fmt::Display) -> Fault {
        Fault::new(span, format!("{what} is not supported")).because(Reason::Unsupported)
    }

    pub(crate) fn because(self, reason: Reason) -> Fault {
        Fault { reason, ..self }
    }

    pub(crate) fn beyond_plain(span: &Range<usize>, what: impl fmt::Display) -> Fault {
        let fault = Fault::new(span, format!("{what} is not supported in a forecast")).help(
            "it takes queries of one table with DISTINCT, WHERE, arithmetic, periods, count, sum, \
             min, max, avg, GROUP BY, HAVING, ORDER BY, LIMIT and OFFSET",
        );
        Fault { is_beyond_plain: true, ..fault }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Fault {
        Fault { help: Some(help.into()), ..self }
    }

    pub(crate) fn in_text(self, text: &str) -> SqlError {
        SqlError::new(self.message, self.help, text, self.span).because(self.reason)
    }
}
