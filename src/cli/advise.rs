use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use rowhouse_advisor::words::size;
use rowhouse_advisor::{Advice, Requirements, read_queries};
use rowhouse_design::{DesignExpiry, DesignExt};
use rowhouse_formats::terminal::inert_lines;
use rowhouse_formats::write::Destination;
use rowhouse_service::jobs;
use rowhouse_table::seen::Read;

use super::cluster::ClusterArgs;
use super::failure::{Failure, Result};
use super::files::{InputArgs, TypeArgs, read_text};
use super::location::{Access, Location, Opened};
use super::summary::counted;
use super::terminal::tell;

/// Find the best design for a sample and its queries
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Advise {
    /// The sample; - is standard input
    #[arg(value_name = "FILE", required_unless_present = "table")]
    files: Vec<PathBuf>,
    /// Take the records of this table instead. With no query, take the reads that its server has seen
    #[arg(long, value_name = "T", conflicts_with_all = ["files", "types", "missing"])]
    table: Option<String>,
    /// A query that the table must serve. Its literals are only examples
    #[arg(
        long,
        value_name = "SQL",
        required_unless_present_any = ["queries", "table"],
        allow_hyphen_values = true
    )]
    query: Vec<String>,
    /// A file of queries, each after an optional `-- weight: N`
    #[arg(long, value_name = "FILE")]
    queries: Option<PathBuf>,
    /// The fields that identify a record. The table's key then has no others
    #[arg(long, value_name = "F,…", value_delimiter = ',')]
    identity: Vec<String>,
    /// The fields that are updated later. The table's key has none of them
    #[arg(long, value_name = "F,…", value_delimiter = ',')]
    changes: Vec<String>,
    /// How long a record lives, such as 30d
    #[arg(long, value_parser = ttl)]
    ttl: Option<i64>,
    /// The most copies that the design may have
    #[arg(long, value_name = "N", default_value_t = 1)]
    max_copies: usize,
    /// Write the best design to this file
    #[arg(long, value_name = "D.toml")]
    out: Option<PathBuf>,
    /// Write a report with heat maps to this file
    #[arg(long, value_name = "R.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    types: TypeArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    input: InputArgs,
}

const EXAMPLES: &str = "\
Examples:
  rowhouse advise calls.csv --query \"SELECT * FROM calls WHERE callee = '13900000042'\"
  rowhouse advise calls.csv --queries queries.sql --ttl 90d --out calls.toml --report calls.html
  rowhouse advise --table orders --identity id --changes status --out orders.toml";

fn ttl(text: &str) -> std::result::Result<i64, &'static str> {
    rowhouse_types::parse_duration(text)
        .ok_or("expected a whole number and one of s, m, h, d and w, such as 30d")
}

impl Advise {
    pub(super) fn run(self, location: &Location) -> Result {
        if let Some(file) = self.query.iter().find(|sql| Path::new(sql).is_file()) {
            return Err(Failure::usage(format!("{file} is a file, and --query takes SQL"))
                .help("give it with --queries"));
        }
        let mut queries = Vec::new();
        for script in
            self.query.into_iter().chain(self.queries.as_deref().map(read_text).transpose()?)
        {
            queries.extend(read_queries(&script)?);
        }
        let mut requirements = Requirements::new(queries);
        requirements.cluster = self.cluster.cluster();
        requirements.time_field = self.cluster.time_field;
        requirements.ttl_ms = self.ttl;
        requirements.max_copies = self.max_copies;
        (requirements.identity, requirements.changes) = (self.identity, self.changes);
        let inputs: Vec<&PathBuf> = self.files.iter().chain(&self.queries).collect();
        // Opened first, so that a path that cannot be written costs no search.
        let open = |path: &PathBuf| destination(path, &inputs);
        let design = self.out.as_ref().map(open).transpose()?;
        let report = self.report.as_ref().map(open).transpose()?;
        let (advice, last_word) = match &self.table {
            Some(table) => location.open(Access::Read, |opened| {
                for_table(opened, table, requirements, self.out.as_deref())
            })?,
            None => {
                let input = self.input.open_with(&self.files, self.types.into_options())?;
                (rowhouse_advisor::advise(&input, &requirements)?, String::new())
            }
        };
        for (file, text) in [(design, advice.to_toml()), (report, advice.to_html())] {
            let Some(mut file) = file else { continue };
            file.write_all(text.as_bytes())?;
            file.finish()?;
        }
        write!(std::io::stdout(), "{}", inert_lines(&format!("{advice}{last_word}")))?;
        [&self.out, &self.report]
            .into_iter()
            .flatten()
            .for_each(|path| tell(format_args!("Wrote {}", path.display())));
        Ok(())
    }
}

