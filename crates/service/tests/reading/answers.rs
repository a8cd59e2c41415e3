//! Answers where buckets, descending order and text of varying length meet, and those that SQLite
//! cannot vouch for.

use crate::Fixture;

#[test]
fn a_hash_with_its_top_bit_set_hides_no_row() {
    // Java's hash code of the first name is the lowest int, whose absolute value is negative.
    let names =
        ["polygenelubricants".to_owned()].into_iter().chain((0..50).map(|i| format!("name{i}")));
    for key in ["salt(7), k", "java_bucket(10, k), k"] {
        let table = Fixture::new(key, "k = 'text'", "", names.clone());
        assert_eq!(table.rows("SELECT count(*) FROM t WHERE k > ''"), ["51"]);
        names.clone().for_each(|name| {
            assert_eq!(table.rows(&format!("SELECT k FROM t WHERE k = '{name}'")), [name])
        });
    }
}

#[test]
fn a_limit_applies_after_the_buckets_are_merged() {
    let table = Fixture::new("salt(6), id", "id = 'int'", "", 1..=40);
    assert_eq!(table.rows("SELECT id FROM t ORDER BY id DESC LIMIT 3"), ["40", "39", "38"]);
}

#[test]
fn descending_text_puts_a_prefix_after_what_it_starts() {
    let table = Fixture::new(
        "desc(name), n",
        "name = 'text', n = 'int'",
        "",
        ["m,1", "ma,1", "map,1", "n,1"],
    );
    assert_eq!(table.rows("SELECT name FROM t"), ["n", "map", "ma", "m"]);
    assert_eq!(table.rows("SELECT name FROM t WHERE name IN ('m', 'map')"), ["map", "m"]);
}

#[test]
fn a_prefix_finds_every_ending_in_both_directions() {
    let table = Fixture::new(
        "k",
        "k = 'text'",
        "",
        ["ka", "kb", "kb1", "kb2", "kc", "web-a", "web-zone", "web-東", "web."],
    );
    assert_eq!(table.rows("SELECT k FROM t WHERE k LIKE 'web-%'"), ["web-a", "web-zone", "web-東"]);
    assert_eq!(
        table.rows("SELECT k FROM t WHERE k LIKE 'kb%' ORDER BY k DESC"),
        ["kb2", "kb1", "kb"]
    );
    assert_eq!(table.cost("SELECT k FROM t WHERE k LIKE 'kb%' ORDER BY k DESC"), (3, 3));
    assert!(table.rows("SELECT k FROM t WHERE k LIKE 'KB%'").is_empty());
}

#[test]
fn negative_numbers_come_first_under_every_encoding() {
    for (key, settings) in
        [("n", ""), ("java(n)", ""), ("max_minus(n)", ""), ("n", "layout = 'text'")]
    {
        let table = Fixture::new(key, "n = 'int'", settings, [900, 6, 0, -1, -300]);
        assert_eq!(table.rows("SELECT n FROM t WHERE n < 7 ORDER BY n"), ["-300", "-1", "0", "6"]);
    }
}

#[test]
fn decimals_are_exact() {
    let table = Fixture::new(
        "p",
        "p = 'decimal(2)'",
        "",
        ["0.1", "0.2", "123456789012345678901234567890.01"],
    );
    assert_eq!(
        table.rows("SELECT sum(p), sum(p * 3), sum(p) = 0.3 FROM t WHERE p < 1"),
        ["0.30,0.90,1"]
    );
    assert_eq!(
        table.rows("SELECT p + 0.001 FROM t WHERE p > 123456789012345678901234567890"),
        ["123456789012345678901234567890.011"]
    );
    assert!(table.try_run("SELECT p * p FROM t").unwrap_err().to_string().contains("38 digits"));
}

#[test]
fn an_integer_sum_that_overflows_is_an_error() {
    let table = Fixture::new("n", "n = 'int'", "", [i64::MAX, 1]);
    assert!(
        table.try_run("SELECT sum(n) FROM t").unwrap_err().to_string().contains("integer overflow")
    );
}

#[test]
fn times_are_read_and_printed_in_the_zone_of_their_field() {
    let fields = "time = { type = 'datetime', format = '%Y%m%d%H%M', zone = 'Asia/Shanghai' }";
    let table = Fixture::new("time", fields, "", ["201806112359", "201806120000", "201807010000"]);
    let times = |condition| table.rows(&format!("SELECT time FROM t WHERE {condition}"));
    for condition in [
        "day(time) = '2018-06-12'",
        "time = '2018-06-12'",
        "time = '2018-06-11T16:00:00Z'",
        "time = 201806120000",
        "time > '2018-06-11 23:59' AND month(time) = '2018-06' AND year(time) = 2018",
    ] {
        assert_eq!(times(condition), ["2018-06-12T00:00:00+08:00"], "{condition}");
    }
    assert_eq!(
        table.rows("SELECT month(time) m, count(*) FROM t GROUP BY m HAVING m < '2018-06-02'"),
        ["2018-06,2"]
    );
}

#[test]
fn the_two_minutes_of_a_clock_change_have_keys_of_their_own() {
    let times = ["2018-11-04T01:30:00-04:00", "2018-11-04T01:30:00-05:00"];
    let table = Fixture::new(
        "minute(time)",
        "time = { type = 'datetime', zone = 'America/New_York' }",
        "",
        times,
    );
    assert_eq!(
        table.rows("SELECT time FROM t WHERE minute(time) = '2018-11-04T01:30' ORDER BY time"),
        times
    );
}

#[test]
fn digits_take_a_number_as_their_own() {
    let table = Fixture::new("code", "code = 'digits(3)'", "", ["007", "070"]);
    assert_eq!(table.rows("SELECT code FROM t WHERE code = 7"), ["007"]);
    assert_eq!(table.rows("SELECT count(*) FROM t WHERE code < 1000"), ["2"]);
}

#[test]
fn a_field_outside_the_groups_is_given_only_where_it_is_decided() {
    let table = Fixture::new(
        "salt(4), id",
        "id = 'int', team = 'text', score = 'int'",
        "",
        ["1,a,5", "2,a,9", "3,b,"],
    );
    assert_eq!(table.rows("SELECT team, id, max(score) FROM t GROUP BY team"), ["a,2,9", "b,3,"]);
    assert_eq!(table.rows("SELECT team, count(*) FROM t WHERE id < 3"), ["a,2"]);
    assert!(
        table
            .try_run("SELECT id, count(*) FROM t")
            .unwrap_err()
            .to_string()
            .contains("add it to GROUP BY")
    );
}

#[test]
fn an_alias_comes_before_a_field_only_in_order_by() {
    let table = Fixture::new("a", "a = 'int', b = 'int'", "", ["1,9", "2,8", "3,7"]);
    assert_eq!(
        table.rows("SELECT b AS a, a + b AS total FROM t WHERE a < 3 AND total = 10 ORDER BY a"),
        ["8,10", "9,10"]
    );
}

#[test]
fn threads_share_out_a_large_grouping_without_losing_a_record() {
    let lines = (0..60_000).map(|i| format!("{i},{}", i % 3));
    let mut table = Fixture::new("id", "id = 'int', kind = 'int'", "", lines);
    let mut resources = table.0.resources().clone();
    resources.threads = 3;
    table.0 = table.0.with_resources(resources);
    let sql = "SELECT kind, count(*), sum(id), avg(id * 1.0), count(DISTINCT id / 6), max(id), id FROM t GROUP BY kind";
    assert_eq!(table.rows(sql)[2], "2,20000,600010000,30000.5,10000,59999,59999");
    assert_eq!(table.cost(sql), (60_000, 3));
}
