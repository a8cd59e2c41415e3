//! Tables that Apache Phoenix made. Its catalog, which is such a table itself, has their columns.

use std::collections::BTreeSet;

use rowhouse_design::{Design, FieldDraft, Record, quote_name};
use rowhouse_model::{Escaped, KeyRange, Scan, Selection};
use rowhouse_table::{Catalog, Error, Result, TableErrorExt};
use rowhouse_types::Value;

use crate::proof;
use crate::proposal::{Proposal, name_apart};
use crate::sample::Sample;

/// A table has a row there with no column, and one for each column.
const CATALOG: &str = r#"
table = "SYSTEM.CATALOG"
layout = "phoenix"
key = "tenant, schema, name, column, family"
[fields]
tenant = "text?"
schema = "text?"
name = "text"
column = "text?"
family = "text?"
type = { type = "int32", column = "0:DATA_TYPE" }
size = { type = "int32", column = "0:COLUMN_SIZE" }
scale = { type = "int32", column = "0:DECIMAL_DIGITS" }
nullable = { type = "int32", column = "0:NULLABLE" }
position = { type = "int32", column = "0:ORDINAL_POSITION" }
order = { type = "int32", column = "0:SORT_ORDER" }
key = { type = "int16", column = "0:KEY_SEQ" }
qualifier = { type = "bytes", column = "0:COLUMN_QUALIFIER" }
buckets = { type = "int32", column = "0:SALT_BUCKETS" }
storage = { type = "int16", stored = "tinyint", column = "0:IMMUTABLE_STORAGE_SCHEME" }
"#;
const DESCENDING: i64 = 1;
const SINGLE_CELL: i64 = 2;
/// A decimal with no scale of its own is first read with this.
const TRIAL_SCALE: u32 = 18;

/// A row of the catalog.
struct Entry<'a>(&'a Design, Record);

impl Entry<'_> {
    fn get(&self, name: &str) -> &Value<'_> {
        &self.1[self.0.field(name).expect("the catalog's design has it").index()]
    }

    fn number(&self, name: &str) -> Option<i64> {
        if let Value::Int(number) = self.get(name) { Some(*number) } else { None }
    }

    /// The type of a field for the column, and its `stored`. The numbers are those of JDBC, and Phoenix's own.
    fn ty(&self) -> Option<(String, Option<String>)> {
        let size = self.number("size").unwrap_or(1);
        let (ty, stored) = match self.number("type")? {
            1 => return Some(("text".into(), Some(format!("char({size})")))),
            -2 => return Some(("bytes".into(), Some(format!("binary({size})")))),
            3 => {
                return Some((
                    format!("decimal({})", self.scale().unwrap_or(TRIAL_SCALE.into())),
                    None,
                ));
            }
            12 => ("text", None),
            -3 => ("bytes", None),
            16 => ("bool", None),
            -5 => ("int", None),
            4 => ("int32", None),
            5 => ("int16", None),
            -6 => ("int16", Some("tinyint")),
            8 => ("float", None),
            6 => ("float", Some("float")),
            91 | 92 => ("datetime", None),
            93 => ("datetime(9)", None),
            10 => ("int", Some("unsigned")),
            9 => ("int32", Some("unsigned")),
            13 => ("int16", Some("unsigned")),
            11 => ("int16", Some("unsigned tinyint")),
            15 => ("float", Some("unsigned")),
            14 => ("float", Some("unsigned float")),
            18 | 19 => ("datetime", Some("unsigned")),
            20 => ("datetime(9)", Some("unsigned")),
            _ => return None,
        };
        Some((ty.into(), stored.map(Into::into)))
    }

    fn scale(&self) -> Option<i64> {
        self.number("scale").or(self.number("size").map(|_| 0))
    }
}

