//! Listing, switching, emptying and dropping tables.

use rowhouse_model::{ErrorKind, NamePattern, SYSTEM_NAMESPACE, Store, TableName};

use super::{Command, command};
use crate::arguments::Arguments;
use crate::error::Result;
use crate::shell::Shell;
use crate::value::Value;

pub(super) const COMMANDS: &[Command] = &[
    command("list", 0..=1, list).help(
        "['PATTERN']\nLists the tables, or those whose whole name matches.\n\n  list 'sales:.*'",
    ),
    command("exists", 1..=1, exists).help("'TABLE'\nSays whether there is such a table."),
    command("get_table", 1..=1, get_table)
        .help("'TABLE'\nReturns the table, for a variable.\n\n  t = get_table 'users'\n  t.scan"),
    command("is_enabled", 1..=1, |shell, arguments| is(shell, arguments, true))
        .help("'TABLE'\nSays whether the table is in service."),
    command("is_disabled", 1..=1, |shell, arguments| is(shell, arguments, false))
        .help("'TABLE'\nSays whether the table is out of service."),
    command("enable", 1..=1, |shell, arguments| on_one(shell, arguments, enable))
        .help("'TABLE'\nPuts a table back into service."),
    command("disable", 1..=1, |shell, arguments| on_one(shell, arguments, disable))
        .help("'TABLE'\nTakes a table out of service."),
    command("drop", 1..=1, |shell, arguments| on_one(shell, arguments, drop))
        .help("'TABLE'\nRemoves a table, which must be disabled."),
    command("enable_all", 1..=1, |shell, arguments| {
        on_all(shell, arguments, ["Enable", "enabled"], enable)
    })
    .help("'PATTERN'\nEnables the tables that match, after asking."),
    command("disable_all", 1..=1, |shell, arguments| {
        on_all(shell, arguments, ["Disable", "disabled"], disable)
    })
    .help("'PATTERN'\nDisables the tables that match, after asking."),
    command("drop_all", 1..=1, |shell, arguments| {
        on_all(shell, arguments, ["Drop", "dropped"], drop)
    })
    .help("'PATTERN'\nDrops the disabled tables that match, after asking."),
    command("truncate", 1..=1, |shell, arguments| truncate(shell, arguments, false))
        .help("'TABLE'\nEmpties a table, and leaves it one region."),
    command("truncate_preserve", 1..=1, |shell, arguments| truncate(shell, arguments, true))
        .help("'TABLE'\nEmpties a table, and keeps its regions."),
];

type Change = fn(&dyn Store, &TableName) -> rowhouse_model::Result<()>;

fn enable(store: &dyn Store, table: &TableName) -> rowhouse_model::Result<()> {
    if store.table(table)?.enabled { Ok(()) } else { store.enable_table(table) }
}

fn disable(store: &dyn Store, table: &TableName) -> rowhouse_model::Result<()> {
    if store.table(table)?.enabled { store.disable_table(table) } else { Ok(()) }
}

fn drop(store: &dyn Store, table: &TableName) -> rowhouse_model::Result<()> {
    store.drop_table(table)
}

fn matching(shell: &Shell<'_>, pattern: &NamePattern) -> Result<Vec<TableName>> {
    let names = shell.store.tables()?.into_iter().map(|table| table.descriptor.name);
    let of_users = names.filter(|name| name.namespace() != SYSTEM_NAMESPACE);
    Ok(of_users.filter(|name| pattern.matches_table(name)).collect())
}

fn list(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let names: Vec<_> =
        matching(shell, &arguments.pattern()?)?.iter().map(TableName::to_string).collect();
    shell.out.list("TABLE", &names)?;
    Ok(Value::texts(names))
}

fn exists(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let table = arguments.table()?;
    let exists = match shell.store.table(&table) {
        Err(error) if error.kind() == ErrorKind::TableNotFound => false,
        found => found.map(|_| true)?,
    };
    shell.out.line(format_args!("Table {table} does {}exist", if exists { "" } else { "not " }))?;
    Ok(Value::Bool(exists))
}

fn get_table(_: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    arguments.table().map(Value::Table)
}

fn is(shell: &mut Shell<'_>, mut arguments: Arguments, enabled: bool) -> Result<Value> {
    let answer = shell.store.table(&arguments.table()?)?.enabled == enabled;
    shell.out.line(answer)?;
    Ok(Value::Bool(answer))
}

fn on_one(shell: &mut Shell<'_>, mut arguments: Arguments, change: Change) -> Result<Value> {
    change(shell.store, &arguments.table()?)?;
    Ok(Value::Nil)
}

fn on_all(
    shell: &mut Shell<'_>,
    mut arguments: Arguments,
    [verb, done]: [&str; 2],
    change: Change,
) -> Result<Value> {
    let source = arguments.0[0].to_bytes();
    let tables = matching(shell, &arguments.need("the pattern")?)?;
    tables.iter().try_for_each(|table| shell.out.line(table))?;
    if tables.is_empty() {
        let source = String::from_utf8_lossy(&source);
        shell.out.line(format_args!("No tables matched the regex {source}"))?;
    } else if shell.confirm(format_args!("{verb} the above {} tables", tables.len()))? {
        let failures = tables.iter().filter_map(|table| change(shell.store, table).err());
        // A dropped table takes its copies and periods with it.
        let failures = failures.filter(|error| error.kind() != ErrorKind::TableNotFound);
        let failures: Vec<_> = failures.map(|error| error.to_string()).collect();
        let count = failures.len();
        shell.out.line(format_args!("{} tables successfully {done}", tables.len() - count))?;
        if count > 0 {
            return Err(format!("{count} tables not {done}: {}", failures.join("; ")).into());
        }
    }
    Ok(Value::Nil)
}

fn truncate(shell: &mut Shell<'_>, mut arguments: Arguments, keep_splits: bool) -> Result<Value> {
    let table = arguments.table()?;
    shell.out.line(format_args!("Truncating '{table}' table (it may take a while):"))?;
    let was_enabled = shell.store.table(&table)?.enabled;
    if was_enabled {
        shell.out.line("Disabling table...")?;
        shell.store.disable_table(&table)?;
    }
    shell.out.line("Truncating table...")?;
    let truncated = shell.store.truncate_table(&table, keep_splits);
    if truncated.is_err() && was_enabled {
        shell.store.enable_table(&table)?;
    }
    Ok(truncated.map(|()| Value::Nil)?)
}
