//! What stands in for atomic commits on a store that has none.

mod claims;
pub(crate) mod grants;
pub(crate) mod journal;
pub(crate) mod lease;
pub(crate) mod rewound;
mod row_log;
pub(crate) mod swap;
mod undo;

pub use claims::{Claim, Phase, Slot};
pub use journal::{Entry, State};
pub use row_log::{Mark, RowLog};
pub use swap::{Lineage, is_frozen, is_under_way, lineage, original_of};
pub use undo::Undo;
