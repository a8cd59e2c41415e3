//! Regions, and the maintenance of their files.

use rowhouse_hbase_proto::region;
use rowhouse_model::{Bytes, Compaction, Escaped, Region, Servers, TableName};

use super::{Command, MANY, command};
use crate::arguments::{Argument, Arguments, unescaped};
use crate::error::{Result, Stop};
use crate::shell::Shell;
use crate::value::Value;

pub(super) const COMMANDS: &[Command] = &[
    command("get_splits", 1..=1, get_splits).help("'TABLE'\nLists the keys at which its regions start."),
    command("list_regions", 1..=3, list).help("'TABLE'[, {SERVER_NAME => 'PREFIX'}[, ['COLUMN', …]]]
Lists its regions, with their sizes in MiB and their requests."),
    command("locate_region", 2..=2, locate).help("'TABLE', 'ROW'\nNames the region that holds a row."),
    command("flush", 1..=2, flush).help("'TABLE or REGION'[, 'FAMILY']\nWrites the table's cells that are in memory to files."),
    command("compact", 1..=3, |shell, arguments| compact(shell, arguments, Compaction::Minor)).help("'TABLE or REGION'[, 'FAMILY']\nMerges the table's files, and returns when that is done."),
    command("major_compact", 1..=3, |shell, arguments| compact(shell, arguments, Compaction::Major)).help("'TABLE or REGION'[, 'FAMILY']\nRewrites the table's files without what is deleted or expired."),
    command("split", 1..=2, split).help("'TABLE or REGION'[, 'ROW']
Starts a new region at a row. With no row, it halves the region, or each one of the table."),
    command("merge_region", 1..=MANY, merge).help("'REGION', 'REGION', …
Merges regions that are neighbours. A region goes by its name, or by the digest that ends it."),
];

/// Stands for the server where there is none.
pub(super) const FOLDER: &str = "folder";

/// Empty for a region that no server has just now.
fn home(servers: Option<&Servers>, region: &Bytes) -> String {
    let Some(servers) = servers else { return FOLDER.to_owned() };
    let found = servers.live.iter().find(|(_, regions)| regions.contains(region));
    found.map(|(server, _)| server.clone()).unwrap_or_default()
}

fn name(table: &TableName, region: &Region) -> Bytes {
    region::name(table, &region.range.start, region.id)
}

/// A table and all of its regions, or one region and its table.
fn find(shell: &Shell<'_>, wanted: &Value) -> Result<(TableName, Vec<Region>)> {
    let bytes = wanted.to_bytes();
    let as_table = TableName::take(wanted, "the table or region");
    let digest = region::encoded_name(&bytes);
    if digest.len() == 32 && digest.iter().all(u8::is_ascii_hexdigit) {
        for table in shell.store.tables()?.into_iter().map(|table| table.descriptor.name) {
            let mut regions = shell.store.regions(&table)?;
            regions.retain(|found| region::encoded_name(&name(&table, found)) == digest);
            if !regions.is_empty() {
                return Ok((table, regions));
            }
        }
        if !as_table.as_ref().is_ok_and(|table| shell.store.table(table).is_ok()) {
            let why = format!("Unknown region {}! `list_regions` has their names", Escaped(&bytes));
            return Err(why.into());
        }
    }
    as_table.and_then(|table| Ok((table.clone(), shell.store.regions(&table)?)))
}

fn find_next(shell: &Shell<'_>, arguments: &mut Arguments) -> Result<(TableName, Vec<Region>)> {
    find(shell, &arguments.0.pop_front().unwrap_or_default())
}

fn get_splits(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let regions = shell.store.regions(&arguments.table()?)?;
    let points = || regions.iter().skip(1).map(|region| Escaped(&region.range.start));
    shell.out.line(format_args!("Total number of splits = {}", regions.len()))?;
    points().try_for_each(|point| shell.out.line(point))?;
    Ok(Value::texts(points()))
}

fn list(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    const COLUMNS: [(&str, usize); 6] = [
        ("SERVER_NAME", 12),
        ("REGION_NAME", 12),
        ("START_KEY", 10),
        ("END_KEY", 10),
        ("SIZE", 5),
        ("REQ", 5),
    ];
    let table = arguments.table()?;
    let mut server: Option<String> = arguments.maybe("the server")?;
    let chosen = arguments.0.pop_back_if(|value| matches!(value, Value::List(_)));
    let mut options = arguments.options()?;
    server = options.get("SERVER_NAME")?.or(server);
    options.finish()?;
    let index = |name: &Value| {
        let wanted = name.to_bytes();
        let found = COLUMNS.iter().position(|it| wanted.eq_ignore_ascii_case(it.0.as_bytes()));
        found.ok_or_else(|| {
            Stop::usage(format!("{name} is not among {}", COLUMNS.map(|it| it.0).join(", ")))
        })
    };
    let chosen: Vec<_> = match chosen {
        Some(names) => names.flatten().iter().map(index).collect::<Result<_>>()?,
        None => (0..COLUMNS.len()).collect(),
    };
    let mut rows = Vec::new();
    let servers = shell.store.servers()?;
    for region in shell.store.regions(&table)? {
        let server = home(servers.as_ref(), &name(&table, &region));
        let [name, start, stop] = [&name(&table, &region), &region.range.start, &region.range.stop]
            .map(|key| Escaped(key).to_string());
        let [size, requests] =
            [region.file_bytes >> 20, region.reads + region.writes].map(|it| it.to_string());
        rows.push([server, name, start, stop, size, requests]);
    }
    rows.retain(|row| server.as_ref().is_none_or(|prefix| row[0].starts_with(prefix)));
    let widths: [_; 6] = std::array::from_fn(|at| {
        rows.iter().map(|row| row[at].len()).fold(COLUMNS[at].1, usize::max)
    });
    let heading =
        [COLUMNS.map(|column| column.0.to_owned()), widths.map(|width| "-".repeat(width))];
    for row in heading.iter().chain(&rows) {
        let cells = chosen
            .iter()
            .map(|&at| format!(" {}{} |", " ".repeat(widths[at] - row[at].len()), row[at]));
        shell.out.line(cells.collect::<String>())?;
    }
    shell.out.line(format_args!(" {} rows", rows.len()))?;
    Ok(Value::Nil)
}

fn locate(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let table = arguments.table()?;
    let row = unescaped(&arguments.need::<Bytes>("the row")?);
    let mut regions = shell.store.regions(&table)?;
    regions.retain(|region| region.range.contains(&row));
    shell.out.header("HOST", "REGION")?;
    for found in &regions {
        let full = name(&table, found);
        let server = home(shell.store.servers()?.as_ref(), &full);
        let [digest, full, start, stop] =
            [region::encoded_name(&full), &full, &found.range.start, &found.range.stop]
                .map(Escaped);
        let about = format!(
            "{{ENCODED => {digest}, NAME => '{full}', STARTKEY => '{start}', ENDKEY => '{stop}'}}"
        );
        shell.out.row(&server, &about)?;
    }
    shell.out.footer(regions.len())?;
    Ok(Value::Nil)
}

fn flush(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let (table, _) = find_next(shell, &mut arguments)?;
    shell.store.flush(&table, arguments.maybe::<Bytes>("the family")?.as_deref())?;
    Ok(Value::Nil)
}

fn compact(shell: &mut Shell<'_>, mut arguments: Arguments, how: Compaction) -> Result<Value> {
    let (table, _) = find_next(shell, &mut arguments)?;
    let family: Option<Bytes> = arguments.maybe("the family")?;
    if arguments.maybe::<String>("the type")?.is_some_and(|kind| kind != "NORMAL") {
        return Err(Stop::usage("the only type is 'NORMAL': Rowhouse has no MOB files"));
    }
    shell.store.compact(&table, family.as_deref(), how)?;
    Ok(Value::Nil)
}

fn split(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let (table, regions) = find_next(shell, &mut arguments)?;
    match arguments.maybe::<Bytes>("the row")? {
        Some(row) if regions.iter().any(|region| region.range.contains(&row)) => {
            shell.store.split_at(&table, &row)?
        }
        Some(row) => return Err(format!("the row {} is not in that region", Escaped(&row)).into()),
        None => {
            let halved =
                regions.iter().map(|region| shell.store.split_region(&table, &region.range.start));
            if !halved.collect::<Result<Vec<_>, _>>()?.contains(&true) {
                shell.out.line("No region holds enough to be halved. Give the row to split at.")?;
            }
        }
    }
    Ok(Value::Nil)
}

/// HBase's last argument, which forces a merge of regions that are apart, changes nothing for
/// neighbours. Others are refused even so.
fn merge(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    arguments.0.pop_back_if(|value| matches!(value, Value::Bool(_)));
    let found =
        arguments.rest().iter().map(|wanted| find(shell, wanted)).collect::<Result<Vec<_>>>()?;
    if found.len() < 2
        || found.iter().any(|(table, regions)| *table != found[0].0 || regions.len() != 1)
    {
        return Err(Stop::usage("give two or more regions of one table"));
    }
    let mut starts: Vec<_> = found.iter().map(|(_, regions)| &regions[0].range.start[..]).collect();
    starts.sort();
    shell.store.merge_regions(&found[0].0, &starts)?;
    Ok(Value::Nil)
}
