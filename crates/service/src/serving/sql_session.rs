//! One client's statements, and the transaction that they are in.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rowhouse_sql::{Arguments, Kind, Statement, StatementExt, Template, Written};
use rowhouse_table::{Catalog, Error, Reason, Result, Savepoint, TableErrorExt, Transaction};

use super::sql_sessions::{Begun, Signal};
use crate::{Loan, MemoryBudget, Service, Session, Share, SqlSessions, Use, UserStore};

/// A lone write is first tried as a transaction, which takes no lock, until its changes come to this.
const TRIED_BYTES: usize = 128 << 10;
/// How much of a batch is kept so that it can be run again, and how often it is.
const MOST_REPLAYED_BYTES: usize = 32 << 20;
const MOST_REPLAYS: usize = 1000;
const MOST_SAVEPOINTS: usize = 100_000;

/// Where a session stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    /// Each statement is a commit of its own.
    #[default]
    Idle,
    /// Several statements have come together with no `BEGIN`, and are committed together.
    Batch,
    /// After `BEGIN`.
    Open,
    /// After an error in an open transaction, which must be rolled back.
    Failed,
}

/// Dropping it rolls its transaction back.
pub struct SqlSession {
    sessions: Arc<SqlSessions>,
    id: i32,
    signal: Arc<Signal>,
    budget: Arc<MemoryBudget>,
    share: Arc<Share>,
    catalog: Catalog,
    block: Block,
}

#[derive(Default)]
struct Block {
    status: Status,
    /// From its first statement on.
    transaction: Option<Transaction>,
    savepoints: Vec<(String, Savepoint)>,
    /// The writes of a batch and their counts, as long as the client has been told nothing else.
    replay: Option<Vec<(Statement, u64)>>,
    replay_bytes: usize,
    replay_loan: Option<Loan>,
}

impl SqlSession {
    /// Whoever knows its id and its `secret` can cancel its statements.
    pub fn new(service: &Service, connection: Arc<Session>, user: UserStore, secret: i32) -> Self {
        let (id, signal) = service.sql.add(secret, user.user().clone(), connection);
        let (resources, share) = service.resources(signal.stop.clone(), super::PATIENCE);
        let catalog =
            service.db.as_ref().clone().with_resources(resources).with_authority(Arc::new(user));
        let (sessions, budget) = (service.sql.clone(), service.budget.clone());
        Self { sessions, id, signal, budget, share, catalog, block: Block::default() }
    }

    /// No other open session has the same.
    pub fn id(&self) -> i32 {
        self.id
    }

    /// Where it stands.
    pub fn status(&self) -> Status {
        self.block.status
    }

    /// Comes before each statement, which is then stopped by a cancel or after `limit`. Its call holds
    /// `call_bytes` of the budget.
    pub fn begin_statement(
        &self,
        text: Arc<dyn AsRef<str> + Send + Sync>,
        started: Instant,
        limit: Option<Duration>,
        call_bytes: usize,
    ) {
        self.share.begin_statement(call_bytes);
        let limit = limit.into_iter().chain(self.sessions.time_limit).min();
        self.reset_stop(Some(Begun { text, started, limit }));
    }

    /// Comes after it.
    pub fn end_statement(&self) {
        self.reset_stop(None);
        self.share.end_statement();
        if self.block.transaction.is_none() {
            self.share.end_transaction();
        }
    }

    fn reset_stop(&self, statement: Option<Begun>) {
        *self.signal.statement.lock() = statement;
        let is_over =
            self.sessions.is_closed.load(Relaxed) || self.signal.is_dismissed.load(Relaxed);
        self.signal.stop.store(is_over, Relaxed);
    }

    /// What names are looked up in. It takes no snapshot.
    pub fn names(&self) -> &Catalog {
        self.block.transaction.as_ref().map_or(&self.catalog, Transaction::catalog)
    }

    /// What a statement works on, unless [`write`](Self::write) runs it.
    pub fn catalog(&mut self) -> Result<&Catalog> {
        self.block.replay = None;
        self.in_transaction()
    }

