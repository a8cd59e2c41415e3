//! Recognizes a whole table that pandas wrote as one JSON object, which would load as one record.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::lexical::without_bare_floats;
use crate::read::chunker;

pub(crate) const FRAME_PROBLEM: &str = "it holds a whole table in one object, as pandas' to_json() \
    writes by default; write it with to_json(orient=\"records\", lines=True, date_format=\"iso\")";

type Object<'a> = BTreeMap<String, &'a RawValue>;

/// Whether `json`, a file's only object, is such a table. `expected` are the columns asked for.
pub(crate) fn is_frame(json: &str, expected: &[String]) -> bool {
    if chunker::lines(json).filter(|line| !line.trim().is_empty()).nth(1).is_some() {
        return false;
    }
    let json = without_bare_floats(json);
    let Ok(outer) = serde_json::from_str::<Object<'_>>(&json) else { return false };
    let names: Vec<_> = outer.keys().map(String::as_str).collect();
    if matches!(names[..], ["columns", "data"] | ["columns", "data", "index"] | ["data", "schema"])
    {
        return outer["data"].get().starts_with('[')
            && !expected.iter().any(|e| outer.contains_key(e));
    }
    let mut inner =
        outer.values().map(|value| serde_json::from_str::<Object<'_>>(value.get()).ok());
    let Some(Some(first)) = inner.next() else { return false };
    let is_path = |name: &String| {
        name.split_once('.')
            .is_some_and(|(top, key)| outer.contains_key(top) && first.contains_key(key))
    };
    let is_numbered = |object: &Object<'_>| {
        !object.is_empty() && object.keys().all(|key| key.parse::<i64>().is_ok())
    };
    (is_numbered(&first) || is_numbered(&outer) || outer.len() > 1 && first.len() > 1)
        && inner.all(|other| other.is_some_and(|other| other.keys().eq(first.keys())))
        && !expected.iter().any(is_path)
}

/// Whether a file starts like such a table, for one too large to be parsed.
pub(crate) fn starts_like_frame(head: &str) -> bool {
    let start: String = head.chars().filter(|c| !c.is_whitespace()).take(200).collect();
    start.split_once("\":").is_some_and(|(_, value)| value.starts_with("{\"0\":"))
}
