//! Makes a design from a key and a survey of the input.

use std::collections::HashSet;

use rowhouse_input::{ColumnSurvey, Guess, Input, Survey};
use rowhouse_keys::{Design, Draft, FieldDraft, Type, nearest};
use rowhouse_model::TableName;

use super::binding::{how_it_was_read, lacks_column};
use crate::{Database, Error, Result, Role};

/// Lets the names in the key help to find the header.
pub(super) fn expect_key_fields(input: &mut Input, key: &str) {
    let options = input.options_mut();
    (options.expected, options.all_columns) = (names_in(key), true);
}

/// The fields that a key names. Of a key that does not parse, the design will say why.
fn names_in(key: &str) -> Vec<String> {
    rowhouse_keys::fields_in_key(key).unwrap_or_default()
}

/// Refuses an input that can give no design, in its own terms rather than the design's.
pub(super) fn check_columns(input: &Input, survey: &Survey) -> Result<()> {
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
    let lacking = input.options().expected.iter().find(|name| survey.column(name).is_none());
    lacking.map_or(Ok(()), |name| {
        let near = nearest(name, survey.columns().iter().map(ColumnSurvey::name));
        let help =
            near.map_or_else(|| how_it_was_read(part), |near| format!("did you mean {near:?}?"));
        Err(lacks_column(part, name, help))
    })
}

/// A table that exists keeps its design, and gains a field for each column that it lacks.
pub(super) fn design(
    db: &Database,
    table: &str,
    key: &str,
    input: &Input,
    survey: &Survey,
) -> Result<Design> {
    let descriptor = db.descriptor(&TableName::new(table)?)?;
    let mut draft = match descriptor.as_ref().map(Role::of).transpose()? {
        Some(Role::Designed(stored)) => stored.draft().clone(),
        _ => check_columns(input, survey).map(|()| Draft::new(table, key))?,
    };
    draft.key = key.to_owned();
    let column_of = |name: &String| survey.column(name).map(ColumnSurvey::name);
    let known: HashSet<_> =
        draft.fields.iter().filter_map(|f| column_of(f.from.as_ref().unwrap_or(&f.name))).collect();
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
    Ok(draft.build()?)
}

/// A column's type as a design spells it. Only a key's fields need a `?` for missing values.
pub(super) fn declared_type(column: &ColumnSurvey, for_key: bool) -> Result<String> {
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
