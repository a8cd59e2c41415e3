use std::path::Path;

use clap::Args;
use indicatif::HumanBytes;
use rowhouse::store::{Engine, Options};
use rowhouse::{CopyVerified, Misfits, Role, TableSummary};
use rowhouse_service::jobs;

use super::backup::data_files;
use super::failure::{Failure, Result};
use super::folder::Folder;
use super::location::{Access, Location, Opened};
use super::progress::Bar;
use super::summary::counted;
use super::terminal::tell;

/// Check every checksum, that every row fits its design, and that every copy agrees with its table
///
/// A cluster checks its own files, so there only the rows are read.
#[derive(Args)]
#[command(after_help = "Examples:\n  rowhouse verify\n  rowhouse verify --db backups/calls\n  \
                        rowhouse verify --repair calls --db hbase://zk1:2181")]
pub(super) struct Verify {
    /// Read only the rows and copies of this table
    table: Option<String>,
    /// Move rows that do not fit into T_misfits, and rebuild whatever is wrong in the copies
    #[arg(long)]
    repair: bool,
    /// Give up what is damaged, and keep the rest. Stop the server first
    #[arg(long)]
    salvage: bool,
}

impl Verify {
    pub(super) fn run(self, location: &Location) -> Result {
        if self.salvage {
            salvage(location.folder()?)?;
        }
        if location.cluster().is_none() {
            check_files(location.folder()?)?;
        }
        let access = if self.repair { Access::Change } else { Access::Read };
        location.open(access, |opened| self.check_copies(opened))
    }

    fn check_copies(&self, opened: &Opened) -> Result {
        let db = &opened.db;
        let all = db.tables()?;
        // A table that a `rekey` left away is an error that says so.
        let staged = all.iter().filter(|table| matches!(table.role, Role::Designed(_)));
        for name in staged.filter_map(|table| table.name.as_str().strip_suffix(".rekey")) {
            db.as_ref().existing(name)?;
        }
        let is_designed = |table: &TableSummary| matches!(table.role, Role::Designed(_));
        let tables = match &self.table {
            Some(table) => vec![table.clone()],
            None => all.into_iter().filter(is_designed).map(|t| t.name.to_string()).collect(),
        };
        let mut unfit = Ok(());
        let mut compared = 0;
        let mut wrong = Vec::new();
        for table in tables {
            let bar = Bar::new();
            let job = jobs::VerifyCopies { table: table.clone(), repair: self.repair };
            let verified = opened.run(&job, &mut bar.requester())?;
            drop(bar);
            if verified.was_interrupted {
                tell(format_args!("A write to {table} is under way, or was interrupted"));
            }
            unfit = unfit.and(report_misfits(&table, &verified.misfits));
            verified.copies.iter().for_each(|copy| report(&table, copy));
            compared += verified.copies.len();
            wrong.extend((!verified.agree()).then_some(table));
        }
        match wrong.join(", ") {
            tables if tables.is_empty() && compared > 0 => {}
            tables if tables.is_empty() => tell(format_args!("There are no copies to compare")),
            tables if self.repair => tell(format_args!("Repaired the copies of {tables}")),
            tables => {
                return Err(Failure::new(format!("the copies of {tables} need a repair"))
                    .help("run this again with --repair"));
            }
        }
        unfit
    }
}

/// Fails if they stay in the way of queries.
fn report_misfits(table: &str, misfits: &Misfits) -> Result {
    let rows = counted(misfits.count, "row");
    if misfits.count == 0 {
        return Ok(());
    }
    misfits.examples.iter().for_each(|example| tell(format_args!("In {table}, {example}")));
    if misfits.count > misfits.examples.len() as u64 {
        tell(format_args!("… and {} more", misfits.count - misfits.examples.len() as u64));
    }
    if misfits.are_ignored {
        tell(format_args!("The design of {table} ignores {rows}"));
    } else if !misfits.moved_to.is_empty() {
        let aside = Vec::from_iter(misfits.moved_to.iter().map(|name| name.as_str())).join(", ");
        tell(format_args!("Moved {rows} of {table} to {aside}"));
    } else {
        return Err(Failure::new(format!("the design of {table} does not fit {rows}")).help(match misfits.are_movable {
            true => "run this again with --repair, which moves such rows to a table of their own",
            false => "the table was built by hand, so its rows stay; if these are no records, set other_rows = \"ignore\" in its design",
        }));
    }
    Ok(())
}

fn report(table: &str, copy: &CopyVerified) {
    if copy.agrees() {
        let records = counted(copy.same, "record");
        return tell(format_args!("{} agrees with {table}: {records}", copy.table));
    }
    let faults = [
        (copy.missing, "record", "missing"),
        (copy.different, "record", "with other values"),
        (copy.surplus, "record", "too many"),
        (copy.unreadable, "row", "unreadable"),
    ];
    let faults = faults.iter().filter(|(count, ..)| *count > 0);
    let faults: Vec<_> =
        faults.map(|(count, noun, what)| format!("{} {what}", counted(*count, noun))).collect();
    tell(format_args!("{} differs from {table}: {}", copy.table, faults.join(", ")));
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
    let files = data_files(verified.files);
    let bytes = HumanBytes(verified.bytes);
    tell(format_args!("The manifest, the log and {files} ({bytes}) are whole"));
    Ok(())
}
