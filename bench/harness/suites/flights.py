"""Loading and querying ten times the flights, against SQLite and DuckDB"""

import csv
import importlib.metadata
import os
import shutil
import tempfile
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from .. import flights_file
from ..commands import disk_bytes, require, timed, with_peak
from ..figures import OURS, Comparison, Figures
from ..markdown import by_engine
from ..rig import Rig

USES_HBASE = False
SQLITES = CLUSTERED, INDEXED = "SQLite, primary key", "SQLite, then an index"
DUCKDBS = DUCKDB, SORTED, WITH_KEY = "DuckDB", "DuckDB, sorted", "DuckDB, primary key"
LOAD, GROUPED, KEYED = "Load", "`GROUP BY`", "Keyed query"
REPEATED, UNREPEATED = "Ten times the flights", "The flights once"
SIZE, MEMORY = "bytes a record", "peak MiB"
MOST_BYTES = 25
KEY = "carrier, flight, time_hour"

# What each must have stored.
CONTENT_SQL = (
    "SELECT count(*), count(tailnum), count(DISTINCT dest), sum(year), sum(flight), sum(arr_delay) FROM flights"
)
GROUPED_SQL = (
    "SELECT origin, carrier, count(*), sum(distance) FROM flights GROUP BY origin, carrier ORDER BY origin, carrier"
)
KEYED_SQL = (
    "SELECT year, month, day, dest FROM flights WHERE carrier = 'UA' AND flight = 1545 ORDER BY time_hour DESC LIMIT 5"
)
KEYED_RUNS = 21


