//! `rekey` and `apply` while clients go on.

use std::sync::Once;
use std::sync::atomic::Ordering;

use rowhouse_engine::EngineExt;
use rowhouse_formats::Input;
use rowhouse_ingest::Target;
use rowhouse_model::*;
use rowhouse_table::{Consent, RekeyOptions, Stage};
use rowhouse_types::Value;

use crate::{Rig, assert_refused, consenting, design, put, t};

const FIELDS: &str = "fields = { id = 'int', name = 'text', n = 'int' }";

fn people() -> (Rig, rowhouse_design::Design) {
    let (rig, by_id) = Rig::of(&format!("key = 'id'\n{FIELDS}"));
    rig.execute("INSERT INTO t VALUES (1, 'ann', 0), (2, 'bob', 0)");
    (rig, by_id)
}

/// Calls `work` when the table has been read, and is not yet caught up with.
fn once(work: impl Fn() + Sync) -> impl Fn(rowhouse_table::Progress) + Sync {
    let once = Once::new();
    move |_| once.call_once(&work)
}

fn person(id: i64, name: &str) -> [Value<'_>; 3] {
    [id.into(), name.into(), 0.into()]
}

#[test]
fn a_write_that_would_collide_stops_the_rekey_and_stands() {
    let (rig, by_id) = people();
    let by_name = design(&format!("key = 'name'\n{FIELDS}"));
    let twin = once(|| rig.mutate(put(&by_id, &person(3, "ann"))).unwrap());
    assert_refused(
        rig.db.rekey(&by_name, &consenting(), &twin),
        &["written meanwhile", "name = \"ann\""],
    );
    assert_eq!(rig.select("SELECT id FROM t WHERE name = 'ann'"), ["1", "3"]);

    // Records may trade their keys.
    rig.execute("DELETE FROM t WHERE id = 3");
    let trade = once(|| rig.execute("INSERT INTO t VALUES (1, 'bob', 0), (2, 'ann', 0)"));
    rig.db.rekey(&by_name, &consenting(), &trade).unwrap();
    assert_eq!(rig.select("SELECT name, id FROM t"), ["ann,2", "bob,1"]);
}

#[test]
fn statements_and_loads_go_on_and_identical_records_keep_their_number() {
    let (rig, _) = Rig::of(&format!("key = 'id, unique()'\n{FIELDS}"));
    rig.execute("INSERT INTO t VALUES (1, 'ann', 0), (1, 'ann', 0), (2, 'bob', 0), (2, 'bob', 0)");
    let csv =
        (10..6000).fold("id,name,n\n".to_owned(), |csv, id| csv + &format!("{id},{:60},1\n", "x"));
    let meanwhile = once(|| {
        rig.execute("INSERT INTO t VALUES (1, 'ann', 0)");
        rig.execute("DELETE FROM t WHERE id = 2");
        let input = Input::from_bytes("more.csv", csv.clone(), Default::default());
        rig.db.load(Target::Table("t"), &input, &Default::default()).unwrap();
    });
    let next = design(&format!("key = 'name, unique()'\n{FIELDS}\ncopies.by_n = 'n'"));
    rig.db.rekey(&next, &consenting(), &meanwhile).unwrap();
    assert_eq!(rig.select("SELECT n, count(*) FROM t GROUP BY n"), ["0,3", "1,5990"]);
    rig.assert_whole();
}

#[test]
fn a_rekey_that_is_stopped_leaves_nothing() {
    let (rig, _) = people();
    rig.db.compact("t").unwrap();
    let before = rig.engine.counters().file_bytes;
    let stop = &rig.db.resources().stop;
    let watch = |progress: rowhouse_table::Progress| {
        stop.store(progress.stage == Stage::CatchingUp, Ordering::Relaxed)
    };
    assert_refused(rig.db.salt("t", 4, &consenting(), &watch), &["stopped"]);
    stop.store(false, Ordering::Relaxed);
    assert_eq!(
        (rig.engine.counters().file_bytes, rig.select("SELECT id FROM t").len()),
        (before, 2)
    );
    assert_eq!(rig.db.tables().unwrap()[0].key.as_deref(), Some("id"));
}

