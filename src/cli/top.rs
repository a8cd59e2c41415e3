use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Args;
use rowhouse::store::{ErrorKind, Escaped, Region, TableName};
use rowhouse::{Database, Type, Value};
use rowhouse_advisor::KeyLabels;
use rowhouse_advisor::traffic::{Flow, Rate, Traffic};
use rowhouse_advisor::words::percent;
use rowhouse_formats::terminal::inert;
use rowhouse_formats::write::Column;
use rowhouse_server::Relay;
use rowhouse_types::clipped;

use super::failure::{Failure, Result};
use super::location::Location;
use super::output::{Format, OutputArgs};

/// Watch the rates of a running server or a cluster, and a server's hottest rows
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Top {
    /// Only this table
    table: Option<String>,
    /// The time over which each rate is taken
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds)]
    interval: Duration,
    /// Look once and exit. So do all formats but `table`, which list every region
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    output: OutputArgs,
}

const EXAMPLES: &str = "\
Examples:
  rowhouse top
  rowhouse top calls --db hbase://zk1:2181 --interval 10 --format jsonl";

/// How many tables, regions and rows a screen lists.
const LINES: usize = 8;
const CLEAR_SCREEN: &str = "\x1B[H\x1B[2J";

fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    let seconds =
        text.trim_end_matches('s').parse().ok().filter(|own| (0.1..=3600.0).contains(own));
    seconds.map(Duration::from_secs_f64).ok_or("give from 0.1 to 3600 seconds")
}

/// One look at a table.
struct Look {
    table: TableName,
    taken: Instant,
    regions: Vec<Region>,
    /// Of each region, since the look before.
    rates: Vec<Rate>,
}

impl Top {
    pub(super) fn run(self, location: &Location) -> Result {
        let db = match location.cluster() {
            Some(address) => Database::new(Arc::new(location.connect(address)?)),
            None => served(location)?,
        };
        let only = self.table.as_deref().map(TableName::new).transpose()?;
        only.iter().try_for_each(|table| db.store().table(table).map(drop))?;
        let mut looks = look(&db, only.as_ref(), &[])?;
        loop {
            std::thread::sleep(self.interval);
            looks = look(&db, only.as_ref(), &looks)?;
            if self.output.format() != Format::Table || self.output.is_file() {
                return regions(&looks, &self.output);
            }
            show(&db, &looks, !self.once && std::io::stdout().is_terminal())?;
            if self.once {
                return Ok(());
            }
        }
    }
}

fn served(location: &Location) -> Result<Database> {
    let folder = location.folder()?;
    let server = Relay::connect(folder)?.ok_or_else(|| {
        Failure::new(format!("no server holds {}, so there is nothing to watch", folder.display()))
            .help("start `rowhouse serve` on it, or name a cluster with --db hbase://HOST:PORT")
    })?;
    Ok(Database::new(Arc::new(server)))
}

/// Passes over a table that is dropped meanwhile.
fn unless_gone<T>(result: rowhouse::Result<T>) -> Result<Option<T>> {
    match result {
        Err(rowhouse::Error::Store(error)) if error.kind() == ErrorKind::TableNotFound => Ok(None),
        other => Ok(Some(other?)),
    }
}

/// The busiest table comes first.
fn look(db: &Database, only: Option<&TableName>, before: &[Look]) -> Result<Vec<Look>> {
    let mut looks = Vec::new();
    for table in db.store().tables()?.into_iter().map(|table| table.descriptor.name) {
        if only.is_some_and(|only| *only != table) {
            continue;
        }
        let Some(regions) = unless_gone(db.as_ref().store().regions(&table).map_err(Into::into))?
        else {
            continue;
        };
        let rates = match before.iter().find(|old| old.table == table) {
            Some(old) => Rate::between(&old.regions, &regions, old.taken.elapsed()),
            None => vec![Rate::default(); regions.len()],
        };
        looks.push(Look { table, taken: Instant::now(), regions, rates });
    }
    looks.sort_by(|a, b| b.rate().total().total_cmp(&a.rate().total()));
    Ok(looks)
}

impl Look {
    fn rate(&self) -> Rate {
        self.rates.iter().copied().sum()
    }
}

