//! Functions of text, and pattern matching.

use std::rc::Rc;

use regex::{Captures, Regex};

use super::{Call, Definition, ok};
use crate::error::{Result, error, fail, unsupported};
use crate::names::{self, quote};
use crate::value::Value;

pub(super) const ALL: &[Definition] = &[
    ("||(text, text) text", |c| ok([c[0].text(), c[1].text()].concat())),
    ("concat(any*) text!", |c| join(c, 0, "")),
    (
        "concat_ws(text, any*) text!",
        |c| if c[0].is_null() { NULL } else { join(c, 1, c[0].text()) },
    ),
    ("format(text, any*) text!", format),
    ("lower(text) text", |c| ok(c[0].text().to_lowercase())),
    ("upper(text) text", |c| ok(c[0].text().to_uppercase())),
    ("length|char_length|character_length(text) int4", |c| ok(length(c))),
    ("octet_length(text) int4", |c| ok(c[0].text().len())),
    ("ascii(text) int4", |c| ok(c[0].text().chars().next().map_or(0, u32::from))),
    ("chr(int4) text", |c| match char::from_u32(c[0].int() as u32) {
        Some('\0') | None => fail!("54000", "there is no character {}", c[0].int()),
        Some(character) => ok(character.to_string()),
    }),
    ("btrim(text, text?) text", |c| ok(c[0].text().trim_matches(trimmed(c)?))),
    ("ltrim(text, text?) text", |c| ok(c[0].text().trim_start_matches(trimmed(c)?))),
    ("rtrim(text, text?) text", |c| ok(c[0].text().trim_end_matches(trimmed(c)?))),
    ("substring(text, text) text", |c| {
        let found = regex(c, "", c[1].text())?.captures(c[0].text());
        ok(found.and_then(|it| it.get(usize::from(it.len() > 1))).map(|it| it.as_str()))
    }),
    ("substr|substring(text, int4, int4?) text", |c| match c[2].present().map(Value::int) {
        Some(..0) => fail!("22011", "negative substring length not allowed"),
        count => slice(c, c[1].int() - 1, count.map_or(i64::MAX, |it| c[1].int() - 1 + it)),
    }),
    ("left(text, int4) text", |c| {
        slice(c, 0, c[1].int() + if c[1].int() < 0 { length(c) } else { 0 })
    }),
    ("right(text, int4) text", |c| {
        slice(c, if c[1].int() < 0 { 0 } else { length(c) } - c[1].int(), i64::MAX)
    }),
    ("strpos(text, text) int4", |c| {
        let before = c[0].text().split_once(c[1].text());
        ok(before.map_or(0, |(before, _)| before.chars().count() + 1))
    }),
    ("starts_with|^@(text, text) bool", |c| ok(c[0].text().starts_with(c[1].text()))),
    ("split_part(text, text, int4) text", |c| {
        let parts = split(c)?;
        let at = match c[2].int() {
            0 => fail!("22023", "field position must not be zero"),
            number @ ..0 => parts.len() as i64 + number,
            number => number - 1,
        };
        ok(*parts.get(at as usize).unwrap_or(&""))
    }),
    ("string_to_array(text, text) _text", |c| ok(Value::array(split(c)?))),
    ("replace(text, text, text) text", |c| {
        let parts = split(c)?;
        c.allocate(parts.len(), c[2].text().len())?;
        ok(parts.join(c[2].text()))
    }),
    ("repeat(text, int4) text", |c| {
        let count = c[1].int().max(0) as usize;
        c.allocate(count, c[0].text().len())?;
        ok(c[0].text().repeat(count))
    }),
    ("quote_ident(text) text", |c| ok(quote(c[0].text()))),
    ("quote_literal(any) text", |c| ok(literal(&c.printed(0)?))),
    ("parse_ident(text) _text", |c| match names::split(c[0].text(), '.') {
        Ok(names) => ok(Value::array(names)),
        Err(_) => fail!("22023", "string is not a valid identifier: \"{}\"", c[0].text()),
    }),
    ("~(text, text) bool", |c| ok(matches(c, "", c[1].text())?)),
    ("!~(text, text) bool", |c| ok(!matches(c, "", c[1].text())?)),
    ("~*(text, text) bool", |c| ok(matches(c, "i", c[1].text())?)),
    ("!~*(text, text) bool", |c| ok(!matches(c, "i", c[1].text())?)),
    ("~~(text, text, text?) bool", |c| ok(matches(c, "", &like(c, "")?)?)),
    ("!~~(text, text, text?) bool", |c| ok(!matches(c, "", &like(c, "")?)?)),
    ("~~*(text, text, text?) bool", |c| ok(matches(c, "i", &like(c, "")?)?)),
    ("!~~*(text, text, text?) bool", |c| ok(!matches(c, "i", &like(c, "")?)?)),
    ("SIMILAR TO(text, text, text?) bool", |c| ok(matches(c, "", &like(c, "|*+?{}()[]-^")?)?)),
    ("regexp_replace(text, text, text, text?) text", regexp_replace),
    ("regexp_match(text, text, text?) _text", |c| {
        let groups = |it: Captures| {
            Value::array(it.iter().skip(usize::from(it.len() > 1)).map(|it| Some(it?.as_str())))
        };
        let regex = regex(c, c[2].text(), c[1].text())?;
        c.allocate(regex.captures_len(), c[0].text().len())?;
        ok(regex.captures(c[0].text()).map(groups))
    }),
    ("regexp_split_to_array(text, text) _text", |c| {
        let regex = regex(c, "", c[1].text())?;
        c.allocate(c[0].text().len(), size_of::<Value>())?;
        let mut parts = Vec::new();
        let mut start = 0;
        for found in regex.find_iter(c[0].text()) {
            if found.end() > start && found.start() < c[0].text().len() {
                parts.push(&c[0].text()[start..found.start()]);
                start = found.end();
            }
        }
        ok(Value::array(parts.into_iter().chain([&c[0].text()[start..]])))
    }),
];

