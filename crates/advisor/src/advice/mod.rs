//! `advise`: from a sample and its queries to a ranking of designs.

mod notes;
mod ranking;

use notes::{growth, notes};
use ranking::{PLACES, Ranker};
use rowhouse_design::{Design, DesignExt, Draft, WeightedQuery};
use rowhouse_formats::{Input, InputExt};
use rowhouse_ingest::Records;
use rowhouse_sql::Statement;
use rowhouse_table::{Error, Result, TableErrorExt};
use rowhouse_types::format_duration;

use crate::cluster::Cluster;
use crate::forecast::{Bench, DRAWS, Forecast, read_sample, threads};
use crate::profile::FieldProfile;
use crate::sample::Sample;
use crate::search::{Search, Space, asked_fields};
use crate::words::counted;
use crate::workload::Demand;

/// The part of the sample, and the queries of each shape, on which every key is tried first.
const QUICK_RECORDS: usize = 6000;
const QUICK_DRAWS: usize = 8;

/// What advice is asked for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Requirements {
    /// The workload. Its `FROM` names the table.
    pub queries: Vec<WeightedQuery>,
    /// The cluster.
    pub cluster: Cluster,
    /// How long a record lives, in milliseconds.
    pub ttl_ms: Option<i64>,
    /// The most copies that a design may have; 1 by default.
    pub max_copies: usize,
    /// The field by which records are written. By default it is guessed.
    pub time_field: Option<String>,
}

impl Requirements {
    /// These queries, and the defaults.
    pub fn new(queries: Vec<WeightedQuery>) -> Requirements {
        Requirements {
            queries,
            cluster: Cluster::default(),
            ttl_ms: None,
            max_copies: 1,
            time_field: None,
        }
    }
}

/// A design with its forecast.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ranked {
    /// What it is called in the ranking.
    pub title: &'static str,
    /// The design, with the workload as its `[[queries]]`.
    pub design: Design,
    /// What it would do.
    pub forecast: Forecast,
    /// Its cost in writes, queries and storage, as a multiple of the winner's.
    pub cost: f64,
}

/// The outcome of [`advise`]. It displays as the ranking with its reasons.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Advice {
    /// The best designs, the winner first.
    pub ranking: Vec<Ranked>,
    /// For comparison: the key that starts with the time, and that key under a salt.
    pub baselines: Vec<Ranked>,
    /// What the winner's keys would do without their buckets, reversals and digests.
    pub merits: Vec<String>,
    /// What the winner gives up, and what a copy would cost.
    pub trade_offs: Vec<String>,
    /// What was guessed or assumed.
    pub notes: Vec<String>,
    /// What is known of each field.
    pub profile: Vec<FieldProfile>,
    /// How many records the input has.
    pub records: u64,
    /// How many servers were simulated.
    pub servers: usize,
}

/// Finds the best design for the records of `input`.
///
/// # Errors
/// If the input cannot be read or is too small to judge, or a query does not fit it.
pub fn advise(input: &Input, requirements: &Requirements) -> Result<Advice> {
    let first = requirements.queries.first().ok_or_else(|| {
        Error::refused("no query was given", "give each with --query, or a file with --queries")
    })?;
    let records = Records::inferred(Statement::parse(&first.sql)?.table(), input, threads())?;
    let demands = Demand::all(&requirements.queries, records.design())?;
    let (sample, skipped) = read_sample(&records, requirements.time_field.as_deref(), |_| {})?;
    let cluster = &requirements.cluster;
    let fewest = requirements.cluster.fewest_records();
    if sample.records.len() < fewest {
        let message = format!(
            "the sample is too small to judge: it has {}",
            counted(sample.total as f64, "record")
        );
        return Err(Error::refused(
            message,
            format!(
                "{} need at least {fewest}, and some thousands are better",
                counted(cluster.servers as f64, "server")
            ),
        ));
    }
    let asked = demands.iter().map(asked_fields).flat_map(|(fixed, rest)| {
        fixed.into_iter().chain(rest.into_iter().map(|(field, _)| field))
    });
    let identity = crate::identity::identity(
        &sample,
        &records,
        &asked.chain(sample.time_field).collect::<Vec<_>>(),
    )?;
    let space = Space {
        sample: &sample,
        demands: &demands,
        base: base(&sample, requirements, input),
        identity,
        servers: cluster.servers as u32,
        ttl_ms: requirements.ttl_ms,
    };
    let quick = Bench::new(
        &sample,
        cluster,
        &demands,
        requirements.ttl_ms,
        QUICK_RECORDS.max(2 * fewest),
        QUICK_DRAWS,
    );
    let whole = Bench::new(&sample, cluster, &demands, requirements.ttl_ms, usize::MAX, DRAWS);
    let mut search = Search::new(&space, &quick, &whole, requirements.max_copies);
    let leaders = search.run(PLACES.len());
    let mut advice = Ranker { space: &space, whole: &whole, search }.advice(leaders)?;
    advice.notes = notes(&space, &whole, advice.winner(), skipped);
    advice.notes.extend(records.notes());
    advice.notes.extend(cluster.rows_per_day.map(|rate| growth(rate, advice.winner())));
    Ok(advice)
}

/// The settings that all candidates share.
fn base(sample: &Sample, requirements: &Requirements, input: &Input) -> Draft {
    let mut draft = sample.design.draft().clone();
    let options = input.options();
    draft.ttl = requirements.ttl_ms.map(format_duration);
    draft.time_field =
        sample.clock().filter(|_| draft.ttl.is_some()).map(|field| field.name().to_owned());
    draft.queries = requirements.queries.clone();
    draft.input.encoding = options.encoding.clone();
    draft.input.delimiter = options.delimiter.clone();
    draft.input.columns = options.columns.clone();
    draft.input.escapes = options.escapes;
    draft
}

impl Advice {
    /// The best design.
    pub fn winner(&self) -> &Ranked {
        &self.ranking[0]
    }
}
