//! What stands in for atomic commits on a store that has none.

pub(crate) mod journal;
pub(crate) mod lease;
pub(crate) mod swap;
