"""PostgreSQL, pandas and DuckDB export a table. Rowhouse loads it, and must answer as they do.

The sources are asked under Rowhouse's documented rules: NaN and empty text are missing, missing
values sort first, and what has no type in Rowhouse, such as an interval or a list, is its text.
"""

import datetime
import math
import operator
import os
import subprocess
from decimal import Decimal

import duckdb
import pandas as pd
import psycopg
import pytest

OPERATORS = {"<": operator.lt, "=": operator.eq, ">=": operator.ge}
NUMBERS = ("exact", "float")
ROWS = 10
TEXT = ["a,b", 'say "hi"', "it's", "tab\there", "two\nlines", "C:\\new", " 東京 🙂 ", "NULL", ""]
DATES = ["0001-01-01", "9999-12-31", "1969-12-31", "2024-02-29", "1970-01-01"]
MICROSECONDS = ["1969-12-31 23:59:59.999999", "2024-05-01 12:00:00", "2024-05-01 12:00:00.000001"]
NANOSECONDS = ["1969-12-31 23:59:59.999999999", "2024-05-01 12:00:00", "2024-05-01 12:00:00.000000001"]
# New York's clocks show 01:30 twice that night.
INSTANTS = ["2024-11-03 05:30:00.000001+00", "2024-11-03 06:10:00+00", "1969-07-20 20:17:40+00"]
DOUBLES = [0.1, 0.1 + 0.2, -2.5, 100.0, 9.5, 5e-324, 1.7976931348623157e308]
SPECIALS = [9.5, math.nan, 100.0, math.inf, -math.inf, 20.0]

# Each column's kind, SQL type and values. The rows after its last value are null.
SHARED = {
    "small": ("exact", "smallint", [-32768, 32767, 0, 9, 10]),
    "medium": ("exact", "integer", [-(2**31), 2**31 - 1, 0, 9, 10]),
    "large": ("exact", "bigint", [-(2**63), 2**63 - 1, 2**53 + 1, 2**53, -9]),
    "price": ("exact", "numeric(10, 2)", ["19.99", "-0.01", "99999999.99", "100.00", "9.50"]),
    "wide": ("exact", "numeric(38, 10)", ["123456789012345678901234567.0123456789", "-1e-10", "9"]),
    "single": ("float", "real", [19.99, -0.1, 100, 9.5, 3.4e38]),
    "doubles": ("float", "double precision", DOUBLES),
    "special": ("float", "double precision", SPECIALS),
    "flag": ("bool", "boolean", [True, False, True]),
    "words": ("text", "text", TEXT),
    "code": ("text", "varchar(5)", ["007", "10", "9", "00501"]),
    "born": ("time", "date", DATES),
    "seen": ("time", "timestamp", [*MICROSECONDS, "0001-01-01", "9999-12-31 23:59:59.999999"]),
    "instant": ("time", "timestamptz", INSTANTS),
    "clock": ("text", "time", ["00:00:00", "09:05:00.25", "23:59:59.999999", "24:00:00"]),
    "span": ("text", "interval", ["1 day 5 seconds", "14 months", "0.25 seconds", "100 hours"]),
    "token": ("text", "uuid", [f"{c * 8}-0000-4000-8000-00000000000{c}" for c in "f0a"]),
    "nothing": ("text", "text", []),
}
POSTGRES = SHARED | {
    "cash": ("exact", "money", ["1234.56", "-5", "0.99", "1000000"]),
    "raw": ("bytes", "bytea", ["\\x00ff", "\\x5c", "\\x0a09"]),
    "items": ("text", "integer[]", ["{1,2}", "{}", "{NULL,10}"]),
    "document": ("text", "jsonb", ['{"a": "x\\ny"}', "[1, 2.50]"]),
    "address": ("text", "cidr", ["192.168.100.0/24", "::1/128"]),
}
DUCKDB = SHARED | {
    "unsigned": ("exact", "ubigint", [2**64 - 1, 2**63, 0, 9, 10]),
    "nanos": ("time", "timestamp_ns", NANOSECONDS),
    "millis": ("time", "timestamp_ms", ["2024-05-01 12:00:00.001", "2024-05-01"]),
    "raw": ("bytes", "blob", ["\\x00\\xFF", "a\\x5C", "\\x0A"]),
    "items": ("nested", "integer[]", ["[1, 2]", "[]", "[NULL, 10]"]),
    "tokens": ("nested", "uuid[]", ["[ffffffff-0000-4000-8000-00000000000f]"]),
}


