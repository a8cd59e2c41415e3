//! `check`: what is wrong with a design, by itself, against a sample, or as a live table.

mod keys;
mod live;
mod queries;
mod raw;
mod shape;
mod spread;
mod traffic;

use std::fmt;

pub use live::{TableSample, check_table};
use rowhouse_design::{
    Design, DesignError, DesignErrorExt, DesignExpiry, DesignExt, KeyOrder, Presplit,
};
use rowhouse_formats::Input;
use rowhouse_ingest::Records;
use rowhouse_table::Result;
pub(crate) use shape::WIDE_ROW;

use crate::aging::Aging;
use crate::cluster::{CALM_ROWS_A_DAY, Cluster, Writes};
use crate::cost::QueryCost;
use crate::forecast::{Bench, DRAWS, TableForecast, cheapest, read_sample, threads};
use crate::heat::HeatMap;
use crate::keyed::Keyed;
use crate::sample::Sample;
use crate::words::{counted, whole};
use crate::workload::Demand;

const UNKNOWN_ORDER: &str = "unknown-order";

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Worth knowing.
    Note,
    /// It will cost dearly.
    Warning,
    /// Records would be refused or lost.
    Error,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["note", "warning", "error"][*self as usize])
    }
}

/// One thing that is wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The rule, such as `hot-spot`.
    pub rule: &'static str,
    /// How much it matters.
    pub level: Level,
    /// The table or copy.
    pub table: String,
    /// What was found, with its figure.
    pub message: String,
    /// What to do about it.
    pub remedy: String,
    /// Whether a salt would end it too.
    pub salt_cures: bool,
}

impl Finding {
    fn new(
        rule: &'static str,
        level: Level,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Finding {
        Finding {
            rule,
            level,
            table: String::new(),
            message: message.into(),
            remedy: remedy.into(),
            salt_cures: false,
        }
    }
}

/// The outcome of a check.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Review {
    /// The worst first.
    pub findings: Vec<Finding>,
    /// How the table's writes fall on the servers and in the key space, if there were records to
    /// tell by.
    pub spread: Option<(Writes, HeatMap)>,
    /// What each of the design's queries costs, if there were.
    pub queries: Vec<QueryCost>,
    /// What was assumed.
    pub notes: Vec<String>,
}

impl Review {
    /// The review of a design that was refused, if that was for breaking one of the rules.
    pub fn of_refusal(error: &DesignError) -> Option<Review> {
        let finding = Finding::new(
            error.rule()?,
            Level::Error,
            error.message(),
            error.help().unwrap_or_default(),
        );
        let mut review = Review::default();
        review.add(error.table().unwrap_or_default(), [finding]);
        Some(review)
    }

    /// Whether the order of the writes was unknown, so that they were replayed in a random one.
    pub fn is_shuffled(&self) -> bool {
        self.findings.iter().any(|finding| finding.rule == UNKNOWN_ORDER)
    }

    /// How writes spread is only worth knowing if there are few.
    fn at_the_rate_of(mut self, cluster: &Cluster) -> Self {
        let is_of_spread = |it: &&mut Finding| {
            ["hot-spot", "skewed-buckets", "splits-mismatch", "dead-regions"].contains(&it.rule)
        };
        for finding in self.findings.iter_mut().filter(is_of_spread).filter(|_| cluster.is_calm()) {
            finding.level = Level::Note;
            finding.remedy = format!(
                "this load needs no salt or other cure; from {} records a day, {}",
                whole(CALM_ROWS_A_DAY),
                finding.remedy
            );
        }
        self.findings.sort_by_key(|finding| std::cmp::Reverse(finding.level));
        self
    }

    fn add(&mut self, table: impl ToString, findings: impl IntoIterator<Item = Finding>) {
        self.findings.extend(
            findings.into_iter().map(|finding| Finding { table: table.to_string(), ..finding }),
        );
        self.findings.sort_by_key(|finding| std::cmp::Reverse(finding.level));
    }
}

