//! A query whose parameters are a key, or the start of one, and which asks nothing else.
//!
//! It reads only what it returns, whatever the values are. So its plan is kept, and a run only puts
//! other bytes into the ranges.

use std::ops::ControlFlow;
use std::sync::Arc;

use rowhouse_design::parts::Term;
use rowhouse_design::ranges::{Access, Comparison, Handling};
use rowhouse_design::{Design, DesignExt, FieldExt, RecordKey, Unique};
use rowhouse_model::{KeyRange, Rights, TableDescriptor};
use rowhouse_table::{Catalog, Result};
use rowhouse_types::{Type, Value};

use super::direct::{self, Direct};
use super::get::Get;
use super::{Chosen, RowSink};
use crate::scan::{Plan, QueryStats, Reader};
use crate::statement::syntax::{Node, Shape};
use crate::statement::{Expr, ResultColumn, Select, Statement};

pub(super) struct Keyed {
    design: Design,
    select: Select,
    plan: Plan,
    /// Each field that is given, and the place of its parameter.
    fields: Vec<(usize, usize)>,
    /// Those of the table, and of the copy that is read. The plan holds while they are the same.
    descriptors: Vec<Arc<TableDescriptor>>,
    /// The parts of the key that the fields give, and the bytes of a salt before them. `None` for all.
    prefix: Option<(std::ops::Range<usize>, usize)>,
    get: Option<Get>,
    key: RecordKey,
}

impl Keyed {
    /// For a statement that has just run on `snapshot`.
    pub(super) fn of(snapshot: &Catalog, statement: &Statement, chosen: Chosen) -> Option<Keyed> {
        let fields = parameters(statement, &chosen.select)?;
        let Chosen { table, select, plan, versions } = chosen;
        let design = table.design().clone();
        let order = &design.orders()[plan.order];
        let is_plain =
            !order.is_wide() && design.table_per().is_none() && !statement.syntax.is_locking;
        let reads_no_more = fields.iter().all(|&(field, _)| order.holds_in_key(field));
        if !is_plain || !reads_no_more || plan.own.is_some() || !direct::suffices(&select, &plan) {
            return None;
        }
        let is_given = |field| fields.iter().any(|&(own, _)| own == field);
        let prefix = match plan.route.access {
            Access::Get
                if plan.route.range_count() == 1
                    && order.key_fields().iter().all(|&it| is_given(it)) =>
            {
                None
            }
            Access::Ranges => {
                let parts = order.row_key().segments();
                let is_drawn = |term: &Term| matches!(term, Term::Salt(_) | Term::Random(_));
                let first = usize::from(is_drawn(&parts[0].term));
                let is_fixed = |&at: &usize| {
                    let term = &parts[at].term;
                    plan.route.handling[at] == Handling::Fixed(1)
                        && !is_drawn(term)
                        && term.fields().all(is_given)
                };
                let end = first + (first..parts.len()).take_while(is_fixed).count();
                let is_within = |&(field, _): &(usize, usize)| {
                    parts[first..end].iter().any(|it| it.term.whole_field() == Some(field))
                };
                let salt = if first == 1 { parts[0].width()? } else { 0 };
                Some(fields.iter().all(is_within).then_some((first..end, salt))?)
            }
            _ => return None,
        };
        let descriptor = |name| snapshot.view().descriptor(name).ok().flatten();
        let descriptors =
            [design.table(), order.table()].into_iter().map(descriptor).collect::<Option<_>>()?;
        let get = (prefix.is_none() && plan.order == 0)
            .then(|| Get::new(&design, &plan, &versions?))
            .flatten();
        let planned = plan.route.stages.clone();
        let mut keyed = Keyed {
            design,
            select,
            plan,
            fields,
            descriptors,
            prefix,
            get,
            key: RecordKey::default(),
        };
        keyed.encode(&statement.arguments.values)?;
        keyed.aim(&statement.arguments.values);
        (keyed.plan.route.stages == planned).then_some(keyed)
    }

