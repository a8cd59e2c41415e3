//! The part of Ruby that commands are written in: literals, variables, arithmetic and calls.

mod lexer;
mod parser;
mod strings;
#[cfg(test)]
mod tests;

pub(crate) use lexer::{Nesting, mentions_exit};
pub(crate) use parser::parse;

use crate::value::Value;

#[derive(Debug)]
pub(crate) enum Expression {
    Literal(Value),
    /// A string with `#{…}` in it.
    Joined(Vec<Expression>),
    List(Vec<Expression>),
    Hash(Vec<(Expression, Expression)>),
    /// A variable, a constant, or a command with no arguments.
    Name(String),
    Assign(String, Box<Expression>),
    /// A command, or with a receiver a method. Operators and `[]` are methods.
    Call(Option<Box<Expression>>, String, Vec<Expression>),
}

/// Whether the name starts as a constant's does.
pub(crate) fn is_constant(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase())
}
