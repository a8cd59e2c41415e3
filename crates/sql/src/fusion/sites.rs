//! The places in a query whose meaning is ours to give, and depends on types that only DataFusion knows.
//!
//! Its planner shows an extension the types at just one kind of place, a binary operator. So a site is
//! written as one: a call with its inputs on the left, and its number on the right.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{self as df, binary_expr};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use rowhouse_design::{Field, FieldExt};
use rowhouse_types::{TimeFormat, Type, Value};
use sqlparser::ast::BinaryOperator;

use super::calls::{Call, Clock};
use super::columns::{field_type, is_foreign, value_of, zone_of};
use super::operators::Translator;
use super::term::Term;
use super::width::Width;
use super::{Rules, error, functions, intervals};
use crate::statement::bind::Binder;
use crate::statement::coerce::{Kind, Typed};
use crate::statement::syntax::{Node, Shape};
use crate::statement::{Expr, Fault, Operator, Statement};

/// The name of the function that holds a site's inputs, and of its operator.
pub(super) const INPUTS: &str = "#";

#[derive(Debug)]
pub(super) struct Site {
    pub rule: Rule,
    pub how: Use,
    pub inputs: Vec<Input>,
    pub span: Range<usize>,
}

#[derive(Debug)]
pub(super) enum Rule {
    Operators(Node),
    Call(Call),
    /// Its one input is DataFusion's, and may need mending.
    Native,
}

