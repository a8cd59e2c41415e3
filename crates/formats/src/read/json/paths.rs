//! Which paths of a file's objects are its columns.

use std::collections::{HashMap, HashSet};

use serde::de::DeserializeSeed;

use super::walk::{Append, walk};
use crate::limits::COLUMNS;
use crate::read::part::loose;
use crate::read::record::{Fields, Outcome};
use crate::{Column, Options};

#[derive(Debug, Default)]
pub(crate) struct Paths {
    columns: HashMap<String, usize>,
    width: usize,
    /// The arrays with an item that is a column.
    arrays: HashSet<String>,
}

impl Paths {
    pub(crate) fn parse(&self, line: &str, fields: &mut Fields) -> Result<Outcome, String> {
        if crate::read::json::is_ignored(line) {
            return Ok(Outcome::Blank);
        }
        fields.resize(self.width);
        walk(line, &mut |path, value| {
            let nested = value.starts_with('{');
            if let Some(&column) = self.columns.get(path) {
                if fields.is_copied(column) {
                    return Err(format!("it has {path:?} twice; remove one"));
                }
                let mut written = Ok(());
                fields.set_with(column, |out| written = write_value(value, out));
                fields.set_typed(column, !value.starts_with(['"', '{', '[']));
                written.map_err(|error| format!("{path:?} is not valid JSON text: {error}"))?;
            }
            Ok(nested || self.arrays.contains(path))
        })?;
        Ok(Outcome::Record)
    }
}

fn write_value(value: &str, out: &mut String) -> serde_json::Result<()> {
    match value.as_bytes().first() {
        Some(b'"') => Append(out).deserialize(&mut serde_json::Deserializer::from_str(value))?,
        Some(b'{' | b'[') => write_compact(value, out),
        Some(b'n') => {}
        _ => out.push_str(value),
    }
    Ok(())
}

/// Drops the white space between tokens, so that a file's layout does not show in its values.
fn write_compact(json: &str, out: &mut String) {
    let mut in_string = false;
    let mut escaped = false;
    for c in json.chars() {
        in_string ^= c == '"' && !escaped;
        escaped = in_string && c == '\\' && !escaped;
        if in_string || !c.is_ascii_whitespace() {
            out.push(c);
        }
    }
}

/// Collects the paths of the records that it is shown.
pub(crate) struct Discovery<'a> {
    options: &'a Options,
    expected: HashSet<String>,
    /// The paths under which something is expected.
    parents: HashSet<&'a str>,
    /// In the order first seen, each with whether it ever had a value other than null.
    found: Vec<(String, bool)>,
    positions: HashMap<String, usize>,
    objects: HashSet<String>,
    arrays: HashSet<String>,
}

impl<'a> Discovery<'a> {
    pub(crate) fn new(options: &'a Options) -> Self {
        let expected = options.expected.iter().map(|name| loose(name)).collect();
        let parents = |name: &'a String| name.match_indices(['.', '[']).map(|(at, _)| &name[..at]);
        let parents = options.expected.iter().flat_map(parents).collect();
        let (found, positions, objects, arrays) = Default::default();
        Self { options, expected, parents, found, positions, objects, arrays }
    }

    /// A line that is not valid is passed over here, and reported when it is read.
    pub(crate) fn observe(&mut self, line: &str) {
        let _ = walk(line.trim(), &mut |path, value| Ok(self.observe_value(path, value)));
    }

    fn observe_value(&mut self, path: &str, value: &str) -> bool {
        let is_object = value.starts_with('{');
        if let Some(&position) = self.positions.get(path) {
            self.found[position].1 |= value != "null" && !is_object;
        } else if (!is_object && !self.is_full()) || self.expected.contains(&loose(path)) {
            self.positions.insert(path.to_owned(), self.found.len());
            self.found.push((path.to_owned(), value != "null"));
        }
        if is_object && !self.objects.contains(path) && self.objects.len() < COLUMNS {
            self.objects.insert(path.to_owned());
        }
        if value.starts_with('[') && self.parents.contains(path) {
            self.arrays.insert(path.to_owned());
            return true;
        }
        is_object
    }

    /// Where keys are data, there is no end of paths. That matters only if all are wanted.
    fn is_full(&self) -> bool {
        match self.options.all_columns {
            true => self.found.len() > COLUMNS,
            false => self.found.len() + self.expected.len() >= COLUMNS,
        }
    }

    /// Whether more records could change what the caller gets.
    pub(crate) fn wants_more(&self) -> bool {
        if self.options.all_columns {
            return !self.is_full();
        }
        let found: HashSet<String> = self.found.iter().map(|(path, _)| loose(path)).collect();
        !self.expected.is_subset(&found)
    }

    pub(crate) fn finish(self) -> (Paths, Vec<Column>) {
        let is_column = |(path, valued): &(String, bool)| {
            *valued || !self.objects.contains(path) || self.expected.contains(&loose(path))
        };
        let names: Vec<_> = self.found.iter().filter(|f| is_column(f)).map(|f| &f.0).collect();

        let paths = Paths {
            columns: names.iter().map(|&name| name.clone()).zip(0..).collect(),
            width: names.len(),
            arrays: self.arrays,
        };
        (paths, names.into_iter().map(Column::named).collect())
    }
}
