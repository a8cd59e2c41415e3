//! One pass over sorted candidates: cuts them into ranges, and feeds each to a reconciler on some thread.

use std::sync::atomic::{AtomicU64, Ordering};

use rowhouse_design::parts::Term;
use rowhouse_design::{DesignExt, KeyOrder, RecordKey};
use rowhouse_model::{KeyRange, Load, TableDescriptor, TableName};

use super::cells::CellWriter;
use super::job::{Job, Policy};
use super::lookup::{Existing, Lookup};
use super::reconcile::{PassOutput, Reconciler, Rules};
use crate::life::Families;
use crate::sort::{Entry, Merge, Range, Sorted};
use crate::{Error, Progress, Result, Stage, TableErrorExt, WriteLock, parallel, scan};

/// The keys that are looked up at a time.
const BATCH_KEYS: usize = 512;
const BATCH_BYTES: usize = 4 << 20;

/// With more gets than this, one scan to see whether any row is in a foreign bucket costs less.
const MOST_BLIND_GETS: u64 = 100_000;

const PROGRESS_STEP: u64 = 1 << 14;

/// A physical table that a pass writes to.
pub(super) struct Destination {
    pub slot: u16,
    pub descriptor: TableDescriptor,
    /// It has neither cells nor tombstones, so nothing need be looked up.
    pub is_blank: bool,
}

pub(super) struct Pass<'a> {
    pub job: &'a Job<'a>,

    pub policy: &'a Policy<'a>,
    pub load: &'a dyn Load,
    pub candidates: &'a Sorted,
    /// Whether these are the job's own candidates, not those that follow from them.
    pub leads: bool,
    /// Whether the copies may be out of step with the table.
    pub repairs: bool,
}

impl Pass<'_> {
    pub(super) fn run(&self, tables: &[Destination], outputs: &mut [PassOutput]) -> Result<()> {
        let mut tasks = Vec::new();
        for table in tables {
            let everywhere = self.leads && !table.is_blank && self.may_be_anywhere(table)?;
            let ranges = self.candidates.ranges(table.slot, outputs.len());
            tasks.extend(ranges.into_iter().map(|range| (table, everywhere, range)));
        }
        let done = AtomicU64::new(0);
        parallel::share_out(outputs, &tasks, |output, (table, everywhere, range)| {
            self.reconcile(table, *everywhere, range, output, &done)
        })
    }

    fn order(&self, table: &Destination) -> &KeyOrder {
        &self.job.design().orders()[self.job.slots.order(table.slot)]
    }

    /// Whether a record may be in another `random` bucket than the one that Rowhouse draws for it.
    fn may_be_anywhere(&self, table: &Destination) -> Result<bool> {
        let order = self.order(table);
        let Some(buckets) = random_buckets(order) else { return Ok(false) };
        if self.candidates.entries() * u64::from(buckets) <= MOST_BLIND_GETS {
            return Ok(true);
        }
        self.has_foreign_draws(&table.descriptor.name, order)
    }

    fn has_foreign_draws(&self, table: &TableName, order: &KeyOrder) -> Result<bool> {
        let mut key = RecordKey::default();
        let mut foreign = false;
        scan::for_each_record(self.job.db.view(), table, order, KeyRange::all(), |found| {
            let encoded = order.encode_key(found.record, found.record.unique, &mut key);
            foreign |= encoded.is_err() || key.row != found.row;
            Ok(())
        })?;
        Ok(foreign)
    }

    fn reconcile(
        &self,
        table: &Destination,
        everywhere: bool,
        range: &Range,
        output: &mut PassOutput,
        done: &AtomicU64,
    ) -> Result<()> {
        let order = self.order(table);
        let now = self.job.now;
        let judged = self.leads.then_some(self.policy);
        let families = &Families::of(&table.descriptor)?;
        let plan = &self.job.plan;
        let is_sparse = plan.is_sparse(self.job.slots.order(table.slot));
        let rules = Rules {
            plan,
            design: &plan.design,
            order,
            families,
            is_sparse,
            slot: table.slot,
            now,
            judged,
        };
        let out = CellWriter::new(self.load, &table.descriptor, order);
        let mut reconciler = Reconciler::new(rules, out, output);
        let numbers = self.leads && self.policy.numbers_repeats && order.has_unique();
        let key = RecordKey::default;
        let mut feed = Feed {
            merge: self.candidates.merge(range).map_err(Error::spill)?,
            numbering: numbers.then(|| Numbering { order, last: key(), key: key(), number: 0 }),
            taken: 0,
            lock: &self.job.lock,
            report: &|| self.report(done),
        };
        if table.is_blank {
            while let Some((entry, number)) = feed.next()? {
                reconciler.take(&entry, number, Existing::default)?;
            }
        } else {
            let view = self.job.db.view();
            let table = &table.descriptor;
            let lookup = Lookup { view, table, order, everywhere, now, repairs: self.repairs };
            reconcile_in_batches(&mut feed, &lookup, &mut reconciler)?;
        }
        reconciler.finish()
    }

    fn report(&self, done: &AtomicU64) {
        let stage = if self.leads { Stage::Writing } else { Stage::Copying };
        let done = done.fetch_add(PROGRESS_STEP, Ordering::Relaxed) + PROGRESS_STEP;
        (self.policy.watch)(Progress { stage, done, total: Some(self.candidates.entries()) });
    }
}

