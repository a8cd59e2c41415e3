//! Our bound expressions as DataFusion's: its own operators where they give the same answer, and
//! otherwise ours, row by row.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{self as df, binary_expr};
use rowhouse_design::ranges::Comparison;
use rowhouse_types::{Period, Type, Value, Zone};

use super::Rules;
use super::columns::{NUMBER, data_type, field_type, is_foreign, scalar};
use super::term::Term;
use crate::statement::{Expr, Operator};

pub(super) const COMPARISONS: [(Comparison, df::Operator); 6] = [
    (Comparison::Equal, df::Operator::Eq),
    (Comparison::NotEqual, df::Operator::NotEq),
    (Comparison::Less, df::Operator::Lt),
    (Comparison::LessOrEqual, df::Operator::LtEq),
    (Comparison::Greater, df::Operator::Gt),
    (Comparison::GreaterOrEqual, df::Operator::GtEq),
];

#[derive(Clone, Copy)]
pub(super) struct Translator<'a> {
    pub rules: Rules,
    /// What the expressions' columns stand for.
    pub columns: &'a dyn Fn(usize) -> Term,
}

impl Translator<'_> {
    /// In a plain statement a condition's value is 1 or 0.
    pub(super) fn value(self, expr: &Expr) -> Term {
        let term = self.term(expr);
        let is_condition = term.ty == DataType::Boolean && !matches!(expr, Expr::Column(_));
        if is_condition && self.rules == Rules::Plain { term.cast(DataType::Int64) } else { term }
    }

    pub(super) fn condition(self, expr: &Expr) -> df::Expr {
        let term = self.term(expr);
        match term.ty {
            DataType::Boolean | DataType::Null => term.cast(DataType::Boolean).expr,
            _ => {
                let truth = Expr::All(vec![Expr::Column(0)]);
                Term::evaluating("truth", truth, vec![term], DataType::Boolean).expr
            }
        }
    }

    fn term(self, expr: &Expr) -> Term {
        match expr {
            Expr::Column(place) => return (self.columns)(*place),
            Expr::Constant(value) => return Term::literal(value, &Zone::UTC, self.rules),
            Expr::Not(inner) => return Term::truth(!self.condition(inner)),
            Expr::All(parts) => return Term::truth(self.joined(parts, df::Operator::And)),
            Expr::Any(parts) => return Term::truth(self.joined(parts, df::Operator::Or)),
            _ => {}
        }
        let operand = |child: &Expr| match child {
            Expr::Numeric(text) => self.term(text),
            _ => self.term(child),
        };
        let mut operands = Vec::from_iter(expr.children().iter().map(operand));
        let is_mixed = expr.children().iter().any(|child| matches!(child, Expr::Numeric(_)));
        if let Some(native) = self.native(expr, &operands).filter(|_| !is_mixed) {
            return native;
        }
        let (label, ty) = match expr {
            Expr::Period(period, ..) => (period.name(), DataType::Int64),
            Expr::PeriodText(..) | Expr::Text(..) => ("text", DataType::Utf8View),
            Expr::Midnight(zone, _) => ("midnight", data_type(Type::DateTime, zone, self.rules)),
            Expr::Arithmetic(operator, sides) => {
                ("arithmetic", self.calculated(*operator, &sides[1], &operands))
            }
            _ => ("test", DataType::Boolean),
        };
        let mut shallow = expr.clone();
        let mut varies = Vec::new();
        for child in shallow.children_mut() {
            let column = Expr::Column(varies.iter().filter(|it| **it).count());
            varies.push(!matches!(child, Expr::Constant(_)));
            match child {
                Expr::Constant(_) => {}
                Expr::Numeric(text) => **text = column,
                _ => *child = column,
            }
        }
        let mut varies = varies.into_iter();
        operands.retain(|_| varies.next() == Some(true));
        Term::evaluating(label, shallow, operands, ty)
    }

    /// As a tree that is no deeper than it must be.
    fn joined(self, parts: &[Expr], operator: df::Operator) -> df::Expr {
        match parts {
            [] => df::lit(operator == df::Operator::And),
            [only] => self.condition(only),
            _ => {
                let (first, last) = parts.split_at(parts.len() / 2);
                binary_expr(self.joined(first, operator), operator, self.joined(last, operator))
            }
        }
    }

    fn native(self, expr: &Expr, operands: &[Term]) -> Option<Term> {
        let subject = operands.first()?;
        Some(Term::truth(match expr {
            Expr::Period(Period::Day, ..) if subject.ty == DataType::Date32 => {
                return Some(Term { is_day_number: true, ..subject.clone() });
            }
            Expr::IsMissing(_) => subject.expr.clone().is_null(),
            Expr::Compare(comparison, sides) => {
                let (_, operator) = COMPARISONS.iter().find(|(own, _)| own == comparison)?;
                let [left, right] = self.alike(sides, operands, *comparison)?;
                binary_expr(left, *operator, right)
            }
            Expr::In(_, values) => {
                let list = values.iter().map(|value| beside(subject, value));
                subject.expr.clone().in_list(list.collect::<Option<_>>()?, false)
            }
            Expr::Like(sides, None) if subject.ty == DataType::Utf8View => {
                let Expr::Constant(Value::Text(pattern)) = &sides[1] else { return None };
                let pattern = ScalarValue::Utf8View(Some(pattern.replace('\\', "\\\\")));
                subject.expr.clone().like(df::lit(pattern))
            }
            _ => return None,
        }))
    }

    /// Two sides that DataFusion compares as we do.
    fn alike(self, sides: &[Expr; 2], operands: &[Term], how: Comparison) -> Option<[df::Expr; 2]> {
        let [left, right] = operands else { return None };
        let both = |ty: &DataType| Some([left, right].map(|it| it.clone().cast(ty.clone()).expr));
        let as_they_are = Some([left.expr.clone(), right.expr.clone()]);
        // A join needs an equality that DataFusion knows.
        let may_join = self.rules == Rules::General && how == Comparison::Equal;
        match (sides, &left.ty, &right.ty) {
            _ if is_foreign(&left.ty) || is_foreign(&right.ty) => as_they_are,
            ([_, Expr::Constant(value)], ..) => Some([left.expr.clone(), beside(left, value)?]),
            ([Expr::Constant(value), _], ..) => Some([beside(right, value)?, right.expr.clone()]),
            _ if left.is_day_number != right.is_day_number => {
                Some([left, right].map(|side| side.clone().numbered().expr)).filter(|_| may_join)
            }
            (_, a, b) if a == b => as_they_are.filter(|_| *a != NUMBER),
            (_, DataType::Timestamp(a, _), DataType::Timestamp(b, _)) => {
                let finer = if a < b { &right.ty } else { &left.ty };
                both(finer).filter(|_| a == b || may_join || *a.max(b) != TimeUnit::Nanosecond)
            }
            (_, a, b) => as_they_are.filter(|_| may_join && a.is_numeric() && b.is_numeric()),
        }
    }

    /// The type of a result.
    fn calculated(self, operator: Operator, right: &Expr, operands: &[Term]) -> DataType {
        let types = || operands.iter().map(|operand| field_type(&operand.ty));
        let has = |ty| types().any(|own| own == Some(ty));
        let scale = |ty| if let Some(Type::Decimal(scale)) = ty { Some(scale) } else { None };
        let scales = Vec::from_iter(types().filter_map(scale));
        let decimal = |scale: u8| data_type(Type::Decimal(scale.min(38)), &Zone::UTC, self.rules);
        let is_open = has(Type::Text) || operands.iter().any(|operand| operand.ty == NUMBER);
        let is_safe_divisor = matches!(right, Expr::Constant(Value::Int(n)) if *n != -1);
        match (operator, scales.iter().max()) {
            _ if has(Type::Float) => DataType::Float64,
            (_, Some(_)) if operator == Operator::Divide || has(Type::Text) => DataType::Float64,
            (Operator::Multiply, Some(_)) => decimal(scales.iter().sum()),
            (Operator::Remainder, Some(_)) => decimal(0),
            (_, Some(&scale)) => decimal(scale),
            _ if self.rules == Rules::General && is_open => DataType::Float64,
            _ if self.rules == Rules::General => DataType::Int64,
            (Operator::Remainder, _) if !is_open => DataType::Int64,
            (Operator::Divide, _) if !is_open && is_safe_divisor => DataType::Int64,
            _ => NUMBER,
        }
    }
}

/// A constant as a value of the subject's type, if it compares the same so.
fn beside(subject: &Term, value: &Value<'_>) -> Option<df::Expr> {
    let own = match (value, &subject.ty) {
        (Value::Int(day), _) if subject.is_day_number => {
            ScalarValue::Date32(Some((*day).try_into().ok()?))
        }
        (Value::Float(_), DataType::Decimal128(..)) => return None,
        (_, ty) => scalar(value, ty).filter(|_| *ty != NUMBER)?,
    };
    Some(df::lit(own))
}