/// `None` if no catalog has the table.
pub(crate) fn propose(catalog: &Catalog, sample: &Sample) -> Result<Option<Proposal>> {
    let table = &sample.table.name;
    let refuse = |why: String| {
        Error::refused(
            format!("Phoenix's table `{table}` cannot be described: {why}"),
            "read it through Phoenix",
        )
    };
    let (schema, name) = table.as_str().split_once([':', '.']).unwrap_or(("", table.as_str()));
    let mut rows = Vec::new();
    for holder in ["SYSTEM.CATALOG", "SYSTEM:CATALOG"] {
        if let Ok(holder) = catalog.existing(holder) {
            let own = format!("\0{schema}\0{name}");
            let range = KeyRange::new(own.clone(), own + "\x01");
            rows.extend(
                catalog.store().scan_all(&holder.name, Scan::new(range, Selection::all()))?,
            );
        }
    }
    let design = Design::parse(CATALOG)?;
    // The rows that link tables have more in their keys.
    let entries = rows.chunks(1).filter_map(|row| proof::records(&design, row).ok()?.pop());
    let (mut columns, headers): (Vec<_>, Vec<_>) =
        entries.map(|it| Entry(&design, it)).partition(|it| it.number("type").is_some());
    let Some(header) = headers.first().filter(|_| !columns.is_empty()) else { return Ok(None) };
    if header.number("storage") == Some(SINGLE_CELL) {
        return Err(refuse("it packs the values of a row into one cell".into()));
    }
    columns.sort_by_key(|column| column.number("position"));

    let (mut fields, mut parts, mut doubts, mut taken) =
        (Vec::new(), Vec::new(), Vec::new(), BTreeSet::new());
    for column in &columns {
        let name = column.get("column").as_bytes().unwrap_or_default();
        let mut field = FieldDraft::new(String::from_utf8_lossy(name), "bytes");
        name_apart(&mut field, &mut taken);
        match column.ty() {
            Some(known) => (field.ty, field.stored) = known,
            None => doubts
                .push(format!("`{}` is an array, or of another type that stays bytes", field.name)),
        }
        if let Some(family) = column.get("family").as_bytes() {
            let qualifier = column.get("qualifier").as_bytes().unwrap_or(name);
            field.column = Some(format!("{}:{}", Escaped(family), Escaped(qualifier)));
        } else {
            field.ty.extend((column.number("nullable") != Some(0)).then_some('?'));
            let name = quote_name(&field.name);
            let is_descending = column.number("order") == Some(DESCENDING);
            parts.push((
                column.number("key"),
                if is_descending { format!("desc({name})") } else { name.into_owned() },
            ));
        }
        fields.push(field);
    }
    parts.sort_by_key(|(place, _)| *place);
    let salt = header
        .number("buckets")
        .filter(|&buckets| buckets > 0)
        .map(|buckets| format!("salt({buckets})"));
    let key =
        Vec::from_iter(salt.into_iter().chain(parts.into_iter().map(|(_, part)| part))).join(", ");
    let mut proposal = Proposal { doubts, ..Proposal::new(sample, key, fields) };
    proposal.draft.layout = Some("phoenix".into());
    proposal.parts.push("The names and types are those of Phoenix's catalog.".into());

    let records = proof::records(&proposal.draft.build()?, &sample.rows).map_err(refuse)?;
    for (at, _) in columns
        .iter()
        .enumerate()
        .filter(|(_, it)| it.number("type") == Some(3) && it.scale().is_none())
    {
        let units = || {
            records.iter().filter_map(|record| {
                if let Value::Decimal(it) = &record[at] { Some(it.units()) } else { None }
            })
        };
        let scale = (0..TRIAL_SCALE)
            .find(|scale| units().all(|units| units % 10i128.pow(TRIAL_SCALE - scale) == 0));
        let ty = &mut proposal.draft.fields[at].ty;
        *ty = ty.replace(&TRIAL_SCALE.to_string(), &scale.unwrap_or(TRIAL_SCALE).to_string());
    }
    Ok(Some(proposal))
}
