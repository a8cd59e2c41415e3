//! Creating, describing and altering tables.

use rowhouse_model::{
    Bytes, FamilyDescriptor, TableDescriptor, TableDescriptorExt, TableName, splits,
};

use super::{Command, MANY, command};
use crate::arguments::{Argument, Arguments, Options, unescaped};
use crate::describe::{self, edit_family, edit_table};
use crate::error::{Result, Stop};
use crate::shell::Shell;
use crate::value::Value;

const MAX_REGIONS: u64 = 1 << 20;

pub(super) const COMMANDS: &[Command] = &[
    command("create", 2..=MANY, create).help(
        r"'TABLE', FAMILY, …[, {OPTIONS}]
Creates a table. A family is its name, or a hash with NAME.

  create 't', 'f', 'g'
  create 't', {NAME => 'f', VERSIONS => 3, TTL => 86400, COMPRESSION => 'ZSTD'}
  create 't', {NAME => 'f', MIN_VERSIONS => 1, KEEP_DELETED_CELLS => true, BLOOMFILTER => 'ROWCOL'}
  create 't', 'f', SPLITS => ['10', '20', '\xF0']
  create 't', 'f', SPLITS_FILE => 'splits.txt'
  create 't', 'f', {NUMREGIONS => 16, SPLITALGO => 'HexStringSplit'}
  create 't', 'f', {MAX_FILESIZE => '1GB', DURABILITY => 'ASYNC_WAL', METADATA => {'team' => 'a'}}",
    ),
    command("alter", 2..=MANY, alter).help(
        "'TABLE', CHANGE, …
Adds, changes or deletes families, and sets the table's options, in one step.

  alter 't', 'new_family', {NAME => 'f', VERSIONS => 5, TTL => 'FOREVER'}
  alter 't', {NAME => 'f', METHOD => 'delete'}
  alter 't', READONLY => true, CONFIGURATION => {'hbase.hregion.majorcompaction' => 0}
  alter 't', METHOD => 'table_att_unset', NAME => 'READONLY'",
    ),
    command("alter_async", 2..=MANY, alter_async)
        .help("'TABLE', CHANGE, …\nAs alter, but says nothing."),
    command("alter_status", 1..=1, alter_status)
        .help("'TABLE'\nCounts the regions that have the table's schema."),
    command("describe", 1..=1, describe).help("'TABLE'\nPrints the table's options and families."),
    command("desc", 1..=1, describe).help("'TABLE'\nThe same as describe."),
    command("clone_table_schema", 2..=3, clone_schema).help(
        "'TABLE', 'NEW'[, false]
Creates an empty table like another. With false, it has one region.",
    ),
];

/// A family's bare name is short for a hash.
fn as_options(value: Value) -> Result<Options> {
    match value {
        name @ Value::Text(_) => as_options(Value::Hash(vec![("NAME".to_owned(), name)])),
        other => Options::take(&other, "a family or the options"),
    }
}

/// Adds the family that `options` names, or changes it.
fn put_family(table: TableDescriptor, name: &[u8], options: Options) -> Result<TableDescriptor> {
    let mut family = table.family(name).cloned().unwrap_or_else(|| FamilyDescriptor::new(name));
    edit_family(&mut family, options)?;
    Ok(table.with_family(family))
}

fn create(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let mut table = TableDescriptor::new(arguments.table()?);
    let mut points = Vec::new();
    for options in arguments.rest().into_iter().map(as_options) {
        let mut options = options?;
        if let Some(name) = options.get::<Bytes>("NAME")? {
            table = put_family(table, &name, options)?;
            continue;
        }
        if options.get::<String>("METHOD")?.is_some_and(|method| method != "table_att") {
            return Err(Stop::usage("the only METHOD of create is 'table_att'"));
        }
        points = split_points(&mut options)?.unwrap_or(points);
        edit_table(&mut table, options)?;
    }
    shell.store.create_table(&table, &points)?;
    shell.out.line(format_args!("Created table {}", table.name))?;
    Ok(Value::Table(table.name))
}

fn split_points(options: &mut Options) -> Result<Option<Vec<Bytes>>> {
    let given = (options.get::<Vec<Bytes>>("SPLITS")?, options.get::<String>("SPLITS_FILE")?);
    let generated = (options.get::<u64>("NUMREGIONS")?, options.get::<String>("SPLITALGO")?);
    Ok(Some(match (given, generated) {
        ((None, None), (None, None)) => return Ok(None),
        ((Some(points), None), (None, None)) => points.iter().map(|it| unescaped(it)).collect(),
        ((None, Some(file)), (None, None)) => {
            let text = std::fs::read(&file).map_err(|why| format!("cannot read {file}: {why}"))?;
            let lines = text.split(|&byte| byte == b'\n');
            let lines = lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line));
            lines.filter(|line| !line.is_empty()).map(unescaped).collect()
        }
        ((None, None), (Some(regions @ 2..=MAX_REGIONS), Some(algorithm))) => {
            let why = "SPLITALGO must be HexStringSplit, DecimalStringSplit or UniformSplit";
            match algorithm.rsplit(['.', '$']).next() {
                Some("HexStringSplit") => splits::hex(regions as u32),
                Some("DecimalStringSplit") => splits::decimal(regions as u32),
                Some("UniformSplit") => splits::uniform(regions as u32),
                _ => return Err(Stop::usage(why)),
            }
        }
        _ => {
            return Err(Stop::usage(format!(
                "give SPLITS, or SPLITS_FILE, or both SPLITALGO and NUMREGIONS from 2 to {MAX_REGIONS}"
            )));
        }
    }))
}

