//! The first step of a write: checks records, gives them their keys, and sorts them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use rowhouse_design::{
    Design, DesignExpiry, DesignExt, FieldExt, RecordError, RecordKey, Stored, Unique,
};
use rowhouse_model::{Selection, TimeRange, Timestamp};
use rowhouse_types::Value;

use super::candidate::{Intent, pack};
use super::slots::Slots;
use crate::life::lacks_key_value;
use crate::sort::{Entry, Sorter};
use crate::{Catalog, Error, Plan, Result, TableErrorExt, scan};

/// What a cell may hold: HBase's default limit, less room for the cell's key.
const VALUE_BYTES: usize = (10 << 20) - (128 << 10);

/// Why a record has no place in its table.
pub struct Unfit {
    /// The place of the field that is at fault, if one is.
    pub field: Option<usize>,
    /// What was expected, with a remedy.
    pub problem: String,
}

impl From<RecordError> for Unfit {
    fn from(error: RecordError) -> Self {
        Self { field: error.field(), problem: error.to_string() }
    }
}

/// Whether a record has what it must and is not large, which leaves only its keys and cells to fail.
pub(crate) fn is_plainly_fit(design: &Design, values: &[Value<'_>]) -> bool {
    design.fields().iter().zip(values).all(|(field, value)| {
        !(field.is_required() && value.is_missing())
            && value.as_bytes().is_none_or(|bytes| bytes.len() <= VALUE_BYTES)
    })
}

/// Origins from here on sort after those of all records.
const AFTER_RECORDS: u64 = 1 << 63;

/// The records of a job.
pub struct Intakes {
    pub(super) slots: Arc<Slots>,
    /// By which records have expired.
    pub(crate) now: Timestamp,
    /// One for each thread.
    pub shares: Vec<Intake>,
}

impl Intakes {
    /// For records under the design of `plan`, or of any later plan with an equal design.
    pub fn new(catalog: &Catalog, plan: &Plan, threads: usize) -> Self {
        let slots = Arc::new(Slots::new(&plan.design));
        let now = catalog.store().now();
        let intake =
            |_| Intake::new(plan, slots.clone(), now, sorter(catalog, &plan.design, threads));
        Self { shares: (0..threads).map(intake).collect(), slots, now }
    }

    /// About the size of the candidates.
    pub(super) fn bytes(&self) -> usize {
        self.shares.iter().map(|intake| intake.bytes).sum()
    }

    /// Under `unique()` a record's key depends on all its values. So one that was stored before a
    /// field was added has another key than it has with that field, and would be there twice. This
    /// makes each record take the place of such an earlier form of itself.
    pub fn supersede_earlier_forms(&mut self, catalog: &Catalog, plan: &Plan) -> Result<()> {
        let is_main = |name: &&_| plan.design.order_in(name).is_some_and(|it| it.name().is_none());
        for added in BTreeSet::from_iter(plan.added_fields.values().copied()) {
            let older = Selection::all().during(TimeRange { from: 0, to: added + 1 });
            let mut has_older = false;
            for name in plan.kept.keys().filter(is_main) {
                has_older = has_older || !scan::is_empty(&**catalog.store(), name, older.clone())?;
            }
            let later = plan.added_fields.iter().filter(|(_, when)| **when >= added);
            let fields: Vec<_> =
                later.filter_map(|(name, _)| Some(plan.design.field(name)?.index())).collect();
            for intake in self.shares.iter_mut().filter(|_| has_older) {
                intake.earlier_forms.push((added, fields.clone()));
            }
        }
        Ok(())
    }
}

/// The first sort is still held while the second fills, so with copies each has half.
pub(super) fn sorter(catalog: &Catalog, design: &Design, threads: usize) -> Sorter {
    let resources = catalog.resources();
    let sorts = if design.copies().is_empty() { 1 } else { 2 };
    Sorter::new(resources.sort_bytes / sorts / threads, resources)
}

/// One thread's share of a job's records.
pub struct Intake {
    design: Design,
    slots: Arc<Slots>,
    /// When fields were added, and the places of those that records of before then lack.
    earlier_forms: Vec<(Timestamp, Vec<usize>)>,
    now: i64,
    known_slots: HashMap<Option<i64>, u16>,
    /// Whether writing a cell can fail, which is better found while the record's line is at hand.
    fallible_cells: bool,
    required: Vec<usize>,
    /// For each copy.
    sparse: Vec<bool>,
    key: RecordKey,
    copy_key: RecordKey,
    payload: Vec<u8>,
    pub(super) sorter: Sorter,
    bytes: usize,
    pub(crate) expired: u64,
    /// The latest time of an expired record.
    pub latest_expired: Option<i64>,
}

impl Intake {
    fn new(plan: &Plan, slots: Arc<Slots>, now: Timestamp, sorter: Sorter) -> Self {
        let design = &plan.design;
        Self {
            sparse: (1..design.orders().len()).map(|at| plan.is_sparse(at)).collect(),
            slots,
            earlier_forms: Vec::new(),
            now,
            known_slots: HashMap::new(),
            fallible_cells: design.fields().iter().any(|field| field.stored() == Stored::Formatted),
            required: design
                .fields()
                .iter()
                .filter(|it| it.is_required())
                .map(|it| it.index())
                .collect(),
            design: design.clone(),
            key: RecordKey::default(),
            copy_key: RecordKey::default(),
            payload: Vec::new(),
            sorter,
            bytes: 0,
            expired: 0,
            latest_expired: None,
        }
    }

    /// Makes a record a candidate for its key.
    ///
    /// The inner error is the record's fault, and the job can go on without it.
    #[inline]
    pub fn put(&mut self, values: &[Value<'_>], origin: u64) -> Result<Result<(), Unfit>> {
        let unique = self.design.unique(values, &mut self.payload);
        let outcome = self.put_numbered(values, unique, origin)?;
        if outcome.is_ok() && !self.earlier_forms.is_empty() {
            self.erase_earlier_forms(values, origin)?;
        }
        Ok(outcome)
    }

    #[inline]
    pub(crate) fn put_numbered(
        &mut self,
        values: &[Value<'_>],
        unique: Unique,
        origin: u64,
    ) -> Result<Result<(), Unfit>> {
        self.candidate(Intent { unique, ..Intent::default() }, &[], values, origin)
    }

    /// Says whether [`put`](Self::put) would take a record.
    pub(super) fn check(&mut self, values: &[Value<'_>], unique: Unique) -> Result<(), Unfit> {
        self.encode(Intent { unique, ..Intent::default() }, &[], values)
    }

    /// As [`put`](Self::put), for a record that is rewritten. With the time of the write as their
    /// origin, identical records are numbered by age.
    pub(crate) fn put_stored(
        &mut self,
        values: &[Value<'_>],
        written: Timestamp,
        history: &[u8],
    ) -> Result<Result<(), Unfit>> {
        let unique = self.design.unique(values, &mut self.payload);
        let intent = Intent { unique, written: Some(written), ..Intent::default() };
        self.candidate(intent, history, values, written as u64)
    }

    /// The erasures are numbered after the records that are equal to them, and so spare those.
    fn erase_earlier_forms(&mut self, values: &[Value<'_>], origin: u64) -> Result<()> {
        let mut form: Vec<_> = values.iter().map(Value::as_ref).collect();
        for at in (0..self.earlier_forms.len()).rev() {
            let (added, fields) = &self.earlier_forms[at];
            if fields.iter().all(|&field| form[field].is_missing()) {
                continue;
            }
            fields.iter().for_each(|&field| form[field] = Value::Missing);
            let unique = self.design.unique(&form, &mut self.payload);
            let intent = Intent { erase: true, unique, written: None, supersedes: Some(*added) };
            if self.design.main().encode_key(&form, unique, &mut self.key).is_ok() {
                pack(intent, &[], &[], &form, &mut self.payload);
                self.push(&form, AFTER_RECORDS | origin)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn candidate(
        &mut self,
        intent: Intent,
        history: &[u8],
        values: &[Value<'_>],
        origin: u64,
    ) -> Result<Result<(), Unfit>> {
        if let Err(unfit) = self.encode(intent, history, values) {
            return Ok(Err(unfit));
        }
        let expiry = self.design.expires_at(values, intent.written.unwrap_or(self.now));
        if expiry.is_some_and(|at| at <= self.now) {
            self.expired += 1;
            self.latest_expired = self.latest_expired.max(self.design.record_time(values));
            return Ok(Ok(()));
        }
        self.push(values, origin).map(Ok)
    }

    pub(super) fn has_candidates_in(&self, period: Option<i64>) -> bool {
        self.known_slots.contains_key(&period)
    }

    /// Proposes that the record with this identity is gone.
    pub(crate) fn erase(
        &mut self,
        values: &[Value<'_>],
        unique: Unique,
        origin: u64,
    ) -> Result<Result<(), Unfit>> {
        if let Err(error) = self.design.main().encode_key(values, unique, &mut self.key) {
            return Ok(Err(error.into()));
        }
        pack(
            Intent { erase: true, unique, ..Intent::default() },
            &[],
            &[],
            values,
            &mut self.payload,
        );
        self.push(values, origin).map(Ok)
    }

    #[inline]
    fn encode(
        &mut self,
        intent: Intent,
        history: &[u8],
        values: &[Value<'_>],
    ) -> Result<(), Unfit> {
        self.design.main().encode_key(values, intent.unique, &mut self.key)?;
        if let Some(&field) = self.required.iter().find(|&&field| values[field].is_missing()) {
            let problem = "expected a value, since the field is required".to_owned();
            return Err(Unfit { field: Some(field), problem });
        }
        for (copy, is_sparse) in self.design.copies().iter().zip(&self.sparse) {
            let is_stored = intent.written.is_some();
            if !(*is_sparse && is_stored && lacks_key_value(&self.design, copy, values)) {
                copy.encode_key(values, intent.unique, &mut self.copy_key)?;
            }
        }
        if self.fallible_cells {
            let columns = self.design.orders().iter().flat_map(|order| order.columns());
            columns.into_iter().try_for_each(|c| c.encode(values, &mut self.payload).map(drop))?;
        }
        pack(intent, history, &[], values, &mut self.payload);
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
        self.bytes += row.len() + column.len() + self.payload.len();
        let entry = Entry { table, row, column, origin, payload: &self.payload };
        self.sorter.push(&entry).map_err(Error::spill)
    }
}
