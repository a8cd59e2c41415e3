//! Turns tokens into expressions, and names the Ruby that it does not take.

use std::collections::VecDeque;

use super::lexer::{HERE_DOCUMENT, Lexed, OPENERS, Token, tokens};
use super::strings::Part;
use super::{Expression, is_constant};
use crate::error::{Result, Stop};
use crate::value::Value;

/// How deep an expression may be. A chain of operators counts as deep as it is long.
const MAX_DEPTH: usize = 200;

/// The statements of a text that is complete.
pub(crate) fn parse(text: &[u8]) -> Result<Vec<Expression>> {
    if text.starts_with(b"=begin") { Ok(Vec::new()) } else { parse_within(text, 0) }
}

fn parse_within(text: &[u8], depth: usize) -> Result<Vec<Expression>> {
    let tokens = tokens(text).ok_or_else(|| syntax("a string is not closed"))?;
    refuse_control(&tokens)?;
    if let [
        Lexed { token: Token::Word(_), .. },
        Lexed { token: Token::Mark("/"), after_space: true },
        Lexed { after_space: false, .. },
        ..,
    ] = &tokens[..]
    {
        return Err(syntax("a pattern goes in quotes, and not between slashes"));
    }
    let mut parser = Parser { tokens: tokens.into(), depth };
    let mut statements = Vec::new();
    while parser.skip_line_ends().is_some() {
        statements.push(parser.statement()?);
        if parser.peek().is_some() {
            parser.expect(";", "a comma, or the end of the line")?;
        }
    }
    Ok(statements)
}

fn syntax(why: impl std::fmt::Display) -> Stop {
    Stop::Failed(format!("syntax error: {why}"))
}

fn refuse_control(tokens: &[Lexed]) -> Result<()> {
    tokens.iter().try_for_each(|Lexed { token, .. }| match token {
        Token::Word(word) => Err(Stop::ruby(match word.as_str() {
            "for" | "while" | "until" | "loop" | "each" | "each_with_index" | "times" | "upto"
            | "map" => format!("A loop (`{word}`)"),
            "if" | "unless" | "case" => format!("A condition (`{word}`)"),
            HERE_DOCUMENT => "A here document".to_owned(),
            "do" => "A block".to_owned(),
            "require" | "java_import" | "load" | "new" => format!("`{word}`"),
            _ if OPENERS.contains(&word.as_str()) => format!("`{word}`"),
            _ => return Ok(()),
        })),
        _ => Ok(()),
    })
}

struct Parser {
    tokens: VecDeque<Lexed>,
    depth: usize,
}

impl Parser {
    fn peek(&self) -> Option<&Token> {
        self.tokens.front().map(|lexed| &lexed.token)
    }

    fn next(&mut self) -> Option<Token> {
        self.tokens.pop_front().map(|lexed| lexed.token)
    }

    fn eat(&mut self, mark: &'static str) -> bool {
        self.tokens.pop_front_if(|lexed| lexed.token == Token::Mark(mark)).is_some()
    }

    /// As `eat`, but only with no space before the mark.
    fn eat_attached(&mut self, mark: &'static str) -> bool {
        self.tokens.front().is_some_and(|lexed| !lexed.after_space) && self.eat(mark)
    }

    fn skip_line_ends(&mut self) -> Option<&Token> {
        while self.eat(";") {}
        self.peek()
    }

