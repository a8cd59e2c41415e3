//! DataFusion's conditions as our own, for the key planner.

use std::sync::Arc;

use datafusion::arrow::array::Array;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CaseExpr, CastExpr, Column, DynamicFilterPhysicalExpr, InListExpr, IsNotNullExpr,
    IsNullExpr, LikeExpr, Literal, NotExpr,
};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use rowhouse_design::Design;
use rowhouse_design::ranges::Comparison;
use rowhouse_types::{DAY_MS, FIRST_MS, LAST_MS, Type, Value};

use super::Rules;
use super::columns::data_type;
use super::columns::{field_type, value_of};
use super::operators::COMPARISONS;
use super::term::{Body, RowFunction};
use crate::statement::Expr;

type Physical = Arc<dyn PhysicalExpr>;

/// With more rows, a join's keys are taken column by column.
const MAX_ROWS: usize = 1000;

#[derive(Clone, Copy)]
pub(super) struct Conditions<'a>(pub &'a Design);

impl Conditions<'_> {
    /// The same expression, if we have all that it needs.
    pub(super) fn exact(self, expr: &Physical) -> Option<Expr> {
        let one = |inner| self.exact(inner).map(Box::new);
        let both = |left, right| Some([self.exact(left)?, self.exact(right)?]);
        let negated = |expr, is_negated| if is_negated { Expr::Not(Box::new(expr)) } else { expr };
        Some(if let Some(column) = expr.downcast_ref::<Column>() {
            Expr::Column(self.0.field(column.name())?.index())
        } else if let Some(literal) = expr.downcast_ref::<Literal>() {
            Expr::Constant(value_of(literal.value())?)
        } else if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
            let sides = both(binary.left(), binary.right())?;
            match binary.op() {
                Operator::And => Expr::All(sides.into()),
                Operator::Or => Expr::Any(sides.into()),
                operator => Expr::Compare(comparison(operator)?, Box::new(sides)),
            }
        } else if let Some(list) = expr.downcast_ref::<InListExpr>() {
            let values = literals(list)?.into_iter().map(value_of).collect::<Option<_>>()?;
            negated(among(self.exact(list.expr())?, values), list.negated())
        } else if let Some(like) =
            expr.downcast_ref::<LikeExpr>().filter(|it| !it.case_insensitive())
        {
            negated(
                Expr::Like(Box::new(both(like.expr(), like.pattern())?), Some('\\')),
                like.negated(),
            )
        } else if let Some(test) = expr.downcast_ref::<IsNullExpr>() {
            Expr::IsMissing(one(test.arg())?)
        } else if let Some(test) = expr.downcast_ref::<IsNotNullExpr>() {
            negated(Expr::IsMissing(one(test.arg())?), true)
        } else if let Some(not) = expr.downcast_ref::<NotExpr>() {
            Expr::Not(one(not.arg())?)
        } else if let Some(cast) = expr.downcast_ref::<CastExpr>() {
            let inner = self.exact(cast.expr())?;
            let Expr::Column(field) = inner else { return None };
            let (from, to) = (self.0.fields()[field].ty(), field_type(cast.cast_type())?);
            let keeps_values = match (from, to) {
                (Type::Text | Type::Digits(_), Type::Text) => true,
                (Type::Decimal(from), Type::Decimal(to)) => from <= to,
                (_, Type::Decimal(_)) => from.is_integer(),
                _ => {
                    from.second_digits().is_some()
                        && from.second_digits() <= to.second_digits()
                        && matches!(cast.cast_type(), DataType::Timestamp(_, Some(_)))
                }
            };
            keeps_values.then_some(inner)?
        } else {
            let (Body::Expr(body), arguments) = row_function(expr)? else { return None };
            let arguments =
                arguments.iter().map(|it| self.exact(it)).collect::<Option<Vec<_>>>()?;
            let mut body = body.clone();
            substitute(&mut body, &arguments);
            body
        })
    }

    /// A condition that holds at least where this one does.
    pub(super) fn wider(self, expr: &Physical) -> Expr {
        let each =
            |parts: &mut dyn Iterator<Item = &Physical>| parts.map(|it| self.wider(it)).collect();
        let binary = expr.downcast_ref::<BinaryExpr>();
        let found = match binary.map(|binary| (binary.op(), [binary.left(), binary.right()])) {
            Some((Operator::And, sides)) => Some(Expr::All(each(&mut sides.into_iter()))),
            Some((Operator::Or, sides)) => Some(Expr::Any(each(&mut sides.into_iter()))),
            Some((operator, [left, right])) => self.exact(expr).or_else(|| {
                let how = comparison(operator)?;
                self.rising(left, how, right).or_else(|| self.rising(right, how.mirrored(), left))
            }),
            _ if let Some(filter) = expr.downcast_ref::<DynamicFilterPhysicalExpr>() => {
                filter.current().ok().map(|current| self.wider(&current))
            }
            _ if let Some(case) = expr.downcast_ref::<CaseExpr>() => {
                let results = case.when_then_expr().iter().map(|(_, result)| result);
                Some(Expr::Any(each(&mut results.chain(case.else_expr()))))
            }
            _ => self.exact(expr).or_else(|| self.listed(expr.downcast_ref::<InListExpr>()?)),
        };
        found.unwrap_or(Expr::All(Vec::new()))
    }

    /// A list of times that a function gives, or of the rows that a join on several columns looks for.
    fn listed(self, list: &InListExpr) -> Option<Expr> {
        let call = list.expr().downcast_ref::<ScalarFunctionExpr>().filter(|_| !list.negated())?;
        if call.name() != "struct" {
            let each =
                list.list().iter().map(|time| self.rising(list.expr(), Comparison::Equal, time));
            return each.collect::<Option<_>>().map(Expr::Any);
        }
        let row = |literal: &ScalarValue| {
            let ScalarValue::Struct(row) = literal else { return None };
            let member = |column| value_of(&ScalarValue::try_from_array(column, 0).ok()?);
            row.columns()
                .iter()
                .filter(|_| row.len() == 1)
                .map(|it| member(it))
                .collect::<Option<Vec<_>>>()
        };
        let rows = literals(list)?.into_iter().map(row).collect::<Option<Vec<_>>>()?;
        let known =
            call.args().iter().enumerate().filter_map(|(at, it)| Some((at, self.exact(it)?)));
        let known = Vec::from_iter(known);
        let all_among = |rows: &[Vec<Value<'static>>]| {
            let test = |(at, subject): &(usize, Expr)| {
                let values = Vec::from_iter(rows.iter().filter_map(|row| row.get(*at).cloned()));
                let missing = values
                    .iter()
                    .any(Value::is_missing)
                    .then(|| Expr::IsMissing(subject.clone().into()));
                Expr::Any([among(subject.clone(), values)].into_iter().chain(missing).collect())
            };
            Expr::All(known.iter().map(test).collect())
        };
        Some(if rows.len() > MAX_ROWS {
            all_among(&rows)
        } else {
            Expr::Any(rows.chunks(1).map(all_among).collect())
        })
    }

    /// The times for which a function that never falls, such as `date_trunc`, may compare so with a constant.
    fn rising(self, call: &Physical, how: Comparison, constant: &Physical) -> Option<Expr> {
        let (body @ (Body::Call(_, true) | Body::Arrays(_, true)), [argument]) =
            row_function(call)?
        else {
            return None;
        };
        let (Expr::Column(field), Expr::Constant(bound)) =
            (self.exact(argument)?, self.exact(constant)?)
        else {
            return None;
        };
        let (ty, zone) = (self.0.fields()[field].ty(), self.0.fields()[field].zone());
        let step = if ty == Type::Date { DAY_MS } else { 1 };
        let time =
            |n: i64| if ty == Type::Date { Value::Date(n as i32) } else { Value::DateTime(n) };
        // The function is only tried where it is sure to have a value. Beyond that nothing is narrowed.
        let (first, last) = ((FIRST_MS + 800 * DAY_MS) / step, (LAST_MS - 2 * DAY_MS) / step);
        // Milliseconds hold every year, and give the same bins as finer units.
        let tried =
            data_type(if ty == Type::Date { ty } else { Type::DateTime }, zone, Rules::General);
        let first_beyond = |is_before: fn(std::cmp::Ordering) -> bool| {
            let (mut low, mut high) = (first, last);
            while low < high {
                let middle = low.midpoint(high).min(high - 1);
                match is_before(body.if_rising(time(middle), &tried)?.compare(&bound)) {
                    true => low = middle + 1,
                    false => high = middle,
                }
            }
            // Where clocks go back it may fall for a while after all.
            let offset = |days: i64| zone.offset_ms(low * step + days * DAY_MS);
            let slack = if offset(-2) == offset(2) { 0 } else { DAY_MS / step };
            (first < low && low < last).then_some((low, slack))
        };
        use Comparison::*;
        use std::cmp::Ordering;
        let from = match how {
            Equal | GreaterOrEqual => first_beyond(Ordering::is_lt),
            Greater => first_beyond(Ordering::is_le),
            _ => None,
        };
        let before = match how {
            Equal | LessOrEqual => first_beyond(Ordering::is_le),
            Less => first_beyond(Ordering::is_lt),
            _ => None,
        };
        let test =
            |how, n| Expr::Compare(how, Box::new([Expr::Column(field), Expr::Constant(time(n))]));
        let from = from.map(|(n, slack)| test(GreaterOrEqual, n - slack));
        Some(Expr::All(
            from.into_iter().chain(before.map(|(n, slack)| test(Less, n + slack))).collect(),
        ))
    }
}