fn alter(shell: &mut Shell<'_>, arguments: Arguments) -> Result<Value> {
    let table = apply_changes(shell, arguments)?;
    shell.out.line("Updating all regions with the new schema...")?;
    report_altered(shell, &table)
}

fn alter_async(shell: &mut Shell<'_>, arguments: Arguments) -> Result<Value> {
    apply_changes(shell, arguments).map(|_| Value::Nil)
}

fn alter_status(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    report_altered(shell, &arguments.table()?)
}

/// A store has altered every region by the time that it answers.
fn report_altered(shell: &mut Shell<'_>, table: &TableName) -> Result<Value> {
    let regions = shell.store.regions(table)?.len();
    shell.out.lines(&format!("{regions}/{regions} regions updated.\nDone."))?;
    Ok(Value::Nil)
}

fn apply_changes(shell: &Shell<'_>, mut arguments: Arguments) -> Result<TableName> {
    let stored = shell.store.table(&arguments.table()?)?.descriptor;
    let changes = arguments.rest();
    let changed = |table| {
        changes.iter().try_fold(table, |table, one| change(table, as_options(one.clone())?))
    };
    let table = changed(stored)?;
    shell.store.edit_table(&table.name, &|stored| {
        let why = "another client has altered the table, and these changes no longer fit it";
        changed(stored).map_err(|_| rowhouse_model::Error::invalid(why))
    })?;
    let kept = shell.store.table(&table.name)?.descriptor;
    let wanted = changed(kept.clone()).unwrap_or(table.clone()).attributes;
    if let Some((name, _)) = kept.attributes.iter().find(|(name, _)| wanted.get(name).is_none()) {
        return Err(format!("{} is needed, and stays", String::from_utf8_lossy(name)).into());
    }
    Ok(table.name)
}

fn change(mut table: TableDescriptor, mut options: Options) -> Result<TableDescriptor> {
    let (method, names) = match options.has("delete") {
        true => (Some("delete".to_owned()), options.get::<Vec<Bytes>>("delete")?),
        false => (options.get::<String>("METHOD")?, options.get("NAME")?),
    };
    match (method.as_deref(), names.as_deref()) {
        (None, Some([name])) => return put_family(table, name, options),
        (None | Some("table_att"), None) => return edit_table(&mut table, options).map(|()| table),
        (Some("delete"), Some(names)) => {
            for name in names {
                table = table.delete_family(name)?;
            }
        }
        (Some("table_att_unset" | "table_conf_unset"), Some(names)) => {
            for name in names {
                let missing =
                    || format!("Could not find attribute: {}", String::from_utf8_lossy(name));
                table.attributes.get(name).ok_or_else(missing)?;
                table.attributes.remove(name);
            }
        }
        _ => {
            return Err(Stop::usage(
                "a METHOD is 'delete', 'table_att_unset' or 'table_conf_unset', with a NAME",
            ));
        }
    }
    options.finish().map(|()| table)
}

fn describe(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let found = shell.store.table(&arguments.table()?)?;
    let table = found.descriptor;
    let state = if found.enabled { "ENABLED" } else { "DISABLED" };
    shell.out.line(format_args!("Table {} is {state}", table.name))?;
    shell.out.line(describe::table(&table))?;
    shell.out.line("COLUMN FAMILIES DESCRIPTION")?;
    for family in table.families() {
        shell.out.lines(&format!("{}\n", describe::family(family)))?;
    }
    shell.out.footer(table.families().len())?;
    report_quotas(shell)
}

/// HBase ends a description so, unless it has a table of quotas.
pub(super) fn report_quotas(shell: &mut Shell<'_>) -> Result<Value> {
    if shell.store.table(&"hbase:quota".parse()?).is_err() {
        shell.out.line("Quota is disabled")?;
    }
    Ok(Value::Nil)
}

fn clone_schema(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let mut table = shell.store.table(&arguments.table()?)?.descriptor;
    let regions = shell.store.regions(&table.name)?.into_iter().skip(1);
    table.name = arguments.need("the new table")?;
    let keep_splits = arguments.maybe("the third argument")?.unwrap_or(true);
    let points: Vec<_> = regions.filter(|_| keep_splits).map(|region| region.range.start).collect();
    shell.store.create_table(&table, &points)?;
    Ok(Value::Nil)
}