const NULL: Result<Value> = Ok(Value::Null);

fn length(call: &Call) -> i64 {
    call[0].text().chars().count() as i64
}

fn slice(call: &Call, start: i64, end: i64) -> Result<Value> {
    let chars = call[0].text().chars().take(end.max(0) as usize).skip(start.max(0) as usize);
    ok(chars.collect::<String>())
}

fn trimmed(call: &Call) -> Result<impl Fn(char) -> bool> {
    let set = call[1].present().map_or(" ", Value::text);
    call.catalog.budget.work(call[0].text().len() * (set.len() / 64))?;
    Ok(move |c| set.contains(c))
}

fn split<'a>(call: &'a Call) -> Result<Vec<&'a str>> {
    let text = call[0].text();
    match call[1].text() {
        _ if text.is_empty() => Ok(Vec::new()),
        "" => Ok(vec![text]),
        separator => {
            call.allocate(text.matches(separator).count(), 2 * size_of::<Value>())?;
            Ok(text.split(separator).collect())
        }
    }
}

fn join(call: &Call, first: usize, separator: &str) -> Result<Value> {
    call.allocate(call.args.len(), separator.len())?;
    let present = (first..call.args.len()).filter(|at| !call[*at].is_null());
    ok(present.map(|at| call.printed(at)).collect::<Result<Vec<_>>>()?.join(separator))
}

fn literal(text: &str) -> String {
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!("{prefix}'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

fn format(call: &Call) -> Result<Value> {
    let mut formatted = String::new();
    let mut chars = call[0].text().chars();
    let mut args = 1..call.args.len();
    while let Some(c) = chars.next() {
        let specifier = if c == '%' { chars.next() } else { Some('%') };
        if specifier == Some('%') {
            formatted.push(c);
            continue;
        }
        let at = args.next().ok_or_else(|| error!("22023", "too few arguments for format()"))?;
        formatted += &match (specifier, call[at].is_null()) {
            (Some('s'), _) => call.printed(at)?,
            (Some('I'), true) => {
                fail!("22004", "null values cannot be formatted as an SQL identifier")
            }
            (Some('I'), false) => quote(&call.printed(at)?),
            (Some('L'), true) => "NULL".into(),
            (Some('L'), false) => literal(&call.printed(at)?),
            _ => unsupported!("a format other than %s, %I and %L"),
        };
    }
    ok(call[0].present().map(|_| formatted))
}

/// A regular expression to look for in the first argument.
fn regex(call: &Call, flags: &str, pattern: &str) -> Result<Rc<Regex>> {
    // Finding every match can take time by the square of the text.
    let length = call[0].text().len();
    call.catalog.budget.work(length * (pattern.len() + length / 16) / 64)?;
    match flags {
        "" => call.catalog.regex(pattern),
        "i" => call.catalog.regex(&format!("(?i){pattern}")),
        _ => unsupported!("the regular expression option \"{flags}\""),
    }
}

fn matches(call: &Call, flags: &str, pattern: &str) -> Result<bool> {
    Ok(regex(call, flags, pattern)?.is_match(call[0].text()))
}

/// A pattern of `LIKE` as a regular expression, in which the characters `kept` have their meaning.
fn like(call: &Call, kept: &str) -> Result<String> {
    let escape = call[2].present().map_or("\\", Value::text).chars().next();
    let mut regex = String::from("^(?:");
    let mut chars = call[1].text().chars();
    call.catalog.budget.work(call[1].text().len() / 4)?;
    while let Some(c) = chars.next() {
        match c {
            _ if Some(c) == escape => match chars.next() {
                Some(c) => regex += &regex::escape(c.encode_utf8(&mut [0; 4])),
                None => fail!("22025", "LIKE pattern must not end with escape character"),
            },
            '%' => regex += ".*",
            '_' => regex += ".",
            _ if c.is_alphanumeric() || kept.contains(c) => regex.push(c),
            _ => regex += &regex::escape(c.encode_utf8(&mut [0; 4])),
        }
    }
    Ok(regex + ")$")
}

fn regexp_replace(call: &Call) -> Result<Value> {
    let flags = call[3].text();
    let regex = regex(call, &flags.replace('g', ""), call[1].text())?;
    let mut replacement = String::new();
    let mut chars = call[2].text().chars().peekable();
    while let Some(c) = chars.next() {
        match chars.next_if(|next| c == '\\' && matches!(next, '1'..='9' | '&' | '\\')) {
            Some('&') => replacement += "${0}",
            Some(group @ '1'..='9') => replacement += &format!("${{{group}}}"),
            _ if c == '$' => replacement += "$$",
            _ => replacement.push(c),
        }
    }
    call.allocate(call[0].text().len() + 1, replacement.len())?;
    ok(&*regex.replacen(call[0].text(), usize::from(!flags.contains('g')), replacement))
}
