//! From `sqlparser`'s expressions to those whose meaning Rowhouse gives itself.

use std::ops::Range;

use rowhouse_design::ranges::Comparison;
use rowhouse_table::Reason;
use rowhouse_types::{Period, Value};
use sqlparser::ast;
use sqlparser::ast::{
    BinaryOperator, DuplicateTreatment, Expr, FunctionArg, FunctionArgExpr, FunctionArguments,
    Spanned, UnaryOperator,
};

use super::Arguments;
use super::error::Fault;
use super::parse::Syntax;
use super::respell::Role;
use super::syntax::{Function, Name, Node, Operator, Shape};
use super::tokens::is_reserved;

/// What a placeholder for one of the binder's inputs starts with. Its number follows.
pub(crate) const INPUT: &str = "#";

type Lowered<T = Node> = Result<T, Fault>;

#[derive(Clone, Copy)]
pub(crate) struct Lowering<'a> {
    pub syntax: &'a Syntax,
    pub arguments: &'a Arguments,
}

impl Lowering<'_> {
    pub(crate) fn optional(self, expr: Option<&Expr>) -> Lowered<Option<Node>> {
        expr.map(|expr| self.node(expr)).transpose()
    }

    fn beyond(self, what: impl std::fmt::Display) -> Fault {
        Fault::beyond_plain(&self.syntax.whole(), what)
    }

    pub(crate) fn node(self, expr: &Expr) -> Lowered {
        match expr {
            Expr::Nested(inner) => self.node(inner),
            Expr::Value(value) => self.literal(value),
            Expr::TypedString(typed) if is_time_literal(expr) => self.literal(&typed.value),
            Expr::Identifier(name) => self.name(None, name),
            Expr::CompoundIdentifier(names) if names.len() == 2 => {
                self.name(Some(&names[0]), &names[1])
            }
            Expr::UnaryOp { op, expr: inner } => self.unary(op, self.node(inner)?),
            Expr::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
                self.chain(op, expr)
            }
            Expr::BinaryOp { left, op, right } => {
                if is_arithmetic(expr) && [left, right].iter().any(|it| is_time_literal(it)) {
                    return Err(self.beyond("arithmetic on times"));
                }
                binary(op, [self.node(left)?, self.node(right)?])
            }
            Expr::Function(function) => self.function(function),
            _ => self.predicate(expr),
        }
    }

    fn predicate(self, expr: &Expr) -> Lowered {
        let lower = |expr: &Expr| self.node(expr);
        let (node, negated) = match expr {
            Expr::IsNull(inner) | Expr::IsNotNull(inner) => {
                (wrap(Shape::IsNull, lower(inner)?), matches!(expr, Expr::IsNotNull(_)))
            }
            Expr::Between { expr, negated, low, high } => {
                let parts = [lower(expr)?, lower(low)?, lower(high)?];
                (Node { span: covering(&parts), shape: Shape::Between(Box::new(parts)) }, *negated)
            }
            Expr::InList { expr, list, negated } => {
                let subject = lower(expr)?;
                let mark = list
                    .first()
                    .and_then(|it| self.syntax.mark(it))
                    .filter(|it| it.role == Some(Role::List));
                let list = match mark.and_then(|it| self.arguments.lists.get(&it.parameter)) {
                    Some(values) => {
                        let span = self.syntax.span(&list[0]);
                        values.iter().map(|value| given(value, span.clone())).collect()
                    }
                    None => list.iter().map(lower).collect::<Lowered<Vec<_>>>(),
                }?;
                let span = subject.span.start..list.last().unwrap_or(&subject).span.end;
                (Node { span, shape: Shape::In(Box::new(subject), list) }, *negated)
            }
            Expr::Like { negated, any: false, expr, pattern, escape_char } => {
                let escape = match escape_char.as_ref().map(|it| self.literal(it)).transpose()? {
                    None => self.syntax.is_postgres.then_some('\\'),
                    Some(Node { shape: Shape::Text(none), .. })
                        if none.is_empty() && self.syntax.is_postgres =>
                    {
                        None
                    }
                    Some(escape) => Some(single_character(&escape)?),
                };
                let parts = [lower(expr)?, lower(pattern)?];
                (
                    Node { span: covering(&parts), shape: Shape::Like(Box::new(parts), escape) },
                    *negated,
                )
            }
            _ => {
                return Err(
                    self.beyond(format!("`{}`", rowhouse_types::clipped(&expr.to_string(), 40)))
                );
            }
        };
        Ok(if negated { wrap(Shape::Not, node) } else { node })
    }

    fn literal(self, literal: &ast::ValueWithSpan) -> Lowered {
        let span = self.syntax.places.range(literal.span);
        let shape = match &literal.value {
            ast::Value::Null => Shape::Null,
            ast::Value::Boolean(flag) => Shape::Bool(*flag),
            ast::Value::Number(digits, false) => Shape::Number(digits.replace('_', "")),
            ast::Value::SingleQuotedString(text)
                if self.syntax.is_postgres && bytea(text).is_some() =>
            {
                Shape::Bytea(text.clone())
            }
            ast::Value::SingleQuotedString(text) => Shape::Text(text.clone()),
            // `0x1F` comes as the same token as `X'1F'`, one character shorter.
            ast::Value::HexStringLiteral(digits) if span.len() == digits.len() + 2 => {
                let bits = u64::from_str_radix(digits, 16)
                    .map_err(|_| Fault::new(&span, "this is no 64-bit number"))?;
                Shape::Number(bits.cast_signed().to_string())
            }
            ast::Value::HexStringLiteral(digits) => Shape::Bytes(
                hex::decode(digits)
                    .map_err(|_| Fault::new(&span, "bytes are written as pairs of hex digits"))?,
            ),
            ast::Value::Placeholder(name) if let Some(place) = name.strip_prefix(INPUT) => {
                Shape::Input(place.parse().expect("no such word is a token"))
            }
            _ if let Some(mark) = self.syntax.mark_at(span.start) => {
                return given(&self.arguments.values[mark.parameter], span);
            }
            other => {
                return Err(Fault::unsupported(&span, format!("the literal or parameter {other}")));
            }
        };
        Ok(Node { shape, span })
    }

    fn name(self, table: Option<&ast::Ident>, field: &ast::Ident) -> Lowered {
        let name = |ident: &ast::Ident| Name {
            text: ident.value.clone(),
            quoted: ident.quote_style.is_some(),
            span: self.syntax.places.range(ident.span),
        };
        let table = table.map(name);
        let field = name(field);
        if table.is_none() && !field.quoted && is_reserved(&field.text) {
            let fault = Fault::new(
                &field.span,
                format!("expected an expression here, not `{}`", field.text),
            );
            return Err(
                fault.help(format!("if it is the name of a field, write \"{}\"", field.text))
            );
        }
        Ok(Node {
            span: table.as_ref().unwrap_or(&field).span.start..field.span.end,
            shape: Shape::Name(table, field),
        })
    }

    fn unary(self, op: &UnaryOperator, inner: Node) -> Lowered {
        Ok(match (op, &inner.shape) {
            (UnaryOperator::Not, _) => wrap(Shape::Not, inner),
            // The lowest integer has no positive twin, so the sign belongs to the literal.
            (UnaryOperator::Minus, Shape::Number(digits)) if !digits.starts_with('-') => Node {
                shape: Shape::Number(format!("-{digits}")),
                span: inner.span.start.saturating_sub(1)..inner.span.end,
            },
            (UnaryOperator::Minus, _) => wrap(Shape::Negate, inner),
            (UnaryOperator::Plus, _) => inner,
            _ => return Err(self.beyond(format!("the operator {op}"))),
        })
    }

    /// `a AND b AND c` leans left, and is walked without recursion.
    fn chain(self, op: &BinaryOperator, mut expr: &Expr) -> Lowered {
        let mut parts = Vec::new();
        while let Expr::BinaryOp { left, op: own, right } = expr
            && own == op
        {
            parts.push(self.node(right)?);
            expr = left;
        }
        parts.push(self.node(expr)?);
        parts.reverse();
        Ok(Node {
            span: covering(&parts),
            shape: if *op == BinaryOperator::And { Shape::And(parts) } else { Shape::Or(parts) },
        })
    }

    fn function(self, call: &ast::Function) -> Lowered {
        let name = call.name.to_string().to_lowercase();
        let name_span = self.syntax.places.range(call.name.span());
        let function = Function::NAMED
            .into_iter()
            .find(|(known, _)| *known == name)
            .map(|(_, function)| function);
        let period = Period::named(&name);
        if function.is_none() && period.is_none() {
            return Err(Fault::beyond_plain(&name_span, format!("the function {name}()")));
        }
        let plain = call.filter.is_none()
            && call.over.is_none()
            && call.within_group.is_empty()
            && call.null_treatment.is_none();
        let list = match (&call.args, &call.parameters) {
            (FunctionArguments::List(list), FunctionArguments::None)
                if plain && list.clauses.is_empty() =>
            {
                list
            }
            _ => return Err(Fault::beyond_plain(&name_span, format!("this form of {name}()"))),
        };
        let distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
        let argument = match &list.args[..] {
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(expr))] => Some(Box::new(self.node(expr)?)),
            [] | [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]
                if function == Some(Function::Count) && !distinct =>
            {
                None
            }
            _ => {
                return Err(Fault::new(
                    &name_span,
                    format!("{name}() takes exactly one expression"),
                ));
            }
        };
        let span = name_span.start
            ..argument
                .as_ref()
                .map_or(name_span.end, |argument| argument.span.end + 1)
                .min(self.syntax.text.len());
        let shape = match (function, period, argument) {
            (Some(function), _, argument) => Shape::Aggregate { function, distinct, argument },
            (_, Some(period), Some(argument)) if !distinct => Shape::Period(period, argument),
            _ => return Err(Fault::unsupported(&span, format!("DISTINCT in {name}()"))),
        };
        Ok(Node { shape, span })
    }
}