@dataclass
class Engine:
    name: str
    folder: Path
    loading: Callable[[Path], list[object]]
    # Followed by a query.
    asking: list[object]
    prints_header: bool = False

    def load(self, data: Path) -> tuple[float, float]:
        """Returns the seconds and the peak MiB."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        done, peak = with_peak(*self.loading(data))
        return done.seconds, peak

    def answer(self, sql: str) -> list[list[str]]:
        return list(csv.reader(timed(*self.asking, sql).output.splitlines()))[self.prints_header :]


def create_table(types: dict[str, str], key: str) -> str:
    fields = tomllib.loads(flights_file.DESIGN.read_text())["fields"]
    columns = ", ".join(f"{name} {types[kind]}" for name, kind in fields.items())
    return f"CREATE TABLE flights ({columns}{key})"


def rowhouse(rig: Rig, folder: Path, name: str = OURS) -> Engine:
    command: list[object] = [rig.binary, "--db", folder]
    asking = [*command, "query", "--format=csv"]
    inferring = ["--table=flights", "--missing=NA", "--key", tomllib.loads(flights_file.DESIGN.read_text())["key"]]
    return Engine(name, folder, lambda data: [*command, "load", data, *inferring], asking, True)


def sqlite(folder: Path, name: str) -> Engine:
    command: list[object] = ["sqlite3", "-csv", folder / "flights.db"]
    types = {"int": "INTEGER", "text": "TEXT", "datetime": "TEXT"}
    if name == CLUSTERED:
        create, after = create_table(types, f", PRIMARY KEY ({KEY})") + " WITHOUT ROWID", []
    else:
        create, after = create_table(types, ""), [f"CREATE UNIQUE INDEX by_key ON flights ({KEY})"]
    before = [*command, "PRAGMA cache_size = -262144", f"PRAGMA threads = {os.cpu_count()}", create]
    return Engine(name, folder, lambda data: [*before, f'.import --csv --skip 1 "{data}" flights', *after], command)


def duckdb_binary() -> str:
    """Not the package's script, which would add Python's start."""
    return str(importlib.metadata.distribution("duckdb-cli").locate_file("duckdb_cli/duckdb"))


def duckdb(folder: Path, name: str) -> Engine:
    command: list[object] = [duckdb_binary(), "-csv", "-noheader", folder / "flights.db"]
    types = {"int": "BIGINT", "text": "TEXT", "datetime": "TIMESTAMP"}
    create = create_table(types, f", PRIMARY KEY ({KEY})" if name == WITH_KEY else "")
    setting, order = ("", f" ORDER BY {KEY}") if name == SORTED else ("SET preserve_insertion_order = false; ", "")

    def loading(data: Path) -> list[object]:
        insert = f"INSERT INTO flights FROM read_csv('{data}', nullstr = 'NA'){order}"
        return [*command, "-c", f"{setting}{create}; {insert}"]

    return Engine(name, folder, loading, [*command, "-readonly", "-c"])


def time_queries(rig: Rig, figures: Figures, engines: list[Engine]) -> None:
    for order in rig.rounds(engines):
        for engine in order:
            done, peak = with_peak(*engine.asking, GROUPED_SQL)
            if engine.name not in DUCKDBS:  # Its start would be much of the time. See `analytics`.
                figures.add("s", GROUPED, engine.name, done.seconds)
            figures.add(MEMORY, GROUPED, engine.name, peak)
            runs = [timed(*engine.asking, KEYED_SQL).seconds for _ in range(KEYED_RUNS)]
            figures.add("ms", KEYED, engine.name, median(runs) * 1000)


def best(figures: Figures, measure: str, work: str, peers: Sequence[str]) -> str:
    return min(peers, key=lambda peer: median(figures.get(measure, work, peer) or [float("inf")]))


def time_loads(rig: Rig, figures: Figures, inputs: list[tuple[Engine, Path]]) -> None:
    """The slow ways to load, against which no target is judged, play only the first round."""
    slow: set[str] = set()
    for order in rig.rounds(inputs):
        for engine, data in (it for it in order if it[0].name not in slow):
            seconds, peak = engine.load(data)
            figures.add("s", LOAD, engine.name, seconds)
            figures.add(MEMORY, LOAD, engine.name, peak)
        slow = slow or {*SQLITES, WITH_KEY} - {best(figures, "s", LOAD, SQLITES)}


def check(engines: list[Engine], records: int) -> None:
    """It also warms them up."""
    # SQLite's `.import` keeps a missing value as its text.
    in_sqlite = CONTENT_SQL.replace("(tailnum)", "(nullif(tailnum, 'NA'))")
    in_sqlite = in_sqlite.replace("(arr_delay)", "(nullif(arr_delay, 'NA'))")
    stored = {it.name: it.answer(in_sqlite if it.name in SQLITES else CONTENT_SQL) for it in engines}
    require(stored[OURS][0][0] == str(records), f"{records} records were not stored: {stored}")
    for answers in (stored, *({it.name: it.answer(sql) for it in engines} for sql in (GROUPED_SQL, KEYED_SQL))):
        require(all(it and it == answers[OURS] for it in answers.values()), f"the answers differ: {answers}")


def measure(rig: Rig, figures: Figures) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        data, engines = scratch / "flights.csv", [rowhouse(rig, scratch / "rowhouse")]
        if rig.settings.peers:
            Path(duckdb_binary()).chmod(0o755)
            engines += [sqlite(scratch / it, it) for it in SQLITES] + [duckdb(scratch / it, it) for it in DUCKDBS]
            figures.facts.versions += [
                f"SQLite {timed('sqlite3', '--version').output.split()[0]}",
                f"DuckDB {importlib.metadata.version('duckdb-cli')}",
            ]
        records = flights_file.write(data, 1, rig.settings.share)
        for engine in engines:
            engine.load(data)
            figures.add(SIZE, UNREPEATED, engine.name, disk_bytes(engine.folder) / records)

        records = flights_file.write(data, 10, rig.settings.share)
        figures.facts.scale = f"{records:,} records, {rig.settings.in_rounds}"
        time_loads(rig, figures, [(engine, data) for engine in engines])
        for engine in engines:
            figures.add(SIZE, REPEATED, engine.name, disk_bytes(engine.folder) / records)
        check(engines, records)
        time_queries(rig, figures, engines)


def show(figures: Figures) -> str:
    return by_engine(figures, ["s", "ms", MEMORY, SIZE])


def compare(figures: Figures) -> list[Comparison]:
    def against(peers: Sequence[str], measure: str, work: str) -> tuple[str, list[float]]:
        peer = best(figures, measure, work, peers)
        return peer, figures.lead(measure, work, peer)

    smaller, size_leads = against((DUCKDB, SORTED), SIZE, UNREPEATED)
    if not size_leads:
        return []
    size_target = (figures.get(SIZE, UNREPEATED, smaller)[0] / MOST_BYTES, f"{MOST_BYTES} bytes a record")
    loading, loads = "Loading ten times the flights", "It loads a CSV file {} times as fast as "
    groups = "It runs a `GROUP BY` at {} times the speed of "
    return [
        Comparison(loading, *against(SQLITES, "s", LOAD), 5, headline=f"{loads}SQLite."),
        Comparison(loading, DUCKDB, figures.lead("s", LOAD, DUCKDB), 1.2),
        Comparison(loading, SORTED, figures.lead("s", LOAD, SORTED), 1),
        Comparison("Size of the flights", smaller, size_leads, *size_target),
        Comparison("GROUP BY", *against(SQLITES, "s", GROUPED), 5, headline=f"{groups}SQLite."),
        Comparison("A keyed query, start to exit", *against(SQLITES, "ms", KEYED), 0.5),
    ]
