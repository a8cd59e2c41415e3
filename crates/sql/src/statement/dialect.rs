//! What `sqlparser` reads: PostgreSQL's grammar, and SQLite's spellings where that has none.

use sqlparser::dialect::{self, Precedence, SQLiteDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

#[derive(Debug)]
pub(super) struct Dialect;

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
        supports_notnull_operator,
        supports_window_clause_named_window_reference
    );

    fn is_delimited_identifier_start(&self, first: char) -> bool {
        SQLiteDialect {}.is_delimited_identifier_start(first)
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

    /// These bind less tightly than sums, and more than comparisons.
    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        use Token::{ExclamationMarkTilde, ExclamationMarkTildeAsterisk, StringConcat};
        let token = &parser.peek_token_ref().token;
        let is_match = matches!(token, Token::Tilde | Token::TildeAsterisk)
            || matches!(token, ExclamationMarkTilde | ExclamationMarkTildeAsterisk);
        (is_match || *token == StringConcat).then(|| Ok(self.prec_value(Precedence::Xor)))
    }
}
