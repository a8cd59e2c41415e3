"""Snapshots, conflicts, savepoints and rollbacks. A conflict may show at the write or at COMMIT."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import Rollback, errors
from psycopg.pq import TransactionStatus

# The level that PostgreSQL must be asked for, and that Rowhouse gives unasked.
BEGINS = ["BEGIN ISOLATION LEVEL REPEATABLE READ", pytest.param("BEGIN", marks=pytest.mark.rowhouse_only)]
AT_FIRST = {"nut": 10, "bolt": 20}


@pytest.fixture(autouse=True)
def tables(db):
    db.execute("CREATE TABLE stock (item text PRIMARY KEY, n integer NOT NULL)")
    db.execute("CREATE INDEX by_n ON stock (n)")
    db.execute("CREATE TABLE notes (id integer PRIMARY KEY)")
    db.execute("INSERT INTO stock VALUES ('nut', 10), ('bolt', 20)")


def stock(db):
    """As the table has it, which the index must agree with."""
    rows = db.execute("SELECT item, n FROM stock").fetchall()
    for n in {*AT_FIRST.values(), *(n for _, n in rows)}:
        assert sorted(db.execute("SELECT item, n FROM stock WHERE n = %s", [n])) == sorted(row for row in rows if row[1] == n)
    return dict(rows)


@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
def test_writes_show_to_their_transaction_and_to_others_only_after_commit(db, other, end):
    db.execute("BEGIN")
    db.execute("UPDATE stock SET n = n + 1 WHERE item = 'nut'")
    db.execute("DELETE FROM stock WHERE item = 'bolt'")
    db.execute("INSERT INTO stock VALUES ('pin', 5)")
    with db.cursor().copy("COPY notes FROM STDIN") as copy:
        copy.write_row([1])
    assert db.info.transaction_status == TransactionStatus.INTRANS
    changed, unchanged = ({"nut": 11, "pin": 5}, [(1,)]), (AT_FIRST, [])

    def seen_by(reader):
        return stock(reader), reader.execute("SELECT id FROM notes").fetchall()

    assert (seen_by(db), seen_by(other)) == (changed, unchanged)
    assert db.execute("SELECT item FROM stock ORDER BY n DESC LIMIT 1").fetchall() == [("nut",)]
    assert db.execute("SELECT sum(n) FROM stock CROSS JOIN notes").fetchall() == [(16,)]
    db.execute(end)
    assert db.info.transaction_status == TransactionStatus.IDLE
    assert seen_by(db) == seen_by(other) == (changed if end == "COMMIT" else unchanged)


@pytest.mark.parametrize("begin", BEGINS)
def test_a_transaction_reads_one_snapshot_of_all_tables(db, other, begin):
    db.execute(begin)
    assert stock(db) == AT_FIRST
    other.execute("UPDATE stock SET n = 0; INSERT INTO notes VALUES (1)")
    assert stock(db) == AT_FIRST
    assert db.execute("SELECT * FROM notes").fetchall() == []
    db.execute("COMMIT")
    assert stock(db) == {"nut": 0, "bolt": 0}


@pytest.mark.parametrize("begin", BEGINS)
@pytest.mark.parametrize(
    ("theirs", "left"),
    [("UPDATE stock SET n = 15 WHERE item = 'nut'", {"nut": 15, "bolt": 20}), ("DELETE FROM stock WHERE n = 10", {"bolt": 20})],
)
def test_the_second_writer_of_a_record_fails_whole(db, other, begin, theirs, left):
    db.execute(begin)
    assert stock(db) == AT_FIRST
    db.execute("INSERT INTO notes VALUES (1)")
    other.execute(theirs)
    with pytest.raises(errors.SerializationFailure):
        db.execute("UPDATE stock SET n = n + 1 WHERE item = 'nut'")
        db.commit()
    db.rollback()
    assert stock(db) == left
    assert db.execute("SELECT * FROM notes").fetchall() == []


@pytest.mark.parametrize("begin", BEGINS)
def test_of_two_inserts_of_a_key_the_first_to_commit_stays(db, other, begin):
    db.execute(begin)
    assert stock(db) == AT_FIRST
    other.execute("INSERT INTO stock VALUES ('pin', 1)")
    with pytest.raises((errors.SerializationFailure, errors.UniqueViolation)):
        db.execute("INSERT INTO stock VALUES ('pin', 2)")
        db.commit()
    db.rollback()
    assert stock(db) == AT_FIRST | {"pin": 1}


@pytest.mark.parametrize("begin", BEGINS)
def test_writers_of_different_records_do_not_conflict(db, other, begin):
    for connection, item in ((db, "nut"), (other, "bolt")):
        connection.execute(begin)
        assert stock(connection) == AT_FIRST
        connection.execute("UPDATE stock SET n = n + 1 WHERE item = %s", [item])
    db.commit()
    other.commit()
    assert stock(db) == {"nut": 11, "bolt": 21}


def test_statements_outside_a_transaction_never_conflict(server, db):
    def count(_):
        with server.connect() as own:
            add = "UPDATE stock SET n = n + %s WHERE item = 'nut' RETURNING n"
            return [own.execute(add, [1]).fetchone()[0] for _ in range(50)]

    with ThreadPoolExecutor(8) as pool:
        assert sorted(n for seen in pool.map(count, range(8)) for n in seen) == list(range(11, 411))
    assert stock(db) == {"nut": 410, "bolt": 20}


@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
def test_after_an_error_a_transaction_can_only_roll_back(db, end):
    db.execute("BEGIN")
    db.execute("DELETE FROM stock")
    with pytest.raises(errors.UndefinedTable):
        db.execute("SELECT * FROM nowhere")
    assert db.info.transaction_status == TransactionStatus.INERROR
    for extended in (False, True):
        with pytest.raises(errors.InFailedSqlTransaction):
            db.execute("SELECT 1", prepare=extended)
    assert db.execute(end).statusmessage == "ROLLBACK"
    assert stock(db) == AT_FIRST


def test_savepoints_nest_and_mend_an_error(db, other):
    with db.transaction():
        db.execute("UPDATE stock SET n = 11 WHERE item = 'nut'")
        with db.transaction():
            db.execute("INSERT INTO stock VALUES ('pin', 1)")
            with pytest.raises(errors.UniqueViolation), db.transaction():
                db.execute("UPDATE stock SET n = 12")
                db.execute("INSERT INTO stock VALUES ('pin', 2)")
        with db.transaction():
            with db.transaction():
                db.execute("DELETE FROM stock")
            raise Rollback
        assert stock(db) == {"nut": 11, "bolt": 20, "pin": 1}
    assert stock(other) == {"nut": 11, "bolt": 20, "pin": 1}


@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
def test_tables_are_made_and_dropped_with_the_transaction(db, other, end):
    db.execute("BEGIN")
    db.execute("CREATE TABLE parts (item text PRIMARY KEY, n integer)")
    db.execute("INSERT INTO parts SELECT * FROM stock")
    db.execute("CREATE INDEX parts_by_n ON parts (n)")
    db.execute("DROP TABLE stock")
    assert db.execute("SELECT item FROM parts WHERE n = 20").fetchall() == [("bolt",)]
    db.execute(end)
    kept, gone = ("parts", "stock") if end == "COMMIT" else ("stock", "parts")
    assert dict(other.execute(f"SELECT * FROM {kept}").fetchall()) == AT_FIRST
    with pytest.raises(errors.UndefinedTable):
        other.execute(f"SELECT * FROM {gone}")


def test_a_read_only_transaction_does_not_write(db):
    db.execute("BEGIN READ ONLY")
    assert stock(db) == AT_FIRST
    with pytest.raises(errors.ReadOnlySqlTransaction):
        db.execute("DELETE FROM stock")
    db.rollback()


def test_a_connection_that_closes_commits_nothing(db, other):
    other.execute("BEGIN")
    other.execute("UPDATE stock SET n = 0")
    other.close()
    db.execute("UPDATE stock SET n = n + 1")
    assert stock(db) == {"nut": 11, "bolt": 21}


def test_an_index_is_made_anew_and_a_schema_rolled_back(db):
    with db.transaction():
        db.execute("DROP INDEX by_n")
        db.execute("CREATE INDEX by_n ON stock (n DESC)")
    assert stock(db) == AT_FIRST
    assert "n DESC" in db.execute("SELECT indexdef FROM pg_indexes WHERE indexname = 'by_n'").fetchone()[0]
    with db.transaction():
        db.execute("CREATE SCHEMA sales")
        db.execute("CREATE TABLE sales.t (id integer PRIMARY KEY)")
        db.execute("INSERT INTO sales.t VALUES (1)")
        raise Rollback
    assert db.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'sales'").fetchall() == []


@pytest.mark.parametrize(("end", "left"), [("COMMIT", 1), ("ROLLBACK", 200_000)])
def test_a_large_table_is_truncated_in_a_transaction(db, other, end, left):
    db.execute("INSERT INTO notes SELECT * FROM generate_series(1, 200000)")
    db.execute("BEGIN; TRUNCATE notes, stock RESTART IDENTITY; INSERT INTO notes VALUES (7)")
    assert other.execute("SELECT count(*) FROM notes").fetchone() == (200_000,)
    db.execute(end)
    assert other.execute("SELECT count(*) FROM notes").fetchone() == (left,)
    assert stock(other) == ({} if end == "COMMIT" else AT_FIRST)


def test_equal_records_of_two_transactions_are_all_kept_in_a_table_with_no_key(db, other):
    db.execute("CREATE TABLE log (line text)")
    for each in [db, other]:
        each.execute("BEGIN; INSERT INTO log VALUES ('same'), ('same')")
    for each in [db, other]:
        each.execute("COMMIT")
    assert db.execute("SELECT count(*) FROM log").fetchone() == (4,)


def test_only_a_cursor_with_hold_outlives_its_transaction(db):
    db.execute("BEGIN; DECLARE held CURSOR WITH HOLD FOR SELECT n FROM stock ORDER BY n")
    db.execute("SAVEPOINT s; DECLARE lost CURSOR WITH HOLD FOR SELECT 1; ROLLBACK TO s; COMMIT")
    assert db.execute("FETCH ALL FROM held").fetchall() == [(10,), (20,)]
    with pytest.raises(errors.InvalidCursorName):
        db.execute("FETCH lost")