const RATES: [(&str, Type); 4] = [
    ("table", Type::Text),
    ("writes_per_s", Type::Int),
    ("reads_per_s", Type::Int),
    ("bytes", Type::Int),
];

fn line(table: &TableName, rate: Rate, regions: &[Region], last: String) -> [Value<'static>; 5] {
    let bytes: u64 = regions.iter().map(|region| region.file_bytes + region.memory_bytes).sum();
    let whole = |rate: f64| Value::Int(rate.round() as i64);
    let name = table.to_string().into();
    [name, whole(rate.writes), whole(rate.reads), Value::Int(bytes as i64), last.into()]
}

fn columns(last: &str) -> Vec<Column> {
    Column::all(&[&RATES[..], &[(last, Type::Text)]].concat())
}

fn regions(looks: &[Look], output: &OutputArgs) -> Result {
    let lines = looks.iter().flat_map(|look| {
        look.regions.iter().zip(&look.rates).map(|(region, rate)| {
            let start = Escaped(&region.range.start).to_string();
            line(&look.table, *rate, std::slice::from_ref(region), start)
        })
    });
    output.print(columns("start"), lines)
}

fn show(db: &Database, looks: &[Look], clears: bool) -> Result {
    let mut tables = Vec::new();
    let mut regions = Vec::new();
    let mut rows = Vec::new();
    let mut findings = Vec::new();
    for look in looks {
        let Some(traffic) = unless_gone(Traffic::of(db.as_ref(), &look.table))? else { continue };
        let found = unless_gone(traffic.findings())?.flatten();
        let health = found
            .as_ref()
            .map_or("", |found| if found.is_empty() { "no hot spot" } else { "HOT SPOT" });
        let is_hot = found.as_ref().is_some_and(|found| !found.is_empty());
        tables.push((is_hot, line(&look.table, look.rate(), &look.regions, health.to_owned())));
        findings.extend(found.into_iter().flatten());
        regions.extend(busy_regions(look, traffic.labels()));
        for flow in Flow::ALL {
            rows.extend(traffic.hottest(flow).into_iter().map(|row| (&look.table, flow, row)));
        }
    }
    tables.sort_by_key(|(is_hot, _)| !is_hot);
    tables.truncate(LINES);
    regions.sort_by(|a, b| b.0.total_cmp(&a.0));
    rows.sort_by(|a, b| b.2.share.total_cmp(&a.2.share));

    let mut out = std::io::stdout();
    let output = OutputArgs::default();
    write!(out, "{}", if clears { CLEAR_SCREEN } else { "" })?;
    writeln!(out, "The hot and the busiest tables, {} of {}", tables.len(), looks.len())?;
    output.print(columns("health"), tables.into_iter().map(|(_, line)| line))?;
    if !regions.is_empty() {
        writeln!(out, "\nThe busiest regions")?;
        output.print(columns("start"), regions.into_iter().take(LINES).map(|(_, line)| line))?;
    }
    if !rows.is_empty() {
        writeln!(out, "\nThe hottest rows")?;
        let line = |(table, flow, row): (&TableName, Flow, rowhouse_advisor::traffic::HotRow)| {
            let share = format!("{} of the {}", percent(row.share), flow.name());
            [table.to_string(), share, clipped(&row.label, 60)].map(Value::from)
        };
        let columns = Column::all(&["table", "share", "row"].map(|name| (name, Type::Text)));
        output.print(columns, rows.into_iter().take(LINES).map(line))?;
    }
    for finding in findings {
        let message = inert(&finding.message);
        writeln!(out, "\n{}: {message}\n  remedy: {}", finding.table, inert(&finding.remedy))?;
    }
    Ok(writeln!(out)?)
}

fn busy_regions(look: &Look, labels: &KeyLabels) -> Vec<(f64, [Value<'static>; 5])> {
    let busy = look.regions.iter().zip(&look.rates).filter(|(_, rate)| rate.total() > 0.0);
    let line = |(region, rate): (&Region, &Rate)| {
        let start = clipped(&labels.label(&region.range.start), 50);
        (rate.total(), line(&look.table, *rate, std::slice::from_ref(region), start))
    };
    busy.map(line).collect()
}
