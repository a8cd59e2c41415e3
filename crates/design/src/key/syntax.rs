//! The grammar of a key.
//!
//! ```text
//! key  = list [ "|" list ]
//! list = expr { "," expr }
//! expr = name "(" [ list ] ")" | name | "\"" quoted name "\"" | "'" literal "'" | number
//! ```

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use rowhouse_model::{Escaped, unescape};

use crate::error::Problem;

const MAX_DEPTH: usize = 12;

/// One part of a key, or one argument, and where it was written.
#[derive(Clone, Debug)]
pub(crate) struct Expr {
    pub kind: Kind,
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Name(String),
    Literal(Vec<u8>),
    Number(u64),
    Call(String, Vec<Expr>),
}

/// The parts before and after the bar.
#[derive(Clone, Debug)]
pub(crate) struct KeySyntax {
    pub row: Vec<Expr>,
    pub column: Vec<Expr>,
}

impl KeySyntax {
    pub(crate) fn parse(text: &str) -> Result<KeySyntax, Problem> {
        let mut parser = Parser { text, at: 0 };
        let row = parser.list(0)?;
        let column = if parser.eat('|') { parser.list(0)? } else { Vec::new() };
        match parser.peek() {
            None => Ok(KeySyntax { row, column }),
            Some('|') => Err(parser.problem("a key has at most one bar").help("remove this one")),
            Some(_) if text[parser.at..].to_lowercase().starts_with("desc") => Err(parser
                .problem("expected a comma here")
                .help("to sort backwards, write desc(FIELD)")),
            Some(_) => Err(parser.problem("expected a comma here").help(
                "commas separate parts, and a name with spaces or signs goes in double quotes",
            )),
        }
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = &Expr> {
        self.row.iter().chain(&self.column)
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl Parser<'_> {
    fn peek(&mut self) -> Option<char> {
        self.at = self.text.len() - self.text[self.at..].trim_start().len();
        self.text[self.at..].chars().next()
    }

    fn eat(&mut self, wanted: char) -> bool {
        let found = self.peek() == Some(wanted);
        self.at += usize::from(found);
        found
    }

    fn problem(&mut self, message: &str) -> Problem {
        let width = self.peek().map_or(0, char::len_utf8);
        Problem::new(message).within(self.at..self.at + width)
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Expr>, Problem> {
        let mut list = vec![self.expr(depth)?];
        while self.eat(',') {
            list.push(self.expr(depth)?);
        }
        Ok(list)
    }

    fn expr(&mut self, depth: usize) -> Result<Expr, Problem> {
        let first = self.peek();
        let start = self.at;
        let kind = match first {
            _ if depth > MAX_DEPTH => return Err(self.problem("parts are nested too deeply")),
            Some('"') => Kind::Name(self.quoted('"')?),
            Some('\'') => Kind::Literal(unescape(&self.quoted('\'')?)),
            Some(c) if is_name_char(c) => self.word(depth)?,
            _ => {
                let help = "a part is a field, a 'literal' or a function such as desc(field)";
                return Err(self.problem("expected a key part here").help(help));
            }
        };
        Ok(Expr { kind, span: start..self.text[..self.at].trim_end().len() })
    }

    fn word(&mut self, depth: usize) -> Result<Kind, Problem> {
        let rest = &self.text[self.at..];
        let word = &rest[..rest.find(|c| !is_name_char(c)).unwrap_or(rest.len())];
        self.at += word.len();
        if word.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(Kind::Number(word.parse().unwrap_or(u64::MAX)));
        }
        if !self.eat('(') {
            return Ok(Kind::Name(word.to_owned()));
        }
        let arguments = if self.peek() == Some(')') { Vec::new() } else { self.list(depth + 1)? };
        if !self.eat(')') {
            return Err(self.problem(&format!("expected `)` here, to close `{word}(`")));
        }
        Ok(Kind::Call(word.to_ascii_lowercase(), arguments))
    }

    /// Text between two `quote`s, in which a doubled one stands for itself.
    fn quoted(&mut self, quote: char) -> Result<String, Problem> {
        let unclosed = self.problem("this quote is never closed");
        let mut content = String::new();
        loop {
            let rest = &self.text[self.at + 1..];
            let Some(length) = rest.find(quote) else { return Err(unclosed) };
            content.push_str(&rest[..length]);
            self.at += length + 2;
            if !self.text[self.at..].starts_with(quote) {
                return Ok(content);
            }
            content.push(quote);
        }
    }
}

/// A field's name as a key spells it: in double quotes, unless it is one plain word.
pub fn quote_name(name: &str) -> Cow<'_, str> {
    if name.chars().all(is_name_char) && !name.bytes().all(|byte| byte.is_ascii_digit()) {
        return Cow::Borrowed(name);
    }
    Cow::Owned(format!("\"{}\"", name.replace('"', "\"\"")))
}

fn write_list(list: &[Expr], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    list.iter().enumerate().try_for_each(|(i, expr)| match i {
        0 => write!(f, "{expr}"),
        _ => write!(f, ", {expr}"),
    })
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Name(name) => f.write_str(&quote_name(name)),
            Kind::Number(n) => write!(f, "{n}"),
            Kind::Literal(bytes) => {
                write!(f, "'{}'", Escaped(bytes).to_string().replace('\'', "''"))
            }
            Kind::Call(name, arguments) => {
                write!(f, "{name}(")?;
                write_list(arguments, f)?;
                f.write_str(")")
            }
        }
    }
}

impl fmt::Display for KeySyntax {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_list(&self.row, f)?;
        if !self.column.is_empty() {
            f.write_str(" | ")?;
        }
        write_list(&self.column, f)
    }
}
