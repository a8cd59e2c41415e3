//! Expressions. Most of SQL's special forms become calls.

use std::sync::Arc;

use sqlparser::ast::{self, AccessExpr, BinaryOperator, Expr as E, Subscript, TrimWhereField};

use super::Binder;
use super::typing::common_type;
use crate::error::{Result, fail, unsupported};
use crate::plan::{Expr, Op, Plan, Subquery};
use crate::syntax::{BARE_FUNCTIONS, name};
use crate::types::Type;
use crate::value::Value;

impl Binder {
    pub(super) fn expr(&mut self, expr: &E) -> Result<Expr> {
        let expr = self.nested(self.allowed, |binder| binder.form(expr))?;
        self.counted(expr)
    }

    pub(super) fn exprs<'a>(
        &mut self,
        exprs: impl IntoIterator<Item = &'a E>,
    ) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn apply<'a>(&mut self, function: &str, args: impl IntoIterator<Item = &'a E>) -> Result<Expr> {
        let args = self.exprs(args)?;
        self.call(function, args)
    }

    fn form(&mut self, expr: &E) -> Result<Expr> {
        let positive = match expr {
            E::Nested(inner) => self.expr(inner),
            E::Value(literal) => self.literal(&literal.value),
            E::Identifier(it)
                if it.quote_style.is_none() && BARE_FUNCTIONS.contains(&&*name(it)) =>
            {
                self.call(&name(it), Vec::new())
            }
            E::Identifier(column) => self.column(None, &name(column)),
            E::CompoundIdentifier(path) if let [.., table, column] = &path[..] => {
                self.column(Some(&name(table)), &name(column))
            }
            E::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            E::Function(function) => self.function(function),
            E::Cast { expr, data_type, .. } => {
                self.expr(expr).and_then(|it| self.cast(it, data_type))
            }
            E::TypedString(typed) => {
                self.literal(&typed.value.value).and_then(|it| self.cast(it, &typed.data_type))
            }
            E::BinaryOp { left, op, right } => self.binary(left, op, right),
            E::UnaryOp { op, expr } => self.apply(&op.to_string(), [&**expr]),
            E::IsNull(it) | E::IsNotNull(it) | E::IsUnknown(it) | E::IsNotUnknown(it) => {
                self.apply("IS NULL", [&**it])
            }
            E::IsTrue(it) | E::IsNotTrue(it) => self.is(it, true),
            E::IsFalse(it) | E::IsNotFalse(it) => self.is(it, false),
            E::Between { expr, low, high, .. } => {
                let value = self.expr(expr)?;
                let low = vec![value.clone(), self.expr(low)?];
                let high = vec![value, self.expr(high)?];
                Ok(Expr::new(Op::And, [self.call(">=", low)?, self.call("<=", high)?], Type::BOOL))
            }
            E::Like { any: true, negated: false, expr, pattern, escape_char: None } => {
                self.quantified(expr, &BinaryOperator::PGLikeMatch, pattern, false)
            }
            E::Like { expr, pattern, escape_char, .. } => {
                self.like("~~", expr, pattern, escape_char)
            }
            E::ILike { expr, pattern, escape_char, .. } => {
                self.like("~~*", expr, pattern, escape_char)
            }
            E::SimilarTo { expr, pattern, escape_char, .. } => {
                self.like("SIMILAR TO", expr, pattern, escape_char)
            }
            E::InList { expr, list, .. } => {
                let sought = self.row(expr)?;
                let rows = list.iter().map(|row| self.row(row)).collect::<Result<_>>()?;
                self.values(rows, &sought).and_then(|rows| self.is_in(sought, rows))
            }
            E::InSubquery { expr, subquery, .. } => {
                let sought = self.row(expr)?;
                self.query(subquery).and_then(|rows| self.is_in(sought, rows))
            }
            E::AnyOp { left, compare_op, right, .. } => {
                self.quantified(left, compare_op, right, false)
            }
            E::AllOp { left, compare_op, right } => self.quantified(left, compare_op, right, true),
            E::Exists { subquery, .. } => self.subquery(Subquery::Exists, subquery),
            E::Subquery(query) => self.subquery(Subquery::Scalar, query),
            E::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())
            }
            E::Array(array) => self.apply("ARRAY", &array.elem),
            E::Position { expr, r#in } => self.apply("strpos", [&**r#in, expr]),
            E::Substring { expr, substring_from, substring_for, .. } => {
                let first = E::value(ast::Value::Number("1".into(), false));
                let args = [expr, substring_from.as_deref().unwrap_or(&first)];
                self.apply("substring", args.into_iter().chain(substring_for.as_deref()))
            }
            E::Trim { expr, trim_where, trim_what, trim_characters } => {
                let set = trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                self.apply(trim_function(trim_where.as_ref()), [&**expr].into_iter().chain(set))
            }
            E::Ceil { expr, .. } => self.apply("ceil", [&**expr]),
            E::Floor { expr, .. } => self.apply("floor", [&**expr]),
            _ => unsupported!("the expression {expr}"),
        }?;
        if is_negated(expr) { self.call("NOT", vec![positive]) } else { Ok(positive) }
    }

    fn binary(&mut self, mut left: &E, operator: &BinaryOperator, right: &E) -> Result<Expr> {
        let op = match operator {
            BinaryOperator::And => Op::And,
            BinaryOperator::Or => Op::Or,
            // These two are how `syntax` spells them.
            BinaryOperator::Spaceship => return self.apply("IS NOT DISTINCT FROM", [left, right]),
            BinaryOperator::Assignment => return self.apply("IS DISTINCT FROM", [left, right]),
            _ => return self.apply(&operator.to_string(), [left, right]),
        };
        // A chain is one node, so that a long one does not count as deep.
        let mut operands = vec![right];
        while let E::BinaryOp { left: rest, op, right } = left
            && op == operator
        {
            operands.push(right);
            left = rest;
        }
        operands.push(left);
        let operands = operands.into_iter().rev().map(|it| self.typed(it, Type::BOOL));
        Ok(Expr::new(op, operands.collect::<Result<Vec<_>>>()?, Type::BOOL))
    }

    fn is(&mut self, expr: &E, truth: bool) -> Result<Expr> {
        let args = vec![self.typed(expr, Type::BOOL)?, Expr::constant(truth, Type::BOOL)];
        self.call("IS NOT DISTINCT FROM", args)
    }

    fn like(
        &mut self,
        operator: &str,
        text: &E,
        pattern: &E,
        escape: &Option<ast::ValueWithSpan>,
    ) -> Result<Expr> {
        let escape = escape.clone().map(E::Value);
        self.apply(operator, [text, pattern].into_iter().chain(&escape))
    }

    fn row(&mut self, expr: &E) -> Result<Vec<Expr>> {
        if let E::Tuple(fields) = expr { self.exprs(fields) } else { self.exprs([expr]) }
    }

    fn is_in(&mut self, sought: Vec<Expr>, rows: Arc<Plan>) -> Result<Expr> {
        if sought.len() != rows.columns.len() {
            fail!("42601", "the two sides of IN have different numbers of columns");
        }
        let pairs = sought.iter().zip(&rows.columns);
        let types = pairs.map(|(expr, column)| common_type([expr.ty, column.1.or_text()]));
        let types = types.collect::<Result<Vec<_>>>()?;
        Ok(Expr::new(
            Op::Subquery(Subquery::In, rows),
            self.coerce_each(sought, types)?,
            Type::BOOL,
        ))
    }

    fn quantified(
        &mut self,
        left: &E,
        operator: &BinaryOperator,
        right: &E,
        all: bool,
    ) -> Result<Expr> {
        let left = self.expr(left)?;
        let array = match right {
            E::Subquery(query) => self.subquery(Subquery::Array, query)?,
            _ => self.expr(right)?,
        };
        let element = array.ty.element().or((array.ty == Type::UNKNOWN).then_some(array.ty));
        let Some(element) = element else {
            fail!("42809", "op ANY/ALL (array) requires array on right side");
        };
        let test =
            self.call(&operator.to_string(), vec![left, Expr::constant(Value::Null, element)])?;
        match (&test.op, &*test.args, test.ty) {
            (Op::Call(operator), [left, element], Type::BOOL)
                if let Some(ty) = element.ty.array() =>
            {
                let args = [left.clone(), self.coerce(array, ty)?];
                Ok(Expr::new(Op::Quantified { operator, all }, args, Type::BOOL))
            }
            _ => fail!("42809", "op ANY/ALL (array) requires operator to yield boolean"),
        }
    }

    pub(super) fn subquery(&mut self, kind: Subquery, query: &ast::Query) -> Result<Expr> {
        let plan = self.query(query)?;
        let ty = match (kind, &plan.columns[..]) {
            (Subquery::Exists, _) => Type::BOOL,
            (Subquery::Array, [(_, ty)]) => match ty.array() {
                Some(array) => array,
                None => unsupported!("an array of {ty}"),
            },
            (_, [(_, ty)]) => ty.or_text(),
            _ => fail!("42601", "subquery must return only one column"),
        };
        Ok(Expr::new(Op::Subquery(kind, plan), [], ty))
    }

    fn case(
        &mut self,
        operand: Option<&E>,
        arms: &[ast::CaseWhen],
        other: Option<&E>,
    ) -> Result<Expr> {
        let operand = operand.map(|it| self.expr(it)).transpose()?;
        let other =
            other.map_or(Ok(Expr::constant(Value::Null, Type::UNKNOWN)), |it| self.expr(it));
        // As in PostgreSQL, the type of ELSE counts first.
        let results = [vec![other?], self.exprs(arms.iter().map(|arm| &arm.result))?].concat();
        let (results, ty) = self.unify(results)?;
        let mut args = Vec::new();
        for (arm, result) in arms.iter().zip(&results[1..]) {
            args.push(match &operand {
                Some(operand) => {
                    let sides = vec![operand.clone(), self.expr(&arm.condition)?];
                    self.call("=", sides)?
                }
                None => self.typed(&arm.condition, Type::BOOL)?,
            });
            args.push(result.clone());
        }
        args.push(results[0].clone());
        Ok(Expr::new(Op::Case, args, ty))
    }

    /// Subscripts and fields. In `t.c[1]`, the parser takes `c` for a field too.
    fn access(&mut self, root: &E, chain: &[AccessExpr]) -> Result<Expr> {
        let (mut expr, chain) = match (root, chain) {
            (E::Identifier(table), [AccessExpr::Dot(E::Identifier(column)), rest @ ..]) => {
                (self.column(Some(&name(table)), &name(column))?, rest)
            }
            _ => (self.expr(root)?, chain),
        };
        if chain.len() > 2 {
            unsupported!("an array of arrays");
        }
        for access in chain {
            let mut subscript = |expr: Option<&E>, default: i32| match expr {
                Some(expr) => self.expr(expr).and_then(|it| self.coerce(it, Type::INT4)),
                None => Ok(Expr::constant(default, Type::INT4)),
            };
            expr = match access {
                AccessExpr::Subscript(Subscript::Index { index }) => {
                    let args = vec![expr, subscript(Some(index), 0)?];
                    self.call("[]", args)?
                }
                AccessExpr::Subscript(Subscript::Slice { lower_bound, upper_bound, .. }) => {
                    let lower = subscript(lower_bound.as_ref(), i32::MIN)?;
                    let upper = subscript(upper_bound.as_ref(), i32::MAX)?;
                    self.call("[:]", vec![expr, lower, upper])?
                }
                AccessExpr::Dot(field) => {
                    let field =
                        if let E::Identifier(it) = field { name(it) } else { String::new() };
                    let (at, ty) = match (field.as_str(), expr.ty.numbered_element()) {
                        ("x", Some(ty)) => (0, ty),
                        ("n", Some(_)) => (1, Type::INT4),
                        _ => fail!("42703", "type {} has no field \"{field}\"", expr.ty),
                    };
                    Expr { ty, ..self.call("FIELD", vec![expr, Expr::constant(at, Type::INT4)])? }
                }
            };
        }
        Ok(expr)
    }
}

fn is_negated(expr: &E) -> bool {
    match expr {
        E::IsNotNull(_) | E::IsNotUnknown(_) | E::IsNotTrue(_) | E::IsNotFalse(_) => true,
        E::Between { negated, .. }
        | E::Like { negated, .. }
        | E::ILike { negated, .. }
        | E::SimilarTo { negated, .. }
        | E::InList { negated, .. }
        | E::InSubquery { negated, .. }
        | E::Exists { negated, .. } => *negated,
        _ => false,
    }
}

pub(super) fn trim_function(side: Option<&TrimWhereField>) -> &'static str {
    match side {
        Some(TrimWhereField::Leading) => "ltrim",
        Some(TrimWhereField::Trailing) => "rtrim",
        _ => "btrim",
    }
}
