//! Our errors on their way through DataFusion, and its own in our words.

use datafusion::arrow::error::ArrowError;
use datafusion::common::DataFusionError;
use rowhouse_model::ErrorKind;
use rowhouse_table::Reason;

use crate::scan::QueryError;
use crate::statement::{Fault, Statement};

pub(super) fn of(error: QueryError) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

pub(super) fn compute(message: impl Into<String>) -> DataFusionError {
    of(QueryError::Compute(message.into()))
}

pub(super) fn out_of_memory() -> QueryError {
    let message = "the query takes more memory than it may have; narrow it with WHERE, or give it more \
                   with the --memory of `rowhouse query` or of its server";
    rowhouse_model::Error::new(ErrorKind::TooLarge, message).into()
}

pub(super) fn is_out_of_memory(error: &DataFusionError) -> bool {
    matches!(error.find_root(), DataFusionError::ResourcesExhausted(_))
}

pub(super) fn ours(error: &DataFusionError, statement: &Statement) -> QueryError {
    use DataFusionError::*;
    let in_statement = |reason, message: String| {
        let fault = Fault::new(&statement.syntax.whole(), tidied(&message));
        QueryError::Sql(statement.error(fault.because(reason)))
    };
    match error.find_root() {
        External(cause) if let Some(own) = cause.downcast_ref::<QueryError>() => own.clone(),
        ResourcesExhausted(_) => out_of_memory(),
        IoError(cause) => QueryError::Compute(format!("a temporary file failed: {cause}")),
        ArrowError(cause, _) => QueryError::Compute(of_arrow(cause)),
        Execution(message) => QueryError::Compute(tidied(message)),
        NotImplemented(what) if what.contains("retract_batch") => in_statement(
            Reason::Unsupported,
            "this aggregate takes only a frame that starts at UNBOUNDED PRECEDING".into(),
        ),
        // What follows a brace is a dump of the syntax.
        NotImplemented(what) => in_statement(
            Reason::Unsupported,
            format!("this is not supported: {}", what.split(" {").next().unwrap_or(what)),
        ),
        other
            if let Some(call) = other
                .message()
                .split("No function matches the given name and argument types '")
                .nth(1) =>
        {
            let call = call.split('\'').next().unwrap_or(call);
            in_statement(
                Reason::NoFunction,
                format!("there is no {call}; CAST an argument to another type"),
            )
        }
        Plan(message)
            if let Some((_, rest)) = message.split_once("must be in GROUP BY or an aggregate") =>
        {
            let name = rest.split('"').nth(1).unwrap_or_default();
            in_statement(
                Reason::Grouping,
                format!("`{name}` must be in GROUP BY, or within an aggregate"),
            )
        }
        other => in_statement(Reason::Other, other.message().into_owned()),
    }
}

fn of_arrow(error: &ArrowError) -> String {
    match error {
        ArrowError::CastError(message)
        | ArrowError::ParseError(message)
        | ArrowError::ComputeError(message)
        | ArrowError::InvalidArgumentError(message) => tidied(message),
        ArrowError::IoError(_, cause) => format!("a temporary file failed: {cause}"),
        other => tidied(&other.to_string()),
    }
}

/// The first line, without what makes names unique, and with the types as designs call them.
fn tidied(message: &str) -> String {
    let line = message.lines().next().unwrap_or_default();
    let line = line.split(" You might need").next().unwrap_or(line);
    let mut pieces = line.split('#');
    let first = pieces.next().unwrap_or_default().to_owned();
    let plain = pieces
        .fold(first, |all, piece| all + piece.trim_start_matches(|c: char| c.is_ascii_digit()));
    let types = [
        ("Utf8View", "text"),
        ("Utf8", "text"),
        ("BinaryView", "bytes"),
        ("Int64", "int"),
        ("Float64", "float"),
        ("Boolean", "bool"),
        ("Date32", "date"),
        ("Decimal128", "decimal"),
    ];
    types.iter().fold(plain, |all, (theirs, ours)| all.replace(theirs, ours))
}
