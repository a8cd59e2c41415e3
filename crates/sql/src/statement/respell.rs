//! Spellings of PostgreSQL's that come to another which we have.

use sqlparser::ast::{self, BinaryOperator, DataType, Expr, UnaryOperator, Value};
use sqlparser::tokenizer::Span;

use crate::fusion::call;

/// What a parameter stands for, if not for one plain value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// All the values of an `IN`, as in `= ANY($1)`.
    List,
    /// The text of an interval.
    Interval,
}

/// Takes an expression whose parts have been respelt. Returns the parameter in it that has a role.
pub(super) fn respell(expr: &mut Expr) -> Option<(Span, Role)> {
    match expr {
        Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. }
        | Expr::AllOp { left, compare_op: BinaryOperator::NotEq, right } => {
            let (list, mark) = elements(right)?;
            let (subject, negated) = (left.clone(), matches!(expr, Expr::AllOp { .. }));
            *expr = Expr::InList { expr: subject, list, negated };
            return mark.map(|mark| (mark, Role::List));
        }
        Expr::Cast { expr: text, data_type: DataType::Interval { fields: None, .. }, .. } => {
            match **text {
                Expr::Interval(_) => *expr = (**text).clone(),
                Expr::Value(_) => {
                    *expr = interval((**text).clone());
                    return respell(expr);
                }
                _ => {}
            }
        }
        Expr::Interval(interval) => match &mut *interval.value {
            Expr::Value(mark) if matches!(mark.value, Value::Placeholder(_)) => {
                return Some((mark.span, Role::Interval));
            }
            Expr::Value(ast::ValueWithSpan { value: Value::SingleQuotedString(text), .. }) => {
                *text = in_units(text)
            }
            _ => {}
        },
        Expr::BinaryOp { left, op: BinaryOperator::BitwiseXor, right } => {
            *expr = power(vec![(**left).clone(), (**right).clone()]);
        }
        // A sign binds more tightly than `^`.
        Expr::UnaryOp { op: op @ UnaryOperator::Minus, expr: inner } => {
            if let Expr::Function(ast::Function { name, args, .. }) = &mut **inner
                && let ast::FunctionArguments::List(list) = args
                && name.0[0].as_ident().is_some_and(|it| it.span == Span::empty())
                && let Some(ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(base))) =
                    list.args.first_mut()
            {
                *base = Expr::UnaryOp { op: *op, expr: base.clone().into() };
                *expr = (**inner).clone();
            }
        }
        Expr::Function(function) => {
            if let [ast::ObjectNamePart::Identifier(name)] = &mut function.name.0[..]
                && ["statement_timestamp", "transaction_timestamp"]
                    .iter()
                    .any(|it| name.value.eq_ignore_ascii_case(it))
            {
                name.value = "now".into();
            }
        }
        _ => {}
    }
    None
}

fn power(arguments: Vec<Expr>) -> Expr {
    let mut power = call("", arguments);
    if let Expr::Function(function) = &mut power {
        function.name = ast::Ident::new("power").into();
    }
    power
}

pub(super) fn interval(text: Expr) -> Expr {
    Expr::Interval(ast::Interval {
        value: text.into(),
        leading_field: None,
        leading_precision: None,
        last_field: None,
        fractional_seconds_precision: None,
    })
}

/// Those of an array, or else the parameter that gives them.
fn elements(mut array: &Expr) -> Option<(Vec<Expr>, Option<Span>)> {
    while let Expr::Cast { expr: inner, .. } | Expr::Nested(inner) = array {
        array = inner;
    }
    Some(match array {
        Expr::Array(array) => (array.elem.clone(), None),
        Expr::Value(mark) if matches!(mark.value, Value::Placeholder(_)) => {
            (vec![array.clone()], Some(mark.span))
        }
        Expr::Value(ast::ValueWithSpan { value: Value::SingleQuotedString(text), span }) => {
            let literal = |it: Option<String>| {
                Expr::Value(it.map_or(Value::Null, Value::SingleQuotedString).with_span(*span))
            };
            (rowhouse_types::array_elements(text)?.into_iter().map(literal).collect(), None)
        }
        _ => return None,
    })
}

/// An interval's text with any `01:30:00` in it written out.
pub(crate) fn in_units(text: &str) -> String {
    let word = |word: &str| {
        let sign = if word.starts_with('-') { "-" } else { "" };
        let parts =
            word.trim_start_matches(['-', '+']).splitn(3, ':').zip(["hours", "minutes", "seconds"]);
        let written_out =
            || Vec::from_iter(parts.map(|(count, unit)| format!("{sign}{count} {unit}"))).join(" ");
        if word.contains(':') { written_out() } else { word.trim_end_matches(',').to_owned() }
    };
    Vec::from_iter(text.split_whitespace().map(word)).join(" ")
}