/// Reviews a design, against the records of `input` if there is one.
///
/// # Errors
/// If the input cannot be read, or a query of the design or `time_field` names an unknown field.
pub fn check(
    design: &Design,
    input: Option<&Input>,
    cluster: &Cluster,
    time_field: Option<&str>,
) -> Result<Review> {
    let demands = Demand::all(&design.draft().queries, design)?;
    let Some(input) = input else {
        let mut review = review(design, &demands, None, cluster, None);
        review.notes.push(
            "There is no sample, so only what the design itself shows was checked.".to_owned(),
        );
        return Ok(review);
    };
    let records = Records::under(design, input, threads())?;
    let mut census = keys::Census::new(design);
    let (sample, skipped) = read_sample(&records, time_field, |record| census.add(record))?;
    let mut review = review(design, &demands, Some(&sample), cluster, None);
    review.add(design.table(), census.findings(&sample, skipped)?);
    review.notes.push(sample.time_note("in the order of the file"));
    Ok(review)
}

/// One key order, with what a sample says of it if there is one that is large enough.
struct Subject<'a> {
    design: &'a Design,
    order: &'a KeyOrder,
    cluster: &'a Cluster,
    presplit: &'a Presplit,
    sample: Option<&'a Sample>,
    tried: Option<(&'a Keyed, &'a TableForecast)>,
}

impl Subject<'_> {
    fn aging(&self) -> Aging<'_> {
        Aging { design: self.design, sample: self.sample }
    }

    /// The line of a design that gives this order another key.
    fn key_line(&self, key: &str) -> String {
        format!("{} = {}", self.order.name().unwrap_or("key"), rowhouse_design::toml_string(key))
    }
}

/// `regions` are those that each order of a live table has.
pub(crate) fn review(
    design: &Design,
    demands: &[Demand],
    sample: Option<&Sample>,
    cluster: &Cluster,
    regions: Option<&[Presplit]>,
) -> Review {
    let mut review = Review::default();
    let large = sample.filter(|sample| sample.records.len() >= cluster.fewest_records());
    review.add(
        design.table(),
        sample.filter(|_| large.is_none()).map(|sample| too_small(sample.total, cluster)),
    );
    let bench = large
        .map(|sample| Bench::new(sample, cluster, demands, design.ttl_ms(), usize::MAX, DRAWS));
    let mut tables = Vec::new();
    for (index, order) in design.orders().iter().enumerate() {
        let presplit = regions.map_or(order.presplit(), |regions| &regions[index]);
        let keyed = sample
            .map(|sample| Keyed::new(design, order, &sample.records))
            .filter(|keyed| keyed.len() > 0);
        let table = bench
            .as_ref()
            .zip(keyed.as_ref())
            .map(|(bench, keyed)| bench.trial_of(design, index, keyed, presplit));
        let subject = Subject {
            design,
            order,
            cluster,
            presplit,
            sample: large,
            tried: keyed.as_ref().zip(table.as_ref()),
        };
        review.add(order.table(), keys::length_of(&subject, keyed.as_ref()));
        review.add(
            order.table(),
            spread::findings(&subject).into_iter().chain(shape::findings(&subject)),
        );
        tables.extend(table);
    }
    review.spread = tables.first().map(|table| (table.writes.clone(), table.heat.clone()));
    review.queries = cheapest(tables.iter().map(|table| &table.queries[..]));
    let tried = bench
        .as_ref()
        .filter(|_| tables.len() == design.orders().len())
        .map(|bench| (bench, &tables[..]));
    review.add(design.table(), queries::findings(design, demands, tried, cluster));
    review.at_the_rate_of(cluster)
}

/// For rows that neither a field nor their timestamps put in order.
fn unknown_order(remedy: &str) -> Finding {
    let message = "the rows have the same few timestamps, as after a bulk load, so the order of their \
        writes is unknown and a rising key would not show";
    Finding::new(UNKNOWN_ORDER, Level::Note, message, remedy)
}

fn too_small(records: u64, cluster: &Cluster) -> Finding {
    let message = format!(
        "the sample is too small to judge how writes spread: it has {}",
        counted(records as f64, "record")
    );
    Finding::new(
        "small-sample",
        Level::Note,
        message,
        format!("give at least {}, and better some thousands", cluster.fewest_records()),
    )
}
