use std::path::PathBuf;

use clap::Args;
use rowhouse::RekeyOptions;
use rowhouse_service::jobs;

use super::consent::ConsentArgs;
use super::failure::Result;
use super::files::read_design;
use super::location::{Access, Location};
use super::progress::Bar;
use super::summary::counted;
use super::terminal::tell;

/// Rewrite a table under a changed design
///
/// The old table stays until the new one is whole, so stopping it loses nothing.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Rekey {
    /// The new design, which names the table
    #[arg(value_name = "D.toml")]
    design: PathBuf,
    /// Carry a field's values over to a field of another name
    #[arg(long, value_name = "OLD=NEW", value_parser = pair)]
    rename: Vec<(String, String)>,
    /// Give up the stored values of a field that the new design lacks
    #[arg(long, value_name = "FIELD")]
    drop: Vec<String>,
    #[command(flatten)]
    consent: ConsentArgs,
}

const EXAMPLES: &str = "\
Examples:
  rowhouse rekey calls.toml
  rowhouse rekey calls.toml --rename duration=seconds --drop callee_place";

fn pair(text: &str) -> std::result::Result<(String, String), &'static str> {
    let (old, new) = text.split_once('=').ok_or("write OLD=NEW")?;
    Ok((old.to_owned(), new.to_owned()))
}

impl Rekey {
    pub(super) fn run(self, location: &Location) -> Result {
        let design = read_design(&self.design)?;
        let mut options = RekeyOptions::default();
        options.renamed = self.rename;
        options.dropped = self.drop;
        options.consent = self.consent.consent();
        let job = jobs::Rekey { design, options };
        let bar = Bar::new();
        let preview = location.run(self.consent.access(Access::Change), &job, bar.requester())?;
        drop(bar);
        self.consent.report(&job.design, &preview);
        if preview.counts != Default::default() && !self.consent.dry_run {
            tell(format_args!(
                "Rewrote {} of {}",
                counted(preview.counts.added, "record"),
                job.design.table()
            ));
        }
        Ok(())
    }
}
