//! Comparisons of row values and simple `CASE`s, written out as comparisons of single values.

use sqlparser::ast::{
    BinaryOperator, Expr, Ident, Query, SelectItem, SetExpr, TableFactor, UnaryOperator, Value,
};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Tokenizer;

use super::dialect::Dialect;

/// Each member repeats those before it.
const MAX_MEMBERS: usize = 32;

/// What the subquery is called that a row value is compared with.
pub(crate) const ROWS: &str = "#rows";

type Expanded<T = Expr> = Result<T, &'static str>;

pub(crate) fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) }
}

/// A tree that is no deeper than it must be. `None` if there are no parts.
pub(crate) fn joined(op: &BinaryOperator, mut parts: Vec<Expr>) -> Option<Expr> {
    if parts.len() < 2 {
        return parts.pop();
    }
    let later = parts.split_off(parts.len() / 2);
    Some(binary(joined(op, parts)?, op.clone(), joined(op, later)?))
}

pub(super) fn expand(expr: &mut Expr) -> Expanded<()> {
    *expr = match expr {
        Expr::BinaryOp { left, op, right } if matches!(**left, Expr::Tuple(_)) => {
            compared(left, op, right)?
        }
        Expr::InList { expr: subject, list, negated } if matches!(**subject, Expr::Tuple(_)) => {
            let each = list.iter().map(|row| compared(subject, &BinaryOperator::Eq, row));
            let any = joined(&BinaryOperator::Or, each.collect::<Expanded<_>>()?);
            let any = Box::new(any.ok_or("the list has no rows")?);
            if *negated {
                Expr::UnaryOp { op: UnaryOperator::Not, expr: any }
            } else {
                Expr::Nested(any)
            }
        }
        // That is, whether the comparison is true for any row of the subquery.
        Expr::InSubquery { expr: subject, subquery, .. }
            if let Expr::Tuple(members) = &**subject =>
        {
            let names = Vec::from_iter((0..members.len()).map(|at| format!("#member {at}")));
            let columns = names.iter().map(|name| Expr::Identifier(Ident::with_quote('"', name)));
            let is_equal = compared(subject, &BinaryOperator::Eq, &Expr::Tuple(columns.collect()))?;
            **subquery = selecting(is_equal, subquery, &names).ok_or("this cannot be compared")?;
            **subject = Expr::value(Value::Boolean(true));
            return Ok(());
        }
        Expr::Case { operand, conditions, .. } => {
            for (operand, when) in operand.take().into_iter().cycle().zip(conditions) {
                when.condition = binary(*operand, BinaryOperator::Eq, when.condition.clone());
            }
            return Ok(());
        }
        _ => return Ok(()),
    };
    Ok(())
}

/// `SELECT item FROM (rows) AS ROWS (names)`. What is new in it has no place in the text.
fn selecting(item: Expr, rows: &Query, names: &[String]) -> Option<Query> {
    let text = format!(r#"SELECT 1 FROM (SELECT 1) AS "{ROWS}" ("{}")"#, names.join(r#"", ""#));
    let tokens = Tokenizer::new(&Dialect::default(), &text).tokenize().ok()?;
    let mut query = *Parser::new(&Dialect::default()).with_tokens(tokens).parse_query().ok()?;
    let SetExpr::Select(select) = &mut *query.body else { return None };
    select.projection = vec![SelectItem::UnnamedExpr(item)];
    let TableFactor::Derived { subquery, .. } = &mut select.from[0].relation else { return None };
    **subquery = rows.clone();
    Some(query)
}

/// Where only `TRUE` counts, a row value `IN` a subquery is an `EXISTS`, which can be a join.
pub(crate) fn join_subqueries(condition: &mut Expr) {
    match condition {
        Expr::Nested(inner) => join_subqueries(inner),
        Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
            [left, right].into_iter().for_each(|side| join_subqueries(side));
        }
        Expr::InSubquery { subquery, negated: false, .. } => {
            if let SetExpr::Select(select) = &mut *subquery.body
                && let Some(TableFactor::Derived { alias: Some(alias), .. }) =
                    select.from.first().map(|it| &it.relation)
                && alias.name.value == ROWS
                && let SelectItem::UnnamedExpr(item) = &mut select.projection[0]
            {
                select.selection = Some(std::mem::replace(item, Expr::value(Value::Null)));
                *condition = Expr::Exists { subquery: subquery.clone(), negated: false };
            }
        }
        _ => {}
    }
}

fn compared(left: &Expr, op: &BinaryOperator, right: &Expr) -> Expanded {
    use BinaryOperator::{And, Eq, Gt, GtEq, Lt, LtEq, NotEq, Or};
    let (left, right) = match (left, right) {
        (Expr::Tuple(left), Expr::Tuple(right)) if left.len() == right.len() => (left, right),
        _ => return Err("a row value is compared only with one of as many values"),
    };
    if left.len() > MAX_MEMBERS {
        return Err("this row value is too long");
    }
    let pair =
        |at: usize, op: &BinaryOperator| binary(left[at].clone(), op.clone(), right[at].clone());
    let places = 0..left.len();
    let decided_at = |at: usize, strict: &BinaryOperator| {
        let last = pair(at, if at + 1 == left.len() { op } else { strict });
        joined(&And, (0..at).map(|before| pair(before, &Eq)).chain([last]).collect())
    };
    let expanded = match op {
        Eq => joined(&And, places.map(|at| pair(at, op)).collect()),
        NotEq => joined(&Or, places.map(|at| pair(at, op)).collect()),
        Gt | GtEq => joined(&Or, places.filter_map(|at| decided_at(at, &Gt)).collect()),
        Lt | LtEq => joined(&Or, places.filter_map(|at| decided_at(at, &Lt)).collect()),
        _ => None,
    };
    expanded.map(|it| Expr::Nested(Box::new(it))).ok_or("row values can only be compared")
}
