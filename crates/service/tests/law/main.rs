//! The one law: whatever the design, the answers are SQLite's.
//!
//! Each seed draws a design and runs loads, inserts, deletes and queries against Rowhouse and
//! SQLite. `ROWHOUSE_SEEDS=17..18` replays one seed, and `0..5000` tries more.

mod designs;
mod fields;
mod oracle;
mod queries;
mod world;

use std::collections::BTreeSet;
use std::sync::Mutex;

use rowhouse_hbase_client::{Cluster, Options};
use world::World;

const USUAL_SEEDS: u64 = 300;

fn seeds() -> impl Iterator<Item = u64> + Send {
    rowhouse_simulator::seeds(0..USUAL_SEEDS)
}

/// Most of the time goes to waiting for new tables, so several seeds run at once.
#[test]
#[ignore = "needs a cluster at ROWHOUSE_CLUSTER"]
fn every_design_answers_as_sqlite_does_on_a_cluster() {
    let address = std::env::var("ROWHOUSE_CLUSTER").unwrap();
    let mut options = Options::default();
    options.keeps_designs = true;
    let cluster = Cluster::connect_with(&address, options).unwrap();
    let seeds = Mutex::new(seeds());
    let next = || seeds.lock().unwrap().next();
    let run = || std::iter::from_fn(next).for_each(|seed| drop(World::on(&cluster, seed).run()));
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(run))));
}

#[test]
fn every_design_answers_as_sqlite_does_in_transactions() {
    rowhouse_simulator::seeds(0..100).for_each(|seed| World::new(seed).run_in_transactions());
}

#[test]
fn every_design_answers_as_sqlite_does() {
    let runs = Vec::from_iter(seeds().map(|seed| World::new(seed).run()));
    if runs.len() < USUAL_SEEDS as usize {
        return;
    }
    let seen: BTreeSet<_> = runs.into_iter().flatten().collect();
    // A test that never reached some way of reading would pass without proving anything of it.
    let ways = [
        "get",
        "ranges",
        "skip",
        "full",
        "read backwards",
        "merging",
        "sorting within each",
        "Period tables",
        "Families:",
        "fetched whole",
        "__c0",
        "Records older",
    ];
    let unseen: Vec<_> = ways
        .iter()
        .chain(designs::FUNCTIONS)
        .filter(|way| !seen.iter().any(|text| text.contains(*way)))
        .collect();
    assert!(unseen.is_empty(), "never drawn: {unseen:?}");
}
