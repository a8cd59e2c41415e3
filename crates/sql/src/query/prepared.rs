//! A statement that is parsed once, and run with other values each time.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rowhouse_table::{Catalog, Result};
use rowhouse_types::Value;

use super::keyed::Keyed;
use super::{Query, RowSink, collect, plan_and_run, prepare};
use crate::scan::QueryStats;
use crate::statement::lower::Lowering;
use crate::statement::{Arguments, Kind, Parameter, ResultColumn, Statement, Syntax};
use crate::write::Put;

/// A query with a `?` for each value that is given when it runs.
pub struct Prepared<'a> {
    catalog: &'a Catalog,
    template: Template,
}

impl<'a> Prepared<'a> {
    /// Parses a query. Its names are looked up when it runs.
    ///
    /// # Errors
    /// As [`Statement::parse`].
    #[doc(hidden)]
    pub fn new(catalog: &'a Catalog, sql: &str) -> Result<Self> {
        Ok(Prepared { catalog, template: Template::of(Syntax::parse(sql, None, &[])?) })
    }

    /// The query with these values, for its columns or its plan.
    ///
    /// # Errors
    /// As [`Statement::with_values`], or if it does not fit the tables.
    pub fn with(&self, values: &[Value<'_>]) -> Result<Query<'a>> {
        prepare(self.catalog, &self.template.with(values.into())?, None)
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
        let begin = |_: &[ResultColumn]| ControlFlow::Continue(());
        if let Some(stats) = self.template.run_keyed(self.catalog, values, begin, &mut sink)? {
            return Ok(stats);
        }
        match self.catalog.store().is_local() {
            true => self.template.run(
                self.catalog,
                &self.template.with(values.into())?,
                begin,
                &mut sink,
            ),
            false => self.with(values)?.run(sink),
        }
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
        out.debug_tuple("Prepared").field(&self.template.text()).finish()
    }
}

/// A statement of any kind that lacks its values. It learns from its runs how to go without a plan.
pub struct Template {
    syntax: Arc<Syntax>,
    keyed: Mutex<Option<Box<Keyed>>>,
    put: Mutex<Option<Put>>,
    /// Its first words, by which PostgreSQL's protocol names what it did.
    verb: OnceLock<String>,
}

impl Template {
    /// Parses a statement as PostgreSQL's clients mean it: namespaces are schemas, and `public` is the
    /// default one. The parameters at the places in `intervals` are intervals.
    pub fn parse(catalog: &Catalog, sql: &str, intervals: &[usize]) -> Result<Self> {
        let is_namespace =
            |name: &str| catalog.namespaces().is_ok_and(|all| all.iter().any(|it| it == name));
        Ok(Self::of(Syntax::parse(sql, Some(&is_namespace), intervals)?))
    }

    /// As [`Statement::split`], for such statements.
    pub fn split(script: &str) -> Vec<&str> {
        crate::statement::tokens::statements(script, true)
    }

    /// Whether it is a query `FOR UPDATE`.
    pub fn is_locking(&self) -> bool {
        self.syntax.is_locking
    }

    /// For each of so many result columns, whether PostgreSQL would give its times with no zone.
    pub fn wall_clocks(&self, columns: usize) -> Vec<bool> {
        self.syntax.wall_clocks(columns)
    }

    fn of(syntax: Syntax) -> Self {
        Self {
            syntax: syntax.into(),
            keyed: Mutex::default(),
            put: Mutex::default(),
            verb: OnceLock::new(),
        }
    }

    /// The statement as it was written.
    pub fn text(&self) -> &str {
        &self.syntax.text
    }

    /// What it does.
    pub fn kind(&self) -> Kind {
        self.syntax.kind()
    }

    /// As [`Statement::is_explain`].
    pub fn is_explain(&self) -> bool {
        self.syntax.is_explain
    }

    /// Whether it is a query, or has `EXPLAIN` or `RETURNING`.
    pub fn gives_rows(&self) -> bool {
        self.kind() == Kind::Select || self.is_explain() || self.syntax.returned().is_some()
    }

    /// Such as `INSERT` or `CREATE TABLE`.
    pub fn verb(&self) -> &str {
        self.verb.get_or_init(|| self.syntax.verb())
    }

    /// The tables that it names.
    pub fn table_names(&self) -> Vec<rowhouse_model::TableName> {
        let lowering = Lowering { syntax: &self.syntax, arguments: &Arguments::default() };
        let tables = self.syntax.with_stack(|| lowering.tables());
        tables.iter().filter_map(|table| table.text.parse().ok()).collect()
    }

    /// What it takes, as far as the designs of its tables tell.
    pub fn parameters(&self, catalog: &Catalog) -> Vec<Parameter> {
        self.syntax.with_stack(|| self.syntax.infer(catalog))
    }

    /// The statement with its values, of which it may leave the last ones unused.
    pub fn with(&self, mut arguments: Arguments) -> Result<Statement> {
        if self.syntax.is_postgres {
            arguments.values.truncate(self.syntax.parameters());
        }
        Ok(Statement::of(self.syntax.clone(), arguments)?)
    }

    /// As [`run`](Self::run) for a query whose values are a key or its start, once that has been
    /// called. Otherwise it does nothing, and returns `None`.
    pub fn run_keyed(
        &self,
        catalog: &Catalog,
        values: &[Value<'_>],
        begin: impl FnOnce(&[ResultColumn]) -> ControlFlow<()>,
        sink: RowSink<'_>,
    ) -> Result<Option<QueryStats>> {
        // Another thread that runs it meanwhile makes a plan of its own.
        let Some(mut keyed) = locked(&self.keyed).take() else { return Ok(None) };
        let stats = keyed.run(catalog, values, begin, sink);
        *locked(&self.keyed) = Some(keyed);
        stats
    }

    /// Plans and runs the query [with](Self::with) some values, in a folder. `begin` gets its columns
    /// before `sink` gets any row.
    pub fn run(
        &self,
        catalog: &Catalog,
        statement: &Statement,
        begin: impl FnOnce(&[ResultColumn]) -> ControlFlow<()>,
        sink: RowSink<'_>,
    ) -> Result<QueryStats> {
        let (stats, keyed) = plan_and_run(catalog, statement, begin, sink)?;
        if let Some(keyed) = keyed {
            *locked(&self.keyed) = Some(keyed.into());
        }
        Ok(stats)
    }

    /// Carries out an `INSERT` of one new record, once it has [been carried out](Self::learn) otherwise.
    /// Says whether it has.
    pub fn put(&self, catalog: &Catalog, values: &[Value<'_>]) -> Result<bool> {
        locked(&self.put).as_ref().map_or(Ok(false), |put| put.run(catalog, values))
    }

    /// Takes note of a write that has succeeded.
    pub fn learn(&self, catalog: &Catalog, statement: &Statement) {
        if !self.syntax.marks.is_empty() {
            *locked(&self.put) = Put::of(catalog, statement);
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
