//! Runs a plan. Every list of rows is made whole, and paid for from the run's budget.

mod expr;
mod join;
mod select;

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use sqlparser::ast::SetOperator;

use crate::cast::cast;
use crate::catalog::Catalog;
use crate::error::{Result, fail};
use crate::plan::{Body, Expr, Plan, Scan};
use crate::types::Type;
use crate::value::{self, Row, Value};

const MAX_DEPTH: usize = 250;

pub(crate) fn query(plan: &Plan, catalog: &Catalog, parameters: &[Value]) -> Result<Rc<[Row]>> {
    let run = Run {
        catalog,
        parameters,
        depth: Cell::default(),
        results: RefCell::default(),
        sets: RefCell::default(),
        indexes: RefCell::default(),
        last_added: RefCell::default(),
    };
    run.rows(plan, &Frame::OUTERMOST)
}

/// What is worked out once is kept under the address of the part of the plan that it is for.
struct Run<'a> {
    catalog: &'a Catalog<'a>,
    parameters: &'a [Value],
    depth: Cell<usize>,
    results: RefCell<HashMap<*const Plan, Rc<[Row]>>>,
    sets: RefCell<HashMap<*const Plan, Rc<expr::Set>>>,
    indexes: RefCell<HashMap<*const Scan, Rc<join::Index>>>,
    last_added: RefCell<HashMap<usize, Rc<[Row]>>>,
}

type Tuple = Vec<Option<Row>>;

/// The current tuple of a scope, and of those around it.
#[derive(Clone, Copy)]
struct Frame<'a> {
    scope: usize,
    tuple: &'a [Option<Row>],
    outer: Option<&'a Frame<'a>>,
}

impl<'a> Frame<'a> {
    const OUTERMOST: Frame<'static> = Frame { scope: 0, tuple: &[], outer: None };

    fn at(&self, tuple: &'a [Option<Row>]) -> Frame<'a> {
        Frame { tuple, ..*self }
    }
}

impl Run<'_> {
    /// Binding bounds the depth of each expression, but a `WITH` query runs below whatever reads
    /// it.
    fn nested<T>(&self, run: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.depth.get() == MAX_DEPTH {
            fail!("54001", "the catalog query nests more than {MAX_DEPTH} deep");
        }
        self.depth.update(|depth| depth + 1);
        let result = run();
        self.depth.update(|depth| depth - 1);
        result
    }

    fn rows(&self, plan: &Plan, frame: &Frame) -> Result<Rc<[Row]>> {
        if let Some(rows) = self.results.borrow().get(&(plan as _)) {
            return Ok(rows.clone());
        }
        let rows = self.nested(|| self.body(plan, frame))?;
        self.catalog.budget.work(1 + rows.len())?;
        if plan.reads.is_empty() {
            self.results.borrow_mut().insert(plan, rows.clone());
        }
        Ok(rows)
    }

    fn body(&self, plan: &Plan, frame: &Frame) -> Result<Rc<[Row]>> {
        Ok(match &plan.body {
            Body::Relation(relation) => self.catalog.rows(relation)?.into(),
            Body::Renamed(inner) => self.rows(inner, frame)?,
            Body::Values(rows) => {
                rows.iter().map(|row| self.row(row, frame)).collect::<Result<_>>()?
            }
            Body::Functions { calls, with_ordinality } => {
                self.functions(calls, *with_ordinality, frame)?
            }
            Body::Select(select) => self.select(select, frame)?.into(),
            Body::SetOperation { operator, all, sides: [left, right] } => {
                let left = self.rows_as(left, types(plan), frame)?;
                let right = self.rows_as(right, types(plan), frame)?;
                combine(*operator, *all, left, right).into()
            }
            Body::Recursion { scope, all, seed, step } => {
                let mut rows = Vec::new();
                let mut seen = HashSet::new();
                let mut added = self.rows_as(seed, types(plan), frame)?;
                loop {
                    added.retain(|row| *all || seen.insert(row.clone()));
                    if added.is_empty() {
                        break rows.into();
                    }
                    rows.extend_from_slice(&added);
                    self.last_added.borrow_mut().insert(*scope, added.into());
                    added = self.rows_as(step, types(plan), frame)?;
                }
            }
            Body::LastAdded { scope } => {
                self.last_added.borrow().get(scope).cloned().unwrap_or_default()
            }
        })
    }

    /// The rows of a plan, cast to other types.
    fn rows_as(
        &self,
        plan: &Plan,
        targets: impl Iterator<Item = Type> + Clone,
        frame: &Frame,
    ) -> Result<Vec<Row>> {
        let convert = |row: &Row| {
            let values = row.iter().zip(types(plan).zip(targets.clone()));
            self.keep(values.map(|(it, (from, to))| cast(self.catalog, it.clone(), from, to)))
        };
        self.rows(plan, frame)?.iter().map(convert).collect()
    }

    fn functions(&self, calls: &[Expr], with_ordinality: bool, frame: &Frame) -> Result<Rc<[Row]>> {
        let results = self.row(calls, frame)?;
        let sets =
            calls.iter().zip(results.iter()).map(|(call, result)| match call.returns_set() {
                true => result.elements(),
                false => std::slice::from_ref(result),
            });
        let row = |at: usize| {
            let mut row = Vec::new();
            for (call, set) in calls.iter().zip(sets.clone()) {
                let value = set.get(at).unwrap_or(&Value::Null);
                match call.ty.numbered_element() {
                    Some(_) => {
                        row.extend([0, 1].map(|it| value.elements().get(it).cloned().into()))
                    }
                    None => row.push(value.clone()),
                }
            }
            self.keep(row.into_iter().chain(with_ordinality.then(|| (at + 1).into())).map(Ok))
        };
        (0..sets.clone().map(<[_]>::len).max().unwrap_or(0)).map(row).collect()
    }

    fn row<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>, frame: &Frame) -> Result<Row> {
        self.keep(exprs.into_iter().map(|expr| self.eval(expr, frame)))
    }

    /// Makes a row, and pays for it and for its place in a list.
    fn keep(&self, values: impl Iterator<Item = Result<Value>>) -> Result<Row> {
        let row = values.collect::<Result<Row>>()?;
        self.catalog.budget.allocate(3 * size_of::<Row>() + value::size(&row))?;
        Ok(row)
    }
}

fn types(plan: &Plan) -> impl Iterator<Item = Type> + Clone {
    plan.columns.iter().map(|column| column.1)
}

fn combine(operator: SetOperator, all: bool, mut rows: Vec<Row>, right: Vec<Row>) -> Vec<Row> {
    if operator == SetOperator::Union {
        rows.extend(right);
    } else {
        let mut counts = HashMap::<Row, usize>::new();
        right.into_iter().for_each(|row| *counts.entry(row).or_default() += 1);
        rows.retain(|row| {
            let count = counts.get_mut(row).filter(|count| **count > 0);
            let is_matched = count.map(|count| *count -= usize::from(all)).is_some();
            is_matched == (operator == SetOperator::Intersect)
        });
    }
    let mut seen = HashSet::new();
    rows.retain(|row| all || seen.insert(row.clone()));
    rows
}
