use std::io;
use std::path::{Path, PathBuf};

use clap::{Args, Command};

use super::failure::{Failure, Result};

/// Write a man page for each command
#[derive(Args)]
#[command(after_help = "Example:\n  rowhouse man ~/.local/share/man/man1")]
pub(super) struct Man {
    /// Where they go. It is made if it is not there
    folder: PathBuf,
}

impl Man {
    pub(super) fn run(self, root: Command) -> Result {
        let folder = &self.folder;
        let mut root = root.disable_help_subcommand(true);
        root.build();
        std::fs::create_dir_all(folder)
            .and_then(|()| write_pages(&root, folder))
            .map_err(|error| Failure::new(format!("cannot write to {}: {error}", folder.display())))
    }
}

fn write_pages(command: &Command, folder: &Path) -> io::Result<()> {
    let page = clap_mangen::Man::new(command.clone());
    page.source(concat!("rowhouse ", env!("CARGO_PKG_VERSION"))).generate_to(folder)?;
    command.get_subcommands().try_for_each(|inner| write_pages(inner, folder))
}
