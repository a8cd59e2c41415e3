//! How much is read, and from where.

use std::ops::ControlFlow;

use rowhouse_design::ranges::Access;
use rowhouse_sql::{ExplanationExt, Statement};

use crate::Fixture;

/// Twenty users with a record every six hours through the first quarter of 2018.
fn visits(key: &str, settings: &str) -> Fixture {
    let line =
        |i: i64| format!("u{},{},p{},{i}", i % 20, 1_514_764_800 + i / 20 * 21_600, i % 1000);
    Fixture::new(
        key,
        "user = 'text', time = { type = 'datetime', format = 'unix' }, page = 'text', n = 'int'",
        settings,
        (0..7200).map(line),
    )
}

#[test]
fn a_salt_leaves_a_range_a_range() {
    let table = Fixture::new("salt(8), id", "id = 'int'", "", 0..10_000);
    assert_eq!(table.cost("SELECT id FROM t WHERE id >= 100 AND id < 110"), (10, 10));
    assert_eq!(table.cost("SELECT id FROM t WHERE id IN (5, 6, 7, 9000)"), (4, 4));
    assert_eq!(table.plan("SELECT id FROM t WHERE id IN (5, 6, 7, 9000)").access, Access::Get);
    assert_eq!(table.cost("SELECT id FROM t LIMIT 3 OFFSET 2"), (5, 3));
}

#[test]
fn a_limit_in_key_order_reads_about_what_it_returns() {
    let newest = "SELECT * FROM t WHERE user = 'u7' ORDER BY time DESC LIMIT 10";
    for (key, settings, most) in [
        ("bucket(4, user), user, desc(time)", "", 10),
        ("user, time", "", 10),
        ("user, desc(minute(time))", "", 11),
        ("user, desc(day(time)), n", "", 16),
        ("salt(4), user, time", "", 18),
        ("user | desc(time)", "", 11),
        ("user, time", "table_per = 'month(time)'", 10),
        ("user, desc(second(time))", "layout = 'text'", 11),
    ] {
        let (read, returned) = visits(key, settings).cost(newest);
        assert!(read <= most && returned == 10, "{key}: {read}");
    }
}

#[test]
fn a_lone_max_reads_one_row() {
    assert_eq!(visits("user, time", "").cost("SELECT max(time) FROM t WHERE user = 'u7'"), (1, 1));
}

#[test]
fn a_scan_seeks_over_an_open_leading_part() {
    let table = visits("user, time", "");
    for order in ["", " ORDER BY user DESC"] {
        let sql = format!("SELECT * FROM t WHERE day(time) = '2018-02-01'{order}");
        let (read, returned) = table.cost(&sql);
        assert!(read <= 80 + 2 * 20 && returned == 80, "{read}");
        assert_eq!(table.plan(&sql).access, Access::Skip);
    }
}

#[test]
fn a_skip_scan_over_many_values_still_finds_every_record() {
    let lines =
        (0..20_000).map(|i| format!("{},{}", if i < 15_000 { i } else { i / 100 * 100 }, i % 100));
    let table = Fixture::new("a, b", "a = 'int', b = 'int'", "", lines);
    for order in ["", " ORDER BY a DESC"] {
        let (read, returned) = table.cost(&format!("SELECT * FROM t WHERE b = 7{order}"));
        assert!(read <= 20_000 && returned == 200, "{read} {returned}");
    }
}

#[test]
fn a_wide_row_is_read_only_where_its_qualifiers_match() {
    let table = visits("user, month(time) | time", "");
    assert_eq!(
        table.cost("SELECT * FROM t WHERE user = 'u7' AND day(time) = '2018-02-01'"),
        (4, 4)
    );
}

#[test]
fn the_cheapest_copy_is_read() {
    let table =
        visits("user, time", "[copies]\nby_page = 'page'\nby_n = { key = 'n', fields = [] }");
    for (sql, name, cost) in [
        ("SELECT * FROM t WHERE user = 'u7' AND page > 'p1'", "t", (360, 360)),
        ("SELECT * FROM t WHERE page = 'p7'", "t__by_page", (8, 8)),
        ("SELECT * FROM t WHERE user = 'u7' AND page = 'p7'", "t__by_page", (8, 8)),
        ("SELECT user, time FROM t WHERE n BETWEEN 10 AND 14", "t__by_n", (5, 5)),
        ("SELECT page FROM t WHERE n BETWEEN 10 AND 14", "t__by_n", (10, 5)),
        ("SELECT page FROM t ORDER BY n DESC LIMIT 3", "t__by_n", (6, 3)),
        ("SELECT page FROM t WHERE n > 10", "t", (7200, 7189)),
        ("SELECT count(*) FROM t", "t", (7200, 1)),
    ] {
        assert_eq!((table.plan(sql).table.as_str(), table.cost(sql)), (name, cost), "{sql}");
    }
}

#[test]
fn of_two_skip_scans_the_one_with_fewer_seeks_is_taken() {
    let fields = "plane = 'int', port = 'int', n = 'int', v = 'text'";
    let line = |n: u64| format!("{},{},{n},{}", n % 2000, n % 3, n.pow(4));
    for (key, copy, read) in [("plane, n", "port, n", "t__c"), ("port, n", "plane, n", "t")] {
        let table =
            Fixture::new(key, fields, &format!("copies.c = '{copy}'"), (0..60_000).map(line));
        let sql = "SELECT * FROM t WHERE n BETWEEN 500 AND 509";
        assert_eq!(table.plan(sql).table.as_str(), read);
        assert!(table.cost(sql).0 < 100);
    }
}

#[test]
fn periods_and_families_that_are_not_needed_are_not_read() {
    let table = visits("user, time", "table_per = 'month(time)'\nfamilies.x.fields = ['page']");
    let plan = table.plan("SELECT page FROM t WHERE month(time) = '2018-02' AND user = 'u7'");
    assert_eq!(plan.notes, ["Period tables: 1 of 3.", "Columns: x:page (1 of 2 families)."]);
    let json = plan.to_json();
    assert_eq!((&json["table"], &json["access"]), (&"t__201802".into(), &"ranges".into()));
    assert!(json["ranges"][0]["start"].as_str().unwrap().starts_with("u7\\x00"));
}

#[test]
fn results_stream_and_stop_when_the_sink_does() {
    let table = visits("salt(4), n", "");
    let query = table.0.query(&Statement::parse("SELECT * FROM t ORDER BY n").unwrap()).unwrap();
    let stats = query.run(|_| ControlFlow::Break(())).unwrap();
    assert!(stats.rows_returned == 1 && stats.rows_read < 100, "{stats}");
}
