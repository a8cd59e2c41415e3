//! Names with a schema before them, as PostgreSQL's clients write them.

use sqlparser::tokenizer::{Token, TokenWithSpan};

/// Says whether a namespace of this name exists.
pub(crate) type Schemas<'a> = &'a dyn Fn(&str) -> bool;

/// The one token that stands for the first three, if those are a schema, a dot and a name.
///
/// Where a table is due, `public.t` is `t` and `space.t` is `space:t`. A column keeps only its table
/// before it, and a function or a type nothing.
pub(super) fn without_schema(
    tokens: &[TokenWithSpan],
    is_table_due: bool,
    schemas: Schemas<'_>,
) -> Option<TokenWithSpan> {
    let [first, dot, last, rest @ ..] = tokens else { return None };
    let (Token::Word(schema), Token::Period, Token::Word(name)) =
        (&first.token, &dot.token, &last.token)
    else {
        return None;
    };
    let is = |known: &str| schema.value.eq_ignore_ascii_case(known);
    let is_column = !is_table_due && rest.first().is_some_and(|next| next.token == Token::Period);
    if is("pg_catalog")
        || (is_table_due || is_column) && is("public")
        || is_column && schemas(&schema.value)
    {
        return Some(last.clone());
    }
    (is_table_due && schemas(&schema.value)).then(|| {
        let table = Token::make_word(&format!("{}:{}", schema.value, name.value), Some('"'));
        TokenWithSpan::new(table, first.span.union(&last.span))
    })
}
