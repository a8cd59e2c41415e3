//! From text to `sqlparser`'s tree, with errors that say where and what.

use std::ops::{ControlFlow, Range};

use rowhouse_table::{Reason, SqlError};
use rowhouse_types::nearest;
use sqlparser::ast::{self, Spanned, Visit, Visitor, visit_expressions_mut};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan};

use super::dialect::Dialect;
use super::error::Fault;
use super::respell::{self, Role};
use super::rows;
use super::schemas::Schemas;
use super::tokens::{Places, demote, is_reserved, items, keyword, tokens, with_stack};

/// How deep brackets and unary operators may nest.
const MAX_NESTING: usize = 66;
/// How deep a tree may be. Chains of `AND` or `OR` are walked in a loop, and count once.
const MAX_DEPTH: usize = 200;
/// A level of an expression can be one token, and take the stack of so many.
const TOKENS_A_LEVEL: usize = 20;
/// How many keywords of one statement are tried as names.
const MAX_DEMOTED: usize = 64;

/// The words with which a statement can start, after any `EXPLAIN`.
pub const STATEMENTS: [&str; 13] = [
    "SELECT", "WITH", "VALUES", "INSERT", "UPSERT", "UPDATE", "DELETE", "TRUNCATE", "CREATE",
    "ALTER", "DROP", "GRANT", "REVOKE",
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
    /// It ends in `FOR UPDATE` or `FOR SHARE`, which the tree lacks.
    pub is_locking: bool,
    pub places: Places,
    pub marks: Vec<Mark>,
    /// A client of PostgreSQL's protocol wrote it.
    pub is_postgres: bool,
    tokens: Vec<TokenWithSpan>,
    /// That of its deepest expression.
    depth: usize,
}

/// A `?` or a `$1`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark {
    /// The byte at which it stands.
    pub start: usize,
    /// The place of its value among those that are given.
    pub parameter: usize,
    pub role: Option<Role>,
}

impl Syntax {
    pub(crate) fn token_count(&self) -> usize {
        self.tokens.len()
    }

    /// With `schemas`, it is read as PostgreSQL's clients mean it. The parameters at the places in
    /// `intervals` are intervals.
    pub(crate) fn parse(
        text: &str,
        schemas: Option<Schemas<'_>>,
        intervals: &[usize],
    ) -> Result<Syntax, SqlError> {
        let places = Places::new(text);
        let syntax = tokens(text, &places, schemas).and_then(|tokens| {
            with_stack(tokens.len(), || {
                Self::read(text, tokens, places, schemas.is_some(), intervals)
            })
        });
        syntax.map_err(|fault| fault.because(Reason::Syntax).in_text(text))
    }

    /// Whatever walks or copies the tree does so in here.
    pub(crate) fn with_stack<T>(&self, work: impl FnOnce() -> T) -> T {
        with_stack(self.tokens.len() + TOKENS_A_LEVEL * self.depth, work)
    }

