//! Matches a design's fields with a file's columns.

use std::collections::HashSet;

use rowhouse_design::{Design, DesignExt, Field, FieldExt, Stored, toml_string};
use rowhouse_formats::spelling::{DateOrder, DecimalMark};
use rowhouse_formats::{
    Declared, Format, Input, InputExt, Options, OptionsExt, Part, Quotes, Survey,
};
use rowhouse_model::KeyRange;
use rowhouse_table::{Catalog, Error, Result, TableErrorExt, TableExt, scan};
use rowhouse_types::nearest;

use crate::header::{REJECTED, export_name};
use crate::spelling::Spelling;

/// Tells the reader what the design knows of its files. What the caller set comes first.
pub(crate) fn prepare(input: &mut Input, design: &Design) {
    let options = input.options_mut();
    // A survey has been made with the expectations of the key alone, and must see the same columns.
    if !*options.all_columns() {
        *options.expected() =
            readable(design).map(|field| field.input_column().to_owned()).collect();
        follow_settings(options, design);
    }
}

pub(crate) fn follow_settings(options: &mut Options, design: &Design) {
    let settings = &design.draft().input;
    if options.delimiter.is_none() && options.columns.is_none() {
        *options.own_header() =
            design.fields().iter().map(|field| export_name(design, field)).collect();
    }
    options.encoding = options.encoding.take().or(settings.encoding.clone());
    options.delimiter = options.delimiter.take().or(settings.delimiter.clone());
    options.columns = options.columns.take().or(settings.columns.clone());
    options.escapes = options.escapes.or(settings.escapes);
    // The design has checked these words.
    let word = |setting: &Option<String>| setting.as_deref().map(str::to_ascii_lowercase);
    options.quotes = options.quotes.or(word(&settings.quotes).map(|word| match &*word {
        "none" => Quotes::None,
        "backslash" => Quotes::Backslash,
        _ => Quotes::Double,
    }));
    let mark = |word| if word == "comma" { DecimalMark::Comma } else { DecimalMark::Point };
    options.decimal_mark = options.decimal_mark.or(word(&settings.decimal).map(mark));
    let order = |word| if word == "mdy" { DateOrder::MonthFirst } else { DateOrder::DayFirst };
    options.date_order = options.date_order.or(word(&settings.date_order).map(order));
}

fn readable(design: &Design) -> impl Iterator<Item = &Field> {
    design.fields().iter().filter(|field| field.stored() != Stored::Timestamp)
}

/// Where each field's value is in the records of one file, and how it is spelled.
pub(crate) struct Binding {
    /// By field.
    pub columns: Vec<Option<usize>>,
    /// By field, whether the column holds bytes in `\xNN` notation.
    pub binary: Vec<bool>,
    /// By field, for the values that are text.
    pub spellings: Vec<Spelling>,
    /// In a file of rejects, the column for the lines that could not be cut into fields.
    pub uncut: Option<usize>,
}

impl Binding {
    /// A field is missing throughout if the file lacks its column. In a table that is refused unless
    /// the field is optional or `may_lack` it, since a misspelt name must not empty a column silently.
    pub(crate) fn new(
        design: &Design,
        part: &Part,
        (options, survey): (&Options, Option<&Survey>),
        may_lack: &dyn Fn(&Field) -> Result<bool>,
    ) -> Result<Self> {
        let exactly = |name: &str| {
            part.find(name).ok().flatten().filter(|&at| part.columns()[at].name == name)
        };
        let uncut = exactly(REJECTED[1]).and(exactly(REJECTED[2]));
        let mut columns = vec![None; design.fields().len()];
        let mut is_own = vec![false; design.fields().len()];
        for field in readable(design) {
            let qualified = Some(export_name(design, field)).filter(|name| name != field.name());
            let own = qualified.and_then(|name| exactly(&name));
            columns[field.index()] =
                own.map_or_else(|| part.find(field.input_column()), |at| Ok(Some(at)))?;
            // A spreadsheet that saves such a file with semicolons spells its numbers anew.
            is_own[field.index()] = own.or(uncut).is_some()
                && (part.is_separated_by(b',') || own.is_some() && !part.is_separated_by(b';'));
        }
        // What `query` writes is headed by the fields' own names.
        let claimed: HashSet<usize> = columns.iter().flatten().copied().collect();
        for field in readable(design) {
            if columns[field.index()].is_none() {
                columns[field.index()] =
                    part.find(field.name())?.filter(|at| !claimed.contains(at));
            }
        }
        let is_binary = |at: usize| part.columns()[at].declared == Some(Declared::Binary);
        let binary = columns.iter().map(|column| column.is_some_and(is_binary)).collect();
        let mut binding = Self { columns, binary, spellings: Vec::new(), uncut };
        let sparse = matches!(part.format(), Format::Json | Format::JsonLines);
        let left_out: Vec<_> = binding.left_out(part).collect();
        for field in binding.lacking(design) {
            let in_key = design.main().key_fields().contains(&field.index());
            let is_misspelt = || nearest(field.input_column(), left_out.iter().copied()).is_some();
            let excused =
                field.is_optional() || !in_key && (sparse || !is_misspelt() && may_lack(field)?);
            if !excused || claimed.is_empty() && binding.is_empty() {
                return Err(binding.refusal(field, part));
            }
        }
        for (field, (column, is_own)) in
            design.fields().iter().zip(binding.columns.iter().zip(is_own))
        {
            let surveyed = survey.zip(*column).and_then(|(survey, at)| survey.in_file(part, at));
            binding.spellings.push(Spelling::of_text(field, (part, is_own), options, surveyed)?);
        }
        Ok(binding)
    }

