use std::path::PathBuf;

use clap::Args;
use rowhouse::Applied;
use rowhouse_service::jobs;

use super::consent::ConsentArgs;
use super::failure::Result;
use super::files::{InputArgs, read_design};
use super::location::{Access, Location};
use super::progress::Bar;
use super::summary::tell_applied;
use super::terminal::tell;

/// Create a design's table, or make the changes that need no rewrite
///
/// A table that was built by hand takes the design once it is shown to give the keys of sampled rows.
#[derive(Args)]
#[command(after_help = "Example:\n  rowhouse apply calls.toml --sample june.csv")]
pub(super) struct Apply {
    /// The design
    #[arg(value_name = "D.toml")]
    design: PathBuf,
    /// Cut the regions at the quantiles of this file's keys; its records are not stored
    #[arg(long, value_name = "FILE", conflicts_with = "dry_run")]
    sample: Option<PathBuf>,
    #[command(flatten)]
    consent: ConsentArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl Apply {
    pub(super) fn run(self, location: &Location) -> Result {
        let design = read_design(&self.design)?;
        let mut sample = self.sample.map(|path| self.input.open(&[path])).transpose()?;
        if sample.take_if(|_| !rowhouse_ingest::takes_sample(&design)).is_some() {
            tell(
                "note: the sample is not read, since only `regions` on one table that is neither bucketed nor hashed needs one",
            );
        }
        let consent = self.consent.consent();
        let access = self.consent.access(Access::Create);
        let bar = Bar::new();
        let mut requester = bar.requester();
        requester.input = sample;
        let applied = if requester.input.is_some() {
            let applied = location.run(
                access,
                &jobs::ApplySample { design: design.clone(), consent },
                requester,
            )?;
            drop(bar);
            tell_applied(&design, &applied);
            applied
        } else {
            let preview = location.run(
                access,
                &jobs::Apply { design: design.clone(), consent },
                requester,
            )?;
            drop(bar);
            self.consent.report(design.table().as_str(), &preview, || {
                tell_applied(&design, &preview.applied)
            });
            preview.applied
        };
        if applied == Applied::Unchanged {
            tell(format_args!("The table {} has this design already", design.table()));
        }
        Ok(())
    }
}
