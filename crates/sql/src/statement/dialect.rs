//! What `sqlparser` reads: PostgreSQL's grammar, and SQLite's spellings where that has none.

use std::cell::Cell;

use sqlparser::ast::Expr;
use sqlparser::dialect::{self, Precedence, SQLiteDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

#[derive(Debug, Default)]
pub(super) struct Dialect {
    /// The parser reads what fails again in other ways, which takes time exponential in the nesting. So
    /// it may read only so many operands.
    operands_left: Option<Cell<usize>>,
    /// Square brackets are those of arrays, and not SQLite's quotes.
    has_arrays: bool,
}

impl Dialect {
    pub(super) fn for_tokens(count: usize) -> Self {
        Self { operands_left: Some(Cell::new(10_000 + 16 * count)), ..Self::default() }
    }

    pub(super) fn for_text(is_postgres: bool) -> Self {
        Self { has_arrays: is_postgres, ..Self::default() }
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.operands_left.as_ref().is_some_and(|left| left.get() == 0)
    }
}

fn is_isnull(token: &Token) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("isnull"))
}

/// Declares the pieces of grammar that it has.
macro_rules! supports {
    ($($piece:ident),*) => { $(fn $piece(&self) -> bool { true })* };
}

impl dialect::Dialect for Dialect {
    supports!(
        supports_comma_separated_trim,
        supports_create_index_with_clause,
        supports_filter_during_aggregation,
        supports_group_by_expr,
        supports_in_empty_list,
        supports_insert_table_alias,
        supports_limit_comma,
        supports_array_typedef_with_brackets,
        supports_notnull_operator,
        supports_numeric_literal_underscores,
        supports_string_escape_constant,
        supports_window_clause_named_window_reference
    );

    fn is_delimited_identifier_start(&self, first: char) -> bool {
        SQLiteDialect {}.is_delimited_identifier_start(first) && !(first == '[' && self.has_arrays)
    }

    fn is_identifier_start(&self, first: char) -> bool {
        SQLiteDialect {}.is_identifier_start(first)
    }

    fn is_identifier_part(&self, next: char) -> bool {
        SQLiteDialect {}.is_identifier_part(next)
    }

    fn is_reserved_for_identifier(&self, word: Keyword) -> bool {
        word == Keyword::EXISTS
    }

    fn parse_prefix(&self, _: &mut Parser) -> Option<Result<Expr, ParserError>> {
        self.operands_left.as_ref()?.update(|left| left.saturating_sub(1));
        self.is_exhausted().then_some(Err(ParserError::RecursionLimitExceeded))
    }

    /// The parser would let `IS DISTINCT FROM` reach over an `AND`, and take `ISNULL` for an alias.
    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        precedence: u8,
    ) -> Option<Result<Expr, ParserError>> {
        use Keyword::{DISTINCT, FROM, IS, NOT};
        let join = if is_isnull(&parser.peek_token_ref().token) {
            parser.advance_token();
            return Some(Ok(Expr::IsNull(left.clone().into())));
        } else if parser.parse_keywords(&[IS, DISTINCT, FROM]) {
            Expr::IsDistinctFrom
        } else {
            parser.parse_keywords(&[IS, NOT, DISTINCT, FROM]).then_some(Expr::IsNotDistinctFrom)?
        };
        Some(parser.parse_subexpr(precedence).map(|right| join(left.clone().into(), right.into())))
    }

    /// These bind less tightly than sums, and more than comparisons.
    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        use Token::{ExclamationMarkTilde, ExclamationMarkTildeAsterisk, StringConcat};
        let token = &parser.peek_token_ref().token;
        if is_isnull(token) {
            return Some(Ok(self.prec_value(Precedence::Is)));
        }
        if *token == Token::Caret {
            return Some(Ok(self.prec_value(Precedence::MulDivModOp) + 1));
        }
        let is_match = matches!(token, Token::Tilde | Token::TildeAsterisk)
            || matches!(token, ExclamationMarkTilde | ExclamationMarkTildeAsterisk);
        (is_match || *token == StringConcat).then(|| Ok(self.prec_value(Precedence::Xor)))
    }
}
