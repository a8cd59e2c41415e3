"""What SQL, REST and the console do on a front."""

import json
from urllib.request import Request, urlopen

import psycopg
import pytest
from psycopg.errors import FeatureNotSupported, SerializationFailure, UniqueViolation


def test_a_write_is_whole_or_refused(fronts):
    one, other = (front.sql() for front in fronts)
    for table in ("stock", "sales"):
        one.execute(f"CREATE TABLE {table} (id integer PRIMARY KEY, count integer)")
    one.execute("CREATE INDEX by_count ON stock (count)")
    with one.cursor().copy("COPY stock FROM STDIN") as copy:
        for id in range(600):
            copy.write_row((id, 1))
    with pytest.raises(UniqueViolation):
        other.execute("INSERT INTO stock VALUES (600, 1), (599, 1)")
    assert other.execute("UPDATE stock SET count = count + 1 WHERE id < 400").rowcount == 400
    with pytest.raises(FeatureNotSupported, match="two tables"), one.transaction():
        one.execute("DELETE FROM stock WHERE id = 0")
        one.execute("INSERT INTO sales VALUES (0, 2)")
    assert one.execute("SELECT count(*) FROM sales").fetchall() == [(0,)]
    assert one.execute("SELECT count, count(*) FROM stock WHERE count > 0 GROUP BY 1 ORDER BY 1").fetchall() == [(1, 200), (2, 400)]

    with pytest.raises(SerializationFailure), one.transaction():
        one.execute("SELECT count FROM stock WHERE id = 1 FOR UPDATE")
        other.execute("UPDATE stock SET count = 9 WHERE id = 1")
        one.execute("UPDATE stock SET count = 3 WHERE id = 1")
    assert one.execute("SHOW transaction_isolation").fetchall() == [("read committed",)]
    with pytest.raises(psycopg.NotSupportedError):
        one.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")

    fronts[0].command("verify", "stock")
    one.execute("TRUNCATE stock")
    other.execute("INSERT INTO stock VALUES (1, 5)")
    assert one.execute("SELECT id FROM stock WHERE count = 5").fetchall() == [(1,)]
    one.execute("DROP TABLE stock")
    one.execute("DROP TABLE sales")


def test_rest_and_the_console_see_what_thrift_writes(fronts):
    thrift = fronts[0].thrift()
    thrift.create_table("notes", {"d": {}})
    thrift.table("notes").put(b"a", {b"d:q": b"v"})
    rest, console = (f"http://{fronts[1].addresses[name]}" for name in ("rest", "console"))
    found = json.load(urlopen(Request(f"{rest}/notes/a", headers={"Accept": "application/json"})))
    assert found["Row"][0]["Cell"][0]["$"] == "dg=="
    for page in ("/", "/heat?table=notes", "/rows?table=notes", "/metrics"):
        assert "notes" in urlopen(console + page).read().decode()
    assert urlopen(f"{console}/healthz").read().strip() == b"ok"
