//! Reads the records of one table that a query needs, on any store.
//!
//! The key planner [chooses](choice) a [`plan`]. Records then flow from [`cursor`]s, through an ordered
//! [`merge`] and a [`lookup`] behind a narrow copy where those are needed, until there are [`enough`].
//!
//! Invariants:
//! - A route only decides what is read. Every record is still tested in full, so no design can
//!   change an answer.
//! - Nothing is allocated per record unless it must be held for merging.

mod choice;
mod conditions;
mod cursor;
mod enough;
mod error;
mod estimate;
mod explain;
mod lookup;
mod merge;
mod overlay;
mod plan;
mod probe;
mod pushdown;
mod reader;
mod skipping;
mod stats;
mod trial;

pub(crate) use choice::ASSUMED_ROWS;
pub use choice::plan_cost;
pub(crate) use enough::Enough;
pub(crate) use error::{QueryError, check_stop};
pub use explain::{Explanation, ExplanationExt};
pub(crate) use plan::Plan;
pub use probe::{Outline, Probe};
pub(crate) use reader::{Consumer, Piece, Reader};
pub use stats::{Cost, QueryStats};

type Result<T, E = QueryError> = std::result::Result<T, E>;
