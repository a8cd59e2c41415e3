//! The filter language of HBase's shell, Thrift and REST.
//!
//! ```text
//! any   = all {"OR" all}
//! all   = unary {"AND" unary}
//! unary = ("SKIP" | "WHILE") unary | "(" any ")" | NAME "(" [argument {"," argument}] ")"
//! ```
//! An argument is a bare word, or any bytes between single quotes with `''` for a quote.

use std::ops::Bound;
use std::str::FromStr;

use bytes::Bytes;
use easy_ext::ext;

use super::{Column, Comparator, CompareOp, Comparison, Filter, PageStart, Pattern};
use crate::{Error, Escaped, FilterExt, Result};

impl Filter {
    /// Reads a filter in the language of HBase's shell, Thrift and REST.
    ///
    /// ```
    /// # use rowhouse_model::Filter;
    /// let filter = Filter::parse(b"PrefixFilter('web-') AND PageFilter(10)")?;
    /// assert_eq!(filter, Filter::All(vec![Filter::Prefix("web-".into()), Filter::Page(10)]));
    /// # Ok::<(), rowhouse_model::Error>(())
    /// ```
    pub fn parse(text: &[u8]) -> Result<Self> {
        let mut parser = Parser { text, at: 0 };
        let filter = parser.any(0)?;
        match parser.peek() {
            None => Ok(filter),
            Some(_) => Err(parser.error("expected AND, OR or the end")),
        }
    }
}

/// For Rowhouse's own crates.
#[ext(FilterLanguage)]
pub impl Filter {
    /// Each filter of the language, and how it is called.
    const USAGE: [(&str, &str); 19] = [
        ("ColumnCountGetFilter", "COUNT"),
        ("ColumnPaginationFilter", "LIMIT, OFFSET"),
        ("ColumnPrefixFilter", "'PREFIX'"),
        ("ColumnRangeFilter", "'MIN', true, 'MAX', false"),
        ("ColumnValueFilter", "'FAMILY', 'QUALIFIER', =, 'binary:VALUE'"),
        ("DependentColumnFilter", "'FAMILY', 'QUALIFIER'[, false[, =, 'binary:VALUE']]"),
        ("FamilyFilter", "=, 'binary:FAMILY'"),
        ("FirstKeyOnlyFilter", ""),
        ("InclusiveStopFilter", "'ROW'"),
        ("KeyOnlyFilter", "[false]"),
        ("MultipleColumnPrefixFilter", "'PREFIX', …"),
        ("PageFilter", "ROWS"),
        ("PrefixFilter", "'PREFIX'"),
        ("QualifierFilter", "=, 'binary:QUALIFIER'"),
        ("RowFilter", "=, 'binary:ROW'"),
        (
            "SingleColumnValueExcludeFilter",
            "'FAMILY', 'QUALIFIER', =, 'binary:VALUE'[, false, true]",
        ),
        ("SingleColumnValueFilter", "'FAMILY', 'QUALIFIER', =, 'binary:VALUE'[, false, true]"),
        ("TimestampsFilter", "TIMESTAMP, …"),
        ("ValueFilter", "=, 'binary:VALUE'"),
    ];
}

