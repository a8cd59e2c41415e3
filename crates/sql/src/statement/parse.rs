//! From text to `sqlparser`'s tree, with errors that say where and what.

use std::ops::{ControlFlow, Range};

use rowhouse_types::nearest;
use sqlparser::ast::{self, Spanned, visit_expressions_mut};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::dialect::Dialect;
use super::error::Fault;
use super::rows;
use super::tokens::{Places, demote, is_reserved, items, keyword, tokens};

/// How deep brackets and unary operators may nest.
const MAX_NESTING: usize = 66;
/// How many keywords of one statement are tried as names.
const MAX_DEMOTED: usize = 64;

const STATEMENTS: [&str; 11] = [
    "SELECT", "WITH", "VALUES", "INSERT", "UPSERT", "UPDATE", "DELETE", "TRUNCATE", "CREATE",
    "ALTER", "DROP",
];
const CLAUSES: [&str; 12] = [
    "FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "OFFSET", "AND", "DESC", "VALUES",
    "JOIN", "UNION",
];

/// A statement as it was written.
#[derive(Debug)]
pub(crate) struct Syntax {
    pub text: String,
    pub tree: ast::Statement,
    pub is_explain: bool,
    /// It starts with `UPSERT`, and the tree is that of an `INSERT`.
    pub is_upsert: bool,
    pub places: Places,
    /// The bytes at which a `?` stands.
    pub marks: Vec<usize>,
    tokens: Vec<TokenWithSpan>,
}

impl Syntax {
    pub(crate) fn parse(text: &str) -> Result<Syntax, Fault> {
        let places = Places::new(text);
        let mut tokens = tokens(text, &places)?;
        let is_explain = tokens.first().is_some_and(|first| keyword(first) == Keyword::EXPLAIN);
        tokens.drain(..usize::from(is_explain));
        let source = Source { text, places: &places };
        let is_upsert = source.first_word(&tokens)? == "UPSERT";
        if is_upsert {
            tokens[0].token = Token::make_keyword("INSERT");
        }
        let (mut tree, tokens) = source.tree(tokens)?;
        let mut outcome = Ok(());
        let _ = visit_expressions_mut(&mut tree, |expr| {
            outcome = rows::expand(expr).map_err(|why| Fault::new(&places.range(expr.span()), why));
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        outcome?;
        let marks =
            tokens.iter().filter(|it| matches!(&it.token, Token::Placeholder(mark) if mark == "?"));
        let marks = marks.map(|mark| places.byte(mark.span.start)).collect();
        Ok(Syntax { text: text.to_owned(), tree, is_explain, is_upsert, places, marks, tokens })
    }

    pub(crate) fn whole(&self) -> Range<usize> {
        0..self.text.len()
    }

    /// Roughly where a part was written.
    pub(crate) fn span(&self, part: &impl Spanned) -> Range<usize> {
        Some(self.places.range(part.span())).filter(|it| !it.is_empty()).unwrap_or(self.whole())
    }

    /// Where the items of a `SELECT` were written.
    pub(crate) fn items(&self, select: &ast::Select) -> Vec<Range<usize>> {
        let start = select.select_token.0.span.start;
        let Ok(at) = self.tokens.binary_search_by_key(&start, |token| token.span.start) else {
            return Vec::new();
        };
        let mut rest = &self.tokens[at + 1..];
        rest = &rest[usize::from(select.distinct.is_some())..];
        if let Some(ast::Distinct::On(_)) = select.distinct {
            let keys = items(&rest[2..], &self.places, false);
            let end = keys.last().map_or(0, |last| last.end);
            rest = &rest[rest.partition_point(|it| self.places.byte(it.span.start) < end) + 1..];
        }
        items(rest, &self.places, !select.from.is_empty())
    }

    /// The `RETURNING`, as the token of a `SELECT` of its items.
    pub(crate) fn returning(&self) -> Option<&TokenWithSpan> {
        self.tokens.iter().rfind(|token| keyword(token) == Keyword::RETURNING)
    }
}

struct Source<'a> {
    text: &'a str,
    places: &'a Places,
}

impl Source<'_> {
    fn text_of(&self, token: &TokenWithSpan) -> &str {
        &self.text[self.places.range(token.span)]
    }

