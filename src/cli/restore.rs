use std::path::PathBuf;

use clap::Args;
use indicatif::HumanBytes;
use rowhouse::store::{Engine, ErrorKind};

use super::backup::data_files;
use super::failure::{Failure, Result};
use super::location::Location;
use super::terminal::tell;

/// Make the database from a backup
#[derive(Args)]
#[command(after_help = "Example:\n  rowhouse restore backups/calls --db restored")]
pub(super) struct Restore {
    /// A folder that `backup` wrote
    #[arg(value_name = "FOLDER")]
    from: PathBuf,
    /// Delete the database that is there, once the backup has been found whole
    #[arg(long)]
    replace: bool,
}

impl Restore {
    pub(super) fn run(self, location: &Location) -> Result {
        let to = location.folder()?;
        let copied =
            Engine::restore(&self.from, to, self.replace).map_err(|error| match error.kind() {
                ErrorKind::Constraint => {
                    Failure::from(error).help("give a new folder with --db, or add --replace")
                }
                _ => error.into(),
            })?;
        let files = data_files(copied.files);
        let bytes = HumanBytes(copied.bytes);
        tell(format_args!("Restored {files} ({bytes}) to {}", to.display()));
        Ok(())
    }
}
