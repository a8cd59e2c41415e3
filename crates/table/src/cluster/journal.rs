//! What the writers of a designed table share, on a store that has no atomic write across rows.
//!
//! Each such table has a row in its namespace's `rowhouse_journal`. Fronts keep their
//! [claims](super::claims) and their [undo log](super::undo) there, and jobs these columns:
//!
//! | Column | Empty | Else |
//! |---|---|---|
//! | `lease` | Nobody writes | `WRITER BEAT TERM_MS`. It lapses if it does not change for its term |
//! | `writer` | The copies agree with the table | They may not: this writer began, and has not finished |
//! | `open` | Fronts wait for the lease | They need not while this writer has it, since it follows their [rows](super::RowLog) |
//!
//! None is ever deleted, since a tombstone would hide the next put.

use std::time::{Duration, Instant};

use rowhouse_model::{
    Batch, Bytes, Condition, Error, ErrorKind, FamilyDescriptor, Filter, KeyRange, Mutation,
    OwnedCell, Result, Row, Scan, Selection, Store, TableDescriptor, TableDescriptorExt, TableName,
    TimeRange, Timestamp,
};

use super::claims::{AHEAD, CLAIM, CLOCK, Phase, Slot};
use super::lease::term_of;
use super::undo::KEPT;

/// How long a query waits for commits to reach the copies. Fronts settle a dead one's sooner.
const QUERY_PATIENCE: Duration = Duration::from_secs(4);
/// How long a job waits for the fronts' writes, before it settles them itself.
const JOB_PATIENCE: Duration = Duration::from_millis(200);

const NAME: &str = "rowhouse_journal";
pub(super) const FAMILY: &str = "j";
const LEASE: &str = "lease";
const WRITER: &str = "writer";
const OPEN: &str = "open";
pub(super) const UNDO_FAMILY: &str = "u";
pub(super) const UNDO: &[u8] = b"undo.";

pub(crate) fn is_journal(table: &TableName) -> bool {
    table.qualifier() == NAME
}

/// Whether a write to the table is under way or was interrupted, so that its copies may be stale. It
/// waits for what fronts have committed so far.
pub(crate) fn copies_may_be_stale(store: &dyn Store, table: &TableName) -> Result<bool> {
    let entry = Entry::of(table);
    match entry.state(store) {
        Err(error) if error.kind() == ErrorKind::TableNotFound => Ok(false),
        state => entry.await_commits(store, state?),
    }
}

/// One table's row.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    journal: TableName,
    row: Bytes,
}

/// What is in that row, but for the cells of commits.
#[derive(Clone, Default)]
pub struct State {
    /// Empty unless a job has the table.
    pub lease: Bytes,
    /// Changes with every job, which is the only way in which the design does.
    pub epoch: Timestamp,
    open: Bytes,
    writer: Bytes,
    /// The latest timestamp of a commit.
    pub clock: Timestamp,
    /// The latest that one has given to a cell, which may lie far in the future.
    pub ahead: Timestamp,
    /// Those that have a claim.
    pub slots: Vec<Slot>,
    /// The entries of the undo log, if they were asked for.
    pub(super) undo: Vec<OwnedCell>,
}

impl State {
    fn selection() -> Selection {
        let columns =
            [AHEAD, CLAIM, CLOCK, LEASE.as_bytes(), OPEN.as_bytes(), UNDO, WRITER.as_bytes()];
        Selection::all().filtered(Filter::ColumnPrefixes(columns.map(Bytes::from_static).into()))
    }

    fn of(row: Row) -> Self {
        let mut state = Self::default();
        for cell in row.cells {
            match &cell.qualifier[..] {
                AHEAD => state.ahead = cell.timestamp,
                CLOCK => state.clock = cell.timestamp,
                name if name == LEASE.as_bytes() => {
                    (state.lease, state.epoch) = (cell.value, cell.timestamp)
                }
                // It is later in the row.
                name if name == OPEN.as_bytes() => {
                    (state.open, state.epoch) = (cell.value, state.epoch.max(cell.timestamp))
                }
                name if name == WRITER.as_bytes() => state.writer = cell.value,
                name if name.starts_with(UNDO) => state.undo.push(cell),
                _ => state.slots.extend(Slot::of(&cell)),
            }
        }
        state
    }

