use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use rowhouse::Consent;
use rowhouse_service::jobs;

use super::failure::{Failure, Result};
use super::location::{Access, Location};
use super::progress::Bar;
use super::summary::counted;
use super::terminal::tell;

/// Read an exported HBase snapshot, or a folder of HFiles
///
/// A snapshot becomes a new table with its families, regions and every version. HFiles are added to
/// the table, which is made if it is not there. A damaged file loads nothing.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  rowhouse import exported\n  rowhouse import hfiles --table visits"
)]
pub(super) struct Import {
    /// What ExportSnapshot or HFileOutputFormat2 wrote
    #[arg(value_name = "DIR")]
    path: PathBuf,
    /// The table [default: the snapshot's]
    #[arg(long)]
    table: Option<String>,
    /// Also read cells that have ACLs or visibility labels. Anyone who may read the table will see them
    #[arg(long)]
    yes: bool,
}

impl Import {
    pub(super) fn run(self, location: &Location) -> Result {
        let started = Instant::now();
        let path = self.path.canonicalize();
        let path = path.map_err(|error| {
            Failure::new(format!("cannot read {}: {error}", self.path.display()))
        })?;
        let consent = if self.yes { Consent::Given } else { Consent::Withheld };
        let bar = Bar::new();
        let imported = location.run(
            Access::Create,
            &jobs::Import { path, table: self.table, consent },
            bar.requester(),
        )?;
        drop(bar);
        imported.notes.iter().for_each(|note| tell(format_args!("note: {note}")));
        tell(format_args!(
            "Imported {} with {} into {} in {:.1} s",
            counted(imported.rows, "row"),
            counted(imported.cells, "cell"),
            imported.table,
            started.elapsed().as_secs_f64(),
        ));
        Ok(())
    }
}
