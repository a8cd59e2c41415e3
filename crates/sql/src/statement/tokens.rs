//! Cuts a statement into tokens, and screens them before `sqlparser` sees them.

use std::collections::VecDeque;
use std::ops::Range;

use sqlparser::ast::DollarQuotedString;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer};

use super::dialect::Dialect;
use super::error::Fault;
use super::schemas::{Schemas, without_schema};

/// A chain of operators is a tree as deep as the chain is long, and trees are dropped recursively.
const MAX_CHAIN_TOKENS: usize = 8000;
const MAX_NESTED_TYPES: usize = 16;
const MAX_SET_OPERATORS: usize = 1000;
/// What one token of a chain may take of the stack while its tree is copied or translated.
const STACK_PER_TOKEN: usize = 8 << 10;

/// The words that cannot be a name without quotes. `sqlparser` knows hundreds more, such as `user`
/// and `interval`, which here are just fields.
const RESERVED: &[&str] = &[
    "ALL", "AND", "AS", "BETWEEN", "DISTINCT", "ESCAPE", "FALSE", "FROM", "GROUP", "HAVING", "IN",
    "IS", "JOIN", "LIKE", "LIMIT", "NOT", "NOTNULL", "NULL", "OR", "ORDER", "SELECT", "TRUE",
    "WHERE",
];

/// Words that `sqlparser` would take for the start of a clause or a value that is not supported.
const ONLY_NAMES: &[Keyword] = {
    use Keyword::*;
    &[
        ANTI,
        ASOF,
        CLUSTER,
        CONNECT,
        CURRENT_DATE,
        CURRENT_TIME,
        CURRENT_TIMESTAMP,
        DISTRIBUTE,
        EXCLUDE,
        FORMAT,
        GLOBAL,
        LOCALTIME,
        LOCALTIMESTAMP,
        MINUS,
        OUTPUT,
        PIVOT,
        PREWHERE,
        SAMPLE,
        SEMI,
        SETTINGS,
        SORT,
        START,
        TOP,
        UNPIVOT,
    ]
};

pub(crate) fn is_reserved(word: &str) -> bool {
    RESERVED.iter().any(|reserved| reserved.eq_ignore_ascii_case(word))
}

/// Turns lines and columns into places in the text.
#[derive(Debug)]
pub(crate) struct Places {
    /// The byte at which each character starts, and then the length.
    bytes: Vec<usize>,
    /// The character at which each line starts.
    lines: Vec<usize>,
}

impl Places {
    pub(crate) fn new(text: &str) -> Places {
        let bytes = text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
        let after_breaks = text.chars().enumerate().filter(|(_, c)| *c == '\n').map(|(i, _)| i + 1);
        Places { bytes, lines: std::iter::once(0).chain(after_breaks).collect() }
    }

    /// The end of the text for a place that is not in it, such as that of the last token.
    pub(crate) fn byte(&self, place: Location) -> usize {
        let line = (place.line as usize).checked_sub(1).and_then(|line| self.lines.get(line));
        let character = line.map(|start| start + (place.column as usize).saturating_sub(1));
        self.bytes[character.unwrap_or(usize::MAX).min(self.bytes.len() - 1)]
    }

    /// The other way round.
    pub(crate) fn span(&self, bytes: Range<usize>) -> Span {
        let [start, end] = [bytes.start, bytes.end].map(|byte| {
            let character = self.bytes.partition_point(|&start| start < byte);
            let line = self.lines.partition_point(|&start| start <= character);
            Location::new(line as u64, (character - self.lines[line - 1] + 1) as u64)
        });
        Span::new(start, end)
    }

    pub(crate) fn range(&self, span: Span) -> Range<usize> {
        self.byte(span.start)..self.byte(span.end)
    }
}

/// The tokens of `text`, without white space and comments. A table's name is one quoted word.
pub(crate) fn tokens(
    text: &str,
    places: &Places,
    schemas: Option<Schemas<'_>>,
) -> Result<Vec<TokenWithSpan>, Fault> {
    let dialect = Dialect::for_text(schemas.is_some());
    let mut tokens = Tokenizer::new(&dialect, text).tokenize_with_location().map_err(|error| {
        Fault::new(&(places.byte(error.location)..text.len()), error.message.to_lowercase())
    })?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    check_depth(&tokens, places)?;
    // There are no sequences to restart, and no references to follow.
    if tokens.first().is_some_and(|first| keyword(first) == Keyword::TRUNCATE) {
        use Keyword::{CASCADE, CONTINUE, IDENTITY, RESTART, RESTRICT};
        let is_moot = |at: usize| match keyword(&tokens[at]) {
            RESTART | CONTINUE => tokens.get(at + 1).is_some_and(|next| keyword(next) == IDENTITY),
            word => {
                matches!(word, CASCADE | RESTRICT) && keyword(&tokens[at - 1]) != Keyword::TABLE
            }
        };
        tokens.truncate((2..tokens.len()).find(|&at| is_moot(at)).unwrap_or(usize::MAX));
    }
    for index in 0..tokens.len() {
        match &mut tokens[index].token {
            Token::EscapedStringLiteral(value)
            | Token::DollarQuotedString(DollarQuotedString { value, .. }) => {
                tokens[index].token = Token::SingleQuotedString(std::mem::take(value));
            }
            _ => {}
        }
        let next = tokens.get(index + 1).map_or(&Token::EOF, |next| &next.token);
        let has_operand = matches!(
            next,
            Token::SingleQuotedString(_) | Token::Number(..) | Token::Placeholder(_)
        );
        let calls = *next == Token::LParen;
        let is_name = match keyword(&tokens[index]) {
            Keyword::INTERVAL => !has_operand && !is_type_name(&tokens[..index]),
            Keyword::CUBE | Keyword::ROLLUP => !calls,
            word => ONLY_NAMES.contains(&word),
        };
        if is_name {
            demote(&mut tokens[index]);
        }
    }
    Ok(with_table_names(tokens, text, places, schemas))
}

