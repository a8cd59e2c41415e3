use std::io;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use clap::Args;
use rowhouse_design::{DesignClients, DesignExt};
use rowhouse_formats::terminal::inert;
use rowhouse_model::{Escaped, TableName};
use rowhouse_shell::{Ending, Front, KeyReader, Source};
use rowhouse_table::{Role, RoleExt};
use signal_hook::consts::SIGINT;
use signal_hook::flag;

use super::failure::{Failure, Result};
use super::location::{Access, Location, Opened};
use super::output::OutputArgs;
use super::{key, query, script};

/// Run HBase's shell commands and SQL, at a prompt or from a script
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Shell {
    /// Run this file, and stop at its first error
    script: Option<PathBuf>,
    /// Show the keys of designed tables as their fields, in every scan
    #[arg(long)]
    decode: bool,
    /// Stop at the first error in commands that are piped in, too
    #[arg(long, short)]
    noninteractive: bool,
}

const EXAMPLES: &str = "\
Examples:
  rowhouse shell
  rowhouse shell create-tables.hbase --db hbase://127.0.0.1:2181
  echo \"scan 'calls', LIMIT => 3\" | rowhouse shell --decode";

impl Shell {
    pub(super) fn run(self, location: &Location) -> Result {
        let name = self.script.as_deref().unwrap_or(Path::new("standard input")).display();
        let unreadable = |error| Failure::new(format!("cannot read {name}: {error}"));
        let source = match self.script.as_deref().filter(|&path| path != Path::new("-")) {
            Some(path) => Source::Script(std::fs::read(path).map_err(unreadable)?),
            None if self.noninteractive || self.script.is_some() => {
                Source::Script(io::Read::bytes(io::stdin().lock()).collect::<io::Result<_>>()?)
            }
            None if io::stdin().is_terminal() => {
                Source::Terminal(std::env::home_dir().map(|home| home.join(".rowhouse_history")))
            }
            None => Source::Pipe,
        };
        let ending = location.open(Access::Prompt, |opened| {
            let db = &opened.db;
            if matches!(source, Source::Terminal(_)) {
                // The first Ctrl-C ends the command, and a second one the shell if that did not.
                flag::register_conditional_default(SIGINT, db.resources().stop.clone())?;
                flag::register(SIGINT, db.resources().stop.clone())?;
            }
            Ok(rowhouse_shell::run(db, &Commands(opened), source, self.decode)?)
        })?;
        match ending {
            Ending { status: Some(status @ 1..), .. } => Err(Failure::quiet(status)),
            Ending { first_failure: Some((line, why)), failures, .. } => {
                let others = if failures > 1 {
                    format!("{failures} commands failed. The first: ")
                } else {
                    String::new()
                };
                Err(Failure::new(format!("{others}{name}, line {line}: {why}")))
            }
            _ => Ok(()),
        }
    }
}

/// What the shell takes from the other commands.
struct Commands<'a>(&'a Opened);

fn told<T>(result: Result<T>) -> std::result::Result<T, String> {
    result.map_err(|failure| failure.text().trim_end().to_owned())
}

impl Commands<'_> {
    fn run_sql(&self, text: &str) -> Result {
        query::run_all(self.0, &script::parse(text)?, None, &OutputArgs::default(), false)
    }

    fn reader(&self, table: &TableName) -> Result<Option<KeyReader>> {
        let design = match Role::of(&self.0.db.store().table(table)?.descriptor)? {
            Role::Designed(design) => design,
            Role::PartOf(owner) => self.0.db.table(owner.as_str())?.design().clone(),
            _ => return Ok(None),
        };
        let Some(at) = design.orders().iter().position(|order| {
            order.table() == table
                || design.order_in(table).is_some_and(|it| it.name() == order.name())
        }) else {
            return Ok(None);
        };
        Ok(Some(Box::new(move |row| {
            let salt = design.salt().filter(|_| at == 0);
            let row = &[salt.map_or(&[][..], |salt| salt.prefix_of(row)), row].concat();
            let spell = |bytes: &[u8]| Escaped(bytes).to_string();
            let (columns, values) = key::decode(&design, &design.orders()[at], row, spell).ok()?;
            let parts = columns.iter().zip(&values).map(|(column, value)| {
                // A digest's arguments are the other parts.
                let name =
                    if column.name.contains(',') { column.name.split('(').next() } else { None };
                format!(
                    "{}={}",
                    name.unwrap_or(&column.name),
                    inert(column.print(value, &mut Vec::new()))
                )
            });
            Some(format!("({})", parts.collect::<Vec<_>>().join(", ")))
        })))
    }
}

impl Front for Commands<'_> {
    fn sql(&self, text: &str) -> std::result::Result<(), String> {
        told(self.run_sql(text))
    }

    fn key_reader(&self, table: &TableName) -> std::result::Result<Option<KeyReader>, String> {
        told(self.reader(table))
    }

    fn inert(&self, text: &str) -> String {
        inert(text).into_owned()
    }
}
