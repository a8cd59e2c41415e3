//! A query whose names are resolved and whose expressions have types.
//!
//! Each `SELECT` is a scope with numbered slots. A tuple of the scope holds one row in each slot:
//! one for each item of its `FROM`, and one for the result of each aggregate, window function and
//! set-returning function. So a join copies no values, and an empty slot reads as nulls.

use std::collections::BTreeSet;
use std::sync::Arc;

use sqlparser::ast::SetOperator;

use crate::functions::{Aggregate, Function};
use crate::relations::Relation;
use crate::types::Type;
use crate::value::Value;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slot {
    pub scope: usize,
    pub index: usize,
}

pub(crate) type Slots = BTreeSet<Slot>;

pub(crate) struct Plan {
    pub columns: Vec<(String, Type)>,
    /// What it reads of the queries around it. If nothing, its rows are worked out once.
    pub reads: Slots,
    pub body: Body,
}

pub(crate) enum Body {
    Relation(&'static Relation),
    Renamed(Arc<Plan>),
    Values(Vec<Vec<Expr>>),
    /// Functions in `FROM`, side by side.
    Functions {
        calls: Vec<Expr>,
        with_ordinality: bool,
    },
    Select(Box<Select>),
    SetOperation {
        operator: SetOperator,
        all: bool,
        sides: [Arc<Plan>; 2],
    },
    /// `step` is run until it adds nothing. It finds the rows that were last added under `scope`.
    Recursion {
        scope: usize,
        all: bool,
        seed: Arc<Plan>,
        step: Arc<Plan>,
    },
    LastAdded {
        scope: usize,
    },
}

/// The fields are in the order in which they apply.
#[derive(Default)]
pub(crate) struct Select {
    pub scope: usize,
    pub slots: usize,
    pub steps: Vec<Step>,
    pub group_by: Option<Vec<Expr>>,
    pub aggregates: Vec<Aggregation>,
    pub having: Option<Expr>,
    pub windows: Vec<Window>,
    /// Set-returning functions, each with the slot for one of its results.
    pub sets: Vec<(usize, Expr)>,
    pub outputs: Vec<Expr>,
    pub order_by: Vec<SortKey>,
    pub distinct_on: Option<Vec<Expr>>,
    pub offset: Option<Expr>,
    pub limit: Option<Expr>,
}

/// Turns each tuple into any number of tuples.
pub(crate) enum Step {
    Filter(Expr),
    Scan(Scan),
    /// An outer join: a tuple of which these steps leave nothing is kept as it was.
    Optional(Vec<Step>),
}

/// Fills a slot with each row whose `keys` equal the tuple's `probes`, and that passes the filters.
pub(crate) struct Scan {
    pub slot: Slot,
    pub source: Arc<Plan>,
    pub keys: Vec<Expr>,
    pub probes: Vec<Expr>,
    pub filters: Vec<Expr>,
}

pub(crate) struct Aggregation {
    pub slot: Slot,
    pub function: Aggregate,
    pub args: Vec<Expr>,
    pub ty: Type,
    pub distinct: bool,
    pub filter: Option<Expr>,
    pub order_by: Vec<SortKey>,
}

pub(crate) struct Window {
    pub aggregation: Aggregation,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortKey>,
}

pub(crate) struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Expr {
    pub op: Op,
    pub args: Arc<[Expr]>,
    pub ty: Type,
    /// Its nodes, counting one that is shared each time.
    pub size: usize,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Op {
    Constant(Value),
    Parameter(usize),
    Column(Slot, usize),
    Cast,
    Call(&'static Function),
    And,
    Or,
    /// Conditions and results in turn, and last the result if no condition holds.
    Case,
    Coalesce,
    /// An operator between a value and the elements of an array: true for any, or for all.
    Quantified {
        operator: &'static Function,
        all: bool,
    },
    Subquery(Subquery, Arc<Plan>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Subquery {
    Scalar,
    Exists,
    Array,
    /// Whether the arguments are one of its rows.
    In,
}

impl Plan {
    pub(crate) fn new(columns: Vec<(String, Type)>, reads: Slots, body: Body) -> Arc<Plan> {
        Arc::new(Plan { columns, reads, body })
    }
}

impl PartialEq for Plan {
    fn eq(&self, other: &Plan) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Expr {
    pub(crate) fn new(op: Op, args: impl Into<Arc<[Expr]>>, ty: Type) -> Expr {
        let args = args.into();
        let size = 1 + args.iter().map(|arg| arg.size).sum::<usize>();
        Expr { op, args, ty, size }
    }

    pub(crate) fn constant(value: impl Into<Value>, ty: Type) -> Expr {
        Expr::new(Op::Constant(value.into()), [], ty)
    }

    pub(crate) fn returns_set(&self) -> bool {
        matches!(self.op, Op::Call(function) if function.signature.returns_set)
    }

    pub(crate) fn reads(&self) -> Slots {
        let mut slots: Slots = self.args.iter().flat_map(Expr::reads).collect();
        match &self.op {
            Op::Column(slot, _) => slots.extend([slot]),
            Op::Subquery(_, plan) => slots.extend(&plan.reads),
            _ => {}
        }
        slots
    }
}
