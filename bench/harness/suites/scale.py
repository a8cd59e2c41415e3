"""Rowhouse's time and memory for each workload, at ten times the data"""

import tempfile
from pathlib import Path
from statistics import median

from .. import flights_file
from ..commands import require
from ..figures import Comparison, Figures
from ..markdown import figure, table, times
from ..mixes import CPU, MEMORY, race
from ..rig import Rig
from ..servers import Server
from . import embedded, flights
from .native import NativeClient

USES_HBASE = False
SMALL, LARGE = "small", "large"
COPIES = {SMALL: 1, LARGE: 10}
ROWS = 100_000
EMBEDDED = "µs"
# By measure, its title and how much it may grow. Only what is timed in seconds is a job over all the
# data, which may grow as a sort does. One operation may meet a deeper tree and a colder cache.
TIMES = {CPU: (", server CPU µs an operation", 2), "s": (", s", 12), "ms": (", ms", 2), EMBEDDED: ("", 2)}
# Half as much again as the default `--memory`.
MOST_MIB = 768


def measure_server(rig: Rig, figures: Figures, rows: dict[str, int]) -> None:
    with Server.rowhouse("--sync=os", name=SMALL) as small, Server.rowhouse("--sync=os", name=LARGE) as large:
        client = NativeClient(rig, lambda server: rows[server.name])
        # Short turns, so that the inserts of D and E add little to the small table.
        race(rig, figures, client, [small, large], rig.settings.seconds / 4)


def check_flights(small: flights.Engine, large: flights.Engine, records: int) -> None:
    groups = small.answer(flights.GROUPED_SQL)
    require(sum(int(count) for _, _, count, _ in groups) == records, f"{records} flights were not stored: {groups}")
    tenfold = [[*group[:2], *(str(int(total) * COPIES[LARGE]) for total in group[2:])] for group in groups]
    require(large.answer(flights.GROUPED_SQL) == tenfold, "ten times the flights lack ten times the counts and sums")
    # The newest copy is the first, some years later.
    newest = [[str(int(year) + COPIES[LARGE] - 1), *rest] for year, *rest in small.answer(flights.KEYED_SQL)]
    require(newest and large.answer(flights.KEYED_SQL)[: len(newest)] == newest, "a keyed query has a wrong answer")


def measure_flights(rig: Rig, figures: Figures) -> int:
    """Returns the records of the small table."""
    found = Figures(figures.facts)
    with tempfile.TemporaryDirectory() as scratch:
        small, large = engines = [flights.rowhouse(rig, Path(scratch, size), size) for size in COPIES]
        inputs = [(engine, engine.folder.with_suffix(".csv")) for engine in engines]
        records, _ = (flights_file.write(data, COPIES[engine.name], rig.settings.share) for engine, data in inputs)
        flights.time_loads(rig, found, inputs)
        check_flights(small, large, records)
        flights.time_queries(rig, found, engines)
    for name, works in found.values.items():
        figures.values.setdefault(name, {}).update({f"Flights: {work}": it for work, it in works.items()})
    return records


def measure(rig: Rig, figures: Figures) -> None:
    rows = {size: round(ROWS * rig.settings.share) * copies for size, copies in COPIES.items()}
    measure_server(rig, figures, rows)
    for size, count in rows.items():
        for work, unit, _, rate in embedded.rates(count, rounds=1, peers=False):
            figures.add(EMBEDDED, f"Embedded: {work}, µs a {unit.removesuffix('s')}", size, 1e6 / rate)
    records = measure_flights(rig, figures)
    figures.facts.scale = (
        f"From {rows[SMALL]:,} rows and {records:,} flights, {rig.settings.in_rounds}, and one of the embedded work"
    )


def show(figures: Figures) -> str:
    def growth(measure: str, work: str) -> float:
        return median(figures.get(measure, work, LARGE)) / median(figures.get(measure, work, SMALL))

    def cells(measure: str, work: str) -> list[str]:
        small, large = (figures.get(measure, work, size) for size in COPIES)
        return [figure(small), f"{figure(large)} ({times(growth(measure, work))}×)"] if small else ["", ""]

    def verdict(measure: str, work: str, most: int) -> str:
        peak = median(figures.get(MEMORY, work, LARGE) or [0])
        excess = {"time": growth(measure, work) > most, "memory": peak > MOST_MIB}
        over = [name for name, is_over in excess.items() if is_over]
        return f"**No: {' and '.join(over)}**" if over else "Yes"

    rows = (
        [work + title, *cells(measure, work), *cells(MEMORY, work), f"{most}×", verdict(measure, work, most)]
        for measure, (title, most) in TIMES.items()
        for work in figures.works(measure)
    )
    header = ["", "Time", "At ten times that", "Peak MiB", "At ten times that", "Time may grow", "Met"]
    return f"{table(header, rows)}\n\nA peak may reach {MOST_MIB} MiB."


def compare(figures: Figures) -> list[Comparison]:
    return []