fn comparison(operator: &Operator) -> Option<Comparison> {
    COMPARISONS.iter().find(|(_, theirs)| theirs == operator).map(|(ours, _)| *ours)
}

fn literals(list: &InListExpr) -> Option<Vec<&ScalarValue>> {
    list.list().iter().map(|item| Some(item.downcast_ref::<Literal>()?.value())).collect()
}

fn among(subject: Expr, mut values: Vec<Value<'static>>) -> Expr {
    let unknown = values.iter().any(Value::is_missing).then_some(Expr::Constant(Value::Missing));
    values.retain(|value| !value.is_missing());
    values.sort_by(|a, b| a.compare(b));
    Expr::Any([Expr::In(Box::new(subject), values)].into_iter().chain(unknown).collect())
}

fn row_function(expr: &Physical) -> Option<(&Body, &[Physical])> {
    let call = expr.downcast_ref::<ScalarFunctionExpr>()?;
    Some((&call.fun().inner().downcast_ref::<RowFunction>()?.body, call.args()))
}

fn substitute(expr: &mut Expr, arguments: &[Expr]) {
    match expr {
        Expr::Column(place) => *expr = arguments[*place].clone(),
        _ => expr.children_mut().iter_mut().for_each(|child| substitute(child, arguments)),
    }
}
