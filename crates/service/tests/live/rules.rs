//! What a design asks of a raw write, and makes of it.

use rowhouse_design::DesignExt;
use rowhouse_model::*;
use rowhouse_types::{DAY_MS, Value};

use crate::{NOW, Rig, assert_refused, design, key_of, put, t};

const ORDERS: &str = "key = 'salt(4), id'
    fields = { id = 'int', state = { type = 'text', values = ['new', 'paid'] }, total = 'int32' }
    copies.by_state = 'state'";

fn order(id: i64, state: &str) -> [Value<'_>; 3] {
    [id.into(), state.into(), 5.into()]
}

fn rows(rig: &Rig, table: &str) -> Vec<Row> {
    rig.db.store().scan_all(&table.parse().unwrap(), Scan::default()).unwrap()
}

#[test]
fn what_does_not_fit_is_refused_by_its_part_and_changes_nothing() {
    let (rig, orders) = Rig::of(ORDERS);
    rig.mutate(put(&orders, &order(1, "new"))).unwrap();
    let row = || Mutation::new(key_of(&orders, &order(1, "new")).row);
    let mut wrong_salt = put(&orders, &order(2, "new"));
    wrong_salt.row = [&[wrong_salt.row[0] ^ 1], &wrong_salt.row[1..]].concat().into();
    for (mutation, part) in [
        (wrong_salt, "`salt(4)`"),
        (Mutation::new("short").put("d", "state", "new"), "`id`"),
        (row().put("d", "total", "12345"), "`total`"),
        (row().put("d", "state", "lost"), "`state`"),
        (row().append("d", "state", "er"), "`state`"),
        (
            row().delete_column("d", "total").delete_column("d", "state").put("d", "x", "1"),
            "`by_state`",
        ),
        (put(&orders, &[3.into(), Value::Missing, 1.into()]), "`by_state`"),
    ] {
        let batch =
            Batch::default().mutate(&t(), put(&orders, &order(9, "paid"))).mutate(&t(), mutation);
        assert_refused(rig.db.store().write(&batch), &["does not fit", part]);
    }
    assert_eq!(rig.select("SELECT * FROM t WHERE state >= 'a'"), ["1,new,5"]);
    assert_refused(
        rig.db.store().mutate(&"t__by_state".parse().unwrap(), row().delete_row()),
        &["is a copy"],
    );
    rig.assert_whole();
}

#[test]
fn a_record_under_unique_stays_under_the_digest_of_its_values() {
    let (rig, log) = Rig::of("key = 'host, unique()'\nfields = { host = 'text', line = 'text' }");
    let record = ["a".into(), "x".into()];
    rig.mutate(put(&log, &record)).unwrap();
    let row = || Mutation::new(key_of(&log, &record).row);
    assert_refused(
        rig.mutate(row().put("d", "line", "y")),
        &["`unique()`", "delete its row and put"],
    );
    assert_refused(rig.mutate(row().append("d", "line", "y")), &["`unique()`"]);
    let moved = Batch::default()
        .mutate(&t(), row().delete_row())
        .mutate(&t(), put(&log, &["a".into(), "y".into()]));
    rig.db.store().write(&moved).unwrap();
    assert_eq!(rig.select("SELECT * FROM t"), ["a,y"]);
    rig.execute("DELETE FROM t WHERE line = 'y'");
    assert_eq!(rows(&rig, "t"), []);
}

#[test]
fn a_record_expires_at_one_moment_for_sql_and_raw_reads() {
    let settings = "key = 'id'\nfields = { id = 'int', at = 'datetime', v = 'text' }\nttl = '1d'\ntime_field = 'at'";
    let (rig, events) = Rig::of(&format!("{settings}\ncopies.by_v = 'v'"));
    let counts = || {
        [rig.select("SELECT id FROM t").len(), rows(&rig, "t").len(), rows(&rig, "t__by_v").len()]
    };
    let event = |id: i64, at| [id.into(), Value::DateTime(at), "x".into()];
    let retime = |id: i64, at| {
        rig.mutate(put(&events, &[id.into(), Value::DateTime(at), Value::Missing])).unwrap()
    };
    rig.mutate(put(&events, &event(0, NOW - DAY_MS))).unwrap();
    assert_eq!(counts(), [0; 3]);
    (1..4).for_each(|id| rig.mutate(put(&events, &event(id, NOW))).unwrap());
    rig.execute("INSERT INTO t VALUES (4, '2018-06-12', 'x')");
    retime(2, NOW + 1000);
    retime(3, NOW - 1000);
    rig.clock.advance(DAY_MS - 1001);
    for (wait, count) in [(0, 4), (1, 3), (999, 3), (1, 1), (999, 1), (1, 0)] {
        rig.clock.advance(wait);
        assert_eq!(counts(), [count; 3]);
        assert!(rows(&rig, "t").iter().all(|row| row.value("d", "v").is_some()));
    }
}

