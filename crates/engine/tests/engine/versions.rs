//! Table versions, locked rows, and views that outlast their tables.

use std::time::Duration;

use super::*;

fn put(table: &TableName, row: &'static str) -> Batch {
    Batch::default().mutate(table, Mutation::new(row).put("f", "q", row))
}

#[test]
fn a_write_or_a_load_for_another_version_is_never_applied() {
    let Rig { engine, .. } = Rig::new(Options::default());
    let name = create(&engine, table("t", &["f"]));
    let expected = [(name.clone(), engine.version(&name))];
    let terms = Terms { expected: &expected, ..Terms::default() };
    engine.flush(&name, None).unwrap();
    assert!(engine.submit(&put(&name, "a"), &terms).is_ok());

    let load = engine.load().unwrap();
    load.alter_table(&table("t", &["f", "g"])).unwrap();
    engine.disable_table(&name).and_then(|()| engine.drop_table(&name)).unwrap();
    create(&engine, table("t", &["f"]));
    assert_eq!(
        engine.submit(&put(&name, "b"), &terms).unwrap_err().kind(),
        ErrorKind::TableChanged
    );
    assert_eq!(load.commit_on(&terms).unwrap_err().kind(), ErrorKind::TableChanged);
    assert_eq!(
        (rows(&engine, &name).len(), engine.tables().unwrap()[0].descriptor.families().len()),
        (0, 1)
    );
}

#[test]
fn a_locked_row_holds_up_only_others_writes_to_it() {
    let Rig { engine, .. } = Rig::new(Options::default());
    let name = create(&engine, table("t", &["f"]));
    let lock = engine.locks().lock(&name, Purpose::Change, Duration::ZERO).unwrap();
    lock.lock_rows(|_, row| row == b"a");
    let hasty = Terms { patience: Some(Duration::ZERO), ..Terms::default() };
    assert_eq!(engine.submit(&put(&name, "a"), &hasty).unwrap_err().kind(), ErrorKind::Busy);
    assert!(engine.submit(&put(&name, "b"), &hasty).is_ok());
    assert!(
        engine
            .submit(&put(&name, "a"), &Terms { locks: std::slice::from_ref(&lock), ..hasty })
            .is_ok()
    );
    std::thread::scope(|scope| {
        let patient = scope.spawn(|| engine.write(&put(&name, "a")));
        drop(lock);
        assert!(patient.join().unwrap().unwrap().applied);
    });
}

#[test]
fn a_view_sees_one_moment_of_a_table_and_its_parts_whatever_becomes_of_them() {
    let Rig { engine, .. } = Rig::new(Options::default());
    let names = ["t", "t__part"].map(|name| create(&engine, table(name, &["f"])));
    names.iter().for_each(|name| drop(engine.write(&put(name, "old")).unwrap()));
    let view = engine.view(&names[..1]).unwrap();
    names.iter().for_each(|name| drop(engine.write(&put(name, "new")).unwrap()));
    engine.disable_table(&names[0]).and_then(|()| engine.truncate_table(&names[0], false)).unwrap();
    engine.mutate(&names[1], Mutation::new("old").delete_row()).unwrap();
    engine
        .flush(&names[1], None)
        .and_then(|()| engine.compact(&names[1], None, Compaction::Major))
        .unwrap();
    for name in &names {
        let mut scanned = Vec::new();
        let mut got = Vec::new();
        view.scan(name, Scan::default()).unwrap().next(Budget::UNLIMITED, &mut scanned).unwrap();
        view.read_rows(name, &[b"new", b"old"], &Selection::all(), &mut got).unwrap();
        assert_eq!(Vec::from_iter(scanned.iter().map(|row| &row.key)), ["old"]);
        assert_eq!(got, scanned);
    }
}

#[test]
fn only_a_trusted_handle_changes_a_designed_table() {
    let Rig { engine, .. } = Rig::new(Options::default());
    let name = create(&engine, table("t", &["f"]).with(DESIGN_ATTRIBUTE, "…"));
    assert!(engine.write(&put(&name, "a")).unwrap_err().to_string().contains("has a design"));
    assert!(engine.load().unwrap().stream(&name).is_err());
    assert!(engine.alter_table(&table("t", &["f"])).is_err());
    assert!(engine.trusted().unwrap().write(&put(&name, "a")).unwrap().applied);
}
