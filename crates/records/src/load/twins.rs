//! Notices a load that would store records a second time under `unique()`.
//!
//! The digest in such a key is of a record's values. A file that is loaded again with one more of
//! its columns therefore gives every record a new key. The old records cannot be replaced, since
//! they may as well be other records that lack the value. So a sample of them is looked for in the
//! input, and the user decides.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rowhouse_keys::{Decoded, Design, Record, Stored, Value, quote_name};
use rowhouse_model::{Budget, Scan, Selection};

use crate::scan::{self, RecordSink};
use crate::write::Origins;
use crate::{Database, Error, Result, Role};

const SAMPLED_PIECES: usize = 16;
const RECORDS_A_PIECE: usize = 64;
/// The most sampled records that one of the input is compared with.
const MOST_ALIKE: usize = 8;

/// Stored records that lack some value.
#[derive(Default)]
pub(super) struct Twins {
    /// The fields that can be written.
    written: Vec<usize>,
    /// Those that the load adds to the design.
    new: Vec<usize>,
    /// Those that every sampled record has a value for.
    common: Vec<usize>,
    /// By the hash of the common fields.
    sample: HashMap<u64, Vec<Sampled>>,
}

struct Sampled {
    values: Record,
    /// Whether the input has this very record, which is then no earlier form of another.
    recurs: AtomicBool,
    /// The origin of a record that agrees with this one but has one more field, and that field.
    twin: OnceLock<(u64, usize)>,
}

impl Twins {
    pub(super) fn sample(db: &Database, design: &Design) -> Result<Self> {
        let descriptor = if design.has_unique() { db.descriptor(design.table())? } else { None };
        let Some(Role::Designed(stored)) = descriptor.as_ref().map(Role::of).transpose()? else {
            return Ok(Self::default());
        };
        let fields = design.fields().iter().filter(|field| field.stored() != Stored::Timestamp);
        let written: Vec<_> = fields.map(|field| field.index()).collect();
        let mut records = stored_records(db, design)?;
        records.retain(|record| written.iter().any(|&at| record[at].is_missing()));
        let (mut new, mut common) = (written.clone(), written.clone());
        new.retain(|&at| stored.field(design.fields()[at].name()).is_none());
        common.retain(|&at| records.iter().all(|record| !record[at].is_missing()));
        let mut twins = Self { written, new, common, sample: HashMap::new() };
        for values in records {
            let alike = twins.sample.entry(twins.hash(&values)).or_default();
            if alike.len() < MOST_ALIKE {
                alike.push(Sampled { values, recurs: false.into(), twin: OnceLock::new() });
            }
        }
        Ok(twins)
    }

    #[inline]
    pub(super) fn observe(&self, values: &[Value<'_>], origin: u64) {
        if !self.sample.is_empty() {
            self.compare(values, origin);
        }
    }

    fn compare(&self, values: &[Value<'_>], origin: u64) {
        for stored in self.sample.get(&self.hash(values)).into_iter().flatten() {
            let differing = self.written.iter().filter(|&&at| stored.values[at] != values[at]);
            if differing.clone().all(|&at| stored.values[at].is_missing()) {
                match differing.max_by_key(|at| self.new.contains(at)) {
                    Some(&field) => drop(stored.twin.set((origin, field))),
                    None => stored.recurs.store(true, Ordering::Relaxed),
                }
            }
        }
    }

    fn hash(&self, values: &[Value<'_>]) -> u64 {
        let mut hasher = DefaultHasher::new();
        for &at in &self.common {
            match &values[at] {
                Value::Int(number) | Value::DateTime(number) => hasher.write_i64(*number),
                Value::Date(days) => hasher.write_i32(*days),
                Value::Float(number) => hasher.write_u64(number.to_bits()),
                Value::Decimal(number) => hasher.write_i128(number.units()),
                other => hasher.write(other.as_bytes().unwrap_or_default()),
            }
        }
        hasher.finish()
    }

    /// Refuses twins that a new field makes, and returns a warning of any others.
    pub(super) fn check(&self, design: &Design, origins: &dyn Origins) -> Result<Option<String>> {
        let sample = self.sample.values().flatten();
        let twins = sample.filter(|stored| !stored.recurs.load(Ordering::Relaxed));
        let twins = twins.filter_map(|stored| stored.twin.get().copied());
        let first = twins.min_by_key(|&(origin, field)| (!self.new.contains(&field), origin));
        let Some((origin, field)) = first else { return Ok(None) };
        let (place, name) = (origins.locate(origin), design.fields()[field].name());
        let twin = format!("{place} is a stored record but for `{name}`, which that one lacks");
        let table = quote_name(design.table().as_str());
        if self.new.contains(&field) {
            return Err(Error::refused(
                format!("{twin}; under unique() both would be kept"),
                format!(
                    "to load the records anew, first remove the old ones with DELETE FROM {table} \
                     or `rowhouse drop`; to keep both, `apply` the design with the new field first"
                ),
            ));
        }
        Ok(Some(format!(
            "{twin}; under unique() both are kept. If the file was loaded before without that \
             field, the older records are among those WHERE {} IS NULL, which DELETE removes",
            quote_name(name)
        )))
    }
}

/// Some unexpired records from all over the table. Rows that are no records are passed over.
fn stored_records(db: &Database, design: &Design) -> Result<Vec<Record>> {
    let (store, mut records) = (&**db.store(), Vec::new());
    let pieces = scan::pieces(store, &db.table(design.table().as_str())?, 2)?;
    for (name, range) in pieces.iter().step_by(pieces.len().div_ceil(SAMPLED_PIECES).max(1)) {
        let (most, now) = (records.len() + RECORDS_A_PIECE, store.now());
        let mut sink = RecordSink::new(design.main(), |found: Decoded<'_>| {
            let lives = design.expires_at(found.record, found.written).is_none_or(|at| at > now);
            records.extend((lives && records.len() < most).then(|| found.record.clone()));
            Ok(())
        });
        let mut scanner = store.scan(name, Scan::new(range.clone(), Selection::all()))?;
        let mut budget = Budget::rows(RECORDS_A_PIECE as _);
        (budget.cells, budget.split_rows) = (1 << 14, true);
        scanner.next(budget, &mut sink)?;
    }
    Ok(records)
}
