//! What advice has guessed or assumed, in words.

use rowhouse_design::{DesignExt, toml_string};
use rowhouse_ingest::Skipped;
use rowhouse_types::{Value, is_usual_missing};

use super::Ranked;
use crate::cluster::CALM_ROWS_A_DAY;
use crate::forecast::Bench;
use crate::sample::Sample;
use crate::search::Space;
use crate::words::{about, counted, size, whole};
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

/// For a load that needs none.
pub(crate) fn salt(bench: &Bench<'_>) -> Option<String> {
    let from =
        format!("It would from {} records a day, which is 100 a second.", whole(CALM_ROWS_A_DAY));
    let own = bench
        .timeline
        .days()
        .map(|days| bench.sample.total as f64 / days)
        .filter(|&rate| rate < CALM_ROWS_A_DAY);
    match (bench.cluster.rows_per_day, own) {
        (Some(_), _) => bench.cluster.is_calm().then(|| format!("This load needs no salt. {from}")),
        (None, rate) => rate.map(|rate| {
            format!(
                "The sample has {} records a day. If that is all, this load needs no salt, and --rows-per-day {:.0} advises for it. {from}",
                about(rate),
                rate.ceil()
            )
        }),
    }
}

pub(crate) fn notes(space: &Space<'_>, bench: &Bench<'_>, skipped: Skipped) -> Vec<String> {
    let sample = space.sample;
    let mut notes = vec![sample.time_note("in the order of their arrival")];
    notes.extend(spelled_missing(sample));
    if sample.records.len() < 5 * bench.cluster.fewest_records() {
        notes.push(format!(
            "The sample is small: {} show only a gross hot spot, so take this as a first guess.",
            counted(sample.total as f64, "record")
        ));
    }
    if space.ttl_ms.is_some() {
        notes.push(match &space.base.time_field {
            Some(field) => format!("The TTL counts from `{field}`, so a load leaves out records that are older than that today."),
            None => "The TTL counts from each write.".to_owned(),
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

pub(crate) fn identity(space: &Space<'_>, winner: &Ranked) -> String {
    let Some(identity) = &space.identity else {
        return "A record is identified by all its values, and the key ends in unique(), since no few fields are sure to tell records apart."
            .to_owned();
    };
    let listed = |fields: &[usize]| {
        Vec::from_iter(fields.iter().map(|&at| winner.design.fields()[at].name())).join(", ")
    };
    let in_key = winner.design.main().key_fields();
    let said = format!("A record is identified by ({})", listed(in_key));
    match in_key.len() == identity.len() {
        true => format!("{said}: one with the same replaces it."),
        false => format!(
            "{said}, so a change of any makes a second one. ({}) alone would do: if the others change, give --identity.",
            listed(identity)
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
