//! Tells the statements that are for the catalog from all others, and parses them.

mod parse;

use std::ops::ControlFlow;

use sqlparser::ast::{self, Ident, ObjectName, TableFactor, Visit, Visitor};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::Token;

use crate::error::{Result, error};
use crate::functions;
use crate::relations::{Relation, is_system};
use crate::types::Type;

/// Functions that need no parentheses.
pub(crate) const BARE_FUNCTIONS: [&str; 6] =
    ["current_catalog", "current_role", "current_schema", "current_user", "session_user", "user"];

/// The query, if the statement is for the catalog.
pub(crate) fn catalog_query(sql: &str) -> Option<Result<Box<ast::Query>>> {
    if !may_be_for_catalog(sql) {
        return None;
    }
    let tokens = parse::tokenize(sql).ok()?;
    // Whose error it is, if it does not parse, can only be guessed.
    let reads_catalog = tokens.array_windows().any(|[before, token]| {
        let Token::Word(word) = token else { return false };
        let name = word.value.to_lowercase();
        matches!(parse::keyword(before), Keyword::FROM | Keyword::JOIN)
            && (is_system(&name) || Relation::find(None, &name).is_some())
    });
    let is_query =
        |it| [Keyword::SELECT, Keyword::WITH, Keyword::VALUES].contains(&parse::keyword(it));
    if !tokens.iter().find(|token| **token != Token::LParen).is_some_and(is_query) {
        return None;
    }
    let query = match parse::query(tokens) {
        Ok(query) => query?,
        Err(why) => return reads_catalog.then_some(Err(why)),
    };
    let mut uses = Uses::default();
    let _ = query.visit(&mut uses);
    let is_table = |path: &&Vec<String>| !matches!(&path[..], [name] if uses.ctes.contains(name));
    let mut tables = uses.tables.iter().filter(is_table);
    let is_for_catalog = match tables.clone().next() {
        Some(_) => tables.any(|path| is_catalog_relation(path)),
        None => uses.has_catalog_expression,
    };
    is_for_catalog.then_some(Ok(query))
}

/// Parses a query that the catalog itself defines.
pub(crate) fn parse(sql: &str) -> Result<Box<ast::Query>> {
    parse::query(parse::tokenize(sql)?)?.ok_or_else(|| error!("XX000", "not a query: {sql}"))
}

pub(crate) fn name(ident: &Ident) -> String {
    if ident.quote_style.is_some() { ident.value.clone() } else { ident.value.to_ascii_lowercase() }
}

pub(crate) fn path(object: &ObjectName) -> Vec<String> {
    object.0.iter().filter_map(|part| part.as_ident()).map(name).collect()
}

fn is_catalog_relation(path: &[String]) -> bool {
    match path {
        [.., schema, _] => is_system(schema),
        [name] => Relation::find(None, name).is_some(),
        [] => false,
    }
}

/// A look at the words, which spares most statements from being parsed here.
fn may_be_for_catalog(sql: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let first = sql.trim_start().split(|c| !is_letter(c)).next().unwrap_or("");
    if !["", "select", "with", "values"].iter().any(|it| first.eq_ignore_ascii_case(it)) {
        return false;
    }
    let mut before = "";
    let sql = sql.to_ascii_lowercase();
    sql.split_inclusive(|c| !is_letter(c)).map(str::trim).filter(|it| !it.is_empty()).any(|piece| {
        let is_type = matches!(std::mem::replace(&mut before, piece), ":" | "as" | "\"");
        match piece.trim_end_matches(|c| !is_letter(c)) {
            // These are common names of columns.
            "name" | "char" => is_type,
            "version" => !piece.ends_with([',', ')']),
            "information_schema" | "oid" | "xid" | "int2vector" | "oidvector" => true,
            "regclass" | "regtype" | "regproc" | "regrole" | "regnamespace" => true,
            word if word.starts_with("pg_") || BARE_FUNCTIONS.contains(&word) => true,
            word => word.len() > 7 && functions::is_of_catalog(word),
        }
    })
}

/// What a query names.
#[derive(Default)]
struct Uses {
    tables: Vec<Vec<String>>,
    ctes: Vec<String>,
    has_catalog_expression: bool,
}

impl Uses {
    fn call(&mut self, function: &ObjectName) {
        self.has_catalog_expression |= match &path(function)[..] {
            [name] => functions::is_of_catalog(name),
            [.., schema, name] => is_system(schema) && functions::exists(name),
            [] => false,
        };
    }

    fn cast(&mut self, to: &ast::DataType) {
        let ty = Type::parse(&to.to_string()).unwrap_or(Type::TEXT);
        let ty = ty.element().filter(|_| !ty.is_vector()).unwrap_or(ty);
        self.has_catalog_expression |=
            ty.is_oid() || ty.is_vector() || matches!(ty, Type::NAME | Type::CHAR);
    }
}

impl Visitor for Uses {
    type Break = ();

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<()> {
        let ctes = query.with.iter().flat_map(|with| &with.cte_tables);
        self.ctes.extend(ctes.map(|cte| name(&cte.alias.name)));
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        match factor {
            TableFactor::Table { name, args: None, .. } => self.tables.push(path(name)),
            TableFactor::Table { name, .. } | TableFactor::Function { name, .. } => self.call(name),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<()> {
        match expr {
            ast::Expr::Function(function) => self.call(&function.name),
            ast::Expr::Identifier(ident) if ident.quote_style.is_none() => {
                self.has_catalog_expression |= BARE_FUNCTIONS.contains(&&*name(ident));
            }
            ast::Expr::Cast { data_type, .. } => self.cast(data_type),
            ast::Expr::TypedString(typed) => self.cast(&typed.data_type),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
