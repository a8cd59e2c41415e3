use std::io::Write;
use std::ops::ControlFlow;

use clap::Args;
use rowhouse::store::Region;
use rowhouse::{Database, Design, Input, LoadOptions, Statement, Target};
use rowhouse_advisor::{Cluster, forecast};
use rowhouse_design::{DesignExt, FieldExt, RecordKey};
use rowhouse_formats::write::Destination;

use super::failure::{Failure, Result};
use super::samples::Sample;
use super::summary::{counted, grouped};

/// Load generated call records under a naive key and a good one, and compare the two
///
/// It works in memory, and leaves nothing behind.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Demo {
    /// Print the generated records of one of the designs in examples/ instead, as CSV
    #[arg(long, value_enum, value_name = "NAME")]
    data: Option<Sample>,
}

const EXAMPLES: &str = "\
Examples:
  rowhouse demo
  rowhouse demo --data calls > calls.csv";

const GOOD_DESIGN: &str = include_str!("../../examples/calls/design.toml");
const NAIVE_KEY: &str = "time, caller, callee";

const QUESTIONS: [&str; 2] = [
    "SELECT * FROM calls WHERE caller = '13800000007' AND day(time) = '2018-06-12'",
    "SELECT * FROM calls WHERE callee = '13900000042' ORDER BY time DESC LIMIT 5",
];

/// The newest records, which stand for the writes that a live table is taking.
const RECENT_RECORDS: usize = 3000;
const BAR_WIDTH: usize = 40;

impl Demo {
    pub(super) fn run(self) -> Result {
        let mut out = Destination::open(None)?;
        match self.data {
            Some(sample) => sample.write(&mut out)?,
            None => compare(&mut out)?,
        }
        Ok(out.finish()?)
    }
}

fn compare(out: &mut impl Write) -> Result {
    let mut csv = Vec::new();
    Sample::Calls.write(&mut csv)?;
    let csv = String::from_utf8_lossy(&csv);
    let good = Design::parse(GOOD_DESIGN)?.draft().clone();
    let mut naive = good.clone();
    naive.copies.clear();
    naive.key = NAIVE_KEY.to_owned();
    let records = grouped(csv.lines().count() as u64 - 1);
    writeln!(out, "{records} generated phone calls, loaded into ten regions under two row keys.")?;
    for (title, draft) in [("The naive key", naive), ("A designed key", good)] {
        let db = rowhouse::in_memory()?;
        let design = draft.build()?;
        let input = Input::from_bytes("calls", csv.as_bytes(), Default::default());
        db.load(Target::Design(&design), &input, &LoadOptions::default())?;
        writeln!(out, "\n{title}: {}\n", design.main().key_text())?;
        show_balance(&db, &design, &csv, out)?;
        let forecast = forecast(&design, &input, &Cluster::default())?;
        write!(out, "\n{}", forecast.tables[0].heat)?;
        QUESTIONS.iter().try_for_each(|question| show_plan(&db, question, out))?;
        out.flush()?;
    }
    writeln!(out, "\nTry your own: rowhouse advise FILE --query SQL --report report.html")?;
    Ok(())
}

fn show_balance(db: &Database, design: &Design, csv: &str, out: &mut impl Write) -> Result {
    let regions = db.store().regions(design.table())?;
    let mut writes = vec![0; regions.len()];
    for line in csv.lines().rev().take(RECENT_RECORDS) {
        writes[region_of(design, &regions, line)?] += 1;
    }
    writeln!(out, "  region    rows  share of the newest writes")?;
    for (number, (region, writes)) in
        (1..).zip(db.regions(design.table().as_str())?.iter().zip(writes))
    {
        let bar = "█".repeat((writes * BAR_WIDTH).div_ceil(RECENT_RECORDS));
        let percent = 100.0 * writes as f64 / RECENT_RECORDS as f64;
        let line = format!("  {number:>6}  {:>6}  {percent:>3.0}% {bar}", grouped(region.rows));
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

fn show_plan(db: &Database, sql: &str, out: &mut impl Write) -> Result {
    let answer = || -> rowhouse::Result<_> {
        let query = db.query(&Statement::parse(sql)?)?;
        Ok((query.explain()?.to_string(), query.run(|_| ControlFlow::Continue(()))?))
    };
    let (plan, cost) = answer()?;
    writeln!(out, "\n  {sql}")?;
    // The ranges themselves are bytes, which say little to a newcomer.
    for line in plan.lines().take_while(|line| *line != "Ranges:") {
        writeln!(out, "    {line}")?;
    }
    let read = counted(cost.rows_read, "row");
    Ok(writeln!(out, "    It read {read} to return {}.", cost.rows_returned)?)
}

fn region_of(design: &Design, regions: &[Region], line: &str) -> Result<usize> {
    let unfit = |error: &dyn std::error::Error| Failure::new(format!("{line}: {error}"));
    let values = design.fields().iter().zip(line.split(',')).map(|(field, text)| field.parse(text));
    let values =
        values.collect::<std::result::Result<Vec<_>, _>>().map_err(|error| unfit(&error))?;
    let mut key = RecordKey::default();
    design.main().encode_key(&values, Default::default(), &mut key).map_err(|why| unfit(&why))?;
    Ok(regions.partition_point(|region| !region.range.ends_after(&key.row)))
}
