//! The costs that users plan by, read off the counters.

use rowhouse_engine::{EngineExt, OptionsExt};

use super::*;

fn get(
    engine: &Engine,
    table: &TableName,
    row: &str,
    selection: &Selection,
) -> (Vec<Row>, ReadStats) {
    let mut rows = Vec::new();
    let stats = engine.read_rows(table, &[row.as_bytes()], selection, &mut rows).unwrap();
    (rows, stats)
}

fn scan(engine: &Engine, table: &TableName, selection: Selection) -> (Vec<Row>, ReadStats) {
    let mut scanner = engine.scan(table, Scan::new(KeyRange::all(), selection)).unwrap();
    let mut rows = Vec::new();
    while !scanner.next(Budget::rows(100), &mut rows).unwrap().is_finished() {}
    (rows, scanner.stats())
}

/// Three files for each of two families, with the even rows spread over them and timestamps 0, 1, 2.
fn three_flushes() -> (Rig, TableName) {
    let rig = Rig::new(Options::default());
    let name = create(&rig.engine, table("t", &["f", "g"]));
    for flush in 0..3 {
        for number in (0..12_000).filter(|number| number % 6 == flush * 2) {
            let row = Mutation::new(key(number)).put("f", "a", noise(number, 40)).at(flush as i64);
            rig.engine
                .mutate(
                    &name,
                    row.put("f", "b", "x").at(flush as i64).put("g", "a", "y").at(flush as i64),
                )
                .unwrap();
        }
        rig.engine.flush(&name, None).unwrap();
    }
    (rig, name)
}

#[test]
fn a_get_reads_one_block_of_a_compacted_family() {
    let (Rig { engine, .. }, name) = three_flushes();
    engine.compact(&name, None, Compaction::Major).unwrap();
    assert!(scan(&engine, &name, Selection::all().family("f")).1.blocks_read > 10);
    for number in (0..12_000).step_by(2) {
        let (rows, stats) = get(&engine, &name, &key(number), &Selection::all().family("f"));
        assert_eq!((rows[0].cells.len(), stats.blocks_read), (2, 1));
    }
}

#[test]
fn naming_a_family_touches_no_other_familys_files() {
    let (Rig { engine, .. }, name) = three_flushes();
    assert_eq!(scan(&engine, &name, Selection::all()).1.files_read, 6);
    assert_eq!(scan(&engine, &name, Selection::all().family("g")).1.files_read, 3);
    assert_eq!(get(&engine, &name, &key(2), &Selection::all().column("g", "a")).1.files_read, 1);
}

#[test]
fn families_flush_on_their_own() {
    let rig = Rig::new(Options::default().tiny());
    let name = create(&rig.engine, table("t", &["large", "small"]));
    rig.engine
        .mutate(&name, Mutation::new("r").put("large", "q", noise(0, 5000)).put("small", "q", "v"))
        .unwrap();
    let files_read =
        |family| scan(&rig.engine, &name, Selection::all().family(family)).1.files_read;
    assert_eq!((files_read("large"), files_read("small")), (1, 0));
}

#[test]
fn a_time_range_skips_the_files_and_blocks_outside_it() {
    let (Rig { engine, .. }, name) = three_flushes();
    let (rows, stats) = scan(&engine, &name, Selection::all().family("f").during(TimeRange::at(1)));
    assert_eq!((rows.len(), stats.files_read), (2000, 1));

    let name = create(&engine, table("by_time", &["f"]));
    for number in 0..5000 {
        engine
            .mutate(
                &name,
                Mutation::new(key(number)).put("f", "q", noise(number, 100)).at(number as i64),
            )
            .unwrap();
    }
    engine.flush(&name, None).unwrap();
    let (rows, stats) =
        scan(&engine, &name, Selection::all().during(TimeRange { from: 2500, to: 2510 }));
    assert!(rows.len() == 10 && stats.blocks_read <= 2, "{stats:?}");
}

#[test]
fn a_get_of_an_absent_row_reads_no_block_99_times_in_100() {
    let (Rig { engine, .. }, name) = three_flushes();
    let reads_a_block =
        |&number: &u64| get(&engine, &name, &key(number), &Selection::all()).1.blocks_read > 0;
    let misses = (1..12_000).step_by(2).filter(reads_a_block).count();
    assert!(misses <= 60, "{misses} of 6000, with six files to ask");
}

#[test]
fn a_filter_of_rows_and_columns_rules_out_absent_columns() {
    let Rig { engine, .. } = Rig::new(Options::default());
    let name = create(
        &engine,
        table("t", &[]).with_family(FamilyDescriptor::new("f").with("BLOOMFILTER", "ROWCOL")),
    );
    engine.mutate(&name, Mutation::new("r").put("f", "here", "v")).unwrap();
    engine.flush(&name, None).unwrap();
    let blocks_read = |qualifier| {
        get(&engine, &name, "r", &Selection::all().column("f", qualifier)).1.blocks_read
    };
    assert_eq!((blocks_read("here"), blocks_read("absent")), (1, 0));
}

