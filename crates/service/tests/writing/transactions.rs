//! Conflicts, changes of tables and limits. The law tests what a transaction reads and stores.

use rowhouse_model::{Mutation, TableName};
use rowhouse_sql::Statement;
use rowhouse_table::{Catalog, Reason, TableErrorExt, Transaction};

use super::*;

fn run(catalog: &Catalog, script: &str) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for sql in Statement::split(script) {
        let statement = Statement::parse(sql)?;
        if sql.starts_with("SELECT") {
            let line =
                |row: Vec<_>| Vec::from_iter(row.iter().map(|it| format!("{it:?}"))).join(",");
            lines.extend(
                rowhouse_sql::prepare(catalog, &statement, None)?.rows()?.into_iter().map(line),
            );
        } else {
            rowhouse_sql::execute(catalog, &statement)?;
        }
    }
    Ok(lines)
}

fn begin(db: &Database, script: &str) -> Transaction {
    let transaction = db.as_ref().begin(&[], usize::MAX).unwrap();
    run(transaction.catalog(), script).unwrap();
    transaction
}

/// One key commits as a batch, and the other as jobs.
fn accounts(key: &str) -> Database {
    let Fixture { db, .. } = Fixture::new();
    db.apply(&design(key, "id = 'int', kind = 'int', n = 'int'", "copies.by_n = 'n'")).unwrap();
    let others =
        "CREATE TABLE log (id int PRIMARY KEY); INSERT INTO t VALUES (1, 0, 10), (2, 0, 20)";
    run(db.as_ref(), others).unwrap();
    db
}

const KEYS: [&str; 2] = ["id, kind", "id | kind"];

#[test]
fn a_commit_fails_whole_just_if_a_record_that_it_rests_on_has_changed() {
    let cases = [
        ("UPDATE t SET n = 11 WHERE id = 1", "UPDATE t SET n = 12 WHERE id = 1", false),
        ("UPDATE t SET n = 10 WHERE id = 1", "UPDATE t SET n = 12 WHERE id = 1", false),
        ("UPDATE t SET n = 11 WHERE id = 1", "DELETE FROM t WHERE id = 1", false),
        ("DELETE FROM t WHERE id = 1", "UPDATE t SET n = 12 WHERE id = 1", false),
        ("INSERT INTO t VALUES (3, 0, 1)", "INSERT INTO t VALUES (3, 0, 2)", false),
        ("UPDATE t SET id = 3 WHERE id = 1", "INSERT INTO t VALUES (3, 0, 2)", false),
        ("UPDATE t SET n = 11 WHERE id = 1", "ALTER TABLE t ADD COLUMN more int", false),
        ("UPDATE t SET n = 11 WHERE id = 1", "DROP TABLE t", false),
        ("CREATE TABLE u (a int)", "CREATE TABLE u (a int)", false),
        ("UPDATE t SET n = 11 WHERE id = 1", "UPDATE t SET n = 12 WHERE id = 2", true),
        ("INSERT INTO t VALUES (1, 1, 1)", "INSERT INTO t VALUES (1, 2, 2)", true),
    ];
    for (key, (own, other, commits)) in KEYS.iter().flat_map(|key| cases.map(|case| (key, case))) {
        let db = accounts(key);
        let transaction = begin(&db, &format!("INSERT INTO log VALUES (1); {own}"));
        run(db.as_ref(), other).unwrap();
        let outcome = transaction.commit().map_err(|error| error.reason());
        assert_eq!(outcome, commits.then_some(()).ok_or(Reason::Conflict), "{key}: {own}, {other}");
        assert_eq!(run(db.as_ref(), "SELECT * FROM log").unwrap().len(), usize::from(commits));
    }
}

