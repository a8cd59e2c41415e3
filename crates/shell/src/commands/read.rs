//! Gets, scans and counts.

use rowhouse_hbase_proto::convert::{check_batch, default_selection};
use rowhouse_hbase_proto::proto::Pair;
use rowhouse_model::{
    Budget, Bytes, Cell, Escaped, Filter, KeyRange, Progress, Row, RowSink, Scan, ScanExt,
    Selection, SelectionExt, TimeRange, split_column,
};

use super::printer::{Printer, Style};
use super::{Command, MANY, command};
use crate::arguments::{Argument, Arguments, Options};
use crate::error::{Result, Stop};
use crate::shell::Shell;
use crate::value::Value;

pub(super) const COMMANDS: &[Command] = &[
    command("get", 2..=MANY, get).help(
        r#"'TABLE', 'ROW'[, 'COLUMN', …][, {OPTIONS}]
Prints a row. A column is 'FAMILY', 'FAMILY:QUALIFIER' or 'FAMILY:QUALIFIER:FORMATTER', where a
formatter is toLong, toInt, toShort, toDouble, toFloat, toBigDecimal, toBoolean, toString or toHex.

  get 't', 'ann', 'f:city', 'f:visits:toLong'
  get 't', 'ann', {COLUMN => 'f:city', VERSIONS => 3, TIMERANGE => [1000, 2000]}
  get 't', 'ann', {TIMESTAMP => 1000, FORMATTER => 'toString', MAXLENGTH => 80}
  get 't', 'ann', {FILTER => "ValueFilter(=, 'binary:Oslo')"}"#,
    ),
    command("scan", 1..=MANY, scan).help(
        r#"'TABLE'[, {OPTIONS}]
Prints rows in key order. It takes the options of get too. DECODE shows a designed table's keys
as their fields, RAW shows tombstones and what they hide, and show_filters lists the filters.

  scan 't', {STARTROW => 'a', STOPROW => 'c', COLUMNS => ['f:city', 'g'], LIMIT => 10}
  scan 't', {ROWPREFIXFILTER => 'an', REVERSED => true, VERSIONS => 3, TIMERANGE => [0, 1000]}
  scan 't', {FILTER => "PrefixFilter('a') AND KeyOnlyFilter()", FORMATTER => 'toString'}
  scan 't', {RAW => true, ALL_METRICS => true}
  scan 'calls', {DECODE => true, LIMIT => 5}"#,
    ),
    command("count", 1..=MANY, count).help(
        r#"'TABLE'[, {OPTIONS}]
Counts the rows that a scan would give, and says where it is after each INTERVAL of them.

  count 't', INTERVAL => 100000
  count 't', {STARTROW => 'a', STOPROW => 'c', FILTER => "ValueFilter(=, 'binary:Oslo')"}"#,
    ),
    command("get_counter", 3..=3, get_counter)
        .help("'TABLE', 'ROW', 'COLUMN'\nPrints a counter that incr made."),
];

pub(super) fn attributes(options: &mut Options) -> Result<Vec<Pair>> {
    if options.has("VISIBILITY") || options.has("AUTHORIZATIONS") {
        return Err(Stop::Failed("Rowhouse does not support visibility labels".to_owned()));
    }
    let pairs = options.get::<Options>("ATTRIBUTES")?.into_iter().flat_map(Options::pairs);
    Ok(pairs.filter_map(|(name, value)| Some(Pair { name: name.into(), value: value? })).collect())
}

