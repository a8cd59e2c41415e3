//! Commits the batches of one designed table, by [claims](rowhouse_table::cluster::Claim) in the journal.
//!
//! A commit takes six calls one after another, however many batches it has. So the batches that arrive
//! during one form the next group, and the first of them leads it. Each is run by its own thread on the
//! group's [`Scratch`], since a trigger cannot change threads.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rowhouse_model::{
    Batch, Error, ErrorKind, Outcome, Result, Store, TableName, Terms, Timestamp,
};
use rowhouse_table::cluster::{Claim, Entry, Mark, Phase, RowLog, Slot, State, Undo};

use crate::scratch::{Needs, Scratch};
use crate::tables::{Tables, busy};

/// A group takes no more once its batches are this large.
const GROUP_BYTES: usize = 512 << 10;

pub(crate) struct Lane {
    holder: TableName,
    entry: Entry,
    open: Mutex<Option<Forming>>,
    /// The leader of a group holds it for the whole commit.
    writer: Mutex<Writer>,
}

/// A group that still takes members.
struct Forming {
    group: Arc<Group>,
    /// Each member holds a clone until it has run its batch.
    running: Sender<()>,
}

#[derive(Default)]
struct Group {
    needs: Mutex<Needs>,
    scratch: OnceLock<Result<Scratch>>,
    /// False if its claim was taken away, so that nothing has been written.
    is_committed: OnceLock<Result<bool>>,
}

struct Writer {
    slot: Slot,
    /// Whether the journal has a claim of this slot.
    is_claimed: bool,
    /// That of the journal when the tables were last listed.
    epoch: Option<Timestamp>,
}

/// Tells the members of a group whose leader has panicked.
struct Leading<'a>(&'a Group);

impl Drop for Leading<'_> {
    fn drop(&mut self) {
        let failure =
            || Error::new(ErrorKind::OutcomeUnknown, "the commit of this write has failed");
        self.0.scratch.get_or_init(|| Err(failure()));
        self.0.is_committed.get_or_init(|| Err(failure()));
    }
}

impl Lane {
    pub(crate) fn new(holder: TableName) -> Self {
        let writer = Writer { slot: Slot::fresh(), is_claimed: false, epoch: None };
        Self { entry: Entry::of(&holder), holder, open: Mutex::default(), writer: writer.into() }
    }

    pub(crate) fn write(
        &self,
        tables: &Tables,
        batch: &Batch,
        terms: &Terms<'_>,
    ) -> Result<Outcome> {
        loop {
            let needs = Needs::of(batch, terms);
            let mut open = self.open.lock();
            let joined =
                open.as_ref().filter(|it| it.group.needs.lock().bytes + needs.bytes < GROUP_BYTES);
            let (group, outcome) = if let Some(Forming { group, running }) = joined {
                let (group, _running) = (group.clone(), running.clone());
                group.needs.lock().add(needs);
                drop(open);
                let outcome =
                    group.scratch.wait().as_ref().map_err(Clone::clone)?.run(batch, terms);
                (group, outcome)
            } else {
                let group = Arc::new(Group { needs: needs.into(), ..Group::default() });
                let (running, all_have_run) = channel();
                *open = Some(Forming { group: group.clone(), running });
                drop(open);
                let outcome = self.lead(tables, &group, |scratch| {
                    let outcome = scratch.run(batch, terms);
                    all_have_run.iter().count();
                    outcome
                });
                (group, outcome)
            };
            // Even a refusal may rest on the batches before it.
            if group.is_committed.wait().clone()? {
                return outcome;
            }
        }
    }

