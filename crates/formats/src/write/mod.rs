//! Writes rows as a table, CSV, TSV, JSON Lines, Parquet or xlsx. No format holds them all in memory.

mod csv;
mod destination;
pub(crate) mod field;
mod jsonl;
mod packing;
#[cfg(feature = "parquet")]
mod parquet;
mod table;
#[cfg(feature = "write-xlsx")]
mod xlsx;

use std::io;

pub use destination::Destination;
pub use packing::inner_extension;
use rowhouse_design::{Field, FieldExt};
use rowhouse_types::{Type, Value, ValueExt, Zone};

/// How rows are written.
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Format {
    Table,
    Csv,
    /// CSV with a byte order mark, and `'` before text that would run as a formula.
    SpreadsheetCsv,
    Tsv,
    Jsonl,
    #[cfg(feature = "parquet")]
    Parquet,
    #[cfg(feature = "write-xlsx")]
    Xlsx,
}

impl Format {
    /// Starts to write rows of these columns.
    pub fn open(self, out: Destination, columns: Vec<Column>) -> io::Result<Box<dyn RowWriter>> {
        Ok(match self {
            Self::Table => Box::new(table::TableWriter::new(out, columns)),
            Self::Csv => Box::new(csv::CsvWriter::new(out, columns, b',', false)?),
            Self::SpreadsheetCsv => Box::new(csv::CsvWriter::new(out, columns, b',', true)?),
            Self::Tsv => Box::new(csv::CsvWriter::new(out, columns, b'\t', false)?),
            Self::Jsonl => Box::new(jsonl::JsonWriter::new(out, distinct(columns))),
            #[cfg(feature = "parquet")]
            Self::Parquet => Box::new(parquet::ParquetWriter::new(out, distinct(columns))),
            #[cfg(feature = "write-xlsx")]
            Self::Xlsx => Box::new(xlsx::XlsxWriter::new(out, columns)?),
        })
    }
}

/// A column of a result.
#[derive(Clone)]
pub struct Column {
    /// Its heading.
    pub name: String,
    /// `None` where only the values tell.
    pub ty: Option<Type>,
    /// The zone in which its times print.
    pub zone: Zone,
    /// The field that the column would load back into, if that may misread what prints.
    pub field: Option<Field>,
}

impl Column {
    /// One with no zone.
    pub fn new(name: &str, ty: Type) -> Self {
        Self { name: name.to_owned(), ty: Some(ty), zone: Zone::default(), field: None }
    }

    /// The same for each name and type.
    pub fn all(columns: &[(&str, Type)]) -> Vec<Self> {
        columns.iter().map(|&(name, ty)| Self::new(name, ty)).collect()
    }

    /// Sets `text` to the value as it prints.
    pub fn print<'a>(&self, value: &'a Value<'_>, text: &'a mut Vec<u8>) -> &'a str {
        if let Value::Text(text) = value {
            return text;
        }
        text.clear();
        match &self.field {
            Some(field) => text.extend(field.spell(value).bytes()),
            None => value.print(&self.zone, text),
        }
        str::from_utf8(text).expect("values print as UTF-8")
    }
}

/// Takes the rows of a result.
pub trait RowWriter {
    /// Takes one, with a value for each column.
    fn row(&mut self, values: &[Value<'_>]) -> io::Result<()>;

    /// Writes what is pending. A writer that is dropped instead leaves no output file.
    fn finish(self: Box<Self>) -> io::Result<()>;
}

/// Numbers repeated names, for the formats in which a name finds its value.
fn distinct(mut columns: Vec<Column>) -> Vec<Column> {
    let mut taken = std::collections::HashSet::new();
    for column in &mut columns {
        let mut number = 1;
        let name = column.name.clone();
        while !taken.insert(column.name.clone()) {
            number += 1;
            column.name = format!("{name}_{number}");
        }
    }
    columns
}