struct Parser<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Parser<'a> {
    fn any(&mut self, depth: usize) -> Result<Filter> {
        self.list("OR", Filter::Any, |parser| {
            parser.list("AND", Filter::All, |parser| parser.unary(depth))
        })
    }

    fn list(
        &mut self,
        operator: &str,
        join: fn(Vec<Filter>) -> Filter,
        member: impl Fn(&mut Self) -> Result<Filter>,
    ) -> Result<Filter> {
        let mut members = vec![member(self)?];
        while self.keyword(operator) {
            members.push(member(self)?);
        }
        Ok(if members.len() == 1 { members.remove(0) } else { join(members) })
    }

    fn unary(&mut self, depth: usize) -> Result<Filter> {
        if depth > Filter::MAX_DEPTH {
            return Err(self.error(format!("filters nest more than {} deep", Filter::MAX_DEPTH)));
        }
        if self.keyword("SKIP") {
            Ok(Filter::Skip(self.unary(depth + 1)?.into()))
        } else if self.keyword("WHILE") {
            Ok(Filter::While(self.unary(depth + 1)?.into()))
        } else if self.symbol(b'(') {
            let filter = self.any(depth + 1)?;
            if self.symbol(b')') { Ok(filter) } else { Err(self.error("expected AND, OR or ')'")) }
        } else {
            self.call()
        }
    }

    fn call(&mut self) -> Result<Filter> {
        let start = Self { ..*self };
        let name = self.take_while(u8::is_ascii_alphanumeric);
        let Some((name, usage)) = Filter::USAGE.iter().find(|(known, _)| known.as_bytes() == name)
        else {
            let names: Vec<_> = Filter::USAGE.iter().map(|(name, _)| *name).collect();
            let name = Escaped(name);
            let names = names.join(", ");
            return Err(start.error(format!("{name:?} is not a filter. These are: {names}")));
        };
        if !self.symbol(b'(') {
            return Err(self.error(format!("expected '(' after {name}")));
        }
        let mut arguments = Vec::new();
        while !self.symbol(b')') {
            arguments.push(self.argument()?);
            while self.symbol(b',') {}
        }
        build(name, &arguments)
            .map_err(|error| start.error(format!("{error}. Write {name}({usage})")))
    }

    fn argument(&mut self) -> Result<Argument> {
        if !self.symbol(b'\'') {
            let word = self.take_while(|byte| !byte.is_ascii_whitespace() && !b",)".contains(byte));
            return match word {
                [] => Err(self.error("expected an argument or ')'")),
                _ => Ok(Argument::Word(String::from_utf8_lossy(word).into_owned())),
            };
        }
        let opening = Self { at: self.at - 1, ..*self };
        let mut bytes = Vec::new();
        loop {
            bytes.extend(self.take_while(|&byte| byte != b'\''));
            match &self.text[self.at..] {
                [] => return Err(opening.error("this quote is never closed")),
                [_, b'\'', ..] => bytes.push(b'\''),
                _ => break,
            }
            self.at += 2;
        }
        self.at += 1;
        Ok(Argument::Quoted(bytes.into()))
    }

    /// Skips white space, and returns the byte after it.
    fn peek(&mut self) -> Option<u8> {
        self.take_while(u8::is_ascii_whitespace);
        self.text.get(self.at).copied()
    }

    fn symbol(&mut self, symbol: u8) -> bool {
        let found = self.peek() == Some(symbol);
        self.at += usize::from(found);
        found
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.peek();
        let mut ahead = Self { ..*self };
        let found = ahead.take_while(u8::is_ascii_alphanumeric) == keyword.as_bytes();
        if found {
            *self = ahead;
        }
        found
    }

    fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let rest = &self.text[self.at..];
        let length = rest.iter().take_while(|byte| wanted(byte)).count();
        self.at += length;
        &rest[..length]
    }

    fn error(&self, what: impl std::fmt::Display) -> Error {
        Error::invalid(format!("in the filter, at byte {}: {what}", self.at + 1))
    }
}

enum Argument {
    Word(String),
    Quoted(Bytes),
}

impl Argument {
    fn bytes(&self) -> Result<Bytes> {
        match self {
            Self::Quoted(bytes) => Ok(bytes.clone()),
            Self::Word(word) => Err(Error::invalid(format!("{word} needs single quotes"))),
        }
    }

    fn word<T>(&self, expected: &str, read: impl Fn(&str) -> Option<T>) -> Result<T> {
        match self {
            Self::Word(word) => read(word).ok_or_else(|| format!("{word} is not {expected}")),
            Self::Quoted(bytes) => Err(format!("'{}' is not {expected}", Escaped(bytes))),
        }
        .map_err(Error::invalid)
    }

    fn count<T: FromStr>(&self) -> Result<T> {
        self.word("a count", |word| word.parse().ok().filter(|_| !word.starts_with('-')))
    }

    fn flag(&self) -> Result<bool> {
        self.word("true or false", |word| word.to_ascii_lowercase().parse().ok())
    }
}

