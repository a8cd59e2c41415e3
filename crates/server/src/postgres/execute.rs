//! Runs portals.

use std::cell::RefCell;
use std::time::Instant;

use pgwire::messages::extendedquery::PortalSuspended;
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse};
use rowhouse_model::ErrorKind;
use rowhouse_service::{CallKind, Status};
use rowhouse_sql::{Arguments, Kind, ResultColumn, StatementExt, Template};
use rowhouse_table::Error;
use rowhouse_types::Value;

use super::command::{Command, Setting};
use super::messages::{SYNC, no_portal};
use super::portal::{Fetchable, Producer, Row, bytes_of};
use super::results::{Column, Columns, Formats, Rows, description};
use super::statement::Body;
use super::{Failure, NAME, Portal, Prepared, Result, Session, Wire};

/// How a portal is run.
#[derive(Clone, Copy)]
pub(super) struct Call {
    /// Its columns are sent first.
    pub describes: bool,
    /// After so many rows it is suspended.
    pub limit: Option<u64>,
    /// No statement follows that would have to be committed with it. `None` if the next message tells.
    pub is_last: Option<bool>,
}

impl Session {
    pub(super) fn execute(
        &mut self,
        wire: &mut Wire<'_>,
        portal: &mut Portal,
        call: Call,
    ) -> Result {
        let prepared = portal.prepared.clone();
        let started = Instant::now();
        if matches!(&prepared.body, Body::Sql(sql) if sql.is_locking()) {
            self.join_batch(wire, call)?;
        }
        let call_bytes = wire.caller.permit().bytes();
        self.sql.begin_statement(prepared.clone(), started, self.settings.time_limit(), call_bytes);
        let mut kind = match &prepared.body {
            Body::Sql(sql) if !sql.gives_rows() && sql.kind() == Kind::Define => CallKind::Admin,
            Body::Sql(sql) if sql.kind() != Kind::Select => CallKind::Write,
            Body::Command(Command::Commit) => CallKind::Write,
            Body::Sql(_) | Body::Declare(..) | Body::Command(Command::Fetch { .. }) => {
                CallKind::Scan
            }
            Body::Copy(_) => CallKind::Batch,
            _ => CallKind::Admin,
        };
        let outcome = match &prepared.body {
            _ if !prepared.ends_failure() && self.sql.status() == Status::Failed => {
                Ok(self.sql.check_usable()?)
            }
            Body::Empty => wire.send(&EmptyQueryResponse::new()),
            Body::Sql(template)
                if prepared.is_query() && call.limit.is_none() && portal.result.is_none() =>
            {
                let mut rows = Rows::new(wire, portal.formats.clone(), self.settings.zone());
                let arguments = std::mem::take(&mut portal.arguments);
                self.stream(&prepared, template, arguments, &mut rows, call.describes).and_then(
                    |is_keyed| {
                        kind = if is_keyed { CallKind::Get } else { kind };
                        portal.result =
                            Some(Fetchable { columns: Some(rows.columns), ..Fetchable::default() });
                        complete(rows.wire, format!("SELECT {}", rows.sent))
                    },
                )
            }
            _ => self.run_and_fetch(wire, portal, call),
        };
        self.sql.end_statement();
        let table = prepared.tables.first().map_or("", |table| table.as_str()).as_bytes();
        self.node.service.calls.observe(NAME, kind, table, started.elapsed(), || {
            (prepared.text.clone(), prepared.tables.clone())
        });
        outcome
    }

