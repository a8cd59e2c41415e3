//! Which fields tell every record apart.

use std::collections::{HashMap, HashSet};

use rowhouse_design::Field;
use rowhouse_ingest::Records;
use rowhouse_table::Result;
use rowhouse_types::Type;

use crate::profile::{combine, hash, hash_fields};
use crate::repeats::Repeats;
use crate::sample::Sample;

/// How many fields are tried together, and how many sets are proved on the whole input.
const FIELDS_TRIED: usize = 12;
const SETS_PROVED: usize = 4;
/// Fields are an identity only if chance alone would have made this many records share them.
const CONVINCING_CLASHES: f64 = 5.0;

/// The best set of up to three fields that no two records of the input share, other than
/// by luck; `None` if they need
/// `unique()`. Sets are better the fewer fields they add to the `preferred` ones, and have none that `changes`.
pub(crate) fn identity(
    sample: &Sample,
    records: &Records,
    preferred: &[usize],
    changes: &[usize],
) -> Result<Option<Vec<usize>>> {
    first_unique(sample, records, unique_in_sample(sample, preferred, changes))
}

/// The first of these sets that no two records of the input share. None is shared within the sample.
pub(crate) fn first_unique(
    sample: &Sample,
    records: &Records,
    sets: Vec<Vec<usize>>,
) -> Result<Option<Vec<usize>>> {
    if sets.is_empty() || sample.total == sample.records.len() as u64 {
        return Ok(sets.into_iter().next());
    }
    let mut counters: Vec<Repeats> = (0..SETS_PROVED).map(|_| Repeats::default()).collect();
    records.for_each(|record| {
        counters
            .iter_mut()
            .zip(&sets)
            .for_each(|(counter, set)| counter.add(hash_fields(record, set)))
    })?;
    for (set, counter) in sets.into_iter().zip(counters) {
        if counter.finish()? == 0 {
            return Ok(Some(set));
        }
    }
    Ok(None)
}

pub(crate) fn unique_in_sample(
    sample: &Sample,
    preferred: &[usize],
    changes: &[usize],
) -> Vec<Vec<usize>> {
    // A measurement can be unique by luck, and identifies nothing.
    let identifies = |field: &usize| {
        let own = &sample.profile[*field];
        let is_amount = matches!(
            sample.design.fields()[*field].ty(),
            Type::Float | Type::Decimal(_) | Type::Bool
        );
        own.distinct > 1
            && !changes.contains(field)
            && !is_row_number(sample.design.fields(), *field)
            && (preferred.contains(field)
                || !is_amount && own.missing == 0.0 && own.mean_bytes <= 40.0)
    };
    let mut fields: Vec<usize> = (0..sample.profile.len()).filter(identifies).collect();
    fields.sort_by_key(|field| {
        (!preferred.contains(field), std::cmp::Reverse(sample.profile[*field].distinct))
    });
    fields.truncate(FIELDS_TRIED);
    let added = |set: &Vec<usize>| set.iter().filter(|field| !preferred.contains(field)).count();
    let subset = |mask: u32| {
        fields
            .iter()
            .enumerate()
            .filter(|(bit, _)| mask >> bit & 1 == 1)
            .map(|(_, field)| *field)
            .collect()
    };
    let mut sets: Vec<Vec<usize>> =
        (1..1u32 << fields.len()).filter(|mask| mask.count_ones() <= 3).map(subset).collect();
    let mut hashes: Vec<Vec<u64>> = vec![Vec::new(); sample.profile.len()];
    for record in &sample.records {
        fields.iter().for_each(|&field| hashes[field].push(hash(&record[field])));
    }
    let alike: HashMap<usize, f64> =
        fields.iter().map(|&field| (field, chance_of_equal(&hashes[field]))).collect();
    let is_no_luck = |set: &[usize]| match set {
        // Two events can come at the same time, even if none have yet.
        [field]
            if sample.design.fields()[*field].ty().is_time()
                || Some(*field) == sample.time_field =>
        {
            fields.len() == 1
        }
        [_] => true,
        _ => {
            let pairs = (sample.total as f64).powi(2) / 2.0;
            pairs * set.iter().map(|field| alike[field]).product::<f64>() >= CONVINCING_CLASHES
        }
    };
    sets.retain(|set| added(set) <= 1 && is_no_luck(set));
    sets.sort_by_key(|set| (added(set), set.len()));
    let mut seen = HashSet::new();
    let is_unique = |set: &Vec<usize>| {
        seen.clear();
        (0..sample.records.len())
            .all(|record| seen.insert(combine(set.iter().map(|&field| hashes[field][record]))))
    };
    sets.into_iter().filter(is_unique).take(SETS_PROVED).collect()
}

/// Whether the field is a data frame's unnamed index, which each export counts anew.
fn is_row_number(fields: &[Field], at: usize) -> bool {
    let is_unnamed = |field: &Field| field.name() == format!("column{}", field.index() + 1);
    let field = &fields[at];
    // What pandas and R call it once they have read it back, and pandas in Parquet.
    let is_renamed =
        ["Unnamed: ", "__index_level_", "..."].iter().any(|it| field.name().starts_with(it));
    // In a file with no header, no column has a name.
    field.ty().is_integer() && (is_renamed || is_unnamed(field) && !fields.iter().all(is_unnamed))
}

/// The chance that two different records have the same value of a field.
fn chance_of_equal(hashes: &[u64]) -> f64 {
    let mut counts: HashMap<u64, f64> = HashMap::new();
    hashes.iter().for_each(|&hash| *counts.entry(hash).or_default() += 1.0);
    let pairs = |count: f64| count * (count - 1.0);
    counts.into_values().map(pairs).sum::<f64>() / pairs(hashes.len() as f64)
}