#[test]
fn a_raw_write_is_a_conflict_and_a_commit_keeps_its_other_columns() {
    let db = accounts(KEYS[0]);
    let table = TableName::new("t").unwrap();
    let first = || db.store().scan_all(&table, Scan::default()).unwrap().remove(0);
    let put = |column, value: &[u8]| {
        db.store()
            .mutate(&table, Mutation::new(first().key).put("d", column, value.to_vec()))
            .unwrap()
    };
    let transaction = begin(&db, "UPDATE t SET n = n + 1");
    put("n", &15i64.to_be_bytes());
    assert_refused(transaction.commit(), &["id = 1", "run the transaction again"]);
    let transaction = begin(&db, "UPDATE t SET n = n + 1");
    put("note", b"kept");
    transaction.commit().unwrap();
    assert_eq!(run(db.as_ref(), "SELECT id FROM t WHERE n = 16").unwrap(), ["Int(1)"]);
    assert!(first().cells.iter().any(|cell| cell.value == b"kept"[..]));
}

#[test]
fn tables_change_with_their_records_in_one_commit() {
    let script = "DROP TABLE log; CREATE TABLE log (who text, PRIMARY KEY (who));
        INSERT INTO log VALUES ('ann'); CREATE INDEX by_who ON log (who DESC);
        UPDATE t SET n = 0 WHERE id = 1; ALTER TABLE t ADD COLUMN note text; CREATE INDEX by_note ON t (note);
        DROP INDEX by_n; UPDATE t SET note = 'x' WHERE id = 2; CREATE TABLE gone (a int); DROP TABLE gone";
    let query = "SELECT * FROM log; SELECT id, n FROM t WHERE note = 'x' OR n = 0 ORDER BY id";
    let expected = [r#"Text("ann")"#, "Int(1),Int(0)", "Int(2),Int(20)"];
    for key in KEYS {
        let db = accounts(key);
        let names = || Vec::from_iter(db.tables().unwrap().iter().map(|it| it.name.to_string()));
        drop(begin(&db, script));
        let transaction = begin(&db, script);
        assert_eq!(run(transaction.catalog(), query).unwrap(), expected);
        assert_eq!(names(), ["log", "t", "t__by_n"]);
        transaction.commit().unwrap();
        assert_eq!(run(db.as_ref(), query).unwrap(), expected);
        assert_eq!(names(), ["log", "log__by_who", "t", "t__by_note"]);
        assert!(
            ["t", "log"].iter().all(|it| db.verify_copies(it, false, &|_| {}).unwrap().agree())
        );
    }
}

#[test]
fn a_statement_past_the_limit_leaves_the_transaction_as_it_was() {
    let db = accounts(KEYS[0]);
    let transaction = db.as_ref().begin(&[], 1 << 20).unwrap();
    let insert = |range| {
        run(
            transaction.catalog(),
            &format!("INSERT INTO log SELECT * FROM generate_series({range})"),
        )
    };
    insert("1, 1000").unwrap();
    assert_eq!(insert("1001, 9000").unwrap_err().reason(), Reason::TooLarge);
    transaction.commit().unwrap();
    assert_eq!(run(db.as_ref(), "SELECT count(*) FROM log").unwrap(), ["Int(1000)"]);
}

#[test]
fn a_record_that_is_written_when_it_has_expired_takes_the_stored_one_with_it() {
    let settings = "ttl = '10d'\ntime_field = 'at'\ncopies.by_at = 'at'";
    for write in ["UPDATE t SET at = '1960-01-01'", "INSERT INTO t VALUES (1, '1960-01-01')"] {
        let Fixture { db, .. } = Fixture::new();
        db.apply(&design("id", "id = 'int', at = 'datetime'", settings)).unwrap();
        let fresh = "INSERT INTO t VALUES (1, now())";
        let left = || run(db.as_ref(), "SELECT * FROM t; SELECT * FROM t WHERE at > '1970-01-02'");
        run(db.as_ref(), fresh).unwrap();
        assert_eq!(left().unwrap().len(), 2);
        run(db.as_ref(), write).unwrap();
        assert_eq!(left().unwrap(), [""; 0], "{write}");
        run(db.as_ref(), fresh).unwrap();
        begin(&db, write).commit().unwrap();
        assert_eq!(left().unwrap(), [""; 0], "{write} in a transaction");
    }
}