/// The value of a parameter.
fn given(value: &Value<'static>, span: Range<usize>) -> Lowered {
    let shape = match value {
        Value::Missing => Shape::Null,
        Value::Bool(flag) => Shape::Bool(*flag),
        Value::Text(text) => Shape::Text(text.to_string()),
        Value::Bytes(bytes) => Shape::Bytes(bytes.to_vec()),
        Value::Float(x) if x.is_nan() => {
            return Err(Fault::new(&span, "NaN is no value here").because(Reason::BadValue));
        }
        other => Shape::Parameter(other.clone()),
    };
    Ok(Node { shape, span })
}

/// The bytes of a text such as `\x00ff`.
pub(crate) fn bytea(text: &str) -> Option<Vec<u8>> {
    hex::decode(text.strip_prefix("\\x")?).ok()
}

fn binary(op: &BinaryOperator, sides: [Node; 2]) -> Lowered {
    let span = covering(&sides);
    let sides = Box::new(sides);
    let shape = match op {
        BinaryOperator::Plus => Shape::Arithmetic(Operator::Add, sides),
        BinaryOperator::Minus => Shape::Arithmetic(Operator::Subtract, sides),
        BinaryOperator::Multiply => Shape::Arithmetic(Operator::Multiply, sides),
        BinaryOperator::Divide => Shape::Arithmetic(Operator::Divide, sides),
        BinaryOperator::Modulo => Shape::Arithmetic(Operator::Remainder, sides),
        BinaryOperator::Eq => Shape::Compare(Comparison::Equal, sides),
        BinaryOperator::NotEq => Shape::Compare(Comparison::NotEqual, sides),
        BinaryOperator::Lt => Shape::Compare(Comparison::Less, sides),
        BinaryOperator::LtEq => Shape::Compare(Comparison::LessOrEqual, sides),
        BinaryOperator::Gt => Shape::Compare(Comparison::Greater, sides),
        BinaryOperator::GtEq => Shape::Compare(Comparison::GreaterOrEqual, sides),
        _ => return Err(Fault::beyond_plain(&span, format!("the operator {op}"))),
    };
    Ok(Node { shape, span })
}