#[test]
fn older_versions_move_with_their_records_time() {
    let (rig, events) = Rig::of(
        "key = 'id'\nfields = { id = 'int', at = 'datetime', v = 'text' }\nttl = '1d'\n\
         time_field = 'at'\nfamilies.d.versions = 3",
    );
    let write = |at: Option<i64>, v: Value<'_>| {
        rig.mutate(put(&events, &[1.into(), at.map_or(Value::Missing, Value::DateTime), v]))
            .unwrap()
    };
    let history = || {
        let selection = Selection::all().column("d", "v").versions(9);
        let found = rig.db.store().scan_all(&t(), Scan::new(KeyRange::all(), selection)).unwrap();
        Vec::from_iter(found.into_iter().flat_map(|row| row.cells).map(|cell| cell.value))
    };
    write(Some(NOW), "a".into());
    ["b", "c", "d"].into_iter().for_each(|v| write(None, v.into()));
    write(Some(NOW - 9000), Value::Missing);
    assert_eq!(history(), ["d", "c", "b"]);
    write(Some(NOW + 9000), "e".into());
    rig.clock.advance(DAY_MS + 8999);
    assert_eq!(history(), ["e", "d", "c"]);
    rig.clock.advance(1);
    assert_eq!(rows(&rig, "t"), []);
}

#[test]
fn no_family_that_keeps_a_copied_record_alive_is_changed_by_hand() {
    let (rig, _) = Rig::of(ORDERS);
    let edit = |edit: &dyn Fn(TableDescriptor) -> TableDescriptor| {
        rig.db.store().edit_table(&t(), &|table| Ok(edit(table)))
    };
    let extra = || FamilyDescriptor::new("x");
    edit(&|table| table.with_family(extra())).unwrap();
    edit(&|table| table.with_family(extra().with("VERSIONS", 2))).unwrap();
    assert_refused(edit(&|table| table.without_family(b"x")), &["the family x"]);
    assert_refused(edit(&|table| table.with_family(extra().with("TTL", 5))), &["TTL"]);
}

#[test]
fn a_shortened_ttl_holds_for_raw_reads() {
    let settings = "key = 'at'\nfields = { at = 'date', v = 'text' }\ntime_field = 'at'";
    let (rig, _) = Rig::of(settings);
    rig.execute("INSERT INTO t VALUES ('2018-06-10', 'x')");
    rig.db.apply(&design(&format!("{settings}\nttl = '3d'"))).unwrap();
    assert_eq!(rows(&rig, "t").len(), 1);
    rig.clock.advance(DAY_MS);
    assert_eq!(rows(&rig, "t"), []);
}

#[test]
fn a_value_of_a_copys_key_may_expire_before_its_record() {
    let (rig, orders) = Rig::of(ORDERS);
    rig.mutate(put(&orders, &order(1, "new"))).unwrap();
    let row = || Mutation::new(key_of(&orders, &order(1, "new")).row);
    rig.mutate(row().put("d", "state", "paid").with_ttl_ms(1000)).unwrap();
    assert_eq!(rig.select("SELECT * FROM t WHERE state = 'paid'"), ["1,paid,5"]);
    rig.clock.advance(2000);
    assert_eq!(rows(&rig, "t__by_state"), []);
    rig.mutate(row().put("d", "total", 6i32.to_be_bytes())).unwrap();
    assert_eq!(rig.select("SELECT * FROM t ORDER BY state LIMIT 5"), ["1,,6"]);
    rig.assert_whole();
    rig.mutate(row().put("d", "state", "new")).unwrap();
    assert_eq!(rig.select("SELECT * FROM t WHERE state = 'new'"), ["1,new,6"]);
}

#[test]
fn the_current_and_the_next_period_are_made_ahead_and_any_other_when_it_is_written() {
    let (rig, days) = Rig::of(
        "key = 'md5(day)'\nfields = { day = 'date', v = 'text' }\ntable_per = 'day(day)'\ncopies.c = 'v'",
    );
    rig.db.as_ref().prepare_periods().unwrap();
    let names =
        || Vec::from_iter(rig.db.tables().unwrap().iter().map(|table| table.name.to_string()));
    assert_eq!(names(), ["t", "t__20180612", "t__20180613", "t__c__20180612", "t__c__20180613"]);
    let record = [Value::Date(17_000), "x".into()];
    let row = || Mutation::new(key_of(&days, &record).row);
    assert_refused(rig.mutate(row().put("d", "v", "y")), &["no period", "`day`"]);
    assert_refused(rig.mutate(put(&days, &record).put("d", "v", vec![0xff])), &["`v`"]);
    assert_eq!(names().len(), 5);
    rig.mutate(put(&days, &record)).and_then(|()| rig.mutate(row().put("d", "v", "y"))).unwrap();
    assert_eq!(
        (names().len(), rig.select("SELECT * FROM t WHERE v = 'y'")),
        (7, vec!["17000,y".to_owned()])
    );
    assert_eq!([rows(&rig, "t").len(), rows(&rig, "t__c").len()], [1, 1]);
    assert_refused(rig.db.store().snapshot("empty", &t(), None), &["a table for each period"]);
    let widen = |table: TableDescriptor| Ok(table.with_family(FamilyDescriptor::new("x")));
    assert_refused(
        rig.db.store().edit_table(&t(), &widen),
        &["all its periods", "`rowhouse apply`"],
    );
    assert_refused(
        rig.db.store().mutate(&"t__20180612".parse().unwrap(), put(&days, &record)),
        &["another period"],
    );
}

