use std::fs::File;
use std::io;
use std::path::PathBuf;

use easy_ext::ext;

use crate::spelling::{DateOrder, DecimalMark};

/// What the caller knows of the files. Whatever is left out is detected.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Options {
    /// The text encoding, such as `gbk` or `windows-1252`. A byte order mark overrides it, and so
    /// does text that is plainly UTF-8.
    pub encoding: Option<String>,
    /// What separates fields: the characters themselves, or `tab`, `ctrl-a` or `spaces`.
    pub delimiter: Option<String>,
    /// The names of the columns, for files with no header.
    pub columns: Option<Vec<String>>,
    /// How a quote is written inside quotes, or that quotes are plain text.
    pub quotes: Option<Quotes>,
    /// Whether delimited text has backslash escapes and `\N`, as database dumps do.
    pub escapes: Option<bool>,
    /// The sheet of a workbook.
    pub sheet: Option<String>,
    /// The decimal mark, for text such as `1,234`. A format's own numbers have none.
    pub decimal_mark: Option<DecimalMark>,
    /// The order of day and month, for dates such as `01/02/2024`.
    pub date_order: Option<DateOrder>,
    /// Where fields are inferred, types to use instead: each `FIELD=TYPE`, with TYPE as in a design.
    pub types: Vec<String>,
    /// Where fields are inferred, the words that stand for no value, as a design's `missing`.
    pub missing: Vec<String>,
    /// The columns that the caller will ask for. They tell the header from a title above it, and
    /// name the JSON objects and array items that should be columns too.
    pub(crate) expected: Vec<String>,
    /// The header of the CSV and TSV files that the caller writes itself. The settings for other
    /// programs' files do not apply to one that starts with these names.
    pub(crate) own_header: Vec<String>,
    /// Search a whole JSON file for its columns, not just until the expected ones are found.
    pub(crate) all_columns: bool,
    /// Where pipes and packed Parquet files are copied to. By default, the folder for temporary files.
    pub spill_folder: Option<PathBuf>,
    /// Is asked before the reader of a binary format takes memory by what its file says.
    #[doc(hidden)]
    #[serde(skip)]
    pub lender: Option<std::sync::Arc<dyn Lender>>,
}

/// Has the memory that a reader may use.
#[doc(hidden)]
pub trait Lender: std::fmt::Debug + Send + Sync {
    /// Returns once so many bytes in all may be used, or says why they may not.
    fn lend(&self, bytes: u64) -> Result<(), String>;
}

impl Options {
    /// A file with no name, which goes when it is closed.
    pub(crate) fn temporary_file(&self) -> io::Result<File> {
        self.spill_folder.as_ref().map_or_else(tempfile::tempfile, tempfile::tempfile_in)
    }
}

/// What a double quote at the start of a field means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Quotes {
    /// `"say ""hi"""`, as in RFC 4180.
    Double,
    /// `"say \"hi\""`, as Spark and MySQL write.
    Backslash,
    /// Quotes are text, as in Hive's files.
    None,
}

/// What a loader tells the readers, beside what its user set.
#[ext(OptionsExt)]
pub impl Options {
    /// The columns that it will ask for.
    fn expected(&mut self) -> &mut Vec<String> {
        &mut self.expected
    }

    /// The header of the files that it writes itself.
    fn own_header(&mut self) -> &mut Vec<String> {
        &mut self.own_header
    }

    /// Whether it wants every column of a JSON file.
    fn all_columns(&mut self) -> &mut bool {
        &mut self.all_columns
    }
}
