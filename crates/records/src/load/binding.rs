//! Matches a design's fields with a file's columns.

use rowhouse_input::{Declared, Format, Input, Part};
use rowhouse_keys::{Design, Field, Stored, nearest, toml_string};
use rowhouse_model::KeyRange;

use crate::{Database, Error, Result, Role, scan};

/// Tells the reader what the design knows of its files. What the caller set comes first.
pub(super) fn prepare(input: &mut Input, design: &Design) {
    let (options, settings) = (input.options_mut(), &design.draft().input);
    options.encoding = options.encoding.take().or(settings.encoding.clone());
    options.delimiter = options.delimiter.take().or(settings.delimiter.clone());
    options.columns = options.columns.take().or(settings.columns.clone());
    // A survey has been made with the expectations of the key alone, and must see the same columns.
    if !options.all_columns {
        options.expected = readable(design).map(|field| field.input_column().to_owned()).collect();
    }
}

fn readable(design: &Design) -> impl Iterator<Item = &Field> {
    design.fields().iter().filter(|field| field.stored() != Stored::Timestamp)
}

/// Where each field's value is in the records of one file.
pub(super) struct Binding {
    /// By field.
    pub columns: Vec<Option<usize>>,
    /// By field, whether the column holds bytes in `\xNN` notation.
    pub binary: Vec<bool>,
}

impl Binding {
    /// A field is missing throughout if the file lacks its column. In a table that is refused unless
    /// the field is optional or `may_lack` it, since a misspelt name must not empty a column silently.
    pub(super) fn new(
        design: &Design,
        part: &Part,
        may_lack: &dyn Fn(&Field) -> Result<bool>,
    ) -> Result<Self> {
        let mut columns = vec![None; design.fields().len()];
        for field in readable(design) {
            // What `query` writes is headed by the fields' own names.
            let by_name =
                || part.find(field.name()).map(|at| at.filter(|&at| !is_claimed(design, part, at)));
            columns[field.index()] =
                part.find(field.input_column())?.map_or_else(by_name, |at| Ok(Some(at)))?;
        }
        let is_binary = |at: usize| part.columns()[at].declared == Some(Declared::Binary);
        let binary = columns.iter().map(|column| column.is_some_and(is_binary)).collect();
        let binding = Self { columns, binary };
        let sparse = matches!(part.format(), Format::Json | Format::JsonLines);
        for field in binding.lacking(design) {
            let in_key = design.main().key_fields().contains(&field.index());
            let is_misspelt = || nearest(field.input_column(), binding.left_out(part)).is_some();
            let excused =
                field.is_optional() || !in_key && (sparse || !is_misspelt() && may_lack(field)?);
            if !excused || binding.is_empty() {
                return Err(binding.refusal(field, part));
            }
        }
        Ok(binding)
    }

    fn is_empty(&self) -> bool {
        self.columns.iter().all(Option::is_none)
    }

    /// The fields that the file has no column for.
    pub(super) fn lacking<'a>(&self, design: &'a Design) -> impl Iterator<Item = &'a Field> {
        readable(design).filter(|field| self.columns[field.index()].is_none())
    }

    /// The file's columns that no field reads.
    pub(super) fn left_out<'a>(&self, part: &'a Part) -> impl Iterator<Item = &'a str> {
        let columns = part.columns().iter().enumerate();
        columns
            .filter(|(at, _)| !self.columns.contains(&Some(*at)))
            .map(|(_, column)| &*column.name)
    }

    fn refusal(&self, field: &Field, part: &Part) -> Error {
        let (name, unused): (_, Vec<_>) = (field.input_column(), self.left_out(part).collect());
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

pub(super) fn lacks_column(part: &Part, name: &str, help: String) -> Error {
    Error::refused(format!("{} has no column {name:?}", part.name()), help)
}

/// Help for a file whose columns are not the expected ones at all.
pub(super) fn how_it_was_read(part: &Part) -> String {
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
pub(super) fn is_unused(db: &Database, design: &Design, field: &Field) -> Result<bool> {
    let descriptor = db.descriptor(design.table())?;
    if !matches!(descriptor.as_ref().map(Role::of).transpose()?, Some(Role::Designed(_))) {
        return Ok(false);
    }
    let table = db.table(design.table().as_str())?;
    let (stored, mut any_record, mut any_value) = (table.design(), false, false);
    let index = stored.field(field.name()).map(Field::index);
    for main in table.physical(0) {
        scan::for_each_record(
            &**db.store(),
            &main.name,
            stored.main(),
            KeyRange::all(),
            |found| {
                any_record = true;
                any_value |= index.is_some_and(|index| !found.record[index].is_missing());
                Ok(())
            },
        )?;
    }
    Ok(any_record && !any_value)
}

/// Whether some field names this column as its input.
fn is_claimed(design: &Design, part: &Part, column: usize) -> bool {
    readable(design).any(|field| part.find(field.input_column()).ok().flatten() == Some(column))
}
