use std::path::PathBuf;

use clap::Args;
use indicatif::HumanBytes;
use rowhouse::store::Options;

use super::failure::{Failure, Result};
use super::folder::Folder;
use super::location::Location;
use super::terminal::tell;

/// Copy the database as of one moment, while writes go on
#[derive(Args)]
#[command(after_help = "Example:\n  rowhouse backup backups/calls")]
pub(super) struct Backup {
    /// A new folder, or an earlier backup, into which only what is new is copied
    #[arg(value_name = "FOLDER")]
    to: PathBuf,
}

impl Backup {
    pub(super) fn run(self, location: &Location) -> Result {
        let copied = match Folder::existing(location.folder()?, Options::default())? {
            Folder::Here(engine) => {
                engine.back_up(&self.to).and_then(|copied| engine.close().map(|()| copied))
            }
            Folder::Served(server) => server.back_up(
                &std::path::absolute(&self.to).map_err(|error| Failure::new(error.to_string()))?,
            ),
        }?;
        tell(format_args!(
            "Backed up to {}: copied {} ({}), kept {} ({})",
            self.to.display(),
            data_files(copied.files),
            HumanBytes(copied.bytes),
            copied.kept_files,
            HumanBytes(copied.kept_bytes)
        ));
        Ok(())
    }
}

pub(super) fn data_files(count: u64) -> String {
    format!("{count} data file{}", if count == 1 { "" } else { "s" })
}
