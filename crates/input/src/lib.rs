//! Reads files of records as people save them, in bounded memory and on all cores.
//!
//! An [`Input`] is a list of files. Compression, format, encoding, delimiter and header are told
//! from the content. Whatever the format, a [`Record`] is a row of texts, empty where a value is
//! missing: giving them types is the caller's job, with the help of [`Survey`] and [`spelling`].
//!
//! ```
//! use rowhouse_input::{Input, Options};
//!
//! let input = Input::from_bytes("towns.csv", "town;people\nUlm;126000\n", Options::default());
//! let mut towns = Vec::new();
//! input.reader().for_each(|record| {
//!     towns.push(record.get(0).to_owned());
//!     Ok::<_, rowhouse_input::Error>(())
//! })?;
//! assert_eq!(towns, ["Ulm"]);
//! # Ok::<_, rowhouse_input::Error>(())
//! ```

mod access_log;
mod batch;
mod chunker;
mod compression;
#[cfg(any(feature = "parquet", feature = "xlsx"))]
mod decoder_thread;
mod delimited;
mod encoding;
mod error;
mod folder;
mod header;
mod input;
mod json;
mod lent;
pub mod limits;
mod open;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod part;
mod reader;
mod record;
mod source;
pub mod spelling;
mod survey;
#[cfg(feature = "xlsx")]
mod xlsx;

pub use batch::Batch;
pub use delimited::{Quotes, write_field};
pub use encoding::decode_text;
pub use error::{Error, Result};
pub use input::Input;
pub use lent::Listing;
pub use options::Options;
pub use part::{Column, Declared, Format, Part, Place, names_match};
pub use reader::Reader;
pub use record::{Malformed, Record};
pub use survey::{ColumnSurvey, FileColumn, Guess, Survey};

/// The name of the threads that decode binary formats. A panic on one is taken for a damaged file
/// and becomes an [`Error`], so a program need not print it.
pub const DECODER_THREAD: &str = "rowhouse-decoder";