impl Rule {
    pub(super) fn lone(span: &Range<usize>) -> Rule {
        Rule::Operators(Node { shape: Shape::Input(0), span: span.clone() })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Use {
    Value,
    /// A period is grouped by its number, which is what comparisons and its text are made from.
    Key,
    Condition,
    /// Of `LIMIT` or `OFFSET`.
    Count,
}

#[derive(Debug)]
pub(super) struct Input {
    pub origin: Option<Field>,
    pub is_field: bool,
}

#[derive(Debug)]
pub(super) struct Sites {
    pub statement: Statement,
    pub sites: Vec<Site>,
    pub clock: Clock,
    pub width: Arc<Width>,
}

impl ExprPlanner for Sites {
    fn plan_binary_op(
        &self,
        raw: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        // A function that is called by another name than its own comes with an alias.
        match (RawBinaryExpr { left: raw.left.unalias(), ..raw }) {
            RawBinaryExpr {
                op: BinaryOperator::Custom(_),
                left: df::Expr::ScalarFunction(inputs),
                right: df::Expr::Literal(ScalarValue::Int64(Some(number)), _),
            } => self
                .plan(&self.sites[number as usize], inputs.args, schema)
                .map(PlannerResult::Planned),
            other => Ok(PlannerResult::Original(other)),
        }
    }
}

impl Sites {
    fn plan(&self, site: &Site, mut inputs: Vec<df::Expr>, schema: &DFSchema) -> Result<df::Expr> {
        let fail = |fault: Fault| error::of(self.statement.error(fault).into());
        let terms = |inputs: Vec<df::Expr>| {
            inputs
                .into_iter()
                .map(|input| Term::typed(input, schema).and_then(folded))
                .collect::<Result<Vec<_>>>()
        };
        match &site.rule {
            Rule::Native => functions::mend(self.width.guard(inputs.remove(0).unalias()), schema),
            Rule::Call(call) => match call.term(terms(inputs)?, &self.clock) {
                Ok(term) => Ok(folded(term)?.expr),
                Err(message) => Err(fail(Fault::new(&site.span, message))),
            },
            Rule::Operators(node) => self.operators(site, node, &terms(inputs)?).map_err(fail),
        }
    }

    fn operators(&self, site: &Site, node: &Node, terms: &[Term]) -> Result<df::Expr, Fault> {
        let format = |(term, input): (&Term, &Input)| match &input.origin {
            Some(field) => field.time_format().clone(),
            None => TimeFormat { zone: zone_of(&term.ty), ..TimeFormat::default() },
        };
        let formats = Vec::from_iter(terms.iter().zip(&site.inputs).map(format));
        let typed = |(place, term): (usize, &Term)| {
            let Input { origin, is_field } = &site.inputs[place];
            let ty = field_type(&term.ty).map(|own| match origin.as_ref().map(Field::ty) {
                Some(digits @ Type::Digits(_)) => digits,
                _ => own,
            });
            let kind = ty.map_or(Kind::Unknown, |ty| Kind::new(ty, &formats[place]));
            let constant = term.expr.as_literal().and_then(value_of);
            let exact = if let Some(Value::Int(n)) = constant { Some(n.into()) } else { None };
            let expr = constant.map_or(Expr::Column(place), Expr::Constant);
            Typed { is_field: *is_field, exact, ..Typed::new(expr, kind, &site.span) }
        };
        let mut binder = Binder::over(terms.iter().enumerate().map(typed).collect());
        let translator =
            Translator { rules: Rules::General, columns: &|place| terms[place].clone() };
        let mut operand = |node: &Node| match node.shape {
            Shape::Input(place) => Ok(terms[place].clone()),
            _ => Ok::<_, Fault>(translator.value(&binder.bind(node)?.shown())),
        };
        let native = match &node.shape {
            Shape::Arithmetic(operator, sides) => {
                self.calculated(*operator, [operand(&sides[0])?, operand(&sides[1])?])
            }
            Shape::Negate(inner) => {
                Some(operand(inner)?).filter(|it| is_foreign(&it.ty)).map(|it| -it.expr)
            }
            _ => None,
        };
        Ok(match site.how {
            _ if let Some(native) = native => native,
            Use::Value => translator.value(&binder.bind(node)?.shown()).expr,
            Use::Key => translator.value(&binder.bind(node)?.expr).expr,
            Use::Condition => translator.condition(&binder.condition(node)?),
            Use::Count => match binder.bind(node)?.expr {
                Expr::Constant(Value::Int(count)) => {
                    df::lit(ScalarValue::Int64(Some(count).filter(|&it| it >= 0)))
                }
                Expr::Constant(Value::Missing) => df::lit(ScalarValue::Int64(None)),
                _ => return Err(Fault::new(&site.span, "LIMIT and OFFSET take a whole number")),
            },
        })
    }

    /// Arithmetic that our own lacks: on times and intervals, and the remainder of a fraction.
    fn calculated(&self, operator: Operator, sides: [Term; 2]) -> Option<df::Expr> {
        let has = |test: fn(&DataType) -> bool| sides.iter().any(|side| test(&side.ty));
        let is_fraction = |ty: &DataType| ty.is_numeric() && !ty.is_integer();
        if operator == Operator::Remainder
            && has(is_fraction)
            && sides.iter().all(|it| it.ty.is_numeric())
        {
            let [left, right] = sides;
            return df::when(right.expr.clone().not_eq(df::lit(0)), left.expr % right.expr)
                .end()
                .ok();
        }
        if !has(DataType::is_temporal) {
            return None;
        }
        let has_instant = has(|ty| matches!(ty, DataType::Timestamp(..)) || is_foreign(ty));
        let finest = sides
            .iter()
            .map(|it| &it.ty)
            .filter(|ty| matches!(ty, DataType::Timestamp(..)))
            .max_by_key(|ty| match ty {
                DataType::Timestamp(unit, _) => *unit,
                _ => TimeUnit::Second,
            });
        let finest = finest.cloned();
        let clock =
            Clock { zone: finest.as_ref().map_or(self.clock.zone.clone(), zone_of), ..self.clock };
        let [left, right] = sides.map(|side| {
            let is_time = has_instant && matches!(side.ty, DataType::Date32 | DataType::Utf8View);
            let side = if is_time {
                Call::TO_TIME.term(vec![side.clone()], &clock).unwrap_or(side)
            } else {
                side
            };
            match (&side.ty, &finest) {
                (DataType::Timestamp(..), Some(finest)) => side.cast(finest.clone()),
                _ => side,
            }
        });
        if let Some(own) = intervals::calculated(operator, &left, &right) {
            return Some(own.expr);
        }
        let operator = match operator {
            Operator::Add => df::Operator::Plus,
            Operator::Subtract => df::Operator::Minus,
            Operator::Multiply => df::Operator::Multiply,
            Operator::Divide => df::Operator::Divide,
            Operator::Remainder => df::Operator::Modulo,
        };
        Some(binary_expr(left.expr, operator, right.expr))
    }
}

/// As a literal, if no row can change it.
pub(super) fn folded(term: Term) -> Result<Term> {
    use df::Expr::*;
    let varies = |part: &df::Expr| {
        let is_of_rows = matches!(
            part,
            Column(_) | OuterReferenceColumn(..) | AggregateFunction(_) | WindowFunction(_)
        );
        Ok(is_of_rows
            || part.is_volatile_node()
            || matches!(part, ScalarSubquery(_) | Exists(_) | InSubquery(_) | SetComparison(_)))
    };
    if matches!(term.expr, Literal(..)) || term.expr.exists(varies)? {
        return Ok(term);
    }
    let schema = Arc::new(DFSchema::empty());
    let simplifier =
        ExprSimplifier::new(SimplifyContext::builder().with_schema(schema.clone()).build());
    // One that fails may be in a branch that is never taken.
    let simple =
        simplifier.coerce(term.expr.clone(), &schema).and_then(|expr| simplifier.simplify(expr));
    Ok(simple.map_or(term.clone(), |expr| Term { expr, ..term }))
}
