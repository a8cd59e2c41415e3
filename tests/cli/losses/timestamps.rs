//! A write with no timestamp shows after all earlier ones, however quickly they came.

use rowhouse::store::*;

fn with_table(engine: Engine) -> (Engine, TableName) {
    let table = TableDescriptor::new("t".parse().unwrap()).with_family(FamilyDescriptor::new("d"));
    engine.create_table(&table, &[]).unwrap();
    (engine, table.name)
}

fn increment_quickly(store: &dyn Store, table: &TableName) {
    let once = Mutation::new("r").increment("d", "n", 1).with_durability(Durability::Async);
    for _ in 0..20_000 {
        store.mutate(table, once.clone()).unwrap();
    }
}

fn value(store: &dyn Store, table: &TableName, qualifier: &str) -> Option<Vec<u8>> {
    Some(store.get(table, b"r", &Selection::all()).unwrap()?.value("d", qualifier)?.to_vec())
}

#[test]
fn a_put_shows_after_a_conditional_one_on_a_busy_counter() {
    let (engine, table) = with_table(Engine::in_memory(Options::default()).unwrap());
    increment_quickly(&engine, &table);
    let conditional = Batch::default()
        .check(&table, Condition::equals("r", "d", "n", 20_000i64.to_be_bytes().to_vec()))
        .mutate(&table, Mutation::new("r").put("d", "state", "a"));
    assert!(engine.write(&conditional).unwrap().applied);
    engine.mutate(&table, Mutation::new("r").put("d", "state", "b")).unwrap();
    assert_eq!(value(&engine, &table, "state").unwrap(), b"b");
}

#[test]
fn a_put_shows_just_after_a_delete() {
    let (engine, table) = with_table(Engine::in_memory(Options::default()).unwrap());
    for _ in 0..100 {
        engine.mutate(&table, Mutation::new("r").delete_row()).unwrap();
        assert_eq!(value(&engine, &table, "v"), None);
        engine.mutate(&table, Mutation::new("r").put("d", "v", "x")).unwrap();
        assert_eq!(value(&engine, &table, "v").unwrap(), b"x");
    }
}

#[test]
fn a_put_shows_after_quick_increments_and_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let (engine, table) = with_table(Engine::open(&folder, Options::default()).unwrap());
    increment_quickly(&engine, &table);
    engine.close().unwrap();
    let engine = Engine::open(&folder, Options::default()).unwrap();
    engine.mutate(&table, Mutation::new("r").put("d", "n", "reset")).unwrap();
    assert_eq!(value(&engine, &table, "n").unwrap(), b"reset");
}

#[test]
fn an_idle_scanner_keeps_no_old_version_from_being_cleaned_up() {
    let (engine, table) = with_table(Engine::in_memory(Options::default()).unwrap());
    engine.mutate(&table, Mutation::new("r").put("d", "v", "x").at(0)).unwrap();
    engine.flush(&table, None).unwrap();
    let mut idle = engine.scan(&table, Scan::default()).unwrap();
    for timestamp in 1..=5 {
        let noise: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(100_000).collect();
        engine.mutate(&table, Mutation::new("r").put("d", "v", noise).at(timestamp)).unwrap();
    }
    engine.flush(&table, None).unwrap();
    engine.compact(&table, None, Compaction::Major).unwrap();
    assert!(engine.verify().unwrap().bytes < 150_000);
    let mut rows: Vec<Row> = Vec::new();
    idle.next(Budget::UNLIMITED, &mut rows).unwrap();
    assert_eq!(rows[0].value("d", "v").unwrap()[..], *b"x");
}
