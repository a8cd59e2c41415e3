//! Visits the values of a JSON object with their paths, building no tree.

use std::fmt;
use std::fmt::Write;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::lexical::{objects_nest, without_bare_floats};
use crate::error::excerpt;
use crate::limits::NESTING;

/// Is given a path and the JSON text there, and says whether to look inside an object or array.
pub(super) type Visit<'a> = dyn FnMut(&str, &str) -> Result<bool, String> + 'a;

pub(super) fn walk(line: &str, visit: &mut Visit<'_>) -> Result<(), String> {
    // A comma is left over where an array was cut into lines by hand.
    let line = line.strip_suffix(',').unwrap_or(line).trim_start_matches('\u{FEFF}');
    if !line.starts_with('{') {
        return Err(format!("{} is not a JSON object; a record must be one", excerpt(line)));
    }
    // Each level is parsed anew, so a long record is measured first.
    if line.len() > 4096 && objects_nest(line, NESTING + 1) {
        return Err(too_deep());
    }
    let line = &*without_bare_floats(line);
    let mut walker = Walker { path: String::new(), depth: 0, visit, problem: None };
    walker
        .object(line)
        .map_err(|error| walker.problem.take().unwrap_or_else(|| explain(line, &error)))
}

fn too_deep() -> String {
    format!(
        "its objects nest more than {NESTING} deep; flatten them, or write the inner ones as a string"
    )
}

fn explain(line: &str, error: &serde_json::Error) -> String {
    let message = error.to_string();
    let message = message.split(" at line ").next().unwrap_or_default();
    let from = line.floor_char_boundary(error.column().saturating_sub(20));
    format!("it is not valid JSON ({message}) near {}", excerpt(&line[from..]))
}

struct Walker<'a, 'v> {
    path: String,
    depth: usize,
    visit: &'a mut Visit<'v>,
    /// Set when the walk was stopped for something other than syntax.
    problem: Option<String>,
}

impl Walker<'_, '_> {
    fn object(&mut self, text: &str) -> serde_json::Result<()> {
        let mut parser = serde_json::Deserializer::from_str(text);
        parser.deserialize_map(&mut *self)?;
        parser.end()
    }

    fn value(&mut self, text: &str) -> serde_json::Result<()> {
        let inside = (self.visit)(&self.path, text).map_err(|problem| self.stop(problem))?;
        if !inside || !text.starts_with(['{', '[']) {
            return Ok(());
        }
        self.depth += 1;
        if self.depth >= NESTING {
            return Err(self.stop(too_deep()));
        }
        if text.starts_with('{') {
            self.object(text)?;
        } else {
            let parent = self.path.len();
            for (index, item) in serde_json::from_str::<Vec<&RawValue>>(text)?.iter().enumerate() {
                let _ = write!(self.path, ".{index}");
                self.value(item.get())?;
                self.path.truncate(parent);
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn stop(&mut self, problem: String) -> serde_json::Error {
        self.problem = Some(problem);
        serde_json::Error::custom("stopped")
    }
}

impl<'de> Visitor<'de> for &mut Walker<'_, '_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let parent = self.path.len();
        loop {
            self.path.push_str(if self.depth > 0 { "." } else { "" });
            if map.next_key_seed(Append(&mut self.path))?.is_some() {
                self.value(map.next_value::<&RawValue>()?.get()).map_err(A::Error::custom)?;
                self.path.truncate(parent);
            } else {
                self.path.truncate(parent);
                return Ok(());
            }
        }
    }
}

/// Reads a JSON string onto the end of a buffer.
pub(super) struct Append<'a>(pub &'a mut String);

impl<'de> DeserializeSeed<'de> for Append<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_str(self)
    }
}

impl Visitor<'_> for Append<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a string")
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.0.push_str(text);
        Ok(())
    }
}
