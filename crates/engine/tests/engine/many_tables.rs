//! The manifest lists every table, so maintenance must not write it once for each.

use super::*;

const TABLES: u64 = 400;

fn many_tables(options: Options) -> (Rig, Vec<TableName>) {
    let rig = Rig::new(options);
    let load = rig.engine.load().unwrap();
    let tables = Vec::from_iter((0..TABLES).map(|number| table(&format!("t{number}"), &["f"])));
    tables.iter().for_each(|table| load.create_table(table, &[]).unwrap());
    load.commit().unwrap();
    (rig, tables.into_iter().map(|table| table.name).collect())
}

fn put_in_each(rig: &Rig, tables: &[TableName], row: u64, bytes: usize) {
    for table in tables {
        rig.engine.mutate(table, Mutation::new(key(row)).put("f", "q", noise(row, bytes))).unwrap();
    }
}

#[test]
fn a_flush_for_room_frees_many_small_memtables() {
    let (rig, tables) = many_tables(Options::default().with_memory(4 << 20));
    // Rows of 3.2 MB go to the log and to files. A manifest for each flushed table would take 60 MB more.
    rig.folder.leave_room(20 << 20);
    (0..8).for_each(|row| put_in_each(&rig, &tables, row, 1000));
    rig.engine.run_maintenance().unwrap();
    assert!(rig.data_files().len() as u64 >= TABLES);
    assert!(tables.iter().all(|table| rows(&rig.engine, table).len() == 8));
}

#[test]
fn a_compaction_that_fails_keeps_the_work_before_it() {
    let (rig, tables) = many_tables(Options::default());
    put_in_each(&rig, &tables, 0, 10);
    rig.engine.flush_and_compact(&tables).unwrap();
    let before = rig.data_files();
    put_in_each(&rig, &tables, 1, 10);
    // Tables are taken in the order of their names, so this is the file of the last.
    rig.folder.flip_bit(&before.last().unwrap().0, 8);
    assert_eq!(rig.engine.flush_and_compact(&tables).unwrap_err().kind(), ErrorKind::Corrupt);
    assert_eq!(rig.data_files().len() as u64, TABLES + 1);
}
