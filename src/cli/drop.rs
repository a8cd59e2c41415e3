use clap::Args;

use super::failure::Result;
use super::location::{Access, Location};
use super::terminal::tell;

/// Remove a table for good, with its design, copies and periods
#[derive(Args)]
#[command(after_help = "Example:\n  rowhouse drop calls")]
pub(super) struct DropTable {
    /// The table
    table: String,
}

impl DropTable {
    pub(super) fn run(self, location: &Location) -> Result {
        let dropped = location.with(Access::Change, |db| Ok(db.drop_table(&self.table)?))?;
        dropped.iter().for_each(|name| tell(format_args!("Dropped {name}")));
        Ok(())
    }
}
