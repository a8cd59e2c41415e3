use std::sync::Arc;

use rowhouse_model::*;

use super::sampler::MAX_ROWS;
use crate::{Engine, EngineExt, ManualClock, Options, OptionsExt};

fn sampling() -> (Engine, TableName, Arc<ManualClock>) {
    let clock = Arc::new(ManualClock::new(1_000_000));
    let options = Options::default().without_threads().with_clock(clock.clone());
    let engine = Engine::in_memory(options).unwrap();
    let table = TableDescriptor::new("t".parse().unwrap()).with_family(FamilyDescriptor::new("d"));
    engine.create_table(&table, &[]).unwrap();
    engine.sample_rows(true);
    (engine, table.name, clock)
}

fn put(engine: &Engine, table: &TableName, row: impl rowhouse_model::IntoBytes) {
    engine.mutate(table, Mutation::new(row).put("d", "q", "v")).unwrap();
}

#[track_caller]
fn assert_stands_for<'a>(rows: impl IntoIterator<Item = &'a SampledRow>, uses: u64) {
    let weight: u64 = rows.into_iter().map(|row| row.weight).sum();
    assert!(weight.abs_diff(uses) <= uses / 10, "{weight} for {uses}");
}

#[test]
fn a_bounded_sample_stands_for_all_gets_however_they_alternate() {
    let (engine, table, clock) = sampling();
    let long = [b'b'; 1000];
    for _ in 0..500 {
        for row in [&b"a"[..], &long].repeat(300) {
            engine.get(&table, row, &Selection::all()).unwrap();
        }
        clock.advance(1000);
    }
    let reads = engine.sampled_rows(&table).unwrap().reads;
    assert!(reads.len() <= MAX_ROWS);
    assert_stands_for(reads.iter().filter(|row| row.key == "a"), 150_000);
    assert_stands_for(reads.iter().filter(|row| row.key == long[..128]), 150_000);
    assert_stands_for(reads.iter().filter(|row| row.time < 1_100_000), 60_000);
}

#[test]
fn writes_and_scans_are_sampled_and_a_quiet_time_after_a_flood_is_kept_whole() {
    let (engine, table, clock) = sampling();
    (0..30_000).for_each(|n| put(&engine, &table, format!("{n:05}")));
    for start in (0..30_000).step_by(3).map(|n| format!("{n:05}")) {
        let scan = Scan::new(KeyRange::new(start, ""), Selection::all());
        engine.scan(&table, scan).unwrap().next(Budget::rows(3), &mut Vec::new()).unwrap();
    }
    engine.scan_all(&table, Scan::default()).unwrap();
    let SampledRows { reads, writes } = engine.sampled_rows(&table).unwrap();
    assert_stands_for(&writes, 30_000);
    assert_stands_for(reads.iter().filter(|row| row.key < "10000"), 20_000);

    clock.advance(SampledRows::KEPT_MS);
    ["x", "y", "z"].into_iter().for_each(|row| put(&engine, &table, row));
    let SampledRows { reads, writes } = engine.sampled_rows(&table).unwrap();
    assert_eq!((reads.len(), Vec::from_iter(writes.iter().map(|row| row.weight))), (0, vec![1; 3]));
}

#[test]
fn nothing_is_sampled_while_it_is_off_or_kept_for_a_table_made_anew() {
    let (engine, table, _) = sampling();
    put(&engine, &table, "old");
    engine.disable_table(&table).and_then(|()| engine.truncate_table(&table, false)).unwrap();
    engine.sample_rows(false);
    put(&engine, &table, "new");
    assert_eq!(engine.sampled_rows(&table).unwrap(), SampledRows::default());
}

#[test]
fn the_counters_follow_the_work() {
    let (engine, table, _) = sampling();
    for row in ["a", "b"] {
        put(&engine, &table, row);
        engine.flush(&table, None).unwrap();
    }
    engine.compact(&table, None, Compaction::Major).unwrap();
    let before = engine.counters();
    assert_eq!((before.log_syncs, before.flushes, before.compactions), (2, 2, 1));
    assert!(before.logged_bytes > 0 && before.flushed_bytes > before.compacted_bytes);
    assert_eq!(before.file_bytes, before.compacted_bytes);
    (0..3).for_each(|_| drop(engine.get(&table, b"a", &Selection::all())));
    let after = engine.counters();
    assert_eq!(
        (after.cache_misses - before.cache_misses, after.cache_hits - before.cache_hits),
        (1, 2)
    );
}
