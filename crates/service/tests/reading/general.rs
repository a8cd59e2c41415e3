//! Joins, subqueries, windows and functions. The answers are PostgreSQL's.

use crate::Fixture;

fn shop() -> Fixture {
    Fixture::of_script(
        "CREATE TABLE people (id int, name text, city text, PRIMARY KEY (id));
         CREATE TABLE orders (person int, n int, price numeric(8, 2), PRIMARY KEY (person, n));
         INSERT INTO people VALUES (1, 'Ann', 'Oslo'), (2, 'Bob', 'Oslo'), (3, 'Cy', NULL);
         INSERT INTO orders VALUES (1, 1, 9.04), (1, 2, 0.95), (1, 3, NULL), (2, 1, 20), (9, 1, 1), (9, 2, 2)",
    )
}

#[track_caller]
fn check(tables: &Fixture, cases: &[(&str, &str)]) {
    let outcome = |(sql, expected): &(&str, &str)| {
        let got = tables.try_run(sql).map_or_else(|error| error.to_string(), |it| it.0.join(" "));
        let is_right = expected.strip_prefix('!').map_or(got == *expected, |it| got.contains(it));
        (!is_right).then(|| format!("{sql}\n  gave {got}\n  not  {expected}\n"))
    };
    let wrong = String::from_iter(cases.iter().filter_map(outcome));
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn subqueries_of_every_shape() {
    check(
        &shop(),
        &[
            (
                "SELECT id, EXISTS (SELECT 1 FROM orders WHERE person = id) FROM people ORDER BY 1",
                "1,true 2,true 3,false",
            ),
            (
                "SELECT id, (SELECT price FROM orders WHERE person = id AND price > 0 ORDER BY n DESC LIMIT 1) FROM people ORDER BY 1",
                "1,0.95 2,20.00 3,",
            ),
            (
                "SELECT DISTINCT person, (SELECT name FROM people WHERE id = person) FROM orders ORDER BY 1",
                "1,Ann 2,Bob 9,",
            ),
            (
                "SELECT (SELECT n FROM orders WHERE person = id) FROM people WHERE id > 1 ORDER BY id",
                "1 ",
            ),
            ("SELECT (SELECT n FROM orders WHERE person = id) FROM people", "!several rows"),
            ("SELECT (SELECT n FROM orders)", "!several rows"),
            (
                "SELECT (SELECT count(*) FROM orders WHERE person < id) FROM people ORDER BY id",
                "0 3 4",
            ),
            (
                "SELECT (SELECT count(*) + 1 FROM orders WHERE person = id) FROM people ORDER BY id",
                "4 2 1",
            ),
            (
                "SELECT count(*) FROM people WHERE EXISTS (SELECT count(*) FROM orders WHERE person = id)",
                "3",
            ),
            (
                "SELECT id FROM people p WHERE EXISTS (SELECT 1 FROM orders o WHERE EXISTS (SELECT 1 FROM orders q WHERE q.person = p.id AND q.n > o.n))",
                "1",
            ),
            (
                "SELECT id FROM people ORDER BY (SELECT sum(price) FROM orders WHERE person = id) DESC",
                "2 1 3",
            ),
            ("SELECT sum((SELECT max(n) FROM orders WHERE person = id)) FROM people", "4"),
            (
                "SELECT city, (SELECT count(*) FROM people q WHERE q.city <> p.city OR q.city IS NULL) FROM people p GROUP BY city ORDER BY 1",
                ",1 Oslo,1",
            ),
            (
                "SELECT id, n FROM people, LATERAL (SELECT n FROM orders WHERE person = id ORDER BY n DESC LIMIT 2) o ORDER BY 1, 2",
                "1,2 1,3 2,1",
            ),
            (
                "SELECT id, n FROM people LEFT JOIN LATERAL (SELECT n FROM orders WHERE person = id ORDER BY n LIMIT 2) o ON n > id ORDER BY 1",
                "1,2 2, 3,",
            ),
            (
                "SELECT id, c FROM people, LATERAL (SELECT count(*) AS c FROM orders WHERE person = id) o ORDER BY 1",
                "1,3 2,1 3,0",
            ),
            (
                "SELECT id, n FROM people LEFT JOIN LATERAL (SELECT n FROM orders WHERE person = id AND n > 2) o ON true ORDER BY 1",
                "1,3 2, 3,",
            ),
        ],
    );
}

#[test]
fn a_missing_value_in_a_subquery_leaves_membership_unknown() {
    check(
        &shop(),
        &[
            ("SELECT id FROM people WHERE id NOT IN (SELECT price FROM orders)", ""),
            ("SELECT id FROM people WHERE id = 0 OR id NOT IN (SELECT price FROM orders)", ""),
            ("SELECT 1 WHERE 7 NOT IN (SELECT price FROM orders)", ""),
            (
                "SELECT id FROM people WHERE id NOT IN (SELECT price FROM orders WHERE person = id) ORDER BY 1",
                "2 3",
            ),
            ("SELECT id IN (SELECT price FROM orders) FROM people ORDER BY id", "true true "),
            (
                "SELECT id >= ALL (SELECT n FROM orders), id <> ANY (SELECT 1) FROM people ORDER BY id",
                "false,false false,true true,true",
            ),
            (
                "SELECT city = ALL (SELECT name FROM people WHERE false) FROM people WHERE id = 3",
                "true",
            ),
            ("SELECT id FROM people WHERE (id, id + 1) IN (SELECT person, n FROM orders)", "1"),
            (
                "SELECT (id, 20) NOT IN (SELECT person, price FROM orders) FROM people ORDER BY id",
                " false true",
            ),
            ("SELECT 1 WHERE (1, 2) IN (SELECT 1, 2, 3)", "!as many values"),
        ],
    );
}

#[test]
fn sets_and_distinct_rows() {
    check(
        &shop(),
        &[
            ("SELECT person FROM orders EXCEPT ALL SELECT id FROM people ORDER BY 1", "1 1 9 9"),
            (
                "SELECT person FROM orders INTERSECT ALL SELECT n FROM orders WHERE person > 1 ORDER BY 1",
                "1 1 2",
            ),
            ("SELECT person FROM orders EXCEPT SELECT id FROM people", "9"),
            (
                "SELECT DISTINCT n, person FROM orders ORDER BY n, person DESC",
                "1,9 1,2 1,1 2,9 2,1 3,1",
            ),
            ("SELECT id FROM people WHERE rank() OVER (ORDER BY id) = 1", "!in a subquery"),
        ],
    );
}

#[test]
fn numbers_and_text() {
    check(
        &shop(),
        &[
            (
                "SELECT round(price, 1), ceil(round(price, 1)), trunc(price), floor(-price) FROM orders WHERE person = 1 ORDER BY n",
                "9.0,9,9,-10 1.0,1,0,-1 ,,,",
            ),
            (
                "SELECT round(1.005, 2), round(1250, -2), round(2.5, 400), round(1e300, -2) = 1e300, trunc(7), sign(-0.5), mod(7, 4)",
                "1.01,1300,2.5,true,7,-1,3",
            ),
            (
                "SELECT percentile_cont(0.9) WITHIN GROUP (ORDER BY x) FROM generate_series(1, 1000) x",
                "900.1",
            ),
            (
                "SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY price DESC), mode() WITHIN GROUP (ORDER BY person) FILTER (WHERE n < 3) FROM orders",
                "2.00,1",
            ),
            ("SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY n) FROM orders WHERE n > 9", ""),
            (
                "SELECT '/a/1' SIMILAR TO '/a/%', 'ab' SIMILAR TO 'a', 'a.' SIMILAR TO '(a|b).', 'ax' SIMILAR TO 'a.'",
                "true,false,true,false",
            ),
            ("SELECT md5('a')", "0cc175b9c0f1b6a831c399e269772661"),
            ("SELECT 9223372036854775807 + abs(id) FROM people", "!overflow"),
        ],
    );
}

#[test]
fn days_are_those_of_the_zone() {
    let fields = "id = 'int', time = { type = 'datetime', zone = 'America/New_York' }";
    let times = ["1,2024-11-04 01:30:00", "2,2024-03-09 02:30:00", "3,2024-01-31 12:00:07.250"];
    check(
        &Fixture::new("id", fields, "", times),
        &[
            ("SELECT time - interval '1 day' FROM t WHERE id = 1", "2024-11-03T01:30:00-05:00"),
            (
                "SELECT time + interval '1 day', time + interval '24 hours' FROM t WHERE id = 2",
                "2024-03-10T03:30:00-04:00,2024-03-10T03:30:00-04:00",
            ),
            (
                "SELECT time + interval '1 month', extract(second FROM time) FROM t WHERE id = 3",
                "2024-02-29T12:00:07.250-05:00,7.25",
            ),
            (
                "SELECT id * interval '1 hour', interval '1 month' / 4 FROM t WHERE id = 3",
                "03:00:00,7 days 12:00:00",
            ),
            (
                "SELECT date_trunc('day', time), time::date - id FROM t WHERE id = 1",
                "2024-11-04T00:00:00-05:00,2024-11-03",
            ),
            (
                "SELECT extract(epoch FROM d), extract(day FROM d), extract(hour FROM d), extract(second FROM d) \
                 FROM (SELECT time - TIMESTAMPTZ '2024-01-27 14:00:00Z' AS d FROM t WHERE id = 3) s",
                "356407.25,4,3,7.25",
            ),
            ("SELECT extract(epoch FROM interval '1 year 1 month 0.5 seconds')", "34149600.5"),
            ("SELECT array_agg(id) FROM t", "!cannot be an array"),
            ("SELECT time + interval '9000 years' FROM t", "!outside the years"),
            (
                "SELECT count(*) OVER (ORDER BY time RANGE interval '1 day' PRECEDING) FROM t",
                "1 1 1",
            ),
        ],
    );
}

#[test]
fn no_statement_reaches_a_file_or_a_setting() {
    let (tables, folder) = (shop(), tempfile::tempdir().unwrap());
    let (old, new) = (folder.path().join("old.csv"), folder.path().join("new.csv"));
    std::fs::write(&old, "a\n1\n").unwrap();
    let (old, new) = (old.display(), new.display());
    for sql in [
        format!("COPY people TO '{new}'"),
        format!("COPY (SELECT 1) TO '{new}'"),
        format!("CREATE EXTERNAL TABLE e STORED AS CSV LOCATION '{old}'"),
        format!("SELECT * FROM '{old}'"),
        format!("SELECT * FROM \"{old}\""),
        format!("SELECT * FROM read_csv('{old}')"),
        "SET datafusion.execution.batch_size = 1".into(),
        "SELECT * FROM information_schema.df_settings".into(),
    ] {
        assert!(tables.try_run(&sql).is_err() && tables.execute(&sql).is_err(), "{sql}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn the_parser_is_bounded_and_binds_as_postgresql_does() {
    let unclosed = format!("SELECT {}1", "CAST(".repeat(40));
    let nested_type = format!("SELECT 1::{}int", "array<".repeat(3000));
    check(
        &shop(),
        &[
            ("SELECT id FROM people WHERE city IS DISTINCT FROM 'Oslo' AND id > 1", "3"),
            (
                "SELECT id FROM people WHERE city IS NOT DISTINCT FROM 'Oslo' AND id > 1 OR id = 3 ORDER BY 1",
                "2 3",
            ),
            ("SELECT id FROM people WHERE city ISNULL", "3"),
            ("SELECT id FROM people WHERE id = ANY('{1, 3}') AND name <> ALL('{Ann}')", "3"),
            ("SELECT 2^3, -2^2 * 3, -(2^2), 1_000", "8.0,12.0,-4.0,1000"),
            ("SELECT interval '1 day 02:00:00', '-01:30'::interval", "1 day 02:00:00,-01:30:00"),
            (r"SELECT E'a\tb' = 'a' || chr(9) || $$b$$, '\x00ff'::bytea = X'00FF'", "true,true"),
            (&unclosed, "!expected AS"),
            (&nested_type, "!nested too deeply"),
        ],
    );
}