#[test]
fn seek_hints_skip_blocks() {
    let (Rig { engine, .. }, name) = three_flushes();
    engine.compact(&name, None, Compaction::Major).unwrap();
    let ranges = [100, 9000].map(|number| KeyRange::new(key(number), key(number + 10)));
    let (rows, stats) = scan(
        &engine,
        &name,
        Selection::all().family("f").filtered(Filter::RowRanges(ranges.into())),
    );
    assert!(rows.len() == 10 && stats.rows_scanned <= 13 && stats.blocks_read <= 3, "{stats:?}");
}

#[test]
fn a_row_of_a_million_columns_is_read_in_pieces_and_by_seeking() {
    let Rig { engine, .. } = Rig::new(Options::default());
    let name = create(&engine, table("t", &["f"]));
    let load = engine.load().unwrap();
    let mut stream = load.stream(&name).unwrap();
    stream.row(b"wide").unwrap();
    for number in 0..1_000_000u32 {
        stream.cell(&put_cell("f", &number.to_be_bytes(), &number.to_le_bytes())).unwrap();
    }
    stream.finish().unwrap();
    load.commit().unwrap();

    let (rows, stats) = get(
        &engine,
        &name,
        "wide",
        &Selection::all().column("f", 777_777u32.to_be_bytes().to_vec()),
    );
    assert_eq!(
        (&rows[0].cells[0].value[..], stats.blocks_read),
        (&777_777u32.to_le_bytes()[..], 2)
    );

    let mut scanner = engine.scan(&name, Scan::default()).unwrap();
    let mut budget = Budget::UNLIMITED;
    budget.cells = 10_000;
    budget.split_rows = true;
    for piece in 0..100u32 {
        let mut rows = Vec::new();
        let expected = if piece < 99 { Progress::PausedInRow } else { Progress::Finished };
        assert_eq!(scanner.next(budget, &mut rows).unwrap(), expected);
        assert_eq!(
            (rows[0].cells.len(), &rows[0].cells[0].qualifier[..]),
            (10_000, &(piece * 10_000).to_be_bytes()[..])
        );
    }
    assert!(scanner.stats().blocks_read > 100);
}

#[test]
fn the_newest_version_costs_the_same_whatever_the_history() {
    let Rig { engine, clock, .. } = Rig::new(Options::default());
    let name = create(
        &engine,
        table("t", &[]).with_family(FamilyDescriptor::new("f").with("VERSIONS", i32::MAX)),
    );
    let steps_to_read = || {
        let mut scanner = engine.scan(&name, Scan::default()).unwrap();
        let mut budget = Budget::UNLIMITED;
        budget.steps = 2;
        budget.split_rows = true;
        let calls = (1..).find(|_| scanner.next(budget, &mut Vec::new()).unwrap().is_finished());
        (calls.unwrap(), scanner.stats().blocks_read)
    };
    for _ in 0..50_000 {
        clock.advance(1);
        engine.mutate(&name, Mutation::new("r").increment("f", "n", 1)).unwrap();
    }
    assert_eq!(steps_to_read(), (1, 0));
    engine.flush(&name, None).unwrap();
    assert_eq!(steps_to_read(), (1, 2));
}

#[test]
fn estimates_and_cut_points_follow_the_data() {
    let (Rig { engine, .. }, name) = three_flushes();
    engine.mutate(&name, Mutation::new(key(101)).put("f", "a", "in memory")).unwrap();
    assert_eq!(
        engine.estimate_rows(&name, &[KeyRange::new(key(100), key(300))]).unwrap(),
        Some(101)
    );
    engine.compact(&name, None, Compaction::Major).unwrap();
    let points = engine.cut_points(&name, &KeyRange::all(), 4).unwrap();
    assert_eq!(points.len(), 3);
    for (point, quarter) in points.iter().zip(1..) {
        assert!(
            (key(quarter * 3000 - 1500)..key(quarter * 3000 + 1500))
                .contains(&Escaped(point).to_string()),
            "{points:?}"
        );
    }
}

#[test]
fn filters_and_indexes_stay_within_the_cache_budget_however_many_rows_there_are() {
    const CACHE_BYTES: u64 = 200_000;
    let Rig { engine, .. } = Rig::new(Options::default().with_memory((1 << 20) + CACHE_BYTES));
    let name = create(&engine, table("t", &["f"]));
    // Each file's filter takes 40,000 bytes.
    let load = engine.load().unwrap();
    for file in 0..10 {
        let mut stream = load.stream(&name).unwrap();
        for number in file * 20_000..(file + 1) * 20_000 {
            stream.row(key(number).as_bytes()).unwrap();
            stream.cell(&put_cell("f", b"a", b"x")).unwrap();
        }
        stream.finish().unwrap();
    }
    load.commit().unwrap();
    for number in (0..200_000).step_by(997) {
        assert_eq!(get(&engine, &name, &key(number), &Selection::all()).0.len(), 1);
    }
    assert!((40_000..=CACHE_BYTES).contains(&engine.counters().cache_bytes));
}

