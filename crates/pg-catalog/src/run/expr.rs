//! Evaluates expressions.

use std::collections::HashSet;
use std::rc::Rc;

use super::{Frame, Run};
use crate::cast::{cast, is_free};
use crate::error::{Result, fail};
use crate::functions::{Call, Function};
use crate::plan::{Expr, Op, Plan, Slot, Subquery};
use crate::value::{Row, Value};

/// The right side of an `IN`.
pub(super) struct Set {
    whole: HashSet<Row>,
    with_nulls: Vec<Row>,
}

impl Run<'_> {
    pub(super) fn eval(&self, expr: &Expr, frame: &Frame) -> Result<Value> {
        let value = match &expr.op {
            Op::Constant(value) => value.clone(),
            Op::Parameter(at) => self.parameters[*at].clone(),
            Op::Column(slot, position) => frame.read(*slot, *position).cloned().into(),
            _ => self.nested(|| self.compound(expr, frame))?,
        };

        self.catalog.budget.handle(&value)?;
        Ok(value)
    }

    pub(super) fn evals<'e>(
        &self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        frame: &Frame,
    ) -> Result<Vec<Value>> {
        exprs.into_iter().map(|expr| self.eval(expr, frame)).collect()
    }

    fn compound(&self, expr: &Expr, frame: &Frame) -> Result<Value> {
        let mut values = expr.args.iter().map(|arg| self.eval(arg, frame));
        match (&expr.op, &*expr.args) {
            (Op::Cast, [arg]) if is_free(arg.ty, expr.ty) => self.eval(arg, frame),
            (Op::Cast, [arg]) => {
                self.made(cast(self.catalog, self.eval(arg, frame)?, arg.ty, expr.ty)?)
            }
            (Op::Call(function), _) => self.call(function, expr, &self.evals(&*expr.args, frame)?),
            (Op::And, _) => decide(values, false),
            (Op::Or, _) => decide(values, true),
            (Op::Coalesce, _) => {
                values.find(|it| !matches!(it, Ok(Value::Null))).unwrap_or(Ok(Value::Null))
            }
            (Op::Case, [arms @ .., other]) => {
                for [condition, result] in arms.as_chunks().0 {
                    if self.eval(condition, frame)?.is_true() {
                        return self.eval(result, frame);
                    }
                }
                self.eval(other, frame)
            }
            (Op::Quantified { operator, all }, [left, array]) => {
                let left = self.eval(left, frame)?;
                let Value::Array(elements, _) = self.eval(array, frame)? else {
                    return Ok(Value::Null);
                };
                self.catalog.budget.work(elements.len() * (left.size() / 32))?;
                let test = |it: &Value| self.call(operator, expr, &[left.clone(), it.clone()]);
                decide(elements.iter().map(test), !all)
            }
            (Op::Subquery(Subquery::In, plan), sought) => self.is_in(sought, plan, frame),
            (Op::Subquery(kind, plan), _) => match (kind, &*self.rows(plan, frame)?) {
                (Subquery::Exists, rows) => Ok((!rows.is_empty()).into()),
                (Subquery::Array, rows) => {
                    self.made(Value::array(rows.iter().map(|it| it[0].clone())))
                }
                (_, rows @ ([] | [_])) => Ok(rows.first().map(|row| row[0].clone()).into()),
                _ => {
                    fail!("21000", "more than one row returned by a subquery used as an expression")
                }
            },
            _ => fail!("XX000", "an expression of the catalog query has the wrong arguments"),
        }
    }

    fn call(&self, function: &Function, expr: &Expr, args: &[Value]) -> Result<Value> {
        if !function.signature.takes_nulls && args.iter().any(Value::is_null) {
            return Ok(Value::Null);
        }
        let type_of = &|at: usize| expr.args[at].ty;
        self.made((function.run)(&Call { catalog: self.catalog, args, type_of, result: expr.ty })?)
    }

    /// Pays for a large value at once. Small ones are paid for only if they are kept.
    fn made(&self, value: Value) -> Result<Value> {
        const LARGE_BYTES: usize = 1 << 14;
        self.catalog.budget.allocate(value.size().saturating_sub(LARGE_BYTES))?;
        Ok(value)
    }

    fn is_in(&self, exprs: &[Expr], plan: &Plan, frame: &Frame) -> Result<Value> {
        let set = self.set(exprs, plan, frame)?;
        let sought = self.evals(exprs, frame)?;
        if set.whole.contains(&sought[..]) {
            return Ok(true.into());
        }
        let has_null = sought.iter().any(Value::is_null);
        for row in set.with_nulls.iter().chain(set.whole.iter().take_while(|_| has_null)) {
            self.catalog.budget.work(row.len())?;
            if row.iter().zip(&sought).all(|(a, b)| a.is_null() || b.is_null() || a == b) {
                return Ok(Value::Null);
            }
        }
        Ok(false.into())
    }

    fn set(&self, sought: &[Expr], plan: &Plan, frame: &Frame) -> Result<Rc<Set>> {
        if let Some(set) = self.sets.borrow().get(&(plan as _)) {
            return Ok(set.clone());
        }
        let mut rows = self.rows_as(plan, sought.iter().map(|it| it.ty), frame)?;
        let with_nulls = rows.extract_if(.., |row| row.iter().any(Value::is_null)).collect();
        let set = Rc::new(Set { whole: rows.into_iter().collect(), with_nulls });
        if plan.reads.is_empty() {
            self.sets.borrow_mut().insert(plan, set.clone());
        }
        Ok(set)
    }
}

impl Frame<'_> {
    fn read(&self, slot: Slot, position: usize) -> Option<&Value> {
        let mut frame = self;
        while frame.scope != slot.scope {
            frame = frame.outer?;
        }
        frame.tuple.get(slot.index)?.as_ref()?.get(position)
    }
}

/// `OR` if one true value is `decisive`, and `AND` if one false value is.
fn decide(values: impl Iterator<Item = Result<Value>>, decisive: bool) -> Result<Value> {
    let mut result = Value::Bool(!decisive);
    for value in values {
        match value? {
            Value::Bool(truth) if truth == decisive => return Ok(truth.into()),
            Value::Null => result = Value::Null,
            _ => {}
        }
    }
    Ok(result)
}
