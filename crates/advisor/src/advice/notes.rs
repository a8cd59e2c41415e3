//! What advice has guessed or assumed, in words.

use rowhouse_design::{DesignExt, toml_string};
use rowhouse_ingest::Skipped;
use rowhouse_types::{Value, is_usual_missing};

use super::Ranked;
use crate::forecast::Bench;
use crate::sample::Sample;
use crate::search::Space;
use crate::words::{counted, size};
use crate::workload::Draw;

pub(crate) fn growth(rows_per_day: f64, winner: &Ranked) -> String {
    let writes = &winner.forecast.tables[0].writes;
    format!(
        "At {} a day, the sample's time brings {} before compression, and the table splits into {}. \
         The rows that queries read are still those of the sample.",
        counted(rows_per_day, "record"),
        size(writes.bytes as u64),
        counted(writes.regions as f64, "region")
    )
}

pub(crate) fn notes(
    space: &Space<'_>,
    bench: &Bench<'_>,
    winner: &Ranked,
    skipped: Skipped,
) -> Vec<String> {
    let sample = space.sample;
    let mut notes = vec![sample.time_note("in the order of the file")];
    notes.push(identity(space, winner));
    notes.extend(spelled_missing(sample));
    if sample.records.len() < 5 * bench.cluster.fewest_records() {
        notes.push(format!(
            "The sample is small: {} show only a gross hot spot, so take this as a first guess.",
            counted(sample.total as f64, "record")
        ));
    }
    if space.ttl_ms.is_some() {
        notes.push(match sample.clock() {
            Some(field) => format!("The TTL counts from `{}`, so a load leaves out records that are older than that today.", field.name()),
            None => "The TTL counts from each write, since no field is a date or time.".to_owned(),
        });
    }
    let unmatched = (1..)
        .zip(&bench.draws)
        .filter(|(_, draws)| draws.iter().all(|draw| draw.matching.is_empty()));
    notes.extend(unmatched.map(|(number, _)| {
        format!("No record of the sample matches query {number}, so its cost is a weak guess.")
    }));
    notes.extend(
        (1..).zip(&bench.draws).filter_map(|(number, draws)| unreached_limit(number, draws, bench)),
    );
    notes.extend(skipped.first.map(|first| {
        format!(
            "{} could not be read, and a load will need --rejects: {first}",
            counted(skipped.count as f64, "record")
        )
    }));
    notes
}

fn identity(space: &Space<'_>, winner: &Ranked) -> String {
    let Some(identity) = &space.identity else {
        return "No few fields are sure to tell all records apart, so the key ends in unique()."
            .to_owned();
    };
    let listed = |fields: &[usize]| {
        Vec::from_iter(fields.iter().map(|&at| winner.design.fields()[at].name())).join(", ")
    };
    let mut others = winner.design.main().key_fields().to_vec();
    others.retain(|field| !identity.contains(field));
    let found = format!(
        "No two records share ({}), so the key needs no more to tell them apart. If later ones may, \
         add unique().",
        listed(identity)
    );
    match &others[..] {
        [] => found,
        others => format!(
            "{found} The key also names ({}): a record that differs there is another record, and \
             replaces nothing.",
            listed(others)
        ),
    }
}

/// Only in text is `NA` a value, unless the design says otherwise.
fn spelled_missing(sample: &Sample) -> Option<String> {
    let fields = sample.design.fields();
    let (field, text) = sample.records.iter().find_map(|record| {
        fields.iter().zip(record).find_map(|(field, value)| match value {
            Value::Text(text) if is_usual_missing(text) => Some((field.name(), text)),
            _ => None,
        })
    })?;
    Some(format!(
        "`{field}` has the value {text}, which is kept as text. If it means missing, add \
         missing = [{}] before the first load, and end the type in ?.",
        toml_string(text)
    ))
}

/// Where every key reads all that matches, the search sees no gain in a key that sorts.
fn unreached_limit(number: usize, draws: &[Draw], bench: &Bench<'_>) -> Option<String> {
    let probe = &draws.first()?.probe;
    let limit = probe.enough().filter(|_| !probe.sort().is_empty())?;
    let weight = bench.sample.total as f64 / bench.records.len() as f64;
    let reaches = |draw: &&Draw| draw.scaled(draw.matching.len(), weight) > limit as f64;
    (2 * draws.iter().filter(reaches).count() < draws.len()).then(|| {
        format!(
            "Query {number} asks for the first {limit}, and the sample mostly has no more, so its \
             order counted for little. If the real data has more, sample whole groups of records."
        )
    })
}
