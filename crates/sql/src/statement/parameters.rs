//! Puts values in the places that `?` marks in a statement.

use rowhouse_keys::{Value, Zone};
use sqlparser::tokenizer::Token;

use super::error::Fault;
use super::tokens::{Places, tokens};

/// `sql` with a literal for each `?`.
pub(super) fn fill(sql: &str, values: &[Value<'_>]) -> Result<String, Fault> {
    let places = Places::new(sql);
    let mut marks = tokens(sql, &places)?;
    marks.retain(|token| matches!(&token.token, Token::Placeholder(mark) if mark == "?"));
    if marks.len() != values.len() {
        let message = format!("the statement has {} of `?`, not {}", marks.len(), values.len());
        return Err(Fault::new(&(0..sql.len()), message).help("give one value for each `?`"));
    }
    let (mut filled, mut done) = (String::new(), 0);
    for (mark, value) in marks.iter().zip(values) {
        let span = places.range(mark.span);
        let literal =
            literal(value).ok_or_else(|| Fault::new(&span, "this float is not finite"))?;
        // The spaces keep `-?` from becoming a comment, and `'a'?` from becoming one text.
        filled.extend([&sql[done..span.start], " ", &literal, " "]);
        done = span.end;
    }
    Ok(filled + &sql[done..])
}

fn literal(value: &Value<'_>) -> Option<String> {
    let printed = || value.display(&Zone::UTC).to_string();
    Some(match value {
        Value::Missing => "NULL".to_owned(),
        Value::Float(x) => x.is_finite().then(|| format!("{x:?}"))?,
        Value::Bool(_) | Value::Int(_) | Value::Decimal(_) => printed(),
        Value::Text(text) => format!("'{}'", text.replace('\'', "''")),
        Value::Bytes(bytes) => {
            format!("X'{}'", String::from_iter(bytes.iter().map(|byte| format!("{byte:02X}"))))
        }
        _ => format!("'{}'", printed()),
    })
}
