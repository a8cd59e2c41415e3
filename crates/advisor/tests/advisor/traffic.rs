//! The heat of a live table.

use std::sync::Arc;

use rowhouse_advisor::traffic::{Flow, Traffic};
use rowhouse_engine::{Engine, EngineExt, ManualClock, Options, OptionsExt};
use rowhouse_model::*;
use rowhouse_service::Database;

/// A table of ten regions over hex keys, into which `key` is written for each number, one `step_ms`
/// after the other.
fn written(count: u32, step_ms: fn(u32) -> i64, key: fn(u32) -> String) -> (Database, TableName) {
    used(count, step_ms, key, &[])
}

/// The same, after which these rows are read, one each millisecond.
fn used(
    count: u32,
    step_ms: fn(u32) -> i64,
    key: fn(u32) -> String,
    reads: &[String],
) -> (Database, TableName) {
    let clock = Arc::new(ManualClock::new(1_700_000_000_000));
    let options = Options::default().without_threads().with_clock(clock.clone());
    let engine = Engine::in_memory(options).unwrap();
    let table = TableDescriptor::new("t".parse().unwrap()).with_family(FamilyDescriptor::new("d"));
    engine.create_table(&table, &splits::hex(10)).unwrap();
    engine.sample_rows(true);
    for n in 0..count {
        engine.mutate(&table.name, Mutation::new(key(n)).put("d", "q", "v")).unwrap();
        clock.advance(step_ms(n));
    }
    for row in reads {
        engine.get(&table.name, row.as_bytes(), &Selection::all()).unwrap();
        clock.advance(1);
    }
    (Database::new(Arc::new(engine)), table.name)
}

fn messages((db, table): &(Database, TableName)) -> Option<Vec<String>> {
    let findings = Traffic::of(db.as_ref(), table).unwrap().findings().unwrap()?;
    Some(findings.into_iter().map(|finding| finding.message).collect())
}

fn scattered(n: u32) -> String {
    format!("{:08x}", n.wrapping_mul(2_654_435_761))
}

#[test]
fn a_rising_key_is_hot_in_bands_finer_than_its_region_and_a_scattered_one_is_not() {
    let hottest_cell = |(db, table): &(Database, TableName)| {
        let [Some(map), None] = Traffic::of(db.as_ref(), table).unwrap().heat_maps().unwrap()
        else {
            panic!()
        };
        assert_eq!(map.labels.len(), 24);
        map.shares.concat().into_iter().fold(0.0, f64::max)
    };
    let rising = written(60_000, |_| 1, |n| format!("{n:08}"));
    assert!(messages(&rising).unwrap()[0].contains("100% of the writes"));
    let even = written(60_000, |_| 1, scattered);
    assert_eq!(messages(&even), Some(Vec::new()));
    assert!(hottest_cell(&rising) > 0.9 && hottest_cell(&even) < 0.15);
}

#[test]
fn batches_that_come_in_key_order_are_no_hot_spot() {
    let in_batches = |n| if n % 2000 == 1999 { 3000 } else { i64::from(n % 100 == 0) };
    let table = written(8000, in_batches, |n| format!("{:08x}{n}", n % 2000 * (u32::MAX / 2000)));
    assert_eq!(messages(&table), Some(Vec::new()));
}

#[test]
fn one_hot_row_is_named_and_a_trickle_is_not_judged() {
    let table =
        written(3000, |_| 1, |n| if n % 3 == 0 { "total".to_owned() } else { scattered(n) });
    assert!(messages(&table).unwrap()[0].starts_with("the row `total` takes 33% of the writes"));
    let hottest = Traffic::of(table.0.as_ref(), &table.1).unwrap().hottest(Flow::Writes);
    assert_eq!(Vec::from_iter(hottest.iter().map(|row| &*row.label)), ["total"]);
    assert_eq!(messages(&written(50, |_| 1000, |_| "total".to_owned())), None);
}

#[test]
fn reads_are_hot_on_a_narrow_range_but_not_on_a_whole_table_however_small() {
    let read = |stored, rows: std::ops::Range<u32>| {
        let reads = Vec::from_iter(rows.cycle().take(600).map(|n| format!("{n:04}")));
        messages(&used(stored, |_| 0, |n| format!("{n:04}"), &reads))
    };
    assert!(
        read(1000, 980..1000).unwrap()[0].starts_with("half of the reads fall on 1.0% of the rows")
    );
    // The writes took no time, so they cannot be judged, and even reads give no verdict on them.
    assert_eq!((read(100, 0..100), read(3, 0..3)), (None, None));
}

#[test]
fn keys_that_differ_only_past_what_is_sampled_are_not_judged() {
    let table = written(1000, |_| 1, |n| "p".repeat(130) + &scattered(n));
    assert_eq!(messages(&table), None);
    assert_eq!(Traffic::of(table.0.as_ref(), &table.1).unwrap().hottest(Flow::Writes), []);
}
