//! What heat sampling costs the engine: `cargo run --release --example sampling`.
//!
//! Two threads call one engine directly, with no network to hide the cost. Short rounds with
//! sampling on and off take turns, so that the machine's moods fall on both alike.

use std::time::{Duration, Instant};

use rowhouse::store::*;
use rowhouse_engine::EngineExt;

const ROWS: u32 = 200_000;
const THREADS: u64 = 2;
const TIME_EACH: Duration = Duration::from_secs(20);
/// Rounds are summed into this many groups, whose spread gives the error.
const GROUPS: usize = 20;

type Call = fn(&Engine, &TableName, Vec<u8>) -> Result<()>;

fn key(number: u32) -> Vec<u8> {
    format!("user{number:019}").into_bytes()
}

fn put(engine: &Engine, table: &TableName, key: Vec<u8>) -> Result<()> {
    engine.mutate(table, Mutation::new(key).put("d", "q", &[7; 100][..])).map(drop)
}

fn get(engine: &Engine, table: &TableName, key: Vec<u8>) -> Result<()> {
    engine.read_rows(table, &[&key], &Selection::all(), &mut Nowhere).map(drop)
}

fn scan(engine: &Engine, table: &TableName, key: Vec<u8>) -> Result<()> {
    let mut scanner = engine.scan(table, Scan::new(KeyRange::new(key, ""), Selection::all()))?;
    scanner.next(Budget::rows(100), &mut Nowhere).map(drop)
}

struct Nowhere;

impl RowSink for Nowhere {
    fn cell(&mut self, _: &Cell<'_>) {}
    fn end_row(&mut self, _: &[u8]) {}
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let engine = Engine::open(&folder, Options::default().with_sync(SyncMode::Os))?;
    let table = TableDescriptor::new("t".parse()?).with_family(FamilyDescriptor::new("d"));
    engine.create_table(&table, &[])?;
    (0..ROWS).try_for_each(|number| put(&engine, &table.name, key(number)))?;
    engine.flush(&table.name, None)?;
    println!("| Call | Calls a second, off | On | Cost, with its standard error |");
    for (name, call, calls) in
        [("Cached get", get as Call, 4000), ("Scan of 100 rows", scan, 400), ("Put", put, 1000)]
    {
        let mut seconds = [[0.0; 2]; GROUPS];
        let mut pairs = 0;
        let started = Instant::now();
        while started.elapsed() < TIME_EACH {
            let first = fastrand::bool();
            for is_on in [first, !first] {
                engine.sample_rows(is_on);
                seconds[pairs % GROUPS][usize::from(is_on)] +=
                    round(&engine, &table.name, call, calls);
            }
            pairs += 1;
        }
        let all_calls = (pairs as u64 * THREADS * calls) as f64;
        let [off, on] =
            [0, 1].map(|side| all_calls / seconds.iter().map(|group| group[side]).sum::<f64>());
        let cost = 1.0 - on / off;
        let squares: f64 = seconds.iter().map(|[off, on]| (1.0 - off / on - cost).powi(2)).sum();
        let error = (squares / (GROUPS * (GROUPS - 1)) as f64).sqrt();
        println!("| {name} | {off:.0} | {on:.0} | {:.1}% ± {:.1}% |", 100.0 * cost, 100.0 * error);
    }
    Ok(())
}

/// The seconds that each thread's `calls` take together.
fn round(engine: &Engine, table: &TableName, call: Call, calls: u64) -> f64 {
    let started = Instant::now();
    let work = || {
        (0..calls)
            .for_each(|_| call(engine, table, key(fastrand::u32(..ROWS))).expect("a call failed"))
    };
    std::thread::scope(|scope| (0..THREADS).for_each(|_| drop(scope.spawn(work))));
    started.elapsed().as_secs_f64()
}
