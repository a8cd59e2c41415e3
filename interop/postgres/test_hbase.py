"""SQL and HBase's clients on the same records, by the keys that `rowhouse emit` gives."""

import os
import runpy
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import happybase
import pytest
from psycopg import errors
from servers import HOST, run

pytestmark = pytest.mark.rowhouse_only
SOLD = datetime(2024, 3, 1, 10, 0, 0, 123456, UTC)
SALE = {"shop": "oslo", "id": 1, "sold": SOLD, "total": Decimal("9.50")}


@pytest.fixture
def emit(server, db, tmp_path):
    db.execute(
        "CREATE TABLE sales (shop text, id bigint, sold timestamptz, total numeric(10, 2), PRIMARY KEY (shop, id))"
        " WITH (key = 'salt(4), shop, id')"
    )
    db.execute("CREATE INDEX by_total ON sales (total)")
    db.execute("INSERT INTO sales VALUES (%(shop)s, %(id)s, %(sold)s, %(total)s)", SALE)
    (tmp_path / "sales.toml").write_text(server.cli("tables", "--design", "sales"))

    def emit(name, *flags):
        (tmp_path / name).write_text(server.cli("emit", tmp_path / "sales.toml", *flags))
        return tmp_path / name

    return emit


@pytest.fixture
def thrift(server):
    with closing(happybase.Connection(HOST, server.ports["thrift"])) as connection:
        yield connection


@pytest.fixture
def sales(emit, thrift):
    return runpy.run_path(emit("sales.py", "--as", "python"))["Client"](thrift)


def test_java_and_sql_read_what_the_other_wrote(server, db, emit, tmp_path):
    sources = [emit("Sales.java", "--as", "java", "--class", "Sales"), Path(__file__).with_name("ByKey.java")]
    run("javac", "-proc:none", "-Xlint:all,-classfile,-path", "-Werror", "-cp", os.environ["JARS"], "-d", tmp_path, *sources)
    server.java("-cp", f"{tmp_path}:{os.environ['JARS']}", "ByKey", f"{HOST}:{server.ports['zookeeper']}")
    put = ("bergen", -2, datetime(2024, 3, 2, 11, 30, tzinfo=UTC), Decimal("20.25"))
    assert db.execute("SELECT * FROM sales WHERE shop = %s AND id = %s", put[:2]).fetchall() == [put]
    assert db.execute("SELECT * FROM sales WHERE total = %s", put[3:]).fetchall() == [put]


def test_happybase_sees_a_transaction_when_it_commits(db, sales):
    with db.transaction():
        db.execute("UPDATE sales SET total = total + 1")
        assert sales.get(SALE) == SALE
    assert sales.get(SALE) == SALE | {"total": Decimal("10.50")}
    assert list(sales.scan({"total": Decimal("10.50")}, "by_total")) == [sales.get(SALE)]


@pytest.mark.parametrize("sql_first", [False, True])
@pytest.mark.parametrize("theirs", [SALE | {"total": Decimal(100)}, None], ids=["put", "delete"])
def test_a_transaction_does_not_overwrite_what_happybase_wrote_meanwhile(db, sales, theirs, sql_first):
    def by_sql():
        db.execute("UPDATE sales SET total = %s WHERE shop = 'oslo' AND id = 1", [total + 1])

    def by_happybase():
        sales.put(theirs) if theirs else sales.delete(SALE)

    db.execute("BEGIN")
    [(total,)] = db.execute("SELECT total FROM sales")
    with pytest.raises(errors.SerializationFailure):
        for write in (by_sql, by_happybase) if sql_first else (by_happybase, by_sql):
            write()
        db.commit()
    db.rollback()
    assert sales.get(SALE) == theirs
    assert db.execute("SELECT total FROM sales").fetchall() == ([(100,)] if theirs else [])


def test_the_catalog_shows_a_design_but_not_its_periods_or_copies_as_tables(server, db, tmp_path):
    (tmp_path / "visits.toml").write_text(
        'table = "visits"\nkey = "bucket(4, page), page, desc(seen)"\ntable_per = "month(seen)"\n'
        'fields = { page = "text", seen = "datetime", visitor = "int32" }\ncopies.by_visitor = "visitor, seen"\n'
    )
    server.cli("apply", tmp_path / "visits.toml")
    db.execute("INSERT INTO visits VALUES ('/', '2024-01-05', 1), ('/', '2024-02-05', 2)")
    tables = db.execute("SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'")
    assert tables.fetchall() == [("visits",)]
    columns = db.execute("SELECT data_type FROM information_schema.columns WHERE table_name = 'visits' ORDER BY ordinal_position")
    assert columns.fetchall() == [("text",), ("timestamp with time zone",), ("integer",)]
    indexes = db.execute("SELECT indexname FROM pg_indexes WHERE tablename = 'visits' ORDER BY 1")
    assert indexes.fetchall() == [("by_visitor",), ("visits_pkey",)]
