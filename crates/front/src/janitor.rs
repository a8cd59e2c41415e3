//! A front's threads. They keep its listing current, and finish or undo what dead writers have left.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rowhouse_model::{Bytes, Error, ErrorKind, OWNER_ATTRIBUTE, Result, TableName};
use rowhouse_table::Catalog;
use rowhouse_table::cluster::{Entry, RowLog, Slot, is_frozen, original_of};

use crate::tables::{Known, Tables};

const MEASURE_PERIOD: Duration = Duration::from_secs(5);
/// A slot is settled once it has been the same for as many rounds as its patience.
const ROUND: Duration = Duration::from_secs(1);

pub(crate) fn start(tables: &Arc<Tables>) -> Result<()> {
    let mut watch = Watch::default();
    every("listing", RowLog::NOTICE / 4, tables, |tables| tables.refresh().map(drop))?;
    every("regions", MEASURE_PERIOD, tables, |tables| {
        tables.measure();
        Ok(())
    })?;
    every("janitor", ROUND, tables, move |tables| watch.round(tables))?;
    every("rekeys", ROUND, tables, resume_rekeys)
}

fn every(
    name: &'static str,
    period: Duration,
    tables: &Arc<Tables>,
    mut work: impl FnMut(&Tables) -> Result<()> + Send + 'static,
) -> Result<()> {
    let tables = Arc::downgrade(tables);
    let run = move || {
        let mut has_failed = false;
        std::thread::sleep(period);
        while let Some(outcome) = tables.upgrade().map(|tables| work(&tables)) {
            if let (Err(error), false) =
                (&outcome, std::mem::replace(&mut has_failed, outcome.is_err()))
            {
                tracing::warn!("{name}: {error}");
            }
            std::thread::sleep(period);
        }
    };
    let started = std::thread::Builder::new().name(name.into()).spawn(run);
    started
        .map(drop)
        .map_err(|error| Error::new(ErrorKind::Io, format!("cannot start a thread: {error}")))
}

/// What the journals had in the last round.
#[derive(Default)]
struct Watch {
    /// Each with how many rounds before had it.
    slots: Vec<(Slot, u8)>,
    /// Each with when it was first seen.
    leases: BTreeMap<Entry, (Bytes, Instant)>,
}

impl Watch {
    fn round(&mut self, tables: &Tables) -> Result<()> {
        let cluster = &tables.impatient;
        let last = std::mem::take(self);
        let mut outcome = Ok(());
        for (name, _) in tables.listing().tables.iter().filter(|(_, it)| it.info.enabled) {
            let entries =
                Entry::all_in(cluster, name).inspect_err(|error| outcome = Err(error.clone()));
            for (entry, state) in entries.into_iter().flatten() {
                for slot in &state.slots {
                    let rounds = last
                        .slots
                        .iter()
                        .find(|it| it.0 == *slot)
                        .map_or(0, |it| it.1.saturating_add(1));
                    if rounds >= slot.claim.patience {
                        outcome = outcome.and(entry.settle(cluster, slot));
                    }
                    self.slots.push((slot.clone(), rounds));
                }
                let Some(term) = state.term() else { continue };
                let seen = last.leases.get(&entry).filter(|(lease, _)| *lease == state.lease);
                let since = seen.map_or_else(Instant::now, |(_, since)| *since);
                if since.elapsed() > term {
                    outcome = outcome
                        .and(entry.pass_lease(cluster, &state.lease, &Bytes::new()).map(drop));
                }
                self.leases.insert(entry, (state.lease, since));
            }
        }
        outcome
    }
}

/// A `rekey` holds the table's lease for as long as it has anything of this.
fn resume_rekeys(tables: &Tables) -> Result<()> {
    let listing = tables.listing();
    let is_begun = |name: &TableName, it: &Known| {
        is_frozen(&it.info.descriptor)
            || original_of(name).is_some_and(|it| listing.away.contains_key(&it))
    };
    let holder = |(name, it): (&TableName, &Arc<Known>)| {
        it.info
            .descriptor
            .attributes
            .parsed(OWNER_ATTRIBUTE)
            .or(original_of(name))
            .unwrap_or(name.clone())
    };
    let begun = listing.tables.iter().filter(|(name, it)| is_begun(name, it)).map(holder);
    let resume =
        |table: TableName| match Entry::of(&table).state(&tables.cluster)?.lease.is_empty() {
            true => Catalog::new(Arc::new(tables.cluster.clone())).resume_rekey(&table).map_err(
                |error| Error::invalid(format!("after an interrupted rekey of {table}: {error}")),
            ),
            false => Ok(()),
        };
    BTreeSet::from_iter(begun.chain(listing.logged.keys().cloned()))
        .into_iter()
        .map(resume)
        .fold(Ok(()), Result::and)
}
