//! The values that a statement gives to fields.

use rowhouse_design::{Design, Field, FieldExt, Stored};
use rowhouse_table::{Reason, Result};
use rowhouse_types::{Type, Value};
use sqlparser::ast;

use super::{Record, Write};
use crate::statement::bind::Binder;
use crate::statement::lower::bytea;
use crate::statement::syntax::Shape;
use crate::statement::{Expr, Fault};

/// One field of a `SET`.
pub(super) struct Assignment<'a> {
    pub field: &'a Field,
    pub expr: &'a ast::Expr,
    /// Its value, if no record can change that.
    pub constant: Option<Value<'static>>,
}

impl<'a> Write<'a> {
    /// With no names, all that can be written.
    pub(super) fn fields<'d>(
        self,
        design: &'d Design,
        names: impl Iterator<Item = &'a ast::ObjectName>,
    ) -> Result<Vec<&'d Field>> {
        let mut fields = Vec::<&Field>::new();
        for name in names.map(|name| self.statement.lowering().table_name(name)) {
            let index = Binder::of(self.statement, design)
                .field(&name)
                .map_err(|fault| self.fail(fault))?
                .index();
            if fields.iter().any(|other| other.index() == index) {
                return Err(
                    self.fail(Fault::new(&name.span, format!("`{}` is named twice", name.text)))
                );
            }
            fields.push(&design.fields()[index]);
        }
        Ok(if fields.is_empty() {
            design.fields().iter().filter(|it| is_writable(it)).collect()
        } else {
            fields
        })
    }

    pub(super) fn assignments(
        self,
        design: &'a Design,
        all: &'a [ast::Assignment],
    ) -> Result<Vec<Assignment<'a>>> {
        let mut pairs = Vec::new();
        for ast::Assignment { target, value } in all {
            match (target, value) {
                (ast::AssignmentTarget::ColumnName(name), _) => pairs.push((name, value)),
                (ast::AssignmentTarget::Tuple(names), ast::Expr::Tuple(values))
                    if names.len() == values.len() =>
                {
                    pairs.extend(names.iter().zip(values))
                }
                _ => {
                    return Err(self.fail(Fault::new(
                        &self.statement.syntax.span(value),
                        "give one value for each of these fields",
                    )));
                }
            }
        }
        let fields = self.fields(design, pairs.iter().map(|(name, _)| *name))?;
        let assignment = |(field, (_, expr))| {
            Ok(Assignment { field, expr, constant: self.constant(design, field, expr)? })
        };
        fields.into_iter().zip(pairs).map(assignment).collect()
    }

    /// The value that an expression gives a field, if it is made of literals.
    pub(super) fn constant(
        self,
        design: &Design,
        field: &Field,
        expr: &ast::Expr,
    ) -> Result<Option<Value<'static>>> {
        if matches!(expr, ast::Expr::Identifier(name) if name.quote_style.is_none() && name.value.eq_ignore_ascii_case("default") && design.field(&name.value).is_none())
        {
            return Ok(Some(Value::Missing));
        }
        // Only a transaction has one time for all that a statement works out.
        if is_now(design, field, expr) && self.catalog.is_in_transaction() {
            return self
                .value_for(field, &Value::DateTime(self.catalog.view().now()), expr)
                .map(Some);
        }
        let node = match self.statement.lowering().node(expr) {
            Err(fault) if fault.is_beyond_plain => return Ok(None),
            node => node.map_err(|fault| self.fail(fault))?,
        };
        let Ok(typed) = Binder::of(self.statement, design).bind(&node) else { return Ok(None) };
        let given = match (&node.shape, typed.exact, typed.expr, field.ty()) {
            // A literal is read from its own digits, as a load would read them.
            (_, Some(exact), _, Type::Digits(_)) => Value::Decimal(exact),
            (Shape::Number(digits), _, _, ty) if ty != Type::Text => digits.clone().into(),
            (Shape::Bytea(text), _, _, Type::Bytes) => {
                Value::Bytes(bytea(text).unwrap_or_default().into())
            }
            (Shape::Bool(flag), _, _, Type::Text) => Value::Bool(*flag),
            (_, _, Expr::Constant(value), _) => value,
            _ => return Ok(None),
        };
        converted(field, &given)
            .map(Some)
            .map_err(|message| self.fail(Fault::new(&node.span, message).because(Reason::BadValue)))
    }

    /// `old` with the assignments made. `computed` has a value for each that is no constant.
    pub(super) fn assigned(
        self,
        old: &[Value<'_>],
        design: &Design,
        assignments: &[Assignment<'_>],
        computed: &[Value<'_>],
    ) -> Result<Record> {
        let mut record = writable(design, old);
        let mut computed = computed.iter();
        for Assignment { field, expr, constant } in assignments {
            record[field.index()] = match constant {
                Some(constant) => constant.clone(),
                None => self.value_for(field, computed.next().unwrap_or(&Value::Missing), *expr)?,
            };
        }
        Ok(record)
    }

    /// What was worked out for a field by `expr`, as the field holds it.
    pub(super) fn value_for(
        self,
        field: &Field,
        value: &Value<'_>,
        expr: &impl ast::Spanned,
    ) -> Result<Value<'static>> {
        converted(field, value).map_err(|message| {
            let fault =
                Fault::new(&self.statement.syntax.span(expr), message).because(Reason::BadValue);
            let is_fraction = matches!(value, Value::Float(_) | Value::Decimal(_));
            self.fail(if is_fraction {
                fault.help("no digit is dropped unasked: use round() or CAST")
            } else {
                fault
            })
        })
    }
}

/// Whether an expression gives a field of times the present.
pub(super) fn is_now(design: &Design, field: &Field, expr: &ast::Expr) -> bool {
    let is_present = match expr {
        ast::Expr::Function(_) => expr.to_string().eq_ignore_ascii_case("now()"),
        ast::Expr::Identifier(name) => {
            name.to_string().eq_ignore_ascii_case("current_timestamp")
                && !design.fields().iter().any(|it| it.name().eq_ignore_ascii_case(&name.value))
        }
        _ => false,
    };
    is_present && field.ty().second_digits().is_some()
}

pub(super) fn is_writable(field: &Field) -> bool {
    field.stored() != Stored::Timestamp
}

/// A stored record without the fields that only show the time of a cell.
pub(super) fn writable(design: &Design, record: &[Value<'_>]) -> Record {
    let value = |(field, value): (&Field, &Value<'_>)| {
        if is_writable(field) { value.as_ref().into_owned() } else { Value::Missing }
    };
    design.fields().iter().zip(record).map(value).collect()
}

fn converted(field: &Field, value: &Value<'_>) -> Result<Value<'static>, String> {
    let refusal =
        |error| format!("`{}` cannot hold `{}`: {error}", field.name(), field.display(value));
    field.convert(value.as_ref()).map(Value::into_owned).map_err(refusal)
}