#[test]
fn misfits_are_listed_and_moved_aside_with_their_versions() {
    let (rig, orders) = Rig::of(&format!("{ORDERS}\nfamilies.d.versions = 2"));
    (1..3).for_each(|id| rig.mutate(put(&orders, &order(id, "new"))).unwrap());
    let unguarded = rig.db.store().trusted().unwrap();
    let stale = Mutation::new("stale").put("d", "state", "a").at(1).put("d", "state", "b").at(2);
    let garbled = Mutation::new(key_of(&orders, &order(2, "new")).row).put("d", "total", "five!");
    unguarded.write(&Batch::default().mutate(&t(), stale).mutate(&t(), garbled)).unwrap();
    let found = rig.db.verify_copies("t", false, &|_| {}).unwrap().misfits;
    assert!(
        found.count == 2
            && found.examples.concat().contains("the row stale")
            && found.moved_to.is_empty()
    );

    assert_eq!(
        rig.db.verify_copies("t", true, &|_| {}).unwrap().misfits.moved_to,
        ["t_misfits".parse().unwrap()]
    );
    rig.assert_whole();
    assert_eq!(rig.select("SELECT count(*) FROM t"), ["1"]);
    let aside = unguarded
        .get(&"t_misfits".parse().unwrap(), b"stale", &Selection::all().versions(9))
        .unwrap();
    assert_eq!((aside.unwrap().cells.len(), rows(&rig, "t_misfits").len()), (2, 2));
}

#[test]
fn a_hand_built_table_keeps_taking_other_rows_which_its_design_may_ignore() {
    for key in ["salt(2), id, n", "salt(2), id | n"] {
        let rig = Rig::new();
        rig.db
            .store()
            .create_table(&TableDescriptor::new(t()).with_family(FamilyDescriptor::new("d")), &[])
            .unwrap();
        let settings = format!(
            "key = '{key}'\nfields = {{ id = 'int', n = 'int', v = 'int' }}\ncopies.by_v = 'v'"
        );
        let plain = design(&settings);
        rig.db.apply(&plain).unwrap();
        let record = |n: i64| put(&plain, &[1.into(), n.into(), 7.into()]);
        let mut garbled = record(2);
        garbled.changes[0].op = Op::Put("seven".into());
        let mut misplaced = record(4);
        misplaced.row = [&[misplaced.row[0] ^ 1], &misplaced.row[1..]].concat().into();
        for mutation in
            [record(1), garbled, record(3), misplaced, Mutation::new("config").put("d", "q", "1")]
        {
            rig.mutate(mutation).unwrap();
        }
        let found = rig.db.verify_copies("t", true, &|_| {}).unwrap().misfits;
        assert!(found.count == 3 && found.moved_to.is_empty(), "{found:?}");

        rig.db.apply(&design(&format!("other_rows = 'ignore'\n{settings}"))).unwrap();
        for sql in
            ["SELECT n FROM t", "SELECT n FROM t WHERE v = 7", "SELECT n FROM t WHERE id = 1"]
        {
            assert_eq!(rig.select(sql), ["1", "3"], "{sql}");
        }
        assert!(rig.db.verify_copies("t", false, &|_| {}).unwrap().agree());
        assert!(rig.db.table("t").unwrap().design().main().ignores_misfits());
    }
}

#[test]
fn a_client_key_must_be_the_key_behind_a_bucket_that_follows_from_it() {
    let parse = |key: &str, client_key: &str| {
        let fields = "fields = { host = 'text', time = 'datetime' }";
        rowhouse_design::Design::parse(&format!(
            "table = 't'\nkey = '{key}'\nclient_key = '{client_key}'\n{fields}"
        ))
    };
    parse("bucket(4, day(time)), minute(time), host", "minute( time ),host").unwrap();
    assert_refused(parse("salt(4), host, time", "time, host"), &["behind one salt"]);
    assert_refused(parse("random(4), host", "host"), &["behind one salt"]);
    assert_refused(parse("bucket(4, host), md5(host)", "md5(host)"), &["cannot be worked out"]);
}
