//! Makes a design from a key and a survey of the input.

use std::collections::HashSet;

use rowhouse_input::{ColumnSurvey, Guess, Input, Survey};
use rowhouse_keys::{Design, Draft, FieldDraft, Type};
use rowhouse_model::TableName;

use crate::{Database, Result, Role};

/// Lets the names in the key help to find the header.
pub(super) fn expect_key_fields(input: &mut Input, key: &str) {
    let options = input.options_mut();
    (options.expected, options.all_columns) = (names_in(key), true);
}

/// The words of a key that may be fields: those in double quotes, and bare ones before no `(`.
fn names_in(key: &str) -> Vec<String> {
    let bare = |text: &str| -> Vec<String> {
        let calls_and_names =
            text.split_inclusive(['(', ')', ',', '|']).filter(|word| !word.ends_with('('));
        let names = calls_and_names.map(|word| word.trim_matches([')', ',', '|', ' ']));
        names
            .filter(|name| name.starts_with(|c: char| c.is_alphabetic() || c == '_'))
            .map(str::to_owned)
            .collect()
    };
    let pieces = key.split('"').enumerate();
    pieces
        .flat_map(|(at, text)| if at % 2 == 1 { vec![text.to_owned()] } else { bare(text) })
        .collect()
}

/// A table that exists keeps its design, and gains a field for each column that it lacks.
pub(super) fn design(db: &Database, table: &str, key: &str, survey: &Survey) -> Result<Design> {
    let descriptor = db.descriptor(&TableName::new(table)?)?;
    let mut draft = match descriptor.as_ref().map(Role::of).transpose()? {
        Some(Role::Designed(stored)) => stored.draft().clone(),
        _ => Draft::new(table, key),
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
