//! Writes a draft as TOML.

use std::fmt::Write;

use super::{Draft, FieldDraft, Split};

/// Settings in order, each with its TOML text if it is set.
type Settings = Vec<(&'static str, Option<String>)>;

impl Draft {
    /// The text of a design file that reads back as this draft.
    pub fn to_toml(&self) -> String {
        let mut out = lines(self.top());
        out.push_str("\n[fields]\n");
        out.extend(self.fields.iter().map(|f| format!("{} = {}\n", name(&f.name), field(f))));
        out.extend((!self.copies.is_empty()).then_some("\n[copies]\n"));
        for copy in &self.copies {
            let settings = vec![
                ("key", Some(quoted(&copy.key))),
                ("fields", copy.fields.as_deref().map(list)),
            ];
            out.push_str(&format!("{} = {}\n", name(&copy.name), inline(settings)));
        }
        for family in &self.families {
            let settings = vec![
                ("fields", (!family.fields.is_empty()).then(|| list(&family.fields))),
                ("versions", family.versions.map(|n| n.to_string())),
                ("compression", text(&family.compression)),
                ("bloom", text(&family.bloom)),
            ];
            out.push_str(&format!("\n[families.{}]\n{}", name(&family.name), lines(settings)));
        }
        let input = lines(vec![
            ("encoding", text(&self.input.encoding)),
            ("delimiter", text(&self.input.delimiter)),
            ("columns", self.input.columns.as_deref().map(list)),
            ("quotes", text(&self.input.quotes)),
            ("escapes", self.input.escapes.map(|on| on.to_string())),
            ("decimal", text(&self.input.decimal)),
            ("date_order", text(&self.input.date_order)),
        ]);
        out.extend((!input.is_empty()).then(|| format!("\n[input]\n{input}")));
        for query in &self.queries {
            out.push_str(&format!(
                "\n[[queries]]\nsql = {}\nweight = {:?}\n",
                quoted(&query.sql),
                query.weight
            ));
        }
        out
    }

    fn top(&self) -> Settings {
        let split = |split: &Split| match split {
            Split::Key(key) => quoted(key),
            Split::Number(n) => n.to_string(),
        };
        vec![
            ("table", Some(quoted(&self.table))),
            ("key", Some(quoted(&self.key))),
            ("client_key", text(&self.client_key)),
            ("regions", self.regions.map(|n| n.to_string())),
            ("splits", self.splits.as_ref().map(|splits| bracketed(splits.iter().map(split)))),
            ("auto_split", self.auto_split.map(|on| on.to_string())),
            ("layout", text(&self.layout)),
            ("separator", text(&self.separator)),
            ("time_field", text(&self.time_field)),
            ("ttl", text(&self.ttl)),
            ("major_compaction", text(&self.major_compaction)),
            ("table_per", text(&self.table_per)),
            ("other_rows", text(&self.other_rows)),
            ("on_conflict", text(&self.on_conflict)),
            ("missing", (!self.missing.is_empty()).then(|| list(&self.missing))),
        ]
    }
}

fn field(field: &FieldDraft) -> String {
    inline(vec![
        ("type", Some(quoted(&field.ty))),
        ("from", text(&field.from)),
        ("format", text(&field.format)),
        ("zone", text(&field.zone)),
        ("ambiguous", text(&field.ambiguous)),
        ("precision", text(&field.precision)),
        ("values", field.values.as_deref().map(list)),
        ("required", field.required.map(|is_required| is_required.to_string())),
        ("column", text(&field.column)),
        ("stored", text(&field.stored)),
    ])
}

fn assignments(settings: Settings) -> impl Iterator<Item = String> {
    settings.into_iter().filter_map(|(name, value)| Some(format!("{name} = {}", value?)))
}

fn lines(settings: Settings) -> String {
    assignments(settings).map(|line| line + "\n").collect()
}

/// An inline table, or its first value alone if no other is set.
fn inline(mut settings: Settings) -> String {
    if settings[1..].iter().all(|(_, value)| value.is_none()) {
        return settings[0].1.take().unwrap_or_default();
    }
    format!("{{ {} }}", assignments(settings).collect::<Vec<_>>().join(", "))
}

fn text(value: &Option<String>) -> Option<String> {
    value.as_deref().map(quoted)
}

fn bracketed(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

pub(crate) fn list(items: &[String]) -> String {
    bracketed(items.iter().map(|item| quoted(item)))
}

pub(crate) fn name(name: &str) -> String {
    let bare =
        !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b));
    if bare { name.to_owned() } else { quoted(name) }
}

/// A TOML string that holds `text`.
pub fn quoted(text: &str) -> String {
    if text.contains(['"', '\\']) && !text.contains(|c: char| c == '\'' || c.is_control()) {
        return format!("'{text}'");
    }
    let mut out = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\t' => out.push_str("\\t"),
            '\n' => out.push_str("\\n"),
            _ if c.is_control() => {
                write!(out, "\\u{:04X}", u32::from(c)).expect("a String takes every write")
            }
            _ => out.push(c),
        }
    }
    out + "\""
}