fn wrap(shape: fn(Box<Node>) -> Shape, inner: Node) -> Node {
    Node { span: inner.span.clone(), shape: shape(Box::new(inner)) }
}

fn covering(parts: &[Node]) -> Range<usize> {
    parts[0].span.start..parts[parts.len() - 1].span.end
}

fn single_character(escape: &Node) -> Lowered<char> {
    let parsed = if let Shape::Text(text) = &escape.shape { text.parse().ok() } else { None };
    parsed.ok_or_else(|| Fault::new(&escape.span, "ESCAPE takes one character in quotes"))
}

/// `DATE '…'` or `TIMESTAMP '…'`, which is read as its text is, in the zone of what it meets.
pub(crate) fn is_time_literal(expr: &Expr) -> bool {
    use ast::DataType::{Date, Timestamp};
    matches!(expr, Expr::TypedString(typed) if matches!(typed.data_type, Date | Timestamp(..)))
}

pub(crate) fn is_arithmetic(expr: &Expr) -> bool {
    use BinaryOperator::{Divide, Minus, Modulo, Multiply, Plus};
    matches!(
        expr,
        Expr::BinaryOp { op: Plus | Minus | Multiply | Divide | Modulo, .. }
            | Expr::UnaryOp { op: UnaryOperator::Minus | UnaryOperator::Plus, .. }
    )
}

/// Whether it has a [`Shape`] of its own, names and aggregates aside.
pub(crate) fn has_shape(expr: &Expr) -> bool {
    use BinaryOperator::{And, Eq, Gt, GtEq, Lt, LtEq, NotEq, Or};
    is_arithmetic(expr)
        || is_time_literal(expr)
        || match expr {
            Expr::BinaryOp { op, .. } => {
                matches!(op, And | Or | Eq | NotEq | Lt | LtEq | Gt | GtEq)
            }
            Expr::UnaryOp { op, .. } => *op == UnaryOperator::Not,
            Expr::Function(call) => Period::named(&call.name.to_string().to_lowercase()).is_some(),
            Expr::Like { any, .. } => !any,
            Expr::Nested(_) | Expr::Value(_) | Expr::IsNull(_) | Expr::IsNotNull(_) => true,
            Expr::Between { .. } | Expr::InList { .. } => true,
            _ => false,
        }
}
