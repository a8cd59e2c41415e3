//! A command's arguments and options, taken one by one. What is left over is an error.

use std::collections::VecDeque;

use rowhouse_model::{Bytes, NamePattern, TableName, unescape};
use rowhouse_types::did_you_mean;

use crate::error::{Result, Stop};
use crate::value::Value;

/// A type that a value can be taken as.
pub(crate) trait Argument: Sized {
    const KIND: &str;

    fn from_value(value: &Value) -> Option<Result<Self>>;

    fn take(value: &Value, what: &str) -> Result<Self> {
        let wrong = || Err(Stop::usage(format!("{what} must be {}, and is {value}", Self::KIND)));
        Self::from_value(value).unwrap_or_else(wrong)
    }
}

macro_rules! arguments {
    ($($type:ty, $kind:literal: $($pattern:pat $(if $guard:expr)? => $result:expr),+;)*) => {$(
        impl Argument for $type {
            const KIND: &str = $kind;

            fn from_value(value: &Value) -> Option<Result<Self>> {
                match value {
                    $($pattern $(if $guard)? => Some($result),)+
                    _ => None,
                }
            }
        }
    )*};
}

arguments! {
    Bytes, "text or a number":
        value @ (Value::Text(_) | Value::Integer(_) | Value::Float(_) | Value::Bool(_)) => Ok(value.to_bytes());
    String, "text": Value::Text(text) => Ok(String::from_utf8_lossy(text).into_owned());
    i64, "a whole number": Value::Integer(number) => Ok(*number);
    u64, "a whole number, and not negative": Value::Integer(number @ 0..) => Ok(*number as u64);
    f64, "a number": Value::Integer(number) => Ok(*number as f64), Value::Float(number) => Ok(*number);
    bool, "true or false":
        Value::Bool(truth) => Ok(*truth),
        Value::Text(text) if text == "true" || text == "false" => Ok(text == "true");
    TableName, "a table's name":
        Value::Table(name) => Ok(name.clone()),
        Value::Text(name) => String::from_utf8_lossy(name).parse().map_err(Stop::Store);
    NamePattern, "a regular expression in quotes":
        Value::Text(source) => NamePattern::new(&String::from_utf8_lossy(source)).map_err(Stop::Store);
    Vec<Bytes>, "text, or a list of it":
        value @ (Value::Text(_) | Value::List(_)) =>
            value.clone().flatten().iter().map(|item| Bytes::take(item, "an item")).collect();
    [i64; 2], "[FROM, TO]":
        Value::List(pair) if pair.len() == 2 =>
            i64::take(&pair[0], "FROM").and_then(|from| Ok([from, i64::take(&pair[1], "TO")?]));
    Options, "a hash": Value::Hash(pairs) => Ok(Options { pairs: pairs.clone(), known: Vec::new() });
}

pub(crate) struct Arguments(pub(crate) VecDeque<Value>);

impl Arguments {
    pub(crate) fn need<T: Argument>(&mut self, what: &str) -> Result<T> {
        T::take(&self.0.pop_front().unwrap_or_default(), what)
    }

    pub(crate) fn table(&mut self) -> Result<TableName> {
        self.need("the table")
    }

    /// `None` for `nil`, at the end, and where the options begin.
    pub(crate) fn maybe<T: Argument>(&mut self, what: &str) -> Result<Option<T>> {
        let value = self.0.pop_front_if(|value| !matches!(value, Value::Hash(_)));
        value.filter(|value| *value != Value::Nil).map(|value| T::take(&value, what)).transpose()
    }

    /// A pattern for names, which is any name if none is given.
    pub(crate) fn pattern(&mut self) -> Result<NamePattern> {
        self.maybe("the pattern")?.map_or_else(|| Ok(NamePattern::new(".*")?), Ok)
    }

    /// All that is left, which must be hashes.
    pub(crate) fn options(self) -> Result<Options> {
        let mut all = Options::default();
        for value in self.rest() {
            all.pairs.extend(Options::take(&value, "this argument")?.pairs);
        }
        Ok(all)
    }

    pub(crate) fn rest(self) -> Vec<Value> {
        Value::List(self.0.into()).flatten()
    }
}

#[derive(Default)]
pub(crate) struct Options {
    pairs: Vec<(String, Value)>,
    /// The names asked for so far.
    known: Vec<&'static str>,
}

impl Options {
    /// Of several with one name, the last counts.
    pub(crate) fn get<T: Argument>(&mut self, name: &'static str) -> Result<Option<T>> {
        self.known.push(name);
        let found = self.pairs.extract_if(.., |pair| pair.0 == name).last();
        let value = found.map(|pair| pair.1).filter(|value| *value != Value::Nil);
        value.map(|value| T::take(&value, name)).transpose()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.pairs.iter().any(|pair| pair.0 == name)
    }

    /// Every pair, as text or else `nil`.
    pub(crate) fn pairs(self) -> impl Iterator<Item = (String, Option<Bytes>)> {
        let text = |value: Value| (value != Value::Nil).then(|| value.to_bytes());
        self.pairs.into_iter().map(move |(name, value)| (name, text(value)))
    }

    pub(crate) fn finish(self) -> Result<()> {
        let Some((name, _)) = self.pairs.first() else { return Ok(()) };
        let help = did_you_mean(name, self.known.iter().copied(), "options");
        Err(Stop::usage(format!("{name} is not an option here: {help}")))
    }
}

/// Undoes `\xNN`, where HBase does that itself so that it works in single quotes.
pub(crate) fn unescaped(text: &[u8]) -> Bytes {
    let chunks =
        text.utf8_chunks().map(|chunk| [&unescape(chunk.valid()), chunk.invalid()].concat());
    chunks.flatten().collect()
}