    /// Sends all rows of a query as they come. Says whether it has read no more than one record by its key.
    pub(super) fn stream(
        &mut self,
        prepared: &Prepared,
        template: &Template,
        arguments: Arguments,
        rows: &mut Rows<'_, '_>,
        describes: bool,
    ) -> Result<bool> {
        let catalog = self.sql.catalog()?;
        let rows = RefCell::new(rows);
        let begin = |columns: &[ResultColumn]| {
            let rows = &mut *rows.borrow_mut();
            let begun = promise(prepared, template, columns, describes || rows.copy.is_some())
                .and_then(|columns| {
                    rows.columns = columns;
                    match rows.copy {
                        Some(layout) => layout.begin_output(rows.wire, &rows.columns),
                        None if describes => {
                            rows.wire.send(&description(&rows.columns, &rows.formats)?)
                        }
                        None => rows.formats.check(rows.columns.len()),
                    }
                });
            rows.note(begun)
        };
        let mut sink = |row: &[Value<'_>]| rows.borrow_mut().take(row);
        let stats = match template.run_keyed(catalog, &arguments.values, begin, &mut sink)? {
            Some(stats) => stats,
            None => {
                let statement = template.with(arguments)?;
                let stats = template.run(catalog, &statement, begin, &mut sink);
                stats.map_err(|error| statement.locate(error))?
            }
        };
        rows.into_inner().finish().map(|_| stats.ranges == 1 && stats.rows_read <= 1)
    }

    fn run_and_fetch(&mut self, wire: &mut Wire<'_>, portal: &mut Portal, call: Call) -> Result {
        if let Body::Command(Command::Fetch { cursor, count, sends }) = &portal.prepared.body {
            let mut rows = Rows::new(wire, portal.formats.clone(), self.settings.zone());
            let count = self.with_portal(cursor, |session, cursor| {
                let result = cursor.result.as_mut().ok_or_else(|| no_portal(""))?;
                session.fetch(
                    result,
                    &mut rows,
                    Call { limit: *count, describes: call.describes && *sends, ..call },
                    *sends,
                )
            })?;
            return complete(wire, format!("{} {count}", if *sends { "FETCH" } else { "MOVE" }));
        }
        let mut result = match portal.result.take() {
            Some(result) => result,
            None => self.run(wire, portal, call)?,
        };
        let mut rows = Rows::new(wire, portal.formats.clone(), self.settings.zone());
        let count = self.fetch(&mut result, &mut rows, call, true)?;
        let is_suspended = result.columns.is_some() && Some(count) == call.limit;
        if is_suspended
            && result.producer.is_none()
            && !std::mem::replace(&mut result.is_counted, true)
        {
            portal.reserve(&self.node, result.rows.iter().map(|row| bytes_of(row)).sum())?;
        }
        let result = portal.result.insert(result);
        match is_suspended {
            true => wire.send(&PortalSuspended::new()),
            false => {
                complete(wire, result.tag.clone().unwrap_or_else(|| format!("SELECT {count}")))
            }
        }
    }

    /// Returns how many rows it has taken.
    pub(super) fn fetch(
        &self,
        result: &mut Fetchable,
        rows: &mut Rows<'_, '_>,
        call: Call,
        sends: bool,
    ) -> Result<u64> {
        let Some(columns) = &result.columns else { return Ok(0) };
        rows.columns = columns.clone();
        rows.formats.check(columns.len())?;
        if call.describes {
            rows.wire.send(&description(columns, &rows.formats)?)?;
        }
        let mut count = 0;
        while Some(count) != call.limit
            && let Some(row) = result.next(self.sql.names())?
        {
            count += 1;
            if sends {
                rows.send(&row)?;
            }
        }
        Ok(count)
    }

    /// Carries a statement out, or starts a query.
    pub(super) fn run(
        &mut self,
        wire: &mut Wire<'_>,
        portal: &mut Portal,
        call: Call,
    ) -> Result<Fetchable> {
        let prepared = &portal.prepared;
        let arguments = std::mem::take(&mut portal.arguments);
        let done = |tag: String| Fetchable { tag: Some(tag), ..Fetchable::default() };
        let held = |columns, rows: Vec<Row>| Fetchable {
            columns,
            rows: rows.into(),
            ..Fetchable::default()
        };
        Ok(match &prepared.body {
            Body::Empty => Fetchable::default(),
            Body::Sql(template) if template.is_explain() => {
                let statement = template.with(arguments)?;
                let plan = rowhouse_sql::prepare(self.sql.catalog()?, &statement, None)
                    .and_then(|it| it.explain());
                let plan = plan.map_err(|error| statement.locate(error))?.to_string();
                let lines = plan.lines().map(|line| vec![line.to_owned().into()]).collect();
                Fetchable {
                    tag: Some("EXPLAIN".into()),
                    ..held(self.describe(prepared, None)?, lines)
                }
            }
            Body::Sql(template) if template.kind() == Kind::Select => {
                let statement = template.with(arguments)?;
                let (producer, columns) =
                    Producer::start(&self.node, self.sql.catalog()?, prepared.clone(), statement)?;
                let columns = Some(promise(prepared, template, &columns, call.describes)?);
                Fetchable { producer: Some(producer), ..held(columns, Vec::new()) }
            }
            Body::Sql(template) => {
                self.check_writable(template.verb())?;
                self.join_batch(wire, call)?;
                let written = self.sql.write(template, arguments)?;
                let tag = match (template.kind(), template.verb()) {
                    (Kind::Insert, _) => format!("INSERT 0 {}", written.records),
                    (_, verb @ ("UPDATE" | "DELETE")) => format!("{verb} {}", written.records),
                    (_, verb) => verb.to_owned(),
                };
                let columns = template
                    .gives_rows()
                    .then(|| promise(prepared, template, &written.columns, call.describes));
                Fetchable { tag: Some(tag), ..held(columns.transpose()?, written.rows) }
            }
            Body::Catalog(query) => {
                let rows = self.query_catalog(query, &arguments, &portal.formats)?;
                held(self.describe(prepared, None)?, rows)
            }
            Body::Command(Command::Show(name)) => {
                let rows = match &**name {
                    "all" => self
                        .settings
                        .all()
                        .into_iter()
                        .map(|it| vec![it.0.into(), it.1.into(), Value::Missing])
                        .collect(),
                    name => vec![vec![self.settings.get(name)?.1.to_owned().into()]],
                };
                Fetchable { tag: Some("SHOW".into()), ..held(self.describe(prepared, None)?, rows) }
            }
            Body::Command(command) => done(self.command(wire, command, call)?.to_owned()),
            Body::Declare(name, is_held, query) => {
                if !is_held {
                    self.sql.check_open("a cursor")?;
                }
                let mut cursor = Portal::of(query.clone(), arguments, Formats::default());
                cursor.is_held = *is_held;
                let result = self.run(wire, &mut cursor, Call { describes: true, ..call })?;
                let held = result.rows.iter().map(|row| bytes_of(row)).sum::<usize>();
                cursor.reserve(&self.node, name.len() + query.text.len() + held)?;
                cursor.result = Some(result);
                self.add_portal(name.clone(), cursor)?;
                done("DECLARE CURSOR".into())
            }
            Body::Copy(copy) => done(format!("COPY {}", self.copy(wire, copy, call)?)),
        })
    }

    pub(super) fn check_writable(&self, what: &str) -> Result {
        if self.settings.is_read_only() {
            return Err(Failure::new(
                "25006",
                format!("a transaction that is READ ONLY rules out {what}"),
            ));
        }
        Ok(())
    }

    /// Starts a batch if the statement is in no transaction, and more follow it.
    pub(super) fn join_batch(&mut self, wire: &mut Wire<'_>, call: Call) -> Result {
        let mut is_last =
            || call.is_last.map_or_else(|| wire.peek().map(|next| next == Some(SYNC)), Ok);
        if self.sql.status() == Status::Idle && !is_last()? {
            self.sql.begin_batch();
        }
        Ok(())
    }

    pub(super) fn commit(&mut self) -> Result {
        let status = self.sql.status();
        let started = Instant::now();
        let outcome = self.sql.commit();
        self.end_transaction(status != Status::Failed && outcome.is_ok());
        if status == Status::Batch {
            self.node.service.calls.observe(NAME, CallKind::Batch, b"", started.elapsed(), || {
                ("COMMIT".into(), Vec::new())
            });
        }
        Ok(outcome?)
    }

    fn set(&mut self, settings: &[Setting], is_local: bool) -> Result {
        let depth = self.sql.depth();
        settings.iter().try_for_each(|(name, value)| {
            self.settings.set(name, value.as_deref(), is_local, depth)
        })
    }

    /// Returns its tag.
    fn command(
        &mut self,
        wire: &mut Wire<'_>,
        command: &Command,
        call: Call,
    ) -> Result<&'static str> {
        let status = self.sql.status();
        let is_open = matches!(status, Status::Open | Status::Failed);
        let warning = match command {
            Command::Begin(_) if is_open => {
                Some(("25001", "there is already a transaction in progress"))
            }
            Command::Commit | Command::Rollback if !is_open => {
                Some(("25P01", "there is no transaction in progress"))
            }
            _ => None,
        };
        warning
            .map_or(Ok(()), |(code, message)| wire.send(&Failure::new(code, message).warning()))?;
        Ok(match command {
            Command::Begin(modes) => {
                self.set(modes, true)?;
                self.sql.begin();
                "BEGIN"
            }
            Command::Commit if status != Status::Failed => self.commit().map(|()| "COMMIT")?,
            Command::Commit | Command::Rollback => {
                self.end_transaction(false);
                self.sql.roll_back();
                "ROLLBACK"
            }
            Command::Savepoint(name) => self.sql.savepoint(name).map(|()| "SAVEPOINT")?,
            Command::Release(name) => {
                self.sql.release(name)?;
                let depth = self.sql.depth();
                self.settings.release_to(depth);
                self.portals.values_mut().for_each(|it| it.depth = it.depth.min(Some(depth)));
                "RELEASE"
            }
            Command::RollbackTo(name) => {
                self.sql.roll_back_to(name)?;
                let depth = self.sql.depth();
                self.settings.roll_back_to(depth);
                self.portals.retain(|_, it| it.depth < Some(depth));
                "ROLLBACK"
            }
            Command::Set { settings, is_local, tag } => {
                self.set(settings, *is_local).map(|()| *tag)?
            }
            Command::ResetAll => {
                self.settings.reset_all(self.sql.depth());
                "RESET"
            }
            Command::Deallocate(Some(name)) => {
                self.statement(Some(name))?;
                self.statements.remove(name);
                "DEALLOCATE"
            }
            Command::Deallocate(None) => {
                self.statements.clear();
                "DEALLOCATE ALL"
            }
            Command::Close(Some(name)) => {
                self.portals.remove(name).map(|_| "CLOSE CURSOR").ok_or_else(|| no_portal(name))?
            }
            Command::Close(None) => {
                self.portals.clear();
                "CLOSE CURSOR ALL"
            }
            Command::DiscardAll if is_open => {
                return Err(Failure::new("25001", "DISCARD ALL cannot run in a transaction"));
            }
            Command::DiscardAll => {
                self.statements.clear();
                self.portals.clear();
                self.settings.reset_all(0);
                "DISCARD ALL"
            }
            Command::CreateSchema { name, may_exist } => {
                self.check_writable("CREATE SCHEMA")?;
                self.join_batch(wire, call)?;
                let name = if name == "public" { "default" } else { name };
                match self.sql.catalog()?.create_namespace(name) {
                    Err(Error::Store(taken))
                        if *may_exist && taken.kind() == ErrorKind::NamespaceExists =>
                    {
                        "CREATE SCHEMA"
                    }
                    made => made.map(|()| "CREATE SCHEMA")?,
                }
            }
            Command::Unlisten => "UNLISTEN",
            Command::Show(_) | Command::Fetch { .. } => unreachable!("they give rows"),
        })
    }
}

/// The columns in which a result is sent. With `anew`, the client is about to be told of them.
fn promise(
    prepared: &Prepared,
    template: &Template,
    actual: &[ResultColumn],
    anew: bool,
) -> Result<Columns> {
    match &mut *prepared.promised.lock() {
        Some(promised) if !anew => Column::as_promised(actual, promised),
        promised => Ok(promised.insert(Column::all_of(template, actual)).clone()),
    }
}

fn complete(wire: &mut Wire<'_>, tag: String) -> Result {
    wire.send(&CommandComplete::new(tag))
}
