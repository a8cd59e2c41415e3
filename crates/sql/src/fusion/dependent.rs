//! A subquery as a function of the values that it takes from the outer query.
//!
//! For each different set of them it is planned and run as if they were constants. So the key planner
//! narrows its scans, and a `LIMIT` stops them.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::atomic::{self, AtomicU64};
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::{ArrayRef, RecordBatch, StructArray, new_empty_array};
use datafusion::arrow::compute::{cast, concat_batches};
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{Column, DFSchema, Result, ScalarValue, plan_err};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{self as df, Expr, LogicalPlan, LogicalPlanBuilder, Operator};

use super::planner::Planner;
use super::term::Term;
use super::{error, run};
use crate::scan::Explanation;

pub(super) const SEVERAL_ROWS: &str = "a subquery that stands for a value gave several rows; add an aggregate, or ORDER BY and LIMIT 1";

/// Earlier answers are forgotten once they take more.
const KEPT_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Exists,
    Value,
    /// Whether a subject compares so with any of its values.
    Any(Operator),
    /// All of them, as a list of structs.
    Rows,
}

pub(super) struct Dependent {
    planner: Arc<Planner>,
    plan: LogicalPlan,
    wanted: Wanted,
    parameters: Vec<(FieldRef, Column)>,
    /// By the parameters' values. For `Any` it is every different value, in order, and else just one.
    answers: Mutex<HashMap<Vec<ScalarValue>, Vec<ScalarValue>>>,
    memory: MemoryReservation,
}

/// The columns that a subquery takes from outside itself, at any depth.
pub(super) fn outer_columns(plan: &LogicalPlan) -> Vec<(FieldRef, Column)> {
    let mut found = Vec::<(FieldRef, Column)>::new();
    let mut visit = |part: &Expr| {
        if let Expr::OuterReferenceColumn(field, column) = part
            && found.iter().all(|(_, known)| known != column)
        {
            found.push((field.clone(), column.clone()));
        }
        Ok(TreeNodeRecursion::Continue)
    };
    let _ = plan.apply_with_subqueries(|node| node.apply_expressions(|it| it.apply(&mut visit)));
    let _ = plan.apply_with_subqueries(|node| {
        found.retain(|(_, column)| !node.schema().has_column(column));
        Ok(TreeNodeRecursion::Continue)
    });
    found
}

impl Dependent {
    pub(super) fn new(
        planner: &Arc<Planner>,
        plan: &LogicalPlan,
        wanted: Wanted,
        outer: &DFSchema,
    ) -> Result<Arc<Dependent>> {
        let parameters = outer_columns(plan);
        if let Some((field, _)) = parameters.iter().find(|(_, column)| !outer.has_column(column)) {
            return plan_err!(
                "a subquery cannot use `{}` here; is it missing from a GROUP BY?",
                field.name()
            );
        }
        let rows = LogicalPlanBuilder::from(plan.clone());
        let rows = match wanted {
            Wanted::Exists => rows.project([df::lit(true)])?.limit(0, Some(1))?,
            Wanted::Value => rows.limit(0, Some(2))?,
            Wanted::Any(_) => rows.distinct()?,
            Wanted::Rows => rows,
        };
        let pool = &planner.state.runtime_env().memory_pool;
        Ok(Arc::new(Dependent {
            planner: planner.clone(),
            plan: rows.build()?,
            wanted,
            parameters,
            answers: Mutex::default(),
            memory: MemoryConsumer::new("subquery").register(pool),
        }))
    }

    fn returns(&self) -> DataType {
        let fields = self.plan.schema().fields();
        match self.wanted {
            Wanted::Exists | Wanted::Any(_) => DataType::Boolean,
            Wanted::Value => fields[0].data_type().clone(),
            Wanted::Rows => {
                let nullable = fields.iter().map(|it| (**it).clone().with_nullable(true));
                DataType::new_list(DataType::Struct(nullable.collect()), true)
            }
        }
    }

    pub(super) fn call(self: Arc<Self>, subject: Option<Expr>) -> Expr {
        static CALLS: AtomicU64 = AtomicU64::new(0);
        let identity = ("subquery", CALLS.fetch_add(1, atomic::Ordering::Relaxed));
        let columns = self.parameters.iter().map(|(_, column)| Expr::Column(column.clone()));
        let arguments = columns.chain(subject).collect();
        Term::on_arrays(identity, arguments, self.returns(), move |arrays| {
            run::blocking(|| self.answer_all(arrays))
        })
        .expr
    }

