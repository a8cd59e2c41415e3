//! Reads TOML into a draft. Every name must be known and every value of the right kind.

use rowhouse_types::did_you_mean;
use toml::de::{DeTable, DeValue};

use super::{
    CopyDraft, Draft, FamilyDraft, FieldDraft, InputSettings, Markers, Split, WeightedQuery,
};
use crate::error::{DesignError, Problem};

type Read<T> = Result<T, Problem>;

const SETTINGS: &[&str] = &[
    "table",
    "key",
    "client_key",
    "fields",
    "regions",
    "splits",
    "auto_split",
    "layout",
    "separator",
    "time_field",
    "ttl",
    "major_compaction",
    "table_per",
    "other_rows",
    "on_conflict",
    "missing",
    "copies",
    "families",
    "input",
    "queries",
];
const OPTIONS: &[&str] = &[
    "type",
    "from",
    "format",
    "zone",
    "ambiguous",
    "precision",
    "values",
    "required",
    "column",
    "stored",
];

/// Parses `text`, and leaves the top table to `read`.
pub(crate) fn document<T>(
    text: &str,
    read: impl FnOnce(DeTable<'_>) -> Read<T>,
) -> Result<T, DesignError> {
    let table = DeTable::parse(text).map_err(|error| {
        let problem =
            Problem::new(format!("this is not valid TOML: {}", error.message().trim_end()));
        match error.message().contains("unquoted key") {
            true => problem.help("put the name in double quotes"),
            false => problem,
        }
        .at_span(text, error.span())
    })?;
    read(table.into_inner()).map_err(|problem| problem.located(text))
}

pub(crate) fn draft(top: DeTable<'_>) -> Read<Draft> {
    let top = DeValue::Table(top);
    let top = Section::new(&top, SETTINGS, "settings")?;
    Ok(Draft {
        table: top.required("table", string, "table = \"name\"")?,
        key: top.required("key", string, "key = \"first_field, second_field\"")?,
        client_key: top.optional("client_key", string)?,
        regions: top.optional("regions", count)?,
        splits: top.optional("splits", |value| list(value, split))?,
        auto_split: top.optional("auto_split", flag)?,
        layout: top.optional("layout", string)?,
        separator: top.optional("separator", string)?,
        time_field: top.optional("time_field", string)?,
        ttl: top.optional("ttl", duration)?,
        major_compaction: top.optional("major_compaction", duration)?,
        table_per: top.optional("table_per", string)?,
        other_rows: top.optional("other_rows", string)?,
        on_conflict: top.optional("on_conflict", string)?,
        missing: top.optional("missing", strings)?.unwrap_or_default(),
        fields: top.required(
            "fields",
            |value| entries(value, field),
            "[fields], and under it lines such as id = \"int\"",
        )?,
        copies: top.optional("copies", |value| entries(value, copy))?.unwrap_or_default(),
        families: top.optional("families", |value| entries(value, family))?.unwrap_or_default(),
        input: top.optional("input", input)?.unwrap_or_default(),
        queries: top.optional("queries", |value| list(value, query))?.unwrap_or_default(),
    })
}

/// Takes the `[stored]` section out of a stored design, and returns its markers.
pub(crate) fn stored(top: &mut DeTable<'_>) -> Read<Markers> {
    let section =
        top.remove("stored").ok_or_else(|| Problem::new("the stored design names no encoding"))?;
    let encoding =
        section.get_ref().get("encoding").map(|value| count(value.get_ref())).transpose()?;
    if encoding != Some(super::ENCODING) {
        let message = format!(
            "the table has encoding {}, which this version does not know",
            encoding.unwrap_or(0)
        );
        return Err(Problem::new(message)
            .help("use a newer Rowhouse")
            .under("encoding")
            .under("stored"));
    }
    let named = |name: &str, families: &DeValue<'_>| Ok((name.to_owned(), strings(families)?));
    Section::new(section.get_ref(), &["encoding", "markers"], "settings")
        .and_then(|section| {
            section.required("markers", |value| entries(value, named), "markers = {}")
        })
        .map(Markers::from_iter)
        .map_err(|problem| problem.under("stored"))
}

fn field(name: &str, value: &DeValue<'_>) -> Read<FieldDraft> {
    if let Some(ty) = value.as_str() {
        if SETTINGS.contains(&name)
            && ty.trim_end_matches('?').parse::<rowhouse_types::Type>().is_err()
        {
            return Err(misplaced(name));
        }
        return Ok(FieldDraft::new(name, ty));
    }
    if !value.is_table() {
        let wrong = expected("a type such as \"text\", or { type = \"text\", … }", value);
        return Err(if SETTINGS.contains(&name) { misplaced(name) } else { wrong });
    }
    let options = Section::new(value, OPTIONS, "options")?;
    Ok(FieldDraft {
        name: name.to_owned(),
        ty: options.required("type", string, "type = \"text\"")?,
        from: options.optional("from", string)?,
        format: options.optional("format", string)?,
        zone: options.optional("zone", string)?,
        ambiguous: options.optional("ambiguous", string)?,
        precision: options.optional("precision", string)?,
        values: options.optional("values", |value| list(value, scalar))?,
        required: options.optional("required", flag)?,
        column: options.optional("column", string)?,
        stored: options.optional("stored", string)?,
    })
}

/// The field called `name`, from what follows the `=` under `[fields]`. A bare type needs no quotes.
pub fn read_field(name: &str, ty: &str) -> Result<FieldDraft, DesignError> {
    if !ty.starts_with(['{', '"', '\'']) {
        return Ok(FieldDraft::new(name, ty));
    }
    document(&format!("{} = {ty}", super::write::name(name)), |top| {
        Section(&top).required(name, |value| field(name, value), "a type")
    })
}

fn misplaced(setting: &str) -> Problem {
    Problem::new(format!("`{setting}` is under [fields], so it is read as a field"))
        .help("move it above the first [section]")
        .on_name()
}

fn copy(name: &str, value: &DeValue<'_>) -> Read<CopyDraft> {
    if let Some(key) = value.as_str() {
        return Ok(CopyDraft::new(name, key));
    }
    let section = Section::new(value, &["key", "fields"], "settings")?;
    let key = section.required("key", string, "key = \"other_field\"")?;
    Ok(CopyDraft { name: name.to_owned(), key, fields: section.optional("fields", strings)? })
}

fn family(name: &str, value: &DeValue<'_>) -> Read<FamilyDraft> {
    let section = Section::new(value, &["fields", "versions", "compression", "bloom"], "settings")?;
    let bloom = |value: &DeValue<'_>| match value.as_bool() {
        Some(on) => Ok(if on { "row" } else { "none" }.to_owned()),
        None => string(value),
    };
    Ok(FamilyDraft {
        name: name.to_owned(),
        fields: section.optional("fields", strings)?.unwrap_or_default(),
        versions: section.optional("versions", count)?,
        compression: section.optional("compression", string)?,
        bloom: section.optional("bloom", bloom)?,
    })
}

