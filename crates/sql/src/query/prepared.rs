//! A query that is parsed once, and run with other values each time.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use rowhouse_design::ranges::Comparison;
use rowhouse_design::{Decoder, Design, DesignExpiry, DesignExt, FieldExt, RecordKey, Unique};
use rowhouse_model::{Cell, ErrorKind, RowSink, Selection, TableName, TableVersion, Terms};
use rowhouse_table::{Catalog, Result};
use rowhouse_types::{Type, TypeExt, Value};

use super::direct::Direct;
use super::{Query, collect, prepare};
use crate::scan::{Consumer, QueryError, QueryStats};
use crate::statement::syntax::{Node, Shape};
use crate::statement::{Expr, Select, Statement, Syntax};

/// A query with a `?` for each value that is given when it runs.
pub struct Prepared<'a> {
    catalog: &'a Catalog,
    syntax: Arc<Syntax>,
    /// Known after a run, if the values are a whole key.
    get: Mutex<Option<Get>>,
}

/// A query of one record by its whole key, which needs no plan.
struct Get {
    design: Design,
    version: (TableName, Option<TableVersion>),
    select: Select,
    /// For each `?`, the field that it is the value of.
    fields: Vec<usize>,
    decoder: Decoder,
    selection: Selection,
    key: RecordKey,
}

impl<'a> Prepared<'a> {
    /// Parses a query. Its names are looked up when it runs.
    ///
    /// # Errors
    /// As [`Statement::parse`].
    #[doc(hidden)]
    pub fn new(catalog: &'a Catalog, sql: &str) -> Result<Self> {
        let syntax = Arc::new(Syntax::parse(sql).map_err(|fault| fault.in_text(sql))?);
        Ok(Prepared { catalog, syntax, get: Mutex::default() })
    }