/// The cells that a get or a scan asks for, and how they are to be shown.
fn selection(mut columns: Vec<Bytes>, options: &mut Options) -> Result<(Selection, Style)> {
    let mut selection = default_selection(&attributes(options)?)?;
    let mut style = Style::new(options)?;
    for name in ["COLUMN", "COLUMNS"] {
        columns.extend(options.get::<Vec<Bytes>>(name)?.unwrap_or_default());
    }
    for column in columns {
        selection = selection.named(style.take_formatter(&column)?);
    }
    let at = options.get::<u64>("TIMESTAMP")?.map(|time| TimeRange::at(time as i64));
    let between = options.get("TIMERANGE")?.map(|[from, to]: [i64; 2]| TimeRange::new(from, to));
    selection.time_range = between.transpose()?.or(at).unwrap_or_default();
    selection.max_versions = match options.get::<u64>("VERSIONS")?.unwrap_or(1) {
        0 => return Err(Stop::usage("VERSIONS must be 1 or more")),
        versions => versions.min(i32::MAX as u64) as u32,
    };
    selection.filter = options.get::<Bytes>("FILTER")?.as_deref().map(Filter::parse).transpose()?;
    // These tune HBase's client, or allow it a weaker read. They never change what is right.
    let _: [Option<i64>; 2] = [options.get("CACHE")?, options.get("MAX_RESULT_SIZE")?];
    let _: [Option<bool>; 2] =
        [options.get("CACHE_BLOCKS")?, options.get("ALLOW_PARTIAL_RESULTS")?];
    for (name, words) in [
        ("CONSISTENCY", &["STRONG", "TIMELINE"][..]),
        ("ISOLATION_LEVEL", &["READ_COMMITTED", "READ_UNCOMMITTED"]),
        ("READ_TYPE", &["DEFAULT", "STREAM", "PREAD"]),
    ] {
        if options.get::<String>(name)?.is_some_and(|word| !words.contains(&word.as_str())) {
            return Err(Stop::usage(format!("{name} must be one of {}", words.join(", "))));
        }
    }
    Ok((selection, style))
}

/// The scan, how its cells are to be shown, and the most rows.
fn plan(options: &mut Options) -> Result<(Scan, Style, u64)> {
    let (mut selection, style) = selection(Vec::new(), options)?;
    selection.raw |= options.get("RAW")? == Some(true);
    let mut key = |name| options.get::<Bytes>(name).map(Option::unwrap_or_default);
    let start = key("STARTROW")?;
    let stop = key("STOPROW")?;
    let prefix = key("ROWPREFIXFILTER")?;
    let mut scan = Scan::between(start, stop, options.get("REVERSED")? == Some(true), selection);
    scan.range = scan.range.intersect(&KeyRange::prefix(&prefix));
    Ok((scan, style, limit(options.get("LIMIT")?)))
}

/// HBase turns a limit off with 0 or less.
fn limit(number: Option<i64>) -> u64 {
    number.filter(|&number| number > 0).map_or(u64::MAX, |number| number as u64)
}

/// Small enough to answer Ctrl-C at once.
fn step(rows: u64) -> Budget {
    let mut budget = Budget::rows(rows);
    budget.bytes = 1 << 20;
    budget.steps = 100_000;
    budget.split_rows = true;
    budget
}

fn get(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let table = arguments.table()?;
    let row = arguments.need::<Bytes>("the row")?;
    let (hashes, columns): (Vec<_>, _) =
        arguments.rest().into_iter().partition(|it| matches!(it, Value::Hash(_)));
    let mut options = Arguments(hashes.into()).options()?;
    let (selection, style) =
        selection(Vec::take(&Value::List(columns), "a column")?, &mut options)?;
    options.finish()?;
    shell.out.header("COLUMN", "CELL")?;
    let mut printer = Printer::new(style, None, u64::MAX);
    shell.store.read_rows(&table, &[&row], &selection, &mut printer)?;
    printer.flush(&mut shell.out)?;
    shell.out.footer(printer.results)?;
    Ok(Value::Nil)
}

