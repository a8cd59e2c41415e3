//! What queries find after `UPDATE`, `UPSERT`, `ON CONFLICT` and DDL.

use crate::Fixture;

const ALL: &str = "SELECT * FROM t ORDER BY id";

fn accounts() -> Fixture {
    Fixture::of_script(
        "CREATE TABLE t (id int, city text NOT NULL, n int, PRIMARY KEY (id)) WITH (key = 'salt(2), id');
         CREATE INDEX by_city ON t (city);
         INSERT INTO t VALUES (1, 'a', 10), (2, 'b', 20)",
    )
}

#[test]
fn a_write_changes_the_table_and_its_copy_or_nothing() {
    for (sql, expected) in [
        ("UPDATE t SET n = n + 1 WHERE city = 'a'", Ok("1,a,11 2,b,20")),
        ("UPDATE t SET id = 3 - id", Ok("1,b,20 2,a,10")),
        (
            "UPDATE t SET city = v.c FROM (VALUES (2, 'z')) v (k, c) WHERE id = v.k",
            Ok("1,a,10 2,z,20"),
        ),
        ("UPSERT INTO t (id, city) VALUES (1, 'c'), (3, 'c')", Ok("1,c,10 2,b,20 3,c,")),
        (
            "INSERT INTO t VALUES (1, 'c', 1), (3, 'c', 3) ON CONFLICT DO NOTHING",
            Ok("1,a,10 2,b,20 3,c,3"),
        ),
        (
            "INSERT INTO t VALUES (1, 'c', 1) ON CONFLICT (id) DO UPDATE SET n = t.n + excluded.n",
            Ok("1,a,11 2,b,20"),
        ),
        ("INSERT INTO t SELECT id + 2, city, n * 2 FROM t", Ok("1,a,10 2,b,20 3,a,20 4,b,40")),
        ("DELETE FROM t WHERE n < (SELECT max(n) FROM t)", Ok("2,b,20")),
        ("TRUNCATE t", Ok("")),
        ("ALTER TABLE t ADD COLUMN note text", Ok("1,a,10, 2,b,20,")),
        ("UPDATE t SET id = 2 WHERE id = 1", Err("id = 2")),
        ("UPDATE t SET city = NULL WHERE id = 2", Err("has no city")),
        ("UPDATE t SET n = n * 200000000", Err("4000000000")),
        ("INSERT INTO t VALUES (3, 'c', 3), (1, 'c', 1)", Err("id = 1")),
    ] {
        let table = accounts();
        match (table.execute(sql), expected) {
            (Ok(()), Ok(rows)) => assert_eq!(table.rows(ALL).join(" "), rows, "{sql}"),
            (Err(error), Err(part)) => {
                assert!(error.to_string().contains(part), "{sql}: {error}");
                assert_eq!(table.rows(ALL), ["1,a,10", "2,b,20"], "{sql}");
            }
            (outcome, _) => panic!("{sql}: {outcome:?}"),
        }
        assert!(table.0.verify_copies("t", false, &|_| {}).unwrap().agree(), "{sql}");
    }
}

#[test]
fn an_insert_of_some_fields_does_not_blank_the_others() {
    let table = Fixture::new("id", "id = 'int', a = 'int', b = 'int'", "", ["1,2,3", "2,2,"]);
    assert!(
        table
            .execute("INSERT INTO t (id, a) VALUES (1, 5)")
            .unwrap_err()
            .to_string()
            .contains("UPSERT")
    );
    table.execute("INSERT INTO t (id, a) VALUES (2, 5), (3, 5)").unwrap();
    assert_eq!(table.rows(ALL), ["1,2,3", "2,5,", "3,5,"]);
}

#[test]
fn updates_from_several_threads_all_count() {
    let table = accounts();
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| {
                (0..25).for_each(|_| table.execute("UPDATE t SET n = n + 1 WHERE id = 1").unwrap())
            });
        }
    });
    assert_eq!(table.rows(ALL), ["1,a,110", "2,b,20"]);
}

#[test]
fn a_prepared_query_follows_its_table() {
    let table = accounts();
    let prepared = table.0.prepare("SELECT n FROM t WHERE id = ?").unwrap();
    let find = |id: i64| format!("{:?}", prepared.rows(&[rowhouse_types::Value::Int(id)]).unwrap());
    assert_eq!([1, 2, 3].map(find), ["[[Int(10)]]", "[[Int(20)]]", "[]"]);
    table.execute("DROP TABLE t").unwrap();
    table.execute("CREATE TABLE t (n int, id int, PRIMARY KEY (id DESC))").unwrap();
    table.execute("INSERT INTO t VALUES (7, 3)").unwrap();
    assert_eq!([1, 3].map(find), ["[]", "[[Int(7)]]"]);
}