    fn in_transaction(&mut self) -> Result<&Catalog> {
        self.check_usable()?;
        if self.block.status != Status::Idle && self.block.transaction.is_none() {
            self.block.transaction = Some(self.new_transaction()?);
        }
        Ok(self.names())
    }

    fn new_transaction(&self) -> Result<Transaction> {
        self.catalog.begin(&[], self.budget.largest_transaction())
    }

    /// Refuses all but a rollback after an error.
    pub fn check_usable(&self) -> Result<()> {
        match self.block.status {
            Status::Failed => Err(Error::refused(
                "the transaction has had an error, so it takes no more statements",
                "end it with ROLLBACK, or go back to a savepoint",
            )
            .because(Reason::FailedTransaction)),
            _ => Ok(()),
        }
    }

    /// Carries out any statement but a query.
    pub fn write(&mut self, template: &Template, arguments: Arguments) -> Result<Written> {
        self.catalog.resources().check_stop()?;
        if self.block.status == Status::Idle && template.put(&self.catalog, &arguments.values)? {
            let mut written = Written::default();
            (written.counts.added, written.records) = (1, 1);
            return Ok(written);
        }
        let values = arguments.values.iter().chain(arguments.lists.values().flatten());
        let bytes = values.map(|it| 2 * (size_of_val(it) + it.as_bytes().map_or(0, <[u8]>::len)));
        self.block.replay_bytes +=
            size_of::<Statement>() + 16 * template.text().len() + bytes.sum::<usize>();
        let statement = template.with(arguments)?;
        let written = match self.block.status {
            Status::Idle => self.write_alone(template, &statement),
            _ => rowhouse_sql::execute(self.in_transaction()?, &statement),
        };
        let written = written.map_err(|error| statement.locate(error))?;
        let can_replay =
            self.block.replay.is_some() && !statement.returns_rows() && self.hold_replay();
        match &mut self.block.replay {
            Some(all) if can_replay => all.push((statement, written.records)),
            replay => *replay = None,
        }
        Ok(written)
    }

    fn hold_replay(&mut self) -> bool {
        let bytes = self.block.replay_bytes;
        let loan = self.block.replay_loan.get_or_insert_with(|| Loan::new(&self.budget, Use::Kept));
        bytes < TRIED_BYTES
            || bytes < MOST_REPLAYED_BYTES && loan.grow_to(bytes, 0, || false).is_ok()
    }

    /// It never fails for a conflict: it then runs again, and holds up the table's other writers.
    /// On a front that would not be atomic, so there it is tried until it gets through.
    fn write_alone(&self, template: &Template, statement: &Statement) -> Result<Written> {
        let is_front = self.catalog.store().is_front();
        let limit = if is_front { self.budget.largest_transaction() } else { TRIED_BYTES };
        while statement.kind() != Kind::Define {
            let transaction = self.catalog.begin(&statement.table_names(), limit)?;
            let written = rowhouse_sql::execute(transaction.catalog(), statement);
            let written = written.inspect(|_| template.learn(transaction.catalog(), statement));
            match written.and_then(|written| transaction.commit().map(|()| written)) {
                Err(error) if is_front && error.reason() == Reason::Conflict => {
                    self.catalog.resources().check_stop()?
                }
                Err(error)
                    if !is_front
                        && matches!(error.reason(), Reason::Conflict | Reason::TooLarge) =>
                {
                    break;
                }
                outcome => return outcome,
            }
        }
        rowhouse_sql::execute(&self.catalog, statement)
    }

    /// Says that more statements follow, which belong together with the next.
    pub fn begin_batch(&mut self) {
        if self.block.status == Status::Idle {
            self.block =
                Block { status: Status::Batch, replay: Some(Vec::new()), ..Block::default() };
        }
    }

    /// Opens a transaction. Its snapshot is taken at its first statement.
    pub fn begin(&mut self) {
        self.block.status = Status::Open;
        self.block.replay = None;
    }