fn scan(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let table = arguments.table()?;
    let mut options = arguments.options()?;
    let (scan, style, rows) = plan(&mut options)?;
    let batch = limit(options.get("BATCH")?);
    let all_metrics = options.get("ALL_METRICS")? == Some(true);
    let metrics = options.get::<Vec<Bytes>>("METRICS")?;
    if metrics.iter().flatten().any(|name| name != "ROWS_FILTERED" && name != "ROWS_SCANNED") {
        return Err(Stop::usage("the only METRICS are ROWS_FILTERED and ROWS_SCANNED"));
    }
    let decode = options.get("DECODE")?;
    options.finish()?;
    if batch != u64::MAX {
        check_batch(&scan.selection)?;
    }
    let reader =
        if decode.unwrap_or(shell.decode_keys) { shell.front.key_reader(&table)? } else { None };
    if decode == Some(true) && reader.is_none() {
        return Err(
            format!("{table} has no design to decode its keys by: see `rowhouse apply`").into()
        );
    }
    shell.out.header("ROW", "COLUMN+CELL")?;
    // A decoded key takes several lines of a terminal's narrow column.
    let keys_once = reader.is_some() && shell.out.width.is_some();
    let mut printer = Printer::new(style, Some(reader.unwrap_or(Box::new(|_| None))), batch);
    printer.keys_once = keys_once;
    let mut scanner = shell.store.scan(&table, scan)?;
    let mut progress = Progress::Paused;
    while !progress.is_finished() && printer.rows < rows {
        shell.check_stop()?;
        progress = scanner.next(step(rows - printer.rows), &mut printer)?;
        printer.flush(&mut shell.out)?;
    }
    shell.out.footer(printer.results)?;
    if all_metrics || metrics.is_some() {
        shell.out.line("")?;
        shell.out.header("METRIC", "VALUE")?;
        let stats = scanner.stats();
        for (name, count) in
            [("ROWS_FILTERED", stats.rows_filtered), ("ROWS_SCANNED", stats.rows_scanned)]
        {
            if metrics.as_ref().is_none_or(|names| names.iter().any(|asked| asked == name)) {
                shell.out.row(name, &count.to_string())?;
            }
        }
    }
    Ok(Value::Nil)
}

#[derive(Default)]
struct Counter {
    rows: u64,
    interval: u64,
    /// To be printed.
    lines: Vec<String>,
}

impl RowSink for Counter {
    fn cell(&mut self, _: &Cell<'_>) {}

    fn end_row(&mut self, row: &[u8]) {
        self.rows += 1;
        if self.rows.is_multiple_of(self.interval) {
            self.lines.push(format!("Current count: {}, row: {}", self.rows, Escaped(row)));
        }
    }
}

fn count(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let table = arguments.table()?;
    let interval = arguments.maybe("the interval")?;
    let mut options = arguments.options()?;
    let (mut scan, _, rows) = plan(&mut options)?;
    let interval = limit(options.get("INTERVAL")?.or(interval).or(Some(1000)));
    options.finish()?;
    // Beside another filter, this one would hide the cells that the other is to judge.
    scan.selection.filter.get_or_insert(Filter::FirstKeyOnly);
    let mut counter = Counter { interval, ..Counter::default() };
    let mut scanner = shell.store.scan(&table, scan)?;
    let mut progress = Progress::Paused;
    while !progress.is_finished() && counter.rows < rows {
        shell.check_stop()?;
        progress = scanner.next(step(rows - counter.rows), &mut counter)?;
        counter.lines.drain(..).try_for_each(|line| shell.out.line(line))?;
        shell.out.flush()?;
    }
    shell.out.footer(counter.rows)?;
    Ok(Value::Integer(counter.rows as i64))
}

fn get_counter(shell: &mut Shell<'_>, mut arguments: Arguments) -> Result<Value> {
    let table = arguments.table()?;
    let row = arguments.need::<Bytes>("the row")?;
    let (family, qualifier) = split_column(arguments.need("the column")?);
    let column = Selection::all().column(family, qualifier.unwrap_or_default());
    report_counter(shell, shell.store.get(&table, &row, &column)?)
}

pub(super) fn report_counter(shell: &mut Shell<'_>, row: Option<Row>) -> Result<Value> {
    match row.and_then(|mut row| row.cells.pop()).map(|cell| cell.value) {
        None => shell.out.line("No counter found at specified coordinates")?,
        Some(value) => {
            let wrong = |_| format!("the value has {} bytes, and a counter has 8", value.len());
            let number = i64::from_be_bytes(value[..].try_into().map_err(wrong)?);
            shell.out.line(format_args!("COUNTER VALUE = {number}"))?;
        }
    }
    Ok(Value::Nil)
}
