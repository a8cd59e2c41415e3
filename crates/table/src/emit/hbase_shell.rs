//! The `create` commands for a design's tables.

use std::collections::HashMap;
use std::fmt::Write;

use rowhouse_keys::{Design, KeyOrder, Presplit, Value};
use rowhouse_model::{Bytes, Escaped, FamilyDescriptor, TableName};

use crate::descriptor::new_descriptor;

/// The commands that make the tables which `apply` would, with the design stored in them. Under
/// `table_per` they are those of the period that holds `now`, in milliseconds since 1970.
/// `sampled` has the split points of the tables that are cut at quantiles, if a sample gave them.
pub fn hbase_shell(design: &Design, now: i64, sampled: &HashMap<TableName, Vec<Bytes>>) -> String {
    let presplit = |order: &KeyOrder| match sampled.get(order.table()) {
        Some(points) => Some(Presplit::At(points.clone())),
        None => Some(order.presplit().clone()),
    };
    let mut script = String::new();
    if design.table().as_str().contains(':') {
        script += &format!("create_namespace {}\n", text(design.table().namespace().as_bytes()));
    }
    let Some(per) = design.table_per() else {
        return design
            .orders()
            .iter()
            .fold(script, |s, order| s + &create(design, order, order.table(), presplit(order)));
    };
    script += &create(design, design.main(), design.table(), None);
    script += "# The tables of the current period. Each other period has the same, under its own number.\n";
    let period = per.period().number_of(&Value::DateTime(now), design.fields()[per.field()].zone());
    let of_period =
        |order| create(design, order, &per.table(order, period.unwrap_or(0)), presplit(order));
    design.orders().iter().fold(script, |script, order| script + &of_period(order))
}

fn create(
    design: &Design,
    order: &KeyOrder,
    name: &TableName,
    presplit: Option<Presplit>,
) -> String {
    // A cluster may lack the codec that is the default in a folder.
    let descriptor = new_descriptor(design, order, name, None);
    let (mut command, mut options) = (String::new(), Vec::new());
    match presplit {
        Some(Presplit::At(points)) if !points.is_empty() => {
            // The shell reads \xNN in split points itself, so Ruby must leave it alone.
            let point =
                |point: &[u8]| format!("'{}'", Escaped(point).to_string().replace('\'', "\\x27"));
            let points: Vec<_> = points.iter().map(|bytes| point(bytes)).collect();
            options.push(format!("SPLITS => [{}]", points.join(", ")));
        }
        Some(Presplit::Quantiles(regions)) => {
            command += &format!(
                "# This is one region until `rowhouse load` cuts it into {regions} of equal rows.\n"
            );
        }
        _ => {}
    }
    let pairs = descriptor.attributes.iter().map(|(k, v)| format!("{} => {}", text(k), text(v)));
    options.push(format!("METADATA => {{{}}}", pairs.collect::<Vec<_>>().join(", ")));
    let families: Vec<_> = descriptor.families().iter().map(family).collect();
    let name = text(name.as_str().as_bytes());
    command + &format!("create {name}, {}, {{{}}}\n", families.join(", "), options.join(", "))
}

fn family(family: &FamilyDescriptor) -> String {
    let settings = family.attributes.iter().map(|(name, value)| {
        let is_number = value.iter().all(u8::is_ascii_digit);
        let value = if is_number { Escaped(value).to_string() } else { text(value) };
        format!(", {} => {value}", Escaped(name))
    });
    format!("{{NAME => {}{}}}", text(&family.name), settings.collect::<String>())
}

/// A Ruby string on one line of ASCII, in which nothing is interpolated.
fn text(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    if text.chars().all(|c| matches!(c, ' '..='~') && c != '\'' && c != '\\') {
        return format!("'{text}'");
    }
    let mut literal = String::from('"');
    for c in text.chars() {
        let _ = match c {
            '"' | '\\' | '#' => write!(literal, "\\{c}"),
            '\n' => write!(literal, "\\n"),
            ' '..='~' => literal.write_char(c),
            '\0'..='\u{FFFF}' => write!(literal, "\\u{:04X}", u32::from(c)),
            _ => write!(literal, "\\u{{{:X}}}", u32::from(c)),
        };
    }
    literal + "\""
}
