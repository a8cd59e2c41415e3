//! What is wrong with a statement, and where.

use std::fmt;
use std::ops::Range;

use rowhouse_table::SqlError;

/// An error that does not yet carry its statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Fault {
    message: String,
    help: Option<String>,
    span: Range<usize>,
}

impl Fault {
    pub(super) fn new(span: &Range<usize>, message: impl Into<String>) -> Fault {
        Fault { message: message.into(), help: None, span: span.clone() }
    }

    pub(super) fn unsupported(span: &Range<usize>, what: impl fmt::Display) -> Fault {
        Fault::new(span, format!("{what} is not supported")).help(
            "a query reads one table with DISTINCT, WHERE, arithmetic, periods, count, sum, min, \
             max, avg, GROUP BY, HAVING, ORDER BY, LIMIT and OFFSET",
        )
    }

    pub(super) fn help(self, help: impl Into<String>) -> Fault {
        Fault { help: Some(help.into()), ..self }
    }

    pub(super) fn in_text(self, text: &str) -> SqlError {
        SqlError::new(self.message, self.help, text, self.span)
    }
}
