//! What one pass over the records tells of each field, in bounded memory.

use std::collections::{BTreeSet, HashMap};

use rowhouse_design::Field;
use rowhouse_types::Value;
use twox_hash::XxHash3_64;

/// How many of the lowest hashes are kept to count distinct values, which errs by about 3%.
pub(crate) const LOWEST_HASHES: usize = 1024;

/// What is known of one field.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct FieldProfile {
    /// The share of records that lack it.
    pub missing: f64,
    /// About how many different values it has.
    pub distinct: u64,
    /// Its commonest value, empty if that is the missing one, and the share of records with it.
    pub heaviest: (String, f64),
    /// Whether it grows as time passes.
    pub rises: bool,
    /// What every value of a text starts with.
    pub shared_prefix: String,
    /// The mean length of its text, or 8 for other values.
    pub mean_bytes: f64,
}

/// The running figures of one field.
#[derive(Clone, Default)]
pub(crate) struct Tally {
    present: u64,
    bytes: u64,
    lowest: BTreeSet<u64>,
    /// The highest of `lowest`, once that is full.
    threshold: Option<u64>,
    prefix: Option<String>,
}

pub(crate) fn hash(value: &Value<'_>) -> u64 {
    let bits = match value {
        Value::Int(n) | Value::DateTime(n) => i128::from(*n),
        Value::Date(days) => i128::from(*days),
        Value::Bool(flag) => i128::from(*flag),
        Value::Float(x) => i128::from(x.to_bits()),
        Value::Decimal(decimal) => decimal.units(),
        Value::FineDateTime(time) => time.units(),
        _ => return XxHash3_64::oneshot(value.as_bytes().unwrap_or_default()),
    };
    XxHash3_64::oneshot(&bits.to_le_bytes())
}

pub(crate) fn hash_fields(record: &[Value<'_>], fields: &[usize]) -> u64 {
    combine(fields.iter().map(|&field| hash(&record[field])))
}

pub(crate) fn combine(hashes: impl Iterator<Item = u64>) -> u64 {
    hashes.fold(0, |seed, hash| XxHash3_64::oneshot_with_seed(seed, &hash.to_le_bytes()))
}

impl Tally {
    #[inline]
    pub(crate) fn add(&mut self, value: &Value<'_>) {
        if value.is_missing() {
            return;
        }
        self.present += 1;
        self.bytes += value.as_bytes().map_or(8, <[u8]>::len) as u64;
        let hash = hash(value);
        if self.threshold.is_none_or(|highest| hash < highest)
            && self.lowest.insert(hash)
            && self.lowest.len() > LOWEST_HASHES
        {
            self.lowest.pop_last();
            self.threshold = self.lowest.last().copied();
        }
        if let Value::Text(text) = value {
            let prefix = self.prefix.get_or_insert_with(|| text.chars().take(60).collect());
            while !text.starts_with(&**prefix) {
                prefix.pop();
            }
        }
    }

    /// `in_time` is the field's values in an even sample of `records`, in time order.
    pub(crate) fn finish(
        self,
        field: &Field,
        records: u64,
        in_time: &[&Value<'_>],
    ) -> FieldProfile {
        let estimate =
            |highest: u64| ((LOWEST_HASHES - 1) as f64 * u64::MAX as f64 / highest as f64) as u64;
        let mut counts: HashMap<u64, (usize, &Value<'_>)> = HashMap::new();
        in_time.iter().for_each(|value| counts.entry(hash(value)).or_insert((0, value)).0 += 1);
        let heaviest = counts.iter().max_by_key(|(hash, (count, _))| (*count, **hash));
        FieldProfile {
            missing: 1.0 - self.present as f64 / records.max(1) as f64,
            distinct: self.threshold.map_or(self.lowest.len() as u64, estimate).min(self.present),
            heaviest: heaviest.map_or_else(Default::default, |(_, (count, value))| {
                (field.display(value).to_string(), *count as f64 / in_time.len() as f64)
            }),
            rises: rises(in_time),
            shared_prefix: self.prefix.unwrap_or_default(),
            mean_bytes: self.bytes as f64 / self.present.max(1) as f64,
        }
    }
}

/// Whether nine values in ten are above the one that came a quarter of the sample earlier.
fn rises(in_time: &[&Value<'_>]) -> bool {
    let pairs = in_time
        .iter()
        .zip(&in_time[in_time.len() / 4..])
        .filter(|(a, b)| !a.is_missing() && !b.is_missing());
    let (higher, all) = pairs.fold((0, 0), |(higher, all), (a, b)| {
        (higher + usize::from(b.compare(a).is_gt()), all + 1)
    });
    all >= 20 && higher * 10 >= all * 9
}
