//! A statement with its values, and the rows of it that the client has yet to fetch.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::Duration;

use bytes::Bytes;
use rowhouse_model::{Rights, TableName};
use rowhouse_service::{Loan, Share};
use rowhouse_sql::{Arguments, ResultColumn, Statement, StatementExt, Template};
use rowhouse_table::{Catalog, Resources};
use rowhouse_types::Value;

use super::results::{Columns, Formats};
use super::statement::Body;
use super::{Failure, Prepared, Result, values};
use crate::node::Node;

/// A query that waits to be fetched reads this far ahead.
const BATCH_BYTES: usize = 64 << 10;
/// About what its batches, scanners and thread hold.
const PRODUCER_BYTES: usize = 512 << 10;
/// How often a fetch that waits for rows looks whether it has been cancelled.
const PATIENCE: Duration = Duration::from_millis(20);

pub(super) type Row = Vec<Value<'static>>;

pub(super) struct Portal {
    pub prepared: Arc<Prepared>,
    pub arguments: Arguments,
    pub formats: Formats,
    /// Once it has run.
    pub result: Option<Fetchable>,
    /// It outlasts the commit of its transaction.
    pub is_held: bool,
    /// How many savepoints there were when it was made. `None` once its transaction has ended.
    pub depth: Option<usize>,
    loans: Vec<Loan>,
}

/// What is left of a result.
#[derive(Default)]
pub(super) struct Fetchable {
    /// `None` if the statement gives no rows.
    pub columns: Option<Columns>,
    pub rows: VecDeque<Row>,
    pub producer: Option<Producer>,
    /// What ends it, if that does not count the rows.
    pub tag: Option<String>,
    /// Its rows count against the server's limit.
    pub is_counted: bool,
}

impl Portal {
    pub(super) fn new(
        prepared: Arc<Prepared>,
        given: &[Option<Bytes>],
        codes: &[i16],
        formats: Formats,
    ) -> Result<Self> {
        let wanted = prepared.parameters.len();
        if given.len() != wanted {
            return Err(Failure::violation(format!(
                "the statement has {wanted} parameters, and {} are given",
                given.len()
            )));
        }
        let given_as = Formats::new(codes)?;
        given_as.check(wanted)?;
        let inner = if let Body::Declare(.., query) = &prepared.body { query } else { &prepared };
        let mut arguments =
            Arguments { values: Vec::with_capacity(wanted), ..Arguments::default() };
        for (at, (bytes, &(oid, is_list))) in given.iter().zip(&prepared.parameters).enumerate() {
            let is_binary = given_as.is_binary(at);
            let value = match (bytes, &inner.body) {
                (None, _) => Ok(Value::Missing),
                (Some(bytes), Body::Catalog(_)) => {
                    values::as_text(oid, is_binary, bytes).map(Value::from)
                }
                (Some(bytes), _) if is_list => {
                    values::decode_list(oid, is_binary, bytes).map(|list| {
                        arguments.lists.insert(at, list);
                        Value::Missing
                    })
                }
                (Some(bytes), _) => values::decode(oid, is_binary, bytes).map(Value::into_owned),
            };
            arguments.values.push(value.map_err(|mut failure| {
                failure.context = Some(format!("parameter ${}", at + 1));
                failure
            })?);
        }
        Ok(Self::of(prepared, arguments, formats))
    }

    pub(super) fn of(prepared: Arc<Prepared>, arguments: Arguments, formats: Formats) -> Self {
        Self {
            prepared,
            arguments,
            formats,
            result: None,
            is_held: false,
            depth: None,
            loans: Vec::new(),
        }
    }

    /// Counts memory that it holds against the server's limit.
    pub(super) fn reserve(&mut self, node: &Node, bytes: usize) -> Result {
        self.loans.push(Loan::kept(&node.service.budget, size_of::<Self>() + bytes)?);
        Ok(())
    }

    pub(super) fn columns(&self) -> Option<Columns> {
        self.result.as_ref()?.columns.clone()
    }
}

impl Fetchable {
    /// Whether its query holds much memory while it waits.
    pub(super) fn is_large(&self) -> bool {
        self.producer.as_ref().is_some_and(|producer| producer.share.is_large())
    }

