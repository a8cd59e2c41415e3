//! The first step of a write: checks records, gives them their keys, and sorts them.

use std::collections::HashMap;

use rowhouse_keys::{Design, RecordError, RecordKey, Stored, Unique, Value};

use super::claim::{Intent, pack};
use super::job::Job;
use super::slots::Slots;
use crate::sort::{Entry, Sorter};
use crate::{Error, Result};

/// What a cell may hold: HBase's default limit, less room for the cell's key.
const VALUE_BYTES: usize = (10 << 20) - (128 << 10);

/// Why a record has no place in its table.
pub(crate) struct Unfit {
    pub field: Option<usize>,
    /// What was expected, with a remedy.
    pub problem: String,
}

impl From<RecordError> for Unfit {
    fn from(error: RecordError) -> Self {
        Self { field: error.field(), problem: error.to_string() }
    }
}

/// One thread's share of a job's records.
pub(crate) struct Intake {
    design: Design,
    slots: std::sync::Arc<Slots>,
    now: i64,
    known_slots: HashMap<Option<i64>, u16>,
    /// Whether writing a cell can fail, which is better found while the record's line is at hand.
    fallible_cells: bool,
    key: RecordKey,
    copy_key: RecordKey,
    payload: Vec<u8>,
    pub(super) sorter: Sorter,
    pub(super) expired: u64,
    /// The latest time of an expired record.
    pub latest_expired: Option<i64>,
}

impl Intake {
    pub(super) fn new(job: &Job<'_>, sorter: Sorter) -> Self {
        let design = job.design().clone();
        Self {
            slots: job.slots.clone(),
            now: job.now,
            known_slots: HashMap::new(),
            fallible_cells: design.fields().iter().any(|field| field.stored() == Stored::Formatted),
            design,
            key: RecordKey::default(),
            copy_key: RecordKey::default(),
            payload: Vec::new(),
            sorter,
            expired: 0,
            latest_expired: None,
        }
    }

    /// Claims a record's key for it. `written` is the time of its write, if that is not now.
    ///
    /// The inner error is the record's fault, and the job can go on without it.
    #[inline]
    pub(crate) fn put(
        &mut self,
        values: &[Value<'_>],
        origin: u64,
        written: Option<i64>,
    ) -> Result<Result<(), Unfit>> {
        let unique = self.design.unique(values, &mut self.payload);
        self.put_numbered(values, unique, origin, written)
    }

    #[inline]
    pub(super) fn put_numbered(
        &mut self,
        values: &[Value<'_>],
        unique: Unique,
        origin: u64,
        written: Option<i64>,
    ) -> Result<Result<(), Unfit>> {
        if let Err(unfit) = self.encode(Intent { erase: false, unique, written }, values) {
            return Ok(Err(unfit));
        }
        if self
            .design
            .expires_at(values, written.unwrap_or(self.now))
            .is_some_and(|at| at <= self.now)
        {
            self.expired += 1;
            self.latest_expired = self.latest_expired.max(self.design.record_time(values));
            return Ok(Ok(()));
        }
        self.push(values, origin).map(Ok)
    }

    pub(super) fn has_claims_in(&self, period: Option<i64>) -> bool {
        self.known_slots.contains_key(&period)
    }

    /// Claims that the record with this identity is gone.
    pub(super) fn erase(
        &mut self,
        values: &[Value<'_>],
        unique: Unique,
        origin: u64,
    ) -> Result<Result<(), Unfit>> {
        if let Err(error) = self.design.main().encode_key(values, unique, &mut self.key) {
            return Ok(Err(error.into()));
        }
        pack(Intent { erase: true, unique, written: None }, values, &mut self.payload);
        self.push(values, origin).map(Ok)
    }

    #[inline]
    fn encode(&mut self, intent: Intent, values: &[Value<'_>]) -> Result<(), Unfit> {
        self.design.main().encode_key(values, intent.unique, &mut self.key)?;
        for copy in self.design.copies() {
            copy.encode_key(values, intent.unique, &mut self.copy_key)?;
        }
        if self.fallible_cells {
            let columns = self.design.orders().iter().flat_map(|order| order.columns());
            columns.into_iter().try_for_each(|c| c.encode(values, &mut self.payload).map(drop))?;
        }
        pack(intent, values, &mut self.payload);
        if self.payload.len() <= VALUE_BYTES {
            return Ok(());
        }
        let too_long = |value: &Value<'_>| value.as_bytes().is_some_and(|b| b.len() > VALUE_BYTES);
        values.iter().position(too_long).map_or(Ok(()), |field| {
            let problem = format!("expected at most {VALUE_BYTES} bytes; split the value up");
            Err(Unfit { field: Some(field), problem })
        })
    }

    #[inline]
    fn push(&mut self, values: &[Value<'_>], origin: u64) -> Result<()> {
        let table = match self.design.table_per().map(|per| per.period_of(values)) {
            None => 0,
            Some(period) => match self.known_slots.get(&period) {
                Some(slot) => *slot,
                None => *self.known_slots.entry(period).or_insert(self.slots.main(period)?),
            },
        };
        let RecordKey { row, column } = &self.key;
        self.sorter
            .push(&Entry { table, row, column, origin, payload: &self.payload })
            .map_err(Error::spill)
    }
}