    fn read(
        text: &str,
        mut tokens: Vec<TokenWithSpan>,
        places: Places,
        is_postgres: bool,
        intervals: &[usize],
    ) -> Result<Syntax, Fault> {
        let is_explain = tokens.first().is_some_and(|first| keyword(first) == Keyword::EXPLAIN);
        tokens.drain(..usize::from(is_explain));
        let source = Source { text, places: &places };
        let is_upsert = source.first_word(&tokens)? == "UPSERT";
        if is_upsert {
            tokens[0].token = Token::make_keyword("INSERT");
        }
        let (mut tree, tokens) = source.tree(tokens)?;
        let mut depth = Depth::default();
        if tree.visit(&mut depth).is_break() {
            return Err(Fault::new(&(0..text.len()), "an expression is nested too deeply"));
        }
        let is_locking = take_locks(&mut tree);
        let mut outcome = Ok(());
        let mut marks = marks(&tokens, &places)?;
        let _ = visit_expressions_mut(&mut tree, |expr| {
            let place = |span: Span| {
                marks.binary_search_by_key(&places.byte(span.start), |it| it.start).ok()
            };
            if let ast::Expr::Value(value) = expr
                && !intervals.is_empty()
                && place(value.span).is_some_and(|at| intervals.contains(&marks[at].parameter))
            {
                *expr = respell::interval(expr.clone());
            }
            if let Some((at, role)) =
                respell::respell(expr).and_then(|(span, role)| Some((place(span)?, role)))
            {
                marks[at].role = Some(role);
            }
            outcome = rows::expand(expr).map_err(|why| Fault::new(&places.range(expr.span()), why));
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        outcome?;
        Ok(Syntax {
            text: text.to_owned(),
            tree,
            is_explain,
            is_upsert,
            is_locking,
            places,
            marks,
            is_postgres,
            tokens,
            depth: depth.deepest,
        })
    }

    /// For each of so many result columns, whether it is a time `AT TIME ZONE`.
    pub(crate) fn wall_clocks(&self, columns: usize) -> Vec<bool> {
        fn is_wall_clock(expr: &ast::Expr) -> bool {
            match expr {
                ast::Expr::AtTimeZone { timestamp, .. } => !is_wall_clock(timestamp),
                ast::Expr::Nested(inner)
                | ast::Expr::BinaryOp {
                    left: inner,
                    op: ast::BinaryOperator::Plus | ast::BinaryOperator::Minus,
                    ..
                } => is_wall_clock(inner),
                ast::Expr::Function(call) => super::parameters::arguments(call).any(is_wall_clock),
                _ => false,
            }
        }
        let select = if let ast::Statement::Query(query) = &self.tree {
            query.body.as_select()
        } else {
            None
        };
        let items = select.map_or(&[][..], |select| &select.projection);
        let shown = |item: &ast::SelectItem| match item {
            ast::SelectItem::UnnamedExpr(expr) | ast::SelectItem::ExprWithAlias { expr, .. } => {
                Some(is_wall_clock(expr))
            }
            _ => None,
        };
        // A `*` stands for any number of them.
        let mut all = vec![false; columns];
        all.iter_mut().zip(items.iter().map_while(shown)).for_each(|(own, is)| *own = is);
        all.iter_mut()
            .rev()
            .zip(items.iter().rev().map_while(shown))
            .for_each(|(own, is)| *own = is);
        all
    }

    pub(crate) fn verb(&self) -> String {
        let words = match self.tree {
            ast::Statement::Truncate(_) => return "TRUNCATE TABLE".to_owned(),
            ast::Statement::Grant(_) | ast::Statement::Revoke(_) => 1,
            _ if self.kind() == super::Kind::Define => 2,
            _ => 1,
        };
        let words = self.tokens.iter().take(words).map(|it| it.token.to_string().to_uppercase());
        Vec::from_iter(words).join(" ")
    }

    /// How many values it takes.
    pub(crate) fn parameters(&self) -> usize {
        self.marks.iter().map(|mark| mark.parameter + 1).max().unwrap_or(0)
    }

    pub(crate) fn mark(&self, expr: &ast::Expr) -> Option<Mark> {
        let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(_), span }) = expr
        else {
            return None;
        };
        self.mark_at(self.places.byte(span.start))
    }

    pub(crate) fn mark_at(&self, byte: usize) -> Option<Mark> {
        self.marks.binary_search_by_key(&byte, |mark| mark.start).ok().map(|at| self.marks[at])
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

/// Breaks at an expression that is too deep.
#[derive(Default)]
struct Depth {
    now: usize,
    deepest: usize,
}

impl Depth {
    fn of(expr: &ast::Expr) -> usize {
        use ast::{BinaryOperator::And, BinaryOperator::Or, Expr::BinaryOp};
        let BinaryOp { left, op: op @ (And | Or), .. } = expr else { return 1 };
        usize::from(!matches!(&**left, BinaryOp { op: inner, .. } if inner == op))
    }
}

impl Visitor for Depth {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<()> {
        self.now += Self::of(expr);
        self.deepest = self.deepest.max(self.now);
        if self.now > MAX_DEPTH { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn post_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<()> {
        self.now -= Self::of(expr);
        ControlFlow::Continue(())
    }
}

fn take_locks(tree: &mut ast::Statement) -> bool {
    let ast::Statement::Query(query) = tree else { return false };
    query.locks.extract_if(.., |lock| lock.nonblock.is_none()).count() > 0
}

fn marks(tokens: &[TokenWithSpan], places: &Places) -> Result<Vec<Mark>, Fault> {
    let mut marks = Vec::new();
    let mut are_numbered = None;
    for token in tokens {
        let Token::Placeholder(name) = &token.token else { continue };
        let number = name.strip_prefix('$').and_then(|it| it.parse::<u16>().ok()?.checked_sub(1));
        let span = places.range(token.span);
        if name != "?" && number.is_none() {
            continue;
        }
        if *are_numbered.get_or_insert(number.is_some()) != number.is_some() {
            return Err(Fault::new(&span, "a statement has either `?` or `$1`, and not both"));
        }
        let parameter = number.map_or(marks.len(), usize::from);
        marks.push(Mark { start: span.start, parameter, role: None });
    }
    Ok(marks)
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
        let dialect = Dialect::for_tokens(tokens.len());
        let parser = Parser::new(&dialect).with_recursion_limit(MAX_NESTING);
        let mut parser = parser.with_tokens_with_locations(std::mem::take(tokens));
        let parsed = parser.parse_statement();
        let parsed =
            if dialect.is_exhausted() { Err(ParserError::RecursionLimitExceeded) } else { parsed };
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
