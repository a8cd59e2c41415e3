//! What Rowhouse's own layers need of a store beyond [`Store`]. The crate `rowhouse` exports none of
//! this, which also keeps programs from implementing the traits.

use std::sync::Arc;
use std::time::Duration;

use crate::{
    Batch, Error, ErrorKind, Grant, GrantMode, Outcome, ReadStats, ReadView, Result, RowSink,
    SampledRows, Scope, Selection, Servers, Store, TableLock, TableLocks, TableName, Trigger,
};

/// Stands for one table with one descriptor. A table that is altered, disabled, enabled, truncated,
/// restored or made anew gets a version that no table has had since the store was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableVersion(pub u64);

/// What a write was planned for, and how it is to be committed.
#[derive(Clone, Copy, Default)]
pub struct Terms<'a> {
    /// The commit fails with [`ErrorKind::TableChanged`] unless each table has this version, where
    /// `None` is a table that does not exist. A store with no versions checks nothing.
    pub expected: &'a [(TableName, Option<TableVersion>)],
    /// The writer's own locks, which it need not wait for.
    pub locks: &'a [TableLock],
    /// How long to wait for rows that others have locked. By default, for as long as it takes.
    pub patience: Option<Duration>,
    /// A number that the store remembers exactly if the write is applied, through a crash too.
    pub nonce: Option<u128>,
    /// Only for a store that [is a folder of this process](Backend::is_local), or [a front](Backend::is_front).
    pub trigger: Option<&'a dyn Trigger>,
}

impl Terms<'_> {
    /// Compares the expected versions with those that the tables have.
    #[inline]
    pub fn check(&self, version: impl Fn(&TableName) -> Option<TableVersion>) -> Result<()> {
        let changed = self.expected.iter().find(|(table, expected)| version(table) != *expected);
        let Some((table, _)) = changed else { return Ok(()) };
        let why = format!("table {table} was changed meanwhile, so nothing was written: try again");
        Err(Error::new(ErrorKind::TableChanged, why))
    }
}

/// Stands for a submitted write. A later ticket covers all earlier ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[must_use = "a write is neither durable nor visible until its ticket has been waited for"]
pub struct Ticket(pub u64);

/// The inner side of a [`Store`].
pub trait Backend {
    /// The first half of [`Store::write`]: applies a batch, and need not wait for the log. Tell no
    /// one the outcome before [`wait`](Self::wait) has returned. After an error nothing has been
    /// applied, unless it is [`ErrorKind::OutcomeUnknown`].
    fn submit(&self, batch: &Batch, terms: &Terms<'_>) -> Result<(Outcome, Ticket)>;

    /// Waits until the submitted batches up to this one are durable and visible.
    fn wait(&self, _ticket: Ticket) -> Result<()> {
        Ok(())
    }

    /// The same for all that anyone has submitted so far.
    fn wait_for_all(&self) -> Result<()> {
        Ok(())
    }

    /// Whether it is an engine in this process. Only that has snapshots and staged tables.
    fn is_local(&self) -> bool {
        false
    }

    /// Whether it stands in front of a cluster. It then has versions and triggers as a folder has, and
    /// a batch of one designed table is atomic.
    fn is_front(&self) -> bool {
        false
    }

    /// Has a front learn of every change of tables that others have made so far.
    fn refresh(&self) -> Result<()> {
        Ok(())
    }

    /// On a front, waits while a table is away to be replaced, and says whether it was.
    fn await_swap(&self, _table: &TableName) -> Result<bool> {
        Ok(false)
    }

    /// [`Store::read_rows`] on a store with versions, unless a table has another version
    /// than is expected. The sink has then got nothing.
    fn read_rows_on(
        &self,
        _terms: &Terms<'_>,
        _table: &TableName,
        _rows: &[&[u8]],
        _selection: &Selection,
        _sink: &mut dyn RowSink,
    ) -> Result<ReadStats> {
        Err(not_local())
    }

    /// Whether it judges each change by the table's design itself, as a server does.
    fn guards_designs(&self) -> bool {
        false
    }

    /// A handle that may change designed tables, if this one refuses to. Whoever uses it must keep
    /// to their designs.
    fn trusted(&self) -> Option<Arc<dyn Store>> {
        None
    }

    /// A table's version. `None` if it does not exist, or the store has no versions.
    fn version(&self, _table: &TableName) -> Option<TableVersion> {
        None
    }

    /// For a store that can be served: a number that rises whenever a table, a region, a namespace or
    /// a file comes, changes or goes.
    fn catalog_version(&self) -> u64 {
        0
    }

    /// Changes a user's rights.
    fn grant(&self, _grant: &Grant, _mode: GrantMode) -> Result<()> {
        Err(no_grants())
    }

    /// The rights that have been given on just this scope, by user.
    fn grants(&self, _scope: &Scope) -> Result<Vec<Grant>> {
        Err(no_grants())
    }

    /// Tables and [their parts](TableName::is_within) as they are now, if the store can keep that.
    /// No names stand for all tables.
    fn view(&self, _tables: &[TableName]) -> Option<Arc<dyn ReadView>> {
        None
    }

    /// The locks that this store's commits heed. By default, some that nothing heeds.
    fn locks(&self) -> Arc<TableLocks> {
        Arc::default()
    }

    /// Whether what is read crosses a network, so that a filter saves more than it costs.
    fn is_remote(&self) -> bool {
        false
    }

    /// The `COMPRESSION` for a family that names none, if the store is sure to have one.
    fn preferred_compression(&self) -> Option<&'static str> {
        Some("LZ4")
    }

    /// The servers, if this store is a cluster.
    fn servers(&self) -> Result<Option<Servers>> {
        Ok(None)
    }

    /// Which rows of a table were used lately, if the store keeps a sample of that.
    fn sampled_rows(&self, _table: &TableName) -> Result<SampledRows> {
        Ok(SampledRows::default())
    }
}

/// The inner side of a [`Load`](crate::Load).
pub trait LoadBackend {
    /// Gives a [staged](TableName::staged) table its real name as part of the load, in the place of
    /// any table that has it. The scans of that one go on to their end.
    fn publish(&self, _table: &TableName) -> Result<()> {
        Err(not_local())
    }
    /// [`Load::commit`](crate::Load::commit), if the terms hold.
    fn commit_on(self: Box<Self>, terms: &Terms<'_>) -> Result<()>;
}

/// The inner side of a [`Scanner`](crate::Scanner).
pub trait ScannerBackend {
    /// Asks a remote store for the next cells without waiting for them, so that many scans can
    /// work at once.
    fn prefetch(&mut self, _budget: crate::Budget) {}

    /// The row at which a paused scan will go on, if the store knows it.
    fn next_row(&self) -> Option<&[u8]> {
        None
    }
}

/// Keeps programs from implementing a trait that has no inner side.
pub trait Sealed {}

fn no_grants() -> Error {
    Error::new(ErrorKind::Unsupported, "rights are kept by a `Database`, not by an engine alone")
}

fn not_local() -> Error {
    Error::new(ErrorKind::Unsupported, "only the process that holds a folder can do this")
}
