//! The `create` commands for a design's tables.

use std::collections::HashMap;
use std::fmt::Write;

use rowhouse_design::{Design, DesignExt, KeyOrder, Presplit};
use rowhouse_model::{Bytes, Escaped, FamilyDescriptor, TableName};
use rowhouse_types::Value;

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
        let of_order = |order: &KeyOrder| create(design, order, order.table(), presplit(order));
        return design.orders().iter().fold(script, |script, order| script + &of_order(order));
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
    let mut command = String::new();
    let mut options = Vec::new();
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

#[cfg(test)]
mod tests {
    use super::*;

    fn design(text: &str) -> Design {
        Design::parse(text).unwrap()
    }

    #[test]
    fn the_shell_creates_every_table_with_its_splits() {
        let script = hbase_shell(
            &design(
                r#"table = "ns:t"
            key = "salt(4), id"
            regions = 2
            ttl = "1d"
            fields = { id = "int", v = "text" }
            copies = { by_v = "md5(id)" }"#,
            ),
            0,
            &Default::default(),
        );
        let lines: Vec<_> = script.lines().collect();
        assert_eq!(lines[0], "create_namespace 'ns'");
        assert!(lines[1].starts_with(r"create 'ns:t', {NAME => 'd', TTL"), "{script}");
        assert!(
            lines[1].contains(
                r"TTL => 86400}, {SPLITS => ['\x02'], METADATA => {'rowhouse.design' => "
            )
        );
        assert!(
            lines[2].starts_with("create 'ns:t__by_v'")
                && lines[2].contains("'rowhouse.owner' => 'ns:t'")
        );
        assert_eq!(lines.len(), 3);
    }

    #[test]
    fn users_text_cannot_leave_its_literal() {
        let design = design(
            "table = 't'\nkey = 'id'\nfields = { id = 'int', \"\\\"\\n#{x} 東😀\" = 'text' }",
        );
        let script = hbase_shell(&design, 0, &Default::default());
        assert!(script.contains(r"\#{x}") && script.lines().count() == 1 && script.is_ascii());
    }
}
