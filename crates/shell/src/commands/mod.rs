//! The commands, by group. Each is declared with its help, whose first line is its usage.

mod general;
mod namespaces;
mod printer;
mod read;
mod regions;
mod rights;
mod schema;
mod snapshots;
mod tables;
mod write;

use std::ops::RangeInclusive;

use crate::arguments::Arguments;
use crate::error::Result;
use crate::shell::Shell;
use crate::value::Value;

/// For a command that takes any number of arguments.
const MANY: usize = usize::MAX;

pub(crate) struct Command {
    pub(crate) name: &'static str,
    pub(crate) arguments: RangeInclusive<usize>,
    pub(crate) run: Run,
    /// Ruby's own functions do not say how long they took.
    pub(crate) is_timed: bool,
    help: &'static str,
}

type Run = fn(&mut Shell<'_>, Arguments) -> Result<Value>;

const fn command(name: &'static str, arguments: RangeInclusive<usize>, run: Run) -> Command {
    Command { name, arguments, run, is_timed: true, help: "" }
}

static GROUPS: [(&str, &[&[Command]]); 7] = [
    ("general", &[general::COMMANDS]),
    ("ddl", &[schema::COMMANDS, tables::COMMANDS]),
    ("dml", &[read::COMMANDS, write::COMMANDS]),
    ("namespace", &[namespaces::COMMANDS]),
    ("security", &[rights::COMMANDS]),
    ("snapshots", &[snapshots::COMMANDS]),
    ("tools", &[regions::COMMANDS]),
];

/// How the commands start that only HBase's shell has.
pub(crate) const LACKING: &str = "processlist compaction_ balance normalize move assign unassign \
    catalogjanitor cleaner_chore splitormerge wal_roll zk_dump list_procedures list_locks \
    list_deadservers update_config";

/// The same for those that need what a Rowhouse server lacks too: replication and quotas.
pub(crate) const UNSUPPORTED: &str = "add_peer list_peers set_quota list_quotas";

pub(crate) fn all() -> impl Iterator<Item = &'static Command> {
    GROUPS.iter().flat_map(|group| group.1).copied().flatten()
}

pub(crate) fn find(name: &str) -> Option<&'static Command> {
    all().find(|command| command.name == name)
}

impl Command {
    pub(crate) fn usage(&self) -> String {
        let arguments = self.help.lines().next().unwrap_or_default();
        format!("{} {arguments}", self.name).trim_end().to_owned()
    }

    /// The options that its help shows in use.
    pub(crate) fn options(&self) -> impl Iterator<Item = &'static str> {
        let before_arrows = self.help.rsplit(" =>").skip(1);
        let words = before_arrows.filter_map(|text| text.rsplit([' ', '{', '\n']).next());
        words.filter(|word| crate::ruby::is_constant(word))
    }

    const fn help(mut self, help: &'static str) -> Self {
        self.help = help;
        self
    }

    const fn untimed(mut self) -> Self {
        self.is_timed = false;
        self
    }
}
