//! `UPDATE`, `DELETE` and `TRUNCATE`.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use rowhouse_design::{Design, DesignExt, Unique};
use rowhouse_table::{Counts, Error, Reason, Result, TableErrorExt, Writer, WriterExt};
use rowhouse_types::Value;
use sqlparser::ast;

use super::values::{Assignment, writable};
use super::{Record, Write, Written, identity, owned, queries, unpacked_unique};
use crate::fusion::{Planned, quoted};
use crate::query::{Chosen, Moment};
use crate::scan::QueryError;
use crate::statement::bind::{Binder, without_aggregates};
use crate::statement::{Expr, Statement};

/// Takes a record, its `unique()` part, and the values that were worked out for it.
type Found<'a> = &'a mut dyn FnMut(&[Value<'_>], Unique, &[Value<'_>]) -> Result<()>;

impl Write<'_> {
    pub(super) fn truncate(self, truncate: &ast::Truncate) -> Result<Written> {
        self.refuse_any(&[
            (
                truncate.table_names.len() > 1 && !self.catalog.is_in_transaction(),
                "TRUNCATE of several tables",
            ),
            (truncate.partitions.is_some() || truncate.if_exists, "this form of TRUNCATE"),
        ])?;
        let mut written = Written::default();
        for table in self.statement.tables.iter().map(|name| &name.text) {
            match super::execute(
                self.catalog,
                &Statement::parse(&format!("DELETE FROM {}", quoted(table)))?,
            ) {
                Err(error) if error.reason() == Reason::TooLarge => {
                    self.catalog.replace_by_empty(table)?
                }
                deleted => written.counts += deleted?.counts,
            }
        }
        Ok(written)
    }

    pub(super) fn delete(self, delete: &ast::Delete) -> Result<Written> {
        let (ast::FromTable::WithFromKeyword(from) | ast::FromTable::WithoutKeyword(from)) =
            &delete.from;
        self.refuse_any(&[
            (
                delete.limit.is_some() || !delete.order_by.is_empty(),
                "ORDER BY or LIMIT in a DELETE",
            ),
            (
                !delete.tables.is_empty() || from.len() > 1 || !from[0].joins.is_empty(),
                "a DELETE from several tables",
            ),
            (matches!(delete.from, ast::FromTable::WithoutKeyword(_)), "a DELETE without FROM"),
        ])?;
        let table = self.statement.table();
        let is_plain =
            || self.catalog.table(table).is_ok_and(|it| self.statement.bind(it.design()).is_ok());
        if delete.returning.is_none() && is_plain() {
            // Each record is tested again at the commit, so other writers need not wait.
            let counts = self.catalog.delete_where(table, |delete| {
                let moment = self.moment()?;
                let changed = || {
                    Error::refused(
                        format!("the table `{table}` was changed meanwhile"),
                        "run this again",
                    )
                };
                let chosen = Chosen::new(&moment, self.statement)?.ok_or_else(changed)?;
                for_each_record(&chosen, &moment, delete)?;
                let filter = chosen.select.filter;
                Ok(Box::new(move |record| {
                    filter.as_ref().is_none_or(|it| it.test(record) == Ok(Some(true)))
                }))
            })?;
            return Ok(Written { counts, records: counts.deleted, ..Written::default() });
        }
        let mut writer = self.exclusive_writer()?;
        let design = writer.table().design().clone();
        let (mut deleted, kept) = (Vec::new(), self.kept());
        self.search(&design, &[], &mut |record, unique, _| {
            delete.returning.iter().try_for_each(|_| kept.count(record))?;
            deleted.extend(delete.returning.as_ref().map(|_| owned(record)));
            writer.vacate(record, unique)
        })?;
        let written = self.returning(&design, Some(&queries::target(self.statement)), &deleted)?;
        writer.commit().map(|counts| Written { counts, records: counts.deleted, ..written })
    }

    pub(super) fn update(self, update: &ast::Update) -> Result<Written> {
        self.refuse_any(&[
            (
                update.limit.is_some() || !update.order_by.is_empty(),
                "ORDER BY or LIMIT in an UPDATE",
            ),
            (update.or.is_some(), "UPDATE OR"),
            (!update.table.joins.is_empty(), "an UPDATE of several tables"),
        ])?;
        let mut changes = Changes::new(self.exclusive_writer()?);
        let design = changes.writer.table().design().clone();
        let assignments = self.assignments(&design, &update.assignments)?;
        let (mut updated, kept) = (Vec::new(), self.kept());
        self.search(&design, &assignments, &mut |old, unique, computed| {
            let new = self.assigned(old, &design, &assignments, computed)?;
            changes.replace(old, unique, &new)?;
            update.returning.iter().try_for_each(|_| kept.count(&new))?;
            updated.extend(update.returning.as_ref().map(|_| new));
            Ok(())
        })?;
        let written = self.returning(&design, Some(&queries::target(self.statement)), &updated)?;
        let counts = changes.commit()?;
        Ok(Written { counts, records: counts.replaced + counts.unchanged, ..written })
    }

    pub(super) fn exclusive_writer(&self) -> Result<Writer<'_>> {
        let writer = self.catalog.writer(self.statement.table())?;
        writer.exclude_others().map(|()| writer)
    }

    /// Finds each record once.
    fn search(
        self,
        design: &Design,
        assignments: &[Assignment<'_>],
        found: Found<'_>,
    ) -> Result<()> {
        let moment = self.moment()?;
        let computed = || assignments.iter().filter(|it| it.constant.is_none()).map(|it| it.expr);
        let mut binder = Binder::of(self.statement, design);
        let plain = |expr| {
            let node = self.statement.lowering().node(expr).ok()?;
            let bound = binder.bind(&node).ok()?.shown();
            without_aggregates(&bound, &node.span, "").ok().map(|()| bound)
        };
        if let Some(exprs) = computed().map(plain).collect::<Option<Vec<Expr>>>()
            && let Some(chosen) = Chosen::new(&moment, self.statement)?
        {
            return for_each_record(&chosen, &moment, &mut |record| {
                let values =
                    exprs.iter().map(|expr| expr.eval(record)).collect::<Result<Vec<_>, _>>();
                found(record, record.unique, &values.map_err(QueryError::from)?)
            });
        }
        let query = queries::search_with(self.statement, computed().cloned())
            .expect("it is an UPDATE or a DELETE");
        let is_join = query.body.as_select().is_some_and(|select| select.from.len() > 1);
        let mut seen = HashSet::new();
        self.for_each_row(Planned::general(&moment, self.statement, query, &[])?, |row| {
            let (record, rest) = row.split_at(design.fields().len());
            let unique = unpacked_unique(&rest[0]).unwrap_or_default();
            let is_repeat = is_join && !seen.insert((identity(design, record), unique));
            if is_repeat { Ok(()) } else { found(record, unique, &rest[1..]) }
        })
    }
}

