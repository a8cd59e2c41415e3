"""Every type, in text and in binary, as a parameter, as a result and through COPY."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from math import inf

import pytest
from psycopg import errors, pq
from psycopg.postgres import types

NEPAL = timezone(timedelta(hours=5, minutes=45))
# By the type's name on the wire: how it is declared, and values in their order.
TYPES = {
    "bool": ("boolean", [False, True]),
    "int2": ("smallint", [-(2**15), 0, 2**15 - 1]),
    "int4": ("integer", [-(2**31), -1, 2**31 - 1]),
    "int8": ("bigint", [-(2**63), 7, 2**63 - 1]),
    "float8": ("double precision", [-inf, -1.7976931348623157e308, 0.0, 5e-324, 0.1, 1e21, inf]),
    "numeric": ("numeric(38, 6)", [*map(Decimal, ["-12345.678901", "0", "0.000001", "0.5", "1E+8", f"{'9' * 32}.999999"])]),
    "text": ("text", [" a ", "NULL", "\\N", "it's \"so\", $1\t\\\r\n", "x" * 100_000, "Åse 北京 🚣"]),
    "bytea": ("bytea", [b"\0", bytes(range(256)), b"\\x41"]),
    "date": ("date", [date(1, 1, 1), date(1969, 12, 31), date(2000, 1, 1), date(2024, 2, 29), date(9999, 12, 31)]),
    "timestamptz": (
        "timestamptz",
        [
            datetime(1969, 12, 31, 23, 59, 59, 999_999, UTC),
            datetime(2000, 1, 1, tzinfo=UTC),
            datetime(2024, 2, 29, 1, 2, 3, 450_000, NEPAL),
            datetime(9999, 12, 31, tzinfo=UTC),
        ],
    ),
}
ROWS = [
    (n, *(values[n] if n < len(values) else None for _, values in TYPES.values()))
    for n in range(1 + max(len(values) for _, values in TYPES.values()))
]


@pytest.fixture
def kinds(db):
    columns = ", ".join(f"a_{name} {declared}" for name, (declared, _) in TYPES.items())
    db.execute(f"CREATE TABLE kinds (n integer PRIMARY KEY, {columns})")


@pytest.mark.parametrize("mark", ["%t", "%b"], ids=["text", "binary"])
@pytest.mark.parametrize("name", TYPES)
def test_a_value_comes_back_as_it_was_sent(db, name, mark):
    declared, values = TYPES[name]
    db.execute(f"CREATE TABLE t (n integer PRIMARY KEY, v {declared})")
    rows = list(enumerate([*values, None]))
    for row in rows:
        db.execute(f"INSERT INTO t VALUES ({mark}, {mark})", row)
    for binary in (False, True):
        cursor = db.execute("SELECT n, v FROM t ORDER BY n", binary=binary)
        assert [column.type_code for column in cursor.description] == [types["int4"].oid, types[name].oid]
        assert cursor.fetchall() == rows
    for n, value in enumerate(values):
        assert db.execute(f"SELECT n FROM t WHERE v = {mark}", [value]).fetchall() == [(n,)]
        assert db.execute(f"SELECT count(*) FROM t WHERE v < {mark}", [value]).fetchall() == [(n,)]


def test_text_is_read_and_spelled_as_postgresql_does(db, kinds):
    given = [b"1", b"yes", b"+7", b"-8", b"9", b"1e21", b"-.5", b"a", b"\\x00FF", b"2024-02-29", b"2024-02-29 01:02:03.450+01"]
    marks = ", ".join(f"${n + 1}" for n in range(len(given)))
    inserted = db.pgconn.exec_params(f"INSERT INTO kinds VALUES ({marks})".encode(), given)
    assert inserted.command_status == b"INSERT 0 1", inserted.error_message
    result = db.execute("SELECT * FROM kinds").pgresult
    spelled = b"|".join(result.get_value(0, n) for n in range(result.nfields))
    assert spelled == b"1|t|7|-8|9|1e+21|-0.500000|a|\\x00ff|2024-02-29|2024-02-29 00:02:03.45+00"


@pytest.mark.parametrize(
    ("statement", "parameters", "results"),
    [
        (f"INSERT INTO kinds VALUES ({', '.join(f'${n + 1}' for n in range(11))})", ["int4", *TYPES], []),
        ("INSERT INTO kinds (a_date, n) VALUES ($2, $1) RETURNING a_date", ["int4", "date"], ["date"]),
        ("SELECT * FROM kinds WHERE n = $1", ["int4"], ["int4", *TYPES]),
        ("SELECT n FROM kinds WHERE $1 < a_timestamptz AND a_text LIKE $2", ["timestamptz", "text"], ["int4"]),
        ("SELECT n FROM kinds WHERE a_int2 IN ($1, $2) OR a_date BETWEEN $3 AND $4", ["int2"] * 2 + ["date"] * 2, ["int4"]),
        ("SELECT n FROM kinds ORDER BY n LIMIT $1 OFFSET $2", ["int8", "int8"], ["int4"]),
        ("SELECT count(*), max(b.a_date) FROM kinds a JOIN kinds b USING (n) WHERE b.a_float8 > $1", ["float8"], ["int8", "date"]),
        ("SELECT $1::bigint, CAST($2 AS date), $3", ["int8", "date", "text"], ["int8", "date", "text"]),
        ("UPDATE kinds SET a_numeric = a_numeric + $1, a_bool = $2 WHERE n = $3", ["numeric", "bool", "int4"], []),
        ("DELETE FROM kinds WHERE a_bytea = $1", ["bytea"], []),
    ],
)
def test_types_are_inferred_before_anything_runs(db, kinds, statement, parameters, results):
    prepared = db.pgconn.prepare(b"s", statement.encode())
    assert prepared.status == pq.ExecStatus.COMMAND_OK, prepared.error_message
    described = db.pgconn.describe_prepared(b"s")
    assert [types[described.param_type(n)].name for n in range(described.nparams)] == parameters
    assert [types[described.ftype(n)].name for n in range(described.nfields)] == results


@pytest.mark.parametrize("form", ["text", "binary"])
def test_copy_takes_and_gives_every_type(db, kinds, form):
    cursor = db.cursor()
    with cursor.copy(f"COPY kinds FROM STDIN (FORMAT {form})") as copy:
        copy.set_types(["int4", *TYPES])
        for row in ROWS:
            copy.write_row(row)
    assert cursor.rowcount == len(ROWS)
    assert db.execute("SELECT * FROM kinds ORDER BY n").fetchall() == ROWS
    with cursor.copy(f"COPY kinds TO STDOUT (FORMAT {form})") as copy:
        copy.set_types(["int4", *TYPES])
        assert sorted(copy.rows()) == ROWS


@pytest.mark.parametrize("form", ["text", "csv", "binary"])
def test_copy_reads_what_it_wrote_however_it_is_cut(db, kinds, form):
    cursor = db.cursor()
    cursor.executemany(f"INSERT INTO kinds VALUES ({', '.join(['%s'] * 11)})", ROWS)
    with cursor.copy(f"COPY kinds TO STDOUT (FORMAT {form})") as copy:
        data = b"".join(copy)
    db.execute("TRUNCATE kinds")
    with cursor.copy(f"COPY kinds FROM STDIN (FORMAT {form})") as copy:
        for start in range(0, len(data), 3):
            copy.write(data[start : start + 3])
    assert db.execute("SELECT * FROM kinds ORDER BY n").fetchall() == ROWS


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("x\tb\n", errors.InvalidTextRepresentation),
        ("1\tb\n", errors.UniqueViolation),
        ("2\t\\N\n", errors.NotNullViolation),
        ("2\tb\tc\n", errors.BadCopyFileFormat),
    ],
)
def test_a_copy_with_a_wrong_line_leaves_nothing(db, line, error):
    db.execute("CREATE TABLE t (n integer PRIMARY KEY, v text NOT NULL)")
    with pytest.raises(error), db.cursor().copy("COPY t FROM STDIN") as copy:
        copy.write(f"1\ta\n{line}3\tc\n")
    assert db.execute("SELECT * FROM t").fetchall() == []


def test_a_copy_that_the_client_gives_up_leaves_nothing(db, kinds):
    with pytest.raises(KeyError), db.cursor().copy("COPY kinds (n) FROM STDIN") as copy:
        copy.write("1\n2\n")
        raise KeyError
    assert db.execute("SELECT * FROM kinds").fetchall() == []


def test_a_condition_is_a_boolean_in_any_query(db):
    db.execute("CREATE TABLE t (n integer PRIMARY KEY); INSERT INTO t VALUES (1)")
    for sql in ["SELECT n > 0 FROM t", "SELECT true FROM t WHERE n = 1", "SELECT count(*) = 1, 0 FROM t"]:
        assert db.execute(sql).fetchone()[0] is True