fn input(value: &DeValue<'_>) -> Read<InputSettings> {
    let names = &["encoding", "delimiter", "columns", "quotes", "escapes", "decimal", "date_order"];
    let section = Section::new(value, names, "settings")?;
    Ok(InputSettings {
        encoding: section.optional("encoding", string)?,
        delimiter: section.optional("delimiter", string)?,
        columns: section.optional("columns", strings)?,
        quotes: section.optional("quotes", string)?,
        escapes: section.optional("escapes", flag)?,
        decimal: section.optional("decimal", string)?,
        date_order: section.optional("date_order", string)?,
    })
}

fn query(value: &DeValue<'_>) -> Read<WeightedQuery> {
    let section = Section::new(value, &["sql", "weight"], "settings")?;
    let weight = |value: &DeValue<'_>| {
        let weight = scalar(value)
            .ok()
            .filter(|_| !value.is_str())
            .and_then(|text| text.parse::<f64>().ok());
        weight
            .filter(|weight| weight.is_finite() && *weight > 0.0)
            .ok_or_else(|| Problem::new("a weight is a number above 0"))
    };
    Ok(WeightedQuery {
        sql: section.required("sql", string, "sql = \"SELECT …\"")?,
        weight: section.optional("weight", weight)?.unwrap_or(1.0),
    })
}

