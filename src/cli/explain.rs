use std::io::Write;

use clap::{Args, ValueEnum};
use rowhouse::{Design, Statement};
use rowhouse_formats::terminal::{inert_json, inert_lines};
use rowhouse_formats::write::Destination;
use rowhouse_service::jobs;

use super::failure::Result;
use super::location::{Access, Location, Opened};
use super::script::Script;

/// Show how a statement would be answered, and why
#[derive(Args)]
#[command(
    after_help = "Example:\n  rowhouse explain \"SELECT * FROM calls WHERE callee = '13900000042'\""
)]
pub(super) struct Explain {
    #[command(flatten)]
    script: Script,
    /// How to print the plan
    #[arg(long, value_enum, default_value = "text")]
    format: PlanFormat,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum PlanFormat {
    #[value(alias = "table")]
    Text,
    #[value(alias = "jsonl")]
    Json,
}

impl Explain {
    pub(super) fn run(self, location: &Location) -> Result {
        let (statements, design) = self.script.read()?;
        let as_json = self.format == PlanFormat::Json;
        location.open(Access::Read, |db| {
            for (index, statement) in statements.iter().enumerate() {
                if index > 0 && !as_json {
                    writeln!(std::io::stdout())?;
                }
                print_plan(db, statement, design.as_ref(), as_json)?;
            }
            Ok(())
        })
    }
}

pub(super) fn print_plan(
    db: &Opened,
    statement: &Statement,
    design: Option<&Design>,
    as_json: bool,
) -> Result {
    let job = jobs::Explain { sql: statement.text().to_owned(), design: design.cloned(), as_json };
    let plan = db.run(&job, &mut Default::default())?;
    let mut out = Destination::open(None)?;
    match as_json {
        true => writeln!(out, "{}", inert_json(&plan))?,
        false => write!(out, "{}", inert_lines(&plan))?,
    }
    Ok(out.finish()?)
}
