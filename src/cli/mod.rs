//! The command line. Each command has a file, with its arguments and a `run`.
//!
//! Results go to standard output and all else to standard error. The exit status is 0 when done, 1
//! after a failure or refusal, and 2 after wrong usage.

mod advise;
mod apply;
mod backup;
mod bench;
mod check;
mod compact;
mod completions;
mod copy;
mod demo;
mod describe;
mod drop;
mod emit;
mod explain;
mod import;
mod key;
mod load;
mod man;
mod query;
mod regions;
mod rekey;
mod restore;
mod script;
mod serve;
mod shell;
mod tables;
mod top;
mod verify;

mod cluster;
mod consent;
mod container;
mod failure;
mod files;
mod folder;
mod frugality;
mod location;
mod output;
mod progress;
mod reload;
mod samples;
mod summary;
mod terminal;
mod tls;
mod underline;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use failure::Result;
use location::Location;

/// A wide-column database whose row keys are declared designs
#[derive(Parser)]
#[command(name = "rowhouse", version, max_term_width = 100, after_help = EXAMPLES)]
struct Arguments {
    #[command(flatten)]
    location: Location,
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  rowhouse demo
  rowhouse demo --data calls > calls.csv
  rowhouse load calls.csv --key 'bucket(16, caller), caller, desc(time)'
  rowhouse query \"SELECT * FROM calls WHERE caller = '13800000007' ORDER BY time DESC LIMIT 5\"";

#[derive(Subcommand)]
enum Command {
    Demo(demo::Demo),
    Load(load::Load),
    Apply(apply::Apply),
    Query(query::QueryCommand),
    Explain(explain::Explain),
    Tables(tables::Tables),
    Regions(regions::Regions),
    Key(key::Key),
    Describe(describe::Describe),
    Check(check::Check),
    Advise(advise::Advise),
    Rekey(rekey::Rekey),
    Drop(drop::DropTable),
    Emit(emit::Emit),
    Copy(copy::CopyCommand),
    Import(import::Import),
    Compact(compact::Compact),
    Verify(verify::Verify),
    Backup(backup::Backup),
    Restore(restore::Restore),
    Serve(serve::Serve),
    Top(top::Top),
    Shell(shell::Shell),
    Completions(completions::Completions),
    Man(man::Man),
    Bench(bench::Bench),
}

impl Command {
    fn run(self, location: &Location) -> Result {
        match self {
            Self::Demo(command) => command.run(),
            Self::Load(command) => command.run(location),
            Self::Apply(command) => command.run(location),
            Self::Query(command) => command.run(location),
            Self::Explain(command) => command.run(location),
            Self::Tables(command) => command.run(location),
            Self::Regions(command) => command.run(location),
            Self::Key(command) => command.run(),
            Self::Describe(command) => command.run(location),
            Self::Check(command) => command.run(location),
            Self::Advise(command) => command.run(location),
            Self::Rekey(command) => command.run(location),
            Self::Drop(command) => command.run(location),
            Self::Emit(command) => command.run(),
            Self::Copy(command) => command.run(location),
            Self::Import(command) => command.run(location),
            Self::Compact(command) => command.run(location),
            Self::Verify(command) => command.run(location),
            Self::Backup(command) => command.run(location),
            Self::Restore(command) => command.run(location),
            Self::Serve(command) => command.run(location),
            Self::Top(command) => command.run(location),
            Self::Shell(command) => command.run(location),
            Self::Completions(command) => command.run(Arguments::command()),
            Self::Man(command) => command.run(Arguments::command()),
            Self::Bench(command) => command.run(location),
        }
    }
}

pub(crate) fn main() -> ExitCode {
    // A decoder that panics on a damaged file is reported as an error, which is enough.
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if std::thread::current().name() != Some(rowhouse_formats::DECODER_THREAD) {
            report_panic(panic);
        }
    }));
    // A write past `ulimit -f` then fails as on a full disk, where the signal would end the process.
    drop(signal_hook::flag::register(
        signal_hook::consts::SIGXFSZ,
        std::sync::Arc::<std::sync::atomic::AtomicBool>::default(),
    ));
    let Arguments { location, command } = Arguments::parse();
    command.run(&location).map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}