    fn answer_all(&self, arrays: &[ArrayRef]) -> Result<ArrayRef> {
        let subjects = match (self.wanted, arrays) {
            (Wanted::Any(_), [.., last]) => cast(last, self.plan.schema().field(0).data_type())?,
            _ => arrays[0].clone(),
        };
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        let mut results = Vec::with_capacity(subjects.len());
        for row in 0..subjects.len() {
            let own = arrays[..self.parameters.len()].iter();
            let key =
                own.map(|it| ScalarValue::try_from_array(it, row)).collect::<Result<Vec<_>>>()?;
            if !answers.contains_key(&key) {
                if self.memory.size() > KEPT_BYTES {
                    answers.clear();
                    self.memory.free();
                }
                self.memory.try_grow(ScalarValue::size_of_vec(&key))?;
                answers.insert(key.clone(), self.answer(&key)?);
            }
            results.push(match (self.wanted, &answers[&key]) {
                (Wanted::Any(how), values) => {
                    any(&ScalarValue::try_from_array(&subjects, row)?, how, values).into()
                }
                (_, values) => values[0].clone(),
            });
        }
        match results.is_empty() {
            true => Ok(new_empty_array(&self.returns())),
            false => ScalarValue::iter_to_array(results),
        }
    }

    fn answer(&self, parameters: &[ScalarValue]) -> Result<Vec<ScalarValue>> {
        let Planner { state, run } = &*self.planner;
        let plan = self.planner.operators(self.given(parameters)?)?;
        let (schema, mut batches, held) = (plan.schema(), Vec::new(), self.memory.new_empty());
        run.batches(plan, state.task_ctx(), &mut |batch| {
            held.try_grow(batch.get_array_memory_size())?;
            batches.push(batch);
            Ok(ControlFlow::Continue(()))
        })?;
        let rows: RecordBatch = concat_batches(&schema, &batches)?;
        self.memory.try_grow(rows.num_rows() * size_of::<ScalarValue>())?;
        let value = |row| ScalarValue::try_from_array(rows.column(0), row);
        let mut values = match (self.wanted, rows.num_rows(), self.returns()) {
            (Wanted::Exists, count, _) => vec![(count > 0).into()],
            (Wanted::Value, 0, ty) => vec![ScalarValue::try_new_null(&ty)?],
            (Wanted::Value, 2.., _) => return Err(error::compute(SEVERAL_ROWS)),
            (Wanted::Rows, _, DataType::List(item)) => {
                let structs = cast(&StructArray::from(rows), item.data_type())?;
                vec![SingleRowListArrayBuilder::new(structs).build_list_scalar().compacted()]
            }
            (_, count, _) => (0..count).map(value).collect::<Result<_>>()?,
        };
        values.sort_unstable_by(order);
        self.memory.try_grow(values.iter().map(|it| it.size() - size_of_val(it)).sum())?;
        Ok(values)
    }

    /// Its plan for these values of the parameters.
    fn given(&self, values: &[ScalarValue]) -> Result<LogicalPlan> {
        let constant = |part: Expr| {
            let Expr::OuterReferenceColumn(_, column) = &part else {
                return Ok(Transformed::no(part));
            };
            Ok(match self.parameters.iter().position(|(_, own)| own == column) {
                Some(at) => Transformed::yes(df::lit(values[at].clone())),
                None => Transformed::no(part),
            })
        };
        let plan = self.plan.clone().transform_up_with_subqueries(|node| {
            let names = NamePreserver::new(&node);
            node.map_expressions(|expr| {
                let name = names.save(&expr);
                Ok(expr.transform(constant)?.update_data(|expr| name.restore(expr)))
            })
        });
        Ok(plan?.data)
    }

    pub(super) fn explain(&self) -> Result<Vec<Explanation>> {
        let example = |(field, _): &(FieldRef, Column)| {
            let ty = field.data_type();
            ScalarValue::from("1").cast_to(ty).or_else(|_| ScalarValue::new_default(ty))
        };
        let examples = self.parameters.iter().map(example).collect::<Result<Vec<_>>>()?;
        let mut reads = self.planner.explain(self.given(&examples)?)?;
        let note = "This is read for each different value that the subquery takes from the outer query. \
                    The ranges are those of an example.";
        for read in reads.iter_mut().filter(|_| !examples.is_empty()) {
            read.notes.push(note.to_owned());
        }
        Ok(reads)
    }
}

/// `NULL` is first.
fn order(a: &ScalarValue, b: &ScalarValue) -> Ordering {
    a.partial_cmp(b).unwrap_or(Ordering::Equal)
}

/// `subject how ANY (values)`, which are in order and all differ.
fn any(subject: &ScalarValue, how: Operator, values: &[ScalarValue]) -> Option<bool> {
    let present = &values[values.iter().take_while(|it| it.is_null()).count()..];
    let holds = |value: &ScalarValue| match order(subject, value) {
        Ordering::Less => matches!(how, Operator::Lt | Operator::LtEq | Operator::NotEq),
        Ordering::Greater => matches!(how, Operator::Gt | Operator::GtEq | Operator::NotEq),
        Ordering::Equal => matches!(how, Operator::LtEq | Operator::GtEq),
    };
    let is_found = match how {
        _ if subject.is_null() => return values.is_empty().then_some(false),
        Operator::Eq => present.binary_search_by(|value| order(value, subject)).is_ok(),
        _ => [present.first(), present.last()].into_iter().flatten().any(holds),
    };
    (is_found || present.len() == values.len()).then_some(is_found)
}
