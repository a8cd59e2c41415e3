//! Help, the database's state, and the few functions of Ruby's own.

use std::time::{Duration, Instant};

use rowhouse_model::{Filter, FilterLanguage};
use rowhouse_types::did_you_mean;

use super::regions::FOLDER;
use super::{Command, GROUPS, MANY, all, command, find};
use crate::arguments::Arguments;
use crate::error::{Result, Stop};
use crate::shell::Shell;
use crate::value::Value;

pub(super) const COMMANDS: &[Command] = &[
    command("help", 0..=1, help)
        .help("['COMMAND' or 'GROUP' or 'sql']\nLists the commands, or explains one.")
        .untimed(),
    command("table_help", 0..=0, table_help)
        .help("\nExplains how a table is kept in a variable.")
        .untimed(),
    command("status", 0..=1, status)
        .help("['summary' or 'simple' or 'detailed']\nCounts the servers and their regions."),
    command("version", 0..=0, version).help("\nPrints the version of Rowhouse."),
    command("whoami", 0..=0, whoami).help("\nPrints the user's name."),
    command("show_filters", 0..=0, show_filters)
        .help("\nLists the filters that FILTER can name, with their arguments."),
    command("puts", 0..=MANY, puts).help("VALUE, …\nPrints each value on a line.").untimed(),
    command("sleep", 1..=1, sleep).help("SECONDS\nWaits.").untimed(),
    command("exit", 0..=1, exit).help("[STATUS]\nEnds the shell, as Ctrl-D does."),
    command("quit", 0..=1, exit).help("[STATUS]\nThe same as exit."),
];

const OVERVIEW: &str = r#"
`help 'scan'` explains a command, `help 'dml'` a group, and `help 'sql'` SQL. Tab completes.
Names go in quotes, and options in a hash: create 't', {NAME => 'f', VERSIONS => 3}
Only double quotes take bytes: get 't', "key\x03\xFF""#;

const SQL: &str = "\
SELECT, INSERT, DELETE FROM and EXPLAIN work on tables that have a design.
A statement may take several lines, and a DELETE needs its semicolon.

  SELECT * FROM calls WHERE caller = '13800000007' ORDER BY time DESC LIMIT 5;";

const TABLE_HELP: &str = "\
get_table and create return a table. A command on it takes the table as its first argument:

  t = get_table 'users'
  t.put 'ann', 'd:city', 'Oslo'
  t.scan LIMIT => 5";

fn help(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let topic: Option<String> = arguments.maybe("the topic")?;
    let explain = |command: &Command| {
        format!("{}\n{}\n", command.usage(), command.help.split_once('\n').unwrap_or_default().1)
    };
    let members = |files: &'static [&[Command]]| files.iter().copied().flatten();
    let lines: Vec<_> = match topic.as_deref() {
        None => {
            let group = |(name, files): &(&str, &'static [&[Command]])| {
                let names: Vec<_> = members(files).map(|command| command.name).collect();
                let lines: Vec<_> = names.chunks(4).map(|names| names.join(", ")).collect();
                format!("{name:11}{}", lines.join(&format!(",\n{:11}", "")))
            };
            GROUPS.iter().map(group).chain([OVERVIEW.to_owned()]).collect()
        }
        Some("sql" | "SQL") => vec![SQL.to_owned()],
        Some(topic) => match (find(topic), GROUPS.iter().find(|group| group.0 == topic)) {
            (Some(command), _) => vec![explain(command)],
            (None, Some(group)) => members(group.1).map(explain).collect(),
            (None, None) => {
                let help = did_you_mean(topic, all().map(|command| command.name), "commands");
                return Err(format!("there is no command {topic}: {help}").into());
            }
        },
    };
    shell.out.lines(&lines.join("\n"))?;
    Ok(Value::Nil)
}

fn table_help(shell: &mut Shell<'_>, _: Arguments) -> Result<Value> {
    shell.out.lines(TABLE_HELP)?;
    Ok(Value::Nil)
}

/// A folder counts as one server that is its own master.
fn status(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let format = arguments.maybe("the format")?.unwrap_or("summary".to_owned());
    if !["summary", "simple", "detailed"].contains(&format.as_str()) {
        return Err(Stop::usage(format!("'{format}' is not a format of the status")));
    }
    let mut servers = Vec::new();
    let mut backups = 0;
    let mut dead = 0;
    if let Some(cluster) = shell.store.servers()? {
        backups = cluster.backup_masters;
        dead = cluster.dead;
        servers.extend(cluster.live.into_iter().map(|(name, regions)| (name, regions.len())));
    } else {
        let enabled = shell.store.tables()?.into_iter().filter(|table| table.enabled);
        let regions = enabled.map(|table| Ok(shell.store.regions(&table.descriptor.name)?.len()));
        servers.push((FOLDER.to_owned(), regions.sum::<Result<_>>()?));
    }
    let live = servers.len();
    let regions = servers.iter().map(|server| server.1).sum::<usize>();
    let load = regions as f64 / live.max(1) as f64;
    shell.out.line(format_args!(
        "1 active master, {backups} backup masters, {live} servers, {dead} dead, {load:.4} average load"
    ))?;
    for (name, regions) in servers.iter().filter(|_| format != "summary") {
        shell.out.line(format_args!("    {name} numberOfOnlineRegions={regions}"))?;
    }
    Ok(Value::Nil)
}

fn version(shell: &mut Shell<'_>, _: Arguments) -> Result<Value> {
    shell.out.line(concat!("Rowhouse ", env!("CARGO_PKG_VERSION")))?;
    Ok(Value::Nil)
}

fn whoami(shell: &mut Shell<'_>, _: Arguments) -> Result<Value> {
    let user = ["USER", "LOGNAME"].iter().find_map(|name| std::env::var(name).ok());
    shell.out.line(format_args!("{} (auth:SIMPLE)", user.as_deref().unwrap_or("unknown")))?;
    Ok(Value::Nil)
}

fn show_filters(shell: &mut Shell<'_>, _: Arguments) -> Result<Value> {
    for (name, arguments) in Filter::USAGE {
        shell.out.line(format_args!("{name}({arguments})"))?;
    }
    Ok(Value::Nil)
}

fn puts(shell: &mut Shell<'_>, arguments: Arguments) -> Result<Value> {
    let lines: Vec<_> = arguments.rest().iter().map(Value::to_bytes).collect();
    shell.out.lines(&String::from_utf8_lossy(&lines.join(&b'\n')))?;
    Ok(Value::Nil)
}

fn sleep(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let seconds: f64 = arguments.need("the time")?;
    let started = Instant::now();
    let time = Duration::try_from_secs_f64(seconds)
        .map_err(|_| Stop::usage("the time is out of range"))?;
    shell.out.flush()?;
    while let Some(left) = time.checked_sub(started.elapsed()) {
        shell.check_stop()?;
        std::thread::sleep(left.min(Duration::from_millis(50)));
    }
    Ok(Value::Integer(seconds.round() as i64))
}

fn exit(_: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let status = arguments.maybe::<i64>("the status")?.map(u8::try_from).transpose();
    Err(status.map_or_else(|_| Stop::usage("the status must be from 0 to 255"), Stop::Exit))
}
