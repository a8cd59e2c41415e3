//! Which sstables to merge, and which cells and tombstones a flush or a compaction drops.
//! `db/compact.rs` and `db/flush.rs` run them.

pub(crate) mod filter;
pub(crate) mod picker;
