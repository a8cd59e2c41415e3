//! From files to batches of records. [`open`] tells what a file is, and starts its reader.

mod access_log;
pub(crate) mod batch;
mod chunker;
mod compression;
#[cfg(any(feature = "parquet", feature = "xlsx"))]
mod decoder_thread;
mod delimited;
pub(crate) mod encoding;
mod folder;
mod header;
pub(crate) mod input;
mod json;
pub(crate) mod lent;
pub(crate) mod names;
mod open;
#[cfg(feature = "parquet")]
mod parquet;
pub(crate) mod part;
pub(crate) mod reader;
pub(crate) mod record;
mod source;
#[cfg(feature = "xlsx")]
mod xlsx;
