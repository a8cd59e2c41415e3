//! Makes a design from a key and a survey of the input.

use std::collections::HashSet;

use rowhouse_design::{Design, DesignExt, Draft, Field, FieldDraft, FieldExt, quote_name};
use rowhouse_formats::{ColumnSurvey, Guess, Input, InputExt, OptionsExt, Survey};
use rowhouse_model::TableName;
use rowhouse_table::{Catalog, Error, Result, TableErrorExt};
use rowhouse_types::{Type, nearest};

use crate::binding::{follow_settings, how_it_was_read, lacks_column};
use crate::header::{REJECTED, export_name};

/// Lets the names in the key help to find the header, and the table say how its files are read.
pub(crate) fn prepare(db: &Catalog, table: &str, key: &str, input: &mut Input) -> Result<()> {
    let options = input.options_mut();
    *options.expected() = names_in(key);
    *options.all_columns() = true;
    if let Some(stored) = db.stored_design(&TableName::new(table)?)? {
        follow_settings(options, &stored);
    }
    Ok(())
}

/// The fields that a key names. Of a key that does not parse, the design will say why.
fn names_in(key: &str) -> Vec<String> {
    rowhouse_design::fields_in_key(key).unwrap_or_default()
}

/// Refuses an input that can give no design, in its own terms rather than the design's.
pub(crate) fn check_columns(input: &Input, survey: &Survey) -> Result<()> {
    let Some(part) = survey.parts().first() else { return Ok(()) };
    if survey.columns().is_empty() {
        input.reader().for_each(|_| Ok::<_, Error>(()))?;
        return Err(Error::refused(
            format!("{} has no columns", part.name()),
            "give a design with --design",
        ));
    }
    let mut seen = HashSet::new();
    for column in part.columns().iter().filter(|column| !seen.insert(&column.name)) {
        part.find(&column.name)?;
    }
    let expected = std::mem::take(input.options().clone().expected());
    let lacking = expected.iter().find(|name| survey.column(name).is_none());
    lacking.map_or(Ok(()), |name| {
        let near = nearest(name, survey.columns().iter().map(ColumnSurvey::name));
        let help =
            near.map_or_else(|| how_it_was_read(part), |near| format!("did you mean {near:?}?"));
        Err(lacks_column(part, name, help))
    })
}

/// A table that exists keeps its design, and gains a field for each column that it lacks.
pub(crate) fn design(
    db: &Catalog,
    table: &str,
    key: &str,
    input: &Input,
    survey: &Survey,
) -> Result<Design> {
    let stored = db.stored_design(&TableName::new(table)?)?;
    let mut draft = match &stored {
        Some(stored) => stored.draft().clone(),
        None => check_columns(input, survey).map(|()| Draft::new(table, key))?,
    };
    draft.key = key.to_owned();
    let column_of = |name: &str| survey.column(name).map(ColumnSurvey::name);
    let mut known = HashSet::new();
    if let Some(stored) = &stored {
        for field in stored.fields() {
            known.extend(column_of(field.input_column()));
            known.extend(column_of(&export_name(stored, field)));
        }
        known.extend(column_of(REJECTED[1]).map(|_| REJECTED).into_iter().flatten());
    }
    let in_key: Vec<_> = names_in(key).into_iter().map(|name| (column_of(&name), name)).collect();
    for column in survey.columns().iter().filter(|column| !known.contains(column.name())) {
        let key_name =
            in_key.iter().find(|(read, _)| *read == Some(column.name())).map(|(_, name)| name);
        let ty = declared_type(column, key_name.is_some())?;
        // The key's spelling names the field, if it differs from the header's in case or spacing.
        let mut field = FieldDraft::new(key_name.map_or(column.name(), String::as_str), ty);
        field.from = (field.name != column.name()).then(|| column.name().to_owned());
        draft.fields.push(field);
    }
    draft.build().map_err(|error| no_time(&draft, survey).unwrap_or_else(|| error.into()))
}

/// The reason for a key's failure, if it is that a column was not found to hold times.
fn no_time(draft: &Draft, survey: &Survey) -> Option<Error> {
    let in_key = names_in(&draft.key);
    let mut fields = draft.fields.iter().enumerate().filter(|(_, f)| in_key.contains(&f.name));
    let (_, field) = fields.find(|&(at, _)| {
        let works_as = |ty: Type| {
            let mut retyped = draft.clone();
            retyped.fields[at].ty = ty.to_string();
            retyped.build().is_ok()
        };
        works_as(Type::DateTime) && !works_as(Type::Int)
    })?;
    let name = &field.name;
    let ty = field.ty.trim_end_matches('?');
    let column = survey.column(field.from.as_ref().unwrap_or(name))?;
    let message = format!("the key needs `{name}` to be a datetime, but its values make it {ty}");
    Some(match column.note(Guess::Text).filter(|_| ty == "text") {
        Some(cause) => Error::refused(
            format!("{message}: {cause}"),
            format!(
                "mend such values in the file, or key on the text, as in slice({}, 0, 10)",
                quote_name(name)
            ),
        ),
        None => Error::refused(
            message,
            "declare it as a datetime in a design, with a `format` if it needs one, and give --design",
        ),
    })
}

/// What the user should know of the types that the columns came to.
pub(crate) fn notes(design: &Design, survey: &Survey) -> Vec<String> {
    let note = |field: &Field| {
        let column = survey.column(field.input_column())?;
        column.note(column.guess().ok().filter(|&guess| type_of(guess) == field.ty())?)
    };
    design.fields().iter().filter_map(note).collect()
}

/// A column's type as a design spells it. Only a key's fields need a `?` for missing values.
pub(crate) fn declared_type(column: &ColumnSurvey, for_key: bool) -> Result<String> {
    let guess = column.guess()?;
    let may_lack = for_key && column.has_missing(guess) || !column.is_in_every_file();
    Ok(format!("{}{}", type_of(guess), if may_lack { "?" } else { "" }))
}

fn type_of(guess: Guess) -> Type {
    match guess {
        Guess::Text => Type::Text,
        Guess::Bytes => Type::Bytes,
        Guess::Int => Type::Int,
        Guess::Float => Type::Float,
        Guess::Decimal(scale) => Type::Decimal(scale),
        Guess::Bool => Type::Bool,
        Guess::Date => Type::Date,
        Guess::DateTime => Type::DateTime,
        Guess::Digits(width) => Type::Digits(width),
    }
}
