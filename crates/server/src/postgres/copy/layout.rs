//! The options of a `COPY`, and rows in the form that they choose.

use pgwire::messages::copy::CopyOutResponse;

use crate::postgres::command::Words;
use crate::postgres::results::Column;
use crate::postgres::values::take_field;
use crate::postgres::{Failure, Result, Wire};

/// What binary data starts with: a signature, no flags, and no extension.
pub(super) const SIGNATURE: &[u8; 19] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Text,
    Csv,
    Binary,
}

pub(in crate::postgres) struct Layout {
    pub(super) format: Format,
    pub(super) delimiter: u8,
    pub(super) null: String,
    pub(super) has_header: bool,
    pub(super) quote: u8,
    pub(super) escape: u8,
    quotes_all: bool,
}

impl Layout {
    /// Reads options in brackets, or as old programs write them without.
    pub(super) fn parse(words: &mut Words<'_>) -> Result<Self> {
        let (mut format, mut has_header, mut quotes_all) = (Format::Text, false, false);
        let (mut delimiter, mut null, mut quote, mut escape) = (None, None, None, None);
        words.eat("with");
        let is_bracketed = words.eat("(");
        while !(words.is_at_end() || is_bracketed && words.eat(")")) {
            let name = words.name()?;
            let name = if name == "format" { words.value()? } else { name };
            words.eat("as");
            match &*name {
                "text" => format = Format::Text,
                "csv" => format = Format::Csv,
                "binary" => format = Format::Binary,
                "delimiter" => delimiter = Some(character(words)?),
                "quote" => quote = Some(character(words)?),
                "escape" => escape = Some(character(words)?),
                "null" => null = Some(words.value()?),
                "header" => has_header = flag(words, is_bracketed)?,
                // It is about PostgreSQL's vacuum, and changes no answer.
                "freeze" => drop(flag(words, is_bracketed)?),
                "force_quote" if words.eat("*") => quotes_all = true,
                "force" if words.eat("quote *") => quotes_all = true,
                "encoding" if words.value()?.to_lowercase().replace('-', "") == "utf8" => {}
                _ => {
                    return Err(Failure::unsupported(format!(
                        "this form of the option `{name}` of COPY"
                    )));
                }
            }
            words.eat(",");
        }
        words.end()?;
        let is_csv = format == Format::Csv;
        let quote = quote.unwrap_or(b'"');
        let delimiter = delimiter.unwrap_or(if is_csv { b',' } else { b'\t' });
        if if is_csv {
            delimiter == quote
        } else {
            delimiter == b'\\' || delimiter.is_ascii_alphanumeric()
        } {
            return Err(Failure::new(
                "22023",
                "this delimiter cannot be told from a quote or an escape",
            ));
        }
        let null = null.unwrap_or(if is_csv { "" } else { "\\N" }.to_owned());
        Ok(Self {
            format,
            delimiter,
            null,
            has_header,
            quote,
            escape: escape.unwrap_or(quote),
            quotes_all,
        })
    }

    pub(in crate::postgres) fn is_binary(&self) -> bool {
        self.format == Format::Binary
    }

    pub(in crate::postgres) fn begin_output(
        &self,
        wire: &mut Wire<'_>,
        columns: &[Column],
    ) -> Result {
        let format = i16::from(self.is_binary());
        wire.send(&CopyOutResponse::new(
            format as i8,
            columns.len() as i16,
            vec![format; columns.len()],
        ))?;
        if self.is_binary() {
            wire.prefix_next(SIGNATURE);
        } else if self.has_header {
            self.send_line(wire, columns.iter().map(|column| Some(column.name.as_bytes())))?;
        }
        Ok(())
    }

    /// `body` is that of a DataRow.
    pub(in crate::postgres) fn send_row(&self, wire: &mut Wire<'_>, body: &[u8]) -> Result {
        let mut fields = &body[2..];
        match self.format {
            Format::Binary => wire.send_body(b'd', body),
            _ => self.send_line(wire, std::iter::from_fn(|| take_field(&mut fields))),
        }
    }

    pub(super) fn end_output(&self, wire: &mut Wire<'_>) -> Result {
        if self.is_binary() { wire.send_body(b'd', &(-1i16).to_be_bytes()) } else { Ok(()) }
    }

    fn send_line<'a>(
        &self,
        wire: &mut Wire<'_>,
        fields: impl Iterator<Item = Option<&'a [u8]>>,
    ) -> Result {
        let mut line = Vec::with_capacity(256);
        for field in fields {
            match field {
                None => line.extend_from_slice(self.null.as_bytes()),
                Some(field) if self.format == Format::Csv => self.push_csv(field, &mut line),
                Some(field) => self.push_text(field, &mut line),
            }
            line.push(self.delimiter);
        }
        line.pop();
        line.push(b'\n');
        wire.send_body(b'd', &line)
    }

    fn push_csv(&self, field: &[u8], line: &mut Vec<u8>) {
        let is_special = |byte: &u8| [self.delimiter, self.quote, b'\n', b'\r'].contains(byte);
        if !(self.quotes_all
            || field == self.null.as_bytes()
            || field == b"\\."
            || field.iter().any(is_special))
        {
            return line.extend_from_slice(field);
        }
        line.push(self.quote);
        for &byte in field {
            line.extend([self.quote, self.escape].contains(&byte).then_some(self.escape));
            line.push(byte);
        }
        line.push(self.quote);
    }

    fn push_text(&self, field: &[u8], line: &mut Vec<u8>) {
        for &byte in field {
            match ESCAPES.iter().find(|(_, own)| *own == byte) {
                Some((letter, _)) => line.extend([b'\\', *letter]),
                None if byte == b'\\' || byte == self.delimiter => line.extend([b'\\', byte]),
                None => line.push(byte),
            }
        }
    }
}

/// The letters after a backslash, and the bytes that they stand for.
pub(super) const ESCAPES: [(u8, u8); 6] =
    [(b'b', 8), (b'f', 12), (b'n', b'\n'), (b'r', b'\r'), (b't', b'\t'), (b'v', 11)];

fn character(words: &mut Words<'_>) -> Result<u8> {
    match words.value()?.as_bytes() {
        &[byte] if byte != b'\n' && byte != b'\r' => Ok(byte),
        _ => Err(Failure::new(
            "22023",
            "a delimiter, quote or escape is one byte, and no line break",
        )),
    }
}

fn flag(words: &mut Words<'_>, may_have_value: bool) -> Result<bool> {
    if !may_have_value || words.is_next(",") || words.is_next(")") {
        return Ok(true);
    }
    match &*words.value()?.to_lowercase() {
        "true" | "on" | "1" => Ok(true),
        "false" | "off" | "0" => Ok(false),
        other => Err(Failure::unsupported(format!("`{other}` for this option of COPY"))),
    }
}