fn build(name: &str, arguments: &[Argument]) -> Result<Filter> {
    let column = |family: &Argument, qualifier: &Argument| {
        Ok::<_, Error>(Column { family: family.bytes()?, qualifier: qualifier.bytes()? })
    };
    let flag = |index: usize, default| arguments.get(index).map_or(Ok(default), Argument::flag);
    Ok(match (name, arguments) {
        ("RowFilter", [op, operand]) => Filter::Row(comparison(op, operand)?),
        ("FamilyFilter", [op, operand]) => Filter::Family(comparison(op, operand)?),
        ("QualifierFilter", [op, operand]) => Filter::Qualifier(comparison(op, operand)?),
        ("ValueFilter", [op, operand]) => Filter::Value(comparison(op, operand)?),
        ("PrefixFilter", [prefix]) => Filter::Prefix(prefix.bytes()?),
        ("InclusiveStopFilter", [row]) => Filter::InclusiveStop(row.bytes()?),
        ("PageFilter", [rows]) => Filter::Page(rows.count()?),
        ("FirstKeyOnlyFilter", []) => Filter::FirstKeyOnly,
        ("KeyOnlyFilter", [] | [_]) => Filter::KeyOnly { length_as_value: flag(0, false)? },
        ("ColumnCountGetFilter", [limit]) => Filter::ColumnCount(limit.count()?),
        ("ColumnPaginationFilter", [limit, offset]) => {
            Filter::ColumnPage { limit: limit.count()?, start: PageStart::Offset(offset.count()?) }
        }
        ("ColumnPrefixFilter", [_]) | ("MultipleColumnPrefixFilter", _) => {
            Filter::ColumnPrefixes(arguments.iter().map(Argument::bytes).collect::<Result<_>>()?)
        }
        ("ColumnRangeFilter", [low, with_low, high, with_high]) => {
            Filter::ColumnRange(bound(low, with_low)?, bound(high, with_high)?)
        }
        ("TimestampsFilter", _) => {
            Filter::Timestamps(arguments.iter().map(Argument::count).collect::<Result<_>>()?)
        }
        ("ColumnValueFilter", [family, qualifier, op, operand]) => {
            Filter::ColumnValue(column(family, qualifier)?, comparison(op, operand)?)
        }
        (
            "SingleColumnValueFilter" | "SingleColumnValueExcludeFilter",
            [family, qualifier, op, operand] | [family, qualifier, op, operand, _, _],
        ) => Filter::SingleColumnValue {
            column: column(family, qualifier)?,
            comparison: comparison(op, operand)?,
            filter_if_missing: flag(4, false)?,
            latest_version_only: flag(5, true)?,
            exclude: name.contains("Exclude"),
        },
        ("DependentColumnFilter", [family, qualifier] | [family, qualifier, _]) => {
            let column = column(family, qualifier)?;
            Filter::DependentColumn { column, comparison: None, exclude: flag(2, false)? }
        }
        ("DependentColumnFilter", [family, qualifier, _, op, operand]) => Filter::DependentColumn {
            column: column(family, qualifier)?,
            comparison: Some(comparison(op, operand)?),
            exclude: flag(2, false)?,
        },
        _ => return Err(Error::invalid(format!("it does not take {} arguments", arguments.len()))),
    })
}

fn bound(qualifier: &Argument, inclusive: &Argument) -> Result<Bound<Bytes>> {
    Ok(match (qualifier.bytes()?, inclusive.flag()?) {
        (qualifier, _) if qualifier.is_empty() => Bound::Unbounded,
        (qualifier, true) => Bound::Included(qualifier),
        (qualifier, false) => Bound::Excluded(qualifier),
    })
}

fn comparison(op: &Argument, operand: &Argument) -> Result<Comparison> {
    let op = op.word("one of <, <=, =, !=, >= and >", |word| match word {
        "<" => Some(CompareOp::Less),
        "<=" => Some(CompareOp::LessOrEqual),
        "=" => Some(CompareOp::Equal),
        "!=" => Some(CompareOp::NotEqual),
        ">=" => Some(CompareOp::GreaterOrEqual),
        ">" => Some(CompareOp::Greater),
        _ => None,
    })?;
    let operand = operand.bytes()?;
    let colon = operand.iter().position(|&byte| byte == b':');
    let (kind, value) =
        colon.map_or((&[][..], Bytes::new()), |at| (&operand[..at], operand.slice(at + 1..)));
    let text = String::from_utf8_lossy(&value).into_owned();
    let regex =
        |flags| Pattern::new(&text, Pattern::DOTALL | flags, "UTF-8").map(Comparator::Regex);
    let comparator = match kind {
        b"binary" => return Ok(Comparison(op, Comparator::Binary(value))),
        b"binaryprefix" => return Ok(Comparison(op, Comparator::BinaryPrefix(value))),
        b"regexstring" => regex(0)?,
        b"regexstringnocase" => regex(Pattern::CASE_INSENSITIVE)?,
        b"substring" => Comparator::Substring(text),
        _ => {
            return Err(Error::invalid(format!(
                "'{}' must start with binary:, binaryprefix:, regexstring:, regexstringnocase: or substring:",
                Escaped(&operand)
            )));
        }
    };
    match op {
        CompareOp::Equal | CompareOp::NotEqual => Ok(Comparison(op, comparator)),
        _ => Err(Error::invalid(format!("{} goes only with = and !=", Escaped(kind)))),
    }
}
