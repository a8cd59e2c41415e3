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
/// For how long a group waits for its rows, while it holds up the next.
const PATIENCE: Duration = Duration::from_secs(10);
/// No janitor settles a commit sooner.
const UNDISTURBED: Duration = Duration::from_millis(900);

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
    /// False if nothing has been written, and each member is to try again by itself.
    is_committed: OnceLock<Result<bool>>,
}

struct Writer {
    slot: Slot,
    /// Whether the journal has a claim of this slot.
    is_claimed: bool,
    /// That of the journal when the tables were last listed.
    epoch: Option<Timestamp>,
    /// How many claims in a row were taken away. Each doubles the patience that the next asks for.
    losses: u32,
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
        let writer = Writer { slot: Slot::fresh(), is_claimed: false, epoch: None, losses: 0 };
        Self { entry: Entry::of(&holder), holder, open: Mutex::default(), writer: writer.into() }
    }

    pub(crate) fn write(
        &self,
        tables: &Tables,
        batch: &Batch,
        terms: &Terms<'_>,
    ) -> Result<Outcome> {
        let mut is_alone = false;
        loop {
            let mut needs = Needs::of(batch, terms);
            needs.bytes += if is_alone { GROUP_BYTES } else { 0 };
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
            match group.is_committed.wait().clone() {
                Ok(true) => return outcome,
                // Another member may have made it too large.
                Err(error) if is_alone || error.kind() != ErrorKind::Unsupported => {
                    return Err(error);
                }
                _ => is_alone = true,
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
            let State { clock, ahead, .. } = state?;
            let now = tables.cluster.now().max(writer.slot.claim.ticket).max(clock + 1);
            Scratch::fill(tables.listing(), &needs, now, ahead >= now)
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
        let Writer { slot, is_claimed, epoch, losses } = writer;
        slot.claim = Claim::new(cluster.now(), needs.rows());
        slot.claim.patience = slot.claim.patience.saturating_mul(2u8.saturating_pow(*losses));
        *is_claimed = true;
        self.entry.claim(cluster, slot)?;
        loop {
            let state = self.entry.state(cluster)?;
            if !state.lease.is_empty() && !state.lets_in_fronts() || started.elapsed() > PATIENCE {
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
        let listing = &scratch.listing;
        let design = listing.known(&self.holder)?.design()?;
        let (redo, clock) = scratch.changes(design)?;
        if redo.mutations.is_empty() {
            return Ok(true);
        }
        let undo = Undo::of(design, &redo, needs.joins_rows, |table| {
            Ok((!scratch.are_new).then_some(listing.cluster(table)? as &dyn Store))
        })?;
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
        let began = Instant::now();
        let committed =
            self.entry.commit(&tables.cluster, &mut writer.slot, &redo, undo.as_ref(), clock);
        writer.losses = if committed.as_ref().is_ok_and(|it| !it) { writer.losses + 1 } else { 0 };
        let apply = || {
            // After a stall another may have written them, and a compaction dropped their later tombstones.
            let is_settled = began.elapsed() > UNDISTURBED
                && !self.entry.state(&tables.cluster)?.slots.contains(&writer.slot);
            if is_settled { Ok(true) } else { listing.write(&redo).map(|_| true) }
        };
        let committed =
            committed.and_then(|it| if it { apply().map_err(unknown) } else { Ok(false) });
        if committed.as_ref().is_err_and(|error| error.kind() == ErrorKind::OutcomeUnknown) {
            // It is left for a janitor to finish.
            (writer.slot, writer.is_claimed) = (Slot::fresh(), false);
        } else {
            drop(note(Mark::Done));
        }
        committed
    }
}
