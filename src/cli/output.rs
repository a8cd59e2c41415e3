//! `--format` and `--output`.

use std::io;
use std::io::Write;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use rowhouse::Value;
use rowhouse_formats::write::{self, Column, Destination, RowWriter, inner_extension};

use super::failure::{Failure, Result};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Format {
    Table,
    Csv,
    Tsv,
    Jsonl,
    Parquet,
    Xlsx,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Output")]
pub(super) struct OutputArgs {
    /// How to print rows [default: table, or what --output's extension says]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file, which appears only once it is whole
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// CSV for a spreadsheet: a byte order mark, and ' before text that would run as a formula
    #[arg(long)]
    spreadsheet: bool,
}

impl OutputArgs {
    pub(super) fn format(&self) -> Format {
        let usual = if self.spreadsheet { Format::Csv } else { Format::Table };
        self.format.or(self.named_format().ok().flatten()).unwrap_or(usual)
    }

    /// The format that the output file's name asks for, or else its extension if that is unknown.
    fn named_format(&self) -> std::result::Result<Option<Format>, String> {
        let extension = self.output.as_deref().and_then(inner_extension);
        Ok(Some(match extension.as_deref() {
            Some("csv") => Format::Csv,
            Some("tsv" | "tab") => Format::Tsv,
            Some("jsonl" | "ndjson" | "json") => Format::Jsonl,
            Some("parquet") => Format::Parquet,
            Some("xlsx") => Format::Xlsx,
            None | Some("txt" | "log" | "out") => return Ok(None),
            Some(other) => return Err(other.to_owned()),
        }))
    }

    /// Refuses to print this many results where the file or format holds exactly one.
    pub(super) fn check_results(&self, results: usize) -> Result {
        let holds_one =
            self.output.is_some() || matches!(self.format(), Format::Parquet | Format::Xlsx);
        match holds_one && results != 1 {
            true => Err(Failure::usage("this output takes the rows of exactly one SELECT")),
            false => Ok(()),
        }
    }

    pub(super) fn is_file(&self) -> bool {
        self.output.is_some()
    }

    /// Where text goes that is not rows.
    pub(super) fn destination(&self) -> io::Result<Destination> {
        Destination::open(self.output.as_deref())
    }

    pub(super) fn separate_results(&self) -> io::Result<()> {
        if self.format() == Format::Jsonl { Ok(()) } else { writeln!(io::stdout()) }
    }

    pub(super) fn open(&self, columns: Vec<Column>) -> Result<Box<dyn RowWriter>> {
        let format = self.format();
        if let (None, Err(extension)) = (self.format, self.named_format()) {
            return Err(Failure::usage(format!("no format is written as .{extension}")).help(
                "end the name in .csv, .tsv, .jsonl, .parquet or .xlsx, and perhaps .gz or .zst; \
                 or give --format",
            ));
        }
        if self.spreadsheet && format != Format::Csv {
            return Err(Failure::usage("--spreadsheet is for --format csv"));
        }
        let out = Destination::open(self.output.as_deref())?;
        if out.is_terminal() && matches!(format, Format::Parquet | Format::Xlsx) {
            return Err(Failure::usage("that format is not text; name a file with --output"));
        }
        let format = match format {
            Format::Table => write::Format::Table,
            Format::Csv if self.spreadsheet => write::Format::SpreadsheetCsv,
            Format::Csv => write::Format::Csv,
            Format::Tsv => write::Format::Tsv,
            Format::Jsonl => write::Format::Jsonl,
            Format::Parquet => write::Format::Parquet,
            Format::Xlsx => write::Format::Xlsx,
        };
        Ok(format.open(out, columns)?)
    }

    /// Prints rows that are all at hand.
    pub(super) fn print<'a, R: AsRef<[Value<'a>]>>(
        &self,
        columns: Vec<Column>,
        rows: impl IntoIterator<Item = R>,
    ) -> Result {
        let mut writer = self.open(columns)?;
        rows.into_iter().try_for_each(|row| writer.row(row.as_ref()))?;
        Ok(writer.finish()?)
    }
}
