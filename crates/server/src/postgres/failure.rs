//! Errors as PostgreSQL's clients know them.

use pgwire::error::PgWireError;
use pgwire::messages::response::{ErrorResponse, NoticeResponse};
use rowhouse_model::ErrorKind;
use rowhouse_service::NoMemory;
use rowhouse_table::{Error, Reason, TableErrorExt};

#[derive(Debug)]
pub(super) struct Failure {
    /// The SQLSTATE.
    pub code: &'static str,
    pub message: String,
    hint: Option<String>,
    /// Where in the input, in words.
    pub context: Option<String>,
    /// How many characters of the statement come before the fault.
    pub position: Option<usize>,
    /// It ends the connection.
    pub is_fatal: bool,
}

impl Failure {
    pub(super) fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            hint: None,
            context: None,
            position: None,
            is_fatal: false,
        }
    }

    pub(super) fn unsupported(what: impl std::fmt::Display) -> Self {
        Self::new("0A000", format!("{what} is not supported"))
    }

    /// A message that is out of place or wrong in itself.
    pub(super) fn violation(message: impl Into<String>) -> Self {
        Self::new("08P01", message)
    }

    pub(super) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(super) fn fatal(self) -> Self {
        Self { is_fatal: true, ..self }
    }

    /// For a fault in a part of a longer text, which has `before` in front of that.
    pub(super) fn after(self, before: &str) -> Self {
        Self { position: self.position.map(|own| own + before.chars().count()), ..self }
    }

    pub(super) fn response(&self) -> ErrorResponse {
        ErrorResponse::new(self.fields(if self.is_fatal { "FATAL" } else { "ERROR" }))
    }

    pub(super) fn warning(&self) -> NoticeResponse {
        NoticeResponse::new(self.fields("WARNING"))
    }

    fn fields(&self, severity: &str) -> Vec<(u8, String)> {
        let position = self.position.map(|before| (before + 1).to_string());
        // JDBC prepares a statement again after an error from this routine.
        let routine = (self.message == CHANGED_RESULT).then_some("RevalidateCachedQuery");
        let fields = [
            (b'S', Some(severity)),
            (b'V', Some(severity)),
            (b'C', Some(self.code)),
            (b'M', Some(&self.message)),
            (b'H', self.hint.as_deref()),
            (b'P', position.as_deref()),
            (b'W', self.context.as_deref()),
            (b'R', routine),
        ];
        let field = |(tag, text): (u8, Option<&str>)| Some((tag, text?.replace('\0', "\\0")));
        fields.into_iter().filter_map(field).collect()
    }
}

/// In PostgreSQL's words, which drivers look for.
pub(super) const CHANGED_RESULT: &str = "cached plan must not change result type";

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = code_of(&error);
        match &error {
            Error::Sql(fault) => {
                let position = fault.span().map(|span| fault.text()[..span.start].chars().count());
                let hint = fault.help().map(str::to_owned);
                Self { hint, position, ..Self::new(code, fault.message()) }
            }
            Error::Refused(refusal) => Self::new(code, refusal.message()).hint(refusal.help()),
            Error::Stopped => Self::new(code, "the statement was cancelled, or has had its time"),
            other => Self::new(code, other.to_string()),
        }
    }
}

fn code_of(error: &Error) -> &'static str {
    match (error.reason(), error) {
        (Reason::Syntax, _) => "42601",
        (Reason::Unsupported, _) => "0A000",
        (Reason::NoTable, _) => "42P01",
        (Reason::NoColumn, _) => "42703",
        (Reason::NoFunction, _) => "42883",
        (Reason::NoIndex, _) => "42704",
        (Reason::NoSavepoint, _) => "3B001",
        (Reason::AmbiguousColumn, _) => "42702",
        (Reason::Grouping, _) => "42803",
        (Reason::TableExists, _) => "42P07",
        (Reason::ColumnExists, _) => "42701",
        (Reason::DuplicateKey, _) => "23505",
        (Reason::MissingValue, _) => "23502",
        (Reason::BadValue, _) => "22P02",
        (Reason::Conflict, _) => "40001",
        (Reason::TooLarge, _) => "54000",
        (Reason::NoTransaction, _) => "25P01",
        (Reason::FailedTransaction, _) => "25P02",
        (Reason::Other, Error::Sql(_)) => "42000",
        (Reason::Other, Error::Design(_)) => "42P16",
        (Reason::Other, Error::Compute(_) | Error::Input(_)) => "22000",
        (Reason::Other, Error::Stopped) => "57014",
        (Reason::Other, Error::Decode(_)) => "XX001",
        (Reason::Other, Error::Io { .. }) => "58030",
        (Reason::Other, Error::Store(error)) => match error.kind() {
            ErrorKind::Invalid => "22023",
            ErrorKind::Unsupported => "0A000",
            ErrorKind::TableNotFound => "42P01",
            ErrorKind::NamespaceExists => "42P06",
            ErrorKind::NamespaceNotFound => "3F000",
            ErrorKind::TableChanged => "40001",
            ErrorKind::Busy => "55P03",
            ErrorKind::Denied => "42501",
            ErrorKind::NoMemory => "53200",
            ErrorKind::TooLarge => "54000",
            ErrorKind::OutcomeUnknown => "40003",
            ErrorKind::Corrupt => "XX001",
            ErrorKind::Io => "58030",
            _ => "55000",
        },
        (Reason::Other, _) => "55000",
    }
}

impl From<rowhouse_model::Error> for Failure {
    fn from(error: rowhouse_model::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<rowhouse_pg_catalog::Error> for Failure {
    fn from(error: rowhouse_pg_catalog::Error) -> Self {
        Self::new(error.code, error.message)
    }
}

impl From<PgWireError> for Failure {
    fn from(error: PgWireError) -> Self {
        Self::violation(error.to_string())
    }
}

impl From<NoMemory> for Failure {
    fn from(why: NoMemory) -> Self {
        rowhouse_model::Error::from(why).into()
    }
}
