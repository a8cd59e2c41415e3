//! Sends a batch by the way that its table needs.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rowhouse_model::{Batch, Error, ErrorKind, Outcome, Result, Store, TableName, Terms};
use rowhouse_table::cluster::{Mark, RowLog, is_frozen};

use crate::Front;
use crate::lane::Lane;
use crate::tables::{Listing, PAUSE, busy};

/// A caller that will wait at all waits through a swap, since a client's own pauses soon grow longer.
const LEAST_PATIENCE: Duration = Duration::from_secs(20);

impl Front {
    pub(crate) fn write_on(&self, batch: &Batch, terms: &Terms<'_>) -> Result<Outcome> {
        let started = Instant::now();
        let patience =
            terms.patience.map(|it| if it.is_zero() { it } else { it.max(LEAST_PATIENCE) });
        loop {
            match self.try_write(batch, terms) {
                Err(error)
                    if error.kind() == ErrorKind::Busy
                        && patience.is_none_or(|it| started.elapsed() < it) =>
                {
                    std::thread::sleep(PAUSE)
                }
                outcome => return outcome,
            }
        }
    }

    fn try_write(&self, batch: &Batch, terms: &Terms<'_>) -> Result<Outcome> {
        let Some(table) = first_table(batch) else { return Ok(Outcome::new(true, Vec::new())) };
        let listing = self.tables.listing_with(table)?;
        terms.check(|table| listing.version_of(table))?;
        let judged = terms.expected.iter().filter_map(|(table, _)| listing.tables.get(table));
        if judged.clone().any(|it| is_frozen(&it.info.descriptor)) {
            return Err(busy(table));
        }
        // A job expects no versions. It has the lease, and keeps the copies itself.
        let holders = BTreeSet::from_iter(judged.map(|it| it.holder.as_ref()));
        match Vec::from_iter(holders)[..] {
            [] | [None] => self.write_plainly(&listing, table, batch),
            [Some(holder)] => {
                let new = || Lane::new(holder.clone()).into();
                let lane = self.lanes.lock().entry(holder.clone()).or_insert_with(new).clone();
                lane.write(&self.tables, batch, terms)
            }
            _ => {
                let message = "a cluster cannot change two tables in one step, so neither has been changed: \
                               commit the changes of each by themselves";
                Err(Error::new(ErrorKind::Unsupported, message))
            }
        }
    }

    fn write_plainly(
        &self,
        listing: &Listing,
        table: &TableName,
        batch: &Batch,
    ) -> Result<Outcome> {
        let is_logged = |listing: &Listing| listing.logged.get(table) == Some(&true);
        let number = fastrand::u64(..);
        let rows = || batch.mutations.iter().map(|(_, it)| &it.row);
        let note = |mark| RowLog::of(table).note(&self.tables.cluster, number, rows(), mark);
        if is_logged(listing) {
            note(Mark::Begun)?;
        }
        let outcome = listing.write(batch);
        let latest = self.tables.listing();
        let may_be_logged = is_logged(&latest) || latest.asked.elapsed() > RowLog::NOTICE;
        // With no note, the rekey finds a row that differs, and stops.
        if if is_logged(listing) { outcome.is_ok() } else { may_be_logged } {
            drop(note(Mark::Done));
        }
        match outcome {
            // No class says so. The regions follow the descriptor a little later.
            Err(error) if error.to_string().contains("is read only") => {
                let listing = self.tables.refresh()?;
                let descriptor = listing.tables.get(table).map(|it| &it.info.descriptor);
                let is_meant = descriptor
                    .is_some_and(|it| it.attributes.is_true("READONLY") && !is_frozen(it));
                Err(if is_meant { error } else { busy(table) })
            }
            outcome => outcome,
        }
    }
}

impl Listing {
    /// Writes to several tables side by side.
    pub(crate) fn write(&self, batch: &Batch) -> Result<Outcome> {
        let Some(first) = first_table(batch) else { return Ok(Outcome::new(true, Vec::new())) };
        let tables = BTreeSet::from_iter(batch.mutations.iter().map(|(table, _)| table));
        if tables.len() < 2 || !batch.conditions.is_empty() {
            return self.cluster(first)?.write(batch);
        }
        let write = |table: &TableName| {
            let mut part = Batch::default();
            part.mutations.extend(batch.mutations.iter().filter(|it| it.0 == *table).cloned());
            self.cluster(table)?.write(&part)
        };
        std::thread::scope(|scope| {
            let others = tables.into_iter().filter(|table| *table != first);
            let others = Vec::from_iter(others.map(|table| scope.spawn(move || write(table))));
            let mut outcome = write(first)?;
            for other in others {
                outcome.rows.extend(other.join().expect("a write does not panic")?.rows);
            }
            Ok(outcome)
        })
    }
}

fn first_table(batch: &Batch) -> Option<&TableName> {
    batch.mutations.first().map(|it| &it.0).or(batch.conditions.first().map(|it| &it.0))
}
