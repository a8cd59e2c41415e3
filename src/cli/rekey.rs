use std::path::PathBuf;

use clap::Args;

use super::failure::Result;
use super::files::read_design;
use super::location::{Access, Location};
use super::progress::Bar;
use super::summary::{counted, grouped, tell_applied};
use super::terminal::tell;

/// Rewrite a table under a changed design
///
/// The old table stays until the new one is whole, so stopping it loses nothing. Older versions of
/// cells are not carried over.
#[derive(Args)]
#[command(after_help = "Example:\n  rowhouse rekey calls.toml")]
pub(super) struct Rekey {
    /// The new design, which names the table
    #[arg(value_name = "D.toml")]
    design: PathBuf,
}

impl Rekey {
    pub(super) fn run(self, location: &Location) -> Result {
        let design = read_design(&self.design)?;
        let bar = Bar::new();
        let (applied, counts) =
            location.with(Access::Change, |db| Ok(db.rekey(&design, &*bar.watcher())?))?;
        drop(bar);
        tell_applied(&design, &applied);
        let expired = match counts.expired {
            0 => String::new(),
            expired => format!(", and left out {} that have expired under it", grouped(expired)),
        };
        tell(format_args!(
            "Rewrote {} of {}{expired}",
            counted(counts.added, "record"),
            design.table()
        ));
        Ok(())
    }
}
