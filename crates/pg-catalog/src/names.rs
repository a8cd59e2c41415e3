//! Reading and quoting SQL's identifiers.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::error::{Result, fail};

/// The keywords that need quotes as a name, by the category that `pg_get_keywords` gives them.
pub(crate) const KEYWORDS: [(&str, &str); 3] = [
    (
        "R",
        "all analyse analyze and any array as asc asymmetric both case cast check collate column \
         constraint create current_catalog current_date current_role current_time \
         current_timestamp current_user default deferrable desc distinct do else end except false \
         fetch for foreign from grant group having in initially intersect into lateral leading \
         limit localtime localtimestamp not null offset on only or order placing primary \
         references returning select session_user some symmetric system_user table then to \
         trailing true union unique user using variadic when where window with",
    ),
    (
        "T",
        "authorization binary collation concurrently cross current_schema freeze full ilike inner \
         is isnull join left like natural notnull outer overlaps right similar tablesample verbose",
    ),
    (
        "C",
        "between bigint bit boolean char character coalesce dec decimal exists extract float \
         greatest grouping inout int integer interval least national nchar none normalize nullif \
         numeric out overlay position precision real row setof smallint substring time timestamp \
         treat trim values varchar xmlattributes xmlconcat xmlelement xmlexists xmlforest \
         xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable",
    ),
];

/// The name as it must be written in SQL.
pub(crate) fn quote(name: &str) -> String {
    static RESERVED: LazyLock<HashSet<&str>> =
        LazyLock::new(|| KEYWORDS.iter().flat_map(|(_, words)| words.split(' ')).collect());
    let is_plain = name.starts_with(|c| matches!(c, 'a'..='z' | '_'))
        && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'))
        && !RESERVED.contains(name);
    if is_plain { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

/// The names in a list such as `public."Calls"`.
pub(crate) fn split(list: &str, separator: char) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let mut rest = list.trim();
    loop {
        let mut name = String::new();
        if !rest.starts_with('"') {
            let end = rest.find(|c: char| c == separator || c.is_whitespace());
            let (word, after) = rest.split_at(end.unwrap_or(rest.len()));
            name = word.to_ascii_lowercase();
            rest = after;
        }
        while let Some((quoted, after)) = rest.strip_prefix('"').and_then(|it| it.split_once('"')) {
            name += quoted;
            name.extend(after.starts_with('"').then_some('"'));
            rest = after;
        }
        let next = rest.trim_start().strip_prefix(separator);
        if name.is_empty() || next.is_none() && !rest.is_empty() {
            fail!("42602", "invalid name syntax");
        }
        names.push(name);
        let Some(next) = next else { return Ok(names) };
        rest = next.trim_start();
    }
}
