//! Which fields tell every record apart.

use std::collections::HashSet;

use rowhouse_keys::Type;
use rowhouse_records::{Records, Result};

use crate::profile::hash_fields;
use crate::repeats::Repeats;
use crate::sample::Sample;

/// How many fields are tried together, and how many sets are proved on the whole input.
const FIELDS_TRIED: usize = 12;
const SETS_PROVED: usize = 4;

/// The best set of up to three fields that no two records of the input share; `None` if they need
/// `unique()`. Sets are better the fewer fields they add to the `preferred` ones.
pub(crate) fn identity(
    sample: &Sample,
    records: &Records,
    preferred: &[usize],
) -> Result<Option<Vec<usize>>> {
    let sets = unique_in_sample(sample, preferred);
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

fn unique_in_sample(sample: &Sample, preferred: &[usize]) -> Vec<Vec<usize>> {
    // A measurement can be unique by luck, and identifies nothing.
    let identifies = |field: &usize| {
        let own = &sample.profile[*field];
        let is_amount = matches!(
            sample.design.fields()[*field].ty(),
            Type::Float | Type::Decimal(_) | Type::Bool
        );
        own.distinct > 1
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
    sets.retain(|set| added(set) <= 1);
    sets.sort_by_key(|set| (added(set), set.len()));
    let mut seen = HashSet::new();
    let is_unique = |set: &Vec<usize>| {
        seen.clear();
        sample.records.iter().all(|record| seen.insert(hash_fields(record, set)))
    };
    sets.into_iter().filter(is_unique).take(SETS_PROVED).collect()
}
