use std::io::Write;

use clap::Args;
use clap_complete::Shell;
use rowhouse_formats::write::Destination;

use super::failure::Result;

/// Print the script with which a shell completes commands and flags
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Completions {
    /// The shell
    shell: Shell,
}

const EXAMPLES: &str = "\
Examples:
  source <(rowhouse completions bash)
  rowhouse completions fish > ~/.config/fish/completions/rowhouse.fish";

impl Completions {
    pub(super) fn run(self, mut root: clap::Command) -> Result {
        // The generator panics if its writer fails, as a closed pipe does.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut root, "rowhouse", &mut script);
        let mut out = Destination::open(None)?;
        out.write_all(&script)?;
        Ok(out.finish()?)
    }
}
