//! Reads files of records as people save them, in bounded memory and on all cores, and [writes](mod@write) results.
//!
//! An [`Input`] is a list of files. Compression, format, encoding, delimiter and header are told
//! from the content. Whatever the format, a [`Record`] is a row of texts, empty where a value is
//! missing: giving them types is the caller's job, with the help of [`Survey`] and [`spelling`].
//!
//! ```
//! use rowhouse_formats::{Input, InputExt, Options};
//!
//! let input = Input::from_bytes("towns.csv", "town;people\nUlm;126000\n", Options::default());
//! let mut towns = Vec::new();
//! input.reader().for_each(|record| {
//!     towns.push(record.get(0).to_owned());
//!     Ok::<_, rowhouse_formats::Error>(())
//! })?;
//! assert_eq!(towns, ["Ulm"]);
//! # Ok::<_, rowhouse_formats::Error>(())
//! ```

mod error;
pub mod limits;
mod options;
mod read;
pub mod spelling;
mod survey;
pub mod terminal;
pub mod write;

pub use error::{Error, Result};
pub use options::{Lender, Options, OptionsExt, Quotes};
pub use read::batch::Batch;
pub use read::encoding::decode_text;
pub use read::input::Input;
pub use read::lent::Listing;
pub use read::part::{Column, Declared, Format, Part, Place, names_match};
pub use read::reader::Reader;
pub use read::record::{Malformed, Record};
pub use survey::{ColumnSurvey, FileColumn, Survey, Surveyor};
pub use write::field::write_field;

/// The name of the threads that decode binary formats. A panic on one is taken for a damaged file
/// and becomes an [`Error`], so a program need not print it.
pub const DECODER_THREAD: &str = "rowhouse-decoder";
pub use read::input::InputExt;
