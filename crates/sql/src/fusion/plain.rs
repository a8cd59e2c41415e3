//! The operators of a plain query, on top of the scan that the key planner has chosen for it.
//!
//! Its rows come in an order that no thread's pace can change: groups by their keys, and records that
//! nothing else tells apart as they were read.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::expr_fn::{first_value, max, min};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{self as df, LogicalPlan, LogicalPlanBuilder, SortExpr};
use rowhouse_design::Design;
use rowhouse_types::Value;

use super::columns::NUMBER;
use super::operators::Translator;
use super::source::{Part, Source};
use super::term::Term;
use super::{Rules, sum};
use crate::statement::{Function, Grouping, Select};

pub(super) fn plan(source: Source, select: &Select, is_filtered: bool) -> Result<LogicalPlan> {
    let (design, parts) = (source.table.design().clone(), source.parts.clone());
    let mut steps = Steps { plan: LogicalPlanBuilder::scan("t", source.into_source(), None)? };
    let scanned = steps.columns();
    let of_part =
        |part| scanned[parts.iter().position(|own| *own == part).expect("it is read")].clone();
    let fields = Translator { rules: Rules::Plain, columns: &|field| of_part(Part::Field(field)) };
    if let Some(filter) = select.filter.as_ref().filter(|_| !is_filtered) {
        steps.plan = steps.plan.filter(fields.condition(filter))?;
    }
    let (row, mut ties) = match &select.grouping {
        Some(grouping) => {
            let row = steps.group(&design, grouping, fields)?;
            (row.clone(), row[..grouping.keys.len()].to_vec())
        }
        None => (Vec::new(), vec![of_part(Part::Place)]),
    };
    let groups = Translator { rules: Rules::Plain, columns: &|place| row[place].clone() };
    let input = if select.grouping.is_some() { groups } else { fields };
    if let Some(having) = select.grouping.iter().find_map(|grouping| grouping.having.as_ref()) {
        steps.plan = steps.plan.filter(input.condition(having))?;
    }

    let mut outputs = Vec::from_iter(select.outputs.iter().map(|expr| input.value(expr)));
    let mut keys = Vec::from_iter(select.order.iter().map(|term| input.value(&term.expr)));
    if select.distinct {
        ties.truncate(1);
        let least =
            keys.iter().chain(&ties).map(|term| (term.clone(), Box::new(min) as Box<Aggregator>));
        let mut row = steps.aggregate(outputs.clone(), least.collect())?;
        ties = row.split_off(outputs.len() + keys.len());
        keys = row.split_off(outputs.len());
        outputs = row;
        ties.extend(outputs.iter().filter(|_| select.grouping.is_some()).cloned());
    }
    let width = outputs.len();
    let row = steps.project([outputs, keys, ties].concat())?;
    let ways = select.order.iter().map(|term| (!term.descending, term.missing_first));
    let sort = row[width..].iter().zip(ways.chain(std::iter::repeat((true, true))));
    let sort =
        Vec::from_iter(sort.map(|(term, (up, missing_first))| {
            SortExpr::new(term.expr.clone(), up, missing_first)
        }));
    let [offset, limit] =
        [Some(select.offset), select.limit].map(|count| count.map(|count| count as usize));
    if !sort.is_empty() && limit != Some(0) {
        let needed = limit.and_then(|limit| limit.checked_add(select.offset as usize));
        let fetch = needed.filter(|&rows| rows < 1 << 32);
        // The builder's own sort would take the names for those of an aggregate further down.
        let input = steps.plan.build()?.into();
        steps.plan = LogicalPlan::Sort(df::Sort { expr: sort, input, fetch }).into();
    }
    if select.offset > 0 || limit.is_some() {
        steps.plan = steps.plan.limit(offset.unwrap_or(0), limit)?;
    }
    steps.project(row[..width].to_vec())?;
    steps.plan.build()
}

type Aggregator = dyn Fn(df::Expr) -> df::Expr;

struct Steps {
    plan: LogicalPlanBuilder,
}

impl Steps {
    fn columns(&self) -> Vec<Term> {
        let schema = self.plan.schema();
        let term = |(column, field): (_, &datafusion::arrow::datatypes::FieldRef)| {
            Term::new(df::Expr::Column(column), field.data_type().clone())
        };
        schema.columns().into_iter().zip(schema.fields()).map(term).collect()
    }

    fn project(&mut self, terms: Vec<Term>) -> Result<Vec<Term>> {
        let named =
            terms.iter().enumerate().map(|(at, term)| term.expr.clone().alias(format!("c{at}")));
        self.plan = self.plan.clone().project(named)?;
        let renewed = self.columns().into_iter().zip(&terms);
        Ok(renewed.map(|(new, old)| Term { is_day_number: old.is_day_number, ..new }).collect())
    }

