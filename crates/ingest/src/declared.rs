//! The types that the user gives in place of inferred ones.

use rowhouse_design::{Design, DesignExt, Draft, FieldDraft, read_field};
use rowhouse_formats::{Options, names_match};
use rowhouse_table::{Error, Result, TableErrorExt};
use rowhouse_types::did_you_mean;

/// The fields of `options.types`, each of which is valid by itself.
pub(crate) fn fields(options: &Options) -> Result<Vec<FieldDraft>> {
    let mut fields: Vec<FieldDraft> = Vec::new();
    for text in &options.types {
        let refused = |problem: &str, help: Option<&str>| {
            let form = "write FIELD=TYPE, such as zip=text or 'at={ type = \"datetime\", format = \"unix\" }'";
            Error::refused(format!("--type {text}: {problem}"), help.unwrap_or(form))
        };
        // A column's name may have a `=`, and so may an inline table.
        let table =
            text.match_indices('=').find(|(at, _)| text[at + 1..].trim_start().starts_with('{'));
        let at = table
            .map(|(at, _)| at)
            .or(text.rfind('='))
            .ok_or_else(|| refused("it has no `=`", None))?;
        let declared = match text[at + 1..].trim() {
            format @ ("unix" | "unix_ms") => {
                format!("{{ type = 'datetime', format = '{format}' }}")
            }
            "unix_us" => "{ type = 'datetime(6)', format = 'unix_us' }".to_owned(),
            "unix_ns" => "{ type = 'datetime(9)', format = 'unix_ns' }".to_owned(),
            other => other.to_owned(),
        };
        let field = read_field(text[..at].trim(), &declared).and_then(|field| {
            let mut alone = Draft::new("t", "unique()");
            alone.fields.push(field.clone());
            alone.build().map(|_| field)
        });
        let field = field.map_err(|error| refused(error.message(), error.help()))?;
        if fields.iter().any(|other| other.name == field.name) {
            return Err(refused("the field is given a type twice", Some("remove one")));
        }
        fields.push(field);
    }
    Ok(fields)
}

pub(crate) fn column_of(field: &FieldDraft) -> &str {
    field.from.as_deref().unwrap_or(&field.name)
}

/// Gives the field of the same name the type and options of `declared`. False if there is none.
pub(crate) fn retype(draft: &mut Draft, declared: &FieldDraft) -> bool {
    let exact = draft.fields.iter().position(|field| field.name == declared.name);
    let loose = || draft.fields.iter().position(|field| names_match(&field.name, &declared.name));
    let Some(at) = exact.or_else(loose) else { return false };
    let old = std::mem::replace(&mut draft.fields[at], declared.clone());
    let field = &mut draft.fields[at];
    if old.ty.ends_with('?') && !field.ty.ends_with('?') {
        field.ty.push('?');
    }
    field.name = old.name;
    field.from = field.from.take().or(old.from);
    field.column = field.column.take().or(old.column);
    true
}

pub(crate) fn add_missing(draft: &mut Draft, options: &Options) {
    for word in &options.missing {
        if !draft.missing.contains(word) {
            draft.missing.push(word.clone());
        }
    }
}

pub(crate) fn unknown<'a>(
    name: &str,
    known: impl Iterator<Item = &'a str> + Clone,
    kind: &str,
) -> Error {
    let message = format!("--type names {name:?}, which is not one of the {kind}");
    Error::refused(message, did_you_mean(name, known, kind))
}

/// `design` with the `types` and `missing` of `options` in place of its own.
pub fn retyped(design: &Design, options: &Options) -> Result<Design> {
    if options.types.is_empty() && options.missing.is_empty() {
        return Ok(design.clone());
    }
    let mut draft = design.draft().clone();
    for field in fields(options)? {
        if !retype(&mut draft, &field) {
            return Err(unknown(
                &field.name,
                draft.fields.iter().map(|field| &*field.name),
                "fields",
            ));
        }
    }
    add_missing(&mut draft, options);
    Ok(draft.build()?)
}
