//! The one law: whatever the design, the answers are SQLite's.
//!
//! Each seed draws a design and runs loads, inserts, deletes and queries against Rowhouse and
//! SQLite. `ROWHOUSE_SEEDS=5000` runs more seeds, and `ROWHOUSE_SEED=17` replays one.

mod designs;
mod fields;
mod oracle;
mod queries;
mod world;

use std::collections::BTreeSet;

use world::World;

fn seeds() -> std::ops::Range<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse().expect("a number"));
    number("ROWHOUSE_SEED")
        .map_or(0..number("ROWHOUSE_SEEDS").unwrap_or(300), |seed| seed..seed + 1)
}

#[test]
fn every_design_answers_as_sqlite_does() {
    let mut seen = BTreeSet::new();
    for seed in seeds() {
        let mut world = World::new(seed);
        world.load(120);
        for _ in 0..60 {
            world.step();
        }
        seen.append(&mut world.seen);
    }
    if seeds().count() < 300 {
        return;
    }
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