def padded(values):
    return values + [None] * (ROWS - len(values))


def quoted(value):
    return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"


class Database:
    """A table `t` in PostgreSQL or DuckDB, which answers for itself."""

    def __init__(self, connection, columns, form):
        self.connection = connection
        self.columns = columns
        self.form = form
        connection.execute("SET TIME ZONE 'America/New_York'")
        types = ", ".join(f"{name} {sql}" for name, (_, sql, _) in columns.items())
        connection.execute(f"CREATE TEMPORARY TABLE t (id integer, {types})")
        for row in zip(range(ROWS), *(padded(values) for *_, values in columns.values()), strict=True):
            connection.execute(f"INSERT INTO t VALUES ({', '.join(map(quoted, row))})")

    def kind(self, name):
        kind, sql, _ = self.columns[name]
        # In a text file nothing marks DuckDB's bytes as such.
        return "text" if sql == "blob" and self.form != "parquet" else kind

    def ask(self, name, query):
        """Runs the query on `v`, which has each row's `id` and the column as `x`."""
        match self.kind(name):
            case "nested" if self.form != "csv":
                x = f"to_json({name})::text"
            case "text" | "nested":
                x = f"nullif({name}::text, '')"
            # DuckDB's JSON has a real as the double that equals it.
            case "float" if self.form == "json":
                x = f"nullif({name}::double, 'NaN')"
            case "float":
                x = f"nullif({name}, 'NaN')"
            case _:
                x = f"{name}::numeric" if self.columns[name][1] == "money" else name
        rows = self.connection.execute(f"WITH v AS (SELECT id, {x} AS x FROM t) {query}")
        return [row[0] for row in rows.fetchall()]

    def texts(self, name):
        if self.kind(name) == "bytes":
            return [x and x.hex() for x in self.ask(name, "SELECT x FROM v ORDER BY id")]
        return self.ask(name, "SELECT x::text FROM v ORDER BY id")

    def compare(self, name, sign, row):
        other = f"(SELECT x FROM v WHERE id = {row})"
        return self.ask(name, f"SELECT id FROM v WHERE x {sign} {other} ORDER BY id")

    def order(self, name):
        return self.ask(name, "SELECT id FROM v ORDER BY x NULLS FIRST, id")

    def sum(self, name):
        return self.ask(name, "SELECT sum(x) FROM v")[0]


# Each column's kind, dtype and values.
PANDAS = {
    "large": ("exact", "Int64", SHARED["large"][2]),
    "unsigned": ("exact", "UInt64", DUCKDB["unsigned"][2]),
    "gaps": ("float", "float64", [1, None, 10, 9]),
    "price": ("exact", "object", [Decimal(text) for text in SHARED["price"][2]]),
    "single": ("float", "float32", SHARED["single"][2]),
    "doubles": ("float", "float64", DOUBLES),
    "special": ("float", "float64", SPECIALS),
    "flag": ("bool", "boolean", [True, False, True]),
    "words": ("text", "str", TEXT),
    "code": ("text", "str", SHARED["code"][2]),
    "size": ("text", "category", ["small", "large", "small"]),
    "born": ("time", "object", [datetime.date.fromisoformat(text) for text in DATES]),
    "seen": ("time", "datetime64[us]", MICROSECONDS),
    "nanos": ("time", "datetime64[ns]", NANOSECONDS),
    "instant": ("time", "datetime64[us, America/New_York]", INSTANTS),
}
# Where the writer itself drops digits, and leaves no sign of it, these values take their place.
MILLISECONDS = ["1969-12-31 23:59:59.999", "2024-05-01 12:00:00", "2024-05-01 12:00:00.001"]
NARROWED = {
    # A cell is a double of 16 digits, also for a time, and pandas refuses to write a zone.
    "xlsx": {
        "large": ("exact", "Int64", [-(2**53), 2**53, 0, 9, 10]),
        "unsigned": ("exact", "UInt64", [2**53, 0, 9, 10]),
        "single": ("float", "float32", [19.5, -0.125, 100]),
        "doubles": ("float", "float64", [0.1, 3.141592653589793, -2.5, 100.0, 1e-300, 1e300]),
        "seen": ("time", "datetime64[us]", MILLISECONDS),
        "nanos": ("time", "datetime64[ns]", MILLISECONDS),
        "instant": ("time", "datetime64[us]", MILLISECONDS),
    },
    # Floats get ten decimals, infinities become null, and a Decimal becomes a string.
    "jsonl": {
        "price": ("float", "float64", [19.99, -0.01, 9999.99, 100, 9.5]),
        "single": ("float", "float32", [19.5, -0.125, 100]),
        "doubles": ("float", "float64", [0.1, 3.1415926535, -2.5, 100.0, 1e300]),
        "special": ("float", "float64", [9.5, math.nan, 100.0, 20.0]),
    },
}


