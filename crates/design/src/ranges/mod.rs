//! From a condition on fields to the key ranges that hold its records.
//!
//! Invariants:
//! - A route may read more than the condition asks for, never less. Whoever follows one checks the
//!   whole condition on every record.
//! - No row is in two ranges of one table.
//! - The work grows with the size of the condition, never with a product of its lists, the buckets
//!   and the periods. What would take too many ranges is left to a skip filter.
//! - Bytes come from the codec itself: a part is fixed by narrowing its fields until it has one
//!   value, and encoding a sample record.

mod condition;
mod domain;
mod order;
mod route;
pub(crate) mod router;
mod skip_filter;
mod spans;
#[cfg(test)]
mod tests;
mod walk;

pub use condition::{Comparison, Condition};
pub use order::{SortKey, Sorted};
pub use route::{Access, Handling, Request, Route, Stream};
pub use skip_filter::{SkipFilter, Verdict};
