//! Parses as `sqlparser` does for PostgreSQL, but in bounded time and stack, and with a few mends.

use std::any::TypeId;
use std::cell::Cell;

use sqlparser::ast::{Expr, Query};
use sqlparser::dialect::{Dialect, PostgreSqlDialect, Precedence};
use sqlparser::keywords::Keyword as K;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer, Word};

use crate::error::{Error, Result, error, fail};

const POSTGRESQL: PostgreSqlDialect = PostgreSqlDialect {};

/// The tokens, with what the parser cannot read, or reads wrongly, spelled otherwise.
pub(super) fn tokenize(sql: &str) -> Result<Vec<Token>> {
    use Token::{LParen, Period, RParen, Word};
    let tokens = Tokenizer::new(&POSTGRESQL, sql).tokenize();
    let mut tokens = tokens.map_err(|why| syntax_error(why.into()))?;
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    let is_bytewise = |collation: &str| ["default", "C", "POSIX", "ucs_basic"].contains(&collation);
    let mut rest = &tokens[..];
    let mut kept = Vec::with_capacity(tokens.len());
    while let [first, after @ ..] = rest {
        let keywords = [0, 1, 2, 3].map(|at| rest.get(at).map_or(K::NoKeyword, keyword));
        let (length, spelling): (_, &[Token]) = match (keywords, after) {
            ([K::OPERATOR, ..], [LParen, Word(_), Period, _, RParen, ..]) => (6, &rest[4..5]),
            ([K::COLLATE, ..], [_, Period, Word(it), ..]) if is_bytewise(&it.value) => (4, &[]),
            ([K::COLLATE, ..], [Word(it), ..]) if is_bytewise(&it.value) => (2, &[]),
            // The parser would let these two reach over an AND.
            ([K::IS, K::NOT, K::DISTINCT, K::FROM], _) => (4, &[Token::Spaceship]),
            ([K::IS, K::DISTINCT, K::FROM, _], _) => (3, &[Token::Assignment]),
            _ if is_isnull(kept.last(), first) => (1, &["IS", "NULL"].map(Token::make_keyword)),
            _ => (1, &rest[..1]),
        };
        kept.extend_from_slice(spelling);
        rest = &rest[length..];
    }
    Ok(kept)
}

/// Whether a token is the operator `ISNULL`, which the parser would take for an alias.
fn is_isnull(before: Option<&Token>, token: &Token) -> bool {
    let Token::Word(Word { value, quote_style: None, .. }) = token else { return false };
    value.eq_ignore_ascii_case("isnull")
        && before.is_some_and(|it| *it != Token::Period && keyword(it) != K::AS)
}

/// `None` if another statement follows the query.
pub(super) fn query(tokens: Vec<Token>) -> Result<Option<Box<Query>>> {
    check_depth(&tokens)?;
    let dialect = Bounded { operands_left: Cell::new(1000 + 4 * tokens.len()) };
    let mut parser = Parser::new(&dialect).with_tokens(tokens);
    let query = parser.parse_query();
    if dialect.operands_left.get() == 0 {
        return Err(syntax_error(ParserError::RecursionLimitExceeded));
    }
    let query = query.map_err(syntax_error)?;
    let has_ended = parser.peek_token() == Token::SemiColon;
    while parser.consume_token(&Token::SemiColon) {}
    match parser.peek_token().token {
        Token::EOF => Ok(Some(query)),
        _ if has_ended => Ok(None),
        token => fail!("42601", "syntax error at or near \"{token}\""),
    }
}

pub(super) fn keyword(token: &Token) -> K {
    if let Token::Word(word) = token { word.keyword } else { K::NoKeyword }
}

/// The parser limits most nesting, but not that of types, and a chain such as `1 + 1 + 1` makes a
/// deep tree too. A tree is no deeper than the tokens of its longest list item, plus its set
/// operators.
fn check_depth(tokens: &[Token]) -> Result<()> {
    const MAX_TOKENS: usize = 4000;
    const MAX_NESTED_TYPES: usize = 4;
    let nested_types = tokens.array_windows().filter(|[first, second]| {
        matches!(
            (keyword(first), first, second),
            (K::INTERVAL, _, Token::Word(_) | Token::LParen)
                | (K::ARRAY, _, Token::Lt)
                | (K::TABLE, _, Token::LParen)
                | (_, Token::RBracket, Token::LBracket)
        )
    });
    if nested_types.count() > MAX_NESTED_TYPES {
        return Err(syntax_error(ParserError::RecursionLimitExceeded));
    }
    let mut open = Vec::new();
    let mut item = 0;
    let mut longest = 0;
    let mut set_operators = 0;
    for token in tokens {
        match (token, keyword(token)) {
            (Token::LParen | Token::LBracket, _) => {
                open.push((std::mem::take(&mut item), std::mem::take(&mut longest)));
            }
            (Token::RParen | Token::RBracket, _) => {
                let (outer_item, outer_longest) = open.pop().unwrap_or_default();
                item = outer_item + longest + 2;
                longest = outer_longest;
            }
            (Token::Comma, _) => item = 0,
            (_, K::UNION | K::EXCEPT | K::INTERSECT | K::MINUS) => set_operators += 1,
            _ => item += 1,
        }
        longest = longest.max(item);
        if longest + set_operators > MAX_TOKENS {
            fail!("54001", "the catalog query has an expression of more than {MAX_TOKENS} tokens");
        }
    }
    Ok(())
}

fn syntax_error(why: ParserError) -> Error {
    match why {
        ParserError::RecursionLimitExceeded => {
            error!("54001", "the catalog query nests too deeply")
        }
        ParserError::TokenizerError(why) | ParserError::ParserError(why) => {
            error!("42601", "syntax error: {why}")
        }
    }
}

/// The parser reads what fails again in another way, which takes time exponential in the nesting.
/// So this dialect counts the operands that are read. It also leaves out arguments that are named
/// by an expression, for whose sake every argument would be read twice.
#[derive(Debug)]
struct Bounded {
    operands_left: Cell<usize>,
}

macro_rules! as_in_postgresql {
    ($($method:ident($($arg:ident: $ty:ty)?) -> $result:ty;)+) => {
        $(fn $method(&self, $($arg: $ty)?) -> $result { POSTGRESQL.$method($($arg)?) })+
    };
}

impl Dialect for Bounded {
    as_in_postgresql! {
        dialect() -> TypeId;
        is_identifier_start(c: char) -> bool;
        is_identifier_part(c: char) -> bool;
        is_reserved_for_identifier(keyword: K) -> bool;
        prec_value(precedence: Precedence) -> u8;
        get_next_precedence(parser: &Parser) -> Option<Result<u8, ParserError>>;
        supports_array_typedef_with_brackets() -> bool;
        supports_bitwise_shift_operators() -> bool;
        supports_comma_separated_trim() -> bool;
        supports_empty_projections() -> bool;
        supports_filter_during_aggregation() -> bool;
        supports_group_by_expr() -> bool;
        supports_notnull_operator() -> bool;
    }

    fn parse_prefix(&self, _: &mut Parser) -> Option<Result<Expr, ParserError>> {
        self.operands_left.update(|left| left.saturating_sub(1));
        (self.operands_left.get() == 0).then_some(Err(ParserError::RecursionLimitExceeded))
    }
}
