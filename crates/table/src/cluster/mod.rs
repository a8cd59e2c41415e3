//! What stands in for atomic commits on a store that has none.

mod claims;
mod grants;
pub(crate) mod journal;
pub(crate) mod lease;
pub(crate) mod rewound;
mod row_log;
pub(crate) mod swap;
mod undo;

pub use claims::{Claim, Phase, Slot};
pub use journal::{Entry, State};
pub use row_log::{Mark, RowLog};
pub use swap::{is_frozen, is_under_way, lineage, original_of};
pub use undo::Undo;