    /// Returns the keys, and then the results. Each aggregator is given the column of its own term, and
    /// that of the n-th is called `c{n}`.
    fn aggregate(
        &mut self,
        keys: Vec<Term>,
        aggregates: Vec<(Term, Box<Aggregator>)>,
    ) -> Result<Vec<Term>> {
        let (mut arguments, mut aggregators): (Vec<_>, Vec<_>) = aggregates.into_iter().unzip();
        let results = arguments.len();
        // 1 and 1.0 are one group, which shows as one of them.
        let mixed = Vec::from_iter((0..keys.len()).filter(|&key| keys[key].ty == NUMBER));
        for &key in &mixed {
            arguments.push(keys[key].clone());
            aggregators.push(Box::new(min));
        }
        let count = keys.len();
        let mut arguments =
            self.project([arguments, keys.into_iter().map(canonical).collect()].concat())?;
        let keys = arguments.split_off(aggregators.len());
        let calls =
            aggregators.iter().zip(&arguments).map(|(call, argument)| call(argument.expr.clone()));
        self.plan = self.plan.clone().aggregate(keys.iter().map(|key| key.expr.clone()), calls)?;
        let mut row = self.columns();
        for (new, old) in row.iter_mut().zip(keys.iter().chain(&arguments)) {
            new.is_day_number = old.is_day_number && new.ty == DataType::Date32;
        }
        let shown = row.split_off(count + results);
        mixed.into_iter().zip(shown).for_each(|(key, shown)| row[key] = shown);
        Ok(row)
    }

    /// Returns the row of a group, as [`Grouping`] describes it.
    fn group(
        &mut self,
        design: &Design,
        grouping: &Grouping,
        fields: Translator<'_>,
    ) -> Result<Vec<Term>> {
        let Grouping { keys, aggregates, loose, .. } = grouping;
        let every_row = || Term::truth(df::lit(true));
        let mut calls = Vec::<(Term, Box<Aggregator>)>::new();
        for aggregate in aggregates {
            let distinct = aggregate.distinct;
            let argument =
                aggregate.argument.as_ref().map_or_else(every_row, |expr| fields.value(expr));
            let (function, argument) = match aggregate.function {
                Function::Min | Function::Max => {
                    calls.push((
                        argument,
                        Box::new(if aggregate.function == Function::Min { min } else { max }),
                    ));
                    continue;
                }
                Function::Count => {
                    (count_udaf(), if distinct { canonical(argument) } else { argument })
                }
                function => sum::of(function == Function::Avg, argument.numbered(), Rules::Plain),
            };
            let call = move |argument| {
                let call = AggregateFunction::new_udf(
                    function.clone(),
                    vec![argument],
                    distinct,
                    None,
                    vec![],
                    None,
                );
                df::Expr::AggregateFunction(call)
            };
            calls.push((argument, Box::new(call)));
        }

        // Beside a lone `min` or `max`, loose fields are those of the record that has it, as in SQLite,
        // and of several such records the lowest. Otherwise SQLite picks any record, which here would
        // let the design change the answer, so all must agree.
        let is_extreme =
            |at: &usize| matches!(aggregates[*at].function, Function::Min | Function::Max);
        let extremes = Vec::from_iter((0..aggregates.len()).filter(is_extreme));
        let values = loose.iter().map(|&field| (fields.columns)(field));
        if let [extreme] = extremes[..] {
            let by = |at: usize, up, missing_first| {
                SortExpr::new(df::col(format!("c{at}")), up, missing_first)
            };
            let first = by(extreme, aggregates[extreme].function == Function::Min, false);
            let rest = (calls.len()..).take(loose.len()).map(|at| by(at, true, true));
            let order = Vec::from_iter([first].into_iter().chain(rest));
            for value in values {
                let order = order.clone();
                calls.push((value, Box::new(move |value| first_value(value, order.clone()))));
            }
            return self.aggregate(keys.iter().map(|key| fields.value(key)).collect(), calls);
        }
        for value in values {
            let missing = Term::truth(value.expr.clone().is_null());
            calls.extend(
                [(value.clone(), min as fn(_) -> _), (value, max), (missing, max)]
                    .map(|(it, call)| (it, Box::new(call) as Box<Aggregator>)),
            );
        }
        let mut row = self.aggregate(keys.iter().map(|key| fields.value(key)).collect(), calls)?;
        let spreads = row.split_off(keys.len() + aggregates.len());
        for (&field, spread) in loose.iter().zip(spreads.chunks(3)) {
            let name = design.fields()[field].name().to_owned();
            row.push(Term::calling(("only", field), spread.to_vec(), spread[0].ty.clone(), move |spread| {
                match spread[0] == spread[1] && (spread[0].is_missing() || spread[2] != Value::Bool(true)) {
                    true => Ok(spread[0].as_ref().into_owned()),
                    false => Err(format!(
                        "`{name}` has several values in one group; add it to GROUP BY, or take min({name}) or max({name})"
                    )),
                }
            }));
        }
        Ok(row)
    }
}

/// With one form for numbers that are equal.
fn canonical(term: Term) -> Term {
    if term.ty != NUMBER {
        return term;
    }
    term.mapped(("number", "canonical"), (NUMBER, false), |number| match number {
        Value::Float(x) if number.compare(&Value::Int(*x as i64)).is_eq() => {
            Ok(Value::Int(*x as i64))
        }
        _ => Ok(number.as_ref().into_owned()),
    })
}