    /// Whether the holder of the lease has no need of the table to itself.
    pub fn lets_in_fronts(&self) -> bool {
        !self.open.is_empty() && self.lease.starts_with(&self.open)
    }

    /// After how long without a change the lease has lapsed, if there is one.
    pub fn term(&self) -> Option<Duration> {
        (!self.lease.is_empty()).then(|| term_of(&self.lease).unwrap_or_default())
    }
}

impl Entry {
    /// Every row of a table, if that is a journal.
    pub fn all_in(store: &dyn Store, journal: &TableName) -> Result<Vec<(Self, State)>> {
        if !is_journal(journal) {
            return Ok(Vec::new());
        }
        let rows = store
            .scan_all(journal, Scan::new(KeyRange::all(), State::selection().family(FAMILY)))?;
        let entry =
            |row: Row| (Self { journal: journal.clone(), row: row.key.clone() }, State::of(row));
        Ok(rows.into_iter().map(entry).collect())
    }

    /// That of a table, and of its copies and periods.
    pub fn of(table: &TableName) -> Self {
        let journal = format!("{}:{NAME}", table.namespace()).parse().expect("the name is valid");
        Self { journal, row: table.qualifier().to_owned().into() }
    }

    /// The table that it is in.
    pub fn journal(&self) -> &TableName {
        &self.journal
    }

    pub(super) fn row(&self) -> Bytes {
        self.row.clone()
    }

    pub(super) fn mutation(&self) -> Mutation {
        Mutation::new(self.row())
    }

    /// Reads it.
    pub fn state(&self, store: &dyn Store) -> Result<State> {
        self.state_by(store, &State::selection().family(FAMILY))
    }

    /// The same, with the undo log from a timestamp on.
    pub(super) fn state_with_undo(&self, store: &dyn Store, from: Timestamp) -> Result<State> {
        let mut selection = State::selection().versions(u32::MAX);
        selection
            .family_time_ranges
            .insert(UNDO_FAMILY.into(), TimeRange { from, ..TimeRange::ALL });
        self.state_by(store, &selection)
    }

    fn state_by(&self, store: &dyn Store, selection: &Selection) -> Result<State> {
        Ok(store.get(&self.journal, &self.row, selection)?.map(State::of).unwrap_or_default())
    }

    /// Waits for the commits that `state` shows, or finishes them. Says whether a job has not finished.
    pub(super) fn await_commits(&self, store: &dyn Store, state: State) -> Result<bool> {
        let had_writer = !state.writer.is_empty();
        let state = self.await_slots(store, state, Phase::Committed, QUERY_PATIENCE)?;
        let unfinished = |error: Error| {
            error.at("a front has died in the middle of a write, and no other has finished that")
        };
        state.slots.iter().try_for_each(|slot| self.settle(store, slot)).map_err(unfinished)?;
        Ok(had_writer || !state.writer.is_empty())
    }

    /// Waits until the slots that have got as far as `phase` change. Returns those that have not.
    fn await_slots(
        &self,
        store: &dyn Store,
        mut state: State,
        phase: Phase,
        patience: Duration,
    ) -> Result<State> {
        let started = Instant::now();
        state.slots.retain(|slot| slot.claim.phase as u8 >= phase as u8);
        while !state.slots.is_empty() && started.elapsed() < patience {
            std::thread::sleep(started.elapsed() / 4);
            let awaited = std::mem::replace(&mut state, self.state(store)?).slots;
            state.slots.retain(|slot| awaited.contains(slot));
        }
        Ok(state)
    }

    /// For the holder of the lease: returns once no front has a write under way, and none can start one.
    pub(crate) fn drain(&self, store: &dyn Store) -> Result<()> {
        while let state = self.state(store)?
            && state.slots.iter().any(|slot| slot.claim.phase != Phase::Waiting)
        {
            let stuck = self.await_slots(store, state, Phase::Holding, JOB_PATIENCE)?.slots;
            stuck.iter().try_for_each(|slot| self.settle(store, slot))?;
        }
        Ok(())
    }

