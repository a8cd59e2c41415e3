//! Cuts a statement into tokens, and screens them before `sqlparser` sees them.

use std::ops::Range;

use sqlparser::dialect::SQLiteDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer};

use super::error::Fault;

/// A chain of operators is a tree as deep as the chain is long, and trees are dropped recursively.
const MAX_CHAIN_TOKENS: usize = 8000;

/// The words that cannot be a name without quotes. `sqlparser` knows hundreds more, such as `user`
/// and `interval`, which here are just fields.
const RESERVED: &[&str] = &[
    "ALL", "AND", "AS", "BETWEEN", "DISTINCT", "ESCAPE", "FALSE", "FROM", "GROUP", "HAVING", "IN",
    "IS", "LIKE", "LIMIT", "NOT", "NOTNULL", "NULL", "OR", "ORDER", "SELECT", "TRUE", "WHERE",
];

/// Words that always bring in something that is not supported.
const REFUSED: &[&str] = &[
    "CASE",
    "COLLATE",
    "EXCEPT",
    "EXISTS",
    "GLOB",
    "ILIKE",
    "INTERSECT",
    "JOIN",
    "REGEXP",
    "RETURNING",
    "UNION",
];

pub(super) fn is_reserved(word: &str) -> bool {
    RESERVED.iter().any(|reserved| reserved.eq_ignore_ascii_case(word))
}

/// Turns lines and columns into places in the text.
pub(super) struct Places {
    /// The byte at which each character starts, and then the length.
    bytes: Vec<usize>,
    /// The character at which each line starts.
    lines: Vec<usize>,
}

impl Places {
    pub(super) fn new(text: &str) -> Places {
        let bytes = text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
        let after_breaks = text.chars().enumerate().filter(|(_, c)| *c == '\n').map(|(i, _)| i + 1);
        Places { bytes, lines: std::iter::once(0).chain(after_breaks).collect() }
    }

    /// The end of the text for a place that is not in it, such as that of the last token.
    pub(super) fn byte(&self, place: Location) -> usize {
        let line = (place.line as usize).checked_sub(1).and_then(|line| self.lines.get(line));
        let character = line.map(|start| start + (place.column as usize).saturating_sub(1));
        self.bytes[character.unwrap_or(usize::MAX).min(self.bytes.len() - 1)]
    }

    pub(super) fn range(&self, span: Span) -> Range<usize> {
        self.byte(span.start)..self.byte(span.end)
    }
}

/// The tokens of `text`, without white space and comments.
pub(super) fn tokens(text: &str, places: &Places) -> Result<Vec<TokenWithSpan>, Fault> {
    let mut tokens =
        Tokenizer::new(&SQLiteDialect {}, text).tokenize_with_location().map_err(|error| {
            Fault::new(&(places.byte(error.location)..text.len()), error.message.to_lowercase())
        })?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    check_depth(&tokens, places)?;
    for index in 0..tokens.len() {
        let span = places.range(tokens[index].span);
        let nested = index > 0 && tokens[index - 1].token == Token::LParen;
        let (calls, types) = match tokens.get(index + 1).map(|next| &next.token) {
            Some(next) => (*next == Token::LParen, matches!(next, Token::SingleQuotedString(_))),
            None => (false, false),
        };
        let Token::Word(word) = &mut tokens[index].token else { continue };
        let upper = word.value.to_ascii_uppercase();
        match upper.as_str() {
            _ if word.quote_style.is_some() => {}
            "SELECT" if nested => return Err(Fault::unsupported(&span, "a subquery")),
            "OVER" if calls => return Err(Fault::unsupported(&span, "a window function (OVER)")),
            "CAST" | "FILTER" | "EXTRACT" if calls => return Err(Fault::unsupported(&span, upper)),
            refused if REFUSED.contains(&refused) => {
                return Err(Fault::unsupported(&span, refused));
            }
            "DATE" | "TIMESTAMP" if types => {}
            reserved if RESERVED.contains(&reserved) => {}
            _ => word.keyword = Keyword::NoKeyword,
        }
    }
    Ok(tokens)
}

pub(super) fn statements(script: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let broken = Tokenizer::new(&SQLiteDialect {}, script)
        .tokenize_with_location_into_buf(&mut tokens)
        .is_err();
    let places = Places::new(script);
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut has_words = false;
    for token in tokens {
        match token.token {
            Token::Whitespace(_) => {}
            Token::SemiColon => {
                let semicolon = places.range(token.span);
                pieces.extend(has_words.then(|| script[start..semicolon.start].trim()));
                start = semicolon.end;
                has_words = false;
            }
            _ => has_words = true,
        }
    }
    pieces.extend((has_words || broken).then(|| script[start..].trim()));
    pieces
}

fn check_depth(tokens: &[TokenWithSpan], places: &Places) -> Result<(), Fault> {
    // For each open bracket: the tokens of its current item, and the deepest item or bracket so far.
    let mut open = vec![(0, 0)];
    for token in tokens {
        let last = open.len() - 1;
        match token.token {
            Token::LParen => open.push((0, 0)),
            Token::Comma => open[last].0 = 0,
            Token::RParen if last > 0 => {
                let (own, inner) = open.remove(last);
                open[last - 1].1 = open[last - 1].1.max(own + inner);
            }
            _ => open[last].0 += 1,
        }
        if open.last().is_some_and(|(own, inner)| own + inner > MAX_CHAIN_TOKENS) {
            let fault = Fault::new(&places.range(token.span), "this expression is too long");
            return Err(fault.help("write a long list of alternatives with IN"));
        }
    }
    Ok(())
}