pub(crate) fn random_buckets(order: &KeyOrder) -> Option<u32> {
    order.segments().find_map(|segment| match segment.term {
        Term::Random(buckets) => Some(buckets),
        _ => None,
    })
}

fn reconcile_in_batches(
    feed: &mut Feed<'_>,
    lookup: &Lookup<'_>,
    reconciler: &mut Reconciler<'_>,
) -> Result<()> {
    let mut bytes = Vec::new();
    let mut candidates = Vec::new();
    let mut keys = Vec::<RecordKey>::new();
    let spread = random_buckets(lookup.order).filter(|_| lookup.everywhere).unwrap_or(1);
    loop {
        while keys.len() * (spread as usize) < BATCH_KEYS && bytes.len() < BATCH_BYTES {
            let Some((entry, number)) = feed.next()? else { break };
            if keys.last().is_none_or(|key| key.row != entry.row || key.column != entry.column) {
                keys.push(RecordKey { row: entry.row.to_vec(), column: entry.column.to_vec() });
            }
            candidates.push((bytes.len(), number, keys.len() - 1));
            entry.write(&mut bytes);
        }
        if candidates.is_empty() {
            return Ok(());
        }
        let mut existing = lookup.find(&keys)?;
        for (start, number, key) in candidates.drain(..) {
            feed.lock.hold()?;
            reconciler.take(&Entry::read(&bytes[start..]), number, || {
                std::mem::take(&mut existing[key])
            })?;
        }
        bytes.clear();
        keys.clear();
    }
}

/// The candidates of one range, with identical records numbered.
struct Feed<'a> {
    merge: Merge<'a>,
    numbering: Option<Numbering<'a>>,
    taken: u64,
    lock: &'a WriteLock<'a>,
    report: &'a dyn Fn(),
}

/// Identical records come with the same key, one after another. Numbering them keeps the order.
struct Numbering<'a> {
    order: &'a KeyOrder,
    last: RecordKey,
    key: RecordKey,
    number: u32,
}

impl Feed<'_> {
    #[inline]
    fn next(&mut self) -> Result<Option<(Entry<'_>, Option<u32>)>> {
        self.lock.hold()?;
        let Some(entry) = self.merge.next().map_err(Error::spill)? else { return Ok(None) };
        self.taken += 1;
        if self.taken.is_multiple_of(PROGRESS_STEP) {
            (self.report)();
        }
        let Some(Numbering { order, last, key, number }) = &mut self.numbering else {
            return Ok(Some((entry, None)));
        };
        if last.row != entry.row || last.column != entry.column {
            entry.row.clone_into(&mut last.row);
            entry.column.clone_into(&mut last.column);
            *number = 0;
            return Ok(Some((entry, None)));
        }
        *number += 1;
        key.clone_from(last);
        order.renumber(&mut key.row, &mut key.column, *number);
        Ok(Some((Entry { row: &key.row, column: &key.column, ..entry }, Some(*number))))
    }
}