class Frame:
    """A data frame, which answers for itself."""

    def __init__(self, columns):
        self.columns = columns
        series = {name: pd.Series(padded(values), dtype=dtype) for name, (_, dtype, values) in columns.items()}
        self.frame = pd.DataFrame({"id": range(ROWS)} | series)

    def kind(self, name):
        return self.columns[name][0]

    def present(self, name):
        values = self.frame[name].dropna()
        return values[values != ""].astype("str") if self.kind(name) == "text" else values

    def texts(self, name):
        values = self.present(name)
        return [str(values[row]) if row in values.index else None for row in range(ROWS)]

    def compare(self, name, sign, row):
        values = self.present(name)
        return list(values.index[OPERATORS[sign](values, values[row])])

    def order(self, name):
        values = self.present(name).sort_values(kind="stable")
        return [*self.frame.index.difference(values.index), *values.index]

    def sum(self, name):
        # As Python's numbers, since numpy's integers wrap around.
        return sum(self.present(name).tolist())


def rowhouse(folder, *arguments):
    command = [os.environ["ROWHOUSE"], "--db", folder / "db", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def load(path, *flags):
    return rowhouse(path.parent, "load", path, "--table", "t", "--key", "id", *flags)


def answers(folder, queries):
    """The lines of each query's result, whose only column must be called `id`."""
    done = rowhouse(folder, "query", "--format", "csv", ";".join(queries))
    assert done.returncode == 0, done.stderr
    return [result.split() for result in done.stdout.split("id\n")[1:]]


def literal(kind, text):
    if kind == "bytes":
        return f"X'{text}'"
    if kind in (*NUMBERS, "bool"):
        return text.lower().replace("infinity", "inf").replace("inf", "1e999")
    return quoted(text)


def check(source, folder, name):
    kind = source.kind(name)
    texts = source.texts(name)
    expected = {
        f"SELECT id FROM t ORDER BY {name}, id": source.order(name),
        f"SELECT id FROM t WHERE {name} IS NULL ORDER BY id": [r for r in range(ROWS) if texts[r] is None],
    }
    for row, text in enumerate(texts):
        for sign in OPERATORS if text is not None else ():
            query = f"SELECT id FROM t WHERE {name} {sign} {literal(kind, text)} ORDER BY id"
            expected[query] = source.compare(name, sign, row)
    found = [[int(row) for row in rows] for rows in answers(folder, expected)]
    assert dict(zip(expected, found, strict=True)) == expected
    if kind in NUMBERS:
        [lines] = answers(folder, [f"SELECT sum({name}) AS id FROM t"])
        total = "".join(lines).strip('"') or "NaN"
        if kind == "exact":
            assert Decimal(total) == source.sum(name)
        else:
            tolerance = 1e-6 if name == "single" else 1e-12
            assert float(total) == pytest.approx(source.sum(name), rel=tolerance, nan_ok=True)


def copy_out(source, path):
    """COPY writes no header unless asked to, so this returns the flags that name the columns."""
    with source.connection.cursor().copy(f"COPY t TO STDOUT (FORMAT {source.form})") as copy:
        path.write_bytes(b"".join(copy))
    return ["--columns", ",".join(["id", *source.columns])]


def loaded(source, path, *flags):
    done = load(path, *flags)
    assert done.returncode == 0, done.stderr
    return source, path.parent


@pytest.fixture(scope="module", params=["text", "csv"])
def from_postgres(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("postgres") / "export"
    with psycopg.connect(os.environ["POSTGRES"]) as connection:
        source = Database(connection, POSTGRES, request.param)
        yield loaded(source, path, *copy_out(source, path))


@pytest.fixture(scope="module", params=["csv", "json", "parquet"])
def from_duckdb(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("duckdb") / f"export.{request.param}"
    with duckdb.connect() as connection:
        source = Database(connection, DUCKDB, request.param)
        connection.execute(f"COPY t TO {quoted(path)}")
        yield loaded(source, path)


@pytest.fixture(scope="module", params=["csv", "jsonl", "parquet", "xlsx"])
def from_pandas(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("pandas") / f"export.{request.param}"
    source = Frame(PANDAS | NARROWED.get(request.param, {}))
    if request.param == "jsonl":
        source.frame.to_json(path, orient="records", lines=True, date_format="iso", date_unit="ns")
    else:
        getattr(source.frame, "to_" + request.param.replace("xlsx", "excel"))(path)
    return loaded(source, path)


@pytest.mark.parametrize("name", POSTGRES)
def test_postgres(from_postgres, name):
    check(*from_postgres, name)


@pytest.mark.parametrize("name", DUCKDB)
def test_duckdb(from_duckdb, name):
    check(*from_duckdb, name)


@pytest.mark.parametrize("name", PANDAS)
def test_pandas(from_pandas, name):
    check(*from_pandas, name)


def test_a_duration_from_pandas_is_a_number_of_its_unit(tmp_path):
    durations = pd.Series(["10 days", "9 days 00:00:00.000001", "-1s"], dtype="timedelta64[us]")
    pd.DataFrame({"id": range(3), "took": durations}).to_parquet(tmp_path / "export")
    assert 'column "took" is a duration, read as a number of us' in load(tmp_path / "export").stderr
    order, [total] = answers(tmp_path, ["SELECT id FROM t ORDER BY took", "SELECT sum(took) AS id FROM t"])
    assert order == [str(row) for row in durations.sort_values().index]
    assert pd.Timedelta(microseconds=int(total)) == durations.sum()


def assert_refused(done, piece):
    assert done.returncode == 1 and piece in done.stderr, done.stderr


@pytest.mark.filterwarnings("ignore:The default formatting of datetime")
def test_pandas_default_json_is_refused(tmp_path):
    """It is one object of columns, in which a time is a bare number."""
    Frame(PANDAS).frame[["id", "doubles", "words", "seen"]].to_json(tmp_path / "export.json")
    assert_refused(load(tmp_path / "export.json"), "orient")


ENDLESS = {"due": ("time", "timestamp", [f"2024-05-0{day} 12:00:00" for day in range(1, ROWS)] + ["infinity"])}


@pytest.mark.parametrize("form", ["text", "csv"])
def test_an_infinite_time_from_postgres_is_refused(tmp_path, form):
    with psycopg.connect(os.environ["POSTGRES"]) as connection:
        flags = copy_out(Database(connection, ENDLESS, form), tmp_path / "export")
    assert_refused(load(tmp_path / "export", *flags), "infinit")


@pytest.mark.parametrize("form", ["csv", "json", "parquet"])
def test_an_infinite_time_from_duckdb_is_refused(tmp_path, form):
    path = tmp_path / f"export.{form}"
    with duckdb.connect() as connection:
        Database(connection, ENDLESS, form).connection.execute(f"COPY t TO {quoted(path)}")
    assert_refused(load(path), "infinit")