    /// Makes the key, or its start. `None` if a value is not just of its field's type.
    fn encode(&mut self, values: &[Value<'_>]) -> Option<()> {
        let fields = self.design.fields();
        let mut record = vec![Value::Missing; fields.len()];
        for &(at, parameter) in &self.fields {
            let (field, value) = (&fields[at], values.get(parameter)?);
            let is_alike = match (field.ty(), value) {
                (Type::Text | Type::Digits(_), Value::Text(_)) | (Type::Bytes, Value::Bytes(_)) => {
                    true
                }
                (Type::Date, Value::Date(_)) => true,
                (ty, Value::DateTime(_) | Value::FineDateTime(_)) => ty.second_digits().is_some(),
                (ty, value) => ty.is_integer() && matches!(value, Value::Int(_)),
            };
            record[at] = field
                .convert(value.as_ref())
                .ok()
                .filter(|it| is_alike && it.compare(value).is_eq())?;
        }
        let order = &self.design.orders()[self.plan.order];
        match &self.prefix {
            _ if values.len() != self.fields.len() => None,
            Some((parts, _)) => {
                order.row_key().encode_parts(parts.clone(), &record, &mut self.key.row)
            }
            None => order.encode_key(&record, Unique::default(), &mut self.key).ok(),
        }
    }

    /// Puts the key into the plan, and the values into the condition.
    fn aim(&mut self, values: &[Value<'_>]) {
        for range in self.plan.route.stages.iter_mut().flatten().flat_map(|it| &mut it.ranges) {
            *range = match self.prefix {
                Some((_, salt)) => KeyRange::prefix(
                    [&range.start[..salt.min(range.start.len())], &self.key.row].concat(),
                ),
                None => KeyRange::single(&self.key.row),
            };
        }
        let test = |&(field, parameter): &(usize, usize)| {
            let value = Expr::Constant(values[parameter].as_ref().into_owned());
            Expr::Compare(Comparison::Equal, Box::new([Expr::Column(field), value]))
        };
        self.select.filter = Some(Expr::All(self.fields.iter().map(test).collect()));
    }

    /// `None`, with nothing done, if the table has changed or the values need a plan of their own.
    pub(super) fn run(
        &mut self,
        catalog: &Catalog,
        values: &[Value<'_>],
        begin: impl FnOnce(&[ResultColumn]) -> ControlFlow<()>,
        sink: RowSink<'_>,
    ) -> Result<Option<QueryStats>> {
        if self.encode(values).is_none() {
            return Ok(None);
        }
        catalog.resources().check_stop()?;
        catalog.authorize(self.design.table().as_str(), Rights::READ)?;
        super::shape::note(catalog, &self.design, &self.select, Vec::new);
        if let Some(get) = self.get.as_mut().filter(|_| !catalog.is_in_transaction()) {
            return get.run(catalog, &self.select, &self.key.row, begin, sink);
        }
        let table = std::slice::from_ref(self.design.table());
        let snapshot = catalog.snapshot_of(table);
        let view = snapshot.view();
        let is_same = |own: &Arc<TableDescriptor>| {
            view.descriptor(&own.name)
                .is_ok_and(|now| now.is_some_and(|now| Arc::ptr_eq(own, &now)))
        };
        let may_be_stale = self.plan.order > 0 && (view.is_remote() || catalog.has_journal(table));
        if !self.descriptors.iter().all(is_same) || may_be_stale || catalog.has_changed(&table[0]) {
            return Ok(None);
        }
        self.aim(values);
        self.plan.now = view.now();
        if begin(&self.select.columns).is_break() {
            return Ok(Some(QueryStats::default()));
        }
        let mut reader = Reader::new(view, &self.design, &self.select, &self.plan);
        reader.gate.stop = Some(&catalog.resources().stop);
        let mut direct = Direct::new(&self.select, sink);
        let stats = reader.read(&mut direct)?;
        Ok(Some(QueryStats { rows_returned: direct.returned, ..stats }))
    }
}

/// Each field and the place of its parameter, if the condition is `field = ?` for them all, and there
/// are no other parameters.
fn parameters(statement: &Statement, select: &Select) -> Option<Vec<(usize, usize)>> {
    let syntax = &statement.syntax;
    let written = statement.plain().ok()?.filter.as_ref()?;
    let (nodes, tests) = match (&written.shape, select.filter.as_ref()?) {
        (Shape::And(nodes), Expr::All(tests)) => (&nodes[..], &tests[..]),
        (_, test) => (std::slice::from_ref(written), std::slice::from_ref(test)),
    };
    let field = |(node, test): (&Node, &Expr)| match (&node.shape, test) {
        (Shape::Compare(Comparison::Equal, sides), Expr::Compare(_, bound))
            if matches!(sides[1].shape, Shape::Parameter(_) | Shape::Text(_) | Shape::Bytes(_))
                && let [Expr::Column(field), Expr::Constant(_)] = **bound =>
        {
            Some((field, syntax.mark_at(sides[1].span.start)?.parameter))
        }
        _ => None,
    };
    let fields = nodes.iter().zip(tests).map(field).collect::<Option<Vec<_>>>()?;
    let is_once = |at: usize| fields[..at].iter().all(|earlier| earlier.0 != fields[at].0);
    let are_all = [nodes.len(), syntax.marks.len(), syntax.parameters()] == [fields.len(); 3];
    (are_all && (0..fields.len()).all(is_once)).then_some(fields)
}
