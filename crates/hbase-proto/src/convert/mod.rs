//! What the messages mean in the data model.

mod filter;
mod mutation;
mod read;
pub mod request;
mod rights;
mod schema;
mod spark;

pub use filter::{compare_op, filter};
pub use mutation::{condition, durability, empty_mutation, mutation, wants_results};
pub use read::{
    Bounds, cell, check_batch, default_selection, get_selection, scan_bounds, scan_selection,
};
pub use rights::*;
use rowhouse_model::TimeRange;
pub use schema::*;

use crate::{Exception, Result, proto};

fn time_range(range: Option<&proto::TimeRange>) -> Result<TimeRange> {
    let (from, to) = range.map_or((None, None), |range| (range.from, range.to));
    Ok(TimeRange::new(from.unwrap_or(0), to.unwrap_or(i64::MAX))?)
}

/// An operation's attributes are the application's own, but for those that ask for access control.
fn check_attributes(attributes: &[proto::Pair]) -> Result<()> {
    match attributes.iter().find(|pair| pair.name == "VISIBILITY" || pair.name == "acl") {
        Some(_) => Err(Exception::unsupported("visibility labels or cell ACLs")),
        None => Ok(()),
    }
}

fn attribute<'a>(attributes: &'a [proto::Pair], name: &str) -> Option<&'a [u8]> {
    attributes.iter().find(|pair| pair.name == name).map(|pair| &pair.value[..])
}
