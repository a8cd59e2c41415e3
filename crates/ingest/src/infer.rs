//! Makes a design from a key and a survey of the input.

use std::collections::{HashMap, HashSet};

use rowhouse_design::{Design, DesignExt, Draft, Field, FieldDraft, FieldExt};
use rowhouse_formats::{ColumnSurvey, Input, InputExt, OptionsExt, Survey};
use rowhouse_model::TableName;
use rowhouse_table::{Catalog, Error, Result, TableErrorExt};
use rowhouse_types::{Type, nearest};

use crate::binding::{follow_settings, how_it_was_read, lacks_column};
use crate::declared;
use crate::header::{REJECTED, export_name};

/// Lets the names in the key help to find the header, and the table say how its files are read.
pub(crate) fn prepare(db: &Catalog, table: &str, key: &str, input: &mut Input) -> Result<()> {
    let options = input.options_mut();
    let declared = declared::fields(options)?;
    let column = |name: String| {
        let field = declared.iter().find(|field| field.name == name);
        field.and_then(|field| field.from.clone()).unwrap_or(name)
    };
    *options.expected() = names_in(key).into_iter().map(column).collect();
    *options.all_columns() = true;
    if let Some(stored) = db.stored_design(&TableName::new(table)?)? {
        follow_settings(options, &stored);
        options.missing.extend_from_slice(&stored.draft().missing);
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
    add_fields(&mut draft, input, survey, &known, false)?;
    draft.build().map_err(|error| no_time(&draft, survey).unwrap_or_else(|| error.into()))
}

/// Adds a field for each column that is not `known`, and applies the types that the user gave.
/// Only a key's fields need a `?` for missing values; `any_key` says that the key is yet to be chosen.
pub(crate) fn add_fields(
    draft: &mut Draft,
    input: &Input,
    survey: &Survey,
    known: &HashSet<&str>,
    any_key: bool,
) -> Result<()> {
    declared::add_missing(draft, input.options());
    let mut given = HashMap::new();
    for field in declared::fields(input.options())? {
        if !declared::retype(draft, &field) {
            let name = declared::column_of(&field);
            let columns = survey.columns().iter().map(ColumnSurvey::name);
            let column =
                survey.column(name).ok_or_else(|| declared::unknown(name, columns, "columns"))?;
            given.insert(column.name(), field);
        }
    }
    let in_key = names_in(&draft.key);
    for column in survey.columns() {
        let given = given.remove(column.name());
        if given.is_none() && known.contains(column.name()) {
            continue;
        }
        let reads_it =
            |name: &&String| survey.column(name).is_some_and(|read| read.name() == column.name());
        let mut field = match given {
            Some(field) => field,
            None => FieldDraft::new(column.name(), column.guess()?),
        };
        if field.from.is_none() {
            // The key's spelling names the field, if it differs from the header's in case or spacing.
            field.name =
                in_key.iter().find(reads_it).map_or(column.name(), String::as_str).to_owned();
            field.from = (field.name != column.name()).then(|| column.name().to_owned());
        }
        let lacks_values = column.has_missing(field.ty == "text");
        let for_key = any_key || in_key.contains(&field.name);
        if (for_key && lacks_values || !column.is_in_every_file()) && !field.ty.ends_with('?') {
            field.ty.push('?');
        }
        draft.fields.push(field);
    }
    Ok(())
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
    let cause = column.note(Type::Text).filter(|_| ty == "text");
    Some(Error::refused(
        cause.into_iter().fold(message, |message, cause| format!("{message}: {cause}")),
        format!(
            "mend such values, or say how times are written, as in --type '{name}={{ type = \
             \"datetime\", format = \"unix\" }}'"
        ),
    ))
}

/// What the user should know of the types that the columns came to.
pub(crate) fn notes(design: &Design, input: &Input, survey: &Survey) -> Vec<String> {
    let declared = declared::fields(input.options()).unwrap_or_default();
    let given = declared.iter().filter_map(|field| survey.column(declared::column_of(field)));
    let given: HashSet<_> = given.map(ColumnSurvey::name).collect();
    let note = |field: &Field| {
        let column = survey.column(field.input_column()).filter(|it| !given.contains(it.name()))?;
        column.note(column.guess().ok().filter(|&guess| guess == field.ty())?)
    };
    design.fields().iter().filter_map(note).collect()
}