#[test]
fn keep_old_leaves_the_table_as_it_was_at_the_end() {
    let (rig, by_id) = people();
    let mut options = consenting();
    options.keep_old = true;
    rig.db
        .salt("t", 4, &options, &once(|| rig.mutate(put(&by_id, &person(3, "cy"))).unwrap()))
        .unwrap();
    assert_refused(rig.db.salt("t", 8, &options, &|_| {}), &["`t_before_rekey` already"]);
    rig.db.store().clone_snapshot("t_before_rekey", &"old".parse().unwrap()).unwrap();
    assert_eq!(rig.select("SELECT name FROM old"), ["ann", "bob", "cy"]);
    let keys = Vec::from_iter(rig.db.tables().unwrap().into_iter().filter_map(|table| table.key));
    assert_eq!(keys, ["id", "salt(4), id"]);
}

#[test]
fn a_salt_keeps_scans_regions_and_deleted_history() {
    let rig = Rig::new();
    let store = rig.db.store();
    let family = FamilyDescriptor::new("d").with_versions(9).with("KEEP_DELETED_CELLS", true);
    store.create_table(&TableDescriptor::new(t()).with_family(family), &["m".into()]).unwrap();
    for row in ["a", "b", "x", "y"] {
        rig.mutate(
            Mutation::new(row)
                .put("d", "q", "1")
                .at(1)
                .put("d", "q", "2")
                .at(2)
                .with_ttl_ms(1 << 50),
        )
        .unwrap();
    }
    rig.mutate(Mutation::new("a").delete_row().at(5)).unwrap();
    let regions =
        || Vec::from_iter(store.regions(&t()).unwrap().into_iter().map(|it| (it.range, it.id)));
    let before = regions();
    let mut scanner = store.scan(&t(), Scan::default()).unwrap();
    let mut rows = Vec::new();
    scanner.next(Budget::rows(1), &mut rows).unwrap();

    rig.db
        .salt(
            "t",
            4,
            &consenting(),
            &once(|| rig.mutate(Mutation::new("x").delete_row().at(5)).unwrap()),
        )
        .unwrap();
    scanner.next(Budget::UNLIMITED, &mut rows).unwrap();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row.key)), ["b", "x", "y"]);
    let past = Scan::new(
        KeyRange::all(),
        Selection::all().versions(9).during(TimeRange::new(0, 4).unwrap()),
    );
    let versions =
        Vec::from_iter(store.scan_all(&t(), past).unwrap().iter().map(|row| row.cells.len()));
    assert_eq!((versions, store.scan_all(&t(), Scan::default()).unwrap().len()), (vec![2; 4], 2));
    assert_eq!((regions(), rig.engine.regions(&t()).unwrap().len()), (before, 4));

    store.split_at(&t(), b"c").and_then(|()| store.merge_regions(&t(), &[b"c", b"m"])).unwrap();
    assert_eq!(Vec::from_iter(regions().into_iter().map(|(range, _)| range.start)), ["", "c"]);
}

#[test]
fn a_design_for_a_salted_table_must_have_its_salt() {
    let rig = Rig::new();
    rig.db
        .store()
        .create_table(&TableDescriptor::new(t()).with_family(FamilyDescriptor::new("d")), &[])
        .unwrap();
    rig.mutate(Mutation::new("ann").put("d", "v", "1")).unwrap();
    rig.db.salt("t", 4, &consenting(), &|_| {}).unwrap();
    let fields = "fields = { name = 'text', v = 'text' }";
    assert_refused(
        rig.db.apply(&design(&format!("key = 'name'\n{fields}"))),
        &["describe t", "salt(4)"],
    );
    rig.db
        .apply(&design(&format!("key = 'salt(4), name'\nclient_key = 'name'\n{fields}")))
        .unwrap();
    rig.db.salt("t", 0, &consenting(), &|_| {}).unwrap();
    assert_eq!(rig.select("SELECT v FROM t WHERE name = 'ann'"), ["1"]);
    assert!(rig.engine.get(&t(), b"ann", &Selection::all()).unwrap().is_some());
}

