//! Holds advice against the engine: `cargo run --release --example advice -- FILE QUERIES.sql`.
//!
//! It loads the file under the advised key, the time-first key and the salted one, runs every query
//! that the advisor drew, and prints a row of a table for each key. It fails if the advice has a hot
//! spot, loses a record, or reads over twice what a query returns and a row for each range.

use std::error::Error;
use std::ops::ControlFlow;

use rowhouse::{Database, Input, QueryStats, Statement, Target};
use rowhouse_advisor::words::{percent, whole};
use rowhouse_advisor::{Ranked, Requirements, advise, read_queries};
use rowhouse_design::DesignExt;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// What a design did in fact.
#[derive(Default)]
struct Facts {
    records: u64,
    /// For each shape of query, the mean rows read and returned.
    queries: Vec<(f64, f64)>,
    wasteful_queries: usize,
    /// The largest errors of the forecast, as shares of the real figures.
    region_error: f64,
    read_error: f64,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [file, queries] = &arguments[..] else {
        return Err("give a file of records and a file of queries".into());
    };
    let input = Input::open(&[file], Default::default())?;
    let advice =
        advise(&input, &Requirements::new(read_queries(&std::fs::read_to_string(queries)?)?))?;
    println!("| Design | Keys | Busiest server | Rows read / returned | Error: regions, reads |");
    for ranked in std::iter::once(advice.winner()).chain(&advice.baselines) {
        let facts = try_out(ranked, &input)?;
        let keys = ranked.design.orders().iter().map(|order| format!("`{}`", order.key_text()));
        let queries = facts.queries.iter();
        let queries = queries.map(|(read, given)| format!("{} / {}", whole(*read), whole(*given)));
        println!(
            "| {} | {} | {:.1}× | {} | {}, {} |",
            ranked.title,
            keys.collect::<Vec<_>>().join(" and "),
            ranked.forecast.peak(),
            queries.collect::<Vec<_>>().join("; "),
            percent(facts.region_error),
            percent(facts.read_error),
        );
        let is_sound = !ranked.forecast.has_hot_spot()
            && facts.records == advice.records
            && facts.wasteful_queries == 0;
        if std::ptr::eq(ranked, advice.winner()) && !is_sound {
            let kept = facts.records;
            let wasteful = facts.wasteful_queries;
            return Err(
                format!("{kept} records kept, {wasteful} wasteful queries:\n{advice}").into()
            );
        }
    }
    Ok(())
}

fn try_out(ranked: &Ranked, input: &Input) -> Result<Facts> {
    let db = rowhouse::in_memory()?;
    let design = &ranked.design;
    let forecast = &ranked.forecast;
    db.load(Target::Design(design), input, &Default::default())?;
    let error = |foretold: f64, real: f64| (foretold - real).abs() / real.max(1.0);
    let everything = format!("SELECT * FROM {}", design.table());
    let mut facts = Facts { records: run(&db, &everything)?.rows_returned, ..Facts::default() };
    for (order, table) in design.orders().iter().zip(&forecast.tables) {
        for (real, foretold) in db.regions(order.table().as_str())?.iter().zip(&table.region_rows) {
            facts.region_error = facts.region_error.max(error(*foretold, real.rows as f64));
        }
    }
    for (cost, drawn) in forecast.queries.iter().zip(&forecast.drawn) {
        let all = drawn.iter().map(|sql| run(&db, sql)).collect::<Result<Vec<_>>>()?;
        let mean = |figure: fn(&QueryStats) -> u64| {
            all.iter().map(figure).sum::<u64>() as f64 / all.len() as f64
        };
        let read = mean(|stats| stats.rows_read);
        let returned = mean(|stats| stats.rows_returned);
        let is_wasteful =
            |stats: &&QueryStats| stats.rows_read > 2 * stats.rows_returned + stats.ranges;
        facts.wasteful_queries += all.iter().filter(is_wasteful).count();
        facts.read_error = facts.read_error.max(error(cost.rows_read, read));
        facts.queries.push((read, returned));
    }
    Ok(facts)
}

fn run(db: &Database, sql: &str) -> Result<QueryStats> {
    Ok(db.query(&Statement::parse(sql)?)?.run(|_| ControlFlow::Continue(()))?)
}