    /// A folder has a journal only if its server has been written to as a cluster.
    pub(crate) fn has_journal(&self, store: &dyn Store) -> bool {
        !store.table(&self.journal).is_err_and(|error| error.kind() == ErrorKind::TableNotFound)
    }

    /// Makes the journal, or its undo log, unless that is there.
    pub fn open(self, store: &dyn Store) -> Result<Self> {
        let undo = FamilyDescriptor::new(UNDO_FAMILY)
            .with("VERSIONS", i32::MAX)
            .with("TTL", KEPT.as_secs());
        let made = match store.table(&self.journal).map(|info| info.descriptor) {
            Ok(table) if table.is_hidden() || table.family(UNDO_FAMILY).is_some() => Ok(()),
            Ok(table) => store.alter_table(&table.with_family(undo)),
            Err(error) if error.kind() == ErrorKind::TableNotFound => {
                crate::descriptor::ensure_namespace(store, &self.journal)?;
                let table = TableDescriptor::new(self.journal.clone()).with_family(undo);
                store.create_table(&table.with_family(FamilyDescriptor::new(FAMILY)), &[])
            }
            Err(error) => Err(error),
        };
        match made {
            Err(error) if error.kind() != ErrorKind::TableExists => Err(error),
            _ => Ok(self),
        }
    }

    pub(super) fn unreadable(&self) -> Error {
        Error::new(ErrorKind::Corrupt, format!("{} has a write that cannot be read", self.journal))
    }

    pub(crate) fn lease(&self, store: &dyn Store) -> Result<Bytes> {
        self.read(store, LEASE)
    }

    /// Says whether the lease was `old`.
    pub fn pass_lease(&self, store: &dyn Store, old: &Bytes, new: &Bytes) -> Result<bool> {
        self.exchange(store, LEASE, old, new)
    }

    pub(crate) fn writer(&self, store: &dyn Store) -> Result<Bytes> {
        self.read(store, WRITER)
    }

    /// Lets the fronts write beside this holder of the lease, or beside none.
    pub(crate) fn set_open(&self, store: &dyn Store, holder: &Bytes) -> Result<()> {
        store.mutate(&self.journal, self.put(OPEN, holder)).map(drop)
    }

    /// Marks the copies as stale, whoever else is writing.
    pub(crate) fn set_writer(&self, store: &dyn Store, writer: &Bytes) -> Result<()> {
        store.mutate(&self.journal, self.put(WRITER, writer)).map(drop)
    }

    /// Marks them as up to date, unless somebody else has written since `writer`.
    pub(crate) fn clear_writer(&self, store: &dyn Store, writer: &Bytes) -> Result<bool> {
        self.exchange(store, WRITER, writer, &Bytes::new())
    }

    fn read(&self, store: &dyn Store, column: &'static str) -> Result<Bytes> {
        let row = store.get(&self.journal, &self.row, &Selection::all().column(FAMILY, column))?;
        Ok(row.and_then(|mut row| row.cells.pop()).map(|cell| cell.value).unwrap_or_default())
    }

    fn put(&self, column: &'static str, value: &Bytes) -> Mutation {
        self.mutation().put(FAMILY, column, value.clone())
    }

    /// Says whether the column held `old`. When a reply is lost, the column tells what happened.
    fn exchange(
        &self,
        store: &dyn Store,
        column: &'static str,
        old: &Bytes,
        new: &Bytes,
    ) -> Result<bool> {
        let check = Condition::equals(self.row.clone(), FAMILY, column, old.clone());
        let batch = Batch::default()
            .check(&self.journal, check)
            .mutate(&self.journal, self.put(column, new));
        match store.write(&batch) {
            Ok(outcome) => Ok(outcome.applied),
            Err(_) if self.read(store, column)? == new => Ok(true),
            Err(_) => Ok(store.write(&batch)?.applied),
        }
    }
}
