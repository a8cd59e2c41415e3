use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::{ArgGroup, Args, ValueEnum};
use rowhouse::{Applied, Consent, Duplicates, LoadSummary};
use rowhouse_design::DesignExt;
use rowhouse_ingest::RejectsTo;
use rowhouse_service::jobs;
use rowhouse_service::jobs::LoadTarget;

use super::failure::{Failure, Result};
use super::files::{InputArgs, TypeArgs, read_design};
use super::location::{Access, Location};
use super::progress::Bar;
use super::summary::{counted, outcome, tell_applied};
use super::terminal::tell;

/// Load files into a table, all or nothing
///
/// It reads CSV and its kin, JSON, Parquet, xlsx and access logs, plain or packed with gzip or
/// zstd. A record replaces a stored one with the same identity.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(group(ArgGroup::new("target").required(true).multiple(true).args(["design", "key", "table"])))]
pub(super) struct Load {
    /// Files, or folders of them; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Apply this design, and load its table
    #[arg(long, value_name = "D.toml", conflicts_with_all = ["key", "table"])]
    design: Option<PathBuf>,
    /// Use this key, and infer the fields from the files
    #[arg(long, value_name = "EXPR")]
    key: Option<String>,
    /// The table; alone, its stored design is used [default with --key: the first file's name]
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Keep one of the records that have the same key, instead of failing
    #[arg(long, value_enum, value_name = "WHICH")]
    duplicates: Option<Keep>,
    /// Write bad records to this CSV file, with their reasons, and load the rest
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// Go ahead even if the design deletes records, older versions or a copy
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    types: TypeArgs,
    #[command(flatten)]
    input: InputArgs,
}

const EXAMPLES: &str = "\
Examples:
  rowhouse load calls.csv.gz --design calls.toml
  rowhouse load orders.xlsx --key 'bucket(16, customer), customer, desc(time), unique()'
  rowhouse load today/ --table calls --rejects bad.csv";

#[derive(Clone, Copy, ValueEnum)]
enum Keep {
    First,
    Last,
}

/// A longer list of names or notes is cut short.
const MOST_LISTED: usize = 30;

impl Load {
    pub(super) fn run(self, location: &Location) -> Result {
        let started = Instant::now();
        self.refuse_overwriting_input()?;
        let design = self.design.as_deref().map(read_design).transpose()?;
        let table = self.table.or_else(|| table_name(&self.files[0]));
        let target = match (design, table, self.key.clone()) {
            (Some(design), ..) => LoadTarget::Design(design),
            (_, Some(table), Some(key)) => LoadTarget::Key(table, key),
            (_, Some(table), None) => LoadTarget::Table(table),
            _ => {
                return Err(Failure::usage("the input gives the table no name")
                    .help("name it with --table"));
            }
        };
        let bar = Bar::new();
        let mut requester = bar.requester();
        requester.input = Some(self.input.open_with(&self.files, self.types.into_options())?);
        requester.rejects = self.rejects.clone().map(RejectsTo::Path);
        let duplicates = match self.duplicates {
            None => Duplicates::Refuse,
            Some(Keep::First) => Duplicates::First,
            Some(Keep::Last) => Duplicates::Last,
        };
        let access =
            if matches!(target, LoadTarget::Table(_)) { Access::Change } else { Access::Create };
        let consent = if self.yes { Consent::Given } else { Consent::Withheld };
        let summary = location.run(access, &jobs::Load { target, duplicates, consent }, requester);
        let summary = summary.map_err(|failure| match &self.key {
            Some(key) => failure.within_key(key),
            None => failure,
        })?;
        drop(bar);
        report(&summary, self.key.is_some(), started);
        if let Some(path) = self.rejects.filter(|_| summary.counts.rejected > 0) {
            tell(format_args!(
                "The rejected records are in {}, with their reasons",
                path.display()
            ));
        }
        Ok(())
    }

    fn refuse_overwriting_input(&self) -> Result {
        let Some(rejects) = self.rejects.as_ref().and_then(|path| path.canonicalize().ok()) else {
            return Ok(());
        };
        let mut inputs =
            self.files.iter().chain(&self.design).filter_map(|path| path.canonicalize().ok());
        match inputs.any(|input| rejects.starts_with(input)) && rejects.is_file() {
            true => Err(Failure::usage("--rejects names a file of the input").help("name another")),
            false => Ok(()),
        }
    }
}

/// `web_log` for `logs/web-log.csv.gz`.
fn table_name(path: &Path) -> Option<String> {
    let stem = path.file_name()?.to_str()?.split('.').next()?;
    let words =
        stem.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    Some(words.collect::<Vec<_>>().join("_")).filter(|name| !name.is_empty())
}

fn report(summary: &LoadSummary, inferred: bool, started: Instant) {
    let LoadSummary { design, applied, counts, formats, left_out, notes, .. } = summary;
    tell(format_args!("Read as {}", formats.join("; ")));
    notes.iter().take(MOST_LISTED).for_each(|note| tell(format_args!("note: {note}")));
    if notes.len() > MOST_LISTED {
        tell(format_args!("note: and {} more", notes.len() - MOST_LISTED));
    }
    if !left_out.is_empty() {
        tell(format_args!("Left out the columns that no field names: {}", listed(left_out)));
    }
    tell_applied(design, applied);
    if inferred && *applied != Applied::Unchanged {
        let fields =
            design.draft().fields.iter().map(|field| format!("{} {}", field.name, field.ty));
        tell(format_args!("Fields: {}", listed(&fields.collect::<Vec<_>>())));
    }
    let records = counted(counts.added + counts.replaced + counts.unchanged, "record");
    let table = design.table();
    let seconds = started.elapsed().as_secs_f64();
    tell(format_args!("Loaded {records} into {table} in {seconds:.1} s: {}", outcome(counts)));
}

fn listed(names: &[String]) -> String {
    match names.split_at_checked(MOST_LISTED) {
        Some((shown, rest)) if !rest.is_empty() => {
            format!("{} and {} more", shown.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}
