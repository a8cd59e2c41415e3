use std::path::Path;

use clap::Args;
use indicatif::HumanBytes;
use rowhouse::store::{Engine, Options};

use super::backup::data_files;
use super::failure::{Failure, Result};
use super::folder::Folder;
use super::location::Location;
use super::terminal::tell;

/// Check every checksum, and that every copy agrees with its table
#[derive(Args)]
#[command(after_help = "Examples:\n  rowhouse verify\n  rowhouse verify --db backups/calls")]
pub(super) struct Verify {
    /// Give up what is damaged, and keep the rest. Stop the server first
    #[arg(long)]
    salvage: bool,
}

impl Verify {
    pub(super) fn run(self, location: &Location) -> Result {
        let folder = location.folder()?;
        if self.salvage {
            salvage(folder)?;
        }
        check_files(folder)
    }
}

fn salvage(folder: &Path) -> Result {
    Folder::check_exists(folder)?;
    let faults = Engine::salvage(folder)?;
    faults.iter().for_each(|fault| tell(format_args!("{fault}")));
    if !faults.is_empty() {
        tell(format_args!("Salvaged. Each damaged file is kept with .damaged after its name"));
    }
    Ok(())
}

fn check_files(folder: &Path) -> Result {
    let verified = match Folder::existing(folder, Options::default().despite_damage())? {
        Folder::Here(engine) => engine.verify(),
        Folder::Served(server) => server.verify(),
    }?;
    verified.damage.iter().for_each(|fault| tell(format_args!("{fault}")));
    if !verified.damage.is_empty() {
        return Err(Failure::new(format!("{} is damaged", folder.display()))
            .help("restore a backup, or save the rest with --salvage"));
    }
    let (files, bytes) = (data_files(verified.files), HumanBytes(verified.bytes));
    tell(format_args!("The manifest, the log and {files} ({bytes}) are whole"));
    Ok(())
}