    fn expect(&mut self, mark: &'static str, wanted: &str) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(unexpected(self.next(), wanted)) }
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(syntax("the expression is too deep")) } else { Ok(()) }
    }

    fn statement(&mut self) -> Result<Expression> {
        if let (Some(Token::Word(name)), Some(Lexed { token: Token::Mark("="), .. })) =
            (self.peek().cloned(), self.tokens.get(1))
        {
            self.tokens.drain(..2);
            self.skip_line_ends();
            return Ok(Expression::Assign(name, self.expression()?.into()));
        }
        self.expression()
    }

    fn expression(&mut self) -> Result<Expression> {
        let outer = self.depth;
        let sum = self.chain(&["+", "-"], |parser| parser.chain(&["*", "/", "%"], Self::operand));
        self.depth = outer;
        sum
    }

    fn chain(
        &mut self,
        operators: &[&'static str],
        operand: fn(&mut Self) -> Result<Expression>,
    ) -> Result<Expression> {
        let mut left = operand(self)?;
        while let Some(operator) = operators.iter().find(|operator| self.eat(operator)) {
            self.skip_line_ends();
            left = method(left, operator, vec![operand(self)?]);
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression> {
        self.descend()?;
        let mut value = self.primary()?;
        loop {
            value = if self.eat(".") || self.eat("::") {
                self.skip_line_ends();
                match (value, self.next()) {
                    // A Java package or a Ruby module, of which only the last name counts.
                    (Expression::Name(_), Some(Token::Word(name))) if is_constant(&name) => {
                        Expression::Name(name)
                    }
                    (Expression::Name(path), Some(Token::Word(name)))
                        if path.split('.').next() == Some("org") =>
                    {
                        Expression::Name(format!("{path}.{name}"))
                    }
                    (value, Some(Token::Word(name))) => {
                        method(value, &name, self.arguments()?.unwrap_or_default())
                    }
                    (_, other) => return Err(unexpected(other, "a method's name")),
                }
            } else if self.eat_attached("[") {
                method(value, "[]", self.items(Some("]"))?)
            } else {
                return Ok(value);
            };
            self.descend()?;
        }
    }

    fn primary(&mut self) -> Result<Expression> {
        Ok(match self.next() {
            Some(Token::Literal(value)) => Expression::Literal(value),
            Some(Token::Parts(parts)) => {
                let part = |part| match part {
                    Part::Bytes(bytes) => Ok(Expression::Literal(Value::Text(bytes.into()))),
                    Part::Code(code) => Ok(Expression::Joined(parse_within(&code, self.depth)?)),
                };
                Expression::Joined(parts.into_iter().map(part).collect::<Result<_>>()?)
            }
            Some(Token::Word(word)) => match word.as_str() {
                "nil" => Expression::Literal(Value::Nil),
                "true" | "false" => Expression::Literal(Value::Bool(word == "true")),
                _ if is_constant(&word) => Expression::Name(word),
                _ => match self.arguments()? {
                    Some(arguments) => Expression::Call(None, word, arguments),
                    None => Expression::Name(word),
                },
            },
            Some(Token::Mark("-")) => method(self.operand()?, "-@", Vec::new()),
            Some(Token::Mark("[")) => Expression::List(self.items(Some("]"))?),
            Some(Token::Mark("{")) => match <[_; 1]>::try_from(self.items(Some("}"))?) {
                Ok([hash @ Expression::Hash(_)]) => hash,
                Err(none) if none.is_empty() => Expression::Hash(Vec::new()),
                _ => return Err(syntax("a hash is written {KEY => value, …}")),
            },
            Some(Token::Mark("(")) => {
                let inner = self.expression()?;
                self.expect(")", "`)`").map(|()| inner)?
            }
            other => return Err(unexpected(other, "a value")),
        })
    }

    /// In brackets, or after a space. `None` if there are neither.
    fn arguments(&mut self) -> Result<Option<Vec<Expression>>> {
        if self.eat_attached("(") {
            return self.items(Some(")")).map(Some);
        }
        let begins = match self.tokens.front() {
            None | Some(Lexed { after_space: false, token: Token::Mark(_) }) => false,
            Some(Lexed { token: Token::Mark("-"), .. }) => {
                self.tokens.get(1).is_some_and(|next| !next.after_space)
            }
            Some(Lexed { token: Token::Mark(mark), .. }) => ["[", "("].contains(mark),
            Some(_) => true,
        };
        begins.then(|| self.items(None)).transpose()
    }

    /// Values between commas. Pairs at the end become one hash.
    fn items(&mut self, close: Option<&'static str>) -> Result<Vec<Expression>> {
        let mut items = Vec::new();
        let mut pairs = Vec::new();
        loop {
            self.skip_line_ends();
            if close.is_some_and(|close| self.eat(close)) {
                break;
            }
            let (item, is_key) = match self.peek() {
                Some(Token::Label(name)) => {
                    (Expression::Literal(Value::text(name)), self.next().is_some())
                }
                _ => (self.expression()?, self.eat("=>")),
            };
            if is_key {
                self.skip_line_ends();
                pairs.push((item, self.expression()?));
            } else {
                if !pairs.is_empty() {
                    items.push(Expression::Hash(std::mem::take(&mut pairs)));
                }
                items.push(item);
            }
            if close.is_some() {
                self.skip_line_ends();
            }
            if !self.eat(",") {
                close
                    .map_or(Ok(()), |close| self.expect(close, &format!("a comma or `{close}`")))?;
                break;
            }
        }
        items.extend((!pairs.is_empty()).then_some(Expression::Hash(pairs)));
        Ok(items)
    }
}

fn method(receiver: Expression, name: &str, arguments: Vec<Expression>) -> Expression {
    Expression::Call(Some(receiver.into()), name.to_owned(), arguments)
}

fn unexpected(found: Option<Token>, wanted: &str) -> Stop {
    let found = match found {
        Some(Token::Wrong(why)) => return syntax(why),
        Some(Token::Mark("|")) => return Stop::ruby("A block"),
        Some(Token::Mark(
            mark @ (".." | "==" | "!=" | "<" | ">" | "<=" | ">=" | "&&" | "||" | "<<" | "+=" | "-="
            | "!" | "&"),
        )) => {
            return Stop::ruby(format_args!("The operator `{mark}`"));
        }
        None | Some(Token::Mark(";")) => "the end of the line".to_owned(),
        Some(Token::Mark(mark)) => format!("`{mark}`"),
        Some(Token::Word(word) | Token::Label(word)) => format!("`{word}`"),
        Some(Token::Literal(value)) => value.to_string(),
        Some(Token::Parts(_)) => "a string".to_owned(),
    };
    syntax(format_args!("found {found}, and expected {wanted}"))
}