    fn is_empty(&self) -> bool {
        self.columns.iter().all(Option::is_none)
    }

    /// The fields that the file has no column for.
    pub(crate) fn lacking<'a>(&self, design: &'a Design) -> impl Iterator<Item = &'a Field> {
        readable(design).filter(|field| self.columns[field.index()].is_none())
    }

    /// The file's columns that no field reads.
    pub(crate) fn left_out<'a>(&self, part: &'a Part) -> impl Iterator<Item = &'a str> {
        let read: HashSet<usize> = self.columns.iter().flatten().copied().collect();
        let columns = part.columns().iter().enumerate();
        columns
            .filter(move |(at, _)| !read.contains(at))
            .map(|(_, column)| &*column.name)
            .filter(|name| self.uncut.is_none() || !REJECTED.contains(name))
    }

    fn refusal(&self, field: &Field, part: &Part) -> Error {
        let name = field.input_column();
        let unused: Vec<_> = self.left_out(part).collect();
        let optional = format!("if files may lack it, declare it as \"{}?\"", field.ty());
        let help = match nearest(name, unused.iter().copied()) {
            Some(near) => {
                format!("to read the column {near:?}, give the field from = {}", toml_string(near))
            }
            None if self.is_empty() => how_it_was_read(part),
            None if unused.is_empty() => optional,
            None => format!("name one of {} with `from`, or {optional}", listed(unused)),
        };
        lacks_column(part, name, help)
    }
}

pub(crate) fn lacks_column(part: &Part, name: &str, help: String) -> Error {
    Error::refused(format!("{} has no column {name:?}", part.name()), help)
}

/// Help for a file whose columns are not the expected ones at all.
pub(crate) fn how_it_was_read(part: &Part) -> String {
    let remedy = match part.format() {
        Format::Json | Format::JsonLines => {
            ". If the records are a list inside one object, take that out first, as with: jq .NAME FILE"
        }
        Format::Delimited | Format::Xlsx => {
            ". If it has no header, name its columns with --columns or `columns` under [input]; \
             --delimiter and --encoding set the rest"
        }
        _ => "",
    };
    let columns = listed(part.columns().iter().map(|column| &*column.name).collect());
    format!("it was read as {part}, with the columns {columns}{remedy}")
}

fn listed(names: Vec<&str>) -> String {
    let shown =
        names.iter().take(12).map(|name| format!("{:?}", &name[..name.floor_char_boundary(60)]));
    shown.chain((names.len() > 12).then(|| "…".to_owned())).collect::<Vec<_>>().join(", ")
}

/// Whether the table has records, and none has a value for `field`. The files that were loaded
/// before a field was added can then be loaded again.
pub(crate) fn is_unused(db: &Catalog, design: &Design, field: &Field) -> Result<bool> {
    if db.stored_design(design.table())?.is_none() {
        return Ok(false);
    }
    let table = db.table(design.table().as_str())?;
    let stored = table.design();
    let mut any_record = false;
    let mut any_value = false;
    let index = stored.field(field.name()).map(Field::index);
    for main in table.physical(0) {
        scan::for_each_record(db.view(), &main.name, stored.main(), KeyRange::all(), |found| {
            any_record = true;
            any_value |= index.is_some_and(|index| !found.record[index].is_missing());
            Ok(())
        })?;
    }
    Ok(any_record && !any_value)
}
