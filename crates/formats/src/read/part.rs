//! What was found out about one file of the input.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::delimited::Dialect;
use super::encoding::Settled;
use super::json::Paths;
use super::names::NameIndex;
use super::source::Source;
use crate::error::ErrorExt;
use crate::{Error, Result, limits};

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// CSV, TSV and their kin.
    Delimited,
    /// One JSON object a line.
    JsonLines,
    /// An array of JSON objects, or objects that span lines.
    Json,
    /// The common or combined log of Apache and nginx.
    AccessLog,
    /// Apache Parquet.
    Parquet,
    /// An Excel workbook.
    Xlsx,
}

/// Where a record is. Places sort in the order of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// Which file of the input, from 0.
    pub file: u32,
    /// The line on which the record starts, from 1; in a format without lines, its row or number.
    pub number: u64,
}

/// The type that a file declares for a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Declared {
    /// Text, even if it looks like something else.
    Text,
    /// Raw bytes, given with `\xNN` for a backslash and all that is not printable ASCII.
    Binary,
    /// Floating-point numbers, even if all are whole.
    Float,
    /// Exact numbers with this many decimals.
    Decimal(u8),
    /// Whole numbers, even if they look like dates.
    Int,
    /// `true` and `false`.
    Bool,
    /// Days.
    Date,
    /// Times with this many digits of a second: 3, 6 or 9.
    DateTime(u8),
}

/// A column of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Column {
    /// The name in the header, or the path in a JSON object.
    pub name: String,
    /// The type, where the format has one that the values' text would not show.
    pub declared: Option<Declared>,
}

impl Column {
    pub(crate) fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), declared: None }
    }
}

/// How a batch's text is cut into fields.
#[derive(Debug)]
pub(crate) enum Grammar {
    Delimited {
        dialect: Dialect,
        header: Option<String>,
        trailing_separators: bool,
    },
    Json(Paths),
    AccessLog,
    /// The format's decoder has cut it already.
    #[cfg(any(feature = "parquet", feature = "xlsx"))]
    Decoded,
}

/// One file of the input, with its format and columns.
#[derive(Debug)]
pub struct Part {
    pub(crate) file: u32,
    pub(crate) name: String,
    pub(crate) format: Format,
    pub(crate) grammar: Grammar,
    /// The file's own columns, then those of `partition`.
    pub(crate) columns: Vec<Column>,
    /// Made at the first search, when the columns are all known.
    names: OnceLock<NameIndex>,
    pub(crate) partition: Vec<String>,
    pub(crate) compression: Option<&'static str>,
    pub(crate) encoding: Option<Settled>,
    pub(crate) notes: Vec<String>,
    pub(crate) repeated_headers: AtomicU64,
}

impl Part {
    pub(crate) fn new(format: Format, grammar: Grammar, columns: Vec<Column>) -> Self {
        Self {
            file: 0,
            name: String::new(),
            format,
            grammar,
            columns,
            names: OnceLock::new(),
            partition: Vec::new(),
            compression: None,
            encoding: None,
            notes: Vec::new(),
            repeated_headers: AtomicU64::new(0),
        }
    }

    /// Makes this the part for `source`, with the columns that its folders give.
    pub(crate) fn attach(&mut self, file: u32, source: &Source) -> Result<()> {
        self.file = file;
        self.name = source.name.clone();
        if self.columns.len() > limits::COLUMNS {
            return Err(too_many_columns(&self.name));
        }
        for (name, value) in &source.partition {
            if self.columns.iter().all(|column| column.name != *name) {
                self.columns.push(Column::named(name));
                self.partition.push(value.clone());
            }
        }
        Ok(())
    }

    /// Which file of the input this is, from 0.
    pub fn file(&self) -> u32 {
        self.file
    }

    /// The file's name, as the user gave it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file's format.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The columns, in the order of a record's fields.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The column called `name`, or else the one that differs only in case, spacing or punctuation.
    /// Fails if two are as good.
    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        let names = self.names.get_or_init(|| {
            let mut names = NameIndex::default();
            self.columns.iter().enumerate().for_each(|(at, column)| names.add(&column.name, at));
            names
        });
        let found = names.all(name);
        match *found {
            [first, second, ..] => Err(Error::content(
                &self.name,
                format!(
                    "columns {} and {} could both be {name:?}; rename one, or name all the \
                     columns with --columns",
                    first + 1,
                    second + 1
                ),
            )),
            _ => Ok(found.first().copied()),
        }
    }

    /// A place in this file in words, such as `calls.csv line 7`.
    pub fn locate(&self, number: u64) -> String {
        let unit = match self.format {
            Format::Delimited | Format::JsonLines | Format::AccessLog => "line",
            Format::Json => "record",
            Format::Parquet | Format::Xlsx => "row",
        };
        format!("{} {unit} {number}", self.name)
    }

    /// What the reader skipped or assumed. The user should see these once the file is read.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        notes.extend(self.encoding.as_ref().and_then(|settled| settled.get()?.note.clone()));
        match self.repeated_headers.load(Ordering::Relaxed) {
            0 => {}
            1 => notes.push("skipped a line that repeats the header".to_owned()),
            lines => notes.push(format!("skipped {lines} lines that repeat the header")),
        }
        notes
    }

    /// The format in words, or the delimiter.
    pub(crate) fn kind(&self) -> String {
        match (&self.grammar, self.format) {
            (Grammar::Delimited { dialect, .. }, _) => return dialect.to_string(),
            (_, Format::JsonLines) => "JSON Lines",
            (_, Format::AccessLog) => "access log",
            (_, Format::Parquet) => "Parquet",
            (_, Format::Xlsx) => "xlsx",
            _ => "JSON",
        }
        .to_owned()
    }

    pub(crate) fn encoding_name(&self) -> &'static str {
        let finding = self.encoding.as_ref().and_then(|settled| settled.get());
        finding.map_or("UTF-8", |finding| finding.encoding.name())
    }

    /// Whether it is a database's dump.
    pub(crate) fn has_escapes(&self) -> bool {
        matches!(&self.grammar, Grammar::Delimited { dialect, .. } if dialect.escapes)
    }

    /// Whether the format tells numbers from text.
    pub(crate) fn has_types(&self) -> bool {
        !matches!(self.format, Format::Delimited | Format::AccessLog)
    }

    /// The number of columns in the file itself.
    pub(crate) fn width(&self) -> usize {
        self.columns.len() - self.partition.len()
    }

    /// Whether it is delimited text with this character between its fields.
    pub fn is_separated_by(&self, separator: u8) -> bool {
        matches!(&self.grammar, Grammar::Delimited { dialect, .. } if dialect.separates_by(separator))
    }
}

/// What was detected, such as `semicolon-separated, GBK, gzip`.
impl fmt::Display for Part {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.kind())?;
        if self.encoding.is_some() {
            write!(out, ", {}", self.encoding_name())?;
        }
        self.compression.map_or(Ok(()), |name| write!(out, ", {name}"))
    }
}

/// Whether two names differ at most in case, spacing and punctuation.
pub fn names_match(a: &str, b: &str) -> bool {
    loose(a) == loose(b)
}

/// A name without its case, spacing and punctuation.
pub(crate) fn loose(name: &str) -> String {
    let kept = name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase);
    let kept: String = kept.collect();
    if kept.is_empty() { name.trim().to_owned() } else { kept }
}

pub(crate) fn too_many_columns(file: &str) -> Error {
    Error::content(file, format!("it has more than {} columns", limits::COLUMNS))
}
