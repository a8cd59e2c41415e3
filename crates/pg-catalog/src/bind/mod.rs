//! Turns a parsed query into a plan: resolves its names, gives its expressions types, and refuses
//! what cannot be run.

mod call;
mod expr;
mod from;
mod joins;
mod query;
mod select;
mod typing;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use sqlparser::ast;

use crate::error::{Result, fail, unsupported};
use crate::plan::{Body, Expr, Op, Plan, Select, Slot, Slots};
use crate::relations::Relation;
use crate::syntax;
use crate::types::Type;

const MAX_DEPTH: usize = 100;
/// Queries, and the items of their `FROM`.
const MAX_PARTS: usize = 400;
const MAX_NODES: usize = 20_000;
const MAX_TOTAL_NODES: usize = 1_000_000;
const MAX_COLUMNS: usize = 1664;

/// The plan, and the types of its parameters.
pub(crate) fn query(query: &ast::Query) -> Result<(Arc<Plan>, Vec<Type>)> {
    let mut binder = Binder::default();
    let plan = binder.query(query)?;
    Ok((plan, binder.parameters.into_iter().map(Type::or_text).collect()))
}

/// Every query shares one plan of a relation, so a run works out its rows once.
fn relation(relation: &'static Relation) -> Result<Arc<Plan>> {
    static PLANS: Mutex<BTreeMap<u32, Arc<Plan>>> = Mutex::new(BTreeMap::new());
    let plans = || PLANS.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    if let Some(plan) = plans().get(&relation.oid) {
        return Ok(plan.clone());
    }
    let plan = match &relation.query {
        Some(sql) => {
            Binder { sees_sources: true, ..Binder::default() }.query(&*syntax::parse(sql)?)?
        }
        None => Plan::new(relation.columns.clone(), Slots::new(), Body::Relation(relation)),
    };
    Ok(plans().entry(relation.oid).or_insert(plan).clone())
}

#[derive(Default)]
struct Binder {
    /// The `SELECT`s that are being bound, innermost last. An inner one has the higher number.
    scopes: Vec<Scope>,
    ctes: Vec<(String, Arc<Plan>)>,
    /// `UNKNOWN` until a use gives one a type.
    parameters: Vec<Type>,
    allowed: Allowed,
    sees_sources: bool,
    parts: usize,
    nodes: usize,
    depth: usize,
}

#[derive(Default)]
struct Scope {
    select: Select,
    fields: Vec<Field>,
    /// The fields before this one belong to other items of the `FROM`, and are out of sight.
    first_visible: usize,
    reads: Slots,
}

/// A column that a name can refer to.
#[derive(Clone)]
struct Field {
    table: Option<String>,
    name: String,
    expr: Expr,
    /// A `USING` has merged it with another, so it is found only behind its table's name.
    is_merged: bool,
}

/// What an expression may hold. Each allows those before it.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Allowed {
    #[default]
    Scalars,
    Aggregates,
    Windows,
    Sets,
}

impl Binder {
    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("only the parts of a SELECT ask for its scope")
    }

    /// Counts a part of the query, and gives it a number.
    fn part(&mut self) -> Result<usize> {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            fail!("54001", "the catalog query has more than {MAX_PARTS} subqueries and relations");
        }
        Ok(self.parts)
    }

    /// Counts a use of an expression. A short query can make a large one, as `BETWEEN` repeats a
    /// side.
    fn counted(&mut self, expr: Expr) -> Result<Expr> {
        self.nodes += expr.size;
        if expr.size > MAX_NODES || self.nodes > MAX_TOTAL_NODES {
            fail!("54001", "the expressions of the catalog query are too large");
        }
        Ok(expr)
    }

    fn new_slot(&mut self) -> Slot {
        let select = &mut self.scope().select;
        select.slots += 1;
        Slot { scope: select.scope, index: select.slots - 1 }
    }

    /// Tells the scopes that they read these slots of the scopes around them.
    fn note(&mut self, reads: &Slots) {
        for scope in &mut self.scopes {
            scope.reads.extend(reads.iter().filter(|slot| slot.scope < scope.select.scope));
        }
    }

    /// Binds something nested, which may hold what is `allowed`.
    fn nested<T>(
        &mut self,
        allowed: Allowed,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.depth == MAX_DEPTH {
            fail!("54001", "the catalog query nests more than {MAX_DEPTH} deep");
        }
        let outer = std::mem::replace(&mut self.allowed, allowed);
        self.depth += 1;
        let bound = bind(self);
        self.depth -= 1;
        self.allowed = outer;
        bound
    }

    /// Binds something that sees the scope's fields only from `first` on.
    fn seeing<T>(&mut self, first: usize, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.scope().first_visible, first);
        let bound = self.nested(Allowed::Scalars, bind)?;
        self.scope().first_visible = outer;
        Ok(bound)
    }

    /// The column in the innermost scope that has one of this name.
    fn column(&mut self, table: Option<&str>, name: &str) -> Result<Expr> {
        for scope in self.scopes.iter().rev() {
            let mut fields = scope.visible(table).filter(|field| field.name == name);
            match (fields.next().map(|field| field.expr.clone()), fields.next()) {
                (Some(_), Some(_)) => fail!("42702", "column reference \"{name}\" is ambiguous"),
                (Some(expr), None) => {
                    drop(fields);
                    self.note(&expr.reads());
                    return Ok(expr);
                }
                (None, _) => {}
            }
            if let Some(table) = table.filter(|_| scope.visible(table).next().is_some()) {
                fail!("42703", "column {table}.{name} does not exist");
            }
        }
        match table {
            Some(table) => fail!("42P01", "missing FROM-clause entry for table \"{table}\""),
            None if self.scopes.iter().any(|it| it.visible(Some(name)).next().is_some()) => {
                unsupported!("a whole row, such as \"{name}\",")
            }
            None => fail!("42703", "column \"{name}\" does not exist"),
        }
    }
}

impl Scope {
    fn visible(&self, table: Option<&str>) -> impl Iterator<Item = &Field> {
        self.fields[self.first_visible..].iter().filter(move |field| match table {
            Some(_) => field.table.as_deref() == table,
            None => !field.is_merged,
        })
    }
}

fn column(slot: Slot, position: usize, ty: Type) -> Expr {
    Expr::new(Op::Column(slot, position), [], ty)
}