    fn first_word(&self, tokens: &[TokenWithSpan]) -> Result<String, Fault> {
        let Some(first) = tokens.iter().find(|token| token.token != Token::LParen) else {
            let end = self.text.len();
            return Err(Fault::new(&(end..end), "expected a statement, but the statement ends"));
        };
        let word = self.text_of(first).to_uppercase();
        if STATEMENTS.contains(&word.as_str()) {
            return Ok(word);
        }
        let help = match nearest(&word, STATEMENTS) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("a statement starts with one of {}", STATEMENTS.join(", ")),
        };
        Err(Fault::unsupported(&self.places.range(first.span), word).help(help))
    }

    /// A keyword at which the grammar fails is tried as a name, unless it is reserved.
    fn tree(
        &self,
        mut tokens: Vec<TokenWithSpan>,
    ) -> Result<(ast::Statement, Vec<TokenWithSpan>), Fault> {
        let mut failure = match self.attempt(&mut tokens) {
            Ok(tree) => return Ok((tree, tokens)),
            Err(failure) => failure,
        };
        for _ in 0..MAX_DEMOTED {
            let mut suspects = (failure.0.saturating_sub(2)..tokens.len().min(failure.0 + 1)).rev();
            let further = suspects.find_map(|at| {
                let token = tokens[at].clone();
                let outcome =
                    (at > 0 && demote(&mut tokens[at])).then(|| self.attempt(&mut tokens))?;
                if outcome.as_ref().is_err_and(|(place, _)| *place <= failure.0.max(at + 1)) {
                    tokens[at] = token;
                    return None;
                }
                Some(outcome)
            });
            match further {
                Some(Ok(tree)) => return Ok((tree, tokens)),
                Some(Err(later)) => failure = later,
                None => break,
            }
        }
        Err(self.explained(&tokens, failure))
    }

    /// On failure, the place of the token at fault.
    fn attempt(&self, tokens: &mut Vec<TokenWithSpan>) -> Result<ast::Statement, (usize, String)> {
        let parser = Parser::new(&Dialect).with_recursion_limit(MAX_NESTING);
        let mut parser = parser.with_tokens_with_locations(std::mem::take(tokens));
        let parsed = parser.parse_statement();
        let end = parser.index();
        *tokens = parser.into_tokens();
        let left = (end..tokens.len()).find(|&at| tokens[at].token != Token::SemiColon);
        match (parsed, left) {
            (Ok(tree), None) => Ok(tree),
            (Ok(_), Some(at)) if at > end => {
                Err((at, "a second statement is not supported".into()))
            }
            (Ok(_), Some(at)) => {
                Err((at, format!("`{}` here is not supported", self.text_of(&tokens[at]))))
            }
            (Err(ParserError::ParserError(message) | ParserError::TokenizerError(message)), _) => {
                // The parser gives its place only as words at the end of its message.
                let (message, place) = message.rsplit_once(" at Line: ").unwrap_or((&message, ""));
                let place = place.split_once(", Column: ").and_then(|(line, column)| {
                    Some(Location::new(line.parse().ok()?, column.parse().ok()?))
                });
                let before = |place| tokens.partition_point(|token| token.span.start < place);
                let at =
                    place.map_or(if message.ends_with("EOF") { tokens.len() } else { end }, before);
                let message = message
                    .replace("Expected: ", "expected ")
                    .replace("identifier", "a name")
                    .replace(", found: EOF", ", but the statement ends")
                    .replace(", found: ", " here, not ");
                Err((at, message))
            }
            (Err(_), _) => Err((end, "this expression is nested too deeply".into())),
        }
    }

    /// A misspelt keyword passes for an alias, so the grammar fails only at the word after it.
    fn explained(&self, tokens: &[TokenWithSpan], (at, message): (usize, String)) -> Fault {
        let end = self.text.len();
        let span = |at: usize| tokens.get(at).map_or(end..end, |it| self.places.range(it.span));
        for at in [at, at.saturating_sub(1)] {
            if let Some(Token::Word(word)) = tokens.get(at).map(|token| &token.token)
                && word.keyword == Keyword::NoKeyword
                && word.quote_style.is_none()
                && word.value.len() > 2
                && let Some(near) = nearest(&word.value.to_uppercase(), CLAUSES)
            {
                let message = format!("`{}` here is not supported", word.value);
                return Fault::new(&span(at), message).help(format!("did you mean `{near}`?"));
            }
        }
        let fault = Fault::new(&span(at), message.clone());
        let rest = &self.text[span(at).start..];
        let meant = match tokens.get(at).map(|token| &token.token) {
            _ if message.starts_with("a second") => return fault.help("run one at a time"),
            Some(Token::Number(..)) if message.contains("a name") => {
                rest.split(|c: char| c.is_whitespace() || ",;()".contains(c)).next()
            }
            Some(Token::Word(word))
                if is_reserved(&word.value) && message.contains("expected a") =>
            {
                Some(word.value.as_str())
            }
            _ => None,
        };
        let help = meant.map(|name| format!("if `{name}` is a name, write \"{name}\""));
        help.into_iter().fold(fault, Fault::help)
    }
}
