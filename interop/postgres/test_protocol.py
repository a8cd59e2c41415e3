"""Simple and extended queries, pipelines, cancelling, errors and settings, through psycopg."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from threading import Event

import psycopg
import pytest
from psycopg import errors, pq

pytestmark = pytest.mark.usefixtures("orders")
INSERT = "INSERT INTO orders (id, customer, placed) VALUES (%s, 'cy', '2024-04-01')"


def ids(db):
    return [id for (id,) in db.execute("SELECT id FROM orders ORDER BY id")]


def test_each_statement_says_what_it_did(db):
    for statement, tag in [
        ("SELECT * FROM orders", "SELECT 3"),
        (INSERT % 4, "INSERT 0 1"),
        (f"{INSERT % 4} ON CONFLICT DO NOTHING", "INSERT 0 0"),
        ("UPDATE orders SET paid = true WHERE customer = 'ann'", "UPDATE 2"),
        ("DELETE FROM orders WHERE id > 1 RETURNING id", "DELETE 3"),
        ("BEGIN", "BEGIN"),
        ("COMMIT", "COMMIT"),
        ("ALTER TABLE orders ADD COLUMN note text", "ALTER TABLE"),
        ("DROP INDEX by_customer", "DROP INDEX"),
        ("TRUNCATE orders", "TRUNCATE TABLE"),
        ("DROP TABLE orders", "DROP TABLE"),
    ]:
        assert db.execute(statement).statusmessage == tag


def test_statements_in_one_message_each_answer_and_commit_together(db):
    cursor = db.execute(f"SELECT ';' AS a; {INSERT % 4} RETURNING id; /* ; */ SELECT count(*) FROM orders;")
    assert [each.fetchall() for each in cursor.results()] == [[(";",)], [(4,)], [(4,)]]
    with pytest.raises(errors.UniqueViolation):
        db.execute(f"{INSERT % 5}; {INSERT % 1}; {INSERT % 6}")
    assert ids(db) == [1, 2, 3, 4]


def test_the_pings_of_drivers_are_empty_queries(db):
    for ping in (b"", b";", b"-- ping"):
        assert db.pgconn.exec_(ping).status == pq.ExecStatus.EMPTY_QUERY
        assert db.pgconn.exec_params(ping, []).status == pq.ExecStatus.EMPTY_QUERY


def test_a_result_with_no_rows_still_has_columns(db):
    cursor = db.execute("SELECT id, total AS due FROM orders WHERE customer = %s", ["nobody"])
    assert [column.name for column in cursor.description] == ["id", "due"]
    assert cursor.fetchall() == []


def test_a_prepared_statement_sees_new_values_rows_and_indexes(db, other):
    def newest(customer, limit):
        query = "SELECT id FROM orders WHERE customer = %s ORDER BY placed DESC LIMIT %s"
        return [id for (id,) in db.execute(query, [customer, limit], prepare=True)]

    assert [newest("ann", 5), newest("ann", 1), newest("bob", 5), newest("cy", 5), newest(None, 5)] == [[3, 1], [3], [2], [], []]
    other.execute("DROP INDEX by_customer")
    other.execute(INSERT, [4])
    assert newest("cy", 5) == [4]


def test_prepared_statements_can_be_given_back(db):
    db.prepared_max = 2
    for n in range(6):
        assert db.execute(f"SELECT id + {n} FROM orders WHERE id = %s", [1], prepare=True).fetchall() == [(n + 1,)]
    db.pgconn.prepare(b"own", b"SELECT 7")
    assert db.pgconn.exec_prepared(b"own", []).get_value(0, 0) == b"7"
    db.execute("DEALLOCATE ALL")
    assert db.pgconn.exec_prepared(b"own", []).error_field(pq.DiagnosticField.SQLSTATE) == b"26000"


def test_executemany_counts_and_returns(db):
    cursor = db.cursor()
    cursor.executemany(INSERT, [[id] for id in range(4, 1004)])
    assert cursor.rowcount == 1000
    assert ids(db) == list(range(1, 1004))
    cursor.executemany("UPDATE orders SET total = total + %s WHERE id = 1 RETURNING total", [[1], [2]], returning=True)
    assert [each.fetchall() for each in cursor.results()] == [[(Decimal("10.50"),)], [(Decimal("12.50"),)]]


def test_an_error_in_a_pipeline_undoes_and_skips_all_between_two_syncs(db):
    with db.pipeline() as pipeline:
        db.execute(INSERT, [4])
        counted = db.execute("SELECT count(*) FROM orders")
        pipeline.sync()
        assert counted.fetchall() == [(4,)]
    with pytest.raises(errors.UniqueViolation), db.pipeline():
        for id in (5, 1, 6):
            db.execute(INSERT, [id])
    assert ids(db) == [1, 2, 3, 4]


def test_a_long_result_arrives_whole(db):
    rows = db.cursor().stream("SELECT n FROM generate_series(1, 50000) AS g(n) ORDER BY n")
    assert [n for (n,) in rows] == list(range(1, 50_001))


def test_a_cancel_ends_the_query_and_not_the_connection(db):
    db.execute("CREATE TABLE numbers (n integer PRIMARY KEY)")
    db.execute("INSERT INTO numbers SELECT n FROM generate_series(1, 2000) AS g(n)")
    endless = "SELECT count(*) FROM numbers a, numbers b, numbers c, numbers d WHERE (a.n + b.n + c.n + d.n) % 7 = 0"
    ended = Event()

    def cancel():
        # One that comes before the query has no effect.
        while not ended.wait(0.3):
            db.cancel_safe()

    with ThreadPoolExecutor() as pool:
        pool.submit(cancel)
        try:
            with pytest.raises(errors.QueryCanceled):
                db.execute(endless)
        finally:
            ended.set()
    assert ids(db) == [1, 2, 3]


@pytest.mark.parametrize(
    ("statement", "state", "points_at"),
    [
        (INSERT % 1, "23505", None),
        ("INSERT INTO orders (id, placed) VALUES (4, '2024-04-01')", "23502", None),
        ("UPDATE orders SET customer = NULL", "23502", None),
        (INSERT % "'four'", "22P02", None),
        ("SELECT * FROM nowhere", "42P01", None),
        ("SELECT nothing FROM orders", "42703", None),
        ("CREATE TABLE orders (id integer)", "42P07", None),
        ("SELEC 1", "42601", "SELEC"),
        ("SELECT 'Åse 北京'\nFROM orders WHERE id = ) AND paid", "42601", ")"),
    ],
)
def test_an_error_has_its_state_and_position(db, statement, state, points_at):
    for extended in (False, True):
        with pytest.raises(psycopg.Error) as raised:
            db.execute(statement, prepare=extended)
        assert (raised.value.sqlstate, raised.value.diag.severity_nonlocalized) == (state, "ERROR")
        if points_at:
            assert raised.value.diag.statement_position == str(statement.index(points_at) + 1)
        assert ids(db) == [1, 2, 3]


def test_a_parameter_that_is_no_number_is_refused(db):
    with pytest.raises(errors.InvalidTextRepresentation):
        db.execute("SELECT * FROM orders WHERE id = %t", ["four"])


def test_the_server_describes_itself(db):
    told = {"client_encoding": "UTF8", "server_encoding": "UTF8", "integer_datetimes": "on", "standard_conforming_strings": "on"}
    for name, value in told.items():
        assert db.info.parameter_status(name) == value
        assert db.execute(f"SHOW {name}").fetchall() == [(value,)]
    assert db.execute("SELECT version()").fetchone()[0].startswith(f"PostgreSQL {db.info.server_version // 10_000}.")
    assert db.execute("SELECT current_database(), current_schema(), current_user").fetchall() == [("shop", "public", "tester")]


def test_a_setting_belongs_to_its_connection(db, other):
    assert db.execute("SET application_name = 'till'").statusmessage == "SET"
    assert db.execute("SHOW application_name").fetchall() == [("till",)]
    assert db.info.parameter_status("application_name") == "till"
    assert other.execute("SHOW application_name").fetchall() == [("",)]