pub(crate) fn keyword(token: &TokenWithSpan) -> Keyword {
    if let Token::Word(word) = &token.token { word.keyword } else { Keyword::NoKeyword }
}

/// Makes a keyword a name, unless it is reserved. Says whether it did.
pub(crate) fn demote(token: &mut TokenWithSpan) -> bool {
    match &mut token.token {
        Token::Word(word) if !is_reserved(&word.value) => {
            std::mem::replace(&mut word.keyword, Keyword::NoKeyword) != Keyword::NoKeyword
        }
        _ => false,
    }
}

fn is_type_name(before: &[TokenWithSpan]) -> bool {
    before
        .last()
        .is_some_and(|last| last.token == Token::DoubleColon || keyword(last) == Keyword::AS)
}

/// HBase's names hold colons, dots and dashes, so where a table is due, touching tokens are its name.
fn with_table_names(
    tokens: Vec<TokenWithSpan>,
    text: &str,
    places: &Places,
    schemas: Option<Schemas<'_>>,
) -> Vec<TokenWithSpan> {
    use Keyword::*;
    #[derive(Clone, Copy, PartialEq)]
    enum Within {
        Expression,
        Statement,
        Tables,
    }
    let mut open = vec![Within::Expression];
    let mut joined = Vec::<TokenWithSpan>::with_capacity(tokens.len());
    let mut is_due = false;
    let mut tokens = VecDeque::from(tokens);
    loop {
        let short = schemas.and_then(|it| without_schema(tokens.as_slices().0, is_due, it));
        tokens.drain(..if short.is_some() { 3 } else { 0 });
        let Some(mut token) = short.or_else(|| tokens.pop_front()) else { return joined };
        let is_modifier =
            matches!(keyword(&token), IF | NOT | EXISTS | LATERAL | TABLE | VALUES | WITH)
                && tokens.front().is_some_and(|next| match &next.token {
                    Token::Word(word) => !is_reserved(&word.value) || word.keyword == NOT,
                    other => *other == Token::LParen && keyword(&token) != IF,
                });
        if let Token::Word(word) = &token.token
            && is_due
            && !is_modifier
            && word.quote_style.is_none()
            && !is_reserved(&word.value)
        {
            let is_part = |next: &Token| {
                matches!(next, Token::Word(word) if word.quote_style.is_none())
                    || matches!(next, Token::Colon | Token::Period | Token::Minus)
                    || matches!(next, Token::Number(..) | Token::Placeholder(_))
            };
            while let Some(next) = tokens
                .pop_front_if(|next| next.span.start == token.span.end && is_part(&next.token))
            {
                token.span.end = next.span.end;
            }
            token.token = Token::make_word(&text[places.range(token.span)], Some('"'));
        }
        let follows = joined.last().map_or(NoKeyword, keyword);
        let starts = joined.first().map_or(NoKeyword, keyword);
        let within = open.last_mut().expect("the outermost stays");
        let was_due = std::mem::take(&mut is_due);
        match (&token.token, keyword(&token)) {
            (Token::LParen, _) => {
                is_due = was_due;
                open.push(if was_due { Within::Tables } else { Within::Expression });
            }
            (Token::RParen, _) => open.truncate((open.len() - 1).max(1)),
            (Token::Comma, _) => is_due = *within == Within::Tables || starts == TRUNCATE,
            (_, ON | TABLE) if matches!(starts, GRANT | REVOKE) => {
                let next = tokens.front().map_or(NoKeyword, keyword);
                is_due = !matches!(next, SCHEMA | ALL | DATABASE | SEQUENCE | FUNCTION);
                *within = if is_due { Within::Tables } else { Within::Expression };
            }
            (_, TO | FROM) if matches!(starts, GRANT | REVOKE) => *within = Within::Expression,
            (_, UPDATE) if follows == DO => *within = Within::Statement,
            (_, UPDATE | TRUNCATE)
                if matches!(follows, NoKeyword | EXPLAIN) && joined.len() < 2 =>
            {
                (*within, is_due) = (Within::Statement, true)
            }
            (_, FROM) if *within != Within::Expression && follows != DISTINCT => {
                (*within, is_due) = (Within::Tables, true)
            }
            (_, USING) if starts == DELETE && *within == Within::Tables => {
                is_due = tokens.front().is_some_and(|next| next.token != Token::LParen)
            }
            (_, JOIN) => is_due = *within == Within::Tables,
            (_, INTO) => {
                is_due = joined.len() < 5 && !joined.iter().any(|it| keyword(it) == SELECT)
            }
            (_, INDEX) => is_due = follows == DROP,
            (_, TABLE) => is_due = matches!(follows, CREATE | DROP | ALTER | TRUNCATE),
            (_, ON) => is_due = starts == CREATE,
            (_, IF | NOT | EXISTS | LATERAL) => is_due = was_due,
            (_, SELECT | DELETE | WHERE | GROUP | HAVING | ORDER | LIMIT | WINDOW | RETURNING)
            | (_, VALUES | WITH | SET) => *within = Within::Statement,
            _ => {}
        }
        joined.push(token);
    }
}