    pub(super) fn next(&mut self, catalog: &Catalog) -> Result<Option<Row>> {
        while self.rows.is_empty()
            && let Some(producer) = &self.producer
        {
            producer
                .tables
                .iter()
                .try_for_each(|table| catalog.authorize(table.as_str(), Rights::READ))?;
            match producer.receive(catalog.resources())? {
                Some(Piece::Rows(rows)) => self.rows = rows.into(),
                _ => self.producer = None,
            }
        }
        Ok(self.rows.pop_front())
    }
}

pub(super) fn bytes_of(row: &[Value<'_>]) -> usize {
    row.iter().map(|it| size_of_val(it) + it.as_bytes().map_or(0, <[u8]>::len)).sum()
}

/// A query on a thread of its own, which waits while its rows are not taken.
pub(super) struct Producer {
    pieces: Option<Receiver<rowhouse_table::Result<Piece>>>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
    /// It ends if the user loses the right to read one of these.
    tables: Vec<TableName>,
    share: Arc<Share>,
    _loan: Loan,
}

enum Piece {
    Columns(Vec<ResultColumn>),
    Rows(Vec<Row>),
    End,
}

type Pieces = SyncSender<rowhouse_table::Result<Piece>>;

impl Producer {
    /// Returns once the query is planned, so that it does not see what its transaction writes later.
    pub(super) fn start(
        node: &Node,
        catalog: &Catalog,
        prepared: Arc<Prepared>,
        statement: Statement,
    ) -> Result<(Self, Vec<ResultColumn>)> {
        let _loan = Loan::kept(&node.service.budget, PRODUCER_BYTES)?;
        let (resources, share) = node.service.resources_apart();
        // The others are names that the query itself gives, or else it is refused.
        let mut tables = prepared.tables.clone();
        tables.retain(|table| catalog.authorize(table.as_str(), Rights::READ).is_ok());
        let stop = resources.stop.clone();
        let own = catalog.clone().with_resources(resources);
        let (sender, pieces) = sync_channel(0);
        let produce = move || {
            let Body::Sql(template) = &prepared.body else { return };
            let outcome = produce(template, &own, &statement, &sender);
            drop(
                sender.send(outcome.map(|()| Piece::End).map_err(|error| statement.locate(error))),
            );
        };
        let thread = std::thread::Builder::new().name("portal".into()).spawn(produce);
        let thread = thread
            .map_err(|error| Failure::new("53000", format!("cannot start a thread: {error}")))?;
        let producer =
            Self { pieces: Some(pieces), stop, thread: Some(thread), tables, share, _loan };
        match producer.receive(catalog.resources())? {
            Some(Piece::Columns(columns)) => Ok((producer, columns)),
            _ => Err(broken()),
        }
    }

    fn receive(&self, resources: &Resources) -> Result<Option<Piece>> {
        let Some(pieces) = &self.pieces else { return Ok(None) };
        loop {
            resources.check_stop()?;
            match pieces.recv_timeout(PATIENCE) {
                Ok(piece) => return Ok(Some(piece?)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(broken()),
            }
        }
    }
}

fn broken() -> Failure {
    Failure::new("XX000", "the query ended before its result did")
}

fn produce(
    template: &Template,
    catalog: &Catalog,
    statement: &Statement,
    pieces: &Pieces,
) -> rowhouse_table::Result<()> {
    let send = |piece| pieces.send(Ok(piece)).map_or(ControlFlow::Break(()), ControlFlow::Continue);
    let mut rows = Vec::new();
    let mut bytes = 0;
    let mut sink = |row: &[Value<'_>]| {
        rows.push(row.iter().map(|value| value.as_ref().into_owned()).collect());
        bytes += bytes_of(row);
        if bytes < BATCH_BYTES {
            return ControlFlow::Continue(());
        }
        bytes = 0;
        send(Piece::Rows(std::mem::take(&mut rows)))
    };
    let begin = |columns: &[ResultColumn]| send(Piece::Columns(columns.to_vec()));
    template.run(catalog, statement, begin, &mut sink)?;
    drop(pieces.send(Ok(Piece::Rows(rows))));
    Ok(())
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
        self.pieces = None;
        self.thread.take().map(JoinHandle::join);
    }
}
