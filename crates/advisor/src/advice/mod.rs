//! `advise`: from a sample and its queries to a ranking of designs.

mod notes;
mod ranking;
mod table;

use notes::{growth, identity, notes, salt};
use ranking::{PLACES, Ranker};
use rowhouse_design::{Design, DesignExt, Draft, WeightedQuery};
use rowhouse_formats::{Input, InputExt};
use rowhouse_ingest::{Records, Skipped};
use rowhouse_sql::Statement;
use rowhouse_table::{Error, Result, TableErrorExt};
use rowhouse_types::{did_you_mean, format_duration};
pub use table::advise_table;

use crate::cluster::Cluster;
use crate::forecast::{Bench, DRAWS, Forecast, read_sample, threads};
use crate::identity::first_unique;
use crate::profile::{FieldProfile, hash_fields};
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
    /// The fields that identify a record. The table's key then has no others. By default they are found.
    pub identity: Vec<String>,
    /// The fields that are updated later, beside those that an `UPDATE` of the workload sets.
    pub changes: Vec<String>,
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
            identity: Vec::new(),
            changes: Vec::new(),
        }
    }
}

/// A design with its forecast.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ranked {
    /// What it is called in the ranking.
    pub title: &'static str,
    /// The design, with the queries that it serves as its `[[queries]]`.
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
    /// The workload.
    pub queries: Vec<WeightedQuery>,
    /// What identifies a record under the winner, in one line.
    pub identity: String,
    /// For a table that exists: whether its own design does about as well as the winner.
    pub keeps_design: bool,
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
    let read = |input: &Input| -> Result<_> {
        let records = Records::inferred(Statement::parse(&first.sql)?.table(), input, threads())?;
        let (sample, skipped) = read_sample(&records, requirements.time_field.as_deref(), |_| {})?;
        let demands = Demand::all(&requirements.queries, records.design());
        Ok((records, sample, skipped, demands))
    };
    let mut found = read(input)?;
    // A count since 1970 is made a time where the queries or a TTL need one.
    if let Some(ty) =
        found.1.unix_type().filter(|_| found.3.is_err() || requirements.ttl_ms.is_some())
    {
        let mut input = input.clone();
        input.options_mut().types.push(ty);
        found = read(&input).ok().filter(|it| it.3.is_ok()).unwrap_or(found);
    }
    let (records, sample, skipped, demands) = found;
    let identify = |given: Option<Vec<usize>>, preferred: &[usize], changes: &[usize]| match given {
        Some(given) => first_unique(&sample, &records, vec![given]),
        None => crate::identity::identity(&sample, &records, preferred, changes),
    };
    let mut advice = search(
        &sample,
        &demands?,
        requirements,
        (base(&sample, requirements, input), skipped),
        identify,
    )?;
    advice.notes.extend(records.notes());
    Ok(advice)
}

/// `identify` gets the identity that was given if the sample bears it out, the fields that queries ask
/// for, and those that change.
fn search(
    sample: &Sample,
    demands: &[Demand],
    requirements: &Requirements,
    (base, skipped): (Draft, Skipped),
    identify: impl FnOnce(Option<Vec<usize>>, &[usize], &[usize]) -> Result<Option<Vec<usize>>>,
) -> Result<Advice> {
    let cluster = &requirements.cluster;
    let fewest = cluster.fewest_records();
    if sample.records.len() < fewest {
        return Err(Error::refused(
            format!(
                "the sample is too small to judge: it has {}",
                counted(sample.total as f64, "record")
            ),
            format!(
                "{} need at least {fewest}, and some thousands are better",
                counted(cluster.servers as f64, "server")
            ),
        ));
    }
    let place = |name: &String| {
        let help =
            || did_you_mean(name, sample.design.fields().iter().map(|it| it.name()), "fields");
        sample
            .design
            .field(name)
            .map(|it| it.index())
            .ok_or_else(|| Error::refused(format!("there is no field called `{name}`"), help()))
    };
    let updated = demands.iter().flat_map(|demand| &demand.changes);
    let changes =
        requirements.changes.iter().chain(updated).map(place).collect::<Result<Vec<_>>>()?;
    let mut given = requirements.identity.iter().map(place).collect::<Result<Vec<_>>>()?;
    let mut named = std::collections::HashSet::new();
    given.retain(|&field| named.insert(field));
    if let Some(&field) = given.iter().find(|field| changes.contains(field)) {
        let name = sample.design.fields()[field].name();
        return Err(Error::refused(
            format!("`{name}` cannot both identify a record and change"),
            "leave it out of --identity",
        ));
    }
    let asked = demands.iter().map(asked_fields).flat_map(|(fixed, rest)| {
        fixed.into_iter().chain(rest.into_iter().map(|(field, _)| field))
    });
    let asked = Vec::from_iter(asked.chain(sample.time_field));
    let mut seen = std::collections::HashSet::new();
    let identity = match given.is_empty()
        || sample.records.iter().all(|it| seen.insert(hash_fields(it, &given)))
    {
        true => identify((!given.is_empty()).then(|| given.clone()), &asked, &changes)?,
        false => None,
    };
    if identity.is_none() && !given.is_empty() {
        let message = format!(
            "some records share ({}), so that does not identify them",
            requirements.identity.join(", ")
        );
        return Err(Error::refused(
            message,
            "add a field to --identity, or keep only the latest of each record in the sample",
        ));
    } else if identity.is_none() && !changes.is_empty() {
        return Err(Error::refused(
            "records change, and no few fields are sure to tell them apart",
            "name those that do with --identity",
        ));
    }
    let is_keyable =
        |field: &usize| !changes.contains(field) && (given.is_empty() || given.contains(field));
    let space = Space {
        sample,
        demands,
        base,
        identity,
        keyable: (0..sample.profile.len()).filter(is_keyable).collect(),
        cluster,
        ttl_ms: requirements.ttl_ms,
    };
    let bench =
        |records, draws| Bench::new(sample, cluster, demands, requirements.ttl_ms, records, draws);
    let (quick, whole) =
        (bench(QUICK_RECORDS.max(2 * fewest), QUICK_DRAWS), bench(usize::MAX, DRAWS));
    let mut search = Search::new(&space, &quick, &whole, requirements.max_copies);
    let leaders = search.run(2 * PLACES.len());
    let mut advice = Ranker { space: &space, whole: &whole, search }.advice(leaders)?;
    advice.identity = self::identity(&space, advice.winner());
    advice.notes = notes(&space, &whole, skipped);
    advice.notes.extend(salt(&whole));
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