/// With the command that applies it, and what that costs.
fn for_table(
    opened: &Opened,
    table: &str,
    mut requirements: Requirements,
    out: Option<&Path>,
) -> Result<(Advice, String)> {
    let db = opened.db.as_ref();
    let described = rowhouse_describe::describe(db, table)?;
    let (design, is_stored) = (&described.design, db.table(table).is_ok());
    let mut notes = Vec::from_iter(
        described.doubts.iter().map(|it| format!("Not explained by `describe`: {it}.")),
    );
    if requirements.queries.is_empty() {
        let seen =
            opened.run(&jobs::Seen { table: design.table().clone() }, &mut Default::default())?;
        requirements.queries = rowhouse_advisor::workload_of(db, design, &seen)?;
        notes.extend(seen.iter().find(|(_, read)| *read == Read::Filtered).map(|(count, _)| {
            format!(
                "About {} chose their rows by a filter, and are left out: give those with --query.",
                counted(*count, "scan")
            )
        }));
    }
    if requirements.queries.is_empty() {
        requirements.queries = design.draft().queries.clone();
    }
    if requirements.queries.is_empty() {
        return Err(Failure::usage(format!("no server of this database has seen a read of {table} by its key or by SQL"))
            .help("give its queries with --query, or ask again while `rowhouse serve` has the folder and programs use it"));
    }
    let mut advice = rowhouse_advisor::advise_table(db, design, &requirements)?;
    advice.notes.append(&mut notes);
    let quoted = |word: &str| match word
        .chars()
        .all(|it| it.is_ascii_alphanumeric() || "_-.:/".contains(it))
    {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    let (now, winner) = (&advice.baselines[0].forecast, advice.winner());
    if advice.keeps_design {
        let time_field = requirements.time_field.as_deref();
        let review = rowhouse_advisor::check_table(db, table, &requirements.cluster, time_field)?;
        let mut findings = review.findings.iter().filter(|_| !now.is_calm);
        let rest = match findings.find(|it| ["hot-spot", "splits-mismatch"].contains(&it.rule)) {
            Some(it) => format!("keep that. But {}.\nTo mend that: {}", it.message, it.remedy),
            None => "leave it as it is.".to_owned(),
        };
        return Ok((
            advice,
            format!("\nThe table does about as well under the key that it has, so {rest}\n"),
        ));
    }
    let mut said = format!(
        "\nApplying it rewrites {}, and needs room for about {} more before compression. Reads and writes go on, \
         but programs that build the table's keys themselves must change, and --yes says that they have.\n",
        counted(advice.records, "record"),
        size((advice.records as f64 * winner.forecast.record_bytes()) as u64)
    );
    if requirements.ttl_ms.is_some_and(|ttl| design.ttl_ms().is_none_or(|own| ttl < own)) {
        said += "It deletes the records that are older than the TTL. With --dry-run it only counts them.\n";
    }
    if now.has_hot_spot() && !now.is_calm {
        let buckets = 2 * advice.servers;
        said += &format!(
            "To cure only the hot spot, with no change to them: rowhouse rekey --table {table} --salt {buckets}\n"
        );
    }
    let file = out.map_or("D.toml".into(), |path| quoted(&path.to_string_lossy()));
    let first = if out.is_some() {
        "To apply it"
    } else {
        "To apply it, write it with --out D.toml, and then"
    };
    said += &format!("{first}: rowhouse rekey {file}{}\n", if is_stored { "" } else { " --yes" });
    Ok((advice, said))
}

fn destination(path: &Path, inputs: &[&PathBuf]) -> Result<Destination> {
    let existing = path.canonicalize().ok();
    if existing.is_some() && inputs.iter().any(|input| input.canonicalize().ok() == existing) {
        return Err(Failure::usage(format!("{} is also an input", path.display()))
            .help("write to another file"));
    }
    Ok(Destination::open(Some(path))?)
}
