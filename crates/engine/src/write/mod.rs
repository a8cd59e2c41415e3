//! What a batch comes to: its conditions, its cells and their timestamps. `db/commit.rs` applies that.

pub(crate) mod pending;
pub(crate) mod resolve;
mod timestamps;
