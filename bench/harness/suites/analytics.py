"""Ten everyday queries on ten times the flights, warm, against DuckDB"""

import tempfile
from pathlib import Path
from statistics import median

from .. import flights_file, warm_queries
from ..commands import timed
from ..figures import Comparison, Figures
from ..rig import Rig
from ..warm_queries import DUCKDB, MS
from . import flights

USES_HBASE = False
MOST_TIME = 4
TARGET = f"at most {MOST_TIME} times DuckDB's time"
REPEATS = 5

# Chosen before any was timed. Each has just one right order.
QUERIES = {
    "Count": "SELECT count(*) FROM flights",
    "Filtered count": "SELECT count(*) FROM flights WHERE origin = 'JFK' AND dep_delay > 60",
    "Sum and average": "SELECT sum(distance), avg(arr_delay) FROM flights",
    "By a key field": "SELECT carrier, count(*), avg(dep_delay) FROM flights GROUP BY carrier ORDER BY carrier",
    "By a text cell": "SELECT dest, count(*), avg(arr_delay) FROM flights GROUP BY dest ORDER BY dest",
    "By two fields": flights.GROUPED_SQL,
    "By month": (
        "SELECT date_trunc('month', time_hour) AS period, count(*), avg(dep_delay) FROM flights"
        " GROUP BY period ORDER BY period"
    ),
    "Top ten": (
        "SELECT carrier, flight, time_hour, arr_delay FROM flights WHERE arr_delay IS NOT NULL"
        " ORDER BY arr_delay DESC, time_hour, carrier, flight LIMIT 10"
    ),
    "Distinct count": "SELECT count(DISTINCT tailnum) FROM flights",
    "Percentile": (
        "SELECT origin, percentile_cont(0.9) WITHIN GROUP (ORDER BY dep_delay) FROM flights"
        " GROUP BY origin ORDER BY origin"
    ),
}


def measure(rig: Rig, figures: Figures) -> None:
    with tempfile.TemporaryDirectory() as name:
        data = Path(name, "flights.csv")
        figures.facts.scale = f"{flights_file.write(data, 10, rig.settings.share):,} records"
        Path(flights.duckdb_binary()).chmod(0o755)
        ours = flights.rowhouse(rig, Path(name, "rowhouse"))
        peer = flights.duckdb(Path(name, "duckdb"), flights.DUCKDB)
        ours.load(data)
        peer.load(data)
        timed(rig.binary, "--db", ours.folder, "compact", "flights")
        warm_queries.race(rig, figures, ours.folder, peer.folder / "flights.db", QUERIES, REPEATS)


def show(figures: Figures) -> str:
    shown = warm_queries.show(figures)
    if leads := figures.mean_lead(MS, DUCKDB):
        shown += f" The target, {TARGET}, is {'met' if median(leads) >= 1 / MOST_TIME else '**not met**'}."
    return shown


def compare(figures: Figures) -> list[Comparison]:
    leads = figures.mean_lead(MS, DUCKDB)
    headline = "It runs everyday aggregates and filters at {} times the speed of DuckDB."
    return [Comparison("Everyday queries, on average", DUCKDB, leads, 1 / MOST_TIME, TARGET, headline)]
