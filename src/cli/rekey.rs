use std::path::PathBuf;

use clap::{ArgGroup, Args};
use rowhouse::{Applied, Consent, Preview, RekeyOptions};
use rowhouse_design::DesignExt;
use rowhouse_service::jobs;
use rowhouse_table::{Role, RoleExt};

use super::consent::ConsentArgs;
use super::failure::{Failure, Result};
use super::files::read_design;
use super::location::{Access, Location, Opened};
use super::progress::Bar;
use super::summary::{counted, tell_changes};
use super::terminal::tell;

/// Rewrite a table under a changed design, or behind a salt
///
/// In a folder, reads and writes go on meanwhile. The old table stays until the new one is whole, so
/// stopping it loses nothing.
#[derive(Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("what").required(true).args(["design", "table"]))]
pub(super) struct Rekey {
    /// The new design, which names the table
    #[arg(value_name = "D.toml")]
    design: Option<PathBuf>,
    /// The table to salt, with or without a design
    #[arg(long, value_name = "T", requires = "salt")]
    table: Option<String>,
    /// Spread its stored keys over N buckets, or with 0 take that away. Its clients keep their keys
    #[arg(long, value_name = "N", requires = "table", conflicts_with_all = ["design", "rename", "drop"])]
    salt: Option<u32>,
    /// Carry a field's values over to a field of another name
    #[arg(long, value_name = "OLD=NEW", value_parser = pair)]
    rename: Vec<(String, String)>,
    /// Give up the stored values of a field that the new design lacks
    #[arg(long, value_name = "FIELD")]
    drop: Vec<String>,
    /// Leave the old table as the snapshot T_before_rekey
    #[arg(long)]
    keep_old: bool,
    #[command(flatten)]
    consent: ConsentArgs,
}

const EXAMPLES: &str = "\
Examples:
  rowhouse rekey calls.toml
  rowhouse rekey calls.toml --rename duration=seconds --drop callee_place
  rowhouse rekey --table calls --salt 16 --keep-old";

fn pair(text: &str) -> std::result::Result<(String, String), &'static str> {
    let (old, new) = text.split_once('=').ok_or("write OLD=NEW")?;
    Ok((old.to_owned(), new.to_owned()))
}

/// A table with no design is read as `describe` finds it. That is stored only once a dry run has passed.
fn rekey(opened: &Opened, mut job: jobs::Rekey, bar: &Bar) -> Result<Preview> {
    let (db, table) = (opened.db.as_ref(), job.design.table().as_str());
    let consent = job.options.consent;
    if db.existing(table).is_ok_and(|it| matches!(Role::of(&it), Ok(Role::Plain))) {
        if consent == Consent::Withheld {
            return Err(Failure::new(format!("{table} has no design, so programs build its keys, and they would have to change")).help(format!(
                "see what it would do with --dry-run, and give --yes to read it as `rowhouse describe {table}` does; for a salt alone they \
                 need not change: use `rekey --table {table} --salt 16`"
            )));
        }
        let design = rowhouse_describe::describe(db, table)?.design;
        tell(format_args!("Reading {table} under the key {}", design.draft().key));
        (job.options.described, job.options.consent) = (Some(design.clone()), Consent::DryRun);
        let mut preview = opened.run(&job, &mut bar.requester())?;
        if consent == Consent::DryRun {
            preview.breaks_clients = true;
            return Ok(preview);
        }
        opened.run(&jobs::Apply { design, consent: Consent::Withheld }, &mut Default::default())?;
        (job.options.described, job.options.consent) = (None, consent);
    }
    opened.run(&job, &mut bar.requester())
}

impl Rekey {
    pub(super) fn run(self, location: &Location) -> Result {
        let design = self.design.as_deref().map(read_design).transpose()?;
        let mut options = RekeyOptions::default();
        options.renamed = self.rename;
        options.dropped = self.drop;
        options.consent = self.consent.consent();
        options.keep_old = self.keep_old;
        let access = self.consent.access(Access::Change);
        let bar = Bar::new();
        let (table, noun, preview) = match (design.clone(), self.table.zip(self.salt)) {
            (Some(design), _) => {
                let table = design.table().to_string();
                let job = jobs::Rekey { design, options };
                (table, "record", location.open(access, |opened| rekey(opened, job, &bar))?)
            }
            (None, salt) => {
                let (table, buckets) = salt.expect("the arguments require one or the other");
                let job = jobs::Salt { table: table.clone(), buckets, options };
                (table, "row", location.run(access, &job, bar.requester())?)
            }
        };
        drop(bar);
        if preview.applied == Applied::Unchanged {
            tell(format_args!("The table {table} is so already"));
            return Ok(());
        }
        self.consent.report(&table, &preview, || match &design {
            Some(design) => super::summary::tell_applied(design, &preview.applied),
            None => tell_changes(&table, &preview.applied),
        });
        if self.consent.dry_run {
            return Ok(());
        }
        if preview.counts != Default::default() {
            tell(format_args!("Rewrote {} of {table}", counted(preview.counts.added, noun)));
        }
        if let [own, periods @ ..] = &preview.snapshots[..] {
            tell(format_args!("The old table is the snapshot {own}"));
            if let Some(first) = periods.first() {
                tell(format_args!("Each old period is a snapshot too, such as {first}"));
            }
        }
        Ok(())
    }
}
