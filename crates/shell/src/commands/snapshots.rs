//! Snapshots, clones and restores.

use jiff::tz::TimeZone;
use rowhouse_model::{ErrorKind, NamePattern, SnapshotInfo};

use super::{Command, command};
use crate::arguments::Arguments;
use crate::error::Result;
use crate::shell::Shell;
use crate::value::Value;

pub(super) const COMMANDS: &[Command] = &[
    command("snapshot", 2..=3, take).help("'TABLE', 'SNAPSHOT'[, {TTL => SECONDS}]\nKeeps the table as it is now. No data is copied."),
    command("clone_snapshot", 2..=3, clone).help("'SNAPSHOT', 'TABLE'\nCreates a table from a snapshot."),
    command("restore_snapshot", 1..=2, restore).help("'SNAPSHOT'\nReturns the snapshot's table, which must be disabled or dropped, to what it was."),
    command("delete_snapshot", 1..=1, delete).help("'SNAPSHOT'\nRemoves a snapshot."),
    command("list_snapshots", 0..=1, |shell, arguments| list(shell, arguments, false)).help("['PATTERN']\nLists the snapshots, or those whose whole name matches."),
    command("list_table_snapshots", 1..=2, |shell, arguments| list(shell, arguments, true)).help("'TABLE PATTERN'[, 'PATTERN']\nLists the snapshots of the tables that match."),
    command("delete_all_snapshot", 1..=1, |shell, arguments| delete_all(shell, arguments, false)).help("'PATTERN'\nRemoves the snapshots that match, after asking."),
    command("delete_table_snapshots", 1..=2, |shell, arguments| delete_all(shell, arguments, true)).help("'TABLE PATTERN'[, 'PATTERN']\nRemoves the snapshots of the tables that match, after asking."),
];

fn take(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let table = arguments.table()?;
    let name = arguments.need::<String>("the snapshot")?;
    let mut options = arguments.options()?;
    let seconds = options.get::<i64>("TTL")?.filter(|&seconds| seconds > 0);
    // It allows the snapshot to lack the latest writes, and does not ask for that.
    options.get::<bool>("SKIP_FLUSH")?;
    options.finish()?;
    let ttl_ms = seconds.map(|seconds| (seconds as u64).saturating_mul(1000));
    shell.store.snapshot(&name, &table, ttl_ms)?;
    Ok(Value::Nil)
}

fn refuse_acls(arguments: Arguments) -> Result<()> {
    let mut options = arguments.options()?;
    match options.get("RESTORE_ACL")? {
        Some(true) => Err("Rowhouse does not support ACLs".to_owned().into()),
        _ => options.finish(),
    }
}

fn clone(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let name = arguments.need::<String>("the snapshot")?;
    let table = arguments.table()?;
    refuse_acls(arguments)?;
    shell.store.clone_snapshot(&name, &table)?;
    Ok(Value::Nil)
}

fn restore(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let name: String = arguments.need("the snapshot")?;
    refuse_acls(arguments)?;
    let found = shell.store.snapshots()?.into_iter().find(|snapshot| snapshot.name == name);
    let table = found.ok_or_else(|| format!("Unknown snapshot {name}!"))?.table;
    match shell.store.restore_snapshot(&name) {
        Err(error) if error.kind() == ErrorKind::TableNotFound => {
            shell.store.clone_snapshot(&name, &table)
        }
        restored => restored,
    }?;
    Ok(Value::Nil)
}

fn delete(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    shell.store.drop_snapshot(&arguments.need::<String>("the snapshot")?)?;
    Ok(Value::Nil)
}

/// Prints those that match, and returns their names.
fn show(shell: &mut Shell<'_>, mut arguments: Arguments, by_table: bool) -> Result<Vec<String>> {
    let tables: Option<NamePattern> = by_table.then(|| arguments.pattern()).transpose()?;
    let names = arguments.pattern()?;
    let mut snapshots = shell.store.snapshots()?;
    snapshots.retain(|it| {
        names.matches(&it.name)
            && tables.as_ref().is_none_or(|tables| tables.matches_table(&it.table))
    });
    shell.out.header("SNAPSHOT", "TABLE + CREATION TIME")?;
    for SnapshotInfo { name, table, created, .. } in &snapshots {
        let time = jiff::Timestamp::from_millisecond(*created)
            .unwrap_or_default()
            .to_zoned_datetime(TimeZone::system());
        shell.out.row(name, &format!("{table} ({})", time.strftime("%Y-%m-%d %H:%M:%S %z")))?;
    }
    Ok(snapshots.into_iter().map(|snapshot| snapshot.name).collect())
}

fn list(shell: &mut Shell<'_>, arguments: Arguments, by_table: bool) -> Result<Value> {
    let names = show(shell, arguments, by_table)?;
    shell.out.footer(names.len())?;
    Ok(Value::texts(names))
}

fn delete_all(shell: &mut Shell<'_>, arguments: Arguments, by_table: bool) -> Result<Value> {
    let names = show(shell, arguments, by_table)?;
    if names.is_empty() {
        shell.out.line("No snapshots matched")?;
    } else if shell.confirm(format_args!("Delete the above {} snapshots", names.len()))? {
        names.iter().try_for_each(|name| shell.store.drop_snapshot(name))?;
        shell.out.line(format_args!("{} snapshots successfully deleted.", names.len()))?;
    }
    Ok(Value::Nil)
}
