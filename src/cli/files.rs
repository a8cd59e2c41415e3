//! The files that commands read: designs, queries and records.

use std::fs::File;
use std::io;
use std::io::Read;
use std::path::Path;

use clap::{Args, ValueEnum};
use rowhouse::input::{DateOrder, DecimalMark, Options, Quotes};
use rowhouse::{Design, Input};
use rowhouse_formats::decode_text;

use super::failure::{Failure, Result};
use super::terminal::tell;

const TEXT_FILE_BYTES: u64 = 16 << 20;

/// A design or some queries, in whatever encoding an editor saved. `-` is standard input.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    let read = match path == Path::new("-") {
        true => io::stdin().take(TEXT_FILE_BYTES + 1).read_to_end(&mut bytes),
        false => {
            File::open(path).and_then(|file| file.take(TEXT_FILE_BYTES + 1).read_to_end(&mut bytes))
        }
    };
    if read.map_err(|error| Failure::new(format!("cannot read {name}: {error}")))? as u64
        > TEXT_FILE_BYTES
    {
        let limit = TEXT_FILE_BYTES >> 20;
        return Err(Failure::new(format!(
            "{name} is over {limit} MiB, too large for a design or queries"
        )));
    }
    let text = decode_text(&name, bytes)?;
    // Lines that end in CR alone are those of an old Mac.
    Ok(if text.contains('\n') { text } else { text.replace('\r', "\n") })
}

pub(super) fn read_design(path: &Path) -> Result<Design> {
    let design = Design::parse(&read_text(path)?);
    let design =
        design.map_err(|error| Failure::from(error).within(&path.display().to_string()))?;
    design.warnings().iter().for_each(|warning| tell(format_args!("warning: {warning}")));
    Ok(design)
}

#[derive(Args)]
#[command(next_help_heading = "Where detection is not enough")]
pub(super) struct InputArgs {
    /// The text encoding, such as gbk or windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// What separates fields: the characters, or tab, ctrl-a or spaces
    #[arg(long, value_name = "TEXT")]
    delimiter: Option<String>,
    /// The names of the columns, for files with no header
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// How a quote is written inside quotes, or none if quotes are plain text
    #[arg(long, value_enum, value_name = "STYLE")]
    quotes: Option<QuoteStyle>,
    /// The text has backslash escapes and \N, as from PostgreSQL's COPY or MySQL's OUTFILE
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    escapes: Option<bool>,
    /// The sheet of a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The decimal mark, for text such as 1,234
    #[arg(long, value_enum, value_name = "MARK")]
    decimal: Option<Mark>,
    /// The order of day and month, for dates such as 01/02/2024
    #[arg(long, value_enum, value_name = "ORDER")]
    date_order: Option<Order>,
}

/// What the user says of the fields, where they would be inferred.
#[derive(Args)]
pub(super) struct TypeArgs {
    /// Give a field this type, as in a design; repeatable
    #[arg(long = "type", value_name = "FIELD=TYPE")]
    types: Vec<String>,
    /// A word that stands for no value; repeatable
    #[arg(long, value_name = "WORD", allow_hyphen_values = true, value_parser = word)]
    missing: Vec<String>,
}

fn word(text: &str) -> std::result::Result<String, &'static str> {
    match text.parse::<f64>().is_ok_and(f64::is_finite) {
        true => Err("a number is always a value; leave such cells empty in the file"),
        false => Ok(text.to_owned()),
    }
}

impl TypeArgs {
    pub(super) fn into_options(self) -> Options {
        let mut options = Options::default();
        options.types = self.types;
        options.missing = self.missing;
        options
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum QuoteStyle {
    Double,
    Backslash,
    None,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mark {
    Point,
    Comma,
}

#[derive(Clone, Copy, ValueEnum)]
enum Order {
    Dmy,
    Mdy,
}

impl InputArgs {
    pub(super) fn open(self, paths: &[impl AsRef<Path>]) -> Result<Input> {
        self.open_with(paths, Options::default())
    }

    pub(super) fn open_with(
        self,
        paths: &[impl AsRef<Path>],
        mut options: Options,
    ) -> Result<Input> {
        options.escapes = self.escapes;
        options.encoding = self.encoding;
        options.delimiter = self.delimiter;
        options.sheet = self.sheet;
        options.columns =
            self.columns.map(|names| names.iter().map(|name| name.trim().to_owned()).collect());
        options.quotes = self.quotes.map(|style| match style {
            QuoteStyle::Double => Quotes::Double,
            QuoteStyle::Backslash => Quotes::Backslash,
            QuoteStyle::None => Quotes::None,
        });
        options.decimal_mark = self.decimal.map(|mark| match mark {
            Mark::Point => DecimalMark::Point,
            Mark::Comma => DecimalMark::Comma,
        });
        options.date_order = self.date_order.map(|order| match order {
            Order::Dmy => DateOrder::DayFirst,
            Order::Mdy => DateOrder::MonthFirst,
        });
        Ok(Input::open(paths, options)?)
    }
}