/// A table whose names are all known.
struct Section<'a, 'i>(&'a DeTable<'i>);

impl<'a, 'i> Section<'a, 'i> {
    fn new(value: &'a DeValue<'i>, known: &[&str], kind: &str) -> Read<Self> {
        let table = value.as_table().ok_or_else(|| expected("a table", value))?;
        match table.keys().map(|key| &**key.get_ref()).find(|name| !known.contains(name)) {
            None => Ok(Section(table)),
            Some(name) => {
                let help = match SETTINGS.contains(&name) {
                    true => {
                        "if it is meant for the whole design, move it above the first [section]"
                            .to_owned()
                    }
                    false => did_you_mean(name, known.iter().copied(), kind),
                };
                Err(Problem::new(format!("`{name}` is not one of the {kind} here"))
                    .help(help)
                    .on_name()
                    .under(name))
            }
        }
    }

    fn optional<T>(
        &self,
        name: &str,
        read: impl FnOnce(&DeValue<'i>) -> Read<T>,
    ) -> Read<Option<T>> {
        self.0
            .get(name)
            .map(|value| read(value.get_ref()).map_err(|problem| problem.under(name)))
            .transpose()
    }

    fn required<T>(
        &self,
        name: &str,
        read: impl FnOnce(&DeValue<'i>) -> Read<T>,
        example: &str,
    ) -> Read<T> {
        self.optional(name, read)?.ok_or_else(|| {
            Problem::new(format!("`{name}` is missing")).help(format!("add {example}"))
        })
    }
}

fn expected(what: &str, found: &DeValue<'_>) -> Problem {
    Problem::new(format!("expected {what} here, not this {}", found.type_str()))
}

fn entries<T>(value: &DeValue<'_>, read: impl Fn(&str, &DeValue<'_>) -> Read<T>) -> Read<Vec<T>> {
    let table = value.as_table().ok_or_else(|| expected("a table", value))?;
    let entry = |name: &str, value| read(name, value).map_err(|problem| problem.under(name));
    table.iter().map(|(name, value)| entry(name.get_ref(), value.get_ref())).collect()
}

fn list<T>(value: &DeValue<'_>, read: impl Fn(&DeValue<'_>) -> Read<T>) -> Read<Vec<T>> {
    let items = value.as_array().ok_or_else(|| expected("a list in square brackets", value))?;
    items
        .iter()
        .enumerate()
        .map(|(i, item)| read(item.get_ref()).map_err(|problem| problem.under(i)))
        .collect()
}

fn string(value: &DeValue<'_>) -> Read<String> {
    value.as_str().map(str::to_owned).ok_or_else(|| expected("text in quotes", value))
}

fn flag(value: &DeValue<'_>) -> Read<bool> {
    value.as_bool().ok_or_else(|| expected("true or false", value))
}

fn strings(value: &DeValue<'_>) -> Read<Vec<String>> {
    list(value, string)
}

fn duration(value: &DeValue<'_>) -> Read<String> {
    string(value).map_err(|_| expected("a length of time with its unit, such as \"30d\",", value))
}

fn integer(value: &DeValue<'_>) -> Option<i64> {
    value.as_integer().and_then(|n| i64::from_str_radix(n.as_str(), n.radix()).ok())
}

fn count(value: &DeValue<'_>) -> Read<u32> {
    integer(value).and_then(|n| n.try_into().ok()).ok_or_else(|| expected("a count", value))
}

fn split(value: &DeValue<'_>) -> Read<Split> {
    let key = || {
        string(value)
            .map(Split::Key)
            .map_err(|_| expected("a key in quotes or a whole number", value))
    };
    integer(value).map(Split::Number).map_or_else(key, Ok)
}

/// The text of any single value.
fn scalar(value: &DeValue<'_>) -> Read<String> {
    match value {
        DeValue::Float(x) => Ok(x.as_str().to_owned()),
        DeValue::Boolean(flag) => Ok(flag.to_string()),
        DeValue::Datetime(time) => Ok(time.to_string()),
        _ => integer(value).map_or_else(|| string(value), |n| Ok(n.to_string())),
    }
}
