"""A server's time and memory at ten times the regions, tables, periods, columns and connections"""

import datetime
import time
from collections.abc import Callable

from ..commands import require, timed
from ..figures import Comparison, Figures
from ..mixes import CPU, MEMORY, bench
from ..rig import Rig
from ..servers import Server
from . import scale

USES_HBASE = False
START = datetime.datetime(2020, 1, 1)
RECORDS_EACH = 200


def load_and_count(rig: Rig, server: Server, settings: str, records: int, step: datetime.timedelta) -> None:
    design, data = server.folder / "t.toml", server.folder / "t.csv"
    design.write_text(f'table = "t"\n{settings}\nfields = {{ time = "datetime", unit = "int", value = "int" }}\n')
    data.write_text("time,unit,value\n" + "".join(f"{START + n * step},1,{n % 97}\n" for n in range(records)))
    rowhouse = (rig.binary, "--db", server.folder / "db")
    timed(*rowhouse, "load", data, "--design", design)
    counted = timed(*rowhouse, "query", "SELECT count(value) FROM t", "--format=csv").output
    require(counted.split()[-1] == str(records), f"there should be {records} records: {counted}")


def regions(rig: Rig, server: Server, count: int) -> None:
    settings = f'key = "md5(time), time"\nregions = {count}'
    load_and_count(rig, server, settings, RECORDS_EACH * count, datetime.timedelta(seconds=1))


def periods(rig: Rig, server: Server, count: int) -> None:
    settings = 'key = "time"\ntable_per = "day(time)"'
    load_and_count(rig, server, settings, RECORDS_EACH * count, datetime.timedelta(days=1) / RECORDS_EACH)


def columns(rig: Rig, server: Server, count: int) -> None:
    """Each record has a marker and a value."""
    load_and_count(rig, server, 'key = "unit | time"', count // 2, datetime.timedelta(seconds=1))


def tables(rig: Rig, server: Server, count: int) -> None:
    steps = ("create 't{}', 'f'", "put 't{}', 'r', 'f:q', 'v'", "count 't{}'")
    script = server.folder / "script"
    script.write_text("\n".join(step.format(n) for step in steps for n in range(count)))
    told = timed(rig.binary, "--db", server.folder / "db", "shell", script).output
    require(told.splitlines().count("1 row(s)") == count, f"{count} tables should have a row each")


# By title: the usual number, and a job that makes, fills and reads so many.
JOBS: dict[str, tuple[int, Callable[[Rig, Server, int], None]]] = {
    "regions": (100, regions),
    "tables": (100, tables),
    "periods": (100, periods),
    "columns in a row": (100_000, columns),
}
CONNECTIONS = 200


def measure(rig: Rig, figures: Figures) -> None:
    figures.facts.scale = f"A new server for each, {rig.settings.in_rounds}"
    for order in rig.rounds(list(scale.COPIES)):
        for size in order:
            factor = scale.COPIES[size] * max(rig.settings.share, 0.1)
            for title, (usual, job) in JOBS.items():
                with Server.rowhouse("--sync=os") as server, server.turn() as usage:
                    start = time.perf_counter()
                    job(rig, server, round(usual * factor))
                    figures.add("s", f"{usual:,} {title}", size, time.perf_counter() - start)
                figures.add(MEMORY, f"{usual:,} {title}", size, usage.peak_mib)
            count, title = round(CONNECTIONS * factor), f"{CONNECTIONS} connections"
            with Server.rowhouse("--sync=os") as server:
                bench(rig, server, "load", rows=10_000)
                with server.turn() as usage:
                    done = bench(rig, server, "c", seconds=2 * rig.settings.seconds, clients=count, connections=count)
            figures.add(CPU, title, size, usage.cpu_seconds / done.operations * 1e6)
            figures.add(MEMORY, title, size, usage.peak_mib)


def show(figures: Figures) -> str:
    return scale.show(figures)


def compare(figures: Figures) -> list[Comparison]:
    return []
