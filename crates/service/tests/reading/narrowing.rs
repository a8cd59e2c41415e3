//! Keys narrow the scans under joins, subqueries and functions.

use crate::Fixture;

/// 100 hosts with 100 records each, one for each hour of 2020 from its start.
fn logs() -> Fixture {
    Fixture::of_script(
        "CREATE TABLE logs (host int, time timestamp(3), bytes int, PRIMARY KEY (host, time))
           WITH (key = 'salt(4), host, time');
         CREATE INDEX by_time ON logs (time);
         CREATE TABLE watched (host int, PRIMARY KEY (host));
         INSERT INTO watched VALUES (7), (70);
         INSERT INTO logs SELECT h, TIMESTAMP '2020-01-01' + n * interval '1 hour', n
           FROM generate_series(1, 100) h, generate_series(0, 99) n",
    )
}

#[test]
fn a_query_reads_about_what_it_needs() {
    let tables = logs();
    let wrong = [
        ("SELECT * FROM logs WHERE time > now() - interval '1 hour'", 0, 0),
        ("SELECT * FROM logs WHERE date_trunc('day', time) = '2020-01-05'", 400, 400),
        ("SELECT * FROM logs WHERE (host, time) > (7, '2020-01-05') ORDER BY host, time LIMIT 10", 10, 120),
        ("SELECT * FROM watched JOIN logs USING (host)", 200, 202),
        ("SELECT * FROM logs WHERE host IN (SELECT host FROM watched)", 200, 202),
        ("SELECT * FROM logs WHERE time = (SELECT time FROM logs ORDER BY time DESC LIMIT 1)", 100, 120),
        ("SELECT * FROM logs WHERE time = (SELECT max(time) FROM logs)", 100, 120),
        ("SELECT (SELECT bytes FROM logs WHERE host = w.host ORDER BY time DESC LIMIT 1) FROM watched w", 2, 20),
        ("SELECT (SELECT sum(bytes) FROM logs WHERE host = w.host) FROM watched w", 2, 202),
        ("SELECT upper('a') FROM (SELECT * FROM logs WHERE host = 7) s ORDER BY time LIMIT 3", 3, 20),
    ]
    .map(|(sql, returned, most)| (sql, tables.cost(sql), returned, most))
    .into_iter()
    .filter(|(_, cost, returned, most)| cost.0 > *most || cost.1 != *returned);
    assert_eq!(Vec::from_iter(wrong), []);
}

#[test]
fn a_plan_describes_each_table_that_is_read() {
    let sql =
        "SELECT (SELECT bytes FROM logs WHERE host = w.host ORDER BY time LIMIT 1) FROM watched w";
    let plan = logs().plan(sql);
    let reads =
        [&plan].into_iter().chain(&plan.others).map(|it| (it.table.as_str(), it.access.name()));
    assert_eq!(Vec::from_iter(reads), [("watched", "full"), ("logs", "ranges")]);
}