    /// Ends the transaction or batch, whether or not this succeeds. One that has failed is rolled back.
    pub fn commit(&mut self) -> Result<()> {
        let block = std::mem::take(&mut self.block);
        let outcome = self.commit_block(block);
        self.share.end_statement();
        self.share.end_transaction();
        outcome
    }

    fn commit_block(&self, Block { status, transaction, replay, .. }: Block) -> Result<()> {
        if self.signal.is_dismissed.load(Relaxed) {
            return Err(Error::Stopped);
        }
        let Some(transaction) = transaction.filter(|_| status != Status::Failed) else {
            return Ok(());
        };
        let mut outcome = transaction.commit();
        for writes in std::iter::repeat_n(&replay, MOST_REPLAYS).flatten() {
            if !outcome.as_ref().is_err_and(|error| error.reason() == Reason::Conflict) {
                break;
            }
            let transaction = self.new_transaction()?;
            for (statement, records) in writes {
                if rowhouse_sql::execute(transaction.catalog(), statement)?.records != *records {
                    return outcome;
                }
            }
            outcome = transaction.commit();
        }
        outcome
    }

    /// Ends the transaction or batch, and leaves nothing of it.
    pub fn roll_back(&mut self) {
        self.block = Block::default();
        self.share.end_transaction();
    }

    /// Takes note of an error.
    pub fn fail(&mut self) {
        match self.block.status {
            Status::Idle | Status::Batch => self.roll_back(),
            Status::Open | Status::Failed => self.block.status = Status::Failed,
        }
    }

    /// How many savepoints there are.
    pub fn depth(&self) -> usize {
        self.block.savepoints.len()
    }

    /// Marks the present of an open transaction.
    pub fn savepoint(&mut self, name: &str) -> Result<()> {
        self.check_open("SAVEPOINT")?;
        if self.depth() == MOST_SAVEPOINTS {
            let message = format!("a transaction has at most {MOST_SAVEPOINTS} savepoints");
            return Err(Error::refused(message, "RELEASE some").because(Reason::TooLarge));
        }
        self.in_transaction()?;
        let Block { transaction, savepoints, .. } = &mut self.block;
        savepoints.extend(transaction.as_ref().map(|it| (name.to_owned(), it.savepoint())));
        Ok(())
    }

    /// Forgets a savepoint and those after it.
    pub fn release(&mut self, name: &str) -> Result<()> {
        self.check_usable()?;
        let place = self.place_of(name)?;
        self.block.savepoints.truncate(place);
        self.block
            .transaction
            .iter()
            .filter(|_| place == 0)
            .for_each(Transaction::release_savepoints);
        Ok(())
    }

    /// Goes back to a savepoint, which stays, even from an error.
    pub fn roll_back_to(&mut self, name: &str) -> Result<()> {
        let place = self.place_of(name)?;
        let Block { status, transaction, savepoints, .. } = &mut self.block;
        savepoints.truncate(place + 1);
        transaction.iter().for_each(|transaction| transaction.roll_back_to(savepoints[place].1));
        *status = Status::Open;
        Ok(())
    }

    fn place_of(&self, name: &str) -> Result<usize> {
        self.check_open("a savepoint")?;
        self.block.savepoints.iter().rposition(|(own, _)| own == name).ok_or_else(|| {
            Error::refused(
                format!("there is no savepoint called `{name}`"),
                "make it with SAVEPOINT",
            )
            .because(Reason::NoSavepoint)
        })
    }

    /// Refuses what needs a transaction, if there is none.
    pub fn check_open(&self, what: &str) -> Result<()> {
        match self.block.status {
            Status::Open | Status::Failed => Ok(()),
            _ => Err(Error::refused(format!("{what} needs a transaction"), "start one with BEGIN")
                .because(Reason::NoTransaction)),
        }
    }
}

impl Drop for SqlSession {
    fn drop(&mut self) {
        self.sessions.remove(self.id);
    }
}