    /// The query with these values, for its columns or its plan.
    ///
    /// # Errors
    /// As [`Statement::with_values`], or if it does not fit the tables.
    pub fn with(&self, values: &[Value<'_>]) -> Result<Query<'a>> {
        prepare(self.catalog, &Statement::of(self.syntax.clone(), values)?, None)
    }

    /// As [`Query::run`], with these values.
    ///
    /// # Errors
    /// As [`with`](Self::with) and [`Query::run`].
    pub fn run(
        &self,
        values: &[Value<'_>],
        mut sink: impl FnMut(&[Value<'_>]) -> ControlFlow<()>,
    ) -> Result<QueryStats> {
        let known = || self.get.lock().unwrap_or_else(PoisonError::into_inner);
        let mut get = known().take();
        let stats = match get
            .as_mut()
            .map(|get| get.run(self.catalog, values, &mut sink))
            .transpose()?
            .flatten()
        {
            Some(stats) => stats,
            None => {
                let query = self.with(values)?;
                get = Get::of(&query).or(get);
                query.run(sink)?
            }
        };
        *known() = get;
        Ok(stats)
    }

    /// As [`Query::rows`], with these values.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn rows(&self, values: &[Value<'_>]) -> Result<Vec<Vec<Value<'static>>>> {
        collect(|sink| self.run(values, sink))
    }
}

impl std::fmt::Debug for Prepared<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_tuple("Prepared").field(&self.syntax.text).finish()
    }
}

impl Get {
    fn of(query: &Query<'_>) -> Option<Get> {
        let super::Chosen { table, select, plan, versions } = query.chosen.as_ref()?;
        let (design, marks) = (table.design(), &query.statement.syntax.marks);
        let main = design.main();
        let written = query.statement.plain().ok()?.filter.as_ref()?;
        let (nodes, tests) = match (&written.shape, select.filter.as_ref()?) {
            (Shape::And(nodes), Expr::All(tests)) => (&nodes[..], &tests[..]),
            (_, test) => (std::slice::from_ref(written), std::slice::from_ref(test)),
        };
        let field = |((node, test), mark): ((&Node, &Expr), &usize)| match (&node.shape, test) {
            (Shape::Compare(Comparison::Equal, sides), Expr::Compare(_, bound))
                if sides[1].span.start == *mark =>
            {
                bound[0]
                    .as_field()
                    .map(|(field, _)| field)
                    .filter(|_| matches!(sides[0].shape, Shape::Name(..)))
            }
            _ => None,
        };
        let fields = nodes.iter().zip(tests).zip(marks).map(field).collect::<Option<Vec<_>>>()?;
        let mut sorted = fields.clone();
        sorted.sort_unstable();
        let is_one_row =
            main.is_self_evident() && design.table_per().is_none() && plan.route.range_count() == 1;
        let is_get = is_one_row
            && sorted == main.key_fields()
            && [nodes.len(), marks.len()] == [fields.len(); 2];
        let version = versions.iter().flatten().find(|(name, _)| name == design.table())?.clone();
        let decoder = main.decoder_of(|field| plan.fields[field]);
        (is_get && plan.order == 0 && super::direct::suffices(select, plan)).then(|| Get {
            design: design.clone(),
            version,
            select: select.clone(),
            fields,
            selection: decoder.selection().clone(),
            decoder,
            key: RecordKey::default(),
        })
    }

    /// `None` if the table has changed, or a value is not just of its field's type.
    fn run(
        &mut self,
        catalog: &Catalog,
        values: &[Value<'_>],
        sink: super::RowSink<'_>,
    ) -> Result<Option<QueryStats>> {
        let Get { design, version: (table, version), select, fields, decoder, selection, key } =
            self;
        let mut record = vec![Value::Missing; design.fields().len()];
        for (&field, value) in fields.iter().zip(values) {
            let fits = match (design.fields()[field].ty(), value) {
                (Type::Text, Value::Text(text)) => !text.is_empty(),
                (Type::Bytes, Value::Bytes(bytes)) => !bytes.is_empty(),
                (ty, Value::Int(n)) if ty.is_integer() => ty.value_at((*n).into()).is_some(),
                (Type::Date, Value::Date(_)) | (Type::DateTime, Value::DateTime(_)) => {
                    design.fields()[field].convert(value.as_ref()).is_ok()
                }
                _ => false,
            };
            if !fits || design.fields()[field].values().is_some() {
                return Ok(None);
            }
            record[field] = value.as_ref();
        }
        if values.len() != fields.len()
            || design.main().encode_key(&record, Unique::default(), key).is_err()
        {
            return Ok(None);
        }
        catalog.resources().check_stop()?;
        let store = catalog.store();
        let now = design.ttl_ms().map_or(0, |_| store.now());
        let mut found = Found {
            decoder,
            design,
            table,
            now,
            direct: Direct::new(select, sink),
            rows: 0,
            outcome: Ok(()),
        };
        let expected = [(table.clone(), *version)];
        let read = match store.read_rows_on(
            &Terms { expected: &expected, ..Terms::default() },
            table,
            &[&key.row],
            selection,
            &mut found,
        ) {
            Err(error) if error.kind() == ErrorKind::TableChanged => return Ok(None),
            read => read?,
        };
        found.outcome?;
        let mut stats = QueryStats {
            rows_read: found.rows,
            rows_returned: found.direct.returned,
            ranges: 1,
            ..Default::default()
        };
        stats += read;
        Ok(Some(stats))
    }
}

struct Found<'a> {
    decoder: &'a mut Decoder,
    design: &'a Design,
    table: &'a TableName,
    now: i64,
    direct: Direct<'a>,
    rows: u64,
    outcome: Result<(), QueryError>,
}

impl RowSink for Found<'_> {
    fn cell(&mut self, cell: &Cell<'_>) {
        if self.outcome.is_ok() {
            self.outcome = self.decoder.cell(cell, drop_record).map_err(Into::into);
        }
    }

    fn end_row(&mut self, row: &[u8]) {
        let Found { decoder, design, table, now, direct, rows, outcome } = self;
        let Ok(()) = outcome else { return };
        let decoded = decoder.end_row(row, |found| {
            *rows += 1;
            if design.expires_at(found.record, found.written).is_none_or(|expiry| expiry > *now) {
                *outcome = direct.take(table, found);
            }
        });
        *outcome = std::mem::replace(outcome, Ok(())).and(decoded.map_err(Into::into));
    }
}

/// Only a wide row has records that end before it does.
fn drop_record(_: rowhouse_design::Decoded<'_>) {}
