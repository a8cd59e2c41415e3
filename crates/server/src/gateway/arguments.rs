//! The arguments that calls of every gateway have, checked as HBase's Java client would.

use rowhouse_model::{Bytes, Error, Escaped, Filter, Mutation, TableName, check_row, split_column};

use super::fault::{Fault, Result};

pub(crate) fn check_mutation(mutation: &Mutation) -> Result {
    check_row(&mutation.row).map_err(Fault::illegal)?;
    let row = Escaped(&mutation.row);
    match mutation.changes.iter().filter_map(|change| change.timestamp).find(|&time| time < 0) {
        Some(time) => Err(Fault::illegal(format!("row {row:?}: the timestamp {time} is negative"))),
        None if mutation.changes.is_empty() => {
            Err(Fault::illegal(format!("row {row:?}: no column is given")))
        }
        None => Ok(()),
    }
}

pub(crate) fn table_name(name: &[u8]) -> Result<TableName> {
    TableName::new(&String::from_utf8_lossy(name)).map_err(Fault::illegal)
}

/// A family and a qualifier, where a whole family will not do.
pub(crate) fn one_column(name: Bytes) -> Result<(Bytes, Bytes)> {
    match split_column(name) {
        (family, Some(qualifier)) => Ok((family, qualifier)),
        (family, None) => Err(Fault::illegal(format!(
            "{0:?} names no column: write {0}:QUALIFIER, or {0}: for the empty qualifier",
            Escaped(&family)
        ))),
    }
}

/// A filter in HBase's filter language.
pub(crate) fn parse_filter(text: &[u8]) -> Result<Filter> {
    Filter::parse(text).map_err(Fault::illegal)
}

pub(crate) fn version_count(count: i32) -> Result<u32> {
    let refusal = || Error::invalid(format!("{count} versions cannot be read: ask for 1 or more"));
    Ok(u32::try_from(count).ok().filter(|&count| count > 0).ok_or_else(refusal)?)
}

/// A limit that HBase's clients turn off with 0 or less.
pub(crate) fn limit(number: Option<i32>) -> usize {
    number.filter(|&number| number > 0).map_or(usize::MAX, |number| number as usize)
}
