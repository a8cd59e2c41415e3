use clap::Args;
use indicatif::HumanBytes;
use rowhouse_service::jobs;

use super::failure::Result;
use super::location::{Access, Location};
use super::terminal::tell;

/// Flush and major-compact a table with its copies, and drop its expired periods
#[derive(Args)]
#[command(after_help = "Example:\n  rowhouse compact calls")]
pub(super) struct Compact {
    /// The table
    table: String,
}

impl Compact {
    pub(super) fn run(self, location: &Location) -> Result {
        let job = jobs::Compact { table: self.table.clone() };
        let compacted = location.run(Access::Change, &job, Default::default())?;
        compacted
            .dropped
            .iter()
            .for_each(|name| tell(format_args!("Dropped {name}, which had expired")));
        let before = HumanBytes(compacted.bytes_before);
        let after = HumanBytes(compacted.bytes_after);
        tell(format_args!("Compacted {} from {before} to {after}", self.table));
        Ok(())
    }
}
