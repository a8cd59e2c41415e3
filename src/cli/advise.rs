use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use rowhouse_advisor::{Requirements, read_queries};
use rowhouse_formats::terminal::inert_lines;
use rowhouse_formats::write::Destination;

use super::cluster::ClusterArgs;
use super::failure::{Failure, Result};
use super::files::{InputArgs, TypeArgs, read_text};
use super::terminal::tell;

/// Find the best design for a sample and its queries
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Advise {
    /// The sample; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// A query that the table must serve. Its literals are only examples
    #[arg(
        long,
        value_name = "SQL",
        required_unless_present = "queries",
        allow_hyphen_values = true
    )]
    query: Vec<String>,
    /// A file of queries, each after an optional `-- weight: N`
    #[arg(long, value_name = "FILE")]
    queries: Option<PathBuf>,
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
  rowhouse advise calls.csv --queries queries.sql --ttl 90d --out calls.toml --report calls.html";

fn ttl(text: &str) -> std::result::Result<i64, &'static str> {
    rowhouse_types::parse_duration(text)
        .ok_or("expected a whole number and one of s, m, h, d and w, such as 30d")
}

impl Advise {
    pub(super) fn run(self) -> Result {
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
        let inputs: Vec<&PathBuf> = self.files.iter().chain(&self.queries).collect();
        // Opened first, so that a path that cannot be written costs no search.
        let open = |path: &PathBuf| destination(path, &inputs);
        let design = self.out.as_ref().map(open).transpose()?;
        let report = self.report.as_ref().map(open).transpose()?;
        let input = self.input.open_with(&self.files, self.types.into_options())?;
        let advice = rowhouse_advisor::advise(&input, &requirements)?;
        for (file, text) in [(design, advice.to_toml()), (report, advice.to_html())] {
            let Some(mut file) = file else { continue };
            file.write_all(text.as_bytes())?;
            file.finish()?;
        }
        write!(std::io::stdout(), "{}", inert_lines(&advice.to_string()))?;
        [&self.out, &self.report]
            .into_iter()
            .flatten()
            .for_each(|path| tell(format_args!("Wrote {}", path.display())));
        Ok(())
    }
}

fn destination(path: &Path, inputs: &[&PathBuf]) -> Result<Destination> {
    let existing = path.canonicalize().ok();
    if existing.is_some() && inputs.iter().any(|input| input.canonicalize().ok() == existing) {
        return Err(Failure::usage(format!("{} is also an input", path.display()))
            .help("write to another file"));
    }
    Ok(Destination::open(Some(path))?)
}
