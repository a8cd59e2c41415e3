use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use rowhouse_formats::terminal::inert_lines;
use rowhouse_formats::write::Destination;

use super::failure::Result;
use super::location::{Access, Location};
use super::terminal::tell;

/// Work out the design of a table that others built, from its rows
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Describe {
    /// The table
    table: String,
    /// Write the design to this file too
    #[arg(long, value_name = "D.toml")]
    out: Option<PathBuf>,
}

const EXAMPLES: &str = "\
Examples:
  rowhouse describe events --db hbase://zk1:2181 --out events.toml
  rowhouse query --design events.toml \"SELECT * FROM events LIMIT 5\" --db hbase://zk1:2181";

impl Describe {
    pub(super) fn run(self, location: &Location) -> Result {
        let file = self.out.as_deref().map(|path| Destination::open(Some(path))).transpose()?;
        let found = location
            .with(Access::Read, |db| Ok(rowhouse_describe::describe(db.as_ref(), &self.table)?))?;
        write!(std::io::stdout(), "{}", inert_lines(&found.to_string()))?;
        if let Some((mut file, path)) = file.zip(self.out) {
            write!(file, "{found}")?;
            file.finish()?;
            tell(format_args!("Wrote {}", path.display()));
        }
        Ok(())
    }
}
