//! `--yes` and `--dry-run`.

use clap::Args;
use indicatif::HumanBytes;
use rowhouse::{Applied, Consent, Preview};

use super::location::Access;
use super::summary::tell_changes;
use super::terminal::tell;

#[derive(Args)]
pub(super) struct ConsentArgs {
    /// Go ahead even if that deletes records, older versions or a copy, or changes the clients' key
    #[arg(long)]
    yes: bool,
    /// Say what would change and what it would take, and change nothing
    #[arg(long, conflicts_with = "yes")]
    pub dry_run: bool,
}

impl ConsentArgs {
    pub(super) fn consent(&self) -> Consent {
        match (self.dry_run, self.yes) {
            (true, _) => Consent::DryRun,
            (_, true) => Consent::Given,
            _ => Consent::Withheld,
        }
    }

    pub(super) fn access(&self, otherwise: Access) -> Access {
        if self.dry_run { Access::Read } else { otherwise }
    }

    /// Says what a change did, or would do.
    pub(super) fn report(&self, table: &str, preview: &Preview, tell_done: impl FnOnce()) {
        if !self.dry_run {
            tell_done();
            return preview.losses.iter().for_each(|loss| tell(format_args!("Deleted {loss}")));
        }
        match &preview.applied {
            Applied::Created => tell(format_args!("It would create the table {table}")),
            Applied::Adopted(_) => tell(format_args!("It would store the design in {table}")),
            other => tell_changes(table, other),
        }
        preview
            .losses
            .iter()
            .for_each(|loss| tell(format_args!("It would delete {loss}, and needs --yes")));
        if preview.breaks_clients {
            tell(format_args!("Its HBase clients would have to change, so it needs --yes"));
        }
        tell(format_args!(
            "It would take at least {:.1} s, and about {} of disk. Nothing was changed",
            preview.time.as_secs_f64(),
            HumanBytes(preview.bytes)
        ));
    }
}