    /// `run` returns once every member has run its batch.
    fn lead(
        &self,
        tables: &Tables,
        group: &Arc<Group>,
        run: impl FnOnce(&Scratch) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let _leading = Leading(group);
        let mut writer = self.writer.lock();
        self.open.lock().take_if(|open| Arc::ptr_eq(&open.group, group));
        let needs = std::mem::take(&mut *group.needs.lock());
        let state = self.claim(tables, &mut writer, &needs);
        let scratch = group.scratch.get_or_init(|| {
            let earliest = writer.slot.claim.ticket.max(state?.clock + 1);
            Scratch::fill(tables.listing(), &needs, tables.cluster.now().max(earliest))
        });
        let scratch = scratch.as_ref().map_err(Clone::clone);
        let outcome = scratch.clone().and_then(run);
        group.is_committed.get_or_init(|| self.commit(tables, &mut writer, scratch?, &needs));
        // The next claim would take this one's place.
        if self.open.lock().is_none() && std::mem::take(&mut writer.is_claimed) {
            drop(self.entry.release(&tables.impatient, &writer.slot));
        }
        outcome
    }

    /// Returns once no other writer can commit a change of the rows.
    fn claim(&self, tables: &Tables, writer: &mut Writer, needs: &Needs) -> Result<State> {
        let cluster = &tables.cluster;
        if writer.epoch.is_none() || tables.listing().version_of(self.entry.journal()).is_none() {
            self.entry.clone().open(cluster)?;
            tables.refresh()?;
        }
        let started = Instant::now();
        let Writer { slot, is_claimed, epoch } = writer;
        slot.claim = Claim::new(cluster.now(), needs.rows());
        *is_claimed = true;
        self.entry.claim(cluster, slot)?;
        loop {
            let state = self.entry.state(cluster)?;
            if !state.lease.is_empty() && !state.lets_in_fronts() {
                slot.claim.phase = Phase::Waiting;
                return self.entry.claim(cluster, slot).and(Err(busy(&self.holder)));
            }
            let mut rivals = state.slots.iter().filter(|other| slot.is_rival(other));
            let phase = if rivals.clone().any(|it| it.is_older(slot)) {
                Phase::Waiting
            } else {
                Phase::Holding
            };
            if slot.claim.phase != phase {
                slot.claim.phase = phase;
                self.entry.claim(cluster, slot)?;
            } else if phase == Phase::Waiting || rivals.any(|it| it.claim.phase != Phase::Waiting) {
                std::thread::sleep((started.elapsed() / 8).min(Duration::from_millis(50)));
            } else {
                if *epoch != Some(state.epoch) {
                    tables.refresh()?;
                    *epoch = Some(state.epoch);
                }
                return Ok(state);
            }
        }
    }

    fn commit(
        &self,
        tables: &Tables,
        writer: &mut Writer,
        scratch: &Scratch,
        needs: &Needs,
    ) -> Result<bool> {
        let (redo, clock) = scratch.changes()?;
        if redo.mutations.is_empty() {
            return Ok(true);
        }
        let listing = &scratch.listing;
        let design = listing.known(&self.holder)?.design()?;
        let undo = (needs.joins_rows || Undo::is_due_for(design, &redo))
            .then(|| Undo::of(design, &redo, |table| Ok(listing.cluster(table)?)))
            .transpose()?;
        let unknown = |error: Error| {
            Error::new(
                ErrorKind::OutcomeUnknown,
                format!("{error}; the write may still take effect"),
            )
        };
        // A job that rewrites the table follows its rows.
        let number = fastrand::u64(..);
        let note = |mark| match listing.logged.get(&self.holder) {
            Some(true) => {
                RowLog::of(&self.holder).note(&tables.cluster, number, needs.rows(), mark)
            }
            _ => Ok(()),
        };
        note(Mark::Begun)?;
        let committed =
            match self.entry.commit(&tables.cluster, &mut writer.slot, &redo, undo.as_ref(), clock)
            {
                Ok(true) => listing.write(&redo).map(|_| true).map_err(unknown),
                other => other,
            };
        if committed.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutcomeUnknown) {
            // It is left for a janitor to finish.
            (writer.slot, writer.is_claimed) = (Slot::fresh(), false);
        } else {
            drop(note(Mark::Done));
        }
        committed
    }
}
