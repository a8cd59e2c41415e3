//! The clauses of a statement.
//!
//! `sqlparser` reads the expressions. The clauses round them are taken one by one here, so that
//! whatever else is written is left over and refused, and none of it is parsed and then ignored.

use std::ops::Range;

use rowhouse_types::{Value, nearest};
use sqlparser::dialect::SQLiteDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token};

use super::Statement;
use super::error::Fault;
use super::lower::{Lowering, Parameters};
use super::syntax::{Body, InsertSyntax, Item, Name, Node, Ordered, SelectSyntax};
use super::tokens::{Places, is_reserved, tokens};

/// How deep brackets and unary operators may nest.
const MAX_NESTING: usize = 64;

const CLAUSES: [&str; 10] =
    ["FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "OFFSET", "AND", "DESC", "VALUES"];

type Parsed<T> = Result<T, Fault>;

/// Without `values`, a `?` is refused where it stands.
pub(super) fn statement(text: &str, values: Option<&[Value<'_>]>) -> Parsed<Statement> {
    let places = Places::new(text);
    let tokens = tokens(text, &places)?;
    let marks =
        tokens.iter().filter(|it| matches!(&it.token, Token::Placeholder(mark) if mark == "?"));
    let marks: Vec<usize> = marks.map(|mark| places.byte(mark.span.start)).collect();
    if let Some(values) = values.filter(|values| values.len() != marks.len()) {
        let message = format!("the statement has {} of `?`, not {}", marks.len(), values.len());
        return Err(Fault::new(&(0..text.len()), message).help("give one value for each `?`"));
    }
    let parameters = &marks.into_iter().zip(values.unwrap_or_default()).collect();
    let parser = Parser::new(&SQLiteDialect {})
        .with_recursion_limit(MAX_NESTING)
        .with_tokens_with_locations(tokens);
    let mut clauses = Clauses { text, places: &places, parameters, parser };
    let explain = clauses.word("EXPLAIN");
    let ((table, alias), body) = if clauses.word("SELECT") {
        clauses.select()?
    } else if clauses.word("INSERT") {
        clauses.insert()?
    } else if clauses.word("DELETE") {
        clauses.expect("FROM")?;
        (clauses.table()?, Body::Delete(clauses.after("WHERE")?))
    } else {
        return Err(clauses.unknown_statement());
    };
    clauses.end()?;
    Ok(Statement { text: text.into(), explain, table, alias, body })
}

/// A table's name and alias.
type Table = (Name, Option<String>);

struct Clauses<'a> {
    text: &'a str,
    places: &'a Places,
    parameters: &'a Parameters<'a>,
    parser: Parser<'a>,
}

impl Clauses<'_> {
    fn select(&mut self) -> Parsed<(Table, Body)> {
        let mut select =
            SelectSyntax { distinct: self.word("DISTINCT"), ..SelectSyntax::default() };
        if !select.distinct {
            self.word("ALL");
        }
        select.items = self.list(Self::item)?;
        self.expect("FROM")?;
        let table = self.table()?;
        select.filter = self.after("WHERE")?;
        if self.word("GROUP") {
            self.expect("BY")?;
            select.group_by = self.list(Self::expr)?;
        }
        select.having = self.after("HAVING")?;
        if self.word("ORDER") {
            self.expect("BY")?;
            select.order_by = self.list(Self::ordered)?;
        }
        select.limit = self.after("LIMIT")?;
        if select.limit.is_some() && self.parser.consume_token(&Token::Comma) {
            select.offset = select.limit.replace(self.expr()?);
        } else {
            select.offset = self.after("OFFSET")?;
        }
        Ok((table, Body::Select(Box::new(select))))
    }

    fn insert(&mut self) -> Parsed<(Table, Body)> {
        // An insert replaces in any case.
        if self.word("OR") && !self.word("REPLACE") {
            return Err(Fault::unsupported(
                &self.next_span(),
                format!("INSERT OR {}", self.next_text()),
            ));
        }
        self.expect("INTO")?;
        let table = self.table_name()?;
        let listed = self.peek(0) == &Token::LParen;
        let columns =
            if listed { self.bracketed(|clauses| clauses.name("a field"))?.0 } else { Vec::new() };
        if self.is_word(0, "SELECT") {
            return Err(Fault::unsupported(&self.next_span(), "INSERT … SELECT"));
        }
        self.expect("VALUES")?;
        let rows = self.list(|clauses| clauses.bracketed(Self::expr))?;
        Ok(((table, None), Body::Insert(InsertSyntax { columns, rows })))
    }

    fn item(&mut self) -> Parsed<Item> {
        let qualified = self.peek(1) == &Token::Period && self.peek(2) == &Token::Mul;
        let table = qualified.then(|| self.name("a table")).transpose()?;
        if qualified {
            self.parser.advance_token();
        }
        let span = self.next_span();
        if self.parser.consume_token(&Token::Mul) {
            return Ok(Item::Everything(table, span));
        }
        Ok(Item::One(self.expr()?, self.alias(&["FROM"])?))
    }

    fn ordered(&mut self) -> Parsed<Ordered> {
        let node = self.expr()?;
        let descending = !self.word("ASC") && self.word("DESC");
        let nulls_first = self.word("NULLS").then(|| self.word("FIRST"));
        if nulls_first == Some(false) {
            self.expect("LAST")?;
        }
        Ok(Ordered { node, descending, nulls_first })
    }

    fn table(&mut self) -> Parsed<Table> {
        let table =
            (self.table_name()?, self.alias(&["WHERE", "GROUP", "HAVING", "ORDER", "LIMIT"])?);
        if self.peek(0) == &Token::Comma {
            return Err(Fault::unsupported(&self.next_span(), "a JOIN of several tables"));
        }
        Ok(table)
    }

    /// HBase's names hold colons, dots and dashes, so touching tokens all belong to the name.
    fn table_name(&mut self) -> Parsed<Name> {
        let mut name = self.name("a table")?;
        while !name.quoted
            && self.next_span().start == name.span.end
            && matches!(
                self.peek(0),
                Token::Colon
                    | Token::Period
                    | Token::Minus
                    | Token::Word(_)
                    | Token::Number(..)
                    | Token::Placeholder(_)
            )
        {
            name.text.push_str(self.next_text());
            name.span.end = self.next_span().end;
            self.parser.advance_token();
        }
        Ok(name)
    }

    /// Without `AS`, a word is an alias only before one of `followers`, a comma or the end. Else it
    /// is more likely a misspelt keyword.
    fn alias(&mut self, followers: &[&str]) -> Parsed<Option<String>> {
        let followed = matches!(self.peek(1), Token::Comma | Token::SemiColon | Token::EOF)
            || followers.iter().any(|word| self.is_word(1, word));
        if !(self.word("AS") || self.is_name() && followed) {
            return Ok(None);
        }
        if let Token::SingleQuotedString(alias) = self.peek(0).clone() {
            self.parser.advance_token();
            return Ok(Some(alias));
        }
        Ok(Some(self.name("an alias")?.text))
    }

    fn is_name(&self) -> bool {
        matches!(self.peek(0), Token::Word(word) if word.quote_style.is_some() || !is_reserved(&word.value))
    }

    fn name(&mut self, what: &str) -> Parsed<Name> {
        let Token::Word(word) = self.peek(0).clone() else { return Err(self.not_a_name(what)) };
        if !self.is_name() {
            return Err(self
                .expected(what)
                .help(format!("if `{0}` is a name, write \"{0}\"", word.value)));
        }
        let span = self.next_span();
        self.parser.advance_token();
        Ok(Name { text: word.value, quoted: word.quote_style.is_some(), span })
    }

    fn not_a_name(&self, what: &str) -> Fault {
        let rest = self.text.get(self.next_span().start..).unwrap_or_default();
        let meant = match self.peek(0) {
            Token::Number(..) => {
                rest.split(|c: char| c.is_whitespace() || ",;()".contains(c)).next()
            }
            Token::SingleQuotedString(text) => Some(text.as_str()),
            _ => None,
        };
        let help = meant.map(|name| format!("if `{name}` is a name, write \"{name}\""));
        help.into_iter().fold(self.expected(what), Fault::help)
    }

    fn expr(&mut self) -> Parsed<Node> {
        let start = self.next_span().start;
        let expr = self.parser.parse_expr().map_err(|error| self.parser_fault(&error))?;
        let span = start..self.places.range(self.parser.get_current_token().span).end;
        Ok(Node {
            shape: Lowering { places: self.places, parameters: self.parameters, whole: &span }
                .node(&expr, 0)?
                .shape,
            span,
        })
    }

    fn after(&mut self, keyword: &str) -> Parsed<Option<Node>> {
        self.word(keyword).then(|| self.expr()).transpose()
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.parser.consume_token(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn bracketed<T>(
        &mut self,
        item: impl Fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<(Vec<T>, Range<usize>)> {
        let start = self.next_span().start;
        if !self.parser.consume_token(&Token::LParen) {
            return Err(self.expected("`(`"));
        }
        let items = self.list(item)?;
        let span = start..self.next_span().end;
        if self.parser.consume_token(&Token::RParen) {
            Ok((items, span))
        } else {
            Err(self.expected("`,` or `)`"))
        }
    }

    fn end(&mut self) -> Parsed<()> {
        let mut ended = false;
        while self.parser.consume_token(&Token::SemiColon) {
            ended = true;
        }
        match self.peek(0) {
            Token::EOF => Ok(()),
            _ if ended => Err(Fault::new(&self.next_span(), "a second statement is not supported")
                .help("run one at a time")),
            _ => {
                let fault =
                    Fault::unsupported(&self.next_span(), format!("`{}` here", self.next_text()));
                Err(self.with_spelling(fault, &CLAUSES))
            }
        }
    }

    fn peek(&self, ahead: usize) -> &Token {
        &self.parser.peek_nth_token_ref(ahead).token
    }

    fn next_span(&self) -> Range<usize> {
        self.places.range(self.parser.peek_token_ref().span)
    }

    fn next_text(&self) -> &str {
        self.text.get(self.next_span()).unwrap_or_default()
    }

    fn is_word(&self, ahead: usize, wanted: &str) -> bool {
        matches!(self.peek(ahead), Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted))
    }

    fn word(&mut self, wanted: &str) -> bool {
        let found = self.is_word(0, wanted);
        if found {
            self.parser.advance_token();
        }
        found
    }

    fn expect(&mut self, keyword: &str) -> Parsed<()> {
        if self.word(keyword) {
            Ok(())
        } else {
            Err(self.with_spelling(self.expected(keyword), &[keyword]))
        }
    }

    fn expected(&self, what: &str) -> Fault {
        Fault::new(
            &self.next_span(),
            match self.peek(0) {
                Token::EOF => format!("expected {what}, but the statement ends"),
                _ => format!("expected {what} here, not `{}`", self.next_text()),
            },
        )
    }

    fn with_spelling(&self, fault: Fault, keywords: &[&str]) -> Fault {
        match nearest(self.next_text(), keywords.iter().copied()) {
            Some(keyword) if !self.is_word(0, keyword) => {
                fault.help(format!("did you mean `{keyword}`?"))
            }
            _ => fault,
        }
    }

    fn unknown_statement(&self) -> Fault {
        let fault = match self.peek(0) {
            Token::Word(word) => Fault::unsupported(&self.next_span(), word.value.to_uppercase()),
            _ => self.expected("a statement"),
        };
        if self.is_word(0, "DROP") {
            return fault.help("run `rowhouse drop TABLE`");
        }
        let fault = fault.help("a statement is a SELECT, an INSERT or a DELETE, and an INSERT replaces a record with the same key");
        self.with_spelling(fault, &["SELECT", "INSERT", "DELETE"])
    }

    /// The parser gives its place only as words at the end of its message.
    fn parser_fault(&self, error: &ParserError) -> Fault {
        let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error
        else {
            return Fault::new(&self.next_span(), "this expression is nested too deeply");
        };
        let (message, place) = message.rsplit_once(" at Line: ").unwrap_or((message, ""));
        let place = place.split_once(", Column: ").and_then(|(line, column)| {
            Some(Location::new(line.parse().ok()?, column.parse().ok()?))
        });
        let start = place.map_or(self.text.len(), |place| self.places.byte(place));
        let length =
            self.text[start..].find(char::is_whitespace).unwrap_or(self.text.len() - start);
        let message = message
            .replace("Expected: ", "expected ")
            .replace(", found: EOF", ", but the statement ends")
            .replace(", found: ", " here, not ");
        Fault::new(&(start..start + length), message)
    }
}