fn for_each_record(
    chosen: &Chosen,
    moment: &Moment,
    take: &mut dyn FnMut(&rowhouse_design::Record) -> Result<()>,
) -> Result<()> {
    let mut outcome = Ok(());
    chosen.records(moment, |_, found| {
        outcome = take(found.record);
        if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    outcome
}

/// Replaces stored records, which may trade their keys, and may not take that of one which stays.
pub(super) struct Changes<'a> {
    pub writer: Writer<'a>,
    counts: Counts,
    /// The identities that records have left.
    vacated: HashSet<String>,
    /// Those that they have taken, in words, and whether a stored record has it.
    taken: HashMap<String, (String, bool)>,
}

impl<'a> Changes<'a> {
    pub(super) fn new(writer: Writer<'a>) -> Self {
        Changes {
            writer,
            counts: Counts::default(),
            vacated: HashSet::new(),
            taken: HashMap::new(),
        }
    }

    pub(super) fn replace(
        &mut self,
        old: &[Value<'_>],
        unique: Unique,
        new: &Record,
    ) -> Result<()> {
        let design = self.writer.table().design().clone();
        self.writer.keep(old, unique)?;
        if writable(&design, old) == *new {
            self.counts.unchanged += 1;
            return Ok(());
        }
        self.counts.replaced += 1;
        if design.has_unique() {
            self.writer.vacate(old, unique)?;
        } else if !design.same_identity(old, new) {
            self.writer.vacate(old, unique)?;
            self.vacated.insert(identity(&design, old));
            let about = (self.writer.identity(new), self.writer.stored(new)?.is_some());
            if let Some((words, _)) = self.taken.insert(identity(&design, new), about) {
                return Err(taken(&words));
            }
        }
        self.writer.insert(new)
    }

    /// Counts only what [`replace`](Self::replace) did.
    pub(super) fn commit(self) -> Result<Counts> {
        let clashes = self
            .taken
            .iter()
            .filter(|(identity, (_, is_stored))| *is_stored && !self.vacated.contains(*identity));
        if let Some(words) = clashes.map(|(_, (words, _))| words).min() {
            return Err(taken(words));
        }
        let mut counts = self.counts;
        counts.expired = self.writer.commit()?.expired;
        Ok(counts)
    }
}

fn taken(identity: &str) -> Error {
    Error::refused(
        format!("two records would have {identity}"),
        "delete one of them first, or give it other values",
    )
    .because(Reason::DuplicateKey)
}
