use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use rowhouse::{Design, Type, Value};
use rowhouse_advisor::{Finding, Level, Review, TableSample};
use rowhouse_formats::terminal::{inert, inert_lines};
use rowhouse_formats::write::Column;

use super::cluster::ClusterArgs;
use super::failure::{Failure, Result};
use super::files::{InputArgs, TypeArgs, read_text};
use super::location::{Access, Location};
use super::output::{Format, OutputArgs};
use super::summary::counted;
use super::terminal::tell;

/// Review a design, against a sample if one is given, or a table that exists
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Check {
    /// The design
    #[arg(value_name = "D.toml", required_unless_present = "table")]
    design: Option<PathBuf>,
    /// A sample of the records
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Review this table, designed or not; or with a design, take its records as the sample
    #[arg(long, conflicts_with_all = ["files", "types", "missing"])]
    table: Option<String>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    types: TypeArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,
}

const EXAMPLES: &str = "\
Examples:
  rowhouse check calls.toml sample.csv --servers 20
  rowhouse check --table calls --strict --format jsonl";

impl Check {
    pub(super) fn run(self, location: &Location) -> Result {
        let cluster = self.cluster.cluster();
        let time_field = self.cluster.time_field.as_deref();
        let review = match (self.design, self.table) {
            (Some(path), _) if !path.exists() && path.extension().is_none() && path != *"-" => {
                return Err(Failure::new(format!("there is no design file {}", path.display()))
                    .help("for a table that exists, write --table before its name"));
            }
            (Some(path), table) => match Design::parse(&read_text(&path)?) {
                Ok(design) if let Some(table) = table => location.with(Access::Read, |db| {
                    let db = db.as_ref();
                    let through =
                        |source: &Design| TableSample::through(db, source, &design, time_field);
                    // The design may describe the table as it is, or be another for its records.
                    let own =
                        (design.table().as_str() == table).then(|| through(&design).ok()).flatten();
                    let sample = own.map_or_else(
                        || through(&rowhouse_describe::describe(db, &table)?.design),
                        Ok,
                    )?;
                    Ok(sample.review(&design, &cluster)?)
                })?,
                Ok(design) => {
                    let design = rowhouse_ingest::retyped(&design, &self.types.into_options())?;
                    design
                        .warnings()
                        .iter()
                        .for_each(|warning| tell(format_args!("warning: {warning}")));
                    let input = (!self.files.is_empty())
                        .then(|| self.input.open(&self.files))
                        .transpose()?;
                    rowhouse_advisor::check(&design, input.as_ref(), &cluster, time_field)?
                }
                Err(error) => Review::of_refusal(&error)
                    .ok_or_else(|| Failure::from(error).within(&path.display().to_string()))?,
            },
            (None, table) => location.with(Access::Read, |db| {
                Ok(rowhouse_advisor::check_table(
                    db.as_ref(),
                    &table.unwrap_or_default(),
                    &cluster,
                    time_field,
                )?)
            })?,
        };
        print(&review, &self.output)?;
        let count =
            |level| review.findings.iter().filter(|finding| finding.level == level).count() as u64;
        let errors = count(Level::Error);
        let warnings = count(Level::Warning);
        review.notes.iter().for_each(tell);
        let summary = format!(
            "{}, {} and {}",
            counted(errors, "error"),
            counted(warnings, "warning"),
            counted(count(Level::Note), "note")
        );
        if errors > 0 || self.strict && warnings > 0 {
            return Err(Failure::new(format!("the check found {summary}")));
        }
        tell(format_args!("Found {summary}"));
        Ok(())
    }
}

fn print(review: &Review, output: &OutputArgs) -> Result {
    if output.format() != Format::Table {
        let columns =
            ["rule", "level", "table", "message", "remedy"].map(|name| (name, Type::Text));
        return output.print(Column::all(&columns), review.findings.iter().map(row));
    }
    let mut out = output.destination()?;
    for finding in &review.findings {
        let table =
            if finding.table.is_empty() { String::new() } else { format!(" in {}", finding.table) };
        writeln!(
            out,
            "{}: {}{table}\n  {}\n  remedy: {}\n",
            finding.level,
            finding.rule,
            inert(&finding.message),
            inert(&finding.remedy)
        )?;
    }
    if let Some((_, heat)) = review.spread.as_ref().filter(|_| !review.is_shuffled()) {
        write!(out, "{}", inert_lines(&heat.to_string()))?;
    }
    Ok(out.finish()?)
}

fn row(finding: &Finding) -> [Value<'_>; 5] {
    [
        finding.rule.into(),
        finding.level.to_string().into(),
        finding.table.as_str().into(),
        finding.message.as_str().into(),
        finding.remedy.as_str().into(),
    ]
}
