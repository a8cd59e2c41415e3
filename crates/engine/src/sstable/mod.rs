//! Data files: immutable, sorted and checksummed.
//!
//! ```text
//! file   = frame(block)…, frame(Bloom filter), frame(index), footer
//! footer = u64 offset of the filter, u64 offset of the index, u64 file id,
//!          u64 XXH3 of those, "ROWHDAT" 0x01
//! ```
//! The last byte is the format's version. A row may go on from one block to the next, but never
//! from one file to the next.

pub(crate) mod block;
mod bloom;
mod cache;
mod cursor;
mod frame;
mod index;
mod meta;
mod reader;
mod rescue;
mod run;
mod tally;
mod writer;

pub(crate) use bloom::Probe;
pub(crate) use cursor::{Access, RunCursor};
pub(crate) use meta::{FileId, FileMeta, Times};
pub(crate) use reader::{Files, SsTable};
pub(crate) use run::Run;
pub(crate) use tally::Tally;
pub(crate) use writer::RunWriter;

const MAGIC: [u8; 8] = *b"ROWHDAT\x01";
const FOOTER_BYTES: u64 = 40;
