use clap::Args;
use rowhouse_service::jobs;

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
        let dropped = location.run(
            Access::Change,
            &jobs::DropTable { table: self.table },
            Default::default(),
        )?;
        dropped.iter().for_each(|name| tell(format_args!("Dropped {name}")));
        Ok(())
    }
}
