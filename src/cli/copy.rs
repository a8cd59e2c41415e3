use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use rowhouse::CopyOptions;

use super::failure::{Failure, Result};
use super::location::{Access, Location};
use super::progress::Bar;
use super::summary::counted;
use super::terminal::tell;

/// Copy a table to another database, with every version, its regions and its design
///
/// It compares both sides when it is done. If it is interrupted, run it again: it sends only what is
/// missing. Nothing in the target is overwritten.
#[derive(Args)]
#[command(after_help = "Examples:\n  rowhouse copy calls --to hbase://zk1:2181\n  \
                        rowhouse copy calls --db hbase://zk1:2181 --to calls-data")]
pub(super) struct CopyCommand {
    /// The table. Its copies and periods go along
    table: String,
    /// A folder or a cluster, as for --db
    #[arg(long, value_name = "DB")]
    to: PathBuf,
    /// Send what is there now, while writers go on, and leave the finish to a run without this
    #[arg(long)]
    keep_open: bool,
}

impl CopyCommand {
    pub(super) fn run(self, source: &Location) -> Result {
        let started = Instant::now();
        let target = source.beside(self.to);
        let bar = Bar::new();
        let mut options = CopyOptions::default();
        options.source = source.identity();
        options.keep_open = self.keep_open;
        if options.source == target.identity() {
            return Err(Failure::usage("--to names the database that the table is in")
                .help("name another; --db names the source"));
        }
        let copied = source.with(Access::Read, |source| {
            // A wrong name must not leave a new folder behind.
            source.as_ref().existing(&self.table)?;
            target.with(Access::Create, |to| {
                Ok(source.copy_to(&self.table, to, &options, &*bar.watcher())?)
            })
        })?;
        drop(bar);
        copied.notes.iter().for_each(|note| tell(format_args!("note: {note}")));
        if self.keep_open {
            let cells = counted(copied.written, "cell");
            tell(format_args!(
                "Wrote {cells} to {target}. To finish, run this without --keep-open"
            ));
            return Ok(());
        }
        let parts = match copied.tables.len() as u64 {
            1 => String::new(),
            tables => format!(" in {}", counted(tables, "table")),
        };
        tell(format_args!(
            "Copied {} to {target} in {:.1} s: wrote {}, and verified {} with {}{parts}",
            self.table,
            started.elapsed().as_secs_f64(),
            counted(copied.written, "cell"),
            counted(copied.rows, "row"),
            counted(copied.cells, "cell"),
        ));
        Ok(())
    }
}