/// Where the items of a list were written that starts with the first of `tokens`.
pub(crate) fn items(
    tokens: &[TokenWithSpan],
    places: &Places,
    has_from: bool,
) -> Vec<Range<usize>> {
    use Keyword::*;
    let mut items = Vec::new();
    let (mut first, mut depth) = (0, 0usize);
    for at in 0..=tokens.len() {
        let follows = at.checked_sub(1).map_or(NoKeyword, |last| keyword(&tokens[last]));
        let next = tokens.get(at).map(|next| (&next.token, keyword(next)));
        let ends_list = match next {
            None | Some((Token::SemiColon | Token::RParen, _)) => true,
            Some((_, FROM)) => follows != DISTINCT,
            Some((_, GROUP)) => follows != WITHIN,
            Some((_, WHERE | HAVING | ORDER | LIMIT | UNION | EXCEPT | INTERSECT)) => true,
            Some((_, word)) => {
                !has_from && at > first && matches!(word, OFFSET | FETCH | WINDOW | FOR)
            }
        };
        match next {
            Some((Token::LParen | Token::LBracket, _)) => depth += 1,
            Some((Token::RParen | Token::RBracket, _)) if depth > 0 => depth -= 1,
            _ if depth == 0
                && at > first
                && (ends_list || matches!(next, Some((Token::Comma, _)))) =>
            {
                items.push(
                    places.range(Span::new(tokens[first].span.start, tokens[at - 1].span.end)),
                );
                first = at + 1;
                if ends_list {
                    break;
                }
            }
            _ => {}
        }
    }
    items
}

pub(crate) fn statements(script: &str, is_postgres: bool) -> Vec<&str> {
    let mut tokens = Vec::new();
    let broken = Tokenizer::new(&Dialect::for_text(is_postgres), script)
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

/// Runs `work` on a stack with room for the deepest tree that so many tokens can make.
pub(super) fn with_stack<T>(tokens: usize, work: impl FnOnce() -> T) -> T {
    let room = tokens.min(MAX_CHAIN_TOKENS) * STACK_PER_TOKEN;
    if room < 512 << 10 { work() } else { stacker::maybe_grow(room, room + (1 << 20), work) }
}

fn check_depth(tokens: &[TokenWithSpan], places: &Places) -> Result<(), Fault> {
    let joins_sets = |token: &&TokenWithSpan| {
        matches!(
            keyword(token),
            Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT | Keyword::MINUS
        )
    };
    if let Some(token) = tokens.iter().filter(joins_sets).nth(MAX_SET_OPERATORS) {
        let fault = Fault::new(&places.range(token.span), "this statement joins too many queries");
        return Err(fault.help("write a long list of rows with VALUES"));
    }
    // The parser does not limit how deep types nest, and no field has such a type.
    let nests = |[first, second]: &&[TokenWithSpan; 2]| {
        matches!(
            (keyword(first), &first.token, &second.token),
            (Keyword::ARRAY, _, Token::Lt)
                | (Keyword::TABLE, _, Token::LParen)
                | (_, Token::RBracket, Token::LBracket)
        )
    };
    if let Some([token, _]) = tokens.array_windows().filter(nests).nth(MAX_NESTED_TYPES) {
        return Err(Fault::new(&places.range(token.span), "this type is nested too deeply"));
    }
    // For each open bracket: the tokens of its current item, and the deepest item or bracket so far.
    let mut open = vec![(0, 0)];
    for token in tokens {
        let last = open.len() - 1;
        match token.token {
            Token::LParen | Token::LBracket => open.push((0, 0)),
            Token::Comma => open[last].0 = 0,
            Token::RParen | Token::RBracket if last > 0 => {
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