#[test]
fn an_old_table_comes_back_with_its_copies_but_no_old_period_under_a_new_key() {
    let mut options = consenting();
    options.keep_old = true;
    let (rig, _) = Rig::of(&format!("key = 'id'\n{FIELDS}\ncopies.old = 'n'"));
    rig.execute("INSERT INTO t VALUES (1, 'ann', 0)");
    let next = design(&format!("key = 'name'\n{FIELDS}\ncopies.new = 'id'"));
    rig.db.rekey(&next, &options, &|_| {}).unwrap();
    rig.execute("INSERT INTO t VALUES (2, 'bob', 0)");
    let store = rig.db.store();
    assert_refused(store.restore_snapshot("t_before_rekey"), &["disable"]);
    store.disable_table(&t()).and_then(|()| store.restore_snapshot("t_before_rekey")).unwrap();
    store.enable_table(&t()).unwrap();
    let names = Vec::from_iter(rig.db.tables().unwrap().into_iter().map(|it| it.name.to_string()));
    assert_eq!(names, ["t", "t__old"]);
    assert_eq!(rig.select("SELECT name FROM t WHERE n = 0"), ["ann"]);
    rig.assert_whole();

    let daily = "fields = { day = 'date', id = 'int' }\ntable_per = 'day(day)'";
    let (rig, _) = Rig::of(&format!("key = 'day, id'\n{daily}"));
    rig.execute("INSERT INTO t VALUES ('2018-06-12', 1)");
    rig.clock.advance(1);
    let done =
        rig.db.as_ref().rekey(&design(&format!("key = 'id, day'\n{daily}")), &options, &|_| {});
    assert_eq!(done.unwrap().snapshots, ["t_before_rekey", "t__20180612_before_rekey"]);
    let (store, period) = (rig.db.store(), "t__20180612".parse().unwrap());
    store.disable_table(&period).unwrap();
    assert_refused(store.restore_snapshot("t__20180612_before_rekey"), &["drop t, clone"]);
    store.disable_table(&t()).and_then(|()| store.drop_table(&t())).unwrap();
    store.clone_snapshot("t_before_rekey", &t()).unwrap();
    store.clone_snapshot("t__20180612_before_rekey", &period).unwrap();
    assert_eq!(rig.select("SELECT id FROM t"), ["1"]);
}

#[test]
fn a_new_field_takes_what_clients_have_put_in_its_column_if_that_fits() {
    for copies in ["", "copies.by_name = 'name'"] {
        let (rig, by_id) = Rig::of(&format!("key = 'id'\n{FIELDS}\n{copies}"));
        let aged = |id, age: &[u8]| put(&by_id, &person(id, "ann")).put("d", "age", age.to_vec());
        rig.mutate(aged(1, &7i64.to_be_bytes())).unwrap();
        let fields = FIELDS.replace(" }", ", age = 'int' }");
        let wider = design(&format!("key = 'id'\n{fields}\n{copies}"));
        let apply = |watch| rig.db.as_ref().apply(&wider, Consent::Withheld, watch);
        let garble = once(|| rig.mutate(aged(2, b"seven")).unwrap());
        assert_refused(apply(&garble), &["with the new fields", "`age`"]);
        assert_refused(apply(&|_| {}), &["with the new fields", "`age`"]);
        rig.execute("DELETE FROM t WHERE id = 2");
        apply(&|_| {}).unwrap();
        assert_eq!(rig.select("SELECT id, age FROM t WHERE name = 'ann'"), ["1,7"]);
        rig.assert_whole();
    }
}

#[test]
fn clients_are_asked_for_before_their_keys_or_columns_change() {
    let (rig, _) = people();
    let mut options = RekeyOptions::default();
    (options.has_clients, options.consent) = (true, Consent::DryRun);
    let breaks = |options: &RekeyOptions, settings: String| {
        rig.db.as_ref().rekey(&design(&settings), options, &|_| {}).unwrap().breaks_clients
    };
    assert!(!breaks(&options, format!("key = 'salt(2), id'\nclient_key = 'id'\n{FIELDS}")));
    assert!(breaks(&options, format!("key = 'name'\n{FIELDS}")));
    assert!(breaks(
        &options,
        format!("key = 'id'\n{}", FIELDS.replace("n = 'int'", "n = 'int32'"))
    ));
    options.renamed = vec![("name".into(), "title".into())];
    assert!(breaks(&options, format!("key = 'id'\n{}", FIELDS.replace("name", "title"))));
}