#[test]
fn indexes_that_outgrow_the_cache_are_let_go_and_read_again() {
    const CACHE_BYTES: u64 = 200_000;
    let Rig { engine, .. } = Rig::new(Options::default().with_memory((1 << 20) + CACHE_BYTES));
    let family = FamilyDescriptor::new("f").with("BLOCKSIZE", 1024);
    let name = create(&engine, table("t", &[]).with_family(family));
    // With a block for each row, the indexes take ten times the cache.
    let load = engine.load().unwrap();
    for file in 0..50 {
        let mut stream = load.stream(&name).unwrap();
        for number in file * 500..(file + 1) * 500 {
            stream.row(key(number).as_bytes()).unwrap();
            stream.cell(&put_cell("f", b"a", &noise(number, 1100))).unwrap();
        }
        stream.finish().unwrap();
    }
    load.commit().unwrap();

    let bytes = engine.regions(&name).unwrap()[0].file_bytes;
    assert_eq!((bytes, engine.counters().cache_bytes), (engine.counters().file_bytes, 0));
    for number in (0..25_000).step_by(97).chain((0..25_000).step_by(499)) {
        let (rows, _) = get(&engine, &name, &key(number), &Selection::all());
        assert_eq!(rows[0].cells[0].value, noise(number, 1100));
        assert!(engine.counters().cache_bytes <= CACHE_BYTES);
    }
    assert_eq!(rows(&engine, &name).len(), 25_000);
    assert_eq!(engine.estimate_rows(&name, &[KeyRange::all()]).unwrap(), Some(25_000));
    assert!(engine.counters().cache_bytes <= CACHE_BYTES);
}

#[test]
fn an_increment_finds_its_row_in_the_cache_once_it_holds_up_other_writers() {
    let (Rig { engine, .. }, name) = three_flushes();
    let before = engine.counters();
    engine.mutate(&name, Mutation::new(key(2)).increment("f", "n", 1)).unwrap();
    let after = engine.counters();
    let misses = after.cache_misses - before.cache_misses;
    let hits = after.cache_hits - before.cache_hits;
    assert_eq!((misses, hits), (1, 1));
}

#[test]
fn lent_memory_comes_from_the_cache_first_and_then_from_the_memtables() {
    const MIB: u64 = 1 << 20;
    let Rig { engine, .. } = Rig::new(Options::default().with_memory(8 * MIB));
    let name = create(&engine, table("t", &["f"]));
    let most_held_when_lending = |bytes| {
        engine.lend_memory(bytes);
        let write = |row| {
            engine
                .mutate(&name, Mutation::new(key(row)).put("f", "q", noise(row, 50_000)))
                .unwrap();
            engine.counters().memtable_bytes
        };
        (0..100).map(write).max().unwrap()
    };
    // A flush comes at half of their budget.
    for (lent, flushed_at) in [(3 * MIB, 2 * MIB), (u64::MAX, MIB), (0, 2 * MIB)] {
        let held = most_held_when_lending(lent);
        assert!(held.abs_diff(flushed_at) < MIB / 8, "{held} when lending {lent}");
    }
}

/// Does its work at the first cell, as a reader that blocks would let others.
struct Meanwhile<F>(Option<F>);

impl<F: FnOnce()> rowhouse_model::RowSink for Meanwhile<F> {
    fn cell(&mut self, _: &rowhouse_model::Cell<'_>) {
        self.0.take().into_iter().for_each(|work| work());
    }

    fn end_row(&mut self, _: &[u8]) {}
}

#[test]
fn a_reader_that_blocks_keeps_only_its_own_memtables_and_stops_no_writer() {
    const MIB: u64 = 1 << 20;
    let engine = Engine::in_memory(Options::default().with_memory(16 * MIB)).unwrap();
    let [read, other] = ["read", "other"].map(|name| create(&engine, table(name, &["f"])));
    let write = |name: &TableName, rows| {
        for row in 0..rows {
            engine
                .mutate(name, Mutation::new(key(row)).put("f", "q", noise(row, 100_000)))
                .unwrap();
        }
    };
    let while_reading = |work: &dyn Fn()| {
        let mut sink = Meanwhile(Some(work));
        let mut scanner = engine.scan(&read, Scan::default()).unwrap();
        scanner.next(rowhouse_model::Budget::rows(1), &mut sink).unwrap();
        assert!(sink.0.is_none());
    };
    write(&read, 1);
    write(&other, 30);
    while_reading(&|| {
        engine.flush(&other, None).unwrap();
        assert!(engine.counters().memtable_bytes < MIB);
    });

    // The reader keeps more than the whole budget.
    let large = Mutation::new("large").put("f", "q", noise(0, 9_000_000));
    while_reading(&|| {
        engine.mutate(&read, large.clone()).unwrap();
        write(&read, 50);
        assert!(engine.counters().memtable_bytes > 8 * MIB);
    });
}
