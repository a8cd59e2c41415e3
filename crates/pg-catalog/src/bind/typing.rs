//! Gives literals and parameters their types, and puts in casts.

use sqlparser::ast;

use super::Binder;
use crate::error::{Result, error, fail, unsupported};
use crate::plan::{Expr, Op};
use crate::text;
use crate::types::Type;
use crate::value::Value;

impl Binder {
    pub(super) fn literal(&mut self, literal: &ast::Value) -> Result<Expr> {
        Ok(match literal {
            ast::Value::Null => Expr::constant(Value::Null, Type::UNKNOWN),
            ast::Value::Boolean(bool) => Expr::constant(*bool, Type::BOOL),
            ast::Value::Number(digits, _) => match digits.parse::<i64>() {
                Ok(int) if i32::try_from(int).is_ok() => Expr::constant(int, Type::INT4),
                Ok(int) => Expr::constant(int, Type::INT8),
                Err(_) => Expr::constant(text::parse(Type::NUMERIC, digits)?, Type::NUMERIC),
            },
            ast::Value::SingleQuotedString(text)
            | ast::Value::EscapedStringLiteral(text)
            | ast::Value::UnicodeStringLiteral(text)
            | ast::Value::DollarQuotedString(ast::DollarQuotedString { value: text, .. }) => {
                Expr::constant(text.as_str(), Type::UNKNOWN)
            }
            ast::Value::Placeholder(name) => {
                let number = name.strip_prefix('$').and_then(|it| it.parse::<u16>().ok());
                let Some(at) = number.and_then(|it| usize::from(it).checked_sub(1)) else {
                    fail!("42P02", "there is no parameter {name}");
                };
                self.parameters.resize(self.parameters.len().max(at + 1), Type::UNKNOWN);
                Expr::new(Op::Parameter(at), [], self.parameters[at])
            }
            _ => unsupported!("the literal {literal}"),
        })
    }

    /// An expression that must be of a type without a cast.
    pub(super) fn typed(&mut self, expr: &ast::Expr, ty: Type) -> Result<Expr> {
        let expr = self.expr(expr)?;
        if !expr.ty.coerces_to(ty) {
            fail!("42804", "argument must be type {ty}, not type {}", expr.ty);
        }
        self.coerce(expr, ty)
    }

    pub(super) fn cast(&mut self, expr: Expr, to: &ast::DataType) -> Result<Expr> {
        let spelling = to.to_string();
        let ty = Type::parse(&spelling);
        let ty = ty.ok_or_else(|| error!("42704", "type \"{spelling}\" does not exist"))?;
        let length = spelling.split(['(', ')']).nth(1);
        let expr = match (ty, length.map(str::parse::<i32>)) {
            (Type::VARCHAR, Some(Ok(length))) => {
                let text = self.coerce(expr, Type::TEXT)?;
                self.call("left", vec![text, Expr::constant(length, Type::INT4)])?
            }
            (_, Some(_)) => unsupported!("a cast to {spelling}"),
            (_, None) => expr,
        };
        self.coerce(expr, ty)
    }

    pub(super) fn coerce(&mut self, mut expr: Expr, to: Type) -> Result<Expr> {
        let needs_catalog = to.element().unwrap_or(to).is_reg();
        match &expr.op {
            Op::Parameter(at) if expr.ty == Type::UNKNOWN => {
                if self.parameters[*at] == Type::UNKNOWN {
                    self.parameters[*at] = to;
                }
                expr.ty = self.parameters[*at];
            }
            Op::Constant(Value::Null) => expr.ty = to,
            Op::Constant(Value::Text(text)) if !needs_catalog => {
                return Ok(Expr::constant(text::parse(to, text)?, to));
            }
            Op::Constant(Value::Int(int)) if expr.ty.is_integer() && to.is_integer() => {
                return Ok(Expr::constant(text::integer(to, Some(*int))?, to));
            }
            _ => {}
        }
        Ok(if expr.ty == to { expr } else { Expr::new(Op::Cast, [expr], to) })
    }

    pub(super) fn coerce_each(
        &mut self,
        exprs: Vec<Expr>,
        types: impl IntoIterator<Item = Type>,
    ) -> Result<Vec<Expr>> {
        exprs.into_iter().zip(types).map(|(expr, ty)| self.coerce(expr, ty)).collect()
    }

    /// Brings expressions to the type that they have in common.
    pub(super) fn unify(&mut self, exprs: Vec<Expr>) -> Result<(Vec<Expr>, Type)> {
        let ty = common_type(exprs.iter().map(|expr| expr.ty))?.or_text();
        Ok((self.coerce_each(exprs, std::iter::repeat(ty))?, ty))
    }
}

pub(super) fn common_type(types: impl IntoIterator<Item = Type>) -> Result<Type> {
    types.into_iter().try_fold(Type::UNKNOWN, |a, b| {
        a.common(b).ok_or_else(|| error!("42804", "types {a} and {b} cannot be matched"))
    })
}
