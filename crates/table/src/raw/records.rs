//! The changes of a few whole records as one batch, which holds only if each is still as it was read.
//!
//! The batch is a raw write under stored keys, so copies and TTLs follow from it as from a client's.

use std::cell::Cell;
use std::sync::Arc;

use rowhouse_design::{Design, DesignExpiry, DesignExt};
use rowhouse_model::{
    Batch, Bytes, Commit, Effects, Error, ErrorKind, Mutation, Result, Selection, Side, Store,
    TableName, Terms, Trigger,
};
use smallvec::SmallVec;

use super::periods::table_name;
use super::trigger::RowChange;
use super::{Designed, RawTable};
use crate::Catalog;
use crate::cluster::journal::Entry;
use crate::history::{self, History};
use crate::transaction::{Change, Place};
use crate::write::random_buckets;

pub(crate) struct RecordBatch<'a> {
    batch: Batch,
    records: SmallVec<[Checked<'a>; 1]>,
    verdict: Cell<Verdict<'a>>,
}

struct Checked<'a> {
    raw: Arc<RawTable>,
    design: &'a Design,
    row: Bytes,
    change: &'a Change,
    /// The place of its mutation, if it has one.
    mutation: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) enum Verdict<'a> {
    Committed,
    /// This record is no longer as it was read.
    Changed(&'a Design, &'a Change),
    /// Nothing is written, and only a job can tell whether it may be.
    Undecided,
}

impl<'a> RecordBatch<'a> {
    /// `None` unless each record is one row of a table that is there, under the design that is given.
    pub(crate) fn new(
        catalog: &Catalog,
        changes: impl Iterator<Item = (&'a Design, &'a Place, &'a Change)>,
    ) -> Option<Self> {
        let mut batch = Batch::default();
        let mut records = SmallVec::new();
        for (design, place, change) in changes {
            let table = table_name(design, 0, place.period);
            let raw = catalog.cache.raw(&**catalog.store(), &table).ok()?;
            let Designed { design: stored, copies, .. } = raw.designed.as_ref()?;
            let is_one_row = !stored.main().is_wide() && random_buckets(stored.main()).is_none();
            if !is_one_row
                || stored.draft() != design.draft()
                || copies.len() < stored.copies().len()
            {
                return None;
            }
            let row = Bytes::copy_from_slice(&place.key.row);
            let mutation = change.needs_write(design).then_some(batch.mutations.len());
            if mutation.is_some() {
                batch.mutations.push((table, mutation_of(stored, &row, change)?));
            }
            records.push(Checked { raw, design, row, change, mutation });
        }
        Some(Self { batch, records, verdict: Cell::new(Verdict::Undecided) })
    }

    pub(crate) fn commit(self, store: &dyn Store) -> Result<Verdict<'a>> {
        let mut expected = SmallVec::<[_; 4]>::new();
        for same in self.records.chunk_by(|a, b| Arc::ptr_eq(&a.raw, &b.raw)) {
            let raw = &same[0].raw;
            expected.extend(raw.expected.iter().cloned());
            // Where a folder has a journal, writers must take turns by it.
            expected
                .extend(store.is_local().then(|| (Entry::of(raw.group()).journal().clone(), None)));
        }
        let terms = Terms { expected: &expected, trigger: Some(&self), ..Terms::default() };
        match store.submit(&self.batch, &terms) {
            Ok((_, ticket)) => store.wait(ticket).map(|()| Verdict::Committed),
            Err(error) if matches!(error.kind(), ErrorKind::TableChanged | ErrorKind::Invalid) => {
                Ok(self.verdict.get())
            }
            Err(error) => Err(error),
        }
    }
}

impl Trigger for RecordBatch<'_> {
    fn fire(&self, commit: &dyn Commit) -> Result<Effects> {
        let stop = |verdict| {
            self.verdict.set(verdict);
            Err(Error::new(ErrorKind::TableChanged, "the batch does not hold"))
        };
        let mut effects = Effects::default();
        for Checked { raw, design, row, change, mutation } in &self.records {
            let designed = raw.designed.as_ref().expect("it has been checked");
            let before = history::of_row(Some(designed.order()), &raw.descriptor, |sink| {
                commit.read(Side::Before, &raw.descriptor.name, row, &Selection::all(), sink)
            })?;
            let is_same = match before.first().filter(|(_, cells)| !cells.is_empty()) {
                None => change.before.is_none(),
                Some((column, cells)) => {
                    let mut decoder = designed.decoder.clone();
                    let found = History { row, column, cells }.decode(&mut decoder).ok();
                    let lives = |at| at > commit.now();
                    match found
                        .filter(|it| design.expires_at(it.record, it.written).is_none_or(lives))
                    {
                        Some(found) => change.before.as_ref() == Some(found.record),
                        None => return stop(Verdict::Undecided),
                    }
                }
            };
            if !is_same {
                return stop(Verdict::Changed(design, change));
            }
            let has_effects = !designed.copies.is_empty() || design.ttl_ms().is_some();
            if let Some(at) = mutation.filter(|_| has_effects) {
                let changes = self.batch.mutations[at].1.changes.iter();
                if RowChange::new(raw, commit, row, &mut effects).follow(changes)?.is_some() {
                    return stop(Verdict::Undecided);
                }
            }
        }
        Ok(effects)
    }

    fn reads(&self) -> Vec<(TableName, Bytes)> {
        self.records.iter().map(|it| (it.raw.descriptor.name.clone(), it.row.clone())).collect()
    }
}

/// Columns that no field names stay as long as the record does.
fn mutation_of(design: &Design, row: &Bytes, change: &Change) -> Option<Mutation> {
    let mut mutation = Mutation::new(row.clone());
    let Some(record) = &change.after else { return Some(mutation.delete_row()) };
    let mut value = Vec::new();
    for column in design.main().columns() {
        let (family, qualifier) = (column.family().clone(), column.qualifier().clone());
        value.clear();
        if column.encode(record, &mut value).ok()? {
            mutation = mutation.put(family, qualifier, Bytes::copy_from_slice(&value));
        } else if change
            .before
            .as_ref()
            .is_some_and(|old| column.encode(old, &mut value).unwrap_or(true))
        {
            mutation = mutation.delete_column(family, qualifier);
        }
    }
    Some(mutation)
}
